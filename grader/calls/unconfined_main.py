"""The entry point of a student's process that has no sandbox."""

import os
import sys
import threading
import time

from grader.calls.channel import Channel, take_standard_streams


def main() -> None:
    read_fd, write_fd = take_standard_streams()
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    channel = Channel(read_fd, write_fd)
    try:
        from grader.calls import runner

        runner.import_packages(sys.argv[1:])
    except ImportError as error:
        channel.send(f"the assignment needs {error.name}, which is not installed".encode())
        return
    channel.send(str(os.getpid()).encode())
    runner.serve(read_fd, write_fd)
    os._exit(0)


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
