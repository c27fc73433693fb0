"""A batch's answers, as the judge holds them once it has validated the reply."""

from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from grader.execution.protocol import Answered
from grader.values import forms, plain

# What a forged reply can raise while it is decoded.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError, ImportError)
_DEEPEST_FORM = 40
_LONGEST_KEPT = 10_000  # bytes


class Layout:
    """The form of each case's answer, and where its numbers begin; the last start is the end."""

    def __init__(self, text: bytes, cases: int) -> None:
        # The cases after an error that ended the batch count as errors too.
        self.forms: list[forms.Form] = (plain.parse(text) + [forms.RAISED] * cases)[:cases]
        self.starts = [0, *accumulate(map(forms.size, self.forms))]
        if _depth(self.forms) > _DEEPEST_FORM:
            raise ValueError("the forms are nested too deeply")


# A class's answers come in very few layouts.
_known_layout = lru_cache(maxsize=256)(Layout)


class Answers:
    """Raises one of MALFORMED unless the reply is consistent. `usual` is the text of the right forms."""

    def __init__(self, reply: Answered, cases: int, usual: bytes | None = None) -> None:
        self.numbers = np.frombuffer(reply.numbers, complex if reply.is_complex else float)
        self.error = reply.error
        self.changed = {position: case for position, case in reply.changed.items() if 0 <= case < cases}
        self.as_usual = reply.forms == usual
        self.layout = (_known_layout if len(reply.forms) < _LONGEST_KEPT else Layout)(reply.forms, cases)
        self.forms, self.starts = self.layout.forms, self.layout.starts
        if self.starts[-1] != len(self.numbers):
            raise ValueError("the forms do not match the numbers")
        self.values: list[Any] = []
        if reply.values is not None:
            self.values = list(plain.loads(reply.values, lambda _: object()))


def _depth(form: forms.Form) -> int:
    if type(form) is str or forms.is_shape(form):
        return 0
    return 1 + max(map(_depth, form.values() if type(form) is dict else form), default=0)
