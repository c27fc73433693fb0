"""The one tree that any value is taken apart into, and its wire form.

A value is its *form* and its *entries*. The entries are its single numbers, texts and dates, in order. The
form is all the rest: its containers, types, shapes and labels. On the wire, the entries of many values lie
end to end in one vector of floats, so that a batch of answers is compared in one step. An entry that no float
can hold (a text, a date or a very large integer) stands in the form, and keeps a place in the vector.

Reading the wire form builds only data, so it is safe on what a student's process sends.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NoReturn

import msgspec
import numpy as np
from msgspec import Struct

from grader.values.adapters import Parts, Symbol, put_together, take_apart

MOST_ENTRIES = 2_000_000
EXACT_FLOATS = 2**53  # from here on, one float stands for several integers
NOT_A_TIME = -(2**63)

# What a forged or damaged wire form can raise while it is read.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, ImportError)

_MOST_FORM_BYTES = 16 * 2**20
_MOST_ARRAY_BYTES = 256 * 2**20
_MOST_DIGITS = 200_000
_DEEPEST = 60


class Wire(Struct, frozen=True, array_like=True):
    """A list of values, as it is sent and stored."""

    forms: bytes  # MessagePack
    entries: bytes
    is_complex: bool = False

    def vector(self) -> np.ndarray:
        return np.frombuffer(self.entries, complex if self.is_complex else float)

    def with_vector(self, vector: np.ndarray) -> "Wire":
        """Values of the same forms, with other numbers."""
        return Wire(
            self.forms, vector.astype(complex if self.is_complex else float).tobytes(), self.is_complex
        )


class _Form(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False, tag_field="form"):
    pass


class Leaf(_Form, frozen=True, tag=0):
    """Entries of one type: a single one, or an array, list or tuple of them."""

    holder: Literal["scalar", "array", "list", "tuple"]
    dtype: str  # a Python type's name, such as "float", or NumPy's code, such as "<f8"
    shape: tuple[int, ...] = ()
    exact: tuple[int | str, ...] | None = None  # the entries, where floats cannot hold them

    @property
    def kind(self) -> str:
        """NumPy's letter for the entries, with N for None and X for a Symbol."""
        return _PYTHON_KINDS.get(self.dtype) or self.dtype[1]


class Items(_Form, frozen=True, tag=1):
    """A list, tuple or set. A set's members are in sorted order."""

    type: Literal["list", "tuple", "set", "frozenset"]
    items: tuple["Form", ...]


class Pairs(_Form, frozen=True, tag=2):
    """A dict. Its keys are part of its form."""

    keys: Wire
    values: tuple["Form", ...]


class Adapted(_Form, frozen=True, tag=3):
    """A value that an adapter took apart. The fields are those of `adapters.Parts`."""

    type: str
    content: "Form"
    details: Wire
    labels: Wire | None = None
    numbered: bool = False


class Foreign(_Form, frozen=True, tag=4):
    """Anything that is not data. It stays where it is, perhaps behind a numbered handle."""

    description: str
    handle: int | None = None


Form = Leaf | Items | Pairs | Adapted | Foreign
RAISED = Foreign("an error")  # in place of the answer of a call that raised

_PYTHON_KINDS = {
    "float": "f", "int": "i", "bool": "b", "complex": "c", "str": "U", "bytes": "S", "NoneType": "N",
    "Symbol": "X",
}  # fmt: skip
_NUMPY_CODE = re.compile(r"[<>|][biufcUSMm]\d+(\[\w+\])?")
_PYTHON_TYPES = (float, int, bool, complex, str, bytes, type(None), Symbol)
_NUMPY_TYPES = (np.float64, np.float32, np.int64, np.bool_)
_DTYPES: dict[type, str] = {kind: kind.__name__ for kind in _PYTHON_TYPES}
_DTYPES |= {kind: np.dtype(kind).str for kind in _NUMPY_TYPES}
_FLOATS = {kind: Leaf("scalar", _DTYPES[kind]) for kind in (float, np.float64, np.float32)}
_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_encode_forms = msgspec.msgpack.Encoder().encode
_decode_forms = msgspec.msgpack.Decoder(list[Form]).decode

Keep = Callable[[Any], int]


class NotDataError(TypeError):
    pass


def refuse(value: object) -> NoReturn:
    """A `keep` for values that must be data throughout."""
    raise NotDataError(f"a {type(value).__name__} is not plain data")


