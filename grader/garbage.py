"""When Python looks for garbage."""

import gc


def collect_garbage_less_often() -> None:
    """Imports make many objects and little garbage: searching it takes a tenth of a local check."""
    gc.set_threshold(200_000)


def collect_garbage_as_usual() -> None:
    """For a process that has started up, and will now run for long."""
    gc.freeze()
    gc.set_threshold(2_000)
