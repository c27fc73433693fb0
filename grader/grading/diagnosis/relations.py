"""How the wrong numbers of one piece relate to the right ones, on every public case.

Each function gives a `PieceClaim`, or None. An *exact* relation accounts for every number. A *pattern* only
says where, or in what way, they are off.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from grader.grading.diagnosis.factors import Factor, Formulas, describe, fit, simple_factors
from grader.grading.diagnosis.public_answers import AnswerLayout, PublicAnswers
from grader.grading.terms import TermView
from grader.values.outline import Grid

_LEAST_CASES = 4  # on which a relation must show: fewer could be chance
_RELATIVE = 1e-4
_NOISE = 1e-12  # of the right numbers: what is left where a calculation comes to 0
_MOST_PLACES = 5  # to which an answer may have to be rounded
_MOST_SIZES = 4
_MOST_FITTED = 1_000  # entries


class PieceClaim(NamedTuple):
    fact: str  # to follow the name of a piece, such as "is twice what it should be"
    hint: str
    title: str = ""  # if the fact is too long, or differs among those who made the same mistake


_TRANSFORMS: list[tuple[Callable[[np.ndarray], np.ndarray], str, str]] = [
    (
        np.abs,
        "is right but for its sign, which is never negative",
        "Look for an abs(), or a root of a square.",
    ),
    (
        lambda right: np.maximum(right, 0),
        "is 0 wherever it should be negative",
        "Look for a max() or a clip.",
    ),
    (np.square, "is the square of what it should be", "A square root is missing."),
    (np.sqrt, "is the square root of what it should be", "Look for a root too many, or a missing square."),
    (lambda right: 1 / right, "is 1 over what it should be", "A division is upside down."),
    (lambda right: 1 - right, "is 1 minus what it should be", "Check which of two outcomes you work out."),
    (np.exp, "is the exponential of what it should be", "A logarithm is missing."),
    (np.log, "is the logarithm of what it should be", "An exponential is missing."),
    (np.floor, "is rounded down", "Look for //, int() or an array of integers."),
    (np.degrees, "is in degrees, and should be in radians", "Check the unit."),
    (np.radians, "is in radians, and should be in degrees", "Check the unit."),
    (lambda right: right / np.log(10), "is ln(10) times too small", "Check the base of your logarithm."),
    (lambda right: right / np.log(2), "is 1/ln(2) times too large", "Check the base of your logarithm."),
    (
        lambda right: right * np.log(2),
        "is ln(2) times what it should be",
        "Check the base of your logarithm.",
    ),
]
_ORDERS: list[tuple[Callable[[np.ndarray], np.ndarray], str, str]] = [
    (lambda right: right[::-1], "is in reverse order", "Check which end you start from."),
    (np.transpose, "is the transpose of what it should be", "Check which index is the row."),
    (lambda right: np.roll(right, 1, 0), "is shifted along by one place", "Check your indices."),
    (lambda right: np.roll(right, -1, 0), "is shifted back by one place", "Check your indices."),
    (
        lambda right: np.cumsum(right, 0),
        "is a running total of what it should be",
        "Start afresh on each pass.",
    ),
]


@cache
def _factors(layout: AnswerLayout) -> list[Factor]:
    """With a value for each case."""
    found = simple_factors(dict(list(layout.sizes.items())[:_MOST_SIZES]), layout.count)
    for name, value in layout.scalars.items():
        found += [
            Factor(name, f"it is multiplied by {name} once too often, or not divided by it", value),
            Factor(f"1/{name}", f"it is not multiplied by {name}, or is divided by it too often", 1 / value),
        ]
    return found


class Relations:
    """Of a piece that has the right shape on every case."""

    def __init__(self, answers: PublicAnswers, number: int) -> None:
        self._layout = layout = answers.layout
        self._piece = layout.pieces[number]
        self._entries = entries = np.flatnonzero(layout.piece_of == number)
        self._answers, self._cases = answers, layout.case_of[entries]
        self._got, self._right, self._wrong = (
            answers.got[entries],
            layout.expected[entries],
            ~answers.close[entries],
        )
        self._allowed = answers.slack[entries] + _RELATIVE * np.abs(
            np.nan_to_num(self._got, posinf=0, neginf=0)
        )
        self._shown = len(set(self._cases[self._wrong].tolist())) >= _LEAST_CASES
        # Few values, as in yes and no, fit many formulas.
        self._varied = len(np.unique(self._right[self._wrong])) >= _LEAST_CASES

    def exact(self) -> PieceClaim | None:
        got = self._got
        if not np.isfinite(got[self._wrong]).any():
            always = "is" if self._wrong.all() else "is sometimes"
            hint = "Look for a division by zero, an overflow, or a log or root of a negative number."
            return PieceClaim(f"{always} NaN or infinite", hint, "not a number")
        if not self._shown:
            return None
        if (got == got[0]).all() or np.abs(got).max() < _NOISE * np.abs(self._right).max() < np.inf:
            value = got[0] if (got == got[0]).all() else 0
            return PieceClaim(
                f"is always {value:.6g}", "Check what you return, and that it is updated.", "never changes"
            )
        if np.iscomplexobj(got) or np.iscomplexobj(self._right):
            if self._fits(self._right.real):
                return PieceClaim("has lost its imaginary part", "Look for an array of floats, or .real.")
            if self._fits(self._right.conj()):
                return PieceClaim(
                    "is the conjugate of what it should be", "Check the sign of the imaginary unit."
                )
            return None
        if set(self._right.tolist()) == {0, 1} and self._fits(1 - self._right):
            return PieceClaim("is always the opposite of what it should be", "Check your comparison.")
        return next(filter(None, self._exact()), None) if self._varied else None

    def _exact(self) -> Iterator[PieceClaim | None]:
        for transform, fact, hint in _TRANSFORMS:
            yield PieceClaim(fact, hint) if self._fits(transform(self._right)) else None
        for places in range(_MOST_PLACES):
            if (self._right == self._right.round(places)).all() and self._fits(
                self._got - self._got.round(places) + self._right
            ):
                yield PieceClaim(
                    "is right, but is not rounded as it should be",
                    "Check how many decimal places are asked for.",
                )
        yield self._scaled()
        yield self._shifted()
        arrays = self._arrays(self._got, self._right, self._allowed)
        for order, fact, hint in _ORDERS if arrays else ():
            if all(
                (moved := order(right)).shape == got.shape and (np.abs(got - moved) <= allowed).all()
                for got, right, allowed in arrays
            ):
                yield PieceClaim(fact, hint)

    def _fits(self, values: np.ndarray) -> bool:
        """Where the formula has no finite value, as for the root of -1, neither may the answer."""
        near = np.abs(self._got - values) <= self._allowed
        return bool((near | ~(np.isfinite(values) | np.isfinite(self._got))).all())

    def _scaled(self) -> PieceClaim | None:
        # A large answer is fitted on some of its entries, and then checked on all.
        factors, some = _factors(self._layout), slice(None, None, len(self._got) // _MOST_FITTED + 1)
        got, slack = self._got[some], self._answers.slack[self._entries][some]
        values = np.array([factor.values for factor in factors])[:, self._cases[some]]
        candidates = Formulas([None], self._right[None, some], factors, values)
        found = fit(
            candidates, TermView(np.arange(len(got))), got, slack, np.ones(len(got), bool), partial=False
        )
        if not (
            found
            and found.scaled
            and self._fits(found.constant * found.factor.values[self._cases] * self._right)
        ):
            return None
        fact, hint = describe(found.constant, found.factor)
        return PieceClaim(fact, f"{hint[0].upper()}{hint[1:]}.")

    def _shifted(self) -> PieceClaim | None:
        gaps = self._got - self._right
        for name, value in (self._layout.scalars | self._layout.sizes).items():
            for sign, way in ((1, "large"), (-1, "small")):
                if self._fits(self._right + sign * value[self._cases]):
                    return PieceClaim(
                        f"is too {way} by exactly {name}", f"Check where {name} is added or subtracted."
                    )
        gap = float(gaps[self._allowed.argmin()])
        if self._wrong.mean() > 0.9 and self._fits(self._right + gap):
            hint = (
                "Check where you start counting."
                if abs(gap) == 1
                else "Look for a constant, or a starting value."
            )
            return PieceClaim(f"is always too {'large' if gap > 0 else 'small'} by {abs(gap):.4g}", hint)
        return None

    def pattern(self) -> PieceClaim | None:
        arrays = self._arrays(self._got, self._right, self._allowed, self._wrong)
        if not self._shown or not arrays or not np.isfinite(self._got).all():
            return None
        failing = [one for one in arrays if one[3].any()]
        if sum(got.size > 1 for got, *_ in failing) < _LEAST_CASES:
            return None
        return min(filter(None, self._patterns(failing)), key=lambda claim: not claim.hint, default=None)

    def _patterns(self, failing: list[list[np.ndarray]]) -> Iterator[PieceClaim | None]:
        is_flat = all(got.ndim == 1 for got, *_ in failing)
        if self._varied and not self._got[self._wrong].any():
            yield PieceClaim(
                "is right but for some entries, which are 0", "Check that every entry is filled in."
            )
        if self._varied and all(
            (np.abs(np.sort(got, None) - np.sort(right, None)) <= allowed.max()).all()
            for got, right, allowed, _ in failing
        ):
            yield PieceClaim(
                "has the right numbers in the wrong places", "Check your indices, or how you sort."
            )
        for region, words in _regions(is_flat, all(got.ndim == 2 for got, *_ in failing)):
            # Where the region is nearly everything, as in small cases, the rest could be right by chance.
            masks = (region(*np.indices(got.shape), *got.shape) for got, *_ in failing)
            outside = 0
            for mask, (_, right, _, wrong) in zip(masks, failing, strict=True):
                if (wrong & ~mask).any():
                    break
                outside += int(np.count_nonzero(right[~mask]))
            else:
                if outside >= 2 * _LEAST_CASES:
                    # That only one end is right says little: it may be a starting value.
                    is_wide = words.startswith(("after", "before"))
                    yield PieceClaim(
                        f"is wrong only {words}", "" if is_wide else "Look at how that part is worked out."
                    )
        if not self._right[self._wrong].any() and self._right.any() and len(np.unique(self._right)) > 2:
            yield PieceClaim("is wrong only where it should be 0", "Check what is left in those entries.")
        for axis, words in [(None, "case"), *([] if is_flat else [(-1, "row"), (0, "column")])]:
            subject = "" if axis is None else f" within each {words}"
            if self._alike(
                failing, axis, lambda got, right, axis: right * _sum(got * right, axis) / _sum(right**2, axis)
            ):
                yield PieceClaim(
                    f"has the right proportions{subject}, but the wrong scale",
                    "Check what you multiply or divide it by.",
                )
            if self._alike(
                failing, axis, lambda got, right, axis: right + (got - right).mean(axis, keepdims=True)
            ):
                yield PieceClaim(
                    f"is off by the same amount in every entry{subject}",
                    "Check what you add to it or subtract.",
                )

    def _alike(
        self, failing: list[list[np.ndarray]], axis: int | None, nearest: Callable[..., np.ndarray]
    ) -> bool:
        """Whether one number for each case, row or column turns the right values into the student's."""
        if np.iscomplexobj(self._got) or not self._varied:
            return False
        telling = 0
        for got, right, allowed, _ in failing:
            if not (np.abs(got - np.nan_to_num(nearest(got, right, axis))) <= allowed).all():
                return False
            telling += bool(((np.ptp(np.abs(right), axis) > 0) & (np.count_nonzero(right, axis) > 1)).any())
        return telling >= _LEAST_CASES

    def _arrays(self, *vectors: np.ndarray) -> list[list[np.ndarray]]:
        """For each case, these vectors' entries in the piece's shape. Empty unless it is always an array."""
        shapes = [node.shape for node in self._piece.nodes if isinstance(node, Grid) and node.shape]
        if len(shapes) < len(self._piece.nodes):
            return []
        stops = np.cumsum([node.stop - node.start for node in self._piece.nodes]).tolist()
        return [
            [vector[start:stop].reshape(shape) for vector in vectors]
            for start, stop, shape in zip([0, *stops], stops, shapes, strict=False)
            if stop > start
        ]


