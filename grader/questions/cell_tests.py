"""The question that an author's test cells ask. They run in the grader, on names from the student's state."""

import ast
import builtins
import inspect
import io
import math
import os
import random
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cache, lru_cache
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from msgspec import Struct

from grader.execution.limits import Stopped, TimeBudget
from grader.execution.proxies import NotebookConnection, Proxy, is_subclass, type_of
from grader.grading.run import bounded
from grader.loading.ipython import NOTEBOOK_BUILTINS
from grader.loading.problems import describe
from grader.model.notebook import CellTest, Seeds
from grader.model.submission import Problem
from grader.questions.student_names import MainModule, StudentNames

_FILE = "<test>"
_INSPECTIONS = """
    getsource getsourcelines getdoc signature getfullargspec getmro isfunction isclass ismethod isgenerator
    isgeneratorfunction
"""
_NUMPY_SCALAR = re.compile(
    r"\b(?:np|numpy)\.(?:(?:u?int|float|complex)\d+|str_|bytes_|bool_?)\(((?:'[^'\n]*'|[^()\n])*)\)"
)
_NUMPY_TRUTH = re.compile(r"\b(?:np|numpy)\.(True|False)_")
_LONG_FLOAT = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")
_DIGITS = 12  # that a printed float must have right; the rest depend on the order of its sums
_LONGEST_SHOWN = 600
_MOST_LINES_SHOWN = 12
_UNSAFE_EVENTS = ("pickle.find_class", "subprocess.Popen", "os.system", "os.exec", "os.posix_spawn")
_guarding: list[StudentNames] = []


class Verdict(Struct, frozen=True, kw_only=True):
    """How one test went."""

    share: float  # of its points
    message: str = ""  # why it failed. It may quote the test, and whatever the student's process sent.
    error: Problem | None = None  # what the student's code raised, or why a name is not defined
    stopped: str = ""  # "timeout" or "error", if the student's process had to be ended
    # What `build` learns from the reference:
    printed: str = ""
    warned: bool = False
    number: float | None = None  # the value of its last expression, if that is a number
    operations: frozenset[str] = frozenset()


