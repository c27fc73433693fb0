"""Handles. A handle stands, in a test, for an object that stays in the student's process.

An operator would hand the test's expected value to the student's code, which could then claim to equal it.
So some operations are *guarded*: the student's object does one only if the connection allows it. They are
the binary operators, as in "add data" and "== object", and the methods that plain data has, as in ".equals".
Otherwise the object is read as data, if it is a kind of data, and the grader does the operation on that.
"""

import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from msgspec import Struct

from grader.execution.limits import Stopped

if TYPE_CHECKING:
    from grader.execution.connection import Connection

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and_ or_ xor lshift rshift"
_ORDERINGS = ("lt", "le", "gt", "ge")
_UNGUARDED = """
    neg pos abs invert len iter next bool float int complex index reversed copy hash str format round
    getitem setitem delitem setattr delattr
"""
# Python and NumPy look for these on the object, and not on its class.
_OWN = ("__deepcopy__", "__array__", "__subclasscheck__", "__mro_entries__")
# Libraries look for these on any object, to hand over their own work.
_NEVER_FORWARDED = ("__array", "__dataframe", "__pandas", "__cuda", "__dlpack", "__reduce", "__getstate")
_MOVED_TO = "_moved_to"


class Link(Struct):
    """All that a handle knows. It is kept apart, since the handle's own attributes are the object's."""

    connection: "Connection"
    number: int
    generation: int  # of the process that holds the object
    is_class: bool = False  # whether it is one of the assignment's classes
    is_instance: bool = False  # whether the test made it by calling such a class, or by arithmetic on one
    # Whether it is, or comes from, a test's own object that the student's code changed with no need. The test
    # was not written to judge it, so it is not guarded, until the student's code gives it as an answer.
    is_tests: bool = False
    classes: dict[bool, list[type | None]] = {}  # what `Connection.classes_of` has found


