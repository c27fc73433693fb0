"""How much of a container's memory a student's code can have, with no process killed for want of it."""

from pathlib import Path

_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.stat")
_GRADESCOPE_DEFAULT_MB = 768
_OURS_MB = 368  # our own processes, the assignment's packages and Gradescope's harness
_LEAST_MB = 64
_NO_LIMIT = 2**60


def memory_for_student(allowed_mb: int) -> int:
    return min(allowed_mb, max((_limit_mb() or _GRADESCOPE_DEFAULT_MB) - _OURS_MB, _LEAST_MB))


def _limit_mb() -> int | None:
    """From version 2 of cgroups, or from version 1, whose statistics include the limits of parent groups."""
    lines = [
        line for path in map(Path, _LIMIT_FILES) if path.is_file() for line in path.read_bytes().splitlines()
    ]
    values = (line.removeprefix(b"hierarchical_memory_limit ") for line in lines)
    return next((int(value) // 2**20 for value in values if value.isdigit() and int(value) < _NO_LIMIT), None)
