"""The grader's side of the sandbox: decides what may be read, starts the supervisor, and asks for forks."""

import os
import signal
import site
import socket
import struct
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import landlockpy
import msgspec

from grader.errors import UsageError
from grader.execution.channel import Channel, ChannelError
from grader.execution.interpreter import ONE_THREAD, python_command
from grader.execution.launchers import Process, write_files
from grader.execution.sandbox.probe import Targets
from grader.execution.sandbox.server import NEXT, NUMBER, ServerReady, ServerSettings
from grader.execution.sandbox.supervisor import WORLD_WRITABLE, wipe

WITHOUT = "To run students' code with all of your own rights instead, pass --no-isolation."
NO_LANDLOCK = (
    "This system has no Landlock (Linux 5.13 and later), and without it only root can isolate students' "
    f"code. Run the same command with sudo, or as root in a container. {WITHOUT}"
)
SERVER_STOPPED = "the sandbox's fork server has stopped"

KEPT_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "LD_LIBRARY_PATH", "PYTHONHOME")
FIXED_VARIABLES = {
    **ONE_THREAD,
    "PYTHONHASHSEED": "0",
    "LC_ALL": "C.UTF-8",
    "PYTHONUTF8": "1",
    "USER": "student",
    "MPLBACKEND": "Agg",
    "JOBLIB_MULTIPROCESSING": "0",
    "MALLOC_ARENA_MAX": "1",  # or each thread would reserve 64 MB of the memory limit
}


SYSTEM_PATHS = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64", "/nix/store"),
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types", "/etc/os-release", "/usr/share/zoneinfo"),
    *("/dev/urandom", "/dev/zero"),
    # Numerical libraries count cores and memory, and some fail on a file that exists but does not open.
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu", "/sys/fs/cgroup/cpu.max"),
    *("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
)


class Sandbox:
    """A Launcher for one grading job. It runs one student's process at a time."""

    def __init__(
        self, *, packages: Sequence[str], given: str, memory_mb: int, private: Sequence[Path]
    ) -> None:
        self._landlock = _has_landlock()
        if not self._landlock and os.geteuid() != 0:
            raise UsageError(NO_LANDLOCK)
        self._private = [path.resolve() for path in private]
        python = python_folders(packages, self._private)
        temporary = Path(tempfile.gettempdir()).resolve()
        self._settings = ServerSettings(
            packages=list(packages),
            given=given,
            memory_mb=memory_mb,
            landlock=self._landlock,
            python_folders=[str(folder) for folder in python],
            readable=[str(path) for path in readable_paths(python, [*self._private, temporary])],
            temporary_folder=str(temporary),
        )
        self._launch()

    def _launch(self) -> None:
        self._ready: ServerReady | None = None
        self._running: _Process | None = None
        self._channel, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        private_read, private_write = os.pipe()
        with far_end, os.fdopen(private_read, "rb"):
            self._supervisor = _start_supervisor(far_end.fileno(), private_read)
        assert self._supervisor.stdin
        with suppress(BrokenPipeError), os.fdopen(private_write, "wb") as paths:  # prove() tells why
            with self._supervisor.stdin as stdin:
                stdin.write(msgspec.msgpack.encode(self._settings))
            paths.write(msgspec.msgpack.encode([bytes(path) for path in self._private]))

    def prove(self) -> str:
        """Wait for the server, have a probe test its confinement, and give the name of the mode."""
        self._proven()
        return "Landlock" if self._landlock else "unprivileged user"

    def start(self, files: Mapping[str, bytes]) -> Process:
        server_lost = self._running is not None and self._running.end() is None
        if self._ready and (server_lost or self._supervisor.poll() is not None):
            self._hang_up()
            self._launch()
        ready = self._proven()
        scratch = Path(ready.scratch)
        wipe(scratch)
        write_files(scratch, files)
        if files and ready.user is not None:
            for path in scratch.rglob("*"):
                os.chown(path, ready.user, -1)
        self._running = _Process(self._channel, scratch)
        return self._running

    def another(self) -> "Sandbox":
        settings = self._settings
        return Sandbox(
            packages=settings.packages,
            given=settings.given,
            memory_mb=settings.memory_mb,
            private=self._private,
        )

    def close(self) -> None:
        if self._running:
            self._running.end()
        self._hang_up()

    def _proven(self) -> ServerReady:
        if self._ready is None:
            if not (message := self._channel.recv(2**16)):
                raise UsageError(f"The sandbox did not start: {self._hang_up()}\n{WITHOUT}")
            ready: ServerReady | str = msgspec.msgpack.decode(message, type=ServerReady | str)
            if isinstance(ready, str):
                self._hang_up()
                raise UsageError(ready)
            if faults := self._probe():
                self._hang_up()
                raise UsageError(
                    f"The sandbox does not work here: a probe in it {', '.join(faults[:3])}. Keep the "
                    "course and the submissions on a local disk and Python readable by all users, or grade "
                    f"in a container. {WITHOUT}"
                )
            self._ready = ready
        return self._ready

    def _probe(self) -> list[str]:
        inside = [entry for path in self._private for entry in _first_files(path)]
        targets = Targets(
            hidden=[bytes(path) for path in (*self._private, *inside, Path(f"/proc/{os.getpid()}/environ"))],
            unwritable=[bytes(path) for path in (*self._private, *map(Path, WORLD_WRITABLE))],
        )
        process = _Process(self._channel, None)
        try:
            channel = Channel(process.read_fd, process.write_fd)
            channel.send(msgspec.msgpack.encode(targets))
            return [*map(os.fsdecode, msgspec.msgpack.decode(channel.receive(), type=list[bytes]))]
        except (ChannelError, msgspec.DecodeError):
            return ["ended without an answer"]
        finally:
            process.end()

    def _hang_up(self) -> str:
        """End the server, wait until all is tidy, and give what it complained of."""
        with suppress(OSError):  # closed before
            self._channel.shutdown(socket.SHUT_RDWR)
        self._channel.close()
        assert self._supervisor.stderr
        if self._supervisor.stderr.closed:
            return ""
        with self._supervisor:
            return self._supervisor.stderr.read().decode(errors="replace").strip()


