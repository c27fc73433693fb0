"""A class in figures, for the class's page and tables.

A `StudentRow` is the small part of one student's result that those reports need, so that a large class
fits in memory. An `Overview` holds all the rows, and the statistics over them.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from grader.model.result import Adjustment, ExerciseResult, Finding, Result, Status
from grader.model.submission import Flag, Receipt
from grader.reports.text import (
    CODE_LINE_LIMIT,
    clipped,
    example_rows,
    flag_title,
    line_label,
    out_of,
    status_of,
)

_UNEXPLAINED = "wrong answer, cause not found"


class MendedLine(Struct, frozen=True):
    """A student's faulty line, and the line that would be right. Only staff may see it."""

    mistake: str | None
    label: str  # such as "Line 8"
    written: str
    mended: str


class ExerciseRow(Struct, frozen=True):
    name: str
    status: Status
    score: float
    max_score: float
    mistakes: tuple[str, ...]  # short titles, the same for all who made them
    signature: str | None = None  # only where no cause is known
    mends: tuple[MendedLine, ...] = ()
    hidden_example: tuple[tuple[str, str], ...] = ()  # labels and values, for staff alone


class StudentRow(Struct, frozen=True, kw_only=True):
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
    accepted: tuple[Flag, ...]
    decisions: tuple[str, ...]
    exercises: tuple[ExerciseRow, ...]  # empty where nothing was graded

    @property
    def unmarked(self) -> list[str]:
        return [exercise.name for exercise in self.exercises if exercise.status == "unmarked"]

    @property
    def remarks(self) -> list[str]:
        """A word or two on each thing that is unusual here: the flags, and then the rest."""
        others = {
            f"{len(self.unmarked)} unmarked": self.unmarked,
            "late": self.receipt.late,
            "late attempt not counted": self.receipt.late_attempt,
            "settled by staff": self.decisions,
            "replaced": self.receipt.replacement,
            f"adjusted from {out_of(self.raw_score, self.max_score)}": self.raw_score is not None
            and self.adjustments,
            "points given by staff": self.raw_score is None and self.adjustments,
        }
        flags = dict.fromkeys(flag_title(flag.kind) for flag in self.flags)
        return [*flags, *(remark for remark, applies in others.items() if applies)]


def row_of(result: Result) -> StudentRow:
    graded = () if result.score is None else result.exercises
    return StudentRow(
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
        accepted=result.accepted,
        decisions=result.decisions,
        exercises=tuple(exercise_row(exercise, result.file) for exercise in graded),
    )


def exercise_row(exercise: ExerciseResult, file: str | None) -> ExerciseRow:
    status, example = status_of(exercise), exercise.hidden_example
    unexplained = status == "failed" and not any(finding.mistake for finding in exercise.diagnosis)
    mends = tuple(
        MendedLine(each.mistake, line_label(each.place, file), _code(each.place.text), _code(each.mended))
        for each in exercise.diagnosis
        if each.place and each.mended is not None
    )
    has_values = example and (example.arguments or (example.expected, example.got) != (None, None))
    hidden = example_rows(example, raised=exercise.error is not None) if example and has_values else []
    if example and example.difference:
        hidden.append(("difference" if has_values else "test", example.difference))
    signature = exercise.signature if unexplained else None
    scores = exercise.score, exercise.max_score
    mistakes = mistakes_of(exercise)
    if exercise.diagnosis_failure:
        mistakes += (
            f"the grader failed to explain it, though the score stands: {exercise.diagnosis_failure}",
        )
    return ExerciseRow(exercise.name, status, *scores, mistakes, signature, mends, tuple(hidden))


def _code(text: str) -> str:
    """With its indentation, which may be all that has to change."""
    return clipped(text.rstrip(), 2 * CODE_LINE_LIMIT)


def mistakes_of(exercise: ExerciseResult) -> tuple[str, ...]:
    """Short titles for what is wrong with an answer."""
    if exercise.answer:
        return ("left blank",) if exercise.answer.blank else ()
    match status_of(exercise):
        case "passed" | "unmarked":
            return ()
        case "missing":
            return ("missing or not written yet",)
        case "timeout":
            return ("ran out of time",)
    titles = [_title(finding) for finding in exercise.diagnosis if finding.mistake or finding.where]
    if exercise.status == "error":
        exception = exercise.error.exception if exercise.error else None
        titles.append(f"raised {exception}" if exception else "stopped with an error")
    return tuple(dict.fromkeys(titles)) or (_UNEXPLAINED,)


def _title(finding: Finding) -> str:
    return finding.mistake or f"{finding.where}: wrong, cause not found"


class Spread(Struct, frozen=True):
    mean: float
    median: float
    lowest: float
    highest: float
    full_marks: int


class PassRate(Struct, frozen=True):
    name: str
    passed: int
    mean: float
    max_score: float
    unmarked: int  # answers that a person has yet to mark


