"""Cases, and the evaluator that calls an author's functions on them exactly as a student's are called."""

import hashlib
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from grader.execution.arguments import Arguments, Unpacked, pack
from grader.execution.calls import caller, seed_generators
from grader.grading.gradients import DOUBLE
from grader.model.author_files import importing_from
from grader.model.declarations import Exercise
from grader.values.comparison import Pairing, lined_up, targets_of
from grader.values.outline import Outline, outline_of
from grader.values.tree import Wire, from_wire, refuse, to_wire


class Case:
    """One list of arguments. Two cases are equal if their values and types are."""

    def __init__(self, arguments: Arguments) -> None:
        self.arguments = arguments

    @cached_property
    def wire(self) -> Wire:
        """With a value for each argument."""
        return to_wire(self.arguments, refuse)

    @cached_property
    def outline(self) -> Outline:
        return outline_of(self.wire)

    @cached_property
    def _key(self) -> bytes:
        return hashlib.sha256(self.wire.forms + self.wire.entries).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Case) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def size(self) -> int:
        return len(self.wire.vector())

    @cached_property
    def numbers(self) -> list[float]:
        """Its entries, with 0 for each that is no finite number."""
        return targets_of(self.wire.vector()).real.tolist()  # type: ignore[no-any-return]

    @cached_property
    def is_round(self) -> bool:
        """Whether it can be worked out on paper."""
        numbers = self.numbers
        if self.precision > DOUBLE:  # float32 has no closer number to 0.1 than 0.10000000149
            numbers = [float(f"{one:.6g}") for one in numbers]
        return all(abs(one) <= 100 and one in (round(one, 1), round(one * 4, 0) / 4) for one in numbers)

    @cached_property
    def precision(self) -> float:
        """The relative spacing of its coarsest type of float, or 0 if it has no floats."""
        return float(self.outline.precisions.max(initial=0))

    @cached_property
    def packed(self) -> bytes:
        return pack([self.arguments])

    def copied(self) -> Arguments:
        """Its arguments, as a student's function gets them. A call is free to change these."""
        return Unpacked(self.packed).cases[0]

    def moved(self, steps: np.ndarray) -> Arguments:
        """Its arguments, with a step added to each entry."""
        return tuple(from_wire(self.wire.with_vector(self.wire.vector() + steps)))


class Evaluator:
    """Calls one function of the author's: the reference, or a known mistake."""

    def __init__(self, exercise: Exercise, function: Callable[..., Any]) -> None:
        self._call = caller(function, exercise.call, seeded=exercise.seeded)
        self._ordered = exercise.ordered is True
        self._known: dict[Case, Wire] = {}

    def answer(self, case: Case) -> Any:
        return self._call(*case.copied())

    def answer_and_changes(self, case: Case) -> tuple[Any, list[int]]:
        """The answer, and the positions of the arguments that the call changes."""
        unpacked = Unpacked(case.packed)
        return self._call(*unpacked.cases[0]), list(unpacked.changed())

    def wire(self, case: Case) -> Wire:
        """The answer, which is worked out once."""
        if case not in self._known:
            self._known[case] = self.wire_of(case.copied())
        return self._known[case]

    def wire_of(self, arguments: Arguments) -> Wire:
        """The answer on arguments that the function is free to change."""
        return to_wire([self._call(*arguments)])

    def numbers(self, case: Case) -> np.ndarray:
        """The answer's entries, with 0 for each that is no finite number."""
        return targets_of(self.wire(case).vector())

    def numbers_like(self, expected: Wire, case: Case | Arguments) -> np.ndarray:
        """The answer, lined up with an expected one. It is NaN where the call fails, or has no like entry."""
        try:
            got = self.wire(case) if isinstance(case, Case) else self.wire_of(case)
        except Exception:
            return np.full(len(expected.vector()), np.nan)
        return self.lined_up(expected, got)

    def lined_up(self, expected: Wire, got: Wire, *, ordered: bool = False) -> np.ndarray:
        if got.forms == expected.forms:
            return lined_up(expected.vector(), got.vector(), None)
        outlines = outline_of(expected), outline_of(got)
        pairing = Pairing(*outlines, ordered=ordered or self._ordered)
        mismatch = pairing.pair(outlines[0].nodes[0], outlines[1].nodes[0])
        if mismatch and mismatch.reason in ("shape", "axes"):
            pairing.sources[:] = -1
        return lined_up(expected.vector(), got.vector(), pairing.sources)


@contextmanager
def as_in_a_submission(folder: Path) -> Iterator[None]:
    """Data files and modules are in the current folder, and what is printed or warned of goes nowhere."""
    seed_generators()
    with (
        chdir(folder),
        importing_from(folder),
        redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        yield
