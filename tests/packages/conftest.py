import pytest
from package_course import COURSE
from support.commands import grader, write_files


@pytest.fixture(scope="session")
def package_course(shared_folder):
    return shared_folder("package", lambda folder: grader("build", "hw", cwd=write_files(folder, COURSE)))
