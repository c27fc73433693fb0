"""The assignment in nbgrader."""

from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import new_code_cell, new_notebook
from nbgrader.api import Gradebook
from nbgrader.apps import NbGraderAPI
from nbgrader.coursedir import CourseDirectory

from benchmarks.answers import EXERCISES
from benchmarks.peers.cases import source_of_test

NAME = "work"


class Course:
    def __init__(self, folder: Path, cases: Path) -> None:
        self.folder = folder
        tests = [_cell(name, source_of_test(name, cases), grade=True, points=25) for name in EXERCISES]
        source = new_notebook(cells=[_cell("answers", "", solution=True), *tests])
        source.metadata.kernelspec = {"display_name": "Python 3", "language": "python", "name": "python3"}
        _write(source, folder / "source" / NAME)
        self.api = NbGraderAPI(CourseDirectory(root=str(folder), course_id="benchmark"))
        _succeed(self.api.generate_assignment(NAME))

    def hand_in(self, submission: Path) -> str:
        student = f"{submission.parent.name}-{submission.stem}"
        _write(self._filled_in(submission), self.folder / "submitted" / student / NAME)
        return student

    def grade(self, student: str) -> list[str]:
        _succeed(self.api.autograde(NAME, student))
        with Gradebook(self.api.coursedir.db_url) as book:
            grades = book.find_submission_notebook(NAME, NAME, student).grades
            return [grade.name for grade in grades if grade.score < 25]

    def prepare_local_check(self, script: Path) -> None:
        _write(self._filled_in(script), self.folder)

    def _filled_in(self, submission: Path) -> Any:
        """nbgrader takes only its own notebook, so the student's code goes into that one's answer cell."""
        code = submission.read_text(encoding="utf-8")
        if submission.suffix == ".ipynb":
            cells = nbformat.reads(code, as_version=4).cells
            code = "\n\n".join(cell.source for cell in cells if cell.cell_type == "code")
        released = nbformat.read(self.folder / "release" / NAME / f"{NAME}.ipynb", as_version=4)
        released.cells[0].source = code
        return released


def _cell(name: str, source: str, **kind: object) -> Any:
    plain = {"grade": False, "solution": False, "locked": False, "schema_version": 3}
    return new_code_cell(source, metadata={"nbgrader": {**plain, "grade_id": name, **kind}})


def _write(notebook: Any, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, folder / f"{NAME}.ipynb")


def _succeed(outcome: dict[str, Any]) -> None:
    if not outcome["success"]:
        raise RuntimeError(outcome)
