"""The worker: what runs in a student's process. It loads their code, and answers the grader's requests.

It is never sent anything hidden but the inputs of cases.
"""

import importlib
import os
import pickle
import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from grader.execution import protocol
from grader.execution.arguments import Unpacked, pack
from grader.execution.capture import Capture
from grader.execution.channel import Channel, ChannelError
from grader.execution.protocol import (
    Access,
    Answered,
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
    Trace,
)
from grader.loading import loader
from grader.loading.endless_loops import EXCEPTIONS_FAIL
from grader.loading.loader import Loaded
from grader.model.submission import Cell, Place, Work
from grader.values import tensors
from grader.values.tree import RAISED, Writer

if TYPE_CHECKING:
    from grader.execution.rules import Watcher
    from grader.loading.notebook import NotebookState
    from grader.loading.statements import Statement
    from grader.pinpoint.search import Line
    from grader.pinpoint.sources import Sources

_ANSWERS_REREAD = 8  # of a batch, to see whether later calls have changed them
_MOST_COMPILED_EXERCISES = 3  # each may hold 200 MB of compiled code
_WARM_UP_ROUNDS = 3  # more only scatter the heap, and each fork then copies more pages
_WARM_UP_CODE = '''
import numpy as np

def sample(A, v, k):
    """Touches the NumPy routines that most answers use."""
    z = np.dot(A, v) + A @ v + k
    total = np.zeros(len(v)) + np.zeros_like(v)
    for i in range(A.shape[0]):
        total[0] += np.dot(A[i], v) * A[i, 0] ** 2 - np.log(1 / (1 + np.exp(-z[i])))
    z = np.log(np.clip(1 / (1 + np.exp(-z)), 0.1, 1)) * (1 - np.arange(len(z))) - z**2
    return np.sum(z) / k + np.mean(np.square(z)) + z.sum(), A.T @ z / len(z) + total
'''


class Worker:
    def __init__(self, channel: Channel, capture: Capture) -> None:
        self._channel = channel
        self._capture = capture
        self._watcher: Watcher | None = None
        self._called: set[str] = set()

    def serve(self) -> None:
        """Answer requests until the channel closes. The first is a Load, and a later Load starts afresh."""
        objects = None
        with suppress(ChannelError), _announcing_imports(self._send), ExitStack() as watch:
            while True:
                watch.close()
                request = protocol.decode_request(self._channel.receive())
                if isinstance(request, protocol.OpenNotebook):
                    self._serve_notebook(self.open_notebook(request))
                if isinstance(request, Ruled):
                    watch.enter_context(self._watching(request.rules))
                    request = request.request
                EXCEPTIONS_FAIL.set(isinstance(request, Batch | Inspect | Trace) and not request.call)
                if isinstance(request, Load):
                    code, objects, given = self.load(request), None, f"{request.given}\n{request.stubs}"
                    self._loaded, self._watcher = (code, given), None
                    if request.delegated:
                        from grader.execution.delegation import delegate

                        delegate(request.delegated, code.namespace, self._channel)
                    self._send(
                        Ready(code.missing, code.broken, code.notes, self._capture.take(), code.left_out)
                    )
                elif isinstance(request, Batch):
                    self._send(self._answer(code, request))
                elif isinstance(request, Search):
                    self._send(self._search(code, given, request))
                elif isinstance(request, Delegate):
                    from grader.execution.delegation import answer

                    self._send(answer(request, code.namespace))
                    self._capture.take()
                elif isinstance(request, Inspect | Trace):
                    self._send(self._look_into(code, given, request))
                elif isinstance(request, Access):
                    from grader.execution.held_objects import HeldObjects

                    objects = objects or HeldObjects(
                        code.namespace, code.explain, self._channel, self._capture
                    )
                    self._send(objects.access(request))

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

        code, given = self._loaded
        self._watcher = self._watcher or Watcher(self.sources(code, given), rules.given, self._send)
        return self._watcher.watching(rules, code.namespace)

    def _answer(self, code: Loaded, batch: Batch) -> Answered:
        self._make_room_for(batch.name)
        unpacked = Unpacked(batch.cases)
        call = call_of(batch.call, batch.uses, code.namespace)
        function = caller(code.namespace.get(batch.name), call, seeded=batch.seeded)
        writer, first_error = Writer(most=batch.most_entries), None
        kept: list[tuple[int, Any, int, int]] = []
        stride = len(unpacked.cases) // _ANSWERS_REREAD + 1
        for case, arguments in enumerate(unpacked.cases):
            start = len(writer.entries)
            try:
                writer.add(answer := function(*arguments))
            except BaseException as error:
                writer.forms.append(RAISED)
                first_error = first_error or code.explain(error)
                if not batch.past_errors:
                    break
            else:
                if case % stride == 0 and not isinstance(answer, float) and len(writer.entries) > start:
                    kept.append((case, answer, start, len(writer.entries)))
        writer.forms += [RAISED] * (len(unpacked.cases) - len(writer.forms))
        overwritten = next(
            (case for case, *rest in kept if _has_changed(writer, batch.most_entries, case, *rest)), None
        )
        return Answered(writer.wire(), first_error, unpacked.changed(), overwritten, self._capture.take())

    def sources(self, code: Loaded, given: str) -> "Sources":
        from grader.pinpoint.sources import Sources

        return Sources([*code.given, *code.ran], given)

    def blamed(self, line: "Line") -> Blamed:
        place = line.statement.place(line.number - line.statement.line + 1)
        return Blamed(place.file, place.cell, place.line, place.text, line.slip, line.mended)

    def _search(self, code: Loaded, given: str, request: Search) -> Searched:
        from grader.execution.public_cases import PublicCases
        from grader.pinpoint.search import pinpoint

        found = None
        with suppress(Exception):  # a student's values can do anything when they are looked at
            call, target = pickle.loads(request.call) if request.call else None, code.namespace[request.name]
            if request.uses:  # the search then copies, and may change, all of them
                target = {"": target} | {key: code.namespace[name] for key, name in request.uses.items()}
                call = partial(_call_together, call)
            cases = PublicCases(request, lambda target: caller(target, call, seeded=request.seeded))
            found = pinpoint(target, self.sources(code, given), cases, request.right)
        self._capture.take()
        if found is None:
            return Searched()
        return Searched(
            tuple(map(self.blamed, found.lines)), found.is_proven, found.rival and self.blamed(found.rival)
        )

    def _make_room_for(self, exercise: str) -> None:
        self._called.add(exercise)
        if len(self._called) > _MOST_COMPILED_EXERCISES:
            self._called = {exercise}
            for forget in tensors.hooks("forget_compiled"):
                forget()

    def _look_into(self, code: Loaded, given: str, request: Inspect | Trace) -> protocol.Reply:
        from grader.execution.inspection import Inspector
        from grader.pinpoint.search import Line

        def place(statement: "Statement", number: int) -> Place:
            line = self.blamed(Line(statement, number, "", ""))
            return Place(line.file, line.line, line.cell, line.text)

        call = partial(
            caller, call=call_of(request.call, request.uses, code.namespace), seeded=request.seeded
        )
        inspector = Inspector(code, self.sources(code, given), place, call)
        reply = inspector.inspect(request) if isinstance(request, Inspect) else inspector.trace(request)
        self._capture.take()
        return reply

    def _send(self, reply: protocol.Reply) -> None:
        self._channel.send(protocol.encode(reply))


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


