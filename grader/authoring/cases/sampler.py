"""Draws an exercise's cases from its strategies.

Far more cases are drawn than are used, and it takes several calls of the reference to tell whether one is
fair. So the ordinary draws come back untested, and whoever takes one asks `Sampler.is_fair`.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from types import ModuleType

from hypothesis.strategies import SearchStrategy
from msgspec import Struct

from grader.authoring.cases.evaluator import Case, Evaluator
from grader.authoring.cases.fairness import Fairness
from grader.authoring.cases.specs import case_parameters, function_named, names_used
from grader.authoring.cases.twins import TwinMaker
from grader.execution.arguments import Arguments
from grader.grading.draws import as_arguments, draw, smallest
from grader.model.course import Folders
from grader.model.declarations import Exercise
from grader.values import tensors
from grader.values.outline import Shapes

CASES_PER_COVER = 2
LARGE = 2_000  # entries in a case and its answer
# Of large cases, a set holds only so many as fit, so that no table makes a large case file.
ROOM_FOR_LARGE, FEWEST_LARGE = 300_000, 2

# A run of Hypothesis begins with its simplest examples. After ten, it mostly varies those that it has, which
# finds repeated values but gives cases that are nearly alike. So one longer run is followed by short ones.
_FIRST_RUN, _SHORT_RUN = 60, 10
_DRAWS_PER_CASE = 1.5  # of those that are fair
_SURVEY_DRAWS = 40
_FEWEST_PUBLIC_DRAWS = 200  # the smallest inputs and the diagnostic cases are found among them
_MORE_DRAWS = 4  # times as many, where a few may have been unlucky
_LEAST_SHARE_FAIR = 1 / 8  # below this, a set gets fewer cases than were asked for
_LEAST_SHARE_ANSWERED = 1 / 3
_SHRINK_TRIES = 200
_MOST_COMPILED_SHAPES = 4  # in a set of cases. JAX takes 0.25 s and 30 MB to compile a small gradient.


class Draws(Struct, frozen=True):
    """The distinct cases that one seed gives."""

    ordinary: list[Case]  # from the exercise's `inputs`, in no order. Some may be unfair.
    covers: list[list[Case]]  # each cover's usable cases, the least round first


class Sampler:
    """Draws one exercise's cases. It first takes a *survey*: a few draws that show what the rest are like."""

    def __init__(self, folders: Folders, exercise: Exercise, reference: ModuleType) -> None:
        assert exercise.inputs is not None
        self.exercise, self._inputs = exercise, exercise.inputs
        self._public_seed = f"{folders.name}/{exercise.name}"
        self.parameters = case_parameters(exercise, reference)
        self.reference = Evaluator(exercise, function_named(reference, exercise.name))
        self.names = names_used(folders, exercise)
        self.fairness = Fairness(folders, exercise, self.reference, self.names)
        self.is_fair = self.fairness.is_fair
        self.twins = TwinMaker(exercise, self.parameters, self.reference, self.is_fair)

        seed = f"{self._public_seed}/survey"
        drawn = self._draw(self._inputs, seed, _SURVEY_DRAWS)
        self._shapes = _few_shapes(drawn)
        self.fairness.learn_from_draws(list(_within_room(drawn, lambda case: case.size)))
        self.survey, self._surveyed = self._with_answers(self._inputs, seed, _SURVEY_DRAWS, drawn)
        self.fairness.learn_from_answers(self.survey)

    @cached_property
    def public(self) -> Draws:
        """What both the public scored cases and the diagnostic ones are chosen from."""
        return self.draws(self._public_seed, _FEWEST_PUBLIC_DRAWS, self.exercise.cover_once)

    def draws(
        self, seed: str, fewest: int = _FIRST_RUN, once: Sequence[SearchStrategy[object]] = ()
    ) -> Draws:
        """`once` are further covers, which give only one case each."""
        wanted = max(self.exercise.cases * _DRAWS_PER_CASE, fewest)
        if large := sum(size for size in map(self.size, self.survey) if size > LARGE):
            fitting = max(ROOM_FOR_LARGE * len(self.survey) // large, FEWEST_LARGE)
            wanted = min(wanted, max(fitting * _DRAWS_PER_CASE, _SHORT_RUN))
        share_fair = max(sum(map(self.is_fair, self.survey)) / self._surveyed, _LEAST_SHARE_FAIR)
        drawn = self._draw_varied(seed, round(wanted / share_fair))
        shapes = _few_shapes(drawn)  # of these draws, which may have none of the survey's but the smallest
        ordinary = [case for case in drawn if shapes is None or case.outline.shapes in shapes]
        random.Random(seed).shuffle(ordinary)
        if not any(map(self.is_fair, ordinary)):
            raise ValueError(
                "every drawn input is at a jump of the reference, or has a tie in a ranking. "
                "To test a boundary, give it as a cover. "
                'To fix the order of ties, sort by several keys or with kind="stable"'
            )
        covers = [self._cover(one, f"{seed}/{number}") for number, one in enumerate(self.exercise.cover)]
        covers += [self._cover(one, f"{seed}/once/{number}")[:1] for number, one in enumerate(once)]
        return Draws(ordinary, covers)

    def simplest(self, condition: Callable[[Case], bool]) -> list[Case]:
        """The simplest fair case that Hypothesis finds to meet the condition, if any."""

        def fits(arguments: Arguments) -> bool:
            case = Case(arguments)
            is_usable = self._has_allowed_shapes(case) and self.fairness.has_answer(case)
            return is_usable and condition(case) and not self.fairness.jumps(case)

        found = smallest(self._arguments(self._inputs), fits, f"{self._public_seed}/simplest", _SHRINK_TRIES)
        return [] if found is None else [Case(found)]

    def size(self, case: Case) -> int:
        """The entries in a case and its answer."""
        return case.size + len(self.reference.wire(case).vector())

    def _cover(self, cover: SearchStrategy[object], seed: str) -> list[Case]:
        """A cover that lies mostly on a boundary is there to test it. Any other loses its unfair cases."""
        drawn = self._draw(cover, seed, _SHORT_RUN)
        cases, _ = self._with_answers(cover, seed, _SHORT_RUN, drawn)
        random.Random(seed).shuffle(cases)
        cases.sort(key=lambda case: case.is_round)
        if any(map(self.fairness.jumps, (*self.survey, *cases[:CASES_PER_COVER]))):
            fair = list(filter(self.is_fair, cases))
            return fair if len(fair) * 2 > len(cases) else cases
        return cases

    def _with_answers(
        self, strategy: SearchStrategy[object], seed: str, count: int, drawn: list[Case]
    ) -> tuple[list[Case], int]:
        """Those of `count` draws that have an answer, and how many were tried.

        So few may be unlucky, so more are drawn before the author is blamed.
        """
        has_answer = self.fairness.has_answer
        for _ in range(2):
            allowed = filter(self._has_allowed_shapes, drawn) if strategy is self._inputs else drawn
            tried = list(_within_room(allowed, lambda case: self.size(case) if has_answer(case) else 0))
            answered = list(filter(has_answer, tried))
            if answered and len(answered) >= len(tried) * _LEAST_SHARE_ANSWERED:
                return answered, len(tried)
            drawn = self._draw(strategy, seed, count * _MORE_DRAWS)
        raise ValueError("on most of these inputs the reference gives NaN or infinity, or the case is unfair")

    def _arguments(self, strategy: SearchStrategy[object]) -> SearchStrategy[Arguments]:
        return strategy.map(lambda drawn: as_arguments(drawn, self.parameters))

    def _draw(self, strategy: SearchStrategy[object], seed: str, count: int) -> list[Case]:
        return list(dict.fromkeys(map(Case, draw(self._arguments(strategy), seed, count))))

    def _draw_varied(self, seed: str, count: int) -> list[Case]:
        cases = self._draw(self._inputs, seed, min(count, _FIRST_RUN))
        for run in range(_FIRST_RUN, count, _SHORT_RUN):
            more = self._draw(self._inputs, f"{seed}/run {run}", _SHORT_RUN)
            known = set(cases)
            new = [case for case in more if case not in known]
            if len(new) * 3 < _SHORT_RUN:  # there are few inputs, and only a single run will not repeat them
                return list(dict.fromkeys(cases + self._draw(self._inputs, f"{seed}/rest", 2 * count)))
            cases += new
        return cases

    def _has_allowed_shapes(self, case: Case) -> bool:
        return self._shapes is None or case.outline.shapes in self._shapes


def _within_room(cases: Iterable[Case], size_of: Callable[[Case], int]) -> Iterator[Case]:
    """The cases, up to where a set would have no room for more large ones."""
    large: list[int] = []
    for case in cases:
        if len(large) > FEWEST_LARGE and sum(large) > ROOM_FOR_LARGE:
            return
        if (size := size_of(case)) > LARGE:
            large.append(size)
        yield case


def _few_shapes(drawn: list[Case]) -> list[Shapes] | None:
    """The shapes to keep to, if the arguments are of a library that compiles for each shape.

    They are the smallest, the largest, and the commonest of those with most different lengths.
    """
    if not any(adapter.COMPILES for adapter in tensors.held_in(*(case.wire.forms for case in drawn))):
        return None
    shapes = [case.outline.shapes for case in sorted(drawn, key=lambda case: case.size)]
    counts = Counter(shapes)
    telling = sorted(counts, key=lambda one: (-len({*chain(*one)} - {0, 1}), -counts[one]))
    return list(dict.fromkeys([shapes[0], shapes[-1], *telling]))[:_MOST_COMPILED_SHAPES]
