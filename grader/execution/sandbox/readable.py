"""Which files students' code may read: Python, its installed packages and what they load."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

SYSTEM_PATHS = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64", "/nix/store"),
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types", "/etc/os-release", "/usr/share/zoneinfo"),
    *("/dev/urandom", "/dev/zero"),
    # Numerical libraries count cores and memory, and some fail on a file that exists but does not open.
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu", "/sys/fs/cgroup/cpu.max"),
    *("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
)


def installation_targets() -> list[str]:
    """The entries of PYTHONPATH that packages were installed into, unlike those that hold someone's work."""
    return [
        str(path) for path in _listed_in("PYTHONPATH") if _is_open(path) and any(path.glob("*.dist-info"))
    ]


def python_folders(packages: Sequence[str], private: Sequence[Path]) -> list[Path]:
    """Not sys.path, on which an editable install puts the whole course."""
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
