"""Advice, which costs no points."""

from collections.abc import Mapping

import numpy as np

from grader.execution.arguments import Arguments
from grader.grading.verdicts.gradients import SINGLE, central_differences
from grader.grading.verdicts.trial import Trial

_AGREEMENT = 1e-3


def advice_for(trial: Trial, trials: Mapping[str, Trial]) -> list[str]:
    if not trial.answered:
        return []
    return [*_stored_advice(trial), *_gradient_advice(trial, trials)]


def _stored_advice(trial: Trial) -> list[str]:
    advised = trial.advised
    if advised is None or advised.passed:
        return []
    # A wrong answer is wrong on these cases too, which says nothing more unless it raises.
    failing = [*advised.raised, *(advised.miscalculated if trial.whole_is_right() else [])]
    return list(dict.fromkeys(trial.material.study.advice[case] for case in sorted(failing)))


def _gradient_advice(trial: Trial, trials: Mapping[str, Trial]) -> list[str]:
    gradient, look = trial.spec.gradient, trial.first_look
    cost = trials.get(gradient.of) if gradient else None
    if not (cost and cost.answered and look) or (trial.whole_is_right() and cost.whole_is_right()):
        return []  # two right answers agree
    part_sizes = np.bincount(look.cases.layout[0]).tolist()
    if not disagrees_with_cost(trial, cost, look.cases.arguments[0], look.aligned.numbers, part_sizes):
        return []
    if cost is trial:
        return ["Your gradient disagrees with the numerical derivative of your own cost."]
    culprit = " The gradient is right, so look at the cost." if trial.whole_is_right() else ""
    return [f"Your gradient disagrees with the numerical derivative of your own {cost.spec.name}.{culprit}"]


def disagrees_with_cost(
    trial: Trial, cost: Trial, arguments: Arguments, got: np.ndarray, part_sizes: list[int]
) -> bool:
    def evaluate(points: list[Arguments]) -> np.ndarray | None:
        answers = cost.try_on(points)
        if answers is None or answers.error or len(set(np.diff(answers.starts).tolist())) != 1:
            return None
        return answers.numbers.real.reshape(len(points), -1) if len(answers.numbers) else None

    # The student may compute in float32, so the step suits that.
    found = central_differences(trial.spec, arguments, part_sizes, evaluate, SINGLE)
    if found is None:
        return False
    estimate, error = found
    return bool((np.abs(got - estimate) > error + _AGREEMENT * (1 + np.abs(estimate))).any())
