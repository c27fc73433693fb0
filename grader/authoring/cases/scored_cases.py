"""Draws an exercise's cases from its strategies, and chooses those that are scored."""

import random
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import chain, islice
from types import ModuleType

import numpy as np
from hypothesis.strategies import SearchStrategy

from grader.authoring.cases.fairness import Fairness
from grader.authoring.cases.reference import Case, Evaluator
from grader.authoring.cases.specs import case_parameters, function_named, names_used
from grader.authoring.cases.twins import Family, TwinMaker
from grader.grading.draws import as_arguments, draw, smallest
from grader.model.author_files import run_file
from grader.model.case_files import Twins
from grader.model.course import Folders
from grader.model.declarations import Exercise
from grader.model.names import identifier_of
from grader.values import tensors
from grader.values.outline import Grid, Node, Record, Shapes, length_of

_CASES_PER_COVER = 2
_WHOLE_FAMILIES = 6
_CASES_PER_MISTAKE = 2
_DRAWS_PER_CASE = (
    3  # Hypothesis begins with its simplest examples and repeats itself, so most are passed over
)
_DRAWS_PER_COVER = 20
_FEWEST_DRAWS = 100  # enough to meet the smallest inputs
_SURVEY_DRAWS = 40
_SHRINK_TRIES = 200
_COSTLY = 200  # entries in a case, or a count such as its steps, past which a cover gives only one
_MOST_COMPILED_SHAPES = 5  # JAX takes a quarter of a second and 30 MB to compile a small gradient for one
LARGE = 2_000  # entries in a case and its answer
# Of large cases, a set holds only so many as fit, so that no table makes a large case file.
_ROOM_FOR_LARGE, _FEWEST_LARGE = 300_000, 2


