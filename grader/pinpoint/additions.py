"""Changes that supply what an expression leaves out: a factor, a term, a call, an index or a test."""

import ast
from collections.abc import Iterator
from typing import Any

import numpy as np

from grader.pinpoint.changes import (
    Option,
    binary,
    called,
    indexed,
    is_number,
    member,
    number,
    off_by_one,
    replaced,
    variable,
)
from grader.pinpoint.sites import NUMERIC, SIZED, Body, Operand, kind_of, name_of

_SUMS: tuple[type, ...] = (ast.Add, ast.Sub)
_PRODUCTS: tuple[type, ...] = (ast.Mult, ast.Div)
_EVERYTHING = ast.Slice(None, None, None)
_BACKWARDS = ast.Slice(None, None, number(-1))


def usual_conversions(node: Any, body: Body) -> Iterator[Option]:
    """The conversions that learners most often leave out."""
    value, kind, parent = body.value(node), body.kind(node), body.parents[node]
    if isinstance(parent, ast.For | ast.comprehension) and parent.iter is node:
        yield from _of_iterable(node, kind)
    if kind == "array" and value.ndim > 1:
        # A column that only works as a row should not have been a column.
        multiplied = type(getattr(parent, "op", None)) is ast.MatMult or name_of(
            getattr(parent, "func", parent)
        ) in ("dot", "matmul")
        slip = "shape" if 1 in value.shape and not multiplied else "transpose"
        yield slip, 1.4 if multiplied else 2.4, member(node, "T")
    is_held = type(node) in (ast.Name, ast.Subscript, ast.Attribute)
    if (
        kind in ("array", "list", "dict", "set")
        and is_held
        and type(parent) in (ast.Return, ast.Assign, ast.Call, ast.Dict, ast.DictComp, ast.ListComp)
    ):
        yield "alias", 1.7 if type(parent) is ast.Assign else 2, called(member(node, "copy"))
    if type(value) is tuple and len(value) == 2 and type(node) in (ast.Call, ast.Name):
        yield from (("pair", 2 - 0.3 * (type(node) is ast.Call), indexed(node, number(at))) for at in (0, 1))
    if type(parent) in (ast.BinOp, ast.AugAssign) and type(parent.op) is ast.Add:
        sides = (parent.left, parent.right) if type(parent) is ast.BinOp else (parent.target, parent.value)
        other = sides[sides[0] is node]
        beside = body.seen[node].variables.get(getattr(other, "id", ""), body.value(other))
        if kind_of(beside) == "list":
            yield "nesting", 1.6, (ast.Tuple if type(beside) is tuple else ast.List)([node], ast.Load())
        elif kind_of(beside) == "text" and kind != "text":
            yield "container", 1.8, called("str", node)
    if (
        name_of(getattr(parent, "func", parent)) == "exp"
        and kind in NUMERIC
        and type(node) is not ast.UnaryOp
    ):
        yield "sign", 1.6, ast.UnaryOp(ast.USub(), node)
    if kind == "bool" and type(node) not in (ast.Compare, ast.Constant):
        yield "condition", 2.2, ast.UnaryOp(ast.Not(), node)


