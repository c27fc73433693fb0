"""`verify` for the questions that are asked at places in a notebook: does any of them notice a wrong answer?

Each answer is changed in small ways. A mutant that passes is *probed*: the variables that the tests read, and
their calls with other numbers, are compared with the reference's. Only one that differs there is reported.
"""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from grader.authoring.notebooks.recording import grading_launcher
from grader.authoring.notebooks.source import Source, SourceCell, plain_python, read_sources
from grader.authoring.verify.mutants import places_in
from grader.authoring.verify.subject import Flaw, MutantCount
from grader.grading.assignment import Assignment
from grader.grading.grader import Grader, with_grader
from grader.grading.notebook import NotebookGrader
from grader.loading.dependencies import analyse
from grader.model.course import Folders
from grader.model.notebook import CellTest, QuestionSpec
from grader.model.submission import Cell, Work
from grader.pinpoint.changes import basic_changes
from grader.questions.cell_tests import prints_alike
from grader.reports.text import clipped, out_of, verdict

_MOST_MUTANTS = 12  # of one answer
_MOST_PROBES = 12
_MUTANT_SECONDS = 2  # for each statement and test, where the reference manages in that time
_LONGEST_SHOWN = 60
_ALLOWED = re.compile(r"#\s*verify:\s*allow\b.*\bmutants?\b", re.I)
_ADDRESS = re.compile(r"0x[0-9a-f]+")


class _AnswerCell(Struct, frozen=True):
    """A cell of the reference that holds an answer, or the whole of a script."""

    number: int | None
    code: str
    lines: Collection[int]  # those of the answer, which students do not get
    allows_mutants: bool


class _Mutant(Struct, frozen=True):
    cell: _AnswerCell
    line: int
    change: str
    code: str


def verify_questions(folders: Folders) -> tuple[list[Flaw], list[MutantCount] | None]:
    """The flaws, and a tally for each answer unless the reference itself fails."""
    hidden, public = Assignment(folders.public, folders.hidden), Assignment(folders.public)
    manifest, work = hidden.manifest, hidden.reference_work
    names = [question.name for question in hidden.questions if not question.function]
    file = folders.notebooks[0] if len(folders.notebooks) == 1 else None

    def reference_flaws(grader: Grader) -> Iterator[Flaw]:
        side = "hidden" if grader.assignment.solutions else "public"
        for one in grader.grade(work, "verify", only=names).exercises:
            if one.status != "unmarked" and not (
                one.status == "passed" and all(c.passed for c in one.checks)
            ):
                score = out_of(one.score, one.max_score)
                message = f"the reference gets {score} from the {side} checks. {verdict(one, None)}"
                yield Flaw("marks", f"{one.name}: {message}", file)

    def weaknesses(grader: Grader) -> tuple[list[Flaw], list[MutantCount]]:
        flaws = [
            Flaw("marks", f"{one.name}: the stub gets full marks, with no answer in it.", file)
            for one in grader.grade(hidden.stub_work, "verify", only=names).exercises
            if one.max_score and one.status == "passed"
        ]
        trials = [
            trial for source in read_sources(folders) for trial in _notebook_trials(grader, work, source)
        ]
        trials += () if folders.notebooks else _script_trials(grader, work, folders.reference)
        found = [trial.run() for trial in trials]
        return flaws + [flaw for _, flaw in found if flaw], [tally for tally, _ in found]

    with grading_launcher(folders, manifest.packages, manifest.memory_mb) as launcher:
        for assignment in (hidden, public):
            if flaws := with_grader(assignment, launcher, lambda grader: list(reference_flaws(grader))):
                return flaws, None
        return with_grader(hidden, launcher, weaknesses)


