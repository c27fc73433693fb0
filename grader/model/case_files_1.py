"""Reads case files of format 1, which hold values as tagged JSON."""

from base64 import b64decode
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from grader.model.case_files import CaseFile, Diagnostics, KnownMistake, StoredCases, Twins
from grader.values.comparison import Pairing
from grader.values.outline import outline_of
from grader.values.tree import to_wire


class _Cases(Struct):
    arguments: list[Any]
    expected: list[Any]
    tolerance: bytes
    twins: Twins = Twins()
    numerical: bytes | None = None
    numerical_error: bytes | None = None


class _Study(Struct):
    ladder: _Cases
    first_look: _Cases
    terms: dict[str, bytes]
    sizes: dict[str, list[int]]
    mistakes: list[KnownMistake]
    advice: list[str]
    advice_cases: _Cases


class _File(Struct):
    drawn_from: str
    scored: _Cases
    study: _Study | None = None


def migrated(data: bytes) -> CaseFile:
    old = msgspec.json.decode(data, type=_File)
    diagnostics = None
    if study := old.study:
        ladder = _Migration(study.ladder)
        diagnostics = Diagnostics(
            ladder.cases(),
            _Migration(study.first_look).cases(),
            study.ladder.arguments.index(study.first_look.arguments[0]),
            {name: ladder.vector(values) for name, values in study.terms.items()},
            study.sizes,
            [msgspec.structs.replace(one, values=ladder.vector(one.values)) for one in study.mistakes],
            study.advice,
            _Migration(study.advice_cases).cases(),
        )
    scored = _Migration(old.scored).cases()
    return CaseFile(numgrader_format=1, drawn_from=old.drawn_from, scored=scored, diagnostics=diagnostics)


class _Migration:
    """Format 1's vectors hold numbers alone, and take a dict's keys in alphabetical order."""

    def __init__(self, old: _Cases) -> None:
        self._old = old
        self._expected = to_wire(_value(old.expected))
        outline = outline_of(self._expected)
        alphabetical = outline_of(to_wire(_value(old.expected, sort=True)))
        pairing = Pairing(alphabetical, outline, ordered=True)
        for pair in zip(alphabetical.nodes, outline.nodes, strict=True):
            pairing.pair(*pair)
        self._size = outline.size
        self._positions = pairing.sources[np.isin(alphabetical.kinds, list("biufc"))]
        if len(self._positions) * 8 != len(old.tolerance):  # dates in nanoseconds counted as numbers
            self._positions = pairing.sources[np.isin(alphabetical.kinds, list("biufcMm"))]

    def cases(self) -> StoredCases:
        old = self._old
        return StoredCases(
            to_wire(map(tuple, _value(old.arguments))),
            self._expected,
            widening=self.vector(old.tolerance),
            twins=old.twins,
            numerical=old.numerical and self.vector(old.numerical),
            numerical_error=old.numerical_error and self.vector(old.numerical_error),
        )

    def vector(self, old: bytes) -> bytes:
        vector = np.zeros(self._size)
        vector[self._positions] = np.frombuffer(old)
        return vector.tobytes()


def _value(tree: Any, *, sort: bool = False) -> Any:
    if isinstance(tree, list):
        return [_value(item, sort=sort) for item in tree]
    if not isinstance(tree, dict):
        return tree
    ((tag, body),) = tree.items()
    if tag in ("array", "scalar"):
        dtype, shape, data = body
        array = np.frombuffer(b64decode(data), dtype).reshape(shape)
        return array if tag == "array" else array[()]
    body = _value(body, sort=sort)
    if tag == "objects":
        return np.fromiter(body[1], object).reshape(body[0])
    if tag == "dict":
        return dict(sorted(body, key=lambda pair: str(pair[0])) if sort else body)
    if tag in ("series", "frame"):
        import pandas

        return pandas.Series(*body[:2], name=body[2]) if tag == "series" else pandas.DataFrame(*body)
    return {"float": float, "complex": complex, "tuple": tuple, "set": set}[tag](body)
