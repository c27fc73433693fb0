"""The question that compares a variable with the reference's own. No message says what that is."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from grader.execution.handles import Handle, as_data, describe
from grader.model.notebook import VariableSpec
from grader.model.result import Counterexample
from grader.values.comparison import Mismatch, Pairing, lined_up, targets_of
from grader.values.display import Display, path_to
from grader.values.outline import Column, Grid, Members, Node, Outline, Record, length_of, outline_of
from grader.values.summaries import LABELS
from grader.values.tolerance import tolerance_for, tolerances
from grader.values.tree import Wire, from_wire, to_wire

_KINDS = {"b": "True or False", "U": "a text", "S": "bytes", "N": "None", "M": "a date", "m": "a duration"}


class Difference(Struct, frozen=True):
    """How a variable is wrong."""

    message: str
    mistake: str
    example: Counterexample | None = None  # for staff alone


class Opaque(Struct, frozen=True):
    """All that is kept of a variable that is not data."""

    description: str


def as_plain_data(value: Any) -> Any:
    """A variable with no handle in it, so that it outlives the student's process."""
    if type(value) is Handle and type(value := as_data(value)) is Handle:
        return Opaque(describe(value))
    if type(value) in (list, tuple):
        return type(value)(map(as_plain_data, value))
    if type(value) is dict:
        return {key: as_plain_data(item) for key, item in value.items() if type(key) is not Handle}
    return value


def form_of(value: Any) -> str:
    """Its type and shape in words, which is all that students may know of the expected value."""
    if type(value) is Opaque:
        return value.description
    if isinstance(value, dict) and (LABELS in value or "axes 1" in value):
        return "a plot"
    if isinstance(value, dict) and isinstance(value.get("model"), str):
        # scikit-learn ends what it has learned with "_". A pipeline has steps, and statsmodels has params.
        has_learned = any(key.endswith("_") or key.startswith(("step", "para")) for key in map(str, value))
        return "a fitted model" if has_learned else "a model that is not fitted"
    outline = outline_of(to_wire([value], lambda _: 0))
    return _form(outline.nodes[0], outline)


def _form(node: Node, outline: Outline) -> str:
    match node:
        case Grid(shape=()):
            return _KINDS.get(outline.kinds[node.start], "a number")
        case Grid(shape=shape) if len(shape) > 1:
            return f"an array of shape {shape}"
        case Record(fields=fields) if fields and all(isinstance(one, Column) for one in fields.values()):
            return f"a table of shape ({length_of(next(iter(fields.values())))}, {len(fields)})"
        case Record(fields=fields):  # it will do for a labelled series, and the other way round
            return f"a list, array, series or dict of length {len(fields)}"
        case Members():
            return "a set"
    length = length_of(node)
    if length is None:
        return "an object that is not data"
    return f"a list, array, series or dict of length {length}"


def as_choices(value: Any, offered: Sequence[str] = ()) -> Any:
    """The chosen options as a set, whatever their order, letter case or container, such as "a, c" or "ac"."""
    options = {_option(one) for one in offered}
    if type(value) is str and options and _option(value) not in options:
        pattern = r"[^\s,;]" if all(len(one) == 1 for one in options) else r"[^\s,;][^,;]*"
        value = re.findall(pattern, value)
    items = value if type(value) in (list, tuple, set, frozenset, np.ndarray) else [value]
    return {_option(item) for item in items}


def _option(item: Any) -> str:
    if type(item) in (float, np.float64) and item.is_integer():
        item = int(item)
    return str(item).strip().casefold()


def wrong_form(name: str, spec: VariableSpec, value: Any) -> Difference | None:
    """What can be said with no expected value."""
    if spec.choices:
        chosen = as_choices(value, spec.choices)
        if chosen and chosen <= as_choices(spec.choices):
            return None
        return Difference(f"{name} must be chosen from: {', '.join(spec.choices)}.", "not one of the choices")
    if (form := form_of(value)) == spec.form:
        return None
    return Difference(f"{name} should be {spec.form}, but it is {form}.", "wrong type or shape")


def stored(value: Any) -> bytes:
    return msgspec.msgpack.encode(to_wire([value]))


