"""One submission while it is being graded: its loaded code, and the time that each exercise has left."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec.structs import replace

from grader.execution.launchers import Launcher
from grader.execution.limits import Stopped, TimeBudget, Watchdog
from grader.execution.protocol import Ready
from grader.execution.remote_session import Exposure, RemoteSession
from grader.grading.assignment import Assignment
from grader.model.assignment import ExerciseSpec
from grader.model.names import short_name
from grader.model.question import Outcome, Question, Stage
from grader.model.result import Status
from grader.model.submission import Flag, Place, Problem, Work

if TYPE_CHECKING:
    from grader.execution.connection import Connection

_MOST_NOTES = 20
_LONGEST_MESSAGE = 2000


class ExerciseRun:
    """One exercise of one submission.

    Each stage has the exercise's whole time limit. So the public checks have the same time in `grade` as in
    `check`, and explaining an answer never changes its score.
    """

    def __init__(self, spec: ExerciseSpec, absent: tuple[Status, Problem] | None) -> None:
        self.spec = spec
        self.budgets = {stage: TimeBudget(spec.seconds) for stage in Stage}
        self.absent = absent  # why the code has nothing of this name to call
        self.sample_error: Problem | None = None  # what a first call, on an ordinary case, raised

    @property
    def ended(self) -> tuple[Status, Problem] | None:
        """Why the exercise cannot be called, or not again."""
        stopped = self.budgets[Stage.PUBLIC].stopped or self.budgets[Stage.HIDDEN].stopped
        return self.absent or ((stopped.status, Problem(stopped.message)) if stopped else None)


class SubmissionRun:
    """A submission in progress. With `everything`, even statements that no exercise seems to need run."""

    def __init__(
        self,
        assignment: Assignment,
        work: Work,
        launcher: Launcher,
        watchdog: Watchdog,
        *,
        everything: bool = False,
        delegated: Collection[str] = (),
    ) -> None:
        self.assignment, self.work, self._delegated = assignment, work, delegated
        uses = [name for spec in assignment.specs.values() for name in spec.uses.values()]
        self.session = RemoteSession(
            work,
            launcher,
            watchdog,
            given=assignment.manifest.given,
            wanted=list(dict.fromkeys([*assignment.functions, *uses])),
            data=assignment.data_for(work),
            everything=everything,
            delegated={name: assignment.specs[name].seeded for name in delegated},
            stubs="\n".join(assignment.manifest.modules.values()),
        )
        self.exercises: dict[str, ExerciseRun] = {}
        self.questions: list[Question] = []
        self.flags = list(work.flags)
        self.notes: tuple[Problem, ...] = ()
        self.pinpoint = False  # whether findings may point to lines
        self.left_out = False  # whether statements were left out that might have mattered

    def load(self) -> None:
        names = self.assignment.specs.keys()
        try:
            ready = self.session.load()
        except Stopped as stopped:
            problem = Problem(f"The file could not be loaded. {stopped.message}")
            ready = Ready({}, dict.fromkeys(names, problem), (), "")
            self.flags.append(Flag("unreadable", problem.message))
        if self.assignment.solutions and len(names) > 1 and ready.missing.keys() >= names:
            message = f"{self.work.file} defines none of the exercises. It may be the wrong file."
            self.flags.append(Flag("wrong_file", message))
        self.notes, self.left_out = tuple(map(bounded, ready.notes[:_MOST_NOTES])), ready.left_out
        absent: dict[str, tuple[Status, Problem]] = {
            name: ("missing", one) for name, one in ready.missing.items()
        }
        absent |= {name: ("error", problem) for name, problem in ready.broken.items()}
        absent = {name: why for name, why in absent.items() if name not in self._delegated}
        for name, spec in self.assignment.specs.items():
            if name not in absent and (lacking := [used for used in spec.uses.values() if used in absent]):
                status, problem = absent[lacking[0]]
                message = f"It is checked together with {short_name(lacking[0])}. {problem.message}"
                absent[name] = status, replace(problem, message=message)
        self.exercises = {
            name: ExerciseRun(spec, absent.get(name)) for name, spec in self.assignment.specs.items()
        }

    def collect(self, stage: Stage) -> None:
        requests = self.session.requests
        for question in self.questions:
            question.collect(stage)
        if stage is Stage.EVIDENCE and self.session.requests > requests:
            self.session.is_disturbed = True

    def outcomes(self) -> list[Outcome]:
        return [outcome for question in self.questions for outcome in question.outcomes()]

    def connection(self, budget: TimeBudget, exposure: Exposure, *, console: bool = False) -> "Connection":
        """How an author's test or plot reaches the student's functions."""
        from grader.execution.connection import Connection

        manifest = self.assignment.manifest
        classes = re.findall(r"^class (\w+)", "\n".join([manifest.stub, *manifest.modules.values()]), re.M)
        return Connection(
            self.session, budget, exposure, packages=manifest.packages, classes=classes, console=console
        )

    def close(self) -> None:
        self.session.close()


def bounded_place(place: Place) -> Place:
    return replace(place, file=place.file[:200], text=place.text[:300])


def bounded(problem: Problem) -> Problem:
    """A student's process may send text of any length."""
    place = problem.place and bounded_place(problem.place)
    module, exception = (name and name[:100] for name in (problem.missing_module, problem.exception))
    return Problem(problem.message[:_LONGEST_MESSAGE], place, module, exception)
