"""What an entry of `forbid` covers.

A library offers one function in several *forms*, which share its name: `numpy.var` is also the method
`x.var()` and `numpy.ma.var`, and `torch.softmax` is also the layer `nn.Softmax`. A rule covers them all.
"""

import builtins
import re
import sys
from collections.abc import Iterator
from inspect import isroutine
from pkgutil import resolve_name
from types import FunctionType, ModuleType

# Other names for the same function.
_SYNONYMS = {"amax": "max", "amin": "min", "around": "round", "absolute": "abs"}
_METHODS_OF_BUILTINS = {"sorted": list.sort, "reversed": list.reverse}
# A name means something else in these parts of a library: `numpy.random.power` is not `numpy.power`.
_PARTS_APART = frozenset({"random", "char", "defchararray", "strings", "init"})
# PyTorch calls `special.softmax` "special_softmax", and the layer of `cross_entropy` "CrossEntropyLoss".
_AFFIXES = re.compile(r"^(?:special|linalg|fft)_|(?<=[A-Za-z])(?:_loss|Loss)$|_")


class Forbidden:
    """A function, class, method or module, by its full name. Raises if there is none of that name."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._is_builtin = hasattr(builtins, name.partition(".")[0])
        self._target = resolve_name(f"builtins:{name}" if self._is_builtin else name)
        self._module, _, self._own_name = name.rpartition(".")
        self._is_method = (
            bool(self._module) and not self._is_builtin and isinstance(resolve_name(self._module), type)
        )

    def covers(self, value: object) -> bool:
        """Whether calling this value breaks the rule."""
        owner = _owner_of(value)
        if value is self._target or (owner is not None and owner is self._target):  # as in `np.add.reduce`
            return True
        if isroutine(value) and value == self._target:  # a class's method is bound anew each time
            return True
        if isinstance(self._target, ModuleType):
            return _is_from(self.name, _class_with_method(value) or value)
        return any(self._is_a_form(*definition) for definition in _definitions(value))

    def _is_a_form(self, definition: object, name: str, module: str, is_method: bool) -> bool:
        if definition is self._target or definition is _METHODS_OF_BUILTINS.get(self.name, self._target):
            return True
        # Methods of two classes, such as `str.count` and `list.count`, may have only a name in common.
        if self._is_builtin or (is_method and self._is_method):
            return False
        return _word(name) == _word(self._own_name) and _home(module) == _home(self._module)


def _word(name: str) -> str:
    word = _AFFIXES.sub("", name).lower()
    return _SYNONYMS.get(word, word)


def _home(module: str) -> tuple[str, frozenset[str]]:
    """The library, and the part of it, in which a name has one meaning. JAX's arrays are of `jaxlib`."""
    parts = module.split(".")
    return parts[0].removesuffix("lib"), _PARTS_APART.intersection(parts)


def _owner_of(value: object) -> object:
    """The object that a method is bound to."""
    owner = getattr(value, "__self__", None)
    return None if isinstance(owner, ModuleType) or isinstance(value, type) else owner


def _class_with_method(value: object) -> type | None:
    """The class that defines a method."""
    if (owner := _owner_of(value)) is None:
        return getattr(value, "__objclass__", None)
    classes = (*getattr(owner, "__mro__", ()), *type(owner).__mro__)
    return next((kind for kind in classes if getattr(value, "__name__", "") in vars(kind)), type(owner))


def _definitions(value: object) -> Iterator[tuple[object, str, str, bool]]:
    """What a callable is a use of, each with its name, its module, and whether it is a method."""
    name, kind = getattr(value, "__name__", ""), _class_with_method(value)
    if kind:
        # A method that a student has overridden is their own, but `super().sort` is not.
        function = getattr(value, "__func__", None) or vars(kind).get(name)
        yield function, name, getattr(function, "__module__", None) or kind.__module__, True
    elif name:
        is_method = isinstance(value, FunctionType) and "." in value.__qualname__
        yield value, name, getattr(value, "__module__", None) or type(value).__module__, is_method
    layer = _owner_of(value) if name in ("forward", "__call__") else value
    if not (isroutine(layer) or isinstance(layer, type)):  # an object that was made earlier
        yield from ((one, one.__name__, one.__module__, False) for one in type(layer).__mro__[:-1])


def _is_from(module: str, value: object) -> bool:
    """Whether a module, or one inside it, defines the value, or lists it as its own."""
    if f"{getattr(value, '__module__', None)}.".startswith(f"{module}."):
        return True
    name = getattr(value, "__name__", "")
    inside = (
        vars(one) for path, one in list(sys.modules.items()) if one and f"{path}.".startswith(f"{module}.")
    )
    return any(names.get(name) is value and name in names.get("__all__", ()) for names in inside)
