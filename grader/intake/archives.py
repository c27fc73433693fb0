"""Opens a zip or a tar archive as a tree of entries. Nothing is ever unpacked to disk."""

import io
import os
import posixpath
import re
import stat
import threading
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from grader.errors import RefusedError, UnreadableError
from grader.intake import limits
from grader.intake.entries import Entry, EntryKind
from grader.intake.filenames import is_tar
from grader.intake.text import likely_encodings, name_text

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, OverflowError, RuntimeError)
_ENCRYPTED = 0x1
_UTF8_NAME = 0x800
_INDEX_RECORD = b"PK\x01\x02"
_GZIP_MARK = b"\x1f\x8b"
_TAR_BLOCK = 512
_LONGEST_LINK = 4096


class _Member(Struct):
    """A file or folder in an archive. It does not know its parent, so a dropped archive is freed at once."""

    name: str
    kind: EntryKind
    size: int = 0
    read: Callable[[int], bytes] = bytes  # given the most that is wanted
    modified: float = 0
    children: list["_Member"] = []
    by_name: dict[str, "_Member"] = {}


class ArchiveEntry(Entry):
    """An entry in an archive."""

    __slots__ = ("_member", "_parent")

    def __init__(self, member: _Member, parent: "ArchiveEntry | None" = None) -> None:
        self.name, self.kind = member.name, member.kind
        self._member = member
        self._parent = parent

    def children(self) -> list[Entry]:
        return [ArchiveEntry(one, self) for one in sorted(self._member.children, key=lambda one: one.name)]

    def child(self, name: str) -> Entry | None:
        member = self._member.by_name.get(name)
        return ArchiveEntry(member, self) if member else None

    def size(self) -> int:
        return self._member.size

    def modified(self) -> float:
        return self._member.modified

    def _content(self, size: int) -> bytes:
        try:
            return self._member.read(size + 1)  # reaches the end, where a zip's checksum is compared
        except _DAMAGE as error:
            raise UnreadableError(f"{self.name} is damaged in its archive.") from error

    def target(self, within: Entry) -> Entry | None:
        path = name_text(self._content(min(self.size(), _LONGEST_LINK)))
        if within is self or path.startswith("/"):
            raise self._leaves()
        place: Entry | None = self._parent
        for part in posixpath.normpath(path).split("/"):
            if part != "..":
                place = place and place.child(part)
            elif isinstance(place, ArchiveEntry) and place is not within and place._parent:
                place = place._parent
            else:
                raise self._leaves()
        return place if place and place.kind == "file" else None


def open_archive(name: str, source: Path | bytes, *, limited: bool = True, detect: bool = False) -> Entry:
    """The top folder of an archive.

    `limited` is for one that a student may have made. `detect` finds the encoding of a zip's names where
    the zip does not declare it; otherwise they are read as UTF-8.
    """
    members = _tar_members(name, source) if is_tar(name) else _zip_members(name, source, limited, detect)
    try:
        return ArchiveEntry(_tree(name, members, limited))
    except _DAMAGE as error:
        kind = "tar archive" if is_tar(name) else "zip"
        raise UnreadableError(f"{name} is not a {kind}, or is damaged or cut off.") from error


def _tree(name: str, members: Iterable[_Member], limited: bool) -> _Member:
    """`members` are named by their whole paths."""
    root, count = _Member(name, "folder"), 0
    for member in members:
        parts, member.kind = _place(member)
        parent = root
        for depth, part in enumerate(parts, 1):
            known = parent.by_name.get(part)
            if depth == len(parts) and member.kind != "folder":
                member.name, child = part, member
            else:
                child = known if known and known.kind == "folder" else _Member(part, "folder")
            if child is not known:
                parent.children.append(child)
                parent.by_name[part] = child
                count += 1
            parent = child
        if limited and count > limits.ENTRIES:
            raise _too_many(name)
    return root


def _place(member: _Member) -> tuple[list[str], EntryKind]:
    path = member.name.replace("\\", "/")  # as Windows PowerShell writes them
    parts = [part for part in path.split("/") if part not in ("", ".")]
    kind = "folder" if path.endswith("/") else member.kind
    if parts and re.match(r"/|[A-Za-z]:/", path):
        return ([], "folder") if kind == "folder" else ([path], "outside")
    if ".." in parts:
        cut = parts.index("..")
        return [*parts[:cut], "/".join(parts[cut:])], "outside"
    return parts, kind


