"""The gradebook files of Canvas, Moodle, Blackboard and Brightspace: what their columns and cells mean.

A worksheet is Moodle's gradebook for one assignment. Its headings follow the user's language, so it is read
by its shape.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from grader.errors import UsageError
from grader.intake import people
from grader.intake.filenames import fold
from grader.intake.tables import Row, Sheet, heading, number

_BLACKBOARD = re.compile(
    r"(?P<title>.*?)\s*\[[^\[:]*:\s*(?P<calculated>[^\d\[]*)(?P<points>\d[\d.,]*)\s*(?P<shown>[^\[\]]*)\]\s*\|\s*\d+"
)
_BRIGHTSPACE = re.compile(
    r"(?P<title>.*) Points Grade(?:\s*<.*?(?:MaxPoints:(?P<points>[\d.,]+).*)?>)?", re.I
)
_MOODLE_REPORT = re.compile(r"[^:]+:\s*(?P<title>.*) \(Real\)", re.I)
_CANVAS = re.compile(r"(?P<title>.*?)\s*\(\d+\)")
_NOT_POINTS = {"percentage", "letter", "text", "completeincomplete"}
_TOTALS = {"total", "weightedtotal", "overallgrade"}
_NUMBERING = re.compile(r"homework|assignment|programming|problemset|exercise|week|pset|lab|hw|ps|\d")
# What the sites write where there is no grade yet. Any other word is a mark, such as EX, that staff gave.
_UNGRADED = re.compile(r"(?:needsgrading|needsmarking|inprogress|readytopost)\d*|")
# The one status of Moodle's with brackets, in each language we checked: "Draft (not submitted) - Graded".
_DRAFT = re.compile(r"[^()\d-]+\([^()\d]+\)(?: - .*)?")
_NOT_IN_FILE_NAMES = re.compile(r"""[&<>"`|':\\/*?]""")


class Column(Struct, frozen=True):
    index: int
    title: str
    points: str  # as the file writes them, or "" if it does not
    capped: bool = False  # whether the site skips a grade above the points
    takes_points: bool = True


def choose_column(sheet: Sheet, wanted: str | None, assignment_names: Collection[str]) -> Column:
    columns = _worksheet_columns(sheet) if people.is_moodle_worksheet(sheet) else _titled_columns(sheet)
    if wanted:
        fitting = _named(sheet, columns, wanted)
    elif len(columns) == 1 and _may_be_ours(sheet, columns[0]):
        fitting = columns
    else:  # such as "HW 3: Softmax", but not "Softmax quiz"
        names = {_NUMBERING.sub("", heading(name)) for name in assignment_names} - {""}
        fitting = [c for c in columns if heading(c.title) in map(heading, assignment_names)] or [
            c for c in columns if _NUMBERING.sub("", heading(c.title)) in names
        ]
    if len(fitting) != 1:
        choices = "".join(f"\n  {sheet.header[column.index]}" for column in fitting or columns)
        if not choices:
            raise UsageError(
                f"{sheet.path} has no grade column of Canvas, Moodle, Blackboard or Brightspace. "
                "Create the assignment on the site, and download the gradebook again."
            )
        problem = (
            f"No single column is called {wanted!r}" if wanted else "It is not clear which column to fill"
        )
        raise UsageError(f"{problem} in {sheet.path}. Give --column with one of:{choices}")
    if not fitting[0].takes_points:
        raise UsageError(f"The column {fitting[0].title!r} is not shown as points. Make its display Score.")
    return fitting[0]


def column_points(column: Column, given: float | None) -> float:
    # Either mark before three digits may separate thousands.
    stated = None if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", column.points) else number(column.points)
    if stated and given and stated != given:
        raise UsageError(f"The gradebook gives {column.title!r} {column.points} points, not {given:g}.")
    points = stated or given
    if not points or points < 0:
        says = f"says {column.points!r}" if column.points else "does not say"
        raise UsageError(f"How many points is {column.title!r} worth? The gradebook {says}. Give --points.")
    return points


def _may_be_ours(sheet: Sheet, column: Column) -> bool:
    """False for a column such as "Midterm" that holds grades already."""
    return _NUMBERING.sub("", heading(column.title)) == "" or (
        people.is_moodle_worksheet(sheet)
        or not any(number(row[column.index]) for row in people.read_people(sheet))
    )


def _named(sheet: Sheet, columns: list[Column], wanted: str) -> list[Column]:
    identity = people.columns(sheet.header).values()
    by_hand = [
        Column(index, title, _points_row(sheet)[index])
        for index, title in enumerate(sheet.header.cells)
        if index not in identity
    ]
    for spelling in (fold, heading):  # "HW 1.1" is not "HW 11" where both exist
        for choices in (columns, by_hand):
            name = spelling(wanted)
            if found := [c for c in choices if name in (spelling(c.title), spelling(sheet.header[c.index]))]:
                return found
    return columns if people.is_moodle_worksheet(sheet) else []


