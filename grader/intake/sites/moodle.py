"""Moodle: `<name>_<participant id>_assignsubmission_<plugin>`, as a folder or before a file's name."""

import re

from grader.intake.entries import Entry
from grader.intake.sites import Attempt, Folder, Taken
from grader.model.submission import Identity, Receipt

_NAME = re.compile(r"(?P<name>.*?)_(?P<id>\d+)_assignsubmission_[a-z]+(?:_(?P<file>.*))?", re.DOTALL)


def take(folder: Folder) -> Taken:
    found = {entry: match for entry in folder.entries if (match := _NAME.fullmatch(entry.name))}
    return [_attempt(entry, match) for entry, match in found.items()], set(found)


def _attempt(entry: Entry, match: re.Match[str]) -> Attempt:
    name = None if match["name"] == "Participant" else match["name"]
    identity = Identity(name=name, site="moodle", ids={"moodle_id": match["id"]})
    path = match["file"] or ("" if entry.kind == "folder" else entry.name)
    student = f"{match['name']}_{match['id']}"
    receipt = Receipt(identity, site_folder=entry.name.removesuffix(match["file"] or ""))
    return Attempt(student, f"moodle {student}", ((path, entry),), receipt)
