"""Grades the questions that are asked at places in a notebook.

`check` runs the notebook once, with the public tests. `grade` runs it once with every test, for the score.
If something that the student should see came after a hidden test, it runs the part that this needs again,
with nothing hidden.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from msgspec.structs import replace

from grader.grading.notebook_run import Answer, NotebookRun, Setting
from grader.grading.results import bare_result
from grader.grading.versions import mismatch_flags
from grader.loading.places import Layout
from grader.model.author_files import importing_data_modules
from grader.model.notebook import QuestionSpec, Seeds
from grader.model.result import CheckResult, Counterexample, ExerciseResult, Finding, Result, Status
from grader.model.submission import Flag, Notebook, NotebookCell, Problem, Work
from grader.questions import variable
from grader.questions.cell_tests import Verdict

if TYPE_CHECKING:
    from grader.grading.grader import Grader

_LONGEST_FOR_STAFF = 2000  # characters about one hidden test
_NOT_WRITTEN = "You have not written this yet."
_UNRECOGNISED = (
    "The file has none of the released notebook's cells, so every question was judged at its end, "
    "and no written answer could be found."
)
_FORM_ONLY = "Only its type and shape were checked. Whether its value is right is checked when it is graded."


def grade_notebook(
    grader: "Grader", work: Work, student: str, plots: bool, only: Collection[str] | None
) -> Result:
    assignment = grader.assignment
    hidden = assignment.solutions is not None
    asked = [one for one in assignment.questions if only is None or one.name in only]
    results: dict[str, ExerciseResult] = {}
    result = replace(bare_result(assignment.manifest, student, 0, hidden=hidden), flags=work.flags)
    for part, names in _function_parts(grader, work, asked, only):
        found = grader.grade_functions(part, student, plots=plots, only=names)
        results |= {exercise.name: exercise for exercise in found.exercises}
        flags = (flag for flag in found.flags if flag.kind != "wrong_file" or not work.notebooks)
        result = replace(
            found,
            flags=(*result.flags, *flags),
            notes=(*result.notes, *found.notes),
            plots=(*result.plots, *found.plots),
        )
    with ExitStack() as stack:
        for folder in filter(None, (assignment.folder, assignment.solutions)):
            stack.enter_context(importing_data_modules(folder, assignment.manifest.data, forget=grader.live))
        for name in dict.fromkeys(one.notebook for one in asked):
            if own := [one for one in asked if one.notebook == name and not one.function]:
                notebook = NotebookGrader(grader, work, name, figures=plots)
                results |= notebook.results(own)
                if (
                    hidden
                    and not notebook.is_recognised
                    and any(results[one.name].status != "passed" for one in own)
                ):
                    result = replace(result, flags=(*result.flags, Flag("wrong_file", _UNRECOGNISED)))
    exercises = tuple(results[name] for name in assignment.specs if name in results)
    unchecked = [one.name for one in asked if one.name not in results and not one.function]
    notes = [Problem(f"Only hidden tests check {', '.join(unchecked)}.")] * bool(unchecked)
    total = round(sum(exercise.score for exercise in exercises), 2)
    return replace(
        result,
        score=total,
        raw_score=total,
        max_score=round(sum(exercise.max_score for exercise in exercises), 5),
        file=work.file,
        flags=tuple(dict.fromkeys((*result.flags, *_flags(grader, exercises)))),
        exercises=exercises,
        notes=(*result.notes, *notes),
        code=work.cells,
    )


def layout_of(grader: "Grader", work: Work, name: str) -> tuple[str, Layout]:
    """The student's file for this notebook, and its places. A script is run after the given code."""
    manifest = grader.assignment.manifest
    assert manifest.notebook
    questions = [one for one in grader.assignment.questions if one.notebook == name]
    if not manifest.notebook.cells:
        cells = [
            NotebookCell(0, "code", manifest.given),
            *(NotebookCell(one.number, "code", one.text) for one in work.cells),
        ]
        return work.file, Layout(cells * (not grader.live), (), questions)
    notebook = work.notebooks.get(name, Notebook(name, ()))
    return notebook.file, Layout(
        notebook.cells, manifest.notebook.cells[name] if notebook.cells else (), questions
    )