@lru_cache(maxsize=256)
def _expected(data: bytes) -> Wire:
    return msgspec.msgpack.decode(data, type=Wire)


def difference(name: str, spec: VariableSpec, value: Any) -> Difference | None:
    """None if the value is right. Each message is about the student's value alone, or only names a place."""
    wire = _expected(spec.expected)
    if spec.choices:
        if fault := wrong_form(name, spec, value):
            return fault
        value = as_choices(value, spec.choices)
    elif type(value) is Opaque:
        return wrong_form(name, spec, value)
    elif spec.form == "a plot" and isinstance(value, dict):
        value = _without_extra_labels(value, from_wire(wire)[0])
    given = to_wire([value], lambda _: 0)
    expected, got = outline_of(wire), outline_of(given)
    pairing = Pairing(expected, got, ordered=spec.ordered)
    root = expected.nodes[0]
    mismatch = pairing.pair(root, got.nodes[0])
    vector = wire.vector()
    numbers = lined_up(vector, given.vector(), pairing.sources)
    tolerance = tolerances(expected, vector, spec.rtol, spec.atol)
    if spec.narrowing and got.precisions.max(initial=0) <= np.finfo(float).eps:
        taken_off = np.frombuffer(spec.narrowing)
        tolerance = tolerance_for(numbers, tolerance - taken_off, taken_off)
    wrong = np.flatnonzero(~(np.abs(numbers - targets_of(vector)) <= tolerance))
    if not mismatch and not wrong.size:
        return None
    first = mismatch.expected.start if mismatch else int(wrong[0])
    shown = (
        Display(wire).json(root, first),
        Display(given).json(got.nodes[0], min(first, max(got.size - 1, 0))),
    )
    example = Counterexample({}, *shown)
    if spec.choices:
        return Difference(f"{name} is not the right choice.", "wrong choice", example)
    if mismatch and mismatch.reason != "entry":
        fault = wrong_form(name, spec, value) or _unlike(name, spec, mismatch, root)
        return Difference(fault.message, fault.mistake, example)
    if expected.size == 1 or isinstance(root, Members):
        return Difference(f"{name} is of the right type, but not the right value.", "wrong value", example)
    place = _part(name, spec, root, first)
    extent = "all" if wrong.size == expected.size else "most" if 2 * wrong.size > expected.size else "some"
    message = f"{name} has the right shape, but {extent} of its entries are wrong."
    if place and extent != "all":
        message += f" The first is in {place}."
    return Difference(message, "wrong values", example)


def _without_extra_labels(value: dict[str, Any], expected: dict[str, Any]) -> dict[str, Any]:
    if LABELS in expected and isinstance(value.get(LABELS), set):
        return value | {LABELS: value[LABELS] & expected[LABELS]}
    return {
        key: _without_extra_labels(item, expected[key])
        if isinstance(item, dict) and isinstance(expected.get(key), dict)
        else item
        for key, item in value.items()
    }


def _part(name: str, spec: VariableSpec, root: Node, position: int) -> str:
    """The column, attribute or entry at this position. A key or a row's label may be the answer."""
    if isinstance(root, Grid):
        return f"{name}{path_to(Grid(position, position + 1, ()), root)}"
    if isinstance(root, Record) and not spec.form.startswith("a list"):
        key = next((key for key, field in root.fields.items() if field.start <= position < field.stop), None)
        return "" if key is None else f"its {'column ' * spec.form.startswith('a table')}{key!r}"
    return ""


def _unlike(name: str, spec: VariableSpec, mismatch: Mismatch, root: Node) -> Difference:
    """For a value that has the right type and shape as a whole."""
    if mismatch.reason == "labels":
        return Difference(
            f"{name} has the right shape, but its rows have other labels or another order.", "wrong labels"
        )
    if mismatch.expected == root and isinstance(root, Record):
        things = {"a plot": "kinds of things drawn", "a fitted model": "kind of model"}.get(spec.form)
        things = things or ("column names" if spec.form.startswith("a table") else "keys")
        return Difference(f"{name} does not have the right {things}.", f"wrong {things}")
    part = _part(name, spec, root, mismatch.expected.start) or "a part of it"
    return Difference(
        f"{name} is {spec.form}, but something is missing or of another type in {part}.",
        "wrong type or shape",
    )
