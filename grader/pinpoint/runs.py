"""Runs a program's copy on public cases within a budget, and measures how near its answers come."""

import ast
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from grader.pinpoint.changes import UNSEEN
from grader.pinpoint.compiler import Observation
from grader.pinpoint.guards import Guards, OverrunError
from grader.pinpoint.program import Program
from grader.values.tensors import as_numpy, tensor_parts

RAISED: Any = object()  # in place of an answer
MOST_STEPS = 200_000  # on one case
_STEPS_A_RUN = 60  # to make the arguments and compare the answer
_MOST_ENTRIES = 400  # of a value that is compared with the reference's
_MOST_PASSES = 1000
_CONTAINERS = (list, tuple, dict, set)


class Cases(Protocol):
    """An exercise's public cases, by number."""

    @property
    def sizes(self) -> Sequence[int]:
        """What `size_of` gives for each case's arguments."""

    @property
    def steps(self) -> int:
        """What comparing an answer costs, beyond the usual."""

    def arguments(self, case: int) -> Sequence[Any]:
        """A fresh copy."""

    def call(self, target: Any, arguments: Sequence[Any]) -> Any: ...

    def accepts(self, case: int, answer: Any, arguments: Sequence[Any]) -> bool:
        """Whether the answer is right, and the arguments are as the call had to leave them."""

    def expected(self, case: int) -> Any:
        """The reference's answer."""

    @property
    def intermediates(self) -> Mapping[int, Sequence[float]]:
        """For a few cases, what `numbers_seen` gives for the reference."""


class OutOfStepsError(Exception):
    """The search has spent its whole budget."""


class Runner:
    def __init__(self, program: Program, cases: Cases, budget: int) -> None:
        self.guards, self.left = Guards(), budget
        self.steps = 0  # of the latest run
        self.error: tuple[type, str] | None = None  # what the latest run that raised did raise
        self._program, self._cases = program, cases

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise OutOfStepsError

    def run(self, case: int, limit: int) -> tuple[bool, Any]:
        """Whether the installed code passes the case in so many steps, and its answer."""
        program, cases, guards = self._program, self._cases, self.guards
        self.spend(_STEPS_A_RUN + program.reset_steps + cases.steps)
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
            text = error.args[0] if error.args else ""
            self.error = type(error), text if type(text) is str else ""
            return False, RAISED
        finally:
            self.steps = limit - max(guards.left, 0)
            self.left -= self.steps


def size_of(arguments: Sequence[Any]) -> int:
    """Roughly how much work an input asks for. An integer may be a number of passes."""
    return sum(min(abs(one), _MOST_PASSES) if type(one) is int else _entries(one) for one in arguments)


def _entries(value: Any) -> int:
    if isinstance(value, list | tuple | set | dict):
        return 1 + sum(map(_entries, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str) else math.prod(getattr(value, "shape", ()))


def layout_and_numbers(answer: Any) -> tuple[Any, list[float]]:
    """An answer's shape, with any text in it, and its numbers in order."""
    numbers: list[float] = []

    def visit(value: Any) -> Any:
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


def numbers_seen(seen: Mapping[ast.AST, Observation]) -> Iterator[tuple[ast.AST, frozenset[float]]]:
    """The numbers in each expression's first and last values, to five figures, but for small whole ones."""
    for node, observation in seen.items():
        if type(node) not in (ast.Name, ast.Constant) and observation.value is not UNSEEN:
            for value in {id(value): value for value in (observation.value, observation.last)}.values():
                if parts := tensor_parts(value):
                    value = parts.content
                if isinstance(value, float | np.floating):
                    entries = [float(value)]
                elif type(value) is np.ndarray and value.dtype.kind == "f" and value.size <= _MOST_ENTRIES:
                    entries = value.ravel().tolist()
                else:
                    continue
                rounded = {float(f"{entry:.4e}") for entry in entries if 1e-9 < abs(entry) < 1e30}
                if rounded := rounded - {1.0, -1.0, 2.0}:
                    yield node, frozenset(rounded)
