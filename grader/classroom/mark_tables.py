"""Marks and rubrics as CSV files, to edit in a spreadsheet or to carry over to another term.

Reading a file changes a `Marking`. If any row is refused, the caller must commit none of it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from grader.classroom.adjustments import StudentIds
from grader.classroom.marking import Answer, Entry, Marking, Member, Question, describe
from grader.classroom.marks import BLANK
from grader.classroom.record import StoredMark
from grader.errors import UsageError
from grader.intake.tables import Row, Sheet, heading, number, read_sheet
from grader.model import fingerprints
from grader.reports.class_tables import Value, csv_table
from grader.reports.text import counted

_MARK_COLUMNS = (
    "student",
    "question",
    "points",
    "comment",
    "max_points",
    "rubric_items",
    "marked_by",
    "version",
)
_RUBRIC_COLUMNS = ("question", "points", "item", "counts_from")
_GUARD = re.compile(r"""(^|;)'(?=[ "]*[=+\-@＝＋－＠])""")  # what `csv_table` puts before a formula


def marks_csv(marking: Marking) -> bytes:
    """A row for each written answer, and for each other answer that has a mark."""
    rows: list[Sequence[Value]] = []
    for question in marking.questions.values():
        items = marking.marks.rubric(question.name).items
        for student, (answer, member) in question.by_student.items():
            mark = marking.mark_of(member)
            if mark or answer.is_written:
                points, comment = _cells(marking, question, member, mark)
                chosen = " | ".join(each.text for each in items if mark and each.number in mark.items)
                version = f"v{member.id.key[:8]}-{_stamp(points, comment)}"
                who = mark.who if mark else None
                rows.append(
                    (student, question.name, points, comment, question.max_score, chosen, who, version)
                )
    return csv_table(_MARK_COLUMNS, rows)


def _cells(
    marking: Marking, question: Question, member: Member, mark: StoredMark | None
) -> tuple[float | None, str]:
    return (
        (marking.marks.points(mark, question.max_score, member.checked), mark.comment) if mark else (None, "")
    )


def _stamp(points: float | None, comment: str) -> str:
    """The same for a mark before and after a spreadsheet has saved it."""
    words = re.sub(r"[\s\x00-\x1f\x7f-\x9f\u200b\ufeff]+", " ", _GUARD.sub(r"\1", comment)).strip()
    return fingerprints.digest("" if points is None else f"{points:z.6f}", words)[:8]


def read_marks(marking: Marking, path: Path, who: str, *, overwrite: bool) -> str:
    """Give the marks of the rows that were edited. Returns a sentence on what was done."""
    sheet, column = _read(path, _MARK_COLUMNS, required=3)
    ids = StudentIds(marking.standings.by_sender)
    edits: dict[tuple[Question, Answer], dict[str, tuple[Row, Entry]]] = defaultdict(dict)
    lines: dict[tuple[str, str], int] = {}
    for row in sheet.rows:
        with _blaming(sheet, row):
            text, cell = row[column["student"]], row[column["points"]]
            points, comment = _points(cell) if cell else None, _GUARD.sub(r"\1", row[column["comment"]])
            key, _, exported = row[column["version"]].removeprefix("v").partition("-")
            if exported == _stamp(points, comment) or not (exported or cell or comment):
                continue  # nobody edited it, so it must not undo what has been marked since
            question = _question(marking, row[column["question"]])
            if not (sender := ids.find(text)):
                raise UsageError(f"no student has the id {text!r}. Copy it from grades.csv.")
            if (student := marking.standings.by_sender[sender].id) not in question.by_student:
                raise UsageError(f"{student} has no answer to {question.name}. Use adjustments.csv.")
            if (first := lines.setdefault((student, question.name), row.line)) != row.line:
                raise UsageError(f"line {first} marks {question.name} for {student} too.")
            answer, member = question.by_student[student]
            mark = marking.mark_of(member)
            old_points, old_comment = _cells(marking, question, member, mark)
            if column["comment"] is None or _stamp(None, comment) == _stamp(None, old_comment):
                comment = old_comment
            if _stamp(points, comment) == _stamp(old_points, old_comment):
                continue
            if points is None:
                raise UsageError("the points are missing.")
            if key and key != member.id.key[:8]:
                raise UsageError(
                    f"{student}'s answer has changed since this file was written. Mark it afresh."
                )
            if mark and not overwrite and exported != _stamp(old_points, old_comment):
                raise UsageError(
                    f"{mark.who} has marked this answer: {describe(mark)}. "
                    "Edit a newly written file, or say that this one replaces such marks."
                )
            entry = Entry(mark.items, points, comment, mark.lines) if mark else Entry((), points, comment)
            edits[question, answer][student] = row, entry
    for (question, answer), entries in edits.items():
        _give(marking, sheet, question, answer, entries, who)
    count = sum(map(len, edits.values()))
    return f"{counted(count, 'mark')} changed; {counted(len(sheet.rows) - count, 'row')} had nothing new."


