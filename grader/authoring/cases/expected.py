"""Works out what is stored with each case: the expected answer, its tolerance and its numerical gradient."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.authoring.cases.evaluator import Case, Evaluator
from grader.execution.arguments import Arguments, Unpacked, pack
from grader.grading.cases import Cases, parts_of
from grader.grading.gradients import DOUBLE, central_differences, names_holding, nearby
from grader.model.assignment import ExerciseSpec
from grader.model.case_files import StoredCases, Twins
from grader.model.declarations import Exercise
from grader.values.outline import NONE, Node, outline_of
from grader.values.tolerance import narrowing
from grader.values.tree import Wire, from_wire, to_wire

_ROUNDINGS = 3
_ROUNDING_PER_RTOL = 1e-3  # under the default rtol, this is one rounding to float32
_MARGIN = 8
_COARSE_ROUNDINGS = 32  # of an array's largest entry, that any of its entries may lose in float32
_LEAST_WIDENING = 0.05  # of the usual tolerance: less is not worth storing
_MOST_WIDENING = 0.01  # of the answer: more than this is a jump, such as a tie that broke the other way
_MOST_FOR_WHOLE_NUMBERS = 0.1


class Expectations:
    """Makes one exercise's stored cases. `cost` is the function that it is the gradient of, if any."""

    def __init__(
        self, exercise: Exercise, spec: ExerciseSpec, reference: Evaluator, cost: Callable[..., Any] | None
    ) -> None:
        self._exercise, self._spec, self._reference, self._cost = exercise, spec, reference, cost

    def store(
        self, cases: Sequence[Case], twins: Twins | None = None, *, scored: bool = False
    ) -> StoredCases:
        exercise = self._exercise
        expected = to_wire(map(self._checked_answer, cases))
        stored = StoredCases(
            to_wire(case.arguments for case in cases),
            expected,
            float(exercise.rtol),
            float(exercise.atol),
            twins=twins or Twins(),
        )
        ready = Cases(stored, self._spec.returns)
        if ready.outline.foreign:
            raise ValueError(
                "the answers are too large to store: draw smaller inputs, or reduce them with call="
            )
        widening = _joined([self._widening(case) for case in cases])
        widening = np.where(widening > _LEAST_WIDENING * ready.tolerance, widening, 0)
        if scored and all(
            ready.outline.exact.get(node.start) == NONE and node.stop == node.start + 1
            for node in ready.outline.nodes
        ):
            raise ValueError(
                "the reference returns None: to compare an argument that it changes, or what it prints, "
                "give a call= that returns that"
            )
        if scored and not self._spec.judged and _is_lost_in_tolerance(ready):
            raise ValueError(
                f"no expected number is larger than {np.abs(ready.numbers).max():.1g}, so an answer of 0 "
                "would pass: lower atol=, or give a judge="
            )
        if scored and (ready.numbers == ready.numbers.round()).all():
            # Counts and indices are right or wrong, however large, even if they come as floats.
            widening = np.minimum(widening, _MOST_FOR_WHOLE_NUMBERS - ready.tolerance)
        stored = replace(stored, widening=_stored(widening))
        if scored and exercise.is_rtol_default and not any(case.precision > DOUBLE for case in cases):
            taken_off = narrowing(
                ready.outline, ready.vector, widening, lambda: _joined(list(map(self._on_cents, cases)))
            )
            stored = replace(stored, narrowing=_stored(taken_off))
        return self._with_gradient(stored, cases) if scored and self._spec.gradient else stored

    def _checked_answer(self, case: Case) -> Any:
        first = self._reference.wire(case)
        answer, positions_changed = self._reference.answer_and_changes(case)
        outline = outline_of(first)
        if outline.foreign:
            raise ValueError(
                f"the answer holds {outline.foreign[0]}, which cannot be compared: "
                "give call= to get data from it"
            )
        if parts_of(outline.nodes[0], self._spec.returns) is None:
            raise ValueError(f"the reference does not always return ({', '.join(self._spec.returns)})")
        again = self._reference.lined_up(first, to_wire([answer]))
        if not (self._spec.judged or np.allclose(again, self._reference.numbers(case), 1e-9, 1e-12)):
            cure = "pass it a seed, or use seeded=True"
            if self._spec.seeded:
                cure = (
                    "seeded=True seeds `random` and `np.random` only, "
                    "and not a generator of the function's own, "
                    "such as default_rng() with no seed. Pass it a seed as an argument"
                )
            raise ValueError(f"the reference gives two answers to one case: {cure}")
        if changed := self._spec.must_not_change(positions_changed):
            raise ValueError(
                f"the reference changes its argument {min(changed)}: copy it, or list it in may_change="
            )
        return from_wire(first)[0]

    def _on_cents(self, case: Case) -> np.ndarray:
        """The answer to the case's inputs rounded to two decimals. None of them is rounded to 0."""
        inputs = np.array(case.numbers)
        steps = np.where(inputs.round(2) != 0, inputs.round(2) - inputs, 0)
        return self._reference.numbers_like(self._reference.wire(case), case.moved(steps))

    def _widening(self, case: Case) -> np.ndarray:
        """More room where the answer is sensitive to rounding, as a small difference is."""
        inputs, outline = np.array(case.numbers), outline_of(self._reference.wire(case))
        # Whole numbers may be labels or counts, and are not changed by rounding.
        steps = inputs * (inputs != inputs.round()) * self._exercise.rtol * _ROUNDING_PER_RTOL
        widening = self._sensitivity(case, steps)
        precisions = np.maximum(outline.precisions, case.precision)
        if not (precisions > DOUBLE).any():
            return widening
        # In float32 every step rounds, the reference's too, and a sum in another order ends in other digits.
        coarse = case.outline.precisions * (case.outline.precisions > DOUBLE)
        share = np.minimum(_COARSE_ROUNDINGS * precisions, _MOST_WIDENING) * (precisions > DOUBLE)
        floor = share * outline.largest_nearby(np.abs(self._reference.numbers(case)))
        return np.asarray(np.maximum(widening, self._sensitivity(case, 2 * coarse * inputs)) + floor)

    def _sensitivity(self, case: Case, steps: np.ndarray) -> np.ndarray:
        """With a margin, how far each entry of the answer moves when the inputs move by these steps."""
        numbers = self._reference.numbers(case)
        if not steps.any():
            return np.zeros(len(numbers))
        generator, expected = np.random.default_rng(0), self._reference.wire(case)
        # With steps of equal size, the moves of x and y would cancel in x - y half of the time.
        rounded = [case.moved(steps * generator.uniform(-1.5, 1.5, len(steps))) for _ in range(_ROUNDINGS)]
        widening = _MARGIN * np.max(
            [np.abs(self._reference.numbers_like(expected, one) - numbers) for one in rounded], axis=0
        )
        return np.where(
            widening <= _MOST_WIDENING * np.abs(numbers).max(initial=0) + self._exercise.rtol, widening, 0
        )

    def _with_gradient(self, stored: StoredCases, cases: Sequence[Case]) -> StoredCases:
        gradient, ready = self._spec.gradient, Cases(stored, self._spec.returns)
        assert gradient
        numerical, error = np.zeros(ready.outline.size), np.zeros(ready.outline.size)
        for case, answer in zip(cases, ready.outline.nodes, strict=True):
            place = slice(answer.start, answer.stop)
            numbers, tolerance = ready.numbers[place], ready.tolerance[place]
            numerical[place], error[place] = self._derivative(case.arguments, answer)
            if (wrong := np.abs(numerical[place] - numbers) > error[place] + tolerance).any():
                beside = Case(nearby(self._spec, case.arguments))
                estimate, bound = self._derivative(beside.arguments, answer)
                found = self._reference.numbers_like(self._reference.wire(case), beside)
                if np.isnan(found).any() or (np.abs(estimate - found) > bound + tolerance).any():
                    names = names_holding(answer, self._spec.returns, wrong)
                    where = f": see {', '.join(names)}" if names else ""
                    raise ValueError(f"the reference is not the gradient of {gradient.of}{where}")
                numerical[place][wrong] = numbers[wrong]  # on a kink, the reference's convention stands
        return replace(
            stored, numerical=numerical.tobytes(), numerical_error=(error + 2 * ready.tolerance).tobytes()
        )

    def _derivative(self, arguments: Arguments, answer: Node) -> tuple[np.ndarray, np.ndarray]:
        """The cost's numerical derivative, and how far off it may be."""
        cost, gradient = self._cost, self._spec.gradient
        assert cost and gradient

        def costs(points: list[Arguments]) -> Wire:
            return to_wire(cost(*point) for point in Unpacked(pack(points)).cases)

        found = central_differences(self._spec, arguments, answer, costs, DOUBLE)
        if found is None:
            raise ValueError(
                f"the derivative of {gradient.of} is not finite, or not of the answer's size or keys"
            )
        return found


def _is_lost_in_tolerance(cases: Cases) -> bool:
    """Whether the answers are floats so small that zeros would do for them all."""
    is_float = cases.outline.precisions > 0
    return bool(is_float.all() and cases.numbers.any() and (np.abs(cases.numbers) <= cases.tolerance).all())


def _stored(vector: np.ndarray) -> bytes | None:
    return vector.tobytes() if vector.any() else None


def _joined(vectors: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0), *vectors])
