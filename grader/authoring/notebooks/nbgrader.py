"""Reads a source notebook of nbgrader's. Each of its cells that has points becomes a question."""

import ast
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from grader.authoring.notebooks.source import (
    RawCell,
    Source,
    SourceCell,
    SourceQuestion,
    SourceTest,
    plain_python,
)
from grader.errors import UsageError
from grader.model.notebook import Role

CONFIG_FILE = "nbgrader_config.py"
TEMPLATES_FILE = "autotests.yml"

# The settings that say what is cut from the release, under nbgrader's own spelling.
_DEFAULTS: dict[str, Any] = {
    "ClearSolutions.begin_solution_delimeter": "BEGIN SOLUTION",
    "ClearSolutions.end_solution_delimeter": "END SOLUTION",
    "ClearSolutions.code_stub": {"python": "# YOUR CODE HERE\nraise NotImplementedError()"},
    "ClearSolutions.text_stub": "YOUR ANSWER HERE",
    "ClearHiddenTests.begin_test_delimeter": "BEGIN HIDDEN TESTS",
    "ClearHiddenTests.end_test_delimeter": "END HIDDEN TESTS",
    "ClearMarkScheme.begin_mark_scheme_delimeter": "BEGIN MARK SCHEME",
    "ClearMarkScheme.end_mark_scheme_delimeter": "END MARK SCHEME",
}
_REGIONS = {
    "solution": ("ClearSolutions.begin_solution_delimeter", "ClearSolutions.end_solution_delimeter"),
    "hidden tests": ("ClearHiddenTests.begin_test_delimeter", "ClearHiddenTests.end_test_delimeter"),
    "mark scheme": (
        "ClearMarkScheme.begin_mark_scheme_delimeter",
        "ClearMarkScheme.end_mark_scheme_delimeter",
    ),
}
_LEFT_OUT = {
    "IncludeHeaderFooter": "no header or footer is added to the stub",
    "LateSubmissionPlugin": "points for lateness are left to the gradebook",
    "AssignLatePenalties": "points for lateness are left to the gradebook",
    "Execute": "the time limit is cell_seconds, in checks.py",
    "ExecutePreprocessor": "the time limit is cell_seconds, in checks.py",
}
_FLAGS = ("grade", "solution", "locked", "task")


def flags_of(cell: RawCell) -> set[str]:
    metadata = cell.metadata.get("nbgrader")
    return {flag for flag in _FLAGS if metadata.get(flag)} if isinstance(metadata, dict) else set()


def course_file(notebook: Path, name: str) -> Path | None:
    """A file beside the notebook, or else in its course's folder, which is two above."""
    folder = notebook.resolve().parent
    if folder.parent.name == "solutions" and (folder.parents[1] / "assignments").is_dir():
        return folder / name if (folder / name).is_file() else None  # `grader new` has copied it
    return next((one / name for one in (folder, *folder.parents[:2]) if (one / name).is_file()), None)


def read_settings(path: Path) -> dict[str, Any]:
    """The constants that a configuration file assigns, such as {"Execute.timeout": 60}. It is never run."""
    try:
        statements = ast.parse(path.read_bytes()).body
    except (SyntaxError, ValueError) as error:
        if b"_delimeter" not in path.read_bytes():
            return {}  # nbgrader goes on with its defaults too
        raise UsageError(f"{path} is not valid Python: {error}.") from None
    settings = {}
    for statement in statements:
        if isinstance(statement, ast.Assign):
            key = ast.unparse(statement.targets[0]).partition(".")[2]
            try:
                settings[key] = ast.literal_eval(statement.value)
            except ValueError:
                if key.endswith("_delimeter"):  # with the wrong one, a solution would be released
                    raise UsageError(f"{path}, line {statement.lineno}: write {key} as a string.") from None
    return settings


def settings_text(path: Path) -> str:
    """The part of a configuration file that matters here. The rest may hold a course's secrets."""
    return "".join(f"c.{key} = {value!r}\n" for key, value in read_settings(path).items() if key in _DEFAULTS)


def read_source(path: Path, cells: Sequence[RawCell]) -> Source:
    source = Source(path=path, tool="nbgrader")
    source.settings_files = [*filter(None, (course_file(path, one) for one in (CONFIG_FILE, TEMPLATES_FILE)))]
    own = read_settings(config) if (config := course_file(path, CONFIG_FILE)) else {}
    for key in own:
        if effect := _LEFT_OUT.get(key.partition(".")[0]):
            source.left_out.append(f"The setting {key}: {effect}.")
    reader = _Reader(source, _DEFAULTS | own)
    answers = [cell for cell in cells if "solution" in flags_of(cell) and cell.kind == "code"]
    blank = [cell for cell in answers if reader.code_stub in _unindented(cell.text)]
    if answers and blank == answers and all("checksum" in cell.metadata["nbgrader"] for cell in answers):
        raise UsageError(f"{path} is a release, with no solutions. Give the notebook in source/.")
    for cell in cells:
        reader.add(cell)
    return source


