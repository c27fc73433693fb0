"""Chooses, from an exercise's draws, the cases that are scored."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from grader.authoring.cases.evaluator import Case
from grader.authoring.cases.sampler import (
    CASES_PER_COVER,
    FEWEST_LARGE,
    LARGE,
    ROOM_FOR_LARGE,
    Draws,
    Sampler,
)
from grader.authoring.cases.twins import Family
from grader.model.case_files import Twins
from grader.values.outline import Grid, Node, Record, length_of

_WHOLE_FAMILIES = 6
_CASES_PER_MISTAKE = 2
_COSTLY = 200  # entries in a case, or a count such as its steps, past which a cover gives only one


def choose_scored(
    sampler: Sampler, draws: Draws, mistakes: Sequence[Callable[[Case], bool]], public: Collection[Case] = ()
) -> tuple[list[Case], Twins]:
    """Each of `mistakes` says whether a case shows it, and some of the cases will.

    Cases that students can see, in `public`, are taken only if there are no others. `grade` scores the
    public set too, so its smallest inputs always count.
    """
    chosen = _Choice(sampler, draws, public)
    for cover in draws.covers:
        chosen.take_cover(cover)
    if sampler.twins.switched:
        chosen.take_whole_families()
    for candidates in _extremes(draws.ordinary, with_smallest=not public):
        for case in islice(filter(sampler.is_fair, candidates), 1):
            chosen.take(Family(case))
    for shows in mistakes:
        chosen.take_showing(shows)
    for reuse_public in (False, True):
        for case in draws.ordinary:
            if len(chosen.cases) < sampler.exercise.cases and sampler.fairness.has_answer(case):
                chosen.take(Family(case), reuse_public=reuse_public)
    return sampler.twins.gather(chosen.families)


class _Choice:
    """The cases that have been taken so far."""

    def __init__(self, sampler: Sampler, draws: Draws, public: Collection[Case]) -> None:
        self._sampler, self._draws, self._public = sampler, draws, public
        self._covered = set(chain(*draws.covers))
        self._large_sizes: list[int] = []
        self.families: list[Family] = []
        self.cases: set[Case] = set()

    def take(self, family: Family, *, reuse_public: bool = False) -> bool:
        """Take a family whose case has an answer, if it is new and fair, and there is room for it."""
        members = family.members
        if any(one in self.cases or (one in self._public and not reuse_public) for one in members):
            return False
        sizes = [size for size in map(self._sampler.size, members) if size > LARGE]
        if (
            sizes
            and len(self._large_sizes) >= FEWEST_LARGE
            and sum(self._large_sizes + sizes) > ROOM_FOR_LARGE
        ):
            return False
        if family.case not in self._covered and not self._sampler.is_fair(family.case):
            return False
        self._large_sizes += sizes
        self.families.append(family)
        self.cases.update(members)
        return True

    def take_cover(self, cover: Sequence[Case]) -> None:
        left = CASES_PER_COVER
        for case in cover:
            if left > 0 and self.take(self._sampler.twins.family(case, whole=False)):
                counts = [value for value in case.arguments if type(value) is int]
                left -= CASES_PER_COVER if max([case.size, *counts]) > _COSTLY else 1

    def take_whole_families(self) -> None:
        least_round_first = sorted(self._draws.ordinary, key=lambda case: case.is_round)
        cases = filter(self._sampler.fairness.has_answer, least_round_first)
        families = (self._sampler.twins.family(case, whole=True) for case in cases)
        if not list(islice((one for one in families if one.twins and self.take(one)), _WHOLE_FAMILIES)):
            raise ValueError("no drawn case has a term that off= switches off: check the inputs and off=")

    def take_showing(self, shows: Callable[[Case], bool]) -> None:
        shown = len(list(islice(filter(shows, (one.case for one in self.families)), _CASES_PER_MISTAKE)))
        answered = filter(self._sampler.fairness.has_answer, self._draws.ordinary)
        others = filter(shows, chain(answered, *self._draws.covers))
        while shown < _CASES_PER_MISTAKE and (other := next(others, None)):
            shown += self.take(Family(other))


def _extremes(cases: Sequence[Case], *, with_smallest: bool) -> Iterator[list[Case]]:
    """For each argument, the candidates for a case in which it is longest, shortest, of one entry, or zero.

    Each list has the most extreme first. Among equals, the longest go by variety, and the rest by size.
    """
    by_size = sorted(cases, key=lambda case: (case.size, sum(map(abs, case.numbers))))
    if with_smallest:
        yield by_size
    measured: dict[tuple[int, object], dict[Case, float]] = {}
    for case in by_size:
        for name, value in _measures(case).items():
            measured.setdefault(name, {})[case] = value
    for (_, kind), values in measured.items():
        if len(set(values.values())) == 1:
            continue
        if kind != "magnitude":
            yield sorted(values, key=lambda case: (values[case], _variety(case)), reverse=True)
        if with_smallest:
            yield sorted(values, key=values.__getitem__)
            for special in (0,) if kind == "magnitude" else (0, 1):
                yield [case for case, value in values.items() if value == special]


def _variety(case: Case) -> float:
    """The share of its numbers that differ. A long case of one repeated number tests no more than a short."""
    return len(set(case.numbers)) / max(len(case.numbers), 1)


def _measures(case: Case) -> dict[tuple[int, object], float]:
    """For each argument: its length along each axis, and its value (an integer's) or largest magnitude."""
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
