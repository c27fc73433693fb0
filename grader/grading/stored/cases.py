"""Stored cases, made ready once to be sent and compared for student after student."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np

from grader.execution.arguments import Arguments, pack
from grader.model.case_files import StoredCases
from grader.values import forms, plain
from grader.values.forms import Form


class Cases:
    """An *entry* is one expected number. `numbers` holds those of every case, end to end."""

    def __init__(self, stored: StoredCases, part_names: Sequence[str]) -> None:
        self.stored = stored
        self.part_names = part_names
        self.arguments: list[Arguments] = [tuple(case) for case in plain.decode(stored.arguments)]
        self.expected: list[Any] = plain.decode(stored.expected)
        found: list[Any] = []
        self.forms = [forms.flatten(value, found, 2**62) for value in self.expected]
        self.numbers = forms.as_vector(found)
        self.tolerance = np.frombuffer(stored.tolerance)
        self.starts = [0, *accumulate(map(forms.size, self.forms))]
        self.usual = msgspec.json.encode(self.forms)

    def __len__(self) -> int:
        return len(self.arguments)

    @cached_property
    def packed(self) -> bytes:
        return pack(self.arguments)

    def close(self, numbers: np.ndarray) -> np.ndarray:
        """Which of these numbers, one for each entry, are within tolerance. NaN never is."""
        return np.abs(numbers - self.numbers) <= self.tolerance  # type: ignore[no-any-return]

    def entries(self, cases: Iterable[int]) -> np.ndarray:
        return np.array([entry for case in cases for entry in range(*self.starts[case : case + 2])], int)

    @cached_property
    def case_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def parts(self) -> list[list[Form]]:
        """For each case, the form of each returned value."""
        return [split(form, self.part_names) or [form] for form in self.forms]

    @cached_property
    def layout(self) -> np.ndarray:
        """Three rows: each entry's part, its index in that part, and the part's size."""
        rows = [
            (part, index, size)
            for parts in self.parts
            for part, size in enumerate(map(forms.size, parts))
            for index in range(size)
        ]
        return np.array(rows, int).reshape(-1, 3).T.copy()

    @cached_property
    def parts_look_alike(self) -> bool:
        """If so, only the numbers can show that they were returned in another order."""
        return len(self.part_names) > 1 and all(parts.count(parts[0]) == len(parts) for parts in self.parts)


def split(form: Form, names: Sequence[str]) -> list[Form] | None:
    """The forms of an answer's parts, in the order of its numbers, or None if it has other parts."""
    if not names:
        return [form]
    if isinstance(form, dict):
        return list(form.values()) if sorted(form) == sorted(names) else None
    if isinstance(form, str):
        return None
    if forms.is_shape(form):
        return [form[1:]] * len(names) if form[:1] == [len(names)] else None
    return list(form) if len(form) == len(names) else None