def _unindented(text: str) -> str:
    return "\n".join(line.strip() for line in text.split("\n"))


class _Reader:
    def __init__(self, source: Source, settings: dict[str, Any]) -> None:
        self._source, self._settings = source, settings
        stubs = settings["ClearSolutions.code_stub"]
        self.code_stub: str = stubs.get("python", _DEFAULTS["ClearSolutions.code_stub"]["python"])

    def add(self, cell: RawCell) -> None:
        source, flags = self._source, flags_of(cell)
        placeholder = self.code_stub if cell.kind == "code" else self._settings["ClearSolutions.text_stub"]
        # A region is cut in whichever cell it stands, so that a slip in the metadata releases nothing.
        stub, solutions = self._cut(cell, cell.text, "solution", placeholder)
        stub, hidden = self._cut(cell, stub, "hidden tests", None)
        stub, schemes = self._cut(cell, stub, "mark scheme", None)
        if "solution" in flags and not solutions:
            stub = placeholder
        is_written = "task" in flags or ("grade" in flags and ("solution" in flags or cell.kind != "code"))
        is_test = "grade" in flags and not is_written
        if hidden and not is_test:
            source.left_out.append(
                f"Cell {cell.number} has hidden tests but is no test cell. They do not count."
            )
        name = str(cell.metadata["nbgrader"].get("grade_id") or "") if is_written or is_test else ""
        if (is_written or is_test) and not name:
            raise source.error(cell, "this cell has points but no grade_id.")
        role: Role = "locked" if "locked" in flags and cell.kind == "code" else "given"
        if is_test:
            role = "test"
        elif "solution" in flags or solutions:
            role = "answer"
        prompt = stub if "task" in flags else self._prompt()
        source.cells.append(SourceCell(cell, cell.text, stub, role, name))
        if not name:
            return
        points = self._points(cell)
        source.questions.append(
            SourceQuestion(
                name=name,
                points=points,
                end=len(source.cells) - is_test,
                tests=(self._test(cell, stub, points),) if is_test else (),
                written=is_written,
                prompt=prompt,
                scheme="\n\n".join(schemes),
            )
        )

    def _points(self, cell: RawCell) -> float:
        try:
            points = float(cell.metadata["nbgrader"].get("points") or 0)
        except (TypeError, ValueError):
            points = math.nan
        if not 0 <= points < math.inf:
            raise self._source.error(cell, "its points must be a number that is 0 or more.")
        return points

    def _test(self, cell: RawCell, released: str, points: float) -> SourceTest:
        code, public = plain_python(cell.text), plain_python(released)
        # A hidden region may have been a loop's whole body.
        if public != code and public.startswith("raise SyntaxError"):
            public = ""
        return SourceTest(title="test", cell=cell.number, code=code, public=public, points=points)

    def _prompt(self) -> str:
        """The text above a written answer, back to the last answer or test."""
        texts: list[str] = []
        for cell in reversed(self._source.cells):
            if texts and (
                cell.role in ("answer", "test") or len(texts) == 3 or texts[0].lstrip("-\n ")[:1] == "#"
            ):
                break
            if cell.raw.kind == "markdown" and cell.role != "answer" and cell.stub:
                texts.insert(0, cell.stub)
        return "\n\n".join(texts)

    def _cut(self, cell: RawCell, text: str, region: str, placeholder: str | None) -> tuple[str, list[str]]:
        """The text with a placeholder for each region of this kind, and what those held."""
        begin, end = (str(self._settings[key]) for key in _REGIONS[region])
        kept: list[str] = []
        regions: list[list[str]] = []
        inside = False
        for line in text.split("\n"):
            if begin in line:
                if inside:
                    raise self._source.error(cell, f"a {begin} is inside another.")
                inside = True
                regions.append([])
                indent = re.split(r"\S", line)[0]
                kept += [indent + part for part in placeholder.split("\n")] if placeholder is not None else []
            elif end in line:
                inside = False
            else:
                (regions[-1] if inside else kept).append(line)
        if inside:
            raise self._source.error(cell, f"a {begin} has no {end}.")
        return "\n".join(kept), ["\n".join(lines) for lines in regions]
