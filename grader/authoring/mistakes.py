"""Known mistakes, declared in `solutions/NAME/mistakes.py`. Students get their values, never their code."""

import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from grader.model.author_files import run_file

Function = TypeVar("Function", bound=Callable[..., Any])


class Mistake(Struct, frozen=True):
    exercises: tuple[str, ...]
    title: str
    message: str
    where: str | None
    whole: bool
    function: Callable[..., Any]
    place: str  # the file and line that declared it


_declared: ContextVar[list[Mistake] | None] = ContextVar("mistakes", default=None)


def wrong_answer(
    exercises: str | Sequence[str], title: str, message: str, *, where: str | None = None
) -> Callable[[Function], Function]:
    """Declare a wrong version of a whole exercise. A student whose answers match it is told `message`.

    `title` names it on the class's page, and `where` is the term at fault.
    """
    return _declaring(exercises, title, message, where, whole=True)


def wrong_term(
    exercises: str | Sequence[str], term: str, title: str, message: str
) -> Callable[[Function], Function]:
    """Declare a wrong version of one term. It takes the exercise's arguments, and gives that term alone.

    It is recognised at any simple scale, and beside a mistake in another term.
    """
    return _declaring(exercises, title, message, term, whole=False)


def _declaring(
    exercises: str | Sequence[str], title: str, message: str, where: str | None, *, whole: bool
) -> Callable[[Function], Function]:
    if not (isinstance(title, str) and isinstance(message, str)):
        raise TypeError("a mistake's title and message are strings")
    names = (exercises,) if isinstance(exercises, str) else tuple(exercises)
    caller = sys._getframe(2)
    place = f"{caller.f_code.co_filename}, line {caller.f_lineno}"

    def declare(function: Function) -> Function:
        if (declared := _declared.get()) is not None:
            declared.append(Mistake(names, title, message, where, whole, function, place))
        return function

    return declare


def read_mistakes(path: Path) -> list[Mistake]:
    declared: list[Mistake] = []
    token = _declared.set(declared)
    try:
        if path.is_file():
            run_file(path)
    finally:
        _declared.reset(token)
    return declared
