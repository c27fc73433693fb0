"""Marks and rubrics as CSV files, to edit in a spreadsheet or to carry over to another term.

Reading a file changes a `Marking`. If any row is refused, the caller must commit none of it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from grader.classroom.marking import MarkEntry, Marking, MarkQueue, Member, SharedAnswer, describe
from grader.classroom.marks import BLANK
from grader.classroom.record import StoredMark
from grader.classroom.students import StudentIds
from grader.errors import UsageError
from grader.intake.filenames import fold
from grader.intake.tables import Sheet, TableRow, heading, read_points, read_sheet_with
from grader.model import fingerprints
from grader.reports.class_tables import Value, csv_table, unguarded
from grader.reports.text import counted

_MARK_COLUMNS = "student question points comment max_points rubric_items marked_by version"
_RUBRIC_COLUMNS = "question points item counts_from"


class _Edit(Struct, frozen=True):
    """The mark that one row gives."""

    row: TableRow
    question: MarkQueue
    answer: SharedAnswer
    member: Member
    entry: MarkEntry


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
    return csv_table(_MARK_COLUMNS.split(), rows)


def _cells(
    marking: Marking, question: MarkQueue, member: Member, mark: StoredMark | None
) -> tuple[float | None, str]:
    """The points and the comment."""
    if not mark:
        return None, ""
    return marking.marks.points(mark, question.max_score, member.checked), mark.comment


def _stamp(points: float | None, comment: str) -> str:
    """The same for a mark before and after a spreadsheet has saved it."""
    words = re.sub(r"[\s\x00-\x1f\x7f-\x9f\u200b\ufeff]+", " ", unguarded(comment)).strip()
    return fingerprints.digest("" if points is None else f"{points:z.6f}", words)[:8]


def read_marks(marking: Marking, path: Path, who: str, *, overwrite: bool) -> str:
    """Give the marks of the rows that were edited. Returns a sentence on what was done."""
    sheet, rows = _read(path, _MARK_COLUMNS)
    ids = StudentIds(marking.standings.by_sender)
    edits: dict[SharedAnswer, list[_Edit]] = defaultdict(list)
    lines: dict[tuple[str, str], int] = {}
    for row, cells in rows.items():
        with _blaming(sheet, row):
            points = read_points(cells["points"]) if cells["points"] else None
            comment = unguarded(cells["comment"]) if "comment" in cells else None
            key, _, exported = cells.get("version", "").removeprefix("v").partition("-")
            if _stamp(points, comment or "") == (exported or _stamp(None, "")):
                continue  # nobody edited it, so it must not undo what has been marked since
            question = _question(marking, cells["question"])
            student = marking.standings.by_sender[ids.find(cells["student"])].id
            if student not in question.by_student:
                raise UsageError(f"{student} has no answer to {question.name}. Use adjustments.csv.")
            if (first := lines.setdefault((student, question.name), row.line)) != row.line:
                raise UsageError(f"line {first} marks {question.name} for {student} too.")
            answer, member = question.by_student[student]
            mark = marking.mark_of(member)
            old_points, old_comment = _cells(marking, question, member, mark)
            if comment is None or _stamp(None, comment) == _stamp(None, old_comment):
                comment = old_comment  # with the line breaks that a cell cannot keep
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
            entry = (
                MarkEntry(mark.items, points, comment, mark.lines) if mark else MarkEntry((), points, comment)
            )
            edits[answer].append(_Edit(row, question, answer, member, entry))
    for of_one_answer in edits.values():
        _give(marking, sheet, of_one_answer, who)
    count = sum(map(len, edits.values()))
    return f"{counted(count, 'mark')} changed; {counted(len(rows) - count, 'row')} had nothing new."


def _give(marking: Marking, sheet: Sheet, edits: list[_Edit], who: str) -> None:
    """A row speaks for one student. The mark is a shared one only if it is the same for all who share it."""
    answer, entry = edits[0].answer, edits[0].entry
    is_shared = (
        answer.is_written
        and [edit.entry for edit in edits] == [entry] * len(answer.members)
        and not marking.personal_marks(answer)
        # Points for a blank are for something else that a student did, and must not pass to later blanks.
        and not (answer.key == BLANK and (entry.points or entry.comment))
    )
    for edit in edits[:1] if is_shared else edits:
        only = None if is_shared else edit.member
        last = marking.latest(answer, only)
        with _blaming(sheet, edit.row):
            marking.give(edit.question, answer, only, edit.entry, who, last.number if last else 0)


def rubrics_csv(marking: Marking) -> bytes:
    rubrics = map(marking.marks.rubric, marking.questions)
    rows = [
        (rubric.question, item.points, item.text, "full" if rubric.from_full else "zero")
        for rubric in rubrics
        for item in rubric.items
    ]
    return csv_table(_RUBRIC_COLUMNS.split(), rows)


def read_rubrics(marking: Marking, path: Path, who: str, *, overwrite: bool) -> str:
    """Add the items that the rubrics lack. Returns a sentence on what was done."""
    sheet, rows = _read(path, _RUBRIC_COLUMNS)
    changed, starts = 0, dict[MarkQueue, tuple[TableRow, bool]]()
    for row, cells in rows.items():
        with _blaming(sheet, row):
            question, points = _question(marking, cells["question"]), read_points(cells["points"])
            text = " ".join(unguarded(cells["item"]).split())
            if start := heading(cells.get("counts_from", "")):
                if start not in ("full", "zero", "0"):
                    raise UsageError("counts_from must be full or zero.")
                if starts.setdefault(question, (row, start == "full"))[1] != (start == "full"):
                    raise UsageError(f"the rows of {question.name} differ in counts_from.")
            items = marking.marks.rubric(question.name).items
            old = next((each for each in items if each.text.casefold() == text.casefold()), None)
            if old and old.points != points and not overwrite:
                raise UsageError(f"“{text}” is worth {old.points:g} here. Say that the file replaces that.")
            if not old or old.points != points:
                marking.save_item(question, text, points, who, old)
                changed += 1
    for question, (row, full) in starts.items():
        with _blaming(sheet, row):
            marking.count_from(question, full, who)
    return f"{counted(changed, 'rubric item')} added or changed."


def _read(path: Path, titles: str) -> tuple[Sheet, dict[TableRow, dict[str, str]]]:
    """The table, and each row's cells by their titles. The first three columns must be there."""
    sheet = read_sheet_with(path, " ".join(titles.split()[:3]))
    sheet.require_aligned()
    columns = {title: at for title in titles.split() if (at := sheet.header.column(title)) is not None}
    return sheet, {row: {title: row[at] for title, at in columns.items()} for row in sheet.rows}


@contextmanager
def _blaming(sheet: Sheet, row: TableRow) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise sheet.error(row, f"{error} Nothing was changed.") from None


def _question(marking: Marking, name: str) -> MarkQueue:
    spelt = {fold(each): question for each, question in marking.questions.items()}
    if not (question := marking.questions.get(name) or spelt.get(fold(name))):
        raise UsageError(f"there is no question {name!r}. This class has {', '.join(marking.questions)}.")
    return question


# How each kind of file is written, and how it is read.
TABLES = {"marks": (marks_csv, read_marks), "rubrics": (rubrics_csv, read_rubrics)}
