"""The gradebook files of Canvas, Moodle, Blackboard and Brightspace: what their columns and cells mean.

A worksheet is Moodle's gradebook for one assignment. Its headings follow the user's language, so it is read
by its shape.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from itertools import chain

from msgspec import Struct

from grader.errors import UsageError
from grader.intake import people
from grader.intake.filenames import fold
from grader.intake.tables import Sheet, TableRow, heading, number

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
_DECIMAL = re.compile(r"\d+([.,])\d\d?(?:\d{3})?")
_NOT_IN_FILE_NAMES = re.compile(r"""[&<>"`|':\\/*?]""")


class GradeColumn(Struct, frozen=True):
    """A column that takes grades."""

    index: int
    title: str
    points: str  # as the file writes them, or "" if it does not
    capped: bool = False  # whether the site skips a grade above the points
    takes_points: bool = True


class Gradebook:
    """A gradebook's table, with the student of each row."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self._header = sheet, sheet.header
        self.people = people.read_people(sheet)
        self.is_worksheet = people.is_moodle_worksheet(sheet)
        self._points_row = next(filter(people.is_points_row, sheet.rows), TableRow(0, 0, ()))
        identity = people.columns(sheet.header).values()
        self._others = [index for index in range(len(sheet.header.cells)) if index not in identity]
        # In a worksheet the first two say who a student is, also in a language that we do not know.
        self._unknown = [index for index in self._others if index > 1]

    def choose_column(self, wanted: str | None, assignment_names: Collection[str]) -> GradeColumn:
        """The column that is titled `wanted`, or else the one that is plainly the assignment's."""
        columns = self._worksheet_columns() if self.is_worksheet else self._titled_columns()
        if wanted:
            fitting = self._named(columns, wanted)
        elif len(columns) == 1 and self._may_be_ours(columns[0]):
            fitting = columns
        else:  # such as "HW 3: Softmax", but not "Softmax quiz"
            exact = set(map(heading, assignment_names))
            unnumbered = set(map(_unnumbered, assignment_names)) - {""}
            fitting = [each for each in columns if heading(each.title) in exact]
            fitting = fitting or [each for each in columns if _unnumbered(each.title) in unnumbered]
        if not (fitting or columns):
            raise UsageError(
                f"{self.sheet.path} has no grade column of Canvas, Moodle, Blackboard or Brightspace. "
                "Create the assignment on the site, and download the gradebook again."
            )
        if len(fitting) != 1:
            choices = "".join(f"\n  {self._header[column.index]}" for column in fitting or columns)
            problem = (
                f"No single column is called {wanted!r}" if wanted else "It is not clear which column to fill"
            )
            raise UsageError(f"{problem} in {self.sheet.path}. Give --column with one of:{choices}")
        if not fitting[0].takes_points:
            raise UsageError(
                f"The column {fitting[0].title!r} is not shown as points. Make its display Score."
            )
        return fitting[0]

    def _may_be_ours(self, column: GradeColumn) -> bool:
        """False for a column such as "Midterm" that holds grades already."""
        is_empty = not any(number(row[column.index]) for row in self.people)
        return is_empty or self.is_worksheet or not _unnumbered(column.title)

    def _named(self, columns: list[GradeColumn], wanted: str) -> list[GradeColumn]:
        by_hand = [GradeColumn(index, self._header[index], self._points_row[index]) for index in self._others]
        for spelling in (fold, heading):  # "HW 1.1" is not "HW 11" where both exist
            for choices in (columns, by_hand):
                titles = {each: map(spelling, (each.title, self._header[each.index])) for each in choices}
                if found := [each for each in choices if spelling(wanted) in titles[each]]:
                    return found
        return columns if self.is_worksheet else []

    def _titled_columns(self) -> list[GradeColumn]:
        columns = []
        for index, cell in enumerate(self._header.cells):
            if match := _BLACKBOARD.fullmatch(cell):
                if not match["calculated"] and heading(match["title"]) not in _TOTALS:
                    takes_points = heading(match["shown"]) not in _NOT_POINTS
                    columns.append(
                        GradeColumn(index, match["title"], match["points"], takes_points=takes_points)
                    )
            elif match := _BRIGHTSPACE.fullmatch(cell):
                columns.append(GradeColumn(index, match["title"], match["points"] or ""))
            elif match := _MOODLE_REPORT.fullmatch(cell):
                columns.append(GradeColumn(index, match["title"], "", capped=True))
            elif match := _CANVAS.fullmatch(cell):
                columns.append(GradeColumn(index, match["title"], self._points_row[index]))
        return columns

    def _worksheet_columns(self) -> list[GradeColumn]:
        """In any language, Moodle's grade comes just before the last column that is one number throughout."""
        values = {index: {number(row[index]) for row in self.people} for index in self._others}
        constant = [index for index, found in values.items() if len(found) == 1 and all(found)]
        grade, maximum = self._header.column("grade"), self._header.column("maximumgrade")
        if grade is None:
            if not (constant and constant[-1] - 1 in self._others):
                return []
            grade, maximum = constant[-1] - 1, constant[-1]
        points = next(iter(self.people))[maximum] if maximum in constant else ""
        takes_points = self._header.column("scale") is None
        return [GradeColumn(grade, self._header[grade], points, capped=True, takes_points=takes_points)]

    def reasons_to_keep(self, column: GradeColumn, *, post_drafts: bool) -> dict[TableRow, str]:
        """The rows whose cell, by the gradebook's own word, must be left as it is."""
        changeable = self._header.column("gradecanbechanged")
        statuses = self._header.columns("status") or [at for at in self._unknown if at < column.index]
        if post_drafts or not self.is_worksheet:
            statuses = []
        reasons = {}
        for row in self.people:
            old = row[column.index]
            if number(old) is None and not _UNGRADED.fullmatch(heading(old)):
                reasons[row] = f"is marked {old} in the gradebook"
            elif heading(row[changeable]) == "no":
                reasons[row] = "has a locked grade"
            elif drafts := [row[index] for index in statuses if _DRAFT.fullmatch(fold(row[index]))]:
                reasons[row] = f"has the status {drafts[0]!r}. To post drafts, give --drafts."
        return reasons

    def moodle_groups(self, names: Collection[str]) -> dict[str, list[list[TableRow]]]:
        """For each name in a download that may be a group's, the rows of each group that it could be."""
        wanted = {name: key for name in names if (key := _as_in_download(name))}
        for index in (self._header.columns("group") or self._unknown) if wanted else ():
            groups: dict[str, dict[str, list[TableRow]]] = defaultdict(lambda: defaultdict(list))
            for row in self.people:
                groups[_as_in_download(row[index])][row[index]].append(row)
            if found := {name: [*groups[key].values()] for name, key in wanted.items() if key in groups}:
                return found
        return {}

    def decimal_mark(self, column: GradeColumn) -> str:
        """The one that the file uses nearest to the column. Failing that, semicolons go with commas."""
        own = [column.points, *(row[column.index] for row in self.sheet.rows)]
        later = (cell for row in self.sheet.rows for cell in row.cells[3:])  # ids may look like numbers
        found = next(filter(None, map(_DECIMAL.fullmatch, chain(own, later))), None)
        return found[1] if found else "," if self.sheet.separator == ";" else "."


def column_points(column: GradeColumn, given: float | None) -> float:
    # Either mark before three digits may separate thousands.
    stated = None if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", column.points) else number(column.points)
    if stated and given and stated != given:
        raise UsageError(f"The gradebook gives {column.title!r} {column.points} points, not {given:g}.")
    points = stated or given
    if not points or points < 0:
        says = f"says {column.points!r}" if column.points else "does not say"
        raise UsageError(f"How many points is {column.title!r} worth? The gradebook {says}. Give --points.")
    return points


def _unnumbered(title: str) -> str:
    return _NUMBERING.sub("", heading(title))


def _as_in_download(name: str) -> str:
    """Moodle drops some marks from a folder's name. It keeps the rest, so "Team 1.1" is not "Team 11"."""
    name = _NOT_IN_FILE_NAMES.sub("", unicodedata.normalize("NFC", name))
    return " ".join(name.replace("_", " ").split())
