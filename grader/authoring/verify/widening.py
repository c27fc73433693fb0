"""Cases just outside a strategy, where it always gives the same: fresh draws cannot show what that hides."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from grader.execution.arguments import Arguments

_CASES = 20
_STRETCHED_LENGTH = 3


def widened(cases: Sequence[Arguments], parameters: Sequence[str]) -> Iterator[tuple[str, list[Arguments]]]:
    """What never varies, in words, and cases in which it does."""
    generator = np.random.default_rng(0)
    columns = list(zip(*cases, strict=False))
    numeric = {at: column for at, column in enumerate(columns) if all(map(_is_numeric, column))}
    pools = {at: np.concatenate([np.ravel(value) for value in column]) for at, column in numeric.items()}
    for at, pool in pools.items():
        if at < len(parameters) and len(np.unique(pool)) == 1:
            varied = [(*case[:at], _varied(case[at], generator), *case[at + 1 :]) for case in cases[:_CASES]]
            yield f"{parameters[at]} is always {pool[0] + 0:g}", varied

    single = {at: axes for at, column in numeric.items() if (axes := _axes_always_one(column))}
    # A last axis of 1 in two-dimensional arrays alone is the convention of column vectors.
    if named := [parameters[at] for at, axes in single.items() if 0 in axes and at < len(parameters)]:
        stretched = [
            tuple(
                generator.choice(pools[at], _stretched(value.shape, single[at])) if at in single else value
                for at, value in enumerate(case)
            )
            for case in cases[:_CASES]
        ]
        yield f"len({named[0]}) is always 1", stretched


def _is_numeric(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.ndarray) and np.asarray(value).dtype.kind in "biuf"


def _varied(value: Any, generator: np.random.Generator) -> Any:
    shape, kind = np.shape(value), np.asarray(value).dtype.kind
    if kind == "b":
        varied = generator.random(shape) < 0.5
    elif kind == "f":
        varied = np.where(value, value, 1) * generator.uniform(0.3, 0.9, shape)
    else:
        varied = value + generator.integers(0, 3, shape)
    return varied if isinstance(value, np.ndarray) else np.asarray(varied).item()


def _axes_always_one(column: Sequence[Any]) -> list[int]:
    lengths = zip(*map(np.shape, column), strict=False)
    return [axis for axis, seen in enumerate(lengths) if set(seen) == {1}]


def _stretched(shape: tuple[int, ...], axes: list[int]) -> list[int]:
    return [_STRETCHED_LENGTH if axis in axes else length for axis, length in enumerate(shape)]
