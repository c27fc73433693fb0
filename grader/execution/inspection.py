"""Looks at a wrong function in the student's own process: at its code, at one call, and at its steps.

The grader never parses a student's code, so what a diagnosis needs to know of it is found out here.
"""

import ast
import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from grader.execution.arguments import Unpacked
from grader.execution.protocol import Inspect, Inspected, Trace, Traced
from grader.loading.loader import Loaded
from grader.loading.statements import Statement
from grader.model.submission import Place
from grader.pinpoint.sources import Sources
from grader.values.sketches import Sketch, Tally, is_same, is_telling
from grader.values.tensors import tensor_parts
from grader.values.tree import to_wire

Caller = Callable[[Any], Callable[..., Any]]  # gives what calls a function in the exercise's way

_MOST_NUMBERS = 500_000  # in all the values of a trace
_OWN_GENERATORS = ("default_rng", "RandomState", "Random", "SystemRandom")
# To know a size, a constant or another name for a value says nothing of the work.
_NO_PROGRESS = re.compile(r".* = (len\(.*\)|\w+\.(shape|size)\S*|\[?[-\w.]*\]?)")
_NOTE = "__note_step__"


class Definition(NamedTuple):
    """A function of the student's, as it is written."""

    tree: ast.FunctionDef
    place: Callable[[int], Place]  # of a line


class Inspector:
    """`place` gives a line of a statement, and `caller` the exercise's way to call a function."""

    def __init__(
        self, loaded: Loaded, sources: Sources, place: Callable[[Statement, int], Place], caller: Caller
    ) -> None:
        self._loaded, self._sources, self._place, self._caller = loaded, sources, place, caller

    def inspect(self, request: Inspect) -> Inspected:
        function, (arguments,) = self._loaded.namespace.get(request.name), Unpacked(request.case).cases
        found: dict[str, Any] = {}
        try:
            self._caller(function)(*arguments)
        except BaseException as error:
            with suppress(Exception):  # a student's values can fail in any way when they are looked at
                found |= self._about_error(error, request.stub)
        with suppress(Exception):
            found["arguments"] = to_wire([arguments]) if request.arguments_wanted else None
            if isinstance(function, FunctionType) and (definition := self._definition(function.__code__)):
                found |= _about_code(function, definition)
        return Inspected(**found)

    def trace(self, request: Trace) -> Traced:
        """Which statements of the function work out values that the reference does too.

        A loop counts as one statement. The answer is followed back through the variables that it is made
        from, and each trail ends at a value that the reference has. The statements on the way are *suspects*.
        """
        function = self._loaded.namespace.get(request.name)
        if not isinstance(function, FunctionType) or function.__closure__:
            return Traced()
        with suppress(Exception):
            definition = self._definition(function.__code__)
            if definition and isinstance(last := definition.tree.body[-1], ast.Return) and last.value:
                sketches = _run_noted(function, definition.tree, request.cases, self._caller)
                right = {
                    key: is_telling(sketch)
                    for key, sketch in sketches.items()
                    if any(sketch) and any(is_same(sketch, step) for step in request.steps)
                }
                sound, suspects = _followed_back(definition.tree.body, last.value, request.parts, right)
                called = {name: function.__globals__.get(name) for name in sorted(_reads(suspects))}
                return Traced(
                    tuple((name, statement.end_lineno or 0) for statement, name in sound),
                    tuple((definition.place(one.lineno), one.end_lineno or 0) for one in suspects),
                    tuple(
                        name
                        for name, value in called.items()
                        if isinstance(value, FunctionType) and self._definition(value.__code__)
                    ),
                )
        return Traced()

    def _definition(self, code: CodeType) -> Definition | None:
        """None for a library's code, or the author's."""
        statement = self._sources.holding(code)
        if statement is None or not self._sources.is_students(statement):
            return None
        for node in ast.walk(self._sources.tree(statement)):
            is_below = getattr(node, "lineno", 0) >= code.co_firstlineno
            if is_below and isinstance(node, ast.FunctionDef) and node.name == code.co_name:
                return Definition(node, partial(self._place, statement))
        return None

    def _about_error(self, error: BaseException, stub: str) -> dict[str, Any]:
        place = self._loaded.explain(error).place
        frames = [
            frame
            for frame, line in traceback.walk_tb(error.__traceback__)
            if place and line == place.line and self._sources.holding(frame.f_code)
        ]
        if place is None or not frames:
            return {}
        variables, code = frames[-1].f_locals, frames[-1].f_code
        names = dict.fromkeys(re.findall(r"(?<![\w.])[^\W\d]\w*", place.text.partition("#")[0]))
        values = {name: _described(variables[name]) for name in names if name in variables}
        found: dict[str, Any] = {"variables": {name: words for name, words in values.items() if words}}
        if isinstance(error, NotImplementedError) and (definition := self._definition(code)):
            own = [one for one in _statements(definition.tree) if not isinstance(one, ast.Raise | ast.Pass)]
            found["is_written"] = bool(own) and not _given_in(stub).issuperset(map(ast.dump, own))
            found["raiser"] = code.co_name
        return found


@lru_cache(maxsize=1)
def _given_in(stub: str) -> set[str]:
    return set(map(ast.dump, _statements(ast.parse(stub))))


def _statements(tree: ast.AST) -> Iterator[ast.stmt]:
    """Those that hold no others, but for docstrings."""
    for node in ast.walk(tree):
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if isinstance(node, ast.stmt) and not hasattr(node, "body") and not is_text:
            yield node


def _described(value: Any) -> str:
    array = parts.content if (parts := tensor_parts(value)) else value
    if isinstance(array, np.ndarray) and array.ndim:
        return f"has shape {array.shape}"
    if type(value) in (tuple, list):
        return f"is a {type(value).__name__} of {len(value)} value{'s' * (len(value) != 1)}"
    return "is None" if value is None else ""


