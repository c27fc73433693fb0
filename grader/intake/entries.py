"""Files and folders, on disk or in an archive, behind one interface that never follows a link by itself."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from grader.errors import RefusedError, SubmissionError, UnreadableError
from grader.intake import limits
from grader.intake.text import name_text, unicode_text

# "outside" is a zip's entry whose path leaves the zip; "special" is a pipe, a socket or a device.
EntryKind = Literal["file", "folder", "link", "outside", "special"]


class Entry(ABC):
    """A file, folder or link. Its content is read only on request, and within a limit."""

    __slots__ = ("kind", "name")

    name: str
    kind: EntryKind

    @abstractmethod
    def children(self) -> list["Entry"]:
        """What a folder holds, junk included, sorted by name."""

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def _content(self, size: int) -> bytes: ...

    @abstractmethod
    def target(self, within: "Entry") -> "Entry | None":
        """The file that a link names, or None if it names no file. Refuses a link that leaves `within`."""

    def modified(self) -> float:
        """When it was last saved, as a timestamp; 0 if that is not known."""
        return 0

    def read(self, limit: int | None = None) -> bytes:
        limit = limit or limits.FILE_BYTES
        if self.kind != "file":
            raise RefusedError(f"{self.name} is not an ordinary file.")
        size = self.size()
        if size > limit:
            raise RefusedError(
                f"{self.name} is {size / limits.MB:,.0f} MB, past the limit of {limit / limits.MB:g} MB."
            )
        return self._content(size)

    def child(self, name: str) -> "Entry | None":
        return next((child for child in self.children() if child.name == name), None)

    def _leaves(self) -> RefusedError:
        return RefusedError(f"{self.name} is a link that leaves the submission.")


class DiskEntry(Entry):
    """An entry on disk."""

    __slots__ = ("_excluded", "_path")

    def __init__(self, path: str, name: str, kind: EntryKind, excluded: Collection[str] = ()) -> None:
        self._path = path
        self.name = name if name.isascii() else name_text(os.fsencode(name))
        self.kind = kind
        self._excluded = excluded

    @classmethod
    def at(cls, path: Path, excluded: Collection[str] = ()) -> "DiskEntry":
        """A path that the user named, so a link is followed. `excluded` holds real paths to pass over."""
        real = os.path.realpath(path)
        mode = Path(real).stat().st_mode
        kind: EntryKind = "folder" if stat.S_ISDIR(mode) else "file" if stat.S_ISREG(mode) else "special"
        return cls(real, Path(real).name if kind == "folder" else path.name, kind, excluded)

    @property
    def path(self) -> Path:
        return Path(self._path)

    def children(self) -> list[Entry]:
        if self.kind != "folder":
            return []
        try:
            with os.scandir(self._path) as listing:
                found = [item for item in listing if item.path not in self._excluded]
                found.sort(key=lambda item: item.name)
                return [DiskEntry(item.path, item.name, _kind(item), self._excluded) for item in found]
        except OSError as error:
            raise self._unreadable(error) from error

    def size(self) -> int:
        return self._status().st_size

    def modified(self) -> float:
        return self._status().st_mtime

    def _status(self) -> os.stat_result:
        try:
            return os.lstat(self._path)
        except OSError as error:
            raise self._unreadable(error) from error

    def _content(self, size: int) -> bytes:
        try:
            with open(self._path, "rb") as file:  # noqa: PTH123 (a Path would double the cost)
                return file.read(size)
        except OSError as error:
            raise self._unreadable(error) from error

    def target(self, within: Entry) -> Entry | None:
        real = Path(os.path.realpath(self._path))
        if not (isinstance(within, DiskEntry) and within is not self and real.is_relative_to(within._path)):
            raise self._leaves()
        return DiskEntry(str(real), self.name, "file") if os.path.isfile(real) else None  # noqa: PTH113

    def _unreadable(self, error: OSError) -> UnreadableError:
        return UnreadableError(f"{self.name} could not be read: {error.strerror}.")


# An entry, and the path that it has in a submission. A folder with the path "" is the submission.
Part = tuple[str, Entry]


def whole(entry: Entry) -> Part:
    """The part for a file, folder or zip that is all of a submission."""
    return ("" if entry.kind == "folder" else entry.name), entry


def listing(entry: Entry) -> list[Entry]:
    """A folder's children. One that cannot be listed has none here, and says why when it is read."""
    try:
        return entry.children()
    except SubmissionError:
        return []


def small_text(entry: Entry | None) -> str:
    """The text of a short record, such as a timestamp. It is empty if the file is missing or unreadable."""
    try:
        return unicode_text(entry.read(limits.MB)) if entry else ""
    except SubmissionError:
        return ""


def _kind(item: os.DirEntry[str]) -> EntryKind:
    if item.is_symlink():
        return "link"
    return "file" if item.is_file() else "folder" if item.is_dir() else "special"
