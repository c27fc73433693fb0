"""Puts what the numbers show about each wrong term into a teaching assistant's words."""

import numpy as np

from grader.checks import scales
from grader.checks.assignment import Material
from grader.checks.fitting import Fit, candidates_for, fit
from grader.checks.locating import Lens, Location
from grader.checks.manifest import TermSpec
from grader.result import Finding

_MOST_DECIMALS = 5


class Namer:
    def __init__(self, material: Material, location: Location) -> None:
        self._material, self._location = material, location
        self._spec, self._ladder = material.spec, material.ladder
        self._got, self._present = location.got, location.comparison.aligned.present

    def rounding(self) -> Finding | None:
        """Rounding spoils every term a little, so it is looked for first."""
        error = np.abs(self._location.residual[self._present]).max(initial=0)
        if not error <= 0.51 or error == 0:
            return None
        for decimals in range(_MOST_DECIMALS + 1):
            wrong = self._got[self._present & ~self._location.comparison.close]
            if error <= 0.51 * 10.0**-decimals and len(wrong) > 2 and (wrong.round(decimals) == wrong).all():
                message = f"Your answer is rounded to {decimals} decimal places. Return it as it is."
                return Finding("interface", message, "the answer is rounded")
        return None

    def whole_mistake(self) -> Finding | None:
        candidates, everything = candidates_for(self._material, None), self._location.lenses.everything
        if len(candidates.mistakes) == 1:
            return None
        found = fit(candidates, everything, self._got, self._location.slack, self._present)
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
        label, where = (term.label, term.name) if term else ("answer", None)
        in_wrong_parts = np.isin(np.arange(max(len(self._spec.returns), 1)), wrong_parts)

        def attempt(chosen: np.ndarray) -> tuple[Finding, np.ndarray] | None:
            use = present & chosen[parts]
            place = self._place(lens, wrong & use)
            if (np.abs(seen[use]) <= allowed[use]).all():
                if term and term.switch and lens.minus is not None:
                    message = f"Your {label} is missing: {' and '.join(term.switch)} makes no difference."
                else:
                    message = f"Your {label} is missing: it is always 0." if lens.minus is None else ""
                missing = Finding(
                    where,
                    f"{message} Check that it is added, and not overwritten.{place}",
                    f"{label}: missing",
                )
                return (missing, np.zeros(len(right))) if message and term else None
            found = fit(candidates, lens, signal, self._location.slack, use)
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
        place = self._place(lens, wrong)
        if not np.isfinite(lens.view(self._got)[wrong]).any():
            causes = "look for a division by zero, or a log or root of a number that is not positive"
            return Finding(
                where, f"Your {label} is NaN or infinite: {causes}.{place}", f"{label}: not a number"
            )
        when = self._when(lens, wrong)
        return Finding(
            where, f"Your {label} is wrong{when}. Work the example out on paper, step by step.{place}"
        )

    def _when(self, lens: Lens, wrong: np.ndarray) -> str:
        """A size at which the term is always right points to a sum or a loop."""
        cases = self._ladder.case_of[lens.plus]
        for name, values in self._material.study.sizes.items():
            single = (np.array(values)[cases] == 1) & self._present[lens.plus]
            if len(set(cases[single].tolist())) > 2 and not wrong[single].any():
                return f", though it is right when {name} = 1: check how you go over the {name} items"
        return ""

    def _place(self, lens: Lens, wrong: np.ndarray) -> str:
        names = self._spec.returns
        if not names:
            return ""
        parts, indices, sizes = self._ladder.layout[:, lens.plus]
        places = []
        for part in sorted(set(parts[wrong].tolist())):
            name, within = names[part], wrong & (parts == part) & (sizes > 1)
            first, last = indices[within] == 0, indices[within] == sizes[within] - 1
            if not within.any() or len(self._ladder.parts[-1][part]) != 1:
                places.append(name)
            elif first.all():
                places.append(f"{name}[0] only")
            elif last.all():
                places.append(f"the last entry of {name} only")
            elif not first.any():
                places.append(f"the entries of {name} after the first")
            elif not last.any():
                places.append(f"the entries of {name} before the last")
            else:
                places.append(f"the entries of {name}, first to last")
        return f" This shows in {', and in '.join(places)}." if places else ""

    def _right_values(self, term: TermSpec) -> np.ndarray:
        return np.frombuffer(self._material.study.terms[term.name])


def _worded(found: Fit, label: str, where: str | None, place: str) -> Finding:
    if found.mistake is None:
        fault, hint = scales.describe(found.constant, found.factor)
        return Finding(
            where, f"Your {label} {fault}: {hint}.{place}", f"{label}: {fault.removeprefix('is ')}"
        )
    message = found.mistake.message
    if found.scaled:
        fault, hint = scales.describe(found.constant, found.factor)
        message += f" Apart from that, it {fault}: {hint}."
    return Finding(where or found.mistake.where, message + place, found.mistake.title)
