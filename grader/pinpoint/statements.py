"""Changes to whole statements: what they assign or return, where they stand, and those that are missing."""

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from grader.pinpoint.changes import (
    Change,
    Edit,
    Option,
    binary,
    called,
    exchanged,
    indexed,
    is_number,
    member,
    number,
    replaced,
    swaps,
    variable,
)
from grader.pinpoint.flow import altered_by, assigned_by, names_in
from grader.pinpoint.sites import NUMBERS, SIZED, Body, kind_of, name_of

_LOOPS = (ast.For, ast.While)
_SIMPLE = (ast.Assign, ast.AugAssign, ast.Expr)
_MOST_MOVED = 5  # statements
_IN_PLACE = ("sort", "reverse", "append", "extend", "insert", "remove", "add", "update")


def statement_changes(node: Any, body: Body) -> Iterator[Change]:
    """The changes at one statement that ran."""
    for slip, cost, new in _rewritten(node, body):
        yield Change(cost, slip, node, ((node, new if type(new) is tuple else (new,)),))
    block = _block_of(node, body)
    at = block.index(node)
    if isinstance(node, ast.For | ast.While | ast.If):
        yield from _moved_out(node, body)
        yield from _moved_in(node, block[:at], block[at + 1 :])
    if isinstance(node, _SIMPLE):
        yield from _reordered(node, block, at)
        yield from _of_stragglers(node, block[:at])
    if isinstance(node, ast.If):
        yield from _of_branches(node, block[at + 1 :], body)


def _rewritten(node: Any, body: Body) -> Iterator[Option]:
    variables, in_loop = body.seen[node].variables, body.loop_around(node) is not None
    match node:
        case ast.Assign([ast.Tuple(targets) as target]):
            for swapped in swaps(targets):
                yield "order", 1.5, replaced(node, targets=[replaced(target, elts=swapped)])
        case ast.For(ast.Tuple(targets) as target):
            for swapped in swaps(targets):
                yield "order", 1.5, replaced(node, target=replaced(target, elts=swapped))
        case ast.Assign([target], value):
            yield from _of_assignment(node, target, value, body)
        case ast.AugAssign(target, op, value):
            yield "in place", 2, ast.Assign([target], ast.BinOp(_loaded(target), op, value))
            if type(op) is ast.Add:
                yield "operator", 2, replaced(node, op=ast.Mult())
                yield "order", 2.4, ast.Assign([target], ast.BinOp(value, op, _loaded(target)))
            if type(target) is ast.Name:
                yield from _other_targets(node, target, body)
                for term in (
                    body.terms(node) if kind_of(variables.get(target.id)) in ("array", "list") else ()
                ):
                    if term.kind == "int" and term.cost <= 0:
                        yield (
                            "whole for part",
                            2.4,
                            replaced(node, target=_stored(indexed(_loaded(target), term.node))),
                        )
            elif type(target) is ast.Subscript and body.kind(target.value) == "dict":
                start = called(member(target.value, "get"), target.slice, number(0))
                yield "missing key", 2.4, ast.Assign([target], ast.BinOp(start, op, value))
        case ast.Expr(ast.Call(ast.Name("print"), [*_, last])):
            yield "printed", 1, ast.Return(last)
        case ast.Expr(ast.Compare(ast.Name() | ast.Subscript() as target, [ast.Eq()], [value])):
            yield "compared", 1, ast.Assign([_stored(target)], value)
        case ast.Expr(value) if (
            body.kind(value) not in ("none", "unseen") and type(value) is not ast.Constant
        ):
            yield "no return", 1.2, ast.Return(value)
            for name in dict.fromkeys(part.id for part in ast.walk(value) if type(part) is ast.Name):
                if name in variables:
                    yield "discarded", 1.3, ast.Assign([_stored(variable(name))], value)
        case ast.Return(ast.Call(ast.Attribute(owner, method)) as call) if method in _IN_PLACE:
            yield "returns none", 1, (ast.Expr(call), ast.Return(owner))
        case ast.Expr(ast.Call(ast.Name(name)) as call) if name in body.namespace:
            yield "no return", 1.4, ast.Return(call)
        case ast.Return(None):
            yield from (("no return", 1.5 + cost, ast.Return(value)) for cost, value in _results(body))
        case ast.Raise(raised) if (
            raised and name_of(getattr(raised, "func", raised)) == "NotImplementedError"
        ):
            yield "stub", 0.5, ()
        case ast.Break():
            yield "leaves loop", 1.8, ast.Continue()
        case ast.Continue() | ast.Pass() if in_loop:
            yield "stays in loop", 2, ast.Break()
        case ast.If(test, inside, []) if not _jumps(inside):
            yield "once", 2.4, ast.While(test, inside, [])
    match node:
        case ast.Expr(
            ast.Call(ast.Attribute(ast.Attribute(ast.Name("self"), field) as held, "append"), [item])
        ):
            if field not in getattr(variables.get("self"), "__dict__", field):
                longer = binary(held, ast.Add, ast.List([item], ast.Load()))
                yield "class attribute", 1.5, ast.Assign([_stored(held)], longer)
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name) as items, "sort")) as call) if name in variables:
            ordered = replaced(call, func=variable("sorted"), args=[items])
            yield "in place", 2, ast.Assign([_stored(items)], ordered)
        case ast.Return() if in_loop:
            yield "early return", 2.4, ()


