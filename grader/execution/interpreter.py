"""Starting another interpreter on this very copy of the grader, and ending it with its parent."""

import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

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
