"""The student's side: loads their code and answers the judge's requests. It holds nothing hidden."""

import importlib
import pickle
import random
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

import msgspec
import numpy as np

from grader.execution import protocol
from grader.execution.arguments import Unpacked
from grader.execution.capture import Capture
from grader.execution.channel import Channel, ChannelError
from grader.execution.protocol import Answered, Batch, Load, Ready, Starting, Touch
from grader.loading.loader import load
from grader.loading.loader import prepare as prepare_given
from grader.model.submission import Problem, Work
from grader.values import forms, plain


class Module(Protocol):
    """A student's code, loaded."""

    @property
    def namespace(self) -> dict[str, Any]: ...
    @property
    def missing(self) -> dict[str, Problem]: ...
    @property
    def broken(self) -> dict[str, Problem]: ...
    @property
    def notes(self) -> tuple[Problem, ...]: ...
    def explain(self, error: BaseException) -> Problem: ...


class Runner:
    def __init__(self, channel: Channel, capture: Capture) -> None:
        self._channel = channel
        self._capture = capture

    def serve(self) -> None:
        with suppress(ChannelError):
            request = self._receive()
            assert isinstance(request, Load)
            module = self.load(request)
            self._send(Ready(module.missing, module.broken, module.notes, self._capture.take()))
            objects = None
            while True:
                request = self._receive()
                if isinstance(request, Batch):
                    self._send(answer(module, request, self._capture))
                elif isinstance(request, Touch):
                    from grader.execution.kept import KeptObjects

                    objects = objects or KeptObjects(module.namespace, module.explain, self._channel)
                    self._send(objects.touch(request))
                    self._capture.take()

    def load(self, request: Load) -> Module:
        return load(
            Work(request.file, request.cells, request.beside),
            given=request.given,
            wanted=request.wanted,
            skip=request.skip,
            modules=request.modules,
            announce=lambda index, place: self._send(Starting(index, place)),
        )

    def _receive(self) -> protocol.Request:
        request: protocol.Request = protocol.decode_request(self._channel.receive())
        return request

    def _send(self, reply: protocol.Reply) -> None:
        self._channel.send(protocol.encode(reply))


def answer(module: Module, batch: Batch, capture: Capture) -> Answered:
    unpacked = Unpacked(batch.cases)
    call = pickle.loads(batch.call) if batch.call else None
    function = caller(module.namespace.get(batch.name), call, seeded=batch.seeded)
    found_forms: list[forms.Form] = []
    found: list[Any] = []
    values: list[Any] = []
    first_error = None
    flatten, most, with_values = forms.flatten, batch.most_numbers, batch.with_values
    for arguments in unpacked.cases:
        start = len(found)
        try:
            value = function(*arguments)
            form = flatten(value, found, most)
            if with_values:
                values.append(plain.encode(value, lambda _: 0))
        except BaseException as error:
            del found[start:]
            form = forms.RAISED
            values.append(None)
            first_error = first_error or module.explain(error)
        found_forms.append(form)
        if first_error and not batch.past_errors:
            break
    vector = forms.as_vector(found)
    return Answered(
        msgspec.json.encode(found_forms),
        vector.tobytes(),
        vector.dtype.kind == "c",
        msgspec.json.encode(values) if with_values else None,
        first_error,
        unpacked.changed(),
        capture.take(),
    )


def caller(function: Any, call: Callable[..., Any] | None, *, seeded: bool) -> Callable[..., Any]:
    """How an exercise's function is called on one case: the same for students and for the reference."""
    if call is None and not seeded:
        return function  # type: ignore[no-any-return]

    def called(*arguments: Any) -> Any:
        if seeded:
            seed_generators()
        return call(function, *arguments) if call else function(*arguments)

    return called


def seed_generators() -> None:
    random.seed(0)
    np.random.seed(0)


def import_packages(packages: Sequence[str]) -> None:
    """Import what the assignment declares before any clock starts."""
    for package in packages:
        importlib.import_module(package)
    warnings.simplefilter("ignore")
    seed_generators()


def prepare(packages: Sequence[str], given: str) -> None:
    """Do once, in a fork server, what each student's process would otherwise do for itself."""
    from grader.execution.warm_up import warm_up

    import_packages(packages)
    prepare_given(given)
    warm_up(lambda read_fd, write_fd: Runner(Channel(read_fd, write_fd), Capture()).serve())


def serve(read_fd: int, write_fd: int) -> None:
    random.seed(0)  # a fork reseeds it
    capture = Capture()
    sys.stdout = sys.stderr = capture.stream
    Runner(Channel(read_fd, write_fd), capture).serve()
