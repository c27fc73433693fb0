"""What a student handed in, as plain data."""

from typing import Literal

from msgspec import Struct

FlagKind = Literal[
    "unreadable",
    "refused",
    "no_submission",
    "group_submitted",
    "not_fetched",
    "not_on_roster",
    "several_candidates",
    "ambiguous_identity",
    "missing_package",
    "other_version",
    "grader_fault",
    "outdated",
    "not_graded",
    "several_attempts",
    "wrong_file",
    "untouched",
    "not_run",
    "shared_repository",
]


class Flag(Struct, frozen=True):
    """Something that a person should look at. Students see their own, so it names nobody else."""

    kind: FlagKind
    message: str


class Identity(Struct, frozen=True):
    """Who the course site or the roster says that the student is."""

    name: str | None = None
    email: str | None = None
    site: str | None = None  # canvas, moodle, blackboard, brightspace, gradescope or nbgrader
    ids: dict[str, str] = {}  # what gradebooks match on, such as {"canvas_id": "4711"}


class Receipt(Struct, frozen=True):
    """What came with a submission."""

    identity: Identity = Identity()
    submitted_at: str | None = None  # ISO 8601, with an offset only if the site gave one
    late: bool | None = None  # None where the site does not say
    commit: str | None = None
    replacement: str | None = None  # the name of the file that staff supplied instead
    site_folder: str | None = None  # the name under which Moodle or Brightspace takes feedback back
    section: str | None = None
    group: str | None = None
    due: str | None = None  # ISO 8601; the student's own, if they have an extension
    late_attempt: bool = False  # a later attempt was late, and does not count


class Cell(Struct, frozen=True):
    """A notebook's code cell, or the whole of a script."""

    number: int | None  # counts all of a notebook's cells from 1; None in a script
    text: str


CellKind = Literal["code", "markdown", "raw"]


class NotebookCell(Struct, frozen=True):
    """A cell of any kind."""

    number: int | None  # as in `Cell`
    kind: CellKind
    text: str
    pictures: tuple[str, ...] = ()  # its attachments, as data: URIs


class Notebook(Struct, frozen=True):
    """One of a student's files, with its text as well as its code."""

    file: str
    cells: tuple[NotebookCell, ...]


class Work(Struct, frozen=True):
    """The file to grade, as text, with what lay beside it."""

    file: str  # its relative path in the submission
    cells: tuple[Cell, ...]
    beside: dict[str, bytes] = {}  # the student's other files, by path from the graded file's folder
    flags: tuple[Flag, ...] = ()
    modules: tuple[str, ...] = ()  # those of `beside` that are the student's copy of the assignment's package
    notebooks: dict[str, Notebook] = {}  # in a notebook assignment, the student's copy of each, by its name
    in_text: dict[str, "Place"] = {}  # the last `def` or `class` of each name in a cell that is not code
    text_cells: tuple[Cell, ...] = ()  # those that are not code, if a script has a written question


class Place(Struct, frozen=True):
    """A line of a student's code."""

    file: str
    line: int  # from 1, within the cell if there is one
    cell: int | None = None
    text: str = ""

    def __str__(self) -> str:
        cell = "" if self.cell is None else f"cell {self.cell}, "
        return f"{self.file}, {cell}line {self.line}"


class Problem(Struct, frozen=True):
    """Something that went wrong in a student's code, such as "NameError: name 'm' is not defined"."""

    message: str
    place: Place | None = None
    missing_module: str | None = None  # set where the cause is an import that found nothing
    exception: str | None = None  # the name of the exception's type, if one was raised
