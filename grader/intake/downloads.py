"""Finds every student's attempts in the files, folders and zips that staff name.

A class is a folder or a zip in which each entry is one student, or a course site's download. A wrapper
is a folder or a zip that only holds the class. docs/submissions.md gives the rules.
"""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from grader.errors import SubmissionError, UsageError
from grader.intake import limits
from grader.intake.archives import open_zip
from grader.intake.entries import DiskEntry, Entry, listing, small_text, whole
from grader.intake.filenames import (
    contents,
    fold,
    is_code,
    is_environment,
    is_staff_file,
    is_zip,
    stem,
    without_junk,
)
from grader.intake.sites import Attempt, Folder, from_sites
from grader.model.submission import Identity, Receipt

_CLASS_NAME = re.compile(r"(?<![a-z])(submissions|submitted|class|students|downloads?|section)(?![a-z])")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def find_attempts(paths: Sequence[Path], assignment: str, excluded: Collection[str] = ()) -> list[Attempt]:
    """Every attempt of every student at these paths. `excluded` holds real paths to pass over."""
    attempts = []
    for path in dict.fromkeys(Path(os.path.realpath(path.parent), path.name) for path in paths):
        try:
            entry = DiskEntry.at(path, excluded)
            if entry.kind == "folder" and not _is_released_folder(path):
                attempts += _in_class(entry, path.resolve().as_posix(), assignment)
            elif entry.kind == "file" and is_zip(entry.name):
                attempts += _in_class(open_zip(entry.name, path), path.with_suffix("").as_posix(), assignment)
            else:
                attempts.append(_plain(entry, path.parent.as_posix(), Receipt()))
        except OSError as error:
            raise UsageError(f"{path} could not be read: {error.strerror}.") from error
        except SubmissionError as error:
            raise UsageError(str(error)) from error
    return attempts


def _in_class(folder: Entry, origin: str, assignment: str) -> list[Attempt]:
    """`origin` tells this class from the others that are graded with it."""
    strays: list[Entry] = []  # beside a wrapper
    for _ in range(limits.FOLDER_DEPTH):
        entries = [entry for entry in without_junk(folder.children()) if not _is_staff_folder(listing(entry))]
        attempts, rest = from_sites(Folder(folder.name, entries, assignment))
        rest = [entry for entry in rest if not is_staff_file(entry)]
        inner = None if attempts else _wrapped_class(folder, rest, assignment)
        if inner is None:
            break
        strays += [entry for entry in rest if not _may_hold_code(entry)]
        folder = inner
    return attempts + [_plain(entry, origin, _clone_receipt(entry, assignment)) for entry in (*rest, *strays)]


def _plain(entry: Entry, origin: str, receipt: Receipt) -> Attempt:
    """A student known only by the name of a file or folder."""
    return Attempt(stem(entry), f"{origin}/{entry.name}", (whole(entry),), receipt)


def _is_released_folder(path: Path) -> bool:
    """A folder that holds the public checks is one student's copy of the assignment."""
    return all((path / name).exists() for name in ("assignment.json", "checks.py", "cases"))


def _is_staff_folder(children: list[Entry]) -> bool:
    """A virtual environment, or the results of an earlier run."""
    if any(is_code(child.name) for child in children):
        return False
    return is_environment(children) or {"grades.csv", "students"} <= {child.name for child in children}


def _wrapped_class(outer: Entry, entries: list[Entry], assignment: str) -> Entry | None:
    """The folder or zip that is the real class, if `entries` only wrap it."""
    by_name = {entry.name: entry for entry in entries}
    if "submitted" in by_name and by_name.keys() & {"source", "release", "nbgrader_config.py"}:
        return by_name["submitted"]
    candidates = list(filter(_may_hold_code, entries))
    if len(candidates) != 1:
        return None
    [inner] = candidates
    name = fold(stem(inner))
    if inner.kind == "file" and is_zip(inner.name):
        with suppress(SubmissionError):
            opened = open_zip(inner.name, inner.read())
            if _CLASS_NAME.search(name) or _is_download(opened, assignment):
                return opened
    if inner.kind != "folder":
        return None
    if _CLASS_NAME.search(name) or _is_download(inner, assignment):
        return inner
    if len(entries) > 1:
        return None
    # A repository of the instructor's own holds a folder for each student, and no code of its own.
    clone = any(e.name == ".git" for e in listing(inner)) and any(is_code(e.name) for e in contents(inner))
    if clone or _holds_assignment(inner, assignment) or outer.name == "submitted":
        return None
    work = list(filter(_may_hold_code, contents(inner)))
    one_file = not work or (len(work) == 1 and is_code(work[0].name))
    return None if one_file and outer.name != f"{inner.name}.zip" else inner


def _may_hold_code(entry: Entry) -> bool:
    return entry.kind != "file" or is_code(entry.name) or is_zip(entry.name)


def _is_download(folder: Entry, assignment: str) -> bool:
    inside = contents(folder)
    if len(inside) == 1 and inside[0].name.endswith("_export"):  # Gradescope's own wrapping folder
        inside = contents(inside[0])
    return bool(from_sites(Folder(folder.name, inside, assignment))[0])


def _holds_assignment(folder: Entry, assignment: str) -> bool:
    named = [entry for entry in contents(folder) if fold(stem(entry)) == fold(assignment)]
    inside = [entry for inner in named for entry in contents(inner)]
    return any(is_code(entry.name) for entry in named) or any(
        fold(stem(entry)) == fold(assignment) or entry.name == "timestamp.txt" for entry in inside
    )


def _clone_receipt(entry: Entry, assignment: str) -> Receipt:
    """The commit and the login of a student whose folder is a git clone."""
    inside = listing(entry)
    if len(inside) == 1 and inside[0].name != ".git":  # a clone within the student's folder
        inside = listing(inside[0])
    git = next((child for child in inside if child.name == ".git"), None)
    if git is None:
        return Receipt()
    _, found, login = entry.name.partition(f"{assignment}-")
    return Receipt(Identity(ids={"github": login} if found and login else {}), commit=_head_commit(git))


def _head_commit(git: Entry) -> str | None:
    """It is read from the files, because git itself would obey the student's configuration."""

    def text(path: str) -> str:
        entry: Entry | None = git
        for name in path.split("/"):
            entry = entry and next((child for child in listing(entry) if child.name == name), None)
        return small_text(entry).strip()

    head = text("HEAD")
    if head.startswith("ref: "):
        ref = head.removeprefix("ref: ")
        packed = (line.partition(" ") for line in text("packed-refs").splitlines())
        head = text(ref) or next((commit for commit, _, name in packed if name == ref), "")
    return head if _COMMIT.fullmatch(head) else None
