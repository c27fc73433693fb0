"""Runs the reference, to learn what the tests and variables expect and whether each test passes.

It runs in the sandbox where there is one, so that what `build` says will hold in `grade`.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.authoring.notebooks.questions import NotebookQuestions
from grader.errors import UsageError
from grader.execution.code_guard import CodeGuard
from grader.execution.launchers import Launcher, SubprocessLauncher
from grader.grading.notebook_results import AskedQuestion
from grader.grading.notebook_run import Answer, NotebookRun, RunSettings
from grader.loading.places import Layout
from grader.model.course import Folders
from grader.model.declarations import Variable
from grader.model.notebook import CellTest, QuestionSpec, VariableSpec
from grader.model.submission import Problem, Work
from grader.questions import variable
from grader.questions.cell_tests import Verdict, as_printed, prints_alike
from grader.values.outline import outline_of
from grader.values.tolerance import ATOL, narrowing
from grader.values.tree import to_wire

_LONGEST_SHOWN = 300


@contextmanager
def grading_launcher(folders: Folders, packages: Sequence[str], memory_mb: int) -> Iterator[Launcher]:
    """The sandbox, or a plain subprocess on a machine that has none."""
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
    """Puts questions to one notebook of the reference. `replaced` are the hidden versions of data files."""

    def __init__(
        self, settings: RunSettings, replaced: Mapping[str, bytes], work: Work, layout: Layout
    ) -> None:
        self._settings, self._replaced, self._work, self._layout = settings, replaced, work, layout
        self.every_statement = False  # whether it has needed statements that seem not to matter
        self.slowest = 0.0  # the time of the slowest statement so far

    def ask(
        self, questions: Sequence[QuestionSpec], *, hidden_data: bool = True, **changes: Any
    ) -> dict[str, AskedQuestion]:
        """One run, with these changes to its settings."""
        data = {**self._settings.data, **(self._replaced if hidden_data else {})}
        settings = replace(self._settings, data=data, **{"everything": self.every_statement, **changes})
        with CodeGuard():
            run = NotebookRun(settings, self._work, self._layout, questions, {})
            answers = run.collect()
        self.slowest = max(self.slowest, run.session.slowest)
        return {one.name: AskedQuestion(one, answers[one.name]) for one in questions}

    def strictest(self, notebook: NotebookQuestions) -> tuple[dict[str, AskedQuestion], list[str]]:
        """The hidden questions, each in the strictest form that the reference passes.

        With them come the names of those whose tests need the student's copy of the given functions.
        """
        questions = notebook.with_tests(public=False)
        best = self.ask(questions)

        def mended_by(others: Sequence[QuestionSpec], **options: Any) -> list[str]:
            if not any(map(_failures, best.values())):
                return []
            again = self.ask(others, **options)
            better = {name: one for name, one in again.items() if _failures(one) < _failures(best[name])}
            best.update(better)
            return list(better)

        self.every_statement = bool(mended_by(questions, everything=True))
        if self._replaced:
            mended_by([replace(one, public_data=True) for one in questions], hidden_data=False)
        failing = [name for name, one in best.items() if _failures(one)]
        borrowing = notebook.with_tests(public=False, students_functions=failing) if failing else questions
        return best, mended_by(borrowing) if borrowing != questions else []

    def confirm(self, variables: Sequence[QuestionSpec]) -> None:
        """If a variable has another value when statements are left out, none may be."""
        self.every_statement = self.every_statement or not all(
            one.is_right for one in self.ask(variables).values()
        )


def _failures(asked: AskedQuestion) -> int:
    return sum(not _passes(test, verdict) for test, verdict in asked.tests)


def _passes(test: CellTest, verdict: Verdict) -> bool:
    """Jupyter wraps long values where `repr` does not, and the saved output may have been cleared."""
    if verdict.share < 1 or test.printed is None:
        return verdict.share == 1
    if not test.printed.strip():
        return as_printed(verdict.printed) != "False"
    return prints_alike(_bare(verdict.printed), _bare(test.printed))


def _bare(text: str) -> str:
    """Without white space, and with a class as IPython shows it."""
    return "".join(as_printed(text).replace("<class '", "").replace("'>", "").split())


def why_it_fails(test: CellTest, verdict: Verdict, answer: Answer) -> str:
    """Why the reference does not pass a test, or "" if it does."""
    if verdict.share < 1:
        problem = verdict.error if verdict.stopped else answer.failure
        if problem is None:
            return verdict.message
        # The test's own message may end in the very same error, without its place.
        return f"{verdict.message.removesuffix(problem.message).rstrip()}\n{_worded(problem)}".lstrip("\n")
    if _passes(test, verdict):
        return ""
    saved, now = (
        as_printed(text)[:_LONGEST_SHOWN] or "nothing" for text in (test.printed or "", verdict.printed)
    )
    return f"Its saved output is {saved}, but it now gives {now}."


def _worded(problem: Problem) -> str:
    return f"{problem.message} ({problem.place})" if problem.place else problem.message


def recorded(question: QuestionSpec, asked: AskedQuestion, *, partial: bool) -> QuestionSpec:
    """The question, with what its tests did to the reference. `partial` allows partial credit."""
    verdicts = {test.title: verdict for test, verdict in asked.tests}
    tests = []
    for test in question.tests:
        verdict = verdicts[test.title]
        changes = {
            "printed": verdict.printed
            if test.printed is not None and _passes(test, verdict)
            else test.printed,
            "operations": tuple(sorted(verdict.operations)),
            "warns": verdict.warned,
            # A number that is not the cell's points is a value that the author looked at, and no score.
            "partial": partial and test.points > 0 and verdict.number in (None, test.points),
        }
        tests.append(replace(test, **changes))
    return replace(question, tests=tuple(tests))


def variable_specs(
    declared: Variable, public: Answer, hidden: Answer, place: str
) -> tuple[VariableSpec, VariableSpec]:
    """How a variable is checked and how it is graded, from its values with the public and the hidden data."""
    name, choices, value = declared.name, declared.choices, hidden.value
    for answer in (public, hidden):
        if answer.absent:
            raise UsageError(
                f"{place}: the reference gives {name} no value. {_worded(answer.failure or answer.absent)}"
            )
    if choices:
        value = variable.as_choices(value, choices)
        if not value or not value <= variable.as_choices(choices):
            raise UsageError(f"{place}: the reference's {name} is not among its choices.")
    wire = to_wire([value], lambda _: 0)
    if outline_of(wire).foreign:
        raise UsageError(
            f"{place}: {name} is {variable.form_of(value)}, which cannot be compared. "
            "Ask for a number, array or table that is worked out from it."
        )
    largest = np.nanmax(np.abs(wire.vector()), initial=0)
    if 0 < largest <= declared.atol == ATOL:
        raise UsageError(
            f"{place}: no number in {name} is larger than {largest:.1g}, so an answer of 0 would pass. "
            "Give atol=0, or an atol of your own if it does stand for 0."
        )
    taken_off = narrowing(outline_of(wire), wire.vector())
    graded = VariableSpec(
        form="" if choices else variable.form_of(value),
        choices=choices,
        expected=variable.stored(value),
        rtol=declared.rtol,
        atol=declared.atol,
        narrowing=taken_off.tobytes() if declared.is_rtol_default and taken_off.any() else b"",
        ordered=declared.ordered,
    )
    return VariableSpec(form="" if choices else variable.form_of(public.value), choices=choices), graded
