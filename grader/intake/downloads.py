"""Finds every student's attempts in the files, folders and archives that staff name.

A class is a folder or an archive in which each entry is one student, or a course site's download. It may
lie inside a wrapper, which holds nothing else, or beside other classes, its sections. docs/submissions.md
gives the rules that tell these from one student's folder.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grader.errors import SubmissionError, UsageError
from grader.intake import limits
from grader.intake.archives import open_archive
from grader.intake.entries import DiskEntry, Entry, listing, small_text, whole
from grader.intake.filenames import (
    contents,
    fold,
    is_archive,
    is_code,
    is_code_or_archive,
    is_staff_file,
    is_staff_folder,
    is_tar,
    stem,
    without_junk,
)
from grader.intake.sites import Attempt, Folder, from_sites
from grader.intake.student_files import rival_names
from grader.model.submission import Identity, Receipt

_CLASS_WORDS = "submissions|submitted|class|students|downloads?|gradebook|sections?|sec"
_CLASS_WORD = re.compile(rf"(?<![a-z])(?:{_CLASS_WORDS})(?![a-z])")
_SECTION_NAME = re.compile(r"(?:submissions|class|section|sec)[\W_]*(?:\d+[a-z]?|(?<![a-z])[a-z])?\W?")
# Among more folders and archives than this, which are surely students, only a name can mark a section.
_MOST_SECTIONS = 50
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class _Assignment(Struct, frozen=True):
    """The names by which one student's work is recognised."""

    name: str
    packages: Collection[str]


def find_attempts(
    paths: Sequence[Path], assignment: str, excluded: Collection[str] = (), packages: Collection[str] = ()
) -> list[Attempt]:
    """Every attempt of every student at these paths.

    `excluded` holds real paths to pass over, and `packages` the names of the folders that students fill in.
    """
    # Files of one download belong together, even if the shell gave them one by one.
    by_parent: dict[Path, dict[Entry, Path]] = defaultdict(dict)
    for path in dict.fromkeys(Path(os.path.realpath(path.parent), path.name) for path in paths):
        try:
            by_parent[path.parent][DiskEntry.at(path, excluded)] = path
        except OSError as error:
            raise UsageError(f"{path} could not be read: {error.strerror}.") from error
    attempts = []
    for given in by_parent.values():
        classes = [entry for entry in given if _is_container(entry) and _CLASS_WORD.search(fold(entry.name))]
        found, rest = from_sites(Folder("", [entry for entry in given if entry not in classes], assignment))
        attempts += found
        try:
            for entry in (*classes, *rest):
                attempts += _at_path(entry, given[entry], _Assignment(assignment, packages))
        except SubmissionError as error:
            raise UsageError(str(error)) from error
    return attempts


def _at_path(entry: Entry, path: Path, assignment: _Assignment) -> list[Attempt]:
    if entry.kind == "folder" and not _is_students_copy(entry, assignment):
        return _in_class(entry, path.resolve().as_posix(), assignment)
    # No course site makes a tar, so one is a student's unless it looks like a class.
    if (
        entry.kind == "file"
        and is_archive(entry.name)
        and (not is_tar(entry.name) or _sections([entry], assignment))
    ):
        top = open_archive(entry.name, path, limited=False, detect=True)
        if not _is_students_copy(top, assignment):
            return _in_class(top, (path.parent / stem(entry)).as_posix(), assignment)
    return [_plain(entry, path.parent.as_posix(), assignment)]


def _in_class(folder: Entry, origin: str, assignment: _Assignment, depth: int = 0) -> list[Attempt]:
    """`origin` tells this class from the others that are graded with it."""
    attempts, rest = _split(folder, assignment)
    candidates = list(filter(_may_hold_code, rest))
    alone = not attempts and len(candidates) == 1
    if depth >= limits.FOLDER_DEPTH:
        classes = set()
    elif alone and _is_wrapper(folder, candidates[0], len(rest) > 1, assignment):
        classes = set(candidates)
    else:
        classes = _sections(candidates, assignment)
    for entry in rest:
        if entry not in classes:
            attempts.append(_plain(entry, origin, assignment))
            continue
        # Zipping a class puts a folder around it, which must not make its students new ones.
        place = origin if alone and not isinstance(entry, DiskEntry) else f"{origin}/{stem(entry)}"
        inside = _in_class(_opened(entry), place, assignment, depth + 1)
        if not alone:
            inside = [replace(one, section=f"{entry.name}/{one.section}".rstrip("/")) for one in inside]
        attempts += inside
    return attempts


def _split(folder: Entry, assignment: _Assignment) -> tuple[list[Attempt], list[Entry]]:
    """The attempts that course sites' names show in a class, and its other entries that are not staff's."""
    entries = [entry for entry in without_junk(folder.children()) if not is_staff_folder(entry)]
    by_name = {entry.name: entry for entry in entries}
    if "submitted" in by_name and by_name.keys() & {"source", "release", "nbgrader_config.py"}:
        return [], [by_name["submitted"]]  # nbgrader's course folder, which holds the solutions too
    attempts, rest = from_sites(Folder(folder.name, entries, assignment.name))
    return attempts, [entry for entry in rest if not is_staff_file(entry)]


def _plain(entry: Entry, origin: str, assignment: _Assignment) -> Attempt:
    """A student known only by the name of a file or folder."""
    return Attempt(stem(entry), f"{origin}/{entry.name}", (whole(entry),), _clone_receipt(entry, assignment))


