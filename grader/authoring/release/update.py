"""Puts a release in a folder in place of an earlier one, and loses nothing that a person wrote.

`grader update` does this in a student's folder, and `grader release` in the folder that it is given.
"""

from contextlib import suppress
from difflib import unified_diff
from itertools import count
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grader.authoring.release.contents import check_files, handout_files
from grader.errors import SubmissionError, UsageError
from grader.files import write_whole
from grader.intake.archives import open_archive
from grader.intake.entries import DiskEntry, Entry
from grader.intake.filenames import without_junk
from grader.model.assignment import FILE_NAME as MANIFEST_FILE
from grader.model.assignment import Manifest, read_stored, version_number
from grader.model.formats import LaterFormatError, readable_json
from grader.model.release import HANDOUT, RELEASE_FILE, ReleaseRecord, decode_record, handout_in, stays_inside

_MOST_WRAPPING_FOLDERS = 2
# Stands in for the manifest while files are replaced, so that no check runs on a mix of two versions.
_UNFINISHED = b'{"numgrader_format": 1, "unfinished": "Run `python -m grader update` again."}\n'


class Release(Struct, frozen=True):
    """A students' folder, in memory."""

    record: ReleaseRecord
    files: dict[str, bytes]  # by relative POSIX path, without the record itself


class Changes(Struct, frozen=True):
    """What putting a release in a folder does to the files there."""

    old: ReleaseRecord | None
    written: list[str] = []
    removed: list[str] = []
    kept: list[str] = []  # starters that hold work
    edited: dict[str, str] = {}  # other released files that someone changed, and where their copy goes


def update(folder: Path, source: Path) -> str:
    """Bring a student's folder up to the release in `source`, a folder or a zip. Gives what to tell them."""
    old = _record_in(folder)
    if old is None:
        raise UsageError("There is no assignment here. Run this in the folder that holds your work.")
    if not source.exists():
        raise UsageError(f"There is no file or folder {source}.")
    if source.samefile(folder):
        raise UsageError("That is this very folder. Name the new release, and run this beside your work.")
    try:
        release = _read_release(source, old.name)
    except SubmissionError as error:
        raise UsageError(f"{error} Nothing was changed.") from None
    if version_number(release.record.version) < version_number(old.version):
        raise UsageError(
            f"{source} is older: it has version {release.record.version}, and you have {old.version}. "
            "Nothing was changed."
        )
    changes = compare(folder, release)
    handout, stubs = handout_in(folder), _stubs_in(folder)
    apply(folder, release, changes)

    new = release.record
    if new.version == old.version and not changes.written:
        return f"{old.name} is already at version {new.version}."
    lines = [f"Updated {old.name} from version {old.version} to {new.version}."]
    lines += [f"Your {name} is as you left it." for name in changes.kept]
    lines += [f"Your copy of {name} is now {spare}." for name, spare in changes.edited.items()]
    kept = [name for name in changes.kept if name.endswith((".py", ".ipynb"))]
    stale = "".join(f" Your {name} still has the earlier text." for name in kept if name.endswith(".ipynb"))
    # Lines that only the student's own copy of the handout had were never part of it.
    signs = "+" if HANDOUT in changes.edited else "-+"
    lines += _correction(f"The handout, {HANDOUT}, was corrected.{stale}", handout, handout_in(folder), signs)
    for path, stub in _stubs_in(folder).items():
        own = [name for name in kept if (name if name in stubs else "") == path]
        if own and stubs.get(path):
            heading = (
                f"The code that you were given has changed. Make the same change in {' and '.join(own)}."
            )
            lines += _correction(heading, stubs[path], stub, "-+")
    if old.files.get("requirements.txt") != new.files.get("requirements.txt"):
        lines.append("\nNow run: python -m pip install -r requirements.txt")
    return "\n".join(lines)


def _stubs_in(folder: Path) -> dict[str, str]:
    """Each module's by its path, and the script's under ""."""
    with suppress(UsageError):  # as after an update that was cut short
        manifest = read_stored(folder / MANIFEST_FILE, Manifest)
        return {"": manifest.stub, **manifest.modules}
    return {}


def _correction(heading: str, before: str, after: str, signs: str) -> list[str]:
    """The lines that were taken out (-) and put in (+), below a heading; nothing if there are none."""
    difference = list(unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm=""))[2:]
    lines = [f"  {line[0]} {line[1:]}" for line in difference if line[0] in signs and line[1:].strip()]
    return ["", heading, *lines] if lines else []


