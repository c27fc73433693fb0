"""Copies of the reference with one small change each, whose loops give up when they run too long."""

import ast
from collections.abc import Collection, Iterator
from typing import Any

from msgspec import Struct

from grader.authoring.verify.changes import changes
from grader.model.fingerprints import used_statements

_NO_FUSE = "_burn = None"
_BURN = ast.parse("_burn()").body[0]
# A default earns advice and no points, and the rest are not part of any answer.
_LEFT_ALONE = (ast.arguments, ast.Raise, ast.Assert, ast.JoinedStr, ast.pattern)
_FIELDS_LEFT_ALONE = ("annotation", "returns", "decorator_list")


class Mutant(Struct, frozen=True):
    exercise: str
    line: int
    before: str
    after: str
    source: str  # to be run through `fused`


def mutants_of(source: str, exercise: str, exercises: Collection[str]) -> list[Mutant]:
    """Of the exercise, and of the helpers and constants that it uses. Another exercise has its own."""
    tree = _with_burns(source)
    seen = {ast.unparse(tree)}
    found = []
    for statement in used_statements(tree.body, {exercise}):
        name = getattr(statement, "name", None)
        if name != exercise and name in exercises:
            continue
        for node, holder, key in list(_places(statement)):
            for change in changes(node):
                holder[key] = change
                mutated = ast.unparse(tree)
                holder[key] = node
                if mutated not in seen:
                    seen.add(mutated)
                    before, after = ast.unparse(node), ast.unparse(change)
                    found.append(Mutant(exercise, node.lineno, before, after, mutated))
    return sorted(found, key=lambda mutant: mutant.line)


def unchanged(source: str) -> str:
    """The reference in the same form as its mutants."""
    return ast.unparse(_with_burns(source))


def fused(source: str, seconds: float) -> str:
    """Raising is far cheaper than having the process killed and starting another."""
    fuse = f"from grader.authoring.verify.fuse import Fuse as _Fuse\n_burn = _Fuse({seconds}).burn"
    return source.replace(_NO_FUSE, fuse, 1)


def _with_burns(source: str) -> ast.Module:
    tree = ast.parse(source)
    futures = [at for at, node in enumerate(tree.body, 1) if getattr(node, "module", None) == "__future__"]
    tree.body.insert(max(futures, default=0), ast.parse(_NO_FUSE).body[0])
    for node in ast.walk(tree):
        if isinstance(node, ast.For | ast.While):
            node.body.insert(0, _BURN)
    return tree


def _places(parent: ast.AST) -> Iterator[tuple[ast.expr | ast.stmt, Any, int | str]]:
    """Each expression and statement inside, with the list or dict that holds it and its key there."""
    for field, value in ast.iter_fields(parent):
        holder: Any = value if isinstance(value, list) else vars(parent)
        for key in range(len(value)) if isinstance(value, list) else [field]:
            node = holder[key] if value else None
            left_alone = node is _BURN or isinstance(node, _LEFT_ALONE) or field in _FIELDS_LEFT_ALONE
            if isinstance(node, ast.AST) and not left_alone:
                if isinstance(node, ast.expr | ast.stmt):
                    yield node, holder, key
                yield from _places(node)
