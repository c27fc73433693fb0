"""What a student is told about a function's answers: what is right, one clear message, an example and advice.

The message is put together from the line that the search found, the author's own words, and what the numbers
show. A finding's first line is a fact, and any further line is a hint.
"""

import builtins
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from grader.grading.answers import Comparison
from grader.grading.diagnosis import code
from grader.grading.diagnosis.evidence import Evidence
from grader.grading.diagnosis.examples import example_in, example_of, failing_case
from grader.grading.diagnosis.general import condition_finding, piece_findings
from grader.grading.diagnosis.interface import WRONG_SHAPE, interface_findings
from grader.grading.diagnosis.public_answers import signature_of
from grader.grading.run import bounded, bounded_place
from grader.grading.terms import TermVerdicts
from grader.intake.sources import line_in
from grader.model.names import listed, short_name, split_name
from grader.model.result import Counterexample, ExerciseResult, Finding
from grader.model.submission import Problem, Work
from grader.questions.function import FunctionQuestion


def explained(question: FunctionQuestion, result: ExerciseResult) -> ExerciseResult:
    result = _explained(question, result)
    if question.exercise.ended:
        result = replace(result, diagnosis=tuple(question.located))
    if result.error:
        run = question.run
        settings = code.setting_findings(question.spec, result.error, run.assignment.manifest, run.work)
        result = replace(result, diagnosis=tuple(settings) or result.diagnosis)
    if result.status == "missing":
        name = split_name(question.spec.name).definition
        return replace(result, diagnosis=tuple(code.text_cell_findings(name, question.run.work)))
    findings = (
        replace(one, place=bounded_place(one.place) if one.place and question.run.pinpoint else None)
        for one in result.diagnosis
    )
    return replace(result, diagnosis=tuple(findings))


def _explained(question: FunctionQuestion, result: ExerciseResult) -> ExerciseResult:
    if question.exercise.absent or (question.exercise.ended and question.sample):
        return result
    if question.exercise.ended:  # not even the sample came back
        return replace(result, counterexample=example_of(question.spec, question.cases.sample, 0))
    result = replace(result, advice=tuple(_advice(question)))
    if question.is_right or not question.public:
        return result
    evidence = question.evidence or Evidence(question)
    shown = evidence.shown
    if evidence.raised:
        is_endless = any(one.error and one.error.exception == "EndlessLoopError" for one in question.scored)
        result = replace(result, status="timeout" if is_endless else "error")
    if shown is None:
        finding = Finding(None, "It goes wrong on hidden inputs, though not on the public ones.")
        error = _without_text(question.scored[-1].error, question.run.work) if evidence.raised else None
        example = question.hidden and _hidden_example(question.hidden)
        return replace(result, diagnosis=(finding,), error=error, hidden_example=example)
    error = shown.error and bounded(shown.error)
    if error and error.exception == "NotImplementedError" and _is_unwritten(evidence, error):
        raiser = evidence.inspected.raiser[:100]
        what = raiser if raiser not in ("", short_name(question.spec.name).rpartition(".")[2]) else "this"
        return replace(
            result, status="missing", error=Problem(f"You have not written {what} yet.", error.place)
        )
    findings = _findings(evidence, shown, error)
    case = failing_case(shown)
    return replace(
        result,
        right=() if _is_unsteady(question) else tuple(_praise(evidence, shown, findings)),
        diagnosis=tuple(findings),
        counterexample=None if case is None else example_in(shown, case, evidence.inspected.arguments),
        error=error,
        advice=(
            *filter(None, [code.redefinition(split_name(question.spec.name).definition, question.run.work)]),
            *result.advice,
        ),
        signature=None if question.public.passed or _is_unsteady(question) else signature_of(question.public),
    )


def _is_unwritten(evidence: Evidence, error: Problem) -> bool:
    is_librarys = error.place and "NotImplementedError" not in error.place.text
    return not (is_librarys or evidence.inspected.is_written or evidence.question.located)


def _findings(evidence: Evidence, shown: Comparison, error: Problem | None) -> list[Finding]:
    question, inspected = evidence.question, evidence.inspected
    lines = question.located
    if _is_unsteady(question):
        unsteady = code.unsteady_finding(question.spec, inspected)
        return lines or [unsteady]
    outer = code.global_findings(inspected, error)
    if outer and all(line.place == outer[0].place for line in lines):
        return _one_message(lines, outer, exact=outer)
    interface = interface_findings(shown, evidence.answers)
    declared = evidence.declared
    meant = code.exception_findings(question.spec, error, inspected) if error else []
    if error:  # the example is one that raises
        declared = [
            replace(one, message=f"{one.message} (That is on the inputs that do not raise.)")
            for one in declared
            if one.where or one.mistake
        ]
    if error and error.exception == "NotImplementedError":
        return lines or meant
    if lines:
        facts = [] if interface or declared or error else piece_findings(evidence, exact_only=True)[:1]
        # The values on the line that raised are of use only if that is the line to mend.
        if error and [line.place for line in lines] == [error.place]:
            facts = [one for one in meant if "\n" in one.message]
        exact = [one for one in declared if one.mistake]
        if question.spec.judged:  # the judge's reason is kept, as a fact about the same slip
            declared = [replace(one, mistake=one.mistake or lines[0].mistake) for one in declared]
        return _one_message(lines, [*facts, *interface, *declared], exact)
    if error or shown.nones:
        findings, condition = [*meant, *interface, *declared], condition_finding(evidence)
        if question.doubts and question.doubts.place:  # found on the inputs that do not raise
            findings.append(question.doubts)
        if condition and (meant or not error):
            return [_with_condition(findings[0], condition), *findings[1:]]
        return [*filter(None, [condition]), *findings]
    return _with_doubts(_with_general_causes(evidence, interface, declared), question.doubts)


