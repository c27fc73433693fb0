"""Handles: proxies that let an ordinary test use functions and objects in the student's process."""

import builtins
import io
import pickle
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from grader.execution.limits import Stopped, TimeBudget
from grader.execution.protocol import MOST_OUTPUT_BYTES, Access, CallBack, CalledBack, Raised, Reply, Returned
from grader.execution.remote_session import Exposure, RemoteSession
from grader.model.submission import Problem
from grader.values.tensors import as_numpy, tensor_parts
from grader.values.tree import MALFORMED, from_wire

_MOST_KINDS = 20
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class StudentError(Exception):
    """The student's code raised. For `pytest.raises`, it is also of the kinds that they raised."""

    problem: Problem

    def __str__(self) -> str:
        return Exception.__str__(self)  # a KeyError's text has its quotes already


class Connection:
    """Carries one test's calls to the student's process, and charges them to one budget.

    `classes` are the names of the assignment's own. With `console`, what the calls print goes to
    `sys.stdout`, and they get a test's patched `input`.
    """

    def __init__(
        self,
        session: RemoteSession,
        budget: TimeBudget,
        exposure: Exposure,
        classes: Collection[str],
        *,
        console: bool,
    ) -> None:
        self._session, self._budget, self._exposure = session, budget, exposure
        self._classes, self._console = classes, console
        self._handles: dict[tuple[int, int], Handle] = {}  # so that `is` works
        self._callbacks: list[Callable[..., Any]] = [_input]
        self._changed: list[tuple[Any, Any]] = []

    def look_up(self, name: str, owner: "Handle | None" = None) -> Any:
        value = self.access("look_up", name) if owner is None else self.access("getattr", owner, name)
        return _marked(value, _is_class=name in self._classes)

    def is_alive(self, handle: "Handle") -> bool:
        return self._session.is_running and handle._link[2] == self._session.generation

    def access(self, action: str, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        self._session.make_ready(self._budget, self._exposure)
        is_patched = isinstance(sys.stdin, io.StringIO) or not isinstance(input, BuiltinFunctionType)
        request = Access(
            action,
            self._pickle((args, kwargs)),
            self._callbacks.index(_input) if self._console and is_patched else None,
        )
        reply = self._exchange(request)
        while isinstance(reply, CallBack):
            reply = self._exchange(self._call_back(reply))
        if isinstance(reply, Raised):
            error = _error_class(reply.kinds[:_MOST_KINDS])(reply.text)
            error.problem = reply.problem
            raise error
        if isinstance(reply, Returned) and reply.exception and action in ("look_up", "getattr"):
            return _error_kind(reply.exception)
        try:
            if not isinstance(reply, Returned):
                raise TypeError
            value, changed = from_wire(reply.values, self._handle)
            for key, now in changed.items():
                argument = kwargs[key] if isinstance(key, str) else args[key]
                if parts := tensor_parts(argument):  # its array shares its memory
                    argument, now = parts.content, as_numpy(now)
                if isinstance(argument, np.ndarray | list | dict | set):
                    self._changed.append((argument, argument.copy()))
                    _write_back(argument, now)
        except MALFORMED:
            raise self._session.reject(self._budget) from None
        return value

    def undo_changes(self) -> None:
        while self._changed:
            _write_back(*self._changed.pop())

    def _exchange(self, request: Access | CalledBack) -> Reply:
        reply = self._session.exchange(request, self._budget)
        if self._console and isinstance(reply, Returned | Raised | CallBack):
            sys.stdout.write(reply.printed[:MOST_OUTPUT_BYTES])
        return reply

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
        key = number, self._session.generation
        return self._handles.setdefault(key, Handle(self, *key))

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
        is_function = isinstance(value, FunctionType) or "cython_function" in type(value).__name__
        has_no_state = is_function or isinstance(getattr(value, "__self__", None), type)
        if from_a_library and has_no_state and "<" not in value.__qualname__:
            return None
        self._callbacks.append(value)
        return "callback", len(self._callbacks) - 1


# Pickle rebuilds these libraries' objects through functions of theirs, which it must be able to name.
_PICKLE_HELPERS = frozenset({"numpy", "pandas", "scipy", "sklearn", "copyreg", "pyarrow", "torch", "jax"})


class Handle:
    """Stands for an object in the student's process.

    An object could claim to equal anything, or give 0 when the expected value is taken from it. So a handle
    meets plain data in an operator only if it is an *instance*: one that the test made by calling a class of
    the assignment's, or by arithmetic on an instance. What a function gives in place of a number is none.
    """

    _link: tuple[Connection, int, int]
    _is_class = False
    _is_instance = False

    def __init__(self, connection: Connection, number: int, generation: int) -> None:
        vars(self)["_link"] = (connection, number, generation)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        result = self._link[0].access("construct" if self._is_class else "call", self, *args, **kwargs)
        return _marked(result, _is_instance=self._is_class)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__name__", "__dict__"):
            raise AttributeError(name)
        return self._link[0].look_up(name, self)

    def __contains__(self, item: Any) -> bool:
        if self._is_instance:
            return bool(self._link[0].access("contains", self, item))
        return item in iter(self)

    def __instancecheck__(self, other: Any) -> bool:
        return isinstance(other, Handle) and bool(self._link[0].access("isinstance", other, self))

    def __subclasscheck__(self, other: Any) -> bool:
        return isinstance(other, Handle) and bool(self._link[0].access("issubclass", other, self))

    def __repr__(self) -> str:
        """pytest asks for this to word a failure, which may be that the process has ended."""
        if self._link[0].is_alive(self):
            with suppress(Stopped):
                return str(self._link[0].access("repr", self))
        return "<an object of the student's>"


def _forwarding(action: str) -> Callable[..., Any]:
    def method(self: Handle, *args: Any) -> Any:
        __tracebackhide__ = True
        return self._link[0].access(action, self, *args)

    return method


def _operator(name: str, *, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Handle, other: Any) -> Any:
        __tracebackhide__ = True
        if not (self._is_instance or isinstance(other, Handle)):
            return NotImplemented
        operands = (other, self) if reflected else (self, other)
        result = self._link[0].access(f"__{name}__", *operands)
        return _marked(result, _is_instance=self._is_instance and name not in _COMPARISONS)

    return method


for _name in (
    *("setattr", "delattr", "getitem", "setitem", "delitem", "len", "iter", "next", "reversed"),
    *("bool", "hash", "str", "format", "int", "float", "abs", "neg", "pos", "invert"),
):
    setattr(Handle, f"__{_name}__", _forwarding(_name))
for _name in (*_COMPARISONS, *_ARITHMETIC, *(f"i{name}" for name in _ARITHMETIC)):
    setattr(Handle, f"__{_name}__", _operator(_name))
for _name in _ARITHMETIC:
    setattr(Handle, f"__r{_name}__", _operator(_name, reflected=True))


def _marked(value: Any, **marks: bool) -> Any:
    if isinstance(value, Handle):
        vars(value).update({name: True for name, is_so in marks.items() if is_so})
    return value


def _input(*prompt: Any) -> str:
    return input(*prompt)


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


@lru_cache(maxsize=1024)
def _error_kind(name: str) -> type[StudentError]:
    """Stands for the student's class of exceptions with this name."""
    return type(name if name.isidentifier() else "Exception", (StudentError,), {})


def _error_class(names: tuple[str, ...]) -> type[StudentError]:
    """`names` are those of an exception's classes, nearest first."""
    kinds = [*map(_error_kind, dict.fromkeys(names or ["Exception"]))]
    return type(kinds[0].__name__, (*kinds, _nearest_builtin(names)), {})


def _nearest_builtin(names: tuple[str, ...]) -> type[Exception]:
    for name in names:
        kind = getattr(builtins, name, None)
        needs_more_arguments = name.startswith("Unicode") or name.endswith("Group")
        if isinstance(kind, type) and issubclass(kind, Exception) and not needs_more_arguments:
            return kind
    return Exception


class ModuleProxy:
    """The student's module: `student.name` is their function, class or value of that name."""

    def __init__(self, current_connection: Callable[[], Connection]) -> None:
        vars(self)["_connection"] = current_connection

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._connection().look_up(name)

    def __setattr__(self, name: str, value: Any) -> None:
        raise TypeError(f"a test cannot replace student.{name}: pass the function as an argument")

    def __repr__(self) -> str:
        return "student"
