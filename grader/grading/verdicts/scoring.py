"""Shares an exercise's points among the checks that it passed."""

from collections.abc import Sequence

from msgspec import Struct

from grader.grading.verdicts.trial import Trial
from grader.model.result import CheckResult, ExerciseResult


class Check(Struct, frozen=True):
    """What one pytest item stands for."""

    exercise: str
    title: str
    weight: float
    public: bool


class Outcome(Struct, frozen=True):
    check: Check
    passed: bool
    message: str | None = None


def scored(trial: Trial, outcomes: Sequence[Outcome]) -> ExerciseResult:
    spec = trial.spec
    total = sum(outcome.check.weight for outcome in outcomes) or 1
    # In a class run, answers written for the public tests alone must earn nothing.
    proven = any(
        one.passed and one.check.weight and not (trial.hidden and one.check.public) for one in outcomes
    )
    earns = proven and trial.answered is not None and not trial.ended and not trial.is_constant()
    checks, score = [], 0.0
    for outcome in outcomes:
        worth, passed = spec.points * outcome.check.weight / total, outcome.passed and earns
        score += worth * passed
        checks.append(
            CheckResult(
                outcome.check.title, passed, round(worth * passed, 2), round(worth, 2), outcome.message
            )
        )
    passed = earns and all(outcome.passed for outcome in outcomes if outcome.check.weight)
    return ExerciseResult(
        spec.name,
        "passed" if passed else "failed",
        spec.points if passed else round(score, 2),
        spec.points,
        tuple(checks),
    )
