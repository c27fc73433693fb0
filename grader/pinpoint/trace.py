"""One observed run of a student's code, set beside the reference's intermediate values on the same case.

The answer is followed back through the values that it is made from, and each trail ends at a value that the
reference has too. The expressions on the way are *suspects*. Those that only feed such a value are *cleared*.
A value *strays* if it holds a number that the reference has nowhere.
"""

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from grader.pinpoint.compiler import Trees
from grader.pinpoint.flow import Flow, is_variable
from grader.pinpoint.intermediates import Agreement, Intermediates, stream_of
from grader.pinpoint.runs import RAISED, Runner, layout_and_numbers
from grader.pinpoint.sites import Body, name_of

_DISPLAYS = (ast.Tuple, ast.List, ast.Dict)
_KEEPERS = ("append", "extend", "add", "insert")


class Trace:
    """`others` are more traced cases, on which whole numbers are compared too."""

    def __init__(self, runner: Runner, trees: Trees, case: int, others: Iterable[int] = ()) -> None:
        self.trees, self.case = trees, case
        self._others = []
        for other in others:
            self._others.append((runner.intermediates(other), runner.compiler.install_observed(trees)))
            runner.run(other, runner.first_limit(other))
        self.seen = seen = runner.compiler.install_observed(trees)
        self.passes, self.answer = runner.run(case, runner.first_limit(case))
        self.steps, self.is_endless = runner.steps, runner.has_overrun
        self.error = runner.error if self.answer is RAISED else None
        self.wanted = layout_and_numbers(runner.cases.expected(case))
        self.got = layout_and_numbers(self.answer)
        self.shape_is_right = self.got[0] == self.wanted[0] and np.isfinite(self.got[1]).all().item()
        self.bodies = {
            definition: Body(tree, definition.namespace, seen, shape_is_right=self.shape_is_right)
            for definition, tree in trees.items()
            if definition.changeable
        }
        self.owners = {node: definition for definition, body in self.bodies.items() for node in body.nodes}
        self.flow = Flow(self.bodies, seen)
        self.intermediates: Intermediates | None = runner.intermediates(case)
        self._matches: dict[ast.AST, Agreement] = {}
        self.suspects: dict[ast.AST, None] = {}
        self.ends: dict[ast.AST, None] = {}  # of the trails. A step may be missing after one.
        self.likely_right: set[ast.AST] = set()  # suspects that feed the reference's numbers, out of order
        self._strays: list[ast.AST] = []
        if not self.passes:
            self._follow(self._roots())

    @cached_property
    def stopped_at(self) -> Any:
        """The statement that raised, if one of the student's did."""
        for definition, body in self.bodies.items():
            if self.error and self.error.label == definition.label:
                statements = (node for node in reversed(body.nodes) if isinstance(node, ast.stmt))
                return next((node for node in statements if node.lineno <= self.error.line), None)
        return None

    def _roots(self) -> list[ast.AST]:
        if not self.error:
            return [*self.flow.results()]
        stopped = self.stopped_at
        return [*ast.iter_child_nodes(stopped), *self.flow.controls(stopped)] if stopped else []

    def match(self, node: ast.AST) -> Agreement:
        if node not in self._matches:
            self._matches[node] = self._match(node)
        return self._matches[node]

    def _match(self, node: ast.AST) -> Agreement:
        if not (self.intermediates and node in self.seen) or type(node) in (ast.Constant, *_DISPLAYS):
            return Agreement.BLANK
        if not self._others:
            return self.intermediates.match(self.seen[node].values)
        runs = [(self.intermediates, self.seen), *self._others]
        values = [(known, seen[node].values if node in seen else []) for known, seen in runs if known]
        matches = {known.match(own) for known, own in values}
        if matches <= {Agreement.BLANK, Agreement.SAME}:
            # Whole numbers tell only if they vary from case to case, as one stream of the reference's does.
            streams = [stream_of(own) for _, own in values]
            steps = set.intersection(
                *(known.steps_like(one) for (known, _), one in zip(values, streams, strict=True))
            )
            is_same = matches == {Agreement.SAME} or (steps and len(set(map(tuple, streams))) > 1)
            return Agreement.SAME if is_same else Agreement.BLANK
        return Agreement.STRAY if Agreement.STRAY in matches else Agreement.AMONG

    def sources(self, nodes: Iterable[ast.AST]) -> set[ast.AST]:
        """These, and what feeds them, as far back as values that the reference has."""
        found: set[ast.AST] = set()
        pending = list(nodes)
        while pending:
            if (node := pending.pop()) not in found and node._fields:
                found.add(node)
                pending += self.flow.inputs(node) if self.match(node) is not Agreement.SAME else ()
        return found

    def _follow(self, roots: Iterable[ast.AST]) -> None:
        # What feeds numbers that the reference has does not stray, but takes another way to them.
        pending, lenient = list(roots), list[ast.AST]()
        for nodes in (pending, lenient):
            while nodes:
                node = nodes.pop()
                is_expression = node._fields and not isinstance(node, ast.stmt)
                if node in self.suspects or node in self.ends or not is_expression:
                    continue
                match = self.match(node)
                if match is Agreement.SAME:
                    self._end_at(node)
                    continue
                self.suspects[node] = None
                if nodes is lenient:
                    self.likely_right.add(node)
                elif match is Agreement.STRAY:
                    self._strays.append(node)
                (lenient if match is Agreement.AMONG else nodes).extend(self.flow.inputs(node))

    def _end_at(self, node: ast.AST) -> None:
        self.ends[node] = None
        for write in self.flow.writes(node):
            if write.value not in self.ends:
                self._end_at(write.value)

    @cached_property
    def cleared(self) -> set[ast.AST]:
        found: set[ast.AST] = set()
        pending = list(self.ends)
        while pending:
            if (node := pending.pop()) not in found and node._fields and node not in self.suspects:
                found.add(node)
                pending += self.flow.inputs(node)
        return found - self.ends.keys()

    @cached_property
    def stray_statements(self) -> list[Any]:
        """The suspect statements that gave a value which the reference has not, as they first did so."""
        events = sorted(self._stray_events(), key=lambda event: event[0])
        return list(dict.fromkeys(statement for _, statement in events))

    def _stray_events(self) -> Iterator[tuple[int, Any]]:
        assert self.intermediates or not self._strays
        flow, seen = self.flow, self.seen
        for node in self._strays:
            if self.intermediates and (is_variable(node) or self.is_whole(node)):
                time = seen[node].times[self.intermediates.first_stray(seen[node].values)]
                if not is_variable(node):
                    yield time, flow.statement_of(node)
                    continue
                # The variable strays because of the last statement that changed it, as `+=` may.
                writes = [(at, one) for one in flow.writes(node) for at in seen[one.value].times if at < time]
                if writes:
                    at, last = max(writes, key=lambda write: write[0])
                    yield at, last.statement

    def is_whole(self, node: ast.AST) -> bool:
        """Whether it is a value that a statement keeps or returns, or hands to a helper."""
        parent: Any = self.flow.parents.get(node)
        if type(parent) in _DISPLAYS:
            return self.is_whole(parent)
        if type(parent) is ast.Call:
            return node is not parent.func and (
                name_of(parent.func) in _KEEPERS or bool(self.flow.writes(parent))
            )
        return type(parent) in (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return, ast.Lambda)
