"""One student's run at one exercise. Each batch of calls is made once, when a check first needs it."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from grader.execution.answers import Answers
from grader.execution.arguments import Arguments, pack
from grader.execution.limits import Stopped, TimeBudget
from grader.execution.protocol import Batch
from grader.execution.remote_session import Student
from grader.grading.stored.assignment import Material
from grader.grading.stored.cases import Cases
from grader.grading.verdicts.comparing import Comparison
from grader.grading.verdicts.locating import Location
from grader.model.result import Status
from grader.model.submission import Problem

# A wrong answer may be much larger than the right one, and its shape is still reported.
_SPARE_NUMBERS = 100_000


class Trial:
    def __init__(self, material: Material, student: Student, absent: tuple[Status, Problem] | None) -> None:
        self.material, self.spec, self.student = material, material.spec, student
        self.hidden = material.assignment.solutions is not None
        self.allowance = TimeBudget(self.spec.seconds)
        # Unscored calls have time of their own, so that explaining an answer never changes its score.
        self.spare = TimeBudget(self.spec.seconds)
        self._absent = absent

    @property
    def ended(self) -> tuple[Status, Problem] | None:
        """Why the function cannot be called, or not again."""
        stopped = self.allowance.stopped
        return self._absent or ((stopped.status, Problem(stopped.message)) if stopped else None)

    @cached_property
    def first_look(self) -> Comparison | None:
        """Made before any hidden input is sent. It gives the output that is shown, and spots most failures
        while this process can still be asked to explain them."""
        look = self._compare(self.material.first_look, self.allowance, public=True, keep_output=True)
        if look and not look.passed:
            _ = self.ladder
        return look

    @cached_property
    def scored(self) -> Comparison | None:
        return self._compare(self.material.scored, self.allowance, public=not self.hidden)

    @cached_property
    def ladder(self) -> Comparison | None:
        return self._compare(self.material.ladder, self.spare, public=True, past_errors=True)

    @cached_property
    def public(self) -> Comparison | None:
        return self._compare(self.material.public, self.spare, public=True) if self.hidden else self.scored

    @cached_property
    def advised(self) -> Comparison | None:
        cases = self.material.advice
        return self._compare(cases, self.spare, public=None, past_errors=True) if len(cases) else None

    @property
    def answered(self) -> Comparison | None:
        """The scored answers, if every call gave one. Nothing else can earn points."""
        scored = self.scored
        return scored if scored and not scored.answers.error and not scored.raised else None

    def is_constant(self) -> bool:
        """A wrong answer that ignores its input would pass any test of a shape or a symmetry."""
        if self.scored is None or self.scored.passed:
            return False
        numbers = np.nan_to_num(self.scored.answers.numbers)
        cases = len(self.scored.cases)
        if not len(numbers):  # the answers are text
            return self.scored.answers.forms.count(self.scored.answers.forms[0]) == cases
        rows = numbers.reshape(cases, -1) if len(numbers) % cases == 0 else numbers
        return bool((numbers == numbers[:1]).all() or (cases > 1 and (rows == rows[0]).all()))

    def whole_is_right(self) -> bool:
        return bool(self.scored and self.scored.passed)

    def term_is_right(self, name: str) -> bool:
        return self.whole_is_right() or bool(self._terms_right.get(name))

    def gradient_is_right(self) -> bool:
        scored = self.answered
        if scored is None or not scored.answers.as_usual or scored.changed:
            return False
        stored = scored.cases.stored
        assert stored.numerical is not None and stored.numerical_error is not None
        numerical = np.frombuffer(stored.numerical)
        near = np.abs(scored.answers.numbers - numerical) <= np.frombuffer(stored.numerical_error)
        return bool((near | np.isnan(numerical)).all())

    @cached_property
    def _terms_right(self) -> dict[str, bool | None]:
        scored = self.answered
        # NaN or infinity anywhere counts as a crash does, so credit never depends on which case showed it.
        return Location(scored).right if scored and np.isfinite(scored.answers.numbers).all() else {}

    def try_on(self, cases: list[Arguments], *, public: bool | None = None) -> Answers | None:
        """Unscored calls on arguments that are not stored."""
        batch = self._batch(pack(cases), _SPARE_NUMBERS, past_errors=False)
        try:
            return None if self.ended else self.student.answer(batch, len(cases), self.spare, public=public)
        except Stopped:
            return None

    def compare_on(self, cases: Cases) -> Comparison | None:
        """Unscored calls on other cases, judged as the hidden ones are."""
        return self._compare(cases, self.spare, public=False, past_errors=True)

    def _compare(
        self,
        cases: Cases,
        allowance: TimeBudget,
        *,
        public: bool | None,
        past_errors: bool = False,
        keep_output: bool = False,
    ) -> Comparison | None:
        if self.ended:
            return None
        batch = self._batch(cases.packed, 2 * len(cases.numbers) + _SPARE_NUMBERS, past_errors=past_errors)

        def ask(*, keep_output: bool) -> Answers | None:
            with suppress(Stopped):
                return self.student.answer(
                    batch, len(cases), allowance, public=public, usual=cases.usual, keep_output=keep_output
                )
            return None

        shared = (
            public is not None and not allowance.stopped and self.student.has_called_another(self.spec.name)
        )
        answers = ask(keep_output=keep_output)
        if shared and _may_be_anothers_doing(answers, allowance):
            self.student.close()
            allowance.stopped = None
            answers = ask(keep_output=False)
        if answers is None:
            return None
        judge = self.material.judge if public is False else self.material.public_judge
        return Comparison(self.spec, cases, answers, judge)

    def _batch(self, packed: bytes, most_numbers: int, *, past_errors: bool) -> Batch:
        spec = self.spec
        call = self.material.pickled_call
        return Batch(spec.name, packed, most_numbers, call, spec.seeded, past_errors, spec.judged)


def _may_be_anothers_doing(answers: Answers | None, allowance: TimeBudget) -> bool:
    """A slip such as `np.sum = ...` in one function breaks the others, but not in a new process."""
    if answers is None:
        return allowance.stopped is not None and allowance.stopped.status == "error"
    return answers.error is not None and not answers.error.message.startswith("NotImplementedError")
