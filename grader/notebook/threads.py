"""Stands in for a student's process with a thread, which can reach the notebook's live functions."""

import ctypes
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from grader.execution.channel import Channel, ChannelError
from grader.execution.launchers import Process

_TRIES = 50
_MOST_SWALLOWED = 20
_PAUSE_SECONDS = 0.01


class _Severable(Channel):
    """A thread may outlive its pipe, and must not write to a file that has since taken the pipe's number."""

    def __init__(self, read_fd: int, write_fd: int) -> None:
        super().__init__(read_fd, write_fd)
        self._lock = threading.Lock()
        self._severed = False

    def send(self, message: bytes) -> None:
        with self._lock:
            if self._severed:
                raise ChannelError
            super().send(message)

    def sever(self) -> None:
        with self._lock:
            if not self._severed:
                self._severed = True
                os.close(self._write_fd)


class _Thread:
    def __init__(self, serve: Callable[[Channel], None]) -> None:
        self.pid = os.getpid()
        self.folder: Path | None = None
        requests, self.write_fd = os.pipe()
        self.read_fd, replies = os.pipe()
        self._channel = _Severable(requests, replies)
        self._thread = threading.Thread(target=self._run, args=(serve, requests), daemon=True)
        self._thread.start()

    def _run(self, serve: Callable[[Channel], None], requests: int) -> None:
        try:
            with suppress(ChannelError):
                serve(self._channel)
        finally:
            self._channel.sever()
            os.close(requests)

    def kill(self) -> None:
        """This frees the judge, which then calls `close`."""
        self._channel.sever()

    def close(self) -> int | None:
        os.close(self.read_fd)
        os.close(self.write_fd)
        self._channel.sever()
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
    def __init__(self, serve: Callable[[Channel], None]) -> None:
        self._serve = serve

    def prove(self) -> None:
        """It promises no isolation."""

    def start(self, files: Mapping[str, bytes]) -> Process:
        """Live functions read the files of the notebook's own folder."""
        return _Thread(self._serve)

    def close(self) -> None:
        """It keeps nothing between threads."""