def _of_assignment(node: ast.Assign, target: Any, value: ast.expr, body: Body) -> Iterator[Option]:
    variables, in_loop = body.seen[node].variables, body.loop_around(node) is not None
    if type(target) is not ast.Name or target.id in variables:
        slip = "overwritten in loop" if in_loop else "overwritten"
        for op, cost in ((ast.Add, 1.0), (ast.Sub, 1.6), (ast.Mult, 1.6)):
            yield (
                slip,
                cost + 0.6 * (not in_loop) + 1.0 * (is_number(value) and op is not ast.Add),
                ast.AugAssign(target, op(), value),
            )
        if kind_of(variables.get(name_of(target))) == "list":
            yield slip, 1.8, ast.Expr(called(member(_loaded(target), "append"), value))
    if type(target) is not ast.Subscript and (type(target) is not ast.Name or target.id in variables):
        yield "extra statement", 2.3, ()
    if type(value) is ast.Call and name_of(value.func) in _IN_PLACE and body.kind(value) == "none":
        yield "returns none", 1, ast.Expr(value)
    if type(target) is ast.Name:
        if type(value) is ast.Name and value.id in variables:
            yield "backwards", 1.8, ast.Assign([_stored(value)], _loaded(target))
        if not body.reads[target.id] or type(value) in (ast.Name, ast.Subscript, ast.Constant):
            yield from _other_targets(node, target, body)
        if "self" in variables:
            yield "local", 1.8, replaced(node, targets=[_stored(member(variable("self"), target.id))])
    if type(target) is ast.Subscript and type(row := target.value) is ast.Subscript:
        yield (
            "order",
            1.5,
            replaced(node, targets=[_stored(indexed(indexed(row.value, target.slice), row.slice))]),
        )
    if type(target) is ast.Subscript and body.kind(target.value) == "list":
        yield "no such entry", 2.2, ast.Expr(called(member(target.value, "append"), value))


def _other_targets(node: ast.Assign | ast.AugAssign, target: ast.Name, body: Body) -> Iterator[Option]:
    kind = body.kind(node.value)
    for term in body.terms(node):
        if term.text != target.id and kind in (term.kind, "unseen") and term.cost <= 0:
            other = _stored(term.node)
            new = (
                replaced(node, targets=[other]) if type(node) is ast.Assign else replaced(node, target=other)
            )
            slip = "undefined" if kind == "unseen" and type(node) is ast.AugAssign else "target"
            yield slip, 3 if body.reads[target.id] else 1.8, new


def _moved_out(node: ast.For | ast.While | ast.If, body: Body) -> Iterator[Change]:
    is_loop = isinstance(node, _LOOPS)
    for inside in (node.body, node.orelse):
        for at, first in enumerate(inside):
            tail = inside[at:]
            if len(tail) <= _MOST_MOVED and (at or inside is node.orelse) and not _jumps(tail):
                slip = "early return" if type(first) is ast.Return else "inside loop"
                # What the other branch sets too was put in this one on purpose.
                is_paired = inside is node.orelse and any(
                    assigned_by(first) & assigned_by(one) for one in node.body
                )
                cost = 1.1 + 0.1 * len(tail) + 0.8 * is_paired
                yield _move(cost, slip if is_loop else "inside branch", tail, after=node)
            if is_loop and isinstance(first, _SIMPLE) and len(inside) > 1:
                resets = type(first) is ast.Assign and not names_in(first.value) & assigned_by(node)
                yield _move(
                    1.4 if resets else 2.8, "reset" if resets else "inside loop", [first], before=node
                )
                if len(tail) > 1:
                    yield _move(2.4, "inside loop", [first], after=node)
    if is_loop:
        # A return at the end of a branch or an inner loop, which should wait for this loop to end.
        last: Any = node.body[-1]
        while isinstance(last, ast.If | ast.For | ast.While):
            if last.orelse and type(last.body[-1]) is ast.Return:
                yield _move(2.2, "early return", last.body[-1:], after=node)
            last = (last.orelse or last.body)[-1]
            if type(last) is ast.Return:
                yield _move(1.4, "early return", [last], after=node)


