"""An answer as its form and its numbers, so that a whole batch is compared as one vector.

A form is one of:

- a shape, as a list of lengths: `[]` is a number. Lists, tuples and arrays of one shape have one form;
- a list of forms, for a sequence of unlike things, such as a number and an array;
- a dict of forms;
- a string, for what holds no numbers: the repr of None or of a text, or `<a description>` of anything else.
"""

import math
import numbers
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

Form = Any

RAISED = "<an error>"
_NUMBER_TYPES = frozenset({float, np.float64, np.float32, np.int64, bool})
_SET = "set of"
_LONGEST_TEXT = 10_000


def flatten(value: Any, found: list[Any], most: int) -> Form:
    """Append the value's numbers to `found`, unless it would pass `most`, and give its form."""
    kind = type(value)
    if kind in _NUMBER_TYPES:
        found.append(value)
        return []
    if kind is np.ndarray and value.dtype.kind in "fiubc":
        if len(found) + value.size > most:
            return f"<an array of shape {value.shape}>"
        found += value.ravel().tolist()
        return list(value.shape)
    if kind is tuple or kind is list:
        if len(found) + len(value) > most:
            return f"<a {kind.__name__} of {len(value)} items>"
        forms = [flatten(item, found, most) for item in value]
        if not forms:
            return [0]
        if forms.count(forms[0]) == len(forms) and is_shape(forms[0]):
            return [len(forms), *forms[0]]
        return forms
    return _flatten_unusual(value, found, most)


def _flatten_unusual(value: Any, found: list[Any], most: int) -> Form:
    if value is None or isinstance(value, str):
        return ascii(value if value is None else str(value)[:_LONGEST_TEXT])
    if isinstance(value, numbers.Number | np.bool_):
        number = complex(value)  # type: ignore[arg-type]
        found.append(number if number.imag else number.real)
        return []
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        items = sorted(
            ((str(key).encode(errors="replace").decode(), item) for key, item in value.items()),
            key=lambda pair: pair[0],
        )
        return {key: flatten(item, found, most) for key, item in items}
    if type(value) is np.ndarray:
        return flatten(value.tolist(), found, most)
    if hasattr(value, "__array__"):
        return flatten(np.asarray(value), found, most)
    if isinstance(value, set | frozenset):
        return {
            _SET: flatten(sorted(value), found, most)
        }  # it has no order, so it will not do for a sequence
    if isinstance(value, Sequence | deque):
        return flatten(list(islice(value, most + 1)), found, most)
    return f"<an object of type {ascii(type(value).__name__)[1:-1][:60]}>"


def as_vector(found: list[Any]) -> np.ndarray:
    vector = np.array(found)
    return vector.astype(complex if vector.dtype.kind == "c" else float, copy=False)


def is_shape(form: Form) -> bool:
    return type(form) is list and (not form or type(form[0]) is int)


def size(form: Form) -> int:
    """Count a form's numbers. A student's process may send anything, so this also validates."""
    if type(form) is str:
        return 0
    if is_shape(form):
        if len(form) > 64 or any(type(length) is not int or length < 0 for length in form):
            raise ValueError("not a shape")
        return int(math.prod(form))
    return sum(map(size, form.values() if type(form) is dict else form))


def rebuild(form: Form, found: Iterator[Any]) -> Any:
    """Put numbers back into their form, as lists, to be shown."""
    if type(form) is str:
        return None if form == "None" else form.strip("'")
    if type(form) is dict:
        return {key: rebuild(part, found) for key, part in form.items()}
    if not is_shape(form):
        return [rebuild(part, found) for part in form]
    if not form:
        return next(found)
    return [] if 0 in form else [rebuild(form[1:], found) for _ in range(form[0])]


def describe(form: Form) -> str:
    if type(form) is str:
        return form[:80].strip("<>")
    if type(form) is dict and list(form) == [_SET]:
        return "a set"
    if type(form) is dict:
        return f"a dict with the keys {', '.join(map(repr, form))}"[:160]
    if is_shape(form):
        return f"an array of shape {tuple(form)}" if form else "a single number"
    return f"{len(form)} value{'s' * (len(form) > 1)} ({', '.join(map(describe, form[:4]))})"[:240]
