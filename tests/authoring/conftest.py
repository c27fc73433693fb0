import shutil

import pytest
from small_course import built


@pytest.fixture(scope="session")
def _small_course(tmp_path_factory):
    return built(tmp_path_factory.mktemp("small"))


@pytest.fixture
def course(_small_course, tmp_path):
    """A built copy of the small course, to change at will."""
    return shutil.copytree(_small_course, tmp_path / "course")
