"""Mutants: copies of the reference with one change each, which the checks should catch.

Most have one small slip. A *shortcut* is right on small inputs only: it caps a loop, stops it early, or looks
at only the start of its arguments.
"""

import ast
from collections.abc import Collection, Iterator, Mapping
from copy import copy
from typing import Any

from msgspec import Struct

from grader.model.fingerprints import used_statements
from grader.model.names import names_in, path_of, short_name, split_name
from grader.pinpoint.changes import basic_changes

MOST_ITEMS, MOST_PASSES, MOST_STEPS = 4, 6, 100
_LEAST_CHANGE = 1e-3

_NO_GUARD = "_guard = None"
_GUARD = ast.parse("_guard()").body[0]
# A default earns advice and no points, and the rest are not part of any answer.
_LEFT_ALONE = (ast.arguments, ast.Raise, ast.Assert, ast.JoinedStr, ast.pattern)
_FIELDS_LEFT_ALONE = ("annotation", "returns", "decorator_list")


class Mutant(Struct, frozen=True):
    """One changed copy of the file that holds an exercise."""

    exercise: str
    line: int
    change: str  # in words, to follow "with"
    source: str  # to be run through `guarded`
    is_shortcut: bool = False
    path: str = ""  # of the module that was changed; "" for the script


def mutants_of(sources: Mapping[str, str], exercise: str, exercises: Collection[str]) -> list[Mutant]:
    """Of the exercise, and of the helpers and constants that it uses. Another exercise has its own.

    `sources` are the reference's files by path. Only the one that holds the exercise is changed.
    """
    path = path_of(exercise, sources)
    tree = _with_guards(sources[path])
    seen = {ast.unparse(tree)}
    found = []
    for statement, body, is_exercise in _own_code(tree, short_name(exercise), names_in(path, exercises)):
        parameters = {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
        places: list[Any] = [(statement, body, body.index(statement))] if is_exercise else []
        for node, holder, key in [*places, *places_in(statement)]:
            options = [(changed, None) for _, _, changed in basic_changes(node)]
            for changed, words in [*options, *_shortcuts(node, parameters, is_exercise=node is statement)]:
                holder[key] = changed
                mutated = ast.unparse(tree)
                holder[key] = node
                if mutated not in seen:
                    seen.add(mutated)
                    change = words or f"`{ast.unparse(node)}` changed to `{ast.unparse(changed)}`"
                    found.append(Mutant(exercise, node.lineno, change, mutated, words is not None, path))
    return sorted(found, key=lambda mutant: mutant.line)


def _own_code(
    tree: ast.Module, exercise: str, exercises: Collection[str]
) -> Iterator[tuple[ast.stmt, list[ast.stmt], bool]]:
    """Each statement to change, the list that holds it, and whether it is the exercise itself."""
    _, definition, method = split_name(exercise)
    others = {split_name(name).definition for name in exercises} - {definition}
    for statement in used_statements(tree.body, {definition}):
        name = getattr(statement, "name", None)
        if name == definition and method and isinstance(statement, ast.ClassDef):
            members = statement.body
            yield from ((one, members, True) for one in members if getattr(one, "name", None) == method)
        elif name not in others:
            yield statement, tree.body, name == definition


def unchanged(source: str) -> str:
    """The reference in the same form as its mutants."""
    return ast.unparse(_with_guards(source))


def guarded(source: str, seconds: float) -> str:
    """A mutant that can be run. Its loops give up after this long."""
    preamble = (
        "from grader.authoring.verify import runtime as _runtime\n_guard = "
        f"_runtime.LoopGuard({seconds}).check"
    )
    return source.replace(_NO_GUARD, preamble, 1)


def _shortcuts(node: ast.AST, parameters: Collection[str], *, is_exercise: bool) -> Iterator[tuple[Any, str]]:
    """Each shortcut that can be taken at this node, with its words."""

    def parsed(text: str) -> ast.expr:
        return ast.parse(text, mode="eval").body

    def capped(items: ast.expr, most: int) -> ast.expr:
        return parsed(f"_runtime.capped(({ast.unparse(items)}), {most})")

    changed: Any = copy(node)
    if isinstance(node, ast.FunctionDef) and is_exercise:
        cuts = "\n".join(f"{one.arg} = _runtime.cut({one.arg}, {MOST_ITEMS})" for one in node.args.args)
        changed.body = [*ast.parse(cuts).body, *node.body]
        yield changed, f"only the first {MOST_ITEMS} items of each argument"
    elif isinstance(node, ast.For):
        counts_steps = _counts_steps(node, parameters)
        most = MOST_STEPS if counts_steps else MOST_PASSES
        changed.iter = capped(node.iter, most)
        yield changed, f"this loop cut off after {most} passes"
        if counts_steps:
            assigned = {one.id for one in _names_in_body(node) if isinstance(one.ctx, ast.Store)}
            state = f"lambda: [{', '.join(sorted(assigned))}]"
            changed = copy(node)
            changed.iter = parsed(
                f"_runtime.until_settled({ast.unparse(node.iter)}, {state}, {_LEAST_CHANGE})"
            )
            yield changed, f"this loop stopped once a pass changes less than {_LEAST_CHANGE}"
    elif isinstance(node, ast.While):
        (changed,) = ast.parse(
            f"for _ in range({MOST_STEPS}):\n if not ({ast.unparse(node.test)}): break"
        ).body
        changed.body += node.body
        yield changed, f"this loop cut off after {MOST_STEPS} passes"
    elif isinstance(node, ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp):
        first = copy(node.generators[0])
        first.iter = capped(first.iter, MOST_PASSES)
        changed.generators = [first, *node.generators[1:]]
        yield changed, f"this comprehension cut off after {MOST_PASSES} passes"


def _counts_steps(loop: ast.For, parameters: Collection[str]) -> bool:
    """Whether it only repeats its body as often as an argument says, as `for _ in range(steps)` does."""
    match loop:
        case ast.For(ast.Name(counter), ast.Call(ast.Name("range"), [ast.Name(count)])):
            return count in parameters and all(name.id != counter for name in _names_in_body(loop))
    return False


def _names_in_body(loop: ast.For) -> list[ast.Name]:
    return [node for statement in loop.body for node in ast.walk(statement) if isinstance(node, ast.Name)]


def _with_guards(source: str) -> ast.Module:
    """The source with a call of `_guard` at the top of each loop. `guarded` says what that does."""
    tree = ast.parse(source)
    futures = [at for at, node in enumerate(tree.body, 1) if getattr(node, "module", None) == "__future__"]
    tree.body.insert(max(futures, default=0), ast.parse(_NO_GUARD).body[0])
    for node in ast.walk(tree):
        if isinstance(node, ast.For | ast.While):
            node.body.insert(0, _GUARD)
    return tree


def places_in(parent: ast.AST) -> Iterator[tuple[ast.expr | ast.stmt, Any, int | str]]:
    """Each expression and statement inside, with the list or dict that holds it and its key there."""
    for field, value in ast.iter_fields(parent):
        holder: Any = value if isinstance(value, list) else vars(parent)
        for key in range(len(value)) if isinstance(value, list) else [field]:
            node = holder[key] if value else None
            left_alone = node is _GUARD or isinstance(node, _LEFT_ALONE) or field in _FIELDS_LEFT_ALONE
            if isinstance(node, ast.AST) and not left_alone:
                if isinstance(node, ast.expr | ast.stmt):
                    yield node, holder, key
                yield from places_in(node)
