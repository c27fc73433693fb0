"""The supervisor: the first process of a sandbox, which starts the fork server and tidies up after it.

It makes the scratch folder and, where there is no Landlock, closes private paths by their permissions. It has
a session of its own, so Ctrl-C or a kill of the job does not reach it. The job's end closes the server's
channel, the server exits, and the supervisor then removes what is left.
"""

import errno
import fcntl
import os
import resource
import signal
import stat
import struct
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import msgspec

from grader.execution.sandbox import server
from grader.execution.sandbox.confinement import (
    PR_SET_CHILD_SUBREAPER,
    SANDBOX_GROUP,
    SANDBOX_USERS,
    set_process_option,
)
from grader.execution.sandbox.server import DESCRIPTORS, ServerSettings

STATE = Path("/run/numgrader")
WORLD_WRITABLE = ("/tmp", "/var/tmp", "/var/crash", "/dev/shm", "/dev/mqueue", "/run/lock", "/run/screen")

# An access control list, as linux/posix_acl_xattr.h lays it out.
ACL = "system.posix_acl_access"
ACL_HEADER = struct.pack("<I", 2)
ACL_ENTRY = struct.Struct("<HHI")
OWNER, NAMED_USER, GROUP, NAMED_GROUP, MASK, OTHERS = 1, 2, 4, 8, 16, 32
NO_ID = 0xFFFFFFFF

Rights = dict[tuple[int, int], int]  # by kind and id


def main() -> None:
    channel_fd, private_fd = map(int, sys.argv[1:])
    settings = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=ServerSettings)
    with suppress(OSError):  # to wait for a student whose server was killed; older gVisor lacks it
        set_process_option(PR_SET_CHILD_SUBREAPER, 1)
    try:
        with ExitStack() as cleanup:
            scratch, user = cleanup.enter_context(_own_folder(settings) if settings.landlock else _own_user())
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
                    _close_all(cleanup, _paths_to_close(private, settings))
                os.write(go_fd, b".")
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            finally:
                _end_processes(pid)
    except OSError as error:
        sys.exit(str(error))
    os._exit(0)  # the job waits for this, and the interpreter's own shutdown is slow


@contextmanager
def _own_folder(settings: ServerSettings) -> Iterator[tuple[Path, None]]:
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


def _paths_to_close(private: list[bytes], settings: ServerSettings) -> set[Path]:
    names = (*map(os.fsdecode, private), settings.temporary_folder, *WORLD_WRITABLE)
    paths = {Path(name).resolve() for name in names if Path(name).exists()}
    # Classmates' files tend to lie beside a file that is graded alone.
    paths |= {path.parent for path in paths if path.is_file() and not STATE.is_relative_to(path.parent)}
    # From Python's open descriptor in a closed folder, ".." would reach what lies beside Python there.
    python = {Path(folder) for folder in settings.python_folders}
    for folder in python:
        if python.isdisjoint(folder.parents):
            above = (
                folder.parents[1] if folder.name == sys.platlibdir and folder.parents[1:] else folder.parent
            )
            if not paths.isdisjoint(above.parents):
                paths.add(above)
    return paths


def _close_all(cleanup: ExitStack, paths: set[Path]) -> None:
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
                cleanup.enter_context(closed_to_sandbox(candidate))
                break


def _become_server(
    settings: ServerSettings, scratch: Path, user: int | None, channel_fd: int, wait_fd: int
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


@contextmanager
def closed_to_sandbox(path: Path) -> Iterator[None]:
    """Close a folder or file to the sandbox's group, and to nobody else, where there is no Landlock.

    Every job holds a shared lock on each path that it has closed, and whoever leaves last opens it again.
    What a killed job leaves closed is closed only to a group without members, until the next job ends.
    """
    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        fcntl.flock(fd, fcntl.LOCK_SH)
        _close(fd)
        yield
    finally:
        fcntl.flock(fd, fcntl.LOCK_UN)
        with suppress(OSError):  # another job still needs it closed
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _reopen(fd)
        os.close(fd)


def _close(fd: int) -> None:
    status = os.fstat(fd)
    if not status.st_mode & stat.S_IRWXO:
        return
    try:
        rights = _read_acl(fd, status.st_mode)
        rights[NAMED_GROUP, SANDBOX_GROUP] = 0
        # Linux ignores a list whose mask is empty.
        rights.setdefault((MASK, NO_ID), rights[GROUP, NO_ID] or rights[OTHERS, NO_ID])
        _write_acl(fd, rights)
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        _take_group(fd, status)


def _reopen(fd: int) -> None:
    status = os.fstat(fd)
    if status.st_gid == SANDBOX_GROUP:
        _give_group_back(fd, status)
        return
    rights = _read_acl(fd, status.st_mode)
    if rights.pop((NAMED_GROUP, SANDBOX_GROUP), None) is not None:
        if not any(kind in (NAMED_USER, NAMED_GROUP) for kind, _ in rights):
            rights[GROUP, NO_ID] &= rights.pop((MASK, NO_ID))
        _write_acl(fd, rights)


def _read_acl(fd: int, mode: int) -> Rights:
    try:
        entries = os.getxattr(fd, ACL).removeprefix(ACL_HEADER)
    except OSError as error:
        if error.errno != errno.ENODATA:
            raise
        return {(OWNER, NO_ID): mode >> 6 & 7, (GROUP, NO_ID): mode >> 3 & 7, (OTHERS, NO_ID): mode & 7}
    return {(kind, who): rights for kind, rights, who in ACL_ENTRY.iter_unpack(entries)}


def _write_acl(fd: int, rights: Rights) -> None:
    entries = (ACL_ENTRY.pack(kind, rights[kind, who], who) for kind, who in sorted(rights))
    os.setxattr(fd, ACL, ACL_HEADER + b"".join(entries))


def _take_group(fd: int, status: os.stat_result) -> None:
    """On a file system without lists: the path goes to our group, which gets no rights on it."""
    if status.st_gid != SANDBOX_GROUP:
        draft = STATE / f"draft-{os.getpid()}"
        draft.write_bytes(b"%d %d" % (status.st_gid, stat.S_IMODE(status.st_mode)))
        draft.replace(_record(status))
        os.fchown(fd, -1, SANDBOX_GROUP)
    os.fchmod(fd, stat.S_IMODE(status.st_mode) & ~(stat.S_IRWXG | stat.S_ISGID))


def _give_group_back(fd: int, status: os.stat_result) -> None:
    group, mode = map(int, _record(status).read_bytes().split())
    os.fchmod(fd, mode)
    os.fchown(fd, -1, group)
    _record(status).unlink()


def _record(status: os.stat_result) -> Path:
    return STATE / f"group-of-{status.st_dev}-{status.st_ino}"


def wipe(folder: Path) -> None:
    """Empty an idle scratch folder. Subfolders are moved up rather than entered, so any depth will do."""
    lifted = (folder / f"{os.urandom(8).hex()}{number}" for number in count())
    pending = [folder]
    while pending:
        current = pending.pop()
        for entry in list(os.scandir(current)):
            path = Path(entry.path)
            if entry.is_dir(follow_symlinks=False):
                pending.append(path.rename(next(lifted)))
            else:
                path.unlink()
        if current is not folder:
            current.rmdir()
