"""Canvas: `<name>_[LATE_]<user id>_<attachment id>_<file name>`."""

import re

from grader.intake.entries import Entry
from grader.intake.filenames import is_staff_file
from grader.intake.sites import Attempt, Folder, Taken
from grader.model.submission import Identity, Receipt

TRIED_LAST = True

_ENDING = r"_(?:(?P<attachment>\d{1,20})_(?P<file>.+)|(?P<entry>(?:text|link)\.html))"
_ANONYMOUS = re.compile(r"(?P<late>LATE_)?(?P<name>anon)_(?P<user>[A-Za-z0-9]{5})" + _ENDING, re.DOTALL)
_NAMED = re.compile(r"(?P<name>[^A-Z .]*?)_(?P<late>LATE_|late_)?(?P<user>[1-9]\d*)" + _ENDING, re.DOTALL)
_REUSED_NAME = re.compile(r"(?<=.)-\d{1,3}(?=\.|$)")


def take(folder: Folder) -> Taken:
    files = [entry for entry in folder.entries if entry.kind != "folder"]
    found = {e: match for e in files if (match := _ANONYMOUS.fullmatch(e.name) or _NAMED.fullmatch(e.name))}
    others = [file for file in files if file not in found and not is_staff_file(file)]
    if len(found) < len(others) or not _consistent(list(found.values())):
        return [], set()
    return [_attempt(entry, match) for entry, match in found.items()], set(found)


def _consistent(matches: list[re.Match[str]]) -> bool:
    """False for look-alikes: hw_1_2_ada.py beside hw_1_2_bob.py, or ada_24_1_a.py beside bob_24_1_a.py."""
    users = {match["user"] for match in matches}
    if len(users) == 1 and len(users.pop()) == 1:  # the number of an assignment, not of a user
        return False
    files: dict[tuple[str, str], str] = {}
    names: dict[str, str] = {}
    return all(
        files.setdefault((match["user"], match["attachment"]), match["file"]) == match["file"]
        and names.setdefault(match["user"], match["name"]) == match["name"]
        for match in matches
    )


def _attempt(entry: Entry, match: re.Match[str]) -> Attempt:
    if match.re is _ANONYMOUS:
        identity = Identity(site="canvas", ids={"canvas_anonymous_id": match["user"]})
    else:
        identity = Identity(name=match["name"] or None, site="canvas", ids={"canvas_id": match["user"]})
    return Attempt(
        student=f"{match['name']}_{match['user']}",
        owner=f"canvas {match['user']}",
        parts=((match["entry"] or _REUSED_NAME.sub("", match["file"], count=1), entry),),
        receipt=Receipt(identity, late=bool(match["late"])),
        order=int(match["attachment"] or 0),
    )
