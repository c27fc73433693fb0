"""Lines up answers of the wrong form with the expected entries, where that can be done without guessing."""

from itertools import accumulate, permutations

import numpy as np
from msgspec import Struct

from grader.calls import forms
from grader.calls.answers import Answers
from grader.calls.forms import Form
from grader.checks.cases import Cases, split

_MOST_PARTS_TO_REORDER = 4


class Alignment(Struct, frozen=True):
    numbers: np.ndarray  # NaN where not present
    present: np.ndarray
    order: tuple[int, ...] | None = None  # where each expected part was found, if not in its own place


def align(cases: Cases, answers: Answers) -> Alignment:
    if answers.as_usual and not cases.parts_look_alike:
        return Alignment(answers.numbers, np.ones(len(answers.numbers), bool))
    count = max(len(cases.part_names), 1)
    given = [None if form == forms.RAISED else split(form, cases.part_names) for form in answers.forms]
    if any(parts is None and form != forms.RAISED for parts, form in zip(given, answers.forms, strict=True)):
        return Alignment(np.full(len(cases.numbers), np.nan), np.zeros(len(cases.numbers), bool))
    orders = permutations(range(count)) if count <= _MOST_PARTS_TO_REORDER else [tuple(range(count))]
    return max(
        (_in_order(cases, answers, given, order) for order in orders), key=lambda one: _merit(cases, one)
    )


def _in_order(
    cases: Cases, answers: Answers, given: list[list[Form] | None], order: tuple[int, ...]
) -> Alignment:
    numbers = np.full(len(cases.numbers), np.nan, answers.numbers.dtype)
    present = np.zeros(len(numbers), bool)
    for part, place in enumerate(order):
        sources: list[int] = []
        targets: list[int] = []
        for case, parts in enumerate(given):
            if parts is None:
                continue
            expected = cases.parts[case]
            if _squeezed(parts[place]) != _squeezed(expected[part]):
                break  # a part that fits only by chance, as at n = 1, is no evidence
            sources += _span(parts, place, answers.starts[case])
            targets += _span(expected, part, cases.starts[case])
        else:
            numbers[targets] = answers.numbers[sources]
            present[targets] = True
    return Alignment(numbers, present, None if order == tuple(sorted(order)) else order)


def _span(parts: list[Form], part: int, start: int) -> range:
    return range(*list(accumulate(map(forms.size, parts[: part + 1]), initial=start))[-2:])


def _squeezed(form: Form) -> Form:
    return [length for length in form if length != 1] if forms.is_shape(form) else form


def _merit(cases: Cases, alignment: Alignment) -> tuple[int, int]:
    """An order wins by lining up more entries, or else by making more parts wholly right."""
    wrong = ~(np.abs(alignment.numbers - cases.numbers) <= cases.tolerance)
    return int(alignment.present.sum()), -len(set(cases.layout[0][wrong].tolist()))
