"""Hypothesis strategies for numerical exercises."""

import math
from functools import cache

import numpy as np
from hypothesis import strategies as st

from grader.grading.draws import SALT

__all__ = ["dense", "number"]

_ROUND_VALUES = (1, 2, -1, 3, -2, 0.5, -0.5, 0, 4, -3, 5, 10, 0.1, 0.25)
_MOST_ROUND_ENTRIES = 16

# Shared within one case: it is round throughout or not at all, and no two of its arrays are alike.
_is_round = st.shared(st.sampled_from([True, False, False]), key="numgrader-round")


def _source_of(seed: int) -> tuple[np.random.Generator, int]:
    """A generator, and the digits to keep. Some cases get many, so that a missing `round` shows."""
    return np.random.default_rng([seed, int.from_bytes(SALT.get())]), 7 if seed % 4 == 3 else 4


_source = st.shared(st.integers(0, 2**32).map(_source_of), key="numgrader-source")


def dense(
    shape: int | tuple[int, ...] | st.SearchStrategy[int | tuple[int, ...]],
    low: float = -3,
    high: float = 3,
) -> st.SearchStrategy[np.ndarray]:
    """A float64 array with every entry drawn on its own, which shrinks to round numbers.

    Hypothesis's own arrays are mostly one repeated value, on which many wrong formulas give the right answer.
    """
    hashable = shape if isinstance(shape, int | st.SearchStrategy) else tuple(shape)
    return _dense(hashable, float(low), float(high))


def number(low: float = -3, high: float = 3) -> st.SearchStrategy[float]:
    """A float, drawn as an entry of `dense` is."""
    return _number(float(low), float(high))


# Authors call `dense` and `number` within each draw, and Hypothesis takes longer to validate a new strategy
# than to draw from it. So each is made once.
@cache
@st.composite
def _dense(
    draw: st.DrawFn,
    shape: int | tuple[int, ...] | st.SearchStrategy[int | tuple[int, ...]],
    low: float,
    high: float,
) -> np.ndarray:
    drawn = draw(shape) if isinstance(shape, st.SearchStrategy) else shape
    lengths = (drawn,) if isinstance(drawn, int) else tuple(drawn)
    size = math.prod(lengths)
    round_values = tuple(value for value in _ROUND_VALUES if low <= value <= high)[:8]
    if draw(_is_round) and size <= _MOST_ROUND_ENTRIES and len(round_values) > 1:
        return np.array(draw(_lists_of(round_values, size)), float).reshape(lengths)
    generator, digits = draw(_source)
    decimals = digits - 1 - math.floor(math.log10(high - low)) if high > low else 15
    return np.asarray(np.clip(np.round(generator.uniform(low, high, lengths), decimals), low, high))


@cache
def _number(low: float, high: float) -> st.SearchStrategy[float]:
    return dense((), low, high).map(float)


@cache
def _lists_of(values: tuple[float, ...], size: int) -> st.SearchStrategy[list[float]]:
    return st.lists(st.sampled_from(values), min_size=size, max_size=size)