def _moved_in(node: Any, earlier: Sequence[ast.stmt], later: Sequence[ast.stmt]) -> Iterator[Change]:
    is_loop = isinstance(node, _LOOPS)
    last, cost = node, 1.4
    while isinstance(last, ast.If | ast.For | ast.While):
        slip = "outside loop" if isinstance(last, _LOOPS) else "outside branch"
        last = last.body[-1]
        for count in range(1, min(len(later), _MOST_MOVED) + 1):
            if type(later[count - 1]) is ast.Return or _jumps(later[:count]):
                break
            yield _move(cost + 0.1 * count, slip, later[:count], after=last)
        cost += 0.5
    starts: list[ast.stmt] = []
    for statement in earlier[-_MOST_MOVED:] if is_loop else ():
        if type(statement) is ast.Assign:
            resets, stale = (
                assigned_by(statement) & assigned_by(node),
                names_in(statement.value) & assigned_by(node),
            )
            edits = ((node.body[0], (statement, node.body[0])),)
            # Where the loop works out the like of it already, that value should have been carried over.
            like = [one for one in node.body if _is_like(one, statement)]
            if stale and like:
                is_partial = assigned_by(like[0]) < assigned_by(statement)
                yield Change(1.7, "never updated", like[0] if is_partial else node.body[-1], edits)
            elif resets or stale:
                yield Change(1.7, "stale" if stale else "never reset", statement, edits)
                starts += [statement] * bool(resets)
    for pair in pairwise(starts):
        yield Change(2, "never reset", pair[0], ((node.body[0], (*pair, node.body[0])),))


def _is_like(statement: ast.stmt, other: ast.Assign) -> bool:
    """Whether it assigns the other's formula, or some of the other's variables but not all."""
    return type(statement) is ast.Assign and (
        ast.dump(statement.value) == ast.dump(other.value) or assigned_by(statement) < assigned_by(other)
    )


def _reordered(node: Any, block: Sequence[ast.stmt], at: int) -> Iterator[Change]:
    """Move a statement past others that use what it sets, or set what it uses."""
    sets, uses = assigned_by(node), names_in(node)
    later = [other for other in block[at + 1 :] if sets & names_in(other) or uses & assigned_by(other)]
    earlier = [other for other in block[:at] if sets & names_in(other)]
    # A variable's first assignment cannot wait until it has been used.
    updates = type(node) is not ast.Assign or sets & names_in(node.value) or earlier
    for other in dict.fromkeys([*later[:2], *later[-1:]]) if updates else later[:1]:
        if not isinstance(other, ast.Return | ast.Break | ast.Continue) and (
            updates or uses & assigned_by(other)
        ):
            yield _move(2.3 if updates else 2.6, "too early", [node], after=other)
    for other in dict.fromkeys([*earlier[-1:], *earlier[:1]]):
        yield _move(2.5, "too late", [node], before=other)
    match block[at : at + 2]:
        case [ast.Assign([first], one), ast.Assign([second], two) as following] if sets & names_in(two):
            both = ast.Assign([ast.Tuple([first, second], ast.Store())], ast.Tuple([one, two], ast.Load()))
            yield Change(1.9, "old value", node, ((node, (both,)), (following, ())))


def _of_stragglers(node: ast.stmt, earlier: Sequence[ast.stmt]) -> Iterator[Change]:
    """A statement that was meant as part of an earlier one."""
    match earlier, node:
        case [*_, ast.Assign() | ast.AugAssign() as above], ast.Expr(ast.UnaryOp() | ast.BinOp() as rest):
            joined = replaced(above, value=binary(above.value, ast.Add, rest))
            yield Change(1, "line break", node, ((above, (joined,)), (node, ())))
    for loop in (inner for statement in earlier for inner in (statement, *getattr(statement, "body", ()))):
        if type(loop) is ast.For and names_in(loop.target) & names_in(node):
            yield Change(2, "outside loop", node, ((node, (replaced(loop, body=[node], orelse=[]),)),))


