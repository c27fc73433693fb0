"""A job is a process that grades one student at a time. This is the side that hands it work."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue

import msgspec

from grader.classroom.grading import GraderFaultError, Reply, Setup, Task
from grader.errors import UsageError
from grader.execution.channel import Channel, ChannelError
from grader.execution.interpreter import ONE_THREAD, python_command
from grader.model.result import Result

_TRIES = 2
_EXIT_SECONDS = 5


_decode_reply = msgspec.msgpack.Decoder(Reply).decode


class Job:
    """It is replaced if it dies. It is safe to call from several threads, which take turns."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._turn = threading.RLock()
        self._closed = self._proven = False
        self._start()

    def prove(self) -> None:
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
