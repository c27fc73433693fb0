"""Decides what each student's cell of a gradebook should hold."""

import re
from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

from grader.classroom.gradebooks.columns import Column
from grader.intake.people import match, read_people
from grader.intake.tables import Row, Sheet, heading, number
from grader.model.result import Result
from grader.reports import phrases

# What the sites write where there is no grade yet. Any other word is a mark, such as EX, that staff gave.
_UNGRADED = re.compile(r"(?:needsgrading|needsmarking|inprogress|readytopost)\d*|")
_GROUP = ("group", "gruppe", "groupe", "grupo", "gruppo", "groep")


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
    groups = _groups(sheet, rows, results)
    alone = {student: result.receipt.identity for student, result in results.items() if student not in groups}
    matches = match(alone, list(people.values()))
    places = [*matches.rows.items(), *((group, row) for group, members in groups.items() for row in members)]
    filling = Filling({}, [*matches.rows, *groups], [], [])
    mark = _decimal_mark(sheet, column)
    titles = [heading(cell) for cell in sheet.header.cells]
    changeable = titles.index("gradecanbechanged") if "gradecanbechanged" in titles else None

    for student in alone:
        if student not in matches.rows:
            doubt = "cannot be told from a namesake" if student in matches.doubtful else "matches no row"
            filling.kept.append((student, f"{doubt} in the gradebook"))
    for student, position in places:
        result, row = results[student], rows[position]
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

    accounted = {position for _, position in places}.union(*matches.doubtful.values())
    filling.kept.extend(
        (f"{person.name or person.email or min(person.ids.values())} (line {row.line})", "has no result")
        for position, (row, person) in enumerate(people.items())
        if position not in accounted
    )
    return filling


def _groups(sheet: Sheet, rows: list[Row], results: Mapping[str, Result]) -> dict[str, list[int]]:
    """The members' rows for each submission that Moodle named after a group."""
    column = next((i for i, cell in enumerate(sheet.header.cells) if heading(cell) in _GROUP), None)
    members: dict[str, list[int]] = {}
    for position, row in enumerate(rows):
        if name := heading(row[column]):
            members.setdefault(name, []).append(position)
    identities = {student: result.receipt.identity for student, result in results.items()}
    names = {s: heading(who.name or "") for s, who in identities.items() if who.site == "moodle"}
    counts = Counter(names.values())
    return {
        student: members[name] for student, name in names.items() if name in members and counts[name] == 1
    }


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