def _of_branches(node: ast.If, later: Sequence[ast.stmt], body: Body) -> Iterator[Change]:
    match node.orelse, later:
        case [ast.If() as second], _:
            yield Change(2.2, "branches", second, ((node, (replaced(node, orelse=[]), second)),))
            first = replaced(node, orelse=second.orelse)
            yield Change(2.3, "branch order", node, ((node, (replaced(second, orelse=[first]),)),))
        case [], [ast.If() as second, *_]:
            yield Change(2.2, "branches", second, ((node, (replaced(node, orelse=[second]),)), (second, ())))
        case [], [ast.Assign() | ast.AugAssign() | ast.Expr() as second, *_]:
            yield Change(2.5, "branches", second, ((node, (replaced(node, orelse=[second]),)), (second, ())))
        case [_, *_], _:
            yield Change(
                2, "condition", node, ((node, (replaced(node, body=node.orelse, orelse=node.body),)),)
            )
    last = node.body[-1]
    if body.loop_around(node) and isinstance(last, _SIMPLE):
        yield Change(2.5, "stays in loop", last, ((last, (last, ast.Break())),))


def missing_statements(body: Body) -> Iterator[Change]:
    """A return at the end, an early return for the smallest input, or a copy of an argument."""
    tree = body.tree
    if not isinstance(tree, ast.FunctionDef) or not body.nodes:
        return
    first, last = tree.body[0], tree.body[-1]
    steps = [
        node
        for node in tree.body
        if type(getattr(node, "value", None)) is not ast.Constant or type(node) is not ast.Expr
    ]
    if steps and type(last) is not ast.Return:
        returns = any(type(node) is ast.Return for node in body.parents)
        for cost, value in _results(body):
            edit: Edit = last, (last, ast.Return(value))
            if type(last) is ast.Raise:
                yield Change(1 + cost, "stub without return", last, ((last, (ast.Return(value),)),))
            else:
                yield Change(1 + cost, "falls off" if returns else "no return", _last_in(steps[-1]), (edit,))
    if first not in body.seen:
        return
    # The line at which the run ended, by raising or returning.
    ended = next(node for node in reversed(body.seen.keys()) if node in body.parents)  # type: ignore[call-overload]
    for name in body.parameters:
        given: Any = body.seen[first].variables.get(name)
        kind = kind_of(given)
        size: Any = len(given) if kind in SIZED else given if kind in NUMBERS else None
        if size in (0, 1):
            measured = called("len", variable(name)) if kind in SIZED else variable(name)
            attempt = next((node for node in steps if _tests_emptiness(node, name)), None)
            test = ast.Compare(measured, [ast.Eq()], [number(int(size))])
            for result in (*_plain_results(), variable(name)):
                guard = ast.If(test, [ast.Return(result)], [])
                yield Change(3 + size / 2, "smallest input", attempt or ended, ((first, (guard, first)),))
        if kind in ("list", "array", "dict") and name != "self":
            copied = ast.Assign([_stored(variable(name))], called(member(variable(name), "copy")))
            changer = next(
                (
                    node
                    for node in body.nodes
                    if type(node) in (*_SIMPLE, ast.Delete) and name in altered_by(node)
                ),
                None,
            )
            if changer:
                yield Change(2.4, "in place", changer, ((first, (copied, first)),))


def _tests_emptiness(statement: ast.stmt, name: str) -> bool:
    """Whether it is the student's own attempt at the case in which this argument is empty."""
    match statement:
        case ast.If(
            ast.Compare(left, [ast.Eq() | ast.Is()], [ast.List([]) | ast.Tuple([]) | ast.Constant(None | "")])
        ):
            return name_of(left) == name
    return False


def missing_steps(node: Any, body: Body) -> Iterator[Change]:
    """At one statement that ran: a test before it, an update after it, or a step once more after a loop."""
    loop, block = body.loop_around(node), _block_of(node, body)
    if loop and isinstance(node, (*_SIMPLE, ast.If, *_LOOPS)) and node is block[-1]:
        yield from _missing_updates(loop, node, body)
    if isinstance(node, _SIMPLE):
        yield from _missing_tests(node, body)
        yield from _mirrored(node, loop)
    if isinstance(node, _LOOPS):
        following = block[min(block.index(node) + 1, len(block) - 1)]
        inner: Any
        for inner in ast.walk(node):
            is_step = isinstance(inner, ast.Expr | ast.AugAssign | ast.If) and not _jumps([inner])
            if is_step and type(body.parents.get(inner)) is ast.If:
                yield Change(3, "last group", following, ((node, (node, inner)),))


def _missing_tests(node: Any, body: Body) -> Iterator[Change]:
    """Run it only if an earlier test held, or if a number in it is not 0."""
    if not body.shape_is_right:  # a NaN, or an exception
        names = {
            part.id: part for part in ast.walk(node) if type(part) is ast.Name and body.is_ever_zero(part)
        }
        for name in names:
            yield Change(3, "zero", node, ((node, (ast.If(variable(name), [replaced(node)], []),)),))
    for term in body.terms(node) if type(node) is not ast.Assign else ():
        if term.kind == "bool":
            yield Change(3.3, "unconditional", node, ((node, (ast.If(term.node, [replaced(node)], []),)),))


