"""Runs one version of the reference after another in the same process: it is the author's own code."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from grader.execution.channel import Channel, ChannelError
from grader.execution.launchers import Process, SubprocessLauncher

_LONGEST_REPLY = 32


class Reusing:
    """A launcher that starts a new interpreter only after one was killed or has crashed."""

    def __init__(self, packages: Sequence[str]) -> None:
        self._launcher = SubprocessLauncher(packages, "grader.authoring.verify.reused_main")
        self._idle: Process | None = None
        self.cpu_seconds = 0.0  # of all the loans that ended in good order

    def prove(self) -> None:
        self.start({}).close()

    def start(self, files: Mapping[str, bytes]) -> Process:
        process, self._idle = self._idle or self._launcher.start(files), None
        return _Loan(process, self)

    def take_back(self, process: Process) -> int | None:
        channel = Channel(process.read_fd, process.write_fd)
        with suppress(ChannelError, ValueError):
            channel.send(b"")
            self.cpu_seconds += float(channel.receive(_LONGEST_REPLY))
            self._idle = process
            return None
        return process.close()

    def close(self) -> None:
        if self._idle:
            self._idle.close()
        self._launcher.close()


class _Loan:
    def __init__(self, process: Process, lender: Reusing) -> None:
        self._process, self._lender = process, lender
        self.pid, self.folder = process.pid, process.folder
        self.read_fd, self.write_fd = process.read_fd, process.write_fd

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> int | None:
        return self._lender.take_back(self._process)
