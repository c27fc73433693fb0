"""`grader update`: a later release in a student's folder, around their work."""

from pathlib import Path

import msgspec

from grader.authoring.release import record
from grader.authoring.release.record import Record, Release
from grader.authoring.release.replacing import Changes, apply, compare, record_in
from grader.errors import SubmissionError, UsageError
from grader.intake.archives import open_zip
from grader.intake.entries import DiskEntry, Entry
from grader.intake.filenames import without_junk
from grader.model import assignment as manifest
from grader.model.assignment import FORMAT, version_number

_MOST_WRAPPING_FOLDERS = 2


def update(folder: Path, source: Path) -> tuple[Record, Release, Changes]:
    old = record_in(folder)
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
    apply(folder, release, changes)
    return old, release, changes


def _read_release(source: Path, name: str) -> Release:
    top, listed = _find(source, name)
    files = {}
    for path in listed.files:
        if not record.stays_inside(path):
            raise UsageError(f"{source} lists {path}, which is outside the folder. Nothing was changed.")
        entry: Entry | None = top
        for part in path.split("/"):
            entry = entry.child(part) if entry and entry.kind == "folder" else None
        if entry and entry.kind == "file" and listed.holds(path, data := entry.read()):
            files[path] = data
        elif not path.startswith("."):  # course sites and file managers drop hidden files
            raise UsageError(f"In {source}, {path} is missing or was changed. Get the release again.")
    if manifest.FILE_NAME not in files:
        raise UsageError(f"{source} has no {manifest.FILE_NAME}. Get the release again.")
    return Release(listed, files)


def _find(source: Path, name: str) -> tuple[Entry, Record]:
    """Zipping and unzipping each put a folder around it, and one download may hold several assignments."""
    folders = [DiskEntry.at(source) if source.is_dir() else open_zip(source.name, source)]
    found = []
    for _ in range(_MOST_WRAPPING_FOLDERS + 1):
        found += [(top, _decode(source, file)) for top in folders if (file := top.child(record.FILE_NAME))]
        if ours := [one for one in found if one[1].name == name]:
            return max(ours, key=lambda one: version_number(one[1].version))
        folders = [one for top in folders for one in without_junk(top.children()) if one.kind == "folder"]
    if found:
        raise UsageError(f"{source} is the assignment {found[0][1].name}, not {name}. Nothing was changed.")
    raise UsageError(f"{source} is not a released assignment: it has no {record.FILE_NAME}.")


def _decode(source: Path, file: Entry) -> Record:
    try:
        listed = msgspec.json.decode(file.read(), type=Record)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"In {source}, {record.FILE_NAME} cannot be read ({error}).") from None
    if listed.numgrader_format > FORMAT:
        raise UsageError(f"{source} needs its own grader: run `pip install -r requirements.txt` there first.")
    return listed
