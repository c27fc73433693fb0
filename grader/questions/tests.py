"""The question that an author's own pytest tests ask.

They run in the grader, and call the student's process.
"""

import os
import random
import re
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import redirect_stdout, suppress
from copy import deepcopy
from types import ModuleType
from typing import Any

import numpy as np
import pytest
from msgspec.structs import replace

from grader.errors import UsageError
from grader.execution.connection import Connection, problem_of
from grader.execution.remote_session import Exposure
from grader.grading.assignment import Assignment
from grader.grading.run import SubmissionRun, bounded
from grader.model.names import resolve
from grader.model.question import Check, Outcome, Stage
from grader.model.result import ExerciseResult, Finding
from grader.model.submission import Problem

_LONGEST_MESSAGE = 1500
# Lines that only name a function, and addresses, which would make two runs differ.
_PYTEST_NOISE = re.compile(r"\n \+ +(where|and) +<[^\n]*> = [\w.]+$| at 0x[0-9a-fA-F]+", re.M)


class TestSuite:
    """An assignment's tests, which pytest collects once for all students."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.checks: dict[pytest.Item, Check] = {}
        self.current: TestsQuestion | None = None  # that of the student who is being graded
        # For authors alone: no result says why a hidden test failed.
        self.on_failure: Callable[[pytest.Item, BaseException], None] | None = None
        self._snapshot: _Snapshot | None = None

    def share_strategies(self) -> None:
        """Let test files `import checks`, and make their @given tests the same for every student."""
        from hypothesis import Phase, settings

        from grader.grading.draws import steady_settings

        sys.modules["checks"] = self.assignment.declarations.module
        phases = [Phase.explicit, Phase.generate, *([] if self.assignment.solutions else [Phase.shrink])]
        settings.register_profile("numgrader", steady_settings(derandomize=True, phases=phases))
        settings.load_profile("numgrader")

    def add(self, item: pytest.Item) -> None:
        marker, names = item.get_closest_marker("exercise"), self.assignment.specs
        name = resolve(marker.args[0], names) if marker and marker.args else None
        weight = marker.kwargs.get("weight", 1) if marker else 1
        if name not in names or not isinstance(weight, int | float) or weight < 0:
            raise UsageError(
                f"{item.path}, line {(item.location[1] or 0) + 1}: {item.name} needs "
                f'@pytest.mark.exercise("NAME"), with one of: {", ".join(names)}.'
            )
        # A parameter's id could be a hidden value, so the title is the test's own.
        docstring = (getattr(getattr(item, "obj", None), "__doc__", None) or "").strip()
        title = docstring.partition("\n")[0] or item.name.partition("[")[0].removeprefix("test_").replace(
            "_", " "
        )
        if item.get_closest_marker("fuzz") or item.get_closest_marker("practice"):
            weight = 0
        self.checks[item] = Check(
            name, title.removesuffix("."), weight, item.path.parent == self.assignment.folder
        )
        item.extra_keyword_matches.add(name)

    def question(self, run: SubmissionRun, exercises: Collection[str]) -> "TestsQuestion":
        """The tests of these exercises, as they were before any student."""
        self._snapshot = self._snapshot or _Snapshot(list(self.checks))
        self._snapshot.restore()
        self.current = TestsQuestion(
            self, run, [item for item, one in self.checks.items() if one.exercise in exercises]
        )
        return self.current


class TestsQuestion:
    """How the tests went for one student."""

    def __init__(self, suite: TestSuite, run: SubmissionRun, items: Sequence[pytest.Item]) -> None:
        self._suite, self.run, self._items = suite, run, items
        self._outcomes: dict[pytest.Item, Outcome] = {}
        self._errors: dict[str, Problem] = {}  # by exercise, the first exception in a public test
        self._connections: dict[pytest.Item, Connection] = {}

    def collect(self, stage: Stage) -> None:
        """Have pytest run this stage's tests. Its plugin reports each back through `record`."""
        items = [item for item in self._items if self._stage_of(item) is stage]
        if items and stage is Stage.HIDDEN and self.run.session.is_disturbed:
            self.run.session.close()
        # After the last test everything is torn down, so no fixture carries over to the next student.
        with open(os.devnull, "w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):  # noqa: PTH123
            for item, following in zip(items, [*items[1:], None], strict=False):
                item.ihook.pytest_runtest_protocol(item=item, nextitem=following)

    def outcomes(self) -> list[Outcome]:
        return [self._outcomes[item] for item in self._items if item in self._outcomes]

    def explain(self, result: ExerciseResult) -> ExerciseResult:
        if result.diagnosis or result.status != "failed":
            return result
        error = self._errors.get(result.name)
        if error and error.exception == "NotImplementedError" and not result.score:
            return replace(
                result, status="missing", error=Problem("You have not written this yet.", error.place)
            )
        failed = (
            one.check for one in self.outcomes() if one.check.exercise == result.name and not one.passed
        )
        titles = dict.fromkeys(check.title for check in failed if check.weight)
        findings = tuple(
            Finding(None, f'It fails the check "{title}".', f"fails: {title}") for title in titles
        )
        # A missing package is no plain failure: staff must hear of it.
        return replace(result, diagnosis=findings, error=error if error and error.missing_module else None)

    def connection(self, item: pytest.Item) -> Connection:
        """How this test reaches the student's code."""
        if item not in self._connections:
            check = self._suite.checks[item]
            budget = self.run.exercises[check.exercise].budgets[self._stage_of(item)]
            self._connections[item] = self.run.connection(
                budget, Exposure.SHOWN if check.public else Exposure.HIDDEN, console=True
            )
        return self._connections[item]

    def record(self, item: pytest.Item, error: BaseException | None) -> Outcome:
        """Note how a test, or one of its subtests, went. The first failure stands."""
        check = self._suite.checks[item]
        if error and self._suite.on_failure:
            self._suite.on_failure(item, error)
        if (problem := problem_of(error)) and check.public:
            self._errors.setdefault(check.exercise, bounded(problem))
        if item not in self._outcomes or self._outcomes[item].passed:
            self._outcomes[item] = Outcome(
                check, error is None, _describe(error) if error and check.public else None
            )
        return self._outcomes[item]

    def finish(self, item: pytest.Item) -> None:
        """After a test, put back its own arguments that the student's code changed."""
        if connection := self._connections.pop(item, None):
            connection.undo_changes()

    def _stage_of(self, item: pytest.Item) -> Stage:
        check = self._suite.checks[item]
        return Stage.ADVICE if not check.weight else Stage.PUBLIC if check.public else Stage.HIDDEN


class _Snapshot:
    """The data of the tests' modules and classes, such as a random generator, and their parameters.

    What one student's run changed in them must not reach the next.
    """

    def __init__(self, items: Sequence[pytest.Item]) -> None:
        tests = [item for item in items if isinstance(item, pytest.Function)]
        plugins = tests[0].config.pluginmanager.get_plugins() if tests else ()
        conftests = [one for one in plugins if str(getattr(one, "__file__", "")).endswith("conftest.py")]
        owners = {
            sys.modules.get("checks"),
            *conftests,
            *(test.module for test in tests),
            *(test.cls for test in tests),
        }
        self._owners: list[Any] = [
            *filter(None, owners),
            *(test.callspec.params for test in tests if hasattr(test, "callspec")),
        ]
        self._values = deepcopy(
            [_data_in(owner if isinstance(owner, dict) else vars(owner)) for owner in self._owners]
        )
        # pytest keeps the instance of a plain class on which it first ran a method.
        self._instances = [
            (test.instance, dict(vars(test.instance))) for test in tests if hasattr(test.instance, "__dict__")
        ]

    def restore(self) -> None:
        for owner, values in zip(self._owners, deepcopy(self._values), strict=True):
            for name, value in values.items():
                owner.__setitem__(name, value) if isinstance(owner, dict) else setattr(owner, name, value)
        for instance, attributes in self._instances:
            instance.__dict__ = dict(attributes)
        random.seed(0)
        np.random.seed(0)


def _data_in(names: dict[str, Any]) -> dict[str, Any]:
    from hypothesis.strategies import SearchStrategy

    data = {}
    for name, value in names.items():
        is_code = (
            callable(value) or hasattr(value, "__get__") or isinstance(value, ModuleType | SearchStrategy)
        )
        if not (is_code or name.startswith(("__", "@", "pytest"))):
            with suppress(Exception):  # what cannot be copied, such as an open file, stays shared
                deepcopy(value)
                data[name] = value
    return data


def _describe(error: BaseException) -> str | None:
    problem = problem_of(error)
    if problem and problem.place:
        text = f"{problem.message} ({problem.place}: {problem.place.text.strip()})"
    elif problem:
        text = problem.message
    elif isinstance(error, AssertionError | pytest.fail.Exception):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error}"
    # Hypothesis adds the failing input as a note.
    lines = [_PYTEST_NOISE.sub("", text)[:_LONGEST_MESSAGE], *getattr(error, "__notes__", [])]
    return "\n".join(lines)[: 2 * _LONGEST_MESSAGE] or None
