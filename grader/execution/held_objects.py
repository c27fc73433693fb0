"""The student's side of handles: objects that are not plain data stay here, and are used by number."""

import builtins
import io
import operator
import pickle
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from grader.execution import protocol
from grader.execution.arguments import differ
from grader.execution.capture import Capture
from grader.execution.channel import Channel
from grader.execution.protocol import Access, CallBack, CalledBack, Raised, Returned
from grader.model.submission import Problem
from grader.values.tree import Wire, to_wire

_LONGEST_TEXT = 2_000  # of an exception


class _Whole:
    """Keeps an object from being sent as data. A `Stack` that inherits from `list` would lose its methods."""

    def __init__(self, value: Any) -> None:
        self.value = value


class HeldObjects:
    def __init__(
        self,
        namespace: dict[str, Any],
        explain: Callable[[BaseException], Problem],
        channel: Channel,
        capture: Capture,
    ) -> None:
        module = ModuleType("submission")
        module.__dict__.update(namespace)
        self._actions = vars(builtins) | vars(operator) | {"look_up": partial(getattr, module)}
        self._actions["construct"] = self._construct
        self._constructed: list[Any] = []  # the classes that tests have called
        self._explain = explain
        self._channel, self._capture = channel, capture
        self._objects: list[Any] = []
        self._numbers: dict[int, int] = {}  # by id, so that one object has one handle

    def access(self, request: Access) -> Returned | Raised:
        action = self._actions[request.action]
        usual_input = builtins.input
        try:
            if request.input is not None:
                builtins.input = partial(self._call_back, request.input)
            args, kwargs = self._unpickle(request.arguments)
            value = action(*args, **kwargs)
            args_before, kwargs_before = self._unpickle(request.arguments)
            before = {**dict(enumerate(args_before)), **kwargs_before}
            now = {**dict(enumerate(args)), **kwargs}
            changed = {key: argument for key, argument in now.items() if differ(argument, before[key])}
            is_own = any(type(value) is kind for kind in self._constructed)
            reply = self._wire((_Whole(value) if is_own else value, changed))
            if len(reply.forms) + len(reply.entries) >= protocol.MOST_REPLY_BYTES:
                raise ValueError(f"the answer is larger than {protocol.MOST_REPLY_BYTES >> 20} MB")
        except BaseException as error:
            kinds, text = tuple(kind.__name__ for kind in type(error).__mro__), ""
            with suppress(Exception):  # its __str__ is the student's too
                text = str(error)[:_LONGEST_TEXT].encode(errors="replace").decode()
            return Raised(kinds, self._explain(error), text, self._capture.take())
        finally:
            builtins.input = usual_input
        is_exception = isinstance(value, type) and issubclass(value, Exception)
        return Returned(reply, self._capture.take(), value.__name__ if is_exception else None)

    def _construct(self, kind: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not any(kind is known for known in self._constructed):
            self._constructed.append(kind)
        return kind(*args, **kwargs)

    def _wire(self, values: Iterable[Any]) -> Wire:
        return to_wire(values, self._keep)

    def _keep(self, value: Any) -> int:
        value = value.value if isinstance(value, _Whole) else value
        if id(value) not in self._numbers:
            self._numbers[id(value)] = len(self._objects)
            self._objects.append(value)
        return self._numbers[id(value)]

    def _unpickle(self, data: bytes) -> Any:
        resolve = self._resolve

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, pid: Any) -> Any:
                return resolve(*pid)

        return Unpickler(io.BytesIO(data)).load()

    def _resolve(self, kind: str, number: int) -> Any:
        return self._objects[number] if kind == "handle" else partial(self._call_back, number)

    def _call_back(self, number: int, /, *args: Any, **kwargs: Any) -> Any:
        reply: protocol.Reply = CallBack(number, self._wire((args, kwargs)), self._capture.take())
        while True:
            self._channel.send(protocol.encode(reply))
            request = protocol.decode_request(self._channel.receive())
            if isinstance(request, CalledBack):
                return self._unpickle(request.value)
            assert isinstance(request, Access)
            reply = self.access(request)  # the test's function uses a handle itself
