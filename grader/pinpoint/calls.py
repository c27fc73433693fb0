"""Changes to a call: another function, other arguments or options, or no call at all."""

import ast
import builtins
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from grader.pinpoint.changes import (
    SIMILAR,
    Option,
    binary,
    called,
    indexed,
    is_number,
    member,
    number,
    off_by_one,
    put,
    replaced,
    variable,
)
from grader.pinpoint.guards import is_copy
from grader.pinpoint.program import is_outside
from grader.pinpoint.sites import SIZED, Body, name_of

# Functions and methods that are taken for one another.
_FAMILIES = [
    family.split()
    for family in (
        "sum mean max min prod cumsum len",
        "max argmax maximum",
        "min argmin minimum",
        "log log2 log10 exp",
        "sin cos tan tanh",
        "inv pinv det",
        "fft rfft ifft irfft",
        "fftfreq rfftfreq",
        "idxmax idxmin max min",
        "head tail",
        "nlargest nsmallest",
        "isna notna",
        "dropna fillna",
        "agg transform",
        "real imag abs angle",
        "arctan arctan2 arcsin arccos",
        "atan atan2 asin acos",
        "radians degrees",
        "deg2rad rad2deg",
        "int float round floor ceil abs",
        "dot outer multiply matmul",
        "zeros ones eye empty",
        "zeros_like ones_like empty_like copy",
        "arange linspace",
        "convolve correlate",
        "hanning hamming blackman",
        "stdev pstdev variance pvariance",
        "mean nanmean",
        "sum nansum count size nunique",
        "append extend add update",
        "remove pop discard",
        "pop popleft",
        "append appendleft",
        "keys values items",
        "sort reverse",
        "sorted reversed list set tuple",
        "lower upper",
        "strip lstrip rstrip",
        "find rfind index count",
        "isalpha isalnum isdigit islower isupper",
        "startswith endswith",
        "bisect_left bisect_right",
    )
]
_REDUCTIONS = "sum mean max min amax amin std var prod argmax argmin norm median any all average nanmean"
_ALONG_AN_AXIS = "cumsum sort argsort diff concatenate stack append flip roll"
_OPTIONS: dict[str, list[dict[str, Any]]] = {
    "std": [{"ddof": 1}, {"ddof": 0}],
    "var": [{"ddof": 1}, {"ddof": 0}],
    "cov": [{"rowvar": False}, {"ddof": 0}],
    "corrcoef": [{"rowvar": False}],
    "sort": [{"reverse": True}],
    "sorted": [{"reverse": True}],
    "sort_values": [{"ascending": False}],
    "merge": [{"how": "left"}, {"how": "outer"}],
    "value_counts": [{"normalize": True}],
    "groupby": [{"as_index": False}, {"dropna": False}],
    "reset_index": [{"drop": True}],
    "searchsorted": [{"side": "right"}],
    "convolve": [{"mode": "same"}, {"mode": "valid"}],
    "norm": [{"ord": 1}],
    "linspace": [{"endpoint": False}],
    "enumerate": [{"start": 1}],
    "triu": [{"k": 1}],
    "tril": [{"k": -1}],
}


