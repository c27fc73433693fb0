"""Starts another interpreter on this very copy of the grader, and is the entry point of a student's."""

import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from grader.execution.channel import Channel, take_standard_streams

ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def python_command(module: str) -> list[str]:
    """Run `module.main()`. With -P, a student's numpy.py in the current folder shadows nothing."""
    home = str(Path(__file__).parents[2])
    find_grader = f"import sys; sys.path.insert(0, {home!a}); import grader; del sys.path[0]"
    return [sys.executable, "-P", "-c", f"{find_grader}; import {module} as m; m.main()"]


def when_orphaned(stop: Callable[[], object]) -> None:
    """Call `stop`, in another thread, soon after the process that started this one is killed."""
    parent = os.getppid()

    def wait() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        stop()

    threading.Thread(target=wait, daemon=True).start()


def collect_garbage_less_often() -> None:
    """Imports make many objects and little garbage: searching it takes a tenth of a local check."""
    gc.set_threshold(200_000)


def collect_garbage_as_usual() -> None:
    """For a process that has started up, and will now run for long."""
    gc.freeze()
    gc.set_threshold(2_000)


def main() -> None:
    """Serve the grader as a student's process with no sandbox.

    It is first told which packages to import, and answers with its process id or a complaint.
    """
    read_fd, write_fd = take_standard_streams()
    collect_garbage_less_often()
    when_orphaned(lambda: os._exit(1))
    channel = Channel(read_fd, write_fd)
    try:
        from grader.execution import worker

        worker.import_packages(channel.receive().decode().split())
    except ImportError as error:
        cure = "Run `python -m pip install -r requirements.txt` in the folder that students are given"
        channel.send(f"the assignment needs {error.name}, which is not installed. {cure}".encode())
        return
    collect_garbage_as_usual()
    channel.send(str(os.getpid()).encode())
    worker.serve(read_fd, write_fd)
    os._exit(0)
