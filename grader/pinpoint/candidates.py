"""The changes that one round could try, the likeliest first.

A change's *rank* is its cost, times weights for its place and its kind that come from the trace.
Listing a change takes
about as long as trying it, so the costlier kinds are listed only when their turn comes.
"""

import ast
import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import combinations, count
from typing import Any, cast

from grader.pinpoint.additions import additions, conversions, usual_conversions
from grader.pinpoint.changes import Change, Option, basic_changes
from grader.pinpoint.mends import PlacedChange
from grader.pinpoint.program import CopiedFunction
from grader.pinpoint.replacements import replacements
from grader.pinpoint.runs import Runner
from grader.pinpoint.sites import Body, name_of
from grader.pinpoint.slips import OF_NUMBERS, OF_STRUCTURE
from grader.pinpoint.statements import missing_statements, missing_steps, statement_changes
from grader.pinpoint.trace import Trace

Lister = Callable[[Any, Body], Iterator[Change]]
QueueEntry = (
    tuple[PlacedChange, ...] | Callable[[], None]
)  # changes to try together, or something that lists more

RARE = 2.5  # a cost: few learners make a slip that costs more
_LAST_RANK = 4.6
# The weight of a place that is cleared (which says less of its shape than of its numbers), that comes after a
# cure, or that is less suspect than the first statement to stray.
_CLEARED, _CLEARED_BUT_FOR_SHAPE, _AFTER_CURE, _LESS_SUSPECT = 1.5, 1.25, 1.35, 1.15
_UNFITTING = 1.5  # the weight of a slip that would have spoilt the answer in another way
_LEAST_ADDITION = 2.85
_REPEAT = 0.7  # the cost of making the same slip at more places
_REPEATS_LISTED_AT = (2.3, 3.0, 3.75)  # ranks
_MOST_REPEATS = 4


class Candidates:
    """The changes at the places that ran in `trace`. `guide` is a trace of the same code on a traced case."""

    def __init__(self, runner: Runner, trace: Trace, guide: Trace) -> None:
        self._runner, self._bodies, self._guide = runner, trace.bodies, guide
        self._queue: list[tuple[float, int, QueueEntry]] = []
        self._unfitting = _unfitting_slips(trace)
        self._order = count()  # breaks ties
        self._after_cure: Collection[ast.AST] = ()
        self._weights: dict[ast.AST, float] = {}
        self._unmatched: list[tuple[float, PlacedChange]] = []  # by rank: those not yet among `_alike`
        self._alike: defaultdict[Any, list[PlacedChange]] = defaultdict(list)
        # Changes to statements come first, since the code must be compiled with them.
        self.listed: list[PlacedChange] = []
        for definition, body in self._bodies.items():
            self._steps_at(definition, [body.tree, *body.statements], _statement_changes)

    def plan(self, after_cure: Collection[ast.AST]) -> None:
        """Fill the queue, now that it is known which expressions come after a cure."""
        self._after_cure = after_cure
        self._queue_steps(self.listed)
        for definition, body in self._bodies.items():
            self._push(_LEAST_ADDITION, partial(self._list, definition, body.statements, missing_steps))
            by_weight: defaultdict[float, list[ast.AST]] = defaultdict(list)
            for node in body.nodes:
                if isinstance(node, ast.expr):
                    by_weight[self.weight(node)].append(node)
            for weight, nodes in by_weight.items():
                for least, lister in _STAGES:
                    self._push(least * weight, partial(self._list, definition, nodes, lister))
        for rank in _REPEATS_LISTED_AT:
            self._push(rank, partial(self._list_repeats, rank))

    def pop(self, most: float) -> tuple[float, tuple[PlacedChange, ...]] | None:
        """The next changes to try together, with their rank, if that is at most this."""
        while self._queue and self._queue[0][0] <= most:
            rank, _, task = heapq.heappop(self._queue)
            if not callable(task):
                return rank, task
            task()
        return None

    def rank(self, step: PlacedChange) -> float:
        change = step.change
        # An integer may be a size or an index, and so can spoil an answer in any way.
        is_unfitting = change.slip in self._unfitting and step.body.kind(change.at) != "int"
        return change.cost * self.weight(change.at) * (_UNFITTING if is_unfitting else 1)

    def weight(self, node: Any) -> float:
        """It is 1 where the values point, and more elsewhere."""
        if node not in self._weights:
            self._weights[node] = self._weigh(
                getattr(node, "value", node) if isinstance(node, ast.stmt) else node
            )
        return self._weights[node]

    def _weigh(self, node: Any) -> float:
        guide = self._guide
        if node in guide.cleared:
            return _CLEARED if guide.shape_is_right else _CLEARED_BUT_FOR_SHAPE
        if node in self._after_cure:
            return _AFTER_CURE
        strays = guide.stray_statements
        is_less = strays and (node in guide.likely_right or guide.flow.statement_of(node) in strays[1:])
        return _LESS_SUSPECT if is_less else 1

    def _push(self, rank: float, task: QueueEntry) -> None:
        if rank <= _LAST_RANK:
            heapq.heappush(self._queue, (rank, next(self._order), task))

    def _steps_at(
        self, definition: CopiedFunction, nodes: Iterable[ast.AST], lister: Lister
    ) -> list[PlacedChange]:
        body, steps = self._bodies[definition], list[PlacedChange]()
        for node in nodes:
            try:
                steps += (PlacedChange(change, definition, body) for change in lister(node, body))
            except Exception:  # a value of any type may be looked at, and may raise
                continue
        self._runner.spend(2 * len(steps))
        self.listed += steps
        return steps

    def _queue_steps(self, steps: list[PlacedChange]) -> None:
        for step in steps:
            rank = self.rank(step)
            self._unmatched.append((rank, step))
            self._push(rank, (step,))

    def _list(self, definition: CopiedFunction, nodes: Iterable[ast.AST], lister: Lister) -> None:
        self._queue_steps(self._steps_at(definition, nodes, lister))

    def _list_repeats(self, most: float) -> None:
        """The same change at like places: whoever makes a slip once tends to make it again."""
        due = [step for rank, step in self._unmatched if rank <= most]
        self._unmatched = [pair for pair in self._unmatched if pair[0] > most]
        grown = {}
        for step in due:
            for likeness in _likenesses(step):
                self._alike[likeness].append(step)
                grown[likeness] = self._alike[likeness]
        distinct = {
            tuple(map(id, group)): group for group in grown.values() if 1 < len(group) <= _MOST_REPEATS
        }
        for group in distinct.values():
            pairs = combinations(group, 2) if len(group) > 2 and group[0].change.cost < RARE else ()
            for steps in (tuple(group), *pairs):
                self._push(max(map(self.rank, steps)) + _repeat_cost(steps), steps)


