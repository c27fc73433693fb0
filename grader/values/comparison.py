"""The one comparison of an answer with the expected value.

It has two steps. *Pairing* looks at outlines alone: it finds the answer's entry for each expected entry, and
the first place where the two are unlike. It is the same for every answer of one form, so it can be kept. Then
`lined_up` puts the answer's numbers in the expected order, where one subtraction compares them all.
"""

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from grader.values.outline import (
    NONE,
    Column,
    Grid,
    Members,
    Node,
    Outline,
    Record,
    Row,
    item_of,
    length_of,
)
from grader.values.tensors import as_numpy, like, tensor_parts


class Mismatch(Struct, frozen=True):
    """A place where an answer is unlike the expected value in more than its numbers.

    `reason` is "shape" for another shape or kind of thing, "axes" where the shapes differ only by axes of
    length 1, "labels" for other labels, "type" for an entry of another kind (None for a number, say), and
    "entry" for another text, date or very large integer.
    """

    expected: Node
    got: Node
    reason: Literal["shape", "axes", "labels", "type", "entry"]


class Pairing:
    """Pairs nodes of an answer with expected ones. `ordered` says if labelled rows must be in order."""

    def __init__(self, expected: Outline, got: Outline, *, ordered: bool) -> None:
        self._expected, self._got, self._ordered = expected, got, ordered
        # For each expected entry, its position in the answer, or -1.
        self.sources = np.full(expected.size, -1)
        self._in_column = False

    def pair(self, expected: Node, got: Node) -> Mismatch | None:
        """Fill in `sources` as far as the two nodes fit, and give the first place where they do not."""
        if isinstance(expected, Column):
            outer, self._in_column = self._in_column, True
            mismatch = self._pair_column(expected, got)
            self._in_column = outer
            return mismatch
        if isinstance(got, Column):
            got = _as_record(got) if isinstance(expected, Record) else got.content
        if isinstance(expected, Grid) and isinstance(got, Grid):
            return self._pair_grids(expected, got)
        if isinstance(expected, Members) and isinstance(got, Members):
            return self.pair(expected.content, got.content) and Mismatch(expected, got, "shape")
        if isinstance(expected, Record) and isinstance(got, Record):
            if expected.fields.keys() == got.fields.keys():
                return _first([self.pair(field, got.fields[key]) for key, field in expected.fields.items()])
        elif (length := length_of(expected)) is not None and length == length_of(got):
            return self._pair_rows(expected, got, range(length))
        return Mismatch(expected, got, "shape")

    def _pair_rows(self, expected: Node, got: Node, rows: Sequence[int]) -> Mismatch | None:
        return _first([self.pair(item_of(expected, at), item_of(got, row)) for at, row in enumerate(rows)])

    def _pair_column(self, expected: Column, got: Node) -> Mismatch | None:
        if isinstance(got, Record) and expected.labels is not None:  # a dict will do for a labelled series
            values = Row(got.start, got.stop, tuple(got.fields.values()))
            got = Column(got.start, got.stop, values, tuple(got.fields), numbered=False)
        if length_of(expected) != length_of(got):
            return Mismatch(expected, got, "shape")
        labels, numbered = (got.labels, got.numbered) if isinstance(got, Column) else (None, True)
        # One solution keeps the old row numbers after a filter or a sort, and another starts them afresh.
        renumbered = expected.numbered and numbered and None in (expected.labels, labels)
        if labels is None and not renumbered and isinstance(got, Column):
            labels = tuple(range(length_of(got) or 0))
        if renumbered or labels == expected.labels or not length_of(got):
            return self.pair(expected.content, got)
        rows = {label: row for row, label in enumerate(labels or ())}
        if self._ordered or len(rows) != length_of(got) or rows.keys() != set(expected.labels or ()):
            return Mismatch(expected, got, "labels")
        return self._pair_rows(expected, got, [rows[label] for label in expected.labels or ()])

    def _pair_grids(self, expected: Grid, got: Grid) -> Mismatch | None:
        mismatch = None
        if _visible(expected.shape) != _visible(got.shape):
            if _squeezed(expected.shape) != _squeezed(got.shape):
                return Mismatch(expected, got, "shape")
            mismatch = Mismatch(expected, got, "axes")
        self.sources[expected.start : expected.stop] = range(got.start, got.stop)
        if self._expected.exact or self._got.exact:
            for target, source in enumerate(range(got.start, got.stop), expected.start):
                if not self._can_be_equal(target, source):
                    self.sources[target] = -1
                    entries = Grid(target, target + 1, ()), Grid(source, source + 1, ())
                    kinds = {self._expected.kinds[target], self._got.kinds[source]}
                    alike = len(kinds) == 1 or kinds <= set("biuf")
                    mismatch = mismatch or Mismatch(*entries, "entry" if alike else "type")
        return mismatch

    def _can_be_equal(self, target: int, source: int) -> bool:
        """Whether two entries are the same exact thing, or else are both numbers."""
        expected, got = self._expected.exact.get(target), self._got.exact.get(source)
        if expected == got:
            return True
        if expected is None:
            assert got is not None
            # None is one way to write a missing value in a table, or a missing date.
            may_be_missing = self._in_column or self._expected.kinds[target] in "Mm"
            return got.kind == "i" or (got == NONE and may_be_missing)
        if got is None and isinstance(value := expected.value, int) and expected.kind == "i":
            return abs(value) < 2**1023 and float(value) == value
        return False


