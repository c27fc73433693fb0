"""Writes the files of one commit as plain files: no link, hook, filter or attribute has any effect."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from grader.intake import limits
from grader.intake.filenames import is_code, is_zip
from grader.integrations.git import FetchError, Repository
from grader.model.submission import Flag

_LISTING_BYTES = 300 * limits.ENTRIES  # a few nested trees can spell out billions of paths
_HEADER_BYTES = 100
_LINK, _SUBMODULE = "120000", "160000"
# Grading skips hidden folders, among which are `..` and `.git`, and installed packages.
_SKIPPED = re.compile(r"(^|/)(\.[^/]*|site-packages|node_modules|__pycache__)/")
_COURSE_FILE = re.compile(r"(^|/)solutions/[^/]+/build\.json$")


class _Item(NamedTuple):
    mode: str
    object: str
    size: int
    path: str


def write_commit(repository: Repository, commit: str, folder: Path) -> tuple[Flag, ...]:
    """Gives a flag if what was left out could be the student's work."""
    items = [item for item in _items(repository, commit) if not _SKIPPED.search(item.path)]
    if any(_COURSE_FILE.search(item.path) for item in items):
        # Or a student who listed the course's own repository would get the reference on their page.
        raise FetchError("It is a course's repository, with solutions/ in it.")
    files = _worth_reading([item for item in items if item.mode not in (_LINK, _SUBMODULE)])
    left_out = _left_out(items)
    if not files or (left_out and not any(is_code(item.path) for item in files)):
        raise FetchError(left_out or "It holds no files.")
    total = sum(item.size for item in files)
    if total > limits.TOTAL_BYTES or len(files) > limits.ENTRIES:
        most = f"{limits.TOTAL_BYTES // limits.MB} MB or {limits.ENTRIES:,} files"
        raise FetchError(f"It is past the limit of {most}.")
    wanted = "".join(f"{item.object}\n" for item in files).encode()
    most_bytes = total + _HEADER_BYTES * len(files)
    contents = io.BytesIO(repository.run("cat-file", "--batch", given=wanted, most_bytes=most_bytes))
    for item in files:
        contents.readline()
        _write(folder, item.path, contents.read(item.size + 1)[:-1])
    return (Flag("not_fetched", f"{left_out} The rest was graded."),) if left_out else ()


def _left_out(items: list[_Item]) -> str:
    for item in items:
        if item.mode == _SUBMODULE or (item.mode == _LINK and is_code(item.path)):
            return f"{_shown(item.path)} is a link or a submodule, which is not followed."
    return ""


def _items(repository: Repository, commit: str) -> Iterator[_Item]:
    listing = repository.run("ls-tree", "-r", "-l", "-z", commit, most_bytes=_LISTING_BYTES)
    for line in listing.split(b"\0")[:-1]:
        details, _, path = line.partition(b"\t")
        mode, _, name, size = details.decode().split()
        yield _Item(mode, name, int(size) if size.isdigit() else 0, path.decode(errors="replace"))


def _worth_reading(files: list[_Item]) -> list[_Item]:
    """All code, and no more other files than grading could use."""
    code = [item for item in files if is_code(item.path) or is_zip(item.path)]
    data, room = [], limits.DATA_BYTES
    for item in sorted({*files} - {*code}, key=lambda item: (item.size, item.path))[: limits.DATA_FILES]:
        room -= item.size
        if room >= 0 and item.size <= limits.DATA_FILE_BYTES:
            data.append(item)
    return code + data


def _write(folder: Path, name: str, content: bytes) -> None:
    path = Path(os.path.normpath(folder / name))
    if folder not in path.parents or name.count("/") > limits.FOLDER_DEPTH:
        raise FetchError(f"Its file {_shown(name)} lies outside it, or too deep.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise FetchError(f"Its file {_shown(name)} could not be written: {error.strerror}.") from error


def _shown(path: str) -> str:
    return repr(path[:100])
