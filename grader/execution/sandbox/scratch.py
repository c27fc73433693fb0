"""Empties a scratch folder, whatever was done to it."""

import os
from itertools import count
from pathlib import Path


def wipe(folder: Path) -> None:
    """Nothing may be running in it. Subfolders are moved up rather than entered, so any depth will do."""
    lifted = (folder / f"{os.urandom(8).hex()}{number}" for number in count())
    pending = [folder]
    while pending:
        current = pending.pop()
        for entry in list(os.scandir(current)):
            path = Path(entry.path)
            if entry.is_dir(follow_symlinks=False):
                pending.append(path.rename(next(lifted)))
            else:
                path.unlink()
        if current is not folder:
            current.rmdir()