class TestRunner:
    """Runs the tests of one notebook on one student's state. `recording` is for the reference."""

    def __init__(
        self, connection: NotebookConnection, names: StudentNames, seeds: Seeds, *, live: bool
    ) -> None:
        self._connection, self._names, self._seeds, self._live = connection, names, seeds, live
        self._left: list[Any] = []  # the left side of the latest comparison that an assert made
        self._literals: frozenset[str] = frozenset()
        self.recording = False
        if not live:
            os.environ["MPLBACKEND"] = "Agg"  # a test may import pyplot
        self.builtins: dict[str, Any] = vars(builtins) | NOTEBOOK_BUILTINS
        for name in ("input", "print", "open"):  # a test may patch these
            self.builtins[name] = lambda *args, _name=name, **kwargs: getattr(builtins, _name)(
                *args, **kwargs
            )
        self.builtins |= {
            "issubclass": is_subclass,
            "eval": lambda source, *scopes: self._evaluate(source, "eval", scopes),
            "exec": lambda source, *scopes: self._evaluate(source, "exec", scopes),
            "__import__": self._import,
            "__type__": type_of,
            "__left__": self._note_left,
            "__patched__": self._patched,
        }

    def run(self, test: CellTest, budget: TimeBudget) -> Verdict:
        output, errors, value = io.StringIO(), io.StringIO(), None
        failure: BaseException | None = None
        connection = self._connection
        connection.begin_test(budget, None if self.recording else test.operations, output)
        body, last, self._literals = compiled(test.code)
        self._left.clear()
        try:
            with self._surroundings(budget), redirect_stdout(output), redirect_stderr(errors):
                try:
                    self._names.begin(test, self.builtins)
                    self._set_up(test)
                    exec(body, self._names)
                    value = eval(last, self._names) if last else None
                    if test.printed is not None and value is not None:
                        output.write(f"{value!r}\n")
                except (Exception, SystemExit) as error:
                    failure = error
                message = self._failure(test, failure) if failure else ""
                if not budget.stopped:
                    with suppress(Exception):
                        self._names.end()
        except Stopped as stopped:
            budget.stopped = budget.stopped or stopped
        if budget.stopped:  # a test's bare `except` may have caught it
            connection.end_process()
            return Verdict(share=0, error=Problem(budget.stopped.message), stopped=budget.stopped.status)
        printed, warned = output.getvalue(), bool(errors.getvalue())
        is_number = type(value) in (int, float) or (
            type(value) is not Proxy and isinstance(value, np.integer | np.floating)
        )
        number = float(value) if is_number and abs(value) < 1e300 else None  # type: ignore[arg-type]
        share = 0.0 if failure else 1.0
        if not failure and not self.recording:
            share, message = _judged(test, printed, errors.getvalue(), number)
        return Verdict(
            share=share,
            message="\n".join(filter(None, (test.message, message))) if share < 1 else "",
            error=self._students_error(failure),
            printed=printed,
            warned=warned,
            number=number,
            operations=frozenset(connection.used),
        )

    def _set_up(self, test: CellTest) -> None:
        for statement in test.setup:
            with suppress(Exception):  # then the test fails at the name, if it uses it
                exec(compiled(statement, "<given>")[0], self._names)
        for name, origin in test.imports.items():
            if name not in self._connection.ask("names"):
                raise NameError(f"name {name!r} is not defined")
            if self._connection.ask("origin", name) != origin:
                raise AssertionError(f"{name} is not what this question asks you to import")
        seed = self._seeds.generators or 0
        if not self._live:
            _SEEDERS["numpy"](seed)
            _SEEDERS["random"](seed)
        self._names.seeded.clear()
        self._names.start_forwarding()

    @contextmanager
    def _surroundings(self, budget: TimeBudget) -> Iterator[None]:
        """Adapt the few library functions that must know about the student's process, and undo all after."""
        with ExitStack() as undo:

            def patch(owner: Any, name: str, value: Any) -> None:
                undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)

            self._patch = patch
            undo.enter_context(warnings.catch_warnings(action="ignore"))
            undo.enter_context(np.printoptions())
            undo.enter_context(np.errstate(all="ignore"))
            for name in _INSPECTIONS.split():
                patch(inspect, name, self._inspecting(name, getattr(inspect, name)))
            if not self._live:
                patch(np.random, "seed", self._seeding("numpy"))
                patch(random, "seed", self._seeding("random"))
                undo.callback(sys.modules.__setitem__, "__main__", sys.modules["__main__"])
                sys.modules["__main__"] = MainModule(self._names)
                undo.enter_context(_time_limit(budget.seconds))
                _install_guard()
                _guarding.append(self._names)
                undo.callback(_guarding.clear)
            yield

    def _inspecting(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def adapted(value: Any, *args: Any, **kwargs: Any) -> Any:
            if type(value) is not Proxy:
                return function(value, *args, **kwargs)
            found = self._connection.run("inspect", name, value)
            return tuple(map(_known_class, found)) if name == "getmro" else found

        def _known_class(kind: Any) -> Any:
            return (
                (self._connection.classes_of(kind, itself=True)[0] or kind) if type(kind) is Proxy else kind
            )

        return adapted

    def _seeding(self, generator: str) -> Callable[..., None]:
        def seed(*args: Any, **kwargs: Any) -> None:
            _SEEDERS[generator](*args, **kwargs)
            _guarding[0].seeded.add(generator) if _guarding else None

        return seed

    def _evaluate(self, source: Any, mode: str, scopes: tuple[Any, ...]) -> Any:
        """Only the author's own text is run here. Any other may be the student's, and runs there."""
        if source in self._literals:
            caller = sys._getframe(2)
            return eval(
                compile(source.strip(), "<string>", mode), *(scopes or (caller.f_globals, caller.f_locals))
            )
        return self._connection.run("evaluate", source.strip(), mode)

    def _import(self, name: str, *args: Any, **kwargs: Any) -> Any:
        taken = args[2] if len(args) > 2 else ()
        if name.partition(".")[0] == "nose":
            tools = nose_tools()
            return tools if taken and name == "nose.tools" else SimpleNamespace(tools=tools)
        if name not in self._connection.students_modules:
            try:
                return builtins.__import__(name, *args, **kwargs)
            except ModuleNotFoundError as error:
                if error.name != name:
                    raise
        return self._connection.run("import", name)  # a module that the student writes

    def _note_left(self, value: Any) -> Any:
        self._left[:] = [value]
        return value

    def _patched(self, owner: Any) -> Any:
        return _ModulePatcher(owner, self) if type(owner) is ModuleType else owner

    def patch_module(self, module: ModuleType, name: str, value: Any) -> None:
        """A test that sets `np.sum = None` means to keep the student's code from using it."""
        if module is sys or module is builtins:
            self._patch(module, name, value)
        else:
            with suppress(Exception):
                self._connection.ask("patch", module.__name__, name, value)

    def _students_error(self, failure: BaseException | None) -> Problem | None:
        if type(failure) is NameError and failure.name in self._names.absent:
            return bounded(self._names.absent[failure.name])
        while failure:  # a test may catch the student's exception, and raise its own
            if isinstance(problem := vars(failure).get("problem"), Problem):
                return bounded(problem) if problem.place else None
            failure = failure.__context__
        return None

    def _failure(self, test: CellTest, error: BaseException) -> str:
        line, frame = 0, error.__traceback__
        while frame:
            line = frame.tb_lineno if frame.tb_frame.f_code.co_filename == _FILE else line
            frame = frame.tb_next
        problem = self._students_error(error)
        reason = (
            problem.message
            if problem and (vars(error).get("problem") or type(error) is NameError)
            else describe(error)
        )
        if reason == "AssertionError":
            reason = "This is not so."
            with suppress(Exception):
                statement = test.code.split("\n")[line - 1].lstrip()
                if self._left and statement.startswith("assert") and self._left_line(test.code, line):
                    reason = (
                        f"This is not so: its left side is {as_printed(repr(self._left[0]))[:_LONGEST_SHOWN]}"
                    )
        return f"{_quoted(test.code, line)}\n{reason}"

    @staticmethod
    def _left_line(code: str, line: int) -> bool:
        asserts = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Assert))
        return any(node.lineno == line and isinstance(node.test, ast.Compare) for node in asserts)


