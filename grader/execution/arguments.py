"""A batch of arguments, packed by the grader and unpacked in the student's process.

Pickle is safe in this direction only, and is several times quicker to read than the wire form of answers.
 All arrays share one buffer, so that unpacking copies nothing and one
comparison shows whether any of them was changed.
"""

import pickle
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from grader.values.tree import to_wire

Arguments = tuple[Any, ...]

_ALIGNMENT = 16
_IMMUTABLE = (int, float, complex, str, type(None), np.generic)
_shape_of = attrgetter("shape")


class _View:
    """Unpickles as an array over part of the buffer."""

    def __init__(self, array: np.ndarray, buffer: bytearray) -> None:
        self._recipe = (array.shape, array.dtype, buffer, len(buffer))
        buffer += array.tobytes() + bytes(-array.nbytes % _ALIGNMENT)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.ndarray, self._recipe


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
        return pickle.loads(pickle.dumps(value))  # cases must not share a list that one call may change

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


def differ(one: Any, other: Any) -> bool:
    if isinstance(one, _IMMUTABLE):
        return False
    if type(one) is np.ndarray and not one.dtype.hasobject:
        return bool(one.shape != other.shape or one.tobytes() != other.tobytes())
    return to_wire([one], lambda _: 0) != to_wire([other], lambda _: 0)
