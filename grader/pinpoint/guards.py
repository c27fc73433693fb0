"""Guards that keep a changed copy of a student's code from running long or filling memory.

Work is counted in *steps*, each about one operation on small values, and never in seconds. So the same code
stops at the same point on any machine. `compiler` puts these guards around every loop, call and operator.
"""

import ast
import math
import operator
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from types import BuiltinMethodType, FunctionType, ModuleType
from typing import Any

import numpy as np

MOST_ITEMS = 250_000  # in one array, list or string
MOST_BITS = 20_000  # in one integer
MOST_DEPTH = 200  # calls inside calls
# Of addresses, which are not all memory. A BLAS library reserves some for each core, and exits if it cannot.
_SPARE_BYTES = (512 + 128 * (os.cpu_count() or 1)) * 2**20
_SMALL = 500  # entries: two such arrays cannot make one that is too large
_ITEMS_A_STEP = 32
_LIBRARY_STEPS = 7
_OBJECT_STEPS = 60  # an operation on a table or a tensor is slow even if that is small

_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.LShift: "lshift", ast.RShift: "rshift",
    ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor",
}  # fmt: skip
_COMPARISONS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"}
_FIXED_SIZE = frozenset({float, bool, complex, type(None), np.float64, np.float32, np.int64, np.bool_})
_FLOATS = frozenset({float, np.float64})
_UNWEIGHED = _FIXED_SIZE | {int}  # inside a container
_CONTAINERS = frozenset({list, tuple, set, frozenset, deque, dict})
_SEQUENCES = (list, tuple, str, bytes, deque)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Functions, by name, that make nothing large and visit nothing deeply.
_QUICK = _words("len _print isinstance enumerate zip reversed super type float bool divmod ord chr")
_QUICK_METHODS = _words("append appendleft insert get pop popleft keys values items")
# Functions to which an integer is a value. Any other may take it for a size, as `zeros` and `factorial` do.
_TAKE_VALUES = _words(
    "abs min max sum int str round sorted list tuple set append insert remove index count add discard "
    "setdefault array asarray mean dot where clip isclose gcd lcm isqrt sqrt log log2 log10 exp floor ceil "
    "seed default_rng RandomState Fraction heappush bisect bisect_left bisect_right bin hex range"
)
# Functions whose work can be the square of an argument's size.
_QUADRATIC = _words(
    "eye identity tri diag diagflat outer kron meshgrid cov corrcoef vander tile repeat einsum tensordot "
    "convolve correlate svd cdist pdist triu_indices tril_indices factorial comb perm product"
)
_ENDLESS = frozenset(map(type, (np.r_, np.c_, np.s_, np.mgrid, np.ogrid)))
# The types of the functions that are the same object at every call, and so are worth remembering.
_LASTING = frozenset(map(type, (len, int, np.exp, np.sum)))


class OverrunError(BaseException):
    """The copy went past a limit. It is not an Exception, so that the student's handlers let it through."""


def is_copy(function: Any) -> bool:
    """Whether it is a copy of one of the student's functions, and so has guards of its own."""
    return type(function) is FunctionType and "_step_" in getattr(function, "__builtins__", ())


def is_endless(value: Any) -> bool:
    """Whether it takes any index, as `np.r_` does. A library that went through it would never stop."""
    return type(value) in _ENDLESS


class Guards:
    """The steps that are left to one run, and the functions that spend them."""

    def __init__(self) -> None:
        self.left = 0
        self._deepest = 0
        self._calls = 0
        self._known: dict[Any, Any] = {}
        self.operators: dict[str, Callable[[Any, Any], Any]] = {}
        for kind, name in _OPERATORS.items():
            self.operators[kind.__name__] = self._operator(name, getattr(operator, f"__{name}__"))
            self.operators[f"{kind.__name__}InPlace"] = self._operator(name, getattr(operator, f"i{name}"))
        for comparison, name in _COMPARISONS.items():
            self.operators[comparison.__name__] = self._operator(name, getattr(operator, name))

    def measure_depth_from_here(self) -> None:
        self._deepest = MOST_DEPTH
        frame: Any = sys._getframe()
        while frame := frame.f_back:
            self._deepest += 1

    def step(self, steps: int) -> bool:
        self.left -= steps
        if self.left < 0:
            raise OverrunError
        return True

    def enter(self, steps: int) -> bool:
        """Begin a call of one of the student's functions."""
        self._calls += 1
        if self._calls % 16 == 0:
            # Python's own limit may have been raised so far that the stack would overflow first.
            with suppress(ValueError):
                sys._getframe(self._deepest)
                self._refuse()
        return self.step(steps)

    def call(self, function: Any) -> Any:
        """What to call in place of this function."""
        kind = type(function)
        if kind in _LASTING and function in self._known:
            return self._known[function]
        if kind is BuiltinMethodType and type(function.__self__) in _CONTAINERS:
            return function if function.__name__ in _QUICK_METHODS else self._guarded(function)
        if kind not in _LASTING or (kind is BuiltinMethodType and type(function.__self__) is not ModuleType):
            return function if is_copy(function) else self._guarded(function)
        self._known[function] = self._guarded(function)
        return self._known[function]

    def _guarded(self, function: Any) -> Any:
        name = getattr(function, "__name__", "")
        if name in _QUICK:
            return function
        broadcasts = type(function) is np.ufunc
        operation = "matmul" if name == "dot" else name if broadcasts or name in ("pow", "where") else None
        takes_sizes = not broadcasts and name not in _TAKE_VALUES

        def guarded(*arguments: Any, **keywords: Any) -> Any:
            given = (*arguments, *keywords.values()) if keywords else arguments
            are_small = True
            for argument in given:
                kind = type(argument)
                if kind in _FLOATS or (kind is np.ndarray and argument.size < _SMALL):
                    continue
                are_small = False
                if kind in _CONTAINERS:
                    self.weigh_deeply(argument)
                elif kind in _ENDLESS:
                    self._refuse()
            if not are_small and operation and len(arguments) > 1:
                self._foresee(operation, arguments[0], arguments[1])
            elif takes_sizes and (not are_small or name == "arange"):
                self._foresee_call(name, given)
            self.left -= _LIBRARY_STEPS
            result = function(*arguments, **keywords)
            return result if type(result) in _FIXED_SIZE else self.weigh(result)

        return guarded

    def weigh(self, value: Any) -> Any:
        """Charge for a value that was just made, and give it back."""
        kind = type(value)
        if kind is np.ndarray:
            size = value.size
        elif kind is int:
            size = value.bit_length()
            if size > MOST_BITS:
                self._refuse()
        elif kind in _CONTAINERS or kind is str or kind is bytes:
            size = len(value)
        elif kind is range:
            # A loop pays for its own passes, and may leave a long range early.
            return value if len(value[: MOST_ITEMS + 1]) <= MOST_ITEMS else self._counted(iter(value))
        elif kind is Fraction:
            self.weigh(value.numerator * value.denominator)
            return value
        elif kind.__module__ == "itertools":
            return self._counted(value)
        elif hasattr(kind, "shape") and not isinstance(value, np.generic):
            size = math.prod(value.shape)
            self.left -= _OBJECT_STEPS
        else:
            return value
        if size > _ITEMS_A_STEP:
            if size > MOST_ITEMS:
                self._refuse()
            self.step(size // _ITEMS_A_STEP)
        return value

    def weigh_deeply(self, value: Any) -> None:
        """Charge for all that a container holds. A small list can hold another, or itself, many times."""
        pending = [value]
        while pending:
            container = pending.pop()
            items = container.values() if type(container) is dict else container
            self.step(1 + len(items) // 8)
            if not _UNWEIGHED.issuperset(map(type, items)):
                for item in items:
                    if type(item) in _CONTAINERS:
                        pending.append(item)
                    elif type(item) not in _UNWEIGHED:
                        self.weigh(item)

    def _counted(self, items: Iterator[Any]) -> Iterator[Any]:
        for item in items:
            self.step(1)
            yield item

    def _operator(self, name: str, apply: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        grows = name in ("mul", "pow", "lshift")
        fixed, array, foresee, weigh = _FIXED_SIZE, np.ndarray, self._foresee, self.weigh
        floats, numbers = _FLOATS, _UNWEIGHED

        def guarded(left: Any, right: Any) -> Any:
            kind = type(left)
            if kind in floats and type(right) in numbers:
                return apply(left, right)
            if kind is array:
                if type(right) is array and left.size * right.size > MOST_ITEMS:
                    foresee(name, left, right)
            elif kind is int and not grows and type(right) is int:
                return apply(left, right)
            elif grows and (kind not in fixed or type(right) not in fixed):
                foresee(name, left, right)
            result = apply(left, right)
            kind = type(result)
            return (
                result if kind in fixed or (kind is array and result.size <= _ITEMS_A_STEP) else weigh(result)
            )

        return guarded

    def _foresee(self, operation: str, left: Any, right: Any) -> None:
        """Refuse an operation whose result would be too large, before it starts."""
        size = 0
        if type(left) is np.ndarray and type(right) is np.ndarray:
            if left.size * right.size <= MOST_ITEMS:
                return
            if operation == "matmul":
                size = math.prod(left.shape[:-1] + right.shape[1:][-1:])
            else:
                size = math.prod(np.broadcast_shapes(left.shape, right.shape))
        elif operation == "mul":
            items, times = (left, right) if isinstance(left, _SEQUENCES) else (right, left)
            if isinstance(items, _SEQUENCES) and isinstance(times, int | np.integer):
                size = len(items) * int(times)
        elif isinstance(left, int | Fraction) and isinstance(right, int | Fraction):
            bits = (left.numerator * left.denominator).bit_length() - 1
            if (operation == "pow" and bits * abs(int(right)) > MOST_BITS) or (
                operation == "lshift" and right > MOST_BITS
            ):
                self._refuse()
        if size > MOST_ITEMS:
            self._refuse()

    def _foresee_call(self, name: str, arguments: tuple[Any, ...]) -> None:
        """Take each integer for the length of an axis, and refuse if that would make too large an array."""
        size: float = 1
        largest = 1
        for argument in arguments:
            for part in argument if type(argument) in (tuple, list) and len(argument) < 5 else (argument,):
                if isinstance(part, int | np.integer):
                    size *= abs(int(part)) or 1
                elif type(part) is np.ndarray:
                    largest = max(largest, part.size)
        if name in _QUADRATIC:
            size = max(size, largest) ** 2 // 16
        elif name == "arange" and arguments:
            start, stop, stride = (*arguments, 1)[:3] if len(arguments) > 1 else (0, arguments[0], 1)
            size = abs((stop - start) / stride) if isinstance(stride, int | float | np.number) else size
        if size > MOST_ITEMS:
            self._refuse()

    def _refuse(self) -> None:
        self.left = -1  # so that the run fails even if it catches this
        raise OverrunError


@contextmanager
def memory_ceiling() -> Iterator[None]:
    """On Linux, make the system refuse a large allocation inside a library, which no guard foresaw."""
    if sys.platform != "linux":
        yield
        return
    import resource

    before = soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if soft != resource.RLIM_INFINITY:  # as in the sandbox
        yield
        return
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + _SPARE_BYTES, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
