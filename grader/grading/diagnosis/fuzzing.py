"""`--fuzz`: fresh draws, judged by what can be known with no reference. Hypothesis shrinks what it finds."""

from collections.abc import Mapping

import numpy as np

from grader.execution.arguments import Arguments
from grader.execution.limits import TimeBudget
from grader.grading.declared.drawing import as_arguments, smallest
from grader.grading.diagnosis.advising import disagrees_with_cost
from grader.grading.diagnosis.counterexamples import snippet
from grader.grading.stored.cases import split
from grader.grading.verdicts.trial import Trial
from grader.values import forms

_EXAMPLES = 100
_TIME_MULTIPLE = 10


def fuzz(trial: Trial, trials: Mapping[str, Trial]) -> str | None:
    """Say what goes wrong on the smallest fresh input that shows it, if anything does."""
    spec = trial.spec
    cost = trials.get(spec.gradient.of) if spec.gradient else None
    for one in filter(None, (trial, cost)):
        one.spare = TimeBudget(one.spec.seconds * _TIME_MULTIPLE)
    inputs = trial.material.assignment.declarations.exercises[spec.name].inputs
    faults = []

    def goes_wrong(arguments: Arguments) -> bool:
        if fault := _fault(trial, cost, arguments):
            faults.append(fault)
        return bool(fault)

    strategy = inputs.map(lambda drawn: as_arguments(drawn, spec.parameters))
    found = smallest(strategy, goes_wrong, None, _EXAMPLES)
    return None if found is None else f"{faults[-1]} Try:\n{snippet(spec, found, 'a fresh input')}"


def _fault(trial: Trial, cost: Trial | None, arguments: Arguments) -> str | None:
    spec = trial.spec
    answers = trial.try_on([arguments], public=True)
    if answers is None:
        return str(trial.spare.stopped)
    if answers.error:
        return f"It raises {answers.error.message[:300]}."
    if changed := spec.must_not_change(answers.changed):
        return f"It changes {' and '.join(changed)}."
    if not np.isfinite(answers.numbers).all():
        return "It gives NaN or infinity."
    parts = split(answers.forms[0], spec.returns)
    if (
        cost
        and parts
        and disagrees_with_cost(trial, cost, arguments, answers.numbers, [*map(forms.size, parts)])
    ):
        return f"It disagrees with the numerical derivative of your own {cost.spec.name}."
    return None
