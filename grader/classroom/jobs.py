"""The pool of jobs that grades a class. A job is a process that grades one student at a time.

This is the side that hands out the work; `job_main.py` is the job's side. `ProcessPoolExecutor` would not
serve: when one of its processes dies it fails every student in flight and accepts no more, its processes
outlive a parent that is killed, and it cannot give them their own environment (a fixed hash seed).
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue
from typing import Protocol

import msgspec
from msgspec import Struct

from grader.errors import UsageError
from grader.execution.channel import Channel, ChannelError
from grader.execution.interpreter import ONE_THREAD, python_command
from grader.files import package_files
from grader.model import fingerprints
from grader.model.assignment import Manifest
from grader.model.course import Folders
from grader.model.result import Result
from grader.model.submission import Work

_TRIES = 2
_EXIT_SECONDS = 5


class Setup(Struct, frozen=True):
    """The first message to a job: which assignment to grade, and how."""

    public: str  # the assignment's two folders
    hidden: str
    isolated: bool
    private: tuple[str, ...]  # what students' code must not reach
    public_only: bool = False  # run the public checks, in place of the hidden ones
    memory_mb: int | None = None  # in place of the assignment's limit
    pinpoint: bool = True


class Task(Struct, frozen=True):
    """Each later message to a job: one student's work."""

    student: str
    work: Work


class JobReply(Struct, frozen=True):
    """A job's answer. To a Task it gives a result, and to a Setup nothing if all is well."""

    result: Result | None = None
    refusal: str | None = None  # no student can be graded
    fault: str | None = None  # this one could not be


class GraderFaultError(Exception):
    """The grader failed on one student, who gets a flag and no score."""


class Pool(Protocol):
    """Where a class is graded: in local jobs, or on a cluster."""

    @property
    def width(self) -> int:
        """How many calls of `grade` at once keep it busy."""

    def prove(self, students: int) -> None:
        """Get ready for this many students, or raise UsageError."""

    def grade(self, task: Task) -> Result:
        """Blocks, and may be called from many threads. Raises GraderFaultError or UsageError."""

    def close(self) -> None: ...


_decode_reply = msgspec.msgpack.Decoder(JobReply).decode


class Job:
    """One grading process, which is restarted if it dies. Threads that call it take turns."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._turn = threading.RLock()
        self._closed = self._proven = False
        self._start()

    def prove(self) -> None:
        """Wait until the job has tested its sandbox and graded the reference."""
        with self._turn:
            if not self._proven:
                try:
                    _result_in(self._channel.receive())
                except (ChannelError, GraderFaultError) as error:
                    raise UsageError(f"A grading process could not start. {error}") from error
                self._proven = True

    def grade(self, task: Task) -> Result:
        request = msgspec.msgpack.encode(task)
        with self._turn:
            for _ in range(_TRIES):
                if self._closed:
                    break
                self.prove()
                with suppress(ChannelError):
                    self._channel.send(request)
                    result = _result_in(self._channel.receive())
                    assert result
                    return result
                self._stop()
                if not self._closed:
                    self._start()
        raise GraderFaultError("the process that was grading it died twice")

    def keep_to(self, core: int) -> None:
        """A job and its student take turns, and a turn passes more quickly within one core."""
        import psutil

        with suppress(psutil.Error):
            job = psutil.Process(self._process.pid)
            for process in (job, *job.children(recursive=True)):
                process.cpu_affinity([core])

    def ask_to_stop(self) -> None:
        self._closed = True
        self._process.terminate()

    def close(self) -> None:
        self.ask_to_stop()
        with self._turn:
            self._stop()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            python_command("grader.classroom.job_main"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **ONE_THREAD, "PYTHONHASHSEED": "0"},
            start_new_session=True,  # Ctrl-C reaches only the run, which then stops its jobs in order
        )
        assert self._process.stdin and self._process.stdout
        self._pipes = self._process.stdout, self._process.stdin
        self._channel = Channel(*(pipe.fileno() for pipe in self._pipes))
        self._proven = False
        with suppress(ChannelError):
            self._channel.send(msgspec.msgpack.encode(self._setup))

    def _stop(self) -> None:
        kill = threading.Timer(_EXIT_SECONDS, self._process.kill)
        kill.start()
        self._process.send_signal(signal.SIGTERM)
        self._process.wait()
        kill.cancel()
        for pipe in self._pipes:
            pipe.close()


def _result_in(data: bytes) -> Result | None:
    reply = _decode_reply(data)
    if reply.refusal:
        raise UsageError(reply.refusal)
    if reply.fault:
        raise GraderFaultError(reply.fault)
    return reply.result


class LocalJobs:
    """A pool of up to `count` jobs on this machine."""

    def __init__(self, setup: Setup, count: int) -> None:
        self._setup, self._count = setup, count
        self._jobs = [Job(setup)]  # it starts up while the class is being listed
        self._idle: SimpleQueue[Job] = SimpleQueue()

    @property
    def width(self) -> int:
        return 2 * len(self._jobs)  # while one result is being written, the job has its next student

    def prove(self, students: int) -> None:
        self._jobs += [Job(self._setup) for _ in range(min(self._count, students) - 1)]
        for job in self._jobs:
            job.prove()
            self._idle.put(job)
        # With cores to spare, the kernel knows better which of them are free.
        if sys.platform == "linux" and len(self._jobs) == len(cores := os.sched_getaffinity(0)):
            for job, core in zip(self._jobs, cores, strict=True):
                job.keep_to(core)

    def grade(self, task: Task) -> Result:
        job = self._idle.get()
        try:
            return job.grade(task)
        finally:
            self._idle.put(job)

    def close(self) -> None:
        for job in self._jobs:
            job.ask_to_stop()
        for job in self._jobs:
            job.close()


def context_fingerprint(folders: Folders, manifest: Manifest, *, isolated: bool, pinpoint: bool) -> str:
    """A digest of everything but the submission that a job's result depends on."""
    files = fingerprints.of_files(folders.grading_files(manifest))
    libraries = [_installed_version(name) for name in ("numpy", *manifest.packages)]
    return fingerprints.digest(
        grader_fingerprint(), files, str(sys.version_info[:2]), *libraries, str((isolated, pinpoint))
    )


def grader_fingerprint() -> str:
    return fingerprints.digest(*package_files().values())


def _installed_version(module: str) -> str:
    """The files in which packages state their version, which are far quicker to read than their metadata."""
    spec = find_spec(module.partition(".")[0])
    names = ("__init__.py", "version.py", "_version.py", "_version_meson.py")
    return (
        fingerprints.of_files(Path(spec.origin).with_name(name) for name in names)
        if spec and spec.origin
        else ""
    )
