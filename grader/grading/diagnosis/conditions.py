"""When an answer is right, and which arguments it ignores.

A *condition* is something that an input meets or does not, such as "X is square". It is reported if the
answer is right on every case that meets it, and that is too unlikely to be chance.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from grader.execution.arguments import Arguments
from grader.grading.cases import Cases
from grader.values.tensors import as_numpy

_LEAST_CASES = 3
_CHANCE = 1e-4
_MOST_OPTIONS = 4  # of an argument that chooses between them
_LARGEST_COMPARED = 2_000  # entries


class Condition(NamedTuple):
    words: str  # such as "X is square"
    opposite: str
    hint: str  # where to look if the answer is right only then
    met: np.ndarray  # for each case
    parameter: str = ""
    alike: np.ndarray | bool = True  # the cases that differ in little else. One of them must be wrong.


def _is_number(value: Any) -> bool:
    # NumPy counts a duration as an integer, as Python does a boolean.
    is_numeric = isinstance(value, int | float | np.integer | np.floating)
    return is_numeric and not isinstance(value, bool | np.timedelta64)


def _numbers(value: Any) -> np.ndarray | None:
    """A number, or a flat list or array of them, as an array."""
    if _is_number(value) or (isinstance(value, list) and all(map(_is_number, value))):
        value = np.array(value)
    usable = isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.size <= _LARGEST_COMPARED
    return value if usable else None


def _of_numbers(test: Callable[[np.ndarray], Any], *dimensions: int) -> Callable[[Any], bool | None]:
    def holds(value: Any) -> bool | None:
        array = _numbers(value)
        return None if array is None or array.ndim not in (dimensions or [array.ndim]) else bool(test(array))

    return holds


def _of_text(test: Callable[[str], bool]) -> Callable[[Any], bool | None]:
    return lambda value: test(value) if isinstance(value, str) else None


def _is_sorted(value: Any) -> bool | None:
    if isinstance(value, np.ndarray):
        return (
            bool((value[:-1] <= value[1:]).all()) if value.ndim == 1 and value.dtype.kind in "fiu" else None
        )
    try:
        return list(value) == sorted(value) if isinstance(value, list | str) else None
    except (TypeError, ValueError):
        return None


def _is_distinct(value: Any) -> bool | None:
    if isinstance(value, np.ndarray) and value.ndim == 1:
        value = value.tolist()
    return len(set(map(repr, value))) == len(value) if isinstance(value, list | str) else None


def _like(make: Callable[[np.ndarray], np.ndarray]) -> Callable[[Any], Any]:
    return lambda value: make(value) if isinstance(value, np.ndarray) else make(np.array(value)).tolist()


def _sorted(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.sort(value)
    return "".join(sorted(value)) if isinstance(value, str) else sorted(value)


_is_zero = _of_numbers(lambda array: not array.any())
_is_one = _of_numbers(lambda array: (array == 1).all())
_is_not_negative = _of_numbers(lambda array: not (array < 0).any())
_is_whole = _of_numbers(lambda array: (array == array.round()).all(), 0)

# The conditions that a strategy may seldom meet, each with a way to make an argument meet it.
PROBES: list[tuple[Callable[[Any], bool | None], Callable[[Any], Any]]] = [
    (_is_zero, _like(np.zeros_like)),
    (_is_one, _like(np.ones_like)),
    (_is_not_negative, _like(np.abs)),
    (_is_sorted, _sorted),
]

# Each test of one argument, with its words for yes and for no, and a hint for each. The likeliest come first.
_TESTS: list[tuple[Callable[[Any], bool | None], str, str, str, str]] = [
    (
        _of_numbers(lambda array: array.dtype.kind == "f", 1, 2, 3),
        "{} holds floats", "{} holds integers", "Look for an array that takes its type from {}.", "",
    ),
    (
        _of_numbers(lambda array: array.shape[0] == array.shape[1], 2),
        "{} is square", "{} is not square", "Look for a missing transpose, or a mix-up of its two axes.", "",
    ),
    (_is_zero, "{} is 0", "{} is not 0", "Look at the part that depends on {}.", "Look at how 0 is handled."),
    (_is_one, "{} is 1", "{} is not 1", "Look at the part that depends on {}.", "Look at how 1 is handled."),
    (_is_sorted, "{} is sorted", "{} is not sorted", "Your code seems to rely on that order.", ""),
    (
        _is_not_negative,
        "nothing in {} is negative", "something in {} is negative", "Look at how signs are handled.", "",
    ),
    (
        _of_numbers(lambda array: (array <= 0).all(), 1, 2, 3),
        "nothing in {} is positive", "something in {} is positive", "",
        "Look at the value that you start from.",
    ),
    (_is_distinct, "{} has no repeats", "{} has repeats", "Look at how equal values are handled.", ""),
    (_of_numbers(np.all, 1, 2, 3), "{} holds no 0", "{} holds a 0", "Look at how 0 is handled.", ""),
    (
        _of_numbers(lambda array: not np.isnan(array).any()),
        "{} holds no NaN", "{} holds NaN", "Look at how missing values are handled.", "",
    ),
    (
        _of_text(lambda text: all(map(str.isalpha, text))),
        "{} holds only letters", "{} holds more than letters", "Look at how the others are handled.", "",
    ),
    (
        _of_text(lambda text: text == text.lower()),
        "{} holds no capitals", "{} holds a capital", "Look at how capitals are handled.", "",
    ),
    (_is_whole, "{} is whole", "{} is not whole", "Look for // or int().", ""),
    (
        _of_numbers(lambda array: np.array_equal(array, array.T), 2),
        "{} is symmetric", "{} is not symmetric", "Look for a missing transpose.", "",
    ),
]  # fmt: skip


def _shape(value: Any) -> tuple[int, ...] | None:
    return (
        (len(value),) if isinstance(value, list | tuple | str | dict | set) else getattr(value, "shape", None)
    )


def _columns(parameters: Sequence[str], cases: Sequence[Arguments]) -> dict[str, tuple[Any, ...]]:
    return dict(zip(parameters, zip(*cases, strict=False), strict=False))


def sizes_of(parameters: Sequence[str], cases: Sequence[Arguments]) -> dict[str, np.ndarray]:
    """The lengths and integer arguments that vary, by such names as "len(y)" and "X.shape[1]", once each."""
    sizes: dict[str, list[int]] = {}
    for name, values in _columns(parameters, cases).items():
        shapes = list(map(_shape, values))
        if all(
            _is_number(value) and isinstance(value, int | np.integer) and abs(int(value)) < 2**53
            for value in values
        ):
            sizes = {name: list(values)} | sizes
        elif all(shapes):
            for axis, lengths in enumerate(zip(*filter(None, shapes), strict=False)):
                sizes[f"{name}.shape[{axis}]" if axis else f"len({name})"] = list(lengths)
    distinct: dict[tuple[int, ...], str] = {}
    for name, lengths_ in sizes.items():
        distinct.setdefault(tuple(lengths_), name)
    return {name: np.array(lengths, float) for lengths, name in distinct.items() if len(set(lengths)) > 1}


def scalars_of(parameters: Sequence[str], cases: Sequence[Arguments]) -> dict[str, np.ndarray]:
    """The arguments that are single numbers, and not always integers."""
    return {
        name: np.array(values, float)
        for name, values in _columns(parameters, cases).items()
        if all(_is_number(value) and abs(value) < 1e300 for value in values)
        and any(isinstance(value, float) for value in values)
    }


@lru_cache(maxsize=64)
def conditions_of(parameters: tuple[str, ...], sets: tuple[Cases, ...]) -> list[Condition]:
    """Those that some of these cases meet, and others do not."""
    cases = [as_numpy(arguments) for one in sets for arguments in one.arguments]
    return [one for one in _conditions(parameters, cases) if one.met.any() and not one.met.all()]


def _as_small(cases: Sequence[Arguments], met: np.ndarray) -> np.ndarray:
    """The cases whose numbers are no larger than those of most cases that meet a condition."""
    arrays = ([one for one in map(_numbers, arguments) if one is not None] for arguments in cases)
    sizes = np.array([max((np.abs(one).max(initial=0) for one in each), default=0) for each in arrays], float)
    return np.asarray(sizes <= np.quantile(sizes[met], 0.75, method="lower")) if met.any() else met


def _conditions(parameters: Sequence[str], cases: Sequence[Arguments]) -> Iterator[Condition]:
    columns, sizes = _columns(parameters, cases), sizes_of(parameters, cases)
    # Options come first, or "inner" would be told from "outer" by its repeated letters.
    for name, values in columns.items():
        is_option = all(isinstance(value, str | bool | None) for value in values)
        for option in dict.fromkeys(values) if is_option and len(set(values)) <= _MOST_OPTIONS else ():
            words, met_ = (
                (f"{name} is {option!r}", f"{name} is not {option!r}"),
                np.array(values, object) == option,
            )
            yield Condition(words[0], words[1], f"Look at how {name} is handled.", met_, name)
            yield Condition(words[1], words[0], "Look at how that case is handled.", ~met_, name)
    for holds, yes, no, if_yes, if_no in _TESTS:
        for name, values in columns.items():
            # The first argument is the data, and with no data to speak of, most answers are right.
            if holds in (_is_zero, _is_one) and name == parameters[0] and not _is_number(values[0]):
                continue
            if holds(values[0]) is not None and None not in (met := list(map(holds, values))):
                # Whole numbers are mostly small, so a fault with large ones looks like one with fractions.
                alike = _as_small(cases, np.array(met)) if holds is _is_whole else True
                yes_, no_ = (words.format(name) for words in (yes, no))
                if _is_number(values[0]) and holds is _is_not_negative:
                    yes_, no_ = f"{name} is not negative", f"{name} is negative"
                elif not _is_number(values[0]) and holds in (_is_zero, _is_one):
                    yes_, no_ = f"{name} is all {yes[-1]}", f"{name} is not all {yes[-1]}"
                yield Condition(yes_, no_, if_yes.format(name), np.array(met), name, alike)
                yield Condition(no_, yes_, if_no.format(name), ~np.array(met), name)
    for name, size in sizes.items():
        even = size % 2 == 0
        for value in np.unique(size)[:12].astype(int).tolist():
            words = f"{name} is {value}", f"{name} is not {value}"
            hint = (
                "Check your sums and loops, and what only a larger input reaches."
                if value == size.min()
                else f"Look for a {value} that is written into your code."
            )
            yield Condition(*words, hint, size == value)
            yield Condition(*words[::-1], "Look at how that size is handled.", size != value)
            words = f"{name} is at most {value}", f"{name} is more than {value}"
            yield Condition(*words, "Look at what only a larger input reaches.", size <= value)
            yield Condition(*words[::-1], "Look at how the smallest inputs are handled.", size > value)
        yield Condition(f"{name} is even", f"{name} is odd", "Check how you halve it.", even)
        yield Condition(f"{name} is odd", f"{name} is even", "Check how you halve it.", ~even)
    for (one, first), (other, second) in combinations(sizes.items(), 2):
        words = f"{one} equals {other}", f"{one} differs from {other}"
        yield Condition(*words, "Look for one that is used in place of the other.", first == second)


def when_right(conditions: Sequence[Condition], wrong: np.ndarray, trivial: np.ndarray) -> Condition | None:
    """The condition that best tells the right cases from the `wrong` ones, and that no wrong case meets.

    A `trivial` case, whose answer is all zeros, is right by accident too often to count.
    """
    total, failures = int((wrong | ~trivial).sum()), int(wrong.sum())
    best, least = None, math.log(_CHANCE)
    for condition in conditions:
        met = int((condition.met & ~trivial).sum())
        if met < _LEAST_CASES or (condition.met & wrong).any() or 2 * failures < total - met:
            continue
        if not (wrong & condition.alike).any():
            continue
        # That the wrong cases, placed at random, would all miss it.
        chance = math.log(math.comb(total - met, failures)) - math.log(math.comb(total, failures))
        if chance < least - 1e-9:
            best, least = condition, chance
    return best


def with_others_argument(cases: Sequence[Arguments], position: int) -> dict[int, Arguments]:
    """By number, each case with this argument taken from another case, where it has the same shape."""
    alike: dict[Hashable, list[int]] = {}
    for number, case in enumerate(cases):
        if position < len(case):
            alike.setdefault(_shape(case[position]), []).append(number)
    changed = {}
    for numbers in alike.values():
        for at, number in enumerate(numbers if len(numbers) > 1 else ()):
            case, other = cases[number], cases[numbers[at - len(numbers) // 2]]
            changed[number] = (*case[:position], other[position], *case[position + 1 :])
    return dict(sorted(changed.items()))