def compare(folder: Path, release: Release, *, restore_starters: bool = False) -> Changes:
    """Work out what would change, and write nothing. A student who deleted a stub does not get it back."""
    old, new = _record_in(folder), release.record
    if old and old.name != new.name:
        raise UsageError(
            f"{folder.resolve()} holds the assignment {old.name}, and this release is of {new.name}."
        )
    before = old.files if old else {}
    changes = Changes(old)
    for name, data in release.files.items():
        path = folder / name
        if not path.exists():
            if restore_starters or name not in new.starters or name not in before:
                changes.written.append(name)
        elif (found := path.read_bytes()) == data:
            continue
        elif new.holds(name, found):
            # Other line ends are no change, but a notebook's set-up line is no part of its digest.
            if name.endswith(".ipynb"):
                changes.written.append(name)
        elif old and (old.holds(name, found) or name == MANIFEST_FILE):
            changes.written.append(name)
        elif name in new.starters:
            changes.kept.append(name)
        elif name in before:
            changes.written.append(name)
            spares = (f"{name}.bak" if number == 1 else f"{name}.{number}.bak" for number in count(1))
            changes.edited[name] = next(spare for spare in spares if not (folder / spare).exists())
        else:
            raise UsageError(
                f"The release has a file {name}, and {path} is another. Rename or move it first."
            )
    for name in sorted(before.keys() - new.files.keys()):
        path = folder / name
        if old and stays_inside(name) and path.is_file() and old.holds(name, path.read_bytes()):
            changes.removed.append(name)
    return changes


def apply(folder: Path, release: Release, changes: Changes) -> None:
    """Make the changes. If this is killed, a run with this release or a later one finishes the job."""
    old, new = changes.old or release.record, release.record
    if changes.written or changes.removed:
        folder.mkdir(parents=True, exist_ok=True)
        both = {name: sorted({*old.files.get(name, ()), *found}) for name, found in new.files.items()}
        write_whole(folder / RELEASE_FILE, readable_json(replace(old, files=old.files | both)))
        for name, spare in changes.edited.items():
            write_whole(folder / spare, (folder / name).read_bytes())
        write_whole(folder / MANIFEST_FILE, _UNFINISHED)
        for name in changes.written:
            if name != MANIFEST_FILE:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                write_whole(folder / name, release.files[name])
        for name in changes.removed:
            (folder / name).unlink()
        write_whole(folder / MANIFEST_FILE, release.files[MANIFEST_FILE])
    write_whole(folder / RELEASE_FILE, readable_json(new))


def _record_in(folder: Path) -> ReleaseRecord | None:
    """A plain copy of a course's assignments/NAME has no record, but its manifest says as much."""
    if (folder / RELEASE_FILE).is_file():
        return _decode(folder.resolve(), (folder / RELEASE_FILE).read_bytes())
    if not (folder / MANIFEST_FILE).is_file():
        return None
    built = read_stored(folder / MANIFEST_FILE, Manifest)
    names = check_files(folder, built) | handout_files(folder, built)
    files: dict[str, list[str]] = {name: [] for name in names}
    files |= {name: [digest] for name, digest in built.stub_digests.items()}
    return ReleaseRecord(
        name=built.name, version=built.version, files=files, starters=tuple(built.stub_digests)
    )


def _read_release(source: Path, name: str) -> Release:
    top, record = _find_release(source, name)
    files = {}
    for path in record.files:
        if not stays_inside(path):
            raise UsageError(f"{source} lists {path}, which is outside the folder. Nothing was changed.")
        entry: Entry | None = top
        for part in path.split("/"):
            entry = entry.child(part) if entry and entry.kind == "folder" else None
        if entry and entry.kind == "file" and record.holds(path, data := entry.read()):
            files[path] = data
        elif not path.startswith("."):  # course sites and file managers drop hidden files
            raise UsageError(f"In {source}, {path} is missing or was changed. Get the release again.")
    if MANIFEST_FILE not in files:
        raise UsageError(f"{source} has no {MANIFEST_FILE}. Get the release again.")
    return Release(record, files)


def _find_release(source: Path, name: str) -> tuple[Entry, ReleaseRecord]:
    """Zipping and unzipping each put a folder around it, and one download may hold several assignments."""
    folders = [DiskEntry.at(source) if source.is_dir() else open_archive(source.name, source)]
    found = []
    for _ in range(_MOST_WRAPPING_FOLDERS + 1):
        found += [(top, _decode(source, file.read())) for top in folders if (file := top.child(RELEASE_FILE))]
        if ours := [one for one in found if one[1].name == name]:
            return max(ours, key=lambda one: version_number(one[1].version))
        folders = [one for top in folders for one in without_junk(top.children()) if one.kind == "folder"]
    if found:
        raise UsageError(f"{source} is the assignment {found[0][1].name}, not {name}. Nothing was changed.")
    raise UsageError(f"{source} is not a released assignment: it has no {RELEASE_FILE}.")


def _decode(source: Path, data: bytes) -> ReleaseRecord:
    try:
        return decode_record(data)
    except LaterFormatError:
        raise UsageError(
            f"{source} needs its own grader: run `pip install -r requirements.txt` there first."
        ) from None
    except ValueError as error:
        raise UsageError(f"In {source}, {RELEASE_FILE} cannot be read ({error}).") from None