class Handle:
    """An object of the student's. Its operators are added below."""

    def __init__(self, link: Link) -> None:
        object.__setattr__(self, "_link", link)

    def __getattribute__(self, name: str) -> Any:
        connection = link_of(self).connection
        if name in _OWN:
            return object.__getattribute__(self, name)
        if name == "__class__":  # `isinstance` falls back on this
            known = connection.classes_of(self) if connection.is_alive(self) else ()
            return next(filter(None, known), object)
        if name.startswith(_NEVER_FORWARDED) or name == "_typ":  # by which pandas knows its own
            raise AttributeError(name)
        if connection.allows(f".{name}", self) or not _is_data_method(name):
            return connection.attribute(name, self)
        if type(data := as_data(self)) is Handle:
            raise AttributeError(f"{describe(self)} has no attribute {name!r} that this test can use")
        return getattr(data, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        is_class = link_of(self).is_class
        position, value = _run("construct" if is_class else "invoke", self, *args, **kwargs)
        if position is None:
            return _marked(value, is_instance=is_class)
        if type(answer := handle_of(args[position])) is Handle:
            link_of(answer).is_tests = False
        return args[position]

    def __contains__(self, item: Any) -> bool:
        if _allows("contains", self, item):
            return bool(_run("contains", self, item))
        return any(item == one for one in _run("iter", self))

    def __eq__(self, other: object) -> Any:
        return _equality("eq", self, other)

    def __ne__(self, other: object) -> Any:
        return _equality("ne", self, other)

    def __repr__(self) -> str:
        """A failure is worded with this, and the failure may be that the process has ended."""
        if link_of(self).connection.is_alive(self):
            with suppress(Stopped):
                return str(_run("repr", self))
        return "<an object of the student's>"

    def __dir__(self) -> Iterator[str]:
        return map(str, _run("dir", self))

    def __deepcopy__(self, memo: object) -> Any:
        return _marked(_run("deepcopy", self), is_instance=link_of(self).is_instance)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        array = _run("array", self)
        if type(array) is not np.ndarray:
            raise TypeError(f"{describe(self)} is too large to be read as an array")
        return array if dtype is None else array.astype(dtype)

    def __enter__(self) -> Any:
        return _run("getattr", self, "__enter__")()

    def __exit__(self, *_: object) -> None:
        _run("getattr", self, "__exit__")(None, None, None)

    def __mro_entries__(self, bases: object) -> NoReturn:
        raise TypeError("a test cannot subclass a student's class. Define the subclass in a given cell")

    def __instancecheck__(self, value: object) -> bool:
        """For `isinstance(value, TheStudentsClass)`."""
        if type(value) is not Handle:  # a named tuple comes as data
            return bool(type(value).__name__ == link_of(self).connection.ask("getattr", self, "__name__"))
        return bool(_run("isinstance", value, self))

    def __subclasscheck__(self, kind: object) -> bool:
        return type(kind) is Handle and bool(_run("issubclass", kind, self))


def link_of(handle: Handle) -> Link:
    link: Link = object.__getattribute__(handle, "_link")
    return link


def move(value: Any, handle: Handle) -> Callable[[], None] | None:
    """Make an object forward everything to a handle. It gives a way to undo that, or None if it cannot."""
    kind = type(value)

    def forwarded(name: str) -> Callable[..., Any]:
        return lambda _, /, *args, **kwargs: getattr(Handle, name)(handle, *map(handle_of, args), **kwargs)

    def attribute(self: Any, name: str) -> Any:
        if name == "__class__":
            return kind
        return object.__getattribute__(self, name) if name.startswith("__array_") else getattr(handle, name)

    own = [name for name in vars(Handle) if getattr(kind, name, None) is not getattr(object, name, None)]
    methods = {
        name: forwarded(name)
        for name in (*own, "__copy__", "__setattr__", "__delattr__")
        if type(vars(Handle)[name]) is FunctionType and getattr(kind, name, True) and name != "__init__"
    }
    methods |= {"__getattribute__": attribute}
    try:
        moved = type(kind.__name__, (kind,), {**methods, "__slots__": (), _MOVED_TO: handle})
        object.__setattr__(value, "__class__", moved)
    except TypeError:  # its class is written in C
        return None
    return partial(object.__setattr__, value, "__class__", kind)


def handle_of(value: Any) -> Any:
    """The handle to which it has been moved, or else the value itself."""
    return vars(type(value)).get(_MOVED_TO, value)


def as_data(handle: Handle) -> Any:
    """The handle itself, unless its object is a kind of plain data, such as a subclass of list."""
    return _run("plain", handle)


def describe(handle: Handle) -> str:
    names = link_of(handle).connection.ask("lineage", handle, False)
    return f"an object of type {str(names[0][1])[:60]}"


def type_of(value: Any) -> Any:
    """`type`, for a notebook's test: a library's class is the grader's own, and a student's is a handle."""
    if type(value := handle_of(value)) is not Handle:
        return type(value)
    return next(iter(link_of(value).connection.classes_of(value)), None) or _run("type", value)


def is_callable(value: Any) -> bool:
    """`callable`, for a notebook's test. Python itself finds every handle callable."""
    return bool(_run("callable", value)) if type(value) is Handle else callable(value)


def is_subclass(kind: Any, bases: Any) -> bool:
    """`issubclass`, for a notebook's test."""
    if type(kind) is not Handle:
        return issubclass(kind, bases)
    known = [one for one in link_of(kind).connection.classes_of(kind, itself=True) if one]
    return any(
        base.__subclasscheck__(kind) if type(base) is Handle else any(issubclass(one, base) for one in known)
        for base in (bases if type(bases) is tuple else (bases,))
    )


def _run(operation: str, handle: Handle, /, *args: Any, **kwargs: Any) -> Any:
    return link_of(handle).connection.run(operation, handle, *args, **kwargs)


def _allows(operation: str, handle: Handle, other: object) -> bool:
    operand = "object" if type(handle_of(other)) is Handle else "data"
    return link_of(handle).connection.allows(f"{operation} {operand}", handle)


def _marked(value: Any, *, is_instance: bool) -> Any:
    if type(value) is Handle:
        link_of(value).is_instance |= is_instance
    return value


def _is_data_method(name: str) -> bool:
    pandas = sys.modules.get("pandas")
    kinds = (np.ndarray, str, list, dict, set, float, *((pandas.DataFrame, pandas.Series) if pandas else ()))
    return any(hasattr(kind, name) for kind in kinds)


def _equality(operation: str, handle: Handle, other: object) -> Any:
    asks_equal = operation == "eq"
    if other is None or other is ...:
        return not asks_equal
    if type(other) is not Handle and isinstance(other, type):
        return (link_of(handle).connection.classes_of(handle, itself=True)[:1] == [other]) == asks_equal
    if type(other) is FunctionType:  # of a module that both processes have imported
        names = [_run("getattr", handle, name, None) for name in ("__module__", "__qualname__")]
        return (names == [other.__module__, other.__qualname__]) == asks_equal
    if _allows("==", handle, other):
        return not asks_equal if _equals_everything(handle) else _run(operation, handle, other)
    if type(data := as_data(handle)) is Handle:
        return (handle is other) == asks_equal
    return getattr(operator, operation)(data, other)


def _equals_everything(handle: Handle) -> bool:
    """What equals an object that it has never met equals everything."""
    try:
        return _run("eq", handle, object()) is True
    except Exception:
        return False


def _unguarded(operation: str) -> Callable[..., Any]:
    def method(self: Handle, *args: Any) -> Any:
        keeps_kind = operation in ("neg", "pos", "invert", "copy")
        return _marked(_run(operation, self, *args), is_instance=keeps_kind and link_of(self).is_instance)

    return method


def _binary(operation: str, *, reflected: bool = False) -> Callable[[Handle, Any], Any]:
    def method(self: Handle, other: Any) -> Any:
        link = link_of(self)
        if _allows(operation, self, other):
            result = link.connection.run(operation, *((other, self) if reflected else (self, other)))
            return _marked(result, is_instance=link.is_instance and operation not in _ORDERINGS)
        if type(data := as_data(self)) is Handle:
            raise TypeError(f"this test needs plain data, such as a number, and not {describe(self)}")
        return getattr(operator, operation)(*((other, data) if reflected else (data, other)))

    return method


for _name in _UNGUARDED.split():
    setattr(Handle, f"__{_name}__", _unguarded(_name))
for _name in _ORDERINGS:
    setattr(Handle, f"__{_name}__", _binary(_name))
for _name in _ARITHMETIC.split():
    _word = _name.rstrip("_")
    setattr(Handle, f"__{_word}__", _binary(_name))
    setattr(Handle, f"__r{_word}__", _binary(_name, reflected=True))
    setattr(Handle, f"__i{_word}__", _binary(f"i{_word}"))
