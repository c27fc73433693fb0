"""What a student's process may do: its user and resources, its files (Landlock) and its system calls.

Any system call that is not listed fails with an errno. A seccomp filter is slow to load, so the fork server
loads the allow-list once, with the few calls that only it needs, and each student's process adds a short
filter that takes those away.
"""

import ctypes
import errno
import fcntl
import os
import resource
import stat
import termios
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from landlockpy import AccessFS, Ruleset, Scope
from seccompy import Action, ArgCmp, CmpOp, Filter, FilterFlag, flag_supported
from seccompy.syscalls import arch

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


READ = AccessFS.READ_FILE | AccessFS.READ_DIR
WRITE = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
ARRANGE = AccessFS.MAKE_REG | AccessFS.MAKE_DIR | AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR | AccessFS.REFER

# scikit-learn reads this. All of /proc would show the commands of other processes.
OWN_LIBRARIES = "/proc/self/maps"
FORKS_PER_RULESET = 100


# Absent on purpose, since Landlock leaves them open on some or all kernels: changing a file's mode, owner,
# times or attributes, truncating by name, locks, links, sockets, signals, shared memory and io_uring.
ALLOWED = """
    read write readv writev pread64 pwrite64 lseek close dup dup3 pipe2 sendfile ftruncate fsync fdatasync
    fstat newfstatat statx statfs fstatfs faccessat faccessat2 readlinkat getdents64 getcwd chdir fchdir
    unlinkat renameat renameat2
    brk mmap munmap mremap mprotect madvise msync
    futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity getcpu exit exit_group
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack
    restart_syscall setitimer getitimer nanosleep clock_nanosleep ppoll pselect6
    epoll_create1 epoll_ctl epoll_pwait
    clock_gettime clock_getres gettimeofday times getrusage getrlimit getrandom uname sysinfo
    getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups
"""
ALLOWED_ON_X86 = (
    "stat lstat access readlink dup2 pipe unlink rmdir rename poll select epoll_wait alarm pause time"
)
LANDLOCK = (444, 445, 446)
SERVER_ONLY = ("sendmsg", "kill", "wait4", "prctl", "seccomp", *LANDLOCK)

FILE_CONTROLS = (
    fcntl.F_DUPFD,
    fcntl.F_DUPFD_CLOEXEC,
    fcntl.F_GETFD,
    fcntl.F_SETFD,
    fcntl.F_GETFL,
    fcntl.F_SETFL,
)
DEVICE_CONTROLS = (termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO)

CLONE_THREAD_FLAGS = 0x00010F00  # the same memory, folder, descriptors, signal handlers and process
CLONE_NAMESPACE_FLAGS = 0x7E020000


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


class FileRules:
    """The Landlock rules: read Python and its packages, and write only in the scratch folder.

    One ruleset serves many processes. Each adds a rule of its own to it, so it is renewed at times.
    """

    def __init__(self, readable: Sequence[str], scratch: Path) -> None:
        self._grants = {path: READ if Path(path).is_dir() else AccessFS.READ_FILE for path in readable}
        self._grants[os.devnull] = AccessFS.READ_FILE | WRITE
        self._grants[str(scratch)] = READ | WRITE | ARRANGE
        self._ruleset = self._build()
        self._forks = 0

    def before_fork(self) -> None:
        self._forks += 1
        if self._forks % FORKS_PER_RULESET == 0:
            self._ruleset.close()
            self._ruleset = self._build()

    def enforce(self) -> None:
        os.open(OWN_LIBRARIES, os.O_PATH)  # held, or the kernel may forget the file and with it the rule
        self._ruleset.allow_path(OWN_LIBRARIES, AccessFS.READ_FILE)
        self._ruleset.restrict()
        self._ruleset.close()

    def _build(self) -> Ruleset:
        ruleset = Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET)
        for path, access in self._grants.items():
            with suppress(FileNotFoundError, PermissionError):  # then it could not be read anyway
                ruleset.allow_path(path, access)
        return ruleset


def allow_list() -> Filter:
    rules = Filter(Action.ERRNO | errno.EPERM, flags=_flags())
    x86 = arch() == "x86_64"
    for name in (*ALLOWED.split(), *(ALLOWED_ON_X86.split() if x86 else ()), *SERVER_ONLY):
        rules.allow(name)

    for name, flags in {"openat": 2, **({"open": 1} if x86 else {})}.items():
        # Before its third version, Landlock lets a file be emptied by an open that does not ask to write.
        rules.allow(name, args=[_bits(flags, os.O_ACCMODE | os.O_TRUNC, os.O_RDONLY)])
        rules.allow(name, args=[_bits(flags, os.O_ACCMODE, os.O_WRONLY)])
        rules.allow(name, args=[_bits(flags, os.O_ACCMODE, os.O_RDWR)])

    # A folder stays open to its owner, who has to measure and remove it.
    for name, mode in {"mkdirat": 2, **({"mkdir": 1} if x86 else {})}.items():
        rules.allow(name, args=[_bits(mode, stat.S_IRWXU, stat.S_IRWXU)])
    rules.allow("umask", args=[_bits(0, stat.S_IRWXU, 0)])

    for command in FILE_CONTROLS:
        rules.allow("fcntl", args={1: command})
    for request in DEVICE_CONTROLS:
        rules.allow("ioctl", args={1: request})
    rules.errno("ioctl", errno.ENOTTY)
    rules.allow("prlimit64", args={0: 0})
    rules.allow("clone", args=[_bits(0, CLONE_NAMESPACE_FLAGS, 0)])

    # A filter cannot see the arguments of these. ENOSYS makes the C library use the older call.
    rules.errno("clone3", errno.ENOSYS)
    rules.errno("openat2", errno.ENOSYS)
    return rules


def student_filter() -> Filter:
    rules = Filter(Action.ALLOW, flags=_flags())
    for name in SERVER_ONLY:
        rules.errno(name, errno.EPERM)
    rules.allow("clone", args=[_bits(0, CLONE_THREAD_FLAGS, CLONE_THREAD_FLAGS)])
    rules.errno("clone", errno.EPERM)
    return rules


def _bits(argument: int, mask: int, value: int) -> ArgCmp:
    return ArgCmp(argument, CmpOp.MASKED_EQ, value, mask)


def _flags() -> FilterFlag:
    # Before Linux 5.16 a filter also slows the process, to guard it against its own code. It has no secrets.
    return FilterFlag.SPEC_ALLOW if flag_supported(FilterFlag.SPEC_ALLOW) else FilterFlag.NONE
