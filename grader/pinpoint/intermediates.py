"""The reference's intermediate values on one case, and whether a student's value is one of them.

A *stream* is all the numbers that one expression gave in a run, in order. So a loop that works out one entry
at a time has the same stream as an expression that works on the whole array.
"""

import ast
from collections.abc import Mapping, Sequence
from enum import Enum
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from grader.pinpoint.compiler import Observation
from grader.values.sketches import numbers_in

_LONGEST_STREAM = 400
_NOISE = 1e-9  # a number this small is taken for 0
_TINY = 1e-6  # one this small may be the student's own guard against dividing by 0
_DROPPED_BITS = 7  # of a float32, which leaves about five figures
_MAGNITUDE = (1 << 31 - _DROPPED_BITS) - 1  # the bits of a code but for its sign
_LEAST_WHOLE = 3  # different whole numbers: fewer agree by chance too often


class Agreement(Enum):
    """How the values that one expression gave compare with the reference's."""

    SAME = "the reference has the same stream"
    AMONG = "the reference has its numbers, but in another order or with another sign"
    STRAY = "it has a number that the reference has not"
    BLANK = "it has no numbers to tell by"


class Intermediates:
    """`streams` are the reference's, each as the bytes of its floats."""

    def __init__(self, streams: Sequence[bytes]) -> None:
        numbers = np.frombuffer(b"".join(streams))
        codes, are_whole = _codes(numbers).tolist(), (numbers % 1 == 0).tolist()
        self._magnitudes = {code & _MAGNITUDE for code in codes}
        self._steps: dict[tuple[int, ...], set[int]] = {}  # the numbers of those that have each stream
        self._whole: set[int] = set()
        for step, (start, stop) in enumerate(
            pairwise(accumulate((len(one) // 8 for one in streams), initial=0))
        ):
            self._steps.setdefault(tuple(codes[start:stop]), set()).add(step)
            if all(are_whole[start:stop]):
                self._whole.add(step)

    def steps_like(self, stream: list[float]) -> set[int]:
        """The numbers of the reference's streams that are the same as this one."""
        return self._steps.get(tuple(_codes(np.array(stream)).tolist()), set())

    def alternatives(self, values: Sequence[Any]) -> list[int]:
        """The numbers of the streams that could take the place of these values, and differ from them."""
        stream = stream_of(values)
        own = tuple(_codes(np.array(stream)).tolist())
        is_fractional = any(number % 1 for number in stream)
        return [
            step
            for codes, steps in self._steps.items()
            if len(codes) == len(own) and codes != own
            for step in sorted(steps)
            if not (is_fractional and step in self._whole)
        ]

    def match(self, values: Sequence[Any]) -> Agreement:
        """Of all the values that one expression gave."""
        match = self._match(stream_of(values))
        # A variable that a loop only reads gives the same value again and again.
        if match is not Agreement.SAME and len(values) > 1:
            first, last = (self._match(stream_of([value])) for value in (values[0], values[-1]))
            if first is last is Agreement.SAME:
                return first
            if match is Agreement.BLANK:  # there were too many to look at
                return Agreement.STRAY if last is Agreement.STRAY else match
        return match

    def first_stray(self, values: Sequence[Any]) -> int:
        """Which of these values is the first to stray."""
        strays = (at for at, value in enumerate(values) if self._match(stream_of([value])) is Agreement.STRAY)
        return next(strays, 0)

    def _match(self, stream: list[float]) -> Agreement:
        # A half or a quarter is as likely to be a constant as a result.
        fractions = [at for at, number in enumerate(stream) if number * 4 % 1 and not abs(number) < _TINY]
        if not fractions and len(set(stream)) < _LEAST_WHOLE:
            return Agreement.BLANK
        codes = _codes(np.array(stream)).tolist()
        if tuple(codes) in self._steps:
            return Agreement.SAME
        if not fractions:
            return Agreement.BLANK
        is_among = all(codes[at] & _MAGNITUDE in self._magnitudes for at in fractions)
        return Agreement.AMONG if is_among else Agreement.STRAY


def stream_of(values: Sequence[Any]) -> list[float]:
    """It is empty if it would be too long."""
    stream: list[float] = []
    for value in values:
        if isinstance(size := getattr(value, "size", 0), int) and size > _LONGEST_STREAM:
            return []
        stream += numbers_in(value, _LONGEST_STREAM)
        if len(stream) > _LONGEST_STREAM:
            return []
    return stream


def streams_in(runs: Sequence[Mapping[ast.AST, Observation]]) -> list[list[bytes]]:
    """For each of these runs of the reference, the same expressions' streams, in an order that says nothing.

    An expression that ran several times also gives its last value alone, as a running total needs.
    """
    rows = set()
    for node in {node for seen in runs for node in seen if type(node) is not ast.Constant}:
        values = [seen[node].values if node in seen else [] for seen in runs]
        for part in (slice(None), slice(-1, None)):
            rows.add(tuple(np.array(stream_of(one[part]), float).tobytes() for one in values))
    return [list(column) for column in zip(*sorted(filter(any, rows)), strict=True)]


def _codes(numbers: np.ndarray) -> np.ndarray:
    """Integers that are equal for numbers that differ only by rounding."""
    singles = np.where(np.abs(numbers) < _NOISE, 0, numbers).astype(np.float32)
    # The offset keeps round numbers away from the edge between two codes.
    codes: np.ndarray = (singles.view(np.int32) + 43) >> _DROPPED_BITS
    return codes
