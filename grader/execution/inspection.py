"""Looks at a wrong function in the student's own process: at its code, and at one call.

The grader never parses a student's code, so what a diagnosis needs to know of it is found out here.
"""

import ast
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from grader.execution.arguments import Unpacked
from grader.execution.protocol import Inspect, Inspected
from grader.loading.loader import Loaded
from grader.loading.statements import Statement
from grader.model.submission import Place
from grader.pinpoint.sources import Sources
from grader.values.tensors import tensor_parts
from grader.values.tree import to_wire

Caller = Callable[[Any], Callable[..., Any]]  # gives what calls a function in the exercise's way

_OWN_GENERATORS = ("default_rng", "RandomState", "Random", "SystemRandom")


class WrittenFunction(NamedTuple):
    """A function of the student's, as it is written."""

    tree: ast.FunctionDef
    place: Callable[[int], Place]  # of a line


class Inspector:
    """`place` gives a line of a statement, and `caller` the exercise's way to call a function."""

    def __init__(
        self, loaded: Loaded, sources: Sources, place: Callable[[Statement, int], Place], caller: Caller
    ) -> None:
        self._loaded, self._sources, self._place, self._caller = loaded, sources, place, caller

    def inspect(self, request: Inspect) -> Inspected:
        function, (arguments,) = self._loaded.namespace.get(request.name), Unpacked(request.case).cases
        found: dict[str, Any] = {}
        try:
            self._caller(function)(*arguments)
        except BaseException as error:
            with suppress(Exception):  # a student's values can fail in any way when they are looked at
                found |= self._about_error(error, request.stub)
        with suppress(Exception):
            found["arguments"] = to_wire([arguments]) if request.arguments_wanted else None
            if isinstance(function, FunctionType) and (definition := self._definition(function.__code__)):
                found |= _about_code(function, definition)
        return Inspected(**found)

    def _definition(self, code: CodeType) -> WrittenFunction | None:
        """None for a library's code, or the author's."""
        statement = self._sources.holding(code)
        if statement is None or not self._sources.is_students(statement):
            return None
        for node in ast.walk(self._sources.tree(statement)):
            is_below = getattr(node, "lineno", 0) >= code.co_firstlineno
            if is_below and isinstance(node, ast.FunctionDef) and node.name == code.co_name:
                return WrittenFunction(node, partial(self._place, statement))
        return None

    def _about_error(self, error: BaseException, stub: str) -> dict[str, Any]:
        place = self._loaded.explain(error).place
        frames = [
            frame
            for frame, line in traceback.walk_tb(error.__traceback__)
            if place and line == place.line and self._sources.holding(frame.f_code)
        ]
        if place is None or not frames:
            return {}
        variables, code = frames[-1].f_locals, frames[-1].f_code
        names = dict.fromkeys(re.findall(r"(?<![\w.])[^\W\d]\w*", place.text.partition("#")[0]))
        values = {name: _described(variables[name]) for name in names if name in variables}
        found: dict[str, Any] = {"variables": {name: words for name, words in values.items() if words}}
        if isinstance(error, NotImplementedError) and (definition := self._definition(code)):
            own = [one for one in _statements(definition.tree) if not isinstance(one, ast.Raise | ast.Pass)]
            found["is_written"] = bool(own) and not _given_in(stub).issuperset(map(ast.dump, own))
            found["raiser"] = code.co_name
        return found


@lru_cache(maxsize=1)
def _given_in(stub: str) -> set[str]:
    return set(map(ast.dump, _statements(ast.parse(stub))))


def _statements(tree: ast.AST) -> Iterator[ast.stmt]:
    """Those that hold no others, but for docstrings."""
    for node in ast.walk(tree):
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if isinstance(node, ast.stmt) and not hasattr(node, "body") and not is_text:
            yield node


def _described(value: Any) -> str:
    array = parts.content if (parts := tensor_parts(value)) else value
    if isinstance(array, np.ndarray) and array.ndim:
        return f"has shape {array.shape}"
    if type(value) in (tuple, list):
        return f"is a {type(value).__name__} of {len(value)} value{'s' * (len(value) != 1)}"
    return "is None" if value is None else ""


def _about_code(function: FunctionType, definition: WrittenFunction) -> dict[str, Any]:
    tree, namespace = definition.tree, function.__globals__
    nodes = [node for statement in tree.body for node in ast.walk(statement)]
    reads = sorted((node for node in nodes if _is_read(node)), key=lambda node: node.lineno)
    bound = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and node not in reads}
    mentioned = {node.id for node in nodes if isinstance(node, ast.Name)}
    outer: dict[str, Place] = {}
    for node in reads:
        is_data = node.id in namespace and not callable(value := namespace[node.id])
        if node.id not in bound and is_data and not isinstance(value, ModuleType):
            outer.setdefault(node.id, definition.place(node.lineno))
    generators = [
        definition.place(node.lineno)
        for node in nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in _OWN_GENERATORS
    ]
    parameters = [one.arg for one in (*tree.args.posonlyargs, *tree.args.args)]
    return {
        "unread": {at: name for at, name in enumerate(parameters) if name not in mentioned},
        "globals": outer,
        "generator": generators[0] if generators else None,
    }


def _is_read(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
