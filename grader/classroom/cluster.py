"""Hands a class to the workers of a Dask scheduler. Each runs the same jobs as a local run does."""

import logging
import secrets
from contextlib import suppress
from pathlib import Path

import msgspec

from grader.classroom import cluster_worker
from grader.classroom.cluster_worker import Shipment
from grader.classroom.context import grader_fingerprint
from grader.classroom.grading import GraderFaultError, Setup, Task
from grader.errors import UsageError
from grader.model.assignment import FILE_NAME, Manifest, read_stored
from grader.model.course import Folders
from grader.model.result import Result

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
_TASKS_PER_THREAD = 4  # enough to hide the round trip through the scheduler
_MOST_IN_FLIGHT = 512


class Cluster:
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
            proofs = self._client.run(cluster_worker.prove, self._run, self._shipment, on_error="return")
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
            reply = self._client.submit(
                cluster_worker.grade, self._run, self._shipped, work, pure=False
            ).result()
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
                    self._client.run(cluster_worker.finish, self._run, on_error="ignore")
            self._client.close()


def _shipment(setup: Setup) -> Shipment:
    public, hidden = Path(setup.public), Path(setup.hidden)
    manifest = read_stored(public / FILE_NAME, Manifest)
    wanted = Folders(manifest.name, public, hidden).grading_files(manifest)
    files = {path.relative_to(public.parents[1]).as_posix(): path.read_bytes() for path in wanted}
    return Shipment(manifest.name, files, setup.isolated, setup.private, grader_fingerprint())
