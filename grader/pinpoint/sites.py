"""The places in a function that one run reached, with the values that a change there could use."""

import ast
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from grader.pinpoint.changes import UNSEEN, called, indexed, member, number, variable
from grader.pinpoint.compiler import Observation
from grader.pinpoint.guards import is_endless
from grader.pinpoint.program import FunctionNode

_KINDS: dict[type, str] = {
    int: "int", float: "float", complex: "float", bool: "bool", np.bool_: "bool", str: "text", list: "list",
    tuple: "list", range: "list", set: "set", frozenset: "set", dict: "dict", type(None): "none",
    np.float64: "float", np.int64: "int", ModuleType: "module",
}  # fmt: skip
NUMBERS = ("int", "float")
NUMERIC = ("int", "float", "array")
SIZED = ("array", "list", "text", "set", "dict")
_MOST_TERMS = 40
# A message for people, and the patterns of `match`, are no part of an answer.
_LEFT_ALONE = (ast.Raise, ast.Assert, ast.pattern, ast.arguments)


def kind_of(value: Any) -> str:
    """A rough type, which is enough to tell what could stand in the value's place."""
    if kind := _KINDS.get(type(value)):
        return kind
    if value is UNSEEN:
        return "unseen"
    if is_endless(value):
        return "module"
    if hasattr(type(value), "ndim") and hasattr(type(value), "shape"):
        return "array" if value.ndim else "int" if isinstance(value, np.integer) else "float"
    if isinstance(value, dict):
        return "dict"
    return "function" if callable(value) else "list" if hasattr(value, "__len__") else "object"


class Operand(NamedTuple):
    """A short expression that is at hand: a variable, `self.total`, `w[j]` or `len(x)`."""

    node: ast.expr
    text: str
    value: Any
    kind: str
    cost: float  # what using it adds to a change's cost


