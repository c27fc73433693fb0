"""The errors that people are meant to read, and a name for the place of any other."""

import re
from pathlib import Path

ORIGIN = re.compile(r"\w{1,60} at \w{1,60}\.py:\d{1,6}")  # what `origin_of` gives


class UsageError(Exception):
    """Wrong usage, bad input or a broken assignment. The command prints the message and exits 2."""


class SubmissionError(Exception):
    """One submission cannot be graded. It becomes a flag on that student's result, and the class goes on."""


class UnreadableError(SubmissionError):
    """The file is not a script or notebook that Python could read."""


class RefusedError(SubmissionError):
    """The submission is past a stated limit, or reaches outside itself."""


def origin_of(error: BaseException) -> str:
    """Its type and the last line of the grader's that it went through, but not its text, which may quote."""
    origin, entry = "", error.__traceback__
    while entry:
        path = Path(entry.tb_frame.f_code.co_filename)
        if path.is_relative_to(Path(__file__).parent):
            origin = f"{path.name}:{entry.tb_lineno}"
        entry = entry.tb_next
    return f"{type(error).__name__} at {origin}"
