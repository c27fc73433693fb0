"""The connection over which an author's test reaches the student's process.

It sends an operation and its arguments, and gives back data, a handle, or an exception like the student's.
`held_objects.py` is the student's side.
"""

import builtins
import io
import pickle
import sys
import warnings
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from functools import lru_cache, partial
from itertools import count
from types import BuiltinFunctionType, FunctionType, GeneratorType, ModuleType
from typing import Any

import numpy as np

from grader.execution import expressions, lent_objects
from grader.execution.handles import Handle, Link, handle_of, link_of, move
from grader.execution.held_objects import CONSTANTS
from grader.execution.limits import TimeBudget
from grader.execution.protocol import (
    MOST_OUTPUT_BYTES,
    Access,
    Ancestry,
    CallBack,
    CalledBack,
    Raised,
    Reply,
    Returned,
)
from grader.execution.remote_session import Exposure, RemoteSession
from grader.execution.sent_objects import (
    FIRST_PART,
    FollowedParts,
    content_of,
    is_code,
    is_data,
    parts_of,
    set_content,
)
from grader.model.submission import Problem
from grader.values import adapters
from grader.values.tree import MALFORMED, from_wire

_MOST_ANCESTORS = 20
_PLAIN = frozenset({int, float, str, bool, list, tuple, dict})
# A class of these modules, or of the assignment's packages, is the same class in the grader.
_STANDARD_LIBRARIES = ("builtins", "collections", "types", "typing", "enum", "re", "datetime", "numpy")
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_UNLISTED_CLASSES = {  # whose module is `builtins`, though it does not hold them
    kind.__qualname__: kind
    for kind in (FunctionType, BuiltinFunctionType, GeneratorType, ModuleType, *_VIEWS)
}
# Pickle rebuilds these libraries' objects through functions of theirs, which it must be able to name.
_PICKLE_HELPERS = frozenset(
    {"numpy", "pandas", "scipy", "sklearn", "copyreg", "pyarrow", "torch", "jax", "sympy"}
)


