"""Files that staff supply in place of what a student handed in."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from grader.errors import SubmissionError, UsageError
from grader.intake.entries import DiskEntry, Entry, whole
from grader.intake.filenames import fold, stem, without_junk
from grader.intake.student_files import read_parts
from grader.model.submission import Submission

_SETTLED = ("no_submission", "not_fetched", "several_candidates")


def with_replacements(submissions: list[Submission], folder: Path) -> list[Submission]:
    found = find_replacements(folder, [submission.student for submission in submissions])
    return [_replaced(s, found[s.student]) if s.student in found else s for s in submissions]


def find_replacements(folder: Path, students: Iterable[str]) -> dict[str, Entry]:
    if not folder.exists():
        return {}
    if not folder.is_dir():
        raise UsageError(f"{folder} must be a folder that holds ID.py, ID.ipynb, ID.zip or ID/.")
    try:
        entries = without_junk(DiskEntry.at(folder).children())
    except SubmissionError as error:
        raise UsageError(str(error)) from error
    ids = {fold(student): student for student in students}
    found: dict[str, Entry] = {}
    for entry in entries:
        student = ids.get(fold(stem(entry)))
        if student is None:
            raise UsageError(
                f"{folder / entry.name} replaces nobody's work: no student has the id {stem(entry)!r}. "
                "Name it as in the first column of grades.csv."
            )
        if found.setdefault(student, entry) is not entry:
            raise UsageError(f"{folder} holds both {found[student].name} and {entry.name}. Keep one.")
    return found


def _replaced(submission: Submission, entry: Entry) -> Submission:
    return replace(
        submission,
        read=partial(read_parts, [whole(entry)]),
        receipt=replace(submission.receipt, replacement=entry.name),
        flags=tuple(flag for flag in submission.flags if flag.kind not in _SETTLED),
    )
