"""How far each entry of an answer may be off.

A relative tolerance suits a measurement, whose error grows with its size. It does not suit a sum of money,
in which every cent counts, or a point on a scale such as time, whose size says only where the scale begins.
So unless an author gives an `rtol`, the expected values are searched for signs of either, series by series.
A *series* is the entries that stand in one place of many answers, such as a column or the first of a pair.
"""

from collections.abc import Callable, Hashable, Iterator

import numpy as np

from grader.values.comparison import targets_of
from grader.values.outline import Column, Grid, Members, Node, Outline, Record, Row

RTOL, ATOL = 1e-4, 1e-6

# An integer that was worked out in floats may be off by a rounding, and by no more.
_INTEGER_ROUNDING = 1e-6
_MOST_INTEGER_ERROR = 0.01

_NARROWEST = 0.006  # an answer may be rounded to the cent, but not be a cent off
_FLOAT32_ROUNDING = 1e-6  # relative: a few steps in float32 lose no more
_FLOAT64_ROUNDING = 4e-15  # relative: nor do many in float64
_DECIMALS = (2, 4)  # of a price, and of one with a percentage added
_CHANCE = 1e-3
_UNIX_TIMES = ((3e8, 4.2e9), (3e11, 4.2e12))  # the years 1980 to 2100, in seconds and in milliseconds
_FEWEST_VALUES = 5  # so many different ones show what a series is like
_WIDEST_TUPLE = 8  # entries


def tolerances(
    outline: Outline, expected: np.ndarray, rtol: float, atol: float, widening: np.ndarray | float = 0
) -> np.ndarray:
    """How far each entry may be off. Only floats have real room: other kinds are right or wrong."""
    sizes = np.abs(targets_of(expected))
    usual: np.ndarray = atol + rtol * sizes + widening
    rounding = np.minimum(_INTEGER_ROUNDING * np.maximum(sizes, 1), _MOST_INTEGER_ERROR)
    return np.where((outline.precisions > 0) & np.isfinite(expected), usual, np.minimum(usual, rounding))


def narrowing(
    outline: Outline,
    expected: np.ndarray,
    widening: np.ndarray | float = 0,
    on_cents: Callable[[], np.ndarray] | None = None,
) -> np.ndarray:
    """What to take off each entry's tolerance. The outline is of an answer to each case, or of one value.

    `widening` is the part of each tolerance that allows for inputs that are rounded to float32. `on_cents`
    gives the answers to the inputs rounded to two decimals. Where those are short decimals, the reference
    only adds and multiplies, so right answers differ by nothing but rounding.
    """
    numbers = targets_of(expected).real
    usual = RTOL * np.abs(targets_of(expected)) + widening
    is_double = (outline.precisions == np.finfo(float).eps) & (outline.kinds == "f") & np.isfinite(expected)
    if not (usual[is_double] > _NARROWEST).any():
        return np.zeros(outline.size)
    rounding = np.maximum(_FLOAT32_ROUNDING * np.abs(numbers), widening)
    in_cents = on_cents().real if on_cents else numbers
    narrowed = usual.copy()
    for entries in _series(outline):
        entries = entries[is_double[entries]]
        values = numbers[entries]
        is_varied = len(np.unique(values)) >= _FEWEST_VALUES
        if not len(values) or (len(outline.nodes) > 1 and not is_varied):
            continue
        if _are_short_decimals(values):
            limit = np.zeros(len(values))
        elif _are_short_decimals(in_cents[entries]) or _may_be_time(values).mean() > 1 / 2:
            limit = rounding[entries]
        else:
            limit = np.maximum(rounding[entries], RTOL * np.ptp(values) if is_varied else np.inf)
        narrowed[entries] = np.minimum(narrowed[entries], np.maximum(limit, _NARROWEST))
    return np.asarray(usual - narrowed)


def tolerance_for(numbers: np.ndarray, tolerance: np.ndarray, taken_off: np.ndarray) -> np.ndarray:
    """The narrowed `tolerance`, but the usual one for answers that were worked out in float32.

    They are known by value, since `float(x)` hides the type. Small whole numbers alone are no sign of it,
    or an answer that drops the cents would pass. A time that drops the hours fits float32 too, so a time
    gets back only what float32 must lose.
    """
    with np.errstate(over="ignore"):
        fits = (numbers.real.astype(np.float32) == numbers) & (taken_off > 0)
    is_sign = (numbers != numbers.round()) | (np.abs(numbers) >= 2**23)
    most = np.where(_may_be_time(numbers.real), _FLOAT32_ROUNDING * np.abs(numbers), np.inf)
    return np.asarray(tolerance + np.minimum(taken_off, most) * (fits & (fits & is_sign).any()))


def _may_be_time(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.any([(first < values) & (values < last) for first, last in _UNIX_TIMES], axis=0))


def _are_short_decimals(values: np.ndarray) -> bool:
    """Whether all end after a few decimals, and are not so large or so few that this could be chance."""
    values = np.unique(values)
    noise = _FLOAT64_ROUNDING * np.maximum(np.abs(values), np.median(np.abs(values)))
    return any(
        (np.abs(values - values.round(decimals)) <= noise).all()
        and np.prod(np.minimum(2 * noise * 10**decimals, 1)) < _CHANCE
        and noise.max() < _NARROWEST / 10
        for decimals in _DECIMALS
    )


def _series(outline: Outline) -> list[np.ndarray]:
    """The positions of each series' entries. All entries together count as one too, since keys may vary."""
    found: dict[Hashable, list[int]] = {"all": list(range(outline.size))}
    for answer in outline.nodes:
        for place, entries in _places(answer, ()):
            found.setdefault(place, []).extend(entries)
    return [np.array(entries, int) for entries in found.values()]


def _places(node: Node, path: tuple[Hashable, ...]) -> Iterator[tuple[Hashable, range]]:
    match node:
        case Grid(shape=(*_, width)) if 0 < width <= _WIDEST_TUPLE:
            yield from (((*path, at), range(node.start + at, node.stop, width)) for at in range(width))
        case Grid() | Column() | Members():
            yield path, range(node.start, node.stop)
        case Row() | Record():
            for key, child in node.fields.items() if isinstance(node, Record) else enumerate(node.items):
                yield from _places(child, (*path, key))
