"""Which of a student's names was meant to be an exercise's."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def misspelling_of(name: str, spelling: str, defined: Iterable[str], wanted: Sequence[str]) -> str | None:
    """`spelling` is the name in the letter case of `defined`."""
    for close in get_close_matches(spelling, defined, 3, 0.7):
        # A name that is nearer to another exercise is a misspelling of that one.
        if get_close_matches(close, wanted, 1, 0) == [name]:
            return close
    return None
