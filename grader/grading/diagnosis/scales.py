"""The simple factors, in an exercise's sizes, by which a term is often off, and how to say each."""

from collections.abc import Mapping
from fractions import Fraction
from itertools import permutations

import numpy as np
from msgspec import Struct

_LARGEST_DENOMINATOR = 12


class Factor(Struct, frozen=True):
    text: str  # empty for 1
    hint: str
    values: np.ndarray


def factors(sizes: Mapping[str, np.ndarray], count: int) -> list[Factor]:
    """The likeliest first."""
    found = [Factor("", "check what you divide by", np.ones(count))]
    for name, size in sizes.items():
        found += [
            Factor(name, f"a division by {name} is missing, or a loop adds it {name} times", size),
            Factor(f"1/{name}", f"it is divided by {name} once too often", 1 / size),
        ]
    for (one, first), (other, second) in permutations(sizes.items(), 2):
        found += [
            Factor(f"{one}/{other}", f"check that you divide by {one}, not by {other}", first / second),
            Factor(
                f"{one}/({one} + {other})", f"check that you divide by {one} alone", first / (first + second)
            ),
        ]
    for name, size in sizes.items():
        found += [
            Factor(f"{name}^2", f"check your brackets: x / 2 * {name} multiplies by {name}", size**2),
            Factor(f"1/{name}^2", f"it is divided by {name} too often", size**-2),
            Factor(f"{name}/({name} - 1)", f"divide by {name}, not by {name} - 1", size / (size - 1)),
            Factor(f"{name}/({name} + 1)", f"divide by {name}, not by {name} + 1", size / (size + 1)),
        ]
    for (one, first), (other, second) in permutations(sizes.items(), 2):
        if one < other:
            found.append(
                Factor(f"{one}*{other}", "check what you divide by, and what is in a loop", first * second)
            )
    return found


def simplest(constant: float) -> Fraction | None:
    """The small fraction, or power of ten, that a fitted constant stands for."""
    for near in (
        Fraction(constant).limit_denominator(_LARGEST_DENOMINATOR),
        Fraction(10) ** round(np.log10(abs(constant))),
    ):
        if abs(near - constant) < 1e-3 * abs(constant):
            return near
    return None


def describe(constant: float, factor: Factor) -> tuple[str, str]:
    """What is wrong, to follow "it", and where to look."""
    size = abs(simplest(constant) or constant)
    if size == 1 and not factor.text:
        return "has the wrong sign", "check each minus, and the order of each subtraction"
    number = str(size) if isinstance(size, Fraction) else f"{size:.4g}"
    if not factor.text:
        times = {"2": "twice", "1/2": "half"}.get(number, f"{number} times")
        hint = factor.hint if isinstance(size, Fraction) else "look for a stray constant"
    elif size == 1:
        times, hint = f"{factor.text} times", factor.hint
    else:
        times, hint = f"{number} * {factor.text} times", "check what you divide by"
    return f"{'has the wrong sign, and ' if constant < 0 else ''}is {times} what it should be", hint
