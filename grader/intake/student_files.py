"""Reads one student's files within the limits: from a class's download, or from their own disk."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from grader.errors import RefusedError, SubmissionError, UnreadableError
from grader.intake import limits
from grader.intake.entries import DiskEntry, Entry, Part, whole
from grader.intake.file_choice import choose, with_helpers
from grader.intake.filenames import is_code, is_document, is_zip, without_junk
from grader.intake.text import unicode_text
from grader.model.submission import Work


def read_folder(folder: Path) -> Mapping[str, bytes]:
    """The files of one student's own folder, by relative POSIX path."""
    try:
        entry = DiskEntry.at(folder)
    except OSError as error:
        raise UnreadableError(f"{folder} could not be read: {error.strerror}.") from error
    return read_parts([whole(entry)])


def read_parts(parts: Iterable[Part]) -> Mapping[str, bytes]:
    """The files of a hand-in, by relative POSIX path, with its zips unpacked."""
    reader = _Reader()
    for path, entry in parts:
        reader.add(path, entry, within=entry, depth=0, zips=0)
    return reader.finish()


class _Reader:
    """Lists a submission's entries, and then reads all of its code and as much other data as fits."""

    def __init__(self) -> None:
        self._code: dict[str, Entry] = {}
        self._data: dict[str, Entry] = {}
        self._bad_zips: dict[str, UnreadableError] = {}
        self._entries = 0
        self._bytes = 0

    def add(self, path: str, entry: Entry, within: Entry, depth: int, zips: int) -> None:
        self._entries += 1
        if self._entries > limits.ENTRIES:
            raise RefusedError(f"The submission is past the limit of {limits.ENTRIES:,} files and folders.")
        if depth > limits.FOLDER_DEPTH:
            raise RefusedError(f"Folders are nested past the limit of {limits.FOLDER_DEPTH} levels.")
        if entry.kind == "outside":
            raise RefusedError(f"The zip's entry {entry.name} leaves the submission.")
        if entry.kind == "special":
            raise RefusedError(f"{path} is not an ordinary file.")
        if entry.kind == "link":
            if target := entry.target(within):
                self.add(path, target, within, depth, zips)
        elif entry.kind == "folder":
            for child in without_junk(entry.children()):
                self.add(f"{path}/{child.name}" if path else child.name, child, within, depth + 1, zips)
        elif is_zip(path):
            self._add_zip(path, entry, depth, zips + 1)
        elif is_code(path):
            self._code[self._free(path)] = entry
        else:
            self._data.setdefault(path, entry)

    def _add_zip(self, path: str, entry: Entry, depth: int, zips: int) -> None:
        from grader.intake.archives import open_zip

        if zips > limits.ZIP_DEPTH:
            raise RefusedError(f"Zips are nested past the limit of {limits.ZIP_DEPTH} levels.")
        try:
            root = open_zip(entry.name, self._read(entry))
        except UnreadableError as error:
            self._bad_zips[path] = error
            return
        # A zip that was handed in is unpacked in place, so that a helper sent beside it can be imported.
        self.add(path if depth else "", root, root, depth, zips)

    def _free(self, path: str) -> str:
        """The path, or one in a numbered folder if another zip or attempt had a file with that path."""
        return path if path not in self._code else f"copy {len(self._code)}/{path}"

    def _read(self, entry: Entry) -> bytes:
        content = entry.read()
        self._bytes += len(content)
        if self._bytes > limits.TOTAL_BYTES:
            raise RefusedError(
                f"The submission's code and zips are past the limit of {limits.TOTAL_BYTES // limits.MB} MB."
            )
        return content

    def finish(self) -> dict[str, bytes]:
        if self._bad_zips and not self._code:
            raise next(iter(self._bad_zips.values()))
        files = {path: self._read(entry) for path, entry in self._code.items()}
        room = limits.DATA_BYTES
        for size, path in sorted((e.size(), path) for path, e in self._data.items())[: limits.DATA_FILES]:
            if size > min(room, limits.DATA_FILE_BYTES):
                break
            room -= size
            files[path] = self._data[path].read()
        if self._data and not files:
            raise UnreadableError(f"{next(iter(self._data))} is not a script or a notebook.")
        # Named but empty, so that a stub beside one of them is flagged and not taken for an earned zero.
        for path in (*self._bad_zips, *filter(is_document, self._data)):
            files.setdefault(path, b"")
        return files


def own_work(path: Path, assignment: str, exercises: Sequence[str], stub: str) -> Work:
    """The work in a student's own file or folder, as `check` and pytest find it."""
    files = read_folder(path) if path.is_dir() else read_parts([whole(DiskEntry.at(path))])
    work = choose(files, assignment=assignment, exercises=exercises, stub=stub)
    if path.is_dir() or is_zip(path.name):
        return work
    text = "\n".join(cell.text for cell in work.cells)
    return with_helpers(work.file, {**_mentioned_beside(path, text), **files})


def _mentioned_beside(path: Path, text: str) -> Mapping[str, bytes]:
    """Only what the code names is read: the file may lie in a folder as large as Downloads."""
    unread = {other for other in path.parent.iterdir() if other != path and not is_zip(other.name)}
    files: dict[str, bytes] = {}
    while text:
        modules = set(re.findall(r"\w+", " ".join(re.findall(r"(?:from|import|%run) [^\n]*", text))))
        named = {
            one
            for one in unread
            if one.stem in modules or re.search(rf"[\"'/]{re.escape(one.name)}[\"'/]", text)
        }
        unread -= named
        found: dict[str, bytes] = {}
        for other in named:
            with suppress(SubmissionError, OSError):
                found |= read_parts([(other.name, DiskEntry.at(other))])
        files |= found
        text = "\n".join(unicode_text(data) for name, data in found.items() if is_code(name))
    return files
