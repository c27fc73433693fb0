"""The system calls that students' code may make. Any other fails with an errno.

A filter is slow to load, so the fork server loads the allow-list once, with the few calls that only it
needs, and each student's process adds a short filter that takes those away.
"""

import errno
import fcntl
import os
import stat
import termios

from seccompy import Action, ArgCmp, CmpOp, Filter, FilterFlag, flag_supported
from seccompy.syscalls import arch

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
