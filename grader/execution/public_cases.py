"""The worker's side of a search for the faulty line: public cases that it can run and compare by itself."""

import pickle
import sys
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from grader.execution.arguments import Unpacked, differ, pack
from grader.execution.protocol import Search
from grader.values import tensors
from grader.values.comparison import Pairing, like_expected, lined_up, targets_of
from grader.values.outline import outline_of
from grader.values.tree import Wire, Writer, from_wire

_IMMUTABLE = (int, float, complex, str, type(None), np.generic)
_SPARE_ENTRIES = 1000
_ROUNDING = 1e-9  # of a sum
_STEPS_A_RUN, _JUDGE_STEPS, _ENTRIES_A_STEP = 60, 100, 16
# A tensor library spends most of its time where no guard counts steps, as in an optimiser or `backward`.
_TENSOR_STEPS, _STEPS_A_CALL = 1000, 8


class PublicCases:
    """A `pinpoint.runs.RunnableCases`. It accepts what `grading.answers.Comparison` does, one at a time."""

    def __init__(self, request: Search, call: Callable[[Any], Callable[..., Any]]) -> None:
        self._request, self._call = request, call
        self._cases = Unpacked(request.cases).cases
        self._judge = pickle.loads(request.judge) if request.judge else None
        self._pickled: dict[int, bytes | None] = {}
        self._wanted: dict[int, tuple[list[Any], Sequence[float], complex, float]] = {}
        self._pairings: dict[tuple[int, bytes], tuple[bool, np.ndarray]] = {}
        self.sizes = request.sizes
        self.intermediates = request.intermediates
        self._steps = _STEPS_A_RUN + _JUDGE_STEPS * bool(self._judge)
        self._has_tensors = bool(tensors.held_in(request.cases, request.expected[0].forms))
        # The second call is measured, since the first fills caches.
        self._until_measured = 2 * self._has_tensors

    def steps(self, case: int) -> int:
        entries = self.sizes[case] + len(self._request.tolerances[case]) // 2  # an answer's are slower
        return self._steps + entries // _ENTRIES_A_STEP

    def arguments(self, case: int) -> Sequence[Any]:
        arguments = self._cases[case]
        if case not in self._pickled:
            plain = all(
                not one.dtype.hasobject if type(one) is np.ndarray else isinstance(one, _IMMUTABLE)
                for one in arguments
            )
            self._pickled[case] = (
                None if plain else (pack if self._has_tensors else pickle.dumps)([arguments])
            )
        if pickled := self._pickled[case]:
            return (Unpacked(pickled).cases if self._has_tensors else pickle.loads(pickled))[0]
        return [one.copy() if type(one) is np.ndarray else one for one in arguments]

    def call(self, target: Any, arguments: Sequence[Any]) -> Any:
        self._until_measured -= 1
        if self._until_measured != 0:
            return self._call(target)(*arguments)
        events: list[str] = []
        before = sys.getprofile()
        sys.setprofile(lambda frame, event, argument: events.append(event))
        try:
            return self._call(target)(*arguments)
        finally:
            sys.setprofile(before)
            self._steps += _TENSOR_STEPS + _STEPS_A_CALL * (len(events) // 2)

    def expected(self, case: int) -> Any:
        return from_wire(self._request.expected[case])[0]

    def accepts(self, case: int, answer: Any, arguments: Sequence[Any]) -> bool:
        writer = Writer(most=len(self._request.expected[case].entries) + _SPARE_ENTRIES)
        writer.add(answer)
        right = self._is_accepted(case, writer.wire()) if self._judge else self._is_close(case, writer)
        return right and not any(differ(self._cases[case][at], arguments[at]) for at in self._request.kept)

    def _is_close(self, case: int, writer: Writer) -> bool:
        expected = self._request.expected[case]
        if case not in self._wanted:
            wanted = expected.vector().tolist()
            tolerances: Sequence[float] = memoryview(self._request.tolerances[case]).cast("d").tolist()
            room = sum(tolerances) + _ROUNDING * sum(map(abs, wanted))
            self._wanted[case] = wanted, tolerances, sum(wanted), room
        wanted, tolerances, total, room = self._wanted[case]
        numbers = writer.entries
        # Most tries end here. The sum is the same in whatever order the entries come.
        if len(numbers) != len(wanted) or abs(sum(numbers) - total) > room:
            return False
        wire = Wire(writer.encoded_forms(), b"")
        if wire.forms != expected.forms:
            fits, sources = self._pairing(
                case, writer.wire() if (case, wire.forms) not in self._pairings else wire
            )
            if not fits:
                return False
            numbers = [numbers[source] for source in sources.tolist()]
        for got, want, tolerance in zip(numbers, wanted, tolerances, strict=True):
            if not abs(got - want) <= tolerance:
                if abs(want) < np.inf:
                    return False
                vector = expected.vector()
                gaps = np.abs(lined_up(vector, np.array(numbers), None) - targets_of(vector))
                return bool((gaps <= tolerances).all())
        return True

    def _is_accepted(self, case: int, answer: Wire) -> bool:
        if not self._request.any_shape and not self._pairing(case, answer)[0]:
            return False
        assert self._judge
        expected = self.expected(case)
        try:
            verdict = self._judge(
                like_expected(expected, from_wire(answer)[0]), expected, *deepcopy(self._cases[case])
            )
        except Exception:  # as `assert` does
            return False
        return verdict is None or bool(verdict)

    def _pairing(self, case: int, answer: Wire) -> tuple[bool, np.ndarray]:
        """Whether an answer of this form can be right, and where it has each expected entry."""
        if (case, answer.forms) not in self._pairings:
            expected, got = outline_of(self._request.expected[case]), outline_of(answer)
            pairing = Pairing(expected, got, ordered=self._request.ordered)
            mismatch = pairing.pair(expected.nodes[0], got.nodes[0])
            fits = not mismatch or (bool(self._judge) and mismatch.reason in ("entry", "labels"))
            self._pairings[case, answer.forms] = fits, pairing.sources
        return self._pairings[case, answer.forms]
