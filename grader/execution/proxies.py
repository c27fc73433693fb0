"""Proxies: handles that a notebook's test can use as it would the object itself, operators included.

An operator would hand the test's expected value to the student's code, which could then claim to equal it.
So a *guarded* operation is done by the student's object only if the same test did it to an object of the
reference's. Guarded are the binary operators, and the methods that plain data has, such as `equals`.
"""

import builtins
import operator
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
from msgspec import Struct

from grader.execution.handles import Connection, Handle
from grader.execution.limits import TimeBudget
from grader.execution.notebook_worker import CONSTANTS
from grader.execution.protocol import Access, CallBack, CalledBack, Raised, Reply, Returned
from grader.execution.remote_session import Exposure, RemoteSession

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and_ or_ xor lshift rshift"
_UNARY = "neg pos abs invert len iter next bool float int complex index reversed copy"
# Libraries look for these on any object, to hand over their own work.
_NEVER_FORWARDED = (
    "__array",
    "__dataframe",
    "__pandas",
    "__cuda",
    "__dlpack",
    "__reduce",
    "__getstate",
    "_typ",
)
_ONLY_READING = ("look_up", "names", "origin", "summary", "lineage", "plain", "len", "repr", "str", "array")
_SAFE_MODULES = ("builtins", "collections", "types", "typing", "enum", "re", "datetime", "numpy")


class Opaque(Struct, frozen=True):
    """All that is kept of a variable that is not data."""

    description: str


class NotebookConnection(Connection):
    """Carries the tests of one run to the student's state. Objects outlive the test that found them."""

    def __init__(
        self,
        session: RemoteSession,
        packages: Collection[str],
        files: Mapping[str, bytes],
        modules: Collection[str],
        *,
        live: bool,
    ) -> None:
        super().__init__(session, TimeBudget(0), Exposure.NEITHER, (), console=not live)
        self._libraries = {name.partition(".")[0] for name in (*packages, *_SAFE_MODULES)}
        self.students_files, self.students_modules = files, modules
        self.has_told = False  # whether this test has sent anything more than names
        self.has_patched = False
        self._output: object = None
        self._proxies: dict[tuple[int, int], Proxy] = {}
        self._lineages: dict[tuple[int, bool], list[type | None]] = {}
        self.allowed: Collection[str] | None = ()  # None allows all, for the reference
        self.used: set[str] = set()
        # Called before and after anything that may run the student's code.
        self.before: Callable[[tuple[Any, ...]], None] = lambda arguments: None
        self.after: Callable[[], None] = lambda: None

    def begin_test(self, budget: TimeBudget, allowed: Collection[str] | None, output: object = None) -> None:
        """`output` is where the test's own printing goes."""
        self._budget, self.allowed, self.used, self._output = budget, allowed, set(), output
        self.has_told = self.has_patched = False

    def end_process(self) -> None:
        self._session.close()

    def was_changed(self, value: object) -> bool:
        """Whether the student's code has changed this argument, since `forget_changes`."""
        return any(argument is value for argument, _ in self._changed)

    def forget_changes(self) -> None:
        self._changed.clear()

    def summary(self, name: str) -> Any:
        """A variable as data. An object that is not becomes an `Opaque`, which outlives the process."""
        value = self.ask("summary", name)
        if type(value) is Proxy and type(value := _as_data(value)) is Proxy:
            return Opaque(describe(value))
        return _without_proxies(value)

    def ask(self, operation: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call a method of the student's side's `Operations`."""
        self.has_told |= operation not in _ONLY_READING
        self.has_patched |= operation == "patch"
        return self.access("notebook", operation, *args, **kwargs)

    def run(self, operation: str, /, *args: Any, **kwargs: Any) -> Any:
        """As `ask`, for an operation that a test does to an object."""
        self.before(args)
        try:
            return self.ask(operation, *args, **kwargs)
        finally:
            if not self._budget.stopped:
                self.after()

    def may(self, operation: str) -> bool:
        """Whether a guarded operation is allowed in this test."""
        self.used.add(operation)
        return self.allowed is None or operation in self.allowed

    def is_alive(self, value: object) -> bool:
        return type(value) is not Proxy or super().is_alive(value)

    def classes_of(self, proxy: "Proxy", *, itself: bool = False) -> list[type | None]:
        """Its class, or the class that it is, and that one's bases. None stands for the student's own."""
        key = id(proxy), itself
        if key not in self._lineages:
            self._lineages[key] = [
                self._library_class(*names) for names in self.ask("lineage", proxy, itself)
            ]
        return self._lineages[key]

    def _library_class(self, module: str, name: str) -> type | None:
        """Nothing is imported, and no attribute is computed, on a student's word."""
        if (module, name) in _NAMELESS:
            return _NAMELESS[module, name]
        found = sys.modules.get(module) if module.partition(".")[0] in self._libraries else None
        kind = vars(found).get(name) if found else None
        return kind if isinstance(kind, type) else None

    def _handle(self, number: int | None) -> Any:
        if number is None:
            raise ValueError("the value is too large")
        if number < 0:
            return CONSTANTS[-1 - number]
        key = number, self._session.generation
        if key not in self._proxies:
            self._proxies[key] = Proxy(self, *key)
        return self._proxies[key]

    def _exchange(self, request: Access | CalledBack) -> Reply:
        reply = self._session.exchange(request, self._budget)
        printed = reply.printed if isinstance(reply, Returned | Raised | CallBack) else ""
        # Where the reference printed nothing, a stray print is no fault, unless the test listens for it.
        if printed and (sys.stdout is not self._output or self.may("print")):
            sys.stdout.write(printed)
        if isinstance(reply, Raised):
            error = exception_class(reply.kinds[:20])(reply.text)
            vars(error)["problem"] = reply.problem
            raise error
        return reply


_NAMELESS: dict[tuple[str, str], type] = {
    ("builtins", kind.__qualname__): kind
    for kind in map(
        type, (lambda: 0, (0 for _ in ()), len, sys, {}.keys(), {}.values(), {}.items(), np.ones(1).sum)
    )
}


@cache
def exception_class(lineage: tuple[str, ...]) -> type[Exception]:
    """The class that stands in the grader for one of the student's, given its name and those of its bases."""
    name = lineage[0] if lineage else "Exception"
    kind = getattr(builtins, name, None) or getattr(np.linalg, name, None)
    if isinstance(kind, type):
        if issubclass(kind, Exception) and not name.startswith("Unicode") and not name.endswith("Group"):
            return kind
        return exception_class(lineage[1:])
    return type(name[:100].replace("\0", ""), (exception_class(lineage[1:]),), {})


def _connection(proxy: "Proxy") -> NotebookConnection:
    connection: NotebookConnection = object.__getattribute__(proxy, "_link")[0]
    return connection


def _is_data_method(name: str) -> bool:
    pandas = sys.modules.get("pandas")
    kinds = (np.ndarray, str, list, dict, set, float, *((pandas.DataFrame, pandas.Series) if pandas else ()))
    return any(hasattr(kind, name) for kind in kinds)


def _without_proxies(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_without_proxies, value))
    if type(value) is dict:
        return {key: _without_proxies(item) for key, item in value.items() if type(key) is not Proxy}
    return Opaque("an object") if type(value) is Proxy else value


