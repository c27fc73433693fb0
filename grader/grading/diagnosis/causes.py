"""What an author's terms and known mistakes say of wrong numbers, in a teaching assistant's words."""

import numpy as np

from grader.grading.answers import Comparison
from grader.grading.diagnosis.factors import Fit, candidates_for, describe, fit, term_values
from grader.grading.diagnosis.public_answers import AnswerLayout, PublicAnswers
from grader.grading.terms import TermVerdicts, TermView
from grader.model.assignment import TermSpec
from grader.model.result import Finding
from grader.values.outline import Grid

_MOST_DECIMALS = 5
_LEAST_ROUNDED = 5  # wrong entries: fewer could all be round by chance
_ROUNDED = "the answer is rounded"


def declared_findings(answers: PublicAnswers, shown: Comparison) -> list[Finding]:
    """For the wrong numbers in `shown`. A finding with no `mistake` only says which term is wrong."""
    if not shown.miscalculated:
        return []
    exercise, verdicts = answers.exercise, TermVerdicts(shown)
    finder, is_diagnostic = CauseFinder(answers, verdicts), shown.cases is exercise.diagnostic
    if is_diagnostic and (known := finder.whole_mistake()):
        return [known]
    if shown.rejected is not None:
        reason = shown.rejected[shown.miscalculated[0]][:500]
        return [Finding(None, reason or "Your answer is not one that the exercise accepts.")]
    if rounding := finder.rounding():
        return rounding
    spoilt = [term for term in exercise.spec.terms if verdicts.right[term.name] is False]
    if not is_diagnostic:
        return [Finding(term.name, f"Your {term.label} is wrong on some inputs.") for term in spoilt]
    findings = finder.terms() if spoilt else []
    return findings or (finder.whole_answer() if exercise.diagnostics.mistakes else [])


