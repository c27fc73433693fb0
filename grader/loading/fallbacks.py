"""Other places for a name that a file, loaded as a module, would lack, though its author saw it work."""

import ast
import builtins
import re
from collections.abc import Collection, Mapping, Sequence

from grader.loading.slicing import binds_unseen
from grader.loading.statements import Statement, guarded_statements, read_statements, tree
from grader.model.submission import Cell, Work


def with_written_exercises(
    work: Work, statements: list[Statement], exercises: Sequence[str], written: Mapping[str, bytes]
) -> list[Statement]:
    """The statements, after imports of the exercises that only a `%%writefile` cell defines."""
    bound = set().union(*(statement.binds for statement in statements))
    imports = [
        Cell(cell.number, f"from {path.removesuffix('.py')} import {name}")
        for path, data in written.items()
        for name in exercises
        if name not in bound and re.search(rf"(?m)^(?:def|class) +{name}\b", data.decode())
        for cell in [next(cell for cell in work.cells if path in cell.text)]
    ]
    return read_statements(work.file, imports) + statements


def with_guarded_names(
    work: Work, statements: list[Statement], needed: set[str], taken: Collection[str]
) -> list[Statement]:
    """The statements, and those of the main block if it binds a needed name which nothing else can."""
    if not any("__main__" in cell.text for cell in work.cells) or any(map(binds_unseen, statements)):
        return statements
    bound = set(vars(builtins)).union(taken, *(statement.binds | statement.sets for statement in statements))
    if needed <= bound:
        return statements
    settled = needed & bound
    guarded = [s for s in guarded_statements(work.file, work.cells) if s.binds.isdisjoint(settled)]
    if all(statement.binds.isdisjoint(needed) for statement in guarded):
        return statements
    return sorted([*statements, *guarded], key=lambda statement: (statement.cell or 0, statement.line))


def other_imports(statement: Statement, given: Collection[str]) -> list[str]:
    """Code to try, in order, in place of a `from` import that failed."""
    match tree(statement).body:
        case [ast.ImportFrom(module=module, names=[alias], level=level)]:
            tries = []
            if level:  # the file has been taken out of its package
                what = ast.unparse(alias)
                tries.append(f"from {module} import {what}" if module else f"import {what}")
            if alias.asname and alias.name in given:
                tries.append(f"{alias.asname} = {alias.name}")
            return tries
    return []
