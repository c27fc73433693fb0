"""One round of the search: the changes to one version of the code, tried on one case that it fails.

That is the *telling* case. The round watches the code run on it, lists the changes at the places that ran,
and tries them cheapest first. Few pass, and only those go on to other cases. What the rest gave is kept, to
choose the pairs of changes that are worth trying.
"""

import ast
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from grader.pinpoint.additions import additions, conversions, usual_conversions
from grader.pinpoint.changes import Change, Option, applied, basic_changes
from grader.pinpoint.compiler import Trees
from grader.pinpoint.program import Definition
from grader.pinpoint.replacements import replacements
from grader.pinpoint.runs import MOST_STEPS, RAISED, OutOfStepsError, layout_and_numbers
from grader.pinpoint.sites import Body, name_of
from grader.pinpoint.statements import missing_loop_steps, missing_statements, statement_changes

if TYPE_CHECKING:
    from grader.pinpoint.search import Search

_MOST_NODES = 3_000
_MOST_PAIRS = 1_500
_COSTLIEST_PAIR = 6.8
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


class Step(NamedTuple):
    """A change, with the function that it is made in."""

    change: Change
    definition: Definition
    body: Body


class Round:
    """`made` is a first change that `trees` already holds."""

    def __init__(self, search: "Search", trees: Trees, case: int, made: Step | None = None) -> None:
        self._search, self._trees, self.case = search, trees, case
        self._made = (made,) if made else ()
        seen = search.compiler.install_observed(trees)
        size = search.cases.sizes[case]
        _, self._answer = search.runner.run(case, search.first_limit(case))
        self._error = search.runner.error if self._answer is RAISED else None
        self._stopped_at = getattr(next(reversed(seen), None), "lineno", None)
        self._steps = steps = search.runner.steps if search.runner.guards.left >= 0 else 100
        self._limit = min(300 + 6 * steps + 10 * size, MOST_STEPS)
        self._wanted = layout_and_numbers(search.cases.expected(case))
        self._got = layout_and_numbers(self._answer)
        shape_is_right = self._got[0] == self._wanted[0] and np.isfinite(self._got[1]).all().item()
        self._bodies = {
            definition: Body(tree, definition.namespace, seen, shape_is_right=shape_is_right)
            for definition, tree in trees.items()
            if definition.changeable
        }
        self._nodes = sum(len(body.parents) for body in self._bodies.values())
        if self._nodes > _MOST_NODES:
            raise OutOfStepsError
        self._stages = list(_STAGES)
        self._untried: list[Step] = []
        self._listed: list[Step] = []
        self._results: list[tuple[Step, Any]] = []  # what each change gave on the telling case
        self._measures: list[tuple[Step, tuple[Any, list[float]]]] = []
        self._movers: list[Step] = []  # those on the line that raised, after which it raises something else
        self._passers: list[Step] = []  # those that passed it, and failed another

    def try_singles(self, stages: int = 3, reserve: int = 0) -> None:
        """Go on to the end of this stage, or until only `reserve` steps are left."""
        search = self._search
        already = sum(step.change.cost for step in self._made)
        while len(self._stages) > len(_STAGES) - stages:
            least, most, changes_in = self._stages[0]
            if search.ceiling() < already + least or search.runner.left < reserve:
                return
            del self._stages[0]
            self._untried += self._list(changes_in)
            self._install(self._untried)
            now = sorted((step for step in self._untried if step.change.cost < most), key=_cost)
            self._untried = [step for step in self._untried if step.change.cost >= most]
            mended: Counter[Any] = Counter()
            ceiling = min(search.ceiling(), _COSTLIEST_PAIR) - already
            for step in now:
                change = step.change
                if change.cost > ceiling or search.runner.left < reserve:
                    break
                if mended and mended[step.definition, change.line] > 1:
                    continue
                search.compiler.switch_on(change.edits)
                passed, answer = search.runner.run(self.case, self._limit)
                if not passed:
                    if answer is not RAISED:
                        self._results.append((step, answer))
                    elif self._error and change.slip in _PLAIN_SLIPS:
                        # The same slip may come again further on, with the same words.
                        moved = search.runner.error != self._error or search.runner.steps > self._steps
                        self._movers += [step] if moved and self._is_where_it_raised(step) else []
                elif self._confirm((step,)):
                    mended[step.definition, change.line] += 1
                    ceiling = min(search.ceiling(), _COSTLIEST_PAIR) - already
                else:
                    self._passers.append(step)

    def try_together(self, groups: Iterable[tuple[Step, ...]]) -> None:
        search = self._search
        groups = sorted(groups, key=lambda steps: sum(map(_cost, steps)))[:_MOST_PAIRS]
        if groups:
            self._install({id(step): step for steps in groups for step in steps}.values())
        for steps in groups:
            edits = [edit for step in steps for edit in step.change.edits]
            if sum(map(_cost, steps)) > min(search.ceiling(), _COSTLIEST_PAIR) or len(search.mends) > 7:
                return
            if len({node for node, _ in edits}) == len(edits):
                search.compiler.switch_on(edits)
                if search.runner.run(self.case, self._limit)[0]:
                    self._confirm(steps)

    def complements(self) -> Iterator[tuple[Step, Step]]:
        """Pairs whose effects on the answer add up, or multiply, to just what is lacking.

        That holds for slips in different terms, factors or outputs. Sorting finds them without running any.
        """
        layout, wanted = self._wanted
        shaped = [(step, numbers) for step, (form, numbers) in self._measured() if form == layout]
        form, got = self._got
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

    def twins(self) -> Iterator[tuple[Step, ...]]:
        """The same change at several places: whoever makes a slip once tends to make it again."""
        groups: dict[Any, list[Step]] = defaultdict(list)
        counts: Counter[Any] = Counter()
        for step in self._listed:
            change, node = step.change, step.change.edits[0][0]
            if change.cost <= 3.3:
                counts[node, change.slip] += 1
                groups[change.slip, change.cost, _label(node), counts[node, change.slip]].append(step)
        for group in groups.values():
            if len(group) <= 4:
                yield from combinations(group, 2)
                if len(group) > 2 and group[0].change.cost <= 2.2:
                    yield tuple(group)

    def cheap_pairs(self) -> Iterator[tuple[Step, ...]]:
        """Every two of the cheapest changes that do not raise."""
        return combinations([step for step, _ in self._results][:70], 2)

    def leads(self) -> list[tuple[float, Step, int]]:
        """Changes that get nearer, each with a rank (lower is better) and a case that it still fails."""
        search, found = self._search, []
        passers = self._passers[:40]
        self._install(passers)
        before = len(search.passed.intersection(search.sample))
        outcomes = set()
        for step in passers:
            search.compiler.switch_on(step.change.edits)
            failing = tuple(
                case for case in search.sample if not search.runner.run(case, 20 * self._limit)[0]
            )
            gain = (len(search.sample) - len(failing) - before) / (len(search.sample) - before or 1)
            if failing:
                rank = step.change.cost - 1.5 - 2.5 * gain + 0.7 * (failing in outcomes)
                found.append((rank, step, sorted(failing, key=search.by_size.index)[len(failing) // 3]))
                outcomes.add(failing)
        layout, wanted = self._wanted
        start = _progress(layout, wanted, *self._got) if self._answer is not RAISED else -1
        found += [(step.change.cost - 0.8, step, self.case) for step in self._movers[:3]]
        answers = set()
        for step, (form, numbers) in self._measured():
            gain = _progress(layout, wanted, form, numbers) - start
            if gain > 0.05 and (key := (form, tuple(numbers))) not in answers:
                answers.add(key)
                found.append((step.change.cost - min(gain, 3), step, self.case))
        return found

    def first_error(self) -> Step | None:
        """A change that gets past the exception, if that comes from a slip which is plain in itself."""
        past = [*self._passers, *(step for step, _ in self._results), *self._movers] if self._error else []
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
        while not isinstance(node, ast.stmt) and node in body.parents:
            node = body.parents[node]
        return bool(node.lineno <= (self._stopped_at or 0) <= node.end_lineno)

    def _measured(self) -> list[tuple[Step, tuple[Any, list[float]]]]:
        self._measures += [
            (step, layout_and_numbers(answer)) for step, answer in self._results[len(self._measures) :]
        ]
        return self._measures

    def _confirm(self, steps: tuple[Step, ...]) -> bool:
        search = self._search
        if search.failing_case(min(20 * self._limit, MOST_STEPS)) is not None:
            return False
        return search.offer((*self._made, *steps), changed(self._trees, steps))

    def _list(self, changes_at: Callable[[Any, Body], Iterator[Change]]) -> list[Step]:
        steps: list[Step] = []
        for definition, body in self._bodies.items():
            for node in (*body.nodes, body.tree):
                try:
                    for change in changes_at(node, body):
                        steps.append(Step(change, definition, body))
                except Exception:  # a value of any type may be looked at, and may raise
                    continue
        self._search.runner.spend(2 * len(steps))
        self._listed += steps
        return steps

    def _install(self, steps: Iterable[Step]) -> None:
        if self._search.compiler.install_switched(self._trees, (step.change for step in steps)):
            self._search.runner.spend(15 * self._nodes)


def _common_changes(node: Any, body: Body) -> Iterator[Change]:
    if node is body.tree:
        yield from missing_statements(body)
    elif isinstance(node, ast.stmt):
        yield from (Change(cost, slip, node, ((node, (new,)),)) for slip, cost, new in basic_changes(node))
        yield from statement_changes(node, body)
    else:
        for options in (basic_changes(node), replacements(node, body), usual_conversions(node, body)):
            yield from _at(node, options, body)


def _conversions(node: Any, body: Body) -> Iterator[Change]:
    if isinstance(node, ast.expr) and node is not body.tree:
        yield from _at(node, conversions(node, body), body)


def _additions(node: Any, body: Body) -> Iterator[Change]:
    if node is body.tree:
        yield from missing_loop_steps(body)
    elif isinstance(node, ast.expr):
        yield from _at(node, additions(node, body), body)


# Changes are listed only when they are needed: each stage's least and greatest cost, and what it adds.
_STAGES = ((0, 2.4, _common_changes), (2.4, 2.85, _conversions), (2.85, np.inf, _additions))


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
        yield Change(cost, slip, node, ((node, new),))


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


def changed(trees: Trees, steps: Sequence[Step]) -> Trees:
    changed = dict(trees)
    for definition in {step.definition for step in steps}:
        edits = [edit for step in steps if step.definition is definition for edit in step.change.edits]
        changed[definition] = applied(trees[definition], dict(edits))
    return changed


def _label(node: Any) -> Any:
    inner = getattr(node, "func", None) or getattr(node, "op", None) or getattr(node, "ops", [node])[0]
    value = node.value if type(node) is ast.Constant else None
    return type(inner), getattr(inner, "id", None), getattr(inner, "attr", None), value


def _cost(step: Step) -> float:
    return step.change.cost