class CauseFinder:
    """Fits the author's terms and known mistakes to the diagnostic cases, and confirms them on the others."""

    def __init__(self, answers: PublicAnswers, verdicts: TermVerdicts) -> None:
        self._answers, self._verdicts, self._layout = answers, verdicts, answers.layout
        self._spec, self._views = answers.exercise.spec, answers.layout.views
        self._got, self._present = answers.got, answers.present

    def rounding(self) -> list[Finding]:
        """Rounding spoils every term a little, so it is looked for first."""
        wrong, expected = self._present & ~self._answers.close, self._layout.expected
        got, error = self._got[wrong], np.abs(self._got - expected)[wrong].max(initial=0)
        # Entries that are left at 0 look rounded too, where the right ones are small.
        if len(got) < _LEAST_ROUNDED or not error < 1 or not got.any():
            return []
        whole = (got.round() == got).all() and (expected[wrong].round() != expected[wrong]).all()
        places = [n for n in range(1, _MOST_DECIMALS + 1) if error < 10.0**-n and (got.round(n) == got).all()]
        if whole:
            message = "Your answer is cut to whole numbers. Look for an integer array, int() or round()."
        elif places:
            message = f"Your answer is rounded to {places[0]} decimal places. Return it as it is."
        else:
            return []
        spoilt = [term for term in self._spec.terms if self._verdicts.right[term.name] is False]
        return [
            Finding(spoilt[0].name if spoilt else None, message, _ROUNDED),
            *(Finding(term.name, f"That spoils your {term.label} too.", _ROUNDED) for term in spoilt[1:]),
        ]

    def whole_mistake(self) -> Finding | None:
        if not any(mistake.whole for mistake in self._answers.exercise.diagnostics.mistakes):
            return None
        partial = not self._verdicts.comparison.present.all()
        found = self._fit(None, self._views.everything, self._got, self._present, partial)
        if found is None or found.mistake is None or found.scaled:
            return None
        return Finding(found.mistake.where, found.mistake.message, found.mistake.title)

    def whole_answer(self) -> list[Finding]:
        """For an exercise with no terms, or a failure that no twin locates."""
        findings, _ = self._explain(None, self._views.everything, self._got, self._layout.expected)
        return [finding for finding in findings if finding.mistake]

    def _fit(
        self, term: TermSpec | None, view: TermView, signal: np.ndarray, use: np.ndarray, partial: bool
    ) -> Fit | None:
        candidates, first = (
            candidates_for(self._layout, term and term.name),
            self._layout.is_diagnostic[view.plus],
        )
        return fit(
            candidates, view, signal, self._answers.slack, use & first, partial=partial, confirm=use & ~first
        )

    def _wrong(self, view: TermView, signal: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the view's entries can be judged, and which of those are wrong."""
        present = self._present[view.plus] & self._present[view.plus if view.minus is None else view.minus]
        seen, expected = view.of(signal), view.of(right)
        present &= self._layout.is_diagnostic[view.plus] | (np.isfinite(expected) & np.isfinite(seen))
        return present, present & ~(np.abs(seen - expected) <= view.spread(self._answers.slack))

    def terms(self) -> list[Finding]:
        verdicts = self._verdicts
        base = next(term for term in self._spec.terms if not term.switch)
        base_values: np.ndarray | None = self._right_values(base)
        findings: list[Finding] = []
        if verdicts.right[base.name] is False:
            findings, base_values = self._explain(base, self._views.bare, self._got, self._right_values(base))
        others = [term for term in self._spec.terms if term.switch]
        if base_values is None and len(others) == 1 and (both := self._under_a_term_left_on(base, others[0])):
            return both
        for term in others:
            if verdicts.right[term.name] is not False:
                continue
            views = self._views.terms[term.name]
            if not term.adds:
                wrong = self._wrong(views.on, self._got, self._layout.expected)[1]
                findings.append(self._unnamed(term, views.on, wrong))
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
        moved = self._views.terms[term.name].moved
        findings, base_values = self._explain(base, moved, self._got, self._right_values(base))
        if base_values is None or not findings:
            return []
        others = self._left_on(term, self._got - base_values)
        return findings + others if all(finding.mistake for finding in others) else []

    def _left_on(self, term: TermSpec, signal: np.ndarray) -> list[Finding]:
        switched = self._views.terms[term.name].switched
        assert switched.minus is not None
        view = TermView(np.concatenate([switched.plus, switched.minus]))
        findings, _ = self._explain(term, view, signal, self._right_values(term))
        if any(finding.mistake for finding in findings):
            return findings
        switch = " and ".join(term.switch)
        message = (
            f"Your {term.label} is still there when {switch} switches it off: check how it uses {switch}."
        )
        off = switched.minus[self._layout.is_diagnostic[switched.minus]]
        named = self._verdicts.stays_on == term.name and np.isfinite(signal[off]).all()
        return (
            [Finding(term.name, message, f"{term.label}: not switched off by {switch}")]
            if named
            else findings
        )

    def _explain(
        self, term: TermSpec | None, view: TermView, signal: np.ndarray, right: np.ndarray
    ) -> tuple[list[Finding], np.ndarray | None]:
        """Findings for one term, and the student's values of it everywhere if they are wholly explained."""
        present, wrong = self._wrong(view, signal, right)
        seen, allowed = view.of(signal), view.spread(self._answers.slack)
        part_of = self._layout.piece_of
        parts = part_of[view.plus]
        wrong_parts = sorted(set(parts[wrong & np.isfinite(seen)].tolist()) or set(parts[wrong].tolist()))
        partial = bool(self._verdicts.comparison.raised)
        in_wrong_parts = np.isin(np.arange(len(self._layout.pieces)), wrong_parts)

        def attempt(chosen: np.ndarray) -> tuple[Finding, np.ndarray] | None:
            use = present & chosen[parts]
            subject, place = self._subject(term, view, wrong & use)
            if (np.abs(seen[use]) <= allowed[use]).all():
                missing = _missing(term, view, subject, place)
                return (missing, np.zeros(len(right))) if missing else None
            found = self._fit(term, view, signal, use, partial)
            return None if found is None else (_worded(found, term, subject, place), found.values)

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
        where, (subject, place) = term.name if term else None, self._subject(term, view, wrong)
        if wrong.any() and not np.isfinite(view.of(self._got)[wrong]).any():
            causes = "look for a division by zero, or a log or root of a number that is not positive"
            title = f"{term.label if term else 'answer'}: not a number"
            return Finding(where, f"{subject} is NaN or infinite: {causes}.{place}", title)
        return Finding(where, f"{subject} is wrong.{place}")

    def _subject(self, term: TermSpec | None, view: TermView, wrong: np.ndarray) -> tuple[str, str]:
        """What a finding on these entries begins with, and the sentence that ends it."""
        label, pieces = term.label if term else "answer", self._layout.pieces
        places = _places(self._layout, view, wrong)
        spared = set(range(len(pieces))) - set(self._layout.piece_of[view.plus][wrong].tolist())
        # "Your data loss is wrong" must not stand beside "loss is right".
        if places and any(pieces[number].name in label.split() for number in spared):
            return f"In {places}, the part that comes from the {label}", ""
        return f"Your {label}", f" This shows in {places}." if places else ""

    def _right_values(self, term: TermSpec) -> np.ndarray:
        return term_values(self._layout, term.name)


def _missing(term: TermSpec | None, view: TermView, subject: str, place: str) -> Finding | None:
    """What it means that the view shows nothing at all."""
    if term and term.switch and view.minus is not None:
        sign = f"{' and '.join(term.switch)} makes no difference"
    elif term and view.minus is None:
        sign = "it is always 0"
    else:
        return None
    message = f"{subject} is missing: {sign}. Check that it is added, and not overwritten.{place}"
    return Finding(term.name, message, f"{term.label}: missing")


def _worded(found: Fit, term: TermSpec | None, subject: str, place: str) -> Finding:
    label, where = (term.label, term.name) if term else ("answer", None)
    if found.mistake is None:
        fault, hint = describe(found.constant, found.factor)
        return Finding(where, f"{subject} {fault}: {hint}.{place}", f"{label}: {fault.removeprefix('is ')}")
    message = found.mistake.message
    if found.scaled:
        fault, hint = describe(found.constant, found.factor)
        message += f" Besides that, your {label} {fault}: {hint}."
    return Finding(where or found.mistake.where, message + place, found.mistake.title)


def _places(layout: AnswerLayout, view: TermView, wrong: np.ndarray) -> str:
    """Such as "db and dw[0] only", if the answer has named pieces."""
    pieces, indices, sizes = (one[view.plus] for one in (layout.piece_of, layout.index, layout.length))
    places = []
    for number in sorted(set(pieces[wrong].tolist())):
        (name, _, nodes), within = layout.pieces[number], wrong & (pieces == number) & (sizes > 1)
        first, last = indices[within] == 0, indices[within] == sizes[within] - 1
        if not name:
            return ""
        if not within.any() or not isinstance(nodes[-1], Grid) or len(nodes[-1].shape) != 1:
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
    return " and ".join(places)
