"""A source notebook, which holds the solutions and the tests, in terms that fit both tools' formats."""

import ast
import json
import re
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from grader.errors import SubmissionError, UsageError
from grader.intake.sources import read_every_cell
from grader.intake.text import as_utf8
from grader.loading import ipython, statements
from grader.loading.notebook_plan import statements_of
from grader.model.course import Folders
from grader.model.notebook import Role, Seeds
from grader.model.submission import Cell, CellKind


class NotASourceError(UsageError):
    """The notebook has no questions in either format."""


class RawCell(Struct, frozen=True):
    """A cell as it is in the file."""

    number: int  # from 1
    kind: CellKind
    text: str
    metadata: dict[str, Any] = {}
    attachments: dict[str, Any] = {}
    output: str = ""  # the saved streams and plain-text results
    id: str = ""


class SourceCell(Struct, frozen=True):
    """A cell in its two versions. None means that a version lacks it."""

    raw: RawCell
    solution: str | None
    stub: str | None
    role: Role = "given"
    question: str = ""

    @property
    def code(self) -> str:
        """Its solution, if that is code."""
        return self.solution or "" if self.raw.kind == "code" else ""


class SourceTest(Struct, frozen=True, kw_only=True):
    """A test cell. `code` is all of it, and `public` is the part that students get, if any."""

    title: str
    cell: int
    code: str
    public: str | None
    points: float
    printed: str | None = None  # as in `CellTest`
    message: str = ""


class SourceQuestion(Struct, frozen=True, kw_only=True):
    name: str
    points: float
    end: int  # the number of source cells above its place
    tests: tuple[SourceTest, ...] = ()
    all_or_nothing: bool = False
    written: bool = False
    prompt: str = ""
    scheme: str = ""
    check_cell: bool = True


class Source(Struct, kw_only=True):
    """One source notebook. Its reader fills it in."""

    path: Path
    tool: str  # "Otter" or "nbgrader"
    cells: list[SourceCell] = []
    questions: list[SourceQuestion] = []
    files: list[str] = []  # that its settings hand out, by paths from its folder
    hidden_files: list[str] = []  # that its settings give to the grader alone
    student_files: list[str] = []  # that students write beside the notebook
    has_token: bool = False  # whether its settings hold a secret for Gradescope
    settings_files: list[Path] = []  # that were read with it
    seeds: Seeds = Seeds()
    left_out: list[str] = []  # a sentence on each feature that has no effect here

    def error(self, cell: RawCell, message: str) -> UsageError:
        return UsageError(f"{self.path}, cell {cell.number}: {message}")


def read_sources(folders: Folders) -> list[Source]:
    """An assignment's notebooks. A question whose name is in several of them gains its notebook's name."""
    sources = [read_source(path) for path in folders.notebooks]
    names = [question.name for source in sources for question in source.questions]
    for source in sources:
        own = [question.name for question in source.questions]
        if twice := next((name for name in own if own.count(name) > 1), None):
            raise UsageError(f"{source.path}: two questions are named {twice}.")
        longer = {name: f"{source.path.stem}.{name}" for name in own if names.count(name) > 1}
        source.questions = [replace(one, name=longer.get(one.name, one.name)) for one in source.questions]
        source.cells = [replace(one, question=longer.get(one.question, one.question)) for one in source.cells]
    return sources


def read_source(path: Path) -> Source:
    """Read an Otter master or an nbgrader source notebook."""
    from grader.authoring.notebooks import nbgrader, otter

    metadata, cells = _read_raw(path)
    language = metadata.get("kernelspec", {}).get("language") or metadata.get("language_info", {}).get("name")
    if not str(language or "python").lower().startswith(("python", "ipython")):
        raise UsageError(f"{path} is a notebook in {language}. Only Python can be graded.")
    if otter.is_master(cells):
        return otter.read_master(path, cells)
    if any(cell.kind == "markdown" and re.search(r"```\s*BEGIN QUESTION", cell.text) for cell in cells):
        raise UsageError(
            f"{path} is in Otter's old format (v0), which Otter itself has dropped. "
            "Convert it to v1, in which a question begins with a raw cell, `# BEGIN QUESTION`."
        )
    if any(nbgrader.flags_of(cell) for cell in cells):
        return nbgrader.read_source(path, cells)
    released = " It looks like Otter's version for students. Give the master." * ("otter" in metadata)
    raise NotASourceError(
        f"{path} has neither Otter's question cells nor nbgrader's cell metadata.{released}"
    )


def _read_raw(path: Path) -> tuple[dict[str, Any], list[RawCell]]:
    try:
        data = path.read_bytes()
        read_every_cell(path.name, data)  # it says best how a file is damaged
        notebook = json.loads(as_utf8(data), strict=False)
        cells = [_raw_cell(number, cell) for number, cell in enumerate(notebook["cells"], 1)]
        return dict(notebook.get("metadata") or {}), cells
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except SubmissionError as error:
        raise UsageError(str(error)) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UsageError(f"{path} is not a Jupyter notebook (of nbformat 4).") from None


def _raw_cell(number: int, cell: dict[str, Any]) -> RawCell:
    kind: CellKind = cell["cell_type"] if cell["cell_type"] in ("code", "raw") else "markdown"
    text = "".join(cell["source"]).replace("\r\n", "\n")
    metadata, attachments = cell.get("metadata") or {}, cell.get("attachments") or {}
    return RawCell(number, kind, text, metadata, attachments, _saved_text(cell), str(cell.get("id", "")))


def _saved_text(cell: dict[str, Any]) -> str:
    text = ""
    for output in cell.get("outputs", ()):
        if output.get("name") == "stdout":
            text += "".join(output["text"])
        elif output.get("output_type") == "execute_result":
            text += "".join(output["data"].get("text/plain", "")) + "\n"
    return text


@lru_cache(maxsize=4096)
def statements_in(code: str) -> list[statements.Statement]:
    """The valid statements of a cell."""
    with warnings.catch_warnings(action="ignore"):
        found = statements_of(statements.Source("", (Cell(1, code),), "graded"))
    return [statement for statement in found if not statement.error]


def plain_python(text: str) -> str:
    """A cell's code with Python in place of IPython's lines, line for line.

    Code that is not valid becomes a statement that says so, and fails like any other broken test.
    """
    lines = ipython.python_of(Cell(1, text)).split("\n")
    while True:
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse("\n".join(lines))
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            if (python := ipython.rewrite_line(lines[at])) in (None, lines[at]):
                return f"raise SyntaxError({f'{error.msg}, in line {at + 1} of the test'!r})"
            lines[at] = python
        else:
            return "\n".join(lines)
