"""The student's side of a notebook's run: it goes from place to place, and does what the tests ask there."""

import builtins
import copy
import importlib
import operator
import random
import sys
from collections.abc import Callable, Iterable, Mapping, MappingView
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from grader.execution import protocol
from grader.execution.capture import Capture
from grader.execution.channel import Channel
from grader.execution.held_objects import HeldObjects
from grader.execution.protocol import Access, Reached, RunTo, Starting
from grader.model.notebook import Shown
from grader.model.submission import Place, Problem
from grader.values.adapters import take_apart
from grader.values.tree import Foreign, Form, Wire, Writer

# These have no wire form, and are the same object in any process. Their handles are negative.
CONSTANTS: tuple[Any, ...] = (
    *(
        ...,
        NotImplemented,
        type(None),
        bool,
        int,
        float,
        complex,
        str,
        bytes,
        list,
        tuple,
        set,
        frozenset,
        dict,
    ),
    *(range, np.ndarray, np.float64, np.float32, np.int64, np.int32, np.bool_),
)
_CONSTANT_HANDLES = {id(value): -1 - at for at, value in enumerate(CONSTANTS)}
_BUILTINS = (
    "len iter next bool str repr format float int complex hash dir round reversed getattr setattr delattr"
)
_SIMPLE: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in operator.__all__},
    **{name: getattr(builtins, name) for name in _BUILTINS.split()},
    "array": np.asarray,
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "isinstance": isinstance,
    "issubclass": issubclass,
    "type": type,
    "import": importlib.import_module,
}
_LARGEST_FILE = 16 * 2**20
_ABSENT = object()


class State(Protocol):
    """A notebook that can be run up to a place: a student's file, or a live kernel."""

    namespace: dict[str, Any]
    left_out: bool
    explain: Callable[[BaseException], Problem]

    def run_to(
        self, position: int, announce: Callable[[int, Place], None], *, show: bool
    ) -> tuple[dict[int, Problem], dict[int, Shown]]: ...


