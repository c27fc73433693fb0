"""Tells which terms of an answer are right, from twin cases alone. Scoring and diagnosis both rest on it."""

from functools import cache

import numpy as np
from msgspec import Struct

from grader.grading.stored.cases import Cases
from grader.grading.verdicts.comparing import Comparison
from grader.model.assignment import TermSpec

# A wrong term can be much larger than the right one, and so can its rounding error in float32.
_ROUNDING = 2e-6
_NEARLY_ALL = 0.9
_CLEARLY = 10  # a term is seen to be right only where it is this many tolerances from zero


class Lens(Struct, frozen=True):
    """Shows one term: some entries, less those of their twins."""

    plus: np.ndarray
    minus: np.ndarray | None = None

    def view(self, values: np.ndarray) -> np.ndarray:
        seen = values.take(self.plus, axis=-1)
        return seen if self.minus is None else seen - values.take(self.minus, axis=-1)

    def spread(self, slack: np.ndarray) -> np.ndarray:
        return slack[self.plus] if self.minus is None else slack[self.plus] + slack[self.minus]  # type: ignore[no-any-return]


class TermLenses(Struct, frozen=True):
    switched: Lens  # on, less off: the term alone
    on: Lens
    moved: Lens  # on, less moved: everything but the term
    moved_off: Lens
    idle: Lens


class Lenses(Struct, frozen=True):
    everything: Lens
    bare: Lens
    terms: dict[str, TermLenses]


@cache
def lenses_of(cases: Cases) -> Lenses:
    twins = cases.stored.twins

    def column(rows: list[tuple[int, ...]], index: int) -> np.ndarray:
        return cases.entries(row[index] for row in rows)

    terms = {}
    for name in twins.switched:
        pairs: list[tuple[int, ...]] = [*twins.switched[name]]
        moved: list[tuple[int, ...]] = [*twins.moved.get(name, [])]
        terms[name] = TermLenses(
            Lens(column(pairs, 0), column(pairs, 1)),
            Lens(column(pairs, 0)),
            Lens(column(moved, 0), column(moved, 1)),
            Lens(column(moved, 2)),
            Lens(cases.entries(twins.idle.get(name, []))),
        )
    return Lenses(Lens(np.arange(len(cases.numbers))), Lens(cases.entries(twins.bare)), terms)


class Location:
    """`right[name]` is True, False, or None where the numbers do not say."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.lenses = lenses_of(comparison.cases)
        self.got = comparison.aligned.numbers
        self.residual = self.got - comparison.cases.numbers
        self.slack = comparison.cases.tolerance + _ROUNDING * np.abs(
            np.where(np.isfinite(self.got), self.got, 0)
        )
        self.right: dict[str, bool | None] = {}
        self.stays_on: str | None = None  # a term that is still there when it should be off
        if terms := comparison.spec.terms:
            base = next(term for term in terms if not term.switch)
            self._locate(base, [term for term in terms if term.switch])

    def wrong(self, lens: Lens) -> np.ndarray:
        """Which of the lens's entries are finite and wrong."""
        seen = lens.view(self.residual)
        return np.isfinite(seen) & (np.abs(seen) > lens.spread(self.slack))  # type: ignore[no-any-return]

    def _locate(self, base: TermSpec, others: list[TermSpec]) -> None:
        base_right = self._verdict(self.lenses.bare)
        if not base_right:
            self.stays_on = next((term.name for term in others if term.adds and self._stays_on(term)), None)
        if self.stays_on:
            base_right = True
        elif base_right is None and self._never_finite(others):
            base_right = False
        self.right[base.name] = base_right
        for term in others:
            lenses = self.lenses.terms[term.name]
            if term.name == self.stays_on:
                self.right[term.name] = False
            elif term.adds:
                self.right[term.name] = self._verdict(lenses.switched)
            else:
                self.right[term.name] = self._verdict(lenses.on) if base_right else None
        if all(self.right.values()) and not self.comparison.close.all():
            self.right.update(dict.fromkeys(term.name for term in others))  # wrong only where no twin looks

    def _stays_on(self, term: TermSpec) -> bool:
        """Whether the error in the base ignores all that this term ignores, and vanishes where it does."""
        lenses, close = self.lenses.terms[term.name], self.comparison.close
        return bool(
            len(lenses.idle.plus)
            and close[lenses.idle.plus].all()
            and not close[lenses.moved_off.plus].all()
            and not self.wrong(lenses.moved).any()
            and self._seen_clearly(lenses.moved)
        )

    def _verdict(self, lens: Lens) -> bool | None:
        if self.wrong(lens).any():
            return False
        return True if np.isfinite(lens.view(self.got)).all() and self._seen_clearly(lens) else None

    def _seen_clearly(self, lens: Lens) -> bool:
        return bool((np.abs(lens.view(self.got)) > _CLEARLY * lens.spread(self.slack)).any())

    def _never_finite(self, others: list[TermSpec]) -> bool:
        """Whether NaN or infinity is there on nearly every case with the other terms off, or at zero."""
        cases, broken = self.comparison.cases, self.comparison.aligned.present & ~np.isfinite(self.got)
        quiet = np.concatenate(
            [self.lenses.bare.plus, *(self.lenses.terms[term.name].idle.plus for term in others)]
        )
        return bool(np.isin(cases.case_of[quiet], cases.case_of[broken]).mean() > _NEARLY_ALL)
