"""GitHub Actions: what `grader check --github` adds, and the due time in the instructor's workflow."""

import os
import posixpath
import re
import secrets
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from grader.model.names import path_of, split_name
from grader.model.result import ExerciseResult, Result
from grader.model.submission import Cell, Place
from grader.reports.terminal import render_explanation, render_remarks
from grader.reports.text import (
    STATUS_WORDS,
    clipped,
    finding_places,
    flag_title,
    heading,
    inert,
    out_of,
    score_of,
    status_of,
    unix_newlines,
)

_Annotation = tuple[str, str, Place | None]  # the title, the message and where it belongs

_STATUS_SIGNS = {"passed": "✅", "unmarked": "✏️"}
_SUMMARY_BYTES = 1_000_000  # GitHub drops a summary of more than 1 MiB
_BLOCK_LENGTH = 20_000
_MESSAGE_LENGTH = 4096
_PER_LEVEL = 10  # GitHub shows no more annotations than this for a step
_MESSAGE_ESCAPES = {ord("%"): "%25", ord("\n"): "%0A"}
_PROPERTY_ESCAPES = {**_MESSAGE_ESCAPES, ord(":"): "%3A", ord(","): "%2C"}
# The first run waits for the due time. The second shows which later pushes were surely late.
_RUNS_AROUND_DUE_TIME = (timedelta(minutes=-50), timedelta(minutes=5))
_DUE_LINE = re.compile(r"^  DUE: .*", re.MULTILINE)


def has_due_line(workflow: str) -> bool:
    """False for an instructor's workflow from release 0.1, which also keeps no record."""
    return bool(_DUE_LINE.search(workflow))


def with_due_time(workflow: str, due: datetime | None) -> str:
    """The instructor's workflow with another due time, or with none. The rest is as they wrote it."""
    text = due.isoformat(timespec="seconds") if due else ""
    runs = [due.astimezone(UTC) + offset for offset in _RUNS_AROUND_DUE_TIME] if due else []
    crons = "".join(f'    - cron: "{at.minute} {at.hour} {at.day} {at.month} *" # due\n' for at in runs)
    workflow = re.sub(r"(?m)^ *- cron: .* # due\n", "", _DUE_LINE.sub(f'  DUE: "{text}" # due', workflow))
    return workflow.replace("  schedule:\n", f"  schedule:\n{crons}", 1)


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Our reports are inert already. This also covers whatever an assignment's own tests print."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def tell_github(result: Result, checked: Path) -> None:
    folder = checked if checked.is_dir() else checked.parent
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    inside = folder.resolve().is_relative_to(workspace)
    print(
        annotations(result, folder.resolve().relative_to(workspace).as_posix() if inside else ""),
        end="",
    )
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("ab") as file:
            file.write(job_summary(result).encode())


def job_summary(result: Result) -> str:
    """Markdown in which all but our own words stand in code spans or blocks, where nothing is markup."""
    parts, size = [], 0
    for part in _summary_parts(result):
        size += len(part.encode()) + 1
        if size > _SUMMARY_BYTES:
            parts.append("\nThe rest is in the job's log.\n")
            break
        parts.append(part)
    return "\n".join(parts)


def annotations(result: Result, folder: str) -> str:
    """Workflow commands, one a line. `folder` leads from the repository's root to the result's files."""
    errors: list[_Annotation] = []
    further: list[_Annotation] = []  # an exercise's second line, which must not crowd out another's first
    notices: list[_Annotation] = []
    for exercise in result.exercises:
        title = f"{exercise.name} ({out_of(exercise.score, exercise.max_score)})"
        explanation = render_explanation(exercise, result.file)
        if exercise.status == "unmarked":
            if exercise.answer and exercise.answer.blank:
                notices.append((exercise.name, explanation, None))
        elif status_of(exercise) != "passed":
            raised_at = exercise.error.place if exercise.error else None
            first, *others = dict.fromkeys(finding_places(exercise)) or [raised_at]
            errors.append((title, explanation, first or _definition(exercise, result)))
            further += [(title, explanation, place) for place in others]
        elif exercise.advice:
            notices.append((title, explanation, _definition(exercise, result)))
    warnings: list[_Annotation] = [(flag_title(flag.kind), flag.message, None) for flag in result.flags]
    warnings += [("while loading", note.message, note.place) for note in result.notes]
    return "".join(
        _command(level, title, message, place, folder)
        for level, found in (("error", errors + further), ("warning", warnings), ("notice", notices))
        for title, message, place in found[:_PER_LEVEL]
    )


def _summary_parts(result: Result) -> Iterator[str]:
    yield f"## Score: {out_of(result.score, result.max_score)}\n"
    yield _span(heading(result)) + (f" on {_span(result.file)}\n" if result.file else "\n")
    if result.checks == "public":
        yield "These are the public checks. This score is advice, not your grade.\n"
    if result.exercises:
        yield "| Exercise | Result | Points |\n|:--|:--|--:|"
    for exercise in result.exercises:
        status = status_of(exercise)
        outcome = f"{_STATUS_SIGNS.get(status, '❌')} {STATUS_WORDS[status]}"
        yield f"| {_span(exercise.name)} | {outcome} | {score_of(exercise)} |"
    for exercise in result.exercises:
        if explanation := render_explanation(exercise, result.file):
            yield f"\n### {_span(exercise.name)}\n\n{_block(explanation)}"
    if remarks := render_remarks(result):
        yield f"\n### Your file\n\n{_block(remarks)}"
    yield ""


def _span(text: str) -> str:
    line = clipped(inert(text), 300).replace("\n", " ").replace("`", "'").replace("|", "¦")
    return f"`{line or ' '}`"


def _block(text: str) -> str:
    """An indented block, which has no fence for the text to close."""
    return textwrap.indent(clipped(text, _BLOCK_LENGTH), " " * 4)


def _definition(exercise: ExerciseResult, result: Result) -> Place | None:
    """The last definition of the exercise, which is the one that counts."""
    name, path = re.escape(split_name(exercise.name).definition), path_of(exercise.name, result.modules)
    start = re.compile(rf"(def|class)\s+{name}\b|{name}\s*=")
    file, cells = (path, (Cell(None, result.modules[path]),)) if path else (result.file, result.code)
    places = [
        Place(file, number, cell.number)
        for cell in cells
        for number, line in enumerate(unix_newlines(cell.text).split("\n"), 1)
        if file and start.match(line)
    ]
    return places[-1] if places else None


def _command(level: str, title: str, message: str, place: Place | None, folder: str) -> str:
    properties = {}
    if place:
        properties["file"] = posixpath.normpath(posixpath.join(folder, place.file))
        if place.cell is None:
            properties["line"] = str(place.line)
        else:  # a cell's lines are not the lines of the notebook's file
            title = f"{title}, cell {place.cell}, line {place.line}"
    properties["title"] = title
    spelt = ",".join(f"{key}={inert(text).translate(_PROPERTY_ESCAPES)}" for key, text in properties.items())
    return f"::{level} {spelt}::{clipped(inert(message), _MESSAGE_LENGTH).translate(_MESSAGE_ESCAPES)}\n"
