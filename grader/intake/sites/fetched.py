"""What `grader fetch` leaves: a folder for each student, and a list of each commit or failure."""

from datetime import datetime

from msgspec import Struct

from grader.intake.entries import Entry, whole
from grader.intake.sites import LISTING_FORMAT, Attempt, Folder, Taken, read_listing
from grader.model.submission import Flag, Identity, Receipt

LIST = "numgrader-fetched.json"

_NO_FOLDER = Flag("not_fetched", "The fetched files are gone. Staff: run `grader fetch` again.")


class Fetched(Struct, frozen=True):
    student: str
    identity: Identity
    folder: str
    commit: str | None = None  # None if there are no files, and then a flag says why
    flags: tuple[Flag, ...] = ()
    fetched_at: datetime | None = None  # the evidence of lateness: a commit's date is the student's word


class FetchListing(Struct, frozen=True, kw_only=True):
    format: int = LISTING_FORMAT
    students: list[Fetched]


def take(folder: Folder) -> Taken:
    by_name = {entry.name: entry for entry in folder.entries}
    if LIST not in by_name:
        return [], set()
    students = read_listing(by_name[LIST], FetchListing, "fetch").students
    used = {by_name[name] for name in (LIST, *(each.folder for each in students)) if name in by_name}
    return [_attempt(each, by_name.get(each.folder)) for each in students], used


def _attempt(fetched: Fetched, files: Entry | None) -> Attempt:
    time = fetched.fetched_at if fetched.commit else None
    submitted_at = time.isoformat(timespec="seconds") if time else None
    return Attempt(
        student=fetched.student,
        owner=f"fetched/{fetched.student}",
        parts=(whole(files),) if files and fetched.commit else (),
        receipt=Receipt(fetched.identity, submitted_at, commit=fetched.commit),
        order=time.timestamp() if time else 0,
        flags=(_NO_FOLDER,) if fetched.commit and not files else fetched.flags,
    )