def conversions(node: Any, body: Body) -> Iterator[Option]:
    """The same value in another shape or type, or a part of it."""
    value, kind, parent = body.value(node), body.kind(node), body.parents[node]
    is_whole = type(parent) in (ast.Return, ast.Assign, ast.AugAssign)
    if kind in ("module", "function", "unseen", "none") or type(node) in (ast.Slice, ast.Constant):
        return
    if type(node) is ast.Tuple and type(parent) is ast.Subscript:
        return
    if type(parent) is ast.Call and name_of(parent.func) in ("type", "isinstance"):
        return
    if kind == "array":
        if value.ndim > 1:
            if 1 in value.shape:
                yield "shape", 2.4, called(member(node, "ravel"))
        elif type(parent) is ast.BinOp or (is_whole and not body.shape_is_right):
            yield "broadcast", 2.4, indexed(node, _EVERYTHING, ast.Constant(None))
        if hasattr(value, "iloc"):
            for method in ("dropna", "reset_index", "sort_index", "drop_duplicates", "sort_values"):
                yield "missing call", 2.8, called(member(node, method))
            yield "missing call", 2.8, called(member(node, "fillna"), number(0))
        if (
            "argsort" in body.words and type(value) is np.ndarray and value.dtype.kind == "i"
        ):  # a permutation, in place of its inverse
            yield "index", 2.8, called("np.argsort", node)
        if value.size == 1 and is_whole:
            yield "shape", 2.6, called(member(node, "item"))
        if getattr(getattr(value, "dtype", None), "kind", "f") in "iub":
            yield "integers", 2.6, called(member(node, "astype"), variable("float"))
    # With the answer's shape right, an array is seldom the wrong size.
    may_shrink = kind != "array" or not body.shape_is_right
    if kind in ("array", "list", "dict", "set") and may_shrink:
        yield "whole for part", 2.8, called("len", node)
    if kind in ("array", "list", "text"):
        yield "reversed", 2.6 if is_whole else 3.2, indexed(node, _BACKWARDS)
        if type(node) not in (ast.List, ast.Tuple) and may_shrink:
            yield from (("whole for part", 2.8, indexed(node, number(index))) for index in (0, 1, -1))
            yield "slice", 3.2, indexed(node, ast.Slice(number(1), None, None))
            yield "slice", 3.2, indexed(node, ast.Slice(None, number(-1), None))
            for term in body.terms(node):
                if term.kind == "int" and term.cost <= 0:
                    yield "whole for part", 2.7 + term.cost, indexed(node, term.node)
                    yield "slice", 3.4 + term.cost, indexed(node, ast.Slice(None, term.node, None))
    if kind in ("list", "set", "dict", "object", "text"):
        for container in ("list", "tuple", "sorted", "set") if kind != "text" else ("list", "int", "float"):
            # To sort at the very end would hide any slip in a sort of the student's own.
            if container != type(value).__name__ and (container != "sorted" or _is_unordered(node, body)):
                yield "unsorted" if container == "sorted" else "container", 2.7, called(container, node)
    if kind == "list":
        yield "container", 2.7, called("np.array", node)
        yield "missing call", 3.2, called("sum", node)
        if is_whole:
            yield "container", 3, called(member(ast.Constant(""), "join"), node)
    elif kind == "dict":
        yield from (("container", 2.5, called(member(node, view))) for view in ("items", "values"))
    elif kind == "text":
        for method in ("lower", "upper", "strip", "split"):
            yield "missing call", 2.7, called(member(node, method))
    elif kind == "float" and (
        is_whole or (type(parent) in (ast.Subscript, ast.Call, ast.Slice) and not body.shape_is_right)
    ):
        yield from (("whole number", 3, called(name, node)) for name in ("int", "round"))
        for places in (1, 2, 3, 4) if type(parent) is ast.Return else ():
            yield "rounding", 3, called("round", node, number(places))
    elif kind == "int" and type(node) is ast.Name:
        for term in body.terms(node):
            if term.kind in ("list", "array", "text", "dict") and term.cost <= 0:
                yield "position for item", 2.8 + term.cost, indexed(term.node, node)
    if kind in NUMERIC and type(node) is not ast.UnaryOp and _heads_product(node, body):
        yield "sign", 2.6, ast.UnaryOp(ast.USub(), node)
    if kind == "int" and getattr(parent, "slice", None) is not node:
        yield from (("off by one", 2.4, moved) for moved in off_by_one(node))


def _is_unordered(node: ast.expr, body: Body) -> bool:
    """Whether it is an argument as it was given or a slice, or comes from a set or a dict."""
    is_slice = type(getattr(node, "slice", None)) is ast.Slice
    if type(body.parents[node]) is not ast.Return and (is_slice or name_of(node) in body.parameters):
        return True
    return any(body.kind(other) in ("set", "dict") for other in body.nodes)


def _of_iterable(node: ast.expr, kind: str) -> Iterator[Option]:
    if kind == "int":
        yield "not iterable", 1, called("range", node)
    elif kind in SIZED:
        yield "item for position", 1.6, called("range", called("len", node))
        yield "item for position", 1.8, called("enumerate", node)
        if type(node) is not ast.Call:
            yield "changed in loop", 1.8, called("list", node)


