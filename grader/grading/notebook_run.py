"""One run of one student's notebook: it stops at each question's place, and collects the answer there.

A process that has been sent anything hidden could repeat it in any text or picture. So each answer says
whether it is `clean`: collected before that, and fit to show to the student.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from grader.execution import code_guard
from grader.execution.connection import problem_of
from grader.execution.launchers import Launcher, write_files
from grader.execution.limits import Stopped, TimeBudget, Watchdog
from grader.execution.notebook_session import NotebookSession
from grader.grading.run import bounded
from grader.loading.places import Layout
from grader.model.author_files import forget_data_modules
from grader.model.notebook import NotebookSpec, QuestionSpec, RunRequest, Seeds
from grader.model.submission import Problem, Work
from grader.model.written import WrittenAnswer
from grader.questions import variable, written
from grader.questions.cell_environment import CellEnvironment
from grader.questions.cell_tests import CellTestRunner, Verdict
from grader.questions.student_names import NotebookConnection, StudentNames

_HURRY = 10  # once a test of a question has run out of time, its others get this many times less


class RunSettings(Struct, frozen=True, kw_only=True):
    """What a run needs beside the student's notebook and the questions."""

    spec: NotebookSpec
    stub: str = ""  # the script's, if the assignment has one
    launcher: Launcher
    watchdog: Watchdog
    packages: Sequence[str]
    seconds: float
    data: Mapping[str, bytes]  # the files of the student's process
    secrets: Mapping[str, bytes] = {}  # further files, which only tests can open
    seeds: Seeds = Seeds()
    data_is_hidden: bool = False
    live: bool = False  # the student's state is that of the kernel in which this runs
    everything: bool = False  # run the statements that seem not to be needed too
    recording: bool = False  # the notebook is the reference, whose tests may do anything
    figures: bool = True  # whether the code of written answers is run
    finds_strays: bool = False  # whether a written answer is looked for away from its question too
    builtins: Mapping[str, Any] = {}  # further ones for the tests


class Answer(Struct):
    """What one run found out about one question."""

    verdicts: list[Verdict] = []  # one for each test
    value: Any = None  # of a variable
    absent: Problem | None = None  # why the variable has none
    written: WrittenAnswer | None = None
    failure: Problem | None = None  # the first error in the cells between the place before and this one
    stopped: str = ""  # as in `Verdict`, if the notebook could not be run this far
    clean: bool = True
    clean_verdicts: int = 0  # how many of the first verdicts are clean

    @property
    def passes_tests(self) -> bool:
        return all(verdict.share == 1 for verdict in self.verdicts)


