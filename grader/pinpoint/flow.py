"""The flow of values through a student's code: what a statement reads and writes, and what feeds a value."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from grader.pinpoint.compiler import Observation
from grader.pinpoint.program import CopiedFunction
from grader.pinpoint.sites import Body, name_of


class Write(NamedTuple):
    """A statement that gave a variable its value, or changed it.

    A `return` writes its function's name, and a call writes a helper's parameters.
    """

    statement: Any  # or a comprehension's loop
    value: ast.expr
    replaces: bool  # whether nothing is left of the old value


class Flow:
    """Which expressions fed which, in one observed run. It goes by names, so it does not see aliases."""

    def __init__(self, bodies: Mapping[CopiedFunction, Body], seen: Mapping[ast.AST, Observation]) -> None:
        self._seen = seen
        self.parents = {node: parent for body in bodies.values() for node, parent in body.parents.items()}
        self._owners = {node: body for body in bodies.values() for node in body.nodes}
        self._writes: defaultdict[tuple[Body | None, str], list[Write]] = defaultdict(list)
        self._returns: defaultdict[str, list[Write]] = defaultdict(list)
        helpers = {getattr(body.tree, "name", ""): body for body in bodies.values()}
        for node, body in self._owners.items():
            if isinstance(node, ast.stmt):
                self._note(node, body)
            for loop in getattr(node, "generators", ()):
                self._note(loop, body)
            if type(node) is ast.Call and type(node.func) is ast.Name and node.func.id in helpers:
                self._note_arguments(node, helpers[node.func.id])

    def _note_arguments(self, call: ast.Call, helper: Body) -> None:
        for name, value in zip(helper.parameters, call.args, strict=False):
            if value in self._seen and self._seen[value].times:
                self._writes[helper, name].append(Write(self.statement_of(call), value, replaces=True))

    def _note(self, node: Any, body: Body) -> None:
        value: Any = node.iter if type(node) in (ast.For, ast.comprehension) else getattr(node, "value", None)
        if value not in self._seen or not self._seen[value].times:
            return
        if type(node) is ast.Return:
            function: Any = node
            while type(function) is not ast.FunctionDef:
                function = self.parents[function]
            self._returns[function.name].append(Write(node, value, replaces=False))
            return
        targets: list[Any] = getattr(node, "targets", None) or [getattr(node, "target", None)]
        pairs = [(target, value) for target in targets if target]
        if pairs and type(targets[0]) is ast.Tuple:
            parts = targets[0].elts
            is_paired = type(value) is ast.Tuple and len(value.elts) == len(parts)
            pairs = list(zip(parts, value.elts if is_paired else [value] * len(parts), strict=True))
        for target, part in pairs:
            replaces = type(target) is ast.Name and type(node) not in (ast.AugAssign, ast.comprehension)
            if part in self._seen:
                self._writes[_scoped(_root(target), body)].append(Write(node, part, replaces))
        for name in altered_by(node) if type(node) is ast.Expr else ():
            self._writes[_scoped(name, body)].append(Write(node, value, replaces=False))

    def results(self) -> list[ast.expr]:
        """What was returned by the functions that no other of the student's calls."""
        called = {
            name
            for node, body in self._owners.items()
            if type(node) is ast.Call and (name := name_of(node.func)) != getattr(body.tree, "name", "")
        }
        return [one.value for name, returns in self._returns.items() if name not in called for one in returns]

    def writes(self, node: ast.AST) -> list[Write]:
        """Those that may have given this variable, or this call of a helper, its value."""
        if type(node) is ast.Call:
            return self._returns.get(name_of(node.func), [])
        if node not in self._owners or not is_variable(node):
            return []
        seen = self._seen
        reads = seen[node].times or [sys.maxsize]  # it may have raised
        writes = self._writes.get(_scoped(_root(node), self._owners[node]), [])
        fresh = [time for one in writes if one.replaces for time in seen[one.value].times if time < reads[0]]
        since = max(fresh, default=0)
        return [
            one
            for one in writes
            if seen[one.value].times[0] < reads[-1] and seen[one.value].times[-1] >= since
        ]

    def inputs(self, node: ast.AST) -> Iterator[ast.AST]:
        """The expressions that this one's value is made from, and those that decided where and whether."""
        yield from ast.iter_child_nodes(node)
        for write in self.writes(node):
            yield write.value
            yield from self.controls(write.statement)

    def controls(self, statement: Any) -> Iterator[ast.AST]:
        """The indices that it assigns to, and the heads of the loops and branches around it."""
        for target in getattr(statement, "targets", None) or [getattr(statement, "target", None)]:
            while type(target) is ast.Subscript:
                yield target.slice
                target = target.value
        while statement := self.parents.get(statement):
            if head := getattr(statement, "test", None) or getattr(statement, "iter", None):
                yield head

    def statement_of(self, node: Any) -> Any:
        while not isinstance(node, ast.stmt) and node in self.parents:
            node = self.parents[node]
        return node


def _scoped(name: str, body: Body) -> tuple[Body | None, str]:
    return None if name.startswith("self.") else body, name


def is_variable(node: ast.AST) -> bool:
    """Each attribute of `self` counts as one."""
    return type(node) is ast.Name or (type(node) is ast.Attribute and name_of(node.value) == "self")


@lru_cache(maxsize=1024)
def names_in(node: ast.AST) -> frozenset[str]:
    """The variables that it mentions."""
    if is_variable(node):
        return frozenset([_root(node)])
    return frozenset().union(*map(names_in, ast.iter_child_nodes(node)))


@lru_cache(maxsize=256)
def assigned_by(node: Any) -> frozenset[str]:
    """The variables that a statement binds or changes."""
    found = altered_by(node)
    for target in getattr(node, "targets", None) or filter(None, [getattr(node, "target", None)]):
        found.update(map(_root, getattr(target, "elts", [target])))
    if isinstance(node, ast.For | ast.While | ast.If):
        found = found.union(*map(assigned_by, (*node.body, *node.orelse)))
    return frozenset(found)


def altered_by(node: Any) -> set[str]:
    """The variables whose values a simple statement may change in place."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(owner))) | ast.AugAssign(owner):
            return {_root(owner)}
        case ast.Assign(_, ast.Call(ast.Attribute(owner, "pop"))):
            return {_root(owner)}
        case ast.Assign(targets) | ast.Delete(targets):
            parts = [part for target in targets for part in getattr(target, "elts", [target])]
            return {_root(part) for part in parts if type(part) is ast.Subscript}
    return set()


def _root(node: Any) -> str:
    """The `a` of `a.b[0]`, and the `self.b` of `self.b[0]`."""
    field = ""
    while type(node) in (ast.Attribute, ast.Subscript):
        field, node = getattr(node, "attr", ""), node.value
    name: str = getattr(node, "id", "")
    return f"self.{field}" if name == "self" and field else name
