"""A private copy of the student's code that an exercise can reach, which the search is free to change.

Functions, classes and modules are copied with the globals that they name, and libraries are shared. The
student's own namespace is only ever read.
"""

import ast
import builtins
import functools
import io
import pickle
import re
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from enum import Enum
from importlib.util import resolve_name
from types import CellType, CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from grader.loading.dependencies import nested_codes
from grader.loading.statements import Statement
from grader.pinpoint.guards import MOST_ITEMS
from grader.pinpoint.sources import Sources

COPY = "<copy"
FunctionNode = ast.FunctionDef | ast.Lambda

# Code that uses any other library, or any of these names, may reach outside itself.
_LIBRARIES = re.compile(
    r"(builtins|future|abc|array|bisect|cmath|collections|copy|copyreg|dataclasses|datetime|decimal|enum"
    r"|fractions|functools|heapq|itertools|json|math|numbers|operator|queue|random|re|statistics|string|sys"
    r"|textwrap|time|typing|unicodedata|warnings|numpy|scipy|pandas|sklearn|networkx|torch|jax|jaxlib)"
)
_OUTSIDE_BUILTINS = re.compile(
    r"open|input|exec|eval|compile|__import__|__builtins__|exit|quit|breakpoint|globals|help|get_ipython|display"
)
_OUTSIDE_MEMBERS = re.compile(
    r"open|exit|sleep|__globals__|std(in|out|err)|modules|path|io|os|hub|datasets|ctypes\w*|plot|hist|boxplot|dump"
    r"|(load|save)(z\w*|txt|mat|_npz)?|(gen)?from(file|txt|regex)|tofile|\w*memmap|(read|write|fetch)_\w+"
    r"|to_(csv|excel|json|pickle|parquet|sql|hdf|feather|html|clipboard)|seterr|set_printoptions|set_option"
    r"|set(trace|profile)|DataSource|test|testing|info|show_\w+"
)
_IMMUTABLE = (int, float, complex, str, bytes, type(None), range, np.generic, np.ufunc, re.Pattern)
_WRITTEN_OUT = (int, float, str, tuple, list, dict)
_LONGEST_LITERAL = 60  # nodes
_CACHED: Any = type(functools.cache(len))


class OutOfReachError(Exception):
    """The code cannot be copied, or running it again could have an effect outside it."""


class CopiedFunction:
    """One function, method or lambda as it is written, and the copies that run it."""

    def __init__(
        self,
        statement: Statement,
        code: CodeType,
        tree: FunctionNode,
        namespace: dict[str, Any],
        changeable: bool,
    ) -> None:
        self.statement = statement
        self.code, self.tree, self.namespace, self.changeable = code, tree, namespace, changeable
        self.copies: list[FunctionType] = []
        self.label = f"{COPY} {id(self)}>"  # the file name of its copies' code

    @functools.cached_property
    def variables(self) -> list[str]:
        """Its local ones, but for those that loading has added."""
        written = {getattr(node, "id", None) or getattr(node, "arg", None) for node in ast.walk(self.tree)}
        return [name for name in (*self.code.co_varnames, *self.code.co_cellvars) if name in written]


