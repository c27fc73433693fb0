"""The search for one or two small changes that make a student's code pass every public case.

It goes in rounds (see `rounds`): one on the code as it is and, if no single change will do, one after each
promising first change. A *mend* is a set of changes that passes a sample of the cases. The most natural mend
is then compiled as ordinary code, and must pass every case before its line is given.
"""

import ast
import gc
import random
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from grader.loading.statements import Statement
from grader.pinpoint.changes import applied
from grader.pinpoint.compiler import Compiler, Trees
from grader.pinpoint.guards import memory_ceiling
from grader.pinpoint.program import Definition, OutOfReachError, Program
from grader.pinpoint.rounds import Round, Step, changed
from grader.pinpoint.runs import (
    MOST_STEPS,
    Cases,
    OutOfStepsError,
    Runner,
    layout_and_numbers,
    numbers_seen,
)
from grader.pinpoint.sources import Sources

BUDGET = 750_000  # steps
_PROOF_BUDGET = 10_000_000  # for all the cases, some of which may be large
_SAMPLE = 10  # cases
_QUICK = 200  # steps
_WINDOW = 0.55  # a mend that costs this much more than the best is no rival
_ANOTHER_LINE = 0.3  # the cost of spreading changes over one more line
_TIE = 0.15
_MOST_LEADS = 8
_MOST_INTERMEDIATES = 1_000


class Line(NamedTuple):
    """A line to blame."""

    statement: Statement  # the top-level one that holds it
    number: int
    slip: str
    mended: str


class Found(NamedTuple):
    lines: tuple[Line, ...]  # all of them need a change
    is_proven: bool = True  # False for a line that raises, where more is wrong than could be mended
    rival: Line | None = None  # of another mend that is as natural


class Mend(NamedTuple):
    cost: float
    steps: tuple[Step, ...]
    trees: Trees

    def lines(self) -> frozenset[tuple[Definition, int]]:
        return frozenset((step.definition, step.change.line) for step in self.steps)


def pinpoint(target: Any, sources: Sources, cases: Cases, right: Collection[str] = ()) -> Found | None:
    """Search `target`, a function or a class, and what it calls. See `Program` for the other arguments."""
    with _undisturbed(), suppress(OutOfReachError):
        program = Program(target, sources, right)
        if any(each.changeable and not _is_unwritten(each.tree) for each in program.definitions):
            return Search(program, cases).run()
    return None


def intermediates_of(reference: Any, sources: Sources, cases: Cases) -> dict[int, list[float]]:
    """For two cases of middling size, the numbers that a reference works out on the way to its answer."""
    found = {}
    with _undisturbed(), suppress(Exception):  # the search does without them
        search = Search(Program(reference, sources), cases)
        seen = search.compiler.install_observed(search.trees)
        for case in _spread(search.by_size, 5)[2:4]:
            seen.clear()
            if search.runner.run(case, MOST_STEPS)[0]:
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


