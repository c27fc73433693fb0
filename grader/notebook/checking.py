"""`grader.check()`"""

import sys
from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from grader.errors import UsageError
from grader.execution.capture import Capture
from grader.execution.worker import import_packages
from grader.grading.session import with_judge
from grader.grading.stored.assignment import Assignment
from grader.model.author_files import blaming
from grader.model.result import Result
from grader.model.submission import Work
from grader.notebook.borrowing import borrowed
from grader.notebook.finding import newest
from grader.notebook.live import LiveRunner
from grader.notebook.showing import show
from grader.notebook.threads import ThreadLauncher


class CheckError(UsageError):
    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of the grader's own traceback."""
        return [str(self)]


class Interrupted(KeyboardInterrupt):
    def _render_traceback_(self) -> list[str]:
        return ["The check was stopped."]


def check(exercise: str | Callable[..., Any] | None = None) -> None:
    """Check the functions as they are now defined, and show the result. Give a name or a function for one."""
    namespace = sys._getframe(1).f_globals
    try:
        show(_checked(namespace, exercise))
    except UsageError as error:
        raise CheckError(str(error)) from None
    except KeyboardInterrupt:
        raise Interrupted from None


def _checked(namespace: dict[str, Any], exercise: object) -> Result:
    folder, manifest = newest()
    assignment = _opened(folder.resolve(), manifest.version)
    only = None if exercise is None else [_name_of(exercise, namespace, list(assignment.exercises))]
    functions = namespace | ({only[0]: exercise} if only and callable(exercise) else {})
    plots = manifest.plots and not only and find_spec("matplotlib") is not None
    capture = Capture()
    launcher = ThreadLauncher(lambda channel: LiveRunner(channel, capture, functions).serve())
    with borrowed(namespace, assignment.folder, capture):
        with blaming(otherwise="The assignment cannot be checked"):
            import_packages(manifest.packages)
        return with_judge(
            assignment,
            launcher,
            lambda judge: judge.grade(Work("", ()), "", plots=plots, only=only),
            live=True,
        )


@lru_cache(maxsize=1)
def _opened(folder: Path, version: str) -> Assignment:
    """The cases stay in memory until an update changes the version."""
    return Assignment(folder)


def _name_of(exercise: object, namespace: dict[str, Any], names: list[str]) -> str:
    own = exercise if isinstance(exercise, str) else getattr(exercise, "__name__", type(exercise).__name__)
    for name in (own, *(name for name in names if namespace.get(name) is exercise)):
        if name in names:
            return str(name)
    raise UsageError(f"{own} is not one of the exercises: {', '.join(names)}.")
