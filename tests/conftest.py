"""The caches and folders that all tests share, and the order of the files."""

import os
import shutil
import signal
import sys

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from support.commands import ROOT, course_with_limit
from support.processes import HELD_SECONDS
from support.programs import program
from support.releases import fix_in_mid_week, release, small_course

from grader.execution.interpreter import ONE_THREAD

# Users have these caches. Without them, each command compiles its imports anew, pytest rewrites all of
# Hypothesis, and Hypothesis parses the whole grader in each new course.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(ROOT / ".hypothesis")
# A new environment is used once, and imports a small part of what is installed in it.
os.environ["PIP_COMPILE"] = "0"
# On a busy machine NumPy's threads spin as they wait for one another, which can take 30 times as long.
os.environ.update(ONE_THREAD)
# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Property tests get the same examples everywhere, and no clock judges them.
settings.register_profile(
    "tests", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("tests")
# Or it would also draw the constants of whichever modules this worker's earlier tests have imported.
providers._get_local_constants = providers.Constants

# These start first, so that no worker is left with a long file when the others have finished.
LONGEST = [
    "test_verified.py",
    "test_gradescope_zip.py",
    "test_in_a_kernel.py",
    "test_runaways.py",
    "test_authors_manual.py",
    "test_interruptions.py",
    "test_installed.py",
    "test_answers.py",
    "test_stored_folders.py",
    "test_verdicts.py",
    "test_refusals.py",
    "test_instructor_workflow.py",
    "test_student_workflows.py",
    "test_check_command.py",
    "test_variables.py",
    "test_solvers.py",
    "test_kinds_of_exercise.py",
    "test_cluster.py",
    "test_verify.py",
    "test_regrading.py",
    "test_pages_in_chromium.py",
]


def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """Gives the folder of this name, which `fill` fills once for all of xdist's workers. Only read it."""
    home = tmp_path_factory.getbasetemp()
    home = home.parent if "PYTEST_XDIST_WORKER" in os.environ else home

    def shared_folder(name, fill):
        folder, done = home / f"shared-{name}", home / f"shared-{name}.done"
        with FileLock(home / f"shared-{name}.lock"):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                fill(folder)
                done.touch()
        return folder

    return shared_folder


@pytest.fixture(scope="session")
def sums(shared_folder):
    """A folder with a small course, its first release in old/, and a later one in new/."""

    def fill(home):
        release(small_course(home / "course"), home / "old")
        fix_in_mid_week(shutil.copytree(home / "course", home / "fixed"))
        release(home / "fixed", home / "new")

    return shared_folder("sums", fill)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=200_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), timeout=200_000)


@pytest.fixture(scope="session")
def patient_course(shared_folder):
    """A course with `regularization`, in which a HELD answer does not run out of time."""
    return shared_folder("patient", lambda folder: course_with_limit(folder, HELD_SECONDS))
