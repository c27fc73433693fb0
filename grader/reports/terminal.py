"""One student's result as plain text."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import Literal

from termcolor import colored

from grader.model.result import ExerciseResult, Result
from grader.model.submission import Place
from grader.reports.text import (
    CODE_LINE_LIMIT,
    STATUS_WORDS,
    check_message,
    clipped,
    counted,
    error_place,
    example_rows,
    flag_title,
    heading,
    inert,
    marking_note,
    out_of,
    quoted_line,
    score_of,
    signed,
    status_of,
    tally,
)

Style = Literal["plain", "bold", "dark", "green", "red", "yellow", "cyan", "snippet"]
StyledLine = tuple[str, Style]

_BLANK: StyledLine = ("", "plain")
_WIDTH = 79
_MESSAGE_LIMIT = 2000
_OUTPUT_LINES = 10


def render(result: Result, *, colour: bool) -> str:
    return joined(result_lines(result), colour=colour)


def render_exercise(exercise: ExerciseResult, file: str | None = None, *, colour: bool) -> str:
    """`file` is the graded file, whose lines are given by their numbers alone."""
    lines = [_exercise_heading(exercise, 0), *_indented(_explanation(exercise, file))]
    return joined(lines, colour=colour)


def render_explanation(exercise: ExerciseResult, file: str | None = None) -> str:
    """What stands below an exercise's heading, for reports that have headings of their own."""
    return joined(_explanation(exercise, file), colour=False)


def render_remarks(result: Result) -> str:
    """The flags, the notes on loading, and the start of the output."""
    return joined(paragraphs(_flags(result), _notes(result), _output(result.output)), colour=False)


def joined(lines: Iterable[StyledLine], *, colour: bool) -> str:
    """The one way out to a terminal: all text is made inert, and only then coloured."""
    return "\n".join(_painted(inert(text), style if colour else "plain") for text, style in lines)


def _painted(text: str, style: Style) -> str:
    if style == "plain":
        return text
    if style == "bold" or style == "dark":
        return colored(text, attrs=[style], force_color=True)
    return colored(text, "cyan" if style == "snippet" else style, force_color=True)


def result_lines(result: Result) -> Iterator[StyledLine]:
    yield heading(result), "bold"
    if result.file:
        yield f"File: {result.file}", "plain"
    width = max((len(exercise.name) for exercise in result.exercises), default=0)
    exercises: list[StyledLine] = []
    for exercise in result.exercises:
        exercises.append(_exercise_heading(exercise, width))
        if explanation := _explanation(exercise, result.file):
            exercises += [*_indented(explanation), _BLANK]
    if exercises and exercises[-1] == _BLANK:
        exercises.pop()
    yield _BLANK
    yield from paragraphs(_flags(result), exercises, _notes(result), _output(result.output), _total(result))


def _total(result: Result) -> Iterator[StyledLine]:
    if result.score is None:
        yield "Not graded.", "yellow"
        return
    if result.adjustments:
        yield f"Before adjustments: {out_of(result.raw_score, result.max_score)}", "plain"
    for adjustment in result.adjustments:
        yield from _prose(adjustment.reason, "plain", f"  {signed(adjustment.points)}  ")
    detail = f" ({tally(result)})" if result.exercises else ""
    score = (
        f"Score: {out_of(result.score, result.max_score)}" if result.max_score else "No points are given here"
    )
    yield f"{score}{detail}", "green" if result.passed else "bold"


def _exercise_heading(exercise: ExerciseResult, width: int) -> StyledLine:
    status = status_of(exercise)
    text = f"{STATUS_WORDS[status].upper():<9} {exercise.name:<{width}}  {score_of(exercise):>5}".rstrip()
    return text, "green" if status == "passed" else "yellow" if status == "unmarked" else "red"


