"""Length-prefixed messages over a pair of blocking pipes."""

import os

_HEADER_BYTES = 4


class ChannelError(Exception):
    """The other end has gone, or sent more than was allowed."""


class Channel:
    def __init__(self, read_fd: int, write_fd: int) -> None:
        self._reader = os.fdopen(read_fd, "rb", closefd=False)
        self._write_fd = write_fd

    def send(self, message: bytes) -> None:
        rest = memoryview(len(message).to_bytes(_HEADER_BYTES) + message)
        try:
            while rest:
                rest = rest[os.write(self._write_fd, rest) :]
        except OSError as error:
            raise ChannelError from error

    def receive(self, limit: int = 2**32) -> bytes:
        size = int.from_bytes(self._read(_HEADER_BYTES))
        if size > limit:
            raise ChannelError
        return self._read(size)

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise ChannelError
        return data


def take_standard_streams() -> tuple[int, int]:
    """Move stdin and stdout to descriptors of their own, so that stray input and output cannot reach them."""
    pipes = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    os.close(nothing)
    return pipes