def call_changes(node: ast.Call, body: Body) -> Iterator[Option]:
    function, arguments, name = node.func, node.args, name_of(node.func)
    if ast.Starred in map(type, arguments):
        return
    owner = getattr(function, "value", None)
    is_method = type(function) is ast.Attribute and body.kind(function.value) != "module"
    subject = owner if is_method else arguments[0] if arguments else None
    callee = body.kind(function)
    if callee not in ("function", "unseen"):
        if not arguments:
            yield "call", 1, function
        elif callee in SIZED:
            yield "call", 1, indexed(function, *arguments)
        if len(arguments) == 1:
            yield "missing times", 1, binary(function, ast.Mult, arguments[0])
        if type(function) is ast.Name and is_numpys(name):
            yield "shadowed", 1, replaced(node, func=called(f"np.{name}").func)
        return
    yield from _other_functions(node, body)
    yield from _other_options(node, body.value(subject) if subject else None)
    if len(arguments) == 1 and type(inner := arguments[0]) is ast.BinOp:
        # The operation belongs outside the call.
        yield "brackets", 1.5, replaced(inner, left=replaced(node, args=[inner.left]))
        yield "brackets", 1.7, replaced(inner, right=replaced(node, args=[inner.right]))
    if len(arguments) == 1 and type(inner := arguments[0]) is ast.Call and len(inner.args) == 1:
        yield "brackets", 1.8, replaced(inner, args=[replaced(node, args=inner.args)])
    if len(arguments) > 1:
        for at in range(len(arguments)):
            yield "arguments", 2.2, replaced(node, args=[*arguments[:at], *arguments[at + 1 :]])
        yield "extra call", 2.4, arguments[1]
        if body.kind(node) == "unseen":
            yield "brackets", 1.5, replaced(node, args=[ast.Tuple(arguments, ast.Load())])
    if len(arguments) > 2:
        yield "order", 2.2, replaced(node, args=[arguments[2], arguments[1], arguments[0], *arguments[3:]])
    if is_method and owner:
        if arguments:
            yield "extra call", 2.2, owner
        if name == "reshape":
            yield "transpose", 2, member(owner, "T")
        elif name == "dot" and arguments:
            yield "product", 1.7, binary(owner, ast.Mult, arguments[0])
            yield "order", 1.7, called("np.dot", arguments[0], owner)
        elif name == "pop" and not arguments:
            yield "index", 1.8, replaced(node, args=[number(0)])
        elif name == "append":
            yield "order", 2.4, called(member(owner, "insert"), number(0), *arguments)
        elif name == "insert" and len(arguments) == 2:
            yield "order", 2.4, called(member(owner, "append"), arguments[1])
        elif name == "sort":
            yield "returns none", 1.1, replaced(node, func=variable("sorted"), args=[owner])
    if name == "range" and arguments:
        yield from _of_range(node, body)
    elif name in body.helpers or body.kind(node) == "unseen" or name in ("round", "split", "get"):
        for term in body.terms(node):
            for at in {0, len(arguments)}:
                yield (
                    "arguments",
                    2.6 + term.cost,
                    replaced(node, args=[*arguments[:at], term.node, *arguments[at:]]),
                )
    if name == "fromkeys" and len(arguments) == 2 and body.kind(arguments[1]) in SIZED:
        each = ast.comprehension(ast.Name("key", ast.Store()), arguments[0], [], 0)
        yield "alias", 1, ast.DictComp(variable("key"), arguments[1], [each])
    if name == "set" and len(arguments) == 1:
        yield "set order", 2, called(member(variable("dict"), "fromkeys"), *arguments)


def _of_range(node: ast.Call, body: Body) -> Iterator[Option]:
    arguments = node.args
    if len(arguments) > 1:
        for start in off_by_one(arguments[0]) if not is_number(arguments[0]) else ():
            yield "range", 1.5, replaced(node, args=put(arguments, 0, start))
        if not is_number(arguments[0]):
            yield "range", 2, replaced(node, args=put(arguments, 0, number(0)))
        for stop in off_by_one(arguments[1]):
            for start in off_by_one(arguments[0]):
                yield "range", 2.4, replaced(node, args=[start, stop, *arguments[2:]])
    else:
        yield "range", 2, replaced(node, args=[number(1), binary(arguments[0], ast.Add, 1)])
        for term in body.terms(node):
            if term.kind == "int":
                for start in (term.node, binary(term.node, ast.Add, 1)):
                    yield "range", 2.8 + term.cost, replaced(node, args=[start, *arguments])
    if len(arguments) == 2:
        yield from (("range", 2.2, replaced(node, args=[*arguments, number(step)])) for step in (-1, 2))
    match arguments:
        case [ast.Call(ast.Name("len"), [items])] | [_, ast.Call(ast.Name("len"), [items])]:
            yield "position for item", 1.8, items


