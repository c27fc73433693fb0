"""The grader's side of the protocol: one student's code, kept loaded in another process."""

import signal
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto

from grader.execution import protocol
from grader.execution.channel import Channel, ChannelError
from grader.execution.launchers import Launcher, Process
from grader.execution.limits import Stopped, TimeBudget, Watchdog
from grader.execution.protocol import (
    MOST_OUTPUT_BYTES,
    Access,
    Answered,
    Batch,
    Breach,
    CallBack,
    CalledBack,
    Delegate,
    Delegated,
    Importing,
    Load,
    Ready,
    Ruled,
    Rules,
    Starting,
)
from grader.model.submission import Work
from grader.values.outline import outline_of
from grader.values.tree import MALFORMED

STATEMENT_SECONDS = 2
IMPORT_SECONDS = 15
PARSING_SECONDS = 10
RELAY_SECONDS = 0.001  # allowed for passing one call to the reference, and its answer back
MOST_ABANDONED = 4  # after these, every statement that might not end is left out
_MOST_LOADING_SECONDS = 30
MOST_STATEMENTS = 100_000
_ALL_STATEMENTS = -1


class Exposure(Enum):
    """What a request gives away. A process that has seen hidden input could repeat it in any text."""

    SHOWN = auto()  # the student may see the reply, so it needs a process that has seen nothing hidden
    HIDDEN = auto()  # the request holds hidden input
    NEITHER = auto()  # any process will do


