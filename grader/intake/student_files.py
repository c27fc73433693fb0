"""Reads one student's files within the limits: from a class's download, or from their own disk."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from grader.errors import RefusedError, SubmissionError, UnreadableError
from grader.intake import limits
from grader.intake.entries import DiskEntry, Entry, Part, whole
from grader.intake.file_choice import choose_script, with_helpers
from grader.intake.filenames import fold, is_archive, is_code, is_document, some_of, without_junk
from grader.intake.sources import read_every_cell
from grader.intake.text import unicode_text
from grader.model.assignment import Manifest
from grader.model.names import split_name
from grader.model.submission import Cell, Flag, Work

_FUNCTION = re.compile(rb"def (\w{1,80})\(")
_MOST_COMPARED = 10


def read_folder(folder: Path) -> Mapping[str, bytes]:
    """The files of one student's own folder, by relative POSIX path."""
    try:
        entry = DiskEntry.at(folder)
    except OSError as error:
        raise UnreadableError(f"{folder} could not be read: {error.strerror}.") from error
    return read_parts([whole(entry)], detect=False)


def read_parts(parts: Iterable[Part], *, detect: bool = True) -> Mapping[str, bytes]:
    """The files of a hand-in, by relative POSIX path, with its archives unpacked.

    `detect` finds the encoding of the names in a zip, with a package that students do not install.
    """
    reader = _Reader(detect)
    try:
        for path, entry in parts:
            reader.add(path, entry, within=entry, depth=0, zips=0)
        return reader.finish()
    except MemoryError:
        raise RefusedError("The submission is too large for the memory that the grader has.") from None


def rival_names(entries: Mapping[str, Entry]) -> set[str]:
    """The names, if the entries look like several people's answers: two of them define the same function.

    A name that only extends another, as `hw (2)` and `hw_old` extend `hw`, is a copy and does not count.
    """
    by_name = {fold(name): entry for name, entry in entries.items()}
    names = [n for n in by_name if not any(n[: gap.start()] in by_name for gap in re.finditer(r"[\W_]", n))]
    defined: set[bytes] = set()
    for name in names[:_MOST_COMPARED] if len(names) > 1 else ():
        with suppress(SubmissionError):
            files = read_parts([whole(by_name[name])])
            functions = {m[1] for path in filter(is_code, files) for m in _FUNCTION.finditer(files[path])}
            if functions & defined:
                return set(names)
            defined |= functions
    return set()


class _Reader:
    """Lists a submission's entries, and then reads all of its code and as much other data as fits."""

    def __init__(self, detect: bool) -> None:
        self._detect = detect
        self._code: dict[str, Entry] = {}
        self._data: dict[str, Entry] = {}
        self._bad_archives: dict[str, UnreadableError] = {}
        self._entries = 0
        self._bytes = 0

    def add(self, path: str, entry: Entry, within: Entry, depth: int, zips: int) -> None:
        self._entries += 1
        if self._entries > limits.ENTRIES:
            raise RefusedError(f"The submission is past the limit of {limits.ENTRIES:,} files and folders.")
        if depth > limits.FOLDER_DEPTH:
            raise RefusedError(f"Folders are nested past the limit of {limits.FOLDER_DEPTH} levels.")
        if entry.kind == "outside":
            raise RefusedError(f"The archive's entry {entry.name} leaves the submission.")
        if entry.kind == "special":
            raise RefusedError(f"{path} is not an ordinary file.")
        if entry.kind == "link":
            if target := entry.target(within):
                self.add(path, target, within, depth, zips)
        elif entry.kind == "folder":
            for child in without_junk(entry.children()):
                self.add(f"{path}/{child.name}" if path else child.name, child, within, depth + 1, zips)
        elif is_archive(path):
            self._add_archive(path, entry, depth, zips + 1)
        elif is_code(path):
            self._code[self._free(path)] = entry
        else:
            self._data.setdefault(path, entry)

    def _add_archive(self, path: str, entry: Entry, depth: int, zips: int) -> None:
        from grader.intake.archives import open_archive

        if zips > limits.ZIP_DEPTH:
            raise RefusedError(f"Archives are nested past the limit of {limits.ZIP_DEPTH} levels.")
        try:
            root = open_archive(entry.name, self._read(entry), detect=self._detect)
        except UnreadableError as error:
            self._bad_archives[path] = error
            return
        # An archive that was handed in is unpacked in place, so that a helper sent beside it can be imported.
        self.add(path if depth else "", root, root, depth, zips)

    def _free(self, path: str) -> str:
        """The path, or one in a numbered folder if another archive or attempt had a file with that path."""
        return path if path not in self._code else f"copy {len(self._code)}/{path}"

    def _read(self, entry: Entry) -> bytes:
        content = entry.read()
        self._bytes += len(content)
        if self._bytes > limits.TOTAL_BYTES:
            raise RefusedError(
                f"The submission's code and archives pass the limit of {limits.TOTAL_BYTES // limits.MB} MB."
            )
        return content

    def finish(self) -> dict[str, bytes]:
        if self._bad_archives and not self._code:
            raise next(iter(self._bad_archives.values()))
        files = {path: self._read(entry) for path, entry in self._code.items()}
        sizes = {path: self._data[path].size() for path in sorted(self._data)}
        files |= {path: self._data[path].read() for path in limits.data_that_fits(sizes)}
        if self._data and not files:
            raise UnreadableError(f"{next(iter(self._data))} is not a script or a notebook.")
        # Named but empty, so that a stub beside one of them is flagged and not taken for an earned zero.
        for path in (*self._bad_archives, *filter(is_document, self._data)):
            files.setdefault(path, b"")
        return files


