"""Compiles a program's functions in three ways, each with the guards of `guards`.

- `install_plain` runs the code as it is written.
- `install_observed` also notes which nodes run, with the values that they give.
- `install_switched` puts a *switch* at each node that might be changed. Compiling takes far longer than a run
  on a small case, so all changes share this one compilation, and trying one is turning its switch on.
"""

import ast
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from types import CodeType
from typing import Any

import numpy as np

from grader.pinpoint.changes import NUMPY, Change, Edit, is_number
from grader.pinpoint.guards import Guards
from grader.pinpoint.program import CopiedFunction, FunctionNode, Program

Trees = Mapping[CopiedFunction, FunctionNode]
Formula = Callable[[dict[str, Any]], Any]  # gives an expression's value from the local variables

_AT: dict[str, Any] = {"lineno": 1, "col_offset": 0}
_LOAD, _STORE = ast.Load(), ast.Store()
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LEAVES = (ast.expr_context, ast.operator, ast.cmpop, ast.boolop, ast.unaryop, ast.arguments, ast.pattern)
_NEVER_GROW = (ast.Add, ast.Sub, ast.Div, ast.FloorDiv)  # with a number on one side
_MOST_VALUES = 100  # that are noted for one node
_MOST_COPIED = 500  # entries
_UNCOMPILED = ("annotation", "returns")
_UNARY = {ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Not: operator.not_, ast.Invert: operator.invert}


class Observation:
    """What one node did: the variables when it first ran, and the values that it gave, each with a time."""

    __slots__ = ("_clock", "times", "values", "variables")

    def __init__(self, variables: dict[str, Any], clock: Iterator[int]) -> None:
        self.variables, self._clock = variables, clock
        self.values: list[Any] = []
        self.times: list[int] = []

    def record(self, value: Any) -> Any:
        if len(self.values) == _MOST_VALUES:  # the first ones are kept, and the last
            del self.values[-1], self.times[-1]
        # The code may go on to change it in place.
        kind = type(value)
        is_small = (kind is np.ndarray and value.size < _MOST_COPIED) or (
            kind is list and len(value) < _MOST_COPIED
        )
        self.values.append(value.copy() if is_small else value)
        self.times.append(next(self._clock))
        return value


