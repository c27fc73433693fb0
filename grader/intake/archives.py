"""A zip as a tree of entries. Nothing is ever unpacked to disk."""

import io
import posixpath
import re
import stat
import threading
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from grader.errors import RefusedError, UnreadableError
from grader.intake import limits
from grader.intake.entries import Entry, Kind

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, OverflowError, RuntimeError)
_ENCRYPTED = 0x1
_UTF8_NAME = 0x800
_INDEX_RECORD = b"PK\x01\x02"
_LONGEST_LINK = 4096


class ZipEntry(Entry):
    __slots__ = ("_archive", "_children", "_info", "_lock", "_parent")

    def __init__(
        self,
        name: str,
        kind: Kind,
        archive: zipfile.ZipFile,
        parent: "ZipEntry | None" = None,
        info: zipfile.ZipInfo | None = None,
    ) -> None:
        self.name = name
        self.kind = kind
        self._archive = archive
        self._parent = parent
        self._info = info
        self._children: list[ZipEntry] = []
        self._lock: threading.Lock = parent._lock if parent else threading.Lock()
        if parent:
            parent._children.append(self)

    def children(self) -> list[Entry]:
        return sorted(self._children, key=lambda child: child.name)

    def size(self) -> int:
        return self._info.file_size if self._info else 0

    def _content(self, size: int) -> bytes:
        assert self._info
        if self._info.flag_bits & _ENCRYPTED:
            raise UnreadableError(f"{self.name} is protected by a password in its zip.")
        # zipfile puts no bound on what the other methods unpack in one step.
        if self._info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableError(f"{self.name} is zipped with an unusual method. Zip it with Deflate.")
        try:
            with self._lock, self._archive.open(self._info) as file:
                return file.read(size + 1)  # reaches the end, where the checksum is compared
        except _DAMAGE as error:
            raise UnreadableError(f"{self.name} is damaged in its zip.") from error

    def target(self, within: Entry) -> Entry | None:
        path = self._content(min(self.size(), _LONGEST_LINK)).decode("utf-8", "replace")
        if within is self or path.startswith("/"):
            raise self._leaves()
        place: Entry | None = self._parent
        for part in posixpath.normpath(path).split("/"):
            if part != "..":
                place = place and place.child(part)
            elif isinstance(place, ZipEntry) and place is not within and place._parent:
                place = place._parent
            else:
                raise self._leaves()
        return place if place and place.kind == "file" else None


def open_zip(name: str, source: Path | bytes) -> Entry:
    """The zip's top folder. Bytes are a student's zip, whose entries are counted before they are parsed."""
    if isinstance(source, bytes) and source.count(_INDEX_RECORD) > limits.ENTRIES:
        raise RefusedError(f"{name} holds more than the limit of {limits.ENTRIES:,} files and folders.")
    try:
        archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    except _DAMAGE as error:
        raise UnreadableError(f"{name} is not a zip, or is damaged or cut off.") from error
    root = ZipEntry(name, "folder", archive)
    folders: dict[tuple[ZipEntry, str], ZipEntry] = {}
    for info in archive.infolist():
        parts, kind = _place(info)
        parent = root
        for part in parts if kind == "folder" else parts[:-1]:
            if (parent, part) not in folders:
                folders[parent, part] = ZipEntry(part, "folder", archive, parent)
            parent = folders[parent, part]
        if parts and kind != "folder":
            ZipEntry(parts[-1], kind, archive, parent, info)
        if isinstance(source, bytes) and len(folders) > limits.ENTRIES:
            raise RefusedError(f"{name} holds more than the limit of {limits.ENTRIES:,} folders.")
    return root


def _place(info: zipfile.ZipInfo) -> tuple[list[str], Kind]:
    path = info.filename
    if not path.isascii() and not info.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):  # macOS and Info-ZIP write UTF-8 and do not say so
            path = path.encode("cp437").decode("utf-8")
    path = path.replace("\\", "/")  # as Windows PowerShell writes them
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if parts and re.match(r"/|[A-Za-z]:/", path):
        return ([], "folder") if path.endswith("/") else ([path], "outside")
    if ".." in parts:
        cut = parts.index("..")
        return [*parts[:cut], "/".join(parts[cut:])], "outside"
    if path.endswith("/"):
        return parts, "folder"
    return parts, "link" if stat.S_ISLNK(info.external_attr >> 16) else "file"
