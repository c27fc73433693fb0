"""Which drawn cases have one right answer, whatever the method.

A case has none if the reference gives NaN or infinity there by accident, or if it *jumps* there: a ReLU's
slope at exactly 0, or a tie in a ranking. Right solutions may fall on either side of a jump.
Jumps are found by *nudging* the float inputs, and by breaking ties another way (see `ties.py`).
"""

import re
import warnings
from collections.abc import Collection, Sequence

import numpy as np

from grader.authoring.cases.evaluator import Case, Evaluator
from grader.authoring.cases.specs import order_counts
from grader.authoring.cases.ties import TieBreaker, may_have_free_signs, may_have_ties
from grader.model.author_files import CASE_NOTE, run_file
from grader.model.course import Folders
from grader.model.declarations import Exercise
from grader.model.names import identifier_of
from grader.values import tensors
from grader.values.outline import outline_of
from grader.values.tolerance import tolerances

_NUDGE = 1e-12  # relative: a continuous function cannot notice it
_HALF_CENT = 0.005
_LARGEST_IN_CENTS = 1e11  # far larger floats have no more than two decimals anyway
_MOST_ENTRIES_NUDGED_ALONE = 40
# An argument is taken for labels or counts if nudging it makes this share of all cases jump.
_DISCRETE_IF_WHOLE, _DISCRETE = 1 / 3, 0.9
_EXTREMES = {"max", "min", "amax", "amin", "nanmax", "nanmin"}
_NAMES_A_NON_NUMBER = re.compile(
    r"nan.*|.*nan|inf|infty|infinity|na|nat|(is|not|fill|drop)(na|null|inf|finite)", re.I
)