class Program:
    """The copy of `target`. What is named in `right` has passed its own checks, and is not to be changed."""

    def __init__(self, target: Any, sources: Sources, right: Collection[str] = ()) -> None:
        self._sources, self._right = sources, right
        self.builtins = vars(builtins) | {"print": _print, "__import__": self._import}
        self._definitions: dict[int, CopiedFunction] = {}
        self._copies: dict[int, Any] = {}
        self._modules: dict[int, tuple[dict[str, Any], ModuleType]] = {}  # by the id of the live globals
        self._names: dict[str, None] = {}  # every global and attribute that the code mentions
        self._state: list[tuple[Callable[[Any], None], Any]] = []  # what a run may change, and its setter
        self._shared: list[Any] = []
        self._constants: list[tuple[CopiedFunction, Callable[[Any], None]]] = []  # each with its setter
        self._caches: list[Any] = []
        self._rebinds = False
        # The lines of globals and defaults in which one call may leave something for the next.
        self.stores: list[tuple[CopiedFunction, int]] = []
        self.target: Any = None
        self._bind(functools.partial(setattr, self, "target"), target)
        self._snapshot = self._finish()
        self._find_constants()
        self.definitions = [*self._definitions.values(), *(constant for constant, _ in self._constants)]
        self._globals = [(vars(module), vars(module).copy()) for _, module in self._modules.values()]
        self.reset_steps = len(self._snapshot) // 200 if self._state else 0

    def reset(self) -> None:
        """Undo whatever a run left in globals, caches, defaults and class attributes."""
        if self._rebinds:
            for namespace, saved in self._globals:
                namespace.clear()
                namespace.update(saved)
        if self._state:
            unpickler = pickle.Unpickler(io.BytesIO(self._snapshot))
            unpickler.persistent_load = self._shared.__getitem__  # type: ignore[method-assign]
            for (setter, _), value in zip(self._state, unpickler.load(), strict=True):
                setter(value)
        for cache in self._caches:
            cache.cache_clear()
        for constant, setter in self._constants:
            setter(constant.copies[0]())

    def _find_constants(self) -> None:
        """Globals that are written out, such as `G = 9.81`."""
        for live, module in self._modules.values():
            for name in self._names:
                if isinstance(live.get(name), _WRITTEN_OUT) and (statement := self._sources.binding(name)):
                    match self._sources.tree(statement).body:
                        case [ast.Assign([ast.Name()], value)]:
                            may_grow = self._rebinds or isinstance(live[name], list | dict)
                            if may_grow or _literal(value) == live[name]:
                                self._add_constant(statement, value, functools.partial(setattr, module, name))

    def _add_constant(self, statement: Statement, value: ast.expr, setter: Callable[[Any], None]) -> None:
        """Make a function of a value that is written out, so that it can be changed like any other code."""
        if (start := _literal(value)) is None:
            return
        tree: Any = ast.parse("lambda: 0", mode="eval").body
        tree.body = value
        code, namespace = (lambda: 0).__code__, {"__builtins__": self.builtins}
        changeable = start not in ([], {}, set()) and self._is_changeable(statement)
        definition = CopiedFunction(statement, code, tree, namespace, changeable)
        definition.copies.append(FunctionType(code, namespace))
        self._constants.append((definition, setter))
        if isinstance(start, list | dict | set) or (start == 0 and self._rebinds):
            self.stores.append((definition, value.lineno))

    def _is_changeable(self, statement: Statement, part: FunctionNode | None = None) -> bool:
        return self._sources.is_students(statement, part) and statement.defines not in self._right

    def _finish(self) -> bytes:
        """Copy the globals that the code names, which may name more. Returns the state, pickled."""
        done: set[tuple[int, str]] = set()
        while True:
            before = len(done), len(self._state), len(self._names), len(self._modules)
            for key, (live, module) in list(self._modules.items()):
                for name in [name for name in self._names if name in live and (key, name) not in done]:
                    done.add((key, name))
                    self._bind(functools.partial(setattr, module, name), live[name])
            snapshot = self._pickled([value for _, value in self._state])
            if before == (len(done), len(self._state), len(self._names), len(self._modules)):
                return snapshot

    def _is_formula(self, value: Any) -> bool:
        """Whether it is a helper of one argument that needs only libraries, which an answer may leave out."""
        if type(value) is not FunctionType or value.__closure__ or value.__defaults__:
            return False
        code, live = value.__code__, value.__globals__
        if code.co_argcount != 1 or any(map(is_outside, code.co_names)):
            return False
        used = [live[name] for name in code.co_names if name in live]
        return (
            all(type(library) is ModuleType and _is_library(library.__name__) for library in used)
            and len(list(nested_codes(code))) == 1
            and self._sources.holding(code) is not None
        )

    def _pickled(self, values: list[Any]) -> bytes:
        def shared(value: Any) -> int | None:
            if type(value) is np.ndarray and value.size > MOST_ITEMS:
                raise OutOfReachError("it uses a large array")
            if not isinstance(value, FunctionType | type | ModuleType | _CACHED):
                return None
            self._shared.append(self._copy(value))
            return len(self._shared) - 1

        buffer = io.BytesIO()
        pickler = pickle.Pickler(buffer, pickle.HIGHEST_PROTOCOL)
        pickler.persistent_id = shared  # type: ignore[method-assign]
        try:
            pickler.dump(values)
        except Exception as error:
            raise OutOfReachError(str(error)) from None
        return buffer.getvalue()

    def _bind(self, setter: Callable[[Any], None], value: Any) -> None:
        if _is_constant(value):
            setter(value)
        elif isinstance(
            value, FunctionType | type | ModuleType | _CACHED | staticmethod | classmethod | property
        ):
            setter(self._copy(value))
        elif type(value).__name__ in ("builtin_function_or_method", "_ArrayFunctionDispatcher") and (
            isinstance(getattr(value, "__self__", None), ModuleType | None)
        ):
            setter(_from_library(value, value.__module__))
        else:
            self._state.append((setter, value))

    def _copy(self, value: Any) -> Any:
        if id(value) in self._copies:
            return self._copies[id(value)]
        if isinstance(value, FunctionType):
            if statement := self._sources.holding(value.__code__):
                return self._copy_function(value, statement)
            # A method that `dataclass` wrote has no file.
            return value if value.__code__.co_filename == "<string>" else self._library_function(value)
        if isinstance(value, _CACHED):
            self._caches.append(
                functools.lru_cache(**value.cache_parameters())(self._copy(value.__wrapped__))
            )
            return self._copies.setdefault(id(value), self._caches[-1])
        if isinstance(value, staticmethod | classmethod):
            return type(value)(self._copy(value.__func__))
        if isinstance(value, property):
            return property(*(part and self._copy(part) for part in (value.fget, value.fset, value.fdel)))
        if isinstance(value, ModuleType):
            if _is_library(value.__name__):
                return _from_library(value, value.__name__)
            own = any(map(self._is_own, vars(value).values()))
            return self._module(vars(value)) if own else _from_library(value, value.__name__)
        if _is_library(value.__module__):
            return _from_library(value, value.__module__)
        if self._is_own(value):
            return self._copy_class(value)
        home = sys.modules.get(value.__module__)
        if home is None or id(vars(home)) not in self._modules:
            return _from_library(value, value.__module__)
        # It has no methods. A named tuple or an enumeration holds nothing that a run could change.
        return value if issubclass(value, tuple | Enum) else self._copy_class(value)

    def _library_function(self, function: FunctionType) -> Any:
        # By its globals, since a wrapper takes the `__module__` of what it wraps.
        if self._is_own(getattr(function, "__wrapped__", None)):
            raise OutOfReachError("a library has wrapped it")
        return _from_library(function, function.__globals__.get("__name__"))

    def _is_own(self, value: Any) -> bool:
        if isinstance(value, type):
            members = [member for base in value.__mro__[:-1] for member in vars(base).values()]
            return any(self._is_own(member) for member in members if not isinstance(member, type))
        if isinstance(value, staticmethod | classmethod | _CACHED):
            value = value.__wrapped__
        return isinstance(value, FunctionType) and self._sources.holding(value.__code__) is not None

    def _module(self, live: dict[str, Any]) -> ModuleType:
        if id(live) not in self._modules:
            module = ModuleType(live.get("__name__", "answer"))
            vars(module).update(__builtins__=self.builtins, __package__=live.get("__package__"))
            # In a helper's module, the names that the author gave are among the builtins.
            inherited = live.get("__builtins__")
            given = (
                {name: inherited[name] for name in inherited if name not in self.builtins}
                if type(inherited) is dict
                else {}
            )
            self._modules[id(live)] = given | live, module
            self._names.update((name, None) for name, value in live.items() if self._is_formula(value))
        return self._modules[id(live)][1]

    def _copy_function(self, live: FunctionType, statement: Statement) -> FunctionType:
        code, namespace = live.__code__, vars(self._module(live.__globals__))
        cells = tuple(self._copies.setdefault(id(cell), CellType()) for cell in live.__closure__ or ())
        copy = self._copies[id(live)] = FunctionType(code, namespace, live.__name__, None, cells)
        if id(code) not in self._definitions:
            tree = _function_in(self._sources.tree(statement), code)
            changeable = self._is_changeable(statement, tree) and code.co_qualname not in self._right
            self._definitions[id(code)] = CopiedFunction(statement, code, tree, namespace, changeable)
            self._read_names(code, tree, live.__globals__.get("__package__"))
        definition = self._definitions[id(code)]
        definition.copies.append(copy)
        for at, written in enumerate(definition.tree.args.defaults[: len(live.__defaults__ or ())]):
            self._add_constant(statement, written, functools.partial(_set_default, copy, at))
        for attribute in ("__defaults__", "__kwdefaults__", "__dict__"):
            if value := getattr(live, attribute):
                self._bind(functools.partial(setattr, copy, attribute), value)
        for cell, live_cell in zip(cells, live.__closure__ or (), strict=True):
            with suppress(ValueError):  # an empty cell
                self._state.append(
                    (functools.partial(setattr, cell, "cell_contents"), live_cell.cell_contents)
                )
        return copy

    def _read_names(self, code: CodeType, tree: FunctionNode, package: str | None) -> None:
        names = [name for inner in nested_codes(code) for name in inner.co_names]
        self._names.update(dict.fromkeys(names))
        for node in ast.walk(tree):
            if type(node) is ast.Name:
                if node.id in names and _OUTSIDE_BUILTINS.fullmatch(node.id):
                    raise OutOfReachError(f"it uses {node.id}")
            elif type(node) is ast.Attribute:
                if getattr(node.value, "id", None) != "self" and _OUTSIDE_MEMBERS.fullmatch(node.attr):
                    raise OutOfReachError(f"it uses {node.attr}")
            elif type(node) is ast.Global:
                self._rebinds = True
            elif type(node) is ast.Import or type(node) is ast.ImportFrom:
                for alias in node.names:
                    module = getattr(node, "module", None) or alias.name
                    if package and (level := getattr(node, "level", 0)):
                        module = resolve_name("." * level + module, package)
                    if any(map(is_outside, [*module.split("."), alias.name])):
                        raise OutOfReachError(f"it imports {alias.name}")
                    if not _is_library(module):
                        self._copy(sys.modules.get(module) or _from_library(None, module))

    def _copy_class(self, live: type) -> type:
        members = dict(vars(live))
        first: dict[str, Any] = {
            name: members.pop(name) for name in ("__module__", "__slots__", "__doc__") if name in members
        }
        try:
            copy = self._copies[id(live)] = type(live)(
                live.__name__, tuple(map(self._copy, live.__bases__)), first
            )
        except Exception as error:
            raise OutOfReachError(str(error)) from None
        for name, member in members.items():
            setter = functools.partial(setattr, copy, name)
            if isinstance(member, GetSetDescriptorType | MemberDescriptorType) or name == "_abc_impl":
                continue
            if name.startswith("__") and not self._is_own(member):
                setter(member)
            elif _is_constant(member):
                self._state.append((setter, member))  # such as a count of instances
            else:
                self._bind(setter, member)
        return copy

    def _import(self, name: str, *arguments: Any) -> Any:
        module = __import__(name, *arguments)
        known = self._modules.get(id(vars(module)))
        return known[1] if known else module