def additions(node: Any, body: Body) -> Iterator[Option]:
    """One more operation. Many lines could often take it, so the costs say where it would be written."""
    kind, parent = body.kind(node), body.parents[node]
    if isinstance(parent, ast.If | ast.While | ast.IfExp) and parent.test is node:
        yield from _of_test(node, body)
    if kind not in NUMERIC or _is_index(node, body) or type(parent) in (ast.Attribute, ast.keyword, ast.Expr):
        return
    if type(parent) is ast.Subscript or (type(parent) is ast.Call and name_of(parent.func) == "len"):
        return
    shape = getattr(body.value(node), "shape", ())
    terms = [fitted for term in body.terms(node) if term.kind in NUMERIC and (fitted := _fitted(term, shape))]
    written = [other for other in body.constants if type(other) in (int, float) and other > 2]
    # What a loop repeats, and a bare number, are seldom where a last step was meant to go.
    base = 3.2 + 0.3 * (body.loop_around(node) is not None) + 0.6 * is_number(node)
    base += 0.2 * (type(parent) is ast.Assign and type(node) is ast.Name)  # nor is a plain copy
    if type(parent) is ast.Assign:
        old = replaced(parent.targets[0], ctx=ast.Load())
        if body.loop_around(node) or type(old) is not ast.Name:
            yield from (("extreme", 3, called(name, old, node)) for name in ("max", "min"))
    if _heads_product(node, body):
        is_product = type(node) is ast.BinOp and type(node.op) in _PRODUCTS
        cost = base - (0.3 if _is_scaled(node, body) else 0.1 * is_product)
        for op in _PRODUCTS:
            yield "factor", cost, binary(node, op, 2)
            for term in terms:
                by_size = op is ast.Div and term.kind == "int"
                yield "factor", cost + 0.3 + term.cost - 0.3 * by_size, binary(node, op, term.node)
        for factor in dict.fromkeys([*written[:3], 100]) if not is_number(node) else ():
            yield from (("factor", cost + 0.8, binary(node, op, factor)) for op in _PRODUCTS)
        if not body.words.isdisjoint(("sin", "cos", "pi", "exp")):
            yield from (("factor", cost + 0.8, binary(node, op, called("np.pi").func)) for op in _PRODUCTS)
    if is_number(node):
        yield from [("root", base, called("np.sqrt", node))] if node.value > 1 else ()
        return
    if not (type(parent) is ast.BinOp and type(parent.op) in _SUMS):
        inside = 0.5 * (type(parent) is ast.BinOp)
        for term in terms:
            for op in _SUMS:
                yield "term", base + 0.2 + inside + term.cost, binary(node, op, term.node)
        if kind != "int":
            yield from (("term", base + 0.4 + inside, moved) for moved in off_by_one(node))
    yield "power", base, binary(node, ast.Pow, 2)
    yield "root", base, called("np.sqrt", node)
    yield "absolute", base, called("abs", node)
    yield "complement", base + 0.3, binary(1, ast.Sub, node)
    yield "inverse", base + 0.5, binary(1, ast.Div, node)
    if kind != "int":
        is_angle = not body.words.isdisjoint(("sin", "cos", "tan"))
        for name in ("exp", "log", *(("radians", "degrees") if is_angle else ())):
            yield "missing call", base + 0.5, called(f"np.{name}", node)
    yield "missing call", base + 0.7, called("np.maximum", node, number(0))
    if kind == "int" and type(node) is ast.BinOp and type(parent) is not ast.BinOp:
        sizes = [term.node for term in terms if term.kind == "int"]
        for size in (*sizes, *map(number, dict.fromkeys([*written[:2], 10, 26]))):
            yield "wraps round", base + 0.5, binary(node, ast.Mod, size)
    for name, parameters in body.helpers.items():
        if parameters == 1:
            yield "missing call", base - 0.2 - 0.4 * (not body.reads[name]), called(name, node)
    if kind == "array":
        for name in ("sum", "mean"):
            yield "reduction", base - 0.2, called(f"np.{name}", node)
            if body.value(node).ndim > 1:
                for axis in (0, 1):
                    yield "reduction", base + 0.2, called(f"np.{name}", node, axis=number(axis))
        if len(shape := body.value(node).shape) == 2 and shape[0] == shape[1]:
            yield "inverse", base, called(member(called("np.linalg").func, "inv"), node)


def _fitted(term: Operand, shape: tuple[int, ...]) -> Operand | None:
    """The term, if it can be combined with a value of this shape. It costs more if it would change that."""
    own: tuple[int, ...] = getattr(term.value, "shape", ())
    if own == shape[len(shape) - len(own) :] or (len(own) == len(shape) and own[-1] == 1):
        return term
    return term._replace(cost=term.cost + 0.6) if shape == own[len(own) - len(shape) :] else None


def _of_test(test: ast.expr, body: Body) -> Iterator[Option]:
    for outcome in (True, False):
        yield "condition", 4.2, ast.Constant(outcome)
    if type(test) in (ast.Name, ast.Attribute, ast.Call, ast.Subscript):
        yield "falsy", 2.9, ast.Compare(test, [ast.IsNot()], [ast.Constant(None)])
    elif type(test) is ast.UnaryOp:
        yield "falsy", 2.9, ast.Compare(test.operand, [ast.Is()], [ast.Constant(None)])
    terms = [term for term in body.terms(test) if term.cost <= 0]
    for term in terms:
        if term.kind in ("list", "text", "dict", "set"):
            yield "unguarded", 3.2, ast.BoolOp(ast.And(), [term.node, test])
            yield "unguarded", 3.3, ast.BoolOp(ast.Or(), [ast.UnaryOp(ast.Not(), term.node), test])
    for node in ast.walk(test):
        if type(node) is ast.Subscript and body.kind(node.slice) == "int":
            for within in (
                ast.Compare(node.slice, [ast.Lt()], [called("len", node.value)]),
                ast.Compare(node.slice, [ast.GtE()], [number(0)]),
            ):
                yield "unguarded", 3.2, ast.BoolOp(ast.And(), [within, test])


def _heads_product(node: ast.AST, body: Body) -> bool:
    """Whether a factor here differs from the same factor on the expression around it."""
    parent = body.parents[node]
    in_product = type(parent) is ast.BinOp and type(parent.op) in (*_PRODUCTS, ast.MatMult)
    return type(parent) is not ast.UnaryOp and not in_product


def _is_scaled(node: ast.AST, body: Body) -> bool:
    """Whether it is a product that already has a number or a size among its factors."""
    if type(node) is not ast.BinOp or type(node.op) not in _PRODUCTS:
        return False
    return any(
        is_number(side) or body.kind(side) == "int" or _is_scaled(side, body)
        for side in (node.left, node.right)
    )


def _is_index(node: ast.AST, body: Body) -> bool:
    parent = body.parents[node]
    return type(parent) is ast.Tuple and type(body.parents[parent]) is ast.Subscript
