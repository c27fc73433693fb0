"""A batch of arguments, packed by the grader and unpacked in the student's process.

Pickle is safe in this direction only, and is several times quicker to read than the wire form of answers.
All arrays share one buffer, so that unpacking copies nothing, and one comparison shows whether any of them
was changed.
"""

import math
import pickle
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from grader.values.adapters import Parts, put_together
from grader.values.tensors import as_numpy, is_tensor, tensor_parts
from grader.values.tree import Wire, from_wire, to_wire

Arguments = tuple[Any, ...]

_ALIGNMENT = 16
_MOST_PASSES = 1000
_IMMUTABLE = (int, float, complex, str, type(None), np.generic)
_shape_of = attrgetter("shape")


class _View:
    """Unpickles as an array over part of the buffer."""

    def __init__(self, array: np.ndarray, buffer: bytearray) -> None:
        self._recipe = (array.shape, array.dtype, buffer, len(buffer))
        buffer += array.tobytes() + bytes(-array.nbytes % _ALIGNMENT)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.ndarray, self._recipe


class _Tensor:
    """Unpickles as a tensor. Its library need not be imported until then."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts

    def __reduce__(self) -> tuple[Any, ...]:
        return _tensor, (self.parts.type, self.parts.content, self.parts.details)


def _tensor(kind: str, content: np.ndarray, details: Any) -> Any:
    return put_together(Parts(kind, content, details))


def pack_stored(cases: Wire) -> bytes:
    return pack(from_wire(cases, build=lambda parts: (_Tensor if is_tensor(parts) else put_together)(parts)))


def pack(cases: Sequence[Arguments]) -> bytes:
    buffer = bytearray()
    views: list[_View] = []
    shapes: list[tuple[int, ...]] = []
    all_in_buffer = True

    def place(value: Any) -> Any:
        nonlocal all_in_buffer
        if type(value) is np.ndarray and value.size and not value.dtype.hasobject:
            views.append(_View(value, buffer))
            shapes.append(value.shape)
            return views[-1]
        if isinstance(value, _IMMUTABLE):
            return value
        all_in_buffer = False
        # Cases must not share a list that one call may change, so all else is copied.
        if parts := value.parts if type(value) is _Tensor else tensor_parts(value):
            return _Tensor(Parts(parts.type, place(parts.content), place(parts.details)))
        if type(value) is dict:
            return {key: place(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(place, value))
        return pickle.loads(pickle.dumps(value))

    placed = [tuple(map(place, arguments)) for arguments in cases]
    return pickle.dumps((placed, buffer, views, shapes, all_in_buffer), pickle.HIGHEST_PROTOCOL)


class Unpacked:
    cases: list[Arguments]

    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self.cases, self._buffer, self._views, self._shapes, self._all_in_buffer = pickle.loads(packed)
        self._before = bytes(self._buffer)

    def changed(self) -> dict[int, int]:
        """For the position of each argument that a call changed, the first case in which it did."""
        same_arrays = self._buffer == self._before and list(map(_shape_of, self._views)) == self._shapes
        if same_arrays and self._all_in_buffer:
            return {}
        changed: dict[int, int] = {}
        for case, (now, before) in enumerate(zip(self.cases, Unpacked(self._packed).cases, strict=True)):
            for position, pair in enumerate(zip(now, before, strict=True)):
                if position not in changed and differ(*pair):
                    changed[position] = case
        return changed


def size_of(arguments: Arguments) -> int:
    """Roughly how much work an input asks for. An integer may be a number of passes."""
    return sum(min(abs(one), _MOST_PASSES) if type(one) is int else _entries(one) for one in arguments)


def _entries(value: Any) -> int:
    if isinstance(value, list | tuple | set | dict):
        return 1 + sum(map(_entries, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str) else math.prod(getattr(value, "shape", ()))


def differ(one: Any, other: Any) -> bool:
    """Of a tensor only the entries count: right code may well ask for its gradient.

    Objects that are not data all count as the same.
    """
    if isinstance(one, _IMMUTABLE):
        return False
    if not type(one) is type(other) is np.ndarray:
        one, other = as_numpy(one), as_numpy(other)
    if type(one) is type(other) is dict:
        return list(one) != list(other) or any(
            _replaced_or_changed(one[key], theirs) for key, theirs in zip(one, other.values(), strict=True)
        )
    if type(one) is np.ndarray and not one.dtype.hasobject:
        return bool(one.shape != other.shape or one.tobytes() != other.tobytes())
    return _data_of(one) != _data_of(other)


def _data_of(value: Any) -> Wire:
    return to_wire([value], lambda _: 0)


def _replaced_or_changed(one: Any, other: Any) -> bool:
    are_arrays = type(one) is type(other) is np.ndarray and one.dtype == other.dtype
    return differ(one, other) if are_arrays else _data_of(one) != _data_of(other)
