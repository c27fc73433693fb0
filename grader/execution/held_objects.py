"""The student's side of handles. An object that is not data is held here, and a test uses it by number.

`connection.py` is the grader's side. Each of its requests names one *operation*, such as "getattr".
"""

import builtins
import copy
import importlib
import io
import operator
import pickle
import random
import warnings
from collections.abc import Callable, Iterable, Mapping, MappingView
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np

from grader.execution import expressions, protocol
from grader.execution.capture import Capture
from grader.execution.channel import Channel
from grader.execution.copies import AttributeCopies, Edit, Member, apply_edit, refill
from grader.execution.lent_objects import Proxy, proxy_class
from grader.execution.protocol import Access, Ancestry, CallBack, CalledBack, Raised, Returned
from grader.execution.sent_objects import FollowedParts, content_of, is_data, parts_of, set_content
from grader.model.submission import Problem
from grader.values.adapters import take_apart
from grader.values.tree import Foreign, Form, Wire, Writer

_TIME_CODES = [f"{kind}8[{unit}]" for kind in "Mm" for unit in ("D", "s", "ms", "us", "ns")]
_DTYPES = {dtype: dtype for dtype in dict.fromkeys(map(np.dtype, [*"?bBhHiIlLqQefdgFDGO", *_TIME_CODES]))}
# These have no wire form, and are the same in any process. Their numbers are negative, as lent objects' are.
CONSTANTS: tuple[Any, ...] = (
    ..., NotImplemented, NoneType, bool, int, float, complex, str, bytes, list, tuple, set, frozenset, dict,
    range, np.ndarray, *dict.fromkeys(np.sctypeDict.values()), *_DTYPES,
)  # fmt: skip
_BUILTINS = """
    len iter next bool str repr format float int complex hash dir round reversed getattr setattr delattr
    isinstance issubclass callable type __import__
"""
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in operator.__all__},
    **{name: getattr(builtins, name) for name in _BUILTINS.split()},
    "array": np.asarray,
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "unpickle": pickle.loads,
}
_LONGEST_TEXT = 2_000  # of an exception
_MOST_WARNINGS = 100
_LARGEST_FILE = 16 * 2**20
_ABSENT = object()


class Operations:
    """All that a test can do to the student's state, beside the plain functions above."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._patched: list[tuple[dict[str, Any], str, Any]] = []
        self.constructed: set[int] = set()  # the ids of the classes that tests have called
        self.kept = FollowedParts({})

    def invoke(self, function: Any, /, *args: Any, **kwargs: Any) -> tuple[int | None, Any]:
        """The position of the argument that it returned, if it returned one; and otherwise its value."""
        value = function(*args, **kwargs)
        for position, argument in enumerate(args):
            if argument is value and not isinstance(value, int | float | str):
                return position, None
        return None, value

    def construct(self, kind: Any, /, *args: Any, **kwargs: Any) -> tuple[None, Any]:
        self.constructed.add(id(kind))
        return None, kind(*args, **kwargs)

    def refill(self, contents: dict[int, Any]) -> None:
        """Repeat what the test did to parts that the student's code has kept."""
        for number in contents.keys() & self.kept.parts:
            set_content(self.kept.parts[number], contents[number])
        self.kept.take_changed()

    def lineage(self, value: Any, of_itself: bool) -> list[tuple[str, str]]:
        """The module and name of its class, or of itself if it is a class, and then of that one's bases."""
        kind = value if of_itself else type(value)
        return [(str(one.__module__), one.__qualname__) for one in getattr(kind, "__mro__", ())]

    def plain(self, value: Any) -> Any:
        """As data, an object such as an instance of the student's own subclass of list."""
        if isinstance(value, MappingView):
            return set(value) if hasattr(value, "isdisjoint") else list(value)  # type: ignore[call-overload]
        return parts.content if (parts := take_apart(value)) else value

    def attribute(self, name: str) -> Any:
        """A global, as `student.name` gives it."""
        if name not in self._namespace:
            raise AttributeError(f"module 'submission' has no attribute {name!r}")
        return self._namespace[name]

    # The rest serve a notebook's tests, which seem to run among the student's globals.

    def look_up(self, name: str) -> tuple[int, Any, dict[int, int]]:
        """A global's identity and value, and the identities of the arrays in it if it is a list or tuple."""
        value = self._global(name)
        items = enumerate(value[:100] if type(value) in (list, tuple) else ())
        return id(value), value, {at: id(item) for at, item in items if type(item) is np.ndarray}

    def summary(self, name: str) -> Any:
        from grader.values.summaries import summary_of

        return summary_of(self._global(name))

    def _global(self, name: str) -> Any:
        """A missing one raises the NameError of a cell, which can be traced to the statement that failed."""
        return eval(name, {"__name__": "__main__", "__builtins__": {}}, self._namespace)

    def evaluate(self, source: str, mode: str, variables: dict[str, Any]) -> Any:
        names = self._namespace | variables if variables else self._namespace
        return eval(compile(source, "<string>", mode), names)

    def names(self) -> list[str]:
        return list(self._namespace)

    def origin(self, name: str) -> str:
        return origin_of(self._namespace[name])

    def inspect(self, function: str, value: Any) -> Any:
        return getattr(importlib.import_module("inspect"), function)(value)

    def bind(self, name: str, value: Any) -> None:
        self._namespace[name] = value

    def unbind(self, name: str) -> None:
        self._namespace.pop(name, None)

    def overwrite(self, name: str, value: Any) -> None:
        """Give a global's own container the content that a test gave its copy."""
        if not refill(self._namespace[name], value):
            self._namespace[name] = value

    def edit(self, owner: Any, name: Member, edit: Edit) -> None:
        with suppress(LookupError):
            apply_edit(getattr(owner, name, None) if isinstance(name, str) else owner[name[0]], edit)

    def patch(self, module: str, name: str, value: Any) -> None:
        """Set a module's attribute until `unpatch`."""
        names = self._namespace if module == "__main__" else vars(importlib.import_module(module))
        self._patched.append((names, name, names.get(name, _ABSENT)))
        names[name] = value

    def unpatch(self) -> None:
        while self._patched:
            names, name, value = self._patched.pop()
            if value is _ABSENT:
                names.pop(name, None)
            else:
                names[name] = value

    def set_generators(self, numpy_state: Any, python_state: Any) -> None:
        if numpy_state:
            np.random.set_state(numpy_state)
        if python_state:
            random.setstate(python_state)

    def read_file(self, name: str) -> bytes | None:
        path = Path(name)
        return path.read_bytes() if path.is_file() and path.stat().st_size <= _LARGEST_FILE else None

    def write_file(self, name: str, content: bytes) -> None:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def origin_of(value: Any) -> str:
    """What an import gave, such as "numpy.random" for a module and "randn" for a function."""
    return str(getattr(value, "__name__", type(value).__name__))


