"""The wording that all reports share: numbers, statuses and examples, and making text inert.

Inert text can be printed on a terminal or in a CI log without acting there as a command, whoever wrote it.
"""

import re
from collections.abc import Iterable
from typing import Any

from grader.model.result import CheckResult, Counterexample, ExerciseResult, Result, Status
from grader.model.submission import Flag, Place

# GitHub's runner obeys "::" at the start of a line and "##[" anywhere. Its string comparison may
# skip characters such as variation selectors, so only ASCII counts as breaking either one up.
_COMMAND = re.compile(r"^[^!-~\n]*:(?=[^ -~\n]*:)|#[^ -~\n]*#(?=[^ -~\n]*\[)", re.MULTILINE)


NOT_GRADED = "not graded"
CODE_LINE_LIMIT = 200

STATUS_WORDS: dict[Status, str] = {
    "passed": "passed",
    "failed": "failed",
    "missing": "missing",
    "error": "error",
    "timeout": "timed out",
    "unmarked": "unmarked",
}


_VALUE_LIMIT = 600
_DIGITS = 6
_UNQUOTED = {"NaN", "Infinity", "-Infinity", "..."}  # the last stands for what an excerpt leaves out


def inert(text: str) -> str:
    """Spells out unprintable characters, and breaks up workflow commands.

    Call it last: wrapping or joining text afterwards could put a command together again.
    """
    text = "\n".join(map(_printable, unix_newlines(text).expandtabs(4).split("\n")))
    return _COMMAND.sub(r"\g<0> ", text)


def unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _printable(line: str) -> str:
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def score_of(exercise: ExerciseResult) -> str:
    """Such as "3/5", or "?/5" until a person has marked it. Empty if its checks carry no points."""
    if exercise.status == "unmarked":
        return f"?/{points(exercise.max_score)}"
    return out_of(exercise.score, exercise.max_score) if exercise.max_score or exercise.mark else ""


def marking_note(exercise: ExerciseResult) -> str:
    """What to say of an exercise that a person has yet to mark."""
    if exercise.status != "unmarked":
        return ""
    blank = exercise.answer and exercise.answer.blank
    return f"{'No answer was found. ' if blank else ''}A person marks this question."


def status_of(exercise: ExerciseResult) -> Status:
    """A check that carries no points can fail in an exercise that has full marks."""
    if exercise.status == "passed" and not all(check.passed for check in exercise.checks):
        return "failed"
    return exercise.status


def points(value: float) -> str:
    """85, 12.5 or 8.33."""
    return f"{value:z.2f}".rstrip("0").rstrip(".")


def signed(value: float) -> str:
    return f"+{points(value)}" if value > 0 else points(value)


def out_of(score: float | None, max_score: float) -> str:
    return NOT_GRADED if score is None else f"{points(score)}/{points(max_score)}"


def percent(part: float, whole: float) -> int:
    """Rounds to 0 only for none and to 100 only for all."""
    if part <= 0 or whole <= 0:
        return 0
    return 100 if part >= whole else min(max(round(100 * part / whole), 1), 99)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def flag_title(kind: str) -> str:
    return kind.replace("_", " ")


def flag_titles(flags: Iterable[Flag]) -> str:
    return ", ".join(dict.fromkeys(flag_title(flag.kind) for flag in flags))


def heading(result: Result) -> str:
    title = result.title or result.assignment
    return f"{title} (version {result.version})" if result.version else title


def tally(result: Result) -> str:
    checked = [
        exercise for exercise in result.exercises if not exercise.answer and exercise.status != "unmarked"
    ]
    passed = sum(status_of(exercise) == "passed" for exercise in checked)
    waiting = [exercise.max_score for exercise in result.exercises if exercise.status == "unmarked"]
    parts = []
    if checked:
        parts.append(f"{passed} of {counted(len(checked), 'exercise')} passed")
    if marked := len(result.exercises) - len(checked) - len(waiting):
        parts.append(f"{marked} marked")
    if waiting:
        parts.append(f"{len(waiting)} unmarked, worth {points(sum(waiting))}")
    return "; ".join(parts)


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def line_label(place: Place, file: str | None) -> str:
    """Such as "Line 8" or "Cell 4, line 8". A file other than `file`, the graded one, is named."""
    if place.file and place.file != file:
        return str(place)
    return f"Line {place.line}" if place.cell is None else f"Cell {place.cell}, line {place.line}"


def quoted_line(place: Place, file: str | None) -> str:
    return f"{line_label(place, file)}:  {clipped(place.text.strip(), CODE_LINE_LIMIT)}".rstrip()


def error_place(exercise: ExerciseResult) -> Place | None:
    """Where the error is, unless a finding quotes that line already."""
    place = exercise.error.place if exercise.error else None
    quoted = {(each.file, each.cell, each.line) for each in finding_places(exercise)}
    return None if place and (place.file, place.cell, place.line) in quoted else place


def finding_places(exercise: ExerciseResult) -> list[Place]:
    return [finding.place for finding in exercise.diagnosis if finding.place]


def verdict(exercise: ExerciseResult, file: str | None) -> str:
    """Why an exercise did not pass, in one line."""
    reasons = [
        f"{line_label(finding.place, file)}: {finding.message}" if finding.place else finding.message
        for finding in exercise.diagnosis
    ]
    if exercise.error:
        reasons.append(exercise.error.message)
    failed = ", ".join(check.name for check in exercise.checks if not check.passed)
    return clipped(" ".join(" ".join(reasons).split()) or f"Failed: {failed or exercise.name}", 300)


def check_message(check: CheckResult, exercise: ExerciseResult) -> str:
    """Why a check failed or earned less than its points, unless the diagnosis or the error says the same."""
    said = [finding.message for finding in exercise.diagnosis]
    if exercise.error:
        said.append(exercise.error.message)
    earned = check.passed and check.score >= check.max_score
    return "" if earned or not check.message or check.message in said else check.message


def example_rows(example: Counterexample, *, raised: bool) -> list[tuple[str, str]]:
    """The input, what was expected and what came back, each as a label and lines of Python."""
    expected, got = _named(example.expected, _DIGITS), _named(example.got, _DIGITS)
    if expected == got:  # rounding must not hide the difference
        expected, got = _named(example.expected, None), _named(example.got, None)
    if raised and example.got is None:
        got = "no result"
    arguments = _named(example.arguments, None) if example.arguments else "no arguments"
    return [("input", arguments), ("expected", expected), ("got", got)]


def _named(value: Any, digits: int | None) -> str:
    if isinstance(value, dict) and value:
        lines = (f"{name} = {clipped(_spelt(part, digits), _VALUE_LIMIT)}" for name, part in value.items())
        return clipped("\n".join(lines), 10 * _VALUE_LIMIT)
    return clipped(_spelt(value, digits), _VALUE_LIMIT)


def _spelt(value: Any, digits: int | None) -> str:
    """A value as it is typed in Python. Only a float is rounded, and never to the left of its point."""
    if isinstance(value, float):
        return str(float(f"{value:.{digits}g}") if digits and not 10**digits < abs(value) < 1e16 else value)
    if isinstance(value, list | tuple):
        return f"[{', '.join([_spelt(item, digits) for item in value[:_VALUE_LIMIT]])}]"
    if isinstance(value, dict):
        return f"{{{', '.join([f'{key!r}: {_spelt(item, digits)}' for key, item in value.items()])}}}"
    if isinstance(value, str) and value in _UNQUOTED:
        return value
    return repr(value)
