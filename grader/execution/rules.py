"""Watches a student's code, as it runs, for a loop or a call that its exercise forbids.

Each of the student's functions is compiled again, with every call and loop reported to a watcher. So the
watcher sees the very object that is called, by whatever name, and nothing of code that does not run.
Libraries and the code that the author gave are left as they are: what they do is not the student's doing.
"""

import __future__

import ast
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, reduce
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from grader.execution.forbidden import Forbidden
from grader.execution.protocol import Breach, Rules
from grader.loading.dependencies import nested_codes
from grader.loading.endless_loops import add_loop_checks
from grader.loading.statements import Statement
from grader.model.names import split_name
from grader.model.submission import Place
from grader.pinpoint.sources import Sources

_WATCHER = "<the rules' watcher>"  # a constant that stands for it until the code is compiled
# These run a Python loop for their caller.
_LOOPS = (map, filter, reduce, np.vectorize, np.frompyfunc, np.apply_along_axis, np.apply_over_axes)
# Where a callable keeps the one that it wraps.
_WRAPPED = ("__wrapped__", "__func__", "pyfunc", "func")
_MOST_WRAPPERS = 8
_MOST_VERDICTS = 1000  # that are remembered


class Watcher:
    """One for each load of a student's code. `report` is called at the first breach in each request."""

    def __init__(self, sources: Sources, given: str, report: Callable[[Breach], None]) -> None:
        self._sources, self._report = sources, report
        self._given = {ast.dump(node) for node in ast.walk(ast.parse(given)) if type(node) is ast.FunctionDef}
        self._places: list[Place] = []
        self._compiled: dict[Statement, dict[object, CodeType]] = {}
        self._rules: Rules | None = None
        self._forbidden: list[Forbidden] = []
        self._own: set[CodeType] = set()
        self._verdicts: dict[int, tuple[object, str | None]] = {}
        functions = [one for one in gc.get_objects() if type(one) is FunctionType]
        self._swaps = [
            (one, one.__code__, code) for one in functions if (code := self._watched(one.__code__))
        ]

    @contextmanager
    def watching(self, rules: Rules, namespace: dict[str, Any]) -> Iterator[None]:
        """Afterwards the functions are as they were: they may be a notebook's own."""
        self._forbidden, self._verdicts = [*map(Forbidden, rules.forbid)], {}
        _, definition, method = split_name(rules.exercise)
        answer = namespace.get(rules.exercise)
        answer = getattr(answer, method, None) if method else answer
        try:
            for function, _, watched in self._swaps:
                function.__code__ = watched
            self._rules, self._own = rules, set(_codes_of(answer))
            if (rule := self._rule_against(answer)) is not None:  # as in `variance = np.var`
                binder = self._sources.last_binding(definition)
                self._report(Breach(rule, binder.place() if binder else None))
            yield
        finally:
            self._rules = None
            for function, plain, _ in self._swaps:
                function.__code__ = plain

    # The student's code calls these three. Each gives back what it is given, or its equal.

    def called(self, value: Any, place: int) -> Any:
        if self._rules:
            known = self._verdicts.get(id(value))
            if known is None:
                known = value, self._rule_against(value)
                # A bound method is new each time.
                if (
                    type(getattr(value, "__self__", sys)) is ModuleType
                    and len(self._verdicts) < _MOST_VERDICTS
                ):
                    self._verdicts[id(value)] = known
            if known[1] is not None:
                self._breach(known[1], place)
            elif value is eval or value is exec:
                return partial(self._run_text, value, place)
        return value

    def _run_text(self, run: Any, place: int, code: Any, *scopes: Any, **options: Any) -> Any:
        """`eval` or `exec`, with the text watched as if it stood on the caller's line."""
        if isinstance(code, str):
            tree = ast.parse(code.lstrip(" \t") if run is eval else code, "<string>", run.__name__)
            tree = _Reporter(lambda _: self._places[place], set(), self._places).visit(tree)
            code = self._with_watcher(compile(ast.fix_missing_locations(tree), "<string>", run.__name__))
        caller = sys._getframe(1)
        return run(code, *(scopes or (() if options else (caller.f_globals, caller.f_locals))), **options)

    def passed(self, value: Any, place: int) -> Any:
        """A function that is handed on is as good as called. A type, as in `dtype=float`, is not."""
        return self.called(value, place) if callable(value) and not isinstance(value, type) else value

    def looped(self, value: Any, place: int) -> Any:
        if self._rules and not self._rules.loops:
            self._breach("", place)
        return value

    def _breach(self, rule: str, place: int) -> None:
        """It counts only below the answer itself: a check may also call the student's other functions."""
        frame: Any = sys._getframe()
        while frame and frame.f_code not in self._own:
            frame = frame.f_back
        if frame or not self._own:
            self._rules = None
            self._report(Breach(rule, self._places[place]))

    def _rule_against(self, value: object) -> str | None:
        """The entry of `forbid` that calling it breaks, or "" if it is a loop where none is allowed."""
        assert self._rules
        with suppress(Exception):  # a student's object can do anything when it is looked at
            for one in _unwrapped(value):
                for forbidden in self._forbidden:
                    if forbidden.covers(one):
                        return forbidden.name
                if not self._rules.loops and _is_loop(one):
                    return ""
        return None

    def _watched(self, code: CodeType) -> CodeType | None:
        statement = self._sources.holding(code)
        if statement is None or statement.error or statement.source.is_authors:
            return None
        if statement not in self._compiled:
            tree = statement.tree()
            plain = self._compile(tree, statement, code.co_filename)
            tree = _Reporter(
                lambda line: statement.place(line - statement.line + 1), self._given, self._places
            ).visit(tree)
            add_loop_checks(ast.fix_missing_locations(tree), (cell.text for cell in statement.source.cells))
            watched = self._compile(tree, statement, code.co_filename)
            self._compiled[statement] = {
                _key(before): after
                for loaded in (plain, statement.compile())  # by a kernel, or by us with checks on its loops
                for before, after in zip(
                    nested_codes(loaded), nested_codes(self._with_watcher(watched)), strict=False
                )
            }
        return self._compiled[statement].get(_key(code))

    def _compile(self, tree: ast.Module, statement: Statement, filename: str) -> CodeType:
        flags = __future__.annotations.compiler_flag if statement.lazy_annotations else 0
        code: CodeType = compile(tree, filename, "exec", flags, dont_inherit=True)
        return code

    def _with_watcher(self, code: CodeType) -> CodeType:
        constants = list(code.co_consts)
        for at, constant in enumerate(constants):
            if type(constant) is CodeType:
                constants[at] = self._with_watcher(constant)
            elif type(constant) is str and constant == _WATCHER:
                constants[at] = self
        return code.replace(co_consts=tuple(constants))


