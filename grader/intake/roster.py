"""Reads a roster: who should hand something in, and each one's section, group and own due time."""

import re
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path

from msgspec import Struct

from grader.errors import UsageError
from grader.intake import people
from grader.intake.tables import Sheet, TableRow, heading, read_sheet
from grader.model.submission import Identity

_SECTION_TITLES = "section sections sectionname sectionnumber coursesection labsection"
GROUP_TITLES = (
    "group groupname team teamname projectgroup projectteam labgroup groupnumber teamnumber groupno teamno "
    "groupid teamid gruppe groupe grupo gruppo groep"
)
_DUE = re.compile(
    r"(?P<extended>exten(?:sion|ded)|new|revised)?(?:due|deadline)?(?:date)?(?:time|at|by|to|until|days|hours)?"
)
_DUE_WORD = re.compile("exten(?:sion|ded)|due|deadline")
_DATE = re.compile(r"^\d{1,4}[-/.]\d\d?[-/.]\d|(?i:^[a-z]{3,9}\.? \d\d?\b|^\d\d?[ -][a-z]{3})")
_NOTHING = {"", "none", "na", "no", "nogroup", "defaultgroup"}


class RosterRow(Struct, frozen=True):
    identity: Identity
    section: str | None = None
    group: str | None = None
    due: str | None = None  # ISO 8601


def read_roster(path: Path, *, as_release_0_1: bool = False) -> list[RosterRow]:
    """`as_release_0_1` refuses no roster which that accepted: it reads neither groups nor due times."""
    sheet = read_sheet(path, people.recognise, people.EXPECTED, may_guess=as_release_0_1)
    listed = people.read_people(sheet)
    if not listed:
        raise UsageError(f"The roster {path} lists no students.")
    section = sheet.header.columns(_SECTION_TITLES)
    group, due = ([], []) if as_release_0_1 else (sheet.header.columns(GROUP_TITLES), _due_columns(sheet))
    return [
        RosterRow(
            identity, next(_cells(row, section), None), next(_cells(row, group), None), _due(sheet, row, due)
        )
        for row, identity in listed.items()
    ]


def _cells(row: TableRow, columns: list[int]) -> Iterator[str]:
    """Those that are filled in."""
    return (" ".join(row[each].split()) for each in columns if heading(row[each]) not in _NOTHING)


def _due_columns(sheet: Sheet) -> list[list[int]]:
    """Those that give an extension, and then those that give a due time."""
    extension: list[int] = []
    due: list[int] = []
    for column, title in enumerate(sheet.header.cells):
        if not _DUE_WORD.search(heading(title)):
            continue
        if match := _DUE.fullmatch(heading(title)):
            (extension if match["extended"] else due).append(column)
        elif any(_DATE.search(row[column]) for row in sheet.rows):  # such as "HW 2 extension"
            raise sheet.error(
                sheet.header,
                f"the column {title!r} may hold due times. If they are this assignment's, "
                "head it 'extension'. Otherwise take it out.",
            )
    return [extension, due]


def _due(sheet: Sheet, row: TableRow, kinds: list[list[int]]) -> str | None:
    """A date and its time of day may be in two columns."""
    texts = (" ".join(dict.fromkeys(_cells(row, columns))) for columns in kinds)
    try:
        return next(map(parse_time, filter(None, texts)), None)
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
    # dateutil would take a second date for a time of day and an offset.
    if one.date() != other.date() or len(re.findall(r"\d+[-/.]\d+[-/.]\d+", text)) > 1:
        raise unclear
    if one.hour != other.hour or one.time() == time(23, 59):
        one = one.replace(hour=23, minute=59, second=59)
    return one.isoformat()
