"""Runs a program's copy on public cases within a budget, and measures how near its answers come."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np

from grader.pinpoint.compiler import Compiler
from grader.pinpoint.guards import Guards, OverrunError
from grader.pinpoint.intermediates import Intermediates
from grader.pinpoint.program import COPY, Program
from grader.values.tensors import as_numpy

RAISED: Any = object()  # in place of an answer
MOST_STEPS = 200_000  # on one case
_CONTAINERS = (list, tuple, dict, set)


class RunnableCases(Protocol):
    """An exercise's public cases, by number."""

    @property
    def sizes(self) -> Sequence[int]:
        """Roughly how much work each case asks for."""

    def steps(self, case: int) -> int:
        """What it costs to make the arguments and compare the answer."""

    def arguments(self, case: int) -> Sequence[Any]:
        """A fresh copy."""

    def call(self, target: Any, arguments: Sequence[Any]) -> Any: ...

    def accepts(self, case: int, answer: Any, arguments: Sequence[Any]) -> bool:
        """Whether the answer is right, and the arguments are as the call had to leave them."""

    def expected(self, case: int) -> Any:
        """The reference's answer."""

    @property
    def intermediates(self) -> Mapping[int, Sequence[bytes]]:
        """For the *traced* cases, which are a few small ones, the streams of the reference's values."""


class OutOfStepsError(Exception):
    """The search has spent its whole budget."""


class Error(NamedTuple):
    """An exception, with the last line of the student's that it went through."""

    kind: type
    text: str
    label: str  # that of the line's `CopiedFunction`
    line: int


class Runner:
    """Runs whatever its `compiler` has installed. `left` is what remains of the budget."""

    def __init__(self, program: Program, cases: RunnableCases, budget: int) -> None:
        self.guards, self.left = Guards(), budget
        self.guards.measure_depth_from_here()
        self.compiler = Compiler(program, self.guards)
        self.program, self.cases = program, cases
        self.by_size = sorted(range(len(cases.sizes)), key=cases.sizes.__getitem__)
        self.steps = 0  # of the latest run
        self.error: Error | None = None  # of the latest run that raised
        self._intermediates: dict[int, Intermediates] = {}

    @property
    def has_overrun(self) -> bool:
        """Whether a guard ended the latest run."""
        return self.guards.left < 0

    def first_limit(self, case: int) -> int:
        """The steps that code may take on a case before anything is known of it."""
        return min(MOST_STEPS // 20 + 100 * self.cases.sizes[case], MOST_STEPS // 2)

    def intermediates(self, case: int) -> Intermediates | None:
        if case not in self._intermediates and case in self.cases.intermediates:
            self._intermediates[case] = Intermediates(self.cases.intermediates[case])
        return self._intermediates.get(case)

    @contextmanager
    def apart(self, budget: int) -> Iterator[None]:
        """Spend from another budget, and afterwards put back the code that is installed now."""
        left, self.left = self.left, budget
        try:
            with self.compiler.aside():
                yield
        finally:
            self.left = left

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise OutOfStepsError

    def run(self, case: int, limit: int) -> tuple[bool, Any]:
        """Whether the installed code passes the case in so many steps, and its answer."""
        program, cases, guards = self.program, self.cases, self.guards
        self.spend(program.reset_steps + cases.steps(case))
        guards.left = limit
        try:
            program.reset()
            arguments = cases.arguments(case)
            answer = cases.call(program.target, arguments)
            for value in (answer, *arguments):
                if type(value) in _CONTAINERS:
                    guards.weigh_deeply(value)
            guards.step(0)  # a bare `except` may have swallowed the overrun
            return cases.accepts(case, answer, arguments), answer
        except (Exception, OverrunError) as error:
            self.error = _described(error)
            return False, RAISED
        finally:
            self.steps = limit - max(guards.left, 0)
            self.left -= self.steps


def _described(error: BaseException) -> Error:
    label, line, entry = "", 0, error.__traceback__
    while entry:
        if (filename := entry.tb_frame.f_code.co_filename).startswith(COPY):
            label, line = filename, entry.tb_lineno
        entry = entry.tb_next
    text = error.args[0] if error.args else ""
    return Error(type(error), text if type(text) is str else "", label, line)


def spread(cases: list[int], count: int) -> list[int]:
    """So many of these, from the first to one near the end."""
    if len(cases) <= count:
        return cases
    return [cases[at * len(cases) * 9 // (10 * count)] for at in range(count)]


def is_plain(arguments: Sequence[Any]) -> bool:
    """Whether it has many zeros, ones or equal numbers, which make different formulas agree."""
    _, numbers = layout_and_numbers(list(arguments))
    return len({abs(number) for number in numbers} - {0, 1}) < 0.7 * len(numbers)


def layout_and_numbers(answer: Any) -> tuple[Any, list[float]]:
    """An answer's shape, with any text in it, and its numbers in order."""
    numbers: list[float] = []

    def visit(value: Any) -> Any:
        if isinstance(value, np.timedelta64):  # NumPy counts it as an integer, but it makes no float
            return str(value)
        if isinstance(value, float | int | np.floating | np.integer | np.bool_):
            numbers.append(float(value))
            return ()
        if type(value) is np.ndarray and value.dtype.kind in "fiub":
            numbers.extend(value.ravel().tolist())
            return value.shape
        if isinstance(value, list | tuple):
            parts = tuple(map(visit, value))
            alike = parts and type(parts[0]) is tuple and parts.count(parts[0]) == len(parts)
            return (len(parts), *parts[0]) if alike else (0,) if not parts else ("parts", *parts)
        if isinstance(value, dict):
            return ("keys", *((str(key), visit(value[key])) for key in sorted(value, key=str)))
        return value if isinstance(value, str) else type(value).__name__

    try:
        return visit(as_numpy(answer)), numbers
    except (OverflowError, RecursionError):
        return None, []
