"""Keeps the start of what a student's code prints, and drops the rest."""

import io
from typing import Any

from grader.execution.protocol import MOST_OUTPUT_BYTES


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self.kept = bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.kept += data[: MOST_OUTPUT_BYTES + 1 - len(self.kept)]
        return len(data)

    def fileno(self) -> int:
        return 1

    def close(self) -> None:
        """Stay open: one function that closes stdout must not break the others."""


class _Stream(io.TextIOWrapper):
    def close(self) -> None:
        """Stay open, as the sink does."""


class Capture:
    def __init__(self) -> None:
        self._sink = _Sink()
        self.stream = _Stream(io.BufferedWriter(self._sink), "utf-8", "replace", "\n")

    def take(self) -> str:
        if self.stream.buffer is not None:  # None once detached, as recipes for UTF-8 consoles do
            self.stream.flush()
        text = self._sink.kept.decode(errors="replace")
        self._sink.kept.clear()
        return text
