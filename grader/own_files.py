"""The files that this grader is made of: what is released, and what tells one grader from another."""

import re
from pathlib import Path


def package_files() -> dict[str, bytes]:
    """By their paths in a wheel."""
    home = Path(__file__).parent
    names = sorted(path.relative_to(home.parent).as_posix() for path in home.rglob("*") if path.is_file())
    return {
        name: (home.parent / name).read_bytes().replace(b"\r\n", b"\n")
        for name in names
        if not re.search(r"/__pycache__/|/\.|~$", name)
    }