def _give(
    marking: Marking,
    sheet: Sheet,
    question: Question,
    answer: Answer,
    entries: dict[str, tuple[Row, Entry]],
    who: str,
) -> None:
    """A row speaks for one student. The mark is a shared one only if it is the same for all who share it."""
    has_personal = any((mark := marking.mark_of(each)) and mark.student for each in answer.members)
    # Points for a blank are for something else that a student did, and must not pass to later blanks.
    is_special = answer.key == BLANK and any(entry.points or entry.comment for _, entry in entries.values())
    is_shared = (
        answer.is_written
        and not is_special
        and not has_personal
        and len(entries) == len(answer.members)
        and len({entry for _, entry in entries.values()}) == 1
    )
    for student, (row, entry) in entries.items():
        only = None if is_shared else question.by_student[student][1]
        last = marking.latest(answer, only)
        with _blaming(sheet, row):
            marking.give(question, answer, only, entry, who, last.number if last else 0)
        if is_shared:
            return


def rubrics_csv(marking: Marking) -> bytes:
    rubrics = map(marking.marks.rubric, marking.questions)
    rows = [
        (rubric.question, item.points, item.text, "full" if rubric.from_full else "zero")
        for rubric in rubrics
        for item in rubric.items
    ]
    return csv_table(_RUBRIC_COLUMNS, rows)


def read_rubrics(marking: Marking, path: Path, who: str, *, overwrite: bool) -> str:
    """Add the items that the rubrics lack. Returns a sentence on what was done."""
    sheet, column = _read(path, _RUBRIC_COLUMNS, required=3)
    changed, starts = 0, dict[Question, tuple[Row, bool]]()
    for row in sheet.rows:
        with _blaming(sheet, row):
            question, points = _question(marking, row[column["question"]]), _points(row[column["points"]])
            text = " ".join(_GUARD.sub(r"\1", row[column["item"]]).split())
            if start := heading(row[column["counts_from"]]):
                if start not in ("full", "zero", "0"):
                    raise UsageError("counts_from must be full or zero.")
                if starts.setdefault(question, (row, start == "full"))[1] != (start == "full"):
                    raise UsageError(f"the rows of {question.name} differ in counts_from.")
            items = marking.marks.rubric(question.name).items
            old = next((each for each in items if each.text.casefold() == text.casefold()), None)
            if old and old.points != points and not overwrite:
                raise UsageError(f"“{text}” is worth {old.points:g} here. Say that the file replaces that.")
            if not old or replace(old, points=points) != old:
                marking.save_item(question, text, points, who, old)
                changed += 1
    for question, (row, full) in starts.items():
        with _blaming(sheet, row):
            marking.count_from(question, full, who)
    return f"{counted(changed, 'rubric item')} added or changed."


def _read(path: Path, columns: Sequence[str], required: int) -> tuple[Sheet, dict[str, int | None]]:
    """The table, and where each column is. The first few must be there."""

    def positions(row: Row) -> dict[str, int | None]:
        titles = [heading(cell) for cell in row.cells]
        return {name: titles.index(heading(name)) if heading(name) in titles else None for name in columns}

    sheet = read_sheet(
        path,
        lambda row: None not in list(positions(row).values())[:required],
        f"the columns {', '.join(columns[:required])}",
    )
    if sheet.rows:
        sheet.require_aligned()
    return sheet, positions(sheet.header)


@contextmanager
def _blaming(sheet: Sheet, row: Row) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise sheet.error(row, f"{error} Nothing was changed.") from None


def _question(marking: Marking, name: str) -> Question:
    if not (found := name if name in marking.questions else StudentIds(marking.questions).find(name)):
        raise UsageError(f"there is no question {name!r}. This class has {', '.join(marking.questions)}.")
    return marking.questions[found]


def _points(cell: str) -> float:
    if (points := number(cell)) is None:
        raise UsageError(f"{cell!r} is not a clear number of points. Write it as 2.5 or -1.")
    return points
