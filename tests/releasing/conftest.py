import shutil

import pytest
from support.releases import fix_in_mid_week, release, small_course


@pytest.fixture(scope="session")
def sums(tmp_path_factory):
    """A folder with the course, its first release in old/, and a later one in new/."""
    home = tmp_path_factory.mktemp("sums")
    release(small_course(home / "course"), home / "old")
    fix_in_mid_week(shutil.copytree(home / "course", home / "fixed"))
    release(home / "fixed", home / "new")
    return home
