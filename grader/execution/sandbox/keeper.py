"""The first process of a sandbox: it sets the scene, forks the server, and tidies up however the job ends.

It has a session of its own, so Ctrl-C or a kill of the job does not reach it. The job's end closes the
server's channel, the server exits, and the keeper then removes what is left.
"""

import fcntl
import os
import resource
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from grader.execution.sandbox import server
from grader.execution.sandbox.detour import DESCRIPTORS
from grader.execution.sandbox.messages import Settings
from grader.execution.sandbox.permissions import STATE, WORLD_WRITABLE, closed_to_sandbox
from grader.execution.sandbox.privileges import (
    PR_SET_CHILD_SUBREAPER,
    SANDBOX_GROUP,
    SANDBOX_USERS,
    set_process_option,
)
from grader.execution.sandbox.scratch import wipe


def main() -> None:
    channel_fd, private_fd = map(int, sys.argv[1:])
    settings = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Settings)
    with suppress(OSError):  # to wait for a student whose server was killed; older gVisor lacks it
        set_process_option(PR_SET_CHILD_SUBREAPER, 1)
    try:
        with ExitStack() as scene:
            scratch, user = scene.enter_context(_own_folder(settings) if settings.landlock else _own_user())
            wait_fd, go_fd = os.pipe()
            if (pid := os.fork()) == 0:
                _become_server(settings, scratch, user, channel_fd, wait_fd)
            os.close(channel_fd)
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())
            try:
                # Read only now, so that the server's memory never holds the names of students' files.
                with os.fdopen(private_fd, "rb") as file:
                    private = msgspec.msgpack.decode(file.read(), type=list[bytes])
                if user is not None:
                    _close_all(scene, _paths_to_close(private, settings))
                os.write(go_fd, b".")
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            finally:
                _end_processes(pid)
    except OSError as error:
        sys.exit(str(error))
    os._exit(0)  # the job waits for this, and the interpreter's own shutdown is slow


@contextmanager
def _own_folder(settings: Settings) -> Iterator[tuple[Path, None]]:
    scratch = Path(settings.temporary_folder, f"numgrader-{os.urandom(8).hex()}")
    scratch.mkdir(0o700)
    try:
        yield scratch, None
    finally:
        wipe(scratch)
        scratch.rmdir()


@contextmanager
def _own_user() -> Iterator[tuple[Path, int]]:
    """A user id that no other job has, and its folder, which cannot be in the closed /tmp."""
    STATE.mkdir(exist_ok=True)
    STATE.chmod(0o711)
    for user in SANDBOX_USERS:
        with (STATE / f"{user}.lock").open("wb") as claim:
            try:
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            scratch = STATE / str(user)
            scratch.mkdir(0o700, exist_ok=True)
            os.chown(scratch, user, SANDBOX_GROUP)
            try:
                wipe(scratch)
                yield scratch, user
            finally:
                wipe(scratch)
                scratch.rmdir()
            return
    raise OSError(f"all {len(SANDBOX_USERS)} of its user ids are in use")


def _paths_to_close(private: list[bytes], settings: Settings) -> set[Path]:
    names = (*map(os.fsdecode, private), settings.temporary_folder, *WORLD_WRITABLE)
    paths = {Path(name).resolve() for name in names if Path(name).exists()}
    # Classmates' files tend to lie beside a file that is graded alone.
    paths |= {path.parent for path in paths if path.is_file() and not STATE.is_relative_to(path.parent)}
    # From a detour into a closed folder, ".." would reach what lies beside Python there.
    python = {Path(folder) for folder in settings.python_folders}
    for folder in python:
        if python.isdisjoint(folder.parents):
            above = (
                folder.parents[1] if folder.name == sys.platlibdir and folder.parents[1:] else folder.parent
            )
            if not paths.isdisjoint(above.parents):
                paths.add(above)
    return paths


def _close_all(scene: ExitStack, paths: set[Path]) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    for path in paths:
        if STATE.is_relative_to(path):
            raise OSError(f"{path} cannot be closed to students' code; move the files into a folder below it")
        # Where a path cannot be changed, as on a read-only mount, closing a folder above it does as well.
        for candidate in (path, *path.parents):
            if STATE.is_relative_to(candidate):
                break  # the probe will tell whether it is exposed
            with suppress(OSError):
                scene.enter_context(closed_to_sandbox(candidate))
                break


def _become_server(
    settings: Settings, scratch: Path, user: int | None, channel_fd: int, wait_fd: int
) -> None:
    try:
        os.setpgid(0, 0)
        for fd in {int(entry.name) for entry in Path(DESCRIPTORS).iterdir()} - {0, 1, 2, channel_fd, wait_fd}:
            with suppress(OSError):  # one was the listing's own
                os.close(fd)
        if os.read(wait_fd, 1):
            os.close(wait_fd)
            server.run(settings, scratch, user, channel_fd)
    except Exception:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(0)


def _end_processes(server_pid: int) -> None:
    os.kill(server_pid, signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.killpg(server_pid, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            os.wait()
