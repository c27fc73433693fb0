"""Which terms of an answer are right, told from twin cases alone. Scoring and diagnosis both rest on this.

A *term* is a part of a formula that some argument switches off. *Twins* are cases that differ in one way: the
answers with a term on and off differ by that term alone. The *base* is the term that is left when all others
are off.
"""

from functools import cache

import numpy as np
from msgspec import Struct

from grader.grading.answers import Comparison
from grader.grading.cases import Cases
from grader.model.assignment import TermSpec

# A wrong term can be much larger than the right one, and so can its rounding error in float32.
_ROUNDING = 2e-6
_NEARLY_ALL = 0.9
_CLEARLY = 10  # a term is seen to be right only where it is this many tolerances from zero


class TermView(Struct, frozen=True):
    """A way to see one term alone: the entries at `plus`, less those of their twins at `minus`."""

    plus: np.ndarray
    minus: np.ndarray | None = None

    def of(self, values: np.ndarray) -> np.ndarray:
        seen = values.take(self.plus, axis=-1)
        return seen if self.minus is None else seen - values.take(self.minus, axis=-1)

    def within(self, chosen: np.ndarray) -> "TermView":
        return TermView(self.plus[chosen], None if self.minus is None else self.minus[chosen])

    def spread(self, slack: np.ndarray) -> np.ndarray:
        return slack[self.plus] if self.minus is None else slack[self.plus] + slack[self.minus]  # type: ignore[no-any-return]


class TwinViews(Struct, frozen=True):
    switched: TermView  # on, less off: the term alone
    on: TermView
    moved: TermView  # on, less moved: everything but the term
    moved_off: TermView
    idle: TermView


class Views(Struct, frozen=True):
    everything: TermView
    bare: TermView
    terms: dict[str, TwinViews]


@cache
def views_of(cases: Cases) -> Views:
    twins = cases.stored.twins

    def column(rows: list[tuple[int, ...]], index: int) -> np.ndarray:
        return cases.entries(row[index] for row in rows)

    terms = {}
    for name in twins.switched:
        pairs: list[tuple[int, ...]] = [*twins.switched[name]]
        moved: list[tuple[int, ...]] = [*twins.moved.get(name, [])]
        terms[name] = TwinViews(
            TermView(column(pairs, 0), column(pairs, 1)),
            TermView(column(pairs, 0)),
            TermView(column(moved, 0), column(moved, 1)),
            TermView(column(moved, 2)),
            TermView(cases.entries(twins.idle.get(name, []))),
        )
    return Views(TermView(np.arange(len(cases.numbers))), TermView(cases.entries(twins.bare)), terms)


def slack_of(tolerance: np.ndarray, got: np.ndarray) -> np.ndarray:
    """How far each of a student's numbers may be from a formula that explains it."""
    return tolerance + _ROUNDING * np.abs(np.where(np.isfinite(got), got, 0))  # type: ignore[no-any-return]


class TermVerdicts:
    """The verdict on each term. `right[name]` is True, False, or None where the numbers do not say."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.views = views_of(comparison.cases)
        self.got = comparison.numbers
        self.residual = self.got - comparison.cases.numbers
        self.slack = slack_of(comparison.cases.tolerance, self.got)
        self.right: dict[str, bool | None] = {}
        self.stays_on: str | None = None  # a term that is still there when it should be off
        if terms := comparison.spec.terms:
            base = next(term for term in terms if not term.switch)
            self._judge_terms(base, [term for term in terms if term.switch])

    def wrong(self, view: TermView) -> np.ndarray:
        """Which of the view's entries are finite and wrong."""
        seen = view.of(self.residual)
        return np.isfinite(seen) & (np.abs(seen) > view.spread(self.slack))  # type: ignore[no-any-return]

    def _judge_terms(self, base: TermSpec, others: list[TermSpec]) -> None:
        base_right = self._verdict(self.views.bare)
        if not base_right:
            self.stays_on = next((term.name for term in others if term.adds and self._stays_on(term)), None)
        if self.stays_on:
            base_right = True
        elif base_right is None and self._never_finite(others):
            base_right = False
        self.right[base.name] = base_right
        for term in others:
            views = self.views.terms[term.name]
            if term.name == self.stays_on:
                self.right[term.name] = False
            elif term.adds:
                self.right[term.name] = self._verdict(views.switched)
            else:
                self.right[term.name] = self._verdict(views.on) if base_right else None
        if all(self.right.values()) and not self.comparison.close.all():
            self.right.update(dict.fromkeys(term.name for term in others))  # wrong only where no twin looks

    def _stays_on(self, term: TermSpec) -> bool:
        """Whether the error in the base ignores all that this term ignores, and vanishes where it does."""
        views, close = self.views.terms[term.name], self.comparison.close
        return bool(
            len(views.idle.plus)
            and close[views.idle.plus].all()
            and not close[views.moved_off.plus].all()
            and not self.wrong(views.moved).any()
            and self._seen_clearly(views.moved)
        )

    def _verdict(self, view: TermView) -> bool | None:
        if self.wrong(view).any():
            return False
        return True if np.isfinite(view.of(self.got)).all() and self._seen_clearly(view) else None

    def _seen_clearly(self, view: TermView) -> bool:
        return bool((np.abs(view.of(self.got)) > _CLEARLY * view.spread(self.slack)).any())

    def _never_finite(self, others: list[TermSpec]) -> bool:
        """Whether NaN or infinity is there on nearly every case with the other terms off, or at zero."""
        cases, broken = self.comparison.cases, self.comparison.present & ~np.isfinite(self.got)
        quiet = np.concatenate(
            [self.views.bare.plus, *(self.views.terms[term.name].idle.plus for term in others)]
        )
        return bool(np.isin(cases.case_of[quiet], cases.case_of[broken]).mean() > _NEARLY_ALL)


def right_terms(comparison: Comparison) -> set[str]:
    """The terms that earn their points."""
    # NaN or infinity anywhere counts as a crash does, so credit never depends on which case showed it.
    if not np.isfinite(comparison.vector).all() and not np.isfinite(comparison.numbers).all():
        return set()
    return {name for name, right in TermVerdicts(comparison).right.items() if right}
