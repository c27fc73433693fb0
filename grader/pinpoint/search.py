"""The search for one or two small changes that make a student's code pass every public case.

It goes in rounds (see `rounds`): one on the code as it is and, if no single change will do, one after each
promising first change. A *mend* is a set of changes that passes a sample of the cases. The likeliest mend is
then compiled as ordinary code, and must pass every case before its line is given. Where there is none, the
reference's values may still locate the fault (see `substitution`).
"""

import ast
import math
import random
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from grader.pinpoint.compiler import Trees
from grader.pinpoint.guards import memory_ceiling
from grader.pinpoint.intermediates import streams_in
from grader.pinpoint.mends import Line, Mend, PlacedChange, changed, line_of
from grader.pinpoint.program import OutOfReachError, Program
from grader.pinpoint.rounds import Round
from grader.pinpoint.runs import RAISED, OutOfStepsError, RunnableCases, Runner, is_plain, spread
from grader.pinpoint.sources import Sources
from grader.pinpoint.substitution import Doubts, doubts_of
from grader.pinpoint.trace import Trace

BUDGET = 450_000  # steps
_PROOF_BUDGET = 10_000_000  # for all the cases, some of which may be large
_SAMPLE = 10  # cases
_SURVEYED = 12  # cases, if they are quick and enough of them fail
_QUICK = 200  # steps
_TIE = 0.15  # a mend that ranks this close to the best is named too
_PAUSES = (3.0, 3.8)  # ranks, at which pairs are tried before any costlier single change
_MOST_LEADS = 5
_SECOND_RANKS = (2.35, 3.6)  # up to which a second change is tried: after each lead, and then after the best
_TRACED = 8  # cases
_MOST_TRACED_BYTES = 80_000


class Found(NamedTuple):
    lines: tuple[Line, ...] = ()  # all of them need a change
    is_proven: bool = True  # False for a line that raises, where more is wrong than could be mended
    rival: Line | None = None  # of another mend that is as likely
    doubts: Doubts | None = None  # if there is no mend, or there are two that cannot be told apart


def pinpoint(
    target: Any, sources: Sources, cases: RunnableCases, right: Collection[str] = ()
) -> Found | None:
    """Search `target`, a function or a class, and what it calls. See `Program` for the other arguments."""
    with _undisturbed(), suppress(OutOfReachError):
        program = Program(target, sources, right)
        if any(each.changeable and not _is_unwritten(each.tree) for each in program.definitions):
            return MendSearch(program, cases).run()
    return None


