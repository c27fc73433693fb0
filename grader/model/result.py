"""One student's result: plain, frozen data, of which every report is a function."""

from typing import Any, Literal

from msgspec import Struct

from grader.model.submission import Cell, Flag, Problem, Receipt

FORMAT = 1

Status = Literal["passed", "failed", "missing", "error", "timeout"]


class Finding(Struct, frozen=True):
    """One thing that is wrong with an answer."""

    where: str | None  # "interface", the name of one of the exercise's terms, or None if not known
    message: str
    mistake: str | None = None  # a short title, the same for all who made it; None if only located


class Counterexample(Struct, frozen=True):
    """A small public input on which the answer is wrong. NaN and infinity are strings."""

    arguments: dict[str, Any]
    expected: Any
    got: Any  # None if the call raised
    snippet: str = ""  # Python to paste below the function, which reproduces it


class CheckResult(Struct, frozen=True):
    name: str  # a title for people, such as "the penalty"
    passed: bool
    score: float
    max_score: float
    message: str | None = None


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
    raw_score: float | None  # what the checks gave
    adjustments: tuple[Adjustment, ...] = ()
    title: str = ""
    version: str = ""  # the assignment's
    checks: Literal["public", "hidden"] = "public"
    file: str | None = None  # the one that was graded
    receipt: Receipt = Receipt()
    flags: tuple[Flag, ...] = ()
    exercises: tuple[ExerciseResult, ...] = ()
    notes: tuple[Problem, ...] = ()  # what was skipped or failed while loading, if it could matter
    code: tuple[Cell, ...] = ()
    output: str = ""  # what the code printed, while loading and on public inputs
    plots: tuple[Plot, ...] = ()
    fingerprint: str = ""  # of the files, the assignment and the grader: a rerun skips what is unchanged

    @property
    def passed(self) -> bool:
        return bool(self.exercises) and all(
            exercise.status == "passed" and all(check.passed for check in exercise.checks)
            for exercise in self.exercises
        )
