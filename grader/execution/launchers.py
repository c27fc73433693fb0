"""What the judging side needs of a process that runs a student's code, however it was started."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol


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

    def close(self) -> None: ...


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
