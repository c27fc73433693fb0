"""The stored form of one exercise's cases. Vectors are float64 bytes, an entry for each expected number."""

from typing import Any

from msgspec import Struct

from grader.model.assignment import FORMAT


class Twins(Struct, frozen=True):
    """Cases, by number, that differ in one way. The dicts are by term."""

    bare: list[int] = []  # every term that can be is switched off
    switched: dict[str, list[tuple[int, int]]] = {}  # with the term on, and off
    moved: dict[str, list[tuple[int, int, int]]] = {}  # on; moved in a way that the term ignores; off
    idle: dict[str, list[int]] = {}  # on, but at arguments where it is zero


class StoredCases(Struct, frozen=True, omit_defaults=True):
    arguments: list[Any]  # from plain.encode
    expected: list[Any]
    tolerance: bytes
    twins: Twins = Twins()
    numerical: bytes | None = None  # central differences, NaN where an entry is not a gradient
    numerical_error: bytes | None = None


class KnownMistake(Struct, frozen=True):
    title: str
    message: str
    where: str | None
    whole: bool  # whether the values are the whole answer, or only the term `where`
    values: bytes


class Study(Struct, frozen=True):
    """Public, unscored cases that explain a failure."""

    ladder: StoredCases  # smallest first
    first_look: StoredCases  # the one small case that shows the most mistakes
    terms: dict[str, bytes]  # each term's right values on the ladder
    sizes: dict[str, list[int]]  # such as m and n, for each case of the ladder
    mistakes: list[KnownMistake]
    advice: list[str]  # a message for each of the cases below
    advice_cases: StoredCases


class CaseFile(Struct, frozen=True, kw_only=True):
    numgrader_format: int = FORMAT
    drawn_from: str  # a fingerprint of the sources: cases are drawn again only when it changes
    scored: StoredCases
    studied_from: str = ""
    study: Study | None = None  # in the public file only
    seal: str = ""  # a digest of the rest: a file that was edited by hand is drawn again
