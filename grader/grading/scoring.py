"""The rules by which an exercise's points are shared among its checks."""

from collections.abc import Sequence

from grader.grading.run import ExerciseRun, bounded
from grader.model.question import Outcome
from grader.model.result import CheckResult, ExerciseResult

_UNPROVEN = "it passes no check on hidden inputs"


def scored(exercise: ExerciseRun, outcomes: Sequence[Outcome]) -> ExerciseResult:
    """The exercise's result, from those of the outcomes that are its own."""
    spec, ended = exercise.spec, exercise.ended
    outcomes = [outcome for outcome in outcomes if outcome.check.exercise == spec.name]
    weighted = [outcome for outcome in outcomes if outcome.check.weight]
    total = sum(outcome.check.weight for outcome in weighted) or 1
    forfeit = next((outcome.forfeit for outcome in outcomes if outcome.forfeit), None)
    # An answer that was written for the public tests alone must earn nothing.
    hidden = [outcome.passed for outcome in weighted if not outcome.check.public]
    if hidden and not any(hidden):
        forfeit = forfeit or _UNPROVEN
    if ended:
        forfeit = "it did not run to the end on every input"
    checks, score = [], 0.0
    for outcome in outcomes:
        worth = spec.points * outcome.check.weight / total
        earned = outcome.passed and not (forfeit and outcome.check.weight)
        score += worth * earned
        message = (
            f"This passed, but earns nothing, because {forfeit}."
            if outcome.passed and not earned
            else outcome.message
        )
        checks.append(
            CheckResult(outcome.check.title, earned, round(worth * earned, 2), round(worth, 2), message)
        )
    if ended:
        return ExerciseResult(spec.name, ended[0], 0, spec.points, tuple(checks), error=bounded(ended[1]))
    if weighted and not forfeit and all(outcome.passed for outcome in weighted):
        return ExerciseResult(spec.name, "passed", spec.points, spec.points, tuple(checks))
    # Rounding must not give full marks to an answer that failed a check.
    score = max(min(round(score, 2), spec.points - 0.01), 0)
    return ExerciseResult(spec.name, "failed", score, spec.points, tuple(checks))
