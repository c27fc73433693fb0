"""Outlines: forms without the differences of type that do not matter to a comparison.

A list of lists and a two-dimensional array have the same outline, and so have a frame and a dict of its
columns. An outline is made of nodes, which say where in the vector their entries lie.
"""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache

import numpy as np
from msgspec import Struct

from grader.values.tree import (
    EXACT_FLOATS,
    NOT_A_TIME,
    RAISED,
    Adapted,
    Foreign,
    Form,
    Items,
    Leaf,
    Pairs,
    Wire,
    exact_entry,
    read_forms,
)

Shapes = tuple[tuple[int, ...], ...]

_LARGE_FORMS = 20_000  # bytes
ATTOSECONDS = {
    "W": 604_800 * 10**18, "D": 86_400 * 10**18, "h": 3_600 * 10**18, "m": 60 * 10**18, "s": 10**18,
    "ms": 10**15, "us": 10**12, "ns": 10**9, "ps": 10**6, "fs": 10**3, "as": 1,
}  # fmt: skip


class Node(Struct, frozen=True):
    """A value, or a part of one, whose entries are those from `start` up to `stop`."""

    start: int
    stop: int


class Grid(Node, frozen=True):
    """Entries in a regular shape. A single one has the shape ()."""

    shape: tuple[int, ...]


class Row(Node, frozen=True):
    """A sequence of unlike things, such as a number and an array."""

    items: tuple[Node, ...]


class Record(Node, frozen=True):
    """A dict, or a frame."""

    fields: dict[Hashable, Node]


class Column(Node, frozen=True):
    """A series, or one column of a frame."""

    content: Node
    labels: tuple[Hashable, ...] | None  # None if the rows are simply numbered from 0
    numbered: bool  # whether the labels are only the numbers that the rows once had


class Members(Node, frozen=True):
    """A set."""

    content: Node


class Other(Node, frozen=True):
    """Something that is not data, or a call that raised."""

    description: str


class Exact(Struct, frozen=True):
    """An entry that is compared exactly.

    A date or duration is in attoseconds, so its unit does not matter.
    """

    kind: str  # as in `Leaf.kind`
    value: Hashable


NONE = Exact("N", None)


class Outline:
    """The outlines of a list of values. Raises one of `tree.MALFORMED` if the forms make no sense."""

    def __init__(self, forms: bytes) -> None:
        self.size = 0
        self.exact: dict[int, Exact] = {}  # by position in the vector
        self._leaves: list[tuple[Leaf, int]] = []
        found = read_forms(forms)
        self.raised = [number for number, form in enumerate(found) if form == RAISED]
        self.foreign: list[str] = []  # a description of each thing that is not data
        self.nodes = [self._node(form) for form in found]

    @cached_property
    def kinds(self) -> np.ndarray:
        """Each entry's `Leaf.kind`."""
        return self._for_each_entry(np.array([leaf.kind for leaf, _ in self._leaves], "U1"))

    @cached_property
    def precisions(self) -> np.ndarray:
        """The relative spacing of each entry's type of float, or 0 for an entry that is no float."""
        dtypes = [leaf.dtype if leaf.kind in "fc" else None for leaf, _ in self._leaves]
        return self._for_each_entry(
            np.array([np.finfo(dtype).eps if dtype else 0 for dtype in dtypes], float)
        )

    @cached_property
    def shapes(self) -> Shapes:
        """Those of its arrays."""
        return tuple(leaf.shape for leaf, _ in self._leaves if leaf.holder == "array")

    @cached_property
    def owners(self) -> np.ndarray:
        """For each entry, the number of the value that it belongs to."""
        return np.repeat(np.arange(len(self.nodes)), [node.stop - node.start for node in self.nodes] or 0)

    def largest_nearby(self, sizes: np.ndarray) -> np.ndarray:
        """For each entry, the largest of `sizes` among the entries of its own array."""
        ends = np.cumsum([size for _, size in self._leaves], dtype=int)
        return self._for_each_entry(np.array([one.max(initial=0) for one in np.split(sizes, ends)[:-1]]))

    def _for_each_entry(self, of_leaves: np.ndarray) -> np.ndarray:
        return np.repeat(of_leaves, np.array([size for _, size in self._leaves], int))

    def _node(self, form: Form) -> Node:
        start = self.size
        match form:
            case Leaf():
                self._add_leaf(form)
                return Grid(start, self.size, form.shape)
            case Items():
                sequence = _sequence(start, [self._node(item) for item in form.items])
                return Members(start, self.size, sequence) if "set" in form.type else sequence
            case Pairs():
                fields = dict(zip(_constants(form.keys), map(self._node, form.values), strict=True))
                if len(fields) < len(form.values):  # keys that differ only by rounding, or several NaNs
                    return Other(start, self.size, "a dict with keys that cannot be told apart")
                return Record(start, self.size, fields)
            case Adapted():
                return self._adapted(form)
            case Foreign():
                self.foreign.append(form.description[:100])
                return Other(start, start, form.description[:100])

    def _adapted(self, form: Adapted) -> Node:
        content = self._node(form.content)
        if form.labels is None and not form.numbered:
            return content
        (labels,) = _constants(form.labels) if form.labels else (None,)

        def column(node: Node) -> Node:
            if labels is not None and not (isinstance(labels, tuple) and len(labels) == length_of(node)):
                return node if isinstance(node, Other) else Other(node.start, node.stop, "a damaged table")
            return Column(node.start, node.stop, node, labels, form.numbered)

        if isinstance(content, Record):
            return Record(
                content.start, content.stop, {key: column(one) for key, one in content.fields.items()}
            )
        return column(content)

    def _add_leaf(self, leaf: Leaf) -> None:
        kind, size = leaf.kind, math.prod(leaf.shape)
        if kind == "N":
            self.exact.update(dict.fromkeys(range(self.size, self.size + size), NONE))
        elif kind in "Mm":
            self.exact.update((self.size + at, time) for at, time in enumerate(_times(leaf)) if time)
        elif leaf.exact is not None:
            for position, item in enumerate(leaf.exact, self.size):
                value = exact_entry(kind, item)
                if not isinstance(value, int):
                    self.exact[position] = Exact(kind, value)
                elif abs(value) >= EXACT_FLOATS:
                    self.exact[position] = Exact("i", value)
        self._leaves.append((leaf, size))
        self.size += size