class Body:
    """One function, after a run on a case that it fails. `shape_is_right` is about that run's answer."""

    def __init__(
        self,
        tree: FunctionNode,
        namespace: dict[str, Any],
        seen: Mapping[ast.AST, Observation],
        *,
        shape_is_right: bool,
    ) -> None:
        self.shape_is_right = shape_is_right
        self.tree, self.namespace, self.seen = tree, namespace, seen
        self.parents: dict[ast.AST, Any] = {}
        self.nodes: list[Any] = []  # those that ran
        self.reads: Counter[str] = Counter()
        self.stores: Counter[str] = Counter()
        self.constants: dict[Any, None] = {}
        self.words: set[str] = set()  # its names and attributes
        self._scopes: dict[tuple[str, ...], list[Operand]] = {}
        self._read(tree)
        self.statements = [node for node in self.nodes if isinstance(node, ast.stmt)]
        self.parameters = [argument.arg for argument in (*tree.args.posonlyargs, *tree.args.args)]
        self.parameters += [argument.arg for argument in tree.args.kwonlyargs]

    def _read(self, parent: Any) -> None:
        for field in parent._fields:
            children = getattr(parent, field, None)
            for node in children if type(children) is list else (children,):
                if not isinstance(node, ast.AST) or not (node._fields or isinstance(node, ast.stmt)):
                    continue
                kind = type(node)
                if kind is ast.Constant and type(parent) is ast.Expr:  # a docstring
                    continue
                self.parents[node] = parent
                if kind is ast.Name or kind is ast.Attribute:
                    self.words.add(name_of(node))
                if node in self.seen:
                    self.nodes.append(node)
                if kind is ast.Name:
                    (self.reads if type(node.ctx) is ast.Load else self.stores)[node.id] += 1  # type: ignore[attr-defined]
                elif kind is ast.Constant:
                    self.constants[node.value] = None  # type: ignore[attr-defined]
                elif not isinstance(node, _LEFT_ALONE) and not _is_print(node):
                    self._read(node)

    def value(self, node: ast.AST) -> Any:
        observation = self.seen.get(node)
        return observation.values[0] if observation and observation.values else UNSEEN

    def is_ever_negative(self, node: ast.AST) -> bool:
        """Whether it is an integer that is worked out, and is below 0 at some times but not at all."""
        values = self.seen[node].values if node in self.seen and self.kind(node) == "int" else ()
        return {value < 0 for value in values if kind_of(value) == "int"} == {True, False}

    def is_ever_zero(self, node: ast.AST) -> bool:
        values = self.seen[node].values if node in self.seen else ()
        return any(kind_of(value) in NUMBERS and value == 0 for value in values)

    def kind(self, node: ast.AST) -> str:
        return kind_of(self.value(node))

    def loop_around(self, node: ast.AST) -> ast.For | ast.While | None:
        while parent := self.parents.get(node):
            if isinstance(parent, ast.For | ast.While) and node in parent.body:
                return parent
            node = parent
        return None

    def uses_after_loop(self, node: ast.AST) -> list[ast.AST]:
        """If it reads a loop's variable outside that loop, all the places that do."""
        return self._strays.get(getattr(node, "id", ""), [])

    def formula_in_loop(self, node: Any) -> ast.expr | None:
        """If it reads, after a loop, a variable that only that loop sets, the formula that it is set to."""
        if type(node) is ast.Name and self.stores[node.id] == 1 and not self.loop_around(node):
            for one in self.statements:
                if type(one) is ast.Assign and name_of(one.targets[0]) == node.id and self.loop_around(one):
                    return one.value
        return None

    @cached_property
    def _counters(self) -> list[str]:
        loops = [node for node in self.parents if isinstance(node, ast.For | ast.comprehension)]
        return [
            name_of(loop.target) for loop in loops if name_of(getattr(loop.iter, "func", loop)) == "range"
        ]

    @cached_property
    def _strays(self) -> dict[str, list[ast.AST]]:
        loops = [node for node in self.parents if type(node) is ast.For and type(node.target) is ast.Name]
        found: dict[str, list[ast.AST]] = {}
        for loop in loops:
            name = name_of(loop.target)
            if self.stores[name] == 1:
                reads = [node for node in self.parents if type(node) is ast.Name and node.id == name]
                found[name] = [node for node in reads if node.lineno > (loop.end_lineno or 0)]
        return found

    def terms(self, node: ast.AST) -> list[Operand]:
        """What is at hand at this node."""
        variables = self.seen[node].variables
        key = (*variables, *getattr(variables.get("self"), "__dict__", ()))
        if key not in self._scopes:
            self._scopes[key] = self._terms_of(variables)
        return self._scopes[key]

    def _terms_of(self, variables: dict[str, Any]) -> list[Operand]:
        terms: dict[str, Operand] = {}

        def add(node: ast.expr, text: str, value: Any, cost: float) -> None:
            if text not in terms and (kind := kind_of(value)) not in ("module", "unseen"):
                terms[text] = Operand(node, text, value, kind, cost)

        for name, value in variables.items():
            if name.isidentifier() and not (name[0] == name[-1] == "_"):
                # A value that is given or worked out, and never used, was probably meant to be.
                add(variable(name), name, value, 0 if self.reads[name] else -0.7)
                if name == "self":
                    for field, held in getattr(value, "__dict__", {}).items():
                        add(member(variable(name), field), f"self.{field}", held, 0)
        for node, text, names in self._phrases:
            if names <= variables.keys():
                add(node, text, self.value(node), 0.3)
        for unused in [term for term in terms.values() if term.cost < 0 and term.kind in ("array", "list")]:
            for name in filter(variables.__contains__, self._counters):
                with suppress(LookupError, TypeError):
                    add(
                        indexed(unused.node, variable(name)),
                        f"{unused.text}[{name}]",
                        unused.value[variables[name]],
                        0.01,
                    )
        sizes = [term.value for term in terms.values() if term.kind == "int" and term.cost <= 0]
        lengths = set()
        for term in list(terms.values()):
            if term.kind in SIZED and term.cost <= 0:
                length, given = len(term.value), term.text in self.parameters
                if given or length not in lengths:
                    cost = 0.3 + 0.4 * (length in sizes) + 0.2 * (not given)
                    add(called("len", term.node), f"len({term.text})", length, cost)
                    lengths.add(length)
                if given and getattr(term.value, "ndim", 0) > 1:
                    shape = term.value.shape
                    columns = indexed(member(term.node, "shape"), number(1))
                    add(columns, f"{term.text}.shape[1]", shape[1], 0.5 + 0.4 * (shape[1] in sizes))
        return list(terms.values())[:_MOST_TERMS]

    @cached_property
    def _phrases(self) -> list[tuple[ast.expr, str, set[str]]]:
        """The entries and lengths that the function mentions, each with its text and its variables."""
        found: list[tuple[ast.expr, str, set[str]]] = []
        for node in self.nodes:
            if type(node) is ast.Subscript or (type(node) is ast.Call and name_of(node.func) == "len"):
                parts = list(ast.walk(node))
                if len(parts) < 16:
                    names = {part.id for part in parts if type(part) is ast.Name} - {"len"}
                    found.append((node, ast.unparse(node), names))
        return found

    @cached_property
    def helpers(self) -> dict[str, int]:
        """The functions of the student's file that this one could call, with their numbers of parameters."""
        return {
            name: value.__code__.co_argcount
            for name, value in self.namespace.items()
            if type(value) is FunctionType
            and value.__globals__ is self.namespace
            and name != getattr(self.tree, "name", None)
        }


def name_of(function: ast.AST) -> str:
    """The `f` of `f` and of `a.f`."""
    return getattr(function, "attr", None) or getattr(function, "id", "")


def _is_print(node: ast.AST) -> bool:
    return type(node) is ast.Call and name_of(node.func) == "print"
