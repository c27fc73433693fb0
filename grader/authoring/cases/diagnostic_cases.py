"""Builds the diagnostic cases: public, unscored, small and round, and showing each known mistake.

With them go the values of each term and known mistake on those cases, and the cases for advice.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, takewhile
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.authoring.cases.evaluator import Case, Evaluator
from grader.authoring.cases.expected import Expectations
from grader.authoring.cases.sampler import LARGE, Sampler
from grader.authoring.cases.specs import parameters_of
from grader.authoring.cases.twins import Family
from grader.errors import UsageError
from grader.grading.cases import Cases
from grader.model.case_files import Diagnostics, KnownMistake, Structure
from grader.model.declarations import Mistake
from grader.values.tensors import as_numpy

_ROUND_CASES = 12
_CASES_PER_SHAPE = 2
_GENERIC_CASES = 5
_LARGER_CASES = 3
_LARGEST_CASE = 150  # entries
_EVIDENCE = 3  # cases on which each known mistake shows


class MistakeTest:
    """Says whether a known mistake gives a finite, clearly wrong answer on a case."""

    def __init__(self, sampler: Sampler, mistake: Mistake) -> None:
        self._sampler, self.mistake = sampler, mistake
        terms = sampler.exercise.terms
        self._term = next((term for term in terms if term.name == mistake.where), None)
        self._wrong = Evaluator(sampler.exercise, mistake.function)
        self._seen: dict[Case, bool] = {}
        # With no terms, a whole mistake's `where` is only a label.
        if self._term is None and not (mistake.whole and (not terms or mistake.where in (None, "interface"))):
            raise self._error(f"names a term that {sampler.exercise.name} does not have")
        if not mistake.whole and not all(term.adds for term in terms):
            raise self._error("is a wrong_term, but the terms do not add: use wrong_answer")

    def __call__(self, case: Case) -> bool:
        if case not in self._seen:
            exercise, answer = self._sampler.exercise, self._sampler.reference.numbers(case)
            right = (
                self._sampler.twins.term_values(self._term, case)
                if self._term and not self.mistake.whole
                else answer
            )
            gap = np.abs(self.values(case) - right)
            clear = 20 * (exercise.atol + exercise.rtol * np.abs(answer))
            # A whole answer may be NaN in part, such as a mean of no rows, and still be told by the rest.
            finite = np.isfinite(gap)
            self._seen[case] = bool((self.mistake.whole or finite.all()) and (finite & (gap > clear)).any())
        return self._seen[case]

    def stored(self, cases: Sequence[Case]) -> KnownMistake:
        mistake, values = self.mistake, list(map(self.values, cases))
        if not any(map(self, cases)):
            if not any(np.isfinite(one).any() for one in values):
                self._wrong.answer(cases[-1])  # its own error, if it raises one, says most
            raise self._error(
                f"never gives {self._sampler.exercise.name} a finite, wrong answer of the right shape"
            )
        return KnownMistake(mistake.title, mistake.message, mistake.where, mistake.whole, _vector(values))

    def values(self, case: Case) -> np.ndarray:
        return self._wrong.numbers_like(self._sampler.reference.wire(case), case)

    def _error(self, problem: str) -> UsageError:
        return UsageError(f"{self.mistake.place}: the mistake {self.mistake.title!r} {problem}.")


def build_diagnostics(
    sampler: Sampler,
    expectations: Expectations,
    function: Callable[..., Any],
    mistakes: Sequence[MistakeTest],
) -> Diagnostics:
    exercise = sampler.exercise
    families, sample = _choose(sampler, mistakes)
    cases, twins = sampler.twins.gather(families, _effort)
    advice = [(one.message, Case(tuple(case))) for one in exercise.advice for case in one.cases]
    if exercise.call is None:
        advice += _default_advice(function, sample, sampler.reference)
    sizes = {
        size: [np.shape(case.arguments[sampler.parameters.index(name)])[axis] for case in cases]
        for size, (name, axis) in exercise.sizes.items()
    }
    return Diagnostics(
        expectations.store(cases, twins),
        expectations.store([sample]),
        cases.index(sample),
        {
            term.name: _vector([sampler.twins.term_values(term, case) for case in cases])
            for term in exercise.terms
        },
        sizes,
        [mistake.stored(cases) for mistake in mistakes],
        [message for message, _ in advice],
        expectations.store([case for _, case in advice]),
    )


def with_declared_values(
    structure: Structure, sampler: Sampler, mistakes: Sequence[MistakeTest], public: Cases
) -> Structure:
    """Adds what it takes to hold a claim about a term or a known mistake to the public scored cases too."""
    cases = list(map(Case, public.arguments))
    terms = {
        term.name: _vector([sampler.twins.term_values(term, case) for case in cases])
        for term in sampler.exercise.terms
    }
    values = [np.frombuffer(_vector(list(map(mistake.values, cases)))) for mistake in mistakes]
    return replace(
        structure, terms=terms, mistakes=[one[public.ends].astype("<f4").tobytes() for one in values]
    )


def _choose(sampler: Sampler, mistakes: Sequence[MistakeTest]) -> tuple[list[Family], Case]:
    """The diagnostic cases with their twins, and the one that serves as the sample."""
    twins, drawn = sampler.twins, sorted(sampler.public.ordinary, key=_effort)

    def is_usable(case: Case) -> bool:
        is_small = case.size <= LARGE and sampler.fairness.has_answer(case) and sampler.size(case) <= LARGE
        return is_small and sampler.is_fair(case)

    def first(count: int, cases: Iterable[Case]) -> list[Case]:
        return list(islice(filter(is_usable, cases), count))

    if not first(1, drawn):
        smallest = next(filter(sampler.is_fair, drawn))
        return [twins.family(smallest, whole=True)], smallest
    with_terms = [case for case in drawn if not (twins.switched and twins.is_bare(case))]
    generic = [case for case in with_terms if not case.is_round]
    generic = generic if first(1, generic) else with_terms
    varied = list(filter(_is_varied, generic))

    chosen = sampler.simplest(lambda case: bool(sampler.reference.numbers(case).any()))
    chosen += sampler.simplest(_is_varied) if varied or any(map(_is_varied, drawn)) else []
    round_cases = [case for case in with_terms if case.is_round and _is_telling(case)]
    chosen += _spread(round_cases, is_usable, _ROUND_CASES, _CASES_PER_SHAPE)
    for cover in sampler.public.covers:
        small = sorted((case for case in cover if case.size <= _LARGEST_CASE), key=_effort)
        chosen += (list(filter(_is_varied, small)) or small)[:1]
    # Among the smallest cases alone, (n - 1) / n would look like a half.
    modest = [case for case in generic if case.size <= _LARGEST_CASE]
    for step in range(1, _LARGER_CASES + 1):
        chosen += first(1, modest[len(modest) * step // (_LARGER_CASES + 1) :])
    # These get all of their twins.
    whole = _spread(varied if first(1, varied) else generic, is_usable, _GENERIC_CASES, 1)

    for shows in mistakes:
        showing = (case for case in drawn if sampler.fairness.has_answer(case) and shows(case))
        if not any(case.is_round and shows(case) for case in chosen):
            chosen += first(1, takewhile(lambda case: case.is_round, showing)) or sampler.simplest(shows)
        while sum(map(shows, {*chosen, *whole})) < _EVIDENCE and (more := first(1, showing)):
            chosen += more
    families = [twins.family(case, whole=False) for case in chosen]
    families += [twins.family(case, whole=True) for case in whole]
    # An ordinary case: in a corner, such as a huge term, the other terms are hard to see.
    return families, max(whole or chosen, key=lambda case: sum(shows(case) for shows in mistakes))


def _effort(case: Case) -> tuple[bool, int, int, float]:
    """How hard a case is to work out on paper."""
    numbers = case.numbers
    return (
        not case.is_round,
        len(numbers) + sum(len(str(entry.value)) for entry in case.outline.exact.values()),
        sum(len(f"{abs(one):g}") for one in numbers[:LARGE]),
        sum(map(abs, numbers)),
    )


def _spread(
    cases: Sequence[Case], is_usable: Callable[[Case], bool], count: int, per_shape: int
) -> list[Case]:
    """The first few usable cases of each shape, and then any others, up to `count` in all."""
    seen: Counter[object] = Counter()
    chosen: list[Case] = []
    for most in (per_shape, count):
        for case in cases:
            shapes = case.outline.shapes, case.size
            if len(chosen) < count and seen[shapes] < most and case not in chosen and is_usable(case):
                seen[shapes] += 1
                chosen.append(case)
    return chosen


def _is_telling(case: Case) -> bool:
    """Ones and zeros hide too much: a square, a product or a whole term."""
    numbers = [number for at, number in enumerate(case.numbers) if at not in case.outline.exact]
    return len(set(numbers)) >= min(3, len(numbers)) and numbers.count(0) * 4 <= len(numbers)


def _is_varied(case: Case) -> bool:
    """Every array has several rows, several columns and several values."""
    arrays = [value for value in as_numpy(case.arguments) if isinstance(value, np.ndarray) and value.ndim]
    return _is_telling(case) and all(min(one.shape) > 1 and (one != one.flat[0]).any() for one in arrays)


def _default_advice(function: Callable[..., Any], case: Case, reference: Evaluator) -> list[tuple[str, Case]]:
    defaults = [one for one in parameters_of(function)[: len(case.arguments)] if one.default is not one.empty]
    if not defaults:
        return []
    written = ", ".join(f"{one.name}={one.default!r}" for one in defaults)
    shorter = Case(case.arguments[: -len(defaults)])
    try:
        reference.wire(shorter)
    except Exception:  # the default is only a placeholder
        return []
    message = f"Keep the stub's default, {written}, and check what your code does with it: "
    return [(message + "other code may call your function without it.", shorter)]


def _vector(rows: Sequence[np.ndarray]) -> bytes:
    return np.concatenate([np.zeros(0), *rows]).real.astype(float).tobytes()
