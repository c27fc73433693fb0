"""The pytest plugin. pytest loads it in every project where numgrader is installed, so it imports little."""

from collections.abc import Callable, Generator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from grader.execution.handles import Line
    from grader.grading.items import Bench

# Whoever runs pytest says which folders are an assignment's.
FIND_BENCH = pytest.StashKey[Callable[[Path], "Bench | None"]]()
_LINE = pytest.StashKey[Callable[[], "Line"]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("numgrader").addoption("--fuzz", action="store_true", help="add checks on fresh inputs")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "exercise(name, weight=1): a test that earns points of that exercise")
    config.addinivalue_line("markers", "fuzz: an exercise's test that runs only with --fuzz, for no points")


@pytest.hookimpl(tryfirst=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    is_manifest = file_path.name == "assignment.json"
    if not (is_manifest or file_path.match("test_*.py")):
        return None
    bench = parent.config.stash[FIND_BENCH](file_path.parent)
    if bench and is_manifest:
        from grader.grading.items import StoredChecks

        return StoredChecks.from_parent(parent, path=file_path, bench=bench)
    if bench and file_path in bench.assignment.test_files:
        bench.share_strategies()
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    unwanted = []
    for item in items:
        bench = config.stash[FIND_BENCH](item.path.parent)
        if bench and item.path in bench.assignment.test_files:
            bench.admit(item)
            if item.get_closest_marker("fuzz") and not config.getoption("fuzz"):
                unwanted.append(item)
    items[:] = [item for item in items if item not in unwanted] if unwanted else items


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    if pyfuncitem.get_closest_marker("exercise") and pyfuncitem.config.stash[FIND_BENCH](
        pyfuncitem.path.parent
    ):
        from grader.grading.items import CHECK, CheckFailedError

        bench, check = pyfuncitem.stash.get(CHECK, (None, None))
        if bench and check and bench.current_attempt().trials[check.exercise].ended:
            raise CheckFailedError
    return (yield)


def pytest_runtest_setup(item: pytest.Item) -> None:
    @cache
    def line() -> "Line":
        from grader.grading.items import CHECK

        if CHECK not in item.stash:
            pytest.fail(
                "`student` serves an assignment's own tests. Authors: run `grader build`.", pytrace=False
            )
        bench, check = item.stash[CHECK]
        return bench.line(check)

    current: Callable[[], Line] = line
    item.config.stash[_LINE] = current


# Session scope, because Hypothesis refuses a fixture that it would not reset between examples.
@pytest.fixture(scope="session")
def student(pytestconfig: pytest.Config) -> Any:
    """The student's module. Its functions run in the student's process."""
    from grader.execution.handles import ModuleProxy

    return ModuleProxy(lambda: pytestconfig.stash[_LINE]())


@pytest.fixture(scope="module")
def reference(request: pytest.FixtureRequest) -> ModuleType:
    """The reference module, for hidden tests only."""
    bench = request.config.stash[FIND_BENCH](request.path.parent)
    if bench is None or request.path.parent != bench.assignment.solutions:
        raise LookupError("only tests in solutions/ can use `reference`")
    module = bench.assignment.hidden_module(bench.assignment.manifest.name)
    assert module
    return module
