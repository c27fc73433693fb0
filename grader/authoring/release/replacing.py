"""Puts a release in a folder, in place of an earlier one, and loses nothing that a person wrote."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grader.authoring.release import record
from grader.authoring.release.contents import check_files, handout_files
from grader.authoring.release.record import Record, Release
from grader.errors import UsageError
from grader.files import write_whole
from grader.model import assignment as manifest
from grader.model.assignment import Manifest, read_stored

# Stands in for the manifest while files are replaced, so that no check runs on a mix of two versions.
_UNFINISHED = b'{"numgrader_format": 1, "unfinished": "Run `python -m grader update` again."}\n'


class Changes(Struct, frozen=True):
    old: Record | None
    written: list[str]
    removed: list[str]
    kept: list[str]  # starters that hold work
    edited: dict[str, str]  # other released files that someone changed, and where their copy goes


def record_in(folder: Path) -> Record | None:
    """A plain copy of a course's assignments/NAME has no record, but its manifest says as much."""
    if (folder / record.FILE_NAME).is_file():
        return read_stored(folder / record.FILE_NAME, Record)
    if not (folder / manifest.FILE_NAME).is_file():
        return None
    built = read_stored(folder / manifest.FILE_NAME, Manifest)
    files: dict[str, list[str]] = {
        name: [] for name in check_files(folder, built) | handout_files(folder, built)
    }
    files |= {name: [digest] for name, digest in built.stub_digests.items()}
    return Record(name=built.name, version=built.version, files=files, starters=tuple(built.stub_digests))


def compare(folder: Path, release: Release, *, restore_starters: bool = False) -> Changes:
    """Work out what would change, and write nothing. A student who deleted a stub does not get it back."""
    old, new = record_in(folder), release.record
    if old and old.name != new.name:
        raise UsageError(
            f"{folder.resolve()} holds the assignment {old.name}, and this release is of {new.name}."
        )
    before = old.files if old else {}
    changes = Changes(old, [], [], [], {})
    for name, data in release.files.items():
        path = folder / name
        if not path.exists():
            if restore_starters or name not in new.starters or name not in before:
                changes.written.append(name)
        elif (found := path.read_bytes()) == data:
            continue
        elif new.holds(name, found) or (old and old.holds(name, found)):
            # A notebook's set-up cell is no part of its digest, and other line ends are no change.
            if name.endswith(".ipynb") or not new.holds(name, found):
                changes.written.append(name)
        elif name == manifest.FILE_NAME and old:
            changes.written.append(name)
        elif name in new.starters:
            changes.kept.append(name)
        elif name in before:
            changes.written.append(name)
            changes.edited[name] = next(spare for spare in _spares(name) if not (folder / spare).exists())
        else:
            raise UsageError(
                f"The release has a file {name}, and {path} is another. Rename or move it first."
            )
    for name in sorted(before.keys() - new.files.keys()):
        path = folder / name
        if old and record.stays_inside(name) and path.is_file() and old.holds(name, path.read_bytes()):
            changes.removed.append(name)
    return changes


def apply(folder: Path, release: Release, changes: Changes) -> None:
    """If this is killed, running it again, with this release or a later one, finishes the job."""
    old, new = changes.old or release.record, release.record
    if changes.written or changes.removed:
        folder.mkdir(parents=True, exist_ok=True)
        both = {name: sorted({*old.files.get(name, ()), *found}) for name, found in new.files.items()}
        write_whole(folder / record.FILE_NAME, replace(old, files=old.files | both).encode())
        for name, spare in changes.edited.items():
            write_whole(folder / spare, (folder / name).read_bytes())
        write_whole(folder / manifest.FILE_NAME, _UNFINISHED)
        for name in changes.written:
            if name != manifest.FILE_NAME:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                write_whole(folder / name, release.files[name])
        for name in changes.removed:
            (folder / name).unlink()
        write_whole(folder / manifest.FILE_NAME, release.files[manifest.FILE_NAME])
    write_whole(folder / record.FILE_NAME, new.encode())


def _spares(name: str) -> Iterator[str]:
    yield f"{name}.bak"
    yield from (f"{name}.{number}.bak" for number in count(2))
