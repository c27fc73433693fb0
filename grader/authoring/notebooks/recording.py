"""Runs the reference, to learn what the tests and variables expect and whether each test passes.

It runs in the sandbox where there is one, so that what `build` says will hold in `grade`.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, closing, contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from grader.errors import UsageError
from grader.execution.code_guard import CodeGuard
from grader.execution.launchers import Launcher, SubprocessLauncher
from grader.execution.limits import Watchdog
from grader.grading.notebook_run import Answer, NotebookRun, RunSettings
from grader.loading.places import Layout
from grader.model.author_files import importing_from
from grader.model.course import Folders
from grader.model.declarations import Variable
from grader.model.notebook import CellTest, NotebookSpec, QuestionSpec, Seeds, VariableSpec
from grader.model.submission import Problem, Work
from grader.questions import variable
from grader.questions.cell_tests import Verdict, as_printed, prints_alike
from grader.values.outline import outline_of
from grader.values.tolerance import narrowing
from grader.values.tree import to_wire

_LEAST_SECONDS = 120  # for each statement, so that a slow reference is measured and not stopped


@contextmanager
def grading_launcher(folders: Folders, packages: Sequence[str], memory_mb: int) -> Iterator[Launcher]:
    with ExitStack() as stack:
        launcher: Launcher | None = None
        if sys.platform == "linux":
            from grader.execution.sandbox.launcher import Sandbox

            with suppress(UsageError):
                private = [folders.public, folders.hidden]
                sandbox = Sandbox(packages=packages, given="", memory_mb=memory_mb, private=private)
                stack.enter_context(closing(sandbox)).prove()
                launcher = sandbox
        yield launcher or stack.enter_context(closing(SubprocessLauncher(packages)))


class Recorder:
    """Puts questions to the reference."""

    def __init__(self, folders: Folders, setting: RunSettings) -> None:
        self._folders, self.setting = folders, setting
        self.slowest = 0.0  # the time of the slowest statement so far

    def ask(
        self, work: Work, layout: Layout, questions: Sequence[QuestionSpec], **changes: Any
    ) -> dict[str, Answer]:
        folders = self._folders
        with (
            chdir(folders.public),
            importing_from(folders.public),
            importing_from(folders.hidden),
            CodeGuard(),
        ):
            run = NotebookRun(replace(self.setting, **changes), work, layout, questions, {})
            answers = run.collect()
        self.slowest = max(self.slowest, run.session.slowest)
        return answers


@contextmanager
def recorder(
    folders: Folders, spec: NotebookSpec, packages: Sequence[str], memory_mb: int, data: Mapping[str, bytes]
) -> Iterator[Recorder]:
    with grading_launcher(folders, packages, memory_mb) as launcher, closing(Watchdog(memory_mb)) as watchdog:
        yield Recorder(
            folders,
            RunSettings(
                spec=spec,
                launcher=launcher,
                watchdog=watchdog,
                packages=packages,
                seconds=max(spec.seconds, _LEAST_SECONDS),
                data=data,
                seeds=Seeds(),
                recording=True,
            ),
        )


def why_it_fails(test: CellTest, verdict: Verdict, answer: Answer) -> str:
    """Why the reference does not pass a test, or "" if it does."""
    if verdict.share < 1:
        problem = verdict.error if verdict.stopped else answer.failure
        cause = [verdict.message, _worded(problem)] if problem else [verdict.message]
        return "\n".join(filter(None, cause))
    if test.printed is None or _is_acceptable(verdict.printed, test.printed):
        return ""
    saved, now = (as_printed(text) or "nothing" for text in (test.printed, verdict.printed))
    return f"Its saved output is {saved[:300]}, but it now gives {now[:300]}."


def _worded(problem: Problem) -> str:
    return f"{problem.message} ({problem.place})" if problem.place else problem.message


def _is_acceptable(printed: str, saved: str) -> bool:
    """Jupyter wraps long values where `repr` does not, and outputs may have been cleared."""
    if not saved.strip():
        return as_printed(printed) != "False"

    def bare(text: str) -> str:
        return as_printed(text).replace("<class '", "").replace("'>", "").replace("\n", " ").replace(" ", "")

    return prints_alike(bare(printed), bare(saved))


def recorded(test: CellTest, verdict: Verdict, *, partial: bool) -> CellTest:
    """The test, with what it did to the reference. `partial` says if its format knows partial credit."""
    passes = verdict.share == 1 and (test.printed is None or _is_acceptable(verdict.printed, test.printed))
    return replace(
        test,
        printed=verdict.printed if passes and test.printed is not None else test.printed,
        operations=tuple(sorted(verdict.operations)),
        warns=verdict.warned,
        # A number that is not the cell's points is a value that the author looked at, and no score.
        partial=partial and test.points > 0 and verdict.number in (None, test.points),
    )


def variable_specs(
    declared: Variable, public: Answer, hidden: Answer, place: str
) -> tuple[VariableSpec, VariableSpec]:
    """How a variable is checked and how it is graded, from its values with the public and the hidden data."""
    for answer in (public, hidden):
        if answer.absent:
            raise UsageError(
                f"{place}: the reference gives {declared.name} no value. "
                f"{_worded(answer.failure or answer.absent)}"
            )
    value = hidden.value
    if declared.choices:
        value = variable.as_choices(value, declared.choices)
        if not value or not value <= variable.as_choices(declared.choices):
            raise UsageError(f"{place}: the reference's {declared.name} is not among its choices.")
    wire = to_wire([value], lambda _: 0)
    if outline_of(wire).foreign:
        raise UsageError(
            f"{place}: {declared.name} is {variable.form_of(value)}, which cannot be compared. "
            "Ask for a number, array or table that is worked out from it."
        )
    taken_off = narrowing(outline_of(wire), wire.vector())
    shown = VariableSpec(
        form="" if declared.choices else variable.form_of(public.value), choices=declared.choices
    )
    graded = replace(
        shown,
        form="" if declared.choices else variable.form_of(value),
        expected=variable.stored(value),
        rtol=declared.rtol,
        atol=declared.atol,
        narrowing=taken_off.tobytes() if declared.is_rtol_default and taken_off.any() else b"",
        ordered=declared.ordered,
    )
    return shown, graded
