"""The globals of a notebook's test, which runs in the grader and seems to run in the student's notebook.

A name that the test does not bind is read from the student's state: data comes as a copy, and anything else
as a proxy. Copies, files and random generators are kept in step with the student's around each call.
"""

import builtins
import copy
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from msgspec import Struct

from grader.execution.arguments import differ
from grader.execution.proxies import NotebookConnection, Proxy, exception_class
from grader.model.notebook import CellTest
from grader.model.release import stays_inside
from grader.model.submission import Problem

# A plot is in the student's process, and so must be whatever draws on it or asks for the current one.
_STUDENTS_MODULES = ("matplotlib.pyplot",)
_SMALL = 500  # items. A larger value is not read again after each call.
_CONTAINERS = (np.ndarray, list, dict, set)
_PATCHABLE = {"print": builtins.print}  # the connection sees to `input`


class _Copy(Struct):
    """A value that was read from the student's state."""

    identity: int
    value: Any
    as_read: Any  # a snapshot, if the value can change in place
    is_stale: bool = False

    @property
    def is_small(self) -> bool:
        size = self.value.size if type(self.value) is np.ndarray else len(self.value)
        return bool(size <= _SMALL)


class StudentNames(dict[str, Any]):
    """With `shared`, as in nbgrader, what one test binds is there for the next, and for the student's code.

    `data` are the files that the grader and the student's process both had from the start.
    """

    def __init__(
        self, connection: NotebookConnection, data: Mapping[str, bytes], *, shared: bool, live: bool
    ) -> None:
        super().__init__()
        self._connection, self._data, self._shared, self._live = connection, data, shared, live
        connection.before, connection.after = self._before_call, self._after_call
        self._test = CellTest(title="", code="", points=0)
        self._copies: dict[str, _Copy] = {}
        self._arrays: dict[int, Any] = {}  # by identity, since the student's code last ran
        self._deleted: set[str] = set()
        self._forwarded: set[str] = set()
        self._files: dict[str, bytes | None] = {}  # as they were when last in step
        self._patches: dict[str, Any] = {}
        self.absent: dict[str, Problem] = {}  # why each name that the test asked for is not defined
        self.seeded: set[str] = set()  # the generators that the test has seeded since the last call
        self.has_students_files = False

    def moved(self) -> None:
        """The student's notebook has run on to another place."""
        self._arrays.clear()
        self._copies.clear()

    def begin(self, test: CellTest, test_builtins: dict[str, Any]) -> None:
        for name in [name for name, value in dict.items(self) if not self._connection.is_alive(value)]:
            dict.__delitem__(self, name)
        if not all(self._connection.is_alive(one.value) for one in self._copies.values()):
            self._copies.clear()
        for name in test.reads if self._shared else list(dict.keys(self)):
            dict.pop(self, name, None)
        dict.update(self, __builtins__=test_builtins, __name__="__main__")
        self._test, self._deleted, self._forwarded, self.absent = test, set(), set(), {}
        self._patches = dict(_PATCHABLE)
        self._pull_files()

    def start_forwarding(self) -> None:
        """From here on, the code is the test's own, and not the author's imports."""
        self._forwarded = set(self._test.shared_at_once)

    def end(self) -> None:
        """Leave the student's state as the test would have, had it run there."""
        self._push_changes(every=True)
        if self._connection.has_patched:
            self._connection.ask("unpatch")
        for name in () if self._live else self._test.shared_after:
            value = dict.get(self, name, _bind)
            if type(value) is Proxy or not (callable(value) or isinstance(value, ModuleType)):
                _bind(self._connection, name, value)

    def _is_students(self, name: str) -> bool:
        """A built-in is the grader's, unless the reference binds its name too."""
        return name in self._test.reads or not (
            name[:2] == "__" or name in dict.get(self, "__builtins__", ())
        )

    def __missing__(self, name: str) -> Any:
        if name in self._deleted or not self._is_students(name):
            raise KeyError(name)
        known = self._copies.get(name)
        if known and not known.is_stale:
            return known.value
        try:
            identity, value, lineage, arrays = self._connection.ask("look_up", name)
        except NameError as error:
            self.absent[name] = vars(error).get("problem") or Problem(str(error))
            raise KeyError(name) from None
        if lineage:
            value = exception_class(tuple(map(str, lineage[:20])))
        if arrays and type(value) in (list, tuple):  # `[a] == [a]` holds only for the very same array
            items = (
                self._arrays.setdefault(arrays[at], one) if at in arrays else one
                for at, one in enumerate(value)
            )
            value = type(value)(items)
        if type(value) is np.ndarray:
            value = self._arrays.setdefault(identity, value)
        # Two names for one list are that here too, and a list that is read again is still the same list.
        same = next(
            (one for one in self._copies.values() if one.identity == identity and one.as_read is not None),
            None,
        )
        if same and type(same.value) is type(value) and _refill(same.value, value):
            value = same.value
        snapshot = _snapshot(value)
        self._copies[name] = _Copy(identity, value, snapshot)
        if same and same.value is value:
            same.as_read = snapshot
        return value

    def __setitem__(self, name: str, value: Any) -> None:
        if type(value) is ModuleType and value.__name__ in _STUDENTS_MODULES:
            value = self._connection.ask("import", value.__name__)
        dict.__setitem__(self, name, value)
        self._deleted.discard(name)
        if name in self._forwarded:
            self._copies.pop(name, None)
            _bind(self._connection, name, value)

    def __delitem__(self, name: str) -> None:
        self[name]  # raises KeyError if nothing has that name
        dict.pop(self, name, None)
        self._deleted.add(name)
        if self._shared and (name in self._test.reads or name in self._forwarded):
            self._connection.ask("unbind", name)
            self._forwarded.add(name)

    def __contains__(self, name: object) -> bool:
        return name in self.keys()

    def __iter__(self) -> Iterator[str]:
        yield from self.keys()

    def keys(self) -> Any:
        theirs = (
            name for name in self._connection.ask("names") if type(name) is str and self._is_students(name)
        )
        return dict.fromkeys(name for name in (*dict.keys(self), *theirs) if name not in self._deleted).keys()

    def items(self) -> Any:
        return {name: self.get(name) for name in self}.items()

    def values(self) -> Any:
        return dict(self.items()).values()

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default

    def _before_call(self, arguments: tuple[Any, ...]) -> None:
        connection = self._connection
        self._push_changes(every=False)
        if self._live:  # the kernel's generators, built-ins and files are the test's own
            return
        if self.seeded:
            numpy_state = np.random.get_state() if "numpy" in self.seeded else None
            connection.ask(
                "set_generators", numpy_state, random.getstate() if "random" in self.seeded else None
            )
            self.seeded.clear()
        for name, before in self._patches.items():
            if (now := getattr(builtins, name)) is not before:  # as by unittest.mock.patch
                self._patches[name] = now
                connection.ask("patch", "__main__", name, now)
        named = [one for one in arguments if type(one) is str and 0 < len(one) < 200 and "." in one]
        for name in filter(stays_inside, (*self._test.files, *named)):
            with suppress(OSError, ValueError):
                is_hidden = name in self._data and name not in named  # the student's code does not need it
                if not is_hidden and (content := Path(name).read_bytes()) != self._files.get(
                    name, self._given(name)
                ):
                    connection.ask("write_file", name, content)
                    self._files[name] = content

    def _given(self, name: str) -> bytes | None:
        return self._connection.students_files.get(name)

    def _after_call(self) -> None:
        self._arrays.clear()
        self._push_changes(every=False)
        for one in self._copies.values():
            one.is_stale = one.is_small if one.as_read is not None else not hasattr(type(one.value), "shape")
        self._pull_files()

    def _push_changes(self, *, every: bool) -> None:
        for name, one in list(self._copies.items()):
            is_due = one.as_read is not None and (
                every or one.is_small or self._connection.was_changed(one.value)
            )
            if is_due and differ(one.value, one.as_read):
                one.as_read = _snapshot(one.value)
                self._connection.ask("overwrite", name, one.value)
        self._connection.forget_changes()

    def _pull_files(self) -> None:
        """Fetch the files that the test names and the student's code wrote, but no data file."""
        for name in () if self._live else self._test.files:
            if name not in self._data and stays_inside(name) and not name.endswith((".py", ".pyc", ".so")):
                content = self._connection.ask("read_file", name)
                if type(content) is bytes and content != self._files.get(name):
                    self._files[name], self.has_students_files = content, True
                    Path(name).parent.mkdir(parents=True, exist_ok=True)
                    Path(name).write_bytes(content)


def _bind(connection: NotebookConnection, name: str, value: Any) -> None:
    with suppress(Exception):  # what cannot be sent, such as an open file, stays the test's own
        connection.ask("bind", name, value)


def _snapshot(value: Any) -> Any:
    if type(value) not in _CONTAINERS:
        return None
    if type(value) is np.ndarray or len(value) > _SMALL:
        return value.copy()
    # A proxy within it stands for the object itself, and must not be copied.
    return _nested_copy(value)


def _nested_copy(value: Any) -> Any:
    if type(value) is list:
        return [*map(_nested_copy, value)]
    if type(value) is dict:
        return {key: _nested_copy(item) for key, item in value.items()}
    return copy.copy(value) if type(value) in _CONTAINERS else value


def _refill(container: Any, content: Any) -> bool:
    """Give a container new content in place, if it can take it."""
    if container is content:
        return True
    if type(container) is np.ndarray:
        if (container.shape, container.dtype) != (content.shape, content.dtype):
            return False
        container[...] = content
    else:
        container.clear()
        container.extend(content) if type(container) is list else container.update(content)
    return True


class MainModule(ModuleType):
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