def _with_doubts(findings: list[Finding], doubts: Finding | None) -> list[Finding]:
    """What the student's own values say of the fault's place goes with the one finding on their numbers."""
    on_numbers = [one for one in findings if one.where != "interface"] or findings
    if doubts is None or (doubts.place is None and len(on_numbers) > 1):
        return findings
    if len(on_numbers) > 1:
        return [*findings, doubts]
    (only,) = on_numbers
    joined = Finding(
        only.where, f"{only.message}\n{doubts.message}", only.mistake or doubts.mistake, doubts.place
    )
    return [joined if one is only else one for one in findings]


def _with_condition(finding: Finding, condition: Finding) -> Finding:
    """One finding that says on which inputs an answer raises or returns None, and what that means."""
    hint = finding.message.removeprefix("Your function returns None on some inputs.\n")
    return replace(finding, message=f"{_fact(condition)}\n{hint}")


def _with_general_causes(
    evidence: Evidence, interface: list[Finding], declared: list[Finding]
) -> list[Finding]:
    """Whatever is only located gets a cause that needs no declaration, if one holds."""
    findings = [*interface, *declared]
    vague = [one for one in findings if one.mistake is None]
    # A wrong shape may be only a symptom, as when a sum is missing.
    symptoms = [one for one in interface if one.mistake == WRONG_SHAPE and not declared]
    if findings and not vague and not symptoms:
        return findings
    causes: list[Finding] = []
    # A claim about the whole answer would repeat, or blur, a cause that is known for a part of it.
    if not any(one.mistake for one in declared):
        causes = piece_findings(evidence)
        if not symptoms and not any(one.mistake for one in causes):
            causes = list(filter(None, [condition_finding(evidence)])) or causes
    if symptoms and causes and "too few" not in symptoms[0].message and "too many" not in symptoms[0].message:
        merged = replace(symptoms[0], message=f"{_fact(symptoms[0])}\n{causes[0].message}")
        return [merged if one in symptoms else one for one in findings]
    if symptoms:
        return findings
    stated = [one for one in vague if one.where or evidence.question.spec.judged]
    if len(stated) == 1 and causes:
        causes[0] = Finding(stated[0].where, f"{stated[0].message}\n{causes[0].message}", causes[0].mistake)
        stated = []
    kept = [one for one in findings if one.mistake or one in stated or not causes]
    return [*kept, *causes] or [Finding(None, f"{_wrong_pieces(evidence)} wrong.")]


def _wrong_pieces(evidence: Evidence) -> str:
    answers = evidence.answers
    names = [answers.layout.pieces[number].name for number in answers.wrong_pieces]
    if not answers.is_whole or not any(names) or len(names) > 3:
        return "Your answer is"
    return f"{listed(names)} {'are' if len(names) > 1 else 'is'}"


def _one_message(
    lines: Sequence[Finding], others: list[Finding], exact: Collection[Finding]
) -> list[Finding]:
    """The lines that the search found, with what else is known said once.

    An `exact` finding names the very cause, so it replaces the search's hint. Of another, only the fact
    is kept.
    """
    if not lines:
        return others
    line = lines[0]
    # A term or the interface that is at fault stays named, for the class's page.
    told = [one for one in others if one in exact] + [
        Finding(one.where, _fact(one), line.mistake)
        for one in others
        if one not in exact and (one.where or (one.mistake and len(lines) == 1))
    ]
    if not told or len(lines) > 1:
        return [*lines, *told]
    first, (promise, _, hint) = told[0], line.message.partition("\n")
    message = "\n".join([promise, first.message, *([] if first in exact else [hint])])
    return [replace(line, where=first.where, message=message, mistake=first.mistake), *told[1:]]


def _fact(finding: Finding) -> str:
    return finding.message.partition("\n")[0]


def _praise(evidence: Evidence, shown: Comparison, findings: Sequence[Finding]) -> list[str]:
    """A sentence for each term and part that is right on every case."""
    question, answers = evidence.question, evidence.answers
    right: list[str] = []
    if terms := question.spec.terms:
        blamed = {finding.where for finding in findings if not (finding.mended and finding.where is None)}
        sound, verdicts = question.right_terms() - blamed, TermVerdicts(shown).right
        right += [
            f"Your {term.label} is right."
            for term in terms
            if term.name in sound and verdicts[term.name] and None not in blamed
        ]
    if shown.miscalculated and shown.rejected is None and answers.is_whole:
        names = enumerate(question.spec.returns)
        right += [f"{name} is right." for part, name in names if part not in evidence.wrong_parts]
    return right


def _hidden_example(hidden: Comparison) -> Counterexample | None:
    case = failing_case(hidden, by_size=True)
    if case is None:
        return None
    example = example_in(hidden, case)
    if error := hidden.error and bounded(hidden.error):
        return replace(example, difference=f"{error.message}{f' (at {error.place})' if error.place else ''}")
    if changed := [
        name for name, first in hidden.changed.items() if first == case and not example.difference
    ]:
        return replace(example, difference=f"The call changes {listed(changed)}.")
    return example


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
        whose = "cost" if cost is question else cost.spec.name
        culprit = f" The gradient is right, so look at your {whose}." if question.is_right else ""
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
