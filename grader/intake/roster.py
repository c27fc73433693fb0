"""Reads a roster: who should hand something in, and each one's section, group and own due time."""

import re
from datetime import datetime, time
from pathlib import Path

from msgspec import Struct

from grader.errors import UsageError
from grader.intake import people
from grader.intake.tables import Row, Sheet, heading, read_sheet
from grader.model.submission import Identity

_SECTION = "section sections sectionname coursesection labsection"
_GROUP = "group groupname team teamname gruppe groupe grupo gruppo groep"
# Where a row fills in several, the first of them here holds.
_DUE = "extension extensionduedate extendeduntil extendedto due duedate duetime dueat deadline"
_NOTHING = {"", "none", "na", "no", "nogroup", "defaultgroup"}


class RosterRow(Struct, frozen=True):
    identity: Identity
    section: str | None = None
    group: str | None = None
    due: str | None = None  # ISO 8601


def read_roster(path: Path, *, only_people: bool = False) -> list[RosterRow]:
    """With `only_people`, groups and due times are left unread."""
    sheet = read_sheet(path, people.recognise, people.EXPECTED)
    listed = people.read_people(sheet)
    if not listed:
        raise UsageError(f"The roster {path} lists no students.")
    section, group, due = (_columns(sheet, titles) for titles in (_SECTION, _GROUP, _DUE))
    if only_people:
        group = due = []
    return [
        RosterRow(identity, _cell(row, section), _cell(row, group), _due(sheet, row, due))
        for row, identity in listed.items()
    ]


def _columns(sheet: Sheet, titles: str) -> list[int]:
    present = [heading(cell) for cell in sheet.header.cells]
    return [present.index(title) for title in titles.split() if title in present]


def _cell(row: Row, columns: list[int]) -> str | None:
    return next((" ".join(row[each].split()) for each in columns if heading(row[each]) not in _NOTHING), None)


def _due(sheet: Sheet, row: Row, columns: list[int]) -> str | None:
    try:
        return parse_time(text) if (text := _cell(row, columns)) else None
    except ValueError as error:
        raise sheet.error(row, str(error)) from error


def parse_time(text: str) -> str:
    """A due time in ISO 8601. A date alone means the end of that day. Raises ValueError if it is unclear."""
    from dateutil import parser

    unclear = ValueError(
        f"{text!r} is not a clear due time. Write it year first, as 2027-03-01 23:59, "
        "or with its offset from UTC, as 2027-03-01T23:59-08:00."
    )

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise unclear  # CST is the name of several zones
        return offset

    # A part that is missing, or a day that could be a month, makes two such readings differ.
    readings = (False, datetime(2000, 1, 1, 0)), (not re.match(r"\s*\d{4}", text), datetime(2004, 3, 2, 1))
    try:
        if re.search(r"(?i)(UTC|GMT) *[-+]", text):  # dateutil gives these the opposite sign
            text = re.sub(r"(?i)UTC|GMT", "", text)
        one, other = (
            parser.parse(text, default=each, dayfirst=first, tzinfos=zone) for first, each in readings
        )
    except (ValueError, OverflowError):
        raise unclear from None
    if one.date() != other.date():
        raise unclear
    if one.hour != other.hour or one.time() == time(23, 59):
        one = one.replace(hour=23, minute=59, second=59)
    return one.isoformat()
