"""The environment of a notebook's test: the built-ins and library functions that must know of two processes.

The test was written for one kernel. Here `type`, `eval`, `inspect.getsource`, `pickle.load`, seeding and the
like reach the student's process, and `nose.tools`, which no longer installs, is supplied.
"""

import ast
import builtins
import inspect
import pickle
import random
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache, partial
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from msgspec import Struct

from grader.execution.handles import Handle, is_callable, is_subclass, type_of
from grader.loading.ipython import NOTEBOOK_BUILTINS
from grader.questions.student_names import NotebookConnection, StudentNames

TEST_FILE = "<test>"
_INSPECTIONS = """
    getsource getsourcelines getdoc signature getfullargspec getmro isfunction isclass ismethod isgenerator
    isgeneratorfunction
"""


class CompiledCell(Struct, frozen=True):
    statements: CodeType
    last: CodeType | None  # its last expression, if Jupyter would show that
    literals: frozenset[str]


@lru_cache(maxsize=4096)
def compiled(code: str, file: str = TEST_FILE) -> CompiledCell:
    """A cell, ready to run with the built-ins of a `CellEnvironment`."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(code)
        literals, last = string_literals(tree), None
        tree = _Rewriter().visit(tree)
        if tree.body and isinstance(end := tree.body[-1], ast.Expr):
            rest_of_line = code.split("\n")[(end.end_lineno or 1) - 1].encode()[end.end_col_offset :]
            if not rest_of_line.lstrip().startswith(b";"):
                expression = ast.Expression(tree.body.pop().value)
                last = compile(expression, file, "eval", dont_inherit=True, optimize=0)
        return CompiledCell(compile(tree, file, "exec", dont_inherit=True, optimize=0), last, literals)


def string_literals(tree: ast.AST) -> frozenset[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return frozenset(value for value in constants if type(value) is str)


class _Rewriter(ast.NodeTransformer):
    """Sends three things that no namespace can see through the environment's built-ins."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """The name `type` must still be the class, as in `isinstance(kind, type)`."""
        if isinstance(node.func, ast.Name) and node.func.id == "type" and len(node.args) == 1:
            node.func.id = "__type__"
        return self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        """The side that is noted is the one that the student's answer is likely to be in."""
        if isinstance(test := node.test, ast.Compare):
            line = ast.Constant(node.lineno)
            if isinstance(test.left, ast.Constant):  # as in `3 == n`, and `"age" in columns`
                test.comparators[0] = _called("__side__", test.comparators[0], ast.Constant("right"), line)
            else:
                test.left = _called("__side__", test.left, ast.Constant("left"), line)
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            node.value = _called("__patched__", node.value)
        return self.generic_visit(node)


def _called(name: str, *arguments: ast.expr) -> ast.expr:
    call = ast.Call(ast.Name(name, ast.Load()), list(arguments), [])
    return ast.fix_missing_locations(ast.copy_location(call, arguments[0]))


