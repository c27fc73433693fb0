"""The entry point of a student's process that has no sandbox."""

import os
import sys
from collections.abc import Callable

from grader.execution.channel import Channel, take_standard_streams
from grader.execution.interpreter import when_orphaned


def main(serve: Callable[[int, int], None] | None = None) -> None:
    read_fd, write_fd = take_standard_streams()
    when_orphaned(lambda: os._exit(1))
    channel = Channel(read_fd, write_fd)
    try:
        from grader.execution import worker

        worker.import_packages(sys.argv[1:])
    except ImportError as error:
        channel.send(f"the assignment needs {error.name}, which is not installed".encode())
        return
    channel.send(str(os.getpid()).encode())
    (serve or worker.serve)(read_fd, write_fd)
    os._exit(0)
