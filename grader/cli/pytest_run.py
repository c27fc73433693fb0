"""One assignment's part in a plain pytest run: it finds the student's work, and words the failures."""

from collections.abc import Generator
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest

from grader.errors import SubmissionError, UsageError
from grader.execution.launchers import SubprocessLauncher
from grader.execution.limits import Watchdog
from grader.grading.attempt import Attempt
from grader.grading.diagnosis.explaining import exercise_result
from grader.grading.items import CHECK, Bench, record
from grader.grading.stored.assignment import Assignment
from grader.intake.student_files import own_work
from grader.reports.terminal import render_explanation, render_remarks
from grader.reports.text import inert, out_of


class PytestRun:
    def __init__(self, folder: Path, config: pytest.Config) -> None:
        try:
            self._assignment = Assignment(folder)
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        self.bench = Bench(self._assignment, lambda: self._attempt)
        self._checks: dict[str, int] = dict.fromkeys(self._assignment.exercises, 0)
        self._cleanup = ExitStack()
        config.add_cleanup(self._cleanup.close)

    @cached_property
    def _attempt(self) -> Attempt:
        assignment, manifest = self._assignment, self._assignment.manifest
        work = own_work(assignment.folder, manifest.name, list(assignment.exercises), manifest.stub)
        launcher = self._cleanup.enter_context(closing(SubprocessLauncher(manifest.packages)))
        watchdog = self._cleanup.enter_context(closing(Watchdog(manifest.memory_mb)))
        attempt = self._cleanup.enter_context(closing(Attempt(assignment, work, launcher, watchdog)))
        attempt.begin(only=[])
        return attempt

    def _owns(self, item: pytest.Item) -> bool:
        return CHECK in item.stash and item.stash[CHECK][0] is self.bench

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, object, object]:
        collected = list(items)  # before -k leaves some out
        try:
            outcome = yield
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        for item in filter(self._owns, collected):
            check = item.stash[CHECK][1]
            self._checks[check.exercise] += bool(check.weight)
        return outcome

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        if not self._owns(item):
            return (yield)
        try:
            with np.errstate(all="ignore"):
                failure = yield from self._run(item)
        except (SubmissionError, UsageError) as error:
            failure = inert(str(error))
        if failure:
            raise pytest.fail.Exception(failure, pytrace=False) from None
        return []

    def _run(self, item: pytest.Item) -> Generator[None, object, str | None]:
        try:
            yield
        except (
            KeyboardInterrupt,
            SubmissionError,
            UsageError,
            pytest.skip.Exception,
            pytest.xfail.Exception,
        ):
            raise
        except BaseException as error:
            record(item, error)
        else:
            record(item, None)
            return None
        attempt, check = self._attempt, item.stash[CHECK][1]
        trial, outcome = attempt.trials[check.exercise], attempt.outcomes[check.exercise][-1]
        lines = [f"{check.exercise}: {check.title} failed", inert(outcome.message or "")]
        if not trial.whole_is_right():
            lines.append(render_explanation(exercise_result(trial, [outcome], attempt.trials, attempt.work)))
        return "\n".join(filter(None, lines))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if "_attempt" not in vars(self):
            return
        with np.errstate(all="ignore"):
            result = self._attempt.result(self._assignment.folder.name)
        terminalreporter.section(inert(f"{result.title} {result.version}: {result.file}"))
        complete = []
        for exercise in result.exercises:
            scored = sum(bool(outcome.check.weight) for outcome in self._attempt.outcomes[exercise.name])
            complete.append(scored >= self._checks[exercise.name])
            points = (
                out_of(exercise.score, exercise.max_score) if complete[-1] else "some checks were not run"
            )
            terminalreporter.line(f"{exercise.name}  {points}")
            for advice in exercise.advice:
                terminalreporter.line(inert(f"  advice: {advice}"))
        if remarks := render_remarks(result):
            terminalreporter.line(remarks)
        if sum(complete) == len(self._checks):
            terminalreporter.line(f"Score: {out_of(result.score, result.max_score)}")
