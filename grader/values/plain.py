"""Plain data as JSON that keeps its types. Decoding builds only data, so it is safe on a student's reply."""

import math
import numbers
import sys
from array import ArrayType
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import msgspec
import numpy as np

MOST_NUMBERS = 2_000_000
_MOST_CONTAINERS = 500_000  # a few bytes of JSON each, but a hundred in memory
_ARRAY_KINDS = "biufcUM"


class NotPlainError(TypeError):
    pass


def _refuse(value: object) -> NoReturn:
    raise NotPlainError(f"a {type(value).__name__} is not plain data")


def encode(value: Any, keep: Callable[[Any], int] = _refuse) -> Any:
    """Give a tree of JSON types. `keep` takes whatever is not plain data, and gives its handle's number."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _ARRAY_KINDS:
        array = np.asarray(value)
        tag = "array" if isinstance(value, np.ndarray) else "scalar"
        return {tag: [array.dtype.str, array.shape, b64encode(array.tobytes()).decode()]}
    if isinstance(value, np.ndarray):
        return {"objects": [value.shape, [encode(item, keep) for item in value.flat]]}
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else {"float": repr(float(value))}
    if isinstance(value, complex):
        return {"complex": repr(complex(value))}
    if isinstance(value, list | deque | range | ArrayType):
        return [encode(item, keep) for item in value]
    if isinstance(value, tuple):
        return {"tuple": [encode(item, keep) for item in value]}
    if isinstance(value, set | frozenset):
        return {"set": [encode(item, keep) for item in sorted(value, key=repr)]}
    if isinstance(value, Mapping):
        return {"dict": [[encode(key, keep), encode(item, keep)] for key, item in value.items()]}
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.Series):
        return {"series": encode([value.to_numpy(), list(value.index), value.name], keep)}
    if pandas and isinstance(value, pandas.DataFrame):
        columns = {name: column.to_numpy() for name, column in value.items()}
        return {"frame": encode([columns, list(value.index)], keep)}
    return {"handle": keep(value)}


def decode(tree: Any, handle: Callable[[int], Any] = _refuse) -> Any:
    if isinstance(tree, list):
        return [decode(item, handle) for item in tree]
    if not isinstance(tree, dict):
        return tree
    ((tag, body),) = tree.items()
    match tag:
        case "array":
            return _array(*body)
        case "scalar":
            return _array(*body)[()]
        case "objects":
            return np.fromiter(decode(body[1], handle), object).reshape(_bounded(body[0]))
        case "float":
            return float(body)
        case "complex":
            return complex(body)
        case "tuple":
            return tuple(decode(body, handle))
        case "set":
            return set(decode(body, handle))
        case "dict":
            return dict(decode(body, handle))
        case "series" | "frame":
            import pandas

            data, index, *name = decode(body, handle)
            return pandas.Series(data, index, name=name[0]) if name else pandas.DataFrame(data, index)
        case "handle":
            return handle(int(body))
    raise ValueError(f"unknown kind of value: {tag!r}")


def dumps(value: Any, keep: Callable[[Any], int] = _refuse) -> bytes:
    return msgspec.json.encode(encode(value, keep))


def loads(text: bytes, handle: Callable[[int], Any] = _refuse) -> Any:
    return decode(parse(text), handle)


def parse(text: bytes) -> Any:
    """Read untrusted JSON in bounded memory."""
    if text.count(b"[") + text.count(b"{") > _MOST_CONTAINERS or text.count(b",") > MOST_NUMBERS:
        raise ValueError("too many values")
    return msgspec.json.decode(text)


def _array(dtype: str, shape: list[int], data: str) -> np.ndarray:
    kind = np.dtype(str(dtype))
    if kind.kind not in _ARRAY_KINDS:
        raise ValueError(f"arrays of {kind} are not plain data")
    return np.frombuffer(b64decode(data), kind).reshape(_bounded(shape)).copy()


def _bounded(shape: list[int]) -> list[int]:
    # An array of shape (10**12, 0) takes no bytes, but listing it would never end.
    if math.prod(max(int(length), 1) for length in shape[:64]) > MOST_NUMBERS:
        raise ValueError("too many values")
    return shape
