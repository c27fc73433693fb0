"""Lines up answers of the wrong form with the expected entries, where that can be done without guessing."""

from functools import lru_cache
from itertools import accumulate, permutations

import numpy as np
from msgspec import Struct

from grader.execution.answers import Answers, Layout
from grader.grading.stored.cases import Cases, split
from grader.values import forms
from grader.values.forms import Form

_MOST_PARTS_TO_REORDER = 4


class Alignment(Struct, frozen=True):
    numbers: np.ndarray  # NaN where not present
    present: np.ndarray
    order: tuple[int, ...] | None = None  # where each expected part was found, if not in its own place


class _Plan(Struct, frozen=True):
    """Which of the student's numbers go to which entries, if their parts come in this order."""

    order: tuple[int, ...]
    sources: np.ndarray
    targets: np.ndarray


def align(cases: Cases, answers: Answers) -> Alignment:
    if answers.as_usual and not cases.parts_look_alike:
        return Alignment(answers.numbers, np.ones(len(answers.numbers), bool))
    options = [_follow(plan, cases, answers) for plan in _plans(cases, answers.layout)]
    return max(options, key=lambda option: _merit(cases, option))


@lru_cache(maxsize=16)
def _plans(cases: Cases, layout: Layout) -> list[_Plan]:
    count = max(len(cases.part_names), 1)
    given = [None if form == forms.RAISED else split(form, cases.part_names) for form in layout.forms]
    if any(parts is None and form != forms.RAISED for parts, form in zip(given, layout.forms, strict=True)):
        given = []
    orders = permutations(range(count)) if count <= _MOST_PARTS_TO_REORDER else [tuple(range(count))]
    return [_plan(cases, layout, given, order) for order in orders]


def _plan(cases: Cases, layout: Layout, given: list[list[Form] | None], order: tuple[int, ...]) -> _Plan:
    answered = {case: parts for case, parts in enumerate(given) if parts is not None}
    sources: list[int] = []
    targets: list[int] = []
    for part, place in enumerate(order):
        # A part that fits only by chance, as at n = 1, is no evidence.
        if all(
            _squeezed(parts[place]) == _squeezed(cases.parts[case][part]) for case, parts in answered.items()
        ):
            for case, parts in answered.items():
                sources += _span(parts, place, layout.starts[case])
                targets += _span(cases.parts[case], part, cases.starts[case])
    return _Plan(order, np.array(sources, int), np.array(targets, int))


def _follow(plan: _Plan, cases: Cases, answers: Answers) -> Alignment:
    numbers = np.full(len(cases.numbers), np.nan, answers.numbers.dtype)
    present = np.zeros(len(numbers), bool)
    numbers[plan.targets], present[plan.targets] = answers.numbers[plan.sources], True
    return Alignment(numbers, present, None if plan.order == tuple(sorted(plan.order)) else plan.order)


def _span(parts: list[Form], part: int, start: int) -> range:
    return range(*list(accumulate(map(forms.size, parts[: part + 1]), initial=start))[-2:])


def _squeezed(form: Form) -> Form:
    return [length for length in form if length != 1] if forms.is_shape(form) else form


def _merit(cases: Cases, alignment: Alignment) -> tuple[int, int]:
    """An order wins by lining up more entries, or else by making more parts wholly right."""
    wrong = ~cases.close(alignment.numbers)
    return int(alignment.present.sum()), -len(set(cases.layout[0][wrong].tolist()))
