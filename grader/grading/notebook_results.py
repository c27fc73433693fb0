"""Scores and words the answers to a notebook's questions. Nothing here runs a student's code.

In `grade` a question may have two answers. The one to the hidden tests gives the score, and a clean one
gives all the words that the student sees.
"""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from grader.grading.notebook_run import Answer
from grader.model.names import listed
from grader.model.notebook import CellTest, QuestionSpec
from grader.model.result import CheckResult, Counterexample, ExerciseResult, Finding, Status
from grader.model.submission import Problem
from grader.questions import variable
from grader.questions.cell_tests import Verdict
from grader.reports.text import points as worded_points

_LONGEST_FOR_STAFF = 2000  # characters about one hidden test
_NOT_WRITTEN = "You have not written this yet."
_FROM_THE_DATA = " It must be worked out from the data, which is not the same when it is graded."


class AskedQuestion(Struct, frozen=True):
    """A question, as it was put in one run, and the answer there."""

    question: QuestionSpec
    answer: Answer

    @property
    def tests(self) -> list[tuple[CellTest, Verdict]]:
        return list(zip(self.question.tests, self.answer.verdicts, strict=True))

    @property
    def fault(self) -> variable.Difference | None:
        """What is wrong with a variable that has a value."""
        spec = self.question.variable
        assert spec
        compare = variable.difference if spec.expected else variable.wrong_form
        return compare(self.question.name, spec, self.answer.value)

    @property
    def is_right(self) -> bool:
        return not (self.answer.absent or self.fault) if self.question.variable else self.answer.passes_tests

    @property
    def earned(self) -> float:
        """The points of its tests. A variable earns 1 or 0."""
        if self.question.variable:
            return self.is_right
        return sum(test.points * verdict.share for test, verdict in self.tests)

    @property
    def needs_clean_run(self) -> bool:
        """Whether something that the student should see came after a hidden test."""
        answer = self.answer
        if any(verdict.stopped for verdict in answer.verdicts):  # that message is the grader's own
            return False
        if answer.written and (answer.written.code or self.question.reads) and not answer.clean:
            return True
        unexplained = (
            verdict.share < 1 and test.has_public_part and (test.hidden or at >= answer.clean_verdicts)
            for at, (test, verdict) in enumerate(self.tests)
        )
        return not self.is_right and (not answer.clean or any(unexplained))


