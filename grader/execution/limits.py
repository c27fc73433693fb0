"""Enforces limits from outside the student's process, on any operating system.

A thread looks at the process a few times a second, so a quick call costs nothing. Time spent waiting for a
busy processor is not charged, which keeps scores independent of the machine's load.
"""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from grader.execution.launchers import Process

TICK_SECONDS = 0.05
MOST_THREADS = 64
MOST_SCRATCH_MB = 64
MOST_SCRATCH_FILES = 1000
_BACKSTOP = 30  # wall-clock time, as a multiple of the limit
_INTERPRETER_MB = 400  # Python and the assignment's packages, which are not the student's to pay for


class Stopped(BaseException):
    """The student's process ended or was ended. Not an Exception, so that no test catches it by accident."""

    def __init__(self, status: Literal["timeout", "error"], message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message


class TimeBudget:
    """The time that one exercise, or one statement, may use over all of its calls."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.renew()

    def renew(self) -> None:
        self.computing = self.sleeping = self.elapsed = 0.0
        self.stopped: Stopped | None = None


class Watchdog:
    """A thread that kills the watched process once it passes its time budget or another limit."""

    def __init__(self, memory_mb: int | None) -> None:
        self._memory_mb = memory_mb
        self._lock = threading.Lock()
        self._watched: tuple[Process, TimeBudget] | None = None
        self._last_seen: tuple[Process, float] | None = None
        self._scratch_allowed = 0
        self._closed = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def watch(self, process: Process, allowance: TimeBudget, handed_bytes: int) -> None:
        self._scratch_allowed = handed_bytes + MOST_SCRATCH_MB * 2**20
        self._watched = process, allowance

    def rest(self) -> None:
        """Stop watching. Once this returns, a kill has either been recorded or will not happen."""
        with self._lock:
            watched, self._watched = self._watched, None
        if watched:  # or it would depend on a tick's timing whether quick writes were seen
            watched[1].stopped = watched[1].stopped or self._overfilled(watched[0])

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.wait(TICK_SECONDS):
            if self._watched is None:
                continue
            import psutil

            with self._lock, suppress(psutil.Error):
                if watched := self._watched:
                    process, allowance = watched
                    allowance.elapsed += TICK_SECONDS
                    allowance.stopped = allowance.stopped or _overdue(allowance)
                    if allowance.stopped:
                        process.kill()
                    else:
                        self._inspect(process, allowance, psutil.Process(process.pid))

    def _inspect(self, process: Process, allowance: TimeBudget, seen: Any) -> None:
        with seen.oneshot():
            total = sum(seen.cpu_times()[:2])
            waiting = seen.status() in ("sleeping", "stopped")
            threads, resident = seen.num_threads(), seen.memory_info().rss
        waiting = waiting and not (threads > 1 and _has_runnable_thread(process.pid))
        if waiting and threads > 1 and self._memory_mb is not None:
            waiting = not _has_busy_thread(process.pid)
        if self._last_seen and self._last_seen[0] is process:
            used = total - self._last_seen[1]
            if self._memory_mb is None:
                used = min(used, TICK_SECONDS)  # in a notebook, the total holds the grader's own work too
            allowance.computing += used
            if waiting or (sys.platform == "win32" and not used):  # Windows calls every process running
                allowance.sleeping += max(TICK_SECONDS - used, 0)
        self._last_seen = process, total
        if self._memory_mb is None:
            return  # the process is the student's own notebook, with all else that it holds
        if resident > (self._memory_mb + _INTERPRETER_MB) * 2**20:
            allowance.stopped = Stopped("error", f"It used more than {self._memory_mb} MB of memory.")
        elif threads > MOST_THREADS:
            allowance.stopped = Stopped("error", f"It started more than {MOST_THREADS} threads.")
        else:
            allowance.stopped = self._overfilled(process)
        if allowance.stopped:
            process.kill()

    def _overfilled(self, process: Process) -> Stopped | None:
        if process.folder and self._memory_mb and _overfull(process.folder, self._scratch_allowed):
            return Stopped("error", f"It wrote more than {MOST_SCRATCH_MB} MB or {MOST_SCRATCH_FILES} files.")
        return None


def _has_runnable_thread(pid: int) -> bool:
    """Linux gives a process the status of its main thread, which may be waiting for one that has no core."""
    if sys.platform != "linux":
        return False
    import psutil

    for thread in psutil.Process(pid).threads():
        with suppress(psutil.Error):  # it has ended
            # In a notebook, the watchdog is itself a thread of the process.
            if thread.id != threading.get_native_id() and psutil.Process(thread.id).status() == "running":
                return True
    return False


def _has_busy_thread(pid: int) -> bool:
    """On Linux, whether any thread is running or waits for a processor, as JAX's compiler may."""
    with suppress(OSError):
        states = (path.read_bytes().rpartition(b") ")[2] for path in Path(f"/proc/{pid}/task").glob("*/stat"))
        return any(state.startswith(b"R") for state in states)
    return False


def _overdue(allowance: TimeBudget) -> Stopped | None:
    limit = allowance.seconds
    if allowance.computing + allowance.sleeping <= limit and allowance.elapsed <= limit * _BACKSTOP:
        return None
    hint = "a sleep or a wait" if allowance.sleeping > allowance.computing else "a loop that never ends"
    return Stopped("timeout", f"It ran past the time limit of {limit:g} s: look for {hint}.")


def _overfull(folder: Path, allowed_bytes: int) -> bool:
    files = total = 0
    folders = [os.fspath(folder)]
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    files += 1
                    total += entry.stat(follow_symlinks=False).st_size
                    if files > MOST_SCRATCH_FILES or total > allowed_bytes:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except FileNotFoundError:
            continue
        except OSError:
            return True  # a folder that cannot be measured could hold anything
    return False
