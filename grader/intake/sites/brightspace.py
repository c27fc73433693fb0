"""Brightspace: `<id>-<id> - <name> - Sep 24, 2024 926 PM`, as a folder or before ` - <file name>`.

The student's number or username may stand before the name, or in its place.
"""

import re
from datetime import datetime

from grader.intake.entries import Entry, whole
from grader.intake.sites import Attempt, Folder, Taken
from grader.model.submission import Flag, Identity, Receipt

# In any language, the time is a field that holds a year and a clock.
_NAME = re.compile(
    r"(?P<id>\d+-\d+) - (?P<who>.+?) ?- "
    r"(?P<time>(?:(?!- ).)*?(?<!\d)20\d\d\D(?:(?!- ).)*?\d(?:(?!- ).)*?)(?: ?- (?P<file>.+))?"
)
_UNORDERED = Flag(
    "several_candidates", "The dates of several attempts could not be read, so the latest is not known."
)


def take(folder: Folder) -> Taken:
    found = {entry: match for entry in folder.entries if (match := _NAME.fullmatch(entry.name))}
    times: dict[str, set[str]] = {}
    for match in found.values():
        times.setdefault(match["id"], set()).add(match["time"])
    return [_attempt(entry, match, times[match["id"]]) for entry, match in found.items()], set(found)


def _attempt(entry: Entry, match: re.Match[str], all_times: set[str]) -> Attempt:
    time = _time(match["time"])
    first, _, rest = match["who"].partition(" - ")
    user, name = (None, match["who"]) if " " in first else (first, rest or first)
    ids = {"brightspace_id": match["id"]} | ({"brightspace_user": user} if user else {})
    identity = Identity(name=name, site="brightspace", ids=ids)
    # Which of the two numbers is the user's is not documented, so the pair stands for the student.
    student = f"{name}_{match['id']}"
    folder = entry.name.removesuffix(match["file"] or "")
    return Attempt(
        student=student,
        owner=f"brightspace {student}",
        parts=((match["file"], entry) if match["file"] else whole(entry),),
        receipt=Receipt(identity, time.isoformat() if time else None, site_folder=folder),
        order=(time - datetime.min).total_seconds() if time else 0,
        flags=(_UNORDERED,) if len(all_times) > 1 and not all(map(_time, all_times)) else (),
    )


_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# Not strptime, which reads "126 PM" as six minutes past twelve.
_TIME = re.compile(
    r"(?:(\d\d?) )?([a-z]{3})[a-z]*\.?,? (?:(\d\d?),? )?(\d{4}),? (\d\d?)[:_]?(\d\d)(?:\s?([ap])\.?m\.?)?"
)


def _time(text: str) -> datetime | None:
    match = _TIME.fullmatch(text.lower())
    if not match:
        return None
    day_first, month, day, year, hour, minute, half = match.groups()
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    try:
        return datetime(int(year), _MONTHS.index(month) + 1, int(day or day_first or 0), hours, int(minute))
    except ValueError:
        return None
