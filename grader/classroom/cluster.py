"""Hands a class to the workers of a Dask scheduler. Each runs the same jobs as a local run does."""

import logging
import secrets
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from grader.classroom.jobs import GraderFaultError, LocalJobs, Setup, Task, grader_fingerprint
from grader.errors import UsageError
from grader.execution.launchers import write_files
from grader.execution.sandbox.platforms import require_linux
from grader.model.assignment import FILE_NAME, Manifest, read_stored
from grader.model.course import Folders
from grader.model.result import Result

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
_TASKS_PER_THREAD = 4  # enough to hide the round trip through the scheduler
_MOST_IN_FLIGHT = 512
_IDLE_SECONDS = 60  # after which a run whose client was killed is cleared away


class Shipment(msgspec.Struct, frozen=True):
    """The assignment, as it is sent to workers, which share no disk with the client."""

    name: str
    files: dict[str, bytes]  # by path in the course
    isolated: bool
    private: tuple[str, ...]  # on the client's machine, which may be the worker's too
    grader: str
    pinpoint: bool


class Cluster:
    """A pool whose jobs are on the workers of the scheduler at `address`."""

    def __init__(self, address: str, setup: Setup) -> None:
        try:
            from distributed import Client
            from distributed.comm.addressing import resolve_address
        except ImportError:
            raise UsageError(
                "--scheduler needs Dask: install this project with its extra `cluster`."
            ) from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its errors reach us as exceptions
        try:
            resolve_address(address)  # a misspelt one is refused at once, and not tried for a while
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise UsageError(f"There is no Dask scheduler at {address}: {error}") from error
        self._run = secrets.token_hex(8)
        self._shipment = msgspec.msgpack.encode(_shipment(setup))
        self._closed = False
        self.width = 1

    def prove(self, students: int) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise UsageError(f"The scheduler has had no worker for {_WORKER_SECONDS} seconds.") from None
        # As a task's result, it reaches workers that join later, and is forgotten if this process is killed.
        self._shipped = self._client.submit(bytes, self._shipment, key=f"assignment-{self._run}")
        try:
            proofs = self._client.run(_prove_on_worker, self._run, self._shipment, on_error="return")
        except ImportError as error:
            raise UsageError(f"The scheduler and every worker need numgrader installed: {error}") from error
        for worker, error_there in proofs.items():
            if error_there:
                raise UsageError(f"The worker {worker} cannot grade. {error_there}")
        self.width = min(_TASKS_PER_THREAD * sum(self._client.nthreads().values()), _MOST_IN_FLIGHT) or 1

    def grade(self, task: Task) -> Result:
        from distributed import KilledWorker

        try:
            work = msgspec.msgpack.encode(task)
            reply = self._client.submit(_grade_on_worker, self._run, self._shipped, work, pure=False).result()
        except KilledWorker:
            raise GraderFaultError("each worker that took it died") from None
        except (GraderFaultError, UsageError):
            raise
        except Exception as error:
            raise UsageError(f"The cluster failed ({error!r}). Run the command again to finish.") from error
        return msgspec.msgpack.decode(reply, type=Result)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            if self._client.status == "running":
                with suppress(OSError, ImportError):
                    self._client.run(_finish_on_worker, self._run, on_error="ignore")
            self._client.close()


def _shipment(setup: Setup) -> Shipment:
    public, hidden = Path(setup.public), Path(setup.hidden)
    manifest = read_stored(public / FILE_NAME, Manifest)
    wanted = Folders(manifest.name, public, hidden).grading_files(manifest)
    files = {path.relative_to(public.parents[1]).as_posix(): path.read_bytes() for path in wanted}
    return Shipment(manifest.name, files, setup.isolated, setup.private, grader_fingerprint(), setup.pinpoint)


class _Run:
    """What a worker holds while a run uses it: a copy of the assignment, and a job for each thread."""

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
            Setup(
                str(folders.public),
                str(folders.hidden),
                shipment.isolated,
                present,
                pinpoint=shipment.pinpoint,
            ),
            threads,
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


def _prove_on_worker(key: str, shipment: bytes, dask_worker: Any) -> None:
    _run(key, shipment, dask_worker)


def _grade_on_worker(key: str, shipment: bytes, task: bytes) -> bytes:
    from distributed import get_worker

    with _lock:
        run = _run(key, shipment, get_worker())
        run.tasks += 1
    try:
        return msgspec.msgpack.encode(run.jobs.grade(msgspec.msgpack.decode(task, type=Task)))
    finally:
        with _lock:
            run.tasks, run.last_used = run.tasks - 1, time.monotonic()


def _finish_on_worker(key: str) -> None:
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
                _finish_on_worker(key)
