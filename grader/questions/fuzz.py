"""The question that `--fuzz` adds: fresh inputs, judged by what can be known with no reference.

It earns no points. Hypothesis draws the inputs, and shrinks one that goes wrong.
"""

from textwrap import indent

import numpy as np

from grader.execution.arguments import Arguments
from grader.execution.limits import TimeBudget
from grader.execution.protocol import Answered
from grader.execution.remote_session import Exposure
from grader.grading.diagnosis.examples import snippet
from grader.grading.draws import as_arguments, smallest
from grader.grading.gradients import nearby
from grader.model.question import Check, Outcome, Stage
from grader.model.result import ExerciseResult
from grader.questions.function import FunctionQuestion
from grader.values.outline import outline_of

_EXAMPLES = 100
_TIME_MULTIPLE = 10


def fuzz_check(exercise: str) -> Check:
    return Check(exercise, "fresh inputs", 0, public=True, name="fuzz")


class FuzzQuestion:
    def __init__(self, function: FunctionQuestion) -> None:
        self.function = function
        self._fault: str | None = None

    def collect(self, stage: Stage) -> None:
        function, spec = self.function, self.function.spec
        if stage is not Stage.ADVICE or not function.answered:
            return
        for one in filter(None, (function, function.cost)):
            one.exercise.budgets[Stage.EVIDENCE] = TimeBudget(one.spec.seconds * _TIME_MULTIPLE)
        inputs = function.run.assignment.declarations.exercises[spec.name].inputs
        assert inputs is not None
        faults = []

        def goes_wrong(arguments: Arguments) -> bool:
            if fault := self._fault_on(arguments):
                faults.append(fault)
            return bool(fault)

        found = smallest(
            inputs.map(lambda drawn: as_arguments(drawn, spec.parameters)), goes_wrong, None, _EXAMPLES
        )
        if found is not None:
            # Indented lines are not wrapped.
            self._fault = f"{faults[-1]} Try:\n{indent(snippet(spec, found, 'a fresh input'), '  ')}"

    def outcomes(self) -> list[Outcome]:
        passed = self.function.answered and self._fault is None
        return [Outcome(fuzz_check(self.function.spec.name), passed, self._fault)]

    def explain(self, result: ExerciseResult) -> ExerciseResult:
        return result

    def _fault_on(self, arguments: Arguments) -> str | None:
        function, spec = self.function, self.function.spec
        reply = function.call([arguments], Exposure.SHOWN)
        if reply is None:
            return str(function.exercise.budgets[Stage.EVIDENCE].stopped)
        if reply.error:
            return f"It raises {reply.error.message[:300]}."
        if changed := spec.must_not_change(reply.changed):
            return f"It changes {' and '.join(changed)}."
        if not np.isfinite(reply.answers.vector()).all() and np.isfinite(function.cases.public.vector).all():
            return "It gives NaN or infinity."
        if function.cost and self._contradicts_cost(arguments, reply):
            beside = nearby(spec, arguments)
            if self._contradicts_cost(beside, function.call([beside], Exposure.SHOWN)):
                return f"It disagrees with the numerical derivative of your own {function.cost.spec.name}."
        return None

    def _contradicts_cost(self, arguments: Arguments, reply: Answered | None) -> bool:
        if reply is None or reply.error:
            return False
        answer = outline_of(reply.answers).nodes[0]
        return bool(self.function.contradicts_cost(arguments, answer, reply.answers.vector()).any())
