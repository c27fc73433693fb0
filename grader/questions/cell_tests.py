"""The question that an author's test cells ask. They run in the grader, on names from the student's state."""

import io
import math
import random
import re
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout, suppress
from typing import Any

import numpy as np
from msgspec import Struct

from grader.execution.connection import problem_of
from grader.execution.handles import Handle
from grader.execution.limits import Stopped, TimeBudget
from grader.grading.run import bounded
from grader.loading.problems import describe
from grader.model.notebook import CellTest
from grader.model.submission import Problem
from grader.questions.cell_environment import TEST_FILE, CellEnvironment, compiled
from grader.questions.student_names import NotebookConnection, StudentNames

_NUMPY_SCALAR = re.compile(
    r"\b(?:np|numpy)\.(?:(?:u?int|float|complex)\d+|str_|bytes_|bool_?)\(((?:'[^'\n]*'|[^()\n])*)\)"
)
_NUMPY_TRUTH = re.compile(r"\b(?:np|numpy)\.(True|False)_")
_FLOAT = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")
_DIGITS = 12  # that a printed float must have right; the rest depend on the order of its sums
_LONGEST_SHOWN = 600
_MOST_LINES_SHOWN = 12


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


class CellTestRunner:
    """Runs the tests of one notebook on one student's state.

    With `recording`, the state is the reference's: a test may do anything to it, and fails only by raising.
    """

    def __init__(
        self,
        connection: NotebookConnection,
        names: StudentNames,
        environment: CellEnvironment,
        *,
        seed: int,
        recording: bool,
        live: bool,
    ) -> None:
        self._connection, self._names, self._environment = connection, names, environment
        self._seed, self._recording, self._live = seed, recording, live

    def run(self, test: CellTest, budget: TimeBudget) -> Verdict:
        output, errors = io.StringIO(), io.StringIO()
        self._connection.begin_test(budget, None if self._recording else test.operations, output)
        try:
            with (
                self._environment.around(compiled(test.code)),
                nullcontext() if self._live else _time_limit(budget.seconds),
                redirect_stdout(output),
                redirect_stderr(errors),
            ):
                value, failure = self._execute(test, output)
                message = self._why(test, failure) if failure else ""
                if not budget.stopped:
                    with suppress(Exception):
                        self._names.end()
        except Stopped as stopped:
            budget.stopped = budget.stopped or stopped
        if budget.stopped:  # a test's bare `except` may have caught it
            self._connection.session.close()
            return Verdict(share=0, error=Problem(budget.stopped.message), stopped=budget.stopped.status)
        share, number = 0.0 if failure else 1.0, _as_number(value)
        if not failure and not self._recording:
            share, message = _judged(test, output.getvalue(), errors.getvalue(), number)
        return Verdict(
            share=share,
            message="\n".join(filter(None, (test.message, message))) if share < 1 else "",
            error=self._students_error(failure),
            printed=output.getvalue(),
            warned=bool(errors.getvalue()),
            number=number,
            operations=frozenset(self._connection.used),
        )

    def _execute(self, test: CellTest, output: io.StringIO) -> tuple[Any, BaseException | None]:
        """The value of the test's last expression, or what it raised."""
        cell = compiled(test.code)
        try:
            self._set_up(test)
            exec(cell.statements, self._names)
            value = eval(cell.last, self._names) if cell.last else None
            if test.printed is not None and value is not None:
                output.write(f"{value!r}\n")
        except (Exception, SystemExit) as error:
            return None, error
        return value, None

    def _set_up(self, test: CellTest) -> None:
        self._names.begin(test, self._environment.builtins)
        for statement in test.setup:
            with suppress(Exception):  # then the test fails at the name, if it uses it
                exec(compiled(statement, "<given>").statements, self._names)
        for name, origin in test.imports.items():
            if name not in self._connection.ask("names"):
                raise NameError(f"name {name!r} is not defined")
            if self._connection.ask("origin", name) != origin:
                raise AssertionError(f"{name} is not what this question asks you to import")
        if not self._live:  # after the imports, which may draw numbers the first time
            random.seed(self._seed)
            np.random.seed(self._seed)
        self._names.start_forwarding()

    def _students_error(self, failure: BaseException | None) -> Problem | None:
        if type(failure) is NameError and failure.name in self._names.absent:
            return bounded(self._names.absent[failure.name])
        while failure:  # a test may catch the student's exception, and raise its own
            if problem := problem_of(failure):
                return bounded(problem) if problem.place else None
            failure = failure.__context__
        return None

    def _why(self, test: CellTest, failure: BaseException) -> str:
        """The test down to the line that failed, and the reason."""
        frames = traceback.walk_tb(failure.__traceback__)
        line = [0, *(number for frame, number in frames if frame.f_code.co_filename == TEST_FILE)][-1]
        problem = self._students_error(failure)
        is_students = problem_of(failure) or type(failure) is NameError
        reason = problem.message if problem and is_students else describe(failure)
        if reason == "AssertionError":
            reason = "This is not so."
            with suppress(Exception):  # it may be no comparison, and the repr may be the student's
                side, value = self._environment.sides[line]
                reason = f"This is not so: its {side} side is {as_printed(repr(value))[:_LONGEST_SHOWN]}"
        return f"{_quoted(test.code, line)}\n{reason}"


def _as_number(value: Any) -> float | None:
    is_number = type(value) not in (Handle, bool) and isinstance(
        value, int | float | np.integer | np.floating
    )
    return float(value) if is_number and abs(value) < 1e300 else None


def _judged(test: CellTest, printed: str, errors: str, number: float | None) -> tuple[float, str]:
    """The share and the message of a test that raised nothing."""
    code = _quoted(test.code)
    if test.printed is not None and not prints_alike(printed, test.printed):
        texts = [as_printed(text)[:_LONGEST_SHOWN] or "nothing" for text in (test.printed, printed)]
        gap = "\n  " if "\n" in "".join(texts) else " "
        expected, got = (gap + text.replace("\n", "\n  ") for text in texts)
        return 0, f"{code}\nIt should give:{expected}\nIt gives:{got}"
    if errors and not test.warns:
        return 0, f"{code}\n{errors.strip()[:_LONGEST_SHOWN]}"
    if test.partial and number is not None and number >= 0 and not math.isclose(number, test.points):
        share = number / test.points if number < test.points else 0  # nbgrader refuses a larger one
        return share, f"It gives {number:g} of its {test.points:g} points."
    return 1, ""


def _quoted(code: str, last_line: int | None = None) -> str:
    """A short test in full, down to this line, since its comments are hints. Of a long one, that line."""
    lines = [text for text in code.split("\n")[:last_line] if text.strip()]
    return "\n".join(f"  {text}" for text in (lines if len(lines) <= _MOST_LINES_SHOWN else lines[-1:]))


def as_printed(text: str) -> str:
    """Printed text as NumPy 1 would have it: `True` for `np.True_`, and `0.5` for `np.float64(0.5)`."""
    text = _NUMPY_SCALAR.sub(r"\1", _NUMPY_TRUTH.sub(r"\1", text))
    return "\n".join(line.rstrip() for line in text.split("\n")).strip("\n")


def prints_alike(one: str, other: str) -> bool:
    return _FLOAT.sub(_rounded, as_printed(one)) == _FLOAT.sub(_rounded, as_printed(other))


def _rounded(number: re.Match[str]) -> str:
    return repr(float(f"{float(number[0]):.{_DIGITS}g}")) if len(number[0]) > _DIGITS else number[0]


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
