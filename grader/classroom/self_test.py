"""Grades the reference before any student, so that a broken check never becomes a student's lost points."""

from grader.errors import UsageError
from grader.grading.session import Judge
from grader.intake.sources import read_cells
from grader.model.submission import Work


def require_full_marks(judge: Judge) -> None:
    solutions, name = judge.assignment.solutions, judge.assignment.manifest.name
    if solutions is None:
        return
    path = solutions / f"{name}.py"
    result = judge.grade(Work(path.name, read_cells(path.name, path.read_bytes())), "reference")
    for exercise in result.exercises:
        if exercise.status != "passed":
            failed = ", ".join(repr(check.name) for check in exercise.checks if not check.passed)
            cause = exercise.error.message if exercise.error else f"It fails {failed}."
            raise UsageError(
                f"Nobody was graded, because the reference of {exercise.name} does not get full marks here. "
                f"{cause} Run `grader verify {name}`."
            )