def intermediates_of(reference: Any, sources: Sources, cases: RunnableCases) -> dict[int, list[bytes]]:
    """The streams of a reference's values, on the cases to be traced: one from each band of sizes."""
    found: dict[int, list[bytes]] = {}
    with _undisturbed(), suppress(Exception):  # the search does without them
        runner = Runner(Program(reference, sources), cases, _PROOF_BUDGET)
        trees = {definition: definition.tree for definition in runner.program.definitions}
        bands = np.array_split(runner.by_size[len(runner.by_size) // 10 :], _TRACED + 1)[:-1]
        chosen = [
            min(band.tolist(), key=lambda case: is_plain(cases.arguments(case)))
            for band in bands
            if len(band)
        ]
        traces = [Trace(runner, trees, case) for case in chosen]
        runs = {trace.case: trace.seen for trace in traces if trace.passes}
        for case, streams in zip(runs, streams_in(list(runs.values())), strict=True):
            if sum(len(one) for each in (*found.values(), streams) for one in each) <= _MOST_TRACED_BYTES:
                found[case] = streams
    return found


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Leave the process's random generators and warnings as they were. It may be a student's kernel."""
    states = random.getstate(), np.random.get_state()
    random.seed(0)
    np.random.seed(0)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), memory_ceiling():
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


class MendSearch:
    """What the rounds of one search share: the budget, the sample of cases, and the mends found so far."""

    def __init__(self, program: Program, cases: RunnableCases) -> None:
        self.runner = Runner(program, cases, BUDGET)
        self.trees = {definition: definition.tree for definition in program.definitions}
        self.failed: list[int] = []
        self.passed: set[int] = set()
        self.sample: list[int] = []
        self.mends: list[Mend] = []
        self.last_rank = math.inf  # of a change that could still rival the best mend
        self._steps: dict[int, int] = {}  # that the code takes on each case that was surveyed
        self._traced: int | None = None  # a traced case that it fails, without raising if there is one

    def run(self) -> Found | None:
        try:
            self._survey()
            if not self.failed:
                return self._remembered()
            first = self._round(self.trees, self._telling_case())
        except OutOfStepsError:
            return None
        with suppress(OutOfStepsError):
            for until in _PAUSES:
                self._go_on(first, until, reserve=BUDGET * 3 // 5)
        doubts = None if self.mends else self._doubts()
        # A cure of the whole answer leaves no room for a second slip, unless other cases show one.
        cure = doubts.cure if doubts and doubts.is_located else None
        is_cured = cure and cure.part is None and not first.passers
        with suppress(OutOfStepsError):
            if not (self.mends or is_cured):
                self._follow_leads(first)
            self._go_on(first, math.inf, reserve=0)
        if found := self._choose(first):
            return found
        step = first.first_error()
        return Found((line_of(step),), is_proven=False) if step else Found(doubts=doubts)

    def _go_on(self, first: Round, until: float, reserve: int) -> None:
        first.go_on(until, reserve)
        if not self.mends:
            first.try_pairs()

    def _doubts(self) -> Doubts | None:
        if self._traced is None:
            return None
        runner = self.runner
        others = [case for case in runner.cases.intermediates if case != self._traced]
        with suppress(OutOfStepsError), runner.apart(BUDGET // 2):
            trace = Trace(runner, self.trees, self._traced, others)
            return None if trace.error else doubts_of(runner, trace, runner.left // 2)
        return None

    def _round(self, trees: Trees, case: int, made: PlacedChange | None = None) -> Round:
        guide = trace = Trace(self.runner, trees, case)
        if self._traced is not None and case not in self.runner.cases.intermediates:
            guide = Trace(self.runner, trees, self._traced)
        return Round(self, trace, guide, made)

    def _survey(self) -> None:
        """Find cases that the code fails, and a sample with some that it passes too."""
        runner = self.runner
        runner.compiler.install_plain(self.trees)
        passed, overran, raised = [], [], set[int]()
        by_size, traced = runner.by_size, runner.cases.intermediates
        for count, case in enumerate(dict.fromkeys([*by_size[:2], *traced, *spread(by_size, 4), *by_size])):
            if (count >= _SURVEYED and len(self.failed) >= 3) or (self.failed and runner.left < BUDGET * 0.9):
                break
            passes, answer = runner.run(case, runner.first_limit(case))
            raised.update([case] if answer is RAISED else [])
            self._steps[case] = runner.steps
            if passes:
                passed.append(case)
            elif not runner.has_overrun:
                self.failed.append(case)
            else:
                overran.append(case)
                if len(overran) == 3:
                    break
        self.failed = sorted(self.failed or overran, key=by_size.index)
        self.passed = set(passed)
        sample = [*spread(self.failed, _SAMPLE // 2), *spread(passed, _SAMPLE // 2)]
        self.sample = list(dict.fromkeys([*sample, *self.failed, *passed]))[:_SAMPLE]
        self._traced = min(
            (case for case in self.failed if case in traced), key=raised.__contains__, default=None
        )

    def _telling_case(self) -> int:
        """A small case is quick, but the very smallest lets many wrong changes through."""
        if self._traced is not None and self._steps[self._traced] <= _QUICK:
            return self._traced

        def rank(case: int) -> tuple[bool, int, int]:
            plain, slow = is_plain(self.runner.cases.arguments(case)), self._steps[case] > _QUICK
            return plain and slow, slow + plain, self._steps[case] * (1 if slow else -1)

        return min(self.failed[: len(self.failed) // 3 + 1], key=rank)

    def _remembered(self) -> Found | None:
        """The copy starts afresh on each case, so it can pass where the student's own code failed."""
        if len(self.runner.program.stores) != 1:
            return None
        definition, line = self.runner.program.stores[0]
        return Found((Line(definition.statement, line, "remembers", "# make it afresh in each call"),))

    def passes_sample(self, limit: int) -> bool:
        """Whether the installed code does. A case that it fails moves to the front, to be tried sooner."""
        for at, case in enumerate(self.sample):
            if not self.runner.run(case, limit)[0]:
                self.sample.insert(0, self.sample.pop(at))
                return False
        return True

    def offer(self, mend: Mend) -> bool:
        """Keep a mend. The first must pass every case, since it cuts the search short."""
        if not self.mends and not self._prove(mend):
            return False
        self.mends.append(mend)
        self.last_rank = min(self.last_rank, mend.rank + _TIE)
        return True

    def _prove(self, mend: Mend) -> bool:
        if mend.is_proven:
            return True
        runner, failed, spent = self.runner, None, 0
        with suppress(SyntaxError, OutOfStepsError), runner.apart(_PROOF_BUDGET):
            runner.compiler.install_plain(mend.trees)
            failed = next(
                (case for case in runner.by_size if not runner.run(case, _PROOF_BUDGET // 4)[0]), None
            )
            mend.is_proven, spent = failed is None, _PROOF_BUDGET - runner.left
        if failed is not None:
            self.sample.insert(0, failed)
            runner.left -= spent + 500
        return mend.is_proven

    def _follow_leads(self, first: Round) -> None:
        """Look for a second change, after each first one that gets nearer."""
        runner = self.runner
        leads = first.leads()
        if self.failed[0] != first.trace.case and self._steps[self.failed[0]] < _QUICK // 4:
            # The smallest case may show one of two slips alone.
            other = self._round(self.trees, self.failed[0])
            other.go_on(until=3.0, reserve=runner.left - BUDGET // 12)
            leads += other.leads()
        rounds: dict[str, Round] = {}
        for _, step, case in sorted(leads, key=lambda lead: lead.rank):
            if len(rounds) >= (2 if self.mends else _MOST_LEADS) or runner.left < BUDGET // 8:
                break
            trees = changed(self.trees, [step])
            if (text := ast.dump(trees[step.definition])) not in rounds:
                rounds[text] = self._round(trees, case, step)
                rounds[text].go_on(_SECOND_RANKS[0], reserve=runner.left // 2)
        for later in list(rounds.values())[:2]:
            later.go_on(_SECOND_RANKS[1], reserve=runner.left // 3)

    def _choose(self, first: Round) -> Found | None:
        mends = sorted(self.mends, key=lambda mend: mend.rank)
        best = next(filter(self._prove, mends), None)
        if best is None:
            return None
        if (other := first.contest(best)) and self._prove(other):
            return Found(doubts=Doubts([], [best.lines()[0], other.lines()[0]], is_located=False, cure=None))
        rivals = (mend for mend in mends if mend.rank < best.rank + _TIE and not mend.places & best.places)
        rival = next(filter(self._prove, rivals), None)
        # First comes the line that most mends agree on.
        votes = Counter(line for mend in mends for _, line in mend.places)
        lines = sorted(best.lines(), key=lambda line: -votes[line.number])
        return Found(tuple(lines), True, rival.lines()[0] if rival else None)


def _is_unwritten(tree: ast.AST) -> bool:
    """Whether it is still the stub, with only a docstring and a `raise` or a `pass`."""
    return isinstance(tree, ast.FunctionDef) and all(
        isinstance(node, ast.Raise | ast.Pass)
        or (isinstance(node, ast.Expr) and type(node.value) is ast.Constant)
        for node in tree.body
    )
