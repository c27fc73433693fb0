"""A built assignment, opened with its public checks or with its hidden ones."""

import pickle
from collections.abc import Callable
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grader.errors import UsageError
from grader.grading.stored.cases import Cases
from grader.model import assignment as manifest
from grader.model.assignment import ExerciseSpec, Manifest, case_file, read_stored
from grader.model.case_files import CaseFile, Study

if TYPE_CHECKING:
    from types import ModuleType

    from grader.grading.declared.declaring import Declarations, Figure

Judge = Callable[..., Any]


class Assignment:
    def __init__(self, folder: Path, solutions: Path | None = None) -> None:
        self.folder = folder
        self.solutions = solutions
        self.manifest = read_stored(folder / manifest.FILE_NAME, Manifest)
        self.exercises = {spec.name: Material(self, spec) for spec in self.manifest.exercises}

    def read_all(self) -> None:
        """Find a broken assignment before any student is graded."""
        for material in self.exercises.values():
            _ = material.scored, material.first_look, material.pickled_call
            material.try_judges()
        _ = self.data
        if self.figures and not find_spec("matplotlib"):
            raise UsageError("The assignment's plots need matplotlib, which is not installed.")

    @cached_property
    def data(self) -> dict[str, bytes]:
        return {name: (self.folder / name).read_bytes() for name in self.manifest.data}

    @cached_property
    def test_files(self) -> list[Path]:
        hidden = sorted(self.solutions.glob("test_*.py")) if self.solutions else []
        return [*(self.folder / name for name in self.manifest.tests), *hidden]

    @cached_property
    def declarations(self) -> "Declarations":
        from grader.grading.declared.declaring import Declarations

        return Declarations(self.folder / "checks.py")

    @cached_property
    def figures(self) -> "list[Figure]":
        if not (self.folder / "plots.py").is_file():
            return []
        from grader.grading.declared.declaring import Declarations

        return Declarations(self.folder / "plots.py").figures

    def hidden_module(self, name: str) -> "ModuleType | None":
        if self.solutions is None or not (self.solutions / f"{name}.py").is_file():
            return None
        from grader.model.author_files import run_file

        return run_file(self.solutions / f"{name}.py")


class Material:
    """All that one exercise is checked with, each piece read when it is first needed."""

    def __init__(self, assignment: Assignment, spec: ExerciseSpec) -> None:
        self.assignment = assignment
        self.spec = spec

    @cached_property
    def _public_file(self) -> CaseFile:
        return read_stored(case_file(self.assignment.folder, self.spec.name), CaseFile)

    @cached_property
    def study(self) -> Study:
        assert self._public_file.study
        return self._public_file.study

    @cached_property
    def public(self) -> Cases:
        return Cases(self._public_file.scored, self.spec.returns)

    @cached_property
    def scored(self) -> Cases:
        if self.assignment.solutions is None:
            return self.public
        hidden = read_stored(case_file(self.assignment.solutions, self.spec.name), CaseFile)
        return Cases(hidden.scored, self.spec.returns)

    @cached_property
    def ladder(self) -> Cases:
        return Cases(self.study.ladder, self.spec.returns)

    @cached_property
    def first_look(self) -> Cases:
        return Cases(self.study.first_look, self.spec.returns)

    @cached_property
    def first_look_rung(self) -> int:
        """The first look is also a case of the ladder."""
        return self.study.ladder.arguments.index(self.study.first_look.arguments[0])

    @cached_property
    def advice(self) -> Cases:
        return Cases(self.study.advice_cases, self.spec.returns)

    @cached_property
    def pickled_call(self) -> bytes | None:
        if self.spec.call is None:
            return None
        import cloudpickle

        declarations = self.assignment.declarations
        with declarations.unimportable():
            call = declarations.exercises[self.spec.name].call
            return bytes(cloudpickle.dumps(call, pickle.HIGHEST_PROTOCOL))

    @cached_property
    def public_judge(self) -> Judge | None:
        return self.assignment.declarations.exercises[self.spec.name].judge if self.spec.judged else None

    @cached_property
    def judge(self) -> Judge | None:
        if not self.spec.judged:
            return None
        return getattr(self.assignment.hidden_module("judges"), self.spec.name, self.public_judge)

    def try_judges(self) -> None:
        """While grading, a judge's error counts against the answer, so a slip in one would fail everyone."""
        if not self.spec.judged:
            return
        from copy import deepcopy

        from grader.model.author_files import blaming

        folder, solutions = self.assignment.folder, self.assignment.solutions
        place = f"{folder / 'checks.py'}, line {self.assignment.declarations.exercises[self.spec.name].line}"
        for judge, cases in ((self.public_judge, self.public), (self.judge, self.scored)):
            for expected, arguments in zip(cases.expected, cases.arguments, strict=True):
                assert judge
                with blaming(folder, solutions or folder, otherwise=place):
                    verdict = judge(deepcopy(expected), *deepcopy((expected, *arguments)))
                    if verdict is not None and not verdict:
                        raise ValueError(f"a judge of {self.spec.name} rejects the reference's own answer")
