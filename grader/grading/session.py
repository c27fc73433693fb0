"""Collects an assignment's checks with pytest once, and runs them for student after student."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np
import pytest

from grader.errors import UsageError
from grader.execution.launchers import Launcher
from grader.execution.limits import Watchdog
from grader.grading import plugin
from grader.grading.attempt import Attempt
from grader.grading.items import CHECK, Bench, StoredCheck, record
from grader.grading.stored.assignment import Assignment
from grader.model import assignment as manifest
from grader.model.result import Result
from grader.model.submission import Work

if TYPE_CHECKING:
    from grader.grading.carryover import Pristine

Made = TypeVar("Made")

# None of these serves a run whose report is a Result, and each costs start-up time.
_UNUSED_PLUGINS = (
    "terminal", "cacheprovider", "stepwise", "faulthandler", "doctest", "junitxml", "pastebin", "logging",
    "debugging", "unittest", "legacypath", "unraisableexception", "threadexception", "setuponly", "setupplan",
    "subtests", "terminalprogress", "warnings",
)  # fmt: skip


class Judge:
    """Grades one student at a time."""

    def __init__(self, assignment: Assignment, launcher: Launcher, watchdog: Watchdog) -> None:
        self.assignment, self._launcher, self._watchdog = assignment, launcher, watchdog
        self.bench = Bench(assignment, lambda: self._attempt)
        self.items: list[pytest.Item] = []

    def grade(
        self, work: Work, student: str, *, plots: bool = False, only: list[str] | None = None
    ) -> Result:
        """`only` names the exercises to check, if not all."""
        self._attempt = attempt = Attempt(self.assignment, work, self._launcher, self._watchdog)
        with closing(attempt), np.errstate(all="ignore"):
            attempt.begin(only)
            if plots and self.assignment.figures:
                from grader.grading.plotting import draw_plots

                attempt.plots = draw_plots(attempt)
            if self.assignment.test_files:
                self._pristine.restore()
            items = [item for item in self.items if not only or item.stash[CHECK][1].exercise in only]
            for item, following in zip(items, [*items[1:], None], strict=True):
                _run(item, following)
            return attempt.result(student)

    @cached_property
    def _pristine(self) -> "Pristine":
        from grader.grading.carryover import Pristine

        tests = [item for item in self.items if isinstance(item, pytest.Function)]
        return Pristine(tests, self.assignment.declarations.module)


def _run(item: pytest.Item, following: pytest.Item | None) -> None:
    if not isinstance(item, StoredCheck):
        # After a student's last test everything is torn down, so no fixture carries over to the next.
        item.ihook.pytest_runtest_protocol(
            item=item, nextitem=None if isinstance(following, StoredCheck) else following
        )
        return
    try:
        item.runtest()  # it has no fixtures to set up
    except AssertionError as error:
        record(item, error)
    else:
        record(item, None)


class _Driver(Generic[Made]):
    """The plugin that takes the place of pytest's own loop and reports."""

    def __init__(self, judge: Judge, use: Callable[[Judge], Made]) -> None:
        self._judge, self._use = judge, use
        self.made: list[Made] = []
        self.error: BaseException | None = None

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[plugin.FIND_BENCH] = lambda _: self._judge.bench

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

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
        """Rendering a traceback is slow, and no report shows one."""
        assert call.when != "collect"
        error = call.excinfo.value if call.excinfo else None
        # No answer makes a test raise these, and every student would lose its points.
        if error and type(error) in (NameError, ImportError, ModuleNotFoundError, pytest.FixtureLookupError):
            raise _authors_error(item.path, error)
        if call.when == "call" or (error and call.when == "setup"):
            record(item, error)
        if call.when == "teardown":
            self._judge.bench.undo_changes()
        return pytest.TestReport(
            item.nodeid, item.location, {}, "failed" if error else "passed", None, call.when
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        # Public checks go first: after hidden input, they would need a new process.
        self._judge.items = sorted(session.items, key=lambda item: not item.stash[CHECK][1].public)
        try:
            if self.error is None:
                self.made.append(self._use(self._judge))
        except BaseException as error:
            self.error = error
        return True


def _authors_error(path: Path, error: BaseException) -> UsageError:
    from grader.model.author_files import place_of, summary

    error = error.__cause__ or error
    if isinstance(error, pytest.FixtureLookupError):
        return UsageError(f"{path}: there is no fixture named {error.argname!r}.")
    return UsageError(f"{place_of(error, path.parent) or path}: {summary(error)}")


def with_judge(
    assignment: Assignment,
    launcher: Launcher,
    use: Callable[[Judge], Made],
    *,
    fuzz: bool = False,
    live: bool = False,
) -> Made:
    """Call `use` inside a pytest session. `live` is for code that runs in this very process."""
    tests = assignment.test_files
    root = Path(os.path.commonpath([assignment.folder, assignment.solutions or assignment.folder]))
    arguments = [
        *map(str, [assignment.folder / manifest.FILE_NAME, *tests]),
        *(f"--config-file={os.devnull}", f"--rootdir={root}", f"--confcutdir={root}", "--noconftest"),
        *("--import-mode=importlib", "--capture=no", f"--assert={'rewrite' if tests else 'plain'}"),
        *(f"-pno:{name}" for name in _UNUSED_PLUGINS),
        *(["--fuzz"] if fuzz else []),
    ]
    with closing(Watchdog(None if live else assignment.manifest.memory_mb)) as watchdog, _only_our_plugins():
        driver = _Driver(Judge(assignment, launcher, watchdog), use)
        status = pytest.main(arguments, plugins=[plugin, driver])
    if driver.error:
        raise driver.error
    if status == pytest.ExitCode.INTERRUPTED and not driver.made:
        raise KeyboardInterrupt
    if not driver.made:
        raise UsageError(f"pytest could not collect the checks of {assignment.folder}.")
    return driver.made[0]


@contextmanager
def _only_our_plugins() -> Iterator[None]:
    """Neither an installed plugin nor the user's pytest options may change a score."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        patch.delenv("PYTEST_PLUGINS", raising=False)
        yield