class Compiler:
    def __init__(self, program: Program, guards: Guards) -> None:
        self._program, self._guards = program, guards
        self._formulas: dict[ast.AST, Formula] = {}
        # Each switch is a builtin of the copy's. These are their names, by expression or edit of a statement.
        self._switches: dict[Any, str] = {}
        self._switched: Trees | None = None  # what is installed, if it has switches
        self._on: list[str] = []
        self._namespaces: dict[ast.AST, dict[str, Any]] = {}
        self._plain: dict[FunctionNode, CodeType] = {}
        self._observed: dict[FunctionNode, CodeType] = {}
        self._observed_nodes: list[ast.AST] = []  # by the numbers that that code has for them
        program.builtins.update(
            {f"_{name}_": function for name, function in guards.operators.items()},
            _step_=guards.step,
            _enter_=guards.enter,
            _call_=guards.call,
            _weigh_=guards.weigh,
            _locals_=locals,
            **{NUMPY: np},
        )

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Afterwards, put back the code that is installed now, though not which switches are on."""
        codes = [(definition, definition.copies[0].__code__) for definition in self._program.definitions]
        switches = self._switched, self._switches
        try:
            yield
        finally:
            self._switched, self._switches = switches
            for definition, code in codes:
                _install(definition, code)

    def install_plain(self, trees: Trees) -> None:
        for definition, tree in trees.items():
            if tree not in self._plain:
                self._plain[tree] = _compiled(definition, _Rewriter().function(tree))
            _install(definition, self._plain[tree])

    def install_observed(self, trees: Trees) -> dict[ast.AST, Observation]:
        """Returns the observations, which later runs fill."""
        nodes = self._observed_nodes
        seen: dict[ast.AST, Observation] = {}
        clock = count(1)

        def see(number: int) -> Callable[[Any], Any]:
            node = nodes[number]
            if node not in seen:
                seen[node] = Observation(dict(sys._getframe(1).f_locals), clock)
            return seen[node].record

        class Observer(_Rewriter):
            def expression(self, node: ast.expr, guarded: ast.expr) -> ast.expr:
                nodes.append(node)
                return ast.Call(_call("_see_", _constant(len(nodes) - 1)), [guarded], [], **_AT)

            def statement(self, node: ast.stmt, guarded: list[ast.stmt]) -> list[ast.stmt]:
                nodes.append(node)
                return [ast.Expr(_call("_see_", _constant(len(nodes) - 1)), **_AT), *guarded]

        self._program.builtins["_see_"], self._switched = see, None
        self._install_with(Observer, trees, self._observed)
        return seen

    def has_switches(self, trees: Trees, edits: Iterable[Edit] = ()) -> bool:
        """Whether these trees are installed, with a switch for each of these edits."""
        for edit in edits:
            if type(edit[1]) is tuple and edit not in self._switches:
                return False
        return self._switched is trees

    def install_switched(self, trees: Trees, changes: Iterable[Change] = ()) -> None:
        """Every expression gets a switch, and so does each of these changes' edits of a statement."""
        edits = {edit: None for change in changes for edit in change.edits if type(edit[1]) is tuple}
        switches: dict[Any, str] = {edit: f"_{number}_" for number, edit in enumerate(edits)}
        statements: dict[ast.AST, list[Edit]] = {}
        for edit in edits:
            statements.setdefault(edit[0], []).append(edit)
        namespaces = self._namespaces

        def switch(key: Any) -> ast.expr:
            return _name(switches.setdefault(key, f"_{len(switches)}_"))

        class Switcher(_Rewriter):
            def expression(self, node: ast.expr, guarded: ast.expr) -> ast.expr:
                namespaces[node] = self.namespace
                on = switch(node)
                return ast.IfExp(on, ast.Call(on, [_LOCALS], [], **_AT), guarded, **_AT)

            def statement(self, node: ast.stmt, guarded: list[ast.stmt]) -> list[ast.stmt]:
                before: list[ast.stmt] = []
                after: list[ast.stmt] = []
                for edit in statements.get(node, ()):
                    new: Any = edit[1]
                    if node in new:  # it stays, and is not compiled twice
                        at = new.index(node)
                        for side, added in ((before, new[:at]), (after, new[at + 1 :])):
                            if added:
                                side.append(ast.If(switch(edit), self.plain(added), [], **_AT))
                    else:
                        guarded = [ast.If(switch(edit), self.plain(new), guarded, **_AT)]
                return [*before, *guarded, *after]

        self._install_with(Switcher, trees, {})
        self._switched, self._switches = trees, switches
        self._program.builtins.update(dict.fromkeys(switches.values()))

    def switch_on(self, edits: Sequence[Edit]) -> None:
        """Turn on the switches of these edits, and no others."""
        builtins = self._program.builtins
        for name in self._on:
            builtins[name] = None
        self._on = []
        for edit in edits:
            node, new = edit
            if isinstance(new, tuple):
                name = self._switches[edit]
                builtins[name] = True
            else:
                name = self._switches[node]
                builtins[name] = self._formula(new, self._namespaces[node])
            self._on.append(name)

    def substitute(self, node: ast.AST, replace: Callable[[Any], Any]) -> None:
        """Turn on one expression's switch alone, so that each of its values goes through `replace`."""
        self.switch_on(())
        formula = self._formula(node, self._namespaces[node])
        self._on = [self._switches[node]]
        builtins: dict[str, Any] = self._program.builtins
        builtins[self._switches[node]] = lambda variables: replace(formula(variables))

    def value_of(self, node: ast.expr, definition: CopiedFunction, variables: dict[str, Any]) -> Any:
        return self._formula(node, definition.namespace)(variables)

    def _install_with(
        self, rewriter: type["_Rewriter"], trees: Trees, codes: dict[FunctionNode, CodeType]
    ) -> None:
        for definition, tree in trees.items():
            if definition.changeable:
                if tree not in codes:
                    codes[tree] = _compiled(definition, rewriter(definition).function(tree))
                _install(definition, codes[tree])
            else:
                self.install_plain({definition: tree})

    def _formula(self, node: ast.AST, namespace: dict[str, Any]) -> Formula:
        if "lineno" not in node.__dict__:
            return self._assemble(node, namespace)
        if node not in self._formulas:  # the student's own nodes are part of many changes
            self._formulas[node] = self._assemble(node, namespace)
        return self._formulas[node]

    def _assemble(self, node: Any, namespace: dict[str, Any]) -> Formula:
        """Make the usual expressions out of closures, which is some twenty times quicker than `compile`."""
        part, kind, builtins = self._formula, type(node), self._program.builtins
        if kind is ast.Name:
            name = node.id
            return lambda v: (
                v[name] if name in v else namespace[name] if name in namespace else builtins[name]
            )
        if kind is ast.Constant:
            value = node.value
            return lambda _: value
        if kind is ast.BinOp or (kind is ast.Compare and len(node.ops) == 1):
            sign, right = (node.op, node.right) if kind is ast.BinOp else (node.ops[0], node.comparators[0])
            if apply := self._guards.operators.get(type(sign).__name__):
                first, second = part(node.left, namespace), part(right, namespace)
                return lambda v: apply(first(v), second(v))
        elif kind is ast.UnaryOp:
            unary: Any = _UNARY[type(node.op)]
            operand = part(node.operand, namespace)
            return lambda v: unary(operand(v))
        elif kind is ast.Attribute:
            owner, attribute = part(node.value, namespace), node.attr
            return lambda v: getattr(owner(v), attribute)
        elif kind is ast.Subscript:
            owner, index, weigh = part(node.value, namespace), part(node.slice, namespace), self._guards.weigh
            return lambda v: weigh(owner(v)[index(v)])
        elif kind is ast.Slice:
            ends = [part(end or _NONE, namespace) for end in (node.lower, node.upper, node.step)]
            return lambda v: slice(ends[0](v), ends[1](v), ends[2](v))
        elif (kind is ast.Tuple or kind is ast.List) and ast.Starred not in map(type, node.elts):
            items, container = (
                [part(item, namespace) for item in node.elts],
                tuple if kind is ast.Tuple else list,
            )
            return lambda v: container([item(v) for item in items])
        elif (
            kind is ast.Call and ast.Starred not in map(type, node.args) and all(k.arg for k in node.keywords)
        ):
            function, call = part(node.func, namespace), self._guards.call
            items = [part(item, namespace) for item in node.args]
            named = [(keyword.arg, part(keyword.value, namespace)) for keyword in node.keywords]
            if not named:
                return lambda v: call(function(v))(*[item(v) for item in items])
            return lambda v: call(function(v))(*[item(v) for item in items], **{k: f(v) for k, f in named})
        try:
            code = compile(ast.Expression(_Rewriter().visit(node)), "<change>", "eval", dont_inherit=True)
        except (SyntaxError, ValueError):  # such as a `yield` or a `*rest`, which mean nothing by themselves
            code = compile("_impossible_", "<change>", "eval")
        return lambda v: eval(code, namespace | v)


