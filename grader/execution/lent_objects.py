"""Lent objects. An object of a class that a test defines stays in the grader, since its code may be hidden.

The student's code gets a *proxy*, and can use only what the test's author wrote for it: the public attributes
and methods, and the special methods, such as `__len__`. A generator is lent too, and can only be iterated.
"""

import copy
import re
from abc import ABC
from collections.abc import Callable
from functools import cache
from types import FunctionType, GeneratorType
from typing import Any, Generic

from grader.execution.copies import AttributeCopies, apply_edit

_TEST_MODULE = re.compile(r"__main__|(.*\.)?(checks|conftest|test_\w*)")  # a notebook's test is in the first
_NOT_LENT = """
    __init__ __new__ __del__ __post_init__ __getattr__ __getattribute__ __setattr__ __delattr__ __reduce__
    __reduce_ex__ __getstate__ __setstate__ __copy__ __deepcopy__ __annotate__ __annotate_func__
"""


def is_tests_class(kind: type) -> bool:
    """One with a library's class among its bases is not: those methods could do anything in the grader."""
    bases = [base for base in kind.__mro__ if base not in (object, ABC, Generic)]
    return bool(bases) and all(_TEST_MODULE.fullmatch(str(base.__module__)) for base in bases)


def is_lendable(value: Any) -> bool:
    return type(value) is GeneratorType or is_tests_class(type(value))


def special_methods(kind: type) -> tuple[str, ...]:
    if kind is GeneratorType:
        return "__iter__", "__next__"
    return tuple(
        name
        for base in kind.__mro__
        if is_tests_class(base)
        for name, member in vars(base).items()
        if type(member) is FunctionType and name.startswith("__") and name not in _NOT_LENT.split()
    )


def use(lent: Any, operation: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """The grader's side of a proxy. All but `lent` comes from the student's process."""
    kind = type(lent)
    if operation == "call" and name in special_methods(kind):
        return getattr(lent, name)(*args, **kwargs)
    if operation == "copy":
        return copy.deepcopy(lent) if name == "deep" else copy.copy(lent)
    if type(name) is str and not name.startswith("_") and kind is not GeneratorType:
        if operation == "get":
            return getattr(lent, name)
        if operation == "edit":
            return apply_edit(getattr(lent, name), *args)
        if not callable(getattr(kind, name, None)):  # the test may call its own method later
            return setattr(lent, name, *args) if operation == "set" else delattr(lent, name)
    raise AttributeError(f"{kind.__name__!r} object has no attribute {name!r} that your code can use")


class Proxy:
    """The student's side. `_use` reaches `use`. Private attributes that their code sets stay here."""

    def __init__(self, use: Callable[..., Any], copies: AttributeCopies) -> None:
        self._use, self._copies = use, copies

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        value = self._use("get", name)
        self._copies.watch(self._use, name, value)
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            object.__setattr__(self, name, value)
        else:
            self._use("set", name, value)
            self._copies.watch(self._use, name, value)

    def __delattr__(self, name: str) -> None:
        self._use("delete", name)

    def __copy__(self) -> Any:
        return self._use("copy", "shallow")

    def __deepcopy__(self, memo: object) -> Any:
        return self._use("copy", "deep")


@cache
def proxy_class(name: str, methods: tuple[str, ...]) -> type[Proxy]:
    def forwarded(method: str) -> Callable[..., Any]:
        return lambda self, /, *args, **kwargs: self._use("call", method, *args, **kwargs)

    return type(name, (Proxy,), {method: forwarded(method) for method in methods})
