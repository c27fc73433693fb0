"""What `grader canvas fetch` leaves: a list of each student's attempts, and a folder of their files.

The list is written first, and each file appears when it is whole. So the files that are missing show how far
a fetch got. A file is stored under a name of ours, and the student's own name for it is only in the list.
"""

import re
from datetime import datetime
from math import inf, nextafter

from msgspec import Struct
from msgspec.structs import replace

from grader.errors import RefusedError
from grader.intake.entries import Entry, listing
from grader.intake.sites import LISTING_FORMAT, Attempt, Folder, Taken, read_listing
from grader.intake.sites.canvas import parts_of
from grader.model.submission import Flag, Identity, Receipt

LIST = "numgrader-canvas.json"
FILES = "canvas-files"

_NAME_BYTES = 200
_NOT_IN_NAMES = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]|^\.+$|^$')
_INCOMPLETE = Flag(
    "not_fetched", "Some of the files were not fetched from Canvas. Staff: run `grader canvas fetch` again."
)


class ListedFile(Struct, frozen=True):
    name: str  # as Canvas shows it
    size: int
    stored: str | None  # its name in the folder of files; None if it is past a limit, and was left in Canvas
    attachment: int = 0  # Canvas's id; 0 for text that was typed in


class ListedAttempt(Struct, frozen=True):
    submitted_at: datetime
    late: bool
    files: list[ListedFile]


class ListedStudent(Struct, frozen=True):
    student: str
    identity: Identity
    attempts: list[ListedAttempt]  # the earliest first
    group: str | None = None
    section: str = ""
    due: datetime | None = None  # only where it is not the assignment's


class CanvasListing(Struct, frozen=True, kw_only=True):
    format: int = LISTING_FORMAT
    assignment: str  # its address
    students: list[ListedStudent]


def safe_name(name: str) -> str:
    """A name for one file, on any system. Canvas allows slashes in a name, and any length."""
    return _NOT_IN_NAMES.sub("_", name.encode(errors="replace")[-_NAME_BYTES:].decode(errors="ignore"))


class _LeftInCanvas(Entry):
    """A file that has a name and a size, so that the limits treat it as they would in a download."""

    __slots__ = ("_size",)

    def __init__(self, file: ListedFile) -> None:
        self.name, self.kind, self._size = safe_name(file.name), "file", file.size

    def children(self) -> list[Entry]:
        return []

    def size(self) -> int:
        return self._size

    def _content(self, size: int) -> bytes:
        raise RefusedError(f"{self.name} was not fetched, since the student's files together pass the limit.")

    def target(self, within: Entry) -> None:
        return None


def take(folder: Folder) -> Taken:
    by_name = {entry.name: entry for entry in folder.entries}
    if LIST not in by_name:
        return [], set()
    stored = {entry.name: entry for entry in listing(by_name[FILES])} if FILES in by_name else {}
    students = read_listing(by_name[LIST], CanvasListing, "canvas fetch").students
    attempts = [each for student in students for each in _attempts(student, stored)]
    return attempts, {entry for name, entry in by_name.items() if name == FILES or name.startswith(LIST)}


def _attempts(student: ListedStudent, stored: dict[str, Entry]) -> list[Attempt]:
    def entry_of(file: ListedFile) -> Entry | None:
        entry = stored.get(file.stored) if file.stored else _LeftInCanvas(file)
        return entry if entry and entry.kind == "file" and entry.size() == file.size else None

    owner = f"canvas {student.identity.ids.get('canvas_id')}"  # as in the download, so that the two can mix
    is_complete = all(entry_of(file) for attempt in student.attempts for file in attempt.files)
    flags = () if is_complete else (_INCOMPLETE,)
    due = student.due.isoformat() if student.due else None
    attempts, order = [], 0.0
    for attempt in student.attempts:
        files = sorted(attempt.files, key=lambda file: -file.attachment)
        # The download's order is its highest attachment id, but an old file can be handed in again.
        order = max(float(files[0].attachment) if files else 0, nextafter(order, inf))
        named = [(safe_name(file.name), entry) for file in files if (entry := entry_of(file))]
        if files and len(named) == len(files):
            time = attempt.submitted_at.isoformat()
            receipt = Receipt(student.identity, time, attempt.late, group=student.group, due=due)
            attempts.append(Attempt(student.student, owner, parts_of(named), receipt, order, flags))
    attempts = attempts or [Attempt(student.student, owner, (), Receipt(student.identity), flags=flags)]
    return [replace(each, section=student.section) for each in attempts]
