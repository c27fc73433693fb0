"""An exception as a student should read it: what it says, their own line, and the failure behind it."""

import re
from collections.abc import Callable, Sequence
from types import FrameType, ModuleType, TracebackType

from grader.loading.statements import MAX_LINE_SHOWN, Statement, label, shown_line
from grader.model.submission import Cell, Place, Problem

MAX_MESSAGE = 500

Locate = Callable[[FrameType, int], Place | None]


def explain(error: BaseException, locate: Locate | None = None) -> Problem:
    """The error at its innermost line that `locate` knows: by default, in a running notebook's own code."""
    places = ((locate or _in_notebook)(frame, line) for frame, line in reversed(_frames(error)))
    module = error.name if type(error) is ModuleNotFoundError else None
    return Problem(
        describe(error),
        next(filter(None, places), None),
        module[:MAX_LINE_SHOWN] if type(module) is str else None,
    )


def describe(error: BaseException) -> str:
    kind = type.__dict__["__name__"].__get__(type(error))
    try:
        text = str.__getitem__(str(error), slice(MAX_MESSAGE + 1)).strip()
    except BaseException:
        text = "(its message could not be shown)"
    message = f"{kind}: {text}" if text else kind
    if len(message) > MAX_MESSAGE:
        message = message[: MAX_MESSAGE - 1] + "…"
    return str.encode(message, errors="replace").decode()


def _frames(error: BaseException) -> list[tuple[FrameType, int]]:
    frames = []
    step: TracebackType | None = BaseException.__dict__["__traceback__"].__get__(error)
    while step:
        frames.append((step.tb_frame, step.tb_lineno or step.tb_frame.f_code.co_firstlineno))
        step = step.tb_next
    return frames


def _in_notebook(frame: FrameType, line: int) -> Place | None:
    import linecache

    if frame.f_globals.get("__name__") != "__main__":
        return None
    text = linecache.getline(frame.f_code.co_filename, line).strip()[:MAX_LINE_SHOWN]
    return Place(f"the cell of {frame.f_code.co_name}", line, text=text)


class Explainer:
    """Remembers a student's files, and why each name that failed to load did."""

    def __init__(self) -> None:
        self._cells: dict[str, tuple[str, Cell]] = {}
        self._statements: dict[str, Sequence[Statement]] = {}
        self._causes: dict[tuple[str, str], Problem] = {}  # by module and name; "*" for a star import

    def add_file(
        self, module: str, file: str, cells: Sequence[Cell], statements: Sequence[Statement]
    ) -> None:
        self._statements[module] = statements
        for cell in cells:
            self._cells[label(file, cell.number)] = (file, cell)

    def add_failure(self, module: str, statement: Statement, problem: Problem) -> None:
        star = statement.imports is not None and statement.imports[1] == "*"
        for name in ["*"] if star else statement.binds:
            self._causes[module, name] = problem

    def explain(self, error: BaseException) -> Problem:
        problem = explain(error, self._locate)
        module, name = _undefined(error)
        if cause := self._causes.get((module, name)):
            link = "That is because of"
        elif cause := self.star_failure(module, name):
            link = "If it should come from an import, see"
        else:
            return problem
        message = f"{problem.message}. {link} {cause.place}: {cause.message}"
        if len(message) > 3 * MAX_MESSAGE:  # in a long chain of failures, the last is the one to mend
            message = f"{message[:MAX_MESSAGE]} … {message[-MAX_MESSAGE:]}"
        return Problem(message, problem.place, cause.missing_module)

    def star_failure(self, module: str, name: str) -> Problem | None:
        """A failed `import *` that may have held this name, unless the file has it as a variable."""
        cause = self._causes.get((module, "*"))
        if not name or not cause:
            return None
        codes = (code for statement in self._statements[module] for code in statement.codes())
        return None if any(name in code.co_varnames for code in codes) else cause

    def _locate(self, frame: FrameType, line: int) -> Place | None:
        if known := self._cells.get(frame.f_code.co_filename):
            file, cell = known
            return Place(file, line, cell.number, shown_line(cell.text, line))
        return None


def _undefined(error: BaseException) -> tuple[str, str]:
    """The module and the name that it lacked, if that is what the error says."""
    module: object = None
    name: object = None
    if type(error) is NameError and (frames := _frames(error)):
        module, name = frames[-1][0].f_globals.get("__name__"), error.name
    elif type(error) is AttributeError and type(error.obj) is ModuleType:
        module, name = vars(error.obj).get("__name__"), error.name
    elif type(error) is ImportError and (match := re.search(r"import name '(\w+)'", describe(error))):
        module, name = error.name, match[1]
    return (module, name) if type(module) is str and type(name) is str else ("", "")
