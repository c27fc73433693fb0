"""One hand-in as a download shows it, and which of a student's several counts."""

from collections.abc import Sequence

from msgspec.structs import replace

from grader.intake.sites import Attempt
from grader.model.submission import Flag

_EARLIER = Flag(
    "several_candidates", "The latest attempt holds no script or notebook, so an earlier one was graded."
)


def latest(attempts: Sequence[Attempt]) -> Attempt:
    """One student's files that count, as one attempt."""
    newest_first = sorted(attempts, key=lambda attempt: attempt.order, reverse=True)
    chosen = next((attempt for attempt in newest_first if attempt.has_code()), newest_first[0])
    return chosen if chosen is newest_first[0] else replace(chosen, flags=(*chosen.flags, _EARLIER))
