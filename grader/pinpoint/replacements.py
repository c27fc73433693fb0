"""Changes that alter what one expression says, chosen by the values that it and its parts gave."""

import ast
import builtins
import math
from collections.abc import Iterator
from typing import Any

from grader.pinpoint.calls import call_changes, is_numpys, spellings
from grader.pinpoint.changes import (
    COMPARISONS,
    Option,
    binary,
    called,
    indexed,
    is_number,
    member,
    number,
    off_by_one,
    operator_slip,
    put,
    replaced,
    variable,
)
from grader.pinpoint.sites import NUMBERS, SIZED, Body, name_of

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.FloorDiv, ast.Mod, ast.MatMult)
_SUMS, _PRODUCTS = (ast.Add, ast.Sub), (ast.Mult, ast.Div)
_ORDERINGS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
# Texts that are the values of one option.
_CHOICES = [
    choices.split()
    for choices in (
        "left right inner outer",
        "same valid full",
        "first last",
        "sum mean count size median min max",
    )
]
_EVERYTHING = ast.Slice(None, None, None)


def replacements(node: Any, body: Body) -> Iterator[Option]:
    """What `basic_changes` cannot offer, or offers `verify` too little for its time."""
    match node:
        case ast.BinOp():
            yield from _of_operation(node, body)
            yield from (("brackets", 1.3, new) for new in _regrouped(node))
            yield from _of_terms(node)
        case ast.UnaryOp(op, operand):
            if type(op) is ast.Invert:
                yield "operator", 1.5, binary(1, ast.Sub, operand)
            if type(operand) is ast.BinOp and type(operand.op) in (*_SUMS, ast.Pow):
                yield "brackets", 1.4, replaced(operand, left=replaced(node, operand=operand.left))
            elif type(operand) is ast.BoolOp:
                first, *rest = operand.values
                yield "brackets", 1.6, replaced(operand, values=[replaced(node, operand=first), *rest])
        case ast.BoolOp(op, [ast.Compare(left, [sign], [_]) as first, *rest]):
            if not any(type(other) is ast.Compare for other in rest):  # x == 1 or 2
                tests = [ast.Compare(left, [sign], [other]) for other in rest]
                yield "half a test", 1.2, ast.BoolOp(op, [first, *tests])
            yield "order", 2, replaced(node, values=node.values[::-1])
        case ast.Compare():
            yield from _of_comparison(node, body)
        case ast.Constant():
            yield from _of_constant(node, body)
        case ast.Call():
            yield from call_changes(node, body)
        case ast.Subscript():
            yield from _of_subscript(node, body)
        case ast.Slice(lower, upper, step):
            if lower:
                yield from (("slice", 1.6, replaced(node, lower=moved)) for moved in off_by_one(lower))
            if not (lower and upper):  # `[:-1]` and `[1:]`
                yield (
                    "slice",
                    1.9,
                    ast.Slice(number(1) if upper else None, None if upper else number(-1), step),
                )
            yield "slice", 2.2, replaced(node, lower=upper, upper=lower)
            yield "slice", 2.2, replaced(node, step=None if step else number(-1))
            for term in body.terms(node):
                if term.kind == "int":
                    for end in ("lower", "upper"):
                        if not getattr(node, end):
                            yield "slice", 2.8 + term.cost, replaced(node, **{end: term.node})
        case ast.Attribute(owner, name) if not _is_callee(node, body):
            if name in ("loc", "iloc"):
                yield "index", 1.6, member(owner, "loc" if name == "iloc" else "iloc")
            if body.kind(node) == "function":
                yield "not called", 1, called(node)
            elif body.kind(node) == "unseen":
                yield from (
                    ("spelling", 1, member(owner, other)) for other in spellings(name, body.value(owner))
                )
        case ast.IfExp(test, yes, no):
            yield "condition", 1.8, ast.IfExp(test, no, yes)
        case ast.List([item]) | ast.Tuple([item]):
            yield "nesting", 1.8, item
        case ast.List(items) | ast.Tuple(items) if len(items) > 2:
            yield "order", 2, replaced(node, elts=items[::-1])
        case ast.Tuple([first, second]) if type(body.parents[node]) is ast.Return:
            yield from (("returned", 2.5, new) for new in (first, second, binary(first, ast.Add, second)))
        case ast.Dict(keys, values) if type(body.parents[node]) is ast.Return and all(keys):
            yield from (("container", 2.5, ast.Tuple(order, ast.Load())) for order in (values, values[::-1]))
        case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]) if loop.ifs:
            yield "condition", 2.5, replaced(node, generators=[replaced(loop, ifs=[])])
    if type(node) in (ast.List, ast.Tuple, ast.Dict) and not getattr(node, "elts", getattr(node, "keys", 0)):
        for empty in (ast.List([], ast.Load()), ast.Tuple([], ast.Load()), ast.Dict([], []), number(0)):
            if type(empty) is not type(node):
                yield "container", 2, empty
        if type(node) is ast.List and node in body.seen:
            yield from (
                ("start", 2.8 + term.cost, ast.List([term.node], ast.Load())) for term in body.terms(node)
            )
    yield from _other_terms(node, body)


