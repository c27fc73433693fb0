"""The question that calls a student's function, or class, on stored cases."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from grader.errors import origin_of
from grader.execution.arguments import Arguments, pack
from grader.execution.limits import Stopped, TimeBudget
from grader.execution.protocol import Answered, Batch
from grader.execution.remote_session import Exposure
from grader.grading.answers import Comparison
from grader.grading.cases import Cases
from grader.grading.gradients import DOUBLE, SINGLE, central_differences, names_holding
from grader.grading.run import SubmissionRun
from grader.model.assignment import ExerciseSpec
from grader.model.question import Check, Outcome, Stage
from grader.model.result import ExerciseResult, Finding
from grader.values.outline import Node
from grader.values.tree import Wire

if TYPE_CHECKING:
    from grader.grading.diagnosis.evidence import Evidence

# A wrong answer may be much larger than the right one, and its shape is still reported.
_SPARE_ENTRIES = 100_000
_GRADIENT_AGREEMENT = 1e-3
_UNEXPLAINED = "Your answer is wrong, in a way that the grader could not look into."


def checks_of(spec: ExerciseSpec, *, public: bool) -> list[Check]:
    """One for each term, one for the whole answer, and one for the gradient if it is one."""
    checks = [Check(spec.name, term.label, term.weight, public, term.name) for term in spec.terms]
    checks.append(Check(spec.name, "whole answer", spec.weight, public, "answer"))
    if spec.gradient:
        checks.append(Check(spec.name, "numerical gradient", spec.gradient.weight, public, "gradient"))
    return checks


class FunctionQuestion:
    """The answers of one student's function.

    Each batch is None until it is collected, or if it got no reply.
    """

    def __init__(self, run: SubmissionRun, name: str) -> None:
        self.run, self.exercise, self.cases = run, run.exercises[name], run.assignment.exercises[name]
        self.spec = self.cases.spec
        self.others: Mapping[str, FunctionQuestion] = {}  # those of the same submission, by name
        self.sample: Comparison | None = None
        self.public: Comparison | None = None
        self.hidden: Comparison | None = None
        self.diagnostic: Comparison | None = None
        self.advised: Comparison | None = None
        self.disagrees_with_cost = False
        self.disagreeing: list[str] = []  # the names of the arrays in which it does
        self.located: list[Finding] = []  # the lines that the search found
        self.doubts: Finding | None = None  # failing that, what the code's values say of the fault's place
        self.evidence: Evidence | None = None
        self.failure: str | None = None  # where the diagnosis itself raised, if it did

    @property
    def scored(self) -> list[Comparison]:
        """The public batch is scored as well as the hidden one, so `grade` fails all that `check` does."""
        return [batch for batch in (self.public, self.hidden) if batch]

    @property
    def answered(self) -> bool:
        """Whether every scored call gave an answer."""
        scored = self.scored
        return bool(scored) and not self.exercise.ended and not any(one.error or one.raised for one in scored)

    @property
    def is_right(self) -> bool:
        return self.answered and all(batch.passed for batch in self.scored)

    @property
    def cost(self) -> "FunctionQuestion | None":
        """The exercise that this one is the gradient of."""
        return self.others.get(self.spec.gradient.of) if self.spec.gradient else None

    def collect(self, stage: Stage) -> None:
        if stage is Stage.PUBLIC:
            # The sample gives the output that is shown, and an example for a function that never returns.
            self.sample = self.compare(self.cases.sample, stage, Exposure.SHOWN)
            if self.sample:
                self.run.session.keep_output(self.sample.reply.printed)
                self.exercise.sample_error = self.sample.error
            self.public = self.compare(self.cases.public, stage, Exposure.SHOWN)
        elif stage is Stage.HIDDEN:
            self._collect_hidden_cases()
        elif self.diagnostic is None and not self.is_right:
            self.diagnostic = self.compare(self.cases.diagnostic, Stage.EVIDENCE, Exposure.SHOWN)
        if stage is Stage.ADVICE and self.answered:
            self._collect_advice()

    def outcomes(self) -> list[Outcome]:
        right_terms = self.right_terms()
        verdicts = [*(term.name in right_terms for term in self.spec.terms), self.is_right]
        if self.spec.gradient:
            verdicts.append(self.answered and all(map(_matches_numerical_gradient, self.scored)))
        forfeit = None
        if not self.answered:
            forfeit = "the function raises an exception on some inputs"
        elif self.scored[-1].is_constant():  # it would pass any test of a shape or a symmetry
            forfeit = "the function gives the same answer whatever its input"
        checks = checks_of(self.spec, public=self.run.assignment.solutions is None)
        return [
            Outcome(check, passed, forfeit=forfeit) for check, passed in zip(checks, verdicts, strict=True)
        ]

    def explain(self, result: ExerciseResult) -> ExerciseResult:
        has_advice = self.disagrees_with_cost or (self.advised and not self.advised.passed)
        if result.name != self.spec.name or (self.is_right and not has_advice):
            return result
        from grader.grading.diagnosis.explanation import explained

        try:
            return replace(explained(self, result), diagnosis_failure=self.failure)
        except Exception as error:  # a diagnosis that fails on some odd answer must not cost the score
            diagnosis = () if self.is_right else (Finding(None, _UNEXPLAINED),)
            return replace(result, diagnosis=diagnosis, diagnosis_failure=origin_of(error))

    def right_terms(self) -> set[str]:
        names = {term.name for term in self.spec.terms} if self.answered else set()
        for batch in self.scored:
            if names and not batch.passed:
                names &= batch.right_terms
        return names

    def compare(self, cases: Cases, stage: Stage, exposure: Exposure) -> Comparison | None:
        """Call the function on these cases. A scored batch ends at its first exception."""
        if self.exercise.ended:
            return None
        session, budget = self.run.session, self.exercise.budgets[stage]
        batch = self._batch(cases.packed, 2 * len(cases.numbers), past_errors=stage is Stage.EVIDENCE)

        def ask() -> Answered | None:
            with suppress(Stopped):
                return session.answer(batch, len(cases), budget, exposure)
            return None

        shared = (
            exposure is not Exposure.NEITHER and not budget.stopped and session.has_called_another(batch.name)
        )
        reply = ask()
        if shared and _may_be_anothers_doing(reply, budget):
            session.close()
            budget.stopped = None
            reply = ask()
        judge = self.cases.hidden_judge if exposure is Exposure.HIDDEN else self.cases.public_judge
        return Comparison(self.spec, cases, reply, judge) if reply else None

    def call(self, cases: list[Arguments], exposure: Exposure = Exposure.NEITHER) -> Answered | None:
        """Call the function, for no points, on arguments that are not stored."""
        batch, budget = self._batch(pack(cases), 0, past_errors=False), self.exercise.budgets[Stage.EVIDENCE]
        with suppress(Stopped):
            return (
                None if self.exercise.ended else self.run.session.answer(batch, len(cases), budget, exposure)
            )
        return None

    def contradicts_cost(self, arguments: Arguments, answer: Node, numbers: np.ndarray) -> np.ndarray:
        """Which of an answer's numbers are not the numerical derivative of the student's own cost."""

        def costs(points: list[Arguments]) -> Wire | None:
            reply = self.cost.call(points) if self.cost else None
            return None if reply is None or reply.error else reply.answers

        # The student may compute in float32, but a step that suits that may reach over a kink.
        wrong = np.ones(len(numbers), bool)
        for precision in (SINGLE, DOUBLE):
            found = (
                central_differences(self.spec, arguments, answer, costs, precision) if wrong.any() else None
            )
            if found is None:
                return np.zeros(len(numbers), bool)
            estimate, error = found
            wrong &= np.abs(numbers - estimate) > error + _GRADIENT_AGREEMENT * (1 + np.abs(estimate))
        return wrong

    def _collect_hidden_cases(self) -> None:
        """A disturbed process is believed only if it costs no points. That spares most students a new one."""
        if not self.answered:
            return
        session = self.run.session
        so_far = self.outcomes() if session.is_disturbed else None
        self.hidden = self.compare(self.cases.hidden, Stage.HIDDEN, Exposure.HIDDEN)
        if so_far and self.outcomes() != so_far:
            session.close()
            self.exercise.budgets[Stage.HIDDEN].renew()
            self.hidden = self.compare(self.cases.hidden, Stage.HIDDEN, Exposure.HIDDEN)

    def _collect_advice(self) -> None:
        if len(self.cases.advice):
            self.advised = self.compare(self.cases.advice, Stage.EVIDENCE, Exposure.NEITHER)
        cost, sample = self.cost, self.sample
        # Two right answers agree.
        if cost and sample and cost.answered and not (self.is_right and cost.is_right):
            answer = sample.cases.outline.nodes[0]
            wrong = self.contradicts_cost(sample.cases.arguments[0], answer, sample.numbers)
            self.disagrees_with_cost = bool(wrong.any())
            self.disagreeing = names_holding(answer, self.spec.returns, wrong)

    def _batch(self, packed: bytes, entries: int, *, past_errors: bool) -> Batch:
        spec = self.spec
        return Batch(
            spec.name,
            packed,
            entries + _SPARE_ENTRIES,
            self.cases.pickled_call,
            spec.seeded,
            past_errors,
            spec.uses,
        )


class EvidenceQuestion:
    """Gathers the evidence on a wrong function, for no points.

    It goes after the search, and leaves out what a known line makes needless.
    """

    def __init__(self, function: FunctionQuestion) -> None:
        self.function = function

    def collect(self, stage: Stage) -> None:
        function = self.function
        if stage in (Stage.PUBLIC, Stage.HIDDEN) or function.is_right or function.exercise.ended:
            return
        # The hidden cases may be the first to show that it is wrong, or that it raises.
        if function.evidence is None or function.evidence.raised == function.answered:
            from grader.grading.diagnosis.evidence import Evidence

            function.evidence = Evidence(function)
            try:
                function.evidence.collect()
            except Exception as error:  # as in `explain`
                function.failure = origin_of(error)

    def outcomes(self) -> list[Outcome]:
        return []

    def explain(self, result: ExerciseResult) -> ExerciseResult:
        return result  # the function's own explanation takes the evidence in


def _matches_numerical_gradient(batch: Comparison) -> bool:
    if batch.passed:
        return True  # `build` made sure that the expected answers do
    if batch.mismatched or batch.changed or batch.alignment.order:
        return False
    stored = batch.cases.stored
    assert stored.numerical is not None and stored.numerical_error is not None
    numerical = np.frombuffer(stored.numerical)
    near = np.abs(batch.numbers - numerical) <= np.frombuffer(stored.numerical_error)
    return bool((near | np.isnan(numerical)).all())


def _may_be_anothers_doing(reply: Answered | None, budget: TimeBudget) -> bool:
    """A slip such as `np.sum = ...` in one function breaks the others, but not in a new process."""
    if reply is None:
        return budget.stopped is not None and budget.stopped.status == "error"
    return reply.error is not None and reply.error.exception != "NotImplementedError"
