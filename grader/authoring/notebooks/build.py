"""Builds the questions of an assignment whose reference is a source notebook, or a script with variables.

Each question has two versions: the public one in `assignment.json`, and the hidden one in `questions.json`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grader.authoring.cases.evaluator import as_in_a_submission
from grader.authoring.notebooks import needs
from grader.authoring.notebooks.autotests import with_autotests
from grader.authoring.notebooks.questions import UNKNOWN, NotebookQuestions, positions_of
from grader.authoring.notebooks.recording import (
    Recorder,
    grading_launcher,
    recorded,
    variable_specs,
    why_it_fails,
)
from grader.authoring.notebooks.source import Source, SourceQuestion
from grader.authoring.notebooks.stub import stub_notebook
from grader.authoring.stubs import section_on
from grader.errors import UsageError
from grader.execution.limits import Watchdog
from grader.grading.notebook_results import AskedQuestion
from grader.grading.notebook_run import RunSettings
from grader.intake.notebooks import read_notebook
from grader.loading.places import Layout
from grader.model.assignment import ExerciseSpec
from grader.model.author_files import importing_data_modules, importing_from
from grader.model.course import Folders
from grader.model.declarations import Declarations
from grader.model.formats import readable_json
from grader.model.notebook import (
    HIDDEN_FILE,
    HiddenQuestions,
    NotebookSpec,
    QuestionSpec,
    ReleasedCell,
    Seeds,
)
from grader.model.submission import Work
from grader.model.written import FILE_NAME as GUIDES_FILE
from grader.model.written import MarkingGuide, MarkingGuides, WrittenAnswer

_LEAST_SECONDS = 120  # for each statement, so that a slow reference is measured and not stopped


class BuiltQuestions(Struct, kw_only=True):
    """The part of a build that comes from notebooks and variables."""

    spec: NotebookSpec
    packages: list[str]
    data: list[str]
    exercises: list[ExerciseSpec] = []  # all but those with drawn cases
    order: list[str] = []  # of all the exercises
    files: dict[Path, bytes] = {}
    stubs: dict[str, str] = {}
    imports: str = ""  # what stands for the script stub: the packages that the notebook imports
    failures: list[str] = []  # a paragraph on each test that the reference does not pass
    remarks: list[str] = []
    slowest: float = 0  # the seconds that the slowest statement took


def build_questions(
    folders: Folders, sources: list[Source], declarations: Declarations, seed: str
) -> BuiltQuestions:
    settings = declarations.settings
    positions = positions_of(
        sources,
        _extras(declarations, sources, folders.checks),
        folders.checks,
        {name: one.question for name, one in declarations.variables.items() if one.question},
    )
    beside = needs.authors_files(folders.public)
    codes = [code for source in sources for code in needs.code_of(source)]
    data = sorted({*settings.data, *needs.named_files(codes, folders.public, beside)})
    pictures = {name for source in sources for name in needs.linked_files(source) if name in beside} - {*data}
    spec = NotebookSpec(
        cells={},
        questions=(),
        seconds=settings.cell_seconds,
        student_files=tuple(sorted({Path(name).as_posix() for one in sources for name in one.student_files})),
        shared_names=any(source.tool == "nbgrader" for source in sources),
        pictures=tuple(sorted(pictures)),
    )
    settings_files = {path.name for source in sources for path in source.settings_files}
    own_files = _read(folders.hidden, [*filter(spec.is_students_file, needs.files_below(folders.hidden))])
    secrets = [name for name in needs.hidden_data(folders) if name not in {*own_files, *settings_files}]
    modules = needs.module_names([*data, *secrets, *own_files, *spec.student_files])
    found, missing = needs.packages_of(sources, [folders.public / name for name in data], modules)
    roots = sorted({name.partition(".")[0] for name in (*found, *missing)})
    built = BuiltQuestions(
        spec=spec,
        packages=sorted({*settings.packages, *found}),
        data=data,
        imports="".join(f"import {name}\n" for name in ("numpy", *roots)),
        remarks=[f"The notebook imports {name}, which is not installed." for name in missing],
    )
    with _builder(folders, declarations, built, secrets) as builder:
        for source in sources:
            work = Work(source.path.name, (), own_files)
            builder.add_notebook(source, work, positions[source.path], modules, seed)
        return builder.finish()


def build_script_questions(folders: Folders, declarations: Declarations) -> BuiltQuestions:
    """For a script, whose variables are judged at its end."""
    settings = declarations.settings
    spec = NotebookSpec(cells={}, questions=(), seconds=settings.cell_seconds)
    built = BuiltQuestions(spec=spec, packages=[*settings.packages], data=[*settings.data])
    secrets = [name for name in needs.hidden_data(folders) if name in settings.data]
    with _builder(folders, declarations, built, secrets) as builder:
        builder.add_script()
        return builder.finish()


def _extras(declarations: Declarations, sources: Sequence[Source], checks: Path) -> list[str]:
    """What checks.py asks of the notebooks. An exercise with a module's name is a package's."""
    extras = [name for name in (*declarations.exercises, *declarations.variables) if ":" not in name]
    if taken := {question.name for source in sources for question in source.questions} & {*extras}:
        raise UsageError(f"{checks}: {min(taken)} is the name of a question too. Rename the question.")
    if declarations.written:
        raise UsageError(f"{checks}: written() is for scripts. Mark the question in the notebook itself.")
    return extras


def _read(folder: Path, names: Collection[str]) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in names}


@contextmanager
def _builder(
    folders: Folders, declarations: Declarations, built: BuiltQuestions, secrets: Collection[str]
) -> Iterator["_Builder"]:
    memory_mb = declarations.settings.memory_mb
    with (
        grading_launcher(folders, built.packages, memory_mb) as launcher,
        closing(Watchdog(memory_mb)) as watchdog,
        importing_data_modules(folders.public, built.data),
        as_in_a_submission(folders.public),
        importing_from(folders.hidden),
    ):
        settings = RunSettings(
            spec=built.spec,
            launcher=launcher,
            watchdog=watchdog,
            packages=built.packages,
            seconds=max(built.spec.seconds, _LEAST_SECONDS),
            data=_read(folders.public, built.data),
            secrets=_read(folders.hidden, secrets),
            recording=True,
            figures=False,
        )
        yield _Builder(folders, declarations, settings, built)


class _Builder:
    """Gathers both versions of each question, and what the reference says of them."""

    def __init__(
        self, folders: Folders, declarations: Declarations, settings: RunSettings, built: BuiltQuestions
    ) -> None:
        self._folders, self._declarations = folders, declarations
        self._settings, self._built = settings, built
        self._replaced = {  # the hidden data files that take the place of a public one
            name: content
            for name, content in settings.secrets.items()
            if settings.data.get(name, content) != content
        }
        self._public: list[QuestionSpec] = []
        self._hidden: list[QuestionSpec] = []
        self._guides: list[MarkingGuide] = []
        self._cells: dict[str, tuple[ReleasedCell, ...]] = {}
        self._seeds: dict[str, Seeds] = {}
        self._recorders: list[Recorder] = []

    def finish(self) -> BuiltQuestions:
        built, folder = self._built, self._folders.hidden
        every_statement = any(recorder.every_statement for recorder in self._recorders)
        built.spec = replace(
            built.spec, cells=self._cells, questions=tuple(self._public), every_statement=every_statement
        )
        questions = HiddenQuestions(
            questions=tuple(self._hidden),
            seeds=self._seeds,
            files=tuple(self._settings.secrets),
            replaced=tuple(self._replaced),
        )
        built.files[folder / HIDDEN_FILE] = readable_json(questions)
        built.files[folder / GUIDES_FILE] = readable_json(MarkingGuides(guides=tuple(self._guides)))
        built.order = [question.name for question in self._hidden]
        built.slowest = max(recorder.slowest for recorder in self._recorders)
        return built

    def add_script(self) -> None:
        path, variables, written = (
            self._folders.reference,
            self._declarations.variables,
            self._declarations.written,
        )
        questions = [
            QuestionSpec(
                name=name,
                notebook="",
                place=0,
                reads=(name,),
                written=name in written,
                variable=UNKNOWN if name in variables else None,
            )
            for name in (*variables, *written)
        ]
        layout = Layout(read_notebook(path.name, path.read_bytes()), (), questions)
        versions, models = self._values(self._recorder(Work(path.name, ()), layout, Seeds()), questions)
        for name in variables:
            self._add(*versions[name], variables[name].points)
        for question in questions[len(variables) :]:
            name, points = question.name, written[question.name].points
            self._add(question, question, points)
            prompt = written[name].prompt or section_on(self._folders, name)
            self._guides.append(MarkingGuide(name, points, prompt, models[name]))

    def add_notebook(
        self, source: Source, work: Work, extras: Mapping[str, int], modules: Collection[str], seed: str
    ) -> None:
        variables = self._declarations.variables

        def probe(probing: Source, builtins: Mapping[str, object]) -> None:
            notebook = NotebookQuestions(probing, extras, variables, modules)
            recorder = self._recorder(work, notebook.layout, source.seeds)
            recorder.ask(notebook.with_tests(public=False), everything=True, builtins=builtins)

        source = with_autotests(source, seed, probe)
        notebook = NotebookQuestions(source, extras, variables, modules)
        self._cells[work.file], self._seeds[work.file] = notebook.cells, source.seeds
        self._built.stubs[work.file] = stub_notebook(source, notebook.cells)

        recorder = self._recorder(work, notebook.layout, source.seeds)
        hidden, borrowers = recorder.strictest(notebook)
        self._built.remarks += (
            f"{name}: its tests work only with the student's copy of your given functions, "
            "which a student could change."
            for name in borrowers
        )
        public = notebook.with_tests(public=True, students_functions=borrowers)
        # A test that is public as a whole has been run already, unless that was on other data.
        is_cut = any(
            test.hidden and test.has_public_part for one in hidden.values() for test in one.question.tests
        )
        shown = recorder.ask(public, hidden_data=False) if is_cut or self._replaced else hidden
        versions, models = self._values(recorder, notebook.layout.questions)
        originals = {question.name: question for question in source.questions}
        for question in public:
            name = question.name
            if name in variables:
                self._add(*versions[name], variables[name].points)
            elif original := originals.get(name):
                self._add_tests(source, original, question, shown[name], hidden[name])
                if question.written:
                    points, prompt, scheme = original.points, original.prompt, original.scheme
                    self._guides.append(MarkingGuide(name, points, prompt, models[name], scheme))
            else:
                self._add(question, question, 0)

    def _recorder(self, work: Work, layout: Layout, seeds: Seeds) -> Recorder:
        data = self._built.spec.data_beside(work, self._settings.data)
        settings = replace(self._settings, data=data, seeds=seeds)
        self._recorders.append(Recorder(settings, self._replaced, work, layout))
        return self._recorders[-1]

    def _values(
        self, recorder: Recorder, questions: Sequence[QuestionSpec]
    ) -> tuple[dict[str, tuple[QuestionSpec, QuestionSpec]], dict[str, WrittenAnswer]]:
        """The two versions of each variable's question, and the model answer of each written one."""
        written, variables = (
            [one for one in questions if one.written],
            [one for one in questions if one.variable],
        )
        public = recorder.ask([*variables, *written], hidden_data=False, everything=True, figures=True)
        hidden = recorder.ask(variables, everything=True) if self._replaced else public
        versions = {}
        for question in variables:
            name, declared = question.name, self._declarations.variables[question.name]
            place = f"{self._folders.checks}, line {declared.line}"
            shown, graded = variable_specs(declared, public[name].answer, hidden[name].answer, place)
            versions[name] = replace(question, variable=shown), replace(question, variable=graded)
        recorder.confirm([graded for _, graded in versions.values()])
        return versions, {one.name: public[one.name].answer.written or WrittenAnswer() for one in written}

    def _add(self, public: QuestionSpec, hidden: QuestionSpec, points: float) -> None:
        self._public.append(public)
        self._hidden.append(hidden)
        if not hidden.function:
            seconds = self._built.spec.seconds
            no_cases = ExerciseSpec(
                hidden.name, points, 0, seconds, (), (), (), None, None, False, False, False, ()
            )
            self._built.exercises.append(no_cases)

    def _add_tests(
        self,
        source: Source,
        original: SourceQuestion,
        public: QuestionSpec,
        shown: AskedQuestion,
        hidden: AskedQuestion,
    ) -> None:
        has_partial_credit = source.tool == "nbgrader"
        for written, (test, verdict) in zip(original.tests, hidden.tests, strict=True):
            place = f"{original.name}, {test.title} ({source.path.name}, cell {written.cell})"
            if why := why_it_fails(test, verdict, hidden.answer):
                self._built.failures.append(f"{place}:\n{why}")
            elif has_partial_credit and test.points and verdict.number not in (None, test.points):
                self._built.remarks.append(
                    f"{place} ends in the number {verdict.number:g}, which is not taken for partial credit."
                )
        self._add(
            recorded(public, shown, partial=has_partial_credit),
            recorded(hidden.question, hidden, partial=has_partial_credit),
            original.points,
        )
