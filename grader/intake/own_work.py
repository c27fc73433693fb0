"""A student's own file or folder, as `check` and pytest find it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from grader.errors import SubmissionError
from grader.intake.choosing import choose, with_helpers
from grader.intake.entries import DiskEntry
from grader.intake.filenames import is_code, is_zip
from grader.intake.folders import read_folder, read_parts, whole
from grader.model.submission import Work


def own_work(path: Path, assignment: str, exercises: Sequence[str], stub: str) -> Work:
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
        text = "\n".join(data.decode(errors="replace") for name, data in found.items() if is_code(name))
    return files
