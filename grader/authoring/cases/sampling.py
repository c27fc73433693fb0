"""Draws the cases that are scored."""

import random
from collections.abc import Callable, Collection, Sequence
from itertools import chain, islice

import numpy as np
from hypothesis.strategies import SearchStrategy

from grader.authoring.cases.evaluating import Evaluator, key_of
from grader.authoring.cases.twins import Family, Twinning
from grader.execution.arguments import Arguments
from grader.grading.declared.declaring import Exercise
from grader.grading.declared.drawing import as_arguments, draw
from grader.model.author_files import CASE_NOTE
from grader.model.case_files import Twins

CASES_PER_COVER = 2
_WHOLE_FAMILIES = 6
_CASES_PER_MISTAKE = 2
_DRAWS_PER_CASE = (
    3  # Hypothesis begins with its simplest examples and repeats itself, so most are passed over
)
_DRAWS_PER_COVER = 20
_LARGE = 200  # numbers in a case


class Sampler:
    def __init__(
        self,
        exercise: Exercise,
        parameters: tuple[str, ...],
        reference: Evaluator,
        is_fair: Callable[..., object] | None = None,
    ) -> None:
        self._is_fair = is_fair or (lambda *_: True)
        self.exercise, self.parameters, self.reference = exercise, parameters, reference
        self.twinning = Twinning(exercise, parameters, reference, self._is_fair)

    def strategy(self, declared: SearchStrategy[object]) -> SearchStrategy[Arguments]:
        return declared.map(lambda drawn: as_arguments(drawn, self.parameters))

    def usable(self, case: Arguments) -> bool:
        """NaN or infinity from the reference means that the case has no right answer."""
        try:
            return bool(self._is_fair(*case) and np.isfinite(self.reference.flat(case)[1]).all())
        except Exception as error:
            error.add_note(f"{CASE_NOTE}{self.exercise.name}{case!r}"[:400])
            raise

    def pool(self, declared: SearchStrategy[object], seed: str, count: int) -> list[Arguments]:
        """Different usable cases, in no order."""
        drawn = {key_of(case): case for case in draw(self.strategy(declared), seed, count)}
        cases = [case for case in drawn.values() if self.usable(case)]
        if len(cases) * _DRAWS_PER_CASE < len(drawn):
            raise ValueError(
                "on most of these inputs the reference gives NaN or infinity, or the case is unfair"
            )
        random.Random(seed).shuffle(cases)
        return cases

    def cover_pools(self, seed: str) -> list[list[Arguments]]:
        return [
            self.pool(one, f"{seed}/{at}", _DRAWS_PER_COVER) for at, one in enumerate(self.exercise.cover)
        ]

    def scored(
        self, seed: str, mistakes: Sequence[Callable[[Arguments], bool]], known: Collection[bytes] = ()
    ) -> tuple[list[Arguments], Twins]:
        """Each of `mistakes` says whether a case shows it, and some cases will.

        Cases that students can see, given by key in `known`, are used only if there are no others.
        """
        wanted = self.exercise.cases
        families: list[Family] = []
        taken: set[bytes] = set()

        def take(family: Family) -> bool:
            if not family.members.keys().isdisjoint({*taken, *known}):
                return False
            families.append(family)
            taken.update(family.members)
            return True

        covers = self.cover_pools(seed)
        for pool in covers:
            left = CASES_PER_COVER
            for case in sorted(pool, key=is_round):
                if left > 0 and take(self.twinning.family(case, whole=False)):
                    left -= CASES_PER_COVER if count_numbers(case) > _LARGE else 1
        pool = self.pool(self.exercise.inputs, seed, wanted * _DRAWS_PER_CASE)
        whole = _WHOLE_FAMILIES if self.twinning.switched else 0
        for case in sorted(pool, key=is_round):
            if whole and (family := self.twinning.family(case, whole=True)).relatives:
                whole -= take(family)
        if whole == _WHOLE_FAMILIES:
            raise ValueError("no drawn case has a term that off= switches off: check the inputs and off=")
        for shows in mistakes:
            shown = len(list(islice(filter(shows, (family.case for family in families)), _CASES_PER_MISTAKE)))
            others = (case for case in chain(pool, *covers) if shows(case))
            while shown < _CASES_PER_MISTAKE and (other := next(others, None)):
                shown += take(Family(other))
        for case in pool:
            if len(taken) < wanted:
                take(Family(case))
        spare = [Family(case) for case in pool if key_of(case) not in taken][: max(wanted - len(taken), 0)]
        return self.twinning.gather([*families, *spare])


def numbers_in(value: object) -> list[float]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [number for item in value for number in numbers_in(item)]
    array = np.asarray(value)
    return (
        np.real(array).astype(float).ravel().tolist() if array.dtype.kind in "biufc" else [0.0] * array.size
    )


def count_numbers(case: Arguments) -> int:
    return len(numbers_in(case))


def is_round(case: Arguments) -> bool:
    return all(
        abs(number) <= 100 and number in (round(number, 1), round(number * 4, 0) / 4)
        for number in numbers_in(case)
    )
