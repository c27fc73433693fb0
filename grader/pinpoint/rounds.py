"""One round of the search: the changes to one version of the code, tried on one case that it fails.

That is the *telling* case. Few changes pass it, and only those go on to other cases. What the rest gave is
kept, to choose the pairs of changes that are worth trying, and the *leads*: first changes that get nearer.
"""

import ast
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from grader.pinpoint.candidates import RARE, Candidates
from grader.pinpoint.changes import Change, Edit, applied, replaced
from grader.pinpoint.guards import OverrunError
from grader.pinpoint.intermediates import Agreement
from grader.pinpoint.mends import FunctionLine, Mend, PlacedChange, changed
from grader.pinpoint.runs import MOST_STEPS, RAISED, OutOfStepsError, layout_and_numbers
from grader.pinpoint.sites import name_of
from grader.pinpoint.substitution import after_cure
from grader.pinpoint.trace import Trace

if TYPE_CHECKING:
    from grader.pinpoint.search import MendSearch

_MOST_NODES = 3_000
_MOST_PAIRS = 300
_MOST_PASSERS = 20
_LAST_PAIR = 7.5  # a rank
_ANOTHER_LINE = 0.3  # the cost of spreading two slips over two lines
_ANOTHER_FACTOR = 0.7  # a cost
_FIRST_COMPILED = 2.3  # most searches end before a change to a statement that costs more
_CONTEST = 0.75  # how far behind a doubtful mend another may rank, and still contest it
_MOST_GAIN = 3  # that a lead's progress takes off its rank
# Where a line raises because of one of these, it is wrong whatever else is.
_PLAIN_SLIPS = (
    "undefined",
    "spelling",
    "call",
    "missing times",
    "caret",
    "one number",
    "not iterable",
    "nesting",
    "shadowed",
    "stub",
)


class Lead(NamedTuple):
    rank: float
    step: PlacedChange
    case: int  # that the code still fails after it


