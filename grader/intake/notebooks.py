"""Finds a student's copy of each notebook of a notebook assignment, by its text and not by its name.

The copy may come from our stub, from Otter's or nbgrader's release, or be the instructor's own notebook.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from grader.errors import UnreadableError
from grader.intake.file_choice import with_helpers
from grader.intake.filenames import is_document, is_packed
from grader.intake.sources import EmptyError, read_every_cell
from grader.model.notebook import NotebookSpec, ReleasedCell
from grader.model.submission import CellKind, Flag, Notebook, NotebookCell, Work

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
    return Notebook(path, tuple(cell for cell in parts if not _is_a_tools(cell)))


def _is_a_tools(cell: NotebookCell) -> bool:
    if cell.kind == "code" and _SET_UP in cell.text:
        return len(cell.text.split("\n")) < 12  # a longer one has had work typed into it
    return cell.kind != "code" and cell.text.replace("<!-- END QUESTION -->", "").lstrip().startswith(
        _TOOLS_TEXT
    )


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
    """A readable file, beside the released notebook that it is most like."""

    def __init__(self, notebook: Notebook, released: Mapping[str, Sequence[ReleasedCell]]) -> None:
        self.notebook = notebook
        lines = {line for cell in notebook.cells for line in lines_of(cell.text)}
        if notebook.cells and notebook.cells[0].number is None:  # an export has the text as comments
            lines |= {line.lstrip("# ") for line in lines}
        given = {
            name: {line for cell in cells for line in lines_of(cell.text)} for name, cells in released.items()
        }
        stem = notebook.file.rpartition("/")[2].rpartition(".")[0]
        fits = {name: len(lines & own) / (len(own) or 1) for name, own in given.items()}
        self.name = max(
            fits, key=lambda name: (fits[name] if fits[name] >= _LEAST_FIT else 0, name == f"{stem}.ipynb")
        )
        self.fits = fits[self.name] >= _LEAST_FIT
        self.is_named = self.name == f"{stem}.ipynb"
        self.is_script = bool(notebook.cells) and notebook.cells[0].number is None
        self.work = {
            line for line in lines - given[self.name] if not (self.is_script and line.startswith("#"))
        }
        if self.is_script:
            self.work = {line for line in self.work if f"# {line}" not in lines}


def choose_notebooks(
    files: Mapping[str, bytes], spec: NotebookSpec, file: str | None = None
) -> tuple[Work, list[str]]:
    """The work, and its rivals: other copies that hold other work. `file` is one that must be graded."""
    copies, damaged = _read_copies(files, spec, file)
    if not copies:
        found = f", only {', '.join(list(files)[:_MOST_NAMED])}" if files else ""
        raise UnreadableError(" ".join(damaged[:_MOST_NAMED]) or f"There is no notebook{found}.")
    chosen: dict[str, _Copy] = {}
    flags, rivals = [], []
    for name in spec.cells:
        own = [copy for copy in copies if copy.name == name]
        likely = [copy for copy in own if copy.fits or copy.is_named]
        if not (
            own := [copy for copy in own if copy.notebook.file == file]
            or likely
            or own * (len(spec.cells) == 1)
        ):
            flags.append(Flag("wrong_file", f"None of the files is a copy of {name}."))
            continue
        best = chosen[name] = max(
            own, key=lambda copy: (bool(copy.work), not copy.is_script, len(copy.work), copy.is_named)
        )
        others = [
            copy for copy in own if copy.work - best.work and not (copy.is_script and not best.is_script)
        ]
        if others:
            rivals += [copy.notebook.file for copy in others]
            named = ", ".join(copy.notebook.file for copy in others[:_MOST_NAMED])
            flags.append(
                Flag(
                    "several_candidates",
                    f"{best.notebook.file} was graded, but there is different work in {named}.",
                )
            )
    if not chosen:
        raise UnreadableError(f"None of the files is a copy of {' or '.join(spec.cells)}.")
    first = next(iter(chosen.values())).notebook.file
    if not any(copy.work for copy in chosen.values()):
        damaged += [
            f"{path} is not a notebook." for path in files if is_packed(path) or path.endswith(".pdf")
        ]
        if not damaged:
            flags.append(Flag("untouched", f"{first} is as it was handed out. Was the work saved in it?"))
    if damaged and not file:
        message = f"{first} was graded, but the work may be in another file."
        flags.append(Flag("unreadable", " ".join([message, *damaged[:_MOST_NAMED]])))
    work = Work(first, ())
    for copy in reversed(chosen.values()):
        with suppress(EmptyError):
            found_work = with_helpers(copy.notebook.file, files)
            cells = found_work.cells if copy.notebook.file == first else ()
            work = Work(first, cells, work.beside | found_work.beside, (*work.flags, *found_work.flags))
    folder = first.rpartition("/")[0]
    modules = {f"{name}.py": f"{folder}/{name}.py".lstrip("/") for name in spec.students_modules}
    beside = work.beside | {name: files[path] for name, path in modules.items() if path in files}
    notebooks = {name: copy.notebook for name, copy in chosen.items()}
    return replace(work, beside=beside, flags=(*flags, *work.flags), notebooks=notebooks), rivals


def _read_copies(
    files: Mapping[str, bytes], spec: NotebookSpec, file: str | None
) -> tuple[list[_Copy], list[str]]:
    """The files that may be a copy, and what is wrong with those that cannot be read."""
    copies, damaged = [], []
    for path in sorted(files):
        is_notebook = ".ipynb" in path.lower() and not is_document(path)
        hidden = "/." in f"/{path}"
        if len(files) == 1 or path == file or (not hidden and (is_notebook or path.endswith(".py"))):
            try:
                copy = _Copy(read_notebook(path, files[path]), spec.cells)
            except UnreadableError as error:
                if path == file:
                    raise
                damaged += [str(error)] if is_notebook or len(files) == 1 else []
            else:
                # A script beside a notebook is a helper module, unless it is plainly an export.
                copies += (
                    [copy]
                    if is_notebook or copy.fits or copy.is_named or len(files) == 1 or path == file
                    else []
                )
    return copies, damaged
