"""Handles: proxies that let an ordinary test use functions and objects in the student's process."""

import builtins
import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from grader.execution.limits import TimeBudget
from grader.execution.protocol import Access, Action, CallBack, CalledBack, Raised, Returned
from grader.execution.remote_session import Exposure, RemoteSession
from grader.model.submission import Problem
from grader.values.tree import MALFORMED, from_wire


class StudentError(Exception):
    """The student's code raised. It is also of the built-in kind that they raised, for `pytest.raises`."""

    problem: Problem


class Connection:
    """Carries one test's calls to the student's process, and charges them to one budget."""

    def __init__(self, session: RemoteSession, budget: TimeBudget, exposure: Exposure) -> None:
        self._session, self._budget, self._exposure = session, budget, exposure
        self._callbacks: list[Callable[..., Any]] = []
        self._changed: list[tuple[Any, Any]] = []

    def look_up(self, name: str) -> Any:
        self._session.make_ready(self._budget, self._exposure)
        return self.access(None, "getattr", name)

    def access(self, handle: "Handle | None", action: Action, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        self._session.make_ready(self._budget, self._exposure)
        request = Access(
            None if handle is None else self._number(handle), action, self._pickle((args, kwargs))
        )
        reply = self._session.exchange(request, self._budget)
        while isinstance(reply, CallBack):
            reply = self._session.exchange(self._call_back(reply), self._budget)
        if isinstance(reply, Raised):
            error = _error_class(_nearest_builtin(reply.kinds).__name__)(reply.problem.message)
            error.problem = reply.problem
            raise error
        try:
            if not isinstance(reply, Returned):
                raise TypeError
            value, changed = from_wire(reply.values, self._handle)
            for key, now in changed.items():
                argument = kwargs[key] if isinstance(key, str) else args[key]
                if isinstance(argument, np.ndarray | list | dict | set):
                    self._changed.append((argument, argument.copy()))
                    _write_back(argument, now)
        except MALFORMED:
            raise self._session.reject(self._budget) from None
        return value

    def undo_changes(self) -> None:
        while self._changed:
            _write_back(*self._changed.pop())

    def _call_back(self, request: CallBack) -> CalledBack:
        try:
            args, kwargs = from_wire(request.arguments, self._handle)
            return CalledBack(self._pickle(self._callbacks[request.target](*args, **kwargs)))
        except Exception:
            self._session.close()  # it would wait for this answer for ever
            raise

    def _handle(self, number: int | None) -> "Handle":
        if number is None:
            raise ValueError("the value is too large")
        return Handle(self, number, self._session.generation)

    def _number(self, handle: "Handle") -> int:
        _, number, generation = handle._link
        if generation != self._session.generation:
            raise RuntimeError("this object lived in a process of the student's that has ended")
        return number

    def _pickle(self, value: Any) -> bytes:
        stand_in = self._stand_in

        class Pickler(pickle.Pickler):
            def persistent_id(self, obj: Any) -> Any:
                return stand_in(obj)

        data = io.BytesIO()
        Pickler(data, pickle.HIGHEST_PROTOCOL).dump(value)
        return data.getvalue()

    def _stand_in(self, value: Any) -> tuple[str, int] | None:
        """A test's own functions never leave the grader: their code and closures may be hidden."""
        if isinstance(value, Handle):
            return "handle", self._number(value)
        if not callable(value) or isinstance(value, type | BuiltinFunctionType | np.ufunc):
            return None
        from_a_library = str(getattr(value, "__module__", "")).partition(".")[0] in _PICKLE_HELPERS
        has_no_state = isinstance(value, FunctionType) or isinstance(getattr(value, "__self__", None), type)
        if from_a_library and has_no_state and "<" not in value.__qualname__:
            return None
        self._callbacks.append(value)
        return "callback", len(self._callbacks) - 1


# Pickle rebuilds these libraries' objects through functions of theirs, which it must be able to name.
_PICKLE_HELPERS = frozenset({"numpy", "pandas", "scipy", "sklearn", "copyreg", "pyarrow"})


class Handle:
    """Stands for an object in the student's process. It equals only itself."""

    _link: tuple[Connection, int, int]

    def __init__(self, connection: Connection, number: int, generation: int) -> None:
        object.__setattr__(self, "_link", (connection, number, generation))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return self._link[0].access(self, "call", *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._link[0].access(self, "getattr", name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._link[0].access(self, "setattr", name, value)

    def __getitem__(self, key: Any) -> Any:
        return self._link[0].access(self, "getitem", key)

    def __len__(self) -> int:
        return int(self._link[0].access(self, "len"))

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return self._link[0].access(self, "iter")  # type: ignore[no-any-return]

    def __next__(self) -> Any:
        return self._link[0].access(self, "next")

    def __repr__(self) -> str:
        return "<an object of the student's>"


def _write_back(argument: Any, now: Any) -> None:
    """Repeat a change to an argument on the test's own copy, so that the test can notice it."""
    if isinstance(argument, np.ndarray):
        with suppress(ValueError):  # a view cannot take another shape, nor a read-only array any value
            if argument.shape != now.shape:
                argument.resize(now.shape, refcheck=False)
            argument[...] = now
    elif isinstance(argument, list):
        argument[:] = now
    elif isinstance(argument, dict | set):
        argument.clear()
        argument.update(now)


def _nearest_builtin(names: tuple[str, ...]) -> type[Exception]:
    for name in names[:20]:
        kind = getattr(builtins, name, None)
        needs_more_arguments = name.startswith("Unicode") or name.endswith("Group")
        if isinstance(kind, type) and issubclass(kind, Exception) and not needs_more_arguments:
            return kind
    return Exception


@cache
def _error_class(name: str) -> type[StudentError]:
    return type(name, (StudentError, getattr(builtins, name)), {})


class ModuleProxy:
    """The student's module: `student.name` is their function, class or value of that name."""

    def __init__(self, current_connection: Callable[[], Connection]) -> None:
        self.__current_connection = current_connection

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self.__current_connection().look_up(name)

    def __repr__(self) -> str:
        return "student"
