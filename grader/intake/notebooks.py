"""Finds a student's copy of each notebook of a notebook assignment, by its text and not by its name.

The copy may come from our stub, from Otter's or nbgrader's release, or be the instructor's own notebook.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from posixpath import basename, dirname, join

from msgspec.structs import replace

from grader.errors import UnreadableError
from grader.intake.file_choice import elsewhere_flag, rivals_flag, with_helpers
from grader.intake.filenames import is_document, is_packed, some_of
from grader.intake.sources import EmptyError, read_every_cell
from grader.model.notebook import NotebookSpec, ReleasedCell
from grader.model.submission import Cell, CellKind, Flag, Notebook, NotebookCell, Work

BOUNDARY = re.compile(r"\s*#\s*(begin|end)\s+(question|prompt|solution|tests)\b", re.I)
IGNORED_CELL = re.compile(r"##\s*ignore\s*##|#\s*ignore", re.I)
OTTER_PLACEHOLDER = "_Type your answer here, replacing this text._"

_FENCE = re.compile(r"(?ms)^[ \t]*```otter[ \t]*\n(.*?)^[ \t]*```[ \t]*$")
_IGNORED_LINES = re.compile(r"(?ms)^[ \t]*# ?BEGIN IGNORE.*?# END IGNORE[ \t]*$|^[^\n]*# IGNORE[ \t]*$")
# Lines that a tool put there: they are neither the author's text nor the student's work.
_BOILERPLATE = re.compile(
    r"<!-- (BEGIN|END) QUESTION -->|_Points:_ [\d.]+|_Type your answer here, replacing this text\._"
    r"|YOUR ANSWER HERE|# YOUR CODE HERE|raise NotImplementedError(\(\))?|\.\.\."
    r"|# Save your notebook first, then run this cell.*"
    r"|# Initialize Otter|import (otter|grader)|grader = otter\.Notebook\(.*"
    r"|grader\.(check|check_all|export)\(.*"
)
_SET_UP = "/grader/notebook/bootstrap"
_TOOLS_TEXT = (
    "**This copy of the notebook stands alone**",
    "## Submission\n\nMake sure you have run all cells",
    "---\n\nTo double-check your work",
)
_LEAST_FIT = 0.15  # the share of a notebook's lines that a file must have to be taken for a copy
_MOST_NAMED = 5


def split_at_fences(kind: CellKind, text: str) -> Iterator[tuple[CellKind, str]]:
    """In Otter's masters, a block of Markdown that is fenced as `otter` stands for a raw cell."""
    if kind != "markdown" or "```otter" not in text:
        yield kind, text
        return
    for at, part in enumerate(_FENCE.split(text)):
        if part.strip():
            yield "raw" if at % 2 else "markdown", part.strip("\n")


def without_ignored(text: str) -> str:
    """Without the lines that Otter drops from both versions of a notebook."""
    return _IGNORED_LINES.sub("", text).rstrip("\n") if "IGNORE" in text else text


def lines_of(text: str) -> list[str]:
    """The lines of a cell that somebody wrote, without their indentation."""
    return [line for line in map(str.strip, text.split("\n")) if line and not _BOILERPLATE.fullmatch(line)]


def read_notebook(path: str, data: bytes) -> Notebook:
    """A submitted file, without the cells that belong to a tool."""
    cells = read_every_cell(path, data)
    if cells and cells[0].number is None:
        return Notebook(path, cells)
    parts = [
        replace(cell, kind=kind, text=text)
        for cell in cells
        for kind, text in split_at_fences(cell.kind, cell.text)
    ]
    if any(cell.kind == "raw" and BOUNDARY.match(cell.text) for cell in parts):
        parts = list(_solutions_of_master(parts))
    return Notebook(path, tuple(cell for cell in parts if not _belongs_to_a_tool(cell)))


def _belongs_to_a_tool(cell: NotebookCell) -> bool:
    if cell.kind == "code" and _SET_UP in cell.text:
        return len(cell.text.split("\n")) < 12  # a longer one has had work typed into it
    text = cell.text.replace("<!-- END QUESTION -->", "").lstrip()
    return cell.kind != "code" and text.startswith(_TOOLS_TEXT)


def _solutions_of_master(cells: Iterable[NotebookCell]) -> Iterator[NotebookCell]:
    """Otter's master without its settings and its tests. Each question ends in a check cell."""
    in_tests, name = False, ""
    for cell in cells:
        boundary = BOUNDARY.match(cell.text) if cell.kind == "raw" else None
        match boundary and (boundary[1].lower(), boundary[2].lower()):
            case side, "tests":
                in_tests = side == "begin"
            case "begin", "question":
                name = found[1] if (found := re.search(r"""(?m)^name: *["']?([^\s"']+)""", cell.text)) else ""
            case "end", "question":
                yield replace(cell, kind="code", text=f'grader.check("{name}")')
            case None if not (in_tests or cell.kind == "raw" or IGNORED_CELL.match(cell.text)):
                yield replace(cell, text=without_ignored(cell.text))


