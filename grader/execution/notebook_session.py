"""The grader's side of a notebook's run: one student's cells, kept at a place in another process."""

from collections.abc import Mapping

from msgspec.structs import replace

from grader.execution.channel import ChannelError
from grader.execution.launchers import Launcher
from grader.execution.limits import Stopped, TimeBudget, Watchdog
from grader.execution.protocol import OpenNotebook, Reached, Ready, RunTo, Starting, encode
from grader.execution.remote_session import MOST_ABANDONED, MOST_STATEMENTS, PARSING_SECONDS, RemoteSession
from grader.model.notebook import RunRequest, Shown
from grader.model.submission import Problem, Work

_MOST_RESTARTS = 12
_HURRIED_SECONDS = 2  # for each statement, once several have had to be abandoned
_MOST_LIMITS_IN_A_ROW = 10  # that the statements between two places may use up together


class NotebookSession(RemoteSession):
    """Whenever its process ends, another runs the notebook again, without the statement that ended it.

    `opening.skip` gains those statements, so that a later run of the same notebook need not wait for them.
    """

    def __init__(
        self,
        work: Work,
        opening: RunRequest,
        launcher: Launcher,
        watchdog: Watchdog,
        *,
        data: Mapping[str, bytes],
        seconds: float,
    ) -> None:
        super().__init__(work, launcher, watchdog, given="", wanted=(), data=data, everything=False)
        self._opening, self._seconds = opening, seconds
        self._position, self._show = 0, False
        self._restarts = 0
        self._given_up: Stopped | None = None
        self.failures: dict[int, Problem] = {}  # by step
        self.shown: dict[int, Shown] = {}
        self.left_out = False
        self.slowest = 0.0  # the time of the slowest statement

    def advance(self, position: int, *, show: bool) -> None:
        """Run the steps above this position. Raises Stopped if the notebook cannot be run that far."""
        passed, self._position, self._show = self._position, position, show
        if self._running:
            try:
                self._run_to_position()
                return
            except Stopped as stopped:
                self._count_restart(stopped)
        self._start(passed)

    def _start(self, tested_from: int | None = None) -> Ready:
        # The test cells that have had their turn are now run as the student's kernel ran them.
        start = self._position if tested_from is None else tested_from
        opening = replace(
            self._opening,
            tested=frozenset(at for at in self._opening.tested if at > start or not self.generation),
        )
        while not self._given_up:
            self._launch()
            try:
                self._run_to_position(opening)
                return Ready({}, {}, (), "")
            except Stopped as stopped:
                self._count_restart(stopped)
        raise self._given_up

    def _count_restart(self, stopped: Stopped) -> None:
        self._restarts += 1
        if self._restarts > _MOST_RESTARTS:
            self._given_up = stopped

    def _run_to_position(self, opening: RunRequest | None = None) -> None:
        assert self._running
        skip, running = self._opening.skip, None
        budget, left = TimeBudget(PARSING_SECONDS), self._seconds * _MOST_LIMITS_IN_A_ROW
        try:
            if opening:
                try:
                    self._running[1].send(encode(OpenNotebook(opening)))
                except ChannelError:
                    raise self.reject(budget) from None
            reply = self.exchange(RunTo(self._position, self._show), budget)
            for _ in range(MOST_STATEMENTS):
                if not isinstance(reply, Starting):
                    break
                limit = self._seconds if len(skip) < MOST_ABANDONED else _HURRIED_SECONDS
                running, budget = reply.index, TimeBudget(min(limit, max(left, _HURRIED_SECONDS / 10)))
                reply = self.exchange(None, budget)
                left -= budget.computing + budget.sleeping
                self.slowest = max(self.slowest, budget.computing + budget.sleeping)
            if not isinstance(reply, Reached):
                raise self.reject(budget)
        except Stopped as stopped:
            if running is None or running in skip:
                self._given_up = stopped if opening else None
            else:
                skip[running] = stopped.message
            raise
        self.failures = reply.failures | self.failures
        self.shown = reply.shown | self.shown
        self.left_out = reply.left_out
