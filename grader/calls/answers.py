"""A batch's answers, as the judge holds them once it has validated the reply."""

from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from grader.calls import forms, plain
from grader.calls.messages import Answered

# What a forged reply can raise while it is decoded.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError, ImportError)
_DEEPEST_FORM = 40


class Answers:
    """Raises one of MALFORMED unless the reply is consistent. `usual` is the right forms and their size."""

    def __init__(self, reply: Answered, cases: int, usual: tuple[bytes, int] | None = None) -> None:
        self.numbers = np.frombuffer(reply.numbers, complex if reply.is_complex else float)
        self.error = reply.error
        self.changed = {position: case for position, case in reply.changed.items() if 0 <= case < cases}
        self.as_usual = usual == (reply.forms, len(self.numbers))
        self._reply = reply
        self._cases = cases
        if not self.as_usual and (self.starts[-1] != len(self.numbers) or _depth(self.forms) > _DEEPEST_FORM):
            raise ValueError("the forms do not match the numbers")
        self.values: list[Any] = []
        if reply.values is not None:
            self.values = list(plain.loads(reply.values, lambda _: object()))

    @cached_property
    def forms(self) -> list[forms.Form]:
        """One a case. Those after an error that ended the batch count as errors too."""
        found: list[forms.Form] = plain.parse(self._reply.forms)
        return (found + [forms.RAISED] * self._cases)[: self._cases]

    @cached_property
    def starts(self) -> list[int]:
        """Where each case's numbers begin, and where the last one's end."""
        return [0, *accumulate(map(forms.size, self.forms))]


def _depth(form: forms.Form) -> int:
    if type(form) is str or forms.is_shape(form):
        return 0
    return 1 + max(map(_depth, form.values() if type(form) is dict else form), default=0)