class _Reporter(ast.NodeTransformer):
    """Makes a statement's calls and loops report to the watcher, but for those in the author's functions."""

    def __init__(self, place_of: Callable[[int], Place], given: set[str], places: list[Place]) -> None:
        self._place_of, self._given, self._places = place_of, given, places

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node if ast.dump(node) in self._given else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = self._reported("called", node.func, node.func.end_lineno)
        node.args = [one if type(one) is ast.Starred else self._reported("passed", one) for one in node.args]
        for keyword in node.keywords:
            keyword.value = self._reported("passed", keyword.value)
        return node

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = self._reported("looped", node.iter, node.target.lineno)
        return node

    visit_comprehension = visit_For

    def visit_While(self, node: ast.While) -> ast.AST:
        self.generic_visit(node)
        node.test = self._reported("looped", node.test, node.lineno)
        return node

    def _reported(self, how: str, value: ast.expr, line: int | None = None) -> ast.expr:
        self._places.append(self._place_of(line or value.lineno))
        method = ast.Attribute(ast.Constant(_WATCHER), how, ast.Load())
        return ast.copy_location(ast.Call(method, [value, ast.Constant(len(self._places) - 1)], []), value)


def _key(code: CodeType) -> object:
    """Tells a function from the others in its statement."""
    return code.co_name, code.co_firstlineno, code.co_names, code.co_varnames, code.co_freevars


def _codes_of(answer: object) -> Iterator[CodeType]:
    """The code of a function, or of all the methods of a class."""
    bases = answer.__mro__[:-1] if isinstance(answer, type) else ()
    for member in [member for base in bases for member in vars(base).values()] or [answer]:
        for one in _unwrapped(member.fget if isinstance(member, property) else member):
            if type(one) is FunctionType:
                yield from nested_codes(one.__code__)


def _unwrapped(value: object) -> Iterator[object]:
    """A callable, and those inside it, as `partial(np.var, ddof=1)` holds `np.var`."""
    for _ in range(_MOST_WRAPPERS):
        yield value
        inner = (getattr(value, name, None) for name in _WRAPPED if name != "func" or type(value) is partial)
        if (value := next(filter(callable, inner), None)) is None:
            return


def _is_loop(value: object) -> bool:
    from_python = isinstance(value, np.ufunc) and value.__name__.endswith("(vectorized)")
    return from_python or isinstance(value, np.vectorize) or any(value is loop for loop in _LOOPS)
