"""Explains a student's term as a constant × a simple factor × a known candidate, on every case at once."""

from functools import cache

import numpy as np
from msgspec import Struct

from grader.grading.diagnosis import scales
from grader.grading.stored.assignment import Material
from grader.grading.verdicts.locating import Lens
from grader.model.case_files import KnownMistake

_NEARLY_PARALLEL = 1 - 1e-5
_LARGEST_CONSTANT = 1e9
_RELATIVE = 1e-4
_LEAST_EVIDENCE = 3  # entries that are clearly not zero: one or two would fit some constant by chance


class Candidates(Struct, frozen=True):
    mistakes: list[KnownMistake | None]  # None is the right formula
    values: np.ndarray  # a row for each
    factors: list[scales.Factor]
    factor_values: np.ndarray


class Fit(Struct, frozen=True):
    mistake: KnownMistake | None
    constant: float
    factor: scales.Factor
    values: np.ndarray  # on every entry of the ladder

    @property
    def scaled(self) -> bool:
        return bool(self.factor.text) or self.constant != 1


@cache
def candidates_for(material: Material, term: str | None) -> Candidates:
    """Those for one term, or with None, for the whole answer."""
    study, ladder = material.study, material.ladder
    known = [
        one for one in study.mistakes if (one.whole if term is None else not one.whole and one.where == term)
    ]
    right = ladder.numbers.real if term is None else np.frombuffer(study.terms[term])
    sizes = {name: np.array(values, float)[ladder.case_of] for name, values in study.sizes.items()}
    factors = scales.factors(sizes, len(right))
    values = np.array([right, *(np.frombuffer(one.values) for one in known)])
    if np.iscomplexobj(ladder.numbers):
        values = values * np.nan  # only real parts are stored, and a fit to those would mislead
    return Candidates([None, *known], values, factors, np.array([factor.values for factor in factors]))


def fit(
    candidates: Candidates,
    lens: Lens,
    signal: np.ndarray,
    slack: np.ndarray,
    use: np.ndarray,
    *,
    partial: bool,
) -> Fit | None:
    """The simplest explanation of the lens's entries in `use`, which must hold on every one of them.

    `partial` says that some calls raised. Mistakes that differ only there look alike, so neither is named.
    """
    lens = Lens(lens.plus[use], None if lens.minus is None else lens.minus[use])
    seen, allowed = lens.view(signal), lens.spread(slack)
    finite = np.isfinite(seen)
    seen = np.where(finite, seen, 0)
    if np.iscomplexobj(seen) or np.count_nonzero(np.abs(seen) > 10 * allowed) < _LEAST_EVIDENCE:
        return None
    allowed = allowed + _RELATIVE * np.abs(seen) + np.finfo(float).tiny ** 0.25
    rows, factors = lens.view(candidates.values), candidates.factor_values[:, lens.plus]
    weighted, target = _finite_part(rows) * (finite / allowed), seen / allowed
    usable_factors = _finite_part(factors)
    products = (weighted * target) @ usable_factors.T
    constants = products / (weighted**2 @ (usable_factors**2).T)
    plausible = (np.abs(constants) < _LARGEST_CONSTANT) & (np.abs(constants) > 1 / _LARGEST_CONSTANT)
    parallel = np.argwhere(plausible & (products * constants > _NEARLY_PARALLEL * (target @ target))).tolist()
    options = []
    for row, column in parallel:
        simple = scales.simplest(constants[row, column])
        constant = float(simple or constants[row, column])
        oddness = (row > 0) + (column > 0) + (constant != 1) * (1 if simple else 3)
        options.append((oddness, column > 0 or constant != 1, row, column, constant))
    best: Fit | None = None
    for _, _, row, column, constant in sorted(options):
        fitted = constant * rows[row] * factors[column]
        if not np.where(finite, np.abs(fitted - seen) <= allowed, ~np.isfinite(fitted)).all():
            continue
        mistake = candidates.mistakes[row]
        if best is None:
            values = constant * candidates.values[row] * candidates.factor_values[column]
            best = Fit(mistake, constant, candidates.factors[column], values)
            if not partial or mistake is None:
                break
        elif mistake and best.mistake and mistake.title != best.mistake.title:
            return None
    return best


def _finite_part(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)
