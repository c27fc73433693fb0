"""Makes a copy of the reference that breaks the ties in its rankings another way.

A *ranking* is a call such as `max(words, key=len)`, `np.argsort` or `sort_values`. Right answers that rank by
another method put equal keys in another order, and whole numbers and texts cannot be nudged to show this, as
floats are. In the copy, each ranking is handed its items in one order, or else in the opposite one.
Rounding has ties too, at exactly half a cent, say. The copy rounds those up, or else down.
So has the sign of an eigenvector, or of a like factor of a matrix. The copy keeps those signs, or turns them.
"""

import ast
import heapq
import statistics
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.authoring.cases.evaluator import Case, Evaluator
from grader.authoring.stubs import read_source
from grader.model.course import Folders
from grader.model.declarations import Exercise
from grader.model.reference import load_reference, read_package
from grader.values.tree import Wire

_KEYED = {"sorted", "sort", "max", "min"}  # without a key, the items that they tie are equal
_OF_ARRAYS = {"argsort", "argmax", "argmin"}
_OF_TABLES = {"sort_values", "nlargest", "nsmallest", "idxmax", "idxmin", "value_counts", "argmax", "argmin"}
# For each factorisation, the positions of the results whose signs can all be turned.
_SIGNED = {"eig": (1,), "eigh": (1,), "svd": (0, 2), "qr": (0, 1)}
_UNKEYED = {*_OF_ARRAYS, *_OF_TABLES, *_SIGNED, "most_common", "mode", "rank", "rankdata", "round"}
_NUDGE = 1e-13  # relative
_HOOK = "__rank__"


def may_have_ties(names: Collection[str]) -> bool:
    """Whether code that uses these names may hold a ranking or a factorisation, or round."""
    return not _UNKEYED.isdisjoint(names) or ("key=" in names and not _KEYED.isdisjoint(names))


def may_have_free_signs(names: Collection[str]) -> bool:
    """Whether code that uses these names may hold a factorisation."""
    return not _SIGNED.keys().isdisjoint(names)


