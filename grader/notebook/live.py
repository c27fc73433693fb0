"""Answers the judge with the functions that a notebook has already defined."""

from collections.abc import Mapping, Sequence
from typing import Any

from grader.execution.capture import Capture
from grader.execution.channel import Channel
from grader.execution.protocol import Load
from grader.execution.worker import Module, Runner
from grader.loading.explaining import explain
from grader.loading.loader import Loaded
from grader.loading.misspelling import misspelling_of
from grader.model.submission import Problem


class LiveRunner(Runner):
    def __init__(self, channel: Channel, capture: Capture, namespace: Mapping[str, Any]) -> None:
        super().__init__(channel, capture)
        self._namespace = dict(namespace)

    def load(self, request: Load) -> Module:
        absent = [name for name in request.wanted if name not in self._namespace]
        missing = {name: self._missing(name, request.wanted) for name in absent}
        return Loaded(self._namespace, missing, broken={}, notes=(), explain=explain)

    def _missing(self, name: str, wanted: Sequence[str]) -> Problem:
        others = [
            other for other, value in self._namespace.items() if callable(value) and other not in wanted
        ]
        if other := misspelling_of(name, name, others, wanted):
            return Problem(f"{name} is not defined. You defined {other}: did you mean {name}?")
        return Problem(f"{name} is not defined. Run the cell that defines it.")
