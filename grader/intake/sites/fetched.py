"""What `grader fetch` leaves: a folder for each student, and a record of each commit or failure."""

import msgspec
from msgspec import Struct

from grader.errors import SubmissionError, UsageError
from grader.intake.attempts import Attempt
from grader.intake.entries import Entry
from grader.intake.student_files import whole
from grader.model.submission import Flag, Identity, Receipt

RECORD = "numgrader-fetched.json"
FORMAT = 1

_NO_FOLDER = Flag("not_fetched", "The fetched files are gone. Staff: run `grader fetch` again.")


class Fetched(Struct, frozen=True):
    student: str
    identity: Identity
    folder: str
    commit: str | None = None  # None if there are no files, and then a flag says why
    flags: tuple[Flag, ...] = ()


class Record(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    students: list[Fetched]


def read_record(entry: Entry) -> list[Fetched]:
    try:
        record = msgspec.json.decode(entry.read(), type=Record)
    except (msgspec.DecodeError, SubmissionError) as error:
        raise UsageError(f"{RECORD} is damaged. Run `grader fetch` into an empty folder.") from error
    if record.format > FORMAT:
        raise UsageError(f"{RECORD} was written by a later version of numgrader. Upgrade to read it.")
    return record.students


def take(entries: list[Entry]) -> dict[Entry, list[Attempt]]:
    by_name = {entry.name: entry for entry in entries}
    if RECORD not in by_name:
        return {}
    taken: dict[Entry, list[Attempt]] = {by_name[RECORD]: []}
    for each in read_record(by_name[RECORD]):
        folder = by_name.get(each.folder)
        parts = (whole(folder),) if folder and each.commit else ()
        flags = (_NO_FOLDER,) if each.commit and not folder else each.flags
        receipt = Receipt(each.identity, commit=each.commit)
        attempt = Attempt(each.student, f"fetched/{each.student}", parts, receipt, flags=flags)
        taken.setdefault(folder or by_name[RECORD], []).append(attempt)
    return taken
