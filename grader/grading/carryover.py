"""Test modules are collected once, so what one student's run changed in them must not reach the next."""

import random
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from types import ModuleType
from typing import Any

import numpy as np
import pytest
from hypothesis.strategies import SearchStrategy


class Pristine:
    """The modules' own data, such as a random generator, and the tests' parameters, as first collected."""

    def __init__(self, items: Sequence[pytest.Function], shared: ModuleType) -> None:
        modules = {shared, *(item.module for item in items)}
        self._holders: list[dict[str, Any]] = [vars(module) for module in modules]
        self._holders += [item.callspec.params for item in items if hasattr(item, "callspec")]
        self._values = deepcopy([_data_in(holder) for holder in self._holders])

    def restore(self) -> None:
        for holder, values in zip(self._holders, deepcopy(self._values), strict=True):
            holder.update(values)
        random.seed(0)
        np.random.seed(0)


def _data_in(holder: dict[str, Any]) -> dict[str, Any]:
    data = {}
    for name, value in holder.items():
        is_code = callable(value) or isinstance(value, ModuleType | SearchStrategy)
        if not (is_code or name.startswith(("__", "@", "pytest"))):
            with suppress(Exception):  # what cannot be copied, such as an open file, stays shared
                deepcopy(value)
                data[name] = value
    return data
