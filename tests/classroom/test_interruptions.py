"""Runs that are killed, crowded or short of disk."""

import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from support.answers import REFERENCE, answers_in, script_of
from support.commands import ROOT, grade, grader, results_in, rows_in, write_files
from support.processes import HELD, finished_count, held_students, is_alive, let_finish, started, wait_until

STUDENTS = 4


@pytest.fixture
def command(tmp_path, patient_course):
    """Grades two students at once. The other two keep it going until the test steps in."""
    answers = REFERENCE, REFERENCE, HELD, HELD
    write_files(tmp_path / "class", {f"s{at}.py": f"{answer}# {at}" for at, answer in enumerate(answers)})
    options = "--out", tmp_path / "out", "--jobs", 3, "--course", patient_course
    return "grade", "regularization", tmp_path / "class", *options


@contextmanager
def half_done(command, out):
    with started(*command) as run:
        wait_until(lambda: finished_count(out) == 2 and len(held_students(run)) == 2)
        yield run


def finish(*command):
    with started(*command) as run:
        assert let_finish(run) == 0, run.stdout.read()
        return run.stdout.read()


def assert_all_done(out):
    assert [(row["score"], row["flags"]) for row in rows_in(out).values()] == [("100", "")] * STUDENTS
    assert len(list((out / "students").iterdir())) == 2 * STUDENTS


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_stopped_run_leaves_true_results_and_no_process(command, tmp_path, stop):
    out = tmp_path / "out"
    with half_done(command, out) as run:
        family = run.children(recursive=True)
        run.send_signal(stop)
        assert "Traceback" not in run.stdout.read()
    wait_until(lambda: not any(map(is_alive, family)))
    assert [result["score"] for result in results_in(out).values()] == [100, 100]
    assert "Graded 2 of" in finish(*command)
    assert_all_done(out)


def test_a_killed_run_has_kept_every_submission(command, tmp_path):
    with half_done(command, tmp_path / "out") as run:
        run.kill()
    shutil.rmtree(tmp_path / "class")
    finish(*(word for word in command if word != tmp_path / "class"))
    assert_all_done(tmp_path / "out")


def test_a_killed_job_is_replaced(command, tmp_path):
    with half_done(command, tmp_path / "out") as run:
        next(job for job in run.children() if held_students(job)).kill()
        assert let_finish(run) == 0
    assert_all_done(tmp_path / "out")


def test_a_second_run_at_the_same_time_is_refused(command, tmp_path):
    with half_done(command, tmp_path / "out") as run:
        assert "Another run" in grader(*command, expect=2).stderr
        assert let_finish(run) == 0
    assert_all_done(tmp_path / "out")


def test_a_write_that_fails_leaves_no_half_file(command, tmp_path):
    """A limit on file size stands in for a full disk."""
    write_files(tmp_path / "class", {"s2.py": REFERENCE, "s3.py": REFERENCE})
    done = subprocess.run(
        [sys.executable, "-m", "grader", *map(str, command), "--no-isolation"],
        cwd=ROOT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "disk is full" in done.stderr and "Traceback" not in done.stderr
    assert list(tmp_path.glob("out/students/*")) == []
    finish(*command)
    assert_all_done(tmp_path / "out")


def test_scores_do_not_depend_on_jobs_or_load(tmp_path):
    answers = answers_in("right")[::9] + answers_in("wrong")[::12]
    files = {f"{answer['name']}.py": script_of(answer) for answer in answers}
    alone = grade(tmp_path / "one", files, "--jobs", 1)
    # More jobs than cores, so that they take the processor from one another.
    assert grade(tmp_path / "many", files, "--jobs", 4) == alone
