"""Loops that provably never end, such as `while i < n:` with no `i += 1`.

Waiting for one costs an exercise's whole time limit, and says nothing of its cause. So it is compiled with a
count of its passes, and raises once it is plainly stuck. Every other loop is left as it is, and no answer
that would have returned is cut short.
"""

import ast
import numbers
import re
from collections.abc import Iterable

_PASSES = 300
# With these, a loop may be meant to end by an exception or to run in the background, or its variables may
# change
# from elsewhere.
_EXCUSES = re.compile(r"\b(?:try|suppress|Thread|threading|nonlocal|global)\b")
_EXITS = (ast.Break, ast.Return, ast.Yield, ast.YieldFrom, ast.Await)
_ARITHMETIC = (ast.Compare, ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Constant, ast.Name)
_CHECK = """
_passes_{line} += 1
if _passes_{line} == {passes}:
    __import__("importlib").import_module("{module}").stop_if_stuck({names!r}, [{values}])
"""


class EndlessLoopError(Exception):
    pass


def stop_if_stuck(names: list[str], values: list[object]) -> None:
    """The loop assigns none of its condition's variables. Unless one can change in place, it is stuck."""
    if all(isinstance(value, numbers.Number | str) for value in values):
        fault = f"nothing in it changes {' or '.join(names)}" if names else "it has no break or return"
        raise EndlessLoopError(f"this loop never ends, because {fault}. It would run past any time limit.")


def add_loop_checks(tree: ast.Module, whole_file: Iterable[str]) -> bool:
    """Change a statement's tree in place, and say whether any loop in it needed a check."""
    if any(map(_EXCUSES.search, whole_file)):
        return False
    changed = False
    for function in [node for node in tree.body if isinstance(node, ast.FunctionDef)]:
        # A decorator may compile the function, and an inner function has variables of its own.
        nodes = list(ast.walk(function))
        if (
            function.decorator_list
            or sum(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in nodes) > 1
        ):
            continue
        for loop in nodes:
            if isinstance(loop, ast.While) and (names := _unchanging_variables(loop)) is not None:
                line = loop.lineno
                check = _CHECK.format(
                    line=line, passes=_PASSES, module=__name__, names=names, values=", ".join(names)
                )
                loop.body[:0] = _placed(check, loop)
                function.body.insert(
                    ast.get_docstring(function) is not None, *_placed(f"_passes_{line} = 0", loop)
                )
                changed = True
    return changed


def _unchanging_variables(loop: ast.While) -> list[str] | None:
    """The variables of its condition, if that is plain arithmetic on them, and the loop neither assigns one
    nor exits.
    """
    condition = [node for node in ast.walk(loop.test) if isinstance(node, ast.expr)]
    body = [node for statement in loop.body for node in ast.walk(statement)]
    names = list(dict.fromkeys(node.id for node in condition if isinstance(node, ast.Name)))
    assigned = {node.id for node in body if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    if not all(isinstance(node, _ARITHMETIC) for node in condition) or assigned.intersection(names):
        return None
    return None if any(isinstance(node, (*_EXITS, ast.pattern)) for node in body) else names


def _placed(source: str, loop: ast.While) -> list[ast.stmt]:
    statements = ast.parse(source).body
    for statement in statements:
        for node in ast.walk(statement):
            ast.copy_location(node, loop.test)
    return statements
