"""Findings on how a function is called and what it hands back: types, shapes, order and changed arguments."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from grader.grading.answers import Comparison
from grader.grading.cases import parts_of
from grader.grading.diagnosis.examples import displays_of, subject_of
from grader.grading.diagnosis.public_answers import PublicAnswers, wrong_cases
from grader.model.result import Finding
from grader.values.display import contrast
from grader.values.outline import NONE, Grid, Node, Record, Row, length_of
from grader.values.tensors import as_numpy

WRONG_SHAPE = "the answer has the wrong shape"
_LEAST_CASES = 4
_OVERWRITTEN = Finding(
    "interface",
    "A later call of your function changes the answer that an earlier call returned. Return a new array or "
    "list each time, and not one that you keep and fill in again.",
    "the same array is returned each time",
)


def interface_findings(batch: Comparison, answers: PublicAnswers) -> list[Finding]:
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
        is_array = shapes and isinstance(as_numpy(batch.cases.expected[shapes[-1]]), np.ndarray | tuple)
        case = batch.nones[0] if batch.nones else shapes[-1] if is_array else cases[0]
        findings.append(_mismatch_finding(batch, case, answers))
    if batch.changed:
        message = (
            f"Your function changes the caller's {' and '.join(batch.changed)}.\nOperators such as += and "
            "assignments to an entry work in place: use a copy, or a new name."
        )
        findings.append(Finding("interface", message, "an argument is changed"))
    return findings if batch.reply.overwritten is None else [*findings, _OVERWRITTEN]


def _mismatch_finding(batch: Comparison, case: int, answers: PublicAnswers) -> Finding:
    mismatch, names = batch.alignment.mismatches[case], batch.spec.returns
    right, given = batch.cases.outline.nodes[case], batch.outline.nodes[case]
    expected, got = displays_of(batch)
    if case in batch.nones:
        if all(len(one.nones) + len(one.raised) == len(one.cases) for one in answers.batches):
            message = "Your function returns None.\nCheck that it returns its answer: a print does not."
            return Finding("interface", message, "nothing is returned")
        message = (
            "Your function returns None on some inputs.\nCheck that every path through it ends in a return."
        )
        return Finding("interface", message, "nothing is returned on some inputs")
    if parts_of(given, names) is None or isinstance(given, Record) != isinstance(right, Record):
        is_tuple = names and not isinstance(right, Record)
        wanted = f"{len(names)} values, ({', '.join(names)})" if is_tuple else expected.words(right)
        message = f"Your function should return {wanted}, but it returns {got.words(given)}."
        if isinstance(given, Record) and isinstance(right, Record):
            message = f"Your answer {contrast(mismatch, expected, got)}."
        return Finding("interface", message, "the wrong things are returned")
    message = f"{subject_of(batch, case, mismatch)} {contrast(mismatch, expected, got)}"
    if known := _of_whole_values(answers):
        return known
    # The length of a list is a result like any other, and the example shows it.
    is_list = isinstance(batch.cases.expected[case], list) and mismatch.expected == right
    if is_list and length_of(given) is not None and mismatch.reason == "shape" and _is_ever_right(answers):
        return Finding(None, "Your answer has too many or too few items on some inputs.")
    if mismatch.reason == "entry":
        return Finding(None, f"{message}.")
    if mismatch.reason == "labels":
        return Finding("interface", f"{message}.", "the rows have other labels, or another order")
    if isinstance(mismatch.got, Record) and isinstance(mismatch.expected, Record):
        return Finding("interface", f"{message}.", "the answer has other keys or columns")
    is_shape = isinstance(mismatch.got, Grid) and mismatch.got.start not in batch.outline.exact
    title = WRONG_SHAPE if is_shape else "the answer has the wrong type"
    hints = {
        _hint(one.got, one.expected) for each in answers.batches for one in each.alignment.mismatches.values()
    }
    hints.discard(None)
    if isinstance(mismatch.got, Grid) and batch.outline.exact.get(mismatch.got.start) == NONE:
        hints = {"Check that it is given a value."}
    hint = hints.pop() if len(hints) == 1 else _other_size(answers)
    return Finding("interface", f"{message}{_sizes(batch, case) if is_shape else ''}.\n{hint}".strip(), title)


def _is_ever_right(answers: PublicAnswers) -> bool:
    """Whether it has the right shape on several cases."""
    return sum(len(one.cases) - len(one.mismatched) for one in answers.batches) >= _LEAST_CASES


def _sizes(batch: Comparison, case: int) -> str:
    arguments = zip(batch.spec.parameters, as_numpy(batch.cases.arguments[case]), strict=False)
    shapes = [f"{name} has shape {value.shape}" for name, value in arguments if getattr(value, "ndim", 0)]
    return f", when {shapes[0]}" if shapes else ""


def _hint(got: Node, expected: Node) -> str | None:
    """What one case suggests. It is said only if all agree, but None stands for a case too small to tell."""
    if isinstance(got, Row) and isinstance(expected, Grid) and not expected.shape:
        return (
            "Several values stand where one belongs. If a function returns a pair, unpack it: `a, b = f(x)`."
        )
    if not (isinstance(got, Grid) and isinstance(expected, Grid)) or got.shape == expected.shape:
        return ""
    given, right = got.shape, expected.shape
    if math.prod(given) == math.prod(right):
        if len(given) != len(right) and 1 in (right or (1,)):
            return None
        return "It has the right number of entries: look for a reshape, a transpose or an extra axis."
    if 0 in given or 0 in right:
        return None
    if len(given) > len(right):
        return "Look for a sum that is missing, or arrays that broadcast against each other."
    gaps = [one - other for one, other in zip(given, right, strict=False)]
    if len(given) == len(right) and sum(map(abs, gaps)) == 1:
        item = "entry" if len(gaps) == 1 else "row" if gaps[0] else "column"
        return f"It has one {item} too {'many' if sum(gaps) > 0 else 'few'}: check the first and the last."
    return "Look for a sum over too many axes." if len(given) < len(right) else ""


def _other_size(answers: PublicAnswers) -> str:
    """For an answer that is always as long as one size of the input, and should be as long as another."""
    names, sizes = answers.exercise.spec.returns, answers.layout.sizes
    pairs = [
        (batch.cases.parts[case], parts_of(node, names) or [])
        for batch in answers.batches
        for case, node in enumerate(batch.outline.nodes)
    ]
    for part in range(max(len(names), 1)) if answers.is_whole and all(got for _, got in pairs) else ():
        right, given = ([length_of(pair[side][part]) for pair in pairs] for side in (0, 1))
        wanted, found = ([name for name in sizes if sizes[name].tolist() == one] for one in (right, given))
        if right != given and wanted and found:
            return (
                f"Its length is always {found[0]}, and should be {wanted[0]}: "
                "check which axis you work along."
            )
    return ""


def _of_whole_values(answers: PublicAnswers) -> Finding | None:
    """What holds of every wrong list, text or dict, where the answer is always one of those."""
    expected = [as_numpy(one) for cases in answers.layout.sets for one in cases.expected]
    kind = type(expected[0])
    if (
        kind not in (list, str, dict)
        or not answers.values
        or {*map(type, answers.values + expected)} != {kind}
    ):
        return None
    wrong = np.concatenate(list(map(wrong_cases, answers.batches)))
    pairs = [
        (got, right) for got, right, is_wrong in zip(answers.values, expected, wrong, strict=True) if is_wrong
    ]
    with suppress(TypeError, ValueError):  # items that are arrays cannot be compared so simply
        if sum(bool(got and right) for got, right in pairs) >= _LEAST_CASES:
            for kinds, holds, fact, hint in _RELATIONS:
                if kind in kinds and all(holds(got, right) for got, right in pairs):
                    return Finding(
                        None, f"Your answer {fact}.\n{hint}", f"answer: {fact.removeprefix('is ')}"
                    )
    return None


def _is_within(items: Any, others: Any) -> bool:
    """Whether the first is the second with some items left out."""
    rest = iter(others)
    return len(items) < len(others) and all(item in rest for item in items)


def _zeros_left_out(got: Any, right: Any) -> bool:
    return bool(got == {key: value for key, value in right.items() if key in got or value})


_RELATIONS: list[tuple[tuple[type, ...], Callable[[Any, Any], bool], str, str]] = [
    ((list, str), lambda got, right: got == right[::-1], "is in reverse order",
     "Check which end you start from."),
    ((list, str), lambda got, right: got == right[: len(got)], "is right, but stops too soon",
     "Check where your loop ends, and what is left to do after it."),
    ((list, str), lambda got, right: got == right[len(right) - len(got) :], "lacks its start",
     "Check where your loop starts, and whether it overwrites what it has found."),
    ((list, str), lambda got, right: got[: len(right)] == right, "is right, but has more at its end",
     "Check where your loop ends."),
    ((list, str), lambda got, right: got[len(got) - len(right) :] == right, "has more at its start",
     "Check what you start with."),
    ((str,), lambda got, right: got.lower() == right.lower(), "differs only in upper and lower case",
     "Check where you change it."),
    ((str,), lambda got, right: "".join(got.split()) == "".join(right.split()), "differs only in its spaces",
     "Check how you join its parts."),
    ((list,), lambda got, right: sorted(got) == sorted(right), "has the right items in the wrong order",
     "Check what you sort by, and how ties are broken."),
    ((list,), _is_within, "lacks some items, and is otherwise right", "Check which ones you keep."),
    ((list,), lambda got, right: _is_within(right, got), "has items too many, and is otherwise right",
     "Check which ones you keep."),
    ((dict,), _zeros_left_out, "lacks keys whose value is 0 or empty", "Such keys belong in the answer too."),
    ((dict,), lambda got, right: got.items() < right.items(), "lacks some keys, and is otherwise right",
     "Check which ones you keep."),
    ((dict,), lambda got, right: got.items() > right.items(), "has keys too many, and is otherwise right",
     "Check which ones you keep."),
]  # fmt: skip
