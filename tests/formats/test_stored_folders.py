"""A course, a released folder and a results folder that version 0.1.0 stored work as they are."""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest
from support.commands import grader, results_in, rows_in, run, write_files

SAMPLES = Path(__file__).with_name("a4571fc")
PUBLIC = "course/assignments/kinds"
OLD = results_in(SAMPLES / "results")
ADA, BEN = ((SAMPLES / "class" / name).read_text("utf-8") for name in ("ada.py", "ben.py"))


@pytest.fixture
def stored(tmp_path):
    """A copy of the samples, with the released folder made whole."""
    folder = shutil.copytree(SAMPLES, tmp_path / "stored")
    for name in json.loads((folder / "released/release.json").read_bytes())["files"]:
        released = folder / "released" / name
        if not released.exists() and not name.startswith("vendor/"):
            released.parent.mkdir(exist_ok=True)
            shutil.copy(folder / PUBLIC / name, released)
    return folder


def files_in(folder):
    paths = (path for path in folder.glob("*/kinds/**/*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def verdicts(result):
    return {
        exercise["name"]: (exercise["status"], exercise["score"], bool(exercise["advice"]))
        for exercise in result["exercises"]
    }


def titles(result):
    return {
        (exercise["name"], finding["mistake"])
        for exercise in result["exercises"]
        for finding in exercise["diagnosis"]
        if finding["mistake"]
    }


def grade_into(stored, out, *options):
    grader("grade", "kinds", "class", "--course", "course", "--out", out, *options, cwd=stored)
    return results_in(stored / out)


def test_the_course_gives_the_same_scores_and_diagnoses(stored):
    results = grade_into(stored, "new", "--no-pinpoint")  # a line that is found brings a title of its own
    assert {student: result["score"] for student, result in results.items()} == {
        "ada": 100,
        "ben": 15,
        "chen": 20,
    }
    for student, result in results.items():
        assert result["version"] == OLD[student]["version"]
        assert verdicts(result) == verdicts(OLD[student])
        assert titles(result) >= titles(OLD[student])  # a later grader may name more
    assert files_in(stored / "course") == files_in(SAMPLES / "course")


def test_verify_finds_nothing_stale(stored):
    done = grader("verify", "kinds", cwd=stored / "course", expect=None)
    assert done.returncode in (0, 1) and OLD["ada"]["version"] in done.stdout, done.stdout + done.stderr
    assert "stale" not in done.stdout and "marks" not in done.stdout


def test_the_released_folder_is_checked_and_updated(stored):
    folder = write_files(stored / "released", {"kinds.py": BEN})
    checked = json.loads(grader("check", "--json", "--no-pinpoint", cwd=folder, expect=1).stdout)
    assert titles(checked) >= {
        title for title in titles(OLD["ben"]) if title[0] != "Shift"
    }  # a hidden test's
    assert {name for name, (status, *_) in verdicts(checked).items() if status == "passed"} == {"Shift"}
    write_files(folder, {"kinds.py": ADA})
    assert "100/100" in run(sys.executable, "-m", "pytest", cwd=folder).stdout

    grader("release", "kinds", "--out", stored / "later", cwd=stored / "course")
    assert files_in(stored / "course") == files_in(SAMPLES / "course")
    grader("update", stored / "later", cwd=folder)
    assert (folder / "kinds.py").read_text("utf-8") == ADA
    assert (folder / "requirements.txt").read_bytes() == (stored / "later/requirements.txt").read_bytes()
    assert list(folder.glob("vendor/*.whl"))
    assert json.loads(grader("check", "--json", cwd=folder).stdout)["score"] == 100


def test_the_results_are_exported_and_graded_again(stored):
    gradebook = "Student,ID,SIS Login ID,Section,kinds (7)\n    Points Possible,,,,100\n" + "".join(
        f'"Made-Up, {student.title()}",{number},{student},A,\n' for number, student in enumerate(sorted(OLD))
    )
    write_files(stored, {"gradebook.csv": gradebook})
    grader("export", "results", "gradebook.csv", "--out", "filled.csv", cwd=stored)
    filled = list(csv.reader((stored / "filled.csv").read_text("utf-8").splitlines()))[2:]
    assert {row[2]: row[4] and float(row[4]) for row in filled} == {
        "ada": 100,
        "ben": 17.5,
        "chen": 20,
        "dara": "",
    }

    results = grade_into(stored, "results")  # with no --roster: the folder remembers it
    assert {student: verdicts(result) for student, result in results.items()} == {
        student: verdicts(result) for student, result in OLD.items()
    }
    rows = rows_in(stored / "results")
    for student, old in rows_in(SAMPLES / "results").items():
        del old["flag_messages"]
        assert {column: rows[student][column] for column in old} == old


def test_a_build_upgrades_the_course_and_the_scores_stay(stored):
    grader("build", "kinds", cwd=stored / "course")
    results = grade_into(stored, "results")
    assert {student: result["score"] for student, result in results.items()} == {
        student: result["score"] for student, result in OLD.items()
    }
