"""The question that a person marks. It gathers the student's answer, and gives no points."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from grader.execution.protocol import MOST_OUTPUT_BYTES
from grader.grading.run import bounded
from grader.intake.notebooks import OTTER_PLACEHOLDER, lines_of
from grader.loading.places import Layout
from grader.model.notebook import QuestionSpec, ReleasedCell, Shown
from grader.model.submission import Cell, Problem, Work
from grader.model.written import WrittenAnswer

_MOST_FIGURES = 12
_LONGEST_FIGURE = 3_000_000
_LONGEST_TEXT = 50_000
_ELSEWHERE = "*Nothing was added at this question. This was added further down the notebook:*"
_PNG = re.compile(r"iVBORw0KGgo[A-Za-z0-9+/]*={0,2}")
_DEFINED = re.compile(r"(?m)^(?:(?:def|class) +|(?=\w+ *=))(\w+)")
_FORMULA = re.compile(r"\$+[^$]{1,2000}\$+")
_ESCAPE = re.compile(r"[\a\b\f\v\r\t](?=[a-z])|\n(?=(?:abla|eq|e|u|ot|otin)(?![a-z]))")
_PLACEHOLDERS = re.compile(
    rf"(?m)^[ \t]*(?:{re.escape(OTTER_PLACEHOLDER)}|YOUR ANSWER HERE|<!-- (?:BEGIN|END) QUESTION -->"
    r"|.*(?:BEGIN|END) SOLUTION.*)[ \t]*$"
)


def read_answer(layout: Layout, question: QuestionSpec, *, strays: bool) -> WrittenAnswer:
    """What the student wrote, with nothing run.

    With `strays`, a question that has nothing in its own cells gets what may be its answer elsewhere. A
    person can pass over that, but would confirm a blank without looking.
    """
    if not layout.pairs:
        return WrittenAnswer(blank=True)
    own = _answer_cells(layout, question)
    answer = _written_in(layout, own)
    if answer.blank and strays and not (stray := _written_in(layout, _stray_cells(layout, own.stop))).blank:
        return replace(stray, text=f"{_ELSEWHERE}\n\n{stray.text}".strip())
    return answer


def _written_in(layout: Layout, positions: Iterable[int]) -> WrittenAnswer:
    """What the student added in their cells at these positions."""
    texts: list[str] = []
    code: list[Cell] = []
    pictures: list[str] = []
    blank = True
    for at in positions:
        cell, released = layout.cells[at], layout.released_form(at)
        if released and released.role in ("check", "test", "locked"):
            continue
        given = set(lines_of(released.text)) if released else set()
        text = _PLACEHOLDERS.sub("", cell.text)
        added = [line for line in lines_of(text) if line not in given]
        is_answer = released is None or released.role == "answer"
        blank &= not added
        if cell.kind == "code" and (added or (released and is_answer)):
            code.append(Cell(cell.number, cell.text))
        elif added:  # of a prompt that the answer was typed into, only what was typed
            texts.append(text.strip() if is_answer else "\n".join(added))
            pictures += cell.pictures
    if blank:
        return WrittenAnswer(blank=True)
    return WrittenAnswer(
        "\n\n".join(texts)[:_LONGEST_TEXT], tuple(code), figures=tuple(pictures[:_MOST_FIGURES])
    )


def _answer_cells(layout: Layout, question: QuestionSpec) -> range:
    """The positions of the student's cells in which the question is meant to be answered."""
    released, pairs = layout.released, layout.pairs
    own = [at for at, cell in enumerate(released) if cell.question == question.name]
    is_task = all(released[at].role != "answer" for at in own)
    first = min(own, default=question.place)
    before = next((at for at in reversed(range(first)) if at in pairs), None)
    start = 0 if before is None else pairs[before] + 1
    has_prompt = before is not None and (released[before].kind, released[before].role) == (
        "markdown",
        "given",
    )
    # What was added above a task is its own, unless the question before it may have been answered there.
    earlier = next((cell.role for cell in reversed(released[:first]) if cell.question), "test")
    reaches_up = is_task and has_prompt and earlier in ("test", "check")
    if first in pairs and released[first].role != "answer" and not reaches_up:
        start = pairs[first]
    elif has_prompt:
        start -= 1  # some type their answer below the prompt, in its cell
    return range(start, layout.position_of(_end_of_answer(released, question.place, is_task=is_task)))


def _end_of_answer(released: Sequence[ReleasedCell], place: int, *, is_task: bool) -> int:
    """The first released cell that is past a written answer. An empty cell is room for it.

    A task has no cell of its own, so it has all down to the next question's cells.
    """
    for at, cell in enumerate(released[place:], place):
        is_next_answer = cell.role == "answer" and any(
            other.role != "answer" and other.text.strip() for other in released[place:at]
        )
        if cell.question or (cell.text.strip() and (not is_task or is_next_answer)):
            return at
    return len(released)


def _stray_cells(layout: Layout, start: int) -> Iterator[int]:
    """From this position down, text that is no other question's answer, and all below the last question."""
    taken = {at for other in layout.questions if other.written for at in _answer_cells(layout, other)}
    asking = (at for ours, at in layout.pairs.items() if layout.released[ours].question)
    last = max(asking, default=-1)
    for at in range(start, len(layout.cells)):
        if at > last or (at not in taken and layout.cells[at].kind != "code"):
            yield at


def from_variable(name: str, value: object, error: Problem | None, work: Work, stub: str) -> WrittenAnswer:
    """A script's answer: the text that a variable holds, and any text cells just below it.

    If it holds none, the answer may be in a comment or behind a syntax error, so the code there is given.
    """
    held = "" if value is None or value is ... else textwrap.dedent(_with_latex(str(value))).strip()
    cells = list(_cells_at(name, work, stub))
    given = set(lines_of(stub))
    changed = [cell for cell in cells if not given.issuperset(lines_of(cell.text))]
    code = () if held else tuple(cell for cell in changed if cell.number not in _numbers(work.text_cells))
    texts = [held, *(cell.text.strip() for cell in changed if cell.number in _numbers(work.text_cells))]
    text = "\n\n".join(filter(None, texts))[:_LONGEST_TEXT]
    return WrittenAnswer(text, code, error=error, blank=not (text or code or error))


def _numbers(cells: Iterable[Cell]) -> set[int | None]:
    return {cell.number for cell in cells}


def _cells_at(name: str, work: Work, stub: str) -> Iterator[Cell]:
    """From the variable's last assignment, with the comments above it, to the stub's next definition."""
    others = "|".join({*_DEFINED.findall(stub), "grader"} - {name})
    end = re.compile(rf"(?m)^(?:(?:def|class|import) +(?:{others})\b|(?:{others}) *[=.])")
    cells = sorted([*work.cells, *work.text_cells], key=lambda cell: cell.number or 0)
    starts = [
        (at, match.start())
        for at, cell in enumerate(cells)
        for match in re.finditer(rf"(?m)^(?:#.*\n){{0,50}}{name} *=", cell.text)
    ]
    first, start = starts[-1] if starts else (len(cells), 0)
    for cell in cells[first:]:
        stop = end.search(cell.text, start)
        yield Cell(cell.number, cell.text[start : stop.start() if stop else None].strip()[:_LONGEST_TEXT])
        if stop:
            return
        start = 0


def _with_latex(text: str) -> str:
    r"""Unless a string is raw, Python reads the start of \frac or \times as an escape. This undoes that."""

    def undone(match: re.Match[str]) -> str:
        return _ESCAPE.sub(lambda escape: "\\" + "abfvrtn"["\a\b\f\v\r\t\n".index(escape[0])], match[0])

    return _FORMULA.sub(undone, text)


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
