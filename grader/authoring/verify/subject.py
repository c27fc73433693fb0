"""The built assignment that is being verified, and what can be found wrong with it."""

import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from grader.authoring.cases.reference import as_in_a_submission
from grader.authoring.stubs import read_source
from grader.grading.assignment import Assignment
from grader.model.author_files import run_file
from grader.model.course import Folders
from grader.model.submission import Cell, Work

Kind = Literal["stale", "leak", "marks", "mutant", "small", "loose", "float32", "time", "few", "plot"]
_ALWAYS_FAULTS = ("stale", "leak", "marks")


class Flaw(Struct, frozen=True):
    """One finding of `verify`."""

    kind: Kind
    message: str
    path: Path | None = None
    line: int | None = None

    def is_allowed(self) -> bool:
        """Whether its line has a comment such as `# verify: allow loose, float32`."""
        if self.kind in _ALWAYS_FAULTS or not (self.path and self.line):
            return False
        text = read_source(self.path).split("\n")[self.line - 1]
        return bool(re.search(rf"#\s*verify:\s*allow\b.*\b{self.kind}s?\b", text, re.I))


class Subject:
    def __init__(self, folders: Folders) -> None:
        self.folders = folders
        self.public, self.hidden = Assignment(folders.public), Assignment(folders.public, folders.hidden)
        self.hidden.validate()
        self.exercises = self.hidden.declarations.exercises
        self.source = read_source(folders.reference)
        with as_in_a_submission(folders.public):
            self.reference = run_file(folders.reference)

    def work(self, source: str) -> Work:
        return Work(self.folders.reference.name, (Cell(None, source),))

    def flaw(self, kind: Kind, exercise: str, message: str) -> Flaw:
        """One that lies in an exercise's declaration."""
        return Flaw(kind, f"{exercise}: {message}", self.folders.checks, self.exercises[exercise].line)
