"""Sketches: two numbers that stand for all that an expression was worth, over many cases.

Values with the same numbers in the same order have the same sketch, whatever their types and shapes. So a
sketch of the reference's can be recognised in a student's work, though no value can be read from it.
"""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from grader.values.tensors import as_numpy

Sketch = tuple[float, float]

_UNIT = 0.01  # differences count in proportion above this size, and as they are below it
_SAME = 0.005  # as if one entry were off by half a percent
_CLEARLY_APART = 0.5
_DEEPEST = 8


class Tally:
    """The values of one expression, case by case."""

    def __init__(self) -> None:
        self._numbers: list[float] = []
        self._cases: list[int] = []
        self._sizes: list[int] = []

    def add(self, case: int, value: Any) -> int:
        """Returns how many numbers the value holds."""
        before = len(self._numbers)
        _gather(value, self._numbers, _DEEPEST)
        self._cases.append(case)
        self._sizes.append(len(self._numbers) - before)
        return self._sizes[-1]

    def sketch(self, *, last_only: bool = False) -> Sketch:
        """`last_only` takes only the last value of each case, as a running total needs."""
        cases, sizes = np.array(self._cases, int), np.array(self._sizes, int)
        is_first, is_last = (np.diff(cases, **{end: -1}) != 0 for end in ("prepend", "append"))
        starts = np.cumsum(sizes) - sizes
        starts = starts if last_only else np.maximum.accumulate(starts * is_first)
        positions = np.arange(len(self._numbers)) - np.repeat(starts, sizes)
        waves = np.sin(np.repeat(cases, sizes) * 2.0 + (positions + 1) ** 1.5)
        weights = (waves + np.sign(waves)) * np.repeat(is_last | (not last_only), sizes)
        levels = levels_of(np.array(self._numbers))
        return round(float(weights @ levels), 4), round(float(weights @ np.sin(levels + 1)), 4)


def sketch_of(values: Iterable[Any]) -> Sketch:
    """Of one value for each case."""
    tally = Tally()
    for case, value in enumerate(values):
        tally.add(case, value)
    return tally.sketch()


def levels_of(numbers: np.ndarray) -> np.ndarray:
    """The numbers on a scale where rounding errors are equally small everywhere. NaN and infinity are 0."""
    levels: np.ndarray = np.arcsinh(numbers / _UNIT)
    return np.where(np.isfinite(levels), levels, 0)


def is_same(one: Sketch, other: Sketch) -> bool:
    return abs(one[0] - other[0]) < _SAME and abs(one[1] - other[1]) < _SAME


def is_telling(sketch: Sketch) -> bool:
    """Whether it stands for more than zeros, or numbers too small to tell apart."""
    return abs(sketch[0]) > _CLEARLY_APART


def are_apart(one: Sketch, other: Sketch) -> bool:
    """Whether no answer could be taken for both."""
    return abs(one[0] - other[0]) + abs(one[1] - other[1]) > _CLEARLY_APART


def numbers_in(value: Any, most: int) -> list[float]:
    """In order. It stops soon after it has so many, since a small list can hold itself many times."""
    numbers: list[float] = []
    _gather(value, numbers, _DEEPEST, most)
    return numbers


def _gather(value: Any, numbers: list[float], depth: int, most: float = np.inf) -> None:
    """A text counts as one number, and what is not data as none."""
    if isinstance(value, float):
        numbers.append(value)
    elif isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fiubc":
        numbers += (value.real + np.pi * value.imag if value.dtype.kind == "c" else value).ravel().tolist()
    elif isinstance(value, int):
        numbers.append(float(value) if value.bit_length() < 1000 else np.inf)
    elif isinstance(value, complex):
        numbers.append(value.real + np.pi * value.imag)
    elif isinstance(value, str):
        numbers.append(zlib.crc32(value.encode(errors="replace")) % 1009)
    elif depth and isinstance(value, Mapping):
        _gather([value[key] for key in sorted(value, key=str)], numbers, depth, most)
    elif depth and isinstance(value, list | tuple | set | frozenset):
        for item in value if isinstance(value, list | tuple) else sorted(value, key=str):
            if len(numbers) > most:
                return
            _gather(item, numbers, depth - 1, most)
    elif depth and hasattr(type(value), "__array__") and not isinstance(value, np.generic):
        try:
            array = np.asarray(as_numpy(value))
        except (TypeError, RuntimeError):  # it has no entries yet, as inside `jax.grad`
            return
        _gather(array if array.dtype.kind in "fiubc" else array.ravel().tolist(), numbers, depth - 1)