class Sampler:
    """Draws one exercise's fair cases."""

    def __init__(self, folders: Folders, exercise: Exercise, reference: ModuleType) -> None:
        assert exercise.inputs is not None
        self.exercise, self.inputs = exercise, exercise.inputs
        self.parameters = case_parameters(exercise, reference)
        self.reference = Evaluator(exercise, function_named(reference, exercise.name))
        self.names = names_used(folders, exercise)
        fair_cases = run_file(folders.fair_cases) if folders.fair_cases.is_file() else None
        self.fairness = Fairness(
            exercise, self.reference, self.names, getattr(fair_cases, identifier_of(exercise.name), None)
        )
        self._shapes = self._few_shapes(f"{folders.name}/{exercise.name}") if self._may_compile() else None
        survey = self._verdicts(self.inputs, f"{folders.name}/{exercise.name}", _SURVEY_DRAWS)
        self.fairness.learn_from(list(survey))
        self.survey = list(filter(self.fairness.has_answer, survey))  # some cases that have an answer
        self.twins = TwinMaker(exercise, self.parameters, self.reference, self.fairness.is_fair)

    def pool(self, seed: str, count: int) -> list[Case]:
        """Different cases that have an answer, in no order.

        Nudging is slow, so where jumps are rare they stay in, and whoever takes a case asks `fairness.jumps`.
        """
        cases = self._with_answers(self.inputs, seed, count)
        if not self.fairness.often_jumps:
            return cases
        fair = [case for case in cases if not self.fairness.jumps(case)]
        if len(fair) * 2 < len(cases):
            fair = [
                case
                for case in self._with_answers(self.inputs, seed, 4 * count)
                if not self.fairness.jumps(case)
            ]
        if not fair:
            raise ValueError(
                "every drawn input is at a jump of the reference, or has a tie in a ranking. "
                "To test a boundary, give it as a cover. "
                'To fix the order of ties, sort by several columns or with kind="stable"'
            )
        return fair

    def cover_pools(self, seed: str) -> list[list[Case]]:
        """Each cover's cases, the least round first.

        A cover that lies mostly on a boundary is there to test it. Any other loses its unfair cases.
        """
        pools = []
        for number, cover in enumerate(self.exercise.cover):
            pool = sorted(
                self._with_answers(cover, f"{seed}/{number}", _DRAWS_PER_COVER),
                key=lambda case: case.is_round,
            )
            if self.fairness.often_jumps or any(map(self.fairness.jumps, pool[:_CASES_PER_COVER])):
                fair = [case for case in pool if not self.fairness.jumps(case)]
                pool = fair if len(fair) * 2 > len(pool) else pool
            pools.append(pool)
        return pools

    def simplest(self, condition: Callable[[Case], bool], seed: str) -> list[Case]:
        """The simplest fair case that Hypothesis finds to meet the condition, if any."""

        def fits(case: Case) -> bool:
            return (
                self._has_allowed_shapes(case)
                and self.fairness.has_answer(case)
                and condition(case)
                and not self.fairness.jumps(case)
            )

        strategy = self.inputs.map(lambda drawn: as_arguments(drawn, self.parameters))
        found = smallest(strategy, lambda arguments: fits(Case(arguments)), seed, _SHRINK_TRIES)
        return [] if found is None else [Case(found)]

    def size(self, case: Case) -> int:
        return case.size + len(self.reference.wire(case).vector())

    def scored(
        self, seed: str, mistakes: Sequence[Callable[[Case], bool]], public: Collection[Case] = ()
    ) -> tuple[list[Case], Twins]:
        """Each of `mistakes` says whether a case shows it, and some of the cases will.

        Cases that students can see, in `public`, are taken only if there are no others. `grade` scores the
        public set too, so its smallest inputs always count.
        """
        wanted = self.exercise.cases
        families: list[Family] = []
        taken: set[Case] = set()
        large: list[int] = []

        def take(family: Family, avoiding: Collection[Case] = public) -> bool:
            members = family.members
            if any(member in taken or member in avoiding for member in members):
                return False
            if family.case not in covered and self.fairness.jumps(family.case):
                return False
            if sizes := [size for size in map(self.size, members) if size > LARGE]:
                if len(large) >= _FEWEST_LARGE and sum(large) + sum(sizes) > _ROOM_FOR_LARGE:
                    return False
                large.extend(sizes)
            families.append(family)
            taken.update(members)
            return True

        covers = self.cover_pools(seed)
        covered = set(chain(*covers))
        for cover in covers:
            left = _CASES_PER_COVER
            for case in cover:
                if left > 0 and take(self.twins.family(case, whole=False)):
                    counts = [value for value in case.arguments if type(value) is int]
                    left -= _CASES_PER_COVER if max([case.size, *counts]) > _COSTLY else 1
        pool = self.pool(seed, max(wanted * _DRAWS_PER_CASE, _FEWEST_DRAWS))
        whole = _WHOLE_FAMILIES if self.twins.switched else 0
        for case in sorted(pool, key=lambda case: case.is_round):
            if whole and (family := self.twins.family(case, whole=True)).twins:
                whole -= take(family)
        if whole == _WHOLE_FAMILIES:
            raise ValueError("no drawn case has a term that off= switches off: check the inputs and off=")
        for case in _extremes(pool, with_smallest=not public):
            take(Family(case))
        for shows in mistakes:
            shown = len(list(islice(filter(shows, (family.case for family in families)), _CASES_PER_MISTAKE)))
            others = filter(shows, chain(pool, *covers))
            while shown < _CASES_PER_MISTAKE and (other := next(others, None)):
                shown += take(Family(other))
        for avoiding in (public, ()):
            for case in pool:
                if len(taken) < wanted:
                    take(Family(case), avoiding)
        return self.twins.gather(families)

    def _may_compile(self) -> bool:
        return any(adapter.COMPILES for adapter in tensors.imported())

    def _few_shapes(self, seed: str) -> list[Shapes] | None:
        """The shapes to keep to, if the arguments are of a library that compiles for each shape.

        They are the smallest, the largest, and the commonest of those with most different lengths.
        """
        strategy = self.inputs.map(lambda drawn: as_arguments(drawn, self.parameters))
        cases = sorted(map(Case, draw(strategy, seed, _SURVEY_DRAWS)), key=lambda case: case.size)
        if not any(adapter.COMPILES for adapter in tensors.held_in(*(case.wire.forms for case in cases))):
            return None
        counts = Counter(case.outline.shapes for case in cases)
        telling = sorted(counts, key=lambda shapes: (-len({*chain(*shapes)} - {0, 1}), -counts[shapes]))
        ends = [cases[0].outline.shapes, cases[-1].outline.shapes]
        return list(dict.fromkeys([*ends, *telling]))[:_MOST_COMPILED_SHAPES]

    def _has_allowed_shapes(self, case: Case) -> bool:
        return self._shapes is None or case.outline.shapes in self._shapes

    def _verdicts(self, strategy: SearchStrategy[object], seed: str, count: int) -> dict[Case, bool]:
        """Whether each distinct draw has an answer. It stops at a few sets' worth of large cases."""
        verdicts: dict[Case, bool] = {}
        room = 3 * _ROOM_FOR_LARGE
        for case in map(
            Case, draw(strategy.map(lambda drawn: as_arguments(drawn, self.parameters)), seed, count)
        ):
            if case not in verdicts and (strategy is not self.inputs or self._has_allowed_shapes(case)):
                verdicts[case] = self.fairness.has_answer(case)
                if verdicts[case] and (size := self.size(case)) > LARGE:
                    room -= size
            if room <= 0 and len(verdicts) >= 3 * _FEWEST_LARGE:
                break
        return verdicts

    def _with_answers(self, strategy: SearchStrategy[object], seed: str, count: int) -> list[Case]:
        verdicts = self._verdicts(strategy, seed, count)
        cases = [case for case, has_answer in verdicts.items() if has_answer]
        if len(cases) * _DRAWS_PER_CASE < len(verdicts):
            raise ValueError(
                "on most of these inputs the reference gives NaN or infinity, or the case is unfair"
            )
        random.Random(seed).shuffle(cases)
        return cases


