"""The fork server: imports the packages once, confines itself, and forks a process for each student.

Its memory is what every student starts with, so nothing of a student and nothing hidden may reach it.
"""

import ctypes
import gc
import os
import signal
import socket
import struct
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from grader.execution.sandbox import confinement, probe

NUMBER = struct.Struct("i")  # a process id or an exit status
NEXT = b"."  # end the current process, and fork the next
DESCRIPTORS = "/proc/self/fd/"


class ServerSettings(msgspec.Struct, frozen=True):
    """What the launcher tells the server. None of it is secret or a student's."""

    packages: list[str]
    given: str
    memory_mb: int
    landlock: bool  # if not, an unprivileged user takes its place
    python_folders: list[str]
    readable: list[str]
    temporary_folder: str


class ServerReady(msgspec.Struct, frozen=True):
    """The server's first message, once it has confined itself."""

    scratch: str
    user: int | None


def run(settings: ServerSettings, scratch: Path, user: int | None, channel_fd: int) -> None:
    os.environ["HOME"] = os.environ["TMPDIR"] = str(scratch)
    os.chdir(scratch)
    os.umask(0o022)
    python_paths = PythonPaths(settings.python_folders, user)
    python_paths.redirect_imports()

    # Only now, so that NumPy is found by a path that stays open.
    from grader.execution import worker
    from grader.execution.sandbox.warm_up import warm_up

    try:
        warm_up(settings.packages, settings.given)
    except ImportError as error:
        complaint = f"The assignment needs a package that does not import here: {error}. Install it with pip."
        os.write(channel_fd, msgspec.msgpack.encode(complaint))
        return

    channel = socket.socket(fileno=channel_fd)
    rules = (
        confinement.FileRules([*map(python_paths.reachable, settings.readable)], scratch)
        if settings.landlock
        else None
    )
    _confine(settings.memory_mb, user)
    channel.sendmsg([msgspec.msgpack.encode(ServerReady(str(scratch), user))])
    _fork_until_closed(channel, rules, worker.serve)


def _confine(memory_mb: int, user: int | None) -> None:
    with suppress(OSError):  # if the machine runs out of memory, the kernel should end a student, not the job
        Path("/proc/self/oom_score_adj").write_bytes(b"1000")
    confinement.limit_resources(memory_mb, user)
    confinement.drop_privileges(user)
    confinement.allow_list().load()
    nothing = os.open(os.devnull, os.O_RDWR)
    for fd in (0, 1, 2):
        os.dup2(nothing, fd)
    os.close(nothing)


def _fork_until_closed(
    channel: socket.socket, rules: confinement.FileRules | None, serve: Callable[[int, int], None]
) -> None:
    """The first process is the probe. Each later one is forked ahead, and waits for its student."""
    student_filter = confinement.student_filter()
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
                confinement.set_process_option(confinement.PR_SET_PDEATHSIG, signal.SIGKILL)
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


class PythonPaths:
    """Keeps Python importable when it lies in a folder that the sandbox cannot enter, such as root's home.

    Opening that folder would open all that is in it. Python's own folders are held open instead, and named
    through /proc/self/fd, which skips the folders above them.
    """

    def __init__(self, folders: Sequence[str], user: int | None) -> None:
        self._folders = folders
        blocked = _out_of_reach(folders, user) if os.geteuid() == 0 else []
        if user is not None:  # another run may yet close a folder above them
            blocked = [folder for folder in folders if folder in blocked or not folder.startswith("/usr/")]
        self._names = {folder: f"{DESCRIPTORS}{os.open(folder, os.O_PATH)}" for folder in blocked}

    def reachable(self, entry: str) -> str:
        """A name for this path that still works once privileges are dropped."""
        path = Path(entry).resolve()
        for folder, name in self._names.items():
            if path.is_relative_to(folder):
                return str(name / path.relative_to(folder))
        return entry

    def redirect_imports(self) -> None:
        """Also drops from sys.path what is not Python's, such as the course of an editable install."""
        sys.path[:] = [
            self.reachable(entry)
            for entry in sys.path
            if any(map(Path(entry).resolve().is_relative_to, self._folders))
        ]
        sys.path_importer_cache.clear()
        if self._names:
            for module in list(sys.modules.values()):
                if isinstance(entries := vars(module).get("__path__"), list):
                    entries[:] = map(self.reachable, entries)
            _keep_descriptors_unresolved()


def _out_of_reach(folders: Sequence[str], user: int | None) -> list[str]:
    """Asks a process that has dropped its privileges, since that cannot be undone."""
    read_fd, write_fd = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            confinement.drop_privileges(user)
            os.write(write_fd, bytes(os.access(folder, os.X_OK, effective_ids=True) for folder in folders))
        finally:
            os._exit(0)
    os.close(write_fd)
    os.waitpid(pid, 0)
    with os.fdopen(read_fd, "rb") as answers:
        return [folder for folder, reached in zip(folders, answers.read(), strict=False) if not reached]


def _keep_descriptors_unresolved() -> None:
    """Libraries resolve the paths of their data files, which would lead back through the closed folder."""
    resolve = os.path.realpath

    def realpath(path: Any, **options: Any) -> Any:
        name = os.fspath(path)
        if isinstance(name, str) and name.startswith(DESCRIPTORS):
            return os.path.normpath(name)
        return resolve(path, **options)

    os.path.realpath = realpath  # type: ignore[assignment]
