"""Changes the numbers in plain data, and keeps its form."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np


def map_numbers(
    value: Any, change: Callable[[np.ndarray], Any], rest: Callable[[Any], Any] = lambda same: same
) -> Any:
    if isinstance(value, dict):
        return {key: map_numbers(item, change, rest) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [map_numbers(item, change, rest) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if hasattr(value, "columns"):
        return type(value)({key: map_numbers(column, change, rest) for key, column in value.items()})
    if hasattr(value, "to_numpy"):
        return type(value)(map_numbers(value.to_numpy(), change, rest), value.index, name=value.name)
    if (
        isinstance(value, np.ndarray | np.generic | numbers.Number)
        and np.asarray(value).dtype.kind in "biufc"
    ):
        changed = np.asarray(change(np.asarray(value)))
        return changed if isinstance(value, np.ndarray) else changed.item()
    return rest(value)


def constant(function: Callable[..., Any], number: float) -> Callable[..., Any]:
    """A function that gives answers of the right form, with this number throughout."""
    return lambda *args, **kwargs: map_numbers(
        function(*args, **kwargs), lambda array: np.full_like(array, number), lambda _: number
    )
