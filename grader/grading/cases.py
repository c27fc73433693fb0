"""A set of stored cases, made ready once to be sent and compared for student after student."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from grader.execution.arguments import Arguments, pack_stored, size_of
from grader.model.case_files import StoredCases
from grader.values.comparison import targets_of
from grader.values.outline import Node, Record, item_of, length_of, outline_of
from grader.values.tolerance import tolerance_for, tolerances
from grader.values.tree import Wire, from_wire, to_wire


class Cases:
    """`numbers` holds the entries of every expected answer, end to end, and `tolerance` the room for each.

    The *parts* of an answer are the values of a returned tuple or dict, where the exercise names them.
    """

    def __init__(self, stored: StoredCases, part_names: Sequence[str]) -> None:
        self.stored = stored
        self.part_names = part_names
        self.outline = outline_of(stored.expected)
        self.vector = stored.expected.vector()
        self.numbers = targets_of(self.vector)
        widening = np.frombuffer(stored.widening) if stored.widening else 0
        self.tolerance = tolerances(self.outline, self.vector, stored.rtol, stored.atol, widening)
        self._narrowing = np.frombuffer(stored.narrowing) if stored.narrowing else None
        if self._narrowing is not None:
            self.tolerance -= self._narrowing
        self.case_of = self.outline.owners

    def __len__(self) -> int:
        return len(self.outline.nodes)

    @cached_property
    def arguments(self) -> list[Arguments]:
        return from_wire(self.stored.arguments)

    @cached_property
    def expected(self) -> list[Any]:
        return from_wire(self.stored.expected)

    @cached_property
    def packed(self) -> bytes:
        return pack_stored(self.stored.arguments)

    def subset(self, cases: Sequence[int]) -> "Cases":
        """Some of the cases, with their tolerances and without their twins."""
        arguments, expected = (
            to_wire(values[case] for case in cases) for values in (self.arguments, self.expected)
        )
        stored = StoredCases(arguments, expected, widening=self.tolerance[self.entries(cases)].tobytes())
        return Cases(stored, self.part_names)

    @cached_property
    def one_by_one(self) -> tuple[list[Wire], list[bytes], list[int]]:
        """Each case's expected answer, the tolerances of its entries, and its size."""
        tolerances = [self.tolerance[node.start : node.stop].tobytes() for node in self.outline.nodes]
        return [to_wire([answer]) for answer in self.expected], tolerances, list(map(size_of, self.arguments))

    def close(self, numbers: np.ndarray) -> np.ndarray:
        """Which of these lined-up numbers are within tolerance. NaN never is."""
        tolerance = self.tolerance
        if self._narrowing is not None:
            tolerance = tolerance_for(numbers, tolerance, self._narrowing)
        return np.abs(numbers - self.numbers) <= tolerance  # type: ignore[no-any-return]

    def entries(self, cases: Iterable[int]) -> np.ndarray:
        nodes = (self.outline.nodes[case] for case in cases)
        return np.array([entry for node in nodes for entry in range(node.start, node.stop)], int)

    @cached_property
    def parts(self) -> list[list[Node]]:
        """For each case, the parts of its answer."""
        return [parts_of(node, self.part_names) or [node] for node in self.outline.nodes]

    @cached_property
    def ends(self) -> np.ndarray:
        """The first and last entries of each part of each answer."""
        _, index, size = self.layout
        return np.flatnonzero((index == 0) | (index == size - 1))

    @cached_property
    def layout(self) -> np.ndarray:
        """Three rows: each entry's part, its index in that part, and the part's size."""
        layout = np.zeros((3, self.outline.size), int)
        for parts in self.parts:
            for part, node in enumerate(parts):
                size = node.stop - node.start
                layout[0::2, node.start : node.stop] = [[part], [size]]
                layout[1, node.start : node.stop] = range(size)
        return layout


def split_answer(answer: Any, names: Sequence[str]) -> list[Any]:
    """A value's parts in the order of their names. Raises an exception if it has other parts."""
    if not names:
        return [answer]
    if len(answer) != len(names):
        raise ValueError("it has another number of parts")
    return [answer[name] for name in names] if isinstance(answer, dict) else list(answer)


def parts_of(answer: Node, names: Sequence[str]) -> list[Node] | None:
    """An answer's parts in the order of their names, or None if it has other parts."""
    if not names:
        return [answer]
    if isinstance(answer, Record):
        return [answer.fields[name] for name in names] if answer.fields.keys() == set(names) else None
    return [item_of(answer, part) for part in range(len(names))] if length_of(answer) == len(names) else None
