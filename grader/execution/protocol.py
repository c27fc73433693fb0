"""What the judge asks of a student's process, and the replies. Nothing in a reply is trusted."""

from typing import Literal

import msgspec
from msgspec import Struct

from grader.model.submission import Cell, Place, Problem

MOST_REPLY_BYTES = 32 * 2**20
MOST_OUTPUT_BYTES = 8_000

Action = Literal["call", "getattr", "setattr", "getitem", "len", "iter", "next"]


class _Message(Struct, frozen=True, tag=True, array_like=True):
    pass


class Load(_Message, frozen=True):
    file: str
    cells: tuple[Cell, ...]
    beside: dict[str, bytes]
    given: str
    wanted: tuple[str, ...]
    skip: dict[int, str]
    modules: dict[str, bytes] = {}  # the data files that are Python


class Starting(_Message, frozen=True):
    """A top-level statement that might never end is about to run."""

    index: int
    place: Place


class Ready(_Message, frozen=True):
    missing: dict[str, Problem]
    broken: dict[str, Problem]
    notes: tuple[Problem, ...]
    printed: str


class Batch(_Message, frozen=True):
    """Call one function on many cases."""

    name: str
    cases: bytes  # from packing.pack
    most_numbers: int
    call: bytes | None = None  # the exercise's own way of calling it, pickled
    seeded: bool = False
    past_errors: bool = False  # go on after a case raises
    with_values: bool = False  # send each answer with its types too


class Answered(_Message, frozen=True):
    forms: bytes  # JSON, one form a case that ran
    numbers: bytes
    is_complex: bool
    values: bytes | None
    error: Problem | None  # the first
    changed: dict[int, int]
    printed: str


class Touch(_Message, frozen=True):
    """Do one thing to an object that stays in the student's process."""

    target: int | None  # a handle, or None for the module
    action: Action
    arguments: bytes  # pickled (args, kwargs)


class Returned(_Message, frozen=True):
    value: bytes  # plain: the value, and the arguments that it changed by position


class Raised(_Message, frozen=True):
    kinds: tuple[str, ...]  # the names of the exception's classes, nearest first
    problem: Problem


class CallBack(_Message, frozen=True):
    """The student's code calls a function that a test gave it."""

    target: int
    arguments: bytes  # plain (args, kwargs)


class CalledBack(_Message, frozen=True):
    value: bytes  # pickled


Request = Load | Batch | Touch | CalledBack
Reply = Starting | Ready | Answered | Returned | Raised | CallBack

encode = msgspec.msgpack.Encoder().encode
decode_request = msgspec.msgpack.Decoder(Request).decode
decode_reply = msgspec.msgpack.Decoder(Reply).decode
