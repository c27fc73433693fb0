"""The little of each result that reports on a whole class need."""

import re

from msgspec import Struct

from grader.model.result import Adjustment, ExerciseResult, Finding, Result, Status
from grader.model.submission import Flag, Receipt
from grader.reports.phrases import flag_title, out_of, status_of

_EXCEPTION_NAME = re.compile(r"\w{0,40}(Error|Exception|Exit|Warning)\b")
_UNEXPLAINED = "wrong answer, cause not found"


class ExerciseRow(Struct, frozen=True):
    name: str
    status: Status
    score: float
    max_score: float
    mistakes: tuple[str, ...]  # short titles, the same for all who made them


class Row(Struct, frozen=True, kw_only=True):
    assignment: str
    title: str
    version: str
    student: str
    score: float | None
    max_score: float
    raw_score: float | None
    adjustments: tuple[Adjustment, ...]
    file: str | None
    receipt: Receipt
    flags: tuple[Flag, ...]
    exercises: tuple[ExerciseRow, ...]  # empty where nothing was graded

    @property
    def remarks(self) -> list[str]:
        """A word or two on each thing that is unusual here: the flags, and then the rest."""
        others = {
            "late": self.receipt.late,
            "replaced": self.receipt.replacement,
            f"adjusted from {out_of(self.raw_score, self.max_score)}": self.adjustments,
        }
        flags = dict.fromkeys(flag_title(flag.kind) for flag in self.flags)
        return [*flags, *(remark for remark, applies in others.items() if applies)]


def row_of(result: Result) -> Row:
    graded = () if result.score is None else result.exercises
    return Row(
        assignment=result.assignment,
        title=result.title or result.assignment,
        version=result.version,
        student=result.student,
        score=result.score,
        max_score=result.max_score,
        raw_score=result.raw_score,
        adjustments=result.adjustments,
        file=result.file,
        receipt=result.receipt,
        flags=result.flags,
        exercises=tuple(
            ExerciseRow(each.name, status_of(each), each.score, each.max_score, _mistakes(each))
            for each in graded
        ),
    )


def _mistakes(exercise: ExerciseResult) -> tuple[str, ...]:
    match status_of(exercise):
        case "passed":
            return ()
        case "missing":
            return ("missing or not written yet",)
        case "timeout":
            return ("ran out of time",)
    titles = [_title(finding) for finding in exercise.diagnosis if finding.mistake or finding.where]
    if exercise.status == "error":
        name = _EXCEPTION_NAME.match(exercise.error.message if exercise.error else "")
        titles.append(f"raised {name[0]}" if name else "stopped with an error")
    return tuple(dict.fromkeys(titles)) or (_UNEXPLAINED,)


def _title(finding: Finding) -> str:
    return finding.mistake or f"{finding.where}: wrong, cause not found"
