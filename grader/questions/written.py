"""The question that a person marks. It gathers the student's answer, and gives no points."""

import re
import textwrap
from collections.abc import Mapping, Sequence

from grader.execution.protocol import MOST_OUTPUT_BYTES
from grader.grading.run import bounded
from grader.intake.notebooks import OTTER_PLACEHOLDER, lines_of
from grader.loading.places import Layout
from grader.model.notebook import QuestionSpec, Shown
from grader.model.submission import Cell, Problem
from grader.model.written import WrittenAnswer

_MOST_FIGURES = 12
_LONGEST_FIGURE = 3_000_000
_LONGEST_TEXT = 50_000
_PNG = re.compile(r"iVBORw0KGgo[A-Za-z0-9+/]*={0,2}")
_PLACEHOLDERS = re.compile(
    rf"(?m)^[ \t]*(?:{re.escape(OTTER_PLACEHOLDER)}|YOUR ANSWER HERE|<!-- (?:BEGIN|END) QUESTION -->"
    r"|.*(?:BEGIN|END) SOLUTION.*)[ \t]*$"
)


def read_answer(layout: Layout, question: QuestionSpec) -> WrittenAnswer:
    """What the student wrote, with nothing run."""
    texts: list[str] = []
    code: list[Cell] = []
    pictures: list[str] = []
    blank = True
    for cell, released in layout.answer_cells(question):
        given = set(lines_of(released.text)) if released else set()
        added = [line for line in lines_of(_PLACEHOLDERS.sub("", cell.text)) if line not in given]
        is_answer = released is None or released.role == "answer"
        if released and released.role in ("check", "test", "locked"):
            continue
        blank &= not added
        if cell.kind == "code" and (added or (released and is_answer)):
            code.append(Cell(cell.number, cell.text))
        elif added:  # of a prompt that the answer was typed into, only what was typed
            texts.append(_PLACEHOLDERS.sub("", cell.text).strip() if is_answer else "\n".join(added))
            pictures += cell.pictures
    if blank:
        return WrittenAnswer(blank=True)
    return WrittenAnswer(
        "\n\n".join(texts)[:_LONGEST_TEXT], tuple(code), figures=tuple(pictures[:_MOST_FIGURES])
    )


def from_variable(value: object, error: Problem | None) -> WrittenAnswer:
    """A script's answer, which is the text that a variable holds."""
    text = "" if value is None or value is ... else textwrap.dedent(str(value)).strip()
    return WrittenAnswer(text[:_LONGEST_TEXT], error=error, blank=not (text or error))


def steps_of(layout: Layout, answer: WrittenAnswer) -> list[int]:
    numbers = {cell.number for cell in answer.code}
    return [at for at, step in enumerate(layout.steps) if step.number in numbers and not step.test]


def with_output(
    answer: WrittenAnswer, steps: Sequence[int], shown: Mapping[int, Shown], failures: Mapping[int, Problem]
) -> WrittenAnswer:
    """The answer with what its code printed, drew or raised. All of that is the student's process's word."""
    own = [shown[at] for at in steps if at in shown]
    drawn = [
        one for each in own for one in each.figures if len(one) <= _LONGEST_FIGURE and _PNG.fullmatch(one)
    ]
    figures = (*answer.figures, *(f"data:image/png;base64,{one}" for one in drawn))[:_MOST_FIGURES]
    error = next((bounded(failures[at]) for at in steps if at in failures), None)
    output = "".join(each.printed for each in own)[:MOST_OUTPUT_BYTES]
    return WrittenAnswer(answer.text, answer.code, output, figures, error, answer.blank)
