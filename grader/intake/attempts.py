"""One hand-in as a download shows it, and which of a student's several counts."""

from collections.abc import Sequence

from msgspec.structs import replace

from grader.intake.entries import Entry, Part
from grader.intake.filenames import contents, fold, is_code, is_zip
from grader.intake.sites import Attempt
from grader.model.submission import Flag

_EARLIER = Flag(
    "several_candidates", "The latest attempt holds no script or notebook, so an earlier one was graded."
)


def latest(attempts: Sequence[Attempt]) -> Attempt:
    """One student's files that count, as one attempt."""
    if len(attempts) == 1:
        return attempts[0]
    newest_first = sorted(attempts, key=lambda attempt: attempt.order, reverse=True)
    with_code = [attempt for attempt in newest_first if any(_has_code(*part) for part in attempt.parts)]
    chosen = (with_code or newest_first)[0]
    # Canvas numbers files, not hand-ins, so a file gives way only to a later one of the same name.
    by_file = chosen.receipt.identity.site == "canvas"
    parts: dict[str, Part] = {}
    for attempt in newest_first:
        if by_file or attempt.order == chosen.order:
            for path, entry in attempt.parts:
                parts.setdefault(fold(path) if by_file else entry.name, (path, entry))
    passed_over = not by_file and chosen.order != newest_first[0].order
    flags = (*chosen.flags, _EARLIER) if passed_over else chosen.flags
    return replace(chosen, parts=tuple(parts.values()), flags=flags)


def _has_code(path: str, entry: Entry) -> bool:
    waiting = [(path, entry)]
    while waiting:
        name, entry = waiting.pop()
        if entry.kind != "folder" and (is_code(name) or is_zip(name)):
            return True
        waiting += [(child.name, child) for child in contents(entry)]
    return False
