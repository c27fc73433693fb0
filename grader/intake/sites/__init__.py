"""The bulk downloads of course sites: one module a site, and the attempt that each of them finds.

To add a site, add a module here with a function `take(folder: Folder) -> Taken`. It claims the entries
that it knows, and leaves the rest. A site whose names are easily met by chance sets `TRIED_LAST = True`.
"""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module

from msgspec import Struct
from msgspec.structs import replace

from grader.intake.entries import Entry, Part
from grader.model.submission import Flag, Receipt


class Attempt(Struct, frozen=True):
    """All or some of the files of one hand-in."""

    student: str  # the id, unless a namesake wants it too
    owner: str  # the same for one student's attempts, and for nobody else's
    parts: tuple[Part, ...]  # empty if nothing was handed in
    receipt: Receipt = Receipt()
    order: float = 0  # higher is later; attempts with the same order are one hand-in
    flags: tuple[Flag, ...] = ()


class Folder(Struct, frozen=True):
    """A folder, or the top of a zip, that may be a site's download."""

    name: str
    entries: list[Entry]
    assignment: str  # the name of the assignment that is being graded


# The attempts that a site found, and the entries that it used for them.
Taken = tuple[list[Attempt], set[Entry]]


def from_sites(folder: Folder) -> tuple[list[Attempt], list[Entry]]:
    """The attempts that any site finds in a folder, and the entries that none of them claims."""
    attempts: list[Attempt] = []
    for take in _sites():
        found, used = take(folder)
        attempts += found
        folder = replace(folder, entries=[entry for entry in folder.entries if entry not in used])
    return attempts, folder.entries


@cache
def _sites() -> list[Callable[[Folder], Taken]]:
    modules = [import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    return [module.take for module in sorted(modules, key=lambda module: hasattr(module, "TRIED_LAST"))]
