"""Builds the diagnostic cases: public, unscored, small and round, and showing each known mistake.

With them go the values of each term and known mistake on those cases, and the cases for advice.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.authoring.cases.expected import Expectations
from grader.authoring.cases.reference import Case, Evaluator
from grader.authoring.cases.scored_cases import LARGE, Sampler
from grader.authoring.cases.specs import parameters_of
from grader.authoring.cases.twins import Family
from grader.errors import UsageError
from grader.grading.cases import Cases
from grader.model.case_files import Diagnostics, KnownMistake, Structure
from grader.model.declarations import Mistake
from grader.values.tensors import as_numpy

_DRAWS = 400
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
                self._wrong.answer(cases[-1].arguments)  # its own error, if it raises one, says most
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
    seed: str,
) -> Diagnostics:
    exercise = sampler.exercise
    families, sample = _choose(sampler, mistakes, seed)
    cases, twins = sampler.twins.gather(families, _effort)
    advice = [(one.message, Case(tuple(case))) for one in exercise.advice for case in one.cases]
    if exercise.call is None:
        advice += _default_advice(function, sample)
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


def _choose(sampler: Sampler, mistakes: Sequence[MistakeTest], seed: str) -> tuple[list[Family], Case]:
    """The diagnostic cases with their twins, and the one that serves as the sample."""
    everything = sorted(sampler.pool(seed, _DRAWS), key=_effort)
    pool = [case for case in everything if sampler.size(case) <= LARGE]
    if not pool:
        return [sampler.twins.family(everything[0], whole=True)], everything[0]
    telling = [case for case in pool if not sampler.twins.switched or not sampler.twins.is_bare(case)]
    chosen = [
        *sampler.simplest(lambda case: bool(sampler.reference.numbers(case).any()), seed),
        *sampler.simplest(_is_varied, seed),
        *_spread(
            [case for case in telling if case.is_round and _is_telling(case)], _ROUND_CASES, _CASES_PER_SHAPE
        ),
    ]
    covers = sampler.cover_pools(seed)
    for cover in covers:
        small = sorted((case for case in cover if case.size <= _LARGEST_CASE), key=_effort)
        chosen += (list(filter(_is_varied, small)) or small)[:1]
    generic = [case for case in telling if not case.is_round] or telling
    whole = _spread(list(filter(_is_varied, generic)) or generic, _GENERIC_CASES, 1)
    # Among the smallest cases alone, (n - 1) / n would look like a half.
    modest = [case for case in generic if case.size <= _LARGEST_CASE]
    chosen += [
        modest[len(modest) * at // (_LARGER_CASES + 1)] for at in range(1, _LARGER_CASES + 1) if modest
    ]
    for shows in mistakes:
        if not any(case.is_round and shows(case) for case in chosen):
            chosen += [case for case in pool if case.is_round and shows(case)][:1] or sampler.simplest(
                shows, seed
            )
        for case in pool:
            if len(set(filter(shows, (*chosen, *whole)))) >= _EVIDENCE:
                break
            chosen += [case] if shows(case) else []
    covered, family = {case for cover in covers for case in cover}, sampler.twins.family
    chosen, whole = (
        [case for case in cases if case in covered or not sampler.fairness.jumps(case)]
        for cases in (chosen, whole)
    )
    families = [
        *(family(case, whole=False) for case in chosen),
        *(family(case, whole=True) for case in whole),
    ]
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


def _spread(cases: Sequence[Case], count: int, per_shape: int) -> list[Case]:
    """The first few of each shape."""
    seen: Counter[object] = Counter()
    chosen = []
    for case in cases:
        shapes = tuple(map(_shape, case.arguments))
        seen[shapes] += 1
        if seen[shapes] <= per_shape:
            chosen.append(case)
    return list(dict.fromkeys([*chosen, *cases]))[:count]


def _shape(value: object) -> object:
    return len(value) if isinstance(value, list | tuple | dict | str) else getattr(value, "shape", None)


def _is_telling(case: Case) -> bool:
    """Ones and zeros hide too much: a square, a product or a whole term."""
    numbers = [number for at, number in enumerate(case.numbers) if at not in case.outline.exact]
    return len(set(numbers)) >= min(3, len(numbers)) and numbers.count(0) * 4 <= len(numbers)


def _is_varied(case: Case) -> bool:
    """Every array has several rows, several columns and several values."""
    arrays = [value for value in as_numpy(case.arguments) if isinstance(value, np.ndarray) and value.ndim]
    return _is_telling(case) and all(min(one.shape) > 1 and (one != one.flat[0]).any() for one in arrays)


def _default_advice(function: Callable[..., Any], case: Case) -> list[tuple[str, Case]]:
    defaults = [one for one in parameters_of(function)[: len(case.arguments)] if one.default is not one.empty]
    if not defaults:
        return []
    written = ", ".join(f"{one.name}={one.default!r}" for one in defaults)
    message = f"Keep the stub's default, {written}: other code may call your function without it."
    return [(message, Case(case.arguments[: -len(defaults)]))]


def _vector(rows: Sequence[np.ndarray]) -> bytes:
    return np.concatenate([np.zeros(0), *rows]).real.astype(float).tobytes()
