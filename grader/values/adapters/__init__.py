"""Adapters, which express a library's types in simpler values.

Each is a module here, named after its library, with three functions:

- `take_apart(value)` gives the value's `Parts`, or None if it is not data;
- `put_together(parts)` does the reverse. The parts may come from a student's process;
- `source(value, source_of)` gives Python that makes the value, and `IMPORTS` the lines that this may need.

A library of tensors has a little more: see `grader.values.tensors`.
`standard.py` serves Python's own types. An adapter is imported only when one of its values turns up.
"""

from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from msgspec import Struct

_LIBRARY_OF = {"jaxlib": "jax"}  # where a library's classes are defined in another package


class Parts(Struct, frozen=True):
    """A value, in simpler values."""

    type: str  # the adapter's name, a dot, and a name that the adapter knows: "pandas.Series"
    content: Any  # what it is compared as
    details: Any = None  # what else it takes to rebuild it; this is not compared
    labels: Any = None  # one for each row of the content, or of each column if the content is a dict
    numbered: bool = False  # whether the labels are only the numbers that the rows once had


class Symbol(str):
    """Text that stands for a value, such as a time in a time zone. It equals no ordinary text."""

    __slots__ = ()


def take_apart(value: Any) -> Parts | None:
    return next(filter(None, (adapter.take_apart(value) for adapter in adapters_for(value))), None)


def put_together(parts: Parts) -> Any:
    adapter = adapter_named(parts.type.partition(".")[0])
    if adapter is None:
        raise ValueError("no adapter has that name")
    return adapter.put_together(parts)


def adapters_for(value: Any) -> list[ModuleType]:
    """Those of the libraries that the value's class comes from, and then Python's own."""
    return _adapters_for_class(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _adapters_for_class(kind: type) -> list[ModuleType]:
    modules = [str(base.__module__).partition(".")[0] for base in kind.__mro__]
    libraries = [_LIBRARY_OF.get(module, module) for module in modules]
    return list(filter(None, map(adapter_named, dict.fromkeys([*libraries, "standard"]))))


@cache
def adapter_named(library: str) -> ModuleType | None:
    module = f"{__name__}.{library}"
    return import_module(module) if library.isalnum() and find_spec(module) else None
