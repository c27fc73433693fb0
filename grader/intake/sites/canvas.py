"""Canvas: `<name>_[LATE_]<user id>_<attachment id>_<file name>`. A download holds one attempt a student."""

import re
from collections import defaultdict
from collections.abc import Iterable

from grader.intake.entries import Entry, Part
from grader.intake.filenames import fold, is_code_or_archive, is_staff_file
from grader.intake.sites import Attempt, Folder, Taken
from grader.intake.student_files import rival_names
from grader.model.submission import Identity, Receipt

TRIED_LAST = True

_ENDING = r"_(?:(?P<attachment>\d{1,20})_(?P<file>.+)|(?P<entry>(?:text|link)\.html))"
_ANONYMOUS = re.compile(r"(?P<late>LATE_)?(?P<name>anon)_(?P<user>[A-Za-z0-9]{5})" + _ENDING, re.DOTALL)
_NAMED = re.compile(r"(?P<name>[^A-Z .]*?)_(?P<late>LATE_|late_)?(?P<user>[1-9]\d*)" + _ENDING, re.DOTALL)
# What Canvas adds to a name that the student has used before: -1 to -7, and after that a UUID.
_SUFFIX = re.compile(r"(?<=.)-(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{1,3})(?=\.|$)")
_COURSEWORK = re.compile(r"(?:hw|homework|assignment|lab|ps|pset|ex|exercise|project|week)[\d_]*")
_YEAR = re.compile(r"20\d\d")

_Files = dict[Entry, re.Match[str]]


def take(folder: Folder) -> Taken:
    files = [entry for entry in folder.entries if entry.kind != "folder"]
    found = {e: match for e in files if (match := _ANONYMOUS.fullmatch(e.name) or _NAMED.fullmatch(e.name))}
    if len(found) < sum(file not in found and not is_staff_file(file) for file in files):
        found = {entry: match for entry, match in found.items() if _is_unmistakable(match)}
    if not found or _is_look_alike(found, folder.assignment):
        return [], set()
    # The late mark belongs to an attempt, so it parts two downloads that were unzipped into one folder.
    attempts: dict[tuple[str, bool], _Files] = defaultdict(dict)
    for entry in sorted(found, key=lambda entry: -int(found[entry]["attachment"] or 0)):
        attempts[found[entry]["user"], bool(found[entry]["late"])][entry] = found[entry]
    return [_attempt(newest_first) for newest_first in attempts.values()], set(found)


def _is_unmistakable(match: re.Match[str]) -> bool:
    """Whether a name is Canvas's even among plain files, as when staff add a late download to them."""
    long_ids = min(len(match["user"]), len(match["attachment"] or "")) > 2
    return match["late"] == "LATE_" or (long_ids and not _YEAR.fullmatch(match["user"]))


def _is_look_alike(found: _Files, assignment: str) -> bool:
    """Whether these are plain files, such as hw_10_1001_ada.py and hw_10_1002_ben.py, or ada_24_1_hw.py."""
    matches = found.values()
    if any(match["late"] == "LATE_" for match in matches):
        return False
    users, names = {match["user"] for match in matches}, {match["name"] for match in matches}
    uploads = {(match["user"], match["file"]) for match in matches}
    if len(uploads) > len({(match["user"], match["attachment"]) for match in matches}):
        return True  # an attachment has one name
    people = {match.group("user", "name") for match in matches}
    if len(people) >= 2 * len(users) and len(uploads) < len(found):
        return True  # a few students change their name, but none uploads two files under one name
    if len(users) == 1 and (len(min(users)) == 1 or _YEAR.fullmatch(min(users)) or len(names) > 2):
        return True  # the number of an assignment or a year
    if len(names) > 1 or all(match.re is _ANONYMOUS or not match["name"] for match in matches):
        return False
    if _COURSEWORK.fullmatch(min(names)) or min(names) == fold(assignment):
        return True
    if any(_SUFFIX.search(match["file"] or "") for match in matches):
        return False
    stems = {_original_name(match).partition(".")[0]: entry for entry, match in found.items()}
    return fold(assignment) not in map(fold, stems) and bool(rival_names(stems))


def _original_name(match: re.Match[str]) -> str:
    return match["entry"] or _SUFFIX.sub("", match["file"], count=1)


def parts_of(newest_first: Iterable[tuple[str, Entry]]) -> tuple[Part, ...]:
    """Every file, given with Canvas's name for it.

    A suffix may be the student's own, as in part-1.py and part-2.py, so none is dropped.
    """
    parts: dict[str, Part] = {}
    for stored, entry in newest_first:
        original = _SUFFIX.sub("", stored, count=1)
        if is_code_or_archive(original):  # a module is imported by its original name
            names = [next((n for n in (original, stored) if fold(n) not in parts), f"older/{stored}")]
        else:  # the code may open data by either
            names = [original, stored]
        for name in names:
            parts.setdefault(fold(name), (name, entry))
    return tuple(parts.values())


def _attempt(newest_first: _Files) -> Attempt:
    match = next(iter(newest_first.values()))
    if match.re is _ANONYMOUS:
        identity = Identity(site="canvas", ids={"canvas_anonymous_id": match["user"]})
    else:
        identity = Identity(name=match["name"] or None, site="canvas", ids={"canvas_id": match["user"]})
    return Attempt(
        student=f"{match['name']}_{match['user']}",
        owner=f"canvas {match['user']}",
        parts=parts_of((each["entry"] or each["file"], entry) for entry, each in newest_first.items()),
        receipt=Receipt(identity, late=bool(match["late"])),
        order=int(match["attachment"] or 0),
    )
