"""The small changes to one piece of code that stand in for a student's slips."""

import ast
from collections.abc import Iterator
from copy import copy
from typing import Any, TypeVar

Node = TypeVar("Node", bound=ast.AST)

_OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub], ast.Sub: [ast.Add], ast.Mult: [ast.Div, ast.Add], ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Div], ast.Mod: [ast.FloorDiv], ast.Pow: [ast.Mult], ast.MatMult: [ast.Mult],
    ast.BitAnd: [ast.BitOr], ast.BitOr: [ast.BitAnd], ast.And: [ast.Or], ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt], ast.LtE: [ast.Lt, ast.GtE], ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE], ast.Eq: [ast.NotEq], ast.NotEq: [ast.Eq], ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is], ast.In: [ast.NotIn], ast.NotIn: [ast.In],
}  # fmt: skip
_ORDER_MATTERS = (ast.Sub, ast.Div, ast.MatMult)
_SIMILAR = {
    "sum": ["mean", "max"], "mean": ["sum", "median"], "median": ["mean"], "prod": ["sum"],
    "cumsum": ["cumprod"], "min": ["max"], "max": ["min"], "argmin": ["argmax"], "argmax": ["argmin"],
    "minimum": ["maximum"], "maximum": ["minimum"], "std": ["var"], "var": ["std"], "any": ["all"],
    "all": ["any"], "zeros": ["ones"], "ones": ["zeros"], "zeros_like": ["ones_like"],
    "ones_like": ["zeros_like"], "log": ["log2", "log1p"], "log2": ["log"], "log10": ["log"],
    "log1p": ["log"], "exp": ["exp2", "expm1"], "logaddexp": ["maximum"], "sqrt": ["square"],
    "square": ["abs"], "abs": ["square"], "sin": ["cos"], "cos": ["sin"], "tanh": ["sin"], "floor": ["ceil"],
    "ceil": ["floor"], "round": ["floor"], "dot": ["multiply"], "outer": ["multiply"], "hstack": ["vstack"],
    "vstack": ["hstack"], "column_stack": ["vstack"], "triu": ["tril"], "tril": ["triu"],
    "sort": ["argsort"], "argsort": ["sort"],
}  # fmt: skip


def changes(node: ast.AST) -> Iterator[ast.AST]:
    """Nodes to put in the place of this one, which is left as it is."""
    if isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
        yield from (_with(node, op=other()) for other in _OPERATORS.get(type(node.op), []))
    match node:
        case ast.BinOp(left, op, right):
            yield from (left, right)
            if isinstance(op, _ORDER_MATTERS):
                yield _with(node, left=right, right=left)
            if isinstance(op, ast.Mult | ast.Div):
                # A factor that is only ever 0 or 1 hides this.
                factors = {side: name for side, name in vars(node).items() if isinstance(name, ast.Name)}
                for side, name in factors.items():
                    yield _with(node, **{side: ast.BinOp(name, ast.Pow(), ast.Constant(2))})
        case ast.BoolOp(values=values):
            yield from values
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Compare(ops=ops):
            for at, comparison in enumerate(ops):
                for other in _OPERATORS[type(comparison)]:
                    yield _with(node, ops=[*ops[:at], other(), *ops[at + 1 :]])
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from (ast.Constant(value + 1), _number(value - 1))
        case ast.Constant(value=float(value)):
            yield from (ast.Constant(value * 2 or 1.0), ast.Constant(value / 2))
        case ast.Slice(lower, upper):
            yield _with(node, lower=None if lower else ast.Constant(1))
            yield _with(node, upper=None if upper else _number(-1))
            if upper:
                yield from (_with(node, upper=moved) for moved in _off_by_one(upper))
        case ast.Subscript(slice=ast.Name() as index):
            yield from (_with(node, slice=moved) for moved in _off_by_one(index))
        case ast.Attribute(value, "T", ast.Load()):
            yield value
        case ast.Tuple(elts, ast.Load()) | ast.List(elts, ast.Load()):
            yield from (_with(node, elts=swapped) for swapped in _swaps(elts))
        case ast.Call():
            yield from _of_call(node)
        case ast.IfExp(_, body, orelse):
            yield from (body, orelse)
        case ast.AugAssign(target, _, value):
            yield from (ast.Pass(), ast.copy_location(ast.Assign([target], value), node))
        case ast.Expr(ast.Call()) | ast.Assign([ast.Subscript()]) | ast.Break() | ast.Continue():
            yield ast.Pass()


def _of_call(call: ast.Call) -> Iterator[ast.AST]:
    function, args = call.func, call.args
    yield from (_with(call, args=swapped) for swapped in _swaps(args))
    for keyword in call.keywords:
        yield _with(call, keywords=[other for other in call.keywords if other is not keyword])
    match function:
        case ast.Name("range") if args:
            stop = min(len(args) - 1, 1)
            for moved in _off_by_one(args[stop]):
                yield _with(call, args=[*args[:stop], moved, *args[stop + 1 :]])
            if len(args) == 1:
                yield _with(call, args=[ast.Constant(1), *args])
            return
        case ast.Name(name):
            yield from (_with(call, func=ast.Name(other)) for other in _SIMILAR.get(name, []))
        case ast.Attribute(owner, name):
            yield from (_with(call, func=_with(function, attr=other)) for other in _SIMILAR.get(name, []))
            if not args:
                yield owner
    if args and not isinstance(args[0], ast.Starred):
        yield args[0]


def _with(node: Node, **fields: Any) -> Node:
    changed = copy(node)
    vars(changed).update(fields)
    return changed


def _number(value: int) -> ast.expr:
    return ast.Constant(value) if value >= 0 else ast.UnaryOp(ast.USub(), ast.Constant(-value))


def _off_by_one(value: ast.expr) -> list[ast.expr]:
    return [ast.BinOp(value, op, ast.Constant(1)) for op in (ast.Add(), ast.Sub())]


def _swaps(items: list[ast.expr]) -> Iterator[list[ast.expr]]:
    for at in range(len(items) - 1):
        yield [*items[:at], items[at + 1], items[at], *items[at + 2 :]]
