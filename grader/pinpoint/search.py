"""The search for one or two small changes that make a student's code pass every public case.

A *round* takes one version of the code and one case that it fails, the *telling* case. It watches the code run
on that case, lists the changes at the places that ran, and tries them on that case, cheapest first. Few pass,
and those go on to a sample of the other cases. A *mend* is a set of changes that passed the whole sample. The
best mend is then compiled as ordinary code, and run on every case.
"""

import ast
import gc
import math
import random
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import combinations
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from grader.loading.statements import Statement
from grader.pinpoint.additions import additions, conversions, usual_conversions
from grader.pinpoint.changes import Change, Option, applied, basic_changes
from grader.pinpoint.compiler import Compiler, Trees
from grader.pinpoint.guards import memory_ceiling
from grader.pinpoint.program import Definition, OutOfReachError, Program
from grader.pinpoint.replacements import replacements
from grader.pinpoint.runs import RAISED, Cases, OutOfStepsError, Runner, layout_and_numbers, numbers_seen
from grader.pinpoint.sites import Body
from grader.pinpoint.sources import Sources
from grader.pinpoint.statements import missing_loop_steps, missing_statements, statement_changes

BUDGET = 600_000  # steps
_PROOF_BUDGET = 3_000_000
_MOST_STEPS = 200_000  # on one case
_MOST_NODES = 3_000
_SAMPLE = 10  # cases
_WINDOW = 0.75  # a mend that costs this much more than the best is no rival
_TIE = 0.15
_MOST_LEADS = 8
_MOST_INTERMEDIATES = 1_000
_MOST_PAIRS = 1_500

DEBUG: list[Any] = []


class Line(NamedTuple):
    """A line to blame."""

    statement: Statement  # the top-level one that holds it
    number: int
    slip: str
    mended: str


class Found(NamedTuple):
    lines: tuple[Line, ...]  # all of them need a change
    rival: Line | None = None  # of another mend that is as natural


class Step(NamedTuple):
    """A change, with the function that it is made in."""

    change: Change
    definition: Definition
    body: Body


class Mend(NamedTuple):
    cost: float
    steps: tuple[Step, ...]
    trees: Trees

    def lines(self) -> frozenset[tuple[Definition, int]]:
        return frozenset((step.definition, step.change.at.lineno) for step in self.steps)


def pinpoint(target: Any, sources: Sources, cases: Cases, right: Collection[str] = ()) -> Found | None:
    """Search `target`, a function or a class, and what it calls. See `Program` for the other arguments."""
    with _undisturbed(), suppress(OutOfReachError, SyntaxError, RecursionError, MemoryError):
        program = Program(target, sources, right)
        if any(each.changeable and not _is_unwritten(each.tree) for each in program.definitions):
            return _Search(program, cases).run()
    return None


