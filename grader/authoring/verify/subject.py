"""The built assignment that is being verified."""

from grader.authoring.cases.evaluating import as_in_a_submission
from grader.authoring.stubs import read_source
from grader.authoring.verify.findings import Finding, Kind
from grader.authoring.verify.reusing import Reusing
from grader.grading.stored.assignment import Assignment
from grader.model.author_files import run_file
from grader.model.course import Folders
from grader.model.submission import Cell, Work


class Subject:
    def __init__(self, folders: Folders, launcher: Reusing) -> None:
        self.folders, self.launcher = folders, launcher
        self.public, self.hidden = Assignment(folders.public), Assignment(folders.public, folders.hidden)
        self.sides = {"hidden": self.hidden, "public": self.public}
        for assignment in self.sides.values():
            assignment.read_all()
        self.exercises = self.hidden.declarations.exercises
        self.source = read_source(folders.reference)
        with as_in_a_submission(folders.public):
            self.reference = run_file(folders.reference)

    def work(self, source: str) -> Work:
        return Work(self.folders.reference.name, (Cell(None, source),))

    def finding(self, kind: Kind, exercise: str, message: str) -> Finding:
        """One that lies in an exercise's declaration."""
        return Finding(kind, f"{exercise}: {message}", self.folders.checks, self.exercises[exercise].line)
