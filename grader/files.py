"""What every package needs of files: a safe write, a lock, a safe name, and the grader's own source."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from grader.errors import UsageError

PARTIAL_SUFFIX = ".partial"

_STEM_BYTES = 120  # leaves room for a suffix within 255 bytes, and for a folder within Windows's 260
_DIGEST_LENGTH = 24
_UNSAFE = re.compile(
    r'[<>:"/\\|?*]|^[.\s]|[.\s]$|^$'
    r"|^(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)"  # Windows's devices
    rf"|~[0-9a-f]{{{_DIGEST_LENGTH}}}$",  # could be another id's safe spelling
    re.IGNORECASE,
)
_INVISIBLE = {"Cc", "Cf", "Cs", "Cn", "Zl", "Zp"}


def write_whole(path: Path, data: bytes) -> None:
    """Writes a file so that a kill or a full disk cannot leave it half done."""
    partial = f"{path}{PARTIAL_SUFFIX}"
    try:
        with open(partial, "wb") as file:  # noqa: PTH123
            file.write(data)
        os.replace(partial, path)  # noqa: PTH105
    except BaseException:
        Path(partial).unlink(missing_ok=True)
        raise


@contextmanager
def folder_lock(folder: Path, name: str = ".lock", seconds: float = 0) -> Iterator[None]:
    """Keeps out other commands that ask for the same lock. Raises UsageError after waiting `seconds`."""
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(folder / name).acquire(seconds)
    except Timeout:
        raise UsageError(f"Another run is using {folder}. Wait for it to finish.") from None
    with lock:
        yield


def file_stem(student: str) -> str:
    """A file name for a student: their id if every system allows it, or else a part of it and a digest."""
    encoded = student.encode("utf-8", "surrogatepass")
    if (
        len(encoded) <= _STEM_BYTES
        and not _UNSAFE.search(student)
        and _INVISIBLE.isdisjoint(map(unicodedata.category, student))
    ):
        return student
    readable = "_".join(re.findall(r"\w+", student))[:20]
    return f"{readable or '_'}~{hashlib.sha256(encoded).hexdigest()[:_DIGEST_LENGTH]}"


def package_files() -> dict[str, bytes]:
    """The files that the grader is made of, by their paths in a wheel."""
    home = Path(__file__).parent
    names = sorted(path.relative_to(home.parent).as_posix() for path in home.rglob("*") if path.is_file())
    return {
        name: (home.parent / name).read_bytes().replace(b"\r\n", b"\n")
        for name in names
        if not re.search(r"/__pycache__/|/\.|~$", name)
    }
