"""Builds the questions of an assignment whose reference is a source notebook, or a script with variables."""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from grader.authoring.cases.evaluator import as_in_a_submission
from grader.authoring.notebooks import needs
from grader.authoring.notebooks.autotests import Autotests, has_autotests
from grader.authoring.notebooks.names import Names, statements_in
from grader.authoring.notebooks.nbgrader import TEMPLATES_FILE
from grader.authoring.notebooks.recording import Recorder, recorded, recorder, variable_specs, why_it_fails
from grader.authoring.notebooks.source import Source, SourceQuestion, plain_python, read_source
from grader.authoring.notebooks.stub import released_cells, stub_notebook
from grader.authoring.stubs import section_on
from grader.errors import UsageError
from grader.grading.notebook_run import Answer
from grader.intake.notebooks import read_notebook
from grader.loading.dependencies import Plan
from grader.loading.places import Layout
from grader.model.assignment import ExerciseSpec
from grader.model.author_files import importing_data_modules, importing_from
from grader.model.course import GENERATED, Folders
from grader.model.declarations import Declarations, Variable
from grader.model.formats import readable_json
from grader.model.notebook import (
    HIDDEN_FILE,
    HiddenQuestions,
    NotebookSpec,
    QuestionSpec,
    ReleasedCell,
    VariableSpec,
)
from grader.model.submission import Work
from grader.model.written import FILE_NAME as GUIDES_FILE
from grader.model.written import MarkingGuide, MarkingGuides, WrittenAnswer

_SAYS_NOTHING = re.compile(
    r"""pass|(print\()?(?P<quote>'{3}|"{3}|['"])((?!(?P=quote)).)*(?P=quote)\)?""", re.S
)
_UNKNOWN = VariableSpec(form="")  # until the reference has been asked
_OURS = re.compile(
    r"(?:(?:checks|plots|mistakes|judges|fair_cases|conftest|test_\w*)\.py|cases/.*|README\.md)"
)


class BuiltQuestions(Struct, kw_only=True):
    """The part of a build that comes from notebooks and variables."""

    spec: NotebookSpec
    exercises: list[ExerciseSpec] = []  # all but those with drawn cases
    order: list[str] = []  # of all the exercises
    files: dict[Path, bytes] = {}
    stubs: dict[str, str] = {}
    imports: str = ""  # what stands for the script stub: the packages that the notebook imports
    packages: list[str] = []
    data: list[str] = []
    failures: list[str] = []  # a paragraph on each test that the reference does not pass
    remarks: list[str] = []
    slowest: float = 0


def plain_spec(name: str, points: float, seconds: float) -> ExerciseSpec:
    """That of an exercise with no drawn cases."""
    return ExerciseSpec(name, points, 0, seconds, (), (), (), None, None, False, False, False, ())


def function_source(sources: Sequence[Source], names: Collection[str], checks: Path) -> str:
    """A script with the reference's functions that have drawn cases, and what they need."""
    parts = [f"{GENERATED}\n"]
    ends = _answer_positions(sources, names, checks, {})
    for source in sources:
        if own := {name: end for name, (owner, end) in ends.items() if owner is source}:
            cells = [
                cell
                for cell in source.cells[: max(own.values())]
                if cell.raw.kind == "code" and cell.role != "test"
            ]
            found = [one for cell in cells for one in statements_in(cell.solution or "")]
            kept = Plan(found, list(own), hurried=True).kept
            parts += [one.text.strip("\n") + "\n" for one in found if one in kept]
    return "\n".join(parts)


def _answer_positions(
    sources: Sequence[Source], names: Collection[str], checks: Path, chosen: Mapping[str, str]
) -> dict[str, tuple[Source, int]]:
    """For each name, the end of the question whose answer binds it, or of the one `chosen` for it."""
    positions = {}
    for name in names:
        found: dict[tuple[int, int], str] = {}
        for number, source in enumerate(sources):
            ends = {question.name: question.end for question in source.questions}
            if chosen.get(name) in ends:
                found[number, ends[chosen[name]]] = chosen[name]
            for at, cell in enumerate(source.cells if name not in chosen else ()):
                is_answer = cell.role == "answer" and cell.raw.kind == "code"
                if is_answer and any(
                    name.partition(".")[0] in one.binds for one in statements_in(cell.solution or "")
                ):
                    found[number, ends.get(cell.question, at + 1)] = (
                        cell.question or f"cell {cell.raw.number}"
                    )
        if name in chosen and not found:
            raise UsageError(f"{checks}: the notebook has no question named {chosen[name]}.")
        if not found:
            raise UsageError(f"{checks}: no solution cell of the notebook defines {name}.")
        if len(found) > 1:
            raise UsageError(
                f"{checks}: {name} is defined in {' and '.join(found.values())}. "
                'Give them different names or, for a variable, say which with question="NAME".'
            )
        ((number, position),) = found
        positions[name] = sources[number], position
    return positions


def read_sources(folders: Folders) -> list[Source]:
    """The source notebooks. A question whose name is in several of them gains its notebook's name."""
    sources = [read_source(path) for path in folders.notebooks]
    names = [question.name for source in sources for question in source.questions]
    for source in sources:
        own = [question.name for question in source.questions]
        if twice := next((name for name in own if own.count(name) > 1), None):
            raise UsageError(f"{source.path}: two questions are named {twice}.")
        longer = {name: f"{source.path.stem}.{name}" for name in own if names.count(name) > 1}
        source.questions = [replace(one, name=longer.get(one.name, one.name)) for one in source.questions]
        source.cells = [replace(one, question=longer.get(one.question, one.question)) for one in source.cells]
    return sources


def hidden_data(folders: Folders, left_out: Collection[str]) -> dict[str, bytes]:
    """The files in solutions/NAME/ that are data."""
    built = {path.name for path in (folders.seed, folders.record, folders.reference)} | {
        HIDDEN_FILE,
        GUIDES_FILE,
    }
    names = (
        name for name in needs.files_below(folders.hidden) if name not in built and not _OURS.fullmatch(name)
    )
    return {name: (folders.hidden / name).read_bytes() for name in names if name not in left_out}


def build_questions(
    folders: Folders, sources: list[Source], declarations: Declarations, seed: str
) -> BuiltQuestions:
    settings = declarations.settings
    beside = [
        name
        for name in needs.files_below(folders.public)
        if not _OURS.fullmatch(name) and name != folders.manifest.name
    ]
    codes = [code for source in sources for code in needs.code_of(source)]
    data = sorted({*settings.data, *needs.named_files(codes, folders.public, beside)})
    pictures = {name for source in sources for name in needs.linked_files(source) if name in beside} - {*data}
    students = sorted({name for source in sources for name in source.student_files})
    public = {name: (folders.public / name).read_bytes() for name in data}
    secrets = hidden_data(
        folders, [*students, *(path.name for source in sources for path in source.settings_files)]
    )
    local = needs.module_names([*data, *secrets, *students])
    found, missing = needs.packages_of(sources, [folders.public / name for name in data], local)
    spec = NotebookSpec(
        cells={},
        questions=(),
        seconds=settings.cell_seconds,
        students_modules=tuple(sorted(needs.module_names(students))),
        shared_names=any(source.tool == "nbgrader" for source in sources),
        pictures=tuple(sorted(pictures)),
    )
    built = BuiltQuestions(spec=spec, packages=sorted({*settings.packages, *found}), data=data)
    roots = sorted({name.partition(".")[0] for name in (*found, *missing)})
    built.imports = "".join(f"import {name}\n" for name in ("numpy", *roots))
    built.remarks += [f"The notebook imports {name}, which is not installed." for name in missing]
    extras = [name for name in (*declarations.exercises, *declarations.variables) if ":" not in name]
    if taken := {question.name for source in sources for question in source.questions} & {*extras}:
        raise UsageError(
            f"{folders.checks}: {min(taken)} is the name of a question too. Rename the question."
        )
    if declarations.written:
        raise UsageError(
            f"{folders.checks}: written() is for scripts. Mark the question in the notebook itself."
        )
    chosen = {name: one.question for name, one in declarations.variables.items() if one.question}
    positions = _answer_positions(sources, extras, folders.checks, chosen)
    with (
        importing_data_modules(folders.public, data),
        recorder(folders, spec, built.packages, settings.memory_mb, public) as reference,
    ):
        builder = _Builder(folders, declarations, reference, secrets, built)
        for source in sources:
            own = {name: position for name, (owner, position) in positions.items() if owner is source}
            builder.add_notebook(source, own, local, seed, students)
        return builder.finish()


def build_script_questions(folders: Folders, declarations: Declarations) -> BuiltQuestions:
    """For a script, whose variables are judged at its end."""
    settings = declarations.settings
    spec = NotebookSpec(cells={}, questions=(), seconds=settings.cell_seconds)
    public = {name: (folders.public / name).read_bytes() for name in settings.data}
    secrets = {name: content for name, content in hidden_data(folders, ()).items() if name in public}
    built = BuiltQuestions(spec=spec, packages=[*settings.packages], data=[*settings.data])
    with recorder(folders, spec, settings.packages, settings.memory_mb, public) as reference:
        builder = _Builder(folders, declarations, reference, secrets, built)
        builder.add_script()
        return builder.finish()


class _Builder:
    """Gathers the public and the hidden version of each question."""

    def __init__(
        self,
        folders: Folders,
        declarations: Declarations,
        reference: Recorder,
        secrets: dict[str, bytes],
        built: BuiltQuestions,
    ) -> None:
        self._folders, self._declarations, self._reference, self._built = (
            folders,
            declarations,
            reference,
            built,
        )
        self._secrets, data = secrets, reference.setting.data
        self._replaced = {
            name: content for name, content in secrets.items() if data.get(name, content) != content
        }
        self._hidden_data = {**data, **self._replaced}
        self._public: list[QuestionSpec] = []
        self._hidden: list[QuestionSpec] = []
        self._guides: list[MarkingGuide] = []
        self._cells: dict[str, tuple[ReleasedCell, ...]] = {}
        self._seeds: dict[str, Any] = {}
        self._every_statement = False

    def finish(self) -> BuiltQuestions:
        built, hidden = self._built, self._folders.hidden
        built.spec = replace(
            built.spec,
            cells=self._cells,
            questions=tuple(self._public),
            every_statement=self._every_statement,
        )
        questions = HiddenQuestions(
            questions=tuple(self._hidden),
            seeds=self._seeds,
            files=tuple(self._secrets),
            replaced=tuple(self._replaced),
        )
        built.files[hidden / HIDDEN_FILE] = readable_json(questions)
        built.files[hidden / GUIDES_FILE] = readable_json(MarkingGuides(guides=tuple(self._guides)))
        built.order, built.slowest = [question.name for question in self._hidden], self._reference.slowest
        return built

    def add_script(self) -> None:
        path, declarations = self._folders.reference, self._declarations
        questions = [
            QuestionSpec(
                name=name,
                notebook="",
                place=0,
                reads=(name,),
                written=name in declarations.written,
                variable=_UNKNOWN if name in declarations.variables else None,
            )
            for name in (*declarations.variables, *declarations.written)
        ]
        layout = Layout(
            read_notebook(path.name, path.read_bytes()),
            (),
            questions,
        )
        answers = self._answers(Work(path.name, ()), layout, questions)
        for question in questions:
            public, hidden = (found[question.name] for found in answers)
            if declared := declarations.written.get(question.name):
                self._add(question, question, declared.points)
                prompt = declared.prompt or section_on(self._folders, question.name)
                self._guides.append(
                    MarkingGuide(question.name, declared.points, prompt, public.written or WrittenAnswer())
                )
            else:
                self._add_variable(question, declarations.variables[question.name], public, hidden)

    def _answers(
        self, work: Work, layout: Layout, questions: Sequence[QuestionSpec], **changes: Any
    ) -> tuple[dict[str, Answer], dict[str, Answer]]:
        """With the public data, and with the hidden. Every statement runs."""
        changes |= {"everything": True}
        public = self._reference.ask(work, layout, questions, **changes)
        if not self._replaced:
            return public, public
        return public, self._reference.ask(work, layout, questions, data=self._hidden_data, **changes)

    def _add(self, public: QuestionSpec, hidden: QuestionSpec, points: float) -> None:
        self._public.append(public)
        self._hidden.append(hidden)
        if not hidden.function:
            self._built.exercises.append(plain_spec(hidden.name, points, self._built.spec.seconds))

    def _add_variable(
        self, question: QuestionSpec, declared: Variable, public: Answer, hidden: Answer
    ) -> None:
        shown, graded = variable_specs(
            declared, public, hidden, f"{self._folders.checks}, line {declared.line}"
        )
        self._add(replace(question, variable=shown), replace(question, variable=graded), declared.points)

    def add_notebook(
        self,
        source: Source,
        extras: Mapping[str, int],
        local: Collection[str],
        seed: str,
        students: Collection[str],
    ) -> None:
        """`extras` are the exercises of checks.py, each with its position among the source's cells."""
        name = source.path.name
        self._seeds[name] = source.seeds
        beside = {
            path: (self._folders.hidden / path).read_bytes()
            for path in students
            if (self._folders.hidden / path).is_file()
        }
        notebook = _Notebook(
            self._folders, source, extras, local, Work(name, (), beside), self._declarations.variables
        )
        options: dict[str, Any] = {"seeds": source.seeds, "secrets": self._secrets, "figures": False}
        if any(has_autotests(test.code) for question in source.questions for test in question.tests):
            notebook = notebook.with_autotests(self._reference, seed, options)
        self._cells[name] = notebook.cells
        self._built.stubs[name] = stub_notebook(source, notebook.cells)

        hidden, answers = self._record(notebook, options)
        public, shown = notebook.questions(public=True), answers
        if self._replaced or any(
            test.hidden and test.has_public_part for one in hidden for test in one.tests
        ):
            shown = notebook.ask(self._reference, public, everything=self._every_statement, **options)
        values: tuple[dict[str, Answer], dict[str, Answer]] = {}, {}
        if others := [one for one in hidden if one.written or one.name in self._declarations.variables]:
            values = self._answers(
                notebook.work,
                notebook.layout,
                [replace(one, tests=()) for one in others],
                **options | {"figures": True},
            )
        originals = {question.name: question for question in source.questions}
        for own, question in zip(public, hidden, strict=True):
            if declared := self._declarations.variables.get(question.name):
                self._add_variable(question, declared, values[0][question.name], values[1][question.name])
                self._require_sliced_value(notebook, options)
            elif original := originals.get(question.name):
                self._add_tests(source, original, own, question, shown[question.name], answers[question.name])
                if question.written:
                    model = values[0][question.name].written or WrittenAnswer()
                    self._guides.append(
                        MarkingGuide(question.name, original.points, original.prompt, model, original.scheme)
                    )
            else:
                self._add(own, question, 0)

    def _require_sliced_value(self, notebook: "_Notebook", options: dict[str, Any]) -> None:
        """If the latest variable is another when statements are left out, none may be."""
        from grader.questions.variable import difference

        question = self._hidden[-1]
        assert question.variable
        answer = notebook.ask(self._reference, [question], data=self._hidden_data, **options)[question.name]
        self._every_statement |= bool(
            answer.absent or difference(question.name, question.variable, answer.value)
        )

    def _record(
        self, notebook: "_Notebook", options: dict[str, Any]
    ) -> tuple[list[QuestionSpec], dict[str, Answer]]:
        """The hidden questions, each in the strictest form that the reference passes, and its answers."""
        questions = notebook.questions(public=False)
        answers = notebook.ask(
            self._reference, questions, data=self._hidden_data, everything=self._every_statement, **options
        )
        fallbacks = [
            ("everything", True, self._hidden_data),
            ("public data", True, self._reference.setting.data),
            ("student's functions", False, self._hidden_data),
        ]
        for fallback, given_functions, data in fallbacks:
            failing = {one.name for one in questions if _failures(one, answers[one.name])}
            others = notebook.questions(public=False, given_functions=given_functions)
            is_new = {
                "everything": not self._every_statement,
                "public data": bool(self._replaced),
                "student's functions": any(one not in questions for one in others if one.name in failing),
            }
            if not (failing and is_new[fallback]):
                continue
            everything = self._every_statement or fallback == "everything"
            again = notebook.ask(self._reference, others, data=data, everything=everything, **options)
            for at, other in enumerate(others):
                if other.name in failing and _failures(other, again[other.name]) < _failures(
                    questions[at], answers[other.name]
                ):
                    self._every_statement = everything
                    questions[at], answers[other.name] = (
                        replace(other, public_data=fallback == "public data"),
                        again[other.name],
                    )
                    if not given_functions:
                        notebook.students_functions.add(other.name)
                        self._built.remarks.append(
                            f"{other.name}: its tests work only with the student's copy of your given "
                            "functions, which a student could change."
                        )
        return questions, answers

    def _add_tests(
        self,
        source: Source,
        original: SourceQuestion,
        public: QuestionSpec,
        hidden: QuestionSpec,
        shown: Answer,
        answer: Answer,
    ) -> None:
        partial = source.tool == "nbgrader"
        titles = [test.title for test in (hidden if shown is answer else public).tests]
        by_title = dict(zip(titles, shown.verdicts, strict=True))
        public = replace(
            public,
            tests=tuple(recorded(test, by_title[test.title], partial=partial) for test in public.tests),
        )
        for written, test, verdict in zip(original.tests, hidden.tests, answer.verdicts, strict=True):
            place = f"{hidden.name}, {test.title} ({source.path.name}, cell {written.cell})"
            if why := why_it_fails(test, verdict, answer):
                self._built.failures.append(f"{place}:\n{why}")
            elif partial and test.points and verdict.number not in (None, test.points):
                self._built.remarks.append(
                    f"{place} ends in the number {verdict.number:g}, which is not taken for partial credit."
                )
        tests = (
            recorded(test, verdict, partial=partial)
            for test, verdict in zip(hidden.tests, answer.verdicts, strict=True)
        )
        self._add(public, replace(hidden, tests=tuple(tests)), original.points)


