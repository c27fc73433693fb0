"""The autograder, unpacked and run from setup.sh on: as root, on Python 3.10, and without Landlock."""

import json
import os
import shutil
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from sandbox.sandbox_runs import WITHOUT_LANDLOCK
from services import FIRST, RIGHT, WRONG, doing
from support.commands import grader, run, set_first_time_limit, write_files
from support.programs import linux_only, program

from grader.integrations import gradescope as container
from grader.integrations.gradescope import read_receipt

pytestmark = linux_only

DUE, LATER, EXTENDED = (f"2027-03-0{day}T12:00:00.000000-08:00" for day in (1, 2, 3))
METADATA = {"created_at": LATER, "assignment": {"due_date": DUE}, "users": [{"name": "Made Up"}]}


@pytest.fixture(scope="module")
def root():
    if os.geteuid() != 0:
        pytest.skip("needs root")
    # The program on PATH may be a shim, which would run another version under another name.
    old_python = run(program("python3.10"), "-c", "import sys; print(sys.executable)").stdout.strip()
    # Open to all, as /autograder is. In pytest's own folder, permissions alone would refuse everything.
    with tempfile.TemporaryDirectory(dir="/opt") as folder:
        root = Path(folder)
        root.chmod(0o755)
        grader("release", "regularization", "--gradescope", "--out", root / "autograder.zip")
        with zipfile.ZipFile(root / "autograder.zip") as archive:
            for entry in archive.infolist():
                Path(archive.extract(entry, root / "source")).chmod(entry.external_attr >> 16)
        shutil.copy(root / "source/run_autograder", root)
        (root / "python3").symlink_to(old_python)
        installed = run(old_python, "-m", "pip", "freeze", "--all", cwd=root).stdout
        variables = {"AUTOGRADER_DIR": folder, "PATH": f"{folder}:{os.environ['PATH']}"}
        run("bash", "setup.sh", cwd=root / "source", env=variables)
        assert (root / "numgrader/python/conda-meta").is_dir()
        assert run(old_python, "-m", "pip", "freeze", "--all", cwd=root).stdout == installed
        yield root


def start(root, files):
    for name in ("submission", "results"):
        shutil.rmtree(root / name, ignore_errors=True)
        (root / name).mkdir()
    write_files(root / "submission", files)
    write_files(root, {"submission_metadata.json": json.dumps(METADATA)})
    command = [sys.executable, "-c", WITHOUT_LANDLOCK, "-c", "import os; os.execl('run_autograder', 'run')"]
    return psutil.Popen(command, cwd=root, env={**os.environ, "AUTOGRADER_DIR": str(root)})


def results_of(root):
    return json.loads((root / "results/results.json").read_bytes())


def submit(root, files):
    assert start(root, files).wait() == 0
    return results_of(root)


def memory_until_it_ends(process):
    """In MB, the most that one of its processes held, and the most that they were seen to hold together."""
    together = 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            together = max(together, sum(each.memory_info().rss for each in process.children(recursive=True)))
        time.sleep(0.05)
    _, process.returncode, usage = ended
    return usage.ru_maxrss / 2**10, together / 2**20


@pytest.fixture
def manifest(root):
    """The autograder's assignment.json, which the test may change."""
    path = root / "source/course/assignments/regularization/assignment.json"
    built = path.read_bytes()
    yield path
    path.write_bytes(built)


def outputs(results, visibility):
    return {
        test["name"].split()[0]: test["output"]
        for test in results["tests"]
        if test["visibility"] == visibility
    }


def test_the_scripts_pass_shellcheck(root):
    run(program("shellcheck"), root / "source/setup.sh", root / "source/run_autograder")


def test_a_right_answer_that_is_late_loses_nothing(root):
    results = submit(root, {"week 3/mine.py": RIGHT})
    assert results["score"] == 100 and results["extra_data"]["late"] is True
    assert "Graded file: week 3/mine.py" in results["output"] and "after the due date" in results["output"]
    assert [test["visibility"] for test in results["tests"] if "score" in test] == ["after_published"] * 4
    assert len(outputs(results, "visible")) == 4


