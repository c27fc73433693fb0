"""Stops a `while` loop that provably never ends, such as `while i < n:` with no `i += 1`.

Waiting for one costs an exercise's whole time limit, and says nothing of its cause. So each loop is compiled
with a count of its passes, and now and then its variables are looked at. If all that steers the loop is just
as it was some passes ago, it will go round for ever. No answer that would have returned is cut short.
"""

import ast
import builtins
import io
import opcode
import pickle
import re
import sys
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from grader.loading.dependencies import nested_codes

# A test may expect an exception, such as one for a method that does not converge. A stored case never does.
EXCEPTIONS_FAIL = ContextVar("exceptions_fail", default=False)

_FIRST_LOOK = 240  # passes
_BETWEEN_LOOKS = 60  # a multiple of the length of most cycles
_COUNTER = "_passes_{line}, _looks_{line} = {first}, None"
_CHECK = """
_passes_{line} -= 1
if not _passes_{line}:
    _looks_{line} = _looks_{line} or __import__("importlib").import_module("{module}").looks_at(*{facts!r})
    _passes_{line} = _looks_{line}.__next__()
"""
# In a file with one of these, a loop may be meant to end by an exception, or be steered from elsewhere.
_EXCUSES = re.compile(r"(?m)^\s*(?:try *:|nonlocal |global )|\b(?:suppress|threading|__import__|importlib)\b")
_EXITS = (ast.Break, ast.Continue, ast.Return)
# A loop with one of these may be ended by its caller, or binds names in a way that is not followed here.
_NOT_FOLLOWED = (ast.Yield, ast.YieldFrom, ast.Await, ast.Match, ast.FunctionDef, ast.ClassDef, ast.alias)

_CONSTANTS = (int, float, complex, str, type(None), np.number, np.bool_)
_FUNCTIONS_OF_CONSTANTS = (abs, len, min, max, round, range, int, float)
# The functions of these libraries depend on their arguments alone, but for those with an unsteady name.
_STEADY = {"builtins", "math", "cmath", "numpy", "heapq", "_heapq", "collections", "copy", "copyreg"}
_UNSTEADY = re.compile(
    r"rand|empty|load|fromfile|genfromtxt|datetime64|^(input|open|id|eval|exec|getattr|globals|locals|vars)$"
)


class EndlessLoopError(Exception):
    pass


def add_loop_checks(tree: ast.Module, whole_file: Iterable[str]) -> bool:
    """Change the functions and methods in a statement's tree, and say whether any has a loop to check."""
    if any(map(_EXCUSES.search, whole_file)):
        return False
    checks = _LoopChecks()
    for top in tree.body:
        for function in top.body if isinstance(top, ast.ClassDef) else [top]:
            if isinstance(function, ast.FunctionDef):
                checks.visit(function)
    return checks.added


class _LoopChecks(ast.NodeTransformer):
    added = False

    def visit_FunctionDef(self, function: ast.FunctionDef) -> ast.AST:
        """A decorator may compile the function, so it is left alone."""
        return function if function.decorator_list else self.generic_visit(function)

    def visit_While(self, loop: ast.While) -> list[ast.stmt]:
        nodes = list(ast.walk(loop))
        totals = set(filter(None, map(_total_in, nodes)))
        facts = (
            _names(ast.walk(loop.test)),
            _steering(loop),
            _names((node for node in nodes if node not in totals), ast.Load),
            _names(totals),
            any(isinstance(node, ast.Raise | ast.Assert) for node in nodes),
        )
        self.generic_visit(loop)
        if any(isinstance(node, _NOT_FOLLOWED) for node in nodes):
            return [loop]
        self.added = True
        loop.body[:0] = _placed(_CHECK.format(line=loop.lineno, module=__name__, facts=facts), loop)
        return [*_placed(_COUNTER.format(line=loop.lineno, first=_FIRST_LOOK), loop), loop]


def _names(nodes: Iterable[ast.AST], use: Any = ast.expr_context) -> list[str]:
    return sorted({node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)})


def _total_in(node: ast.AST) -> ast.Name | None:
    """The `a` of `a += b`, `a[i] += b` or `a.append(b)`. Unless it is read elsewhere, it steers nothing."""
    match node:
        case (
            ast.AugAssign(ast.Name() as total)
            | ast.AugAssign(ast.Subscript(ast.Name() as total))
            | ast.Expr(ast.Call(ast.Attribute(ast.Name() as total, "append" | "extend")))
        ):
            return total
    return None


def _steering(loop: ast.While) -> list[str]:
    """The names that decide whether the loop finishes, if none of their values can change in place."""
    names = set(_names(ast.walk(loop.test)))

    def steers(statement: ast.stmt) -> bool:
        nodes = list(ast.walk(statement))
        sets_one = not names.isdisjoint(_names(nodes, ast.Store | ast.Del))
        return sets_one or any(isinstance(node, _EXITS) for node in nodes)

    while more := {name for one in loop.body if steers(one) for name in _names(ast.walk(one))} - names:
        names |= more
    return sorted(names)