def _sum(values: np.ndarray, axis: int | None) -> np.ndarray:
    return values.sum(axis, keepdims=True)  # type: ignore[no-any-return]


def _regions(is_flat: bool, is_matrix: bool) -> list[tuple[Callable[..., np.ndarray], str]]:
    """Each is a test of an entry's indices and of the shape. The smallest come first."""
    if is_flat:
        return [
            (lambda i, n: i == 0, "in its first entry"),
            (lambda i, n: i == n - 1, "in its last entry"),
            (lambda i, n: (i == 0) | (i == n - 1), "in its first and last entries"),
            (lambda i, n: (i > 0) & (i < n - 1), "between its first and last entries"),
            (lambda i, n: i > 1, "after its first two entries"),
            (lambda i, n: i > 0, "after its first entry"),
            (lambda i, n: i < n - 1, "before its last entry"),
        ]
    matrix: list[tuple[Callable[..., np.ndarray], str]] = [
        (lambda i, j, m, n: i == 0, "in its first row"),
        (lambda i, j, m, n: i == m - 1, "in its last row"),
        (lambda i, j, m, n: j == 0, "in its first column"),
        (lambda i, j, m, n: j == n - 1, "in its last column"),
        (lambda i, j, m, n: i == j, "on its diagonal"),
        (lambda i, j, m, n: i < j, "above its diagonal"),
        (lambda i, j, m, n: i > j, "below its diagonal"),
        (lambda i, j, m, n: (i % max(m - 1, 1) == 0) | (j % max(n - 1, 1) == 0), "on its border"),
        (lambda i, j, m, n: i != j, "off its diagonal"),
        (lambda i, j, m, n: j > 0, "after its first column"),
        (lambda i, j, m, n: i > 0, "after its first row"),
        (lambda i, j, m, n: i < m - 1, "before its last row"),
        (lambda i, j, m, n: j < n - 1, "before its last column"),
    ]
    return matrix if is_matrix else []
