"""What runs on a Dask worker: it unpacks the assignment once, and keeps jobs while a run uses them."""

import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import msgspec

from grader.classroom.context import grader_fingerprint
from grader.classroom.grading import Setup, Task
from grader.classroom.jobs import LocalJobs
from grader.errors import UsageError
from grader.execution.launchers import write_files
from grader.execution.sandbox.support import require_linux
from grader.model.course import Folders

_IDLE_SECONDS = 60  # after which a run whose client was killed is cleared away


class Shipment(msgspec.Struct, frozen=True):
    name: str
    files: dict[str, bytes]  # by path in the course
    isolated: bool
    private: tuple[str, ...]  # on the client's machine, which may be the worker's too
    grader: str


class _Run:
    def __init__(self, shipment: Shipment, worker: Any) -> None:
        if shipment.grader != grader_fingerprint():
            raise UsageError("It has another version of numgrader. Install the same one on every machine.")
        if shipment.isolated:
            require_linux(["dask", "worker", "ADDRESS"])
        self.tasks, self.last_used = 0, time.monotonic()
        self._course = tempfile.TemporaryDirectory(prefix="numgrader-course-")
        write_files(Path(self._course.name), shipment.files)
        folders = Folders.of(Path(self._course.name), shipment.name)
        private = (self._course.name, worker.local_directory, *shipment.private)
        present = tuple(path for path in private if Path(path).exists())
        threads = worker.state.nthreads
        self.jobs = LocalJobs(
            Setup(str(folders.public), str(folders.hidden), shipment.isolated, present), threads
        )
        try:
            self.jobs.prove(threads)
        except UsageError:
            self.close()
            raise

    def close(self) -> None:
        self.jobs.close()
        self._course.cleanup()


_runs: dict[str, _Run] = {}
_lock = threading.RLock()


def prove(key: str, shipment: bytes, dask_worker: Any) -> None:
    _run(key, shipment, dask_worker)


def grade(key: str, shipment: bytes, task: bytes) -> bytes:
    from distributed import get_worker

    with _lock:
        run = _run(key, shipment, get_worker())
        run.tasks += 1
    try:
        return msgspec.msgpack.encode(run.jobs.grade(msgspec.msgpack.decode(task, type=Task)))
    finally:
        with _lock:
            run.tasks, run.last_used = run.tasks - 1, time.monotonic()


def finish(key: str) -> None:
    with _lock:
        run = _runs.pop(key, None)
    if run:
        run.close()


def _run(key: str, shipment: bytes, worker: Any) -> _Run:
    with _lock:
        if key not in _runs:
            _runs[key] = _Run(msgspec.msgpack.decode(shipment, type=Shipment), worker)
            threading.Thread(target=_finish_when_idle, args=(key,), daemon=True).start()
        return _runs[key]


def _finish_when_idle(key: str) -> None:
    while run := _runs.get(key):
        time.sleep(_IDLE_SECONDS / 10)
        with _lock:
            if not run.tasks and time.monotonic() - run.last_used > _IDLE_SECONDS:
                finish(key)