def _other_terms(node: Any, body: Body) -> Iterator[Option]:
    """Another variable, entry or size in the place of this one."""
    kind, parent = body.kind(node), body.parents[node]
    if kind == "module" or (type(parent) is ast.Call and parent.func is node and kind != "unseen"):
        return
    if type(node) is ast.Name:
        slip, cost = "variable", 2.0
        if kind == "unseen":
            slip, cost = "undefined", 1.2
        elif node.id not in body.seen[node].variables and not hasattr(builtins, node.id):
            slip, cost = "global", 1.2
    elif type(node) is ast.Constant:
        slip, cost = "fixed value", 2.6
    elif type(node) in (ast.Subscript, ast.Attribute) or name_of(getattr(node, "func", node)) == "len":
        slip, cost = "variable", 2.5
    elif type(parent) is ast.Return or kind == "int" or (type(node) is ast.List and not node.elts):
        slip, cost = "value", 3.4
    else:
        return
    if parameters := kind == "function" and body.helpers.get(name_of(node)):
        calls = (called(node, term.node) for term in body.terms(node) if parameters == 1 and term.cost <= 0)
        yield from (("not called", 1.6, call) for call in calls)
    if formula := body.formula_in_loop(node):
        yield "stale", 1.8, replaced(formula)
    own, shape = getattr(node, "id", ""), getattr(body.value(node), "shape", ())
    for term in body.terms(node):
        if term.text != own and term.node is not node:
            if kind in ("unseen", "none"):
                yield slip, cost + term.cost, term.node
            elif term.kind == kind or (kind in NUMBERS and term.kind in NUMBERS):
                # A fraction seldom fits where an integer stood, nor an array where one of another shape did.
                is_unlike = (
                    term.kind != kind
                    if kind == "int"
                    else body.shape_is_right and shape != getattr(term.value, "shape", ())
                )
                yield slip, cost + term.cost + (1 if is_unlike else 0.3 * (term.kind != kind)), term.node
            elif not body.shape_is_right:
                yield slip, cost + term.cost + 1.2, term.node
    if slip == "undefined":
        if own.capitalize() in ("True", "False", "None"):
            yield "spelling", 1, ast.Constant(ast.literal_eval(own.capitalize()))
        yield from (("undefined", 1.5, variable(name)) for name in body.helpers)
        if is_numpys(own):
            yield "undefined", 1, called(f"np.{own}").func
        yield "undefined", 1.5, member(variable("self"), own)
        yield from (("undefined", 2.5, number(value)) for value in (0, 1))