class HeldObjects:
    """Answers a test's requests about one loaded file, or one run of a notebook."""

    def __init__(
        self,
        namespace: dict[str, Any],
        explain: Callable[[BaseException], Problem],
        channel: Channel,
        capture: Capture,
        *,
        in_notebook: bool = False,
    ) -> None:
        self.operations = Operations(namespace)
        self._explain, self._channel, self._capture = explain, channel, capture
        self._in_notebook = in_notebook
        self._objects: list[Any] = []
        # By id, so that one object has one handle.
        self._numbers = {id(value): -1 - at for at, value in enumerate(CONSTANTS)}
        self._proxies: dict[int, Proxy] = {}
        self._copies = AttributeCopies()  # of the proxies' attributes
        self._is_answering = False  # whether the grader is waiting for this process, and can be called back
        self._expressions: dict[int, Any] = {}  # SymPy's, in the reply that is being written
        self._exceptions: dict[int, Ancestry] = {}  # the held objects that are classes of exceptions

    def access(self, request: Access) -> Returned | Raised:
        operation = _FUNCTIONS.get(request.operation) or getattr(self.operations, request.operation)
        usual_input, was_answering, self._is_answering = builtins.input, self._is_answering, True
        kept, sent = self.operations.kept, FollowedParts({})
        kept.keep(request.kept)
        try:
            if request.input is not None:
                builtins.input = partial(self._call_back, request.input)
            unpickler = self._unpickler(request.arguments)
            (args, kwargs), sent = unpickler.load(), FollowedParts(unpickler.load())
            references = sent.references()
            recording: AbstractContextManager[list[warnings.WarningMessage]] = (
                warnings.catch_warnings(record=True, action="default")
                if request.reports_warnings
                else nullcontext([])
            )
            try:
                with recording as warned:
                    value = operation(*args, **kwargs)
            finally:
                self._send_edits()
            self._expressions = {}
            reply = self._wire([value], kept.numbers(is_data) | sent.numbers(is_data))
            del value
            stored = [sent.parts[at] for at, count in sent.references().items() if count > references[at]]
            changed = self._changes(sent, stored)
            written = {number: expressions.written_out(one) for number, one in self._expressions.items()}
            issued = [(_ancestry(one.category), _text(one.message)) for one in warned[:_MOST_WARNINGS]]
        except BaseException as error:
            changed, problem = None, self._explain(error)
            with suppress(Exception):
                changed = self._changes(sent, [])
            printed = self._capture.take()
            return Raised(_ancestry(type(error)), problem, _text(error), printed, changed, tuple(kept.parts))
        finally:
            builtins.input, self._is_answering = usual_input, was_answering
        printed = self._capture.take()
        return Returned(reply, changed, tuple(kept.parts), printed, self._exceptions, written, issued)

    def _changes(self, sent: FollowedParts, stored: list[Any]) -> Wire | None:
        """The parts that have changed. Of those just `sent`, the `stored` ones are followed from now on."""
        kept, numbers = self.operations.kept, sent.numbers()
        staying = {*kept.parts, *(numbers.get(id(part), 0) for part in parts_of(stored, numbers))}
        kept.add(sent)
        changed = kept.take_changed()
        moved = {number for number, part in changed.items() if not is_data(part)}
        contents = {at: self._hold(part) if at in moved else content_of(part) for at, part in changed.items()}
        numbers = kept.numbers()
        kept.keep(staying - moved)
        return self._wire([contents], numbers) if contents else None

    def _wire(self, values: Iterable[Any], parts: dict[int, int]) -> Wire:
        """The grader has the originals of the `parts`, which are given by id."""
        writer = _Writer(self._hold, self._stays_whole, parts)
        for value in values:
            writer.add(value)
        wire = writer.wire()
        if len(wire.forms) + len(wire.entries) >= protocol.MOST_REPLY_BYTES:
            raise ValueError(f"the answer is larger than {protocol.MOST_REPLY_BYTES >> 20} MB")
        return wire

    def _stays_whole(self, value: Any) -> bool:
        """Whether it must not be sent as data. A `Stack` that inherits from `list` would lose its methods."""
        kind = type(value)
        if id(kind) in self.operations.constructed or expressions.is_expression(value):
            return True
        if not self._in_notebook:
            return False
        if isinstance(value, Mapping):  # such as a defaultdict
            return kind.__name__ not in ("dict", "Counter", "OrderedDict")
        return kind.__module__ == "__main__" and not hasattr(kind, "_fields")

    def _hold(self, value: Any) -> int:
        if issubclass(type(value), np.dtype):
            value = _DTYPES.get(value, value)
        if id(value) not in self._numbers:
            self._numbers[id(value)] = len(self._objects)
            if isinstance(value, type) and issubclass(value, Exception):
                self._exceptions[len(self._objects)] = _ancestry(value)
            self._objects.append(value)
        if expressions.is_expression(value):
            self._expressions[self._numbers[id(value)]] = value
        return self._numbers[id(value)]

    def _unpickler(self, data: bytes) -> pickle.Unpickler:
        unpickler = _Unpickler(io.BytesIO(data))
        unpickler.resolve = self._resolve
        return unpickler

    def _resolve(self, kind: str, number: int, *description: Any) -> Any:
        if kind == "part":
            return self.operations.kept.parts[number]
        if kind != "lent":
            return self._objects[number] if kind == "handle" else partial(self._call_back, number)
        if number not in self._proxies:
            self._proxies[number] = proxy_class(*description)(partial(self._call_back, number), self._copies)
            self._numbers[id(self._proxies[number])] = -1 - len(CONSTANTS) - number
        return self._proxies[number]

    def _send_edits(self) -> None:
        for use, name, edit in self._copies.take_edits():
            use("edit", name, edit)

    def _call_back(self, number: int, /, *args: Any, **kwargs: Any) -> Any:
        """Call a function of the test's, which stays in the grader."""
        if not self._is_answering:
            raise RuntimeError("a test's function or object can be used only while a test runs")
        self._send_edits()
        reply: protocol.Reply = CallBack(number, self._wire((args, kwargs), {}), self._capture.take())
        while True:
            self._channel.send(protocol.encode(reply))
            request = protocol.decode_request(self._channel.receive())
            if isinstance(request, CalledBack):
                value = self._unpickler(request.value).load()
                if request.raised:
                    raise value
                return value
            assert isinstance(request, Access)
            reply = self.access(request)  # the test's function uses a handle itself


class _Unpickler(pickle.Unpickler):
    resolve: Callable[[str, int], Any]

    def persistent_load(self, pid: Any) -> Any:
        return self.resolve(*pid)


class _Writer(Writer):
    """Holds the objects that must stay whole, and those that the wire form would only describe."""

    def __init__(
        self, hold: Callable[[Any], int], stays_whole: Callable[[Any], bool], parts: dict[int, int]
    ) -> None:
        super().__init__(hold)
        self._hold, self._stays_whole, self._parts = hold, stays_whole, parts

    def _form(self, value: Any) -> Form:
        if id(value) in self._parts:
            return Foreign("an object", self._parts[id(value)])
        form = Foreign("an object") if self._stays_whole(value) else super()._form(value)
        if isinstance(form, Foreign) and form.handle is None:
            return Foreign(form.description, self._hold(value))
        return form


def _text(error: object) -> str:
    with suppress(Exception):  # its __str__ is the student's too
        return str(error)[:_LONGEST_TEXT].encode(errors="replace").decode()
    return ""


def _ancestry(kind: type) -> Ancestry:
    return {one.__name__: tuple(base.__name__ for base in one.__bases__) for one in kind.__mro__}