class Connection:
    """Carries a test's operations to the student's process, and charges them to one budget.

    `classes` are the names of the assignment's own. With `console`, what the student's code prints goes to
    `sys.stdout`, and it gets a test's patched `input`.
    """

    def __init__(
        self,
        session: RemoteSession,
        budget: TimeBudget,
        exposure: Exposure,
        *,
        packages: Collection[str],
        classes: Collection[str] = (),
        console: bool,
    ) -> None:
        self.session, self.budget, self._exposure = session, budget, exposure
        self._libraries = {name.partition(".")[0] for name in (*packages, *_STANDARD_LIBRARIES)}
        self._classes, self._console = classes, console
        self._handles: dict[tuple[int, int], Any] = {}  # by number and generation, so that `is` works
        self._callbacks: list[Callable[..., Any]] = [_input]
        self._lent: dict[int, Any] = {}  # by the number of the callback that serves each
        self._lent_numbers: dict[int, int] = {}  # by id
        self._part_numbers = count(FIRST_PART)
        self.kept = FollowedParts({})  # the parts of arguments that the student's code has kept
        self.changed: list[tuple[Any, Any]] = []  # the data that it has changed, with the earlier content
        self._moves = ExitStack()  # which undoes them

    def allows(self, operation: str, handle: Handle) -> bool:
        """Whether the student's object may do a guarded operation, which `handles.py` defines.

        It may meet data in an operator only if the test made it by calling one of the assignment's classes,
        or by arithmetic on such an object. What a function gives in place of a number is neither.
        """
        return not operation.endswith(" data") or link_of(handle).is_instance or self._is_unguarded(handle)

    def _is_unguarded(self, handle: Handle) -> bool:
        """Whether it is the test's own, and not an object of the student's class that was put into that."""
        return link_of(handle).is_tests and any(self.classes_of(handle)[:1])

    def attribute(self, name: str, owner: Handle | None = None) -> Any:
        """An attribute of an object, or else of the student's module."""
        value = self.run("attribute", name) if owner is None else self.run("getattr", owner, name)
        if type(value) is Handle and name in self._classes:
            link_of(value).is_class = True
        return value

    def run(self, operation: str, /, *args: Any, **kwargs: Any) -> Any:
        """Do an operation that is the test's own doing, and repeat here what it did to the arguments."""
        if changed := self.kept.take_changed():
            with suppress(pickle.PicklingError, TypeError):  # the test has put in what cannot be sent
                self.ask("refill", {number: content_of(part) for number, part in changed.items()})
        return self._ask(operation, args, kwargs, follows=True)

    def ask(self, operation: str, /, *args: Any, **kwargs: Any) -> Any:
        """Have the student's process do an operation for the grader."""
        return self._ask(operation, args, kwargs, follows=False)

    def _ask(self, operation: str, args: tuple[Any, ...], kwargs: dict[str, Any], *, follows: bool) -> Any:
        self.session.make_ready(self.budget, self._exposure)
        has_input = isinstance(sys.stdin, io.StringIO) or not isinstance(input, BuiltinFunctionType)
        reader = self._callbacks.index(_input) if self._console and has_input else None
        # What is bound may be used by the student's later cells, when no test is there to answer.
        pickler = _Pickler(partial(self._stand_in, operation != "bind"))
        pickler.parts = self.kept.numbers() if operation == "refill" else {}
        pickler.dump((args, kwargs))
        found = parts_of((*args, *kwargs.values()), pickler.copied) if follows else []
        parts = dict(zip(self._part_numbers, found, strict=False))
        arguments, kept = pickler.ending_in(parts), tuple(self.kept.parts)
        reply = self._exchange(Access(operation, arguments, kept, reader, self._listens_for_warnings()))
        while isinstance(reply, CallBack):
            reply = self._exchange(self._call_back(reply))
        try:
            if not isinstance(reply, Returned | Raised):
                raise TypeError
            parts |= self.kept.parts
            is_tests = bool(args) and type(args[0]) is Handle and link_of(args[0]).is_tests
            held = partial(self._held, reply, parts, is_tests)
            if reply.changed:
                self._repeat_changes(parts, from_wire(reply.changed, held)[0])
            if reply.changed or reply.kept != kept:
                self.kept = FollowedParts({at: parts[at] for at in reply.kept if at in parts})
            if isinstance(reply, Returned):
                (value,) = from_wire(reply.values, held)
        except MALFORMED:
            raise self.session.reject(self.budget) from None
        if isinstance(reply, Raised):
            error = _exception_class(reply.ancestry)(_Text(reply.text))
            vars(error)["problem"] = reply.problem
            raise error
        for ancestry, text in reply.warnings:
            if issubclass(kind := _exception_class(ancestry), Warning):
                warnings.warn(text, kind, stacklevel=1)
        return value

    def undo_changes(self) -> None:
        """What a test has passed may serve the next student too, as a fixture or in a library's cache."""
        self._moves.close()
        while self.changed:
            set_content(*self.changed.pop())

    def is_alive(self, handle: Handle) -> bool:
        return self.session.is_running and link_of(handle).generation == self.session.generation

    def classes_of(self, handle: Handle, *, itself: bool = False) -> list[type | None]:
        """Its class, or the class that it is, and that one's bases. None stands for the student's own."""
        known = link_of(handle).classes
        if itself not in known:
            known[itself] = [self._library_class(*names) for names in self.ask("lineage", handle, itself)]
        return known[itself]

    def _library_class(self, module: str, name: str) -> type | None:
        """Nothing is imported, and no attribute is computed, on a student's word."""
        if module == "builtins" and name in _UNLISTED_CLASSES:
            return _UNLISTED_CLASSES[name]
        found = sys.modules.get(module) if module.partition(".")[0] in self._libraries else None
        kind = vars(found).get(name) if found else None
        return kind if isinstance(kind, type) else None

    def _exchange(self, request: Access | CalledBack) -> Reply:
        reply = self.session.exchange(request, self.budget)
        if isinstance(reply, Returned | Raised | CallBack) and reply.printed and self._passes_on_printing():
            sys.stdout.write(reply.printed[:MOST_OUTPUT_BYTES])
        return reply

    def _passes_on_printing(self) -> bool:
        return self._console

    def _listens_for_warnings(self) -> bool:
        return False

    def _expects_moves(self) -> bool:
        """Whether the test is known to use a library's object after the student's code has changed it."""
        return False

    def _repeat_changes(self, parts: dict[int, Any], contents: dict[int, Any]) -> None:
        for number, content in contents.items():
            if type(handle_of(part := parts[number])) is Handle:
                continue
            if is_data(part):
                self.changed.append((part, content_of(part)))
                set_content(part, content)
            elif type(content) is not int:
                raise TypeError
            elif type(handle := self._handle(content)) is Handle and (undo := move(part, handle)):
                self._moves.callback(undo)
                self._handles[content, self.session.generation] = part
                link_of(handle).is_tests = not self._expects_moves()

    def _call_back(self, request: CallBack) -> CalledBack:
        try:
            args, kwargs = from_wire(request.arguments, self._handle)
            function = self._callbacks[request.target]
            try:
                return CalledBack(self._pickle(function(*args, **kwargs)))
            except Exception as error:
                if function is _input or not _can_be_caught(error):
                    raise
                return CalledBack(self._pickle(error), raised=True)
        except Exception:
            self.session.close()  # it would wait for this answer for ever
            raise

    def _held(
        self, reply: Returned | Raised, parts: dict[int, Any], is_tests: bool, number: int | None
    ) -> Any:
        """What stands for a held object. `except` needs a real class, and SymPy a real expression."""
        if number in parts:
            return parts[number]
        if isinstance(reply, Raised):
            return self._handle(number)
        if number in reply.exceptions:
            return _exception_class(reply.exceptions[number])
        if number in reply.expressions and "sympy" in self._libraries:
            with suppress(Exception):
                return expressions.rebuilt(reply.expressions[number])
        is_new = (number, self.session.generation) not in self._handles
        if type(handle := handle_of(value := self._handle(number))) is Handle:
            link_of(handle).is_tests = is_tests and (is_new or link_of(handle).is_tests)
        return value

    def _handle(self, number: int | None) -> Any:
        if number is None:
            raise ValueError("the value is too large")
        if number < -len(CONSTANTS):
            return self._lent[-1 - len(CONSTANTS) - number]
        if number < 0:
            return CONSTANTS[-1 - number]
        key = number, self.session.generation
        if key not in self._handles:
            self._handles[key] = Handle(Link(self, *key))
        return self._handles[key]

    def _pickle(self, value: Any) -> bytes:
        return _Pickler(partial(self._stand_in, True)).ending_in(value)

    def _stand_in(self, lends: bool, value: Any) -> tuple[Any, ...] | None:
        """A test's own functions and objects never leave the grader, since their code may be hidden."""
        if type(value := handle_of(value)) is Handle:
            if link_of(value).generation != self.session.generation:
                raise RuntimeError("this object lived in a process of the student's that has ended")
            return "handle", link_of(value).number
        if lends and lent_objects.is_lendable(value):
            return "lent", self._lend(value), type(value).__name__, lent_objects.special_methods(type(value))
        if lends and isinstance(value, type) and lent_objects.is_tests_class(value):
            return "callback", self._add_callback(value)
        if not callable(value) or isinstance(value, type | BuiltinFunctionType | np.ufunc):
            return None
        if type(value).__module__.startswith("sympy."):  # many of its values can be called
            return None
        kind = type(value)
        if not is_code(value) and self._library_class(kind.__module__, kind.__qualname__) is kind:
            return None
        module = str(getattr(value, "__module__", ""))
        from_a_library = module.partition(".")[0] in _PICKLE_HELPERS or module.startswith(adapters.__name__)
        is_function = isinstance(value, FunctionType) or "cython_function" in type(value).__name__
        has_no_state = is_function or isinstance(getattr(value, "__self__", None), type)
        if from_a_library and has_no_state and "<" not in value.__qualname__:
            return None
        return "callback", self._add_callback(value)

    def _add_callback(self, function: Callable[..., Any]) -> int:
        self._callbacks.append(function)
        return len(self._callbacks) - 1

    def _lend(self, value: Any) -> int:
        if id(value) not in self._lent_numbers:
            number = self._lent_numbers[id(value)] = self._add_callback(partial(lent_objects.use, value))
            self._lent[number] = value
        return self._lent_numbers[id(value)]


