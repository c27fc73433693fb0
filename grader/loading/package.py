"""Finds the exercises that are not plain names of the graded file: methods, and definitions in modules."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

from grader.loading.problems import explain_missing, misspelling_of
from grader.loading.statements import Source, Statement
from grader.model.names import bind_exercises, path_of, split_name
from grader.model.submission import Problem

_MOST_BROKEN_METHODS = 10


class Lookup:
    """Imports the exercises' modules, and binds each exercise in `namespace` under its whole name.

    `files` has the statements of each module by its path, and those of the graded file under "".
    `failure(name, statements, namespace)` says why the last definition of a name failed, if it did.
    """

    def __init__(
        self,
        namespace: dict[str, Any],
        graded: Source,
        files: Mapping[str, Sequence[Statement]],
        failure: Callable[[str, Sequence[Statement], dict[str, Any]], Problem | None],
    ) -> None:
        self._namespace, self._graded, self._files, self._failure = namespace, graded, files, failure
        self._modules: dict[str, ModuleType] = {}
        self.missing: dict[str, Problem] = {}
        self.broken: dict[str, Problem] = {}

    def import_modules(self, names: Sequence[str]) -> None:
        for name in names:
            module = split_name(name).module
            if module and module not in self._modules and path_of(name, self._files):
                root = module.partition(".")[0]
                try:
                    self._modules[module] = import_module(module)
                except ImportError as error:  # as when the student's own nets.py hides the folder nets/
                    self.broken[name] = Problem(f"{module} cannot be imported: {error}")
                else:
                    self._namespace.setdefault(root, import_module(root))

    def bind(self, names: Sequence[str]) -> None:
        bind_exercises(self._namespace, names, self._modules)
        for name in (name for name in names if name not in self.broken):
            module, definition, method = split_name(name)
            path = path_of(name, self._files) if module else ""
            statements = self._files[path] if path or not module else ()
            holder = vars(self._modules[module]) if module in self._modules else self._namespace
            if module and (not path or (statements and statements[0].source.is_authors)):
                self.missing[name] = Problem(f"{module.replace('.', '/')}.py was not handed in.")
            elif problem := self._failure(definition, statements, holder):
                self.broken[name] = problem
            elif definition not in holder:
                source = statements[-1].source if statements else Source(path, (), "helper")
                wanted = [split_name(other).definition for other in names]
                self.missing[name] = explain_missing(
                    definition, source if module else self._graded, statements, wanted
                )
            elif name not in self._namespace:
                self.missing[name] = _missing_method(holder[definition], definition, method, statements)


def _missing_method(owner: object, definition: str, method: str, statements: Sequence[Statement]) -> Problem:
    place = next((one.place() for one in reversed(statements) if definition in one.binds), None)
    message = f"{definition} has no method {method}."
    if any(one.defines == method for one in statements):
        return Problem(f"{message} Indent its definition, so that it is inside the class.", place)
    if other := misspelling_of(method, method, getattr(owner, "__dict__", ()), [method]):
        return Problem(f"{message} You defined {other}: did you mean {method}?", place)
    return Problem(message, place)


def without_broken_methods(broken: Statement) -> Statement:
    """A class with a syntax error, made to load: each method that has one raises it when it is called.

    It is left as it is if an error lies anywhere else. Every line keeps its number.
    """
    lines = broken.text.split("\n")
    headers = [
        (at, found) for at, line in enumerate(lines) if (found := re.match(r"([ \t]+)def +(\w+)", line))
    ]
    methods = [(at, found) for at, found in headers if found[1] == headers[0][1][1]]
    for _ in range(_MOST_BROKEN_METHODS):
        try:
            ast.parse("\n".join(lines))
        except SyntaxError as error:
            line = (error.lineno or 1) - 1
            if not (above := [method for method in methods if method[0] <= line < len(lines)]):
                break
            start, (indent, name) = above[-1][0], above[-1][1].groups()
            member = re.compile(rf"{indent}(def |@)")
            stop = next((at for at in range(line + 1, len(lines)) if member.match(lines[at])), len(lines))
            lines[start:stop] = [f"{indent}def {name}(*args, **kwargs):", *[""] * (stop - start - 1)]
            lines[line] += f"{indent} raise SyntaxError({error.msg!r})"
        except (ValueError, RecursionError, MemoryError):
            break
        else:
            return Statement(broken.source, broken.cell, broken.line, "\n".join(lines))
    return broken
