"""Tensors: the arrays of libraries other than NumPy, such as PyTorch and JAX.

Such a library's adapter takes a tensor apart into the type "LIBRARY.tensor", whose content is a NumPy array.
It imports the library only inside its functions, so the grader can pass tensors on without it. Beyond what
every adapter has, it has these:

- `HAS_TENSORS`, which is true;
- `SEED`, a line of Python that seeds the library's global generator, if it has one;
- `COMPILES`, which says whether the library compiles each operation anew for each shape;
- `prepare()`, which imports the library and holds it to the CPU and to one thread.

Where they apply, it also has `seed()`, `keeping_state()` (a context that restores what `seed` changes),
`has_threads()` (whether a fork would be unsafe) and `forget_compiled()`.
"""

import os
import sys
from collections.abc import Callable, Iterable
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from grader.values import adapters
from grader.values.adapters import Parts, adapter_named, adapters_for, put_together

_NEVER_TENSORS = frozenset({np.ndarray, float, int, bool, str, list, tuple, dict})


def declared_in(packages: Iterable[str]) -> list[ModuleType]:
    """The adapters of the tensor libraries among an assignment's packages."""
    return _tensor_adapters(dict.fromkeys(package.partition(".")[0] for package in packages))


def imported() -> list[ModuleType]:
    """The adapters of the tensor libraries that this process has imported."""
    return _tensor_adapters(name for name in _libraries() if name in sys.modules)


def hooks(name: str) -> list[Callable[..., Any]]:
    """The function of this name of each imported tensor library's adapter, where it has one."""
    return [getattr(adapter, name) for adapter in imported() if hasattr(adapter, name)]


def held_in(*forms: bytes) -> list[ModuleType]:
    """The adapters of the libraries whose tensors are in these wire forms."""
    return _tensor_adapters(
        name for name in _libraries() if any(f"{name}.tensor".encode() in one for one in forms)
    )


def is_tensor(parts: Parts) -> bool:
    return parts.type.endswith(".tensor")


def tensor_parts(value: Any) -> Parts | None:
    """None unless the value is a tensor."""
    if type(value) not in _NEVER_TENSORS:
        for adapter in adapters_for(value):
            if hasattr(adapter, "HAS_TENSORS") and (parts := adapter.take_apart(value)) and is_tensor(parts):
                return parts  # type: ignore[no-any-return]
    return None


def as_numpy(value: Any) -> Any:
    """The value with a NumPy array for each tensor, in lists, tuples and dicts too. Memory may be shared."""
    if isinstance(value, dict):
        return {key: as_numpy(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(as_numpy, value))
    parts = tensor_parts(value)
    return value if parts is None else parts.content


def like(original: Any, array: Any) -> Any:
    """The reverse of `as_numpy`: a tensor wherever the original has one. Floats take the original's dtype."""
    if isinstance(original, dict) and isinstance(array, dict):
        return {key: like(original.get(key), item) for key, item in array.items()}
    if type(original) in (list, tuple) and type(array) is type(original) and original:
        return type(array)(like(original[min(at, len(original) - 1)], item) for at, item in enumerate(array))
    parts = tensor_parts(original)
    if parts is None:
        return array
    content = np.array(array)
    if content.dtype.kind in "biuf" and parts.content.dtype.kind == "f":
        return put_together(Parts(parts.type, content.astype(parts.content.dtype), parts.details))
    return put_together(Parts(parts.type, content))


def literal_of(array: np.ndarray) -> Any:
    """Nested lists with no more digits than the dtype holds: 0.1, and not 0.10000000149."""
    return (array.astype(str).astype(float) if array.dtype.kind == "f" else array).tolist()


def library_of(adapter: ModuleType) -> str:
    return adapter.__name__.rpartition(".")[2]


def _tensor_adapters(libraries: Iterable[str]) -> list[ModuleType]:
    return [
        adapter for adapter in map(adapter_named, libraries) if adapter and hasattr(adapter, "HAS_TENSORS")
    ]


@cache
def _libraries() -> list[str]:
    """The names of all adapters. pkgutil would give them too, but is slow to import."""
    files = os.listdir(adapters.__path__[0])  # noqa: PTH208
    return sorted(name.removesuffix(".py") for name in files if name.endswith(".py") and name[0] != "_")
