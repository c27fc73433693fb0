"""Builds the public, unscored cases that explain a failure: small, round, and showing each known mistake."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from grader.authoring.cases.evaluating import Evaluator, key_of
from grader.authoring.cases.sampling import Sampler, count_numbers, is_round, numbers_in
from grader.authoring.cases.twins import Family
from grader.authoring.mistakes import Mistake
from grader.execution.arguments import Arguments
from grader.grading.declared.drawing import smallest

_DRAWS = 400
_ROUND_RUNGS = 12
_RUNGS_PER_SHAPE = 2
_GENERIC_RUNGS = 5
_LARGER_RUNGS = 3
_LARGEST_RUNG = 150  # numbers
_EVIDENCE = 3  # cases on which each known mistake shows
_SHRINK_TRIES = 200


class Shows:
    """Whether a known mistake gives a finite, clearly wrong answer on a case."""

    def __init__(self, sampler: Sampler, mistake: Mistake) -> None:
        self._sampler = sampler
        self._term = next((one for one in sampler.exercise.terms if one.name == mistake.where), None)
        self.mistake = mistake
        self.wrong = Evaluator(sampler.exercise, mistake.function)
        self._seen: dict[bytes, bool] = {}

    def __call__(self, case: Arguments) -> bool:
        key = key_of(case)
        if key not in self._seen:
            form, answer = self._sampler.reference.flat(case)
            right = answer
            if self._term and not self.mistake.whole:
                right = self._sampler.twinning.term_values(self._term, case)
            gap = np.abs(self.wrong.numbers_like(form, case) - right)
            exercise = self._sampler.exercise
            clear = 20 * (exercise.atol + exercise.rtol * np.abs(answer))
            # A whole answer may be NaN in part, such as a mean of no rows, and still be told by the rest.
            finite = np.isfinite(gap)
            self._seen[key] = bool((self.mistake.whole or finite.all()) and (finite & (gap > clear)).any())
        return self._seen[key]


def effort(case: Arguments) -> tuple[bool, int, int, float]:
    """How hard a case is to work out on paper."""
    numbers = numbers_in(case)
    return (
        not is_round(case),
        len(numbers),
        sum(len(f"{abs(one):g}") for one in numbers),
        sum(map(abs, numbers)),
    )


def ladder_families(sampler: Sampler, mistakes: Sequence[Shows], seed: str) -> tuple[list[Family], Arguments]:
    """The ladder's cases with their twins, and the one that serves as a first look."""
    pool = sorted(sampler.pool(sampler.exercise.inputs, seed, _DRAWS), key=effort)
    telling = [case for case in pool if not sampler.twinning.switched or not sampler.twinning.is_bare(case)]

    def shrunk(condition: Callable[[Arguments], bool]) -> list[Arguments]:
        strategy = sampler.strategy(sampler.exercise.inputs)
        found = smallest(strategy, lambda case: sampler.usable(case) and condition(case), seed, _SHRINK_TRIES)
        return [] if found is None else [found]

    rungs = [
        *shrunk(lambda case: bool(sampler.reference.flat(case)[1].any())),
        *shrunk(_is_varied),
        *_spread(
            [case for case in telling if is_round(case) and _is_telling(case)], _ROUND_RUNGS, _RUNGS_PER_SHAPE
        ),
    ]
    for cover in sampler.cover_pools(seed):
        small = sorted((case for case in cover if count_numbers(case) <= _LARGEST_RUNG), key=effort)
        rungs += ([case for case in small if _is_varied(case)] or small)[:1]
    generic = [case for case in telling if not is_round(case)] or telling
    whole = _spread([case for case in generic if _is_varied(case)] or generic, _GENERIC_RUNGS, 1)
    # Among the smallest cases alone, (n - 1) / n would look like a half.
    modest = [case for case in generic if count_numbers(case) <= _LARGEST_RUNG]
    rungs += [modest[len(modest) * at // (_LARGER_RUNGS + 1)] for at in range(1, _LARGER_RUNGS + 1) if modest]
    for shows in mistakes:
        if not any(map(shows, filter(is_round, rungs))):
            rungs += [case for case in pool if is_round(case) and shows(case)][:1] or shrunk(shows)
        for case in pool:
            if len({key_of(one) for one in (*rungs, *whole) if shows(one)}) >= _EVIDENCE:
                break
            rungs += [case] if shows(case) else []
    family = sampler.twinning.family
    families = [*(family(case, whole=False) for case in rungs), *(family(case, whole=True) for case in whole)]
    # An ordinary case: in a corner, such as a huge term, the other terms are hard to see.
    return families, max(whole or rungs, key=lambda case: sum(shows(case) for shows in mistakes))


def _spread(cases: Sequence[Arguments], count: int, per_shape: int) -> list[Arguments]:
    """The first few of each shape."""
    seen: Counter[object] = Counter()
    chosen = []
    for case in cases:
        shapes = tuple(map(_shape, case))
        seen[shapes] += 1
        if seen[shapes] <= per_shape:
            chosen.append(case)
    return [*chosen, *(case for case in cases if not any(case is one for one in chosen))][:count]


def _shape(value: object) -> object:
    return len(value) if isinstance(value, list | tuple | dict | str) else getattr(value, "shape", None)


def _is_telling(case: Arguments) -> bool:
    """Ones and zeros hide too much: a square, a product or a whole term."""
    numbers = numbers_in(case)
    return len(set(numbers)) >= min(3, len(numbers)) and numbers.count(0) * 4 <= len(numbers)


def _is_varied(case: Arguments) -> bool:
    """Every array has several rows, several columns and several values."""
    arrays = [value for value in case if isinstance(value, np.ndarray) and value.ndim]
    return _is_telling(case) and all(min(one.shape) > 1 and len(np.unique(one)) > 1 for one in arrays)