def _notebook_trials(grader: Grader, work: Work, source: Source) -> Iterator["_Trial"]:
    """One for each run of answer cells, with the questions that stand between it and the next."""
    layout = NotebookGrader(grader, work, source.path.name, figures=False).layout
    written = {question.name for question in layout.questions if question.written}
    answers = {
        cell.raw.number: cell
        for cell in source.cells
        if cell.role == "answer" and cell.code and cell.stub is not None and cell.question not in written
    }
    groups: list[tuple[list[_AnswerCell], list[QuestionSpec]]] = []
    start = 0
    for question in layout.questions:
        if question.written or (question.function and not grader.assignment.specs[question.name].points):
            continue
        end = layout.places[question.name]
        above = [answers[step.number] for step in layout.steps[start:end] if step.number in answers]
        # Otter's cells say whose answer they are, and an answer may have no question with points.
        cells = [_answer_cell(cell) for cell in above if cell.question == above[-1].question]
        if cells:
            groups.append((cells, []))
        if groups:
            groups[-1][1].append(question)
        start = max(start, end)
    for cells, questions in groups:
        if not all(question.function for question in questions):  # those have mutants of their own
            yield _Trial(grader, work, source.path, cells, questions)


def _answer_cell(cell: SourceCell) -> _AnswerCell:
    code, given = plain_python(cell.code), {line.strip() for line in (cell.stub or "").split("\n")}
    lines = [at for at, line in enumerate(code.split("\n"), 1) if line.strip() not in given]
    return _AnswerCell(cell.raw.number, code, lines, bool(_ALLOWED.search(cell.raw.text)))


def _script_trials(grader: Grader, work: Work, path: Path) -> Iterator["_Trial"]:
    """One for each variable, on the statements that bind it."""
    code = work.cells[0].text
    for question in grader.assignment.questions:
        if question.variable:
            own = [
                one for one in ast.parse(code).body if question.name in analyse(ast.Module([one], [])).binds
            ]
            lines = [line for one in own for line in range(one.lineno, (one.end_lineno or 0) + 1)]
            is_allowed = any(_ALLOWED.search(code.split("\n")[line - 1]) for line in lines)
            yield _Trial(grader, work, path, [_AnswerCell(None, code, lines, is_allowed)], [question])


