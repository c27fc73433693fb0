"""The bulk downloads of course sites: one module a site, and the attempt that each of them finds.

To add a site, add a module here with a function `take(folder: Folder) -> Taken`. It claims the entries
that it knows, and leaves the rest. A site whose names are easily met by chance sets `TRIED_LAST = True`.
"""

import pkgutil
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module

from msgspec import Struct
from msgspec.structs import replace

from grader.errors import SubmissionError, UsageError
from grader.intake.entries import Entry, Part
from grader.intake.filenames import contents, is_code_or_archive
from grader.model.formats import LaterFormatError, Stored, decode_stored
from grader.model.submission import Flag, Receipt

LISTING_FORMAT = 1
_LONGEST_NAME = 500  # a zip allows far longer ones, on which the sites' patterns would be slow


class Attempt(Struct, frozen=True):
    """One hand-in of one student."""

    student: str  # the id, unless a namesake wants it too
    owner: str  # the same for one student's attempts, and for nobody else's
    parts: tuple[Part, ...]  # empty if nothing was handed in
    receipt: Receipt = Receipt()
    order: float = 0  # higher is later, also across a site's downloads; 0 if the site does not say
    flags: tuple[Flag, ...] = ()
    section: str = ""  # as the site names it, or else the section's folder or archive that it lay in

    def code(self) -> Iterator[Entry]:
        """Its scripts, notebooks and archives."""
        waiting = list(self.parts)
        while waiting:
            name, entry = waiting.pop()
            if entry.kind != "folder" and is_code_or_archive(name):
                yield entry
            waiting += [(child.name, child) for child in contents(entry)]


class Folder(Struct, frozen=True):
    """A folder, or the top of a zip, that may be a site's download."""

    name: str
    entries: list[Entry]
    assignment: str  # the name of the assignment that is being graded


# The attempts that a site found, and the entries that it used for them.
Taken = tuple[list[Attempt], set[Entry]]


def from_sites(folder: Folder) -> tuple[list[Attempt], list[Entry]]:
    """The attempts that any site finds in a folder, and the entries that none of them claims."""
    # A site may give an attempt's files one by one.
    attempts: dict[tuple[str, float], Attempt] = {}
    entries = folder.entries
    for take in _sites():
        unclaimed = [entry for entry in entries if len(entry.name) <= _LONGEST_NAME]
        found, used = take(replace(folder, entries=unclaimed))
        entries = [entry for entry in entries if entry not in used]
        for attempt in found:
            first = attempts.setdefault((attempt.owner, attempt.order), attempt)
            if first is not attempt:
                attempts[attempt.owner, attempt.order] = replace(first, parts=first.parts + attempt.parts)
    return list(attempts.values()), entries


def read_listing(entry: Entry, kind: type[Stored], command: str) -> Stored:
    """The list of students that one of our own commands left with the files that it fetched."""
    try:
        return decode_stored(entry.read(), {LISTING_FORMAT: kind})
    except LaterFormatError as error:
        raise UsageError(f"{entry.name} was written by a later version of numgrader. Upgrade.") from error
    except (ValueError, SubmissionError) as error:
        raise UsageError(f"{entry.name} is damaged. Run `grader {command}` into an empty folder.") from error


@cache
def _sites() -> list[Callable[[Folder], Taken]]:
    modules = [import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    return [module.take for module in sorted(modules, key=lambda module: hasattr(module, "TRIED_LAST"))]
