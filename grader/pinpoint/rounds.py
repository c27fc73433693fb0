"""One round of the search: the changes to one version of the code, tried on one case that it fails.

That is the *telling* case. Changes are listed at the places that ran on it, and only when their turn comes.
Each has a *rank*: its cost, and more where the trace has cleared its place. Few pass, and only those go on to
other cases. What the rest gave is kept, to choose the pairs of changes that are worth trying.
"""

import ast
import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations, count
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from grader.pinpoint.additions import additions, conversions, usual_conversions
from grader.pinpoint.changes import Change, Option, applied, basic_changes
from grader.pinpoint.flow import is_variable
from grader.pinpoint.guards import OverrunError
from grader.pinpoint.intermediates import Match
from grader.pinpoint.mends import Mend, Place, Step, changed
from grader.pinpoint.program import Definition
from grader.pinpoint.replacements import replacements
from grader.pinpoint.runs import MOST_STEPS, RAISED, OutOfStepsError, layout_and_numbers
from grader.pinpoint.sites import Body, name_of
from grader.pinpoint.statements import missing_loop_steps, missing_statements, statement_changes
from grader.pinpoint.substitution import first_cure
from grader.pinpoint.trace import Trace

if TYPE_CHECKING:
    from grader.pinpoint.search import Search

Lister = Callable[[Any, Body], Iterator[Change]]

_MOST_NODES = 3_000
_FIRST_COMPILED = 2.3
_MOST_PAIRS = 300
_LAST_SINGLE, _LAST_PAIR = 4.6, 7.5  # ranks
# A change's rank is its cost times the weight of its place. That may be cleared (which says less of its shape
# than of its numbers), come after a cure, or be less suspect than the first statement to stray.
_CLEARED, _CLEARED_BUT_FOR_SHAPE, _AFTER_CURE, _LESS_SUSPECT = 1.5, 1.25, 1.35, 1.15
_ANOTHER_LINE = 0.3  # the cost of spreading two slips over two lines
_REPEAT = 0.7  # the cost of making the same slip at more places
_RIGHT_VALUE = 3  # what a lead gains by it
_MOST_REPEATS = 4
_RARE = 2.5  # a slip that costs more is looked for at all of its like places, and not at some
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


