"""A student's answers to a set of cases, compared with the expected ones."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property, lru_cache
from itertools import permutations
from typing import Any

import numpy as np
from msgspec import Struct

from grader.execution.protocol import Answered
from grader.grading.cases import Cases, parts_of
from grader.model.assignment import ExerciseSpec
from grader.values.comparison import Mismatch, Pairing, like_expected, lined_up
from grader.values.outline import NONE, Grid, Outline, Record, outline_of
from grader.values.tree import from_wire

Judge = Callable[..., Any]  # an author's `judge=`

_MOST_PARTS_TO_REORDER = 4
_LARGEST_CACHED = 20_000  # entries


class Alignment(Struct, frozen=True):
    """How the answers line up with the expected entries, if their parts are taken in some order."""

    sources: np.ndarray | None  # as in `Pairing`; None if they have the very forms of the expected answers
    mismatches: dict[int, Mismatch] = {}  # by case
    order: tuple[int, ...] | None = None  # where each expected part was found, if not in its own place


class Comparison:
    """The verdict on one batch.

    Whether it `passed` is known at once, and the rest is worked out on demand.
    """

    def __init__(self, spec: ExerciseSpec, cases: Cases, reply: Answered, judge: Judge | None = None) -> None:
        self.spec, self.cases, self.reply = spec, cases, reply
        self.outline, self.vector = outline_of(reply.answers), reply.answers.vector()
        self.error, self.raised = reply.error, self.outline.raised
        # The first case that shows each argument which was changed, and may not be.
        self.changed = {
            name: reply.changed[spec.parameters.index(name)] for name in spec.must_not_change(reply.changed)
        }
        self._as_given = self._alignment(None)
        # For a judged answer, why each rejected case was.
        self.rejected = None if judge is None else self._ask(judge)
        if self.rejected is None:
            right = not self._as_given.mismatches and bool(cases.close(self._lined_up(self._as_given)).all())
        else:
            right = not self.rejected
        self.passed = right and not (self.changed or self.error or self.raised) and reply.overwritten is None

    @cached_property
    def alignment(self) -> Alignment:
        """The best one: that which lines up most entries, or else makes most parts wholly right."""
        count = len(self.cases.part_names)
        if (
            self.passed
            or not 1 < count <= _MOST_PARTS_TO_REORDER
            or isinstance(self.cases.outline.nodes[0], Record)
        ):
            return self._as_given

        def merit(alignment: Alignment) -> tuple[int, int]:
            wrong = ~self.cases.close(self._lined_up(alignment))
            return int(self._present(alignment).sum()), -len(set(self.cases.layout[0][wrong].tolist()))

        _, *other_orders = permutations(range(count))
        return max([self._as_given, *map(self._alignment, other_orders)], key=merit)

    @cached_property
    def numbers(self) -> np.ndarray:
        """The student's numbers beside the expected ones, seen through a wrong order or needless axes."""
        return self._lined_up(self.alignment)

    @cached_property
    def present(self) -> np.ndarray:
        """Which of the expected entries the student has a number for."""
        return self._present(self.alignment)

    @cached_property
    def close(self) -> np.ndarray:
        return self.cases.close(self.numbers)

    @cached_property
    def mismatched(self) -> list[int]:
        """The cases whose answer, as it was given, is wrong in more than its numbers."""
        if self.spec.any_shape:
            return []
        left_to_judge = ("entry", "labels") if self.spec.judged else ()
        return [case for case, one in self._as_given.mismatches.items() if one.reason not in left_to_judge]

    @cached_property
    def miscalculated(self) -> list[int]:
        """The cases with a wrong number, or that the judge rejects."""
        if self.rejected is not None:
            return sorted(set(self.rejected) - {*self.raised, *self.mismatched})
        return list(dict.fromkeys(self.cases.case_of[self.present & ~self.close].tolist()))

    @cached_property
    def nones(self) -> list[int]:
        """The cases whose answer is None, and should not be."""
        nodes, exact = self.outline.nodes, self.outline.exact
        single = [
            case for case in self.mismatched if isinstance(node := nodes[case], Grid) and not node.shape
        ]
        return [case for case in single if exact.get(nodes[case].start) == NONE]

    @cached_property
    def right_terms(self) -> set[str]:
        from grader.grading.terms import right_terms

        return right_terms(self)

    def is_constant(self) -> bool:
        """Whether the answers are wrong, and the same whatever the input."""
        if self.passed:
            return False
        numbers, exact, cases = np.nan_to_num(self.vector), list(self.outline.exact.values()), len(self.cases)
        if len(set(exact)) <= 1 and (numbers == numbers[:1]).all():
            return True
        if cases < 2 or len(numbers) % cases or exact != exact[: len(exact) // cases] * cases:
            return False
        return bool((numbers.reshape(cases, -1) == numbers[: len(numbers) // cases]).all())

    def _alignment(self, order: tuple[int, ...] | None) -> Alignment:
        if order is None and self.reply.answers.forms == self.cases.stored.expected.forms:
            return Alignment(None)
        align = _cached_align if self.outline.size < _LARGEST_CACHED else _align
        return align(self.cases, self.outline, order, self.spec.ordered)

    def _lined_up(self, alignment: Alignment) -> np.ndarray:
        return lined_up(self.cases.vector, self.vector, alignment.sources)

    def _present(self, alignment: Alignment) -> np.ndarray:
        return np.ones(len(self.vector), bool) if alignment.sources is None else alignment.sources >= 0

    def _ask(self, judge: Judge) -> dict[int, str]:
        rejected = dict.fromkeys([*self.raised, *self.mismatched], "")
        try:
            answers = from_wire(self.reply.answers)
        except Exception:  # a library may refuse forged parts in any way
            return dict.fromkeys(range(len(self.cases)), "")
        for case, got in enumerate(answers):
            if case in rejected:
                continue
            expected, arguments = deepcopy((self.cases.expected[case], self.cases.arguments[case]))
            try:
                verdict = judge(like_expected(expected, got), expected, *arguments)
                if verdict is not None and not verdict:
                    rejected[case] = ""
            except Exception as error:  # an odd answer can break a judge in any way
                rejected[case] = str(error) if isinstance(error, AssertionError) else ""
        return rejected


def _align(cases: Cases, outline: Outline, order: tuple[int, ...] | None, ordered: bool) -> Alignment:
    pairing = Pairing(cases.outline, outline, ordered=ordered)
    mismatches: dict[int, Mismatch] = {}
    unusable: set[int] = set()
    raised = set(outline.raised)
    for case, (expected, got) in enumerate(zip(cases.outline.nodes, outline.nodes, strict=True)):
        if case in raised:
            continue
        parts = parts_of(got, cases.part_names)
        if parts is None or (cases.part_names and isinstance(got, Record) != isinstance(expected, Record)):
            mismatches[case] = Mismatch(expected, got, "shape")
            unusable.update(range(len(cases.part_names)))
            continue
        for part, place in enumerate(order or range(len(parts))):
            if mismatch := pairing.pair(cases.parts[case][part], parts[place]):
                mismatches.setdefault(case, mismatch)
                if mismatch.reason == "shape":
                    unusable.add(part)
    # A part that has the right shape only by chance, as at size 1, is no evidence.
    for part in unusable:
        pairing.sources[cases.layout[0] == part] = -1
    return Alignment(pairing.sources, mismatches, order)


_cached_align = lru_cache(maxsize=256)(_align)
