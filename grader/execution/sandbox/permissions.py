"""Closes folders and files to the sandbox's group, and to nobody else, where there is no Landlock.

Every job holds a shared lock on each path that it has closed, and whoever leaves last opens it again.
What a killed job leaves closed is closed only to a group without members, until the next job ends.
"""

import errno
import fcntl
import os
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from grader.execution.sandbox.privileges import SANDBOX_GROUP

STATE = Path("/run/numgrader")
WORLD_WRITABLE = ("/tmp", "/var/tmp", "/var/crash", "/dev/shm", "/dev/mqueue", "/run/lock", "/run/screen")

# An access control list, as linux/posix_acl_xattr.h lays it out.
ACL = "system.posix_acl_access"
ACL_HEADER = struct.pack("<I", 2)
ACL_ENTRY = struct.Struct("<HHI")
OWNER, NAMED_USER, GROUP, NAMED_GROUP, MASK, OTHERS = 1, 2, 4, 8, 16, 32
NO_ID = 0xFFFFFFFF

Rights = dict[tuple[int, int], int]  # by kind and id


@contextmanager
def closed_to_sandbox(path: Path) -> Iterator[None]:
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
