"""Puts what the numbers show about each wrong term into a teaching assistant's words."""

import numpy as np

from grader.grading.assignment import ExerciseCases
from grader.grading.diagnosis.factors import Fit, candidates_for, describe, fit
from grader.grading.terms import TermVerdicts, TermView
from grader.model.assignment import TermSpec
from grader.model.result import Finding
from grader.values.outline import Grid

_MOST_DECIMALS = 5
_LEAST_ROUNDED = 5  # wrong entries: fewer could all be round by chance
_ROUNDED = "the answer is rounded"


class CauseFinder:
    """Looks for the cause of wrong numbers, in the answers to the diagnostic cases."""

    def __init__(self, exercise: ExerciseCases, verdicts: TermVerdicts) -> None:
        self._exercise, self._verdicts = exercise, verdicts
        self._spec, self._cases = exercise.spec, exercise.diagnostic
        self._got, self._present = verdicts.got, verdicts.comparison.present

    def rounding(self) -> list[Finding]:
        """Rounding spoils every term a little, so it is looked for first."""
        verdicts = self._verdicts
        wrong = self._present & ~verdicts.comparison.close
        got, error = self._got[wrong], np.abs(verdicts.residual[wrong]).max(initial=0)
        if len(got) < _LEAST_ROUNDED or not error < 1:
            return []
        whole = (got.round() == got).all() and (self._cases.numbers.round() != self._cases.numbers).any()
        places = [n for n in range(1, _MOST_DECIMALS + 1) if error < 10.0**-n and (got.round(n) == got).all()]
        if whole:
            message = "Your answer is cut to whole numbers. Look for an integer array, int() or round()."
        elif places:
            message = f"Your answer is rounded to {places[0]} decimal places. Return it as it is."
        else:
            return []
        spoilt = [term for term in self._spec.terms if verdicts.right[term.name] is False]
        return [
            Finding(spoilt[0].name if spoilt else None, message, _ROUNDED),
            *(Finding(term.name, f"That spoils your {term.label} too.", _ROUNDED) for term in spoilt[1:]),
        ]

    def whole_mistake(self) -> Finding | None:
        candidates, everything = candidates_for(self._exercise, None), self._verdicts.views.everything
        if len(candidates.mistakes) == 1:
            return None
        found = fit(
            candidates,
            everything,
            self._got,
            self._verdicts.slack,
            self._present,
            partial=not self._present.all(),
        )
        if found is None or found.mistake is None or found.scaled:
            return None
        return Finding(found.mistake.where, found.mistake.message, found.mistake.title)

    def whole_answer(self) -> list[Finding]:
        """For an exercise with no terms, or a failure that no twin locates."""
        everything = self._verdicts.views.everything
        return self._explain(None, everything, self._got, self._cases.numbers)[0]

    def terms(self) -> list[Finding]:
        verdicts = self._verdicts
        base = next(term for term in self._spec.terms if not term.switch)
        base_values: np.ndarray | None = self._right_values(base)
        findings: list[Finding] = []
        if verdicts.right[base.name] is False:
            findings, base_values = self._explain(
                base, verdicts.views.bare, self._got, self._right_values(base)
            )
        others = [term for term in self._spec.terms if term.switch]
        if base_values is None and len(others) == 1 and (both := self._under_a_term_left_on(base, others[0])):
            return both
        for term in others:
            if verdicts.right[term.name] is not False:
                continue
            views = verdicts.views.terms[term.name]
            if not term.adds:
                findings.append(self._unnamed(term, views.on, verdicts.wrong(views.on)))
            elif term.name == verdicts.stays_on and base_values is not None:
                findings += self._left_on(term, self._got - base_values)
            else:
                findings += self._explain(term, views.switched, self._got, self._right_values(term))[0]
        return findings

    def _under_a_term_left_on(self, base: TermSpec, term: TermSpec) -> list[Finding]:
        """Findings for two slips at once: the base is wrong, and the other term ignores its switch.

        No case then shows the base alone, but two cases in which the other term is the same differ by it.
        """
        if not term.adds or self._verdicts.right[term.name]:
            return []
        moved = self._verdicts.views.terms[term.name].moved
        findings, base_values = self._explain(base, moved, self._got, self._right_values(base))
        if base_values is None or not findings:
            return []
        others = self._left_on(term, self._got - base_values)
        return findings + others if all(finding.mistake for finding in others) else []

    def _left_on(self, term: TermSpec, signal: np.ndarray) -> list[Finding]:
        switched = self._verdicts.views.terms[term.name].switched
        assert switched.minus is not None
        view = TermView(np.concatenate([switched.plus, switched.minus]))
        findings, _ = self._explain(term, view, signal, self._right_values(term))
        if any(finding.mistake for finding in findings):
            return findings
        switch = " and ".join(term.switch)
        message = (
            f"Your {term.label} is still there when {switch} switches it off: check how it uses {switch}."
        )
        named = self._verdicts.stays_on == term.name and np.isfinite(signal[switched.minus]).all()
        return (
            [Finding(term.name, message, f"{term.label}: not switched off by {switch}")]
            if named
            else findings
        )

    def _explain(
        self, term: TermSpec | None, view: TermView, signal: np.ndarray, right: np.ndarray
    ) -> tuple[list[Finding], np.ndarray | None]:
        """Findings for one term, and the student's values of it everywhere if they are wholly explained."""
        present = (
            self._present[view.plus]
            if view.minus is None
            else self._present[view.plus] & self._present[view.minus]
        )
        seen, allowed = view.of(signal), view.spread(self._verdicts.slack)
        wrong = present & ~(np.abs(seen - view.of(right)) <= allowed)
        part_of = self._cases.layout[0]
        parts = part_of[view.plus]
        wrong_parts = sorted(set(parts[wrong & np.isfinite(seen)].tolist()) or set(parts[wrong].tolist()))
        candidates = candidates_for(self._exercise, term.name if term else None)
        partial = bool(self._verdicts.comparison.raised)
        label, where = (term.label, term.name) if term else ("answer", None)
        in_wrong_parts = np.isin(np.arange(max(len(self._spec.returns), 1)), wrong_parts)

        def attempt(chosen: np.ndarray) -> tuple[Finding, np.ndarray] | None:
            use = present & chosen[parts]
            place = which_entries(self._exercise, view, wrong & use)
            if (np.abs(seen[use]) <= allowed[use]).all():
                missing = _missing(term, view, place)
                return (missing, np.zeros(len(right))) if missing else None
            found = fit(candidates, view, signal, self._verdicts.slack, use, partial=partial)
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
            return [*findings, self._unnamed(term, view, unexplained)], None
        return findings, values

    def _unnamed(self, term: TermSpec | None, view: TermView, wrong: np.ndarray) -> Finding:
        label, where = (term.label, term.name) if term else ("answer", None)
        place = which_entries(self._exercise, view, wrong)
        if not np.isfinite(view.of(self._got)[wrong]).any():
            causes = "look for a division by zero, or a log or root of a number that is not positive"
            return Finding(
                where, f"Your {label} is NaN or infinite: {causes}.{place}", f"{label}: not a number"
            )
        when = which_inputs(self._exercise, view, wrong, self._present[view.plus])
        return Finding(
            where, f"Your {label} is wrong{when}. Work the example out on paper, step by step.{place}"
        )

    def _right_values(self, term: TermSpec) -> np.ndarray:
        return np.frombuffer(self._exercise.diagnostics.terms[term.name])


