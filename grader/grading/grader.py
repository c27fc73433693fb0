"""The grader: for each submission it collects the answers, scores them, and explains them.

Only collecting runs a student's code. Scoring and explaining are functions of what was collected.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import chdir, closing, nullcontext
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from msgspec.structs import replace

from grader.execution.launchers import Launcher
from grader.execution.limits import Watchdog
from grader.grading.assignment import Assignment
from grader.grading.results import bare_result, missing_package_flags
from grader.grading.run import SubmissionRun, bounded
from grader.grading.scoring import scored
from grader.grading.versions import mismatch_flags, version_flags
from grader.intake.sources import module_text
from grader.model.question import Outcome, Stage
from grader.model.result import ExerciseResult, Plot, Result
from grader.model.submission import Problem, Work
from grader.questions.function import EvidenceQuestion, FunctionQuestion
from grader.questions.pinpoint import PinpointQuestion
from grader.questions.rules import RulesQuestion

if TYPE_CHECKING:
    from grader.grading.follow_through import ReferenceCalls
    from grader.questions.tests import TestSuite

Made = TypeVar("Made")


class Grader:
    """Grades one submission at a time.

    `fuzz` adds checks on fresh inputs, which earn no points. `pinpoint` adds the search for the faulty
    line, unless the assignment forbids it. `live` is for the code of the kernel in which this runs.
    """

    def __init__(
        self, assignment: Assignment, launcher: Launcher, *, fuzz: bool, pinpoint: bool, live: bool = False
    ) -> None:
        self.assignment, self.fuzz, self.live = assignment, fuzz, live
        self.pinpoint = pinpoint and assignment.manifest.pinpoint
        self.tests: TestSuite | None = None  # set once pytest has collected them
        self.launcher, self.watchdog = launcher, Watchdog(None if live else assignment.manifest.memory_mb)
        self.stages = [stage for stage in Stage if assignment.solutions or stage is not Stage.HIDDEN]
        self._scored_stages = [stage for stage in self.stages if stage in (Stage.PUBLIC, Stage.HIDDEN)]
        self._second_launcher: Launcher | None = None  # for the reference, once follow-through needs it

    def grade(
        self, work: Work, student: str, *, plots: bool = False, only: Collection[str] | None = None
    ) -> Result:
        """`only` names the exercises to check, if not all."""
        manifest = self.assignment.manifest
        is_judged = any(spec.judged for spec in manifest.exercises)
        if self.live or not (self.tests or manifest.notebook or manifest.plots or is_judged):
            return self._grade(work, student, plots, only)
        from grader.execution.code_guard import NOT_RUN, CodeGuard

        with CodeGuard() as guard:  # the author's code will be given the student's values
            result = self._grade(work, student, plots, only)
        is_in_doubt = guard.has_refused and not result.passed
        return replace(result, flags=(*result.flags, NOT_RUN)) if is_in_doubt else result

    def _grade(self, work: Work, student: str, plots: bool, only: Collection[str] | None) -> Result:
        if self.assignment.manifest.notebook:
            from grader.grading.notebook import grade_notebook

            return grade_notebook(self, work, student, plots, only)
        return self.grade_functions(work, student, plots=plots, only=only)

    def grade_functions(
        self, work: Work, student: str, *, plots: bool, only: Collection[str] | None
    ) -> Result:
        """Grade the exercises that are asked of a file's functions, and not at a place in a notebook."""
        result, left_out = self._grade_once(work, student, plots, only, everything=False)
        first = result
        if left_out and not result.passed:  # leaving code out must never cost points
            failed = [one for one in result.exercises if one.status != "passed"]
            again = self._scores(work, [one.name for one in failed], everything=True)
            if any(_merit(new) > _merit(old) for new, old in zip(again, failed, strict=True)):
                result = _better(result, self._grade_once(work, student, plots, only, everything=True)[0])
        if result.passed:
            return result
        return self.followed_through(result, work, everything=result is not first)

    def followed_through(self, result: Result, work: Work, *, everything: bool = False) -> Result:
        """The result, with no slip charged again in an exercise that builds on the wrong one."""
        if not any(spec.calls for spec in self.assignment.specs.values()):
            return result
        from grader.grading.follow_through import followed_through

        def launcher() -> Launcher:
            self._second_launcher = self._second_launcher or self.launcher.another()
            return self._second_launcher

        def try_again(name: str, reference: "ReferenceCalls") -> ExerciseResult:
            return self._scores(work, [name], everything=everything, reference=reference)[0]

        by_name = {exercise.name: exercise for exercise in result.exercises}
        exercises = tuple(followed_through(self.assignment, by_name, launcher, try_again))
        return replace(result, exercises=exercises, score=_total(exercises), raw_score=_total(exercises))

    def close(self) -> None:
        self.watchdog.close()
        if self._second_launcher:
            self._second_launcher.close()

    def passes(self, work: Work, exercise: str) -> bool:
        """Whether one exercise would get full marks. Nothing is explained, and the first failure ends it."""
        with closing(self.start(work, [exercise])) as run, np.errstate(all="ignore"):
            for stage in self._scored_stages:
                for question in run.questions:
                    question.collect(stage)
                    if not all(outcome.passed for outcome in question.outcomes() if outcome.check.weight):
                        return False
            return not run.exercises[exercise].ended

    def start(
        self,
        work: Work,
        only: Collection[str] | None = None,
        *,
        everything: bool = False,
        delegated: Collection[str] = (),
    ) -> SubmissionRun:
        """Load a submission, and get its questions ready. The caller closes it."""
        run = SubmissionRun(
            self.assignment, work, self.launcher, self.watchdog, everything=everything, delegated=delegated
        )
        try:
            run.load()
        except BaseException:
            run.close()
            raise
        names = [name for name in self.assignment.specs if only is None or name in only]
        functions = {name: FunctionQuestion(run, name) for name in names if name in self.assignment.exercises}
        for question in functions.values():
            question.others = functions
        run.questions += functions.values()
        if self.tests:
            run.questions.append(self.tests.question(run, names))
        run.questions += (RulesQuestion(run, name) for name in names if self.assignment.specs[name].has_rules)
        if self.fuzz:
            from grader.questions.fuzz import FuzzQuestion

            run.questions += map(FuzzQuestion, functions.values())
        if self.pinpoint:
            run.questions += map(PinpointQuestion, functions.values())
        run.pinpoint = self.pinpoint
        run.questions += map(EvidenceQuestion, functions.values())
        return run

    def _scores(
        self, work: Work, names: Sequence[str], *, everything: bool, reference: "ReferenceCalls | None" = None
    ) -> list[ExerciseResult]:
        """These exercises' results in a new process, with nothing explained."""
        run = self.start(work, names, everything=everything, delegated=reference.names if reference else ())
        run.session.reference = reference
        with closing(run), np.errstate(all="ignore"):
            for stage in self._scored_stages:
                run.collect(stage)
            outcomes = run.outcomes()
            return [scored(run.exercises[name], outcomes) for name in names]

    def _grade_once(
        self, work: Work, student: str, plots: bool, only: Collection[str] | None, *, everything: bool
    ) -> tuple[Result, bool]:
        drawn: tuple[Plot, ...] = ()
        with closing(self.start(work, only, everything=everything)) as run, np.errstate(all="ignore"):
            for stage in self.stages:
                run.collect(stage)
                if stage is Stage.PUBLIC and plots and self.assignment.figures:
                    from grader.grading.plots import draw_plots

                    drawn = draw_plots(run)
            return replace(result_of(run, student, only), plots=drawn), run.left_out