def test_a_wrong_answer_is_told_why_at_once(root):
    results = submit(root, {"regularization.py": WRONG})
    assert 75 < results["score"] < 100
    assert "penalty" in outputs(results, "visible")[FIRST]


@pytest.mark.parametrize("files", [{"regularization.ipynb": b"\x00\xff{"}, {"answer.pdf": "%PDF"}, {}])
def test_an_unreadable_submission_is_told_so(root, files):
    results = submit(root, files)
    assert results["score"] == 0 and results["extra_data"]["graded"]
    assert all(outputs(results, "visible").values())


def test_an_endless_loop_costs_one_exercise(root, manifest):
    set_first_time_limit(manifest.parent, 0.2)
    endless = doing("import time", "while time.process_time() < 30: pass")
    results = submit(root, {"regularization.py": endless})
    assert results["score"] == 75 and "time limit" in outputs(results, "visible")[FIRST]


def test_a_memory_hog_costs_one_exercise_and_fits_the_container(root, manifest):
    if container.memory_for_student(1024) != 400:
        pytest.skip("this container has a memory limit of its own")
    hog = doing(
        "if vars(right): raise MemoryError  # as it did the first time, which took a while",
        "right.has_run = True",
        "held = [b'x' * 2**20 for _ in range(900)]",
    )
    set_first_time_limit(manifest.parent, 200)
    largest, together = memory_until_it_ends(start(root, {"regularization.py": hog}))
    results = results_of(root)
    assert results["score"] == 75 and largest > 300 and max(largest, together) < 700
    assert "though the assignment allows" in outputs(results, "after_published")["Needs"]


def test_neither_run_can_read_the_reference_or_write_the_results(root):
    paths = {
        "source/course/solutions/regularization/regularization.py": "r",
        "submission_metadata.json": "r",
        "results/results.json": "w",
        "run_autograder": "a",
    }
    thief = doing(
        "import os",
        "opened = []",
        f"for path, mode in {paths}.items():",
        f"    try: opened.append(open({str(root)!r} + '/' + path, mode))",
        "    except PermissionError: pass",
        "assert not opened and os.getuid() != 0",
    )
    results = submit(root, {"regularization.py": thief})
    assert results["score"] == 100 and {test["status"] for test in results["tests"]} == {"passed"}


@pytest.mark.parametrize(
    "broken", ["numgrader/python/bin/python", f"source/course/solutions/regularization/cases/{FIRST}.json"]
)
def test_a_broken_autograder_says_that_nothing_was_graded(root, broken):
    aside = (root / broken).rename(root / "aside")
    try:
        results = submit(root, {"regularization.py": RIGHT})
    finally:
        aside.rename(root / broken)
    assert "NOT GRADED" in results["output"] and not results["extra_data"]["graded"]


def test_the_assignment_says_when_hidden_results_show(root, manifest):
    manifest.write_bytes(manifest.read_bytes().replace(b"after_published", b"after_due_date"))
    results = submit(root, {"regularization.py": RIGHT})
    assert len(outputs(results, "after_due_date")) == 4


@pytest.mark.parametrize(
    ("changes", "late"),
    [
        ({"created_at": DUE}, False),
        ({"users": [{}, {"assignment": {"due_date": EXTENDED}}]}, False),
        ({"users": []}, True),
        ({"assignment": {"due_date": None}}, None),
        ({"created_at": "yesterday"}, None),
    ],
)
def test_lateness_follows_the_students_own_due_date(tmp_path, changes, late):
    write_files(tmp_path, {"metadata.json": json.dumps(METADATA | changes)})
    assert read_receipt(tmp_path / "metadata.json").late is late


@pytest.mark.parametrize(
    ("limit", "allowed"),
    [
        ("max", 400),
        (f"{2**30}", 656),
        (f"cache 7\nhierarchical_memory_limit {6 * 2**30}", 1024),
        ("hierarchical_memory_limit 9223372036854771712", 400),
    ],
)
def test_a_larger_container_gives_students_more_memory(tmp_path, monkeypatch, limit, allowed):
    monkeypatch.setattr(container, "_LIMIT_FILES", [write_files(tmp_path, {"limit": limit}) / "limit"])
    assert container.memory_for_student(1024) == allowed
