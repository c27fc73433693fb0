"""One student's result: plain, frozen data, of which every report is a function, and its JSON."""

import re
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from grader.errors import UsageError
from grader.model.formats import LaterFormatError, decode_stored, readable_json
from grader.model.submission import Cell, Flag, Place, Problem, Receipt
from grader.model.written import WrittenAnswer

FORMAT = 1

Status = Literal["passed", "failed", "missing", "error", "timeout", "unmarked"]

_EXCEPTION_NAME = re.compile(r"\w{0,40}(Error|Exception|Exit|Warning)\b")


class Finding(Struct, frozen=True):
    """One thing that is wrong with an answer."""

    where: str | None  # "interface", the name of one of the exercise's terms, or None if not known
    message: str
    mistake: str | None = None  # a short title, the same for all who made it; None if only located
    place: Place | None = None  # the student's line that it is about
    mended: str | None = None  # for staff alone: that line as it should be


class Counterexample(Struct, frozen=True):
    """A small input on which the answer is wrong.

    Its values are JSON that keeps their types (True, 28, "2024-01-05"), with NaN and infinity as strings.
    Of a large value it holds only an excerpt.
    """

    arguments: dict[str, Any]
    expected: Any
    got: Any  # None if the call raised
    snippet: str = ""  # Python to paste below the function, which reproduces it
    difference: str | None = None  # such as "`grads['b1'][2]` should be 0.5, but it is 1.0."


class CheckResult(Struct, frozen=True):
    name: str  # a title for people, such as "the penalty"
    passed: bool
    score: float
    max_score: float
    message: str | None = None


class RubricLine(Struct, frozen=True):
    text: str
    points: float


class LineComment(Struct, frozen=True):
    """A marker's comment on one line of code."""

    cell: int | None
    line: int
    code: str  # the line, as the marker saw it
    text: str
    file: str | None = None  # the module, in a package


class Mark(Struct, frozen=True):
    """What a person made of an answer. It does not say who."""

    points: float  # in the exercise's score already: all of it for a written question, or else points back
    items: tuple[RubricLine, ...] = ()
    comment: str = ""
    lines: tuple[LineComment, ...] = ()


class ExerciseResult(Struct, frozen=True):
    name: str
    status: Status
    score: float
    max_score: float
    checks: tuple[CheckResult, ...] = ()
    right: tuple[str, ...] = ()  # sentences on the parts that are right, in an answer that is not
    diagnosis: tuple[Finding, ...] = ()
    counterexample: Counterexample | None = None
    error: Problem | None = None  # why the status is missing, error or timeout
    advice: tuple[str, ...] = ()  # costs no points
    hidden_example: Counterexample | None = None  # for staff alone: a hidden input on which it is wrong
    signature: str | None = None  # a digest of what it gave on the public cases, if that was wrong
    diagnosis_failure: str | None = None  # where the grader raised while it explained this, if it did
    followed: tuple[str, ...] = ()  # the wrong exercises that the reference answered for, to give this score
    answer: WrittenAnswer | None = None  # of a question that a person marks, whether or not they have
    mark: Mark | None = None


class Plot(Struct, frozen=True):
    title: str
    image: str | None  # a data: URI, or None if it could not be drawn
    message: str = ""  # the caption, or why there is no image


class Adjustment(Struct, frozen=True):
    """Points that staff added or took away."""

    points: float
    reason: str


class Result(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    assignment: str
    student: str
    score: float | None  # after adjustments; None where nothing was graded (no submission, a grader's fault)
    max_score: float
    raw_score: float | None  # what the checks and the marks gave
    adjustments: tuple[Adjustment, ...] = ()
    title: str = ""
    version: str = ""  # the assignment's
    checks: Literal["public", "hidden"] = "public"
    file: str | None = None  # the one that was graded
    receipt: Receipt = Receipt()
    flags: tuple[Flag, ...] = ()  # while there are any, the score is not posted
    accepted: tuple[Flag, ...] = ()  # flags that staff have looked at and settled
    decisions: tuple[str, ...] = ()  # the kinds of staff's decisions, whose reasons stay in the record
    exercises: tuple[ExerciseResult, ...] = ()
    notes: tuple[Problem, ...] = ()  # what was skipped or failed while loading, if it could matter
    code: tuple[Cell, ...] = ()
    modules: dict[str, str] = {}  # the text of each module of a package that was graded, by its path
    output: str = ""  # what the code printed, while loading and on public inputs
    plots: tuple[Plot, ...] = ()
    fingerprint: str = ""  # of the files, the assignment and the grader: a rerun skips what is unchanged

    @property
    def passed(self) -> bool:
        """Whether nothing is left for the student to do. An answer that awaits its mark is done."""
        return bool(self.exercises) and all(
            exercise.status in ("passed", "unmarked")
            and all(check.passed for check in exercise.checks)
            and not (exercise.answer and exercise.answer.blank)
            for exercise in self.exercises
        )

    @property
    def unmarked(self) -> tuple[str, ...]:
        """The exercises that a person has yet to mark. While there are any, the score is not posted."""
        return tuple(exercise.name for exercise in self.exercises if exercise.status == "unmarked")


def for_student(result: Result) -> Result:
    """The result without what only staff may see."""
    exercises = (
        replace(
            exercise,
            diagnosis=tuple(replace(finding, mended=None) for finding in exercise.diagnosis),
            hidden_example=None,
        )
        for exercise in result.exercises
    )
    return replace(result, exercises=tuple(exercises))


def to_json(result: Result) -> bytes:
    """Whole scores are written as integers."""
    data = msgspec.to_builtins(result)
    checks = (check for exercise in data["exercises"] for check in exercise["checks"])
    marks = [exercise["mark"] for exercise in data["exercises"] if exercise["mark"]]
    items = (item for mark in marks for item in mark["items"])
    for scored in (data, *data["adjustments"], *data["exercises"], *checks, *marks, *items):
        for key in ("score", "max_score", "raw_score", "points"):
            if isinstance(scored.get(key), float) and scored[key].is_integer():
                scored[key] = int(scored[key])
    return readable_json(data)


def from_json(data: bytes) -> Result:
    """Raises LaterFormatError, or another ValueError if the JSON is damaged."""
    result = decode_stored(data, {FORMAT: Result})
    if b'"exception":' in data:
        return result
    # Release 0.1 had no such field, and began a problem's message with the exception's type.
    exercises = (replace(each, error=each.error and _with_exception(each.error)) for each in result.exercises)
    return replace(result, exercises=tuple(exercises), notes=tuple(map(_with_exception, result.notes)))


def _with_exception(problem: Problem) -> Problem:
    name = _EXCEPTION_NAME.match(problem.message)
    return replace(problem, exception=name[0] if name else None)


def read_result(path: Path) -> Result:
    """Raises UsageError, whose cause is a LaterFormatError if the file is whole but too new."""
    try:
        return from_json(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except LaterFormatError as error:
        raise UsageError(f"Cannot read {path}: {error}. Use that version, or grade again.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is damaged, or is not a result ({error}). Grade again.") from error
