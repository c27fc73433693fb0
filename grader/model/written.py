"""Written questions, which a person marks: a student's answer, and the guide that it is marked by.

`build` writes the guides to `solutions/NAME/marking.json`, and `grade` copies them into the class's record.
They are never part of a result, so no student's file or page can hold a model answer.
"""

from pathlib import Path

from msgspec import Struct

from grader.model.assignment import FORMAT, read_stored
from grader.model.submission import Cell, Problem

FILE_NAME = "marking.json"


class WrittenAnswer(Struct, frozen=True):
    """What stands in a written question's cells. In a student's answer, all of it is untrusted."""

    text: str = ""  # Markdown
    code: tuple[Cell, ...] = ()
    output: str = ""  # what that code printed when the grader ran it
    figures: tuple[str, ...] = ()  # data: URIs of the pictures that the code drew, or that the text attaches
    error: Problem | None = None  # why the code did not run to its end
    blank: bool = False  # nothing was added to the cells as they were released


class MarkingGuide(Struct, frozen=True):
    """What staff need to mark one question. Only the prompt may be shown to students."""

    exercise: str
    points: float
    prompt: str  # Markdown
    model_answer: WrittenAnswer = WrittenAnswer()
    scheme: str = ""  # the author's notes for markers, in Markdown


class MarkingGuides(Struct, frozen=True, kw_only=True):
    numgrader_format: int = FORMAT
    guides: tuple[MarkingGuide, ...]


def read_guides(solutions: Path) -> tuple[MarkingGuide, ...]:
    """The guides of an assignment, in the order of its questions. Most assignments have none."""
    path = solutions / FILE_NAME
    return read_stored(path, MarkingGuides).guides if path.is_file() else ()
