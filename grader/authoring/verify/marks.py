"""Grades the reference, the stubs, constants and mutants with one side's real checks."""

from collections.abc import Iterator, Sequence

import pytest

from grader.authoring.cases.evaluating import as_in_a_submission
from grader.authoring.verify.findings import Finding
from grader.authoring.verify.mutants import Mutant, fused, unchanged
from grader.authoring.verify.subject import Subject
from grader.errors import UsageError
from grader.execution.handles import StudentError
from grader.execution.limits import Stopped
from grader.grading.items import StoredCheck
from grader.grading.session import Judge
from grader.intake.sources import read_cells
from grader.model.author_files import blaming, place_of, summary
from grader.model.result import ExerciseResult
from grader.model.submission import Work

_HEADROOM = 10  # a student's loops are at least this much slower than the reference
_SPARE_SECONDS = 0.05


class Marker:
    def __init__(self, subject: Subject, side: str, judge: Judge) -> None:
        self._subject, self._side, self._judge = subject, side, judge

    def reference_findings(self) -> Iterator[Finding]:
        subject, failures = self._subject, list[str]()

        def notice(item: pytest.Item, error: BaseException) -> None:
            if isinstance(item, StoredCheck):
                return
            place = place_of(error, item.path.parent) or str(item.path)
            if not isinstance(error, StudentError | Stopped | AssertionError | pytest.fail.Exception):
                raise UsageError(f"{place}: {summary(error)}")
            failures.append(f"{place}: {summary(error).splitlines()[0]}")

        self._judge.bench.on_failure = notice
        for name in subject.exercises:
            failures.clear()
            result = self._grade(subject.work(subject.source), name)
            if result.status != "passed" or failures:
                reasons = [*_reasons(result), *failures]
                yield subject.finding(
                    "marks", name, f"the reference {self._gets(result)}. {' '.join(reasons)}"
                )
        self._judge.bench.on_failure = None

    def unearned_findings(self) -> Iterator[Finding]:
        subject = self._subject
        stubs = [subject.folders.public / f"{subject.folders.name}{suffix}" for suffix in (".py", ".ipynb")]
        works = {
            f"the stub {stub.name}": Work(stub.name, read_cells(stub.name, stub.read_bytes()))
            for stub in stubs
        }
        for name in subject.exercises:
            constants = {
                f"an answer that is always {number}": self._constant(name, number) for number in (0, 1)
            }
            for what, work in (works | constants).items():
                if (result := self._grade(work, name)).score:
                    yield subject.finding("marks", name, f"{what} {self._gets(result)}.")

    def plot_findings(self) -> Iterator[Finding]:
        subject = self._subject
        if not subject.hidden.figures:
            return
        path = subject.folders.public / "plots.py"
        needed = {name for figure in subject.hidden.figures for name in figure.needs}
        if unknown := needed - set(subject.exercises):
            raise UsageError(f"{path}: there is no exercise named {min(unknown)}.")
        plots = self._judge.grade(subject.work(subject.source), "verify", plots=True).plots
        for figure, plot in zip(subject.hidden.figures, plots, strict=True):
            if plot.image is None:
                # A student's page never names the line of plots.py that failed.
                from matplotlib.figure import Figure

                with as_in_a_submission(path.parent), blaming(path.parent, otherwise=str(path)):
                    figure.draw(Figure(), **figure.values(subject.reference))
                yield Finding("plot", f"The reference gets no figure {plot.title!r}. {plot.message}", path)

    def time_findings(self) -> Iterator[Finding]:
        subject = self._subject
        for name, exercise in subject.exercises.items():
            most = exercise.seconds / _HEADROOM
            # Once more before it counts: a busy machine slows a process even by its own clock.
            if (
                self._seconds(subject.source, name) > most
                and (taken := self._seconds(subject.source, name)) > most
            ):
                message = (
                    f"the reference takes {taken:.2g} s of the {exercise.seconds:g} s allowed. "
                    f"Students need {_HEADROOM} times its time: raise seconds, or draw smaller cases."
                )
                yield subject.finding("time", name, message)

    def survivors(self, name: str, mutants: Sequence[Mutant]) -> list[Mutant]:
        """Those that get full marks. Only those that pass the stored cases meet the slower tests."""
        everything = self._judge.items
        stored: list[pytest.Item] = [item for item in everything if isinstance(item, StoredCheck)]
        self._judge.items = stored
        subject = self._subject
        control = fused(unchanged(subject.source), subject.exercises[name].seconds)
        if self._grade(subject.work(control), name).status != "passed":
            # Every mutant would seem to be caught.
            raise UsageError(f"{subject.folders.reference}: {name} fails when its loops are timed.")
        limit = _HEADROOM * self._seconds(control, name) + _SPARE_SECONDS
        left = [mutant for mutant in mutants if self._passes(mutant, limit)]
        self._judge.items = everything
        if len(stored) == len(everything):
            return left
        return [mutant for mutant in left if self._passes(mutant, subject.exercises[name].seconds)]

    def _passes(self, mutant: Mutant, seconds: float) -> bool:
        work = self._subject.work(fused(mutant.source, seconds))
        return self._grade(work, mutant.exercise).status == "passed"

    def _seconds(self, source: str, name: str) -> float:
        subject = self._subject
        before = subject.launcher.cpu_seconds
        self._grade(subject.work(source), name)
        return subject.launcher.cpu_seconds - before

    def _constant(self, name: str, number: int) -> Work:
        wrapper = "from grader.authoring.verify.values import constant as _constant"
        return self._subject.work(
            f"{self._subject.source}\n{wrapper}\n{name} = _constant({name}, {number})\n"
        )

    def _grade(self, work: Work, name: str) -> ExerciseResult:
        return self._judge.grade(work, "verify", only=[name]).exercises[0]

    def _gets(self, result: ExerciseResult) -> str:
        return f"gets {result.score:g} of {result.max_score:g} from the {self._side} checks"


def _reasons(result: ExerciseResult) -> list[str]:
    if result.error:
        return [
            f"{result.error.message} ({result.error.place})" if result.error.place else result.error.message
        ]
    return [finding.message for finding in result.diagnosis]