def _function_parts(
    grader: "Grader", work: Work, asked: Sequence[QuestionSpec], only: Collection[str] | None
) -> Iterator[tuple[Work, list[str]]]:
    """The exercises that have drawn cases, with the cells above any that binds their names again."""
    assignment = grader.assignment
    placed = {one.name for one in assignment.questions}
    if names := [name for name in assignment.specs if name not in placed and (only is None or name in only)]:
        yield work, names
    parts: dict[tuple[str, int], list[str]] = {}
    layouts = {
        name: layout_of(grader, work, name) for name in {one.notebook for one in asked if one.function}
    }
    for question in asked:
        if question.function:
            steps, place = (
                layouts[question.notebook][1].steps,
                layouts[question.notebook][1].places[question.name],
            )
            binding = re.compile(
                r"(?m)^(?:(?:def|class) +{0}\b|{0} *=)".format(question.name.partition(".")[0])
            )
            end = next(
                (
                    at
                    for at in range(place, len(steps))
                    if not steps[at].test and binding.search(steps[at].text)
                ),
                len(steps),
            )
            parts.setdefault((question.notebook, end), []).append(question.name)
    for (name, end), names in parts.items():
        file, layout = layouts[name]
        yield replace(work, file=file, cells=layout.own_cells(end)), names


def _flags(grader: "Grader", exercises: Sequence[ExerciseResult]) -> list[Flag]:
    assignment = grader.assignment
    if assignment.solutions is None:
        return list(mismatch_flags(assignment.folder))
    errors = (one.error or (one.answer and one.answer.error) for one in exercises)
    modules = {error.missing_module for error in errors if error and error.missing_module}
    # The reference does without those that the stub imports, or nobody would be graded.
    modules = {
        name
        for name in modules
        if not re.search(rf"(?:import|from) {re.escape(name)}\b", assignment.manifest.stub)
    }
    message = f"It needs {', '.join(sorted(modules))}, which was not handed in and is not installed."
    return [Flag("missing_package", message)] * bool(modules)