def _about_code(function: FunctionType, definition: Definition) -> dict[str, Any]:
    tree, namespace = definition.tree, function.__globals__
    nodes = [node for statement in tree.body for node in ast.walk(statement)]
    reads = sorted((node for node in nodes if _is_read(node)), key=lambda node: node.lineno)
    bound = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and node not in reads}
    mentioned = {node.id for node in nodes if isinstance(node, ast.Name)}
    outer: dict[str, Place] = {}
    for node in reads:
        is_data = node.id in namespace and not callable(value := namespace[node.id])
        if node.id not in bound and is_data and not isinstance(value, ModuleType):
            outer.setdefault(node.id, definition.place(node.lineno))
    generators = [
        definition.place(node.lineno)
        for node in nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in _OWN_GENERATORS
    ]
    parameters = [one.arg for one in (*tree.args.posonlyargs, *tree.args.args)]
    return {
        "unread": {at: name for at, name in enumerate(parameters) if name not in mentioned},
        "globals": outer,
        "generator": generators[0] if generators else None,
    }


def _is_read(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)


def _run_noted(
    function: FunctionType, tree: ast.FunctionDef, batches: Sequence[bytes], caller: Caller
) -> dict[tuple[int, str], Sketch]:
    """The sketch of each variable after each statement that may change it, by that statement's number."""
    tallies: dict[tuple[int, str], Tally] = {}
    changed = [_changes(statement) for statement in tree.body]
    finished, room, case = [], _MOST_NUMBERS, 0

    def note(number: int, variables: dict[str, Any]) -> None:
        nonlocal room
        for name in changed[number] & variables.keys():
            # A sketch does not see how numbers are grouped, which is the whole point of a list of lists.
            value = variables[name]
            is_nested = isinstance(value, list) and any(isinstance(item, list | tuple) for item in value)
            room -= tallies.setdefault((number, name), Tally()).add(case, None if is_nested else value)
        if number == len(changed) - 2:
            finished.append(case)

    body = []
    for number, statement in enumerate(tree.body):
        body += [statement, *ast.parse(f"{_NOTE}({number}, {_NOTE}_locals())").body]
    module = ast.parse("def noted(): pass")
    copy: Any = module.body[0]
    copy.args, copy.body = tree.args, body
    constants = compile(module, function.__code__.co_filename, "exec").co_consts
    code = [one for one in constants if isinstance(one, CodeType)][-1]
    namespace = function.__globals__ | {_NOTE: note, f"{_NOTE}_locals": locals}
    noted = FunctionType(code, namespace, function.__name__, function.__defaults__)
    noted.__kwdefaults__ = function.__kwdefaults__
    call = caller(noted)
    for arguments in (arguments for batch in batches for arguments in Unpacked(batch).cases):
        call(*arguments)
        case += 1
        if room < 0:
            return {}
    # After an early return, the values of the statements below say nothing of that case.
    return {key: tally.sketch() for key, tally in tallies.items()} if len(set(finished)) == case else {}


def _changes(statement: ast.stmt) -> set[str]:
    """The variables that a statement binds, or may change in place."""
    names = {statement.name} if isinstance(statement, ast.FunctionDef) else set()
    for node in () if names else ast.walk(statement):
        targets: list[ast.expr] = []
        match node:
            case ast.Assign():
                targets = node.targets
            case ast.AugAssign() | ast.AnnAssign() | ast.For() | ast.NamedExpr():
                targets = [node.target]
            case ast.Expr(ast.Call(function, arguments)) if ast.unparse(function) != "print":
                targets = [function, *arguments[:1]]
        while targets:
            target, *targets = targets
            if isinstance(target, ast.Name):
                names.add(target.id)
            elif isinstance(target, ast.Tuple | ast.List):
                targets += target.elts
            elif isinstance(target, ast.Subscript | ast.Attribute | ast.Starred):
                targets.append(target.value)
    return names


def _followed_back(
    body: list[ast.stmt], answer: ast.expr, parts: Sequence[int], right: Mapping[tuple[int, str], bool]
) -> tuple[list[tuple[ast.stmt, str]], list[ast.stmt]]:
    """The right values that the wrong parts are made from, and the suspects.

    `right` has each right variable, by the number of the statement that left it so, with `is_telling`.
    """
    returned = [answer]
    if isinstance(answer, ast.Tuple) and parts and max(parts) < len(answer.elts):
        returned = [answer.elts[part] for part in parts]
    wanted = _reads(returned)
    suspects = [] if all(isinstance(one, ast.Name) for one in returned) else body[-1:]
    sound: list[tuple[ast.stmt, str]] = []
    for number, statement in reversed(list(enumerate(body[:-1]))):
        names = _changes(statement) & wanted
        settled = {name for name in names if (number, name) in right}
        counters = _reads([node.target for node in ast.walk(statement) if isinstance(node, ast.For)])
        if not _NO_PROGRESS.fullmatch(ast.unparse(statement)):
            sound[:0] = [(statement, name) for name in sorted(settled - counters) if right[number, name]]
        wanted -= settled
        if names - settled:
            suspects.insert(0, statement)
            binds = isinstance(statement, ast.Assign) and not isinstance(statement.targets[0], ast.Subscript)
            wanted = (wanted - names) | _reads([statement.value if binds else statement])  # type: ignore[attr-defined]
    return sound, suspects


def _reads(nodes: Sequence[ast.AST]) -> set[str]:
    return {node.id for one in nodes for node in ast.walk(one) if isinstance(node, ast.Name)}
