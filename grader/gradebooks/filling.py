"""Decides what each student's cell of a gradebook should hold."""

import re
from collections.abc import Mapping

from msgspec import Struct

from grader.gradebooks.columns import Column
from grader.intake.matching import match
from grader.intake.people import read_people
from grader.intake.spreadsheets import Row, Sheet, heading, number
from grader.reports import phrases
from grader.result import Result

# What the sites write where there is no grade yet. Any other word is a mark, such as EX, that staff gave.
_UNGRADED = re.compile(r"(?:needsgrading|needsmarking|inprogress|readytopost)\d*|")


class Filling(Struct, frozen=True):
    cells: dict[Row, str]  # the scores to post
    matched: list[str]  # the students who have a row
    kept: list[tuple[str, str]]  # who was left as they were, and why
    notes: list[tuple[str, str]]  # whose earlier grade was replaced, or whose score was capped


def fill(
    sheet: Sheet, column: Column, points: float, results: Mapping[str, Result], stale: Mapping[str, str]
) -> Filling:
    """`stale` says for a student why their result is out of date."""
    people = read_people(sheet)
    rows = list(people)
    matches = match({s: result.receipt.identity for s, result in results.items()}, list(people.values()))
    filling = Filling({}, list(matches.rows), [], [])
    mark = _decimal_mark(sheet, column)
    titles = [heading(cell) for cell in sheet.header.cells]
    changeable = titles.index("gradecanbechanged") if "gradecanbechanged" in titles else None

    for student, result in results.items():
        if student not in matches.rows:
            doubt = "cannot be told from a namesake" if student in matches.doubtful else "has no row"
            filling.kept.append((student, f"{doubt} in the gradebook"))
            continue
        row = rows[matches.rows[student]]
        old = row[column.index]
        if reason := stale.get(student) or _reason_to_keep(result, old, heading(row[changeable]) == "no"):
            filling.kept.append((student, reason))
            continue
        assert result.score is not None
        score = round(result.score / result.max_score * points + 1e-9, 2)  # a half rounds up
        if column.capped and score > points:
            filling.notes.append((student, f"{score:g} is capped at {points:g}, as Moodle takes no more"))
            score = points
        new = phrases.points(score).replace(".", mark)
        if number(old) not in (None, score):
            filling.notes.append((student, f"{old} is replaced by {new}"))
        filling.cells[row] = old if number(old) == score else new

    accounted = set(matches.rows.values()).union(*matches.doubtful.values())
    filling.kept.extend(
        (f"{person.name or person.email or min(person.ids.values())} (line {row.line})", "has no result")
        for position, (row, person) in enumerate(people.items())
        if position not in accounted
    )
    return filling


def _reason_to_keep(result: Result, old: str, locked: bool) -> str | None:
    if number(old) is None and not _UNGRADED.fullmatch(heading(old)):
        return f"is marked {old} in the gradebook"
    if locked:
        return "has a locked grade"
    if result.flags:
        kinds = ", ".join(dict.fromkeys(phrases.flag_title(flag.kind) for flag in result.flags))
        return f"is flagged: {kinds} ({phrases.out_of(result.score, result.max_score)})"
    return "was not graded" if result.score is None or not result.max_score else None


def _decimal_mark(sheet: Sheet, column: Column) -> str:
    """The one that the file uses nearest to the column. Failing that, semicolons go with commas."""
    own = [column.points, *(row[column.index] for row in sheet.rows)]
    later = (cell for row in sheet.rows for cell in row.cells[3:])  # past ids, which may look like numbers
    for cells in (own, later):
        for cell in cells:
            if found := re.fullmatch(r"\d+([.,])\d\d?(?:\d{3})?", cell):
                return found[1]
    return "," if sheet.separator == ";" else "."
