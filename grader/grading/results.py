"""The frame of every result, and what is said of work that could not be graded, or not all of it."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from grader.errors import RefusedError, SubmissionError
from grader.model.assignment import Manifest
from grader.model.result import ExerciseResult, Result
from grader.model.submission import Flag, Problem


def bare_result(manifest: Manifest, student: str, score: float | None, *, hidden: bool) -> Result:
    return Result(
        assignment=manifest.name,
        student=student,
        score=score,
        raw_score=score,
        max_score=sum(spec.points for spec in manifest.exercises),
        title=manifest.title,
        version=manifest.version,
        checks="hidden" if hidden else "public",
    )


def unreadable_result(manifest: Manifest, student: str, error: SubmissionError, *, hidden: bool) -> Result:
    message = str(error).encode(errors="replace").decode()
    return replace(
        bare_result(manifest, student, 0, hidden=hidden),
        flags=(Flag("refused" if isinstance(error, RefusedError) else "unreadable", message),),
        exercises=tuple(
            ExerciseResult(spec.name, "error", 0, spec.points, error=Problem(message))
            for spec in manifest.exercises
        ),
    )


def missing_package_flags(exercises: Sequence[ExerciseResult], stub: str = "") -> list[Flag]:
    """A package that a notebook's `stub` imports is no cause, since the reference does without it."""
    errors = (one.error or (one.answer and one.answer.error) for one in exercises)
    modules = {error.missing_module for error in errors if error and error.missing_module}
    names = sorted(name for name in modules if not re.search(rf"(?:import|from) {re.escape(name)}\b", stub))
    message = f"It needs {', '.join(names)}, which was not handed in and is not installed."
    return [Flag("missing_package", message)] if names else []


def fault_result(manifest: Manifest, student: str, cause: str) -> Result:
    """It has no score, so it can never be read as a zero."""
    flag = Flag("grader_fault", f"The grader failed, which is no fault of the student's: {cause}")
    return replace(bare_result(manifest, student, None, hidden=True), flags=(flag,))