class _ModulePatcher:
    def __init__(self, module: ModuleType, runner: TestRunner) -> None:
        vars(self).update(module=module, runner=runner)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)["runner"].patch_module(vars(self)["module"], name, value)

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)


_SEEDERS: Mapping[str, Callable[..., None]] = {"numpy": np.random.seed, "random": random.seed}


class _Rewriter(ast.NodeTransformer):
    """Sends three things that no namespace can see through the runner's built-ins."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and node.func.id == "type" and len(node.args) == 1:
            node.func.id = "__type__"
        return self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        if isinstance(node.test, ast.Compare):
            node.test.left = _called("__left__", node.test.left)
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            node.value = _called("__patched__", node.value)
        return self.generic_visit(node)


def _called(name: str, argument: ast.expr) -> ast.expr:
    return ast.copy_location(
        ast.Call(ast.copy_location(ast.Name(name, ast.Load()), argument), [argument], []), argument
    )


@lru_cache(maxsize=4096)
def compiled(code: str, file: str = _FILE) -> tuple[CodeType, CodeType | None, frozenset[str]]:
    """Its statements; its last expression, if Jupyter would show that; and its string literals."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(code)
        literals = frozenset(
            node.value
            for node in ast.walk(tree)
            if isinstance(node, ast.Constant) and type(node.value) is str
        )
        tree, last = _Rewriter().visit(tree), None
        if tree.body and isinstance(tree.body[-1], ast.Expr):
            end = tree.body[-1]
            if (
                not code.split("\n")[(end.end_lineno or 1) - 1]
                .encode()[end.end_col_offset :]
                .lstrip()
                .startswith(b";")
            ):
                last = compile(
                    ast.Expression(tree.body.pop().value), file, "eval", dont_inherit=True, optimize=0
                )
        return compile(tree, file, "exec", dont_inherit=True, optimize=0), last, literals


