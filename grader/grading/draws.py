"""Drawing and shrinking arguments, through Hypothesis's public API alone."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis.errors import Flaky
from hypothesis.strategies import SearchStrategy

from grader.execution.arguments import Arguments

# Hypothesis favours a few small integers, so without this the public and hidden draws would share arrays.
SALT: ContextVar[bytes] = ContextVar("salt", default=b"")


class _FoundError(Exception):
    pass


def steady_settings(**changes: Any) -> settings:
    """Hypothesis's defaults change when it detects CI, and some depend on the machine's speed."""
    steady = {"database": None, "deadline": None, "derandomize": False, "print_blob": False}
    quiet = {"report_multiple_bugs": False, "suppress_health_check": list(HealthCheck)}
    return settings(**{**steady, **quiet, **changes})


def as_arguments(drawn: Any, parameters: Sequence[str]) -> Arguments:
    """A strategy gives a tuple in the parameters' order, a dict by their names, or the only argument."""
    if isinstance(drawn, dict) and drawn and set(drawn) == set(parameters[: len(drawn)]):
        return tuple(drawn[name] for name in parameters[: len(drawn)])
    return drawn if isinstance(drawn, tuple) else (drawn,)


def draw(strategy: SearchStrategy[Arguments], seed_text: str, count: int) -> list[Arguments]:
    drawn: list[Arguments] = []
    smallest(strategy, lambda arguments: bool(drawn.append(arguments)), seed_text, count, [Phase.generate])  # type: ignore[func-returns-value]
    return drawn


def smallest(
    strategy: SearchStrategy[Arguments],
    condition: Callable[[Arguments], bool],
    seed_text: str | None,
    tries: int,
    phases: Sequence[Phase] = (Phase.generate, Phase.shrink),
) -> Arguments | None:
    """The simplest arguments found that meet the condition. With no seed, each search is new."""
    found: list[Arguments] = []

    @steady_settings(max_examples=tries, phases=phases, verbosity=Verbosity.quiet)
    @given(strategy)
    def search(arguments: Arguments) -> None:
        if condition(arguments):
            found.append(arguments)
            raise _FoundError

    token = SALT.set((seed_text or "").encode())
    try:
        with suppress(_FoundError, Flaky):
            (search if seed_text is None else seed(seed_text)(search))()
    finally:
        SALT.reset(token)
    return found[-1] if found else None
