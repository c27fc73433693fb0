"""The fork server: imports the packages once, confines itself, and forks a process for each student.

Its memory is what every student starts with, so nothing of a student and nothing hidden may reach it.
"""

import ctypes
import gc
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from grader.execution.sandbox import privileges, probe, syscalls
from grader.execution.sandbox.detour import Detours
from grader.execution.sandbox.file_rules import FileRules
from grader.execution.sandbox.messages import NUMBER, Ready, Settings


def run(settings: Settings, scratch: Path, user: int | None, channel_fd: int) -> None:
    os.environ["HOME"] = os.environ["TMPDIR"] = str(scratch)
    os.chdir(scratch)
    os.umask(0o022)
    detours = Detours(settings.python_folders, user)
    detours.redirect_imports()

    from grader.execution import worker  # only now, so that NumPy is found by a path that stays open

    try:
        worker.prepare(settings.packages, settings.given)
    except ImportError as error:
        complaint = f"The assignment needs a package that does not import here: {error}. Install it with pip."
        os.write(channel_fd, msgspec.msgpack.encode(complaint))
        return

    channel = socket.socket(fileno=channel_fd)
    rules = FileRules([*map(detours.to, settings.readable)], scratch) if settings.landlock else None
    _confine(settings.memory_mb, user)
    channel.sendmsg([msgspec.msgpack.encode(Ready(str(scratch), user))])
    _fork_until_closed(channel, rules, worker.serve)


def _confine(memory_mb: int, user: int | None) -> None:
    with suppress(OSError):  # if the machine runs out of memory, the kernel should end a student, not the job
        Path("/proc/self/oom_score_adj").write_bytes(b"1000")
    privileges.limit_resources(memory_mb, user)
    privileges.drop_privileges(user)
    syscalls.allow_list().load()
    nothing = os.open(os.devnull, os.O_RDWR)
    for fd in (0, 1, 2):
        os.dup2(nothing, fd)
    os.close(nothing)


def _fork_until_closed(
    channel: socket.socket, rules: FileRules | None, serve: Callable[[int, int], None]
) -> None:
    """The first process is the probe. Each later one is forked ahead, and waits for its student."""
    student_filter = syscalls.student_filter()
    _ = student_filter.program  # compiled once, here
    task: Callable[[int, int], None] = probe.serve
    channel_fd = channel.fileno()
    # What os.fork() adds to the C call, mending the locks of lost threads, is a sixth of a process's cost.
    fork = ctypes.PyDLL(None).fork if len(sys._current_frames()) == 1 else os.fork
    gc.collect()
    gc.freeze()
    while True:
        if rules:
            rules.before_fork()
        child_read, judge_write = os.pipe()
        judge_read, child_write = os.pipe()
        if (pid := fork()) == 0:
            status = 1
            try:
                for fd in (channel_fd, judge_read, judge_write):
                    os.close(fd)
                privileges.set_process_option(privileges.PR_SET_PDEATHSIG, signal.SIGKILL)
                if rules:
                    rules.enforce()
                student_filter.load()
                task(child_read, child_write)
                status = 0
            finally:
                os._exit(status)
        if pid < 0:
            return
        try:
            socket.send_fds(channel, [NUMBER.pack(pid)], [judge_read, judge_write])
            for fd in (child_read, child_write, judge_read, judge_write):
                os.close(fd)
            if not os.read(channel_fd, 1):
                return
        finally:
            os.kill(pid, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        os.write(channel_fd, NUMBER.pack(status))
        task = serve
