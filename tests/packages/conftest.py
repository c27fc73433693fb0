import pytest
from package_course import COURSE
from support.commands import grader, write_files


@pytest.fixture(scope="session")
def package_course(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("package"), COURSE)
    grader("build", "hw", cwd=folder)
    return folder
