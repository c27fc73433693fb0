import pytest
from made_up_notebooks import HEIGHTS, HELPERS, NBGRADER, OTTER
from support.commands import grader, write_files


def imported(folder, name, files):
    write_files(folder / "old", files)
    done = grader("new", name, "--from", folder / "old" / "master.ipynb", "--course", folder / "course")
    return folder / "course", done.stdout


@pytest.fixture(scope="session")
def otter(tmp_path_factory):
    """The course, and what `grader new` printed."""
    return imported(tmp_path_factory.mktemp("otter"), "lab", {"master.ipynb": OTTER, **HEIGHTS})


@pytest.fixture(scope="session")
def nbgrader(tmp_path_factory):
    files = {"master.ipynb": NBGRADER, "tally.txt": "two", **HELPERS}
    return imported(tmp_path_factory.mktemp("nbgrader"), "ps1", files)