class _Process:
    """The process that the server has forked ahead."""

    def __init__(self, channel: socket.socket, folder: Path | None) -> None:
        message, fds, _, _ = socket.recv_fds(channel, NUMBER.size, 2)
        if not message:
            raise ConnectionError(SERVER_STOPPED)
        self.pid: int = NUMBER.unpack(message)[0]
        self.read_fd, self.write_fd = fds
        self.folder = folder
        self._channel = channel
        self._status: int | None = None
        self._closed = False
        self._lock = threading.Lock()

    def kill(self) -> None:
        with self._lock, suppress(ProcessLookupError):
            if not self._closed:  # until then the server does not reap it, so the id is still its own
                os.kill(self.pid, signal.SIGKILL)

    def close(self) -> int | None:
        if (status := self.end()) is None:  # it died with the server, which must not cost the student points
            raise ConnectionError(SERVER_STOPPED)
        return status

    def end(self) -> int | None:
        """Its exit status, or None if the server has stopped."""
        with self._lock:
            if not self._closed:
                self._closed = True
                with suppress(OSError, struct.error):
                    self._channel.send(NEXT)
                    self._status = NUMBER.unpack(self._channel.recv(NUMBER.size))[0]
                os.close(self.read_fd)
                os.close(self.write_fd)
        return self._status


def _has_landlock() -> bool:
    try:
        return landlockpy.supported()
    except OSError:  # a container's own filter may refuse the call with any errno
        return False


def _first_files(folder: Path) -> list[Path]:
    """A folder that cannot be listed may still let its files be opened by name."""
    with suppress(OSError):
        return next(([entry] for entry in folder.iterdir() if entry.is_file() and not entry.is_symlink()), [])
    return []


def _start_supervisor(*fds: int) -> subprocess.Popen[bytes]:
    environment = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ} | FIXED_VARIABLES
    environment["PYTHONPATH"] = os.pathsep.join(installation_targets())
    environment["PYTHONUSERBASE" if site.ENABLE_USER_SITE else "PYTHONNOUSERSITE"] = site.getuserbase()
    return subprocess.Popen(
        [*python_command("grader.execution.sandbox.supervisor"), *map(str, fds)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        pass_fds=fds,
        cwd="/",
        env=environment,
        start_new_session=True,
    )


def installation_targets() -> list[str]:
    """The entries of PYTHONPATH that packages were installed into, unlike those that hold someone's work."""
    return [
        str(path) for path in _listed_in("PYTHONPATH") if _is_open(path) and any(path.glob("*.dist-info"))
    ]


def python_folders(packages: Sequence[str], private: Sequence[Path]) -> list[Path]:
    """The folders of Python and its packages. Not sys.path, where an editable install puts the course."""
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), *installation_targets()]
    folders += [
        f"{prefix}/{sys.platlibdir}" for prefix in (sys.prefix, sys.base_prefix, sys.base_exec_prefix)
    ]
    if site.ENABLE_USER_SITE:
        folders.append(site.getusersitepackages())
    for name in ("grader", *packages):
        if spec := find_spec(name.partition(".")[0]):
            folders += spec.submodule_search_locations or []
    found = {Path(folder).resolve() for folder in folders}
    return sorted(folder for folder in found.difference(private) if _is_open(folder))


def readable_paths(python: Sequence[Path], private: Sequence[Path]) -> list[Path]:
    """What students' code may read: Python, its installed packages and what they load."""
    libraries = [path for path in _listed_in("LD_LIBRARY_PATH") if path.name in ("lib", "lib64")]
    roots = {*python, *libraries, *(Path(path).resolve() for path in SYSTEM_PATHS)}
    hidden, above_hidden = set(private), {parent for path in private for parent in path.parents}

    def without_private(path: Path) -> Iterator[Path]:
        # Landlock only grants, so a folder with something private in it is granted piece by piece.
        if path in hidden or not _is_open(path) or path.is_symlink():
            return
        if path in above_hidden:
            for entry in path.iterdir():
                yield from without_private(entry)
        else:
            yield path

    return sorted({path for root in roots for path in without_private(root)})


def _is_open(path: Path) -> bool:
    """Unlike Path.exists, this does not raise under a folder that is someone else's."""
    return os.access(path, os.R_OK)


def _listed_in(variable: str) -> list[Path]:
    return [Path(entry).resolve() for entry in os.environ.get(variable, "").split(os.pathsep) if entry]
