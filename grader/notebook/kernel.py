"""Lets a notebook's kernel stand in for a student's process, so that its live functions can be checked.

The functions run in a thread, which can be stopped at the time limit, and the kernel's state is put back
afterwards.
"""

import builtins
import ctypes
import io
import os
import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pytest
from msgspec.structs import replace

from grader.execution.capture import Capture
from grader.execution.channel import Channel, ChannelError
from grader.execution.launchers import Process
from grader.execution.protocol import Blamed, Load, OpenNotebook
from grader.execution.worker import Worker
from grader.loading.loader import Loaded
from grader.loading.problems import explain, misspelling_of
from grader.model.names import bind_exercises
from grader.model.submission import Problem
from grader.values import tensors

if TYPE_CHECKING:
    from grader.loading.notebook import NotebookState
    from grader.pinpoint.mends import Line
    from grader.pinpoint.sources import Sources


class LiveWorker(Worker):
    """Answers the grader with the functions that a notebook has already defined."""

    def __init__(
        self, channel: Channel, capture: Capture, namespace: Mapping[str, Any], kernel_globals: dict[str, Any]
    ) -> None:
        super().__init__(channel, capture)
        self._namespace = dict(namespace)
        self._globals = kernel_globals

    def open_notebook(self, request: OpenNotebook) -> "NotebookState":
        from grader.loading.notebook import NotebookState

        return NotebookState(self._globals, explain)

    def load(self, request: Load) -> Loaded:
        bind_exercises(self._namespace, request.wanted, {})
        absent = [name for name in request.wanted if name not in self._namespace]
        missing = {name: self._missing(name, request.wanted) for name in absent}
        return Loaded(self._namespace, missing, broken={}, notes=(), explain=explain)

    def sources(self, code: Loaded, given: str) -> "Sources":
        from grader.pinpoint.sources import LiveSources

        return LiveSources(Path.cwd(), given=given)

    def blamed(self, line: "Line") -> Blamed:
        from grader.pinpoint.sources import is_cell

        file, name = line.statement.file, line.statement.defines or min(line.statement.binds)
        return replace(super().blamed(line), file=f"the cell of {name}" if is_cell(file) else Path(file).name)

    def _missing(self, name: str, wanted: Sequence[str]) -> Problem:
        others = [
            other for other, value in self._namespace.items() if callable(value) and other not in wanted
        ]
        if other := misspelling_of(name, name, others, wanted):
            return Problem(f"{name} is not defined. You defined {other}: did you mean {name}?")
        return Problem(f"{name} is not defined. Run the cell that defines it.")


_TRIES = 50
_MOST_SWALLOWED = 20
_PAUSE_SECONDS = 0.01


class _ThreadChannel(Channel):
    """A thread may outlive its pipe, and must not write to a file that has since taken the pipe's number."""

    def __init__(self, read_fd: int, write_fd: int) -> None:
        super().__init__(read_fd, write_fd)
        self._lock = threading.Lock()
        self._disconnected = False

    def send(self, message: bytes) -> None:
        with self._lock:
            if self._disconnected:
                raise ChannelError
            super().send(message)

    def disconnect(self) -> None:
        with self._lock:
            if not self._disconnected:
                self._disconnected = True
                os.close(self._write_fd)


class _Thread:
    """A thread behind two pipes, which the grader takes for a student's process."""

    def __init__(self, serve: Callable[[Channel], None]) -> None:
        self.pid = os.getpid()
        self.folder: Path | None = None
        requests, self.write_fd = os.pipe()
        self.read_fd, replies = os.pipe()
        self._channel = _ThreadChannel(requests, replies)
        self._thread = threading.Thread(target=self._run, args=(serve, requests), daemon=True)
        self._thread.start()

    def _run(self, serve: Callable[[Channel], None], requests: int) -> None:
        try:
            with suppress(ChannelError):
                serve(self._channel)
        finally:
            self._channel.disconnect()
            os.close(requests)

    def kill(self) -> None:
        """This frees the grader, which then calls `close`."""
        self._channel.disconnect()

    def close(self) -> int | None:
        os.close(self.read_fd)
        os.close(self.write_fd)
        self._channel.disconnect()
        _stop(self._thread)
        return None


def _stop(thread: threading.Thread) -> None:
    """Raise an exception in it until it ends. One that sleeps gets the exception when it wakes."""
    raised = count()

    class Stop(SystemExit):
        def __init__(self) -> None:
            # This runs in the thread itself. A loop around a bare `except:` never ends, but it can rest.
            if next(raised) >= _MOST_SWALLOWED:
                threading.Event().wait()

    for _ in range(_TRIES):
        thread.join(_PAUSE_SECONDS)
        if not thread.is_alive():
            return
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Stop))


class ThreadLauncher:
    """Starts threads in place of processes, since only a thread can reach the notebook's functions."""

    def __init__(self, serve: Callable[[Channel], None]) -> None:
        self._serve = serve

    def prove(self) -> None:
        """It promises no isolation."""

    def start(self, files: Mapping[str, bytes]) -> Process:
        """Live functions read the files of the notebook's own folder."""
        return _Thread(self._serve)

    def another(self) -> "ThreadLauncher":
        return self

    def close(self) -> None:
        """It keeps nothing between threads."""


@contextmanager
def protected(namespace: dict[str, Any], assignment: Path, capture: Capture) -> Iterator[None]:
    """Capture output and refuse input, as in a student's process, and then leave the kernel as it was."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state(legacy=False))
        for keeping_state in tensors.hooks("keeping_state"):
            undo.enter_context(keeping_state())
        undo.callback(_forget_checks, assignment, sys.modules.copy())
        undo.callback(_restore_hypothesis, _hypothesis_settings())
        undo.callback(_close_figures, _figures())
        undo.enter_context(warnings.catch_warnings())
        undo.enter_context(np.printoptions())
        undo.enter_context(chdir(os.curdir))
        undo.enter_context(redirect_stdout(capture.stream))
        undo.enter_context(redirect_stderr(capture.stream))
        patch = undo.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(sys, "stdin", io.StringIO())
        patch.setattr(builtins, "input", _no_input)
        if "get_ipython" in namespace:
            from IPython.utils.capture import capture_output

            undo.enter_context(capture_output(stdout=False, stderr=False, display=True))
            for name in ("exit", "quit"):  # IPython's own would end the kernel
                if type(namespace.get(name)).__module__.startswith("IPython."):
                    patch.setitem(namespace, name, sys.exit)
        yield


def _no_input(prompt: object = "") -> NoReturn:
    raise EOFError("EOF when reading a line")


def _forget_checks(assignment: Path, before: dict[str, Any]) -> None:
    """pytest would reuse these modules after an update."""
    for name in sys.modules.keys() - before.keys():
        if Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "").parent == assignment:
            del sys.modules[name]
    if "checks" in before:
        sys.modules["checks"] = before["checks"]


def _hypothesis_settings() -> Any:
    hypothesis = sys.modules.get("hypothesis")
    return hypothesis and hypothesis.settings.default


def _restore_hypothesis(before: Any) -> None:
    """An assignment's tests load a profile of ours, which would govern the student's own tests too."""
    if _hypothesis_settings() is not before:
        settings = sys.modules["hypothesis"].settings
        settings.register_profile("before numgrader", before or settings.get_profile("default"))
        settings.load_profile("before numgrader")


def _figures() -> set[int]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return set(pyplot.get_fignums()) if pyplot else set()


def _close_figures(before: set[int]) -> None:
    """The cell would show one for each case that the student's function drew."""
    for number in _figures() - before:
        sys.modules["matplotlib.pyplot"].close(number)