class NotebookGrader:
    """Grades the questions of one notebook."""

    def __init__(
        self, grader: "Grader", work: Work, name: str, *, figures: bool, seconds: float | None = None
    ) -> None:
        assignment, manifest = grader.assignment, grader.assignment.manifest
        assert manifest.notebook
        self._assignment, self._work, self._name, self._live = assignment, work, name, grader.live
        self._file, self._layout = layout_of(grader, work, name)
        self.is_recognised = self._layout.is_recognised
        self._hidden = assignment.hidden_questions
        self._public = {one.name: one for one in manifest.notebook.questions}
        self._skip: dict[int, str] = {}
        self._setting = Setting(
            spec=manifest.notebook,
            launcher=grader.launcher,
            watchdog=grader.watchdog,
            packages=manifest.packages,
            seconds=seconds or manifest.notebook.seconds,
            data=assignment.data_for(work),
            seeds=self._hidden.seeds.get(name, Seeds()) if self._hidden else Seeds(),
            live=grader.live,
            figures=figures,
        )

    def results(self, questions: Sequence[QuestionSpec]) -> dict[str, ExerciseResult]:
        points = {one.name: self._assignment.specs[one.name].points for one in questions}
        if self._setting.spec.cells and not self._live and self._name not in self._work.notebooks:
            problem = Problem(f"{self._name} was not handed in.")
            return {
                name: ExerciseResult(name, "missing", 0, worth, error=problem)
                for name, worth in points.items()
            }
        if not self._hidden:
            questions = [
                one for one in questions if one.tests or one.variable or one.written or not points[one.name]
            ]
            answers = self._best(self._setting, questions)
            return {
                one.name: self._result(one, answers[one.name], one, answers[one.name]) for one in questions
            }
        answers = self.score(questions)
        again = [self._for_showing(one) for one in questions if _needs_clean_run(one, answers[one.name])]
        clean = self._run(self._setting, again)[0] if again else {}
        return {
            one.name: self._result(
                one,
                answers[one.name],
                *(
                    (self._public[one.name], clean[one.name])
                    if one.name in clean
                    else (one, answers[one.name])
                ),
            )
            for one in questions
        }

    def score(self, questions: Sequence[QuestionSpec]) -> dict[str, Answer]:
        """With hidden data files, but for the tests that hold only with the public ones."""
        assert self._hidden
        secrets = self._assignment.secrets
        setting = replace(self._setting, secrets=secrets)
        if not self._hidden.replaced:
            return self._best(setting, questions)
        data = {**setting.data, **{name: secrets[name] for name in self._hidden.replaced}}
        on_hidden = [one for one in questions if not (one.public_data or one.written)]
        on_public = [one for one in questions if one.public_data or one.written]
        return self._best(replace(setting, data=data, data_is_hidden=True), on_hidden) | self._best(
            setting, on_public
        )

    def probe(self, question: QuestionSpec) -> Answer:
        """For `verify`: run these tests on the author's own code, with no guard on what they do."""
        return self._run(replace(self._setting, recording=True), [question])[0][question.name]

    def _best(self, setting: Setting, questions: Sequence[QuestionSpec]) -> dict[str, Answer]:
        """Leaving a student's statement out must never cost points."""
        answers, left_out = self._run(setting, questions)
        if left_out and not all(_is_right(one, answers[one.name]) for one in questions):
            again, _ = self._run(
                replace(setting, everything=True, figures=False),
                [one for one in questions if not one.written],
            )
            for question in questions:
                if question.name in again and _earned(question, again[question.name]) > _earned(
                    question, answers[question.name]
                ):
                    answers[question.name] = again[question.name]
        return answers

    def _run(self, setting: Setting, questions: Sequence[QuestionSpec]) -> tuple[dict[str, Answer], bool]:
        run = NotebookRun(setting, self._work, self._file, self._layout, questions, self._skip)
        return run.collect(), run.session.left_out

    def _for_showing(self, question: QuestionSpec) -> QuestionSpec:
        """Its public version, which runs the same cells."""
        return replace(
            self._public[question.name],
            reads=(*question.reads, *(name for test in question.tests for name in test.reads)),
        )

    def _result(
        self, question: QuestionSpec, answer: Answer, public: QuestionSpec, shown: Answer
    ) -> ExerciseResult:
        """`answer` gives the score, and `shown`, which is the answer to `public`, all of the words."""
        points = self._assignment.specs[question.name].points
        if question.variable:
            return self._variable_result(question, answer, shown, points)
        verdicts = dict(
            zip((test.title for test in public.tests), shown.verdicts[: shown.clean_verdicts], strict=False)
        )
        verdicts = {
            test.title: verdicts[test.title]
            for test in public.tests
            if test.title in verdicts and not test.hidden
        }
        forfeit = question.all_or_nothing and not _is_right(question, answer)
        checks = tuple(
            _check(
                test.title,
                test.points,
                0 if forfeit else verdict.share,
                verdict,
                verdicts.get(test.title),
                hidden=test.hidden,
            )
            for test, verdict in zip(question.tests, answer.verdicts, strict=True)
        )
        if question.written:
            status: Status = "unmarked"
            return ExerciseResult(
                question.name, status, 0, points, checks, answer=None if self._live else shown.written
            )
        worth = points if self._hidden else round(sum(test.points for test in question.tests), 5)
        score = 0 if forfeit else _earned(question, answer)
        if _is_right(question, answer) or (worth and score >= worth - 1e-9):
            return ExerciseResult(question.name, "passed", worth, worth, checks)
        score = max(min(round(score, 2), worth - 0.01), 0)  # rounding must not give full marks
        stopped = next((verdict for verdict in answer.verdicts if verdict.stopped), None)
        raised = [one.error for one in shown.verdicts[: shown.clean_verdicts] if one.error and one.share < 1]
        error = (
            (shown.failure if shown.clean else None)
            or (stopped and stopped.error)
            or next(iter(raised), None)
        )
        status = self._status(question, error, answer.stopped or (stopped.stopped if stopped else ""), score)
        if status == "missing":
            checks, error = (
                tuple(replace(one, message=None) for one in checks),
                Problem(_NOT_WRITTEN, error.place if error else None),
            )
        failed = [check.name for check in checks if not check.passed]
        findings = (
            (Finding(None, f"It fails {_listed(failed)}.", f"{question.name}: fails {failed[0]}"),)
            if failed and status == "failed"
            else ()
        )
        result = ExerciseResult(question.name, status, score, worth, checks, diagnosis=findings, error=error)
        return (
            result if status == "missing" else replace(result, hidden_example=_hidden_test(question, answer))
        )

    def _status(self, question: QuestionSpec, error: Problem | None, stopped: str, score: float) -> Status:
        if score:
            return "failed"
        if (error and error.exception == "NotImplementedError") or self._layout.is_untouched(question):
            return "missing"
        if stopped == "timeout" or (
            error and error.message in self._skip.values() and "time limit" in error.message
        ):
            return "timeout"
        return "error" if error else "failed"

    def _variable_result(
        self, question: QuestionSpec, answer: Answer, shown: Answer, points: float
    ) -> ExerciseResult:
        assert question.variable
        name, worth = question.name, points if self._hidden else 0
        if answer.absent or answer.value is ...:
            error = (shown.failure or shown.absent if shown.clean else None) or Problem(
                f"{name} is not defined."
            )
            status = (
                "missing"
                if answer.value is ... or not shown.failure
                else self._status(question, error, answer.stopped, 0)
            )
            is_blank = answer.value is ... or error.exception == "NotImplementedError"
            return ExerciseResult(name, status, 0, worth, error=Problem(_NOT_WRITTEN) if is_blank else error)
        fault = _fault(question, answer)
        if not fault:
            title, advice = ("value", ()) if self._hidden else ("type and shape", (_FORM_ONLY,))
            return ExerciseResult(
                name, "passed", worth, worth, (CheckResult(title, True, worth, worth),), advice=advice
            )
        message = fault.message
        if not answer.clean:  # even a shape could spell out something hidden
            public = self._public[name].variable
            seen = (
                public and shown.clean and not shown.absent and variable.wrong_form(name, public, shown.value)
            )
            fixed = " It must be worked out from the data, which is not the same when it is graded." * bool(
                self._hidden and self._hidden.replaced
            )
            message = seen.message if seen else f"{name} is not right.{fixed}"
        return ExerciseResult(
            name,
            "failed",
            0,
            worth,
            (CheckResult("value" if self._hidden else "type and shape", False, 0, worth),),
            diagnosis=(Finding(None, message, f"{name}: {fault.mistake}"),),
            error=shown.failure if shown.clean else None,
            hidden_example=fault.example,
        )


