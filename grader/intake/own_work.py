"""A student's own file or folder, as `check` and pytest find it."""

from collections.abc import Sequence
from pathlib import Path

from grader.intake.choosing import choose
from grader.intake.entries import DiskEntry
from grader.intake.folders import read_folder, read_parts, whole
from grader.submission import Work


def own_work(path: Path, assignment: str, exercises: Sequence[str], stub: str) -> Work:
    if path.is_dir():
        return choose(read_folder(path), assignment=assignment, exercises=exercises, stub=stub)
    files = read_parts([whole(DiskEntry.at(path))])
    return choose(files, assignment=assignment, exercises=exercises, stub=stub)