class _Copy:
    """A readable file, and the released notebook that it is most like."""

    def __init__(self, notebook: Notebook, released: Mapping[str, tuple[ReleasedCell, ...]]) -> None:
        self.notebook, self.path = notebook, notebook.file
        self.is_script = bool(notebook.cells) and notebook.cells[0].number is None
        lines = {line for cell in notebook.cells for line in lines_of(cell.text)}
        if self.is_script:  # an export has the text as comments
            lines |= {line.lstrip("# ") for line in lines}
        given = {name: _released_lines(cells) for name, cells in released.items()}
        shares = {name: len(lines & own) / (len(own) or 1) for name, own in given.items()}
        fitting = {name: share for name, share in shares.items() if share >= _LEAST_FIT}
        own_name = f"{basename(self.path).rpartition('.')[0]}.ipynb"
        self.original = max(released, key=lambda name: (fitting.get(name, 0), name == own_name))
        self.is_named = self.original == own_name
        self.is_likely = self.is_named or self.original in fitting
        self.work = lines - given[self.original]  # the lines that the student wrote
        if self.is_script:
            self.work = {line for line in self.work if not line.startswith("#") and f"# {line}" not in lines}


@lru_cache(maxsize=16)
def _released_lines(cells: tuple[ReleasedCell, ...]) -> set[str]:
    return {line for cell in cells for line in lines_of(cell.text)}


def choose_notebooks(
    files: Mapping[str, bytes], spec: NotebookSpec, file: str | None = None
) -> tuple[Work, list[str]]:
    """The work, and its rivals: other copies that hold other work. `file` is one that must be graded."""
    copies, damaged = _read_copies(files, spec, file)
    if not copies:
        found = f", only {some_of(files)}" if files else ""
        raise UnreadableError(" ".join(damaged[:_MOST_NAMED]) or f"There is no notebook{found}.")
    chosen: dict[str, _Copy] = {}
    flags, rivals = [], []
    for name in spec.cells:
        own = [copy for copy in copies if copy.original == name]
        candidates = (
            [copy for copy in own if copy.path == file]
            or [copy for copy in own if copy.is_likely]
            or (own if len(spec.cells) == 1 else [])
        )
        if not candidates:
            flags.append(Flag("wrong_file", f"None of the files is a copy of {name}."))
            continue
        chosen[name], others = _best_of(candidates)
        if others:
            rivals += others
            flags.append(rivals_flag(chosen[name].path, others))
    if not chosen:
        raise UnreadableError(f"None of the files is a copy of {' or '.join(spec.cells)}.")
    first = next(iter(chosen.values())).path
    if not any(copy.work for copy in chosen.values()):
        unopened = (path for path in files if is_packed(path) or path.endswith(".pdf"))
        damaged += [f"{path} is not a notebook." for path in unopened]
        if not damaged:
            flags.append(Flag("untouched", f"{first} is as it was handed out. Was the work saved in it?"))
    if damaged and not file:
        flags.append(elsewhere_flag(first, damaged))
    return _work(chosen, files, spec, flags), rivals


def _best_of(copies: list[_Copy]) -> tuple[_Copy, list[str]]:
    """The one to grade, and the paths of those with work that it lacks. An export is no notebook's rival."""
    best = max(copies, key=lambda copy: (bool(copy.work), not copy.is_script, len(copy.work), copy.is_named))
    others = (copy for copy in copies if best.is_script or not copy.is_script)
    return best, [copy.path for copy in others if copy.work - best.work]


def _work(
    chosen: dict[str, _Copy], files: Mapping[str, bytes], spec: NotebookSpec, flags: list[Flag]
) -> Work:
    """The chosen copies, with the files that any of them needs. The first is the graded file."""
    first = next(iter(chosen.values())).path
    cells: tuple[Cell, ...] = ()
    beside: dict[str, bytes] = {}
    for copy in reversed(chosen.values()):
        with suppress(EmptyError):
            work = with_helpers(copy.path, files)
            cells = work.cells if copy.path == first else ()
            beside |= work.beside
            flags = [*flags, *work.flags]
    folder = join(dirname(first), "")
    around = {path.removeprefix(folder): data for path, data in files.items() if path.startswith(folder)}
    beside |= {name: data for name, data in around.items() if spec.is_students_file(name)}
    notebooks = {name: copy.notebook for name, copy in chosen.items()}
    return Work(first, cells, beside, tuple(flags), notebooks=notebooks)


def _read_copies(
    files: Mapping[str, bytes], spec: NotebookSpec, file: str | None
) -> tuple[list[_Copy], list[str]]:
    """The files that may be a copy, and what is wrong with those that cannot be read."""
    copies, damaged = [], []
    for path in sorted(files):
        is_hidden = "/." in f"/{path}"
        is_notebook = ".ipynb" in path.lower() and not (is_document(path) or is_hidden)
        is_meant = is_notebook or len(files) == 1 or path == file
        if not is_meant and (is_hidden or not path.endswith(".py")):
            continue
        try:
            copy = _Copy(read_notebook(path, files[path]), spec.cells)
        except UnreadableError as error:
            if path == file:
                raise
            if is_meant:
                damaged.append(str(error))
            continue
        if is_meant or copy.is_likely:  # any other script is a helper module, and not an export
            copies.append(copy)
    return copies, damaged
