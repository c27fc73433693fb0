"""The pytest plugin. One driver collects an assignment's tests and records how they go, whoever runs pytest.

`check` and `grade` start a session of their own, in which the grader runs the tests for student after
student. Under plain `pytest`, the session's own loop runs them, and the checks of the stored cases are items
too.
"""

import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, chdir, closing
from pathlib import Path
from types import ModuleType
from typing import Any, Generic

import numpy as np
import pytest

from grader.errors import SubmissionError, UsageError
from grader.execution.connection import Connection, StudentModule, problem_of
from grader.execution.launchers import SubprocessLauncher
from grader.grading.assignment import Assignment
from grader.grading.grader import Grader, Made, exercise_result, result_of
from grader.grading.run import SubmissionRun
from grader.model.assignment import FILE_NAME
from grader.model.author_files import place_of, summary
from grader.model.question import Check, Outcome
from grader.model.result import ExerciseResult
from grader.questions.function import FunctionQuestion, checks_of
from grader.questions.rules import rules_check
from grader.questions.tests import TestsQuestion, TestSuite

_DRIVERS = pytest.StashKey[list["Driver"]]()
_RUNNING = pytest.StashKey[pytest.Item]()
_MARKERS = (
    "exercise(name, weight=1): a test that earns points of that exercise",
    "practice: a test that earns no points, and runs only under pytest and check --fuzz",
    "fuzz: a test that earns no points, and runs only with --fuzz",
)
# None of these serves a run whose report is a Result, and each costs start-up time.
_UNUSED_PLUGINS = (
    "cacheprovider", "stepwise", "faulthandler", "doctest", "junitxml", "pastebin", "legacypath",
    "unraisableexception", "threadexception", "setuponly", "setupplan", "terminal", "terminalprogress",
)  # fmt: skip


