"""Runs the reference with the ties in its rankings broken another way.

The default sorts of pandas and NumPy put equal keys in no fixed order, and right answers that rank by another
method put them in yet another. Whole numbers and texts cannot be nudged to show this, as floats are.
"""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np

RANKINGS = frozenset({"sort_values", "nlargest", "nsmallest", "idxmax", "idxmin", "value_counts", "argsort"})


@contextmanager
def ties_broken(names: Collection[str], *, backwards: bool) -> Iterator[None]:
    """Within it, the rankings with these names keep tied rows in their order, or else in the opposite one."""
    running: list[str] = []

    def outermost(name: str, original: Callable[..., Any], ranking: Any) -> Callable[..., Any]:
        def call(*args: Any, **options: Any) -> Any:
            # An author who says how ties go means it. And pandas ranks by calling its other rankings.
            if running or options.keys() & {"kind", "stable", "keep"}:
                return original(*args, **options)
            running.append(name)
            try:
                return ranking(original, backwards, *args, **options)
            finally:
                running.pop()

        return call

    with ExitStack() as patches:
        for name in RANKINGS.intersection(names):
            for owner, ranking in _rankings_named(name).items():
                replacement = outermost(name, getattr(owner, name), ranking)
                patches.enter_context(patch.object(owner, name, replacement))
        yield


def _rankings_named(name: str) -> dict[Any, Callable[..., Any]]:
    """For each module or class with a ranking of this name, what is called in its place."""
    if name == "argsort":
        return {np: _argsort}
    if "pandas" not in sys.modules:
        return {}
    from pandas import DataFrame, Series
    from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

    rankings: dict[Any, Callable[..., Any]]
    rankings = dict.fromkeys([Series, DataFrame], _sort_rows if name == "sort_values" else _rank_rows)
    if name.startswith("idx"):
        rankings |= dict.fromkeys([SeriesGroupBy, DataFrameGroupBy], _rank_groups)
    return rankings


def _argsort(argsort: Callable[..., Any], backwards: bool, a: Any, axis: int = -1) -> Any:
    if not backwards:
        return argsort(a, axis, kind="stable")
    return np.shape(a)[axis] - 1 - argsort(np.flip(a, axis), axis, kind="stable")


def _rank_rows(method: Callable[..., Any], backwards: bool, table: Any, *args: Any, **options: Any) -> Any:
    if backwards:
        table = table.iloc[:, ::-1] if options.get("axis") in (1, "columns") else table.iloc[::-1]
    return method(table, *args, **options)


def _rank_groups(method: Callable[..., Any], backwards: bool, groups: Any, **options: Any) -> Any:
    if not backwards:
        return method(groups, **options)
    return groups.agg(lambda column: getattr(column.iloc[::-1], method.__name__)(**options))


def _sort_rows(sort: Callable[..., Any], backwards: bool, table: Any, *args: Any, **options: Any) -> Any:
    keys = table if table.ndim == 1 else table[args[0] if args else options["by"]]
    # pandas keeps the order of ties in a sort by several columns, and that of missing keys.
    if backwards and keys.size == len(table):
        rows, present = np.arange(len(table)), keys.notna().to_numpy().ravel()
        rows[present] = rows[present][::-1]
        if options.get("inplace"):
            table.sort_index(key=lambda _: rows, inplace=True)
        else:
            table = table.iloc[rows]
    return sort(table, *args, **options, kind="stable")