def _other_functions(node: ast.Call, body: Body) -> Iterator[Option]:
    function, name = node.func, name_of(node.func)
    owner = body.value(function.value) if type(function) is ast.Attribute else builtins
    if is_copy(body.value(function)):
        for other, parameters in body.helpers.items():
            if other != name and parameters == body.helpers.get(name):
                yield "function", 2, replaced(node, func=variable(other))
        return
    if owner is math or owner is builtins:
        for same in (name, f"{name}imum", "power" if name == "pow" else ""):
            if is_numpys(same) and "array" in map(body.kind, node.args):
                yield "one number", 1, replaced(node, func=called(f"np.{same}").func)
    others = [other for family in _FAMILIES if name in family for other in family]
    others = [
        other for other in dict.fromkeys(others) if other != name and other not in SIMILAR.get(name, ())
    ]
    slip = "function"
    if body.kind(function) == "unseen":
        slip, others = "spelling", [*others, *spellings(name, owner)]
    for other in others:
        if hasattr(owner, other):
            new = replaced(function, attr=other) if type(function) is ast.Attribute else variable(other)
            yield slip, 2, replaced(node, func=new)


def _other_options(node: ast.Call, subject: Any) -> Iterator[Option]:
    name = name_of(node.func)
    options: list[tuple[str, float, dict[str, Any]]] = [
        ("option", 1.7, one) for one in _OPTIONS.get(name, ())
    ]
    reduces = name in _REDUCTIONS.split()
    if (reduces or name in _ALONG_AN_AXIS.split()) and (
        getattr(subject, "ndim", 0) > 1 or type(subject) in (list, tuple)
    ):
        options += [("axis", 1.5, {"axis": axis}) for axis in (0, 1)]
        if reduces:
            options.append(("broadcast", 1.5, {"keepdims": True}))
            options += [("axis", 2.2, {"axis": axis, "keepdims": True}) for axis in (0, 1)]
    if name.endswith("_like") or name in ("array", "zeros", "full", "asarray", "empty", "ones"):
        options.append(("integers", 1.6, {"dtype": variable("float")}))
    for slip, cost, option in options:
        keywords = [keyword for keyword in node.keywords if keyword.arg not in option]
        for key, value in option.items():
            keywords.append(ast.keyword(key, value if isinstance(value, ast.expr) else ast.Constant(value)))
        yield slip, cost, replaced(node, keywords=keywords)
    if name in ("sort", "sorted", "max", "min") and type(subject) in (list, tuple) and subject:
        item = ast.arguments([], [ast.arg("item")], None, [], [], None, [])
        keys: list[ast.expr] = [variable("len")] if type(subject[0]) in (list, tuple, str) else []
        if type(subject[0]) in (list, tuple):
            keys += [ast.Lambda(item, indexed(variable("item"), number(index))) for index in (0, 1)]
        others = [keyword for keyword in node.keywords if keyword.arg != "key"]
        for by in keys:
            yield "option", 2.4, replaced(node, keywords=[*others, ast.keyword("key", by)])


def is_numpys(name: str) -> bool:
    """Whether NumPy has a calculation or a constant of this name. It also has `test`, `info` and `save`."""
    known = name in ("pi", "e", "inf", "array", "dot", "outer", "zeros", "ones", "arange", "round", "sort")
    return known or (name in _REDUCTIONS.split() and name in vars(np)) or type(vars(np).get(name)) is np.ufunc


def spellings(name: str, owner: Any) -> list[str]:
    """The attributes of `owner` that this name may be a misspelling of."""
    import difflib

    return difflib.get_close_matches(
        name, [other for other in dir(owner) if other[:1] == name[:1] and not is_outside(other)]
    )
