"""Every command on one assignment, ready to be timed."""

import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from benchmarks.classes import write_class
from benchmarks.measuring import Run, run
from benchmarks.ours import PYTHON, grade, grader, students_folder
from benchmarks.students import COURSE, Student, make_students
from grader.grading.assignment import Assignment

CLASS_SIZE = 30
CANVAS_HEADER = "Student,ID,SIS User ID,SIS Login ID,Section,Homework (1)\nPoints Possible,,,,,100\n"


def commands(folder: Path, assignment: str) -> dict[str, Callable[[], Run]]:
    group = write_class(folder / "class", assignment, make_students(assignment, CLASS_SIZE))
    right = group.students[0]
    work = students_folder(folder / "work", assignment, right)
    course = folder / "course"  # a copy, since building changes it
    for part in ("assignments", "solutions"):
        shutil.copytree(COURSE / part, course / part)
    graded, gradebook = folder / "graded", folder / "canvas.csv"
    rows = [
        f"{each.name},{number},{each.name},{each.name},A,\n" for number, each in enumerate(group.students, 1)
    ]
    gradebook.write_text(CANVAS_HEADER + "".join(rows), encoding="utf-8")

    def fresh(name: str = "") -> Path:
        return Path(mkdtemp(dir=folder)) / name

    in_kernel = {"grader.check() in a notebook": partial(_check_in_kernel, work, right)}
    return {
        "check": partial(grader, work, "check"),
        "check --fuzz": partial(grader, work, "check", "--fuzz"),
        "check --html": partial(grader, work, "check", "--html"),
        "pytest": partial(run, [PYTHON, "-m", "pytest"], work),
        **({} if right.package else in_kernel),
        f"grade, {CLASS_SIZE} students": partial(grade, group),
        "grade again, nothing changed": partial(grade, group, out=graded),  # filled by the warm-up
        "export": lambda: grader(folder, "export", graded, gradebook, "--out", fresh("filled.csv")),
        "new": lambda: grader(fresh(), "new", assignment),
        "build --reseed": partial(grader, course, "build", assignment, "--reseed"),
        "build again, nothing changed": partial(grader, course, "build", assignment),
        "verify": partial(grader, course, "verify", assignment),
        "release": lambda: grader(course, "release", assignment, "--out", fresh("release")),
        "release --gradescope": lambda: grader(
            course, "release", assignment, "--gradescope", "--out", fresh("autograder.zip")
        ),
    }


def _check_in_kernel(folder: Path, student: Student) -> Run:
    """The first check, imports included, in a new kernel that has run the student's cells."""
    given = Assignment(folder).manifest.given
    work, check = new_code_cell(f"{given}\n{student.script}"), new_code_cell("import grader\ngrader.check()")
    client = NotebookClient(new_notebook(cells=[work, check]), timeout=120)
    with client.setup_kernel(cwd=str(folder)):
        client.execute_cell(work, 0)
        start = time.perf_counter()
        client.execute_cell(check, 1)
        seconds = time.perf_counter() - start
    shown = "".join(
        output.get("text") or output.get("data", {}).get("text/plain", "") for output in check.outputs
    )
    if "100/100" not in shown:
        raise SystemExit(f"{shown}\ngrader.check() did not give a right answer full marks.")
    return Run(seconds, shown, tree_mb=0, largest_mb=0)
