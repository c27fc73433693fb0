"""The adapter for Python's own types, beyond the plain numbers, texts and containers of the tree."""

import datetime
import numbers
from array import array
from collections import Counter, OrderedDict, deque, namedtuple
from collections.abc import Callable, Mapping, Sequence, Set
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from grader.values.adapters import Parts, Symbol

IMPORTS = {
    "datetime.": "import datetime",
    "zoneinfo.": "import zoneinfo",
    "Decimal(": "from decimal import Decimal",
    "Fraction(": "from fractions import Fraction",
    **{f"{name}(": f"from collections import {name}" for name in ("Counter", "OrderedDict", "deque")},
}
_LONGEST_SEQUENCE = 2_000_000
_MOST_MICROSECOND_DAYS = 100_000_000  # NumPy's durations end sooner than Python's
# Any other subclass of these comes back as the plain type.
_PLAIN_TYPES: dict[Any, Callable[[Any], Any]] = {
    numbers.Integral: int, numbers.Real: float, numbers.Complex: complex, str: "".join,
    bytes | bytearray: bytes, Mapping: dict, set: set, frozenset: frozenset, tuple: tuple,
    Sequence | array: list,
}  # fmt: skip


def take_apart(value: Any) -> Parts | None:
    match value:
        case datetime.datetime() if value.utcoffset() is not None:
            details = getattr(value.tzinfo, "key", None), value.fold
            return Parts("standard.zoned", Symbol(value.isoformat()), details)
        case datetime.datetime():
            return Parts("standard.date", np.datetime64(value, "us"), value.fold)
        case datetime.date():
            return Parts("standard.date", np.datetime64(value, "D"))
        case datetime.time():
            return Parts("standard.time", Symbol(value.isoformat()), value.fold)
        case datetime.timedelta():
            fits = abs(value.days) < _MOST_MICROSECOND_DAYS
            content = np.timedelta64(value) if fits else Symbol(value)
            return Parts("standard.timedelta", content, (value.days, value.seconds, value.microseconds))
        case Decimal():
            return Parts("standard.Decimal", float(value), str(value))
        case Fraction():
            return Parts("standard.Fraction", float(value), value.as_integer_ratio())
        case Sequence() | Set() if not isinstance(value, str | bytes) and len(value) > _LONGEST_SEQUENCE:
            return None
        case range():
            return Parts("standard.range", list(value), (value.start, value.stop, value.step))
        case deque():
            return Parts("standard.deque", list(value), value.maxlen)
        case Counter():
            return Parts("standard.Counter", dict(value))
        case OrderedDict():
            return Parts("standard.OrderedDict", dict(value))
        case tuple() if hasattr(value, "_fields"):
            return Parts("standard.namedtuple", tuple(value), (type(value).__name__, list(value._fields)))
    for kind, plain in _PLAIN_TYPES.items():
        if isinstance(value, kind):
            return Parts("standard.plain", plain(value))
    return None


def put_together(parts: Parts) -> Any:
    content, details = parts.content, parts.details
    match parts.type.removeprefix("standard."):
        case "zoned":
            from zoneinfo import ZoneInfo

            moment, (zone, fold) = datetime.datetime.fromisoformat(content), details
            return moment.replace(tzinfo=ZoneInfo(zone) if zone else moment.tzinfo, fold=fold)
        case "date":
            return content.item().replace(fold=1) if details else content.item()
        case "time":
            return datetime.time.fromisoformat(content).replace(fold=details)
        case "timedelta":
            return datetime.timedelta(*details)
        case "Decimal":
            return Decimal(str(details))
        case "Fraction":
            numerator, denominator = details
            return Fraction(numerator, denominator)
        case "range" if len(rebuilt := range(*details)) == len(content):
            return rebuilt
        case "deque":
            return deque(content, details)
        case "Counter":
            return Counter(dict(content))
        case "OrderedDict":
            return OrderedDict(content)
        case "namedtuple":
            return _named_tuple(details[0], tuple(details[1][: len(content)]), tuple(content))
    return content


def _named_tuple(name: str, fields: tuple[str, ...], items: tuple[Any, ...]) -> Any:
    """Its class is made on the spot, so pickle is told how to make it again."""
    methods = {"__slots__": (), "__reduce__": lambda self: (_named_tuple, (name, fields, tuple(self)))}
    return type(name, (namedtuple(name, fields, rename=True),), methods)(*items)


def source(value: Any, source_of: Callable[[Any], str]) -> str:
    if isinstance(value, tuple):
        return source_of(tuple(value))  # a named tuple's class is not the student's to import
    return repr(value)
