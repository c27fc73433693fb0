"""The pytest items that an assignment's stored cases become, and what any item's outcome means."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from grader.errors import UsageError
from grader.grading.attempt import Attempt
from grader.grading.stored.assignment import Assignment
from grader.grading.verdicts.scoring import Check, Outcome
from grader.grading.verdicts.trial import Trial
from grader.model.assignment import ExerciseSpec

if TYPE_CHECKING:
    from grader.execution.handles import Line

CHECK = pytest.StashKey[tuple["Bench", Check]]()
_LONGEST_MESSAGE = 1500
# Lines that only name a function, and addresses, which would make two runs differ.
_PYTEST_NOISE = re.compile(r"\n \+ +(where|and) +<[^\n]*> = [\w.]+$| at 0x[0-9a-fA-F]+", re.M)


class CheckFailedError(AssertionError):
    pass


class Bench:
    """An assignment's checks, collected once, and the attempt that they are being run on."""

    def __init__(self, assignment: Assignment, current_attempt: Callable[[], Attempt]) -> None:
        self.assignment = assignment
        self.current_attempt = current_attempt
        self._lines: list[Line] = []
        # For authors alone: no result says why a hidden test failed.
        self.on_failure: Callable[[pytest.Item, BaseException], None] | None = None

    def admit(self, item: pytest.Item) -> None:
        """Make an author's own test one of the checks."""
        marker = item.get_closest_marker("exercise")
        name = marker.args[0] if marker and marker.args else None
        weight = marker.kwargs.get("weight", 1) if marker else 1
        if name not in self.assignment.exercises or not isinstance(weight, int | float) or weight < 0:
            raise UsageError(
                f"{item.path}, line {(item.location[1] or 0) + 1}: {item.name} needs "
                f'@pytest.mark.exercise("NAME"), with one of: {", ".join(self.assignment.exercises)}.'
            )
        docstring = (getattr(getattr(item, "obj", None), "__doc__", None) or "").strip()
        # A parameter's id could be a hidden value, so the title is the test's own.
        title = docstring.partition("\n")[0] or item.name.partition("[")[0].removeprefix("test_").replace(
            "_", " "
        )
        weight = 0 if item.get_closest_marker("fuzz") else weight
        item.stash[CHECK] = (
            self,
            Check(name, title.removesuffix("."), weight, public=item.path.parent == self.assignment.folder),
        )
        item.extra_keyword_matches.add(name)

    def share_strategies(self) -> None:
        """Let test files `import checks`, and make their @given tests the same for every student."""
        from hypothesis import Phase, settings

        from grader.grading.declared.drawing import steady_settings

        sys.modules["checks"] = self.assignment.declarations.module
        phases = [Phase.explicit, Phase.generate, *([] if self.assignment.solutions else [Phase.shrink])]
        settings.register_profile("numgrader", steady_settings(derandomize=True, phases=phases))
        settings.load_profile("numgrader")

    def line(self, check: Check) -> "Line":
        attempt = self.current_attempt()
        trial = attempt.trials[check.exercise]
        self._lines.append(
            attempt.line(trial.allowance if check.weight else trial.spare, public=check.public)
        )
        return self._lines[-1]

    def undo_changes(self) -> None:
        """After a test, put back its own arguments that the student's code changed."""
        while self._lines:
            self._lines.pop().undo_changes()


class StoredChecks(pytest.File):
    """The checks that `assignment.json` stands for."""

    def __init__(self, *, bench: Bench, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._bench = bench

    def collect(self) -> Iterator[pytest.Item]:
        for spec in self._bench.assignment.manifest.exercises:
            for label, title, weight, verdict in self._checks(spec):
                item = StoredCheck.from_parent(self, name=f"{spec.name}[{label}]", verdict=verdict)
                item.stash[CHECK] = (
                    self._bench,
                    Check(spec.name, title, weight, not self._bench.assignment.solutions),
                )
                yield item

    def _checks(self, spec: ExerciseSpec) -> Iterator[tuple[str, str, float, Callable[[Trial], bool]]]:
        for term in spec.terms:
            yield term.name, term.label, term.weight, partial(Trial.term_is_right, name=term.name)
        yield "answer", "whole answer", spec.weight, Trial.whole_is_right
        if spec.gradient:
            yield "gradient", "numerical gradient", spec.gradient.weight, Trial.gradient_is_right
        if self.config.getoption("fuzz"):
            yield "fuzz", "fresh inputs", 0, self._survives_fuzzing

    def _survives_fuzzing(self, trial: Trial) -> bool:
        from grader.grading.diagnosis.fuzzing import fuzz

        if trial.answered and (fault := fuzz(trial, self._bench.current_attempt().trials)):
            raise CheckFailedError(fault)
        return trial.answered is not None


class StoredCheck(pytest.Item):
    def __init__(self, *, verdict: Callable[[Trial], bool], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._verdict = verdict

    def runtest(self) -> None:
        bench, check = self.stash[CHECK]
        if not self._verdict(bench.current_attempt().trials[check.exercise]):
            raise CheckFailedError

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name


def record(item: pytest.Item, error: BaseException | None) -> None:
    """Note how a check went. Anything but a verdict from a stored check is a fault of ours, and is raised."""
    bench, check = item.stash[CHECK]
    if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
        return
    if error and isinstance(item, StoredCheck) and not isinstance(error, CheckFailedError):
        raise error
    if error and bench.on_failure:
        bench.on_failure(item, error)
    message = _describe(error) if error and check.public else None
    bench.current_attempt().outcomes[check.exercise].append(Outcome(check, error is None, message))


def _describe(error: BaseException) -> str | None:
    if isinstance(error, CheckFailedError):
        return str(error) or None
    problem = getattr(error, "problem", None)
    if problem and problem.place:
        text = f"{problem.message} ({problem.place}: {problem.place.text.strip()})"
    else:
        text = (
            str(error) if problem or isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
        )
    text = _PYTEST_NOISE.sub("", text)
    # Hypothesis adds the failing input as a note.
    return "\n".join([text[:_LONGEST_MESSAGE], *getattr(error, "__notes__", [])])[: 2 * _LONGEST_MESSAGE]