def _mirrored(node: ast.stmt, loop: ast.stmt | None) -> Iterator[Change]:
    """The statement once more, with the two variables of its loop in each other's places."""
    match getattr(loop, "target", None):
        case ast.Tuple([ast.Name(one), ast.Name(other), *_]) if {one, other} <= names_in(node):
            yield Change(3.2, "one way", node, ((node, (node, exchanged(node, one, other))),))


def _missing_updates(loop: ast.For | ast.While, end: ast.stmt, body: Body) -> Iterator[Change]:
    terms = [term for term in body.terms(end) if term.cost <= 0]
    used, assigned = names_in(loop), assigned_by(loop)
    for stuck in terms:
        if (
            stuck.text in used
            and stuck.text not in assigned
            and (body.stores[stuck.text] or type(loop) is ast.While)
        ):
            target = _stored(stuck.node)
            updates: list[ast.stmt] = []
            if stuck.kind in NUMBERS:
                amounts = [number(1), number(-1), *(term.node for term in terms if term.kind in NUMBERS)]
                updates += [ast.AugAssign(target, ast.Add(), amount) for amount in amounts]
            updates += [
                ast.Assign([target], term.node)
                for term in terms
                if term.text in assigned and stuck.kind in (term.kind, "none")
            ]
            yield from (
                Change(3.4, "never updated", _last_in(end), ((end, (end, update)),)) for update in updates
            )


def _last_in(statement: Any) -> ast.stmt:
    """The statement that is written last in this one, or itself."""
    while inside := getattr(statement, "orelse", None) or getattr(statement, "body", None):
        statement = inside[-1]
    return statement  # type: ignore[no-any-return]


def _results(body: Body) -> Iterator[tuple[float, ast.expr]]:
    """What a function might have been meant to return, each with a cost."""
    names = list(dict.fromkeys([*body.parameters, *body.stores]))
    unused = [variable(name) for name in body.stores if not body.reads[name]]
    yield from ((0.0, variable(name)) for name in names)
    yield from ((0.3, called("len", variable(name))) for name in body.parameters)
    yield from ((0.3, value) for value in _plain_results())
    if "self" in names:
        fields = [
            node for node in body.parents if type(node) is ast.Attribute and name_of(node.value) == "self"
        ]
        yield from ((0.2, member(variable("self"), name)) for name in dict.fromkeys(map(name_of, fields)))
    updated = [variable(name_of(node.target)) for node in body.nodes if type(node) is ast.AugAssign]
    last = list({node.id: node for node in (*updated, *unused) if node.id}.values())[-3:]
    for one in last:
        for other in last:
            if one is not other:
                yield 0.8, ast.Tuple([one, other], ast.Load())
                yield 1.0, binary(one, ast.Add, other)


def _plain_results() -> list[ast.expr]:
    constants: list[Any] = [0, 1, True, False, None, ""]
    empty: list[ast.expr] = [ast.List([], ast.Load()), ast.Dict([], [])]
    return [*map(ast.Constant, constants), number(-1), *empty]


def _move(
    cost: float, slip: str, statements: Sequence[ast.stmt], before: Any = None, after: Any = None
) -> Change:
    arrival = (before, (*statements, before)) if before else (after, (after, *statements))
    return Change(cost, slip, statements[0], (arrival, *((statement, ()) for statement in statements)))


def _block_of(node: ast.stmt, body: Body) -> list[ast.stmt]:
    parent = body.parents[node]
    blocks = (getattr(parent, field, []) for field in ("body", "orelse", "finalbody"))
    return next(block for block in blocks if node in block)


def _jumps(statements: Sequence[ast.AST]) -> bool:
    """Whether they hold something that would not compile, or not mean the same, in another loop."""
    return any(
        isinstance(node, ast.Break | ast.Continue | ast.Global | ast.Nonlocal)
        or (
            not isinstance(node, _LOOPS)
            and _jumps([*getattr(node, "body", ()), *getattr(node, "orelse", ())])
        )
        or _jumps(
            [*getattr(node, "handlers", ()), *getattr(node, "cases", ()), *getattr(node, "finalbody", ())]
        )
        for node in statements
    )


def _loaded(target: Any) -> Any:
    return replaced(target, ctx=ast.Load())


def _stored(target: Any) -> Any:
    return replaced(target, ctx=ast.Store())