def _of_operation(node: ast.BinOp, body: Body) -> Iterator[Option]:
    left, op, right = node.left, type(node.op), node.right
    kinds = body.kind(left), body.kind(right)
    others: list[type] = []
    if op is ast.Mult:
        others = [ast.Pow, *([ast.MatMult] if kinds == ("array", "array") else [])]
    elif op is ast.Add:
        others = [ast.Mult]
    elif kinds[0] == "int" and op in (ast.Div, ast.FloorDiv, ast.Mod):
        others = [ast.Div if op is ast.Mod else ast.Mod]
    for other in others:
        slip, cost = operator_slip(node.op, other)
        yield slip, cost + 0.3, replaced(node, op=other())
    if op is ast.Mult and is_number(right) and len(factors := _flattened(left, 2)) > 1:
        yield "power", 2, _rebuilt([*factors, ast.Pow(), right])  # `a * t*2` for `a * t**2`
    if op is ast.BitXor:
        # It binds more loosely than a power would: a + b * c ^ 2 / d is (a + b * c) ^ (2 / d).
        yield "caret", 1, _rebuilt([*_flattened(left), ast.Pow(), *_flattened(right)])
    if op in (ast.Pow, ast.Mod, ast.FloorDiv) or (op is ast.Add and kinds[0] in ("list", "text")):
        yield "order", 1.8, replaced(node, left=right, right=left)
    if op in (ast.Mult, ast.MatMult) and kinds == ("array", "array"):
        yield "product", 2.2, called("np.outer", left, right)
        yield "transpose", 2.4, binary(member(left, "T"), ast.MatMult, right)
    if op is ast.Pow and kinds[0] == "array":
        yield "function", 2.6, called("abs", left)
        if kinds[1] == "int" and body.value(left).ndim == 2 and not is_number(right):
            yield "product", 2, called(member(called("np.linalg").func, "matrix_power"), left, right)
    if op is ast.Mult and type(left) is ast.List and len(left.elts) == 1 and body.kind(left.elts[0]) in SIZED:
        each = ast.comprehension(ast.Name("_", ast.Store()), called("range", right), [], 0)
        yield "one list", 1, ast.ListComp(left.elts[0], [each])
    if op is ast.Mult and is_number(right) != is_number(left):
        factor, rest = (right, left) if is_number(right) else (left, right)
        yield "operator", 2.3, binary(rest, ast.Div, factor)


def _of_terms(node: ast.BinOp) -> Iterator[Option]:
    """A factor that belongs to the last term of a sum alone, or two terms with each other's parts."""
    match node:
        case ast.BinOp(factor, ast.Mult() as op, ast.BinOp(first, ast.Add() | ast.Sub() as sign, last)):
            yield "brackets", 2.2, ast.BinOp(first, sign, ast.BinOp(factor, op, last))
        case ast.BinOp(_, ast.Add() | ast.Sub()):
            *before, one, between, other = *_halves(node.left), node.op, node.right
            if type(one) is type(other) is ast.BinOp and type(one.op) is type(other.op):
                pair: Any = replaced(one, left=other.left), replaced(other, left=one.left)
            elif type(one) is type(other) is ast.Call and one.args and other.args:
                pair = (
                    replaced(one, args=put(one.args, 0, other.args[0])),
                    replaced(other, args=put(other.args, 0, one.args[0])),
                )
            else:
                return
            yield "order", 2, _rebuilt([*before, pair[0], between, pair[1]])


def _regrouped(node: ast.BinOp) -> Iterator[ast.expr]:
    """The same operands and operators in the same order, with brackets elsewhere."""
    left, op, right = node.left, node.op, node.right
    if type(left) is ast.BinOp and not _associates(left.op, op):
        yield ast.BinOp(left.left, left.op, ast.BinOp(left.right, op, right))
    if type(right) is ast.BinOp and not _associates(op, right.op):
        yield ast.BinOp(ast.BinOp(left, op, right.left), right.op, right.right)
    if type(left) is ast.UnaryOp and type(op) not in _PRODUCTS:
        yield ast.UnaryOp(left.op, ast.BinOp(left.operand, op, right))
    parts = _flattened(node)
    if 5 < len(parts) < 16:
        for start in range(0, len(parts), 2):
            for stop in range(start + 3, len(parts) + (start > 0), 2):
                inner = parts[start:stop]
                around = [parts[at] for at in (start - 1, stop) if 0 <= at < len(parts)]
                loosest = min(map(_precedence, inner[1::2]))
                if max(map(_precedence, around)) > loosest or (
                    start and type(around[0]) in (ast.Sub, ast.Div) and _precedence(around[0]) == loosest
                ):
                    yield _rebuilt([*parts[:start], _rebuilt(inner), *parts[stop:]])
    if type(op) in _SUMS and type(first := parts[0]) is ast.UnaryOp and len(parts) > 3:
        yield ast.UnaryOp(first.op, _rebuilt([first.operand, *parts[1:]]))
    # The operation belongs inside a call.
    if type(left) is ast.Call and left.args:
        yield replaced(left, args=put(left.args, 0, ast.BinOp(left.args[0], op, right)))
    elif type(left) is ast.Call and type(method := left.func) is ast.Attribute:
        yield replaced(left, func=replaced(method, value=ast.BinOp(method.value, op, right)))
    if type(right) is ast.Call and right.args:
        yield replaced(right, args=put(right.args, 0, ast.BinOp(left, op, right.args[0])))
    if type(left) is ast.Subscript and type(op) in _SUMS and is_number(right):
        yield replaced(left, slice=ast.BinOp(left.slice, op, right))


