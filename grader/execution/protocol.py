"""What the grader asks of a student's process, and the replies. Nothing in a reply is trusted."""

import msgspec
from msgspec import Struct

from grader.model.notebook import RunRequest, Shown
from grader.model.submission import Cell, Place, Problem
from grader.values.tree import Wire

MOST_REPLY_BYTES = 32 * 2**20
MOST_OUTPUT_BYTES = 8_000

Ancestry = dict[str, tuple[str, ...]]  # a class and its ancestors, nearest first, each with its bases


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
    delegated: dict[str, bool] = {}  # exercises that the reference answers for, and whether each is seeded
    stubs: str = ""  # the package as it was handed out. What is still the same is not to blame.


class Starting(_Message, frozen=True):
    """A top-level statement that might never end is about to run."""

    index: int
    place: Place


class Importing(_Message, frozen=True):
    """An import has begun, or has ended. The reply to the request is still to come."""

    has_begun: bool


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
    uses: dict[str, str] = {}  # by keyword, the other definitions that `call` is given


class Answered(_Message, frozen=True):
    """The reply to a Batch."""

    answers: Wire  # one for each case
    error: Problem | None  # the first
    changed: dict[int, int]  # for the position of each argument that was changed, the first such case
    overwritten: int | None  # a case whose answer a later call changed
    printed: str


class Inspect(_Message, frozen=True):
    """Look at a function's code, and at a call of it that goes wrong."""

    name: str
    case: bytes  # from arguments.pack
    call: bytes | None
    seeded: bool
    uses: dict[str, str]
    stub: str
    arguments_wanted: bool


class Inspected(_Message, frozen=True):
    arguments: Wire | None = None  # as the call left them
    variables: dict[str, str] = {}  # words for those on the line that raised, such as "has shape (3, 2)"
    raiser: str = ""  # the function in which `raise NotImplementedError` stands
    is_written: bool = False  # whether that function holds more than the stub gave it
    unread: dict[int, str] = {}  # the parameters that the code never mentions, by position
    globals: dict[str, Place] = {}  # the global data that it reads, and where it first does
    generator: Place | None = None  # where it makes a random generator of its own


class Access(_Message, frozen=True):
    """Do one thing to an object that stays in the student's process."""

    operation: str  # one of those in held_objects.py
    arguments: bytes  # two pickles: (args, kwargs), and their parts by number, as in sent_objects.py
    kept: tuple[int, ...] = ()  # the parts of earlier arguments that the grader still follows
    input: int | None = None  # the test's function that answers `input()`, if it has patched that
    reports_warnings: bool = False


class Returned(_Message, frozen=True):
    values: Wire  # the value
    changed: Wire | None = None  # by number, the content of each part that was changed
    kept: tuple[int, ...] = ()  # the parts that are still followed
    printed: str = ""
    exceptions: dict[int, Ancestry] = {}  # by handle, the objects that are classes of exceptions
    expressions: dict[int, str] = {}  # and those that are SymPy's, written out
    warnings: list[tuple[Ancestry, str]] = []  # each one's class and text


class Raised(_Message, frozen=True):
    ancestry: Ancestry  # of the exception's class
    problem: Problem
    text: str = ""  # the exception's own
    printed: str = ""
    changed: Wire | None = None
    kept: tuple[int, ...] = ()


class CallBack(_Message, frozen=True):
    """The student's code calls a function that a test gave it."""

    target: int
    arguments: Wire  # args and kwargs
    printed: str = ""


class CalledBack(_Message, frozen=True):
    value: bytes  # pickled
    raised: bool = False  # whether that is an exception, for the student's code to catch


class Search(_Message, frozen=True):
    """Look for the line at which a small change makes a function pass these public cases."""

    name: str
    cases: bytes  # from arguments.pack
    expected: list[Wire]
    tolerances: list[bytes]  # of each expected entry
    sizes: list[int]  # of each case: roughly how much work it asks for
    intermediates: dict[int, list[bytes]]  # by case
    kept: list[int]  # the positions of the arguments that a call must leave alone
    seeded: bool
    ordered: bool
    any_shape: bool
    right: list[str] = []  # the exercises that pass, and so are not to blame
    call: bytes | None = None
    judge: bytes | None = None  # the public one, pickled
    uses: dict[str, str] = {}  # as in Batch


class Blamed(Struct, frozen=True, array_like=True):
    file: str
    cell: int | None
    line: int
    text: str
    slip: str  # a key of `pinpoint.slips.SLIPS`
    mended: str


class Traced(Struct, frozen=True):
    """How the values of code that no change mends compare with the reference's, on the traced cases."""

    sound: tuple[tuple[str, Blamed], ...]  # each variable that is right, and the line after which it is
    suspects: tuple[Blamed, ...]
    is_located: bool  # whether there is one suspect, and the values speak against it
    is_cured: bool  # whether the right value there puts the answer right
    part: int | None  # or only this part of it


class Searched(_Message, frozen=True):
    """The reply to a Search."""

    lines: tuple[Blamed, ...] = ()  # one for each change
    is_proven: bool = False  # whether the changes make it pass, or only get it past an exception
    rival: Blamed | None = None  # where a change would do as well
    traced: Traced | None = None
    failure: str | None = None  # from `errors.origin_of`, if the search itself raised


class Rules(Struct, frozen=True, array_like=True):
    exercise: str
    forbid: tuple[str, ...]
    loops: bool  # whether they are allowed
    given: str  # the stubs. A function that is as it was handed out is not the student's.


class Ruled(_Message, frozen=True):
    """A request during which the student's code must keep these rules."""

    rules: Rules
    request: Batch | Access


class Breach(_Message, frozen=True):
    """A rule has just been broken. The reply to the request is still to come."""

    rule: str  # an entry of `forbid`, or "" for a loop
    place: Place | None


class Delegate(_Message, frozen=True):
    """The student's code calls an exercise that the reference is to answer. The grader passes it on."""

    name: str
    values: Wire  # a list of the arguments, and the states of the global random generators or None
    keywords: tuple[str, ...]  # the names of the last arguments
    generators: tuple[int, ...]  # the positions of those that are the state of a NumPy generator
    has_self: bool  # whether the first value is the attributes of the object that a method is called on


class Delegated(_Message, frozen=True):
    """The reply to a Delegate. It has no values if the reference cannot answer."""

    values: Wire | None  # the answer, the arguments if any was changed, and the states
    gave_self: bool = False


class OpenNotebook(_Message, frozen=True):
    """Get ready to run a notebook. There is no reply."""

    run: RunRequest


class RunTo(_Message, frozen=True):
    """Run on, to a question's place."""

    position: int
    show: bool  # whether the output and the figures of marked steps are wanted


class Reached(_Message, frozen=True):
    """The reply to a RunTo. Its dicts are by step."""

    failures: dict[int, Problem]
    shown: dict[int, Shown]
    left_out: bool  # as in Ready


Request = (
    OpenNotebook
    | RunTo
    | Load
    | Batch
    | Access
    | CalledBack
    | Search
    | Inspect
    | Ruled
    | Delegate
    | Delegated
)
Reply = (
    Reached
    | Starting
    | Importing
    | Ready
    | Answered
    | Searched
    | Inspected
    | Returned
    | Raised
    | CallBack
    | Breach
    | Delegate
    | Delegated
)

encode = msgspec.msgpack.Encoder().encode
decode_request = msgspec.msgpack.Decoder(Request).decode
decode_reply = msgspec.msgpack.Decoder(Reply).decode
