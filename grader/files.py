"""Two jobs on files that every package needs: writing one safely, and reading the grader's own source."""

import os
import re
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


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


def package_files() -> dict[str, bytes]:
    """The files that the grader is made of, by their paths in a wheel."""
    home = Path(__file__).parent
    names = sorted(path.relative_to(home.parent).as_posix() for path in home.rglob("*") if path.is_file())
    return {
        name: (home.parent / name).read_bytes().replace(b"\r\n", b"\n")
        for name in names
        if not re.search(r"/__pycache__/|/\.|~$", name)
    }