def _explanation(exercise: ExerciseResult, file: str | None) -> list[StyledLine]:
    verdict = [line for sentence in exercise.right for line in _prose(sentence, "green")]
    verdict += _prose(marking_note(exercise), "plain")
    if exercise.answer and exercise.answer.error:
        verdict += [*_prose(exercise.answer.error.message, "bold"), *_place(exercise.answer.error.place)]
    for finding in exercise.diagnosis:
        if finding.place:
            verdict += [_BLANK] * bool(verdict) + [(quoted_line(finding.place, file), "cyan")]
        verdict += _prose(finding.message, "bold")
    if exercise.error:
        verdict += [*_prose(exercise.error.message, "bold"), *_place(error_place(exercise))]
    advice = [line for sentence in exercise.advice for line in _prose(sentence, "yellow", "Advice: ")]
    return paragraphs(verdict, _checks(exercise), _example(exercise), _snippet(exercise), advice)


def _checks(exercise: ExerciseResult) -> Iterator[StyledLine]:
    nothing_to_add = exercise.error and not any(
        check.passed or check_message(check, exercise) for check in exercise.checks
    )
    if status_of(exercise) == "passed" or nothing_to_add:
        return
    width = max((len(check.name) for check in exercise.checks), default=0)
    for check in exercise.checks:
        score = out_of(check.score, check.max_score) if check.max_score else ""
        yield f"{'ok' if check.passed else 'FAIL':<5} {check.name:<{width}}  {score:>5}".rstrip(), "plain"
        yield from _prose(check_message(check, exercise), "plain", " " * 6)


def _example(exercise: ExerciseResult) -> Iterator[StyledLine]:
    if not exercise.counterexample:
        return
    yield "A small example:", "plain"
    for label, text in example_rows(exercise.counterexample, raised=exercise.error is not None):
        for number, line in enumerate(text.splitlines()):
            yield f"  {'' if number else label:<10}{line}", "plain"
    yield from _prose(exercise.counterexample.difference or "", "plain", "  ")


def _snippet(exercise: ExerciseResult) -> Iterator[StyledLine]:
    if exercise.counterexample and exercise.counterexample.snippet:
        yield "To try it, paste this below your function:", "plain"
        yield _BLANK
        yield from ((line, "snippet") for line in exercise.counterexample.snippet.splitlines())


def _flags(result: Result) -> Iterator[StyledLine]:
    for flag in result.flags:
        yield from _prose(f"{flag_title(flag.kind).capitalize()}: {flag.message}", "yellow")


def _notes(result: Result) -> Iterator[StyledLine]:
    for note in result.notes:
        yield from _prose(note.message, "yellow", "Note: ")
        yield from _place(note.place)


def _output(output: str) -> Iterator[StyledLine]:
    lines = output.rstrip().splitlines()
    if lines:
        yield "Your code printed:", "plain"
    for line in lines[:_OUTPUT_LINES]:
        yield f"  | {clipped(line, CODE_LINE_LIMIT)}", "dark"
    if len(lines) > _OUTPUT_LINES:
        yield f"  ... and {counted(len(lines) - _OUTPUT_LINES, 'more line')}", "dark"


def _place(place: Place | None) -> Iterator[StyledLine]:
    if place:
        yield f"  at {place}", "plain"
        if code := place.text.strip():
            yield f"    {clipped(code, CODE_LINE_LIMIT)}", "cyan"


def _prose(text: str, style: Style, label: str = "") -> Iterator[StyledLine]:
    hanging = " " * len(label)
    for paragraph in clipped(text, _MESSAGE_LIMIT).splitlines():
        # Long words and indented lines stay whole, so that a path or a command can be copied.
        width = _MESSAGE_LIMIT if paragraph.startswith(" ") else _WIDTH - 2 - len(label)
        for line in textwrap.wrap(paragraph, width, break_long_words=False, break_on_hyphens=False):
            yield label + line, style
            label = hanging


def _indented(lines: Iterable[StyledLine]) -> list[StyledLine]:
    # A snippet stays at the margin: pasted with an indent, it would become part of the function.
    return [(f"  {text}" if text and style != "snippet" else text, style) for text, style in lines]


def paragraphs(*blocks: Iterable[StyledLine]) -> list[StyledLine]:
    return [line for block in map(list, blocks) if block for line in (_BLANK, *block)][1:]