class StudentModule:
    """The `student` fixture: `student.name` is their function, class or value of that name."""

    def __init__(self, current_connection: Callable[[], Connection]) -> None:
        vars(self)["_connection"] = current_connection

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._connection().attribute(name)

    def __setattr__(self, name: str, value: Any) -> None:
        raise TypeError(f"a test cannot replace student.{name}: pass the function as an argument")

    def __repr__(self) -> str:
        return "student"


def problem_of(error: BaseException | None) -> Problem | None:
    """What the student's code raised, if that is what this exception stands for."""
    problem = getattr(error, "problem", None)
    return problem if isinstance(problem, Problem) else None


class _Pickler(pickle.Pickler):
    def __init__(self, stand_in: Callable[[Any], Any]) -> None:
        self._data, self._stand_in = io.BytesIO(), stand_in
        super().__init__(self._data, pickle.HIGHEST_PROTOCOL)
        self.parts: dict[int, int] = {}  # by id, the numbers of those that the student's process has already
        self.copied: set[int] = set()  # the ids of the objects that it has pickled, other than plain ones

    def ending_in(self, value: Any) -> bytes:
        self.dump(value)
        return self._data.getvalue()

    def persistent_id(self, obj: Any) -> Any:
        if id(obj) in self.parts:
            return "part", self.parts[id(obj)]
        if type(obj) in _PLAIN:
            return None
        if (stand_in := self._stand_in(obj)) is None:
            self.copied.add(id(obj))
        return stand_in

    def reducer_override(self, obj: Any) -> Any:
        """Pickle refuses a dict's views, and the student's process lacks a test's named tuples."""
        kind = type(obj)
        if kind in _VIEWS:
            return list, (list(obj),)
        if kind.__module__ == "__main__" and kind.__bases__ == (tuple,) and hasattr(kind, "_fields"):
            return adapters.put_together(adapters.take_apart(obj)).__reduce__()  # type: ignore[arg-type]
        return NotImplemented