def _too_many(name: str) -> RefusedError:
    return RefusedError(f"{name} holds more than the limit of {limits.ENTRIES:,} files and folders.")


def _stream(source: Path | bytes) -> io.BufferedIOBase:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def _zip_members(name: str, source: Path | bytes, limited: bool, detect: bool) -> Iterator[_Member]:
    if limited:  # counted first, because zipfile builds an object for each
        with _stream(source) as stream:
            chunks = iter(partial(stream.read, limits.MB), b"")
            if sum(chunk.count(_INDEX_RECORD) for chunk in chunks) > limits.ENTRIES:
                raise _too_many(name)
    archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    lock = threading.Lock()

    def read(info: zipfile.ZipInfo, path: str, size: int) -> bytes:
        if info.flag_bits & _ENCRYPTED:
            raise UnreadableError(f"{path} is protected by a password in its zip.")
        # zipfile puts no bound on what the other methods unpack in one step.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableError(f"{path} is zipped with an unusual method. Zip it with Deflate.")
        with lock, archive.open(info) as file:
            return file.read(size)

    undeclared = {info: raw for info in archive.infolist() if (raw := _undeclared_name(info))}
    likely = likely_encodings(b"\n".join(undeclared.values()), "zip") if detect else []
    encoding = likely[0] if likely else "utf-8"
    for info in archive.infolist():
        path = name_text(undeclared[info], encoding) if info in undeclared else info.filename
        kind: EntryKind = "link" if stat.S_ISLNK(info.external_attr >> 16) else "file"
        yield _Member(
            path, kind, info.file_size, partial(read, info, path), time.mktime((*info.date_time, 0, 0, -1))
        )


def _undeclared_name(info: zipfile.ZipInfo) -> bytes | None:
    """The bytes of a name beyond ASCII that zipfile took for CP437, since the zip gave no encoding."""
    stored = info.orig_filename
    if stored.isascii() or info.flag_bits & _UTF8_NAME or info.filename != stored.replace(os.sep, "/"):
        return None
    return stored.encode("cp437")


class _TarHeaders(io.BytesIO):
    """A tar whose long headers are rationed: before Python 3.12.6, parsing one takes its length squared."""

    _steps_left = 10**9

    def read(self, size: int | None = -1) -> bytes:
        header = super().read(size)
        self._steps_left -= max(0, len(header) - _TAR_BLOCK) ** 2
        if self._steps_left < 0:
            raise ValueError("its headers are too long")
        return header


def _tar_members(name: str, source: Path | bytes) -> Iterator[_Member]:
    import gzip
    import tarfile

    # A tar has no index, and a header of any size. So it is unpacked first, as far as the limit.
    with _stream(source) as stream:
        packed = stream.read(2) == _GZIP_MARK
        stream.seek(0)
        data = (gzip.GzipFile(fileobj=stream) if packed else stream).read(limits.TOTAL_BYTES + 1)
    if len(data) > limits.TOTAL_BYTES:
        raise RefusedError(f"{name} is past the limit of {limits.TOTAL_BYTES // limits.MB} MB, unpacked.")

    try:
        with tarfile.open(fileobj=_TarHeaders(data), mode="r:", encoding="utf-8") as archive:
            for count, info in enumerate(archive):
                if count > limits.ENTRIES:  # also ends a loop of headers
                    raise _too_many(name)
                path = name_text(info.name.encode(errors="surrogateescape"))
                if info.issym() or info.islnk():  # a hard link's target is given from the archive's top
                    up = "../" * posixpath.normpath(path).count("/") if info.islnk() else ""
                    target = f"{up}{info.linkname}".encode(errors="surrogateescape")
                    yield _Member(path, "link", len(target), partial(_slice, target, 0, len(target)))
                else:
                    ordinary = info.isfile() and not info.issparse()
                    kind: EntryKind = "file" if ordinary else "folder" if info.isdir() else "special"
                    yield _Member(path, kind, info.size, partial(_slice, data, info.offset_data, info.size))
    except tarfile.TarError as error:
        raise ValueError(error) from error


def _slice(data: bytes, start: int, length: int, most: int) -> bytes:
    return data[start : start + min(length, most)]