def _extremes(pool: Sequence[Case], *, with_smallest: bool) -> list[Case]:
    """For each argument, the smallest cases in which it is longest, shortest, of one entry, or zero."""
    by_size = sorted(pool, key=lambda case: (case.size, sum(map(abs, case.numbers))))
    measured = [_measures(case) for case in by_size]
    chosen = by_size[:1] if with_smallest else []
    for name in dict.fromkeys(name for measures in measured for name in measures):
        values = [measures.get(name) for measures in measured]
        known = [value for value in values if value is not None]
        ends = [max(known), *([min(known), 0, 1] if with_smallest else [])]
        if name[1] == "magnitude":
            ends = ends[1:3]
        chosen += [by_size[values.index(end)] for end in ends if end in known and len(set(known)) > 1]
    return chosen


def _measures(case: Case) -> dict[tuple[int, object], float]:
    """By argument: its length along each axis, and its value if it is an integer or else its largest
    magnitude.
    """
    measures: dict[tuple[int, object], float] = {}
    for position, node in enumerate(case.outline.nodes):
        value = case.arguments[position]
        lengths = [len(value)] if isinstance(value, str | set) else _lengths(node)
        measures.update({(position, axis): length for axis, length in enumerate(lengths)})
        if isinstance(value, int | np.integer):
            measures[position, "value"] = case.numbers[node.start]
        elif node.stop > node.start:
            measures[position, "magnitude"] = max(map(abs, case.numbers[node.start : node.stop]))
    return measures


def _lengths(node: Node) -> Sequence[int]:
    if isinstance(node, Record):
        return [len(node.fields), *(length_of(field) or 0 for field in islice(node.fields.values(), 1))]
    return node.shape if isinstance(node, Grid) else [length_of(node) or 0]
