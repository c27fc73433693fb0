"""The globals of a notebook's test, which runs in the grader and seems to run in the student's notebook.

A name that the test does not bind is read from the student's state: data comes as a copy, and anything else
as a handle. Copies, files and random generators are kept in step with the student's around each call.
"""

import builtins
import random
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from msgspec import Struct

from grader.execution.arguments import differ
from grader.execution.connection import Connection, problem_of
from grader.execution.copies import AttributeCopies, refill
from grader.execution.handles import Handle, handle_of
from grader.execution.limits import TimeBudget
from grader.execution.remote_session import Exposure, RemoteSession
from grader.model.notebook import CellTest
from grader.model.release import stays_inside
from grader.model.submission import Problem

# These operations send the student's process no more than a name.
_ONLY_READING = ("look_up", "names", "origin", "summary", "lineage", "plain", "len", "repr", "str", "array")
# A plot is in the student's process, and so must be whatever draws on it or asks for the current one.
_PYPLOT = "matplotlib.pyplot"
_SMALL = 500  # items. A larger value is not read again after each call.
_LONGEST_FILE_NAME = 200
_CONTAINERS = (np.ndarray, list, dict, set)
_ABSENT = object()


class NotebookConnection(Connection):
    """Carries all the tests of one run, so an object outlives the test that found it.

    A guarded operation is allowed if the same test did it to an object of the reference's.
    """

    def __init__(self, session: RemoteSession, packages: Collection[str], *, live: bool) -> None:
        super().__init__(session, TimeBudget(0), Exposure.NEITHER, packages=packages, console=not live)
        # Called before and after anything that may run the student's code.
        self.before: Callable[[tuple[Any, ...]], None] = lambda arguments: None
        self.after: Callable[[], None] = lambda: None
        self.received: set[bytes] = set()  # from the student, as a value or a file
        self._attributes = AttributeCopies()
        self.begin_test(self.budget, ())

    def begin_test(self, budget: TimeBudget, allowed: Collection[str] | None, output: object = None) -> None:
        """`allowed` is None for the reference, which may do anything. The test prints to `output`."""
        self.budget, self._allowed, self._output = budget, allowed, output
        self.used: set[str] = set()  # the guarded operations that the test has asked for
        self.sent: set[str] = set()  # all that it has had done
        self.kept.keep(())

    @property
    def has_told(self) -> bool:
        """Whether the student's process could now repeat something of this test's."""
        return not self.sent.issubset(_ONLY_READING)

    def allows(self, operation: str, handle: Handle | None = None) -> bool:
        self.used.add(operation)
        if self._allowed is None or operation in self._allowed:
            return True
        return handle is not None and self._is_unguarded(handle)

    def _ask(self, operation: str, args: tuple[Any, ...], kwargs: dict[str, Any], *, follows: bool) -> Any:
        self.sent.add(operation)
        value = super()._ask(operation, args, kwargs, follows=follows)
        self.received.update(
            one for one in (value if type(value) is tuple else [value]) if type(one) is bytes
        )
        return value

    def run(self, operation: str, /, *args: Any, **kwargs: Any) -> Any:
        self.send_edits()
        self.before(args)
        try:
            value = super().run(operation, *args, **kwargs)
            if operation in ("getattr", "setattr", "getitem"):
                copy = args[2] if operation == "setattr" else value
                if id(copy) not in self.kept.numbers():
                    self._attributes.watch(args[0], args[1:] if operation == "getitem" else args[1], copy)
            return value
        finally:
            if not self.budget.stopped:
                self.after()

    def send_edits(self) -> None:
        """Repeat in the student's objects what the test did to its copies of their attributes."""
        for owner, name, edit in self._attributes.take_edits():
            if self.is_alive(owner):
                self.ask("edit", owner, name, edit)

    def _expects_moves(self) -> bool:
        return self.allows("move")

    def _listens_for_warnings(self) -> bool:
        """A test begins with all of them ignored, and one that cares sets a filter of its own."""
        return not warnings.filters or warnings.filters[0][0] != "ignore"

    def _passes_on_printing(self) -> bool:
        """Where the reference printed nothing, a stray print is no fault, unless the test listens for it."""
        return sys.stdout is not self._output or self.allows("print")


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

    `data` are the files that the student's process began with, and `secrets` those that only tests have.
    """

    def __init__(
        self,
        connection: NotebookConnection,
        data: Mapping[str, bytes],
        secrets: Collection[str],
        *,
        shared: bool,
        live: bool,
    ) -> None:
        super().__init__()
        self._connection, self._shared, self._live = connection, shared, live
        connection.before, connection.after = self._before_call, self._after_call
        self._test = CellTest(title="", code="", points=0)
        self._copies: dict[str, _Copy] = {}
        self._arrays: dict[int, Any] = {}  # by identity, since the student's code last ran
        self._deleted: set[str] = set()
        self._forwarded: set[str] = set()  # the names that the student's code sees the test bind at once
        self._authors_files = {*data, *secrets}
        self._files = dict(data)  # as the student's process has them
        self._print: object = print  # as the student's code has it
        self.absent: dict[str, Problem] = {}  # why each name that the test asked for is not defined
        self.seeded: set[str] = set()  # the generators that the test has seeded since the last call

    def forget_copies(self) -> None:
        """Call this when the student's notebook has run on to another place."""
        self._arrays.clear()
        self._copies.clear()

    def begin(self, test: CellTest, test_builtins: dict[str, Any]) -> None:
        for name in [name for name, value in dict.items(self) if self._is_dead(value)]:
            dict.__delitem__(self, name)
        if any(self._is_dead(one.value) for one in self._copies.values()):
            self._copies.clear()
        for name in test.reads if self._shared else list(dict.keys(self)):
            dict.pop(self, name, None)
        dict.update(self, __builtins__=test_builtins, __name__="__main__")
        self._test, self._deleted, self._forwarded, self.absent = test, set(), set(), {}
        self._print = print
        self._pull_files()

    def start_forwarding(self) -> None:
        """From here on, the code is the test's own, and not the author's imports."""
        self._forwarded = set(self._test.shared_at_once)
        self.seeded.clear()

    def end(self) -> None:
        """Leave the student's state as the test would have, had it run there."""
        self._connection.send_edits()
        self._push_changes(every=True)
        if "patch" in self._connection.sent:
            self._connection.ask("unpatch")
        for name in () if self._live else self._test.shared_after:
            value = dict.get(self, name, _ABSENT)
            is_code = type(value) is not Handle and (callable(value) or isinstance(value, ModuleType))
            if value is not _ABSENT and not is_code:
                self._bind(name, value)

    def __missing__(self, name: str) -> Any:
        if name in self._deleted or not self._is_students(name):
            raise KeyError(name)
        known = self._copies.get(name)
        if known and not known.is_stale:
            return known.value
        try:
            identity, value, arrays = self._connection.ask("look_up", name)
        except NameError as error:
            self.absent[name] = problem_of(error) or Problem(str(error))
            raise KeyError(name) from None
        if arrays and type(value) in (list, tuple):  # `[a] == [a]` holds only for the very same array
            value = type(value)(
                self._arrays.setdefault(arrays[at], item) if at in arrays else item
                for at, item in enumerate(value)
            )
        if type(value) is np.ndarray:
            value = self._arrays.setdefault(identity, value)
        snapshot = _snapshot(value)
        # Two names for one list are that here too, and a list that is read again is still the same list.
        same = next((one for one in self._copies.values() if one.identity == identity), None)
        if same and _is_same_kind(same.value, value) and refill(same.value, value):
            value, same.as_read = same.value, snapshot
        self._copies[name] = _Copy(identity, value, snapshot)
        return value

    def __setitem__(self, name: str, value: Any) -> None:
        if type(value) is ModuleType and value.__name__ == _PYPLOT:
            value = self._connection.ask("__import__", _PYPLOT, fromlist=["show"])
        dict.__setitem__(self, name, value)
        self._deleted.discard(name)
        if name in self._forwarded:
            self._copies.pop(name, None)
            self._bind(name, value)

    def __delitem__(self, name: str) -> None:
        self[name]  # raises KeyError if nothing has that name
        dict.pop(self, name, None)
        self._deleted.add(name)
        if self._shared and (name in self._test.reads or name in self._forwarded):
            self._connection.ask("unbind", name)
            self._forwarded.add(name)

    # For `globals()` and `dir()`.

    def __contains__(self, name: object) -> bool:
        return name in self.keys()

    def __iter__(self) -> Iterator[str]:
        yield from self.keys()

    def keys(self) -> Any:
        theirs = [name for name in self._connection.ask("names") if type(name) is str]
        names = (*dict.keys(self), *filter(self._is_students, theirs))
        return dict.fromkeys(name for name in names if name not in self._deleted).keys()

    def items(self) -> Any:
        return {name: self.get(name) for name in self}.items()

    def values(self) -> Any:
        return dict(self.items()).values()

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default

    def _is_students(self, name: str) -> bool:
        """A built-in is the grader's, unless the reference binds its name too."""
        is_builtin = name.startswith("__") or name in dict.get(self, "__builtins__", ())
        return name in self._test.reads or not is_builtin

    def _is_dead(self, value: object) -> bool:
        return type(handle := handle_of(value)) is Handle and not self._connection.is_alive(handle)

    def _bind(self, name: str, value: Any) -> None:
        with suppress(Exception):  # what cannot be sent, such as an open file, stays the test's own
            self._connection.ask("bind", name, value)

    def _before_call(self, arguments: tuple[Any, ...]) -> None:
        self._push_changes(every=False)
        if self._live:  # the kernel's generators, built-ins and files are the test's own
            return
        if self.seeded:
            numpy_state = np.random.get_state() if "numpy" in self.seeded else None
            python_state = random.getstate() if "random" in self.seeded else None
            self._connection.ask("set_generators", numpy_state, python_state)
            self.seeded.clear()
        if builtins.print is not self._print:  # as by unittest.mock.patch. The connection sees to `input`.
            self._print = builtins.print
            self._connection.ask("patch", "__main__", "print", self._print)
        self._push_files(arguments)

    def _after_call(self) -> None:
        self._arrays.clear()
        self._push_changes(every=False)
        for one in self._copies.values():
            is_table = hasattr(type(one.value), "shape")
            one.is_stale = not is_table if one.as_read is None else one.is_small
        self._pull_files()

    def _push_changes(self, *, every: bool) -> None:
        """Repeat in the student's state what was done to the copies: the small ones, or `every` one."""
        changed = {id(argument) for argument, _ in self._connection.changed}
        for name, one in list(self._copies.items()):
            is_due = one.as_read is not None and (every or one.is_small)
            if id(one.value) in changed or (is_due and differ(one.value, one.as_read)):
                one.as_read = _snapshot(one.value)
                self._connection.ask("overwrite", name, one.value)
        self._connection.changed.clear()

    def _push_files(self, arguments: tuple[Any, ...]) -> None:
        """Send the files that the test has written, and those that it names in this call."""
        named = [
            one for one in arguments if type(one) is str and "." in one and len(one) < _LONGEST_FILE_NAME
        ]
        written = [name for name in self._test.files if name not in self._authors_files]
        for name in filter(stays_inside, (*written, *named)):
            with suppress(OSError, ValueError):
                if (content := Path(name).read_bytes()) != self._files.get(name):
                    self._connection.ask("write_file", name, content)
                    self._files[name] = content

    def _pull_files(self) -> None:
        """Fetch the files that the test names and the student's code wrote, but no data file or module."""
        for name in () if self._live else filter(stays_inside, self._test.files):
            if name not in self._authors_files and not name.endswith((".py", ".pyc", ".so")):
                content = self._connection.ask("read_file", name)
                if type(content) is bytes and content != self._files.get(name):
                    self._files[name] = content
                    Path(name).parent.mkdir(parents=True, exist_ok=True)
                    Path(name).write_bytes(content)


def _is_same_kind(one: Any, other: Any) -> bool:
    if type(one) is type(other) is np.ndarray:
        return bool(one.shape == other.shape and one.dtype == other.dtype)
    return type(one) is type(other) and type(one) in _CONTAINERS


def _snapshot(value: Any) -> Any:
    if type(value) not in _CONTAINERS:
        return None
    return value.copy() if type(value) is np.ndarray or len(value) > _SMALL else _nested_copy(value)


def _nested_copy(value: Any) -> Any:
    """Not `deepcopy`: a handle within it stands for the object itself, and must not be copied."""
    if type(value) is list:
        return [*map(_nested_copy, value)]
    if type(value) is dict:
        return {key: _nested_copy(item) for key, item in value.items()}
    return value.copy() if type(value) in _CONTAINERS else value