class Writer:
    """Puts values into the wire form, one by one.

    `keep` is given whatever is not data, and returns its handle. Without it, such an object is only
    described. So is a value that would take the entries past `most`.
    """

    def __init__(self, keep: Keep | None = None, most: int = MOST_ENTRIES) -> None:
        self.forms: list[Form] = []
        self.entries: list[Any] = []
        self._keep, self._most = keep, most

    def add(self, value: Any) -> None:
        start = len(self.entries)
        try:
            self.forms.append(self._form(value))
        except BaseException:
            del self.entries[start:]
            raise

    def wire(self) -> Wire:
        vector = np.array(self.entries)
        is_complex = vector.dtype.kind == "c"
        entries = vector.astype(complex if is_complex else float, copy=False).tobytes()
        return Wire(self.encoded_forms(), entries, is_complex)

    def encoded_forms(self) -> bytes:
        return _encode_forms(self.forms)

    def _form(self, value: Any) -> Form:
        kind = type(value)
        if kind in _FLOATS:
            self.entries.append(value)
            return _FLOATS[kind]
        if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "fiubcUSMm":
            if len(self.entries) + value.size > self._most:
                return Foreign(f"an array of shape {value.shape}")
            items = value.astype(np.int64) if value.dtype.kind in "Mm" else value
            holder: Any = "array" if kind is np.ndarray else "scalar"
            return self._leaf(holder, value.dtype.str, value.shape, items.ravel().tolist())
        if kind in _DTYPES:
            return self._leaf("scalar", _DTYPES[kind], (), [value])
        if kind in (tuple, list, dict, set, frozenset):
            if len(self.entries) + len(value) > self._most:
                return Foreign(f"a {kind.__name__} of {len(value)} items")
            return self._container(kind.__name__, value)
        return self._adapted(value)

    def _container(self, kind: Any, value: Any) -> Form:
        if kind == "dict":
            return Pairs(to_wire(value, self._keep), tuple(map(self._form, value.values())))
        if kind in ("set", "frozenset"):
            value = sorted(value, key=_sorting_key)
        elif len(types := set(map(type, value))) == 1 and (dtype := _DTYPES.get(types.pop())):
            return self._leaf(kind, dtype, (len(value),), value)
        return Items(kind, tuple(map(self._form, value)))

    def _leaf(self, holder: Any, dtype: str, shape: tuple[int, ...], items: Sequence[Any]) -> Leaf:
        kind = _PYTHON_KINDS.get(dtype) or dtype[1]
        exact: tuple[int | str, ...] | None = None
        if kind in "fbc":
            self.entries += items
        elif kind in "iu":
            if items and max(max(items), -int(min(items))) >= EXACT_FLOATS:
                exact, items = tuple(map(hex, items)), [_nearest_float(item) for item in items]
            self.entries += items
        elif kind == "N":
            self.entries += [math.nan] * len(items)
        elif kind in "Mm":
            exact = tuple(items)
            self.entries += [math.nan if item == NOT_A_TIME else 0.0 for item in items]
        else:
            if kind == "S":
                items = [item.decode("latin-1") for item in items]
            elif kind == "X" or not "".join(items).isascii():  # half of a surrogate pair has no encoding
                items = [item.encode(errors="backslashreplace").decode() for item in items]
            exact = tuple(items)
            self.entries += [0.0] * len(items)
        return Leaf(holder, dtype, shape, exact)

    def _adapted(self, value: Any) -> Form:
        parts = take_apart(value)
        if parts is None and self._keep is None and hasattr(value, "__array__"):
            return self._form(np.asarray(value))
        if parts is None:
            description = f"an object of type {ascii(type(value).__name__)[1:-1][:60]}"
            return Foreign(description, self._keep(value) if self._keep else None)
        labels = None if parts.labels is None else to_wire([parts.labels], self._keep)
        details = _NO_DETAILS if parts.details is None else to_wire([parts.details], self._keep)
        return Adapted(parts.type, self._form(parts.content), details, labels, parts.numbered)


def to_wire(values: Iterable[Any], keep: Keep | None = None) -> Wire:
    writer = Writer(keep)
    for value in values:
        writer.add(value)
    return writer.wire()


_NO_DETAILS = to_wire([None])


def from_wire(
    wire: Wire,
    handle: Callable[[int | None], Any] = lambda _: object(),
    build: Callable[[Parts], Any] = put_together,
) -> list[Any]:
    """The values, with their own types.

    `handle` gives what stands for an object that is not data, and `build` makes a value from its parts.
    """
    reader = _Reader(wire.vector(), handle, build)
    return [reader.value(form) for form in read_forms(wire.forms)]


