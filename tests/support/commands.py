"""Runs the commands as users do."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(*command, cwd=ROOT, env=None, expect=0):
    """`expect` is the exit status, or None for any."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=900,
    )
    assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert "could not look into" not in done.stdout and '"diagnosis_failure": "' not in done.stdout, (
        done.stdout
    )
    return done


def grader(*arguments, **options):
    if arguments[:1] == ("build",):
        _fix_seed(Path(options.get("cwd", ROOT), "solutions", arguments[1]))
    if arguments[:1] == ("grade",) and "--jobs" not in arguments:
        arguments += "--jobs", 1  # a second job costs more than a small class does
    return run(sys.executable, "-m", "grader", *arguments, **options)


def _fix_seed(solutions):
    """A first build would choose a seed at random, and the test would get other cases in each run."""
    if solutions.is_dir() and not (solutions / "seed").exists():
        write_files(solutions, {"seed": "tests"})


def write_files(folder, files):
    """`files` maps relative paths to text or bytes."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def results_in(out):
    results = [json.loads(path.read_bytes()) for path in (out / "students").glob("*.json")]
    failures = [one.get("diagnosis_failure") for result in results for one in result["exercises"]]
    assert not any(failures), failures
    return {result["student"]: result for result in results}


def rows_in(out):
    with (out / "grades.csv").open(encoding="utf-8", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def grade(folder, files, *options, name="regularization", course=ROOT):
    """Grade a class of these files, in `folder`/class, into `folder`/out. Gives the results by student."""
    submissions = write_files(folder / "class", files)
    grader("grade", name, submissions, "--out", folder / "out", "--course", course, *options)
    return results_in(folder / "out")


def built(folder, files, name="hw"):
    """A course of these files, with its assignment built."""
    grader("build", name, cwd=write_files(folder, files))
    return folder


def exercises_of(result):
    return {exercise["name"]: exercise for exercise in result["exercises"]}


def reference_of(name):
    return (ROOT / "solutions" / name / f"{name}.py").read_text("utf-8")


def student_folder(folder, name="regularization"):
    """A copy of what students get, with no solutions in reach."""
    return shutil.copytree(ROOT / "assignments" / name, folder / name)


def course_copy(folder, name="regularization"):
    for side in ("assignments", "solutions"):
        shutil.copytree(ROOT / side / name, folder / side / name)
    return folder


def set_first_time_limit(assignment, seconds):
    """A short limit is only for code that never ends. Right code needs twenty times what it takes."""
    manifest = json.loads((assignment / "assignment.json").read_bytes())
    manifest["exercises"][0]["seconds"] = seconds
    (assignment / "assignment.json").write_text(json.dumps(manifest), "utf-8")


def course_with_limit(folder, seconds):
    """A copy of `regularization`, whose first exercise has this time limit."""
    set_first_time_limit(course_copy(folder) / "assignments/regularization", seconds)
    return folder