def _mutants(cells: Sequence[_AnswerCell]) -> list[_Mutant]:
    """An even spread of small changes to the lines of an answer."""
    found: dict[str, _Mutant] = {}
    for cell in cells:
        tree = ast.parse(cell.code)
        for node, holder, key in [one for one in places_in(tree) if one[0].lineno in cell.lines]:
            changes: list[Any] = [changed for *_, changed in basic_changes(node)]
            match node:
                case ast.Assign(targets, ast.Constant(str(text))):  # such as a choice
                    changes.append(ast.Assign(targets, ast.Constant(f"not {text}"), lineno=node.lineno))
            for changed in changes:
                holder[key] = changed
                before, after = (clipped(ast.unparse(one), _LONGEST_SHOWN) for one in (node, changed))
                code = ast.unparse(tree)
                found.setdefault(code, _Mutant(cell, node.lineno, f"`{before}` changed to `{after}`", code))
                holder[key] = node
    mutants, count = list(found.values()), min(len(found), _MOST_MUTANTS)
    return [mutants[at * len(mutants) // count] for at in range(count)]


class _Trial:
    """The mutants of one answer, before the questions on it."""

    def __init__(
        self,
        grader: Grader,
        work: Work,
        path: Path,
        cells: Sequence[_AnswerCell],
        questions: Sequence[QuestionSpec],
    ) -> None:
        self._grader, self._work, self._path, self._cells = grader, work, path, cells
        self._questions = [one for one in questions if not one.function]
        self._functions = [one.name for one in questions if one.function]
        self._notebook = questions[0].notebook
        self._asked = self._questions
        self._seconds: float | None = _MUTANT_SECONDS

    def run(self) -> tuple[MutantCount, Flaw | None]:
        if not self._passes(self._work):  # they need more time, or what an earlier hidden test has bound
            every = self._grader.assignment.questions
            self._asked = [
                one for one in every if one.notebook == self._notebook and (one.tests or one.variable)
            ]
            self._seconds = None
        title, mutants = ", ".join(question.name for question in self._questions), _mutants(self._cells)
        passing = [mutant for mutant in mutants if self._passes(self._with(mutant))]
        wrong = list(self._differences(passing))
        tally = MutantCount(title, len(mutants) - len(passing), len(passing) - len(wrong), len(wrong))
        if wrong:
            mutant, code = wrong[0]
            message = (
                f"with {mutant.change}, it still passes every test, though `{code}` is then another value."
            )
        elif len(passing) == len(mutants) > 1 and not any(one.variable for one in self._questions):
            mutant = mutants[0]
            message = f"no test notices any of {len(mutants)} changes, such as {mutant.change}."
        else:
            return tally, None
        cell = "" if mutant.cell.number is None else f"cell {mutant.cell.number}, "
        flaw = Flaw("mutant", f"{title} ({cell}line {mutant.line}): {message}", self._path)
        return tally, None if mutant.cell.allows_mutants else flaw

    def _differences(self, mutants: Sequence[_Mutant]) -> Iterator[tuple[_Mutant, str]]:
        """Each mutant for which a probe has another value, with the first such probe."""
        if not (mutants and (probes := _probes(self._questions, self._cells))):
            return
        right = self._probed(self._work, probes)
        for mutant in mutants:
            values = self._probed(self._with(mutant), probes)
            differing = (
                code for code in right if code in values and not prints_alike(right[code], values[code])
            )
            if code := next(differing, None):
                yield mutant, code

    def _with(self, mutant: _Mutant) -> Work:
        if mutant.cell.number is None:
            return replace(self._work, cells=(Cell(None, mutant.code),))
        notebook = self._work.notebooks[self._notebook]
        cells = (
            replace(one, text=mutant.code) if one.number == mutant.cell.number else one
            for one in notebook.cells
        )
        return replace(self._work, notebooks={self._notebook: replace(notebook, cells=tuple(cells))})

    def _notebook_grader(self, work: Work) -> NotebookGrader:
        return NotebookGrader(self._grader, work, self._notebook, figures=False, seconds=self._seconds)

    def _passes(self, work: Work) -> bool:
        answers = self._notebook_grader(work).score(self._asked)
        if not all(answers[question.name].is_right for question in self._questions):
            return False
        return not self._functions or self._grader.grade(work, "verify", only=self._functions).passed

    def _probed(self, work: Work, probes: Sequence[CellTest]) -> dict[str, str]:
        """How each probe's value prints, if it has one."""
        question = replace(self._questions[-1], tests=tuple(probes), variable=None)
        tests = self._notebook_grader(work).probe(question).tests
        return {probe.code: _ADDRESS.sub("", one.printed) for probe, one in tests if one.share == 1}


def _probes(questions: Sequence[QuestionSpec], cells: Sequence[_AnswerCell]) -> list[CellTest]:
    """What `variable` compares needs none: a mutant that passes there is right, however it prints."""
    bound = {name for cell in cells for name in analyse(ast.parse(cell.code)).binds}
    bound -= {question.name for question in questions if question.variable}
    probes: dict[str, CellTest] = {}
    for test in (test for question in questions for test in question.tests):
        codes = sorted(bound.intersection(test.reads))
        for node in ast.walk(ast.parse(test.code)):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in bound:
                codes += (_with_other_numbers(node, step) for step in (0, 1, 3))
        for code in codes:
            probe = CellTest(title="", code=code, points=0, printed="", setup=test.setup, reads=test.reads)
            probes.setdefault(code, probe)
    return list(probes.values())[:_MOST_PROBES]


def _with_other_numbers(call: ast.Call, step: int) -> str:
    call = deepcopy(call)
    constants: list[Any] = [node for node in ast.walk(call) if isinstance(node, ast.Constant)]
    for at, node in enumerate(one for one in constants if type(one.value) in (int, float)):
        node.value += step * (1 + at % 2)
    return ast.unparse(call)
