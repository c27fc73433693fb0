"""A class in figures, for the terminal's summary and the class page."""

import statistics
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from grader.reports.rows import Row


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


class Mistake(Struct, frozen=True):
    title: str
    students: int
    exercises: tuple[str, ...]


class Overview(Struct, frozen=True):
    """Students with no file that could be graded are in `rows` and `flags`, and in no statistic."""

    rows: list[Row]  # by student
    scores: list[float]
    max_score: float
    spread: Spread | None
    exercises: list[PassRate]
    mistakes: list[Mistake]  # commonest first
    flags: dict[str, list[tuple[Row, str]]]  # by kind: the student and the message


def in_order(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row.student.casefold(), row.student))


def exercise_names(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(exercise.name for row in rows for exercise in row.exercises))


def overview_of(unordered: Iterable[Row]) -> Overview:
    rows = in_order(unordered)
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
        exercises=[_pass_rate(name, graded, len(scores)) for name in names if scores],
        mistakes=_ranked_mistakes(graded, names),
        # The rarest first, so that one fault is not buried under a hundred absences.
        flags=dict(sorted(flags.items(), key=lambda item: (len(item[1]), item[0]))),
    )


def _spread(scores: list[float], max_score: float) -> Spread:
    full_marks = sum(score >= max_score for score in scores)
    return Spread(statistics.fmean(scores), statistics.median(scores), min(scores), max(scores), full_marks)


def _pass_rate(name: str, rows: list[Row], graded: int) -> PassRate:
    answers = [exercise for row in rows for exercise in row.exercises if exercise.name == name]
    passed = sum(answer.status == "passed" for answer in answers)
    return PassRate(name, passed, sum(answer.score for answer in answers) / graded, answers[0].max_score)


def _ranked_mistakes(rows: list[Row], names: list[str]) -> list[Mistake]:
    students: defaultdict[str, set[str]] = defaultdict(set)
    exercises: defaultdict[str, set[str]] = defaultdict(set)
    for row in rows:
        for exercise in row.exercises:
            for title in exercise.mistakes:
                students[title].add(row.student)
                exercises[title].add(exercise.name)
    mistakes = (
        Mistake(title, len(who), tuple(name for name in names if name in exercises[title]))
        for title, who in students.items()
    )
    return sorted(mistakes, key=lambda mistake: (-mistake.students, mistake.title))