class TieBreaker:
    """Calls the copy of one exercise."""

    def __init__(self, folders: Folders, exercise: Exercise) -> None:
        self._backwards = False
        self._understood: list[bool] = []  # for each ranking of the last call, whether its ties would show
        self._sorted: list[list[Any]] = []  # what the sorts of the present call have given
        copy = _rewritten_reference(folders, [exercise.name, *exercise.uses.values()], self._rank)
        if exercise.call and exercise.uses:
            own = {keyword: getattr(copy, name) for keyword, name in exercise.uses.items()}
            exercise = replace(exercise, call=partial(exercise.call, **own))
        self._copy = Evaluator(exercise, getattr(copy, exercise.name))

    def answer(self, case: Case, *, backwards: bool) -> Wire:
        self._backwards, self._sorted, self._understood = backwards, [], []
        return self._copy.wire_of(case.copied())

    @property
    def has_seen_all_ties(self) -> bool:
        """Whether the last call ranked things, and only in ways whose ties are broken here or by a rule."""
        return bool(self._understood) and all(self._understood)

    def _rank(self, ranking: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        name, owner = getattr(ranking, "__name__", ""), getattr(ranking, "__self__", None)
        if name in _SIGNED and getattr(ranking, "__module__", "").startswith(("numpy", "scipy")):
            factors = ranking(*args, **options)
            for at in _SIGNED[name] if self._backwards and isinstance(factors, tuple) else ():
                np.negative(factors[at], out=factors[at])
            return factors
        if name != "round":
            self._understood.append(name not in ("max", "min") or "key" in options)  # as in `x == max(x)`
        if options.keys() & {"kind", "stable", "keep", "method"}:  # an author who says how ties go means it
            return ranking(*args, **options)
        if name == "round" and ranking in (round, np.round):
            return self._round(ranking, *args, **options)
        if name == "round" and hasattr(owner, "dtype"):  # a method of an array or a series
            return self._round(np.round, owner, *args, **options)
        if type(owner).__module__.startswith("pandas") and name in _OF_TABLES:
            return _rank_table(owner, name, self._backwards, *args, **options)
        if name in _OF_ARRAYS and isinstance(owner, np.ndarray):
            return _rank_array(name, self._backwards, owner, *args, **options)
        if name in _OF_ARRAYS and ranking is getattr(np, name):
            return _rank_array(name, self._backwards, *args, **options)
        return self._rank_items(ranking, owner, *args, **options)

    def _round(self, rounding: Callable[..., Any], value: Any, /, *args: Any, **options: Any) -> Any:
        if isinstance(value, float) or getattr(value, "dtype", None) == np.float64:
            value = value * (1 - _NUDGE if self._backwards else 1 + _NUDGE)
        return rounding(value, *args, **options)

    def _rank_items(self, ranking: Callable[..., Any], owner: Any, /, *args: Any, **options: Any) -> Any:
        """Python's own rankings are stable, so they differ only when their items come in another order."""
        if type(owner) is list:  # its `sort`
            owner[:] = self._rank_items(sorted, None, owner, **options)
            return None
        if isinstance(owner, Counter):
            return Counter(dict(self._reordered(owner.items()))).most_common(*args, **options)
        if ranking in (heapq.nlargest, heapq.nsmallest):
            return ranking(args[0], self._reordered(args[1]), *args[2:], **options)
        if ranking not in (sorted, max, min, statistics.mode):
            self._understood.append(False)
            return ranking(*args, **options)
        result = ranking(self._reordered(args if len(args) > 1 else args[0]), **options)
        if ranking is sorted:
            self._sorted.append(list(result))
        return result

    def _reordered(self, items: Iterable[Any]) -> list[Any]:
        """The items by their text, up or down. Merely turned round, ["a", "b", "a"] would hide its tie.

        Items that were sorted before keep their order: `max(sorted(...), key=...)` settles its ties.
        """
        items = list(items)
        if any(list(map(id, items)) == list(map(id, one)) for one in self._sorted):
            return items
        return sorted(items, key=repr)[:: -1 if self._backwards else 1]


def _rewritten_reference(folders: Folders, names: list[str], rank: Callable[..., Any]) -> ModuleType:
    """The reference, with `rank(f, ...)` in place of each call `f(...)` that may be a ranking."""
    sources = read_package(folders.hidden, names)
    if folders.reference.is_file():
        sources[""] = read_source(folders.reference)
    for path, source in sources.items():
        tree = ast.parse(source)
        for call in [node for node in ast.walk(tree) if isinstance(node, ast.Call)]:
            if getattr(call.func, "id", getattr(call.func, "attr", None)) in _KEYED | _UNKEYED:
                call.func, call.args = ast.Name(_HOOK), [call.func, *call.args]
        sources[path] = ast.unparse(tree)
    return load_reference(folders.public, folders.hidden, names, sources, {_HOOK: rank})


def _rank_array(name: str, backwards: bool, array: Any, *args: Any, **options: Any) -> Any:
    ranking = partial(np.argsort, kind="stable") if name == "argsort" else getattr(np, name)
    # The `argmax` of a mask is the usual way to ask for its first true entry.
    if not backwards or np.asarray(array).dtype == bool:
        return ranking(array, *args, **options)
    axis = args[0] if args else options.get("axis", -1 if name == "argsort" else None)
    return np.size(array, axis) - 1 - ranking(np.flip(array, axis), *args, **options)


def _rank_table(table: Any, name: str, backwards: bool, *args: Any, **options: Any) -> Any:
    if not hasattr(type(table), "iloc"):  # the groups of a `groupby`
        if backwards and name.startswith("idx"):
            return table.agg(lambda column: getattr(column.iloc[::-1], name)(**options))
    elif name == "sort_values":
        return _sort_rows(table, backwards, *args, **options)
    elif backwards and name in _OF_ARRAYS:
        return len(table) - 1 - getattr(table.iloc[::-1], name)(*args, **options)
    elif backwards:
        table = table.iloc[:, ::-1] if options.get("axis") in (1, "columns") else table.iloc[::-1]
    return getattr(table, name)(*args, **options)


def _sort_rows(table: Any, backwards: bool, *args: Any, **options: Any) -> Any:
    keys = table if table.ndim == 1 else table[args[0] if args else options["by"]]
    # pandas keeps the order of ties in a sort by several columns, and that of missing keys.
    if backwards and keys.size == len(table):
        rows, present = np.arange(len(table)), keys.notna().to_numpy().ravel()
        rows[present] = rows[present][::-1]
        if options.get("inplace"):
            table.sort_index(key=lambda _: rows, inplace=True)
        else:
            table = table.iloc[rows]
    return table.sort_values(*args, **options, kind="stable")
