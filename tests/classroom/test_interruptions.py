"""Runs that are killed, crowded or short of disk."""

import re
import resource
import shutil
import signal
import subprocess
import sys

import pytest
from support.answers import LINEAR_COST, answers_in, script_of, with_body
from support.commands import ROOT, grade, grader, results_in, rows_in, write_files
from support.processes import finished_count, is_alive, started, wait_until

# Each takes a fifth of a second, so that a run is still going when the test steps in.
SLOW = with_body(LINEAR_COST, "import time\ntime.sleep(0.002)\nreturn right(X, y, w, b, lambda_)")
STUDENTS = 12


@pytest.fixture
def command(tmp_path):
    write_files(tmp_path / "class", {f"s{number:02}.py": SLOW for number in range(STUDENTS)})
    return "grade", "regularization", tmp_path / "class", "--out", tmp_path / "out", "--jobs", 2


def assert_all_done(out):
    assert [(row["score"], row["flags"]) for row in rows_in(out).values()] == [("100", "")] * STUDENTS
    assert len(list((out / "students").iterdir())) == 2 * STUDENTS


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_stopped_run_leaves_true_results_and_no_process(command, tmp_path, stop):
    out = tmp_path / "out"
    with started(*command) as run:
        wait_until(lambda: finished_count(out) >= 2)
        family = run.children(recursive=True)
        run.send_signal(stop)
        assert "Traceback" not in run.stdout.read()
    wait_until(lambda: not any(map(is_alive, family)))
    finished = results_in(out)
    assert {result["score"] for result in finished.values()} == {100}
    # A result may have been committed, though its files were not yet written.
    assert int(re.search(r"Graded (\d+) of", grader(*command).stdout)[1]) <= STUDENTS - len(finished)
    assert_all_done(out)


def test_a_killed_run_has_kept_every_submission(command, tmp_path):
    with started(*command):
        wait_until(lambda: "s00" in results_in(tmp_path / "out"))
    shutil.rmtree(tmp_path / "class")
    grader("grade", "regularization", "--out", tmp_path / "out")
    assert_all_done(tmp_path / "out")


def test_a_killed_job_is_replaced(command, tmp_path):
    with started(*command) as run:
        wait_until(lambda: finished_count(tmp_path / "out"))
        run.children()[0].kill()
        assert run.wait() == 0
    assert_all_done(tmp_path / "out")


def test_a_second_run_at_the_same_time_is_refused(command, tmp_path):
    with started(*command) as run:
        wait_until(lambda: finished_count(tmp_path / "out"))
        run.suspend()
        assert "Another run" in grader(*command, expect=2).stderr
        run.resume()
        assert run.wait() == 0
    assert_all_done(tmp_path / "out")


def test_a_write_that_fails_leaves_no_half_file(command, tmp_path):
    """A limit on file size stands in for a full disk."""
    done = subprocess.run(
        [sys.executable, "-m", "grader", *map(str, command), "--no-isolation"],
        cwd=ROOT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "disk is full" in done.stderr and "Traceback" not in done.stderr
    assert list(tmp_path.glob("out/students/*")) == []
    grader(*command)
    assert_all_done(tmp_path / "out")


def test_scores_do_not_depend_on_jobs_or_load(tmp_path):
    answers = answers_in("right")[::3] + answers_in("wrong")[::5]
    files = {f"{answer['name']}.py": script_of(answer) for answer in answers}
    alone = grade(tmp_path / "one", files, "--jobs", 1)
    assert grade(tmp_path / "two", files, "--jobs", 2) == alone
    spin = [sys.executable, "-c", "import time\nwhile time.process_time() < 60: pass"]
    hogs = [subprocess.Popen(spin) for _ in range(2)]
    try:
        assert grade(tmp_path / "busy", files, "--jobs", 2) == alone
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
