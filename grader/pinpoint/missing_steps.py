"""Changes that supply a step which the code leaves out: an update in a loop, a test, a copy or a repeat."""

import ast
from collections.abc import Iterator
from typing import Any

from grader.pinpoint.changes import Change, applied, called, member, number, replaced, variable
from grader.pinpoint.sites import NUMBERS, Body, name_of
from grader.pinpoint.statements import LOOPS, SIMPLE, as_target, assigned_by, block_of, jumps, names_in


def missing_steps(node: Any, body: Body) -> Iterator[Change]:
    """The steps that may be missing at one statement that ran."""
    loop = body.loop_around(node)
    if loop and isinstance(node, (*SIMPLE, ast.If, *LOOPS)) and node is block_of(node, body)[-1]:
        yield from _missing_updates(loop, node, body)
    if isinstance(node, LOOPS):
        yield from _of_loop(node, body)
    elif isinstance(node, SIMPLE):
        yield from _missing_tests(node, body)
        if loop:
            yield from _old_values(loop, node, body)
            yield from _mirrored(loop, node)


def _of_loop(node: ast.For | ast.While, body: Body) -> Iterator[Change]:
    """One of its steps once more after it, the whole of it again, or an inner loop on the outside."""
    block = block_of(node, body)
    following = block[min(block.index(node) + 1, len(block) - 1)]
    for inner in ast.walk(node):
        if isinstance(inner, ast.Expr | ast.AugAssign) and type(body.parents.get(inner)) is ast.If:
            yield Change(3, "last group", following, ((node, (node, inner)),))
    if type(node) is not ast.For or body.loop_around(node) or jumps(node.body):
        return
    nest = [node]
    while len(nest[-1].body) == 1 and type(deeper := nest[-1].body[0]) is ast.For:
        nest.append(deeper)
        inside = deeper.body
        for outer in reversed([deeper, *nest[:-1]]):
            inside = [replaced(outer, body=inside)]
        yield Change(3, "loop order", deeper, ((node, tuple(inside)),))
    for term in body.terms(node) if len(nest) == 1 else ():
        if term.kind == "int" and term.text in body.parameters:
            again = replaced(node, target=as_target(variable("_")), iter=called("range", term.node))
            yield Change(4, "once", node, ((node, (replaced(again, body=[replaced(node)]),)),))


def _missing_tests(node: Any, body: Body) -> Iterator[Change]:
    """Run it only if an earlier test held, no divisor or logarithm meets 0, or no index is negative."""
    variables = body.seen[node].variables
    if type(node) is ast.Assign and any(name_of(one) not in ("", *variables) for one in node.targets):
        return  # later lines need the variable
    tests = [("unconditional", term.node) for term in body.terms(node) if term.kind == "bool"]
    sign: type[ast.cmpop]
    for part in ast.walk(node):
        match part:
            case ast.Call(function, [risky]) if name_of(function).startswith("log"):
                slip, sign = "zero", ast.NotEq
            case ast.BinOp(_, ast.Div() | ast.FloorDiv() | ast.Mod(), risky) if names_in(risky):
                slip, sign = "zero", ast.NotEq
            case ast.Subscript(_, ast.BinOp(_, ast.Sub()) as risky):
                slip, sign = "negative index", ast.GtE
            case _:
                continue
        if body.kind(risky) in NUMBERS:
            tests.append((slip, ast.Compare(risky, [sign()], [number(0)])))
    for slip, test in tests:
        yield Change(3.3, slip, node, ((node, (ast.If(test, [replaced(node)], []),)),))


def _old_values(loop: ast.For | ast.While, node: Any, body: Body) -> Iterator[Change]:
    """Keep what the statement overwrites: in a variable that the loop never updates, or in a copy."""
    match node:
        case ast.Assign([ast.Name(name)], value) if name in body.seen[node].variables:
            fixed = names_in(loop) - assigned_by(loop)
            for term in body.terms(node):
                if term.text in fixed and term.kind == body.kind(value):
                    kept = ast.Assign([as_target(term.node)], variable(name))
                    yield Change(3.5, "never updated", node, ((node, (kept, node)),))
        case ast.Assign([ast.Subscript(ast.Name(name))], value) | ast.AugAssign(
            ast.Subscript(ast.Name(name)), _, value
        ):
            reads = [part for part in ast.walk(value) if type(part) is ast.Name and part.id == name]
            if reads and (old := f"{name}_before") not in body.words:
                copied = ast.Assign([as_target(variable(old))], called(member(variable(name), "copy")))
                new = replaced(applied(value, dict.fromkeys(reads, variable(old))))
                yield Change(3, "new for old", node, ((value, new), (loop, (copied, loop))))


def _mirrored(loop: ast.For | ast.While, node: ast.stmt) -> Iterator[Change]:
    """The statement once more, with the two variables of its loop in each other's places."""
    match getattr(loop, "target", None):
        case ast.Tuple([ast.Name(one), ast.Name(other), *_]) if {one, other} <= names_in(node):
            exchange = {one: other, other: one}
            edits = {
                part: replaced(part, id=exchange[part.id])
                for part in ast.walk(node)
                if type(part) is ast.Name and part.id in exchange
            }
            yield Change(3.2, "one way", node, ((node, (node, replaced(applied(node, edits)))),))


def _missing_updates(loop: ast.For | ast.While, end: ast.stmt, body: Body) -> Iterator[Change]:
    terms = [term for term in body.terms(end) if term.cost <= 0]
    used, assigned = names_in(loop), assigned_by(loop)
    for stuck in terms:
        if (
            stuck.text in used
            and stuck.text not in assigned
            and (body.stores[stuck.text] or type(loop) is ast.While)
        ):
            target = as_target(stuck.node)
            updates: list[ast.stmt] = []
            if stuck.kind in NUMBERS:
                amounts = [number(1), number(-1), *(term.node for term in terms if term.kind in NUMBERS)]
                updates += [ast.AugAssign(target, ast.Add(), amount) for amount in amounts]
            updates += [
                ast.Assign([target], term.node)
                for term in terms
                if term.text in assigned and stuck.kind in (term.kind, "none")
            ]
            yield from (Change(3.4, "never updated", end, ((end, (end, update)),)) for update in updates)