def _points_row(sheet: Sheet) -> Row:
    return next(filter(people.is_points_row, sheet.rows), Row(0, 0, ()))


def _titled_columns(sheet: Sheet) -> list[Column]:
    points_row = _points_row(sheet)
    columns = []
    for index, cell in enumerate(sheet.header.cells):
        if match := _BLACKBOARD.fullmatch(cell):
            if not match["calculated"] and heading(match["title"]) not in _TOTALS:
                takes_points = heading(match["shown"]) not in _NOT_POINTS
                columns.append(Column(index, match["title"], match["points"], takes_points=takes_points))
        elif match := _BRIGHTSPACE.fullmatch(cell):
            columns.append(Column(index, match["title"], match["points"] or ""))
        elif match := _MOODLE_REPORT.fullmatch(cell):
            columns.append(Column(index, match["title"], "", capped=True))
        elif match := _CANVAS.fullmatch(cell):
            columns.append(Column(index, match["title"], points_row[index]))
    return columns


def _worksheet_columns(sheet: Sheet) -> list[Column]:
    """In any language, Moodle's grade comes just before the last column that is one number throughout."""
    titles = [heading(cell) for cell in sheet.header.cells]
    rows = list(people.read_people(sheet))
    constant = [
        i for i in range(len(titles)) if len(found := {number(r[i]) for r in rows}) == 1 and all(found)
    ]
    if "grade" in titles:
        grade = titles.index("grade")
        maximum = titles.index("maximumgrade") if "maximumgrade" in titles else None
    elif constant and constant[-1] - 1 not in people.columns(sheet.header).values():
        grade, maximum = constant[-1] - 1, constant[-1]
    else:
        return []
    points = rows[0][maximum] if maximum in constant else ""
    return [Column(grade, sheet.header[grade], points, capped=True, takes_points="scale" not in titles)]


def reasons_to_keep(sheet: Sheet, column: Column, *, post_drafts: bool) -> dict[Row, str]:
    """The rows whose cell, by the gradebook's own word, must be left as it is."""
    titles = [heading(cell) for cell in sheet.header.cells]
    changeable = titles.index("gradecanbechanged") if "gradecanbechanged" in titles else None
    before_grade = [index for index in _unknown_columns(sheet) if index < column.index]
    statuses = [titles.index("status")] if "status" in titles else before_grade
    if post_drafts or not people.is_moodle_worksheet(sheet):
        statuses = []
    reasons = {}
    for row in sheet.rows:
        old = row[column.index]
        if number(old) is None and not _UNGRADED.fullmatch(heading(old)):
            reasons[row] = f"is marked {old} in the gradebook"
        elif heading(row[changeable]) == "no":
            reasons[row] = "has a locked grade"
        elif drafts := [row[i] for i in statuses if _DRAFT.fullmatch(fold(row[i]))]:
            reasons[row] = f"has the status {drafts[0]!r}. To post drafts, give --drafts."
    return reasons


def moodle_groups(sheet: Sheet, names: Collection[str]) -> dict[str, list[list[Row]]]:
    """For each name in a download that may be a group's, the rows of each group that it could be."""
    wanted = {name: _as_in_download(name) for name in names}
    titles = [heading(cell) for cell in sheet.header.cells]
    for index in [titles.index("group")] if "group" in titles else _unknown_columns(sheet):
        groups: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for row in sheet.rows:
            groups[_as_in_download(row[index])][row[index]].append(row)
        if found := {name: [*groups[key].values()] for name, key in wanted.items() if key and key in groups}:
            return found
    return {}


def _as_in_download(name: str) -> str:
    """Moodle drops some marks from a folder's name. It keeps the rest, so "Team 1.1" is not "Team 11"."""
    name = _NOT_IN_FILE_NAMES.sub("", unicodedata.normalize("NFC", name))
    return " ".join(name.replace("_", " ").split())


def _unknown_columns(sheet: Sheet) -> list[int]:
    """Those that say nothing of who a student is. In a worksheet, the first two always do."""
    identity = people.columns(sheet.header).values()
    return [index for index in range(2, len(sheet.header.cells)) if index not in identity]


def decimal_mark(sheet: Sheet, column: Column) -> str:
    """The one that the file uses nearest to the column. Failing that, semicolons go with commas."""
    own = [column.points, *(row[column.index] for row in sheet.rows)]
    later = (cell for row in sheet.rows for cell in row.cells[3:])  # past ids, which may look like numbers
    for cells in (own, later):
        for cell in cells:
            if found := re.fullmatch(r"\d+([.,])\d\d?(?:\d{3})?", cell):
                return found[1]
    return "," if sheet.separator == ";" else "."
