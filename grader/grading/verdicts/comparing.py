"""Compares a batch of answers with the expected ones: forms first, then all the numbers at once."""

from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np

from grader.execution.answers import Answers
from grader.grading.stored.assignment import Judge
from grader.grading.stored.cases import Cases
from grader.grading.verdicts.aligning import Alignment, align
from grader.model.assignment import ExerciseSpec
from grader.values import forms


class Comparison:
    def __init__(self, spec: ExerciseSpec, cases: Cases, answers: Answers, judge: Judge | None) -> None:
        self.spec, self.cases, self.answers = spec, cases, answers
        self.changed = {
            name: answers.changed[spec.parameters.index(name)]
            for name in spec.must_not_change(answers.changed)
        }
        # For a judged answer, why each rejected case was.
        self.rejected = None if judge is None else self._ask(judge)
        if self.rejected is not None:
            right = not self.rejected
        else:
            right = answers.as_usual and bool(self.cases.close(answers.numbers).all())
        self.passed = right and not self.changed and answers.error is None

    @cached_property
    def aligned(self) -> Alignment:
        """The student's numbers beside the expected ones, seen through a wrong order or needless axes."""
        return align(self.cases, self.answers)

    @cached_property
    def close(self) -> np.ndarray:
        return self.cases.close(self.aligned.numbers)

    @cached_property
    def misshapen(self) -> list[int]:
        if self.answers.as_usual or self.spec.any_shape:
            return []
        pairs = enumerate(zip(self.answers.forms, self.cases.forms, strict=True))
        return [case for case, (got, expected) in pairs if got not in (expected, forms.RAISED)]

    @cached_property
    def raised(self) -> list[int]:
        if self.answers.as_usual:
            return []
        return [case for case, form in enumerate(self.answers.forms) if form == forms.RAISED]

    @cached_property
    def miscalculated(self) -> list[int]:
        if self.rejected is not None:
            return sorted(set(self.rejected) - {*self.raised, *self.misshapen})
        wrong = self.cases.case_of[self.aligned.present & ~self.close]
        return list(dict.fromkeys(wrong.tolist()))

    def _ask(self, judge: Judge) -> dict[int, str]:
        rejected = dict.fromkeys(
            [*self.raised, *self.misshapen, *range(len(self.answers.values), len(self.cases))], ""
        )
        for case, got in zip(range(len(self.cases)), self.answers.values, strict=False):
            if case in rejected:
                continue
            expected, arguments = deepcopy((self.cases.expected[case], self.cases.arguments[case]))
            try:
                verdict = judge(_like(expected, got), expected, *arguments)
                if verdict is not None and not verdict:
                    rejected[case] = ""
            except Exception as error:  # an odd answer can break a judge in any way
                rejected[case] = str(error) if isinstance(error, AssertionError) else ""
        return rejected


def _like(expected: Any, got: Any) -> Any:
    """A list will do for an array, so the judge gets an array wherever the reference gave one."""
    if isinstance(expected, np.ndarray):
        return np.asarray(got)
    if isinstance(expected, tuple) and len(got) == len(expected):
        return tuple(map(_like, expected, got))
    if isinstance(expected, dict):
        return {key: _like(expected.get(key), item) for key, item in got.items()}
    return got