def _halves(node: ast.expr) -> list[Any]:
    """A sum as its first terms, its last sign and its last term. Anything else is one term."""
    return [node.left, node.op, node.right] if type(node) is ast.BinOp and type(node.op) in _SUMS else [node]


def _associates(first: ast.operator, second: ast.operator) -> bool:
    return type(first) in (ast.Add, ast.Mult) and type(second) in (
        _SUMS if type(first) is ast.Add else _PRODUCTS
    )


def _precedence(op: ast.operator) -> int:
    return 3 if type(op) is ast.Pow else 1 if type(op) in _SUMS else 2 if type(op) in _ARITHMETIC else 0


def _flattened(node: ast.expr, least: int = 1) -> list[Any]:
    """Operands and operators by turns, as far as they are written without brackets."""
    if type(node) is not ast.BinOp or (level := _precedence(node.op)) < least:
        return [node]
    return [*_flattened(node.left, level + (level == 3)), node.op, *_flattened(node.right, level + 1)]


def _rebuilt(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    at = min(range(len(parts) - 2, 0, -2), key=lambda at: _precedence(parts[at]))
    return ast.BinOp(_rebuilt(parts[:at]), parts[at], _rebuilt(parts[at + 1 :]))


def _of_comparison(node: ast.Compare, body: Body) -> Iterator[Option]:
    for at, op in enumerate(node.ops):
        others: tuple[type, ...] = _ORDERINGS if isinstance(op, _ORDERINGS) else ()
        if isinstance(op, ast.Is | ast.IsNot):
            others = (ast.Eq if isinstance(op, ast.Is) else ast.NotEq,)
        elif isinstance(op, ast.Eq | ast.NotEq) and body.kind(node.comparators[at]) in SIZED:
            others = (*others, ast.In if isinstance(op, ast.Eq) else ast.NotIn)
        for other in others:
            if other is not type(op) and other not in COMPARISONS[type(op)]:
                slip, cost = operator_slip(op, other)
                yield slip, cost + 0.1, replaced(node, ops=put(node.ops, at, other()))
    match node:
        case ast.Compare(left, [ast.Eq() | ast.NotEq() | ast.Is() as op], [right]):
            if (body.kind(left) in SIZED and body.kind(right) != body.kind(left)) or body.kind(
                right
            ) == "list":
                sign = ast.NotEq() if type(op) is ast.NotEq else ast.Eq()
                yield "emptiness", 1.4, ast.Compare(called("len", left), [sign], [number(0)])
        case ast.Compare(ast.Subscript(left), ops, [ast.Subscript(right)]):
            yield "part for whole", 2.2, ast.Compare(left, ops, [right])
        case ast.Compare(left, [ast.In() | ast.NotIn() as op], [right]):
            yield "order", 2, ast.Compare(right, [op], [left])
    if isinstance(node.ops[0], ast.Lt | ast.LtE) and body.is_ever_negative(node.left):
        yield (
            "negative index",
            1.6,
            ast.Compare(number(0), [ast.LtE(), *node.ops], [node.left, *node.comparators]),
        )
    if len(node.ops) == 1 and body.kind(node.left) == body.kind(node.comparators[0]) == "list":
        for index in map(number, (0, 1)):
            sides = indexed(node.left, index), indexed(node.comparators[0], index)
            yield "whole for part", 2.2, ast.Compare(sides[0], node.ops, [sides[1]])


def _of_constant(node: ast.Constant, body: Body) -> Iterator[Option]:
    value, parent = node.value, body.parents[node]
    if is_number(node):
        assert isinstance(value, int | float)
        written = [other for other in body.constants if type(other) in (int, float)]
        near = (value + 1, value - 1) if type(value) is int else (value * 2 or 1.0, value / 2)
        likely = [0, 1, 2, -1, -value, value * 2, 0.5, *written]
        for other in dict.fromkeys(likely):
            if other != value and other not in near:
                yield "number", 2.2, number(other)
        for other in dict.fromkeys(
            [3, 10, 100, value + 2, value - 2, value / 2]
            if type(value) is int
            else [value * 10, value / 10, 3]
        ):
            if other != value and other not in near and other not in likely:
                yield "number", 3, number(int(other) if other == int(other) else other)
        if type(parent) in (ast.Assign, ast.Call, ast.UnaryOp):
            yield from (("start", 2.2, number(other)) for other in (math.inf, -math.inf))
        if 0 < value < 0.1:
            yield "number", 2, number(1e-12)
    elif isinstance(value, complex):
        yield "sign", 1.5, ast.UnaryOp(ast.USub(), node)
    elif isinstance(value, str):
        keys = [key for term in body.terms(node) for key in _keys(term.value)]
        choices = [other for choices in _CHOICES if value in choices for other in choices]
        for other in dict.fromkeys(
            [*choices, *body.constants, *keys[:20], "", " ", value.lower(), value.upper()]
        ):
            if isinstance(other, str) and other != value and len(other) < 40:
                yield "text", 2.2, ast.Constant(other)
    if type(parent) is ast.Return or value is None:
        others: list[Any] = [0, True, False, None]
        yield from (("value", 2.4, ast.Constant(other)) for other in others if other is not value)
        yield from (("value", 2.4, new) for new in (number(-1), ast.List([], ast.Load())))


def _of_subscript(node: ast.Subscript, body: Body) -> Iterator[Option]:
    owner, index = node.value, node.slice
    if body.kind(owner) == "module":
        return
    parts = getattr(index, "elts", [index])
    if all(type(part) is ast.Slice and not (part.lower or part.upper) for part in parts):
        yield "reversed", 1.6, owner
    else:
        yield "part for whole", 2.2, owner
    indices = [*parts, owner.slice] if type(owner) is ast.Subscript else parts
    if any(map(body.is_ever_negative, indices)) and body.kind(node) in NUMBERS:
        is_inside = ast.Compare(called("min", *indices, number(0)), [ast.Eq()], [number(0)])
        yield "negative index", 2.2, ast.IfExp(is_inside, replaced(node), number(0))
    if body.kind(index) not in ("object", "list", "unseen"):
        yield "value" if is_number(index) else "position for item", 2.2, index
    if body.kind(owner) == "function":
        yield "call", 1, called(owner, *getattr(index, "elts", [index]))
    if getattr(body.value(owner), "ndim", 0) > 1 and type(index) is not ast.Tuple:
        yield "axis", 2, indexed(owner, _EVERYTHING, index)
    if type(owner) is ast.Subscript:
        yield "order", 1.6, indexed(indexed(owner.value, index), owner.slice)
    if type(index) is ast.BinOp and is_number(index.right):
        yield "brackets", 2, ast.BinOp(indexed(owner, index.left), index.op, index.right)
    if body.kind(owner) == "dict" and body.kind(node) == "unseen":
        yield "missing key", 2, called(member(owner, "get"), index, number(0))
    match index:
        case ast.Tuple([ast.Slice(None, None, None), labels]) if body.kind(labels) == "array":
            yield "index", 2, indexed(owner, called("np.arange", called("len", labels)), labels)
        case ast.Name() | ast.Constant() | ast.BinOp() if body.kind(index) == "int":
            yield "slice", 2.8, indexed(owner, ast.Slice(None, index, None))
            yield "slice", 2.8, indexed(owner, ast.Slice(index, None, None))


def _keys(value: Any) -> list[Any]:
    """The keys of a dict, or the columns of a table."""
    return list(value if isinstance(value, dict) or hasattr(type(value), "columns") else ())[:10]


def _is_callee(node: ast.AST, body: Body) -> bool:
    return getattr(body.parents[node], "func", None) is node
