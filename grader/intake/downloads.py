"""Finds the students in a class's folder or zip."""

import re
from contextlib import suppress

from grader.errors import SubmissionError
from grader.intake import limits
from grader.intake.archives import open_zip
from grader.intake.attempts import Attempt, contents, listing
from grader.intake.entries import Entry
from grader.intake.filenames import fold, is_code, is_environment, is_zip, stem, without_junk
from grader.intake.sites import blackboard, brightspace, canvas, fetched, gradescope, moodle, nbgrader
from grader.intake.student_files import whole
from grader.model.submission import Identity, Receipt

# Canvas is last because its names are the least distinctive.
_SITES = (fetched.take, gradescope.take, moodle.take, blackboard.take, brightspace.take, canvas.take)
_STAFF_FILE = re.compile(
    r"(readme|license)(\.(md|txt|rst))?|index\.html?|makefile|requirements\.txt"
    r"|.*(roster|grade|student|class|adjust|data|export|list).*\.(csv|tsv|xlsx?|ods|db)",
    re.IGNORECASE,
)
_CLASS_NAME = re.compile(r"(?<![a-z])(submissions|submitted|class|students|downloads?|section)(?![a-z])")


def find_attempts(folder: Entry, origin: str, assignment: str) -> list[Attempt]:
    """`origin` tells this class from the others that are graded with it."""
    strays: list[Entry] = []  # beside a wrapping folder
    for _ in range(limits.FOLDER_DEPTH):
        entries = [entry for entry in without_junk(folder.children()) if not _is_staff_file(entry)]
        attempts, rest = _from_sites(entries)
        children = {entry: listing(entry) for entry in rest if entry.kind == "folder"}
        rest = [entry for entry in rest if not _is_staff_folder(children.get(entry, []))]
        inner = None if attempts else _wrapped_class(folder, rest, assignment)
        if inner is None:
            break
        strays += [entry for entry in rest if not _may_hold_code(entry)]
        folder = inner
    folders = {entry: without_junk(children[entry]) for entry in rest if entry in children}
    taken = nbgrader.take(folders, folder.name, assignment)
    for entry in (*rest, *strays):
        attempts += taken.get(entry) or [plain(entry, origin, _receipt(entry, children, assignment))]
    return attempts


def plain(entry: Entry, origin: str, receipt: Receipt) -> Attempt:
    """A student known only by the name of a file or folder."""
    return Attempt(stem(entry), f"{origin}/{entry.name}", (whole(entry),), receipt)


def _from_sites(entries: list[Entry]) -> tuple[list[Attempt], list[Entry]]:
    attempts: list[Attempt] = []
    for take in _SITES:
        if taken := take(entries):
            attempts += [attempt for found in taken.values() for attempt in found]
            entries = [entry for entry in entries if entry not in taken]
    return attempts, entries


def _is_staff_file(entry: Entry) -> bool:
    if entry.kind != "file" or not _STAFF_FILE.fullmatch(entry.name):
        return False
    return not _from_sites([entry])[0]  # a student's table in a flat download is theirs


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
            if _CLASS_NAME.search(name) or _is_download(opened):
                return opened
    if inner.kind != "folder":
        return None
    if _CLASS_NAME.search(name) or _is_download(inner):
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


def _is_download(folder: Entry) -> bool:
    inside = contents(folder)
    if len(inside) == 1 and inside[0].name.endswith("_export"):  # Gradescope's own wrapping folder
        inside = contents(inside[0])
    return bool(_from_sites(inside)[0])


def _holds_assignment(folder: Entry, assignment: str) -> bool:
    named = [entry for entry in contents(folder) if fold(stem(entry)) == fold(assignment)]
    inside = [entry for inner in named for entry in contents(inner)]
    return any(is_code(entry.name) for entry in named) or any(
        fold(stem(entry)) == fold(assignment) or entry.name == "timestamp.txt" for entry in inside
    )


def _receipt(entry: Entry, children: dict[Entry, list[Entry]], assignment: str) -> Receipt:
    inside = children.get(entry, [])
    if len(inside) == 1 and inside[0].name != ".git":  # a clone within the student's folder
        inside = listing(inside[0])
    git = next((child for child in inside if child.name == ".git"), None)
    if git is None:
        return Receipt()
    _, found, login = entry.name.partition(f"{assignment}-")
    return Receipt(Identity(ids={"github": login} if found and login else {}), commit=head_commit(git))


_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def head_commit(git: Entry) -> str | None:
    head = _text(git, "HEAD")
    if head.startswith("ref: "):
        ref = head.removeprefix("ref: ")
        head = _text(git, ref) or _packed(git, ref)
    return head if _COMMIT.fullmatch(head) else None


def _packed(git: Entry, ref: str) -> str:
    lines = (line.partition(" ") for line in _text(git, "packed-refs").splitlines())
    return next((commit for commit, _, name in lines if name == ref), "")


def _text(folder: Entry, path: str) -> str:
    entry: Entry | None = folder
    try:
        for name in path.split("/"):
            entry = entry and entry.child(name)
        return entry.read(limits.MB).decode("utf-8", "replace").strip() if entry else ""
    except SubmissionError:
        return ""
