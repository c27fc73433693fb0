"""Calls the author's own functions, exactly as a student's are called."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from grader.execution.arguments import Arguments, Unpacked, pack
from grader.execution.worker import caller, seed_generators
from grader.grading.declared.declaring import Exercise
from grader.values import forms, plain


class Evaluator:
    def __init__(self, exercise: Exercise, function: Callable[..., Any]) -> None:
        self._call = caller(function, exercise.call, seeded=exercise.seeded)
        self._known: dict[bytes, tuple[forms.Form, np.ndarray]] = {}

    def answer(self, arguments: Arguments) -> Any:
        return self._call(*Unpacked(pack([arguments])).cases[0])

    def changes(self, arguments: Arguments) -> list[int]:
        """The positions of the arguments that the call changes."""
        unpacked = Unpacked(pack([arguments]))
        self._call(*unpacked.cases[0])
        return list(unpacked.changed())

    def flat(self, arguments: Arguments) -> tuple[forms.Form, np.ndarray]:
        packed = pack([arguments])
        if packed not in self._known:
            self._known[packed] = flat(self._call(*Unpacked(packed).cases[0]))
        return self._known[packed]

    def numbers_like(self, form: forms.Form, arguments: Arguments) -> np.ndarray:
        """NaN wherever the call fails, or gives another form."""
        try:
            given, numbers = self.flat(arguments)
        except Exception:
            given = None
        return numbers if given == form else np.full(forms.size(form), np.nan)


def flat(value: Any) -> tuple[forms.Form, np.ndarray]:
    found: list[Any] = []
    return forms.flatten(value, found, 2**62), forms.as_vector(found)


def key_of(arguments: Arguments) -> bytes:
    return plain.dumps(arguments)


@contextmanager
def as_in_a_submission(folder: Path) -> Iterator[None]:
    """Data files are in the current folder, and what is printed or warned of goes nowhere."""
    seed_generators()
    with chdir(folder), redirect_stdout(io.StringIO()), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield
