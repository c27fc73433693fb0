"""`verify` for the questions that are asked at places in a notebook: does any test notice a wrong answer?

Each answer is changed in small ways. A mutant that passes is *probed*: the variables that the tests read, and
their calls with other numbers, are compared with the reference's. Only one that differs there is reported.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from grader.authoring.notebooks.build import read_sources
from grader.authoring.notebooks.recording import grading_launcher
from grader.authoring.notebooks.source import Source, SourceCell, plain_python
from grader.authoring.verify.mutants import places_in
from grader.authoring.verify.subject import Flaw, Tally
from grader.grading.assignment import Assignment
from grader.grading.grader import Grader, with_grader
from grader.grading.notebook import NotebookGrader
from grader.intake.student_files import choose_work
from grader.loading.dependencies import analyse
from grader.model.course import Folders
from grader.model.notebook import CellTest, QuestionSpec
from grader.model.result import ExerciseResult
from grader.model.submission import Work
from grader.pinpoint.changes import basic_changes
from grader.questions.cell_tests import prints_alike
from grader.reports.text import clipped, out_of, verdict

_MOST_MUTANTS = 12  # of one answer
_MOST_PROBES = 12
_MUTANT_SECONDS = 2  # for each statement and test, where the reference manages in that time
_ALLOWED = re.compile(r"#\s*verify:\s*allow\b.*\bmutants?\b", re.I)
_ADDRESS = re.compile(r"0x[0-9a-f]+")


class _Mutant(Struct, frozen=True):
    cell: SourceCell
    line: int
    change: str
    text: str


def verify_questions(folders: Folders) -> tuple[list[Flaw], list[Tally] | None]:
    """The flaws, and a tally for each answer unless the reference itself fails."""
    hidden, public = Assignment(folders.public, folders.hidden), Assignment(folders.public)
    manifest, work = hidden.manifest, hidden.reference_work
    names = [question.name for question in hidden.questions if not question.function]
    place = folders.notebooks[0] if len(folders.notebooks) == 1 else None

    def reference_flaws(grader: Grader) -> list[Flaw]:
        side = "hidden" if grader.assignment.solutions else "public"
        return [
            Flaw(
                "marks",
                f"{one.name}: the reference gets {_score(one)} from the {side} checks. {verdict(one, None)}",
                place,
            )
            for one in grader.grade(work, "verify", only=names).exercises
            if one.status != "unmarked"
            and (one.status != "passed" or not all(check.passed for check in one.checks))
        ]

    def weaknesses(grader: Grader) -> tuple[list[Flaw], list[Tally]]:
        stubs = {name: (folders.public / name).read_bytes() for name in manifest.stub_digests}
        flaws = [
            Flaw("marks", f"{one.name}: the stub gets {_score(one)}, with no answer in it.", place)
            for one in grader.grade(choose_work(stubs, manifest)[0], "verify", only=names).exercises
            if one.max_score and one.status == "passed"
        ]
        tallies = []
        for source in read_sources(folders):
            for cells, questions in _answers_of(source, hidden.questions):
                tally, flaw = _Trial(grader, work, source, questions).judge(_mutants(cells))
                tallies.append(tally)
                flaws += [flaw] if flaw else []
        return flaws, tallies

    with grading_launcher(folders, manifest.packages, manifest.memory_mb) as launcher:
        if flaws := with_grader(hidden, launcher, reference_flaws) or with_grader(
            public, launcher, reference_flaws
        ):
            return flaws, None
        return with_grader(hidden, launcher, weaknesses)


def _score(result: ExerciseResult) -> str:
    return out_of(result.score, result.max_score)


def _answers_of(
    source: Source, questions: Sequence[QuestionSpec]
) -> Iterator[tuple[list[SourceCell], list[QuestionSpec]]]:
    """Each run of answer cells, with the questions that stand between it and the next."""
    released = [cell for cell in source.cells if cell.stub is not None]
    written = {question.name for question in source.questions if question.written}
    ends = {question.name: question.end for question in source.questions}
    groups: list[tuple[list[SourceCell], list[QuestionSpec]]] = []
    start = 0
    for question in (
        one for one in questions if one.notebook == source.path.name and one.tests and not one.written
    ):
        above = source.cells[start : ends[question.name]]
        cells = [one for one in above if one in released and one.role == "answer" and one.raw.kind == "code"]
        if cells := [
            one for one in cells if one.question in ("", question.name) and one.question not in written
        ]:
            groups.append((cells, []))
        if groups:
            groups[-1][1].append(question)
        start = ends[question.name]
    yield from groups


def _mutants(cells: Sequence[SourceCell]) -> list[_Mutant]:
    """An even spread of small changes to the lines that students do not get."""
    found: dict[str, _Mutant] = {}
    for cell in cells:
        code, given = (
            plain_python(cell.solution or ""),
            {line.strip() for line in (cell.stub or "").split("\n")},
        )
        tree, lines = ast.parse(code), code.split("\n")
        for node, holder, key in list(places_in(tree)):
            if lines[node.lineno - 1].strip() in given:
                continue
            changes: list[Any] = [changed for *_, changed in basic_changes(node)]
            if (
                isinstance(node, ast.Assign)
                and isinstance(node.value, ast.Constant)
                and type(node.value.value) is str
            ):
                changes.append(
                    ast.Assign(node.targets, ast.Constant(f"not {node.value.value}"), lineno=node.lineno)
                )
            for changed in changes:
                holder[key] = changed
                change = (
                    f"`{clipped(ast.unparse(node), 60)}` changed to `{clipped(ast.unparse(changed), 60)}`"
                )
                found.setdefault(ast.unparse(tree), _Mutant(cell, node.lineno, change, ast.unparse(tree)))
                holder[key] = node
    mutants = list(found.values())
    return (
        [mutants[at * len(mutants) // _MOST_MUTANTS] for at in range(_MOST_MUTANTS)]
        if len(mutants) > _MOST_MUTANTS
        else mutants
    )


class _Trial:
    """The mutants of one answer, before the questions on it."""

    def __init__(self, grader: Grader, work: Work, source: Source, questions: Sequence[QuestionSpec]) -> None:
        self._grader, self._work, self._source, self._questions = grader, work, source, questions
        self._names = {question.name for question in questions}
        self._asked: Sequence[QuestionSpec] = questions
        self._seconds: float | None = _MUTANT_SECONDS
        if not self._passes(work):  # they need more time, or what an earlier hidden test has bound
            self._seconds = None
            self._asked = [
                one for one in grader.assignment.questions if one.notebook == source.path.name and one.tests
            ]

    def judge(self, mutants: Sequence[_Mutant]) -> tuple[Tally, Flaw | None]:
        title = ", ".join(question.name for question in self._questions)
        passing = [mutant for mutant in mutants if self._passes(self._with(mutant))]
        wrong: list[tuple[_Mutant, str]] = []
        if passing:
            probes = _probes(self._questions, [mutant.cell for mutant in mutants])
            right = self._probed(self._work, probes)
            for mutant in passing:
                values = self._probed(self._with(mutant), probes)
                differing = (
                    code
                    for code, value in right.items()
                    if code in values and not prints_alike(value, values[code])
                )
                if code := next(differing, None):
                    wrong.append((mutant, code))
        tally = Tally(title, len(mutants) - len(passing), len(passing) - len(wrong), len(wrong))
        if wrong:
            mutant, code = wrong[0]
            message = (
                f"with {mutant.change}, it still passes every test, though `{code}` is then another value."
            )
        elif len(passing) == len(mutants) > 1:
            mutant, message = (
                mutants[0],
                f"no test notices any of {len(mutants)} changes, such as {mutants[0].change}.",
            )
        else:
            return tally, None
        place = f"cell {mutant.cell.raw.number}, line {mutant.line}"
        return tally, None if _ALLOWED.search(mutant.cell.raw.text) else Flaw(
            "mutant", f"{title} ({place}): {message}", self._source.path
        )

    def _with(self, mutant: _Mutant) -> Work:
        name = self._source.path.name
        notebook = self._work.notebooks[name]
        cells = (
            replace(one, text=mutant.text) if one.number == mutant.cell.raw.number else one
            for one in notebook.cells
        )
        return replace(self._work, notebooks={name: replace(notebook, cells=tuple(cells))})

    def _notebook(self, work: Work) -> NotebookGrader:
        return NotebookGrader(
            self._grader, work, self._source.path.name, figures=False, seconds=self._seconds
        )

    def _passes(self, work: Work) -> bool:
        answers = self._notebook(work).score(self._asked)
        return all(answers[name].is_right for name in self._names)

    def _probed(self, work: Work, probes: Sequence[CellTest]) -> dict[str, str]:
        """How each probe's value prints, if it has one."""
        question = replace(self._questions[-1], tests=tuple(probes))
        verdicts = self._notebook(work).probe(question).verdicts
        pairs = zip(probes, verdicts, strict=True)
        return {probe.code: _ADDRESS.sub("", one.printed) for probe, one in pairs if one.share == 1}


def _probes(questions: Sequence[QuestionSpec], cells: Sequence[SourceCell]) -> list[CellTest]:
    bound = {name for cell in cells for name in analyse(ast.parse(plain_python(cell.solution or ""))).binds}
    probes: dict[str, CellTest] = {}
    for test in (test for question in questions for test in question.tests):
        calls = [
            node
            for node in ast.walk(ast.parse(test.code))
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in bound
        ]
        codes = [
            *sorted(bound.intersection(test.reads)),
            *(_with_other_numbers(call, step) for call in calls for step in (0, 1, 3)),
        ]
        for code in codes:
            probes.setdefault(
                code, CellTest(title="", code=code, points=0, printed="", setup=test.setup, reads=test.reads)
            )
    return list(probes.values())[:_MOST_PROBES]


def _with_other_numbers(call: ast.Call, step: int) -> str:
    call = deepcopy(call)
    numbers = (
        node for node in ast.walk(call) if isinstance(node, ast.Constant) and type(node.value) in (int, float)
    )
    for at, node in enumerate(numbers):
        node.value += step * (1 + at % 2)  # type: ignore[operator]
    return ast.unparse(call)
