"""Puts what the numbers show about each wrong term into a teaching assistant's words."""

import numpy as np

from grader.grading.diagnosis import scales
from grader.grading.diagnosis.fitting import Fit, candidates_for, fit
from grader.grading.diagnosis.patterns import which_entries, which_inputs
from grader.grading.stored.assignment import Material
from grader.grading.verdicts.locating import Lens, Location
from grader.model.assignment import TermSpec
from grader.model.result import Finding

_MOST_DECIMALS = 5
_LEAST_ROUNDED = 5  # wrong entries: fewer could all be round by chance
_ROUNDED = "the answer is rounded"


class Namer:
    def __init__(self, material: Material, location: Location) -> None:
        self._material, self._location = material, location
        self._spec, self._ladder = material.spec, material.ladder
        self._got, self._present = location.got, location.comparison.aligned.present

    def rounding(self) -> list[Finding]:
        """Rounding spoils every term a little, so it is looked for first."""
        location = self._location
        wrong = self._present & ~location.comparison.close
        got, error = self._got[wrong], np.abs(location.residual[wrong]).max(initial=0)
        if len(got) < _LEAST_ROUNDED or not error < 1:
            return []
        whole = (got.round() == got).all() and (self._ladder.numbers.round() != self._ladder.numbers).any()
        places = [n for n in range(1, _MOST_DECIMALS + 1) if error < 10.0**-n and (got.round(n) == got).all()]
        if whole:
            message = "Your answer is cut to whole numbers. Look for an integer array, int() or round()."
        elif places:
            message = f"Your answer is rounded to {places[0]} decimal places. Return it as it is."
        else:
            return []
        spoilt = [term for term in self._spec.terms if location.right[term.name] is False]
        return [
            Finding(spoilt[0].name if spoilt else None, message, _ROUNDED),
            *(Finding(term.name, f"That spoils your {term.label} too.", _ROUNDED) for term in spoilt[1:]),
        ]

    def whole_mistake(self) -> Finding | None:
        candidates, everything = candidates_for(self._material, None), self._location.lenses.everything
        if len(candidates.mistakes) == 1:
            return None
        found = fit(
            candidates,
            everything,
            self._got,
            self._location.slack,
            self._present,
            partial=not self._present.all(),
        )
        if found is None or found.mistake is None or found.scaled:
            return None
        return Finding(found.mistake.where, found.mistake.message, found.mistake.title)

    def whole_answer(self) -> list[Finding]:
        """For an exercise with no terms, or a failure that no twin locates."""
        everything = self._location.lenses.everything
        return self._explain(None, everything, self._got, self._ladder.numbers)[0]

    def terms(self) -> list[Finding]:
        location = self._location
        base = next(term for term in self._spec.terms if not term.switch)
        base_values: np.ndarray | None = self._right_values(base)
        findings: list[Finding] = []
        if location.right[base.name] is False:
            findings, base_values = self._explain(
                base, location.lenses.bare, self._got, self._right_values(base)
            )
        others = [term for term in self._spec.terms if term.switch]
        if base_values is None and len(others) == 1 and (both := self._under_a_term_left_on(base, others[0])):
            return both
        for term in others:
            if location.right[term.name] is not False:
                continue
            lenses = location.lenses.terms[term.name]
            if not term.adds:
                findings.append(self._unnamed(term, lenses.on, location.wrong(lenses.on)))
            elif term.name == location.stays_on and base_values is not None:
                findings += self._left_on(term, self._got - base_values)
            else:
                findings += self._explain(term, lenses.switched, self._got, self._right_values(term))[0]
        return findings

    def _under_a_term_left_on(self, base: TermSpec, term: TermSpec) -> list[Finding]:
        """Two at once: a wrong base, which only the moved twins show, and a term that ignores its switch."""
        if not term.adds or self._location.right[term.name]:
            return []
        moved = self._location.lenses.terms[term.name].moved
        findings, base_values = self._explain(base, moved, self._got, self._right_values(base))
        if base_values is None or not findings:
            return []
        others = self._left_on(term, self._got - base_values)
        return findings + others if all(finding.mistake for finding in others) else []

    def _left_on(self, term: TermSpec, signal: np.ndarray) -> list[Finding]:
        switched = self._location.lenses.terms[term.name].switched
        assert switched.minus is not None
        lens = Lens(np.concatenate([switched.plus, switched.minus]))
        findings, _ = self._explain(term, lens, signal, self._right_values(term))
        if any(finding.mistake for finding in findings):
            return findings
        switch = " and ".join(term.switch)
        message = (
            f"Your {term.label} is still there when {switch} switches it off: check how it uses {switch}."
        )
        named = self._location.stays_on == term.name and np.isfinite(signal[switched.minus]).all()
        return (
            [Finding(term.name, message, f"{term.label}: not switched off by {switch}")]
            if named
            else findings
        )

    def _explain(
        self, term: TermSpec | None, lens: Lens, signal: np.ndarray, right: np.ndarray
    ) -> tuple[list[Finding], np.ndarray | None]:
        """Findings for one term, and the student's values of it everywhere if they are wholly explained."""
        present = (
            self._present[lens.plus]
            if lens.minus is None
            else self._present[lens.plus] & self._present[lens.minus]
        )
        seen, allowed = lens.view(signal), lens.spread(self._location.slack)
        wrong = present & ~(np.abs(seen - lens.view(right)) <= allowed)
        part_of = self._ladder.layout[0]
        parts = part_of[lens.plus]
        wrong_parts = sorted(set(parts[wrong & np.isfinite(seen)].tolist()) or set(parts[wrong].tolist()))
        candidates = candidates_for(self._material, term.name if term else None)
        partial = bool(self._location.comparison.raised)
        label, where = (term.label, term.name) if term else ("answer", None)
        in_wrong_parts = np.isin(np.arange(max(len(self._spec.returns), 1)), wrong_parts)

        def attempt(chosen: np.ndarray) -> tuple[Finding, np.ndarray] | None:
            use = present & chosen[parts]
            place = which_entries(self._material, lens, wrong & use)
            if (np.abs(seen[use]) <= allowed[use]).all():
                missing = _missing(term, lens, place)
                return (missing, np.zeros(len(right))) if missing else None
            found = fit(candidates, lens, signal, self._location.slack, use, partial=partial)
            return None if found is None else (_worded(found, label, where, place), found.values)

        if wrong_parts and (together := attempt(in_wrong_parts)):
            return [together[0]], np.where(in_wrong_parts[part_of], together[1], right)
        findings, values = [], right
        unexplained = np.zeros(len(wrong), bool)
        for part in wrong_parts:
            chosen = np.arange(len(in_wrong_parts)) == part
            if len(wrong_parts) > 1 and (alone := attempt(chosen)):
                findings.append(alone[0])
                values = np.where(chosen[part_of], alone[1], values)
            else:
                unexplained |= wrong & chosen[parts]
        if unexplained.any():
            return [*findings, self._unnamed(term, lens, unexplained)], None
        return findings, values

    def _unnamed(self, term: TermSpec | None, lens: Lens, wrong: np.ndarray) -> Finding:
        label, where = (term.label, term.name) if term else ("answer", None)
        place = which_entries(self._material, lens, wrong)
        if not np.isfinite(lens.view(self._got)[wrong]).any():
            causes = "look for a division by zero, or a log or root of a number that is not positive"
            return Finding(
                where, f"Your {label} is NaN or infinite: {causes}.{place}", f"{label}: not a number"
            )
        when = which_inputs(self._material, lens, wrong, self._present[lens.plus])
        return Finding(
            where, f"Your {label} is wrong{when}. Work the example out on paper, step by step.{place}"
        )

    def _right_values(self, term: TermSpec) -> np.ndarray:
        return np.frombuffer(self._material.study.terms[term.name])


def _missing(term: TermSpec | None, lens: Lens, place: str) -> Finding | None:
    """What it means that the lens shows nothing at all."""
    if term and term.switch and lens.minus is not None:
        sign = f"{' and '.join(term.switch)} makes no difference"
    elif term and lens.minus is None:
        sign = "it is always 0"
    else:
        return None
    message = f"Your {term.label} is missing: {sign}. Check that it is added, and not overwritten.{place}"
    return Finding(term.name, message, f"{term.label}: missing")


def _worded(found: Fit, label: str, where: str | None, place: str) -> Finding:
    if found.mistake is None:
        fault, hint = scales.describe(found.constant, found.factor)
        return Finding(
            where, f"Your {label} {fault}: {hint}.{place}", f"{label}: {fault.removeprefix('is ')}"
        )
    message = found.mistake.message
    if found.scaled:
        fault, hint = scales.describe(found.constant, found.factor)
        message += f" Besides that, your {label} {fault}: {hint}."
    return Finding(where or found.mistake.where, message + place, found.mistake.title)
