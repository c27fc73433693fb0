"""Adds to an exercise's score all that explains it."""

import builtins
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from grader.grading.diagnosis.advising import advice_for
from grader.grading.verdicts.comparing import Comparison
from grader.grading.verdicts.scoring import Outcome, scored
from grader.grading.verdicts.trial import Trial
from grader.model.result import ExerciseResult, Finding
from grader.model.submission import Place, Problem, Work

_LONGEST_MESSAGE = 2000
_UNSTEADY = Finding(
    None,
    "Your function gave two different answers to the same input. Look for a global variable or a default "
    "argument that carries over from call to call, np.empty, or random numbers.",
    "the answer changes from call to call",
)


def exercise_result(
    trial: Trial, outcomes: Sequence[Outcome], trials: Mapping[str, Trial], work: Work
) -> ExerciseResult:
    result = scored(trial, outcomes)
    if ended := trial.ended:
        return _never_answered(trial, replace(result, status=ended[0], error=bounded(ended[1])))
    result = replace(result, advice=tuple(advice_for(trial, trials)))
    if not trial.whole_is_right():
        return _explained(trial, result, work)
    findings = [
        Finding(None, f'It fails the check "{outcome.check.title}".', f"fails: {outcome.check.title}")
        for outcome in outcomes
        if outcome.check.weight and not outcome.passed
    ]
    return replace(result, diagnosis=tuple(findings))


def bounded(problem: Problem) -> Problem:
    """A student's process may send text of any length."""
    place = problem.place and replace(
        problem.place, file=problem.place.file[:200], text=problem.place.text[:300]
    )
    module = problem.missing_module and problem.missing_module[:100]
    exception = problem.exception and problem.exception[:100]
    return Problem(problem.message[:_LONGEST_MESSAGE], place, module, exception)


def _never_answered(trial: Trial, result: ExerciseResult) -> ExerciseResult:
    if trial.allowance.stopped is None or trial.first_look is not None:
        return result
    from grader.grading.diagnosis.counterexamples import counterexample

    return replace(result, counterexample=counterexample(trial.spec, trial.material.first_look, 0, None))


def _explained(trial: Trial, result: ExerciseResult, work: Work) -> ExerciseResult:
    from grader.grading.diagnosis.counterexamples import smallest_failure
    from grader.grading.diagnosis.diagnosis import diagnose
    from grader.grading.diagnosis.hints import hints_for

    assert trial.scored
    raised = trial.answered is None
    if raised:
        result = replace(result, status="error")
    shown = next(
        (one for one in _public_runs(trial) if (one.answers.error if raised else not one.passed)), None
    )
    if shown is None:
        finding = Finding(None, "It goes wrong on hidden inputs, though not on the public ones.")
        error = _without_text(trial.scored.answers.error, work) if raised else None
        return replace(result, diagnosis=(finding,), error=error)
    error = shown.answers.error and bounded(shown.answers.error)
    if error and error.message.startswith("NotImplementedError"):
        return replace(result, status="missing", error=Problem("You have not written this yet.", error.place))
    doubted = [term.name for term in trial.spec.terms if not trial.term_is_right(term.name)]
    right, findings = ([], [_UNSTEADY]) if _is_unsteady(trial) else diagnose(trial.material, shown, doubted)
    findings += hints_for(trial.spec, error) if error else []
    example = smallest_failure(shown)
    return replace(result, right=tuple(right), diagnosis=tuple(findings), counterexample=example, error=error)


def _is_unsteady(trial: Trial) -> bool:
    """Twin cases mean nothing if one input has two answers."""
    look, ladder = trial.first_look, trial.ladder
    if look is None or ladder is None or trial.spec.judged or look.answers.error:
        return False
    rung = trial.material.first_look_rung
    first, again = (
        look.answers.numbers,
        ladder.answers.numbers[slice(*ladder.answers.starts[rung : rung + 2])],
    )
    return first.shape == again.shape and bool(
        (abs(first - again) > look.cases.tolerance.max(initial=0)).any()
    )


def _public_runs(trial: Trial) -> Iterator[Comparison]:
    if trial.ladder:
        yield trial.ladder
    if trial.public:
        yield trial.public


def _without_text(error: Problem | None, work: Work) -> Problem:
    """An exception's own words could repeat a hidden input, so only its kind and line are kept."""
    kind = error.message.partition(":")[0] if error else ""
    is_builtin = kind.endswith(("Error", "Exit")) and hasattr(builtins, kind)
    place = error.place if error else None
    lines = next((cell.text.split("\n") for cell in work.cells if place and cell.number == place.cell), [])
    if place and place.file == work.file and 0 < place.line <= len(lines):
        place = Place(work.file, place.line, place.cell, lines[place.line - 1].strip()[:300])
    else:
        place = None
    message = f"{kind if is_builtin else 'An exception'}, on a hidden input"
    return Problem(message, place, exception=kind if is_builtin else None)
