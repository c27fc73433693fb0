"""What the grader asks of a student's process, and the replies. Nothing in a reply is trusted."""

from typing import Literal

import msgspec
from msgspec import Struct

from grader.model.submission import Cell, Place, Problem
from grader.values.tree import Wire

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
    modules: dict[str, bytes] = {}  # the assignment's data files that are Python
    everything: bool = False  # run the statements that seem not to be needed too


class Starting(_Message, frozen=True):
    """A top-level statement that might never end is about to run."""

    index: int
    place: Place


class Ready(_Message, frozen=True):
    missing: dict[str, Problem]
    broken: dict[str, Problem]
    notes: tuple[Problem, ...]
    printed: str
    left_out: bool = False  # whether loading everything might give other answers


class Batch(_Message, frozen=True):
    """Call one function on many cases."""

    name: str
    cases: bytes  # from arguments.pack
    most_entries: int  # past which an answer is only described
    call: bytes | None = None  # the exercise's own way of calling it, pickled
    seeded: bool = False
    past_errors: bool = False  # go on after a case raises


class Answered(_Message, frozen=True):
    """The reply to a Batch."""

    answers: Wire  # one for each case
    error: Problem | None  # the first
    changed: dict[int, int]  # for the position of each argument that was changed, the first such case
    overwritten: int | None  # a case whose answer a later call changed
    printed: str


class Access(_Message, frozen=True):
    """Do one thing to an object that stays in the student's process."""

    target: int | None  # a handle, or None for the module
    action: Action
    arguments: bytes  # pickled (args, kwargs)


class Returned(_Message, frozen=True):
    values: Wire  # the value, and a dict of the arguments that were changed


class Raised(_Message, frozen=True):
    kinds: tuple[str, ...]  # the names of the exception's classes, nearest first
    problem: Problem


class CallBack(_Message, frozen=True):
    """The student's code calls a function that a test gave it."""

    target: int
    arguments: Wire  # args and kwargs


class CalledBack(_Message, frozen=True):
    value: bytes  # pickled


Request = Load | Batch | Access | CalledBack
Reply = Starting | Ready | Answered | Returned | Raised | CallBack

encode = msgspec.msgpack.Encoder().encode
decode_request = msgspec.msgpack.Decoder(Request).decode
decode_reply = msgspec.msgpack.Decoder(Reply).decode
