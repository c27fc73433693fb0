"""Explains a wrong term as a constant × a simple factor × a candidate, on every case at once.

A *factor* is made of the exercise's sizes, such as m/(m - 1). A *candidate* is the right term, or a known
mistake.
"""

from collections.abc import Mapping
from fractions import Fraction
from functools import cache
from itertools import permutations

import numpy as np
from msgspec import Struct

from grader.grading.diagnosis.public_answers import AnswerLayout
from grader.grading.terms import TermView
from grader.model.case_files import KnownMistake

_LARGEST_DENOMINATOR = 12


class Factor(Struct, frozen=True):
    text: str  # empty for 1
    hint: str
    values: np.ndarray


def simple_factors(sizes: Mapping[str, np.ndarray], count: int) -> list[Factor]:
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
    for name, size in sizes.items():
        found += [
            Factor(f"({name} - 1)/{name}", f"divide by {name} - 1, not by {name}", (size - 1) / size),
            Factor(f"({name} + 1)/{name}", f"divide by {name} + 1, not by {name}", (size + 1) / size),
            Factor(f"sqrt({name})", f"check what stands under a root with {name}", size**0.5),
            Factor(f"1/sqrt({name})", f"check what stands under a root with {name}", size**-0.5),
            Factor(
                f"sqrt({name}/({name} - 1))", f"divide by {name}, not by {name} - 1", (1 - 1 / size) ** -0.5
            ),
            Factor(
                f"sqrt(({name} - 1)/{name})", f"divide by {name} - 1, not by {name}", (1 - 1 / size) ** 0.5
            ),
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


_NEARLY_PARALLEL = 1 - 1e-5
_LARGEST_CONSTANT = 1e9
_RELATIVE = 1e-4
_LEAST_EVIDENCE = 3  # entries that are clearly not zero: one or two would fit some constant by chance


class Formulas(Struct, frozen=True):
    mistakes: list[KnownMistake | None]  # None is the right formula
    values: np.ndarray  # a row for each
    factors: list[Factor]
    factor_values: np.ndarray


class Fit(Struct, frozen=True):
    mistake: KnownMistake | None
    constant: float
    factor: Factor
    values: np.ndarray  # on every entry of the public cases, and NaN where it is not known

    @property
    def scaled(self) -> bool:
        return bool(self.factor.text) or self.constant != 1


@cache
def candidates_for(layout: AnswerLayout, term: str | None) -> Formulas:
    """Those for one term, or with None, for the whole answer."""
    diagnostics, structure, public = layout.exercise.diagnostics, layout.exercise.structure, layout.sets[1]
    known: list[KnownMistake | None] = [None]
    rows = [layout.expected.real if term is None else term_values(layout, term)]
    for number, mistake in enumerate(diagnostics.mistakes):
        if mistake.whole if term is None else not mistake.whole and mistake.where == term:
            scored = np.full(len(public.numbers), np.nan)
            if structure.mistakes:
                scored[public.ends] = np.frombuffer(structure.mistakes[number], "<f4")
            known.append(mistake)
            rows.append(np.concatenate([np.frombuffer(mistake.values), scored]))
    sizes = {name: layout.sizes[name][layout.case_of] for name in diagnostics.sizes if name in layout.sizes}
    factors, values = simple_factors(sizes, len(layout.expected)), np.array(rows)
    if np.iscomplexobj(layout.expected):
        values = values * np.nan  # only real parts are stored, and a fit to those would mislead
    return Formulas(known, values, factors, np.array([factor.values for factor in factors]))


def term_values(layout: AnswerLayout, term: str) -> np.ndarray:
    """A term's right values. Those on the scored cases are NaN in the files of an earlier release."""
    scored = layout.exercise.structure.terms.get(term)
    unknown = np.full(len(layout.sets[1].numbers), np.nan)
    return np.concatenate(
        [np.frombuffer(layout.exercise.diagnostics.terms[term]), np.frombuffer(scored) if scored else unknown]
    )


def fit(
    candidates: Formulas,
    view: TermView,
    signal: np.ndarray,
    slack: np.ndarray,
    use: np.ndarray,
    *,
    partial: bool,
    confirm: np.ndarray | None = None,
) -> Fit | None:
    """The simplest explanation of the view's entries in `use`, which must hold on every one of them.

    `partial` says that some calls raised. Mistakes that differ only there look alike, so neither is named.
    It must hold on the entries in `confirm` too, wherever both it and the answer are known and finite.
    """
    others = view.within(np.zeros(len(use), bool) if confirm is None else confirm)
    view = view.within(use)
    seen, allowed = view.of(signal), view.spread(slack)
    finite = np.isfinite(seen)
    seen = np.where(finite, seen, 0)
    if np.iscomplexobj(seen) or np.count_nonzero(np.abs(seen) > 10 * allowed) < _LEAST_EVIDENCE:
        return None
    allowed = allowed + _RELATIVE * np.abs(seen) + np.finfo(float).tiny ** 0.25
    rows, factors = view.of(candidates.values), candidates.factor_values[:, view.plus]
    weighted, target = _finite_part(rows) * (finite / allowed), seen / allowed
    usable_factors = _finite_part(factors)
    products = (weighted * target) @ usable_factors.T
    constants = products / (weighted**2 @ (usable_factors**2).T)
    plausible = (np.abs(constants) < _LARGEST_CONSTANT) & (np.abs(constants) > 1 / _LARGEST_CONSTANT)
    parallel = np.argwhere(plausible & (products * constants > _NEARLY_PARALLEL * (target @ target))).tolist()
    options = []
    for row, column in parallel:
        simple = simplest(constants[row, column])
        constant = float(simple or constants[row, column])
        oddness = (row > 0) + (column > 0) + (constant != 1) * (1 if simple else 3)
        options.append((oddness, column > 0 or constant != 1, row, column, constant))
    best: Fit | None = None
    for _, _, row, column, constant in sorted(options):
        fitted = constant * rows[row] * factors[column]
        if not np.where(finite, np.abs(fitted - seen) <= allowed, ~np.isfinite(fitted)).all():
            continue
        values = constant * candidates.values[row] * candidates.factor_values[column]
        gaps = np.abs(others.of(values) - others.of(signal))
        if (np.isfinite(gaps) & (gaps > others.spread(slack) + _RELATIVE * np.abs(others.of(signal)))).any():
            continue
        mistake = candidates.mistakes[row]
        if best is None:
            best = Fit(mistake, constant, candidates.factors[column], values)
            if not partial or mistake is None:
                break
        elif mistake and best.mistake and mistake.title != best.mistake.title:
            return None
    return best


def _finite_part(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)