def targets_of(expected: np.ndarray) -> np.ndarray:
    """The expected vector, with 0 in place of NaN and infinity. See `lined_up`."""
    return np.where(np.isfinite(expected), expected, 0)


def lined_up(expected: np.ndarray, got: np.ndarray, sources: np.ndarray | None) -> np.ndarray:
    """The answer's numbers in the expected order, with NaN where it has none. None pairs them as they lie.

    Where NaN or infinity is expected, the same becomes 0 and anything else 1. So an entry is right exactly
    when it is within tolerance of `targets_of(expected)`.
    """
    numbers: np.ndarray = got if sources is None else np.append(got, np.nan)[sources]
    finite = np.isfinite(expected)
    if finite.all():
        return numbers
    same = (numbers == expected) | (np.isnan(numbers) & np.isnan(expected))
    marks = np.where(same, 0.0, 1.0) if sources is None else np.where(sources < 0, np.nan, ~same)
    return np.where(finite, numbers, marks)


def like_expected(expected: Any, got: Any) -> Any:
    """A list will do for an array, so the judge gets an array or a tensor wherever the reference gave one."""
    if isinstance(expected, np.ndarray):
        return np.asarray(as_numpy(got))
    if tensor_parts(expected):
        return like(expected, as_numpy(got))
    if isinstance(expected, int | float) and (parts := tensor_parts(got)):
        return parts.content.item()
    if isinstance(expected, tuple) and len(got) == len(expected):
        return tuple(map(like_expected, expected, got))
    if isinstance(expected, dict):
        return {key: like_expected(expected.get(key), item) for key, item in got.items()}
    return got


def _first(mismatches: Sequence[Mismatch | None]) -> Mismatch | None:
    return next(filter(None, mismatches), None)


def _as_record(column: Column) -> Node:
    """A labelled series will do for a dict."""
    length = length_of(column) or 0
    labels: Sequence[Hashable] = range(length) if column.labels is None else column.labels
    fields = {label: item_of(column, row) for row, label in enumerate(labels)}
    return Record(column.start, column.stop, fields) if len(fields) == length else column


def _visible(shape: tuple[int, ...]) -> tuple[int, ...]:
    """As lists, arrays of the shapes (0,) and (0, 3) are both []."""
    return shape[: shape.index(0) + 1] if 0 in shape else shape


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]