class RemoteSession:
    """A student's code in a process of its own, which is replaced whenever it ends."""

    def __init__(
        self,
        work: Work,
        launcher: Launcher,
        watchdog: Watchdog,
        *,
        given: str,
        wanted: Sequence[str],
        data: Mapping[str, bytes],
        everything: bool,
        delegated: Mapping[str, bool] = {},
        stubs: str = "",
    ) -> None:
        self._launcher, self._watchdog = launcher, watchdog
        self._files = {**work.beside, **data}
        self._handed_bytes = sum(map(len, self._files.values()))
        modules = {path: content for path, content in data.items() if path.endswith(".py")}
        self._load = Load(
            work.file,
            work.cells,
            work.beside,
            given,
            tuple(wanted),
            {},
            modules,
            everything,
            dict(delegated),
            stubs,
        )
        self._running: tuple[Process, Channel] | None = None
        self._saw_hidden = False
        self._called: set[str] = set()
        # Whether the process has gathered evidence, which may leave a mark on it that must cost no points.
        self.is_disturbed = False
        self.requests = 0
        self.generation = 0  # counts processes: a handle dies with its own
        self.output = ""
        self.rules: dict[TimeBudget, Rules] = {}  # for the calls that are charged to each budget
        self.breaches: dict[str, Breach] = {}  # the first of each exercise
        self.reference: Callable[[Delegate], Delegated] | None = None  # answers the delegated calls
        self._callbacks = 0  # that the process is waiting for

    @property
    def is_running(self) -> bool:
        return self._running is not None

    def load(self) -> Ready:
        """Load the code for the first time. Raises Stopped if not even its definitions can be loaded."""
        ready = self._start()
        self.keep_output(ready.printed)
        return ready

    def answer(self, batch: Batch, cases: int, budget: TimeBudget, exposure: Exposure) -> Answered:
        """The validated reply to a batch of this many cases. Raises Stopped if there is none."""
        self.make_ready(budget, exposure)
        self._called.add(batch.name)
        reply = self.exchange(batch, budget)
        try:
            if not isinstance(reply, Answered) or len(outline_of(reply.answers).nodes) != cases:
                raise TypeError
            if any(
                case not in range(cases)
                for case in (*reply.changed.values(), reply.overwritten)
                if case is not None
            ):
                raise ValueError
        except MALFORMED:
            raise self.reject(budget) from None
        return reply

    def has_called_another(self, name: str) -> bool:
        """Whether the process has run an exercise other than this one."""
        return self._running is not None and bool(self._called - {name})

    def make_ready(self, budget: TimeBudget, exposure: Exposure) -> None:
        if budget.stopped:
            raise budget.stopped
        if exposure is Exposure.SHOWN and self._saw_hidden:
            self.close()
        if self._running is None:
            try:
                self._start()
            except Stopped as stopped:
                budget.stopped = stopped
                raise
        self._saw_hidden |= exposure is Exposure.HIDDEN

    def exchange(self, request: protocol.Request | None, budget: TimeBudget) -> protocol.Reply:
        """Send the request, if any, and wait for its reply. Note breaches and relay calls on the way."""
        self.requests += 1
        rules = self.rules.get(budget)
        self._callbacks -= isinstance(request, CalledBack)
        if rules and isinstance(request, Batch | Access) and not self._callbacks:
            request = Ruled(rules, request)
        while True:
            reply, request = self._exchange(request, budget), None
            if isinstance(reply, Breach) and rules:
                self.breaches.setdefault(rules.exercise, reply)
            elif isinstance(reply, Delegate) and self.reference:
                budget.seconds += RELAY_SECONDS
                try:
                    request = self.reference(reply)
                except Stopped as stopped:
                    budget.stopped = stopped
                    raise self.reject(budget) from None
            else:
                self._callbacks += isinstance(reply, CallBack)
                return reply

    def _exchange(self, request: protocol.Request | None, budget: TimeBudget) -> protocol.Reply:
        assert self._running
        process, channel = self._running
        reply: protocol.Reply | None = None
        self._watchdog.watch(process, budget, self._handed_bytes)
        try:
            if request:
                channel.send(protocol.encode(request))
            while isinstance(
                reply := protocol.decode_reply(channel.receive(protocol.MOST_REPLY_BYTES)), Importing
            ):
                self._watchdog.is_importing = reply.has_begun
        except (ChannelError, *MALFORMED):
            reply = None
        finally:
            self._watchdog.rest()
        if reply is None or budget.stopped:
            raise self.reject(budget)
        return reply

    def reject(self, budget: TimeBudget) -> Stopped:
        """End a process that gave no proper reply, and say why."""
        if self._running:
            self._running[0].kill()
        status = self.close()
        budget.stopped = budget.stopped or Stopped("error", _why_it_ended(status))
        return budget.stopped

    def keep_output(self, text: str) -> None:
        if text and len(self.output) <= MOST_OUTPUT_BYTES:
            self.output += text
            if len(self.output) > MOST_OUTPUT_BYTES:
                self.output = f"{self.output[:MOST_OUTPUT_BYTES]}\n[cut at {MOST_OUTPUT_BYTES} characters]"

    def close(self) -> int | None:
        running, self._running = self._running, None
        self._saw_hidden = self.is_disturbed = False
        return running[0].close() if running else None

    def _launch(self) -> None:
        process = self._launcher.start(self._files)
        self._running = process, Channel(process.read_fd, process.write_fd)
        self.generation += 1
        self._called, self._callbacks = set(), 0

    def _start(self) -> Ready:
        skip = self._load.skip
        while True:
            self._launch()
            started: list[int] = []
            try:
                return self._follow_loading(started)
            except Stopped as stopped:
                if not started or _ALL_STATEMENTS in skip:
                    raise
                skip[started[-1] if started[-1] not in skip else _ALL_STATEMENTS] = stopped.message
                if len(skip) >= MOST_ABANDONED:
                    skip[_ALL_STATEMENTS] = "Too many statements before it had to be abandoned."

    def _follow_loading(self, started: list[int]) -> Ready:
        budget, left = TimeBudget(PARSING_SECONDS), float(_MOST_LOADING_SECONDS)
        reply = self.exchange(self._load, budget)
        while isinstance(reply, Starting) and len(started) < MOST_STATEMENTS:
            started.append(reply.index)
            left -= budget.computing + budget.sleeping
            importing = "import " in reply.place.text or reply.place.file in ("<given>", *self._load.modules)
            budget = TimeBudget(max(min(IMPORT_SECONDS if importing else STATEMENT_SECONDS, left), 0))
            reply = self.exchange(None, budget)
        if not isinstance(reply, Ready):
            raise self.reject(budget)
        return reply


def _why_it_ended(status: int | None) -> str:
    if status is not None and status >= 0:
        return "It ended Python itself, as os._exit() does, or left it no memory to answer with."
    names = {-number: number.name for number in signal.Signals}
    if names.get(status or 0, "SIGKILL") == "SIGKILL":
        return "Its process was killed or sent no proper answer: it may have used too much memory."
    return f"It crashed Python ({names[status or 0]})."
