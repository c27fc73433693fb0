"""Both ends of a delegated call: one that a student's code makes, and the reference answers.

The reference runs in a process of its own. Only plain data passes between the two, by way of the grader.
"""

import random
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from inspect import getattr_static
from types import FunctionType
from typing import Any

import numpy as np

from grader.execution import protocol
from grader.execution.channel import Channel
from grader.execution.protocol import Delegate, Delegated
from grader.loading.helpers import HelperFinder
from grader.model.names import split_name
from grader.values.tree import from_wire, refuse, to_wire


def delegate(names: Mapping[str, bool], namespace: dict[str, Any], channel: Channel) -> None:
    """Make every call of these functions and methods, by whatever name, a request to the grader.

    `names` says of each whether it draws from the global random generators.
    """
    helpers = [
        sys.modules[name] for one in sys.meta_path if isinstance(one, HelperFinder) for name in one.imported
    ]
    for name in names:
        _, definition, method = split_name(name)
        owner = namespace.get(name, namespace.get(definition))
        own = getattr_static(owner, method, None) if method else owner
        if is_static := isinstance(own, staticmethod | classmethod):
            own = getattr(owner, method)
        stand_in = _stand_in(name, names[name], _copy_of(own), channel, owner if method else None)
        if method:
            if isinstance(owner, type) and not isinstance(own, property):
                setattr(owner, method, staticmethod(stand_in) if is_static else stand_in)
        elif type(own) is FunctionType:
            # A table or a default may hold it too, so the function itself changes.
            own.__code__ = _forward.__code__.replace(co_freevars=own.__code__.co_freevars)
            own.__defaults__, own.__kwdefaults__ = None, {"_to": stand_in}
        else:
            for holder in (namespace, *map(vars, helpers)):
                aliases = [key for key, value in holder.items() if own is not None and value is own]
                holder.update(dict.fromkeys([*aliases, *[definition] * (definition not in holder)], stand_in))
            namespace[name] = stand_in


def _forward(*args: Any, _to: Callable[..., Any], **kwargs: Any) -> Any:
    return _to(*args, **kwargs)


def _copy_of(own: Any) -> Any:
    if type(own) is not FunctionType:
        return own
    twin = FunctionType(own.__code__, own.__globals__, own.__name__, own.__defaults__, own.__closure__)
    twin.__kwdefaults__ = own.__kwdefaults__
    return twin


def _stand_in(name: str, seeded: bool, own: Any, channel: Channel, kind: Any) -> Callable[..., Any]:
    """The student's `own` version still takes any call that the reference cannot. `kind` is its class."""

    def ask(*args: Any, **kwargs: Any) -> Any:
        has_self = bool(kind and args) and isinstance(args[0], kind)
        values = [vars(args[0]), *args[1:]] if has_self else list(args)
        values += kwargs.values()
        generators = [at for at, one in enumerate(values) if isinstance(one, np.random.Generator)]
        sent = [one.bit_generator.state if at in generators else one for at, one in enumerate(values)]
        try:
            wire = to_wire([sent, _global_states() if seeded else None], refuse)
        except Exception:
            return own(*args, **kwargs)
        channel.send(protocol.encode(Delegate(name, wire, tuple(kwargs), tuple(generators), has_self)))
        reply = protocol.decode_request(channel.receive())
        if not isinstance(reply, Delegated) or reply.values is None:
            return own(*args, **kwargs)
        answer, after, states = from_wire(reply.values)
        for value, now in zip(values, after, strict=False):
            _write_back(value, now)
        if states:
            _set_global_states(states)
        return args[0] if reply.gave_self else answer

    return ask


def answer(request: Delegate, namespace: dict[str, Any]) -> Delegated:
    """The reference's answer. A method is called on an object that has the attributes of the student's."""
    with suppress(Exception):
        function, method = namespace[request.name], split_name(request.name).method
        sent, states = from_wire(request.values, refuse)
        before = to_wire([sent])
        values = [_generator(one) if at in request.generators else one for at, one in enumerate(sent)]
        count = len(values) - len(request.keywords)
        args, kwargs = values[:count], dict(zip(request.keywords, values[count:], strict=True))
        owner = function
        if request.has_self:
            owner = object.__new__(function)
            owner.__dict__ = args.pop(0)
        if method:
            function = getattr(owner, method)
        if states:
            _set_global_states(states)
        result = function(*args, **kwargs)
        gave_self = request.has_self and result is owner
        after = [
            one.bit_generator.state if at in request.generators else one for at, one in enumerate(values)
        ]
        changed = after if to_wire([after]) != before else []
        wire = to_wire([None if gave_self else result, changed, states and _global_states()], refuse)
        return Delegated(wire, gave_self)
    return Delegated(None)


def _generator(state: dict[str, Any]) -> np.random.Generator:
    kinds = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
    generator = np.random.Generator(kinds[state["bit_generator"]]())
    generator.bit_generator.state = state
    return generator


def _global_states() -> tuple[Any, Any]:
    return random.getstate(), np.random.get_state()


def _set_global_states(states: Sequence[Any]) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])


def _write_back(argument: Any, now: Any) -> None:
    """Make an argument what the call left it as. An array stays the same object, as others may share it."""
    if isinstance(argument, np.random.Generator):
        argument.bit_generator.state = now
    elif isinstance(argument, np.ndarray):
        if argument.flags.writeable and argument.shape == np.shape(now):
            argument[...] = now
    elif isinstance(argument, dict):
        for key in argument.keys() - now.keys():
            del argument[key]
        for key, value in now.items():
            if isinstance(value, dict) and isinstance(argument.get(key), dict):
                _write_back(argument[key], value)
            elif key not in argument or to_wire([argument[key]]) != to_wire([value]):
                argument[key] = value
    elif isinstance(argument, list):
        argument[:] = now
