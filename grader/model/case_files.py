"""Case files: the stored form of one exercise's cases.

A *case* is a list of arguments, with the answer that the reference gives. Each field of type `bytes` is a
vector of float64, with a number for each entry of the expected answers.
"""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from grader.model.assignment import reading_built
from grader.model.formats import decode_stored
from grader.values.sketches import Sketch
from grader.values.tree import Wire

FORMAT = 2
_LARGEST_PLAIN_FILE = 500_000  # bytes


class Twins(Struct, frozen=True):
    """Cases, by number, that differ in one way. The dicts are by term."""

    bare: list[int] = []  # every term that can be is switched off
    switched: dict[str, list[tuple[int, int]]] = {}  # with the term on, and off
    moved: dict[str, list[tuple[int, int, int]]] = {}  # on; moved in a way that the term ignores; off
    idle: dict[str, list[int]] = {}  # on, but at arguments where it is zero


class StoredCases(Struct, frozen=True, omit_defaults=True):
    """A set of cases, with what it takes to compare answers with them."""

    arguments: Wire  # a tuple for each case
    expected: Wire
    rtol: float = 0
    atol: float = 0
    widening: bytes | None = None  # what is added to the tolerance, where the answer is sensitive to rounding
    narrowing: bytes | None = None  # what is taken off it for large numbers: see values/tolerance.py
    twins: Twins = Twins()
    numerical: bytes | None = None  # central differences, NaN where an entry is not a gradient
    numerical_error: bytes | None = None
    # For a few public cases, by number, the numbers that each expression of the reference gives.
    streams: dict[int, list[bytes]] | None = None


class KnownMistake(Struct, frozen=True):
    """An author's `Mistake`, with its values in place of its code."""

    title: str
    message: str
    where: str | None
    whole: bool  # whether the values are the whole answer, or only the term `where`
    values: bytes  # on the diagnostic cases


class Diagnostics(Struct, frozen=True):
    """Public cases that earn no points, and what else it takes to explain a failure."""

    cases: StoredCases  # the *diagnostic cases*, smallest and roundest first
    sample: StoredCases  # one of them, which is run first
    sample_number: int
    terms: dict[str, bytes]  # each term's right values on the diagnostic cases
    sizes: dict[str, list[int]]  # such as m and n, for each of them
    mistakes: list[KnownMistake]
    advice: list[str]  # a message for each of the cases below
    advice_cases: StoredCases


Slip = Literal[
    "missing term", "missing factor", "missing divisor", "missing step", "negated term", "doubled term",
    "halved term",
]  # fmt: skip


class Variant(Struct, frozen=True, array_like=True):
    """What the reference gives with one slip made in it."""

    slip: Slip
    depends_on: tuple[str, ...]  # the parameters that the term, factor or step is made from
    made_of: Literal["sizes", "constants"] | None  # if it is made from nothing else
    parts: list[Sketch]


class Structure(Struct, frozen=True):
    """What is known of how the reference works, with none of its code.

    The sketches are over the diagnostic cases, and then the public scored ones.
    """

    steps: list[Sketch] = []  # of its intermediate values, in an order that says nothing
    variants: list[Variant] = []
    uses: list[tuple[int, int]] = []  # an argument's position, and a part of the answer that changes with it
    probes: StoredCases | None = None  # cases with one argument made special: 0, 1, not negative or sorted
    terms: dict[str, bytes] = {}  # each term's right values on the public scored cases
    mistakes: list[bytes] = []  # each known mistake's there, as float32, at the ends of each part only


class CaseFile(Struct, frozen=True, kw_only=True):
    """The content of `cases/EXERCISE.json`, in the public folder or the hidden one."""

    numgrader_format: int = FORMAT
    drawn_from: str  # a fingerprint of the sources: cases are drawn again only when it changes
    scored: StoredCases
    diagnosed_from: str = ""  # the same, for the diagnostics
    diagnostics: Diagnostics | None = None  # in the public file only
    structure: Structure | None = None  # likewise
    seal: str = ""  # a digest of the rest: a file that was edited by hand is drawn again


class _Envelope(Struct, frozen=True, kw_only=True):
    numgrader_format: int = FORMAT
    xz: bytes | None = None  # a large file's whole content, as compressed MessagePack


def encode_case_file(file: CaseFile) -> bytes:
    text = msgspec.json.encode(file)
    if len(text) > _LARGEST_PLAIN_FILE:
        import lzma

        # The window is wide enough that a table which many cases share is stored once.
        filters = [{"id": lzma.FILTER_LZMA2, "preset": 3, "dict_size": 2**25}]
        text = msgspec.json.encode(_Envelope(xz=lzma.compress(msgspec.msgpack.encode(file), filters=filters)))
    return text + b"\n"


def read_case_file(path: Path) -> CaseFile:
    """A file of an earlier format comes back as today's, with its old `numgrader_format`."""
    with reading_built(path):
        data = path.read_bytes()
        envelope = decode_stored(data, {1: _Envelope, FORMAT: _Envelope})
        if envelope.numgrader_format == 1:
            from grader.model.case_files_1 import migrated

            return migrated(data)
        if envelope.xz is None:
            return msgspec.json.decode(data, type=CaseFile)
        import lzma

        try:
            return msgspec.msgpack.decode(lzma.decompress(envelope.xz), type=CaseFile)
        except lzma.LZMAError as error:
            raise ValueError(error) from None