class QuestionScorer(Struct, frozen=True, kw_only=True):
    """Makes the result of one question from `scored`, in the words of `shown`."""

    scored: AskedQuestion
    shown: AskedQuestion
    public: QuestionSpec
    points: float
    is_graded: bool  # false in `check`
    has_hidden_data: bool
    is_untouched: bool  # whether its answer cells are as they were released
    abandoned: Collection[str]  # the messages on the statements that had to be

    def result(self) -> ExerciseResult:
        question = self.scored.question
        if question.variable:
            return self._of_variable()
        if question.written:
            written = self.shown.answer.written
            result = ExerciseResult(question.name, "unmarked", 0, self.points, self._checks(), answer=written)
            if question.notebook or self.is_graded or not (written and (written.blank or written.code)):
                return result
            return replace(result, advice=(f'Write your answer as {question.name} = """your text""".',))
        return self._of_tests()

    @property
    def _failure(self) -> Problem | None:
        """The error in the answer's own cells, if it may be shown."""
        return self.shown.answer.failure if self.shown.answer.clean else None

    @property
    def _shown_tests(self) -> list[tuple[CellTest, Verdict]]:
        return self.shown.tests[: self.shown.answer.clean_verdicts]

    @property
    def _is_forfeit(self) -> bool:
        return self.scored.question.all_or_nothing and not self.scored.is_right

    def _of_tests(self) -> ExerciseResult:
        question, answer, checks = self.scored.question, self.scored.answer, self._checks()
        worth = self.points if self.is_graded else round(sum(test.points for test in question.tests), 5)
        score = 0 if self._is_forfeit else self.scored.earned
        if self.scored.is_right or (worth and score >= worth - 1e-9):
            advice = [f"{self._its_points} come from hidden tests."] if self.points and not worth else []
            return ExerciseResult(question.name, "passed", worth, worth, checks, advice=tuple(advice))
        score = max(min(round(score, 2), worth - 0.01), 0)  # rounding must not give full marks
        stopped = next((verdict for verdict in answer.verdicts if verdict.stopped), Verdict(share=0))
        raised = (verdict.error for _, verdict in self._shown_tests if verdict.error and verdict.share < 1)
        error = self._failure or stopped.error or next(raised, None)
        status = "failed" if score else self._status(error, answer.stopped or stopped.stopped)
        if status == "missing":
            checks = tuple(replace(check, message=None) for check in checks)
            error = Problem(_NOT_WRITTEN, error.place if error else None)
            return ExerciseResult(question.name, status, 0, worth, checks, error=error)
        findings = []
        if status == "failed" and (failed := [check.name for check in checks if not check.passed]):
            findings.append(
                Finding(None, f"It fails {_tests_named(failed)}.", f"{question.name}: fails {failed[0]}")
            )
        result = ExerciseResult(question.name, status, score, worth, checks, error=error)
        return replace(result, diagnosis=tuple(findings), hidden_example=self._hidden_test())

    @property
    def _its_points(self) -> str:
        return f"Its points ({worded_points(self.points)})"

    def _checks(self) -> tuple[CheckResult, ...]:
        public = {test.title: verdict for test, verdict in self._shown_tests if not test.hidden}
        checks = []
        for test, verdict in self.scored.tests:
            share, shown = 0 if self._is_forfeit else verdict.share, public.get(test.title)
            message = shown.message if shown and verdict.share < 1 else ""
            if verdict.share < 1 and test.hidden and shown and shown.share == 1:
                message = "It passes the part of this test that you can see, but not the hidden part."
            elif verdict.share > share:
                message = "This passed, but the question's points are given only if all of its tests pass."
            score, worth = round(test.points * share, 2), round(test.points, 2)
            checks.append(CheckResult(test.title, verdict.share == 1, score, worth, message or None))
        return tuple(checks)

    def _hidden_test(self) -> Counterexample | None:
        """For staff alone: the first hidden test that failed, and how. A test has no values of its own."""
        for test, verdict in self.scored.tests:
            if test.hidden and verdict.share < 1 and verdict.message:
                words = f"{test.title}:\n{verdict.message}"[:_LONGEST_FOR_STAFF]
                return Counterexample({}, None, None, difference=words.encode(errors="replace").decode())
        return None

    def _status(self, error: Problem | None, stopped: str) -> Status:
        """Of an answer that earns nothing."""
        if self.is_untouched or (error and error.exception == "NotImplementedError"):
            return "missing"
        if stopped == "timeout" or (
            error and error.message in self.abandoned and "time limit" in error.message
        ):
            return "timeout"
        return "error" if error else "failed"

    def _of_variable(self) -> ExerciseResult:
        name, answer, shown = self.public.name, self.scored.answer, self.shown.answer
        worth, title = (self.points, "value") if self.is_graded else (0, "type and shape")
        if answer.absent or answer.value is ...:
            error = (
                self._failure or (shown.absent if shown.clean else None) or Problem(f"{name} is not defined.")
            )
            if answer.value is ... or error.exception == "NotImplementedError":
                return ExerciseResult(name, "missing", 0, worth, error=Problem(_NOT_WRITTEN))
            status = self._status(error, answer.stopped) if shown.failure or answer.stopped else "missing"
            return ExerciseResult(name, status, 0, worth, error=error)
        fault = self.scored.fault
        score = 0 if fault else worth
        result = ExerciseResult(name, "passed", score, worth, (CheckResult(title, not fault, score, worth),))
        if fault:
            finding = Finding(None, self._variable_message(fault), f"{name}: {fault.mistake}")
            return replace(
                result,
                status="failed",
                diagnosis=(finding,),
                error=self._failure,
                hidden_example=fault.example,
            )
        advice = f"Only its type and shape were checked. {self._its_points} depend on its value."
        return result if self.is_graded else replace(result, advice=(advice,))

    def _variable_message(self, fault: variable.Difference) -> str:
        if self.scored.answer.clean:
            return fault.message
        # Even the shape of a value could spell out something hidden.
        name, shown = self.public.name, self.shown.answer
        if shown.clean and not shown.absent and (seen := AskedQuestion(self.public, shown).fault):
            return seen.message
        return f"{name} is not right.{_FROM_THE_DATA if self.has_hidden_data else ''}"


def _tests_named(titles: Sequence[str]) -> str:
    return "its test" if titles == ["test"] else listed(titles)
