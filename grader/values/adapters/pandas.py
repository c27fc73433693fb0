"""The adapter for pandas: frames, series and indexes, with their labels, dates and missing values.

Whatever pandas calls missing (None, NaN, NaT or NA) is compared as NaN.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from grader.values.adapters import Parts, Symbol

IMPORTS = {"pd.": "import pandas as pd"}
_MISSING = {"NA": pd.NA, "NaT": pd.NaT}


def take_apart(value: Any) -> Parts | None:
    for name, missing in _MISSING.items():
        if value is missing:
            return Parts("pandas.missing", np.nan, name)
    match value:
        case pd.DataFrame():
            columns = [_column(column) for _, column in value.items()]
            names = value.columns if value.columns.is_unique else enumerate(value.columns)
            content = dict(zip(names, (content for content, _ in columns), strict=True))
            return _labelled(
                "DataFrame", content, value.index, (value.columns, [dtype for _, dtype in columns])
            )
        case pd.Series():
            content, dtype = _column(value)
            return _labelled("Series", content, value.index, (value.name, dtype))
        case pd.Index():
            return Parts("pandas.Index", *_index(value))
        case pd.api.extensions.ExtensionArray():
            return Parts("pandas.array", *_column(value))
        case pd.Timestamp() if value.tz is not None:
            return Parts("pandas.Timestamp", Symbol(value.isoformat()), (str(value.tz), value.unit))
        case pd.Timestamp():
            return Parts("pandas.Timestamp", value.to_datetime64(), (None, value.unit))
        case pd.Timedelta():
            return Parts("pandas.Timedelta", value.to_timedelta64())
        case pd.Period():
            return Parts("pandas.Period", Symbol(value), (value.ordinal, value.freqstr))
        case pd.Interval():
            return Parts("pandas.Interval", (value.left, value.right), value.closed)
    return None


def put_together(parts: Parts) -> Any:
    content, details = parts.content, parts.details
    match parts.type.removeprefix("pandas."):
        case "missing":
            return _MISSING[details]
        case "DataFrame":
            (names, dtypes), index = details
            columns = dict(enumerate(map(_series, content.values(), dtypes)))
            rows = _rebuilt_index(parts.labels, index)
            frame = pd.DataFrame(columns) if columns else pd.DataFrame(index=rows)
            return frame.set_axis(rows, axis=0).set_axis(names, axis=1)
        case "Series":
            (name, dtype), index = details
            series = _series(content, dtype).set_axis(_rebuilt_index(parts.labels, index))
            series.name = name
            return series
        case "Index":
            return _rebuilt_index(content, details)
        case "array":
            return _series(content, details).array
        case "Timestamp":
            zone, unit = details
            moment = pd.Timestamp(str(content) if zone else content).as_unit(unit)
            return moment.tz_convert(_known_type(zone)) if zone else moment
        case "Timedelta":
            return pd.Timedelta(content)
        case "Period":
            return pd.Period(ordinal=details[0], freq=details[1])
        case "Interval":
            return pd.Interval(*content[:2], closed=details)
    raise ValueError("pandas has no such type")


def source(value: Any, source_of: Callable[[Any], str]) -> str:
    def listed(column: Any) -> str:
        if isinstance(column.dtype, pd.CategoricalDtype):
            kind = f"{source_of(list(column.dtype.categories))}, ordered={column.dtype.ordered}"
            return f"pd.Categorical({source_of(list(column))}, {kind})"
        if str(column.dtype) in ("float64", "int64", "bool", "str") and len(column):
            return source_of(column.tolist())
        return f"pd.array({source_of(column.tolist())}, dtype={str(column.dtype)!r})"

    if isinstance(value, pd.DataFrame | pd.Series):
        index = "" if _is_default(value.index) else f", index={source_of(value.index)}"
        if isinstance(value, pd.Series):
            name = "" if value.name is None else f", name={source_of(value.name)}"
            return f"pd.Series({listed(value)}{index}{name})"
        columns = ", ".join(f"{source_of(name)}: {listed(column)}" for name, column in value.items())
        return f"pd.DataFrame({{{columns}}}{index})"
    if isinstance(value, pd.MultiIndex):
        return f"pd.MultiIndex.from_tuples({source_of(list(value))}, names={source_of(list(value.names))})"
    if isinstance(value, pd.Index):
        return f"pd.Index({listed(value)}{'' if value.name is None else f', name={source_of(value.name)}'})"
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return listed(value)
    return "pd.NA" if value is pd.NA else f"pd.{value!r}"


def _labelled(kind: str, content: Any, index: pd.Index, details: Any) -> Parts:
    labels, index_details = _index(index)
    numbered = index.name is None and index.dtype.kind in "iu"
    if _is_default(index):
        labels = None
    return Parts(f"pandas.{kind}", content, (details, index_details), labels, numbered)


def _is_default(index: pd.Index) -> bool:
    return isinstance(index, pd.RangeIndex) and index.name is None and index.equals(pd.RangeIndex(len(index)))


def _column(column: Any) -> tuple[Any, Any]:
    """A column's values, and what it takes to give them their dtype back."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return np.asarray(column), None
    items, missing = np.asarray(column.astype(object)).tolist(), np.flatnonzero(pd.isna(column)).tolist()
    markers = {row: items[row] for row in missing if not isinstance(items[row], float)}
    for row in missing:
        items[row] = np.nan
    if isinstance(dtype, pd.CategoricalDtype):
        return items, (dtype.categories, dtype.ordered)
    return items, markers if isinstance(dtype, np.dtype) else str(dtype)


def _series(content: Any, dtype: Any) -> pd.Series:
    if dtype is None:
        return pd.Series(content)
    if isinstance(dtype, dict):
        return pd.Series([dtype.get(row, item) for row, item in enumerate(content)], dtype=object)
    objects = pd.Series(content, dtype=object)
    return objects.astype(pd.CategoricalDtype(*dtype) if isinstance(dtype, tuple) else _known_type(dtype))


def _known_type(name: str) -> str:
    """pandas would open the file that such a time zone names."""
    if "dateutil" in name:
        raise ValueError("a time zone must have a standard name")
    return name


def _index(index: pd.Index) -> tuple[Any, Any]:
    """An index's labels, and what else it takes to rebuild it."""
    if isinstance(index, pd.MultiIndex):
        levels = [_column(index.get_level_values(level)) for level in range(index.nlevels)]
        rows = list(zip(*(content for content, _ in levels), strict=True))
        return rows, ("levels", list(index.names), [dtype for _, dtype in levels])
    content, dtype = _column(index)
    if isinstance(index, pd.RangeIndex):
        return content, ("range", index.name, (index.start, index.stop, index.step))
    frequency = index.freqstr if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) else None
    return content, ("labels", index.name, (dtype, frequency))


def _rebuilt_index(labels: Any, details: Any) -> pd.Index:
    kind, name, rest = details
    if kind == "range":
        return pd.RangeIndex(*rest[:3], name=name)
    if kind == "levels":
        levels = [_series([row[level] for row in labels], dtype) for level, dtype in enumerate(rest)]
        return pd.MultiIndex.from_arrays(levels, names=name)
    dtype, frequency = rest
    values = _series(labels, dtype)
    index = pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)
    return type(index)(index, freq=frequency) if frequency else index