class Operations:
    """All that a test can do to the student's state. `proxies.py` is the other side."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._patched: list[tuple[dict[str, Any], str, Any]] = []

    def __call__(self, operation: str, /, *args: Any, **kwargs: Any) -> Any:
        return (_SIMPLE.get(operation) or getattr(self, operation))(*args, **kwargs)

    def invoke(self, function: Any, /, *args: Any, **kwargs: Any) -> tuple[int | None, Any]:
        """The position of the argument that it returned, if it returned one; and otherwise its value."""
        value = function(*args, **kwargs)
        same = (at for at, one in enumerate(args) if one is value and not isinstance(one, int | float | str))
        return (at, None) if (at := next(same, None)) is not None else (None, value)

    def look_up(self, name: str) -> tuple[int, Any, list[str], dict[int, int]]:
        """A global's identity and value.

        With them come the names of its classes if it is a kind of exception, and the identities of the arrays
        in it if it is a list or a tuple.
        """
        value = eval(name, {"__name__": "__main__", "__builtins__": {}}, self._namespace)
        is_exception = isinstance(value, type) and issubclass(value, Exception)
        lineage = [kind.__name__ for kind in value.__mro__] if is_exception else []
        items = enumerate(value[:100] if type(value) in (list, tuple) else ())
        return id(value), value, lineage, {at: id(item) for at, item in items if type(item) is np.ndarray}

    def evaluate(self, source: str, mode: str) -> Any:
        return eval(compile(source, "<string>", mode), self._namespace)

    def names(self) -> list[str]:
        return list(self._namespace)

    def bind(self, name: str, value: Any) -> None:
        self._namespace[name] = value

    def unbind(self, name: str) -> None:
        self._namespace.pop(name, None)

    def overwrite(self, name: str, value: Any) -> None:
        """Give a global's own array, list, dict or set the content that a test gave its copy."""
        own = self._namespace[name]
        if isinstance(own, dict | set):
            own.clear()
            own.update(value)
        elif isinstance(own, list):
            own[:] = value
        elif isinstance(own, np.ndarray) and own.shape == value.shape:
            own[...] = value
        else:
            self._namespace[name] = value

    def patch(self, module: str, name: str, value: Any) -> None:
        """Set a module's attribute until `unpatch`."""
        names = self._namespace if module == "__main__" else vars(importlib.import_module(module))
        self._patched.append((names, name, names.get(name, _ABSENT)))
        names[name] = value

    def unpatch(self) -> None:
        while self._patched:
            names, name, value = self._patched.pop()
            names.pop(name, None) if value is _ABSENT else names.update({name: value})

    def set_generators(self, numpy_state: Any, python_state: Any) -> None:
        if numpy_state:
            np.random.set_state(numpy_state)
        if python_state:
            random.setstate(python_state)

    def lineage(self, value: Any, of_itself: bool) -> list[tuple[str, str]]:
        """The module and name of its class, or of itself if it is a class, and then of that one's bases."""
        kind = value if of_itself else type(value)
        return [(str(one.__module__), one.__qualname__) for one in getattr(kind, "__mro__", ())]

    def origin(self, name: str) -> str:
        return origin_of(self._namespace[name])

    def plain(self, value: Any) -> Any:
        """As data, an object such as an instance of the student's own subclass of list."""
        if isinstance(value, MappingView):
            return set(value) if hasattr(value, "isdisjoint") else list(value)  # type: ignore[call-overload]
        return parts.content if (parts := take_apart(value)) else value

    def summary(self, name: str) -> Any:
        from grader.values.summaries import summary_of

        return summary_of(eval(name, {"__name__": "__main__", "__builtins__": {}}, self._namespace))

    def inspect(self, function: str, value: Any) -> Any:
        return getattr(importlib.import_module("inspect"), function)(value)

    def read_file(self, name: str) -> bytes | None:
        path = Path(name)
        return path.read_bytes() if path.is_file() and path.stat().st_size <= _LARGEST_FILE else None

    def write_file(self, name: str, content: bytes) -> None:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def origin_of(value: Any) -> str:
    """What an import gave, such as "numpy.random" for a module and "randn" for a function."""
    return str(getattr(value, "__name__", type(value).__name__))


class _Writer(Writer):
    """Keeps as objects what the wire form would only describe, or would strip of its methods."""

    def _form(self, value: Any) -> Form:
        kind = type(value)
        is_own = kind.__module__ == "__main__" and not hasattr(kind, "_fields")
        has_behaviour = isinstance(value, Mapping) and kind.__name__ not in ("dict", "Counter", "OrderedDict")
        start = len(self.entries)
        form = Foreign("an object") if is_own or has_behaviour else super()._form(value)
        if isinstance(form, Foreign) and form.handle is None and self._keep:
            del self.entries[start:]
            return Foreign(form.description, self._keep(value))
        return form


class _Objects(HeldObjects):
    def __init__(self, state: State, channel: Channel, capture: Capture) -> None:
        super().__init__({}, state.explain, channel, capture)
        self._numbers |= _CONSTANT_HANDLES
        self.operations = self._actions["notebook"] = Operations(state.namespace)

    def _wire(self, values: Iterable[Any]) -> Wire:
        writer = _Writer(self._keep)
        for value in values:
            writer.add(value)
        return writer.wire()


def serve_notebook(state: State, channel: Channel, capture: Capture) -> protocol.Request:
    """Answer the requests about one notebook. Gives the first that is about something else."""

    def send(reply: protocol.Reply) -> None:
        channel.send(protocol.encode(reply))

    objects = _Objects(state, channel, capture)
    streams = sys.stdout, sys.stderr
    try:
        while True:
            request = protocol.decode_request(channel.receive())
            if isinstance(request, RunTo):
                failures, shown = state.run_to(
                    request.position, lambda index, place: send(Starting(index, place)), show=request.show
                )
                capture.take()
                send(Reached(failures, shown, state.left_out))
            elif isinstance(request, Access):
                send(objects.access(request))
            else:
                sys.stdout, sys.stderr = streams
                return request
    finally:
        with suppress(Exception):
            objects.operations.unpatch()
