"""Values as people read them: in words, as bounded JSON, and as Python to paste."""

import math
import sys
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from grader.values.adapters import adapters_for
from grader.values.comparison import Mismatch
from grader.values.outline import (
    ATTOSECONDS,
    Column,
    Exact,
    Grid,
    Members,
    Node,
    Other,
    Record,
    Row,
    item_of,
    length_of,
    outline_of,
)
from grader.values.tree import Wire

MOST_SHOWN = 400  # entries of a value that is shown whole
_ITEMS_IN_EXCERPT = 5
_LONGEST_TEXT = 200
_DIGITS = 10
_LARGEST_FLOAT32 = 3.4e38


class Display:
    """Shows the values of one wire form.

    With `noise`, floats are rounded, and smaller ones than that are 0.
    """

    def __init__(self, wire: Wire, noise: float | None = None) -> None:
        self.outline, self._vector, self._noise = outline_of(wire), wire.vector(), noise

    def json(self, node: Node, around: int | None = None) -> Any:
        """Strict JSON. A large value is cut to its first few items, or those near the entry `around`."""
        return self._json(node, node.start if around is None else around, MOST_SHOWN)

    def words(self, node: Node) -> str:
        """What kind of thing it is, such as "an array of shape (3, 2)". A text or a date is quoted."""
        match node:
            case Grid(shape=()):
                return self.text(node) if node.start in self.outline.exact else "a single number"
            case Grid():
                return f"an array of shape {node.shape}"
            case Row():
                items = [*map(self.words, node.items[:3]), *["..."] * (len(node.items) > 3)]
                return f"{len(node.items)} value{'s' * (len(node.items) > 1)} ({', '.join(items)})"[:240]
            case Record(fields=fields) if fields and all(isinstance(one, Column) for one in fields.values()):
                return f"a table with the columns {_listed(fields)}"
            case Record(fields=fields):
                return f"a dict with the keys {_listed(fields)}" if fields else "an empty dict"
            case Column():
                return f"a column of {length_of(node)} row{'s' * (length_of(node) != 1)}"
            case Members():
                return "a set"
        assert isinstance(node, Other)
        return node.description

    def text(self, node: Node) -> str:
        """A short value as it would be typed."""
        shown = self.json(node)
        is_text = isinstance(node, Grid) and not node.shape and self.outline.kinds[node.start] == "U"
        return (shown if isinstance(shown, str) and not is_text else repr(shown))[: _LONGEST_TEXT + 10]

    def _json(self, node: Node, around: int, room: int) -> Any:
        if isinstance(node, Other):
            return f"<{node.description}>"
        if isinstance(node, Members):
            return self._json(node.content, around, room)
        if isinstance(node, Grid) and not node.shape:
            return self._entry(node.start)
        keys: list[Hashable] | None = None
        if isinstance(node, Record):
            keys, count = list(node.fields), len(node.fields)
        else:
            count = length_of(node) or 0
            if isinstance(node, Column) and node.labels and len(set(node.labels)) == count:
                keys = list(node.labels)
        chosen = range(count)
        if max(node.stop - node.start, count) > room:
            middle = _index_holding(node, around) if node.start <= around < node.stop else 0
            width = min(_ITEMS_IN_EXCERPT * (4 if isinstance(node, Record) else 1), max(room, 1))
            chosen = chosen[max(middle - width // 2, 0) :][:width]
        items = [
            node.fields[keys[at]] if keys and isinstance(node, Record) else item_of(node, at) for at in chosen
        ]
        # Each item is cut around the same place, so that a table's columns show the same rows.
        offset = next((around - item.start for item in items if item.start <= around < item.stop), 0)
        shown = [self._json(item, item.start + offset, room // len(items)) for item in items]
        if keys is None and len(chosen) == count:
            return shown
        names = [str(_shown_key(keys[at]) if keys else at)[:_LONGEST_TEXT] for at in chosen]
        rest = {"...": f"{count - len(chosen)} more"} if len(chosen) < count else {}
        return dict(zip(names, shown, strict=True)) | rest

    def _entry(self, position: int) -> Any:
        if exact := self.outline.exact.get(position):
            return _shown_exact(exact)
        kind, number = self.outline.kinds[position], self._vector[position].item()
        if kind == "c":
            return f"{float(self._float(number.real)):.6g}{float(self._float(number.imag)):+.6g}j"
        if kind in "biu" and math.isfinite(number.real):
            return bool(number) if kind == "b" else int(number.real)
        if self.outline.precisions[position] > sys.float_info.epsilon and abs(number) < _LARGEST_FLOAT32:
            number = float(str(np.float32(number.real)))  # 0.1, and not 0.10000000149
        return "NaT" if kind in "Mm" else self._float(number.real)

    def _float(self, number: float) -> float | str:
        if not math.isfinite(number):
            return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[repr(number)]
        if self._noise is None or abs(number) > 1e300:
            return number
        return 0.0 if abs(number) < self._noise else float(f"{number:.{_DIGITS}g}")


def path_to(target: Node, root: Node) -> str:
    """The way from a value to a part of it, such as "['b1'][2]" or "['price'], row 'Oslo'"."""
    path, node = "", root
    while node != target:
        if isinstance(node, Members):
            return f"{path}, a member of the set,"
        if isinstance(node, Record):
            key, node = _holding(target, node.fields.items())
            path += f"[{_shown_key(key)!r}]"
        elif isinstance(node, Column) and node.content == target:
            break
        elif length_of(node) and node.start <= target.start <= node.stop:
            items = node.content if isinstance(node, Column) else node
            index = (
                _holding(target, enumerate(items.items))[0]
                if isinstance(items, Row)
                else min(_index_holding(items, target.start), (length_of(items) or 1) - 1)
            )
            if isinstance(node, Column):
                path += f", row {_shown_key(node.labels[index]) if node.labels else index!r},"
            else:
                path += f"[{index}]"
            node = item_of(node, index)
        else:
            break
    return path


def contrast(mismatch: Mismatch, expected: Display, got: Display) -> str:
    """What is wrong at a mismatch, to follow the name of its place."""
    right, given = mismatch.expected, mismatch.got
    if mismatch.reason in ("type", "entry") or (isinstance(right, Members) and isinstance(given, Members)):
        return f"should be {expected.text(right)}, but it is {got.text(given)}"
    if mismatch.reason == "labels":
        return _label_contrast(right, given)
    if isinstance(right, Record) and isinstance(given, Record):
        noun = "column" if any(isinstance(field, Column) for field in right.fields.values()) else "key"
        lacking = [key for key in right.fields if key not in given.fields]
        extra = [key for key in given.fields if key not in right.fields]
        faults = {f"lacks the {noun}": lacking, f"should not have the {noun}": extra}
        return ", and ".join(
            f"{words}{'s' * (len(keys) > 1)} {_listed(keys)}" for words, keys in faults.items() if keys
        )
    return f"should be {expected.words(right)}, but it is {got.words(given)}"


def source_of(value: Any) -> str:
    """Python that makes the value, given `import numpy as np` and its `imports_for`."""
    kind = type(value)
    if kind is np.ndarray and value.dtype.kind in "biufcUSMm":
        if value.size == 0:
            return f"np.zeros({value.shape}, dtype={str(value.dtype)!r})"
        usual = value.dtype.name in ("float64", "int64", "bool", "complex128") or value.dtype.kind in "US"
        items = value.astype({"M": str, "m": np.int64}.get(value.dtype.kind, value.dtype)).tolist()
        return f"np.array({source_of(items)}{'' if usual else f', dtype={value.dtype.name!r}'})"
    if isinstance(value, np.generic):
        return f"{source_of(np.asarray(value))}[()]" if value.dtype.kind in "Mm" else source_of(value.item())
    if kind is dict:
        return f"{{{', '.join(f'{source_of(key)}: {source_of(item)}' for key, item in value.items())}}}"
    if kind in (list, tuple, set, frozenset):
        items = ", ".join(map(source_of, value))
        if kind is tuple:
            return f"({items}{',' * (len(value) == 1)})"
        return f"[{items}]" if kind is list else f"{kind.__name__}([{items}])"
    if kind is float and not math.isfinite(value):
        return f"float('{value}')"
    adapter = next(one for one in adapters_for(value) if one.take_apart(value) or value is None)
    return str(adapter.source(value, source_of))


def imports_for(source: str) -> list[str]:
    """The import lines that the Python from `source_of` needs."""
    package = f"{__package__}.adapters."
    adapters = [module for name, module in sorted(sys.modules.items()) if name.startswith(package)]
    return [line for adapter in adapters for sign, line in adapter.IMPORTS.items() if sign in source]


def _holding(target: Node, children: Iterable[tuple[Any, Node]]) -> tuple[Any, Node]:
    """The child that is the target, or holds it. An empty target lies at the edge of its neighbours too."""
    around = [pair for pair in children if pair[1].start <= target.start and target.stop <= pair[1].stop]
    return next((pair for pair in around if target in _descendants(pair[1])), around[0])


def _descendants(node: Node) -> Iterator[Node]:
    yield node
    children = (
        node.items if isinstance(node, Row) else node.fields.values() if isinstance(node, Record) else ()
    )
    for child in children:
        yield from _descendants(child)


def _index_holding(node: Node, position: int) -> int:
    """The number of the item or field in which an entry lies."""
    if isinstance(node, Column):
        return _index_holding(node.content, position)
    if isinstance(node, Grid):
        return (position - node.start) // max(math.prod(node.shape[1:]), 1)
    children = node.fields.values() if isinstance(node, Record) else getattr(node, "items", ())
    return next((at for at, child in enumerate(children) if position < child.stop), 0)


def _label_contrast(right: Node, given: Node) -> str:
    assert isinstance(right, Column)
    labels = tuple(given.fields) if isinstance(given, Record) else getattr(given, "labels", None)
    if right.labels is None:
        return f"should have its rows numbered from 0, but they have the labels {_listed(labels or ())}"
    if labels is None:
        return f"should have the row labels {_listed(right.labels)}, but it has none"
    row = next(at for at, pair in enumerate(zip(right.labels, labels, strict=True)) if pair[0] != pair[1])
    fault = "has its rows in another order" if set(labels) == set(right.labels) else "has other row labels"
    return f"{fault}: row {row} should be {_listed([right.labels[row]])}, but it is {_listed([labels[row]])}"


def _listed(keys: Iterable[Hashable]) -> str:
    shown = [repr(_shown_key(key))[:60] for key, _ in zip(keys, range(9), strict=False)]
    return ", ".join(shown[:8]) + ", ..." * (len(shown) > 8)


def _shown_key(key: Hashable) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_shown_key, key))
    if isinstance(key, int) and not isinstance(key, bool):
        return _shown_exact(Exact("i", key))
    return _shown_exact(key) if isinstance(key, Exact) else key


def _shown_exact(exact: Exact) -> Any:
    value = exact.value
    if not isinstance(value, int):
        text = value if value is None or isinstance(value, str) else repr(value)
        return text if text is None or len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
    if exact.kind == "i":  # most readers of JSON hold 64 bits, and Python writes only so many digits
        bits = value.bit_length()
        return value if bits < 64 else str(value) if bits < 1000 else f"an integer of {bits} bits"
    if exact.kind == "months":
        return f"{value} months"
    unit = next(unit for unit, size in ATTOSECONDS.items() if unit not in "Wh" and value % size == 0)
    count = max(min(value // ATTOSECONDS[unit], 2**62), -(2**62))
    return str(np.array(count).astype(f"{exact.kind}8[{unit}]")[()])
