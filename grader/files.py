"""Writes that a kill or a full disk cannot leave half done."""

import os
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


def write_whole(path: Path, data: bytes) -> None:
    partial = f"{path}{PARTIAL_SUFFIX}"
    try:
        with open(partial, "wb") as file:  # noqa: PTH123
            file.write(data)
        os.replace(partial, path)  # noqa: PTH105
    except BaseException:
        Path(partial).unlink(missing_ok=True)
        raise
