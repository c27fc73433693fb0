import shutil

import pytest
from small_course import FILES
from support.commands import built


@pytest.fixture
def course(shared_folder, tmp_path):
    """A built copy of the small course, to change at will."""
    return shutil.copytree(shared_folder("small", lambda folder: built(folder, FILES)), tmp_path / "course")
