"""The worker: what runs in a student's process. It loads their code, and answers the grader's requests.

It is never sent anything hidden but the inputs of cases.
"""

import gc
import importlib
import pickle
import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import TYPE_CHECKING, Any

from grader.errors import origin_of
from grader.execution import protocol
from grader.execution.calls import answer_batch, call_of, caller, seed_generators
from grader.execution.capture import Capture
from grader.execution.channel import Channel, ChannelError
from grader.execution.protocol import (
    Access,
    Batch,
    Blamed,
    Delegate,
    Importing,
    Inspect,
    Load,
    Ready,
    Ruled,
    Rules,
    Search,
    Searched,
    Starting,
    Traced,
)
from grader.loading import loader
from grader.loading.endless_loops import EXCEPTIONS_FAIL
from grader.loading.loader import Loaded
from grader.model.submission import Place, Work
from grader.values import tensors

if TYPE_CHECKING:
    from grader.execution.held_objects import HeldObjects
    from grader.execution.rules import Watcher
    from grader.loading.notebook import NotebookState
    from grader.loading.statements import Statement
    from grader.pinpoint.mends import Line
    from grader.pinpoint.sources import Sources

_MOST_COMPILED_EXERCISES = 3  # each may hold 200 MB of compiled code


class Worker:
    """Serves one channel. A subclass can supply code that is loaded already, as a notebook's is."""

    _code: Loaded
    _given: str  # the code that the author handed out

    def __init__(self, channel: Channel, capture: Capture) -> None:
        self._channel = channel
        self._capture = capture
        self._watcher: Watcher | None = None
        self._objects: HeldObjects | None = None
        self._called: set[str] = set()

    def serve(self) -> None:
        """Answer requests until the channel closes. The first is a Load, and a later Load starts afresh."""
        with suppress(ChannelError), _announcing_imports(self._send), _restoring_collector():
            while True:
                request = protocol.decode_request(self._channel.receive())
                if isinstance(request, protocol.OpenNotebook):
                    self._serve_notebook(self.open_notebook(request))
                self._send(self._reply_to(request))

    def _reply_to(self, request: protocol.Request) -> protocol.Reply:
        EXCEPTIONS_FAIL.set(isinstance(request, Batch | Inspect) and not request.call)
        reply: protocol.Reply
        match request:
            case Load():
                return self._start(request)
            case Ruled():
                with self._watching(request.rules):
                    return self._reply_to(request.request)
            case Batch():
                self._make_room_for(request.name)
                return answer_batch(request, self._code.namespace, self._code.explain, self._capture.take)
            case Access():
                from grader.execution.held_objects import HeldObjects

                self._objects = self._objects or HeldObjects(
                    self._code.namespace, self._code.explain, self._channel, self._capture
                )
                return self._objects.access(request)
            case Delegate():
                from grader.execution.delegation import answer

                reply = answer(request, self._code.namespace)
            case Search():
                reply = self._search(self._code, self._given, request)
            case Inspect():
                reply = self._look_into(self._code, self._given, request)
            case _:
                raise ChannelError  # the grader has given up on a request that this one belongs to
        self._capture.take()  # what these calls print is of no use to the student
        return reply

    def _start(self, request: Load) -> Ready:
        code = self._code = self.load(request)
        self._given, self._watcher, self._objects = f"{request.given}\n{request.stubs}", None, None
        if request.delegated:
            from grader.execution.delegation import delegate

            delegate(request.delegated, code.namespace, self._channel)
        return Ready(code.missing, code.broken, code.notes, self._capture.take(), code.left_out)

    def open_notebook(self, request: protocol.OpenNotebook) -> "NotebookState":
        from grader.loading.notebook import NotebookRunner

        return NotebookRunner(request.run, self._capture.take)

    def _serve_notebook(self, notebook: "NotebookState") -> None:
        """Go from place to place, and do what the tests ask there, until the channel closes."""
        from grader.execution.held_objects import HeldObjects

        def announce(index: int, place: Place) -> None:
            self._send(Starting(index, place))

        objects = HeldObjects(
            notebook.namespace, notebook.explain, self._channel, self._capture, in_notebook=True
        )
        try:
            while True:
                match request := protocol.decode_request(self._channel.receive()):
                    case protocol.RunTo(position, show):
                        failures, shown = notebook.run_to(position, announce, show=show)
                        self._capture.take()
                        self._send(protocol.Reached(failures, shown, notebook.left_out))
                    case Access():
                        self._send(objects.access(request))
        finally:
            objects.operations.unpatch()  # a live kernel outlasts a test that was stopped

    def load(self, request: Load) -> Loaded:
        return loader.load(
            Work(request.file, request.cells, request.beside),
            given=request.given,
            wanted=request.wanted,
            skip=request.skip,
            announce=lambda index, place: self._send(Starting(index, place)),
            modules=request.modules,
            everything=request.everything,
        )

    def _watching(self, rules: Rules) -> AbstractContextManager[None]:
        from grader.execution.rules import Watcher

        if self._watcher is None:
            self._watcher = Watcher(self.sources(self._code, self._given), rules.given, self._send)
        return self._watcher.watching(rules, self._code.namespace)

    def sources(self, code: Loaded, given: str) -> "Sources":
        from grader.pinpoint.sources import Sources

        return Sources([*code.given, *code.ran], given)

    def blamed(self, line: "Line") -> Blamed:
        place = line.statement.place(line.number - line.statement.line + 1)
        return Blamed(place.file, place.cell, place.line, place.text, line.slip, line.mended)

    def _search(self, code: Loaded, given: str, request: Search) -> Searched:
        from grader.execution.public_cases import PublicCases
        from grader.pinpoint.search import pinpoint

        # A search makes many small objects. Most processes end before those would have to be collected.
        gc.set_threshold(100_000)
        try:
            call, target = pickle.loads(request.call) if request.call else None, code.namespace[request.name]
            if request.uses:  # the search then copies, and may change, all of them
                target = {"": target} | {key: code.namespace[name] for key, name in request.uses.items()}
                call = partial(_call_together, call)
            cases = PublicCases(request, lambda target: caller(target, call, seeded=request.seeded))
            found = pinpoint(target, self.sources(code, given), cases, request.right)
        except Exception as error:  # a student's values can do anything when they are looked at
            return Searched(failure=origin_of(error))
        if found is None:
            return Searched()
        traced, rival = None, found.rival and self.blamed(found.rival)
        if found.doubts:
            sound, suspects, is_located, cure = found.doubts
            named = tuple((name, self.blamed(line)) for name, line in sound)
            traced = Traced(
                named, tuple(map(self.blamed, suspects)), is_located, bool(cure), cure.part if cure else None
            )
        return Searched(tuple(map(self.blamed, found.lines)), found.is_proven, rival, traced)

    def _make_room_for(self, exercise: str) -> None:
        self._called.add(exercise)
        if len(self._called) > _MOST_COMPILED_EXERCISES:
            self._called = {exercise}
            for forget in tensors.hooks("forget_compiled"):
                forget()

    def _look_into(self, code: Loaded, given: str, request: Inspect) -> protocol.Reply:
        from grader.execution.inspection import Inspector
        from grader.pinpoint.mends import Line

        def place(statement: "Statement", number: int) -> Place:
            line = self.blamed(Line(statement, number))
            return Place(line.file, line.line, line.cell, line.text)

        call = partial(
            caller, call=call_of(request.call, request.uses, code.namespace), seeded=request.seeded
        )
        inspector = Inspector(code, self.sources(code, given), place, call)
        return inspector.inspect(request)

    def _send(self, reply: protocol.Reply) -> None:
        self._channel.send(protocol.encode(reply))