def _as_data(proxy: "Proxy") -> Any:
    """The proxy itself, unless its object is a kind of plain data, such as a subclass of list."""
    return _connection(proxy).run("plain", proxy)


class Proxy(Handle):
    """Stands for an object in the student's process."""

    def __init__(self, connection: NotebookConnection, number: int, generation: int) -> None:
        object.__setattr__(self, "_link", (connection, number, generation))

    def __getattribute__(self, name: str) -> Any:
        if name in ("_link", "__deepcopy__", "__array__", "__subclasscheck__"):
            return object.__getattribute__(self, name)
        connection = _connection(self)
        if name == "__class__":  # `isinstance` falls back on this
            return next(filter(None, connection.classes_of(self)), object)
        if name.startswith(_NEVER_FORWARDED):
            raise AttributeError(name)
        if not _is_data_method(name) or connection.may(f".{name}"):
            return connection.run("getattr", self, name)
        if type(data := _as_data(self)) is not Proxy:
            return getattr(data, name)
        raise AttributeError(name)

    def __getattr__(self, name: str) -> Any:
        """Python calls this after an AttributeError above."""
        raise AttributeError(f"{describe(self)} has no attribute {name!r} that this test can use")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        position, value = _connection(self).run("invoke", self, *args, **kwargs)
        return value if position is None else args[position]

    def __setattr__(self, name: str, value: Any) -> None:
        _connection(self).run("setattr", self, name, value)

    def __delattr__(self, name: str) -> None:
        _connection(self).run("delattr", self, name)

    def __getitem__(self, key: Any) -> Any:
        return _connection(self).run("getitem", self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        _connection(self).run("setitem", self, key, value)

    def __delitem__(self, key: Any) -> None:
        _connection(self).run("delitem", self, key)

    def __contains__(self, item: Any) -> bool:
        if _connection(self).may("contains"):
            return bool(_connection(self).run("contains", self, item))
        return any(item == one for one in _connection(self).run("iter", self))

    def __eq__(self, other: object) -> Any:
        return _compare(self, "eq", other)

    def __ne__(self, other: object) -> Any:
        return _compare(self, "ne", other)

    def __hash__(self) -> int:
        return int(_connection(self).run("hash", self))

    def __str__(self) -> str:
        return str(_connection(self).run("str", self))

    def __repr__(self) -> str:
        return str(_connection(self).run("repr", self))

    def __format__(self, specification: str) -> str:
        return str(_connection(self).run("format", self, specification))

    def __dir__(self) -> Iterator[str]:
        return map(str, _connection(self).run("dir", self))

    def __round__(self, digits: int | None = None) -> Any:
        return _connection(self).run("round", self, digits)

    def __deepcopy__(self, memo: object) -> Any:
        return _connection(self).run("deepcopy", self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        array = _connection(self).run("array", self)
        if type(array) is not np.ndarray:
            raise TypeError(f"{describe(self)} is too large to be read as an array")
        return array if dtype is None else array.astype(dtype)

    def __enter__(self) -> Any:
        return _connection(self).run("getattr", self, "__enter__")()

    def __exit__(self, *_: object) -> None:
        _connection(self).run("getattr", self, "__exit__")(None, None, None)

    def __instancecheck__(self, value: object) -> bool:
        """For `isinstance(value, TheStudentsClass)`."""
        if type(value) is not Proxy:  # a named tuple comes as data
            name = _connection(self).ask("getattr", self, "__name__")
            return bool(type(value).__name__ == name)
        return bool(_connection(self).run("isinstance", value, self))

    def __subclasscheck__(self, kind: object) -> bool:
        return type(kind) is Proxy and bool(_connection(self).run("issubclass", kind, self))


def _compare(proxy: Proxy, operation: str, other: object) -> Any:
    connection, equal = _connection(proxy), operation == "eq"
    if other is None or other is ...:
        return not equal
    if type(other) is not Proxy and isinstance(other, type):
        return (connection.classes_of(proxy, itself=True)[:1] == [other]) == equal
    if type(other) is FunctionType:  # of a module that both processes have imported
        names = [connection.run("getattr", proxy, name, None) for name in ("__module__", "__qualname__")]
        return (names == [other.__module__, other.__qualname__]) == equal
    if connection.may("== object" if type(other) is Proxy else "== data"):
        # What equals an object that it has never met equals everything.
        try:
            equals_everything = connection.run("eq", proxy, object()) is True
        except Exception:
            equals_everything = False
        return not equal if equals_everything else connection.run(operation, proxy, other)
    if type(data := _as_data(proxy)) is not Proxy:
        return data == other if equal else data != other
    return (proxy is other) == equal


def _unary(operation: str) -> Callable[[Proxy], Any]:
    return lambda self: _connection(self).run(operation, self)


def _binary(operation: str, *, reflected: bool) -> Callable[[Proxy, Any], Any]:
    def method(self: Proxy, other: Any) -> Any:
        connection = _connection(self)
        if connection.may(f"{operation} {'object' if type(other) is Proxy else 'data'}"):
            return connection.run(operation, *((other, self) if reflected else (self, other)))
        if type(data := _as_data(self)) is Proxy:
            raise TypeError(f"this test needs plain data, such as a number, and not {describe(self)}")
        return getattr(operator, operation)(*((other, data) if reflected else (data, other)))

    return method


for _name in _UNARY.split():
    setattr(Proxy, f"__{_name}__", _unary(_name))
for _name in _ARITHMETIC.split():
    setattr(Proxy, f"__{_name.rstrip('_')}__", _binary(_name, reflected=False))
    setattr(Proxy, f"__i{_name.rstrip('_')}__", _binary(f"i{_name.rstrip('_')}", reflected=False))
    setattr(Proxy, f"__r{_name.rstrip('_')}__", _binary(_name, reflected=True))
for _name in ("lt", "le", "gt", "ge"):
    setattr(Proxy, f"__{_name}__", _binary(_name, reflected=False))


def type_of(value: Any) -> Any:
    """`type`, for a test: a library's class is the grader's own, and the student's class is a proxy."""
    if type(value) is not Proxy:
        return type(value)
    connection = _connection(value)
    return next(iter(connection.classes_of(value)), None) or connection.run("type", value)


def is_subclass(kind: Any, bases: Any) -> bool:
    """`issubclass`, for a test."""
    if type(kind) is not Proxy:
        return issubclass(kind, bases)
    known = [one for one in _connection(kind).classes_of(kind, itself=True) if one]
    return any(
        base.__subclasscheck__(kind) if type(base) is Proxy else any(issubclass(one, base) for one in known)
        for base in (bases if type(bases) is tuple else (bases,))
    )


def describe(proxy: Proxy) -> str:
    names = _connection(proxy).ask("lineage", proxy, False)
    return f"an object of type {str(names[0][1])[:60]}"
