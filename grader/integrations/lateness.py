"""When a submission came, from Gradescope's submission_metadata.json."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Struct

from grader.model.submission import Receipt

_Time = Annotated[datetime, msgspec.Meta(tz=True)]


class _Dates(Struct, frozen=True):
    due_date: _Time | None = None


class _User(Struct, frozen=True):
    assignment: _Dates | None = None  # this student's own, with any extension


class _Metadata(Struct, frozen=True):
    created_at: _Time  # not the time now, because a regrade runs later
    assignment: _Dates | None = None
    users: list[_User] = []


def read_receipt(path: Path) -> Receipt:
    """No score depends on it, so a file that cannot be read costs only the note on lateness."""
    try:
        metadata = msgspec.json.decode(path.read_bytes(), type=_Metadata)
    except (OSError, msgspec.DecodeError) as error:
        print(f"Lateness is not known: {error}", file=sys.stderr)
        return Receipt()
    own = [user.assignment or metadata.assignment for user in metadata.users] or [metadata.assignment]
    due = max((dates.due_date for dates in own if dates and dates.due_date), default=None)
    submitted = metadata.created_at
    return Receipt(
        submitted_at=submitted.isoformat(timespec="seconds"), late=submitted > due if due else None
    )