class _Rewriter:
    """Makes a guarded copy of a tree. A subclass adds its own code at each expression and statement."""

    def __init__(self, definition: CopiedFunction | None = None) -> None:
        self.namespace = definition.namespace if definition else {}
        self._nodes = 0
        # A comprehension sees only the variables that it mentions, and a change may need another.
        names = definition.variables if definition else ()
        self._mentions = [_mention(names)] if names else []

    def expression(self, node: ast.expr, guarded: ast.expr) -> ast.expr:
        return guarded

    def statement(self, node: ast.stmt, guarded: list[ast.stmt]) -> list[ast.stmt]:
        return guarded

    def plain(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        return _Rewriter().block(statements) or [ast.Pass(**_AT)]

    def function(self, tree: FunctionNode) -> Any:
        start = self._nodes
        arguments = _without_annotations(tree.args)
        if isinstance(tree, ast.Lambda):
            value = self.visit(tree.body)
            tests = [self._charge("_enter_", start), *self._mentions, value]
            return ast.Lambda(arguments, ast.BoolOp(ast.And(), tests, **_AT), **_AT)
        body = self.block(tree.body)
        entry = ast.Expr(self._charge("_enter_", start), **_AT)
        return _copy(tree, args=arguments, body=[entry, *body], returns=None)

    def block(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        return [new for node in statements for new in self.statement(node, self._guard_statement(node))]

    def visit(self, node: Any) -> Any:
        kind = type(node)
        self._nodes += 1
        if kind is ast.Name or kind is ast.Constant:
            guarded = node if "lineno" in node.__dict__ else _copy(node)
            if kind is ast.Name and type(node.ctx) is not ast.Load:
                return guarded
        elif kind is ast.BinOp:
            left, right = self.visit(node.left), self.visit(node.right)
            if isinstance(node.op, _NEVER_GROW) and (is_number(node.left) or is_number(node.right)):
                guarded = ast.BinOp(left, node.op, right, **_AT)
            else:
                guarded = _call(f"_{type(node.op).__name__}_", left, right)
            guarded.lineno = getattr(node, "lineno", 1)  # for the traceback
        elif kind is ast.Lambda:
            guarded = self.function(node)
        elif kind is ast.JoinedStr:
            pieces = [
                piece if type(piece) is ast.Constant else self._children(piece) for piece in node.values
            ]
            guarded = _call("_weigh_", ast.JoinedStr(pieces, **_AT))
        elif isinstance(node, _LEAVES):
            return node
        else:
            start = self._nodes
            guarded = self._children(node)
            if kind is ast.Call:
                guarded.func = _call("_call_", guarded.func)
            elif kind in _COMPREHENSIONS:
                for loop in guarded.generators:
                    loop.ifs = [self._charge("_step_", start), *self._mentions, *loop.ifs]
            elif kind in (ast.List, ast.Tuple) and ast.Starred in map(type, node.elts):
                guarded = _call("_weigh_", guarded) if type(node.ctx) is ast.Load else guarded
            stored = type(getattr(node, "ctx", _LOAD)) is not ast.Load
            if stored or kind is ast.Starred or not isinstance(node, ast.expr):
                return guarded
        return self.expression(node, guarded)

    def _children(self, node: Any) -> Any:
        new = _copy(node)
        fields = new.__dict__
        for field in node._fields:
            value = fields.get(field)
            if type(value) is list:
                if value and isinstance(value[0], ast.stmt):
                    fields[field] = self.block(value)
                else:
                    fields[field] = [
                        self.visit(item) if isinstance(item, ast.AST) else item for item in value
                    ]
            elif isinstance(value, ast.AST) and field not in _UNCOMPILED:
                fields[field] = self.visit(value)
        return new

    def _guard_statement(self, node: Any) -> list[ast.stmt]:
        kind, start = type(node), self._nodes
        if kind is ast.FunctionDef:
            return [self.function(node)]
        new = self._children(node)
        if kind is ast.For or kind is ast.While:
            new.body.insert(0, ast.Expr(self._charge("_step_", start), **_AT))
        elif kind is ast.AugAssign:
            # `a[f()] += b` must still work out `a` and `f()` once.
            target, steps = new.target, []
            for field in ("value", "slice"):
                if hasattr(target, field):
                    kept = ast.Name(f"_{field}_", _STORE, **_AT)
                    steps.append(ast.Assign([kept], getattr(target, field), **_AT))
                    setattr(target, field, _name(kept.id))
            result = _call(f"_{type(node.op).__name__}InPlace_", _copy(target, ctx=_LOAD), new.value)
            result.lineno = getattr(node, "lineno", 1)
            return [*steps, ast.Assign([target], result, **_AT)]
        return [new]

    def _charge(self, guard: str, start: int) -> ast.expr:
        """Charge for the code that was visited since `start`."""
        return _call(guard, _constant(1 + (self._nodes - start) // 6))


def _compiled(definition: CopiedFunction, function: Any) -> CodeType:
    """Compile it inside a function and a class, so that it keeps its free variables and its private names."""
    code = definition.code
    mention = _mention(code.co_freevars)
    if isinstance(function, ast.Lambda):
        function.body.values.insert(0, mention)  # type: ignore[attr-defined]
        inner: ast.stmt = ast.Expr(function, **_AT)
    else:
        function.body.append(ast.Expr(mention, **_AT))
        # Under its own name, a call to itself would become a free variable.
        inner = _copy(function, name="_function_", decorator_list=[])
    owner = code.co_qualname.rpartition(".")[0].rpartition(".")[2]
    module: Any = ast.parse(
        f"class {owner if owner.isidentifier() else '_'}:\n def _({', '.join(code.co_freevars)}): pass"
    )
    module.body[0].body[0].body = [inner]
    compiled = compile(module, definition.label, "exec", dont_inherit=True)
    for _ in range(3):
        compiled = [constant for constant in compiled.co_consts if type(constant) is CodeType][-1]
    return compiled


def _mention(names: Iterable[str]) -> ast.expr:
    """An expression that is always true, and that names these variables without reading them."""
    unread = ast.Tuple([_name(name) for name in names], _LOAD, **_AT)
    return ast.IfExp(_constant(False), unread, _constant(True), **_AT)


def _install(definition: CopiedFunction, code: CodeType) -> None:
    for function in definition.copies:
        function.__code__ = code


def _without_annotations(arguments: ast.arguments) -> ast.arguments:
    bare = {
        field: [ast.arg(argument.arg, **_AT) for argument in getattr(arguments, field)]
        for field in ("posonlyargs", "args", "kwonlyargs")
    }
    return _copy(arguments, **bare)  # type: ignore[no-any-return]


def _copy(node: Any, **fields: Any) -> Any:
    new = ast.AST.__new__(type(node))
    new.__dict__ = node.__dict__ | fields if "lineno" in node.__dict__ else _AT | node.__dict__ | fields
    return new


@lru_cache(maxsize=1024)
def _name(name: str) -> ast.Name:
    return ast.Name(name, _LOAD, **_AT)


def _constant(value: Any) -> ast.Constant:
    return ast.Constant(value, **_AT)


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(_name(name), list(arguments), [], **_AT)


_NONE = _constant(None)
_LOCALS = _call("_locals_")
