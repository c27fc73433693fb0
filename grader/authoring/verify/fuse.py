"""Ends a mutant's loops from the inside. It runs in the mutant's process."""

from time import process_time


class Fuse:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._lit_at: float | None = None

    def burn(self) -> None:
        now = process_time()
        self._lit_at = self._lit_at or now
        if now - self._lit_at > self._seconds:
            raise TimeoutError("it runs far longer than the reference")
