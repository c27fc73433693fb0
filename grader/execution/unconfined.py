"""Starts students' processes with no sandbox, on any operating system: for `check`, and `--no-isolation`."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from grader.errors import UsageError
from grader.execution.channel import Channel, ChannelError
from grader.execution.interpreter import ONE_THREAD, python_command
from grader.execution.launchers import Process, write_files

# Files through which a process commands GitHub's runner, and the runner's tokens.
_CI_VARIABLES = ("GITHUB_", "ACTIONS_", "GH_TOKEN", "CI_JOB_", "GRADER_GIT_TOKEN")


class _Subprocess:
    def __init__(self, packages: Sequence[str], entry: str) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="numgrader-", ignore_cleanup_errors=True)
        self.folder: Path | None = Path(self._scratch.name)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_CI_VARIABLES)}
        self._child = subprocess.Popen(
            [*python_command(entry), *packages],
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

    def begin(self, files: Mapping[str, bytes]) -> None:
        write_files(Path(self._scratch.name), files)
        try:
            greeting = Channel(self.read_fd, self.write_fd).receive().decode()
        except ChannelError:
            greeting = f"{sys.executable} stopped while it was starting"
        if not greeting.isdigit():
            self.close()
            raise UsageError(f"Cannot run the code: {greeting}.")
        self.pid = int(greeting)  # in a Windows virtual environment, the child is only a launcher

    def kill(self) -> None:
        import psutil

        with suppress(psutil.Error):
            for descendant in psutil.Process(self._child.pid).children(recursive=True):
                descendant.kill()
        self._child.kill()

    def close(self) -> int | None:
        if self.pid != self._child.pid:
            with suppress(OSError):
                os.kill(self.pid, signal.SIGTERM)
        self._child.kill()
        status = self._child.wait()
        for pipe in self._pipes:
            pipe.close()
        self._scratch.cleanup()
        return status


class Unconfined:
    def __init__(self, packages: Sequence[str], entry: str = "grader.execution.unconfined_main") -> None:
        self._packages, self._entry = packages, entry
        # Started now, so that it imports NumPy while this process does the same.
        self._waiting: _Subprocess | None = _Subprocess(packages, entry)

    def prove(self) -> None:
        self.start({}).close()

    def start(self, files: Mapping[str, bytes]) -> Process:
        process, self._waiting = self._waiting or _Subprocess(self._packages, self._entry), None
        process.begin(files)
        return process

    def close(self) -> None:
        if self._waiting:
            self._waiting.close()
            self._waiting = None
