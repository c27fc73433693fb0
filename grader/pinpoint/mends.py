"""Mends: sets of changes that make the code pass, and the lines that they blame."""

import ast
from collections.abc import Sequence
from typing import Any, NamedTuple

from grader.loading.statements import Statement
from grader.pinpoint.changes import Change, applied
from grader.pinpoint.compiler import Trees
from grader.pinpoint.program import CopiedFunction
from grader.pinpoint.sites import Body

FunctionLine = tuple[CopiedFunction, int]  # a line

_NEEDLESS = 0.6  # what it adds to a mend's rank to leave a variable unread, or the same as another


class Line(NamedTuple):
    """A line to blame."""

    statement: Statement  # the top-level one that holds it
    number: int
    slip: str = ""
    mended: str = ""


class PlacedChange(NamedTuple):
    """A change, with the function that it is made in."""

    change: Change
    definition: CopiedFunction
    body: Body

    @property
    def place(self) -> FunctionLine:
        return self.definition, self.change.line


def changed(trees: Trees, steps: Sequence[PlacedChange]) -> Trees:
    changed = dict(trees)
    for definition in {step.definition for step in steps}:
        edits = [edit for step in steps if step.definition is definition for edit in step.change.edits]
        changed[definition] = applied(trees[definition], dict(edits))
    return changed


class Mend:
    """Changes that pass a sample of the cases. `trees` has them made. The lowest rank is the likeliest."""

    def __init__(self, steps: tuple[PlacedChange, ...], rank: float, trees: Trees) -> None:
        self.steps, self.trees = steps, trees
        self.places = frozenset(step.place for step in steps)
        needless = sum(
            _needless(trees[each]) - _needless(each.tree) for each in {step.definition for step in steps}
        )
        # Of two equal mends, the later leaves more of the student's values as they are.
        self.rank = rank + _NEEDLESS * max(needless, 0) - 1e-6 * steps[-1].change.line
        self.is_proven = False

    def lines(self) -> list[Line]:
        """One for each change, the cheapest first."""
        edits = dict(edit for step in self.steps for edit in step.change.edits if type(edit[1]) is not tuple)
        lines = []
        for step in sorted(self.steps, key=lambda step: step.change.cost):
            latest = [other for other in self.steps if other.place == step.place][-1]
            lines.append(line_of(step)._replace(mended=_mended(latest, edits)))
        return lines


def line_of(step: PlacedChange) -> Line:
    edits = dict(edit for edit in step.change.edits if type(edit[1]) is not tuple)
    return Line(step.definition.statement, step.change.line, step.change.slip, _mended(step, edits))


def _needless(tree: ast.AST) -> int:
    """How many parameters and variables are never read. One that is the same as another counts twice."""
    bound: set[str] = set()
    read: set[str] = set()
    formulas: list[str] = []
    for node in ast.walk(tree):
        if type(node) is ast.Name:
            (read if type(node.ctx) is ast.Load else bound).add(node.id)
        elif type(node) is ast.arg:
            bound.add(node.arg)
        elif type(node) is ast.Assign and type(node.value) is ast.Subscript:
            formulas.append(ast.dump(node.value))
    return len(bound - read) + 2 * (len(formulas) - len(set(formulas)))


def _mended(step: PlacedChange, edits: dict[Any, Any]) -> str:
    """The statement with these edits of expressions, or what becomes of it. It is empty for a deletion."""
    change, _, body = step
    node, new = change.edits[0]
    if not isinstance(new, tuple):
        while not isinstance(node, ast.stmt) and node in body.parents:
            node = body.parents[node]
        text = ast.unparse(applied(node, edits)).partition("\n")[0]
        if type(node) is ast.Lambda:
            text = f"... = {text.removeprefix('lambda: ')}"
    elif change.at in new and change.at is not node:
        text = f"# move it {'before' if new[-1] is node else 'after'} the statement at line {node.lineno}"
    else:
        added = [
            applied(ast.Module([node], []), {node: (part,)})
            for part in new
            if part is not node and type(part) is not ast.Pass
        ]
        text = "\n".join(map(ast.unparse, added))
        if node in new:
            text += f"  # {'before' if new[-1] is node else 'after'} the statement at line {node.lineno}"
    return text.replace("_np_.", "np.")
