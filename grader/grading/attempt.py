"""One student's run at a whole assignment, from loading their code to their result."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from grader.execution.launchers import Launcher
from grader.execution.limits import Stopped, TimeBudget, Watchdog
from grader.execution.protocol import Ready
from grader.execution.remote_session import Student
from grader.grading.diagnosis.explaining import bounded, exercise_result
from grader.grading.results import bare_result
from grader.grading.stored.assignment import Assignment
from grader.grading.verdicts.scoring import Outcome
from grader.grading.verdicts.trial import Trial
from grader.grading.versions import mismatch_flags, version_flags
from grader.model.result import ExerciseResult, Plot, Result, Status
from grader.model.submission import Flag, Problem, Work

if TYPE_CHECKING:
    from grader.execution.handles import Line

_MOST_NOTES = 20


class Attempt:
    def __init__(self, assignment: Assignment, work: Work, launcher: Launcher, watchdog: Watchdog) -> None:
        self.assignment, self.work = assignment, work
        self.student = Student(
            work,
            launcher,
            watchdog,
            given=assignment.manifest.given,
            wanted=list(assignment.exercises),
            data=assignment.data,
        )
        self.trials: dict[str, Trial] = {}
        self.outcomes: dict[str, list[Outcome]] = {name: [] for name in assignment.exercises}
        self.plots: tuple[Plot, ...] = ()
        self._flags = list(work.flags)
        self._notes: tuple[Problem, ...] = ()

    def begin(self, only: list[str] | None = None) -> None:
        try:
            ready = self.student.load()
        except Stopped as stopped:
            problem = Problem(f"The file could not be loaded. {stopped.message}")
            ready = Ready({}, dict.fromkeys(self.assignment.exercises, problem), (), "")
            self._flags.append(Flag("unreadable", problem.message))
        if (
            self.assignment.solutions
            and len(self.assignment.exercises) > 1
            and ready.missing.keys() >= self.assignment.exercises.keys()
        ):
            self._flags.append(
                Flag(
                    "wrong_file", f"{self.work.file} defines none of the exercises. It may be the wrong file."
                )
            )
        self._notes = tuple(map(bounded, ready.notes[:_MOST_NOTES]))
        for name, material in self.assignment.exercises.items():
            absent: tuple[Status, Problem] | None = None
            if name in ready.broken:
                absent = "error", ready.broken[name]
            elif name in ready.missing:
                absent = "missing", ready.missing[name]
            self.trials[name] = Trial(material, self.student, absent)
        for name in self.trials if only is None else only:
            _ = self.trials[name].first_look

    def line(self, allowance: TimeBudget, *, public: bool) -> "Line":
        """How an author's test or plot reaches the student's functions."""
        from grader.execution.handles import Line

        return Line(self.student, allowance, public=public)

    def exercise_result(self, name: str) -> ExerciseResult:
        return exercise_result(self.trials[name], self.outcomes[name], self.trials, self.work)

    def result(self, student: str) -> Result:
        exercises = tuple(self.exercise_result(name) for name in self.trials if self.outcomes[name])
        flags = list(self._flags)
        modules = {one.error.missing_module for one in exercises if one.error and one.error.missing_module}
        if modules and self.assignment.solutions:
            message = f"It needs {', '.join(sorted(modules))}, which was not handed in and is not installed."
            flags.append(Flag("missing_package", message))
        if self.assignment.solutions:
            flags += version_flags(self.work, exercises, self._notes)
        else:
            flags += mismatch_flags(self.assignment.folder)
        score = round(sum(exercise.score for exercise in exercises), 2)
        return replace(
            bare_result(
                self.assignment.manifest, student, score, hidden=self.assignment.solutions is not None
            ),
            max_score=sum(exercise.max_score for exercise in exercises),
            file=self.work.file,
            flags=tuple(flags),
            exercises=exercises,
            notes=self._notes,
            code=self.work.cells,
            output=self.student.output,
            plots=self.plots,
        )

    def close(self) -> None:
        self.student.close()