def _judged(test: CellTest, printed: str, errors: str, number: float | None) -> tuple[float, str]:
    """The share and the message of a test that raised nothing."""
    code = _quoted(test.code, len(test.code.rstrip().split("\n")))
    if test.printed is not None and not prints_alike(printed, test.printed):
        expected, got = (as_printed(text)[:_LONGEST_SHOWN] or "nothing" for text in (test.printed, printed))
        gap = "\n " if "\n" in expected + got else ""
        return 0, f"{code}\nIt should give:{gap} {_indented(expected)}\nIt gives:{gap} {_indented(got)}"
    if errors and not test.warns:
        return 0, f"{code}\n{errors.strip()[:_LONGEST_SHOWN]}"
    if test.partial and number is not None and number >= 0 and not math.isclose(number, test.points):
        return (
            number / test.points if number < test.points else 0,
            f"It gives {number:g} of its {test.points:g} points.",
        )
    return 1, ""


def _indented(text: str) -> str:
    return text.replace("\n", "\n  ")


def _quoted(code: str, line: int) -> str:
    """A short test in full, down to this line, since its comments are hints. Of a long one, that line."""
    lines = [text for text in code.split("\n")[:line] if text.strip()]
    return "\n".join(f"  {text}" for text in (lines if len(lines) <= _MOST_LINES_SHOWN else lines[-1:]))


def as_printed(text: str) -> str:
    """Printed text as NumPy 1 would have it: `True` for `np.True_`, and `0.5` for `np.float64(0.5)`."""
    return "\n".join(
        map(str.rstrip, _NUMPY_SCALAR.sub(r"\1", _NUMPY_TRUTH.sub(r"\1", text)).split("\n"))
    ).strip("\n")


def prints_alike(one: str, other: str) -> bool:
    def rounded(text: str) -> str:
        return _LONG_FLOAT.sub(
            lambda match: (
                repr(float(f"{float(match[0]):.{_DIGITS}g}")) if len(match[0]) > _DIGITS else match[0]
            ),
            as_printed(text),
        )

    return rounded(one) == rounded(other)


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Stops the test's own work, which an answer can make endless, as in `range(answer)`."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(*_: object) -> None:
        raise Stopped("timeout", f"With your answer, the test ran past the time limit of {seconds:g} s.")

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 0.1)  # again and again, for a test with a bare `except`
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@cache
def _install_guard() -> None:
    """Unpickling a student's file, or handing it to a program, would run their code in the grader."""

    def guard(event: str, _: object) -> None:
        if event in _UNSAFE_EVENTS and _guarding and _guarding[0].has_students_files:
            raise PermissionError("a test cannot unpickle or run a file that the student's code wrote")

    sys.addaudithook(guard)


@cache
def nose_tools() -> ModuleType:
    """nose no longer installs, and its assertions were those of unittest."""
    import unittest

    case, tools = unittest.TestCase(), ModuleType("nose.tools")
    for name in dir(case):
        if name.startswith("assert") and "_" not in name:
            setattr(
                tools, re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name), getattr(case, name)
            )
    for name in ("equal", "not_equal", "almost_equal", "not_almost_equal"):
        setattr(tools, f"assert_{name}s", getattr(tools, f"assert_{name}"))
    vars(tools).update(eq_=case.assertEqual, ok_=case.assertTrue)
    return tools
