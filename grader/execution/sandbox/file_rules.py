"""The Landlock rules: read Python and its packages, and write only in the scratch folder."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from landlockpy import AccessFS, Ruleset, Scope

READ = AccessFS.READ_FILE | AccessFS.READ_DIR
WRITE = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
ARRANGE = AccessFS.MAKE_REG | AccessFS.MAKE_DIR | AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR | AccessFS.REFER

# scikit-learn reads this. All of /proc would show the commands of other processes.
OWN_LIBRARIES = "/proc/self/maps"
FORKS_PER_RULESET = 100


class FileRules:
    """One ruleset serves many processes. Each adds a rule of its own to it, so it is renewed at times."""

    def __init__(self, readable: Sequence[str], scratch: Path) -> None:
        self._grants = {path: READ if Path(path).is_dir() else AccessFS.READ_FILE for path in readable}
        self._grants[os.devnull] = AccessFS.READ_FILE | WRITE
        self._grants[str(scratch)] = READ | WRITE | ARRANGE
        self._ruleset = self._build()
        self._forks = 0

    def before_fork(self) -> None:
        self._forks += 1
        if self._forks % FORKS_PER_RULESET == 0:
            self._ruleset.close()
            self._ruleset = self._build()

    def enforce(self) -> None:
        os.open(OWN_LIBRARIES, os.O_PATH)  # held, or the kernel may forget the file and with it the rule
        self._ruleset.allow_path(OWN_LIBRARIES, AccessFS.READ_FILE)
        self._ruleset.restrict()
        self._ruleset.close()

    def _build(self) -> Ruleset:
        ruleset = Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET)
        for path, access in self._grants.items():
            with suppress(FileNotFoundError, PermissionError):  # then it could not be read anyway
                ruleset.allow_path(path, access)
        return ruleset
