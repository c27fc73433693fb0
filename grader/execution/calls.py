"""How an exercise's function is called, on one case and on a batch. The reference is called the same way."""

import pickle
import random
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from grader.execution.arguments import Unpacked
from grader.execution.protocol import Answered, Batch
from grader.model.submission import Problem
from grader.values import tensors
from grader.values.tree import RAISED, Writer

_ANSWERS_REREAD = 8  # of a batch, to see whether later calls have changed them


def call_of(
    pickled: bytes | None, uses: Mapping[str, str], namespace: Mapping[str, Any]
) -> Callable[..., Any] | None:
    """An exercise's own way of being called, given the student's other definitions that it uses."""
    call = pickle.loads(pickled) if pickled else None
    return (
        partial(call, **{key: namespace.get(name) for key, name in uses.items()}) if call and uses else call
    )


def caller(function: Any, call: Callable[..., Any] | None, *, seeded: bool) -> Callable[..., Any]:
    """What calls the function on one case's arguments."""
    if call is None and not seeded:
        return function  # type: ignore[no-any-return]

    def called(*arguments: Any) -> Any:
        if seeded:
            seed_generators()
        return call(function, *arguments) if call else function(*arguments)

    return called


def seed_generators() -> None:
    random.seed(0)
    np.random.seed(0)
    for seed in tensors.hooks("seed"):
        seed()


def answer_batch(
    batch: Batch,
    namespace: Mapping[str, Any],
    explain: Callable[[BaseException], Problem],
    take_output: Callable[[], str],
) -> Answered:
    unpacked = Unpacked(batch.cases)
    call = call_of(batch.call, batch.uses, namespace)
    function = caller(namespace.get(batch.name), call, seeded=batch.seeded)
    writer, first_error = Writer(most=batch.most_entries), None
    kept: list[tuple[int, Any, int, int]] = []
    stride = len(unpacked.cases) // _ANSWERS_REREAD + 1
    for case, arguments in enumerate(unpacked.cases):
        start = len(writer.entries)
        try:
            writer.add(answer := function(*arguments))
        except BaseException as error:
            writer.forms.append(RAISED)
            first_error = first_error or explain(error)
            if not batch.past_errors:
                break
        else:
            if case % stride == 0 and not isinstance(answer, float) and len(writer.entries) > start:
                kept.append((case, answer, start, len(writer.entries)))
    writer.forms += [RAISED] * (len(unpacked.cases) - len(writer.forms))
    overwritten = next(
        (case for case, *rest in kept if _has_changed(writer, batch.most_entries, case, *rest)), None
    )
    return Answered(writer.wire(), first_error, unpacked.changed(), overwritten, take_output())


def _has_changed(writer: Writer, most: int, case: int, answer: Any, start: int, stop: int) -> bool:
    """Whether an answer is no longer what was written, as when each call returns the same array."""
    again = Writer(most=most)
    again.add(answer)
    before = writer.entries[start:stop]
    if again.entries == before:
        return again.forms[0] != writer.forms[case]
    return not np.array_equal(again.entries, before, equal_nan=True)