# A class's answers come in very few forms.
_small_outline = lru_cache(maxsize=2048)(Outline)
_large_outline = lru_cache(maxsize=8)(Outline)


def outline_of(wire: Wire) -> Outline:
    outline = (_small_outline if len(wire.forms) < _LARGE_FORMS else _large_outline)(wire.forms)
    if outline.size * (16 if wire.is_complex else 8) != len(wire.entries):
        raise ValueError("the forms do not match the entries")
    return outline


def length_of(node: Node) -> int | None:
    """A sequence's length, or None for anything else."""
    if isinstance(node, Column):
        return length_of(node.content)
    if isinstance(node, Grid) and node.shape:
        return node.shape[0]
    return len(node.items) if isinstance(node, Row) else None


def item_of(node: Node, index: int) -> Node:
    """An item of a node that has a `length_of`."""
    if isinstance(node, Column):
        return item_of(node.content, index)
    if isinstance(node, Row):
        return node.items[index]
    assert isinstance(node, Grid)
    size = math.prod(node.shape[1:])
    return Grid(node.start + index * size, node.start + (index + 1) * size, node.shape[1:])


def _sequence(start: int, items: Sequence[Node]) -> Node:
    stop = items[-1].stop if items else start
    shapes = {item.shape if isinstance(item, Grid) else None for item in items} or {()}
    if len(shapes) == 1 and (shape := shapes.pop()) is not None:
        return Grid(start, stop, (len(items), *shape))
    return Row(start, stop, tuple(items))


def _times(leaf: Leaf) -> list[Exact | None]:
    """None stands for NaT, which is compared as NaN is."""
    counts = [int(count) for count in leaf.exact or ()]
    unit, multiple = np.datetime_data(leaf.dtype)
    if unit in "YM" and leaf.kind == "M":
        counts = np.array(counts, np.int64).astype(leaf.dtype).astype("M8[D]").astype(np.int64).tolist()
        unit, multiple = "D", 1
    # A duration in months has no length in seconds.
    kind = leaf.kind if unit in ATTOSECONDS else "months"
    scale = multiple * ATTOSECONDS.get(unit, 12 if unit == "Y" else 1)
    return [None if count == NOT_A_TIME else Exact(kind, count * scale) for count in counts]


def _constants(wire: Wire) -> list[Hashable]:
    """Keys or labels, in a form in which equal values are equal, whatever their types."""
    outline, numbers = outline_of(wire), wire.vector().tolist()

    def entry(position: int) -> Hashable:
        if exact := outline.exact.get(position):
            return exact.value if exact.kind in "UiN" else exact
        number = numbers[position]
        if number != number:
            return Exact("X", "NaN")
        if number.imag:
            return complex(number)
        return int(number.real) if number.real.is_integer() else float(f"{number.real:.12g}")

    def constant(node: Node) -> Hashable:
        if isinstance(node, Grid) and len(node.shape) < 2:
            return tuple(map(entry, range(node.start, node.stop))) if node.shape else entry(node.start)
        if isinstance(node, Members):
            return frozenset(
                constant(item_of(node.content, at)) for at in range(length_of(node.content) or 0)
            )
        if (length := length_of(node)) is not None:
            return tuple(constant(item_of(node, at)) for at in range(length))
        raise TypeError("a key or a label is not data")

    return [constant(node) for node in outline.nodes]
