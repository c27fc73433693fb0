"""What the changed copies of the reference call, in the process that runs them."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from itertools import islice
from time import process_time
from typing import Any

import numpy as np

from grader.values.outline import outline_of
from grader.values.tree import from_wire, to_wire


class LoopGuard:
    """Ends a mutant's loops from the inside, which is far cheaper than killing its process."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._started: float | None = None

    def check(self) -> None:
        now = process_time()
        self._started = self._started or now
        if now - self._started > self._seconds:
            raise TimeoutError("it runs far longer than the reference")


def capped(items: Iterable[Any], most: int) -> Iterator[Any]:
    return islice(items, most)


def cut(value: Any, most: int) -> Any:
    """The first few items of a sequence, an array or a table."""
    is_sequence = isinstance(value, list | str) or bool(getattr(value, "shape", ()))
    return value[:most] if is_sequence and len(value) > most else value


def until_settled(steps: Iterable[Any], state: Callable[[], Any], least_change: float) -> Iterator[Any]:
    """The steps of a loop, up to the first that hardly changes its variables."""
    before = None
    for step in steps:
        yield step
        now = to_wire([state()]).vector()
        is_alike = before is not None and before.shape == now.shape
        if is_alike and np.abs(now - before).max(initial=0) < least_change:
            return
        before = now


def constant(function: Callable[..., Any], number: float) -> Callable[..., Any]:
    """A function that gives answers of the right form, with this number throughout."""

    def answer(*args: Any, **kwargs: Any) -> Any:
        wire = to_wire([function(*map(_copy_of_data, args), **kwargs)])
        outline = outline_of(wire)
        if outline.exact or outline.foreign:
            return number
        return from_wire(wire.with_vector(np.full(outline.size, number)))[0]

    return answer


def _copy_of_data(argument: Any) -> Any:
    """So that a constant answer does no work in place."""
    is_data = isinstance(argument, list | dict | set) or hasattr(argument, "shape")
    return deepcopy(argument) if is_data else argument