class CellEnvironment:
    """One serves all the tests of a run."""

    def __init__(
        self,
        connection: NotebookConnection,
        names: StudentNames,
        is_students_module: Callable[[str], bool],
        *,
        live: bool,
    ) -> None:
        self._connection, self._names, self._live = connection, names, live
        self._is_students_module = is_students_module
        self._literals: frozenset[str] = frozenset()
        self._undo = ExitStack()
        self.sides: dict[int, tuple[str, Any]] = {}  # one of the comparison in the latest assert, by its line
        self.builtins: dict[str, Any] = {
            **vars(builtins),
            **NOTEBOOK_BUILTINS,
            **{name: partial(_current_builtin, name) for name in ("input", "print", "open")},
            "callable": is_callable,
            "issubclass": is_subclass,
            "eval": partial(self._evaluate, "eval"),
            "exec": partial(self._evaluate, "exec"),
            "__import__": self._import,
            "__type__": type_of,
            "__side__": self._note_side,
            "__patched__": self._patchable,
        }

    @contextmanager
    def around(self, cell: CompiledCell) -> Iterator[None]:
        """Adapt the libraries for one test, and afterwards undo that and what the test did to them."""
        self._literals, self.sides = cell.literals, {}
        with (
            self._undo,
            warnings.catch_warnings(action="ignore"),
            np.printoptions(),
            np.errstate(all="ignore"),
        ):
            self._patch(warnings, "showwarning", lambda *_: None)  # what a test writes to stderr fails it
            for name in _INSPECTIONS.split():
                self._patch(inspect, name, partial(self._inspect, name, getattr(inspect, name)))
            if not self._live:
                self._patch(pickle, "load", partial(self._load, pickle.load))
                self._patch(pickle, "loads", partial(self._loads, pickle.loads))
                for generator, module in (("numpy", np.random), ("random", random)):
                    self._patch(module, "seed", partial(self._seed, generator, module.seed))
                self._undo.callback(sys.modules.__setitem__, "__main__", sys.modules["__main__"])
                sys.modules["__main__"] = _MainModule(self._names)
            yield

    def _patch(self, owner: Any, name: str, value: Any) -> None:
        self._undo.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    def _inspect(self, name: str, function: Callable[..., Any], value: Any, *args: Any, **kwargs: Any) -> Any:
        if type(value) is not Handle:
            return function(value, *args, **kwargs)
        found = self._connection.run("inspect", name, value)
        return tuple(map(self._known_class, found)) if name == "getmro" else found

    def _known_class(self, kind: Any) -> Any:
        return (self._connection.classes_of(kind, itself=True)[0] or kind) if type(kind) is Handle else kind

    def _seed(self, generator: str, seed: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        seed(*args, **kwargs)
        self._names.seeded.add(generator)

    def _evaluate(self, mode: str, source: Any, *scopes: Any) -> Any:
        """Only the author's own text is run here. Any other may be the student's, and runs there."""
        caller = sys._getframe(1)
        if source in self._literals:
            code = compile(source.strip(), "<string>", mode)
            return eval(code, *(scopes or (caller.f_globals, caller.f_locals)))
        # It gets the variables that the test spells out, as in `eval(answer, {"x": 2})`, and not `locals()`.
        variables = {
            name: value
            for scope in scopes
            if type(scope) is dict and scope is not caller.f_locals
            for name, value in scope.items()
            if name != "__builtins__" and type(value) is not ModuleType
        }
        return self._connection.run("evaluate", source.strip(), mode, variables)

    def _loads(self, loads: Callable[..., Any], data: Any, **options: Any) -> Any:
        """Unpickling runs code, so the student's own process reads a pickle of theirs."""
        if type(data) is bytes and data in self._connection.received:
            return self._connection.run("unpickle", data, **options)
        return loads(data, **options)

    def _load(self, load: Callable[..., Any], file: Any, **options: Any) -> Any:
        if self._connection.received and file.seekable():
            start, data = file.tell(), file.read()
            if data in self._connection.received:
                return self._connection.run("unpickle", data, **options)
            file.seek(start)
        return load(file, **options)

    def _import(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """As `__import__`, it gives the module if names are taken from it, and otherwise its package."""
        package, taken = name.partition(".")[0], args[2] if len(args) > 2 else ()
        if package == "nose":
            return nose_tools() if taken and name == "nose.tools" else SimpleNamespace(tools=nose_tools())
        if not self._is_students_module(name):
            try:
                return builtins.__import__(name, *args, **kwargs)
            except ModuleNotFoundError as error:
                if error.name != package:  # if it is, the student's notebook may write it
                    raise
        return self._connection.run("__import__", name, None, None, taken)

    def _note_side(self, value: Any, side: str, line: int) -> Any:
        self.sides = {line: (side, value)}
        return value

    def _patchable(self, owner: Any) -> Any:
        return _ModulePatcher(partial(self._patch_module, owner)) if type(owner) is ModuleType else owner

    def _patch_module(self, module: ModuleType, name: str, value: Any) -> None:
        """A test that sets `np.sum = None` means to keep the student's code from using it."""
        if module is sys or module is builtins:
            self._patch(module, name, value)
        else:
            with suppress(Exception):
                self._connection.ask("patch", module.__name__, name, value)


def _current_builtin(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """It is looked up at each call, since a test may patch it."""
    return getattr(builtins, name)(*args, **kwargs)


class _ModulePatcher:
    """Stands for a module while a test sets or deletes one of its attributes."""

    def __init__(self, patch: Callable[[str, Any], None]) -> None:
        vars(self)["patch"] = patch

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)["patch"](name, value)

    def __delattr__(self, name: str) -> None:
        setattr(self, name, None)


class _MainModule(ModuleType):
    """What a test gets as `__main__`, so that `mock.patch("__main__.f")` reaches the student's `f`."""

    def __init__(self, names: StudentNames) -> None:
        super().__init__("__main__")
        vars(self).update(_names=names, __spec__=sys.modules["__main__"].__spec__)

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["_names"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)["_names"][name] = value

    def __delattr__(self, name: str) -> None:
        del vars(self)["_names"][name]


@cache
def nose_tools() -> ModuleType:
    """nose's assertions were those of unittest, under other names."""
    import unittest

    case, tools = unittest.TestCase(), ModuleType("nose.tools")
    for name in dir(case):
        if name.startswith("assert") and "_" not in name:
            setattr(tools, re.sub("([A-Z])", r"_\1", name).lower(), getattr(case, name))
    for name in ("equal", "not_equal", "almost_equal", "not_almost_equal"):
        setattr(tools, f"assert_{name}s", getattr(tools, f"assert_{name}"))
    vars(tools).update(eq_=case.assertEqual, ok_=case.assertTrue)
    return tools
