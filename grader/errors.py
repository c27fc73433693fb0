"""The errors that people are meant to read."""


class UsageError(Exception):
    """Wrong usage, bad input or a broken assignment. The command prints the message and exits 2."""


class SubmissionError(Exception):
    """One submission cannot be graded. It becomes a flag on that student's result, and the class goes on."""


class UnreadableError(SubmissionError):
    """The file is not a script or notebook that Python could read."""


class RefusedError(SubmissionError):
    """The submission is past a stated limit, or reaches outside itself."""
