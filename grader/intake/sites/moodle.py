"""Moodle: `<name>_<participant id>_assignsubmission_<plugin>`, as a folder or before a file's name."""

import re

from grader.intake.entries import Entry, whole
from grader.intake.sites import Attempt, Folder, Taken
from grader.model.submission import Identity, Receipt

# The default group, of students who are in no other, has no id.
_NAME = re.compile(r"(?P<name>.*?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+(?:_(?P<file>.*))?", re.DOTALL)


def take(folder: Folder) -> Taken:
    found = {entry: match for entry in folder.entries if (match := _NAME.fullmatch(entry.name))}
    people = {match["id"]: match["name"] for match in found.values() if match["id"]}
    # Blind marking calls everyone "Participant", in the site's language. Two full names may be namesakes.
    names = set(people.values())
    blind = names if len(names) == 1 and len(people) > 1 + (" " in min(names)) else {"Participant"}
    return [_attempt(entry, match, match["name"] in blind) for entry, match in found.items()], set(found)


def _attempt(entry: Entry, match: re.Match[str], blind: bool) -> Attempt:
    ids = {"moodle_id": match["id"]} if match["id"] else {}
    identity = Identity(name=None if blind else match["name"], site="moodle", ids=ids)
    part = (match["file"], entry) if match["file"] else whole(entry)
    student = "_".join([match["name"], *ids.values()])
    receipt = Receipt(identity, site_folder=entry.name.removesuffix(match["file"] or ""))
    return Attempt(student, f"moodle {student}", (part,), receipt)
