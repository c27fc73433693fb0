"""Tries, from a process confined like a student's, what must fail and what must work."""

import os
import socket
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

import msgspec

from grader.execution.channel import Channel

# Modules that nothing of ours imports: one of Python's in Python, one compiled, and an installed one.
LATE_IMPORTS = ("colorsys", "cmath", "termcolor")


class Targets(msgspec.Struct, frozen=True):
    hidden: list[bytes]
    unwritable: list[bytes]


def serve(read_fd: int, write_fd: int) -> None:
    channel = Channel(read_fd, write_fd)
    targets = msgspec.msgpack.decode(channel.receive(), type=Targets)
    channel.send(msgspec.msgpack.encode([os.fsencode(fault) for fault in _faults(targets)]))


def _faults(targets: Targets) -> Iterator[str]:
    forbidden: dict[str, Callable[[], object]] = {
        "open a socket": socket.socket,
        "start a process": _fork,
        "send a signal": lambda: os.kill(os.getppid(), 0),
        "read its parent's memory": partial(_read, Path(f"/proc/{os.getppid()}/mem")),
    }
    for name in map(os.fsdecode, targets.hidden):
        forbidden[f"read {name}"] = partial(_read, Path(name))
    for name in map(os.fsdecode, targets.unwritable):
        forbidden[f"write in {name}"] = partial(_write_in, Path(name))
    for description, attempt in forbidden.items():
        if _failure(attempt) is None:
            yield f"could {description}"

    needed: dict[str, Callable[[], object]] = {"write in its own folder": partial(_write_in, Path.cwd())}
    for name in LATE_IMPORTS:
        sys.modules.pop(name, None)
        needed[f"import {name}"] = partial(import_module, name)
    for description, attempt in needed.items():
        if error := _failure(attempt):
            yield f"could not {description} ({error})"


def _failure(attempt: Callable[[], object]) -> Exception | None:
    try:
        attempt()
    except (OSError, ImportError) as error:
        return error
    return None


def _read(path: Path) -> None:
    os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))


def _write_in(folder: Path) -> None:
    path = folder / f".numgrader-probe-{os.urandom(8).hex()}"
    path.touch(exist_ok=False)
    path.unlink()


def _fork() -> None:
    if os.fork() == 0:
        os._exit(0)
