"""Points that staff add or take away, kept in a CSV file that they edit."""

import math
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from grader.intake.filenames import fold
from grader.intake.tables import Row, Sheet, heading, number, read_sheet
from grader.model.result import Adjustment, Result

_ABSENCES = ("no_submission", "group_submitted")
_COLUMNS = ("student", "points", "reason")


def read_adjustments(path: Path, students: Collection[str]) -> dict[str, tuple[Adjustment, ...]]:
    """Each student's adjustments, in the file's order. A file that does not exist holds none."""
    if not path.exists():
        return {}
    sheet = read_sheet(path, lambda row: len(_columns(row)), "the columns student, points and reason")
    if not sheet.rows:
        return {}
    student, points, reason = _columns(sheet.header)
    if reason != len(sheet.header.cells) - 1:
        sheet.require_aligned()
    ids = StudentIds(students)
    found: dict[str, list[Adjustment]] = defaultdict(list)
    for row in sheet.rows:
        adjustment = Adjustment(_points(sheet, row, points), _reason(sheet, row, reason))
        if not (known := ids.find(row[student])):
            raise sheet.error(row, f"no student has the id {row[student]!r}. Copy it from grades.csv.")
        found[known].append(adjustment)
    return {student: tuple(adjustments) for student, adjustments in found.items()}


def adjusted(result: Result, adjustments: tuple[Adjustment, ...]) -> Result:
    """The result with these adjustments in place of any that it had. docs/gradebooks.md gives the rules."""
    if not adjustments and not result.adjustments:
        return result
    score = result.raw_score
    change = math.fsum(adjustment.points for adjustment in adjustments)
    if score is not None and adjustments:
        score = max(0.0, round(score + change, 6))
    elif score is None and change > 0 and any(flag.kind in _ABSENCES for flag in result.flags):
        score = round(change, 6)
    return replace(result, score=score, adjustments=adjustments)


def _columns(header: Row) -> list[int]:
    titles = [heading(cell) for cell in header.cells]
    return [titles.index(title) for title in _COLUMNS] if set(_COLUMNS) <= set(titles) else []


class StudentIds:
    """The ids of a class, by the ways in which staff and spreadsheets spell them."""

    def __init__(self, students: Collection[str]) -> None:
        self._spellings: dict[str, list[str]] = defaultdict(list)
        for student in students:
            self._spellings[_loosely(student)].append(student)

    def find(self, text: str) -> str | None:
        """None unless exactly one student fits."""
        fitting = self._spellings.get(_loosely(text), []) if text else []
        if len(fitting) > 1:
            fitting = [student for student in fitting if fold(student) == fold(text)]
        return fitting[0] if len(fitting) == 1 else None


def _loosely(student: str) -> str:
    """Without what grades.csv changes to keep an id inert, and the zeros that a spreadsheet drops."""
    plain = " ".join(re.sub(r"(^|;)'|[\x00-\x1f\x7f-\x9f]", r"\1 ", fold(student)).split()).replace("; ", ";")
    return plain.lstrip("0") if plain.isdigit() else plain


def _points(sheet: Sheet, row: Row, column: int) -> float:
    points = number(row[column])
    if points is None:
        raise sheet.error(row, f"{row[column]!r} is not a clear number of points. Write it as 2.5 or -10.")
    return points


def _reason(sheet: Sheet, row: Row, column: int) -> str:
    if not row[column]:
        raise sheet.error(row, "an adjustment needs a reason.")
    if sheet.separator == "," and row[column].isdigit():
        raise sheet.error(
            row, f"the reason is {row[column]!r}. If that is part of the points, write 2.5 for 2,5."
        )
    last = column == len(sheet.header.cells) - 1
    return f"{sheet.separator} ".join(row.cells[column:]) if last else row[column]  # typed without quotes