def _unfitting_slips(trace: Trace) -> Collection[str]:
    if trace.error or trace.got[0] != trace.wanted[0]:
        return OF_NUMBERS if any(number % 1 for number in trace.wanted[1]) else ()
    # A count or a truth value has the right form whatever went wrong.
    return OF_STRUCTURE if any(number % 1 for number in trace.got[1]) else ()


def _statement_changes(node: Any, body: Body) -> Iterator[Change]:
    if node is body.tree:
        yield from missing_statements(body)
    else:
        yield from (Change(cost, slip, node, ((node, (new,)),)) for slip, cost, new in basic_changes(node))
        yield from statement_changes(node, body)


def _common_changes(node: Any, body: Body) -> Iterator[Change]:
    for options in (basic_changes(node), replacements(node, body), usual_conversions(node, body)):
        yield from _at(node, options, body)


def _conversions(node: Any, body: Body) -> Iterator[Change]:
    return _at(node, conversions(node, body), body)


def _additions(node: Any, body: Body) -> Iterator[Change]:
    return _at(node, additions(node, body), body)


# The changes to an expression are listed in stages, each with its least cost.
_STAGES = ((1, _common_changes), (2.4, _conversions), (_LEAST_ADDITION, _additions))


def _at(node: ast.expr, options: Iterable[Option], body: Body) -> Iterator[Change]:
    # What is done to a helper's argument would more naturally have been done in the helper.
    is_passed = name_of(getattr(body.parents[node], "func", node)) in body.helpers
    for slip, cost, new in options:
        if slip in ("undefined", "global"):  # a wrong name is wrong wherever it is used
            uses = [other for other in body.parents if getattr(other, "id", None) == node.id]  # type: ignore[attr-defined]
            if len(uses) > 1 and not body.stores[uses[0].id]:  # type: ignore[attr-defined]
                yield Change(cost, slip, node, tuple((use, new) for use in dict.fromkeys([node, *uses])))
        elif slip == "variable" and len(uses := body.uses_after_loop(node)) > 1 and uses[0] is node:
            yield Change(cost - 0.3, slip, node, tuple((use, new) for use in uses))
        if slip == "order" and type(node) is ast.Tuple and type(body.parents[node]) is ast.Return:
            slip = "return order"
        elif slip in ("number", "off by one") or (slip == "sign" and body.kind(node) == "int"):
            slip = _slip_by_place(node, body) or slip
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


def _repeat_cost(steps: tuple[PlacedChange, ...]) -> float:
    """To convert every use of an argument is hardly more than to convert it once."""
    body, name = steps[0].body, name_of(steps[0].change.at)
    is_one = (
        name in body.parameters and [name_of(step.change.at) for step in steps] == [name] * body.reads[name]
    )
    return _REPEAT / 5 if is_one else _REPEAT


def _likenesses(step: PlacedChange) -> Iterator[Any]:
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
