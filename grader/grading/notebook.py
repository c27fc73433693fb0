"""Grades the questions that are asked at places in a notebook: it decides which runs they need.

`check` runs the notebook once, with the public tests. `grade` runs it once with every test, for the score.
If something that the student should see came after a hidden test, it runs the part that this needs again,
with nothing hidden.
"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from msgspec.structs import replace

from grader.grading.notebook_results import AskedQuestion, QuestionScorer
from grader.grading.notebook_run import NotebookRun, RunSettings
from grader.grading.results import bare_result, missing_package_flags
from grader.grading.versions import mismatch_flags
from grader.loading.places import Layout
from grader.model.author_files import importing_data_modules
from grader.model.notebook import QuestionSpec, Seeds
from grader.model.result import ExerciseResult, Result
from grader.model.submission import Flag, Notebook, NotebookCell, Problem, Work

if TYPE_CHECKING:
    from grader.grading.grader import Grader

_UNRECOGNISED = (
    "The file has none of the released notebook's cells, so every question was judged at its end, "
    "and no written answer could be found."
)


def grade_notebook(
    grader: "Grader", work: Work, student: str, plots: bool, only: Collection[str] | None
) -> Result:
    assignment = grader.assignment
    hidden = assignment.solutions is not None
    asked = [one for one in assignment.questions if only is None or one.name in only]
    notebooks = [
        NotebookGrader(grader, work, name, figures=plots)
        for name in dict.fromkeys(one.notebook for one in asked)
    ]
    unplaced = assignment.specs.keys() - {
        one.name for one in assignment.questions
    }  # a script's or a package's
    parts = [(work, [name for name in unplaced if only is None or name in only])]
    parts += (part for notebook in notebooks for part in notebook.function_parts(asked))

    results: dict[str, ExerciseResult] = {}
    result = bare_result(assignment.manifest, student, 0, hidden=hidden)
    flags = list(work.flags)
    for part, names in parts:
        if names:
            found = grader.grade_functions(part, student, plots=plots, only=names)
            results |= {exercise.name: exercise for exercise in found.exercises}
            flags += (flag for flag in found.flags if flag.kind != "wrong_file" or not work.notebooks)
            result = replace(found, notes=(*result.notes, *found.notes), plots=(*result.plots, *found.plots))
    for notebook in notebooks:
        own = notebook.results(asked)
        results |= own
        if (
            hidden
            and not notebook.layout.is_recognised
            and any(one.status != "passed" for one in own.values())
        ):
            flags.append(Flag("wrong_file", _UNRECOGNISED))

    exercises = tuple(results[name] for name in assignment.specs if name in results)
    flags += (
        missing_package_flags(exercises, assignment.manifest.stub)
        if hidden
        else mismatch_flags(assignment.folder)
    )
    notes = list(result.notes)
    if unchecked := [one.name for one in asked if one.name not in results and not one.function]:
        notes.append(Problem(f"Only hidden tests check {', '.join(unchecked)}."))
    total = round(sum(exercise.score for exercise in exercises), 2)
    return replace(
        result,
        score=total,
        raw_score=total,
        max_score=round(sum(exercise.max_score for exercise in exercises), 5),
        file=work.file,
        flags=tuple(dict.fromkeys(flags)),
        exercises=exercises,
        notes=tuple(notes),
        code=work.cells,
    )


class NotebookGrader:
    """Grades the questions of one notebook. A script's are those of a notebook whose name is ""."""

    def __init__(
        self, grader: "Grader", work: Work, name: str, *, figures: bool, seconds: float | None = None
    ) -> None:
        assignment, manifest = grader.assignment, grader.assignment.manifest
        spec, hidden = manifest.notebook, assignment.hidden_questions
        assert spec
        self._assignment, self._work, self._name, self._hidden = assignment, work, name, hidden
        self._public = {one.name: one for one in spec.questions}
        if spec.cells:
            notebook = work.notebooks.get(name, Notebook(name, ()))
        else:  # a script is run after the given code
            cells = [(0, manifest.given), *((one.number, one.text) for one in work.cells)]
            notebook = Notebook(
                work.file, tuple(NotebookCell(number, "code", text) for number, text in cells)
            )
        released = spec.cells[name] if spec.cells and notebook.cells else ()
        self.layout = Layout(
            notebook, released, [one for one in assignment.questions if one.notebook == name]
        )
        self._is_missing = bool(spec.cells) and not grader.live and name not in work.notebooks
        self._skip: dict[int, str] = {}
        self._settings = RunSettings(
            spec=spec,
            stub=manifest.stub,
            launcher=grader.launcher,
            watchdog=grader.watchdog,
            packages=manifest.packages,
            seconds=seconds or spec.seconds,
            data=assignment.data_for(work),
            seeds=hidden.seeds.get(name, Seeds()) if hidden else Seeds(),
            live=grader.live,
            figures=figures,
            finds_strays=bool(hidden),  # `check` tells the student that the answer is not in its place
        )
        if not grader.live:
            os.environ["MPLBACKEND"] = "Agg"  # a test may import pyplot

    def function_parts(self, asked: Sequence[QuestionSpec]) -> Iterator[tuple[Work, list[str]]]:
        """The exercises that have drawn cases, with the cells above any that binds their names again."""
        steps = self.layout.steps
        parts: dict[int, list[str]] = {}
        for name in (one.name for one in asked if one.function and one.notebook == self._name):
            binding = re.compile(r"(?m)^(?:(?:def|class) +{0}\b|{0} *=)".format(name.partition(".")[0]))
            below = range(self.layout.places[name], len(steps))
            end = next(
                (at for at in below if not steps[at].test and binding.search(steps[at].text)), len(steps)
            )
            parts.setdefault(end, []).append(name)
        for end, names in parts.items():
            yield replace(self._work, file=self.layout.file, cells=self.layout.own_cells(end)), names

    def results(self, asked: Sequence[QuestionSpec]) -> dict[str, ExerciseResult]:
        """Those of this notebook's questions, but for the ones with drawn cases."""
        questions = [one for one in asked if one.notebook == self._name and not one.function]
        points = {one.name: self._assignment.specs[one.name].points for one in questions}
        if self._is_missing:
            problem = Problem(f"{self._name} was not handed in.")
            return {name: ExerciseResult(name, "missing", 0, points[name], error=problem) for name in points}
        if self._hidden:
            scored = self.score(questions)
            again = [self._for_showing(one.question) for one in scored.values() if one.needs_clean_run]
            shown = scored | self._run(self._settings, again)[0]
        else:
            questions = [one for one in questions if one.tests or one.variable or one.written]
            scored = shown = self._best(self._settings, questions)
        results = {}
        has_own_files = any(map(self._settings.spec.is_students_file, self._work.beside))
        for question in questions:
            name = question.name
            result = QuestionScorer(
                scored=scored[name],
                shown=shown[name],
                public=self._public[name],
                points=points[name],
                is_graded=bool(self._hidden),
                has_hidden_data=bool(self._hidden and self._hidden.replaced),
                is_untouched=self.layout.is_untouched(question) and not has_own_files,
                abandoned=self._skip.values(),
            ).result()
            results[name] = (
                replace(result, answer=None) if self._settings.live else result
            )  # a kernel has no text
        return results

    def score(self, questions: Sequence[QuestionSpec]) -> dict[str, AskedQuestion]:
        """With hidden data files, but for written answers and tests that hold only with the public ones."""
        assert self._hidden
        secrets = self._assignment.secrets
        settings = replace(self._settings, secrets=secrets)
        if not self._hidden.replaced:
            return self._best(settings, questions)
        data = {**settings.data, **{name: secrets[name] for name in self._hidden.replaced}}
        on_hidden = [one for one in questions if not (one.public_data or one.written)]
        on_public = [one for one in questions if one.public_data or one.written]
        hidden_settings = replace(settings, data=data, data_is_hidden=True)
        return self._best(hidden_settings, on_hidden) | self._best(settings, on_public)

    def probe(self, question: QuestionSpec) -> AskedQuestion:
        """For `verify`: run these tests on the author's own code, with no operation guarded."""
        return self._run(replace(self._settings, recording=True), [question])[0][question.name]

    def _best(self, settings: RunSettings, questions: Sequence[QuestionSpec]) -> dict[str, AskedQuestion]:
        """Leaving a student's statement out must never cost points."""
        answers, left_out = self._run(settings, questions)
        if left_out and not all(one.is_right for one in answers.values()):
            automatic = [one for one in questions if not one.written]
            again, _ = self._run(replace(settings, everything=True, figures=False), automatic)
            answers |= {name: one for name, one in again.items() if one.earned > answers[name].earned}
        return answers

    def _run(
        self, settings: RunSettings, questions: Sequence[QuestionSpec]
    ) -> tuple[dict[str, AskedQuestion], bool]:
        """The answers, and whether a statement was left out that might matter."""
        if not questions:
            return {}, False
        run = NotebookRun(settings, self._work, self.layout, questions, self._skip)
        assignment, is_live = self._assignment, settings.live
        with ExitStack() as stack:
            for folder in filter(None, (assignment.folder, assignment.solutions)):
                stack.enter_context(importing_data_modules(folder, assignment.manifest.data, forget=is_live))
            answers = run.collect()
        return {one.name: AskedQuestion(one, answers[one.name]) for one in questions}, run.session.left_out

    def _for_showing(self, question: QuestionSpec) -> QuestionSpec:
        """Its public version, which runs the same cells."""
        reads = (*question.reads, *(name for test in question.tests for name in test.reads))
        return replace(self._public[question.name], reads=reads)