def read_forms(data: bytes) -> list[Form]:
    """Raises one of MALFORMED unless the forms make sense, and are of a size that can be worked with."""
    if len(data) > _MOST_FORM_BYTES:
        raise ValueError("the values are too large")
    forms = _decode_forms(data)
    if sum(_validated_weight(form, 0) for form in forms) > 2 * MOST_ENTRIES:
        raise ValueError("there are too many values")
    return forms


def _validated_weight(form: Form, depth: int) -> int:
    """About how many objects it takes to list the value. An array of shape (10**12, 0) has no entries."""
    if depth > _DEEPEST:
        raise ValueError("the value is nested too deeply")
    if type(form) is Leaf:
        known = form.dtype in _PYTHON_KINDS or _NUMPY_CODE.fullmatch(form.dtype)
        if not known or len(form.shape) > 64 or min(form.shape, default=0) < 0:
            raise ValueError("not a type and a shape")
        if (form.exact is None and form.kind in "USXMm") or (
            form.exact is not None and len(form.exact) != math.prod(form.shape)
        ):
            raise ValueError("the entries do not fill the shape")
        if form.kind in "iu" and any(len(str(item)) > _MOST_DIGITS for item in form.exact or ()):
            raise ValueError("an integer is too large")
        return math.prod(length or 1 for length in form.shape)
    children: Sequence[Form] = ()
    match form:
        case Items():
            children = form.items
        case Pairs():
            children = [*_decode_forms(form.keys.forms), *form.values]
        case Adapted():
            nested = filter(None, (form.details, form.labels))
            children = [form.content, *(one for wire in nested for one in _decode_forms(wire.forms))]
    return 1 + sum(_validated_weight(child, depth + 1) for child in children)


class _Reader:
    def __init__(
        self, vector: np.ndarray, handle: Callable[[int | None], Any], build: Callable[[Parts], Any]
    ) -> None:
        self._vector, self._handle, self._build = vector, handle, build
        self._position = 0

    def value(self, form: Form) -> Any:
        match form:
            case Leaf():
                return self._leaf(form)
            case Items():
                return _CONTAINERS[form.type](map(self.value, form.items))
            case Pairs():
                return dict(
                    zip(from_wire(form.keys, self._handle), map(self.value, form.values), strict=True)
                )
            case Adapted():
                (details,) = from_wire(form.details, self._handle, self._build)
                (labels,) = from_wire(form.labels, self._handle) if form.labels else (None,)
                return self._build(Parts(form.type, self.value(form.content), details, labels, form.numbered))
        return self._handle(form.handle)

    def _leaf(self, leaf: Leaf) -> Any:
        kind, size = leaf.kind, math.prod(leaf.shape)
        numbers = self._vector[self._position : self._position + size].reshape(size)
        self._position += size
        items: Any = numbers if kind == "c" else numbers.real
        if leaf.exact is not None:
            items = [exact_entry(kind, item) for item in leaf.exact]
        if leaf.dtype in _PYTHON_KINDS:
            convert = _CONVERSIONS[kind]
            items = [convert(item) for item in (items if leaf.exact is not None else items.tolist())]
        else:
            dtype = np.dtype(leaf.dtype)
            if dtype.itemsize * size > _MOST_ARRAY_BYTES:
                raise ValueError("the array is too large")
            items = np.array(items, np.int64).astype(dtype) if kind in "Mm" else np.array(items, dtype)
        if leaf.holder == "array":
            return items.reshape(leaf.shape)
        return items[0] if leaf.holder == "scalar" else _CONTAINERS[leaf.holder](items)


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "f": float, "i": int, "b": bool, "c": complex, "U": str, "S": bytes, "N": lambda _: None, "X": Symbol,
}  # fmt: skip


def exact_entry(kind: str, item: int | str) -> int | str | bytes:
    """What an item of `Leaf.exact` stands for. A date or a duration is a count of its unit."""
    if kind in "Mm":
        return int(item)
    if kind in "iu":
        return int(str(item), 16)
    return str(item).encode("latin-1") if kind == "S" else str(item)


def _nearest_float(integer: int) -> float:
    return float(integer) if abs(int(integer)) < 2**1023 else math.inf if integer > 0 else -math.inf


def _sorting_key(value: Any) -> tuple[Any, ...]:
    """Orders a set's members by value, whatever their types."""
    if isinstance(value, tuple | frozenset):
        keys = list(map(_sorting_key, value))
        return (0, keys) if isinstance(value, tuple) else (1, sorted(keys))
    if hasattr(value, "imag") and not isinstance(value, np.datetime64 | np.timedelta64 | str | bytes):
        return (2, value.real, value.imag) if value == value else (3,)
    return 4, str(value)