class _Text(str):
    """An exception's text. A KeyError shows its argument's repr, and this has its quotes already."""

    __slots__ = ()
    __repr__ = str.__str__


def _can_be_caught(error: Exception) -> bool:
    """Whether the student's code is given what a test's function raised. Any other exception ends the call.

    A failed assertion is the test's verdict. The student's process knows only the built-in classes, and an
    exception that came from there has its place already.
    """
    is_builtin = type(error).__module__ == "builtins"
    return is_builtin and not isinstance(error, AssertionError) and problem_of(error) is None


def _input(*prompt: Any) -> str:
    return input(*prompt)


def _exception_class(ancestry: Ancestry) -> type[Exception]:
    """The class that stands in the grader for one of the student's, and has the same ancestors."""
    made: dict[str, Any] = {}
    kind = Exception
    for name, bases in reversed(list(ancestry.items())[:_MOST_ANCESTORS]):
        kind = made[name] = _class_named(name, tuple(made[base] for base in bases if base in made))
    return kind


@lru_cache(maxsize=1024)
def _class_named(name: str, bases: tuple[Any, ...]) -> type[Exception]:
    if name in ("object", "BaseException"):  # a student's `exit()` must not end the grader
        return Exception
    kind = vars(builtins).get(name) or vars(np.linalg).get(name)
    needs_more_arguments = name.endswith(("codeError", "TranslateError", "Group"))
    if isinstance(kind, type) and issubclass(kind, Exception) and not needs_more_arguments:
        return kind
    name = name[:100] if name.isidentifier() else "Exception"
    try:
        return type(name, bases or (Exception,), {})
    except TypeError:  # the bases do not go together
        return type(name, bases[:1], {})
