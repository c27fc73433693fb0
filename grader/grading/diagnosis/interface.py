"""Findings on how a function is called and what it hands back: types, shapes, order and changed arguments."""

import math
import re

from grader.grading.answers import Comparison
from grader.grading.cases import parts_of
from grader.grading.diagnosis.examples import displays_of, subject_of
from grader.model.assignment import ExerciseSpec
from grader.model.result import Finding
from grader.model.submission import Problem
from grader.values.display import contrast
from grader.values.outline import NONE, Grid, Node, Record

_OVERWRITTEN = Finding(
    "interface",
    "A later call of your function changes the answer that an earlier call returned. Return a new array or "
    "list each time, and not one that you keep and fill in again.",
    "the same array is returned each time",
)
_INPUT = Finding(
    "interface",
    "It seems to call input(), but nobody types while it is checked: use its arguments.",
    "it calls input()",
)
# What a TypeError most likely means, by what stands on its line.
_SLIPS = {
    r"^[^#]*\^": Finding(None, "In Python, ^ is not a power. Write ** for that.", "^ in place of **"),
    r"^[^#]*(?:\b\d[\d.]*|\)) *\(": Finding(
        None,
        "A number or array is called like a function. Look for a missing *, as in 2(a + b).",
        "a missing *",
    ),
}


def interface_findings(batch: Comparison) -> list[Finding]:
    findings = []
    names, order = batch.spec.returns, batch.alignment.order
    if order:
        returned = ", ".join(names[order.index(place)] for place in range(len(names)))
        message = f"You return ({returned}), but the order should be ({', '.join(names)})."
        findings.append(Finding("interface", message, "the returned values are in the wrong order"))
    mismatches = batch.alignment.mismatches
    if cases := [case for case in batch.mismatched if case in mismatches]:
        # For a shape the largest case tells most: at size 1, many wrong shapes look alike.
        shapes = [case for case in cases if mismatches[case].reason in ("shape", "axes")]
        findings.append(_mismatch_finding(batch, shapes[-1] if shapes else cases[0]))
    if batch.changed:
        message = (
            f"Your function changes the caller's {' and '.join(batch.changed)}. Operators such as += and "
            "assignments to an entry work in place: use a copy, or a new name."
        )
        findings.append(Finding("interface", message, "an argument is changed"))
    return findings if batch.reply.overwritten is None else [*findings, _OVERWRITTEN]


def exception_findings(spec: ExerciseSpec, problem: Problem) -> list[Finding]:
    """What an exception most likely means, where its own words are of little help to a learner."""
    if problem.exception == "EOFError":
        return [_INPUT]
    if problem.place is None and spec.call:
        message = (
            "The error arose where the check uses your code, as the example's snippet shows. Check your "
            "parameters, and look for a missing return, such as `return self`."
        )
        return [Finding("interface", message, "it cannot be used as the check uses it")]
    if problem.exception != "TypeError":
        return []
    if problem.place is None:  # none of the student's lines was reached
        message = f"Your function should take ({', '.join(spec.parameters)}), by position and in that order."
        return [Finding("interface", message, "the parameters were changed")]
    return [finding for pattern, finding in _SLIPS.items() if re.match(pattern, problem.place.text)]


def _mismatch_finding(batch: Comparison, case: int) -> Finding:
    mismatch, names = batch.alignment.mismatches[case], batch.spec.returns
    right, given = batch.cases.outline.nodes[case], batch.outline.nodes[case]
    expected, got = displays_of(batch)
    if isinstance(given, Grid) and not given.shape and batch.outline.exact.get(given.start) == NONE:
        message = "Your function returns None. Check that it ends with a return, rather than a print."
        return Finding("interface", message, "nothing is returned")
    if parts_of(given, names) is None or isinstance(given, Record) != isinstance(right, Record):
        is_tuple = names and not isinstance(right, Record)
        wanted = f"{len(names)} values, ({', '.join(names)})" if is_tuple else expected.words(right)
        message = f"Your function should return {wanted}, but it returns {got.words(given)}."
        return Finding("interface", message, "the wrong things are returned")
    message = f"{subject_of(batch, case, mismatch)} {contrast(mismatch, expected, got)}"
    if mismatch.reason == "entry":
        return Finding(None, f"{message}.")
    if mismatch.reason == "labels":
        return Finding("interface", f"{message}.", "the rows have other labels, or another order")
    is_shape = isinstance(mismatch.got, Grid) and mismatch.got.start not in batch.outline.exact
    title = "the answer has the wrong shape" if is_shape else "the answer has the wrong type"
    return Finding(
        "interface", f"{message}{_sizes(batch, case)}.{_hint(mismatch.got, mismatch.expected)}", title
    )


def _sizes(batch: Comparison, case: int) -> str:
    arguments = zip(batch.spec.parameters, batch.cases.arguments[case], strict=False)
    shapes = [f"{name} has shape {value.shape}" for name, value in arguments if getattr(value, "ndim", 0)]
    return f", when {shapes[0]}" if shapes else ""


def _hint(got: Node, expected: Node) -> str:
    if not (isinstance(got, Grid) and isinstance(expected, Grid)) or got.shape == expected.shape:
        return ""
    given, right = got.shape, expected.shape
    if math.prod(given) == math.prod(right):
        return " It has the right number of entries: look for a reshape, a transpose or an extra axis."
    if len(given) > len(right):
        return " Look for a sum that is missing, or arrays that broadcast against each other."
    gaps = [one - other for one, other in zip(given, right, strict=False)]
    if len(given) == len(right) and sum(map(abs, gaps)) == 1:
        item = "entry" if len(gaps) == 1 else "row" if gaps[0] else "column"
        return f" It has one {item} too {'many' if sum(gaps) > 0 else 'few'}: check the first and the last."
    return " Look for a sum over too many axes." if len(given) < len(right) else ""