class Round:
    """`made` is a first change that the traced code already holds. See `Candidates` for the traces."""

    def __init__(
        self, search: "MendSearch", trace: Trace, guide: Trace, made: PlacedChange | None = None
    ) -> None:
        self._search, self._runner, self.trace, self._guide = search, search.runner, trace, guide
        self._made = (made,) if made else ()
        self._already = made.change.cost + _ANOTHER_LINE if made else 0
        steps = 100 if trace.is_endless else trace.steps
        self._limit = min(300 + 6 * steps + 10 * search.runner.cases.sizes[trace.case], MOST_STEPS)
        self._nodes = sum(len(body.parents) for body in trace.bodies.values())
        if self._nodes > _MOST_NODES:
            raise OutOfStepsError
        self._mended: set[FunctionLine] = (
            set()
        )  # where a single change has done it, and a costlier one says no more
        self._results: list[tuple[PlacedChange, Any]] = []  # what each change gave on the telling case
        self._measures: list[
            tuple[PlacedChange, tuple[Any, list[float]]]
        ] = []  # the same, as layouts and numbers
        self._movers: list[
            PlacedChange
        ] = []  # those on the line that raised, after which it raises something else
        self.passers: list[PlacedChange] = []  # those that passed it, and failed another
        self._candidates = Candidates(self._runner, trace, guide)
        self._compile(_FIRST_COMPILED)
        self._candidates.plan(after_cure(self._runner, guide))

    def go_on(self, until: float = math.inf, reserve: int = 0) -> None:
        """Try changes up to this rank, or until only `reserve` steps are left."""
        while self._runner.left >= reserve:
            popped = self._candidates.pop(min(until, min(self._search.last_rank, _LAST_PAIR) - self._already))
            if popped is None:
                return
            rank, steps = popped
            if not (self._mended and steps[0].place in self._mended):
                self._try(steps, self._already + rank)

    def contest(self, best: Mend) -> Mend | None:
        """A mend on another line, if `best` is of a kind that often only makes up for a slip elsewhere."""
        if len(best.steps) > 1 or self.trace.error or not (places := self._hidden_by(best.steps[0])):
            return None

        def contests(steps: tuple[PlacedChange, ...]) -> bool:
            return all(step.change.at in places and step.place not in best.places for step in steps)

        mends = self._search.mends
        with suppress(OutOfStepsError):
            while not any(contests(mend.steps) for mend in mends):
                if (popped := self._candidates.pop(best.rank + _CONTEST)) is None:
                    break
                if contests(popped[1]):
                    self._try(popped[1], popped[0], is_kept=False)
        return next((mend for mend in mends if contests(mend.steps)), None)

    def _hidden_by(self, step: PlacedChange) -> set[ast.AST]:
        """The places of the slips that this change could be making up for."""
        guide, weight, at = self._guide, self._candidates.weight, step.change.at
        if step.change.slip == "order":  # a swap also undoes a wrong sign, divisor or index further on
            return set(guide.owners)
        feeding = guide.sources(ast.iter_child_nodes(guide.flow.statement_of(at)))
        return {node for node in feeding if weight(node) < weight(at)}

    def try_pairs(self) -> None:
        def rank(pair: tuple[PlacedChange, ...]) -> float:
            return sum(map(self._candidates.rank, pair)) + _ANOTHER_LINE * (pair[0].place != pair[-1].place)

        for pair in sorted(map(_joined, self._complements()), key=rank)[:_MOST_PAIRS]:
            if rank(pair) <= min(_LAST_PAIR, self._search.last_rank):
                self._try(pair, rank(pair), is_kept=False)

    def _try(self, steps: tuple[PlacedChange, ...], rank: float, *, is_kept: bool = True) -> None:
        runner, step = self._runner, steps[0]
        edits = step.change.edits if len(steps) == 1 else [edit for one in steps for edit in one.change.edits]
        if len(steps) > 1 and len({node for node, _ in edits}) < len(edits):
            return
        self._switch_on(edits)
        passed, answer = runner.run(self.trace.case, self._limit)
        if passed and self._is_mend(steps, rank):
            self._mended.update([step.place] if len(steps) == 1 else [])
        elif len(steps) > 1 or not is_kept:
            return
        elif passed:
            self.passers.append(step)
        elif answer is not RAISED:
            self._results.append((step, answer))
        elif self.trace.error and step.change.slip in _PLAIN_SLIPS:
            # The same slip may come again further on, with the same words.
            moved = runner.error and runner.error[:2] != self.trace.error[:2]
            if (moved or runner.steps > self.trace.steps) and self._is_where_it_raised(step):
                self._movers.append(step)

    def _is_mend(self, steps: tuple[PlacedChange, ...], rank: float) -> bool:
        """Whether these changes, which are switched on, pass the other cases too."""
        if not self._search.passes_sample(min(20 * self._limit, MOST_STEPS)):
            return False
        return self._search.offer(Mend((*self._made, *steps), rank, changed(self.trace.trees, steps)))

    def _switch_on(self, edits: Sequence[Edit]) -> None:
        if not self._runner.compiler.has_switches(self.trace.trees, edits):
            self._compile()
        self._runner.compiler.switch_on(edits)

    def _compile(self, most: float = math.inf) -> None:
        changes = (step.change for step in self._candidates.listed if step.change.cost < most)
        self._runner.compiler.install_switched(self.trace.trees, changes)
        self._runner.spend(15 * self._nodes)

    def _complements(self) -> Iterator[tuple[PlacedChange, PlacedChange]]:
        """Pairs whose effects on the answer add up, or multiply, to just what is lacking.

        That holds for slips in different terms, factors or outputs. Sorting finds them without running any.
        """
        layout, wanted = self.trace.wanted
        shaped = [(step, numbers) for step, (form, numbers) in self._measured() if form == layout]
        form, got = self.trace.got
        if form != layout or not wanted or not shaped:
            return
        rows = np.array([got, wanted, *(numbers for _, numbers in shaped)], float)
        weights = np.sqrt(np.arange(2.0, len(wanted) + 2))
        for scale in (rows, np.log(np.abs(rows) + 1e-12)):
            totals = scale @ weights
            effects, lacking = totals[2:] - totals[0], totals[1] - totals[0]
            slack = 1e-7 * (np.abs(scale[1]) @ weights) + 1e-9
            order = np.argsort(effects, kind="stable")
            low = np.searchsorted(effects[order], lacking - effects - slack)
            high = np.searchsorted(effects[order], lacking - effects + slack)
            for one in np.flatnonzero((high > low) & (np.abs(effects) > slack)):
                others = sorted(order[low[one] : high[one]])
                at = shaped[one][0].change.at
                for other in (*others[:6], *(each for each in others[6:] if shaped[each][0].change.at is at)):
                    if one < other and abs(effects[other]) > slack:
                        yield shaped[one][0], shaped[other][0]

    def leads(self) -> list[Lead]:
        case = self.trace.case
        return [
            *self._pass_more_cases(),
            *(Lead(step.change.cost - 0.8, step, case) for step in self._movers[:3]),
            *(Lead(step.change.cost - _MOST_GAIN, step, case) for step in self._give_a_right_value()),
            *self._give_a_nearer_answer(),
        ]

    def _pass_more_cases(self) -> Iterator[Lead]:
        search, runner, outcomes = self._search, self._runner, set()
        failed = len(set(search.sample) - search.passed) or 1
        for step in self.passers[:_MOST_PASSERS]:
            self._switch_on(step.change.edits)
            if failing := tuple(case for case in search.sample if not runner.run(case, 20 * self._limit)[0]):
                gain = 1.5 + 2.5 * (1 - len(failing) / failed) - 0.7 * (failing in outcomes)
                outcomes.add(failing)
                yield Lead(
                    step.change.cost - gain,
                    step,
                    sorted(failing, key=runner.by_size.index)[len(failing) // 3],
                )

    def _give_a_right_value(self) -> list[PlacedChange]:
        """The changes that give the first statement to stray a value which the reference has."""
        guide, runner, known, found = self._guide, self._runner, self._guide.intermediates, []
        value = getattr(next(iter(guide.stray_statements), None), "value", None)
        if not (value and known and known.match(guide.seen[value].values[:1]) is Agreement.STRAY):
            return []
        inside, variables = set(ast.walk(value)), guide.seen[value].variables
        for step, _ in self._results:
            edits = dict(step.change.edits)
            if step.change.cost < RARE and edits.keys() <= inside and type(edits.get(value)) is not ast.Name:
                runner.spend(50)
                runner.guards.left = self._limit
                with suppress(Exception, OverrunError):
                    new = runner.compiler.value_of(applied(value, edits), step.definition, dict(variables))
                    found += [step] if known.match([new]) in (Agreement.SAME, Agreement.AMONG) else []
        return found

    def _give_a_nearer_answer(self) -> Iterator[Lead]:
        trace, answers = self.trace, set()
        start = -1 if trace.error else _progress(*trace.wanted, *trace.got)
        for step, (form, numbers) in self._measured():
            gain = _progress(*trace.wanted, form, numbers) - start
            if gain > 0.05 and (key := (form, tuple(numbers))) not in answers:
                answers.add(key)
                yield Lead(self._candidates.rank(step) - min(gain, _MOST_GAIN), step, trace.case)

    def first_error(self) -> PlacedChange | None:
        """A change that gets past the exception, if that comes from a slip which is plain in itself."""
        past = (
            [*self.passers, *(step for step, _ in self._results), *self._movers] if self.trace.error else []
        )
        plain = [step for step in past if step.change.slip in _PLAIN_SLIPS and self._is_where_it_raised(step)]
        return min(plain, key=lambda step: step.change.cost, default=None)

    def _is_where_it_raised(self, step: PlacedChange) -> bool:
        node, body = step.change.at, step.body
        if step.change.slip == "undefined" and body.stores[name_of(node)]:
            return False  # it is set elsewhere, which may be where the slip is
        if step.change.slip in ("one number", "call") and body.kind(node) != "unseen":
            return False  # that call went well
        if step.change.slip == "stub" and not any(type(other) is ast.Return for other in body.parents):
            return False  # there is no answer beside it
        return self.trace.flow.statement_of(node) is self.trace.stopped_at

    def _measured(self) -> list[tuple[PlacedChange, tuple[Any, list[float]]]]:
        self._measures += [
            (step, layout_and_numbers(answer)) for step, answer in self._results[len(self._measures) :]
        ]
        return self._measures


def _joined(pair: tuple[PlacedChange, PlacedChange]) -> tuple[PlacedChange, ...]:
    """Two factors that one expression lacks, as in `x / (2 * m)`, make one change."""
    one, other = (step.change for step in pair)
    if one.at is not other.at or not one.slip == other.slip == "factor":
        return pair
    both = replaced(cast("ast.BinOp", other.edits[0][1]), left=one.edits[0][1])
    change = Change(max(one.cost, other.cost) + _ANOTHER_FACTOR, one.slip, one.at, ((one.at, both),))
    return (pair[0]._replace(change=change),)


def _progress(layout: Any, wanted: list[float], form: Any, numbers: list[float]) -> float:
    """From 0 for an answer of another shape, to 1 for the right shape, and 5 for the right numbers too."""
    if form != layout:
        return 0.3 * (type(form) is type(layout) and form != "NoneType")
    right = near = 0.0
    for got, want in zip(numbers, wanted, strict=True):
        error = abs(got - want) / (abs(got) + abs(want) + 1e-9)
        right += error < 1e-6
        near += min(-math.log10(error + 1e-9), 3) if error <= 1 else 0
    return 1 + (right + near) / (len(wanted) or 1)
