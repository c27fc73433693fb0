"""Keeps Python importable when it lies in a folder that the sandbox cannot enter, such as root's home.

Opening that folder would open all that is in it. Python's own folders are held open instead, and named
through /proc/self/fd, which skips the folders above them.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from grader.execution.sandbox.privileges import drop_privileges

DESCRIPTORS = "/proc/self/fd/"


class Detours:
    def __init__(self, folders: Sequence[str], user: int | None) -> None:
        self._folders = folders
        blocked = _out_of_reach(folders, user) if os.geteuid() == 0 else []
        if user is not None:  # another run may yet close a folder above them
            blocked = [folder for folder in folders if folder in blocked or not folder.startswith("/usr/")]
        self._names = {folder: f"{DESCRIPTORS}{os.open(folder, os.O_PATH)}" for folder in blocked}

    def to(self, entry: str) -> str:
        """A name for this path that still works once privileges are dropped."""
        path = Path(entry).resolve()
        for folder, name in self._names.items():
            if path.is_relative_to(folder):
                return str(name / path.relative_to(folder))
        return entry

    def redirect_imports(self) -> None:
        """Also drops from sys.path what is not Python's, such as the course of an editable install."""
        sys.path[:] = [
            self.to(entry)
            for entry in sys.path
            if any(map(Path(entry).resolve().is_relative_to, self._folders))
        ]
        sys.path_importer_cache.clear()
        if self._names:
            for module in list(sys.modules.values()):
                if isinstance(entries := vars(module).get("__path__"), list):
                    entries[:] = map(self.to, entries)
            _keep_detours_unresolved()


def _out_of_reach(folders: Sequence[str], user: int | None) -> list[str]:
    """Asks a process that has dropped its privileges, since that cannot be undone."""
    read_fd, write_fd = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            drop_privileges(user)
            os.write(write_fd, bytes(os.access(folder, os.X_OK, effective_ids=True) for folder in folders))
        finally:
            os._exit(0)
    os.close(write_fd)
    os.waitpid(pid, 0)
    with os.fdopen(read_fd, "rb") as answers:
        return [folder for folder, reached in zip(folders, answers.read(), strict=False) if not reached]


def _keep_detours_unresolved() -> None:
    """Libraries resolve the paths of their data files, which would lead back through the closed folder."""
    resolve = os.path.realpath

    def realpath(path: Any, **options: Any) -> Any:
        name = os.fspath(path)
        if isinstance(name, str) and name.startswith(DESCRIPTORS):
            return os.path.normpath(name)
        return resolve(path, **options)

    os.path.realpath = realpath  # type: ignore[assignment]
