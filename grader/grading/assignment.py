"""A built assignment, opened to grade with: its cases, tests, judges and figures."""

import pickle
from contextlib import chdir, suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from grader.errors import UsageError
from grader.grading.answers import Judge
from grader.grading.cases import Cases
from grader.model.assignment import FILE_NAME, ExerciseSpec, Manifest, case_file, read_stored, test_files_in
from grader.model.case_files import CaseFile, Diagnostics, Structure, read_case_file
from grader.model.names import identifier_of
from grader.model.notebook import HIDDEN_FILE, HiddenQuestions, QuestionSpec
from grader.model.submission import Work

if TYPE_CHECKING:
    from grader.model.declarations import Declarations, Figure


class Assignment:
    """An assignment's public checks and, given the folder `solutions`, its hidden ones too."""

    def __init__(self, folder: Path, solutions: Path | None = None) -> None:
        self.folder = folder
        self.solutions = solutions
        self.manifest = read_stored(folder / FILE_NAME, Manifest)
        self.specs = {spec.name: spec for spec in self.manifest.exercises}
        self.exercises = {
            name: ExerciseCases(self, spec) for name, spec in self.specs.items() if spec.has_cases
        }

    def validate(self) -> None:
        """Find a broken assignment before any student is graded."""
        for exercise in self.exercises.values():
            exercise.try_judges()
        if self.figures and not find_spec("matplotlib"):
            raise UsageError("The assignment's plots need matplotlib, which is not installed.")

    @cached_property
    def data(self) -> dict[str, bytes]:
        return {name: (self.folder / name).read_bytes() for name in self.manifest.data}

    @cached_property
    def hidden_questions(self) -> HiddenQuestions | None:
        if not (self.solutions and self.manifest.notebook):
            return None
        return read_stored(self.solutions / HIDDEN_FILE, HiddenQuestions)

    @cached_property
    def questions(self) -> tuple[QuestionSpec, ...]:
        """Those that are asked at a place in a notebook."""
        found = self.hidden_questions or self.manifest.notebook
        return found.questions if found else ()

    @cached_property
    def functions(self) -> list[str]:
        """The exercises that are functions or classes."""
        others = {question.name for question in self.questions if not question.function}
        return [name for name in self.specs if name not in others]

    @cached_property
    def secrets(self) -> dict[str, bytes]:
        """The data files that students do not get."""
        names = self.hidden_questions.files if self.hidden_questions else ()
        return {name: (self.solutions / name).read_bytes() for name in names if self.solutions}

    def data_for(self, work: Work) -> dict[str, bytes]:
        """The data files, and the stub of each module of the package that was not handed in."""
        stubs = {
            path: text.encode() for path, text in self.manifest.modules.items() if path not in work.beside
        }
        spec = self.manifest.notebook
        return stubs | (spec.data_beside(work, self.data) if spec else self.data)

    def test_files(self, *, practice: bool) -> list[Path]:
        names = sorted([*self.manifest.tests, *(self.manifest.practice if practice else ())])
        return [
            *(self.folder / name for name in names),
            *(test_files_in(self.solutions) if self.solutions else []),
        ]

    @cached_property
    def declarations(self) -> "Declarations":
        return self._declared_in("checks.py")

    @cached_property
    def figures(self) -> "list[Figure]":
        return self._declared_in("plots.py").figures if (self.folder / "plots.py").is_file() else []

    def hidden_module(self, name: str) -> ModuleType | None:
        if self.solutions is None or not (self.solutions / f"{name}.py").is_file():
            return None
        from grader.model.author_files import importing_from, run_file

        with chdir(self.folder), importing_from(self.folder):
            return run_file(self.solutions / f"{name}.py")

    def load_reference(self) -> ModuleType:
        from grader.model.author_files import importing_from
        from grader.model.reference import load_reference, names_needed

        assert self.solutions
        with chdir(self.folder), importing_from(self.folder):
            return load_reference(self.folder, self.solutions, names_needed(self.declarations.exercises))

    @cached_property
    def reference_work(self) -> Work:
        """The reference, as if a student had handed it in."""
        from grader.intake.sources import read_cells

        assert self.solutions
        script = self.solutions / f"{self.manifest.name}.py"
        modules = {path: (self.solutions / path).read_bytes() for path in self.manifest.modules}
        if (spec := self.manifest.notebook) and spec.cells:
            from grader.intake.student_files import choose_work

            paths = (path.relative_to(self.solutions).as_posix() for path in self.solutions.rglob("*"))
            own = [name for name in paths if name in spec.cells or spec.is_students_file(name)]
            files = {name: path.read_bytes() for name in own if (path := self.solutions / name).is_file()}
            return choose_work(files | modules, self.manifest)[0]
        cells = read_cells(script.name, script.read_bytes()) if self.manifest.stub else ()
        return Work(script.name, cells, modules, modules=tuple(modules))

    @cached_property
    def stub_work(self) -> Work:
        """The stubs, as if a student had handed them in."""
        from grader.intake.student_files import choose_work

        stubs = {name: (self.folder / name).read_bytes() for name in self.manifest.stub_digests}
        return choose_work(stubs, self.manifest)[0]

    def _declared_in(self, name: str) -> "Declarations":
        from grader.model.declarations import Declarations

        with chdir(self.folder):
            return Declarations(self.folder / name)


