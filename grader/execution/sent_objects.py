"""Keeps what a test has passed to the student's code in step with that code's copy of it.

The *parts* of a call's arguments are the objects in them, at any depth, that can change in place. Both
processes know each by one number, and tell by its fingerprint that it has changed. Data is then refilled with
its new content. A library's object, such as a graph or a model, is *moved* instead: the test's own becomes a
handle to the student's copy. Its insides are never filled from a reply, since the library trusts them.

A part is followed for one call, or to the end of the test if the student's code *keeps* it, as a constructor
does.
"""

import io
import pickle
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable
from functools import cached_property, partial
from itertools import islice
from types import BuiltinFunctionType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from grader.execution.copies import is_table, refill, set_state, state_of
from grader.execution.handles import Handle, handle_of
from grader.execution.lent_objects import Proxy, is_lendable
from grader.values.tensors import as_numpy, tensor_parts

FIRST_PART = 2**40  # on the wire, a handle with a number from here on stands for a part

_SCALARS = frozenset({int, float, complex, bool, str, bytes, type(None), np.float64, np.int64})
_SEQUENCES = (list, tuple, deque)
_PLAIN_TYPES: dict[type, type] = {list: list, deque: list, dict: dict, set: set, bytearray: bytes}
# In one call. Anything further counts as the content of its container.
_MOST_PARTS, _MOST_VISITS = 200, 1_000
_MOST_KEPT, _MOST_KEPT_BYTES = 50, 400_000  # since each later operation pays to look at them


def parts_of(values: Iterable[Any], objects: Collection[int]) -> list[Any]:
    """The outermost come first. `objects` are the ids of those beside plain containers that may count."""
    found: dict[int, Any] = {}
    queue = [(value, False) for value in values]
    for value, is_inside_object in islice(queue, _MOST_VISITS):
        if type(value) not in (list, tuple, dict, set, bytearray) and id(value) not in objects:
            continue
        if id(value) in found or isinstance(value, np.generic) or is_code(value):
            continue
        items: Iterable[Any] = value if isinstance(value, _SEQUENCES) else ()
        if isinstance(value, dict):
            items = value.values()
        elif not items and not isinstance(value, tuple | np.ndarray):
            items = () if is_table(value) or tensor_parts(value) else getattr(value, "__dict__", {}).values()
        is_object = not is_data(value) and not isinstance(value, tuple)
        if is_object or not (is_inside_object or isinstance(value, tuple)):
            found[id(value)] = value
        if len(queue) < _MOST_VISITS:
            inner = (item for item in islice(items, _MOST_VISITS) if type(item) not in _SCALARS)
            queue += [(item, is_inside_object or is_object) for item in inner]
    return list(found.values())[:_MOST_PARTS]


def is_code(value: Any) -> bool:
    """Whether it is a function or a class, unlike a spline or a graph's `edges`, which can be called too."""
    return callable(value) and hasattr(value, "__name__")


def is_data(part: Any) -> bool:
    """Whether it can be refilled from a reply."""
    is_container = isinstance(part, np.ndarray | list | dict | set | deque | bytearray | SimpleNamespace)
    return is_container or is_table(part) or state_of(part) is not None or tensor_parts(part) is not None


def content_of(part: Any) -> Any:
    """What `set_content` takes, as a shallow copy."""
    for kind, plain in _PLAIN_TYPES.items():
        if isinstance(part, kind):
            return plain(part)
    if isinstance(part, np.ndarray) or is_table(part) or tensor_parts(part):
        return as_numpy(part).copy()
    return state_of(part) or dict(vars(part))


def set_content(part: Any, content: Any) -> None:
    if state_of(part) is not None:
        set_state(part, content)
    elif tensor_parts(part):  # its array shares its memory
        refill(as_numpy(part), content)
    elif is_data(part) and not isinstance(part, SimpleNamespace):
        refill(part, content)
    else:
        refill(vars(part), content)


class FollowedParts:
    """The parts that one process is following, by number."""

    def __init__(self, parts: dict[int, Any]) -> None:
        self.parts = dict(parts)
        self._fingerprints = {number: _fingerprint(part) for number, part in parts.items()}

    def numbers(self, wanted: Callable[[Any], bool] = lambda _: True) -> dict[int, int]:
        """By id."""
        return {id(part): number for number, part in self.parts.items() if wanted(part)}

    def add(self, other: "FollowedParts") -> None:
        self.parts |= other.parts
        self._fingerprints |= other._fingerprints

    def keep(self, numbers: Collection[int]) -> None:
        """Go on following only these, and of them only the latest if they are many or large."""
        kept, room = {}, _MOST_KEPT_BYTES
        for number in sorted(self.parts.keys() & numbers, reverse=True)[:_MOST_KEPT]:
            if (size := len(self._fingerprints[number])) <= room:
                kept[number], room = self.parts[number], room - size
        self.parts, self._fingerprints = kept, {number: self._fingerprints[number] for number in kept}

    def take_changed(self) -> dict[int, Any]:
        """Those that have changed since the last time."""
        before = self._fingerprints
        self._fingerprints = {number: _fingerprint(part) for number, part in self.parts.items()}
        return {
            number: part
            for number, part in self.parts.items()
            if self._fingerprints[number] != before[number]
        }

    def references(self) -> dict[int, int]:
        """How many there are to each. One has been kept if it has more after a call than before."""
        return {number: sys.getrefcount(self.parts[number]) for number in self.parts}


def _fingerprint(part: Any) -> bytes:
    """Bytes that differ once the part has changed. They are never loaded."""
    if type(part) is np.ndarray and not part.dtype.hasobject:
        return str(part.shape).encode() + part.tobytes()
    data = io.BytesIO()
    try:
        _Fingerprinter(data, 4).dump(part)
    except Exception:  # something that cannot be pickled has been put into it
        return b""
    return data.getvalue()


class _Fingerprinter(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        is_named = issubclass(kind, type) or kind in (FunctionType, BuiltinFunctionType)
        if is_named and "<" not in obj.__qualname__ and obj.__module__ != "__main__":
            return NotImplemented
        is_stand_in = type(handle_of(obj)) is Handle or issubclass(kind, Proxy | partial)
        if is_named or is_stand_in or is_lendable(obj):
            return int, (id(obj),)
        if kind.__module__.startswith(("numpy", "pandas")) or not hasattr(obj, "__dict__"):
            return NotImplemented
        if tensor_parts(obj):  # only its entries count: right code may well ask for its gradient
            return list, (), as_numpy(obj)
        recipe = obj.__reduce_ex__(4)
        if isinstance(recipe, tuple) and len(recipe) > 2 and type(recipe[2]) is dict:
            state = {name: value for name, value in recipe[2].items() if not _is_cache(kind, name, value)}
            return *recipe[:2], state, *recipe[3:]
        return recipe


def _is_cache(kind: type, name: Any, value: Any) -> bool:
    """Merely looking at an object sets some attributes: a graph's `edges`, or a sparse matrix's flags."""
    is_flag = isinstance(value, bool | np.bool_) and str(name).startswith("_")
    return is_flag or isinstance(getattr(kind, str(name), None), cached_property)
