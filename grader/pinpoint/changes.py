"""The small changes that undo a slip, or make one.

`basic_changes` needs only the code. `verify` makes those changes in a reference, to see that the checks catch
them. The search tries them on a student's code, with those of `replacements`, `calls`, `additions` and
`statements`, which also look at the values that the code gave.

Each change has a *slip*, the key of its words in `slips`, and a *cost*: about 1 for a slip that learners make
all the time, and about 5 for a change that is hardly small.
"""

import ast
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, TypeVar

AnyNode = TypeVar("AnyNode", bound=ast.AST)
# An expression with the one to put in its place, or a statement with those to put in its place.
Edit = tuple[Any, ast.expr | tuple[ast.stmt, ...]]
Option = tuple[str, float, Any]  # a slip, a cost and a new node

NUMPY = "_np_"  # what a change calls NumPy, which the student may not have imported
UNSEEN: Any = object()  # the value of an expression that raised

_OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub], ast.Sub: [ast.Add], ast.Mult: [ast.Div, ast.Add], ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Div], ast.Mod: [ast.FloorDiv], ast.Pow: [ast.Mult], ast.MatMult: [ast.Mult],
    ast.BitAnd: [ast.BitOr], ast.BitOr: [ast.BitAnd], ast.And: [ast.Or], ast.Or: [ast.And],
    ast.BitXor: [ast.Pow],
}  # fmt: skip
COMPARISONS: dict[type, list[type]] = {
    ast.Lt: [ast.LtE, ast.Gt], ast.LtE: [ast.Lt, ast.GtE], ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE], ast.Eq: [ast.NotEq], ast.NotEq: [ast.Eq], ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is], ast.In: [ast.NotIn], ast.NotIn: [ast.In],
}  # fmt: skip
_OPERATOR_SLIPS = {
    frozenset({ast.Add, ast.Sub}): "sign",
    frozenset({ast.Div, ast.FloorDiv}): "division",
    frozenset({ast.Mult, ast.MatMult}): "product",
    frozenset({ast.BitXor, ast.Pow}): "caret",
    frozenset({ast.And, ast.Or}): "logic",
    frozenset({ast.BitAnd, ast.BitOr}): "logic",
    frozenset({ast.Lt, ast.LtE}): "boundary",
    frozenset({ast.Gt, ast.GtE}): "boundary",
    frozenset({ast.Is, ast.Eq}): "identity",
    frozenset({ast.IsNot, ast.NotEq}): "identity",
}
SIMILAR = {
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
_SELDOM_NEEDED = ("log1p", "expm1", "exp2", "cumprod")


class Change(NamedTuple):
    cost: float
    slip: str
    at: Any  # the node whose line is to blame
    edits: tuple[Edit, ...]

    @property
    def line(self) -> int:
        """In a formula or a chain of calls that spans several lines, that of the part which changes."""
        node, new = self.at, self.edits[0][1]
        if node.end_lineno != node.lineno:
            if type(node) is ast.BinOp and node.left in (new, getattr(new, "left", None)):
                return node.right.lineno
            if type(node) is ast.Call and type(node.func) is ast.Attribute:
                return node.func.end_lineno or node.lineno
        return node.lineno  # type: ignore[no-any-return]


def basic_changes(node: ast.AST) -> Iterator[Option]:
    """Nodes to put in the place of this one, which is left as it is."""
    if isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
        for other in _OPERATORS.get(type(node.op), []):
            yield *operator_slip(node.op, other), replaced(node, op=other())
    match node:
        case ast.BinOp(left, op, right):
            slip = "extra term" if isinstance(op, ast.Add | ast.Sub) else "extra factor"
            for kept, dropped in ((left, right), (right, left)):
                by_one = slip == "extra term" and is_number(dropped, 1)
                cost = 1.25 if by_one else 1.5 if is_number(dropped) else 2
                yield "off by one" if by_one else "power" if type(op) is ast.Pow else slip, cost, kept
            if isinstance(op, ast.Sub | ast.Div | ast.MatMult):
                yield "order", 1.5, replaced(node, left=right, right=left)
            if isinstance(op, ast.Mult | ast.Div):
                # A factor that is only ever 0 or 1 hides this.
                for side, factor in (("left", left), ("right", right)):
                    if isinstance(factor, ast.Name):
                        yield "power", 2.8, replaced(node, **{side: binary(factor, ast.Pow, 2)})
        case ast.BoolOp(values=values):
            yield from (("condition", 2.2, value) for value in values)
        case ast.UnaryOp(op, operand):
            yield "condition" if isinstance(op, ast.Not) else "sign", 1.5, operand
        case ast.Compare(ops=ops):
            for at, comparison in enumerate(ops):
                for other in COMPARISONS[type(comparison)]:
                    yield *operator_slip(comparison, other), replaced(node, ops=put(ops, at, other()))
        case ast.Constant(value=bool(value)):
            yield "truth", 1.7, ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from (("number", 1.6, number(other)) for other in (value + 1, value - 1))
        case ast.Constant(value=float(value)):
            yield from (("number", 1.8, number(other)) for other in (value * 2 or 1.0, value / 2))
        case ast.Slice(lower, upper):
            yield "slice", 1.6, replaced(node, lower=None if lower else number(1))
            yield "slice", 1.25, replaced(node, upper=None if upper else number(-1))
            if upper:
                yield from (("slice", 1.25, replaced(node, upper=moved)) for moved in off_by_one(upper))
        case ast.Subscript(slice=ast.Name() as index):
            yield from (("index", 2, replaced(node, slice=moved)) for moved in off_by_one(index))
        case ast.Attribute(value, "T", ast.Load()):
            yield "transpose", 1.5, value
        case ast.Tuple(items, ast.Load()) | ast.List(items, ast.Load()):
            yield from (("order", 1.5, replaced(node, elts=swapped)) for swapped in swaps(items))
        case ast.Call():
            yield from _of_call(node)
        case ast.IfExp(_, body, orelse):
            yield from (("condition", 2.5, branch) for branch in (body, orelse))
        case ast.AugAssign(target, _, value):
            yield "extra statement", 2.2, ast.Pass()
            yield "accumulates", 1.8, ast.copy_location(ast.Assign([target], value), node)
        case ast.Expr(ast.Call()) | ast.Assign([ast.Subscript()]):
            yield "extra statement", 2.2, ast.Pass()
        case ast.Break() | ast.Continue():
            yield "leaves loop", 1.6, ast.Pass()


def _of_call(call: ast.Call) -> Iterator[Option]:
    function, arguments = call.func, call.args
    yield from (("order", 1.6, replaced(call, args=swapped)) for swapped in swaps(arguments))
    for keyword in call.keywords:
        others = [other for other in call.keywords if other is not keyword]
        yield "axis" if keyword.arg == "axis" else "option", 1.7, replaced(call, keywords=others)
    match function:
        case ast.Name("range") if arguments:
            stop = min(len(arguments) - 1, 1)
            for moved in off_by_one(arguments[stop]):
                yield "range", 1.4, replaced(call, args=put(arguments, stop, moved))
            if len(arguments) == 1:
                yield "range", 1.6, replaced(call, args=[number(1), *arguments])
            return
        case ast.Name(name):
            yield from (
                ("function", 1.6, replaced(call, func=variable(other))) for other in SIMILAR.get(name, [])
            )
        case ast.Attribute(owner, name):
            for other in SIMILAR.get(name, []):
                cost = 2.4 if other in _SELDOM_NEEDED else 1.6
                yield "function", cost, replaced(call, func=replaced(function, attr=other))
            if not arguments:
                yield "extra call", 2, owner
    if arguments and not isinstance(arguments[0], ast.Starred):
        yield "extra call", 2, arguments[0]


def operator_slip(old: ast.AST, new: Any) -> tuple[str, float]:
    slip = _OPERATOR_SLIPS.get(frozenset({type(old), new}))
    return (slip, 1.3) if slip else ("comparison" if isinstance(old, ast.cmpop) else "operator", 1.7)


def replaced(node: AnyNode, **fields: Any) -> AnyNode:
    """A copy with other values in these fields. It has no position, which is what marks a node as new."""
    new = ast.AST.__new__(type(node))
    new.__dict__ = node.__dict__ | fields
    if "lineno" in new.__dict__:
        for position in node._attributes:
            new.__dict__.pop(position, None)
    return new


def applied(node: Any, edits: dict[Any, Any]) -> Any:
    """The tree with these edits made. What they do not touch is shared, and the tree stays as it is."""

    def inside(node: Any) -> Any:
        changed: dict[str, Any] = {}
        for field in node._fields:
            old = getattr(node, field, None)
            if type(old) is list:
                new = [part for item in old for part in _as_tuple(visit(item))]
                if new != old:
                    changed[field] = new or (
                        [] if field == "orelse" else [ast.copy_location(ast.Pass(), old[0])]
                    )
            elif (one := visit(old)) is not old:
                changed[field] = one
        return ast.copy_location(replaced(node, **changed), node) if changed else node

    def visit(node: Any) -> Any:
        if not isinstance(node, ast.AST):
            return node
        if node not in edits:
            return inside(node)
        new = edits[node]
        if type(new) is tuple:
            # A statement may now stand in two places, which must be told apart.
            return tuple(inside(node) if part is node else deepcopy(_placed(part, node)) for part in new)
        return _placed(new, node)

    return visit(node)


def exchanged(node: Any, one: str, other: str) -> Any:
    """A copy with two variables in each other's places, wherever they are used."""
    names = {one: other, other: one}
    uses = [part for part in ast.walk(node) if type(part) is ast.Name and part.id in names]
    return replaced(applied(node, {use: replaced(use, id=names[use.id]) for use in uses}))


def _placed(new: Any, old: ast.AST) -> Any:
    """A copy of what is new in this node, at the position of the one that it replaces."""
    if not isinstance(new, ast.AST) or "lineno" in new.__dict__ or (not new._attributes and not new._fields):
        return new
    fields = {
        field: [_placed(item, old) for item in value] if type(value) is list else _placed(value, old)
        for field, value in ast.iter_fields(new)
    }
    return ast.copy_location(replaced(new, **fields), old)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if type(value) is tuple else (value,)


def variable(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def number(value: float) -> ast.expr:
    return ast.Constant(value) if value >= 0 else ast.UnaryOp(ast.USub(), ast.Constant(-value))


def is_number(node: ast.AST, *values: float) -> bool:
    """Whether it is a number written out, and one of these if any are given."""
    if type(node) is not ast.Constant or type(node.value) not in (int, float):
        return False
    return not values or node.value in values


def binary(left: ast.expr | float, op: type, right: ast.expr | float) -> ast.BinOp:
    return ast.BinOp(
        left if isinstance(left, ast.expr) else number(left),
        op(),
        right if isinstance(right, ast.expr) else number(right),
    )


def member(owner: ast.expr, name: str) -> ast.Attribute:
    return ast.Attribute(owner, name, ast.Load())


def indexed(owner: ast.expr, *indices: ast.expr) -> ast.Subscript:
    index = indices[0] if len(indices) == 1 else ast.Tuple(list(indices), ast.Load())
    return ast.Subscript(owner, index, ast.Load())


def called(function: str | ast.expr, *arguments: ast.expr, **keywords: ast.expr) -> ast.Call:
    """A call of an expression, of a builtin such as "len", or of one of NumPy's such as "np.sqrt"."""
    if isinstance(function, str):
        function = member(variable(NUMPY), function[3:]) if function.startswith("np.") else variable(function)
    return ast.Call(function, list(arguments), [ast.keyword(name, value) for name, value in keywords.items()])


def off_by_one(value: ast.expr) -> list[ast.expr]:
    return [binary(value, ast.Add, 1), binary(value, ast.Sub, 1)]


def put(items: Sequence[Any], at: int, item: Any) -> list[Any]:
    return [*items[:at], item, *items[at + 1 :]]


def swaps(items: Sequence[Any]) -> Iterator[list[Any]]:
    for at in range(len(items) - 1):
        yield [*items[:at], items[at + 1], items[at], *items[at + 2 :]]
