"""Exercises' names, which say where each is defined: `[module:]definition[.method]`.

"softmax" is a function of the assignment's own script, "nets.layers:affine" is one in nets/layers.py, and
"nets.model:Net.loss" is a method.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

_WORD = r"[^\W\d]\w*"
NAME = re.compile(rf"(?:{_WORD}(?:\.{_WORD})*:)?{_WORD}(?:\.{_WORD})?")


class Name(NamedTuple):
    module: str  # "" for the assignment's own script or notebook
    definition: str  # the top-level function or class
    method: str  # or ""


def split_name(name: str) -> Name:
    module, _, rest = name.rpartition(":")
    definition, _, method = rest.partition(".")
    return Name(module, definition, method)


def short_name(name: str) -> str:
    """The name without its module."""
    return name.rpartition(":")[2]


def identifier_of(name: str) -> str:
    """The name of the exercise's function in `judges.py` or `fair_cases.py`, such as `Net_loss`."""
    return short_name(name).replace(".", "_")


def resolve(word: str, names: Collection[str]) -> str:
    """The whole name of the one exercise whose short name is `word`; otherwise `word` itself."""
    matches = [name for name in names if short_name(name) == word]
    return matches[0] if word not in names and len(matches) == 1 else word


def module_name(path: str) -> str:
    """The "nets.layers" of "nets/layers.py", and the "nets" of "nets/__init__.py"."""
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def names_in(path: str, names: Iterable[str]) -> list[str]:
    """The short names of the exercises in the module at `path`. The path "" stands for the script."""
    return [short_name(name) for name in names if split_name(name).module == module_name(path)]


def path_of(name: str, paths: Iterable[str]) -> str:
    """Which of these modules holds the exercise, or "" if none does."""
    return next((path for path in paths if module_name(path) == split_name(name).module), "")


def bind_exercises(
    namespace: dict[str, Any], exercises: Collection[str], modules: Mapping[str, ModuleType]
) -> None:
    """Put each exercise in the script's namespace under its whole name. For a method, that is its class.

    A definition from a module is there under its own name too, so that a test can say `student.affine`.
    """
    for name in exercises:
        module, definition, method = split_name(name)
        holder = namespace if not module else vars(modules[module]) if module in modules else {}
        if definition in holder and (not method or hasattr(holder[definition], method)):
            namespace[name] = holder[definition]
            namespace.setdefault(definition, holder[definition])


def listed(names: Sequence[str], last: str = "and") -> str:
    """Such as "a, b and c"."""
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