def choose_work(
    files: Mapping[str, bytes], manifest: Manifest, file: str | None = None
) -> tuple[Work, list[str]]:
    """The work in a submission's files, and its rivals. `file` is the one to grade, if that is settled."""
    if manifest.modules:
        from grader.intake.package_choice import with_package

        plain = tuple(spec for spec in manifest.exercises if not split_name(spec.name).module)
        rest = replace(manifest, modules={}, exercises=plain)
        return with_package(files, manifest, file, lambda others, one: choose_work(others, rest, one)[0]), []
    if file and file not in files:
        raise UnreadableError(f"{file} was chosen, but the submission holds only {some_of(files)}.")
    if manifest.notebook and manifest.notebook.cells:
        from grader.intake.notebooks import choose_notebooks

        return choose_notebooks(files, manifest.notebook, file)
    names = list(dict.fromkeys(split_name(spec.name).definition for spec in manifest.exercises))
    if file:
        work, rivals = with_helpers(file, files), list[str]()
    else:
        work, rivals = choose_script(files, assignment=manifest.name, exercises=names, stub=manifest.stub)
    if manifest.notebook and any(one.written for one in manifest.notebook.questions) and work.file in files:
        cells = read_every_cell(work.file, files[work.file])
        work = replace(
            work, text_cells=tuple(Cell(one.number, one.text) for one in cells if one.kind != "code")
        )
    return work, rivals


def own_work(path: Path, manifest: Manifest) -> Work:
    """The work in a student's own file or folder, as `check` and pytest find it."""
    file = None
    if manifest.modules and not is_archive(path.name):
        path, file = _around_package(path, manifest)
    files = read_folder(path) if path.is_dir() else read_parts([whole(DiskEntry.at(path))], detect=False)
    work, rivals = choose_work(files, manifest, file)
    if path.is_dir() or is_archive(path.name):
        # Every student begins with the stub, and the report tells them what is left to write.
        flags = [flag for flag in work.flags if flag.kind != "untouched"]
        if rivals and all((path / name).is_file() for name in (work.file, *rivals)):
            flags = [_advice(path, work.file, rivals), *(f for f in flags if f.kind != "several_candidates")]
        return replace(work, flags=tuple(flags))
    text = "\n".join(cell.text for cell in work.cells)
    return choose_work({**_mentioned_beside(path, text), **files}, manifest, work.file)[0]


def _around_package(path: Path, manifest: Manifest) -> tuple[Path, str | None]:
    """The folder that holds all of the work, when `path` is a part of it; and that part, if it is a file."""
    inside = path.resolve()
    roots = {module.partition("/")[0] for module in manifest.modules}
    folder = inside if inside.is_dir() else inside.parent
    around = (one for one in (folder, *folder.parents) if any((one / root).exists() for root in roots))
    depth = max(module.count("/") for module in manifest.modules)
    folder = next((one for one in around if len(folder.relative_to(one).parts) <= depth), folder)
    return folder, inside.relative_to(folder).as_posix() if inside.is_file() else None


def _advice(folder: Path, chosen: str, rivals: Sequence[str]) -> Flag:
    """Tells a student who has different work in several files how to check the one that they saved last."""
    saved = {name: (folder / name).stat().st_mtime for name in (chosen, *rivals)}
    other = max(rivals, key=saved.__getitem__)
    newer = ", which you saved more recently," if saved[other] > saved[chosen] else ""
    path = (folder / other).as_posix()
    argument = path if re.fullmatch(r"[\w./:-]+", path) else f'"{path}"'
    return Flag(
        "several_candidates",
        f"{chosen} was checked, but {other}{newer} holds different work. Hand in only one of them. "
        f"To check {other}, run:\npython -m grader check {argument}",
    )


def _mentioned_beside(path: Path, text: str) -> Mapping[str, bytes]:
    """Only what the code names is read: the file may lie in a folder as large as Downloads."""
    unread = {other for other in path.parent.iterdir() if other != path and not is_archive(other.name)}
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
                found |= read_parts([(other.name, DiskEntry.at(other))], detect=False)
        files |= found
        text = "\n".join(unicode_text(data) for name, data in found.items() if is_code(name))
    return files
