"""Problems as a student should read them: an exception at their own line, or a name that is missing."""

import ast
import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from types import FrameType, ModuleType, TracebackType

import numpy as np
from msgspec import structs

from grader.loading import ipython
from grader.loading.statements import MAX_LINE_SHOWN, Source, Statement, shown_line
from grader.model.submission import Cell, Place, Problem

MAX_MESSAGE = 500
# What NumPy says, from 2.4 on, of an array where one number is needed.
NOT_A_NUMBER = re.compile(
    r"only 0-dimensional arrays can be converted|element with a sequence\.(?! The requested)"
)

Locate = Callable[[FrameType, int], Place | None]


def explain(error: BaseException, locate: Locate | None = None) -> Problem:
    """The error at its innermost line that `locate` knows: by default, in a running notebook's own code."""
    located = ((frame, (locate or _in_notebook)(frame, line)) for frame, line in reversed(_frames(error)))
    frame, place = next(((frame, place) for frame, place in located if place), (None, None))
    message = describe(error)
    if frame and place and NOT_A_NUMBER.search(message):
        message += _array_shape(frame, place.text)
    module = error.name if type(error) is ModuleNotFoundError else None
    return Problem(
        message,
        place,
        module[:MAX_LINE_SHOWN] if type(module) is str else None,
        _plain(_type_name(error)[:MAX_LINE_SHOWN]),
    )


def _array_shape(frame: FrameType, line: str) -> str:
    """Words for the shape of the array that this line took for a number. NumPy's own message omits it.

    They tell a vector, which is a slip, from an array of one entry, which NumPy took until 2.4.
    """
    operands: list[ast.expr] = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(f"{line} pass" if line.endswith(":") else line)):
            match node:
                case ast.Call(ast.Name("float" | "int" | "complex") | ast.Attribute(ast.Name("math"))):
                    operands += node.args
                case ast.Call(ast.Name(name)) if hasattr(math, name) and frame.f_globals.get(name) is getattr(
                    math, name
                ):
                    operands += node.args
                case ast.BinOp(ast.Constant(str()), ast.Mod(), right):
                    operands += right.elts if isinstance(right, ast.Tuple) else [right]
                case ast.Assign([ast.Subscript()], value) | ast.AugAssign(ast.Subscript(), _, value):
                    operands.append(value)
    for operand in operands:
        with suppress(Exception):  # as when the operand holds the conversion that failed
            array = eval(ast.unparse(operand), {**frame.f_globals, **frame.f_locals})
            if isinstance(array, np.ndarray) and array.ndim:
                return f" (the array has shape {array.shape})"
    return ""


def _type_name(error: BaseException) -> str:
    """A student's exception may override anything, so here and below no method of its own is trusted."""
    return str.__str__(type.__dict__["__name__"].__get__(type(error)))


def _plain(text: str) -> str:
    return str.encode(text, errors="replace").decode()


def describe(error: BaseException) -> str:
    kind = _type_name(error)
    try:
        text = str.__getitem__(str(error), slice(MAX_MESSAGE + 1)).strip()
    except BaseException:
        text = "(its message could not be shown)"
    message = f"{kind}: {text}" if text else kind
    if len(message) > MAX_MESSAGE:
        message = message[: MAX_MESSAGE - 1] + "…"
    return _plain(message)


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
        self._statements: dict[str, list[Statement]] = {}
        self._causes: dict[tuple[str, str], Problem] = {}  # by module and name; "*" for a star import

    def add_file(self, module: str, source: Source, statements: Sequence[Statement]) -> None:
        self._statements.setdefault(module, []).extend(statements)
        if not source.is_authors:
            self._cells.update({source.label(cell.number): (source.file, cell) for cell in source.cells})

    def add_failure(self, module: str, statement: Statement, problem: Problem) -> None:
        star = statement.imports is not None and statement.imports[1] == "*"
        for name in ["*"] if star else statement.binds:
            self._causes[module, name] = problem

    def explain(self, error: BaseException) -> Problem:
        problem = explain(error, self._locate)
        module, name = _undefined(error)
        if cause := self._causes.get((module, name)):
            link = "That is because of"
        elif cause := self._star_failure(module, name):
            link = "If it should come from an import, see"
        else:
            return problem
        message = f"{problem.message}. {link} {cause.place}: {cause.message}"
        if len(message) > 3 * MAX_MESSAGE:  # in a long chain of failures, the last is the one to mend
            message = f"{message[:MAX_MESSAGE]} … {message[-MAX_MESSAGE:]}"
        return structs.replace(problem, message=message, missing_module=cause.missing_module)

    def _star_failure(self, module: str, name: str) -> Problem | None:
        """A failed `import *` that may have held this name, unless the file has it as a variable."""
        cause = self._causes.get((module, "*"))
        if not name or not cause:
            return None
        trees = (s.syntax for s in self._statements[module] if not s.error and s.defines and name in s.text)
        for node in (node for tree in trees for node in ast.walk(tree)):
            match node:
                case ast.arg(arg=local) | ast.Name(id=local, ctx=ast.Store()) if local == name:
                    return None
        return cause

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


def explain_missing(
    name: str, source: Source, statements: Sequence[Statement], wanted: Sequence[str]
) -> Problem:
    message = f"{name} is not defined in {source.file}."
    for cell in source.cells:
        if match := re.search(rf"(?m)^([ \t#]*)(?:def|class) +{name}\b", cell.text):
            line = cell.text.count("\n", 0, match.start()) + 1
            if "#" in match[1]:
                why = "is commented out"
            elif magic := ipython.hiding_magic(cell):
                why = f"is in a %%{magic} cell, which defines nothing"
            else:
                why = "is never run: it must be at the top level, outside any function, class, string or `if`"
            return Problem(
                f"{message} Its definition {why}.",
                Place(source.file, line, cell.number, shown_line(cell.text, line)),
            )
    defined = {
        other.lower(): (other, statement)
        for statement in statements
        for other in statement.binds
        if other not in wanted and not statement.imports
    }
    if close := misspelling_of(name, name.lower(), defined, wanted):
        other, statement = defined[close]
        return Problem(f"{message} You defined {other}: did you mean {name}?", statement.place())
    return Problem(message)


def misspelling_of(name: str, spelling: str, defined: Iterable[str], wanted: Sequence[str]) -> str | None:
    """Which of the defined names was meant to be this exercise's. `spelling` is it in their letter case."""
    from difflib import get_close_matches

    for close in get_close_matches(spelling, defined, 3, 0.7):
        # A name that is nearer to another exercise is a misspelling of that one.
        if get_close_matches(close, wanted, 1, 0) == [name]:
            return close
    return None