def _hidden_test(question: QuestionSpec, answer: Answer) -> Counterexample | None:
    """For staff alone: the first hidden test that failed, and how. A test has no values of its own."""
    for test, verdict in zip(question.tests, answer.verdicts, strict=True):
        if test.hidden and verdict.share < 1 and verdict.message:
            words = f"{test.title}:\n{verdict.message}"[:_LONGEST_FOR_STAFF]
            return Counterexample({}, None, None, difference=words.encode(errors="replace").decode())
    return None


def _fault(question: QuestionSpec, answer: Answer) -> variable.Difference | None:
    assert question.variable
    compare: Callable[..., variable.Difference | None] = (
        variable.difference if question.variable.expected else variable.wrong_form
    )
    return compare(question.name, question.variable, answer.value)


def _is_right(question: QuestionSpec, answer: Answer) -> bool:
    if question.variable:
        return not answer.absent and not _fault(question, answer)
    return all(verdict.share == 1 for verdict in answer.verdicts)


def _earned(question: QuestionSpec, answer: Answer) -> float:
    if question.variable:
        return _is_right(question, answer)
    return sum(
        test.points * verdict.share for test, verdict in zip(question.tests, answer.verdicts, strict=True)
    )


def _needs_clean_run(question: QuestionSpec, answer: Answer) -> bool:
    if any(verdict.stopped for verdict in answer.verdicts):  # that message is the grader's own
        return False
    if answer.written and (answer.written.code or question.reads) and not answer.clean:
        return True
    if _is_right(question, answer):
        return False
    unexplained = (
        verdict.share < 1 and test.has_public_part and (test.hidden or at >= answer.clean_verdicts)
        for at, (test, verdict) in enumerate(zip(question.tests, answer.verdicts, strict=True))
    )
    return not answer.clean or any(unexplained)


def _check(
    title: str, points: float, share: float, verdict: Verdict, shown: Verdict | None, *, hidden: bool
) -> CheckResult:
    message = shown.message if shown and verdict.share < 1 else ""
    if verdict.share < 1 and hidden and shown and shown.share == 1:
        message = "It passes the part of this test that you can see, but not the hidden part."
    elif verdict.share > share:
        message = "This passed, but the question's points are given only if all of its tests pass."
    return CheckResult(title, verdict.share == 1, round(points * share, 2), round(points, 2), message or None)


def _listed(titles: Sequence[str]) -> str:
    if titles == ["test"]:
        return "its test"
    return " and ".join(filter(None, (", ".join(titles[:-1]), titles[-1])))