class Fairness:
    """Judges one exercise's cases. `names` are those that the reference's code uses."""

    def __init__(
        self, folders: Folders, exercise: Exercise, reference: Evaluator, names: Collection[str]
    ) -> None:
        self._exercise, self._reference, self._names = exercise, reference, names
        filters = run_file(folders.fair_cases) if folders.fair_cases.is_file() else None
        self._authors_filter = getattr(filters, identifier_of(exercise.name), lambda *_: True)
        self._tie_breaker = (
            TieBreaker(folders, exercise) if may_have_ties(names) and not exercise.judge else None
        )
        self._means_non_numbers = any(map(_NAMES_A_NON_NUMBER.fullmatch, names))
        # `x == x.max()` is a way to write `argmax`, and says nothing of how ties should go.
        self._tests_equality = "==" in names and _EXTREMES.isdisjoint(names)
        self._ordered = False  # whether the order of labelled rows counts
        # A strategy that draws infinity is one of any floats, and its NaN does not stand for missing data.
        self._draws_infinity = False
        # The positions of arguments such as labels of 0.0 and 1.0, which are not nudged.
        self._discrete_arguments: list[int] = []
        self._never_negative: list[int] = []  # the positions of those whose zeros are only nudged upwards
        # One direction crosses any boundary. Where there are many, two jumps might cancel along it.
        self._directions = 1
        self._smooth: set[Case] = set()  # cases that are known not to jump at any nudge
        self._has_answer: dict[Case, bool] = {}
        self._jumps: dict[Case, bool] = {}

    def learn_from_draws(self, drawn: Sequence[Case]) -> None:
        """Find out from a sample of the draws which floats the strategy gives."""
        self._draws_infinity = any(np.isinf(case.wire.vector()).any() for case in drawn)
        negative = {owner for case in drawn for owner in case.outline.owners[np.array(case.numbers) < 0]}
        self._never_negative = [at for at in range(len(drawn[0].arguments)) if at not in negative]

    def learn_from_answers(self, cases: Sequence[Case]) -> None:
        """Find out from a sample of the cases that have an answer which arguments hold labels or counts."""
        if self._tie_breaker:
            self._ordered = order_counts(
                self._exercise, list(map(self._reference.answer, cases)), self._names
            )
        turned = list(filter(self._has_ties, cases)) if may_have_free_signs(self._names) else []
        if 2 * len(turned) > len(cases):  # the few cases that would be left are those whose answer is 0
            raise ValueError(
                "the answer depends on the sign of an eigenvector or a like factor, which a right answer "
                "may turn: settle the sign in a call=, or give a judge="
            )
        jumping = [case for case in cases if self._jumps_along(case, _steps(case))]
        if jumping:
            self._directions = 2
        else:
            self._smooth = set(cases)
        for position in range(max((len(case.arguments) for case in jumping), default=0)):
            count = sum(
                self._jumps_along(case, _steps(case) * (case.outline.owners == position)) for case in jumping
            )
            numbers = np.concatenate(
                [np.array(case.numbers)[case.outline.owners == position] for case in cases]
            )
            is_whole = (numbers == numbers.round()).all()
            if count >= len(cases) * (_DISCRETE_IF_WHOLE if is_whole else _DISCRETE):
                self._discrete_arguments.append(position)

    def is_fair(self, case: Case) -> bool:
        return self.has_answer(case) and not self.jumps(case)

    def has_answer(self, case: Case) -> bool:
        """Whether the author's own filter keeps it, and the answer is finite or else is meant not to be."""
        if case not in self._has_answer:
            try:
                is_kept = bool(self._authors_filter(*case.arguments))
                self._has_answer[case] = is_kept and not self._has_accident(case)
            except Exception as error:
                error.add_note(f"{CASE_NOTE}{self._exercise.name}{case.arguments!r}"[:400])
                raise
        return self._has_answer[case]

    def jumps(self, case: Case) -> bool:
        if self._exercise.judge:  # it says for itself which answers will do
            return False
        if case not in self._jumps:
            steps = _steps(case) * ~np.isin(case.outline.owners, self._discrete_arguments)
            has_ties = self._has_ties(case)
            self._jumps[case] = has_ties or (
                case not in self._smooth
                and self._jumps_along(case, steps, keeps_ties=has_ties is False)
                and not self._is_meant(case, steps)
            )
        return self._jumps[case]

    def _has_accident(self, case: Case) -> bool:
        """Whether the answer holds NaN or infinity that the author did not mean."""
        answer = self._reference.wire(case)
        non_numbers = ~np.isfinite(answer.vector()) & (outline_of(answer).precisions > 0)
        if not non_numbers.any() or self._means_non_numbers:
            return False
        if np.isinf(answer.vector()[non_numbers]).any() or self._draws_infinity:
            return True
        if tensors.held_in(case.wire.forms, answer.forms):  # their libraries never warn
            return not np.isnan(case.wire.vector()).any()
        # Missing data passes through in silence. 0/0 or an overflow raises a warning.
        with (
            warnings.catch_warnings(record=True, action="always") as caught,
            np.errstate(all="warn", under="ignore"),
        ):
            self._reference.answer(case)
        return any(issubclass(one.category, RuntimeWarning) for one in caught or ())

    def _has_ties(self, case: Case) -> bool | None:
        """Whether the answer depends on the order in which a ranking puts equal keys. None if unknown."""
        if self._tie_breaker is None:
            return None
        expected = self._reference.wire(case)
        for backwards in (True, False):
            try:
                got = self._tie_breaker.answer(case, backwards=backwards)
            except Exception:  # an unusual way of calling a ranking
                return None
            if self._differ(case, self._reference.lined_up(expected, got, ordered=self._ordered)):
                return True
        return False if self._tie_breaker.has_seen_all_ties else None

    def _jumps_along(self, case: Case, steps: np.ndarray, *, keeps_ties: bool = False) -> bool:
        """Whether it jumps in any of a few random directions, in which each entry moves by about its step.

        With `keeps_ties`, equal entries of an argument move together, so a settled tie is no jump.
        """
        generator, leaders = np.random.default_rng(0), np.arange(len(steps))
        if keeps_ties:
            first: dict[tuple[int, float], int] = {}
            entries = enumerate(zip(case.outline.owners, case.numbers, strict=True))
            leaders = np.array([first.setdefault(entry, at) for at, entry in entries], int)
        for _ in range(self._directions if steps.any() else 0):
            factors = generator.uniform(1, 2, len(steps)) * generator.choice([-1, 1], len(steps))
            direction = steps * factors[leaders]
            if any(self._differ(case, self._nudged(case, sign * direction)) for sign in (1, -1)):
                return True
        return False

    def _is_meant(self, case: Case, steps: np.ndarray) -> bool:
        """Whether equal or zero values are a case of their own here, as in counting duplicates.

        At a boundary, the answer is that of one side. At such a point it is that of neither, and the two
        sides are alike, or else the reference tests for equality.
        """
        found = False
        for entry in np.flatnonzero(steps)[:_MOST_ENTRIES_NUDGED_ALONE]:
            step = steps * (np.arange(len(steps)) == entry)
            above, below = self._nudged(case, step), self._nudged(case, -step)
            jumps = [self._differ(case, above), self._differ(case, below)]
            if any(jumps):
                if not all(jumps) or not (self._tests_equality or not self._differ(case, above, below)):
                    return False
                found = True
        return found

    def _nudged(self, case: Case, steps: np.ndarray) -> np.ndarray | None:
        """The answer nearby, or None if the step leaves the function's domain, as below 0 for a root."""
        expected = self._reference.wire(case)
        at_edge = np.isin(case.outline.owners, self._never_negative) & (np.array(case.numbers) == 0)
        steps = np.where(at_edge, np.abs(steps), steps)
        try:
            got = self._reference.wire_of(case.moved(steps))
        except Exception:
            return None
        if np.isnan(got.vector()).sum() > np.isnan(expected.vector()).sum() and got.forms == expected.forms:
            return None
        return self._reference.lined_up(expected, got) if len(expected.entries) else got.vector() * np.nan

    def _differ(self, case: Case, numbers: np.ndarray | None, others: np.ndarray | None = None) -> bool:
        """Whether an answer nearby differs from the case's own, or from `others`."""
        expected, exercise = self._reference.wire(case), self._exercise
        others = self._reference.numbers(case) if others is None else others
        if numbers is None or numbers.shape != others.shape:
            return numbers is not None
        room = tolerances(outline_of(expected), expected.vector(), exercise.rtol, exercise.atol) / 2
        # Under a very tight tolerance, a slope is no jump.
        room = np.maximum(room, 1e-7 * np.abs(others) + 1e-9)
        if exercise.is_rtol_default:  # which may be narrowed until every cent counts
            room = np.where(_is_in_cents(numbers) & _is_in_cents(others), np.minimum(room, _HALF_CENT), room)
        return not ((np.abs(numbers - others) <= room) | (np.isnan(numbers) & np.isnan(others))).all()


def _is_in_cents(numbers: np.ndarray) -> np.ndarray:
    return np.asarray((numbers == numbers.round(2)) & (np.abs(numbers) < _LARGEST_IN_CENTS))


def _steps(case: Case) -> np.ndarray:
    """A nudge for each entry that is a float, and 0 for the others."""
    sizes, precisions = np.abs(case.numbers), case.outline.precisions
    sizes = np.where(sizes, sizes, sizes.max(initial=0) or 1)
    return np.where(precisions > 0, sizes * np.maximum(_NUDGE, 2 * precisions), 0)