class NotebookRun:
    """`skip` holds the statements that earlier runs of this notebook had to abandon."""

    def __init__(
        self,
        settings: RunSettings,
        work: Work,
        layout: Layout,
        questions: Sequence[QuestionSpec],
        skip: dict[int, str],
    ) -> None:
        self._settings, self._work, self._layout = settings, work, layout
        self._written = {
            one.name: written.read_answer(layout, one, strays=settings.finds_strays)
            for one in questions
            if one.written
        }
        self._steps = {  # of each written answer's code
            name: written.steps_of(layout, answer)
            for name, answer in self._written.items()
            if settings.figures
        }
        self._questions = sorted(questions, key=self._end)
        self._exposed = settings.data_is_hidden
        self._position = -1
        live = settings.live
        self.session = NotebookSession(
            work,
            self._request(skip),
            settings.launcher,
            settings.watchdog,
            data=settings.data,
            seconds=settings.seconds,
        )
        connection = self._connection = NotebookConnection(self.session, settings.packages, live=live)
        names = self._names = StudentNames(
            connection, settings.data, settings.secrets, shared=settings.spec.shared_names, live=live
        )
        environment = CellEnvironment(connection, names, settings.spec.is_students_module, live=live)
        environment.builtins |= settings.builtins
        seed = settings.seeds.generators or 0
        self._tests = CellTestRunner(
            connection, names, environment, seed=seed, recording=settings.recording, live=live
        )

    def collect(self) -> dict[str, Answer]:
        if (
            not self._settings.live
        ):  # a test's helper may have kept `__main__`, or something of the last run's
            forget_data_modules([*self._settings.data, *self._settings.secrets])
        with closing(self.session), self._own_folder():
            try:
                return {question.name: self._answer(question) for question in self._questions}
            finally:
                self._connection.undo_changes()

    def _end(self, question: QuestionSpec) -> int:
        """How far the notebook must be run for it."""
        return max(
            [self._layout.places[question.name], *(at + 1 for at in self._steps.get(question.name, ()))]
        )

    def _needs_state(self, question: QuestionSpec) -> bool:
        return bool(question.tests or question.reads or self._steps.get(question.name))

    def _request(self, skip: dict[int, str]) -> RunRequest:
        settings, questions, steps = self._settings, self._questions, self._layout.steps
        tests = [test for question in questions for test in question.tests]
        wanted = {name for test in tests for name in (*test.reads, *test.imports)}
        tested = {question.name for question in questions if question.tests}
        return RunRequest(
            file=self._layout.file,
            steps=tuple(steps[: max(map(self._end, filter(self._needs_state, questions)), default=0)]),
            wanted=frozenset(wanted.union(*(question.reads for question in questions))),
            tested=frozenset(at for at, step in enumerate(steps) if step.test in tested),
            shown=frozenset().union(*self._steps.values()),
            seeds=settings.seeds,
            skip=skip,
            everything=settings.everything or settings.spec.every_statement,
            writes_files=any(name not in settings.data for test in tests for name in test.files),
        )

    def _answer(self, question: QuestionSpec) -> Answer:
        answer, session = Answer(written=self._written.get(question.name)), self.session
        if not self._needs_state(question):
            return answer
        end = self._end(question)
        try:
            if end > self._position:
                session.advance(end, show=not self._exposed)
                self._names.forget_copies()
                self._position = end
        except Stopped as stopped:
            answer.stopped = stopped.status
            answer.failure = answer.absent = Problem(
                f"The notebook could not be run this far. {stopped.message}"
            )
            answer.verdicts = [Verdict(share=0) for _ in question.tests]
            return answer
        answer.clean = not self._exposed
        own_steps = filter(self._layout.is_own, range(self._layout.start_of(question.name), end))
        answer.failure = next(
            (bounded(session.failures[at]) for at in own_steps if at in session.failures), None
        )
        if question.variable:
            self._read_variable(question.name, answer)
        elif question.written and not question.notebook:  # a script's, which is a text
            self._read_variable(question.name, answer)
            answer.written = written.from_variable(
                question.name, answer.value, answer.absent and answer.failure, self._work, self._settings.stub
            )
        elif answer.written:
            steps = self._steps.get(question.name, ())
            answer.written = written.with_output(answer.written, steps, session.shown, session.failures)
        self._run_tests(question, answer)
        return answer

    def _run_tests(self, question: QuestionSpec, answer: Answer) -> None:
        seconds = self._settings.seconds
        for test in question.tests:
            verdict = self._tests.run(test, TimeBudget(seconds))
            self._exposed |= test.hidden and self._connection.has_told
            answer.verdicts.append(verdict)
            answer.clean_verdicts += not self._exposed
            if verdict.stopped:
                seconds = self._settings.seconds / _HURRY

    def _read_variable(self, name: str, answer: Answer) -> None:
        self._connection.begin_test(TimeBudget(self._settings.seconds), ())
        try:
            answer.value = variable.as_plain_data(self._connection.ask("summary", name))
        except Stopped as stopped:
            answer.stopped, answer.absent = stopped.status, Problem(stopped.message)
        except Exception as error:
            answer.absent = bounded(problem_of(error) or Problem(f"{name} could not be read."))

    @contextmanager
    def _own_folder(self) -> Iterator[None]:
        """What a test writes by a relative path must not reach the course, or the next student."""
        settings = self._settings
        if settings.live or not any(test.opens_files for one in self._questions for test in one.tests):
            yield
            return
        with tempfile.TemporaryDirectory(prefix="numgrader-tests-", ignore_cleanup_errors=True) as folder:
            files = {**settings.secrets, **settings.data}
            write_files(Path(folder), files)
            code_guard.trust(Path(folder, name) for name in files)
            with chdir(folder):
                yield
