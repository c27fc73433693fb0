"""Gathers cases with their twins: copies that differ in one way, and so isolate a term."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from grader.authoring.cases.evaluating import Evaluator, key_of
from grader.execution.arguments import Arguments
from grader.grading.declared.declaring import Exercise, Term
from grader.model.case_files import Twins


class Relatives(Struct, frozen=True):
    """One term's twins of one case."""

    term: str
    on: Arguments  # only this term is switched on
    off: Arguments
    moved: Arguments | None
    idle: Arguments | None


class Family(Struct, frozen=True):
    case: Arguments
    relatives: tuple[Relatives, ...] = ()

    @property
    def members(self) -> dict[bytes, Arguments]:
        twins = [twin for one in self.relatives for twin in (one.on, one.off, one.moved, one.idle) if twin]
        return {key_of(member): member for member in (self.case, *twins)}


class Twinning:
    def __init__(
        self,
        exercise: Exercise,
        parameters: Sequence[str],
        reference: Evaluator,
        is_fair: Callable[..., object],
    ) -> None:
        self._parameters, self._reference, self._is_fair = parameters, reference, is_fair
        self.switched = [term for term in exercise.terms if term.off]

    def family(self, case: Arguments, *, whole: bool) -> Family:
        """The case with each term switched off and, if `whole`, its other twins too."""
        if not self.switched or self.is_bare(case):
            return Family(case)
        form = self._reference.flat(case)[0]

        def usable(twin: Arguments) -> bool:
            return bool(np.isfinite(self._reference.numbers_like(form, twin)).all() and self._is_fair(*twin))

        relatives = []
        for term in self.switched:
            on, off = self.only(term, case), self.bare(case)
            moved = self._changed(on, term.unmoved_by) if whole and term.unmoved_by else None
            idle = self._changed(on, term.zero_at) if whole and term.zero_at else None
            if key_of(on) != key_of(off) and all(map(usable, filter(None, (on, off, moved, idle)))):
                self._check_claims(term, on, moved, idle)
                relatives.append(Relatives(term.name, on, off, moved, idle))
        return Family(case, tuple(relatives))

    def gather(
        self, families: Sequence[Family], order: Callable[[Arguments], Any] | None = None
    ) -> tuple[list[Arguments], Twins]:
        members = {key: member for family in families for key, member in family.members.items()}
        cases = sorted(members.values(), key=order) if order else list(members.values())
        numbers = {key_of(case): number for number, case in enumerate(cases)}
        twins = Twins([number for number, case in enumerate(cases) if self.switched and self.is_bare(case)])
        twins.switched.update({term.name: [] for term in self.switched})
        for one in (relatives for family in families for relatives in family.relatives):
            on, off = numbers[key_of(one.on)], numbers[key_of(one.off)]
            twins.switched[one.term].append((on, off))
            if one.moved:
                twins.moved.setdefault(one.term, []).append((on, numbers[key_of(one.moved)], off))
            if one.idle:
                twins.idle.setdefault(one.term, []).append(numbers[key_of(one.idle)])
        return cases, twins

    def bare(self, case: Arguments) -> Arguments:
        return self.only(None, case)

    def is_bare(self, case: Arguments) -> bool:
        return key_of(self.bare(case)) == key_of(case)

    def only(self, kept: Term | None, case: Arguments) -> Arguments:
        for term in self.switched:
            if term is not kept:
                case = self._changed(case, term.off)
        return case

    def term_values(self, term: Term, case: Arguments) -> np.ndarray:
        form = self._reference.flat(case)[0]
        base = self._reference.numbers_like(form, self.bare(case))
        return self._reference.numbers_like(form, self.only(term, case)) - base if term.off else base

    def _check_claims(
        self, term: Term, on: Arguments, moved: Arguments | None, idle: Arguments | None
    ) -> None:
        """A false claim would blame the wrong term."""
        values = self.term_values(term, on)
        noise = 1e-9 * (1 + np.abs(self._reference.flat(on)[1]).max(initial=0))
        if moved and (np.abs(self.term_values(term, moved) - values) > noise).any():
            raise ValueError(f"the term {term.name!r} does change under its unmoved_by=")
        if idle and (np.abs(self.term_values(term, idle)) > noise).any():
            raise ValueError(f"the term {term.name!r} is not zero at its zero_at=")

    def _changed(self, case: Arguments, changes: Mapping[str, Any]) -> Arguments:
        return tuple(
            _replaced(value, changes[name]) if name in changes else value
            for name, value in zip(self._parameters, case, strict=False)
        )


def _replaced(value: Any, change: Any) -> Any:
    if callable(change):
        return change(value)
    if isinstance(value, np.ndarray):
        return np.full_like(value, change)
    return float(change) if isinstance(value, float) else change