@contextmanager
def _restoring_collector() -> Iterator[None]:
    """Afterwards, collect garbage as often as before. The process may be a student's kernel."""
    thresholds = gc.get_threshold()
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def _announcing_imports(send: Callable[[Importing], None]) -> Iterator[None]:
    """Tell the grader when this thread begins and ends an import, so that its time is not charged.

    A library may import its parts at any call, and without bytecode that takes seconds.
    """
    thread, is_importing = threading.get_ident(), False

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        nonlocal is_importing
        run = super(SourceFileLoader, loader).exec_module
        if is_importing or threading.get_ident() != thread:
            return run(module)
        send(Importing(is_importing := True))
        try:
            run(module)
        finally:
            send(Importing(is_importing := False))

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        with suppress(AttributeError):  # in a notebook, a thread from an earlier check has removed it
            del SourceFileLoader.exec_module


def _call_together(call: Any, definitions: dict[str, Any], *arguments: Any) -> Any:
    return call(definitions[""], *arguments, **{key: one for key, one in definitions.items() if key})


def import_packages(packages: Sequence[str], *, own_process: bool = True) -> None:
    """Import what the assignment declares before any clock starts. A notebook's kernel keeps its settings."""
    for adapter in tensors.declared_in(packages) if own_process else ():
        adapter.prepare()
    for package in packages:
        importlib.import_module(package)
    warnings.simplefilter("ignore")
    seed_generators()


def serve(read_fd: int, write_fd: int) -> None:
    random.seed(0)  # a fork reseeds it
    capture = Capture()
    sys.stdout = sys.stderr = capture.stream
    Worker(Channel(read_fd, write_fd), capture).serve()
