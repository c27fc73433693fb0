"""Grades the reference, the stubs, constants and mutants with the real checks."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.authoring.cases.evaluator import Case, Evaluator, as_in_a_submission
from grader.authoring.verify.mutants import Mutant, guarded, unchanged
from grader.authoring.verify.subject import Flaw, Subject
from grader.errors import UsageError
from grader.execution.connection import problem_of
from grader.execution.limits import Stopped
from grader.execution.remote_session import Exposure
from grader.grading.cases import Cases
from grader.grading.grader import Grader
from grader.intake.sources import read_cells
from grader.model.author_files import blaming, place_of, summary
from grader.model.names import path_of, resolve, short_name
from grader.model.question import Stage
from grader.model.result import ExerciseResult
from grader.model.submission import Work
from grader.questions.function import FunctionQuestion

_HEADROOM = 10  # a student's loops are at least this much slower than the reference
_SPARE_SECONDS = 0.05


class TrialGrader:
    """Grades answers whose verdict is known, with the grader of `check` or with that of `grade`."""

    def __init__(self, subject: Subject, grader: Grader) -> None:
        self._subject, self._grader = subject, grader
        self.side = "hidden" if grader.assignment.solutions else "public"
        checks = grader.tests.checks.values() if grader.tests else ()
        tested = {check.exercise for check in checks if check.weight}
        # An exercise may have hidden tests and nothing else.
        self.names = [
            name
            for name, spec in subject.hidden.specs.items()
            if name in subject.hidden.functions
            and (spec.has_cases or name in tested or self.side == "hidden")
        ]

    def reference_flaws(self) -> Iterator[Flaw]:
        """Where the reference loses points. An error in a test's own code stops `verify`."""
        subject, tests, failures = self._subject, self._grader.tests, list[str]()

        def notice(item: Any, error: BaseException) -> None:
            import pytest

            place = place_of(error, item.path.parent) or str(item.path)
            if not (problem_of(error) or isinstance(error, Stopped | AssertionError | pytest.fail.Exception)):
                raise UsageError(f"{place}: {summary(error)}")
            failures.append(f"{place}: {summary(error).splitlines()[0]}")

        if tests:
            tests.on_failure = notice
        for name in self.names:
            failures.clear()
            result = self._grade(subject.work(), name)
            if result.status != "passed" or failures:
                reasons = " ".join([*_reasons(result), *failures])
                yield subject.flaw("marks", name, f"the reference {self._gets(result)}. {reasons}")
        if tests:
            tests.on_failure = None

    def unearned_flaws(self) -> Iterator[Flaw]:
        """Where a stub, or an answer that is all 0 or all 1, earns points."""
        subject = self._subject
        stubs = [subject.folders.public / f"{subject.folders.name}{suffix}" for suffix in (".py", ".ipynb")]
        package = subject.work(subject.hidden.manifest.modules)
        works = {
            f"the stub {stub.name}": replace(
                package, file=stub.name, cells=read_cells(stub.name, stub.read_bytes())
            )
            for stub in stubs
            if stub.is_file()
        } or {"the stub": package}
        for name in self.names:
            constants = {
                f"an answer that is always {number}": self._constant(name, number) for number in (0, 1)
            }
            for what, work in (works | constants).items():
                if (result := self._grade(work, name)).score:
                    yield subject.flaw("marks", name, f"{what} {self._gets(result)}.")

    def plot_flaws(self) -> Iterator[Flaw]:
        subject = self._subject
        if not subject.hidden.figures:
            return
        path = subject.folders.public / "plots.py"
        needed = {
            resolve(name, subject.exercises) for figure in subject.hidden.figures for name in figure.needs
        }
        if unknown := needed - set(subject.exercises):
            raise UsageError(f"{path}: there is no exercise named {min(unknown)}.")
        plots = self._grader.grade_functions(subject.work(), "verify", plots=True, only=self.names).plots
        for figure, plot in zip(subject.hidden.figures, plots, strict=True):
            if plot.image is None:
                # A student's page never names the line of plots.py that failed.
                from matplotlib.figure import Figure

                with as_in_a_submission(path.parent), blaming(path.parent, otherwise=str(path)):
                    figure.draw(Figure(), **figure.values(subject.reference))
                yield Flaw("plot", f"The reference gets no figure {plot.title!r}. {plot.message}", path)

    def survivors(self, name: str, mutants: Sequence[Mutant]) -> list[Mutant]:
        """Those that get full marks. Most fail on a few quick cases, so these are tried first."""
        subject, path = self._subject, path_of(name, self._subject.sources)
        public = subject.public.exercises[name].public
        times = reference_seconds(subject, name, public)
        ample = 2 * _HEADROOM * sum(times) + _SPARE_SECONDS
        # A limit that is too tight is a flaw of its own.
        seconds = max(subject.exercises[name].seconds, ample)
        if not self._passes(Mutant(name, 0, "", unchanged(subject.sources[path]), path=path), seconds):
            # Every mutant would seem to be caught.
            raise UsageError(f"{subject.file(path)}: {name} fails when its loops are timed.")
        quick = sorted(range(len(public)), key=times.__getitem__)[: len(public) // 3 + 1]
        few, limit = public.subset(quick), _HEADROOM * sum(times[case] for case in quick) + _SPARE_SECONDS
        mutants = [mutant for mutant in mutants if self._passes_on(few, mutant, limit)]
        has_tests = self._grader.tests is not None
        return [one for one in mutants if self._passes(one, seconds if has_tests else ample)]

    def _passes_on(self, cases: Cases, mutant: Mutant, seconds: float) -> bool:
        work = self._subject.work({mutant.path: guarded(mutant.source, seconds)})
        with closing(self._grader.start(work, ())) as run, np.errstate(all="ignore"):
            compared = FunctionQuestion(run, mutant.exercise).compare(cases, Stage.PUBLIC, Exposure.SHOWN)
            return compared is not None and compared.passed

    def _passes(self, mutant: Mutant, seconds: float) -> bool:
        return self._grader.passes(
            self._subject.work({mutant.path: guarded(mutant.source, seconds)}), mutant.exercise
        )

    def _constant(self, name: str, number: int) -> Work:
        wrapper = "from grader.authoring.verify.runtime import constant as _constant"
        path, name = path_of(name, self._subject.sources), short_name(name)
        source = f"{self._subject.sources[path]}\n{wrapper}\n{name} = _constant({name}, {number})\n"
        return self._subject.work({path: source})

    def _grade(self, work: Work, name: str) -> ExerciseResult:
        return self._grader.grade_functions(work, "verify", plots=False, only=[name]).exercises[0]

    def _gets(self, result: ExerciseResult) -> str:
        return f"gets {result.score:g} of {result.max_score:g} from the {self.side} checks"


def time_flaws(subject: Subject, name: str) -> Iterator[Flaw]:
    allowed, cases = subject.exercises[name].seconds, subject.hidden.exercises[name].hidden
    # Once more before it counts: a busy machine slows a process even by its own clock.
    if all((taken := sum(reference_seconds(subject, name, cases))) > allowed / _HEADROOM for _ in range(2)):
        message = (
            f"the reference takes {taken:.2g} s of the {allowed:g} s allowed. "
            f"Students need {_HEADROOM} times its time: raise seconds, or draw smaller cases."
        )
        yield subject.flaw("time", name, message)


def reference_seconds(subject: Subject, name: str, cases: Cases) -> list[float]:
    """The CPU time that the reference takes on each case."""
    reference = Evaluator(subject.exercises[name], getattr(subject.reference, name))
    with as_in_a_submission(subject.folders.public):
        reference.answer(Case(cases.arguments[-1]))  # it may import a package
        clock = [time.process_time()]
        for case in cases.arguments:
            reference.answer(Case(case))
            clock.append(time.process_time())
    return [after - before for before, after in pairwise(clock)]


def _reasons(result: ExerciseResult) -> list[str]:
    if error := result.error:
        return [f"{error.message} ({error.place})" if error.place else error.message]
    if not result.checks:
        return ["No test is marked with its name."]
    return [finding.message for finding in result.diagnosis]