def _has_changed(writer: Writer, most: int, case: int, answer: Any, start: int, stop: int) -> bool:
    """Whether an answer is no longer what was written, as when each call returns the same array."""
    again = Writer(most=most)
    again.add(answer)
    before = writer.entries[start:stop]
    if again.entries == before:
        return again.forms[0] != writer.forms[case]
    return not np.array_equal(again.entries, before, equal_nan=True)


def call_of(
    pickled: bytes | None, uses: Mapping[str, str], namespace: Mapping[str, Any]
) -> Callable[..., Any] | None:
    """An exercise's own way of being called, given the student's other definitions that it uses."""
    call = pickle.loads(pickled) if pickled else None
    return (
        partial(call, **{key: namespace.get(name) for key, name in uses.items()}) if call and uses else call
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
    for seed in tensors.hooks("seed"):
        seed()


def import_packages(packages: Sequence[str], *, own_process: bool = True) -> None:
    """Import what the assignment declares before any clock starts. A notebook's kernel keeps its settings."""
    for adapter in tensors.declared_in(packages) if own_process else ():
        adapter.prepare()
    for package in packages:
        importlib.import_module(package)
    warnings.simplefilter("ignore")
    seed_generators()


def prepare(packages: Sequence[str], given: str) -> None:
    """Do once, in a fork server, what each student's process would otherwise do for itself.

    Serving a made-up file leaves filled caches and specialised bytecode for the forks to inherit.
    """
    import tempfile

    import grader.execution.held_objects
    import grader.execution.inspection
    import grader.execution.public_cases
    import grader.loading.notebook
    import grader.pinpoint.search

    import_packages(packages)
    load = Load("sample.py", (Cell(None, _WARM_UP_CODE),), {}, "", ("sample",), {})
    batch = Batch("sample", pack([(np.ones((3, 2)), np.ones(2), 0.5)] * 10), 1000)
    with tempfile.TemporaryFile() as requests, open(os.devnull, "wb") as replies:  # noqa: PTH123
        for request in (load, batch):
            Channel(requests.fileno(), requests.fileno()).send(protocol.encode(request))
        for _ in range(_WARM_UP_ROUNDS):
            os.lseek(requests.fileno(), 0, os.SEEK_SET)
            Worker(Channel(requests.fileno(), replies.fileno()), Capture()).serve()
    loader.prepare(given)
    grader.loading.notebook.warm_up()
    if any(has_threads() for has_threads in tensors.hooks("has_threads")):
        raise ImportError("one of them computes while it is imported, which starts threads that a fork loses")


def serve(read_fd: int, write_fd: int) -> None:
    random.seed(0)  # a fork reseeds it
    capture = Capture()
    sys.stdout = sys.stderr = capture.stream
    Worker(Channel(read_fd, write_fd), capture).serve()