def _placed(source: str, loop: ast.While) -> list[ast.stmt]:
    statements = ast.parse(source).body
    for statement in statements:
        for node in ast.walk(statement):
            ast.copy_location(node, loop.test)
    return statements


def looks_at(
    tested: list[str], steering: list[str], read: list[str], totals: list[str], raises: bool
) -> Iterator[int]:
    """Looks at the calling loop, ever more rarely, and gives the number of passes until each next look.

    `tested` are the names in its condition, and `read` all that it reads, other than to add to `totals`.
    """
    frame, wait = sys._getframe(1), _FIRST_LOOK
    while True:
        before, glance = _variables(frame, steering), _glance(_variables(frame, read))
        yield _BETWEEN_LOOKS
        now = _variables(frame, steering)
        is_stuck = before.keys() == now.keys() and all(map(_is_same_constant, before.values(), now.values()))
        if is_stuck and (EXCEPTIONS_FAIL.get() or not raises):
            raise _error(_variables(frame, tested))
        # A snapshot could slow a right answer down, so it is taken only when nothing shows at a glance.
        if _glance(_variables(frame, read)) == glance and (snapshot := _snapshot(frame, read, totals)):
            yield _BETWEEN_LOOKS
            if _snapshot(frame, read, totals) == snapshot:
                raise _error(_variables(frame, tested))
        wait *= 2
        yield wait


def _variables(frame: FrameType, names: Sequence[str]) -> dict[str, Any]:
    scopes = ChainMap(frame.f_locals, frame.f_globals, frame.f_builtins)
    return {name: scopes[name] for name in names if name in scopes}


def _is_same_constant(one: Any, other: Any) -> bool:
    if isinstance(one, _CONSTANTS) and type(one) is type(other):
        return bool(one == other or (one != one and other != other))
    return any(one is other is function for function in _FUNCTIONS_OF_CONSTANTS)


def _glance(variables: Mapping[str, Any]) -> list[object]:
    """What is quick to see. Some of it changes in nearly every loop that is getting somewhere."""

    def seen(value: Any) -> object:
        if isinstance(value, _CONSTANTS):
            return value if value == value else None
        return (
            len(value) if type(value) in (list, tuple, dict, set) else type(value) is np.ndarray or id(value)
        )

    return list(map(seen, variables.values()))


def _snapshot(frame: FrameType, read: Sequence[str], totals: Sequence[str]) -> bytes | None:
    """All that the loop can reach, or None if some of that may change unseen, as a clock does."""
    plain = (*_CONSTANTS, list, tuple, np.ndarray)
    if not all(isinstance(total, plain) for total in _variables(frame, totals).values()):
        return None
    if any(map(_UNSTEADY.search, _names_in(frame.f_code))):
        return None
    file = io.BytesIO()
    try:
        _Snapshotter(file, frame.f_globals).dump(_variables(frame, read))
    except Exception:  # whatever cannot be pickled, such as a generator, may be changing
        return None
    return file.getvalue()


class _Snapshotter(pickle.Pickler):
    """Pickles the student's functions and classes with all that they reach, and refuses unknown ones."""

    def __init__(self, file: io.BytesIO, namespace: dict[str, Any]) -> None:
        super().__init__(file)
        self._namespace = namespace

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType) and value.__globals__ is self._namespace:
            return str, (id(value.__code__),), self._reached_by(value)
        if isinstance(value, type) and value.__module__ == self._namespace["__name__"]:
            members = [one for name, one in vars(value).items() if callable(one) or not name.startswith("__")]
            return str, (id(value),), [members, value.__bases__]
        if isinstance(value, ModuleType):
            self._require_steady(value.__name__, value.__name__)
            return str, (value.__name__,)
        if callable(value) and hasattr(value, "__name__"):
            self._require_steady(getattr(value, "__module__", None) or type(value).__module__, value.__name__)
        return NotImplemented

    def _reached_by(self, function: FunctionType) -> list[Any]:
        names = [name for name in _names_in(function.__code__) if name != "__import__"]  # that is _CHECK's
        if any(map(_UNSTEADY.search, names)) or _imports(function.__code__):
            raise pickle.PicklingError
        outer = [self._namespace.get(name, vars(builtins).get(name)) for name in names if name[:2] != "__"]
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        return [outer, cells, function.__defaults__, function.__kwdefaults__, vars(function)]

    def _require_steady(self, module: str, name: str) -> None:
        if module.partition(".")[0] not in _STEADY or _UNSTEADY.search(module) or _UNSTEADY.search(name):
            raise pickle.PicklingError


def _names_in(code: CodeType) -> list[str]:
    """The globals and attributes that it mentions."""
    return [name for one in nested_codes(code) for name in one.co_names]


def _imports(code: CodeType) -> bool:
    return any(opcode.opmap["IMPORT_NAME"] in one.co_code[::2] for one in nested_codes(code))


def _error(tested: Mapping[str, Any]) -> EndlessLoopError:
    data = [name for name, value in tested.items() if not (callable(value) or isinstance(value, ModuleType))]
    fault = (
        f"it keeps coming back to the same {' and '.join(data)}" if data else "it reaches no break or return"
    )
    return EndlessLoopError(f"this loop can never finish, because {fault}.")
