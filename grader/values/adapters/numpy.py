"""The adapter for NumPy's arrays that are more than a block of one type. The tree takes the rest itself."""

from collections.abc import Callable
from typing import Any

import numpy as np

from grader.values.adapters import Parts

IMPORTS: dict[str, str] = {}  # every snippet imports NumPy


def take_apart(value: Any) -> Parts | None:
    if not isinstance(value, np.ndarray):
        return None
    if hasattr(value, "mask") and np.ma.isMaskedArray(value):
        mask = np.ma.getmaskarray(value)
        content = np.where(mask, np.nan, np.ma.getdata(value).astype(object))
        return Parts("numpy.masked", content, (np.ma.getdata(value), mask))
    if isinstance(value, np.matrix):
        return Parts("numpy.matrix", np.asarray(value))
    if value.dtype.names:
        return Parts("numpy.records", {name: np.asarray(value[name]) for name in value.dtype.names})
    if type(value) is not np.ndarray:
        return Parts("numpy.plain", np.asarray(value))
    return Parts("numpy.objects", value.tolist(), value.shape)


def put_together(parts: Parts) -> Any:
    content = parts.content
    match parts.type.removeprefix("numpy."):
        case "masked":
            return np.ma.masked_array(*parts.details[:2])
        case "matrix":
            return np.asarray(content).view(np.matrix)
        case "records":
            dtype = [(name, field.dtype) for name, field in content.items()]
            return np.rec.fromarrays(list(content.values()), dtype).view(dtype, np.ndarray)
        case "objects":
            items = [content]
            for _ in parts.details:
                items = [item for row in items for item in row]
            return np.fromiter(items, object, len(items)).reshape(parts.details)
    return content


def source(value: Any, source_of: Callable[[Any], str]) -> str:
    if np.ma.isMaskedArray(value):
        return f"np.ma.masked_array({source_of(value.data)}, {source_of(np.ma.getmaskarray(value))})"
    if isinstance(value, np.matrix):
        return f"np.matrix({source_of(value.tolist())})"
    dtype = value.dtype.descr if value.dtype.names else value.dtype.name
    return f"np.array({source_of(value.tolist())}, dtype={dtype!r})"
