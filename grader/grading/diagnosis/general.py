"""The cause of a wrong answer, found with nothing that the author declared.

Each wrong piece gets the most exact claim that holds. Failing that, the whole answer is said to be right on
some kind of input.
"""

import numpy as np

from grader.grading.answers import Comparison
from grader.grading.diagnosis.conditions import conditions_of, when_right
from grader.grading.diagnosis.evidence import Evidence
from grader.grading.diagnosis.public_answers import trivial_cases, wrong_cases
from grader.grading.diagnosis.relations import PieceClaim, Relations
from grader.grading.diagnosis.structure import step_claim, variant_claim
from grader.model.names import listed
from grader.model.result import Finding

_MOST_FINDINGS = 3


def piece_findings(evidence: Evidence, *, exact_only: bool = False) -> list[Finding]:
    """Each message is a fact, and on a second line a hint. A claim with no hint gives no cause."""
    answers = evidence.answers
    if not answers.is_whole or evidence.question.spec.judged:
        return []
    named: dict[PieceClaim, list[str]] = {}
    for number in answers.wrong_pieces:
        if found := _claim(evidence, number, exact_only):
            names = named.setdefault(found[1], [])
            names += [found[0]] * (found[0] not in names)
    findings = []
    for claim, names in list(named.items())[:_MOST_FINDINGS]:
        subject = listed(names) or "Your answer"
        fact = f"{'Each of ' * (len(names) > 1)}{subject} {claim.fact}."
        title = f"{listed(names) or 'answer'}: {claim.title or claim.fact.removeprefix('is ')}"
        findings.append(Finding(None, f"{fact}\n{claim.hint}".strip(), title if claim.hint else None))
    return findings


def _claim(evidence: Evidence, number: int, exact_only: bool) -> tuple[str, PieceClaim] | None:
    """The name of the piece, or of the part that it is in, and what can be said of that."""
    answers, layout = evidence.answers, evidence.answers.layout
    piece = layout.pieces[number]
    relations = Relations(answers, number) if answers.present[layout.piece_of == number].all() else None
    if relations and (claim := relations.exact()):
        return piece.name, claim
    if exact_only:
        return None
    wrong_in_part = [one for one in answers.wrong_pieces if layout.pieces[one].part == piece.part]
    name = piece.name if len(wrong_in_part) == 1 else (answers.exercise.spec.returns or [""])[piece.part]
    if not any(batch.alignment.order for batch in answers.batches):
        if claim := variant_claim(answers, piece.part, evidence.wrong_parts) or step_claim(
            answers, piece.part
        ):
            return name, claim
        if ignored := evidence.ignored.get(piece.part):
            hint = "It stays the same when they change, and the right answer does not."
            return name, PieceClaim(
                f"does not depend on the values passed as {listed(ignored, 'or')}",
                hint,
                f"ignores {listed(ignored)}",
            )
    pattern = relations and relations.pattern()
    return (piece.name, pattern) if pattern else None


def _refuted_by_probes(evidence: Evidence, drawn: list[Comparison]) -> set[str]:
    """The conditions that a wrongly answered probe meets. Drawn cases often meet several at once."""
    if not evidence.probes:
        return set()
    wrong, sets = wrong_cases(evidence.probes), tuple(batch.cases for batch in (*drawn, evidence.probes))
    conditions = conditions_of(evidence.question.spec.parameters, sets)
    return {one.words for one in conditions if (one.met[-len(wrong) :] & wrong).any()}


def condition_finding(evidence: Evidence) -> Finding | None:
    """The kind of input on which the answer is right or, for one that raises, on which it does not."""
    question = evidence.question
    if not (question.diagnostic and evidence.public):
        return None
    drawn = [question.diagnostic, evidence.public]
    # An answer that raises or returns None on some inputs may be wrong on others too, for another reason.
    nothing = [batch.raised if evidence.raised else batch.nones for batch in drawn]
    switches = {name for term in question.spec.terms for name in term.switch}
    refuted = set() if any(nothing) else _refuted_by_probes(evidence, drawn)
    for batches in [drawn, *([[*drawn, evidence.probes]] if evidence.probes else [])]:
        if any(nothing):
            cases = [batch.raised if evidence.raised else batch.nones for batch in batches]
            wrong = np.concatenate(
                [np.isin(range(len(one.cases)), own) for one, own in zip(batches, cases, strict=True)]
            )
            trivial = np.zeros(len(wrong), bool)
        else:
            wrong = np.concatenate(list(map(wrong_cases, batches)))
            trivial = np.concatenate([trivial_cases(batch.cases) for batch in batches])
        conditions = conditions_of(question.spec.parameters, tuple(batch.cases for batch in batches))
        # That a wrong term does no harm while it is switched off, or zero, says nothing new.
        usable = [
            one
            for one in conditions
            if any(nothing) or not (one.parameter in switches or (switches and one.words.endswith("all 0")))
        ]
        usable = [one for one in usable if one.words not in refuted]
        if not wrong.any() or not (found := when_right(usable, wrong, trivial)):
            continue
        if any(nothing):
            title = (
                f"{'raises an exception' if evidence.raised else 'returns None'} only when {found.opposite}"
            )
            fact = f"Your function {title}."
        elif found.met.mean() > 0.5:
            title, fact = (
                f"wrong only when {found.opposite}",
                f"Your answer is wrong only when {found.opposite}.",
            )
        elif (wrong | trivial | found.met).all():
            title, fact = f"right when {found.words}", f"Your answer is right only when {found.words}."
        else:
            title = f"right when {found.words}"
            fact = f"Your answer is right whenever {found.words}, but wrong on most other inputs."
        return Finding(None, f"{fact}\n{found.hint}".strip(), title)
    return None