def _missing(term: TermSpec | None, view: TermView, place: str) -> Finding | None:
    """What it means that the view shows nothing at all."""
    if term and term.switch and view.minus is not None:
        sign = f"{' and '.join(term.switch)} makes no difference"
    elif term and view.minus is None:
        sign = "it is always 0"
    else:
        return None
    message = f"Your {term.label} is missing: {sign}. Check that it is added, and not overwritten.{place}"
    return Finding(term.name, message, f"{term.label}: missing")


def _worded(found: Fit, label: str, where: str | None, place: str) -> Finding:
    if found.mistake is None:
        fault, hint = describe(found.constant, found.factor)
        return Finding(
            where, f"Your {label} {fault}: {hint}.{place}", f"{label}: {fault.removeprefix('is ')}"
        )
    message = found.mistake.message
    if found.scaled:
        fault, hint = describe(found.constant, found.factor)
        message += f" Besides that, your {label} {fault}: {hint}."
    return Finding(where or found.mistake.where, message + place, found.mistake.title)


_LEAST_CASES = 3  # fewer could be right by chance


def which_entries(exercise: ExerciseCases, view: TermView, wrong: np.ndarray) -> str:
    """A sentence that follows a finding, if the answer has named parts."""
    names, diagnostic = exercise.spec.returns, exercise.diagnostic
    if not names:
        return ""
    parts, indices, sizes = diagnostic.layout[:, view.plus]
    places = []
    for part in sorted(set(parts[wrong].tolist())):
        name, within = names[part], wrong & (parts == part) & (sizes > 1)
        first, last = indices[within] == 0, indices[within] == sizes[within] - 1
        node = diagnostic.parts[-1][part]
        if not within.any() or not isinstance(node, Grid) or len(node.shape) != 1:
            places.append(name)
        elif first.all():
            places.append(f"{name}[0] only")
        elif last.all():
            places.append(f"the last entry of {name} only")
        elif not first.any():
            places.append(f"{name} after its first entry")
        elif not last.any():
            places.append(f"{name} before its last entry")
        else:
            places.append(f"all of {name}")
    return f" This shows in {' and '.join(places)}." if places else ""


def which_inputs(exercise: ExerciseCases, view: TermView, wrong: np.ndarray, present: np.ndarray) -> str:
    """A clause that follows "is wrong", if there is a kind of input on which it never is."""
    cases = exercise.diagnostic.case_of[view.plus]

    def always_right(kind: list[bool]) -> bool:
        of_kind = np.array(kind)[cases] & present
        return len(set(cases[of_kind].tolist())) >= _LEAST_CASES and not wrong[of_kind].any()

    for name, values in zip(
        exercise.spec.parameters, zip(*exercise.diagnostic.arguments, strict=False), strict=False
    ):
        if always_right([isinstance(value, np.ndarray) and value.dtype.kind == "f" for value in values]):
            return f" when {name} holds integers: look for an array that takes its type from {name}"
    for name, sizes in exercise.diagnostics.sizes.items():
        if always_right([size == 1 for size in sizes]):
            return f", though not on the cases with {name} = 1: check your sums and loops first"
    return ""
