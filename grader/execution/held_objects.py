"""The student's side of handles: objects that are not plain data stay here, and are used by number."""

import io
import operator
import pickle
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from grader.execution import protocol
from grader.execution.arguments import differ
from grader.execution.channel import Channel
from grader.execution.protocol import Access, CallBack, CalledBack, Raised, Returned
from grader.model.submission import Problem
from grader.values.tree import to_wire

_ACTIONS: dict[str, Callable[..., Any]] = {
    "call": operator.call,
    "getattr": getattr,
    "setattr": setattr,
    "getitem": operator.getitem,
    "len": len,
    "iter": iter,
    "next": next,
}


class HeldObjects:
    def __init__(
        self, namespace: dict[str, Any], explain: Callable[[BaseException], Problem], channel: Channel
    ) -> None:
        self._module = ModuleType("submission")
        self._module.__dict__.update(namespace)
        self._explain = explain
        self._channel = channel
        self._objects: list[Any] = []

    def access(self, request: Access) -> Returned | Raised:
        target = self._module if request.target is None else self._objects[request.target]
        try:
            args, kwargs = self._unpickle(request.arguments)
            value = _ACTIONS[request.action](target, *args, **kwargs)
            args_before, kwargs_before = self._unpickle(request.arguments)
            before = {**dict(enumerate(args_before)), **kwargs_before}
            now = {**dict(enumerate(args)), **kwargs}
            changed = {key: argument for key, argument in now.items() if differ(argument, before[key])}
            reply = to_wire((value, changed), self._keep)
            if len(reply.forms) + len(reply.entries) >= protocol.MOST_REPLY_BYTES:
                raise ValueError(f"the answer is larger than {protocol.MOST_REPLY_BYTES >> 20} MB")
        except BaseException as error:
            return Raised(tuple(kind.__name__ for kind in type(error).__mro__), self._explain(error))
        return Returned(reply)

    def _keep(self, value: Any) -> int:
        self._objects.append(value)
        return len(self._objects) - 1

    def _unpickle(self, data: bytes) -> Any:
        resolve = self._resolve

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, pid: Any) -> Any:
                return resolve(*pid)

        return Unpickler(io.BytesIO(data)).load()

    def _resolve(self, kind: str, number: int) -> Any:
        return self._objects[number] if kind == "handle" else partial(self._call_back, number)

    def _call_back(self, number: int, /, *args: Any, **kwargs: Any) -> Any:
        reply: protocol.Reply = CallBack(number, to_wire((args, kwargs), self._keep))
        while True:
            self._channel.send(protocol.encode(reply))
            request = protocol.decode_request(self._channel.receive())
            if isinstance(request, CalledBack):
                return self._unpickle(request.value)
            assert isinstance(request, Access)
            reply = self.access(request)  # the test's function uses a handle itself