def _is_wrapper(outer: Entry, inner: Entry, has_neighbours: bool, assignment: _Assignment) -> bool:
    """Whether `outer` only wraps the class `inner`, its one entry that may hold code."""
    if _is_container(inner) and _CLASS_WORD.search(fold(stem(inner))):
        with suppress(SubmissionError):
            return bool(_opened(inner))
    if inner.kind != "folder":
        return False
    with suppress(SubmissionError):
        if _split(inner, assignment)[0]:
            return True
    if has_neighbours or outer.name == "submitted" or _is_one_students(inner, assignment):
        return False
    work = list(filter(_may_hold_code, contents(inner)))
    one_file = not work or (len(work) == 1 and is_code(work[0].name))
    return not one_file or outer.name == f"{inner.name}.zip"


class _Survey(Struct, frozen=True):
    """What a folder or an archive holds, as evidence that it is a class."""

    students: int  # how many a course site's names show
    others: int  # how many other entries may hold code
    names: set[str]  # the names of those
    rivals: set[str]  # those names, if they look like several people's answers to one task


def _sections(candidates: list[Entry], assignment: _Assignment) -> set[Entry]:
    """Those of a class's entries that are classes themselves."""
    containers = list(filter(_is_container, candidates))
    named = {entry for entry in containers if _CLASS_WORD.search(fold(stem(entry)))}
    surveyed = containers if len(containers) <= _MOST_SECTIONS else named
    surveys = {entry: survey for entry in surveyed if (survey := _survey(entry, assignment))}
    sure = {
        entry
        for entry, survey in surveys.items()
        if survey.students > bool(survey.others)
        or _SECTION_NAME.fullmatch(fold(stem(entry)))
        or (survey.rivals and entry in named)
        or (survey.others > 1 and entry.kind == "file" and entry.size() > limits.FILE_BYTES)
    }
    if _have_a_file_in_common([survey for entry, survey in surveys.items() if entry not in sure]):
        return sure
    # One student's drafts are rivals too. But few students hand them in, and their names recur.
    likely = {entry for entry, survey in surveys.items() if survey.rivals}
    names = [name for entry in likely for name in surveys[entry].rivals]
    unlike = len(candidates) - len(sure | likely)
    if len(names) > 2 * unlike and 2 * len(set(names)) > len(names):
        return sure | likely | {entry for entry, survey in surveys.items() if survey.others == 1}
    return sure


def _have_a_file_in_common(surveys: list[_Survey]) -> bool:
    """Whether a name recurs as the homework's does in students' folders, and more than a namesake's would."""
    counts = Counter(name for survey in surveys for name in survey.names)
    alone = {name for survey in surveys if survey.others == 1 for name in survey.names}
    return any(count > (1 if name in alone else max(2, len(surveys) / 2)) for name, count in counts.items())


def _survey(entry: Entry, assignment: _Assignment) -> _Survey | None:
    """Looks through wrappers. None for what is clearly one student's, or cannot be read."""
    survey = None
    with suppress(SubmissionError, UsageError):
        for _ in range(limits.ZIP_DEPTH):
            folder = _opened(entry)
            if _is_one_students(folder, assignment):
                break
            attempts, rest = _split(folder, assignment)
            inside = list(filter(_may_hold_code, rest))
            by_name = {fold(stem(one)): one for one in inside}
            owners = {attempt.owner for attempt in attempts}
            survey = _Survey(len(owners), len(inside), set(by_name), rival_names(by_name))
            if attempts or len(inside) != 1 or not _is_container(entry := inside[0]):
                break
    return survey


def _opened(entry: Entry) -> Entry:
    """A folder itself, or an archive's top folder. One on disk is not read whole, so it may have any size."""
    if entry.kind == "folder":
        return entry
    return open_archive(entry.name, entry.path if isinstance(entry, DiskEntry) else entry.read(), detect=True)


def _is_container(entry: Entry) -> bool:
    return entry.kind == "folder" or (entry.kind == "file" and is_archive(entry.name))


def _may_hold_code(entry: Entry) -> bool:
    return entry.kind != "file" or is_code_or_archive(entry.name)


def _is_students_copy(folder: Entry, assignment: _Assignment) -> bool:
    """Whether it holds the public checks, or the package to fill in, as one student's copy does."""
    names = {entry.name for entry in listing(folder)}
    return names >= {"assignment.json", "checks.py", "cases"} or not names.isdisjoint(assignment.packages)


def _is_one_students(folder: Entry, assignment: _Assignment) -> bool:
    """Whether it is a copy, a clone with code at its top, or holds work named after the assignment."""
    if _is_students_copy(folder, assignment):
        return True
    # A repository of the instructor's own holds a folder for each student, and no code of its own.
    if any(e.name == ".git" for e in listing(folder)) and any(is_code(e.name) for e in contents(folder)):
        return True
    named = [entry for entry in contents(folder) if fold(stem(entry)) == fold(assignment.name)]
    inside = [entry for inner in named for entry in contents(inner)]
    return any(is_code(entry.name) for entry in named) or any(
        fold(stem(entry)) == fold(assignment.name) or entry.name == "timestamp.txt" for entry in inside
    )


def _clone_receipt(entry: Entry, assignment: _Assignment) -> Receipt:
    """The commit and the login of a student whose folder is a git clone."""
    inside = listing(entry)
    if len(inside) == 1 and inside[0].name != ".git":  # a clone within the student's folder
        inside = listing(inside[0])
    git = next((child for child in inside if child.name == ".git"), None)
    if git is None:
        return Receipt()
    _, found, login = entry.name.partition(f"{assignment.name}-")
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
