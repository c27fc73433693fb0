"""The built assignment that is being verified, and what can be found wrong with it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct

from grader.authoring.cases.evaluator import as_in_a_submission
from grader.authoring.stubs import read_source
from grader.grading.assignment import Assignment
from grader.model.course import Folders
from grader.model.reference import on_reference
from grader.model.submission import Cell, Work

FlawKind = Literal["stale", "leak", "marks", "mutant", "small", "loose", "float32", "time", "few", "plot"]
_ALWAYS_FAULTS = ("stale", "leak", "marks")


class Flaw(Struct, frozen=True):
    """One finding of `verify`."""

    kind: FlawKind
    message: str
    path: Path | None = None
    line: int | None = None

    def is_allowed(self) -> bool:
        """Whether its line has a comment such as `# verify: allow loose, float32`."""
        if self.kind in _ALWAYS_FAULTS or not (self.path and self.line):
            return False
        text = read_source(self.path).split("\n")[self.line - 1]
        return bool(re.search(rf"#\s*verify:\s*allow\b.*\b{self.kind}s?\b", text, re.I))


class MutantCount(Struct, frozen=True):
    """What became of one exercise's mutants."""

    exercise: str
    caught: int
    equivalent: int
    surviving: int


class Subject:
    """The assignment that is being verified, with its reference loaded."""

    def __init__(self, folders: Folders) -> None:
        self.folders = folders
        self.public, self.hidden = Assignment(folders.public), Assignment(folders.public, folders.hidden)
        self.hidden.validate()
        with as_in_a_submission(folders.public):
            self.reference = self.hidden.load_reference()
        self.exercises = on_reference(self.hidden.declarations.exercises, self.reference)
        # By path from the solutions' folder. The path "" stands for the script.
        self.sources = {path: read_source(self.file(path)) for path in self.hidden.manifest.modules}
        if self.hidden.manifest.stub:
            self.sources[""] = read_source(folders.reference)

    def file(self, path: str) -> Path:
        return self.folders.hidden / path if path else self.folders.reference

    def work(self, changed: Mapping[str, str] | None = None) -> Work:
        """The reference as a submission, with other text for some of its `sources`."""
        sources = {**self.sources, **(changed or {})}
        cells = (Cell(None, sources.pop("")),) if "" in sources else ()
        modules = {path: source.encode() for path, source in sources.items()}
        return Work(self.folders.reference.name, cells, modules, modules=tuple(modules))

    def flaw(self, kind: FlawKind, exercise: str, message: str) -> Flaw:
        """One that lies in an exercise's declaration."""
        return Flaw(kind, f"{exercise}: {message}", self.folders.checks, self.exercises[exercise].line)
