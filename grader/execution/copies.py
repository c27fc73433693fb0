"""Keeps a value in step with the copy of it that the other process has changed in place.

Data crosses between a test and the student's code as a copy. `refill` repeats a change. `sent_objects.py`
finds those to an argument, and `AttributeCopies` those to an attribute, as in `model.params["W"][0] += h`.
"""

import io
import random
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from msgspec import Struct

from grader.execution.arguments import differ

# The keys that lead from an attribute to a container within it, what that held, and what it holds now.
Edit = tuple[tuple[Any, ...], Any, Any]
Member = str | tuple[Any, ...]  # an attribute's name, or an item's key in a tuple, as for `graph.nodes[0]`

_MOST_CONTAINERS = 200  # that are followed in one attribute
# A larger container is looked at only once, since each call would pay for it.
_MOST_ENTRIES, _MOST_ITEMS = 100_000, 2_000


def is_table(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and type(value) in (pandas.DataFrame, pandas.Series)


def refill(container: Any, content: Any) -> bool:
    """Give a container new content in place. False if it cannot take it."""
    if container is content:
        return True
    if isinstance(container, np.ndarray):
        if container.size != content.size or not container.flags.writeable:
            return False  # other arrays may be views of its memory
        if container.shape != content.shape and container.flags.c_contiguous:
            container.resize(content.shape, refcheck=False)
        container[...] = content.reshape(container.shape)
    elif isinstance(container, list | deque | bytearray):
        container.clear()
        container.extend(content)
    elif isinstance(container, dict | set):
        container.clear()
        container.update(content)
    elif is_table(container) and type(content) is type(container):
        container.__init__(content)  # its columns and labels may have changed too
    else:
        return False
    return True


def state_of(value: Any) -> Any:
    """The state of a random generator or of a file in memory, which using it changes. Otherwise None."""
    if type(value) in (io.StringIO, io.BytesIO):
        return None if value.closed else (value.getvalue(), value.tell())
    if type(value) is random.Random:
        return value.getstate()
    if type(value).__module__.startswith("numpy.random"):
        if type(value) is np.random.Generator:
            return value.bit_generator.state
        if type(value) is np.random.RandomState:
            return value.get_state(legacy=False)
    return None


def set_state(value: Any, state: Any) -> None:
    if type(value) in (io.StringIO, io.BytesIO):
        content, position = state
        value.seek(0)
        value.truncate()
        value.write(content)
        value.seek(min(position, len(content)))
    elif type(value) is random.Random:
        value.setstate(state)
    elif type(value) is np.random.Generator:
        value.bit_generator.state = state
    else:
        value.set_state(state)


class _Watched(Struct):
    """One container in the copy of an attribute."""

    owner: Any
    name: Member
    path: tuple[Any, ...]
    container: Any
    before: Any  # a shallow copy

    @property
    def is_worth_watching(self) -> bool:
        """Whether it is small, and anything else refers to it, or to the memory of which it is a view."""
        if type(self.container) is not np.ndarray:
            return len(self.container) <= _MOST_ITEMS and sys.getrefcount(self.container) > 2
        has_views = self.container.base is not None and sys.getrefcount(self.container.base) > 2
        return self.container.size <= _MOST_ENTRIES and (has_views or sys.getrefcount(self.container) > 2)


class AttributeCopies:
    """The copies that this process has of attributes of the other's objects."""

    def __init__(self) -> None:
        self._watched: list[_Watched] = []

    def watch(self, owner: Any, name: Member, value: Any) -> None:
        for path, container in islice(_containers(value, ()), _MOST_CONTAINERS):
            self._watched.append(_Watched(owner, name, path, container, container.copy()))

    def take_edits(self) -> list[tuple[Any, Member, Edit]]:
        """What was done to them since the last time, each with its owner and name, for `apply_edit`."""
        edits = []
        for one in self._watched:
            if change := _change(one.before, one.container):
                edits.append((one.owner, one.name, (one.path, *change)))
                one.before = one.container.copy()
        self._watched = [one for one in self._watched if one.is_worth_watching]
        return edits


def apply_edit(value: Any, edit: Edit) -> None:
    """Repeat an edit in an attribute's own value, unless that has changed since the copy was made."""
    path, before, now = edit
    with suppress(LookupError):
        for key in path:
            value = _items(value)[key]
        if type(value) in (np.ndarray, set):
            if type(value) is type(before) is type(now) and not differ(value, before):
                refill(value, now)
        elif type(value) in (list, dict) and list(items := _items(value)) == before:
            keys, replaced = now
            content = {key: replaced[key] if key in replaced else items[key] for key in keys}
            refill(value, content if type(value) is dict else content.values())


def _change(before: Any, now: Any) -> tuple[Any, Any] | None:
    """Of a list or dict only the keys and the new items are given, so the others stay the same objects."""
    if type(now) in (np.ndarray, set):
        return (before, now) if (before != now if type(now) is set else differ(before, now)) else None
    old, new = _items(before), _items(now)
    replaced = {key: item for key, item in new.items() if key not in old or old[key] is not item}
    return (list(old), (list(new), replaced)) if replaced or list(old) != list(new) else None


def _items(value: Any) -> dict[Any, Any]:
    """By key or by position. Any other object has none, so a path leads only through data."""
    if type(value) is dict:
        return value
    return dict(enumerate(value)) if type(value) in (list, tuple) else {}


def _containers(value: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if type(value) in (list, dict, set) or (type(value) is np.ndarray and not value.dtype.hasobject):
        yield path, value
    for key, item in _items(value).items():
        if type(item) in (list, dict, set, tuple, np.ndarray):
            yield from _containers(item, (*path, key))