class SharedMistake(Struct, frozen=True):
    title: str
    students: int
    exercises: tuple[str, ...]
    mend: MendedLine | None  # the first student's, as an example


class Overview(Struct, frozen=True):
    """Students with no file that could be graded are in `rows` and `flags`, and in no statistic."""

    rows: list[StudentRow]  # by student
    scores: list[float]
    max_score: float
    spread: Spread | None
    exercises: list[PassRate]
    mistakes: list[SharedMistake]  # commonest first
    flags: dict[str, list[tuple[StudentRow, str]]]  # by kind: the student and the message


def in_order(rows: Iterable[StudentRow]) -> list[StudentRow]:
    return sorted(rows, key=lambda row: (row.student.casefold(), row.student))


def exercise_names(rows: Iterable[StudentRow]) -> list[str]:
    return list(dict.fromkeys(exercise.name for row in rows for exercise in row.exercises))


def overview_of(unordered: Iterable[StudentRow]) -> Overview:
    rows = _with_signatures_grouped(in_order(unordered))
    graded = [row for row in rows if row.file is not None]
    scores = [row.score for row in graded if row.score is not None]
    max_score = max((row.max_score for row in rows), default=0)
    names = exercise_names(rows)
    flags = defaultdict(list)
    for row in rows:
        for flag in row.flags:
            flags[str(flag.kind)].append((row, flag.message))
    return Overview(
        rows=rows,
        scores=scores,
        max_score=max_score,
        spread=_spread(scores, max_score) if scores else None,
        exercises=[_pass_rate(name, graded, len(scores)) for name in exercise_names(graded)],
        mistakes=_ranked_mistakes(graded, names),
        # The rarest first, so that one fault is not buried under a hundred absences.
        flags=dict(sorted(flags.items(), key=lambda item: (len(item[1]), item[0]))),
    )


def head_count(overview: Overview) -> str:
    """Such as "12 graded, 4 scored with no file to grade, 1 not graded". The parts add up to the class."""
    scored = sum(row.score is not None for row in overview.rows)
    parts = {
        "scored with no file to grade": scored - len(overview.scores),
        "not graded": len(overview.rows) - scored,
    }
    others = (f"{count:,} {words}" for words, count in parts.items() if count)
    return ", ".join([f"{len(overview.scores):,} graded", *others])


def _with_signatures_grouped(rows: list[StudentRow]) -> list[StudentRow]:
    """Gives a mistake of their own to answers with no known cause that are wrong in just the same way."""
    counts = Counter((each.name, each.signature) for row in rows for each in row.exercises if each.signature)
    titles: dict[tuple[str, str | None], str] = {}
    groups: Counter[str] = Counter()
    for (name, signature), count in counts.most_common():
        if count > 1:
            groups[name] += 1
            titles[name, signature] = (
                f"{name}: the same wrong results, cause not found (group {groups[name]})"
            )

    def grouped(exercise: ExerciseRow) -> ExerciseRow:
        if title := titles.get((exercise.name, exercise.signature)):
            others = (each for each in exercise.mistakes if each != _UNEXPLAINED)
            return replace(exercise, mistakes=(title, *others))
        return exercise

    return [replace(row, exercises=tuple(map(grouped, row.exercises))) for row in rows] if titles else rows


def _spread(scores: list[float], max_score: float) -> Spread:
    full_marks = sum(score >= max_score for score in scores)
    return Spread(statistics.fmean(scores), statistics.median(scores), min(scores), max(scores), full_marks)


def _pass_rate(name: str, rows: list[StudentRow], graded: int) -> PassRate:
    answers = [exercise for row in rows for exercise in row.exercises if exercise.name == name]
    passed = sum(answer.status == "passed" for answer in answers)
    unmarked = sum(answer.status == "unmarked" for answer in answers)
    mean = sum(answer.score for answer in answers) / max(graded - unmarked, 1)
    return PassRate(name, passed, mean, answers[0].max_score, unmarked)


def _ranked_mistakes(rows: list[StudentRow], names: list[str]) -> list[SharedMistake]:
    students: defaultdict[str, set[str]] = defaultdict(set)
    exercises: defaultdict[str, set[str]] = defaultdict(set)
    mends: dict[str | None, MendedLine] = {}
    for row in rows:
        for exercise in row.exercises:
            for mend in exercise.mends:
                mends.setdefault(mend.mistake, mend)
            for title in exercise.mistakes:
                students[title].add(row.student)
                exercises[title].add(exercise.name)
    mistakes = (
        SharedMistake(
            title, len(who), tuple(name for name in names if name in exercises[title]), mends.get(title)
        )
        for title, who in students.items()
    )
    return sorted(mistakes, key=lambda mistake: (-mistake.students, mistake.title))