class Round:
    """`made` is a first change that the traced code already holds."""

    def __init__(self, search: "Search", trace: Trace, guide: Trace, made: Step | None = None) -> None:
        self._search, self._runner, self.trace, self._guide = search, search.runner, trace, guide
        self._made = (made,) if made else ()
        self._already = made.change.cost + _ANOTHER_LINE if made else 0
        steps = 100 if trace.is_endless else trace.steps
        self._limit = min(300 + 6 * steps + 10 * search.runner.cases.sizes[trace.case], MOST_STEPS)
        self._nodes = sum(len(body.parents) for body in trace.bodies.values())
        if self._nodes > _MOST_NODES:
            raise OutOfStepsError
        # Each entry is a rank, a tie-breaker, and changes to try together or something that lists more.
        self._queue: list[tuple[float, int, tuple[Step, ...] | Callable[[], None]]] = []
        self._order = count()
        self._listed: list[Step] = []
        self._unmatched: list[Step] = []  # those that are not yet among `_alike`
        self._alike: defaultdict[Any, list[Step]] = defaultdict(list)
        self._weights: dict[ast.AST, float] = {}
        self._mended: set[Place] = set()  # where a single change has done it, and a costlier one says no more
        self._results: list[tuple[Step, Any]] = []  # what each change gave on the telling case
        self._measures: list[tuple[Step, tuple[Any, list[float]]]] = []
        self._movers: list[Step] = []  # those on the line that raised, after which it raises something else
        self._passers: list[Step] = []  # those that passed it, and failed another
        self._after: set[ast.AST] = set()  # the expressions that come after a cure
        self._plan()

    def _plan(self) -> None:
        guide = self._guide
        for definition, body in self.trace.bodies.items():
            statements = [node for node in body.nodes if isinstance(node, ast.stmt)]
            self._listed += self._steps_at(definition, [body.tree, *statements], _statement_changes)
        self._switch_on(())
        kept = filter(guide.is_whole, guide.suspects)
        if cure := first_cure(self._runner, guide, kept, self._runner.left // 8):
            region = guide.sources([cure.node, *guide.flow.controls(guide.flow.statement_of(cure.node))])
            self._after = {*guide.suspects, *guide.ends} - region
        self._queue_steps(self._listed)
        for definition, body in self.trace.bodies.items():
            self._push(_ADDITIONS, partial(self._list, definition, [body.tree], _missing_steps))
            groups: defaultdict[float, list[ast.AST]] = defaultdict(list)
            for node in body.nodes:
                if isinstance(node, ast.expr):
                    groups[self._weight(node)].append(node)
            for weight, nodes in groups.items():
                for least, lister in _STAGES:
                    self._push(least * weight, partial(self._list, definition, nodes, lister))
        for most in _REPEATS_UP_TO:
            self._push(most, partial(self._list_repeats, most))

    def _weight(self, node: Any) -> float:
        """What the trace multiplies the cost of a change here by."""
        guide = self._guide
        if isinstance(node, ast.stmt):
            node = getattr(node, "value", None) or node
        if node in guide.cleared:
            return _CLEARED if guide.shape_is_right else _CLEARED_BUT_FOR_SHAPE
        if node in self._after:
            return _AFTER_CURE
        strays = guide.stray_statements
        is_less = strays and (node in guide.likely_right or guide.flow.statement_of(node) in strays[1:])
        return _LESS_SUSPECT if is_less else 1

    def _rank(self, step: Step) -> float:
        if (node := step.change.at) not in self._weights:
            self._weights[node] = self._weight(node)
        return step.change.cost * self._weights[node]

    def _push(self, rank: float, task: tuple[Step, ...] | Callable[[], None]) -> None:
        if rank <= _LAST_SINGLE:
            heapq.heappush(self._queue, (rank, next(self._order), task))

    def _steps_at(self, definition: Definition, nodes: Iterable[ast.AST], lister: Lister) -> list[Step]:
        body, steps = self.trace.bodies[definition], list[Step]()
        for node in nodes:
            try:
                steps += (Step(change, definition, body) for change in lister(node, body))
            except Exception:  # a value of any type may be looked at, and may raise
                continue
        self._runner.spend(2 * len(steps))
        return steps

    def _queue_steps(self, steps: list[Step]) -> None:
        self._unmatched += steps
        for step in steps:
            self._push(self._rank(step), (step,))

    def _list(self, definition: Definition, nodes: Iterable[ast.AST], lister: Lister) -> None:
        self._queue_steps(steps := self._steps_at(definition, nodes, lister))
        self._listed += steps

    def _list_repeats(self, most: float) -> None:
        """The same change at like places: whoever makes a slip once tends to make it again."""
        due = [step for step in self._unmatched if self._rank(step) <= most]
        self._unmatched = [step for step in self._unmatched if self._rank(step) > most]
        grown = {}
        for step in due:
            for likeness in _likenesses(step):
                self._alike[likeness].append(step)
                grown[likeness] = self._alike[likeness]
        for group in {
            tuple(map(id, one)): one for one in grown.values() if 1 < len(one) <= _MOST_REPEATS
        }.values():
            some = combinations(group, 2) if len(group) > 2 and group[0].change.cost < _RARE else ()
            for steps in (tuple(group), *some):
                self._push(max(map(self._rank, steps)) + _repeat_cost(steps), steps)

    def go_on(self, until: float = math.inf, reserve: int = 0) -> None:
        """Try changes up to this rank, or until only `reserve` steps are left."""
        search, queue = self._search, self._queue
        while (
            queue
            and queue[0][0] <= min(until, min(search.last_rank, _LAST_PAIR) - self._already)
            and self._runner.left >= reserve
        ):
            rank, _, task = heapq.heappop(queue)
            if callable(task):
                task()
            elif not (self._mended and task[0].place in self._mended):
                self._try(task, self._already + rank)

    def try_pairs(self, pairs: Iterable[tuple[Step, Step]]) -> None:
        def rank(pair: tuple[Step, Step]) -> float:
            return sum(map(self._rank, pair)) + _ANOTHER_LINE * (pair[0].place != pair[1].place)

        for pair in sorted(pairs, key=rank)[:_MOST_PAIRS]:
            if rank(pair) > min(_LAST_PAIR, self._search.last_rank):
                return
            self._try(pair, rank(pair))

    def _try(self, steps: tuple[Step, ...], rank: float) -> None:
        runner, step = self._runner, steps[0]
        edits = step.change.edits if len(steps) == 1 else [edit for one in steps for edit in one.change.edits]
        if len(steps) > 1 and len({node for node, _ in edits}) < len(edits):
            return
        self._switch_on(edits)
        passed, answer = runner.run(self.trace.case, self._limit)
        if passed and self._is_mend(steps, rank):
            self._mended.update([step.place] if len(steps) == 1 else [])
        elif len(steps) > 1:
            return
        elif passed:
            self._passers.append(step)
        elif answer is not RAISED:
            self._results.append((step, answer))
        elif self.trace.error and step.change.slip in _PLAIN_SLIPS:
            # The same slip may come again further on, with the same words.
            moved = runner.error and runner.error[:2] != self.trace.error[:2]
            if (moved or runner.steps > self.trace.steps) and self._is_where_it_raised(step):
                self._movers.append(step)

    def _is_mend(self, steps: tuple[Step, ...], rank: float) -> bool:
        """Whether these changes, which are switched on, pass the other cases too."""
        if not self._search.passes_sample(min(20 * self._limit, MOST_STEPS)):
            return False
        return self._search.offer(Mend((*self._made, *steps), rank, changed(self.trace.trees, steps)))

    def _switch_on(self, edits: Any) -> None:
        compiler = self._runner.compiler
        if not compiler.has_switches(self.trace.trees, edits):
            # Most searches end before the costlier changes to statements, which take long to compile.
            most = math.inf if edits else _FIRST_COMPILED
            changes = (step.change for step in self._listed if step.change.cost < most)
            compiler.install_switched(self.trace.trees, changes)
            self._runner.spend(15 * self._nodes)
        compiler.switch_on(edits)

    def complements(self) -> Iterator[tuple[Step, Step]]:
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
                for other in sorted(order[low[one] : high[one]])[:6]:
                    if one < other and abs(effects[other]) > slack:
                        yield shaped[one][0], shaped[other][0]

    @property
    def has_passers(self) -> bool:
        """Whether some change passed the telling case, and failed another. There may be two slips."""
        return bool(self._passers)

    def leads(self) -> list[tuple[float, Step, int]]:
        """Changes that get nearer, each with a rank (lower is better) and a case that it still fails."""
        search, runner, trace, found = self._search, self._runner, self.trace, []
        before = len(search.passed.intersection(search.sample))
        outcomes = set()
        for step in self._passers[:20]:
            self._switch_on(step.change.edits)
            failing = tuple(case for case in search.sample if not runner.run(case, 20 * self._limit)[0])
            gain = (len(search.sample) - len(failing) - before) / (len(search.sample) - before or 1)
            if failing:
                rank = step.change.cost - 1.5 - 2.5 * gain + 0.7 * (failing in outcomes)
                found.append((rank, step, sorted(failing, key=runner.by_size.index)[len(failing) // 3]))
                outcomes.add(failing)
        layout, wanted = trace.wanted
        start = -1 if trace.error else _progress(layout, wanted, *trace.got)
        found += [(step.change.cost - 0.8, step, trace.case) for step in self._movers[:3]]
        found += [(step.change.cost - _RIGHT_VALUE, step, trace.case) for step in self._right_values()]
        answers = set()
        for step, (form, numbers) in self._measured():
            gain = _progress(layout, wanted, form, numbers) - start
            if gain > 0.05 and (key := (form, tuple(numbers))) not in answers:
                answers.add(key)
                found.append((self._rank(step) - min(gain, 3), step, trace.case))
        return found

    def _right_values(self) -> Iterator[Step]:
        """The changes that give the first statement to stray a value which the reference has."""
        guide, runner = self._guide, self._runner
        value = getattr(next(iter(guide.stray_statements), None), "value", None)
        if not (value and guide.intermediates):
            return
        if guide.intermediates.match(guide.seen[value].values[:1]) is not Match.STRAY:
            return
        inside, variables = set(ast.walk(value)), guide.seen[value].variables
        for step, _ in self._results:
            if step.change.cost < _RARE and all(node in inside for node, _ in step.change.edits):
                runner.spend(50)
                runner.guards.left = self._limit
                with suppress(Exception, OverrunError):
                    new = runner.compiler.value_of(
                        applied(value, dict(step.change.edits)), step.definition, dict(variables)
                    )
                    if guide.intermediates.match([new]) in (Match.SAME, Match.AMONG) and not is_variable(
                        step.change.edits[0][1]
                    ):
                        yield step

    def first_error(self) -> Step | None:
        """A change that gets past the exception, if that comes from a slip which is plain in itself."""
        past = (
            [*self._passers, *(step for step, _ in self._results), *self._movers] if self.trace.error else []
        )
        plain = [step for step in past if step.change.slip in _PLAIN_SLIPS and self._is_where_it_raised(step)]
        return min(plain, key=_cost, default=None)

    def _is_where_it_raised(self, step: Step) -> bool:
        node, body = step.change.at, step.body
        if step.change.slip == "undefined" and body.stores[name_of(node)]:
            return False  # it is set elsewhere, which may be where the slip is
        if step.change.slip in ("one number", "call") and body.kind(node) != "unseen":
            return False  # that call went well
        if step.change.slip == "stub" and not any(type(other) is ast.Return for other in body.parents):
            return False  # there is no answer beside it
        return self.trace.flow.statement_of(node) is self.trace.stopped_at

    def _measured(self) -> list[tuple[Step, tuple[Any, list[float]]]]:
        self._measures += [
            (step, layout_and_numbers(answer)) for step, answer in self._results[len(self._measures) :]
        ]
        return self._measures


def _statement_changes(node: Any, body: Body) -> Iterator[Change]:
    if node is body.tree:
        yield from missing_statements(body)
    else:
        yield from (Change(cost, slip, node, ((node, (new,)),)) for slip, cost, new in basic_changes(node))
        yield from statement_changes(node, body)


def _missing_steps(node: Any, body: Body) -> Iterator[Change]:
    return missing_loop_steps(body)


def _common_changes(node: Any, body: Body) -> Iterator[Change]:
    for options in (basic_changes(node), replacements(node, body), usual_conversions(node, body)):
        yield from _at(node, options, body)


def _conversions(node: Any, body: Body) -> Iterator[Change]:
    return _at(node, conversions(node, body), body)


def _additions(node: Any, body: Body) -> Iterator[Change]:
    return _at(node, additions(node, body), body)


_ADDITIONS = 2.85
# The changes to an expression are listed in stages, each with its least cost.
_STAGES = ((1, _common_changes), (2.4, _conversions), (_ADDITIONS, _additions))
_REPEATS_UP_TO = (2.3, 3.0, 3.75)


def _at(node: ast.expr, options: Iterable[Option], body: Body) -> Iterator[Change]:
    for slip, cost, new in options:
        if slip in ("undefined", "global"):  # a wrong name is wrong wherever it is used
            uses = [other for other in body.parents if getattr(other, "id", None) == node.id]  # type: ignore[attr-defined]
            if len(uses) > 1 and not body.stores[uses[0].id]:  # type: ignore[attr-defined]
                yield Change(cost, slip, node, tuple((use, new) for use in dict.fromkeys([node, *uses])))
        elif slip == "variable" and len(uses := body.uses_after_loop(node)) > 1 and uses[0] is node:
            yield Change(cost - 0.3, slip, node, tuple((use, new) for use in uses))
        if slip == "order" and type(node) is ast.Tuple and type(body.parents[node]) is ast.Return:
            slip = "return order"
        elif slip in ("number", "off by one"):
            slip = _slip_by_place(node, body) or slip
        # What is done to a helper's argument would more naturally have been done in the helper.
        is_passed = name_of(getattr(body.parents[node], "func", node)) in body.helpers
        yield Change(cost + 0.05 * is_passed, slip, node, ((node, new),))


def _slip_by_place(node: ast.expr, body: Body) -> str | None:
    """A closer name for a wrong number, from what it is used for."""
    match parent := body.parents[node]:
        case ast.Call(ast.Name("range")):
            return "range"
        case ast.Slice() | ast.Subscript():
            return "slice" if type(parent) is ast.Slice else "index"
        case ast.BinOp(_, ast.Pow(), exponent) if exponent is node:
            return "power"
        case ast.keyword("axis"):
            return "axis"
        case ast.Assign([ast.Name(name)]) if body.stores[name] > 1:
            return "start"
    return None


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


def _repeat_cost(steps: tuple[Step, ...]) -> float:
    """To convert every use of an argument is hardly more than to convert it once."""
    body, name = steps[0].body, name_of(steps[0].change.at)
    is_one = (
        name in body.parameters and [name_of(step.change.at) for step in steps] == [name] * body.reads[name]
    )
    return _REPEAT / 5 if is_one else _REPEAT


def _likenesses(step: Step) -> Iterator[Any]:
    """Keys that two changes share if they undo the same slip."""
    change = step.change
    node, new = cast("tuple[Any, Any]", change.edits[0])
    if len(change.edits) > 1 or (type(new) is tuple and (len(new) != 1 or node in new)):
        return
    new = new[0] if type(new) is tuple else new
    old = [node, *ast.iter_child_nodes(node)]
    made = tuple(
        old.index(part) if part in old else _label(part) for part in (new, *ast.iter_child_nodes(new))
    )
    place = _label(step.body.parents[node])
    if 0 in made:  # it is wrapped in something
        yield change.slip, made, type(node), place
        if type(node) is ast.Name:
            yield change.slip, made, node.id
    else:
        yield change.slip, made, _label(node), None if type(node) is ast.Name else place
        if type(new) is type(node):  # two may be in each other's places
            yield frozenset([_label(node), _label(new)]), place


def _label(node: Any) -> Any:
    inner = getattr(node, "func", None) or getattr(node, "op", None) or getattr(node, "ops", [node])[0]
    value = node.value if type(node) is ast.Constant else None
    return (
        type(inner),
        getattr(inner, "id", None),
        getattr(inner, "attr", None) or getattr(inner, "arg", None),
        value,
    )


def _cost(step: Step) -> float:
    return step.change.cost
