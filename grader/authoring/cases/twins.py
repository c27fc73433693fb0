"""Twins: copies of a case that differ from it in one way, and so isolate a term. See `grading/terms.py`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from grader.authoring.cases.evaluator import Case, Evaluator
from grader.model.case_files import Twins
from grader.model.declarations import Exercise, Term
from grader.values.tensors import like, tensor_parts


class TermTwins(Struct, frozen=True):
    """One term's twins of one case."""

    term: str
    on: Case  # only this term is switched on
    off: Case
    moved: Case | None  # as `on`, but changed in a way that the term ignores
    idle: Case | None  # as `on`, but at arguments where the term is zero


class Family(Struct, frozen=True):
    """A case, with its twins."""

    case: Case
    twins: tuple[TermTwins, ...] = ()

    @property
    def members(self) -> list[Case]:
        twins = [twin for one in self.twins for twin in (one.on, one.off, one.moved, one.idle) if twin]
        return list(dict.fromkeys([self.case, *twins]))


class TwinMaker:
    def __init__(
        self,
        exercise: Exercise,
        parameters: Sequence[str],
        reference: Evaluator,
        is_fair: Callable[[Case], bool],
    ) -> None:
        self._parameters, self._reference, self._is_fair = parameters, reference, is_fair
        self.switched = [term for term in exercise.terms if term.off]

    def family(self, case: Case, *, whole: bool) -> Family:
        """The case with each term switched off and, if `whole`, its other twins too."""
        if not self.switched or self.is_bare(case):
            return Family(case)

        def usable(twin: Case) -> bool:
            numbers = self._reference.numbers_like(self._reference.wire(case), twin)
            return bool(np.isfinite(numbers).all()) and self._is_fair(twin)

        def changed(twin: Case, changes: Mapping[str, Any]) -> Case | None:
            return next(filter(usable, [self._changed(twin, changes)]), None) if whole and changes else None

        twins = []
        for term in self.switched:
            on, off = self._only(term, case), self._only(None, case)
            if on != off and usable(on) and usable(off):
                twins.append(
                    TermTwins(term.name, on, off, changed(on, term.unmoved_by), changed(on, term.zero_at))
                )
                self._check_claims(term, twins[-1])
        return Family(case, tuple(twins))

    def gather(
        self, families: Sequence[Family], order: Callable[[Case], Any] | None = None
    ) -> tuple[list[Case], Twins]:
        """The families' distinct cases, and which of them are twins."""
        members = dict.fromkeys(member for family in families for member in family.members)
        cases = sorted(members, key=order) if order else list(members)
        numbers = {case: number for number, case in enumerate(cases)}
        twins = Twins([number for case, number in numbers.items() if self.switched and self.is_bare(case)])
        twins.switched.update({term.name: [] for term in self.switched})
        for one in (term_twins for family in families for term_twins in family.twins):
            on, off = numbers[one.on], numbers[one.off]
            twins.switched[one.term].append((on, off))
            if one.moved:
                twins.moved.setdefault(one.term, []).append((on, numbers[one.moved], off))
            if one.idle:
                twins.idle.setdefault(one.term, []).append(numbers[one.idle])
        return cases, twins

    def is_bare(self, case: Case) -> bool:
        """Whether every term that can be is switched off."""
        return self._only(None, case) == case

    def term_values(self, term: Term, case: Case) -> np.ndarray:
        expected = self._reference.wire(case)
        base = self._reference.numbers_like(expected, self._only(None, case))
        return self._reference.numbers_like(expected, self._only(term, case)) - base if term.off else base

    def _only(self, kept: Term | None, case: Case) -> Case:
        for term in self.switched:
            if term is not kept:
                case = self._changed(case, term.off)
        return case

    def _check_claims(self, term: Term, twins: TermTwins) -> None:
        """A false claim would blame the wrong term."""
        values = self.term_values(term, twins.on)
        noise = 1e-9 * (1 + np.abs(self._reference.numbers(twins.on)).max(initial=0))
        if twins.moved and (np.abs(self.term_values(term, twins.moved) - values) > noise).any():
            raise ValueError(f"the term {term.name!r} does change under its unmoved_by=")
        if twins.idle and (np.abs(self.term_values(term, twins.idle)) > noise).any():
            raise ValueError(f"the term {term.name!r} is not zero at its zero_at=")

    def _changed(self, case: Case, changes: Mapping[str, Any]) -> Case:
        pairs = zip(self._parameters, case.arguments, strict=False)
        return Case(
            tuple(_replaced(value, changes[name]) if name in changes else value for name, value in pairs)
        )


def _replaced(value: Any, change: Any) -> Any:
    if callable(change):
        return change(value)
    if parts := tensor_parts(value):
        return like(value, np.full_like(parts.content, change))
    if isinstance(value, np.ndarray):
        return np.full_like(value, change)
    return float(change) if isinstance(value, float) else change
