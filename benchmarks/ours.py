"""Run numgrader as its users do, and refuse a timing whose scores are wrong."""

import json
import shutil
import sys
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from benchmarks.classes import Class, notebook, write_class
from benchmarks.measuring import JOBS, Run, medians, run, scratch
from benchmarks.students import COURSE, Student, make_students
from grader.execution.launchers import write_files
from grader.model.names import short_name

PYTHON = Path(sys.executable)


def grader(folder: Path, *arguments: str | Path, status: int = 0, python: Path = PYTHON) -> Run:
    return run([python, "-m", "grader", *arguments], folder, status=status)


def confirm(tool: str, student: Student, lost_points: Collection[str]) -> None:
    if set(lost_points) != student.wrong:
        raise SystemExit(
            f"{student.script}\n{tool} took points from {student.name} on {sorted(lost_points)}, "
            f"but the wrong exercises are {sorted(student.wrong)}."
        )


def grade(
    group: Class, *options: str, out: Path | None = None, watch_memory: bool = False, python: Path = PYTHON
) -> Run:
    """One whole `grader grade` with the default settings but for `options`, into a fresh folder unless `out`
    is given.
    """
    with scratch() as folder:
        out = out or folder / "out"
        arguments = [
            group.assignment,
            group.folder,
            "--course",
            COURSE,
            "--out",
            out,
            "--jobs",
            JOBS,
            *options,
        ]
        timing = run(
            [python, "-m", "grader", "grade", *map(str, arguments)], folder, watch_memory=watch_memory
        )
        for student in group.students:
            result = json.loads((out / "students" / f"{student.name}.json").read_bytes())
            exercises = {exercise["name"]: exercise for exercise in result["exercises"]}
            if not exercises:
                raise SystemExit(f"numgrader did not grade {student.name}: {result['flags']}")
            lost_points = [
                short_name(name)
                for name, each in exercises.items()
                if each["score"] < each["max_score"] and each["status"] != "unmarked"
            ]
            confirm("numgrader", student, lost_points)
            if student.endless and exercises[student.endless]["status"] != "timeout":
                raise SystemExit(f"numgrader did not report a time-out for {student.name}.")
    return timing


def students_folder(folder: Path, assignment: str, student: Student, suffix: str = ".py") -> Path:
    """A copy of the assignment, in which `student` has filled in the script or the notebook."""
    shutil.copytree(COURSE / "assignments" / assignment, folder)
    if student.package:
        write_files(folder, {path: text.encode() for path, text in student.package.items()})
        return folder
    text = student.script if suffix == ".py" else notebook(student)
    (folder / f"{assignment}{suffix}").write_text(text, encoding="utf-8")
    return folder


def local_checks(folder: Path, python: Path = PYTHON) -> dict[str, Callable[[], Run]]:
    """`grader check` of `regularization`, ready to be timed."""
    right, wrong = make_students("regularization", 2)
    kinds = {"script": (right, ".py"), "notebook": (right, ".ipynb"), "wrong script": (wrong, ".py")}
    return {
        f"grader check, {kind}": partial(
            grader,
            students_folder(folder / kind, "regularization", student, suffix),
            "check",
            status=1 if student.wrong else 0,
            python=python,
        )
        for kind, (student, suffix) in kinds.items()
    }


def cost_by_form(class_size: int, rounds: int) -> dict[str, float]:
    """Seconds for each further student, with the same work as scripts, notebooks and notebooks of 3 MB.

    A class that is just big enough to start every job is subtracted: start-up would pull the ratios to 1.
    """
    few, count = 10, max(class_size // 4, 30)  # a whole class with plots would fill 3 GB
    students = list(make_students("regularization", count))
    forms = ("scripts", "notebooks", "plots")
    with scratch() as folder:
        groups = {form: write_class(folder / form, "regularization", students, form) for form in forms}
        groups["few"] = write_class(folder / "few", "regularization", students[:few], "scripts")
        seconds = medians({name: partial(grade, group) for name, group in groups.items()}, rounds)
    return {form: (seconds[form] - seconds["few"]) / (count - few) for form in forms}
