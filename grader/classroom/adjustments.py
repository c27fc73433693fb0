"""Points that staff add or take away, kept in a CSV file that they edit."""

import math
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from grader.classroom.students import StudentIds
from grader.errors import UsageError
from grader.intake.tables import Sheet, TableRow, read_points, read_sheet_with
from grader.model.result import Adjustment, Result

_ABSENCES = ("no_submission", "group_submitted")
_COLUMNS = "student points reason"


def read_adjustments(path: Path, students: Collection[str]) -> dict[str, tuple[Adjustment, ...]]:
    """Each student's adjustments, in the file's order. A file that does not exist holds none."""
    if not path.exists():
        return {}
    sheet = read_sheet_with(path, _COLUMNS)
    if not sheet.rows:
        return {}
    student, points, reason = sheet.header.columns(_COLUMNS)
    if reason != len(sheet.header.cells) - 1:
        sheet.require_aligned()
    ids = StudentIds(students)
    found: dict[str, list[Adjustment]] = defaultdict(list)
    for row in sheet.rows:
        with sheet.blaming(row):
            adjustment = Adjustment(read_points(row[points]), _reason(sheet, row, reason))
            found[ids.find(row[student])].append(adjustment)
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


def _reason(sheet: Sheet, row: TableRow, column: int) -> str:
    if not row[column]:
        raise UsageError("an adjustment needs a reason.")
    if sheet.separator == "," and row[column].isdigit():
        raise UsageError(f"the reason is {row[column]!r}. If that is part of the points, write 2.5 for 2,5.")
    last = column == len(sheet.header.cells) - 1
    return f"{sheet.separator} ".join(row.cells[column:]) if last else row[column]  # typed without quotes