class Search:
    """What the rounds of one search share: the budget, the sample of cases, and the mends found so far."""

    def __init__(self, program: Program, cases: Cases) -> None:
        self.program, self.cases = program, cases
        self.runner = Runner(program, cases, BUDGET)
        self.runner.guards.measure_depth_from_here()
        self.compiler = Compiler(program, self.runner.guards)
        self.trees = {definition: definition.tree for definition in program.definitions}
        self.by_size = sorted(range(len(cases.sizes)), key=cases.sizes.__getitem__)
        self.failed: list[int] = []
        self._steps: dict[int, int] = {}  # that the code takes on each of those
        self.passed: set[int] = set()
        self.sample: list[int] = []
        self.mends: list[Mend] = []
        self.proven: set[tuple[Step, ...]] = set()

    def run(self) -> Found | None:
        first = None
        with suppress(OutOfStepsError):
            self._survey()
            if not self.failed:
                return self._remembered()
            first = Round(self, self.trees, self._telling_case())
            first.try_singles(stages=2)
            if not self.mends:
                first.try_together([*first.complements(), *first.twins()])
            first.try_singles(reserve=BUDGET // 3)
            if not self.mends:
                self._try_pairs(first)
        if found := self._choose():
            return found
        step = first and first.first_error()
        return Found(_lines(Mend(0, (step,), self.trees)), is_proven=False) if step else None

    def _survey(self) -> None:
        """Find cases that the code fails, and a sample with some that it passes too."""
        self.compiler.install_plain(self.trees)
        passed, overran = [], []
        for count, case in enumerate(
            dict.fromkeys([*self.by_size[:3], *_spread(self.by_size, 12), *self.by_size])
        ):
            if count >= 15 and (len(self.failed) >= 3 or (self.failed and self.runner.left < BUDGET * 0.9)):
                break
            passes, _ = self.runner.run(case, self.first_limit(case))
            self._steps[case] = self.runner.steps
            if passes:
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

    def _telling_case(self) -> int:
        """A small case is quick, but the very smallest lets many wrong changes through."""
        small = self.failed[: len(self.failed) // 3 + 1]

        def rank(case: int) -> tuple[bool, int, int]:
            # Zeros, ones and equal numbers make different formulas agree.
            _, numbers = layout_and_numbers(list(self.cases.arguments(case)))
            is_plain = len({abs(number) for number in numbers} - {0, 1}) < 0.7 * len(numbers)
            slow = self._steps[case] > _QUICK
            return is_plain and slow, slow + is_plain, self._steps[case] * (1 if slow else -1)

        return min(small, key=rank)

    def first_limit(self, case: int) -> int:
        """The steps that code may take on a case before anything is known of it."""
        return min(MOST_STEPS // 20 + 100 * self.cases.sizes[case], MOST_STEPS // 2)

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
        """Keep a mend. The first must pass every case, since it cuts the search short."""
        unused = sum(
            _unused(trees[each]) - _unused(self.trees[each]) for each in {s.definition for s in steps}
        )
        # Of two equal mends, the later leaves more of the student's values as they are.
        cost = sum(step.change.cost for step in steps) + 0.6 * max(unused, 0) - 1e-6 * steps[-1].change.line
        cost += _ANOTHER_LINE * (len({step.change.line for step in steps}) - 1)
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
                failed = next(
                    (case for case in self.by_size if not runner.run(case, _PROOF_BUDGET // 4)[0]), None
                )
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

    def _try_pairs(self, first: Round) -> None:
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
            trees = changed(self.trees, [step])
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
            proven = filter(self._prove, sorted(mends, key=attrgetter("cost")))
            if best := next(proven, None):
                rivals = (
                    mend
                    for mend in sorted(mends, key=attrgetter("cost"))
                    if mend.cost < best.cost + _TIE and not mend.lines() & best.lines()
                )
                rival = next(filter(self._prove, rivals), None)
                # First comes the line that most mends agree on.
                votes = Counter(line for mend in mends for _, line in mend.lines())
                lines = sorted(_lines(best), key=lambda line: -votes[line.number])
                return Found(tuple(lines), True, _lines(rival)[0] if rival else None)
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
            self.runner.run(case, MOST_STEPS)
            known = frozenset(numbers)
            shared = [(node, values) for node, values in numbers_seen(seen) if values <= known]
            bonus += 0.25 * len({values for _, values in shared})
            bonus += 0.25 * len({values for node, values in shared if node in named})
        return bonus / len(intermediates)


def _is_unwritten(tree: ast.AST) -> bool:
    """Whether it is still the stub, with only a docstring and a `raise` or a `pass`."""
    return isinstance(tree, ast.FunctionDef) and all(
        isinstance(node, ast.Raise | ast.Pass)
        or (isinstance(node, ast.Expr) and type(node.value) is ast.Constant)
        for node in tree.body
    )


def _unused(tree: ast.AST) -> int:
    """How many parameters and variables are never read."""
    bound: set[str] = set()
    read: set[str] = set()
    for node in ast.walk(tree):
        if type(node) is ast.Name:
            (read if type(node.ctx) is ast.Load else bound).add(node.id)
        elif type(node) is ast.arg:
            bound.add(node.arg)
    return len(bound - read)


def _spread(cases: list[int], count: int) -> list[int]:
    """So many, from the smallest to a fairly large one."""
    return (
        [cases[at * len(cases) * 9 // (10 * count)] for at in range(count)] if len(cases) > count else cases
    )


def _lines(mend: Mend) -> tuple[Line, ...]:
    lines = []
    for change, definition, body in sorted(mend.steps, key=lambda step: step.change.cost):
        latest = [step for step in mend.steps if step.change.line == change.line][-1]
        edits = dict(edit for step in mend.steps for edit in step.change.edits if type(edit[1]) is not tuple)
        shown = latest if latest.definition is definition else Step(change, definition, body)
        lines.append(Line(definition.statement, change.line, change.slip, _mended(shown, edits)))
    return tuple(lines)


def _mended(step: Step, edits: dict[Any, Any]) -> str:
    """The statement with these edits of expressions, or what becomes of it. It is empty for a deletion."""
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
        added = [
            applied(ast.Module([node], []), {node: (part,)})
            for part in new
            if part is not node and type(part) is not ast.Pass
        ]
        text = "\n".join(map(ast.unparse, added))
        if node in new:
            text += f"  # {'before' if new[-1] is node else 'after'} the statement at line {node.lineno}"
    return text.replace("_np_.", "np.")
