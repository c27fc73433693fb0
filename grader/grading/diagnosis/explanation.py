"""What a student is told about a function's answers: what is right, what is wrong, an example and advice."""

import builtins
from collections.abc import Collection

from msgspec.structs import replace

from grader.grading.answers import Comparison
from grader.grading.assignment import ExerciseCases
from grader.grading.diagnosis.causes import CauseFinder
from grader.grading.diagnosis.examples import example_of, smallest_failure
from grader.grading.diagnosis.interface import exception_findings, interface_findings
from grader.grading.run import bounded
from grader.grading.terms import TermVerdicts
from grader.intake.sources import line_in
from grader.model.result import ExerciseResult, Finding
from grader.model.submission import Problem, Work
from grader.questions.function import FunctionQuestion

_UNSTEADY = Finding(
    None,
    "Your function gave two different answers to the same input. Look for a global variable or a default "
    "argument that carries over from call to call, np.empty, or random numbers.",
    "the answer changes from call to call",
)


def explained(question: FunctionQuestion, result: ExerciseResult) -> ExerciseResult:
    if question.exercise.absent or (question.exercise.ended and question.sample):
        return result
    if question.exercise.ended:  # not even the sample came back
        return replace(result, counterexample=example_of(question.spec, question.cases.sample, 0))
    result = replace(result, advice=tuple(_advice(question)))
    if question.is_right or not question.scored:
        return result
    raised = not question.answered
    if raised:
        is_endless = any(one.error and one.error.exception == "EndlessLoopError" for one in question.scored)
        result = replace(result, status="timeout" if is_endless else "error")
    public = filter(None, (question.diagnostic, question.public))
    shown = next((batch for batch in public if (batch.error if raised else not batch.passed)), None)
    if shown is None:
        finding = Finding(None, "It goes wrong on hidden inputs, though not on the public ones.")
        error = _without_text(question.scored[-1].error, question.run.work) if raised else None
        return replace(result, diagnosis=(finding,), error=error)
    error = shown.error and bounded(shown.error)
    if error and error.exception == "NotImplementedError":
        return replace(result, status="missing", error=Problem("You have not written this yet.", error.place))
    doubted = {term.name for term in question.spec.terms} - question.right_terms()
    right, findings = (
        ([], [_UNSTEADY]) if _is_unsteady(question) else _diagnosis(question.cases, shown, doubted)
    )
    findings += exception_findings(question.spec, error) if error else []
    example = smallest_failure(shown)
    return replace(result, right=tuple(right), diagnosis=tuple(findings), counterexample=example, error=error)


def _diagnosis(
    exercise: ExerciseCases, batch: Comparison, doubted: Collection[str]
) -> tuple[list[str], list[Finding]]:
    """Sentences on what is right, and findings. A term in `doubted` failed elsewhere, so is not praised."""
    findings, verdicts, terms = interface_findings(batch), TermVerdicts(batch), exercise.spec.terms
    if batch.miscalculated and batch.cases is exercise.diagnostic:
        findings += _causes(exercise, verdicts)
    elif batch.miscalculated:
        findings += [
            Finding(term.name, f"Your {term.label} is wrong on some inputs, such as the one shown.")
            for term in terms
            if verdicts.right[term.name] is False
        ] or [Finding(None, "Your answer is wrong on some inputs, such as the one shown.")]
    blamed = {finding.where for finding in findings}
    right = [
        f"Your {term.label} is right."
        for term in terms
        if verdicts.right[term.name] and term.name not in {*doubted, *blamed} and None not in blamed
    ]
    if batch.miscalculated and batch.rejected is None:
        wrong_parts = set(batch.cases.layout[0][~batch.close].tolist())
        right += [
            f"{name} is right." for part, name in enumerate(exercise.spec.returns) if part not in wrong_parts
        ]
    return right, findings


def _causes(exercise: ExerciseCases, verdicts: TermVerdicts) -> list[Finding]:
    batch, finder = verdicts.comparison, CauseFinder(exercise, verdicts)
    if known := finder.whole_mistake():
        return [known]
    if batch.rejected is not None:
        reason = batch.rejected[batch.miscalculated[0]][:500]
        return [Finding(None, reason or "Your answer is not one that the exercise accepts.")]
    if rounding := finder.rounding():
        return rounding
    return (finder.terms() if False in verdicts.right.values() else []) or finder.whole_answer()


def _is_unsteady(question: FunctionQuestion) -> bool:
    """Whether the sample got another answer among the diagnostic cases. Twins then mean nothing."""
    sample, diagnostic = question.sample, question.diagnostic
    if sample is None or diagnostic is None or question.spec.judged or sample.error:
        return False
    node = diagnostic.outline.nodes[question.cases.diagnostics.sample_number]
    first, again = sample.vector, diagnostic.vector[node.start : node.stop]
    return first.shape == again.shape and bool(
        (abs(first - again) > sample.cases.tolerance.max(initial=0)).any()
    )


def _advice(question: FunctionQuestion) -> list[str]:
    advice: list[str] = []
    if (advised := question.advised) and not advised.passed:
        # A wrong answer is wrong on these cases too, which says nothing more unless it raises.
        failing = [*advised.raised, *(advised.miscalculated if question.is_right else [])]
        advice += dict.fromkeys(question.cases.diagnostics.advice[case] for case in sorted(failing))
    if question.disagrees_with_cost and (cost := question.cost):
        culprit = " The gradient is right, so look at the cost." if question.is_right else ""
        whose = "cost" if cost is question else cost.spec.name
        where = f" This shows in {' and '.join(question.disagreeing)}." if question.disagreeing else ""
        disagrees = f"Your gradient disagrees with the numerical derivative of your own {whose}."
        advice.append(disagrees + where + culprit)
    return advice


def _without_text(error: Problem | None, work: Work) -> Problem:
    """An exception's own words could repeat a hidden input, so only its type and line are kept."""
    kind = error.exception if error and hasattr(builtins, error.exception or "") else None
    place = error.place if error else None
    place = place and line_in(work, place)
    return Problem(f"{kind or 'An exception'}, on a hidden input", place, exception=kind)