class Driver:
    """The plugin for one assignment. `practice` says whether the practice tests are wanted."""

    def __init__(self, grader: Grader, *, practice: bool) -> None:
        self.grader, self.assignment, self._practice = grader, grader.assignment, practice
        self.suite = grader.tests = TestSuite(grader.assignment)
        self._files = self.assignment.test_files(practice=practice)

    def question(self) -> TestsQuestion:
        """The tests, as they are put to the student who is being graded."""
        assert self.suite.current
        return self.suite.current

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash.setdefault(_DRIVERS, []).append(self)
        if not config.pluginmanager.is_registered(sys.modules[__name__]):
            config.pluginmanager.register(sys.modules[__name__])
            for marker in _MARKERS:
                config.addinivalue_line("markers", marker)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        ours = [item for item in items if item.path in self._files]
        wanted = {"fuzz": self.grader.fuzz, "practice": self._practice}
        unwanted = {
            item for item in ours for mark in wanted if item.get_closest_marker(mark) and not wanted[mark]
        }
        items[:] = [item for item in items if item not in unwanted]
        for item in ours:
            if item not in unwanted:
                self.suite.add(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        item.config.stash[_RUNNING] = item
        yield
        if (check := self.suite.checks.get(item)) and self.question().run.exercises[check.exercise].ended:
            pytest.fail("", pytrace=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """This sees the report last, after unittest and xfail have had their say."""
        report = yield
        if item in self.suite.checks and self.suite.current:
            if call.when == "teardown":
                self.question().finish(item)
            elif report.failed:
                error = call.excinfo.value if call.excinfo else AssertionError(str(report.longrepr))
                self.failed(item, report, error)
            elif report.passed and call.when == "call":
                self.question().record(item, None)
        return report

    def failed(self, item: pytest.Item, report: pytest.TestReport, error: BaseException) -> None:
        self.question().record(item, error)


# Session scope, because Hypothesis refuses a fixture that it would not reset between examples.
@pytest.fixture(scope="session")
def student(pytestconfig: pytest.Config) -> Any:
    """The student's module. Its functions run in the student's process."""

    def connection() -> Connection:
        item = pytestconfig.stash[_RUNNING]
        for driver in pytestconfig.stash[_DRIVERS]:
            if item in driver.suite.checks:
                return driver.question().connection(item)
        pytest.fail("`student` serves an assignment's own tests. Authors: run `grader build`.", pytrace=False)

    return StudentModule(connection)


@pytest.fixture(scope="session")
def reference(pytestconfig: pytest.Config) -> ModuleType:
    """The reference module, for hidden tests only."""
    for driver in pytestconfig.stash[_DRIVERS]:
        if pytestconfig.stash[_RUNNING].path.parent == driver.assignment.solutions:
            return driver.assignment.load_reference()
    raise LookupError("only tests in solutions/ can use `reference`")


class _GraderDriver(Driver, Generic[Made]):
    """For `check` and `grade`: it hands the session's loop to `use`, and writes no reports."""

    def __init__(self, grader: Grader, use: Callable[[Grader], Made], *, practice: bool) -> None:
        super().__init__(grader, practice=practice)
        self._use = use
        self.made: list[Made] = []
        self.error: BaseException | None = None

    def pytest_ignore_collect(self, collection_path: Path) -> bool:
        return True  # only the files that were named

    def pytest_exception_interact(
        self, node: pytest.Item | pytest.Collector, call: pytest.CallInfo[object]
    ) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            self.error = self.error or _authors_error(node.path, call.excinfo.value)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self.error = self.error or excinfo.value
        return True

    @pytest.hookimpl(specname="pytest_runtest_makereport")
    def pytest_runtest_makereport_briefly(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> pytest.TestReport:
        """Rendering a traceback is slow, and no result shows one."""
        assert call.when != "collect"
        skipped = call.excinfo and isinstance(call.excinfo.value, pytest.skip.Exception)
        outcome: Any = "skipped" if skipped else "failed" if call.excinfo else "passed"
        return pytest.TestReport(item.nodeid, item.location, {}, outcome, None, call.when)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> bool:
        try:
            if self.error is None:
                self.made.append(self._use(self.grader))
        except BaseException as error:
            self.error = error
        return True

    def failed(self, item: pytest.Item, report: pytest.TestReport, error: BaseException) -> None:
        # No answer makes a test raise these, and every student would lose its points.
        is_slip = type(error) in (NameError, ImportError, ModuleNotFoundError, pytest.FixtureLookupError)
        if is_slip and not problem_of(error):
            raise _authors_error(item.path, error)
        super().failed(item, report, error)


def in_pytest_session(grader: Grader, use: Callable[[Grader], Made], *, practice: bool) -> Made:
    """Collect the assignment's tests, and then call `use` while they can be run."""
    assignment, driver = grader.assignment, _GraderDriver(grader, use, practice=practice)
    root = os.path.commonpath([assignment.folder, assignment.solutions or assignment.folder])
    arguments = [
        *map(str, assignment.test_files(practice=practice)),
        *(f"--config-file={os.devnull}", f"--rootdir={root}", f"--confcutdir={assignment.folder}"),
        *("--import-mode=importlib", "--capture=no", *(f"-pno:{name}" for name in _UNUSED_PLUGINS)),
        # In a student's folder, any other conftest.py is their own.
        *([] if assignment.solutions or assignment.manifest.conftest else ["--noconftest"]),
    ]
    driver.suite.share_strategies()
    with pytest.MonkeyPatch.context() as patch:
        # Neither an installed plugin nor the user's pytest options may change a score.
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        patch.delenv("PYTEST_PLUGINS", raising=False)
        # Tests may import the modules beside them, which never take the place of an installed one.
        patch.setattr(
            sys, "path", [*sys.path, *map(str, filter(None, (assignment.solutions, assignment.folder)))]
        )
        status = pytest.main(arguments, plugins=[driver])
    if driver.error:
        raise driver.error
    if status == pytest.ExitCode.INTERRUPTED and not driver.made:
        raise KeyboardInterrupt
    if not driver.made:
        raise UsageError(
            f"pytest could not collect the tests of {assignment.manifest.name}. It says why above."
        )
    return driver.made[0]


def _authors_error(path: Path, error: BaseException) -> UsageError:
    error = error.__cause__ or error
    if isinstance(error, pytest.FixtureLookupError):
        return UsageError(f"{path}: there is no fixture named {error.argname!r}.")
    return UsageError(f"{place_of(error, path.parent) or path}: {summary(error)}")


class _PlainDriver(Driver):
    """For plain `pytest`: it finds the student's work, and words the failures and the score."""

    def __init__(self, grader: Grader, cleanup: ExitStack) -> None:
        super().__init__(grader, practice=True)
        self._cleanup = cleanup
        self._run: SubmissionRun | None = None
        self._collected: set[str] = set()  # the exercises whose stored cases have been run
        self._unrun: dict[pytest.Item, Check] = {}
        self._notebook_results: dict[str, ExerciseResult] = {}

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if file_path in self._files:
            self.suite.share_strategies()
        if file_path != self.assignment.folder / FILE_NAME:
            return None
        return _StoredChecks.from_parent(parent, path=file_path, driver=self)

    @pytest.hookimpl(wrapper=True, specname="pytest_collection_modifyitems")
    def pytest_collection_modifyitems_counted(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        stored = [
            item for item in items if isinstance(item, _StoredCheck) and item.driver is self
        ]  # before -k
        try:
            yield
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        self._unrun = {**{item: item.check for item in stored}, **self.suite.checks}

    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        self._unrun.pop(item, None)

    def question(self) -> TestsQuestion:
        self._submission()
        return super().question()

    def failed(self, item: pytest.Item, report: pytest.TestReport, error: BaseException) -> None:
        report.longrepr = self.failure(self.question().record(item, error))

    def notebook_results(self) -> dict[str, ExerciseResult]:
        """One run of the notebook serves all of its questions."""
        from grader.intake.student_files import own_work

        if not self._notebook_results:
            assignment = self.assignment
            names = [question.name for question in assignment.questions if not question.function]
            with chdir(assignment.folder):
                result = self.grader.grade(own_work(assignment.folder, assignment.manifest), "", only=names)
            self._notebook_results = {exercise.name: exercise for exercise in result.exercises}
        return self._notebook_results

    def outcome_of(self, check: Check) -> Outcome:
        run = self._submission()
        self._collect(check.exercise)
        return next(one for one in run.outcomes() if one.check == check)

    def failure(self, outcome: Outcome) -> str:
        from grader.reports.terminal import render_explanation
        from grader.reports.text import inert

        check = outcome.check
        self._collect(check.exercise)
        lines = [f"{check.exercise}: {check.title} failed", inert(outcome.message or "")]
        with np.errstate(all="ignore"):
            lines.append(render_explanation(exercise_result(self._submission(), check.exercise, [outcome])))
        return "\n".join(filter(None, lines))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._run is None:
            return
        from grader.reports.terminal import render_remarks
        from grader.reports.text import inert, out_of

        tested = {outcome.check.exercise for outcome in self.question().outcomes()}
        with np.errstate(all="ignore"):
            result = result_of(self._run, self.assignment.folder.name, self._collected | tested)
        unfinished = {check.exercise for check in self._unrun.values() if check.weight}
        terminalreporter.section(inert(f"{result.title} {result.version}: {result.file}"))
        for exercise in result.exercises:
            is_partial = (
                exercise.name in unfinished
                or exercise.name in self.assignment.exercises.keys() - self._collected
            )
            points = "some checks were not run" if is_partial else out_of(exercise.score, exercise.max_score)
            terminalreporter.line(f"{exercise.name}  {points}")
            for advice in exercise.advice:
                terminalreporter.line(inert(f"  advice: {advice}"))
        if remarks := render_remarks(result):
            terminalreporter.line(remarks)
        if (
            not (unfinished or self.assignment.questions)
            and self._collected == self.assignment.exercises.keys()
        ):
            terminalreporter.line(f"Score: {out_of(result.score, result.max_score)}")

    def _submission(self) -> SubmissionRun:
        if self._run is None:
            from grader.intake.student_files import own_work
            from grader.reports.text import inert

            assignment, manifest = self.assignment, self.assignment.manifest
            try:
                work = own_work(assignment.folder, manifest)
                run = self.grader.start(work)
                if run.left_out:  # pytest runs each test once, so there can be no second try
                    run.close()
                    run = self.grader.start(work, everything=True)
            except (SubmissionError, UsageError) as error:
                raise pytest.fail.Exception(inert(str(error)), pytrace=False) from None
            self._run = self._cleanup.enter_context(closing(run))
        return self._run

    def _collect(self, exercise: str) -> None:
        """Run one exercise's stored cases, so that `-k` runs only the code that it names."""
        if exercise in self._collected or exercise not in self.assignment.exercises:
            return
        self._collected.add(exercise)
        questions = self._submission().questions
        function = next(
            one for one in questions if isinstance(one, FunctionQuestion) and one.spec.name == exercise
        )
        if function.cost:
            self._collect(function.cost.spec.name)
        with np.errstate(all="ignore"):
            for question in questions:
                if function in (question, getattr(question, "function", None)):
                    for stage in self.grader.stages:
                        question.collect(stage)


class _StoredChecks(pytest.File):
    """The checks that `assignment.json` stands for."""

    def __init__(self, *, driver: _PlainDriver, **options: Any) -> None:
        super().__init__(**options)
        self._driver = driver

    def collect(self) -> Iterator[pytest.Item]:
        for exercise in self._driver.assignment.exercises.values():
            checks = checks_of(exercise.spec, public=True)
            checks += [rules_check(exercise.spec)] if exercise.spec.has_rules else []
            if self._driver.grader.fuzz:
                from grader.questions.fuzz import fuzz_check

                checks.append(fuzz_check(exercise.spec.name))
            for check in checks:
                yield _StoredCheck.from_parent(
                    self, name=f"{check.exercise}[{check.name}]", driver=self._driver, check=check
                )
        for question in self._driver.assignment.questions:
            if question.tests or question.variable:
                yield _NotebookQuestion.from_parent(self, name=question.name, driver=self._driver)


class _NotebookQuestion(pytest.Item):
    """A question that is asked at a place in a notebook."""

    def __init__(self, *, driver: _PlainDriver, **options: Any) -> None:
        super().__init__(**options)
        self._driver = driver

    def runtest(self) -> None:
        from grader.reports.terminal import render_exercise
        from grader.reports.text import inert

        try:
            result = self._driver.notebook_results()[self.name]
        except (SubmissionError, UsageError) as error:
            raise pytest.fail.Exception(inert(str(error)), pytrace=False) from None
        if result.status not in ("passed", "unmarked") or not all(check.passed for check in result.checks):
            pytest.fail(render_exercise(result, colour=False), pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name


class _StoredCheck(pytest.Item):
    def __init__(self, *, driver: _PlainDriver, check: Check, **options: Any) -> None:
        super().__init__(**options)
        self.driver, self.check = driver, check

    def runtest(self) -> None:
        try:
            outcome = self.driver.outcome_of(self.check)
        except UsageError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if not outcome.passed:
            pytest.fail(self.driver.failure(outcome), pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name


def plain_pytest_driver(folder: Path, config: pytest.Config) -> _PlainDriver:
    """Register the driver of the assignment in this folder."""
    try:
        assignment = Assignment(folder)
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    cleanup = ExitStack()
    config.add_cleanup(cleanup.close)
    launcher = cleanup.enter_context(closing(SubprocessLauncher(assignment.manifest.packages)))
    # Which line is to blame depends on the other exercises' verdicts, and `-k` may leave those out.
    grader = Grader(assignment, launcher, fuzz=config.getoption("numgrader_fuzz", False), pinpoint=False)
    driver = _PlainDriver(cleanup.enter_context(closing(grader)), cleanup)
    config.pluginmanager.register(driver)
    return driver
