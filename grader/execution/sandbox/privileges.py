"""What a process gives up for good: its user, its capabilities and resources."""

import ctypes
import os
import resource
from pathlib import Path

SANDBOX_GROUP = 60578  # from here to 61183, neither Debian, Red Hat nor systemd hands out ids
SANDBOX_USERS = range(SANDBOX_GROUP, 61184)

MEGABYTE = 2**20
FILE_MB = 16
OPEN_FILES = 64
CPU_BACKSTOP_SECONDS = 3600
THREADS_OF_A_USER = 256

PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
PR_SET_CHILD_SUBREAPER = 36
CAPABILITY_VERSION_3 = 0x20080522

libc = ctypes.CDLL(None, use_errno=True)
libc.prctl.argtypes = (ctypes.c_int, *[ctypes.c_ulong] * 4)


def set_process_option(option: int, value: int) -> None:
    _check(libc.prctl(option, value, 0, 0, 0))


def drop_privileges(user: int | None) -> None:
    if user is not None:
        os.setgroups([])
        os.setgid(SANDBOX_GROUP)
        os.setuid(user)
        set_process_option(PR_SET_DUMPABLE, 0)  # or a student could reach the server through /proc
    _check(libc.capset((ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()))


def limit_resources(memory_mb: int, user: int | None) -> None:
    mapped_pages = int(Path("/proc/self/statm").read_bytes().split()[0])
    limits = {
        resource.RLIMIT_AS: mapped_pages * resource.getpagesize() + memory_mb * MEGABYTE,
        resource.RLIMIT_FSIZE: FILE_MB * MEGABYTE,
        resource.RLIMIT_NOFILE: OPEN_FILES,
        resource.RLIMIT_CORE: 1,  # unlike 0, this also stops a dump that is piped to a crash reporter
        resource.RLIMIT_CPU: CPU_BACKSTOP_SECONDS,
    }
    if user is not None:  # the count is of all that a user runs, so it suits only a user of our own
        limits[resource.RLIMIT_NPROC] = THREADS_OF_A_USER
    for kind, wanted in limits.items():
        ceiling = resource.getrlimit(kind)[1]
        limit = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(kind, (limit, limit))


def _check(result: int) -> None:
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