def _failures(question: QuestionSpec, answer: Answer) -> int:
    return sum(
        bool(why_it_fails(test, verdict, answer))
        for test, verdict in zip(question.tests, answer.verdicts, strict=True)
    )


class _Notebook:
    """One source notebook, as it is released and as the reference."""

    def __init__(
        self,
        folders: Folders,
        source: Source,
        extras: Mapping[str, int],
        local: Collection[str],
        work: Work,
        variables: Collection[str],
    ) -> None:
        self._variables = variables
        self._folders, self._source, self._extras, self._local, self.work = (
            folders,
            source,
            extras,
            local,
            work,
        )
        self._asked = [one for one in source.questions if one.tests or one.written]
        checks: dict[int, list[str]] = {}
        for question in self._asked:
            if question.tests and question.check_cell:
                checks.setdefault(question.end + (source.tool == "nbgrader"), []).append(question.name)
        for name, position in extras.items():
            checks.setdefault(position, []).append(name)
        cells, self._places = released_cells(source, checks)
        self.cells = tuple(cells)
        self.students_functions: set[str] = set()  # the questions whose tests need them
        self._own_cells = read_notebook(work.file, source.path.read_bytes())
        self.layout = Layout(self._own_cells, self.cells, self.questions(public=False))

    def ask(
        self, reference: Recorder, questions: Sequence[QuestionSpec], **changes: Any
    ) -> dict[str, Answer]:
        return reference.ask(self.work, self.layout, questions, **changes)

    def questions(self, *, public: bool, given_functions: bool = True) -> list[QuestionSpec]:
        """In the order of their places."""
        source, folders = self._source, self._folders
        names, found = Names(source, self._local, public=public), []
        with as_in_a_submission(folders.public), importing_from(folders.hidden):
            for question in self._asked:
                names.advance(question.end)
                tests, inherited = [], set[str]()
                for test in question.tests:
                    has_public_part = _has_code(test.public or "")
                    if has_public_part or not public:
                        code = test.public or "" if public else test.code
                        trusted = given_functions and question.name not in self.students_functions
                        resolved, earlier = names.resolve(test, code, given_functions=trusted)
                        tests.append(
                            replace(resolved, hidden=code != test.public, has_public_part=has_public_part)
                        )
                        inherited |= earlier
                found.append(
                    QuestionSpec(
                        name=question.name,
                        notebook=self.work.file,
                        place=self._places[question.end],
                        tests=tuple(tests),
                        all_or_nothing=question.all_or_nothing,
                        written=question.written,
                        reads=tuple(sorted(inherited)),
                    )
                )
        for name, position in self._extras.items():
            is_function = name not in self._variables
            place = self._places[position]
            found.append(
                QuestionSpec(
                    name=name,
                    notebook=self.work.file,
                    place=place,
                    function=is_function,
                    variable=None if is_function else _UNKNOWN,
                    reads=(name,) * (not is_function),
                )
            )
        return sorted(found, key=lambda question: question.place)

    def with_autotests(self, reference: Recorder, seed: str, options: dict[str, Any]) -> "_Notebook":
        """The same notebook with its AUTOTEST comments expanded, in the tests and in the stub."""
        source = self._source
        autotests = Autotests(
            next((path for path in source.settings_files if path.name == TEMPLATES_FILE), None), seed
        )
        originals = source.questions
        source.questions = [
            replace(
                one,
                tests=tuple(replace(test, code=autotests.probing(one.name, test.code)) for test in one.tests),
            )
            for one in originals
        ]
        probing = self._renewed()
        probing.ask(
            reference,
            probing.questions(public=False),
            everything=True,
            builtins=autotests.builtins,
            **options,
        )

        expanded = autotests.expanded
        source.questions = [
            replace(
                one,
                tests=tuple(
                    replace(
                        test,
                        code=expanded(one.name, test.code, test.code),
                        public=plain_python(expanded(one.name, test.public or "", test.code)),
                    )
                    for test in one.tests
                ),
            )
            for one in originals
        ]
        source.cells = [
            replace(
                cell,
                stub=expanded(cell.question, cell.stub or "", cell.solution or ""),
                solution=expanded(cell.question, cell.solution or "", cell.solution or ""),
            )
            if cell.role == "test"
            else cell
            for cell in source.cells
        ]
        return self._renewed()

    def _renewed(self) -> "_Notebook":
        return _Notebook(self._folders, self._source, self._extras, self._local, self.work, self._variables)


def _has_code(text: str) -> bool:
    """Whether it holds more than comments, strings and messages."""
    return not all(_SAYS_NOTHING.fullmatch(ast.unparse(one.syntax)) for one in statements_in(text))