class ExerciseCases:
    """All the cases of one exercise, and how it is called and judged.

    Each is read when it is first needed.
    """

    def __init__(self, assignment: Assignment, spec: ExerciseSpec) -> None:
        self.assignment = assignment
        self.spec = spec

    @cached_property
    def _public_file(self) -> CaseFile:
        return read_case_file(case_file(self.assignment.folder, self.spec.name))

    @cached_property
    def diagnostics(self) -> Diagnostics:
        assert self._public_file.diagnostics
        return self._public_file.diagnostics

    @cached_property
    def structure(self) -> Structure:
        return self._public_file.structure or Structure()

    @cached_property
    def probes(self) -> Cases | None:
        stored = self.structure.probes
        return Cases(stored, self.spec.returns) if stored else None

    @cached_property
    def public(self) -> Cases:
        return Cases(self._public_file.scored, self.spec.returns)

    @cached_property
    def hidden(self) -> Cases:
        assert self.assignment.solutions
        return Cases(
            read_case_file(case_file(self.assignment.solutions, self.spec.name)).scored, self.spec.returns
        )

    @cached_property
    def diagnostic(self) -> Cases:
        return Cases(self.diagnostics.cases, self.spec.returns)

    @cached_property
    def sample(self) -> Cases:
        return Cases(self.diagnostics.sample, self.spec.returns)

    @cached_property
    def advice(self) -> Cases:
        return Cases(self.diagnostics.advice_cases, self.spec.returns)

    @cached_property
    def pickled_call(self) -> bytes | None:
        if self.spec.call is None:
            return None
        return self._pickled(self.assignment.declarations.exercises[self.spec.name].call)

    @cached_property
    def pickled_judge(self) -> bytes | None:
        """The public judge, for the search. One that cannot be sent leaves it the expected values alone."""
        with suppress(pickle.PicklingError, TypeError):
            return self._pickled(self.public_judge) if self.public_judge else None
        return None

    def _pickled(self, function: object) -> bytes:
        import cloudpickle

        with self.assignment.declarations.unimportable():
            return bytes(cloudpickle.dumps(function, pickle.HIGHEST_PROTOCOL))

    @cached_property
    def public_judge(self) -> Judge | None:
        return self.assignment.declarations.exercises[self.spec.name].judge if self.spec.judged else None

    @cached_property
    def hidden_judge(self) -> Judge | None:
        if not self.spec.judged:
            return None
        return getattr(
            self.assignment.hidden_module("judges"), identifier_of(self.spec.name), self.public_judge
        )

    def try_judges(self) -> None:
        """While grading, a judge's error counts against the answer, so a slip in one would fail everyone."""
        if not self.spec.judged:
            return
        from copy import deepcopy

        from grader.model.author_files import blaming

        folder, solutions = self.assignment.folder, self.assignment.solutions
        place = f"{folder / 'checks.py'}, line {self.assignment.declarations.exercises[self.spec.name].line}"
        sides = [(self.public_judge, self.public), *([(self.hidden_judge, self.hidden)] if solutions else [])]
        for judge, cases in sides:
            for expected, arguments in zip(cases.expected, cases.arguments, strict=True):
                assert judge
                with chdir(folder), blaming(folder, solutions or folder, otherwise=place):
                    verdict = judge(deepcopy(expected), *deepcopy((expected, *arguments)))
                    if verdict is not None and not verdict:
                        raise ValueError(f"a judge of {self.spec.name} rejects the reference's own answer")
