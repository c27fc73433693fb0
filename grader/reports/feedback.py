"""Chooses and spells the details of a failure, alike for the terminal and the page."""

from typing import Any

from grader.model.result import CheckResult, Counterexample, ExerciseResult
from grader.reports.phrases import clipped

_VALUE_LIMIT = 600
_DIGITS = 6
_NOT_FINITE = {"nan", "inf", "-inf", "infinity", "-infinity"}


def check_message(check: CheckResult, exercise: ExerciseResult) -> str:
    """A failed check's message, unless the diagnosis or the error says the same."""
    said = [finding.message for finding in exercise.diagnosis]
    if exercise.error:
        said.append(exercise.error.message)
    return "" if check.passed or not check.message or check.message in said else check.message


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
    if isinstance(value, float):
        return str(float(f"{value:.{digits}g}") if digits else value)
    if isinstance(value, list | tuple):
        return f"[{', '.join([_spelt(item, digits) for item in value[:_VALUE_LIMIT]])}]"
    if isinstance(value, dict):
        return f"{{{', '.join([f'{key!r}: {_spelt(item, digits)}' for key, item in value.items()])}}}"
    if isinstance(value, str) and value.lower() in _NOT_FINITE:
        return value
    return repr(value)
