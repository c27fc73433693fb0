"""Enforces limits from outside the student's process, on any operating system.

A thread samples the process twenty times a second, so a quick call costs nothing. Time spent waiting for a
core, or importing a library, is not charged: it depends on the machine, and not on the answer.
"""

import os
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from grader.execution.launchers import Process

_TICK_SECONDS = 0.05
_MOST_THREADS = 64
_MOST_SCRATCH_MB = 64
_MOST_SCRATCH_FILES = 1000
_FREE_IMPORT_SECONDS = 30  # for each process. There is an end to it, since the process could lie.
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


@dataclass
class _Usage:
    """What has been seen of one process, over all of its requests."""

    process: Process
    cpu_seconds: float  # its total, at the last sample
    import_seconds: float = 0


class Watchdog:
    """A thread that kills the watched process once it passes its time budget or another limit.

    With no `memory_mb`, the process is the student's own notebook, with the grader and much else in it. Then
    only time is limited.
    """

    def __init__(self, memory_mb: int | None) -> None:
        self.is_importing = False  # as the watched process last said
        self._memory_mb = memory_mb
        self._lock = threading.Lock()
        self._watched: tuple[Process, TimeBudget] | None = None
        self._usage: _Usage | None = None
        self._samples = 0  # of the present request
        self._scratch_allowed = 0
        self._closed = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def watch(self, process: Process, budget: TimeBudget, handed_bytes: int) -> None:
        """Start watching one request. `handed_bytes` is the size of the files that the process was given."""
        self._scratch_allowed = handed_bytes + _MOST_SCRATCH_MB * 2**20
        self._samples, self.is_importing = 0, False
        self._watched = process, budget

    def rest(self) -> None:
        """Stop watching. Once this returns, a kill has either been recorded or will not happen."""
        with self._lock:
            watched, self._watched = self._watched, None
        if watched:  # or it would depend on a tick's timing whether quick writes were seen
            process, budget = watched
            budget.stopped = budget.stopped or self._past_scratch_limit(process)

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            if self._watched is None:
                continue
            import psutil

            with self._lock, suppress(psutil.Error):
                if watched := self._watched:
                    process, budget = watched
                    budget.elapsed += _TICK_SECONDS
                    budget.stopped = budget.stopped or _past_time_limit(budget) or self._sample(*watched)
                    if budget.stopped:
                        process.kill()

    def _sample(self, process: Process, budget: TimeBudget) -> Stopped | None:
        """Charge the time since the last sample, and say whether another limit has been passed."""
        import psutil

        seen = psutil.Process(process.pid)
        with seen.oneshot():
            cpu_seconds = sum(seen.cpu_times()[:2])
            is_asleep = seen.status() in ("sleeping", "stopped")
            threads, resident = seen.num_threads(), seen.memory_info().rss
        if is_asleep and threads > 1:
            is_asleep = not _has_runnable_thread(process.pid)
        self._charge(process, budget, cpu_seconds, is_asleep)
        if self._memory_mb is None:
            return None
        if resident > (self._memory_mb + _INTERPRETER_MB) * 2**20:
            return Stopped("error", f"It used more than {self._memory_mb} MB of memory.")
        if threads > _MOST_THREADS:
            return Stopped("error", f"It started more than {_MOST_THREADS} threads.")
        return self._past_scratch_limit(process)

    def _charge(self, process: Process, budget: TimeBudget, cpu_seconds: float, is_asleep: bool) -> None:
        if self._usage is None or self._usage.process is not process:
            self._usage = _Usage(process, cpu_seconds)
        usage = self._usage
        computing, usage.cpu_seconds = cpu_seconds - usage.cpu_seconds, cpu_seconds
        if self._memory_mb is None:
            computing = min(computing, _TICK_SECONDS)  # the total holds the grader's own work too
        if sys.platform == "win32":  # which calls every process running
            is_asleep = not computing
        # At a request's first sample, it may only be waiting for a grader that has no core.
        self._samples += 1
        sleeping = max(_TICK_SECONDS - computing, 0) if is_asleep and self._samples > 1 else 0
        if self.is_importing and usage.import_seconds < _FREE_IMPORT_SECONDS:
            usage.import_seconds += max(computing + sleeping, _TICK_SECONDS / _BACKSTOP)
            budget.elapsed -= _TICK_SECONDS
        else:
            budget.computing += computing
            budget.sleeping += sleeping

    def _past_scratch_limit(self, process: Process) -> Stopped | None:
        if process.folder and self._memory_mb and _is_overfull(process.folder, self._scratch_allowed):
            limits = f"{_MOST_SCRATCH_MB} MB or {_MOST_SCRATCH_FILES} files"
            return Stopped("error", f"It wrote more than {limits}.")
        return None


def _has_runnable_thread(pid: int) -> bool:
    """Linux gives a process the status of its main thread, which may be waiting for one that has no core."""
    own = str(threading.get_native_id())  # in a notebook, the watchdog is itself a thread of the process
    with suppress(OSError):  # this is not Linux, or the process has ended
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):  # the thread has ended
                state = (thread / "stat").read_bytes().rpartition(b") ")[2]
                if state.startswith(b"R") and thread.name != own:
                    return True
    return False


def _past_time_limit(budget: TimeBudget) -> Stopped | None:
    limit = budget.seconds
    if budget.computing + budget.sleeping <= limit and budget.elapsed <= limit * _BACKSTOP:
        return None
    hint = "a sleep or a wait" if budget.sleeping > budget.computing else "a loop that never ends"
    return Stopped("timeout", f"It ran past the time limit of {limit:g} s: look for {hint}.")


def _is_overfull(folder: Path, allowed_bytes: int) -> bool:
    files = total = 0
    folders = [os.fspath(folder)]
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    files += 1
                    total += entry.stat(follow_symlinks=False).st_size
                    if files > _MOST_SCRATCH_FILES or total > allowed_bytes:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except FileNotFoundError:
            continue
        except OSError:
            return True  # a folder that cannot be measured could hold anything
    return False
