"""Works out what is stored with each case: the expected answer, its tolerance and its numerical gradient."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from grader.authoring.cases.evaluating import Evaluator, flat
from grader.execution.arguments import Arguments, Unpacked, pack
from grader.grading.declared.declaring import Exercise
from grader.grading.stored.cases import split
from grader.grading.verdicts.gradients import DOUBLE, central_differences
from grader.model.assignment import ExerciseSpec
from grader.model.case_files import StoredCases, Twins
from grader.values import forms, plain

_JOLTS = 4
_JOLT_PER_RTOL = 1e-3  # under the default rtol, a jolt is one float32 rounding
_MARGIN = 8
_MOST_WIDENING = 0.01  # of the answer: more than this is a jump, such as a tie that broke the other way


class Storer:
    def __init__(
        self, exercise: Exercise, spec: ExerciseSpec, reference: Evaluator, cost: Callable[..., Any] | None
    ) -> None:
        self._exercise, self._spec, self._reference, self._cost = exercise, spec, reference, cost

    def store(
        self, cases: Sequence[Arguments], twins: Twins | None = None, *, scored: bool = False
    ) -> StoredCases:
        answers = [self._checked_answer(case) for case in cases]
        flats = [flat(answer) for answer in answers]
        tolerances = [self._tolerance(case, *pair) for case, pair in zip(cases, flats, strict=True)]
        expected = _joined([numbers for _, numbers in flats])
        tolerance = _joined(tolerances)
        if scored and (expected == np.round(expected)).all():
            tolerance = np.minimum(tolerance, 0.1)  # counts and indices are right or wrong, however large
        numerical = error = None
        if scored and self._spec.gradient:
            pairs = [self._numerical(case, form) for case, (form, _) in zip(cases, flats, strict=True)]
            numerical, error = (
                _joined([pair[0] for pair in pairs]),
                _joined([pair[1] for pair in pairs]) + tolerance,
            )
            if (np.abs(numerical - expected) > error).any():
                raise ValueError(f"the reference is not the gradient of {self._spec.gradient.of}")
            error = error + tolerance
        return StoredCases(
            plain.encode([list(case) for case in cases]),
            plain.encode(answers),
            tolerance.tobytes(),
            twins or Twins(),
            None if numerical is None else numerical.tobytes(),
            None if error is None else error.tobytes(),
        )

    def _checked_answer(self, case: Arguments) -> Any:
        answer = self._reference.answer(case)
        if answer is None:
            raise ValueError("the reference returns None")
        try:
            plain.encode(answer)
        except plain.NotPlainError as error:
            raise ValueError(
                f"{error}, so the answer cannot be stored: give call= to get numbers from it"
            ) from None
        if not self._spec.judged and _has_row_labels(answer):
            raise ValueError(
                "the answer's pandas index holds labels, which are not compared. Give call=, with "
                ".to_dict() on the answer if any order will do, or .reset_index() if the order counts"
            )
        form, numbers = flat(answer)
        if not self._spec.judged and np.abs(numbers).max(initial=0) > 2**53 and _is_whole(answer):
            raise ValueError(
                "the answer has integers that are too large to compare as floats. "
                "Give judge=lambda got, expected, *case: got == expected"
            )
        if split(form, self._spec.returns) is None:
            raise ValueError(f"the reference does not always return ({', '.join(self._spec.returns)})")
        form_again, again = flat(self._reference.answer(case))
        if not (self._spec.judged or (form == form_again and np.allclose(numbers, again, 1e-9, 1e-12, True))):
            raise ValueError(
                "the reference gives different answers to the same case: pass it a seed, or use seeded=True"
            )
        if changed := self._spec.must_not_change(self._reference.changes(case)):
            raise ValueError(
                f"the reference changes its argument {min(changed)}: copy it, or allow it with may_change="
            )
        return answer

    def _tolerance(self, case: Arguments, form: forms.Form, numbers: np.ndarray) -> np.ndarray:
        """Wider where the answer is the small difference of large numbers, as a jolt to the inputs shows."""
        exercise = self._exercise
        generator = np.random.default_rng(0)
        size = exercise.rtol * _JOLT_PER_RTOL
        jolted = [tuple(_jolt(value, size, generator) for value in case) for _ in range(_JOLTS)]
        widening = _MARGIN * np.max(
            [np.abs(self._reference.numbers_like(form, one) - numbers) for one in jolted], axis=0
        )
        smooth = widening <= _MOST_WIDENING * np.abs(numbers).max(initial=0) + exercise.rtol
        return exercise.atol + exercise.rtol * np.abs(numbers) + np.where(smooth, widening, 0)  # type: ignore[no-any-return]

    def _numerical(self, case: Arguments, form: forms.Form) -> tuple[np.ndarray, np.ndarray]:
        cost = self._cost
        assert cost and self._spec.gradient

        def evaluate(points: list[Arguments]) -> np.ndarray:
            return np.array([flat(cost(*point))[1] for point in Unpacked(pack(points)).cases])

        sizes = [forms.size(part) for part in split(form, self._spec.returns) or []]
        found = central_differences(self._spec, case, sizes, evaluate, DOUBLE)
        if found is None:
            raise ValueError(
                f"the derivative of {self._spec.gradient.of} is not finite, or not of the answer's size"
            )
        return found


def _has_row_labels(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_row_labels, value.values() if isinstance(value, dict) else value))
    return hasattr(value, "iloc") and (value.index.name is not None or value.index.dtype.kind != "i")


def _is_whole(answer: Any) -> bool:
    if isinstance(answer, dict | list | tuple):
        return all(map(_is_whole, answer.values() if isinstance(answer, dict) else answer))
    return isinstance(answer, int) or np.asarray(answer).dtype.kind in "iu"


def _joined(vectors: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0), *vectors])


def _jolt(value: Any, size: float, generator: np.random.Generator) -> Any:
    is_array = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    if not (is_array or isinstance(value, float)) or np.all(value == np.round(value)):
        return value  # whole numbers may be labels or counts
    jolted = value * (1 + size * generator.choice([-1, 1], np.shape(value)))
    return jolted if is_array else float(jolted)
