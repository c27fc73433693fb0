"""A class's results as tables: the summary that `grader grade` prints, and grades.csv."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from grader.reports.overview import Overview, StudentRow, exercise_names, head_count, in_order, overview_of
from grader.reports.terminal import StyledLine, joined, paragraphs
from grader.reports.text import NOT_GRADED, counted, flag_title, inert, out_of, percent, points, signed

_LISTED_STUDENTS = 40
_LISTED_MISTAKES = 8


Value = str | float | None

# A spreadsheet that splits on semicolons starts a new cell after each one, whatever the quoting.
_FORMULA = r"""(?=[ "]*[=+\-@＝＋－＠])"""
_FORMULA_START, _GUARDED_START = re.compile(rf"(^|;){_FORMULA}"), re.compile(rf"(^|;)'{_FORMULA}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_LATE = {True: "yes", False: "no", None: None}


def class_summary(rows: Iterable[StudentRow], *, colour: bool) -> str:
    overview = overview_of(rows)
    sections = (_students, _pass_rates, _mistakes, _flags, _totals)
    return joined(paragraphs(*(section(overview) for section in sections)), colour=colour)


def changed_scores(changes: Sequence[tuple[str, float | None, float | str | None]]) -> str:
    body = [
        (student, _score(old), new if isinstance(new, str) else _score(new)) for student, old, new in changes
    ]
    title: StyledLine = (f"{counted(len(changes), 'score')} changed:", "plain")
    return joined([title, *_table(["Student", "Old", "New"], body, "<>>")], colour=False)


def _students(overview: Overview) -> Iterator[StyledLine]:
    if not 0 < len(overview.rows) <= _LISTED_STUDENTS:
        return
    names = [exercise.name for exercise in overview.exercises]
    body = []
    for row in overview.rows:
        scores = {exercise.name: points(exercise.score) for exercise in row.exercises}
        scores.update(dict.fromkeys(row.unmarked, "?"))
        by_exercise = (scores.get(name, "-") for name in names)
        body.append([row.student, out_of(row.score, row.max_score), *by_exercise, ", ".join(row.remarks)])
    # Exercises go by their numbers in the next table: their names would not fit across a terminal.
    headers = ["Student", "Score", *(f"#{number}" for number in range(1, len(names) + 1)), "Notes"]
    yield from _table(headers, body, f"<>{'>' * len(names)}<")


def _pass_rates(overview: Overview) -> Iterator[StyledLine]:
    graded = len(overview.scores)
    body = [
        (
            f"#{number} {exercise.name}",
            f"{exercise.unmarked:,} unmarked" if exercise.unmarked else f"{exercise.passed:,} of {graded:,}",
            "" if exercise.unmarked else f"{percent(exercise.passed, graded)}%",
            out_of(round(exercise.mean, 1), exercise.max_score),
        )
        for number, exercise in enumerate(overview.exercises, 1)
    ]
    yield from _table(["Exercise", "Passed", "Rate", "Mean"], body, "<>>>")


def _mistakes(overview: Overview) -> Iterator[StyledLine]:
    body = [(mistake.title, f"{mistake.students:,}") for mistake in overview.mistakes[:_LISTED_MISTAKES]]
    yield from _table(["Commonest mistakes", "Students"], body, "<>")


def _flags(overview: Overview) -> Iterator[StyledLine]:
    for kind, flagged in overview.flags.items():
        yield f"Flagged, {flag_title(kind)} ({len(flagged):,}):", "yellow"
        for row, message in flagged:
            yield _one_line(f"  {row.student}: {message}"), "plain"


def _totals(overview: Overview) -> Iterator[StyledLine]:
    flagged = sum(bool(row.flags) for row in overview.rows)
    students = counted(len(overview.rows), "student")
    yield f"{students}: {head_count(overview)}, {flagged:,} flagged.", "bold"
    if unmarked := sum(len(row.unmarked) for row in overview.rows):
        yield (
            f"{counted(unmarked, 'answer')} to mark. A total is exported once it is all marked.",
            "yellow",
        )
    if spread := overview.spread:
        yield (
            f"Out of {points(overview.max_score)}: mean {points(round(spread.mean, 1))}, "
            f"median {points(spread.median)}, lowest {points(spread.lowest)}, "
            f"highest {points(spread.highest)}; {spread.full_marks:,} with full marks.",
            "plain",
        )


def _table(headers: Sequence[str], body: Sequence[Sequence[str]], alignment: str) -> Iterator[StyledLine]:
    from tabulate import tabulate

    if not body:
        return
    header, rule, *lines = tabulate(
        [[_one_line(cell) for cell in row] for row in body],
        headers,
        disable_numparse=True,  # an id such as 007 or 1e5 is not a number
        colalign=["left" if side == "<" else "right" for side in alignment],
    ).split("\n")
    yield header, "bold"
    yield rule, "dark"
    yield from ((line, "plain") for line in lines)


def _one_line(text: str) -> str:
    return inert(text).replace("\n", " ")


def _score(score: float | None) -> str:
    return NOT_GRADED if score is None else points(score)


def grades_csv(rows: Iterable[StudentRow]) -> bytes:
    ordered = in_order(rows)
    exercises = exercise_names(ordered)
    ids = sorted({key for row in ordered for key in row.receipt.identity.ids})
    header = [
        *("student", "score", "max_score", "flags", "flag_messages"),
        *("raw_score", "adjustment", "adjustment_reasons"),
        *(f"points:{name}" for name in exercises),
        *("name", "email", "site"),
        *(f"id:{key}" for key in ids),
        *("file", "submitted_at", "late", "commit", "replacement", "version"),
        *("section", "group", "due", "late_attempt", "accepted_flags", "decisions", "unmarked"),
    ]
    return csv_table(header, (_values(row, exercises, ids) for row in ordered))


def csv_table(header: Sequence[str], rows: Iterable[Sequence[Value]]) -> bytes:
    """A CSV file in which a spreadsheet takes no text for a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode("utf-8")


def unguarded(cell: str) -> str:
    """Without the apostrophes that `csv_table` put before what looks like a formula."""
    return _GUARDED_START.sub(r"\1", cell)


def _values(row: StudentRow, exercises: list[str], ids: list[str]) -> list[Value]:
    receipt, identity = row.receipt, row.receipt.identity
    scores = {exercise.name: exercise.score for exercise in row.exercises if exercise.status != "unmarked"}
    return [
        *(row.student, None if row.unmarked else row.score, row.max_score),
        " ".join(dict.fromkeys(flag.kind for flag in row.flags)),
        " | ".join(flag.message for flag in row.flags),
        row.raw_score,
        sum(each.points for each in row.adjustments) if row.adjustments else None,
        " | ".join(f"{each.reason} ({signed(each.points)})" for each in row.adjustments),
        *map(scores.get, exercises),
        *(identity.name, identity.email, identity.site),
        *map(identity.ids.get, ids),
        *(row.file, receipt.submitted_at, _LATE[receipt.late], receipt.commit, receipt.replacement),
        row.version,
        *(receipt.section, receipt.group, receipt.due, "yes" if receipt.late_attempt else None),
        " ".join(dict.fromkeys(flag.kind for flag in row.accepted)),
        " ".join(row.decisions),
        " ".join(row.unmarked),
    ]


def _cell(value: Value) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return _FORMULA_START.sub(r"\1'", _CONTROL.sub(" ", value))
    return f"{value:z.12g}"
