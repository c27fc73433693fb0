"""One run of one student's notebook: it stops at each question's place, and collects the answer there.

A process that has been sent anything hidden could repeat it in any text or picture. So each answer says
whether it is `clean`: collected before that, and fit to show to the student.
"""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from grader.execution.launchers import Launcher, write_files
from grader.execution.limits import Stopped, TimeBudget, Watchdog
from grader.execution.notebook_session import NotebookSession
from grader.execution.proxies import NotebookConnection
from grader.grading.run import bounded
from grader.loading.places import Layout
from grader.model.notebook import CellTest, NotebookSpec, QuestionSpec, RunRequest, Seeds
from grader.model.submission import Problem, Work
from grader.model.written import WrittenAnswer
from grader.questions import written
from grader.questions.cell_tests import TestRunner, Verdict
from grader.questions.student_names import StudentNames

_HURRY = 10  # once a test of a question has run out of time, its others get this many times less


class Setting(Struct, frozen=True, kw_only=True):
    """What a run needs beside the student's notebook and the questions."""

    spec: NotebookSpec
    launcher: Launcher
    watchdog: Watchdog
    packages: Sequence[str]
    seconds: float
    data: Mapping[str, bytes]  # the files of the student's process
    secrets: Mapping[str, bytes] = {}  # further files, which only tests can open
    seeds: Seeds = Seeds()
    data_is_hidden: bool = False
    live: bool = False  # the student's state is that of the kernel in which this runs
    everything: bool = False
    recording: bool = False  # the notebook is the reference, whose tests may do anything
    figures: bool = True  # whether the code of written answers is run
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


class NotebookRun:
    """`skip` holds the statements that earlier runs of this notebook had to abandon."""

    def __init__(
        self,
        setting: Setting,
        work: Work,
        file: str,
        layout: Layout,
        questions: Sequence[QuestionSpec],
        skip: dict[int, str],
    ) -> None:
        self._setting, self._layout = setting, layout
        self._questions = sorted(questions, key=lambda question: layout.places[question.name])
        self._written = {one.name: written.read_answer(layout, one) for one in questions if one.written}
        self._steps = {
            name: written.steps_of(layout, answer) if setting.figures else []
            for name, answer in self._written.items()
        }
        tests = [test for question in questions for test in question.tests]
        wanted = {name for test in tests for name in (*test.reads, *test.imports)}
        wanted |= {name for question in questions for name in question.reads}
        tested = {question.name for question in questions if question.tests}
        asked = [one for one in questions if one.tests or one.reads or self._steps.get(one.name)]
        last = max((self._end(question) for question in asked), default=0)
        opening = RunRequest(
            file=file,
            steps=tuple(layout.steps[:last]),
            wanted=frozenset(wanted),
            tested=frozenset(at for at, step in enumerate(layout.steps) if step.test in tested),
            shown=frozenset(at for steps in self._steps.values() for at in steps),
            seeds=setting.seeds,
            skip=skip,
            everything=setting.everything or setting.spec.every_statement,
            writes_files=any(name not in setting.data for test in tests for name in test.files),
        )
        self._asked = {question.name for question in asked}
        self.session = NotebookSession(
            work, opening, setting.launcher, setting.watchdog, data=setting.data, seconds=setting.seconds
        )
        self._connection = NotebookConnection(
            self.session, setting.packages, setting.data, setting.spec.students_modules, live=setting.live
        )
        self._names = StudentNames(
            self._connection,
            {**setting.secrets, **setting.data},
            shared=setting.spec.shared_names,
            live=setting.live,
        )
        self._runner = TestRunner(self._connection, self._names, setting.seeds, live=setting.live)
        self._runner.recording = setting.recording
        self._runner.builtins |= setting.builtins
        self._exposed = setting.data_is_hidden
        self._position = -1

    def _end(self, question: QuestionSpec) -> int:
        return max(
            [self._layout.places[question.name], *(at + 1 for at in self._steps.get(question.name, ()))]
        )

    def collect(self) -> dict[str, Answer]:
        with closing(self.session), self._own_folder():
            return {question.name: self._answer(question) for question in self._questions}

    def _answer(self, question: QuestionSpec) -> Answer:
        answer, session = Answer(written=self._written.get(question.name)), self.session
        if question.name not in self._asked:
            return answer
        end = self._end(question)
        try:
            if end > self._position:
                session.advance(end, show=not self._exposed)
                self._names.moved()
                self._position = end
        except Stopped as stopped:
            answer.stopped, answer.failure = (
                stopped.status,
                Problem(f"The notebook could not be run this far. {stopped.message}"),
            )
            answer.verdicts = [Verdict(share=0) for _ in question.tests]
            answer.absent = answer.failure
            return answer
        answer.clean = not self._exposed
        start = self._layout.start_of(question.name)
        own = (
            problem
            for at, problem in sorted(session.failures.items())
            if start <= at < end and self._layout.is_own(at)
        )
        answer.failure = next(map(bounded, own), None)
        if question.written and question.reads and not self._layout.released:  # a script's, which is a text
            self._read_variable(question.name, answer)
            answer.written = written.from_variable(answer.value, answer.absent and answer.failure)
        elif answer.written:
            answer.written = written.with_output(
                answer.written, self._steps[question.name], session.shown, session.failures
            )
        if question.variable:
            self._read_variable(question.name, answer)
        seconds = self._setting.seconds
        for test in question.tests:
            verdict = self._run_test(test, seconds)
            answer.verdicts.append(verdict)
            answer.clean_verdicts += not self._exposed
            seconds = self._setting.seconds / _HURRY if verdict.stopped else seconds
        return answer

    def _run_test(self, test: CellTest, seconds: float) -> Verdict:
        verdict = self._runner.run(test, TimeBudget(seconds))
        self._exposed |= test.hidden and self._connection.has_told
        return verdict

    def _read_variable(self, name: str, answer: Answer) -> None:
        self._connection.begin_test(TimeBudget(self._setting.seconds), ())
        try:
            answer.value = self._connection.summary(name)
        except Stopped as stopped:
            answer.stopped, answer.absent = stopped.status, Problem(stopped.message)
        except Exception as error:
            answer.absent = bounded(vars(error).get("problem") or Problem(f"{name} could not be read."))

    @contextmanager
    def _own_folder(self) -> Iterator[None]:
        """What a test writes by a relative path must not reach the course, or the next student."""
        setting = self._setting
        if setting.live or not any(
            test.opens_files for question in self._questions for test in question.tests
        ):
            yield
            return
        with ExitStack() as stack:
            folder = tempfile.mkdtemp(prefix="numgrader-tests-")
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            write_files(Path(folder), {**setting.secrets, **setting.data})
            stack.enter_context(chdir(folder))
            yield
