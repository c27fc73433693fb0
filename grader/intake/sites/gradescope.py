"""Gradescope: `submission_<id>/` folders, and `submission_metadata.yml`, which says whose they are."""

import re
from datetime import UTC, datetime
from typing import Any

from grader.errors import SubmissionError, UsageError
from grader.intake.entries import Entry, whole
from grader.intake.sites import Attempt, Folder, Taken
from grader.model.submission import Identity, Receipt

METADATA = "submission_metadata.yml"

# Each submission's earlier results, which are nearly all of the file and slow to parse.
_UNUSED = re.compile(rb"^  :(?:results|history):.*\n(?:(?:   |  - ).*\n|\r?\n)*", re.MULTILINE)


def take(folder: Folder) -> Taken:
    by_name = {entry.name: entry for entry in folder.entries}
    if METADATA not in by_name:
        return [], set()
    import yaml

    try:
        # The base loader keeps every value as text, so that the student id 0123 is not read as octal.
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        records = yaml.load(_UNUSED.sub(b"", by_name[METADATA].read()), loader)
        found = {name: _attempts(name, by_name.get(name), record) for name, record in records.items()}
    except (yaml.YAMLError, SubmissionError, AttributeError, TypeError, ValueError) as error:
        raise UsageError(f"Gradescope's {METADATA} is damaged. Export the submissions again.") from error
    used = {entry for entry in folder.entries if found.get(entry.name) or entry.name == METADATA}
    return [attempt for attempts in found.values() for attempt in attempts], used


def _attempts(folder: str, entry: Entry | None, record: dict[str, Any]) -> list[Attempt]:
    """One for each member of the group."""
    created = re.sub(r" (?=[-+Z])", "", record.get(":created_at", ""))
    time = datetime.fromisoformat(created) if created else None
    order = time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else 0
    parts = (whole(entry),) if entry else ()
    attempts = []
    for person in record.get(":submitters") or ():
        name, email, sid = (person.get(key, "").strip() or None for key in (":name", ":email", ":sid"))
        identity = Identity(name, email, "gradescope", {"student_id": sid} if sid else {})
        student = email or sid or f"{name or ''}_{folder}"
        receipt = Receipt(identity, time.isoformat() if time else None)
        attempts.append(Attempt(student, f"gradescope {student}", parts, receipt, order))
    return attempts
