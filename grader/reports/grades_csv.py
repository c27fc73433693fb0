"""grades.csv: one row a student."""

import csv
import io
import re
from collections.abc import Iterable

from grader.reports.overview import exercise_names, in_order
from grader.reports.phrases import signed
from grader.reports.rows import Row

Value = str | float | None

# A spreadsheet that splits on semicolons starts a new cell after each one, whatever the quoting.
_FORMULA_START = re.compile(r"""(^|;)(?=[ "]*[=+\-@＝＋－＠])""")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_LATE = {True: "yes", False: "no", None: None}


def grades_csv(rows: Iterable[Row]) -> bytes:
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
    ]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, _values(row, exercises, ids)) for row in ordered)
    return text.getvalue().encode("utf-8")


def _values(row: Row, exercises: list[str], ids: list[str]) -> list[Value]:
    receipt, identity = row.receipt, row.receipt.identity
    scores = {exercise.name: exercise.score for exercise in row.exercises}
    return [
        *(row.student, row.score, row.max_score),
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
    ]


def _cell(value: Value) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return _FORMULA_START.sub(r"\1'", _CONTROL.sub(" ", value))
    return f"{value:z.12g}"