def intermediates_of(reference: Any, sources: Sources, cases: Cases) -> dict[int, list[float]]:
    """For two cases of middling size, the numbers that a reference works out on the way to its answer."""
    found = {}
    with _undisturbed(), suppress(OutOfReachError):
        search = _Search(Program(reference, sources), cases)
        seen = search.compiler.install_observed(search.trees)
        for case in _spread(search.by_size, 5)[2:4]:
            seen.clear()
            if search.runner.run(case, _MOST_STEPS)[0]:
                found[case] = sorted(set().union(*(numbers for _, numbers in numbers_seen(seen))))
    return {case: numbers for case, numbers in found.items() if 0 < len(numbers) <= _MOST_INTERMEDIATES}


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Leave the process's random generators and warnings as they were. It may be a student's kernel."""
    states = random.getstate(), np.random.get_state()
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)  # the search makes many small objects, and few cycles
    random.seed(0)
    np.random.seed(0)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), memory_ceiling():
            yield
    finally:
        gc.set_threshold(*thresholds)
        random.setstate(states[0])
        np.random.set_state(states[1])


class _Search:
    def __init__(self, program: Program, cases: Cases) -> None:
        self.program, self.cases = program, cases
        self.runner = Runner(program, cases, BUDGET)
        self.runner.guards.measure_depth_from_here()
        self.compiler = Compiler(program, self.runner.guards)
        self.trees = {definition: definition.tree for definition in program.definitions}
        self.by_size = sorted(range(len(cases.sizes)), key=cases.sizes.__getitem__)
        self.failed: list[int] = []
        self.passed: set[int] = set()
        self.sample: list[int] = []
        self.mends: list[Mend] = []
        self.proven: set[tuple[Step, ...]] = set()

    def run(self) -> Found | None:
        with suppress(OutOfStepsError):
            self._survey()
            if not self.failed:
                return self._remembered()
            # A small case is quick, but the very smallest lets many wrong changes through.
            first = Round(self, self.trees, self.failed[len(self.failed) // 3])
            first.try_singles(stages=2)
            if not self.mends:
                first.try_together([*first.complements(), *first.twins()])
            first.try_singles(reserve=BUDGET * 2 // 5)
            if not self.mends:
                self._try_pairs(first)
        DEBUG[:] = [BUDGET - self.runner.left, []]
        return self._choose()

    def _survey(self) -> None:
        """Find cases that the code fails, and a sample with some that it passes too."""
        self.compiler.install_plain(self.trees)
        passed, overran = [], []
        for count, case in enumerate(
            dict.fromkeys([*self.by_size[:3], *_spread(self.by_size, 12), *self.by_size])
        ):
            if count >= 15 and (len(self.failed) >= 3 or (self.failed and self.runner.left < BUDGET * 0.9)):
                break
            if self.runner.run(case, self.first_limit(case))[0]:
                passed.append(case)
            elif self.runner.guards.left >= 0:
                self.failed.append(case)
            else:
                overran.append(case)
                if len(overran) == 3:
                    break
        self.failed = sorted(self.failed or overran, key=self.by_size.index)
        self.passed = set(passed)
        sample = [*_spread(self.failed, _SAMPLE // 2), *_spread(passed, _SAMPLE // 2)]
        self.sample = list(dict.fromkeys([*sample, *self.failed, *passed]))[:_SAMPLE]

    def first_limit(self, case: int) -> int:
        """The steps that code may take on a case before anything is known of it."""
        return min(_MOST_STEPS // 20 + 100 * self.cases.sizes[case], _MOST_STEPS // 2)

    def _remembered(self) -> Found | None:
        """The copy starts afresh on each case, so it can pass where the student's own code failed."""
        if len(self.program.stores) != 1:
            return None
        definition, line = self.program.stores[0]
        return Found((Line(definition.statement, line, "remembers", "# make it afresh in each call"),))

    def failing_case(self, limit: int) -> int | None:
        """A case of the sample that the installed code fails. It moves to the front, to be tried sooner."""
        for at, case in enumerate(self.sample):
            if not self.runner.run(case, limit)[0]:
                self.sample.insert(0, self.sample.pop(at))
                return case
        return None

    def offer(self, steps: tuple[Step, ...], trees: Trees) -> bool:
        """Keep a mend. One that would be the best so far must first pass every case."""
        unused = sum(
            _unused(trees[each]) - _unused(self.trees[each]) for each in {s.definition for s in steps}
        )
        # Of two equal mends, the later leaves more of the student's values as they are.
        cost = (
            sum(step.change.cost for step in steps) + 0.6 * max(unused, 0) - 1e-6 * steps[-1].change.at.lineno
        )
        mend = Mend(cost, steps, trees)
        if not self.mends and not self._prove(mend):
            return False
        self.mends.append(mend)
        return True

    def ceiling(self) -> float:
        return min((mend.cost + _WINDOW for mend in self.mends), default=np.inf)

    def _prove(self, mend: Mend) -> bool:
        if mend.steps in self.proven:
            return True
        runner = self.runner
        left, runner.left = runner.left, _PROOF_BUDGET
        try:
            with self.compiler.aside():
                self.compiler.install_plain(mend.trees)
                failed = next((case for case in self.by_size if not runner.run(case, _MOST_STEPS)[0]), None)
        except SyntaxError:
            return False
        finally:
            spent, runner.left = _PROOF_BUDGET - runner.left, left
        if failed is None:
            self.proven.add(mend.steps)
        else:
            self.sample.insert(0, failed)
            runner.spend(spent + 500)
        return failed is None

    def _try_pairs(self, first: "Round") -> None:
        first.try_together(first.complements())
        if self.mends:
            return
        leads = first.leads()
        if self.failed[0] != first.case:
            # The smallest case may show one of two slips alone.
            other = Round(self, self.trees, self.failed[0])
            other.try_singles(stages=2, reserve=self.runner.left - BUDGET // 12)
            leads += other.leads()
        rounds: dict[str, Round] = {}
        for _, step, case in sorted(leads, key=lambda lead: lead[0])[: 2 * _MOST_LEADS]:
            trees = _changed(self.trees, [step])
            if (text := ast.dump(trees[step.definition])) not in rounds and len(rounds) < _MOST_LEADS:
                rounds[text] = Round(self, trees, case, step)
                rounds[text].try_singles(stages=3 if len(rounds) == 1 else 1, reserve=self.runner.left // 2)
                if self.mends and len(rounds) > 2:
                    return
        for later in list(rounds.values())[:3]:
            if not self.mends:
                later.try_singles(reserve=self.runner.left // 2)
        if not self.mends:
            first.try_together(first.cheap_pairs())

    def _choose(self) -> Found | None:
        self.runner.left = _PROOF_BUDGET
        mends = [mend for mend in self.mends if mend.cost <= self.ceiling()]
        with suppress(OutOfStepsError):
            if len({mend.lines() for mend in mends}) > 1:
                mends = [mend._replace(cost=mend.cost - self._nearness(mend)) for mend in mends[:8]]
            DEBUG[1] = [
                (round(m.cost, 2), [l[1:] for l in _lines(m)]) for m in sorted(mends, key=attrgetter("cost"))
            ]
            proven = filter(self._prove, sorted(mends, key=attrgetter("cost")))
            if best := next(proven, None):
                rivals = (
                    mend
                    for mend in sorted(mends, key=attrgetter("cost"))
                    if mend.cost < best.cost + _TIE and not mend.lines() & best.lines()
                )
                rival = next(filter(self._prove, rivals), None)
                return Found(_lines(best), _lines(rival)[0] if rival else None)
        return None

    def _nearness(self, mend: Mend) -> float:
        """A bonus for each value on the way to the answer that the reference has too."""
        intermediates = self.cases.intermediates
        if not intermediates:
            return 0
        seen = self.compiler.install_observed(mend.trees)
        named = {
            node.value
            for tree in mend.trees.values()
            for node in ast.walk(tree)
            if isinstance(node, ast.Assign | ast.AugAssign)
        }
        bonus = 0.0
        for case, numbers in intermediates.items():
            seen.clear()
            self.runner.run(case, _MOST_STEPS)
            known = frozenset(numbers)
            shared = [(node, values) for node, values in numbers_seen(seen) if values <= known]
            bonus += 0.25 * len({values for _, values in shared})
            bonus += 0.25 * len({values for node, values in shared if node in named})
        return bonus / len(intermediates)


class Round:
    def __init__(self, search: _Search, trees: Trees, case: int, made: Step | None = None) -> None:
        self._search, self._trees, self.case = search, trees, case
        self._made = (made,) if made else ()
        seen = search.compiler.install_observed(trees)
        size = search.cases.sizes[case]
        _, self._answer = search.runner.run(case, search.first_limit(case))
        steps = search.runner.steps if search.runner.guards.left >= 0 else 100
        self._limit = min(300 + 6 * steps + 10 * size, _MOST_STEPS)
        self._bodies = {
            definition: Body(tree, definition.namespace, seen)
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
        self._passers: list[Step] = []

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
            ceiling = search.ceiling() - already
            for step in now:
                change = step.change
                if change.cost > ceiling or search.runner.left < reserve:
                    break
                if mended and mended[step.definition, change.at.lineno] > 1:
                    continue
                search.compiler.switch_on(change.edits)
                passed, answer = search.runner.run(self.case, self._limit)
                if not passed:
                    if answer is not RAISED:
                        self._results.append((step, answer))
                elif self._confirm((step,)):
                    mended[step.definition, change.at.lineno] += 1
                    ceiling = search.ceiling() - already
                else:
                    self._passers.append(step)

    def try_together(self, groups: Iterable[tuple[Step, ...]]) -> None:
        search = self._search
        groups = sorted(groups, key=lambda steps: sum(map(_cost, steps)))[:_MOST_PAIRS]
        if groups:
            self._install({id(step): step for steps in groups for step in steps}.values())
        for steps in groups:
            edits = [edit for step in steps for edit in step.change.edits]
            if sum(map(_cost, steps)) > search.ceiling() or len(search.mends) > 7:
                return
            if len({node for node, _ in edits}) == len(edits):
                search.compiler.switch_on(edits)
                if search.runner.run(self.case, self._limit)[0]:
                    self._confirm(steps)

    def complements(self) -> Iterator[tuple[Step, Step]]:
        """Pairs whose effects on the answer add up, or multiply, to just what is lacking.

        That holds for slips in different terms, factors or outputs. Sorting finds such pairs without running any.
        """
        layout, wanted = layout_and_numbers(self._search.cases.expected(self.case))
        shaped = [(step, numbers) for step, (form, numbers) in self._measured() if form == layout]
        form, got = layout_and_numbers(self._answer)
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
        layout, wanted = layout_and_numbers(search.cases.expected(self.case))
        start = (
            _progress(layout, wanted, *layout_and_numbers(self._answer)) if self._answer is not RAISED else -1
        )
        answers = set()
        for step, (form, numbers) in self._measured():
            gain = _progress(layout, wanted, form, numbers) - start
            if gain > 0.05 and (key := (form, tuple(numbers))) not in answers:
                answers.add(key)
                found.append((step.change.cost - min(gain, 3), step, self.case))
        return found

    def _measured(self) -> list[tuple[Step, tuple[Any, list[float]]]]:
        if not hasattr(self, "_measures"):
            self._measures = [(step, layout_and_numbers(answer)) for step, answer in self._results]
        return self._measures

    def _confirm(self, steps: tuple[Step, ...]) -> bool:
        search = self._search
        if search.failing_case(min(20 * self._limit, _MOST_STEPS)) is not None:
            return False
        return search.offer((*self._made, *steps), _changed(self._trees, steps))

    def _list(self, changes_in: Callable[[Body], Iterator[Change]]) -> list[Step]:
        steps = [
            Step(change, definition, body)
            for definition, body in self._bodies.items()
            for change in changes_in(body)
        ]
        self._search.runner.spend(2 * len(steps))
        self._listed += steps
        return steps

    def _install(self, steps: Iterable[Step]) -> None:
        if self._search.compiler.install_switched(self._trees, (step.change for step in steps)):
            self._search.runner.spend(15 * self._nodes)


def _common_changes(body: Body) -> Iterator[Change]:
    for node in body.nodes:
        if isinstance(node, ast.stmt):
            yield from (
                Change(cost, slip, node, ((node, (new,)),)) for slip, cost, new in basic_changes(node)
            )
            yield from statement_changes(node, body)
        else:
            for options in (basic_changes(node), replacements(node, body), usual_conversions(node, body)):
                yield from _at(node, options, body)
    yield from missing_statements(body)


def _conversions(body: Body) -> Iterator[Change]:
    for node in body.nodes:
        if isinstance(node, ast.expr):
            yield from _at(node, conversions(node, body), body)


def _additions(body: Body) -> Iterator[Change]:
    for node in body.nodes:
        if isinstance(node, ast.expr):
            yield from _at(node, additions(node, body), body)
    yield from missing_loop_steps(body)


# Changes are listed only when they are needed: each stage's least and greatest cost, and what it adds.
_STAGES = ((0, 2.4, _common_changes), (2.4, 2.85, _conversions), (2.85, np.inf, _additions))


def _at(node: ast.expr, options: Iterable[Option], body: Body) -> Iterator[Change]:
    for slip, cost, new in options:
        if slip in ("undefined", "global"):  # a wrong name is wrong wherever it is used
            uses = [other for other in body.parents if getattr(other, "id", None) == node.id]  # type: ignore[attr-defined]
            if len(uses) > 1 and not body.stores[uses[0].id]:  # type: ignore[attr-defined]
                yield Change(cost, slip, node, tuple((use, new) for use in uses))
        if slip == "number":
            slip = _slip_of_number(node, body)
        yield Change(cost, slip, node, ((node, new),))


def _slip_of_number(node: ast.expr, body: Body) -> str:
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
    return "number"


def _is_unwritten(tree: ast.AST) -> bool:
    """Whether it is still the stub, with only a docstring and a `raise` or a `pass`."""
    return isinstance(tree, ast.FunctionDef) and all(
        isinstance(node, ast.Raise | ast.Pass)
        or (isinstance(node, ast.Expr) and type(node.value) is ast.Constant)
        for node in tree.body
    )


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


def _changed(trees: Trees, steps: Sequence[Step]) -> Trees:
    changed = dict(trees)
    for definition in {step.definition for step in steps}:
        edits = [edit for step in steps if step.definition is definition for edit in step.change.edits]
        changed[definition] = applied(trees[definition], dict(edits))
    return changed


def _unused(tree: ast.AST) -> int:
    """How many parameters and variables are never read."""
    bound, read = set(), set()
    for node in ast.walk(tree):
        if type(node) is ast.Name:
            (read if type(node.ctx) is ast.Load else bound).add(node.id)
        elif type(node) is ast.arg:
            bound.add(node.arg)
    return len(bound - read)


def _label(node: Any) -> Any:
    inner = getattr(node, "func", None) or getattr(node, "op", None) or getattr(node, "ops", [node])[0]
    value = node.value if type(node) is ast.Constant else None
    return type(inner), getattr(inner, "id", None), getattr(inner, "attr", None), value


def _cost(step: Step) -> float:
    return step.change.cost


def _spread(cases: list[int], count: int) -> list[int]:
    """So many, from the smallest to a fairly large one."""
    return (
        [cases[at * len(cases) * 9 // (10 * count)] for at in range(count)] if len(cases) > count else cases
    )


def _lines(mend: Mend) -> tuple[Line, ...]:
    lines = []
    for change, definition, body in sorted(mend.steps, key=_cost):
        latest = [step for step in mend.steps if step.change.at.lineno == change.at.lineno][-1]
        edits = dict(edit for step in mend.steps for edit in step.change.edits if type(edit[1]) is not tuple)
        shown = latest if latest.definition is definition else Step(change, definition, body)
        lines.append(Line(definition.statement, change.at.lineno, change.slip, _mended(shown, edits)))
    return tuple(lines)


def _mended(step: Step, edits: dict[Any, Any]) -> str:
    """The changed statement with these edits of expressions, or what becomes of it."""
    change, _, body = step
    node, new = change.edits[0]
    if not isinstance(new, tuple):
        while not isinstance(node, ast.stmt) and node in body.parents:
            node = body.parents[node]
        text = ast.unparse(applied(node, edits)).partition("\n")[0]
        if type(node) is ast.Lambda:
            text = f"... = {text.removeprefix('lambda: ')}"
    elif change.at in new and change.at is not node:
        text = f"# move it {'before' if new[-1] is node else 'after'} the statement at line {node.lineno}"
    else:
        added = [applied(ast.Module([node], []), {node: (part,)}) for part in new if part is not node]
        text = "\n".join(map(ast.unparse, added)) or "# delete it"
        if node in new:
            text += f"  # {'before' if new[-1] is node else 'after'} the statement at line {node.lineno}"
    return text.replace("_np_.", "np.")