def result_of(run: SubmissionRun, student: str, only: Collection[str] | None = None) -> Result:
    """Score and explain what has been collected."""
    outcomes = run.outcomes()
    hidden = run.assignment.solutions is not None
    asked = [name for name in run.exercises if only is None or name in only]
    checked = {outcome.check.exercise for outcome in outcomes}
    exercises = tuple(exercise_result(run, name, outcomes) for name in asked if hidden or name in checked)
    unchecked = [
        Problem(f"{name} was not checked here.") for name in asked if not hidden and name not in checked
    ]
    flags = list(run.flags)
    if hidden:
        flags += missing_package_flags(exercises)
        errors = [bounded(one.sample_error) for one in run.exercises.values() if one.sample_error]
        flags += version_flags(run.work, exercises, [*run.notes, *errors])
    else:
        flags += mismatch_flags(run.assignment.folder)
    return replace(
        bare_result(run.assignment.manifest, student, _total(exercises), hidden=hidden),
        max_score=sum(exercise.max_score for exercise in exercises),
        file=run.work.file,
        flags=tuple(flags),
        exercises=exercises,
        notes=(*run.notes, *unchecked),
        code=run.work.cells,
        modules={path: text for path in run.work.modules if (text := module_text(run.work, path))},
        output=run.session.output,
    )


def exercise_result(run: SubmissionRun, name: str, outcomes: Sequence[Outcome]) -> ExerciseResult:
    result = scored(run.exercises[name], outcomes)
    for question in run.questions:
        result = question.explain(result)
    return result


def with_grader(
    assignment: Assignment,
    launcher: Launcher,
    use: Callable[[Grader], Made],
    *,
    fuzz: bool = False,
    practice: bool = False,
    live: bool = False,
    pinpoint: bool = False,
) -> Made:
    """Call `use` with a grader: inside a pytest session, if the assignment has tests to run.

    `practice` adds the practice tests, as `fuzz` does. The author's code opens data files by relative paths,
    so it runs in the assignment's folder, unless that would move a `live` kernel.
    """
    grader = Grader(assignment, launcher, fuzz=fuzz, pinpoint=pinpoint, live=live)
    with closing(grader), nullcontext() if live else chdir(assignment.folder):
        if not assignment.test_files(practice=fuzz or practice):
            return use(grader)
        from grader.grading.pytest_plugin import in_pytest_session

        return in_pytest_session(grader, use, practice=fuzz or practice)


def _total(exercises: Sequence[ExerciseResult]) -> float:
    return round(sum(exercise.score for exercise in exercises), 2)


def _merit(exercise: ExerciseResult) -> tuple[float, bool]:
    return exercise.score, exercise.status == "passed"


def _better(first: Result, second: Result) -> Result:
    """The better result for each exercise, in the frame of the better run."""
    exercises = tuple(max(pair, key=_merit) for pair in zip(first.exercises, second.exercises, strict=False))
    if exercises == first.exercises:
        return first
    return replace(second, exercises=exercises, score=_total(exercises), raw_score=_total(exercises))