def _literal(value: ast.expr) -> Any:
    """The value of a short literal, or None."""
    with suppress(ValueError, TypeError):
        return ast.literal_eval(value) if len(list(ast.walk(value))) < _LONGEST_LITERAL else None
    return None


def _set_default(function: Any, at: int, value: Any) -> None:
    function.__defaults__ = (*function.__defaults__[:at], value, *function.__defaults__[at + 1 :])


def _print(*values: Any, **options: Any) -> None:
    pass


def _is_library(module: str | None) -> bool:
    return bool(_LIBRARIES.fullmatch((module or "").partition(".")[0].strip("_")))


def is_outside(name: str) -> bool:
    """Whether a function or module of this name may read or change something outside the program."""
    return bool(_OUTSIDE_BUILTINS.fullmatch(name) or _OUTSIDE_MEMBERS.fullmatch(name))


def _from_library(value: Any, module: str | None) -> Any:
    path = (module or "").replace(".nn.modules.", ".nn.").split(".")  # PyTorch's layers are no sys.modules
    if not _is_library(module) or any(map(is_outside, [*path, getattr(value, "__name__", "")])):
        raise OutOfReachError(f"it uses {module}")
    return value


def _is_constant(value: Any) -> bool:
    return (
        all(map(_is_constant, value)) if type(value) in (tuple, frozenset) else isinstance(value, _IMMUTABLE)
    )


def _function_in(statement: ast.AST, code: CodeType) -> FunctionNode:
    """The `def` or the lambda that this code was compiled from."""
    found: list[FunctionNode] = []
    for node in ast.walk(statement):
        if type(node) is ast.FunctionDef and node.name == code.co_name:
            parts: list[Any] = [node, *node.decorator_list]
            if min(part.lineno for part in parts) == code.co_firstlineno:
                return node
        elif type(node) is ast.Lambda and (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno):
            found.append(node)
    if len(found) != 1:
        raise OutOfReachError(f"the source of {code.co_name} is not known")
    return found[0]
