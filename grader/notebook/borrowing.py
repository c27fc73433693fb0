"""Makes a kernel behave like a student's process for a while, and then leaves it as it was."""

import builtins
import io
import os
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pytest

from grader.execution.capture import Capture


@contextmanager
def borrowed(namespace: dict[str, Any], assignment: Path, capture: Capture) -> Iterator[None]:
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state(legacy=False))
        undo.callback(_forget_checks, assignment, sys.modules.copy())
        undo.callback(_restore_hypothesis, _hypothesis_settings())
        undo.callback(_close_figures, _figures())
        undo.enter_context(warnings.catch_warnings())
        undo.enter_context(np.printoptions())
        undo.enter_context(chdir(os.curdir))
        undo.enter_context(redirect_stdout(capture.stream))
        undo.enter_context(redirect_stderr(capture.stream))
        patch = undo.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(sys, "stdin", io.StringIO())
        patch.setattr(builtins, "input", _no_input)
        if "get_ipython" in namespace:
            from IPython.utils.capture import capture_output

            undo.enter_context(capture_output(stdout=False, stderr=False, display=True))
            for name in ("exit", "quit"):  # IPython's own would end the kernel
                if type(namespace.get(name)).__module__.startswith("IPython."):
                    patch.setitem(namespace, name, sys.exit)
        yield


def _no_input(prompt: object = "") -> NoReturn:
    raise EOFError("EOF when reading a line")


def _forget_checks(assignment: Path, before: dict[str, Any]) -> None:
    """pytest would reuse these modules after an update."""
    for name in sys.modules.keys() - before.keys():
        if Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "").parent == assignment:
            del sys.modules[name]
    if "checks" in before:
        sys.modules["checks"] = before["checks"]


def _hypothesis_settings() -> Any:
    hypothesis = sys.modules.get("hypothesis")
    return hypothesis and hypothesis.settings.default


def _restore_hypothesis(before: Any) -> None:
    """An assignment's tests load a profile of ours, which would govern the student's own tests too."""
    if _hypothesis_settings() is not before:
        settings = sys.modules["hypothesis"].settings
        settings.register_profile("before numgrader", before or settings.get_profile("default"))
        settings.load_profile("before numgrader")


def _figures() -> set[int]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return set(pyplot.get_fignums()) if pyplot else set()


def _close_figures(before: set[int]) -> None:
    """The cell would show one for each case that the student's function drew."""
    for number in _figures() - before:
        sys.modules["matplotlib.pyplot"].close(number)
