"""Launchers start the processes that run students' code. Here are their interface and the plain one.

The others are `sandbox.launcher.Sandbox` and, inside a notebook, a thread.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from grader.errors import UsageError
from grader.execution.channel import Channel, ChannelError
from grader.execution.interpreter import ONE_THREAD, python_command

# Files through which a process commands GitHub's runner, and the tokens of the runner and of staff.
_CI_VARIABLES = ("GITHUB_", "ACTIONS_", "GH_TOKEN", "CI_JOB_", "GRADER_GIT_TOKEN", "GRADER_CANVAS_TOKEN")


class Process(Protocol):
    """Runs `grader.execution.worker.serve` at the far end of two blocking pipes."""

    pid: int
    read_fd: int
    write_fd: int
    folder: Path | None  # its scratch folder

    def kill(self) -> None:
        """Stop it now, so that a blocked read or write ends. Called from another thread, maybe twice."""

    def close(self) -> int | None:
        """Stop it, close the pipes and give its exit status: negative for a signal, None if unknown."""


class Launcher(Protocol):
    def prove(self) -> object:
        """Raise UsageError unless it can run code as it promises to."""

    def start(self, files: Mapping[str, bytes]) -> Process:
        """Start a process in a scratch folder that holds these files, named by relative POSIX paths."""

    def another(self) -> "Launcher":
        """A new launcher of the same kind, whose process can run beside this one's."""

    def close(self) -> None: ...


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


class _Subprocess:
    def __init__(self, keep: "Callable[[_Subprocess], None] | None") -> None:
        self._keep = keep
        self._greeted = False
        self._scratch = tempfile.TemporaryDirectory(prefix="numgrader-", ignore_cleanup_errors=True)
        self.folder: Path | None = Path(self._scratch.name)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_CI_VARIABLES)}
        self._child = subprocess.Popen(
            python_command("grader.execution.interpreter"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self.folder,
            env={**inherited, **ONE_THREAD, "PYTHONHASHSEED": "0", "MPLBACKEND": "Agg", "PYTHONUTF8": "1"},
        )
        assert self._child.stdin and self._child.stdout
        self._pipes = self._child.stdin, self._child.stdout
        self.write_fd, self.read_fd = (pipe.fileno() for pipe in self._pipes)
        self.pid = self._child.pid

    def declare(self, packages: Sequence[str]) -> "_Subprocess":
        with suppress(ChannelError):  # `begin` tells of it
            Channel(self.read_fd, self.write_fd).send(" ".join(packages).encode())
        return self

    def begin(self, files: Mapping[str, bytes]) -> None:
        folder = Path(self._scratch.name)
        for left in folder.iterdir():
            with suppress(OSError):
                shutil.rmtree(left) if left.is_dir() else left.unlink()
        write_files(folder, files)
        if self._greeted:
            return
        self._greeted = True
        try:
            greeting = Channel(self.read_fd, self.write_fd).receive().decode()
        except ChannelError:
            greeting = f"{sys.executable} stopped while it was starting"
        if not greeting.isdigit():
            self.end()
            raise UsageError(f"Cannot run the code: {greeting}.")
        self.pid = int(greeting)  # in a Windows virtual environment, the child is only a launcher

    def kill(self) -> None:
        import psutil

        self._keep = None
        with suppress(psutil.Error):
            for descendant in psutil.Process(self._child.pid).children(recursive=True):
                descendant.kill()
        self._child.kill()

    def close(self) -> int | None:
        if self._keep and self._child.poll() is None:
            self._keep(self)
            return None
        return self.end()

    def end(self) -> int:
        if self.pid != self._child.pid:
            with suppress(OSError):
                os.kill(self.pid, signal.SIGTERM)
        self._child.kill()
        status = self._child.wait()
        for pipe in self._pipes:
            pipe.close()
        self._scratch.cleanup()
        return status


class SubprocessLauncher:
    """Starts plain subprocesses, on any operating system: for `check`, `verify` and `--no-isolation`.

    With `reuse`, closing a process that is alive and was not killed keeps it for the next `start`. That suits
    only the author's own code. A process that gave no proper reply must be killed before it is closed.
    """

    def __init__(self, packages: Sequence[str] | None, *, reuse: bool = False) -> None:
        """The first process starts now, so that it imports NumPy while this one does the same.

        To start it even before the assignment is read, give None for the packages, and `declare` them later.
        """
        self._new = partial(_Subprocess, self._keep if reuse else None)
        self._waiting = [self._new()]
        if packages is not None:
            self.declare(packages)

    def declare(self, packages: Sequence[str]) -> None:
        self._packages = packages
        self._waiting[0].declare(packages)

    def prove(self) -> None:
        self.start({}).close()

    def start(self, files: Mapping[str, bytes]) -> Process:
        process = self._waiting.pop() if self._waiting else self._new().declare(self._packages)
        process.begin(files)
        return process

    def another(self) -> Launcher:
        return SubprocessLauncher(self._packages)

    def close(self) -> None:
        while self._waiting:
            self._waiting.pop().end()

    def _keep(self, process: _Subprocess) -> None:
        if process not in self._waiting:
            self._waiting.append(process)
