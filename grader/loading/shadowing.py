"""Undoing a slip such as `sum = 0` or `helper = helper(x)` in a cell that only plots or tests."""

import ast
import builtins
from collections.abc import Collection, Iterator
from types import ModuleType
from typing import Any

from grader.loading import bytecode
from grader.loading.statements import Statement, tree
from grader.model.submission import Problem

_PLAIN = (int, float, str, list, tuple, type(None))


class Shadows:
    """Remembers each function or module whose name a top-level statement gave to plain data, or deleted."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._earlier: dict[str, tuple[object, Statement]] = {}

    def before(self, statement: Statement) -> None:
        for name in statement.binds:
            if _is_code(value := self._value(name)):
                self._earlier[name] = (value, statement)

    def undo(self, kept: Collection[Statement], exercises: Collection[str]) -> Iterator[Problem]:
        """Give a name its meaning back, but only where every use of it would otherwise raise."""
        for name, (earlier, statement) in sorted(self._earlier.items()):
            if _is_code(data := self._value(name)):
                continue
            uses = [use for other in kept for use in _uses_would_raise(other, name, data)]
            if name in exercises or (uses and all(uses)):
                self._namespace[name] = earlier
                kind = "module" if isinstance(earlier, ModuleType) else "function"
                message = f"This replaces the {kind} {name}, which was put back. Use another name here."
                yield Problem(message, statement.place())

    def _value(self, name: str) -> object:
        return self._namespace.get(name, vars(builtins).get(name))


def _is_code(value: object) -> bool:
    return callable(value) or issubclass(type(value), ModuleType)


def _uses_would_raise(statement: Statement, name: str, data: object) -> Iterator[bool]:
    """For each use of this global in the statement's functions, whether it must fail on `data`."""
    reading = {code.co_name for code in statement.codes()[1:] if name in bytecode.names(code, bytecode.READS)}
    # A lambda or comprehension is compiled apart from the function that holds it.
    unnamed = any(function.startswith("<") for function in reading)
    for function in ast.walk(tree(statement)) if reading else ():
        if isinstance(function, ast.FunctionDef | ast.Lambda) and (
            unnamed or getattr(function, "name", None) in reading
        ):
            failing = {_failing_part(node, data) for node in ast.walk(function)}
            for node in ast.walk(function):
                if isinstance(node, ast.Name) and node.id == name:
                    yield node in failing


def _failing_part(node: ast.AST, data: object) -> ast.AST | None:
    """The part of this expression that `data` could not stand for."""
    if isinstance(node, ast.Call):
        return node.func
    if isinstance(node, ast.Attribute) and isinstance(data, _PLAIN) and not hasattr(data, node.attr):
        return node.value
    return None
