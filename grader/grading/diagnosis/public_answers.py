"""A student's answers to every public case, as one table. A claim must hold on all of it.

The diagnostic cases come first, and then the public scored ones. A *piece* is the smallest part of an answer
that has a name on every case, such as `loss` or `grads['b1']`.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from grader.grading.answers import Comparison
from grader.grading.assignment import ExerciseCases
from grader.grading.cases import Cases, split_answer
from grader.grading.diagnosis.conditions import scalars_of, sizes_of
from grader.grading.terms import TermView, TwinViews, Views, slack_of, views_of
from grader.values.comparison import Pairing, lined_up
from grader.values.outline import Node, Record
from grader.values.sketches import Sketch, levels_of, sketch_of
from grader.values.tensors import as_numpy
from grader.values.tree import from_wire

_MOST_PIECES = 24
_SIGNATURE_STEPS = 100  # to a level: answers that agree to about 1% are the same


class Piece(NamedTuple):
    name: str  # empty for a whole answer
    part: int
    nodes: list[Node]  # one for each case, in the outline of its own set


class AnswerLayout:
    """What is the same for every student. Each array has a number for each entry of the expected answers."""

    def __init__(self, exercise: ExerciseCases) -> None:
        self.exercise = exercise
        self.sets = diagnostic, public = exercise.diagnostic, exercise.public
        self.count = len(diagnostic) + len(public)
        self.expected = np.concatenate([diagnostic.numbers, public.numbers])
        self.tolerance = np.concatenate([diagnostic.tolerance, public.tolerance])
        self.case_of = np.concatenate([diagnostic.case_of, public.case_of + len(diagnostic)]).astype(int)
        self.is_diagnostic = self.case_of < len(diagnostic)
        parts = zip(*diagnostic.parts, *public.parts, strict=False)
        self.pieces = [
            piece
            for at, (name, nodes) in enumerate(zip(exercise.spec.returns or [""], parts, strict=False))
            for piece in _pieces(Piece(name, at, list(nodes)))
        ]
        self.piece_of, self.index, self.length = np.zeros((3, len(self.expected)), int)
        for number, piece in enumerate(self.pieces):
            for entries in self.slices(piece):
                self.piece_of[entries], self.length[entries] = number, entries.stop - entries.start
                self.index[entries] = range(entries.stop - entries.start)

    def slices(self, piece: Piece) -> list[slice]:
        """Where its entries lie, for each case."""
        first, size = len(self.sets[0]), len(self.sets[0].numbers)
        return [
            slice(node.start + size * (case >= first), node.stop + size * (case >= first))
            for case, node in enumerate(piece.nodes)
        ]

    @cached_property
    def arguments(self) -> list[tuple[Any, ...]]:
        return [arguments for cases in self.sets for arguments in cases.arguments]

    @cached_property
    def sizes(self) -> dict[str, np.ndarray]:
        """For each case. Those that the author has named come first, by those names."""
        found, named = sizes_of(self.exercise.spec.parameters, self.arguments), {}
        for name, values in self.exercise.diagnostics.sizes.items():
            if same := [key for key, one in found.items() if one[: len(values)].tolist() == values]:
                named[name] = found.pop(same[0])
        return named | found

    @cached_property
    def scalars(self) -> dict[str, np.ndarray]:
        return scalars_of(self.exercise.spec.parameters, self.arguments)

    @cached_property
    def right_sketches(self) -> list[Sketch]:
        return _sketches([one for cases in self.sets for one in cases.expected], self.exercise.spec.returns)

    @cached_property
    def argument_sketches(self) -> dict[str, Sketch]:
        columns = zip(*self.arguments, strict=False)
        return dict(zip(self.exercise.spec.parameters, map(sketch_of, columns), strict=False))

    @cached_property
    def views(self) -> Views:
        first, second = map(views_of, self.sets)
        shift = len(self.sets[0].numbers)

        def joined(one: TermView, other: TermView) -> TermView:
            plus = np.concatenate([one.plus, other.plus + shift])
            if one.minus is None or other.minus is None:
                return TermView(plus)
            return TermView(plus, np.concatenate([one.minus, other.minus + shift]))

        terms = {
            name: TwinViews(
                *(
                    joined(getattr(one, key), getattr(second.terms[name], key))
                    for key in one.__struct_fields__
                )
            )
            for name, one in first.terms.items()
        }
        return Views(joined(first.everything, second.everything), joined(first.bare, second.bare), terms)


layout_of = cache(AnswerLayout)


def _pieces(piece: Piece) -> Iterator[Piece]:
    records = [node.fields for node in piece.nodes if isinstance(node, Record)]
    keys = records[0].keys() if len(records) == len(piece.nodes) else ()
    if not 0 < len(keys) <= _MOST_PIECES or any(fields.keys() != keys for fields in records):
        yield piece
        return
    for key in keys:
        name = f"{piece.name or 'result'}[{key!r}]"
        yield from _pieces(Piece(name, piece.part, [fields[key] for fields in records]))


def _sketches(answers: Sequence[Any], names: Sequence[str]) -> list[Sketch]:
    return list(map(sketch_of, zip(*(split_answer(answer, names) for answer in answers), strict=True)))


class PublicAnswers:
    """`got` is lined up with `layout.expected`. A batch is None if it got no reply."""

    def __init__(self, exercise: ExerciseCases, diagnostic: Comparison | None, public: Comparison) -> None:
        self.exercise, self.layout = exercise, layout_of(exercise)
        self.batches = [batch for batch in (diagnostic, public) if batch]
        self.is_whole = diagnostic is not None and not any(batch.raised for batch in self.batches)
        lacking = 0 if diagnostic else len(exercise.diagnostic.numbers)
        self.got = np.concatenate([np.full(lacking, np.nan), *(batch.numbers for batch in self.batches)])
        self.present = np.concatenate([np.zeros(lacking, bool), *(batch.present for batch in self.batches)])
        self.close = np.abs(self.got - self.layout.expected) <= self.layout.tolerance
        self.slack = slack_of(self.layout.tolerance, self.got)

    @cached_property
    def wrong_pieces(self) -> list[int]:
        """Those that are not known to be right on every case."""
        return sorted(set(self.layout.piece_of[~self.close].tolist()))

    @cached_property
    def values(self) -> list[Any] | None:
        """The answers themselves, if every case has one that is plain data."""
        try:
            return (
                [as_numpy(one) for batch in self.batches for one in from_wire(batch.reply.answers)]
                if self.is_whole
                else None
            )
        except Exception:  # a library may refuse forged parts in any way
            return None

    @cached_property
    def sketches(self) -> list[Sketch] | None:
        """One for each part."""
        try:
            return _sketches(self.values, self.exercise.spec.returns) if self.values else None
        except (TypeError, ValueError, LookupError):
            return None


def wrong_cases(batch: Comparison) -> np.ndarray:
    """For each case, whether the answer as it was given is wrong, or there is none."""
    cases, wrong = batch.cases, np.zeros(len(batch.cases), bool)
    if batch.rejected is not None:
        wrong[list(batch.rejected)] = True
        return wrong
    numbers = batch.numbers
    if batch.alignment.mismatches or batch.alignment.order:
        # The comparison sets a whole part aside if it has the wrong shape on one case.
        pairing = Pairing(cases.outline, batch.outline, ordered=batch.spec.ordered)
        wrong[:] = [
            bool(pairing.pair(*nodes)) for nodes in zip(cases.outline.nodes, batch.outline.nodes, strict=True)
        ]
        numbers = lined_up(cases.vector, batch.vector, pairing.sources)
    wrong[cases.case_of[~cases.close(numbers)]] = True
    wrong[batch.raised] = True
    return wrong


def trivial_cases(cases: Cases) -> np.ndarray:
    """For each case, whether its answer is all zeros, where most are not."""
    telling = np.zeros(len(cases), bool)
    telling[cases.case_of[cases.numbers != 0]] = True
    telling[cases.case_of[list(cases.outline.exact)].astype(int)] = True
    varied = len(np.unique(cases.numbers)) > 2  # unlike yes and no
    return ~telling if varied else np.zeros(len(cases), bool)


def signature_of(public: Comparison) -> str:
    """A digest that answers share if they go wrong in the same way, whatever their types and rounding."""
    if public.present.all() and not public.alignment.mismatches and public.rejected is None:
        numbers = np.where(public.close, public.cases.numbers, public.numbers)
        rest: list[object] = [public.alignment.order]
    else:
        numbers = public.vector[np.lexsort((public.vector.real, public.outline.owners))]
        sizes = [node.stop - node.start for node in public.outline.nodes]
        rest = [sizes, sorted(map(repr, public.outline.exact.values())), public.mismatched, public.raised]
    rest += [sorted(public.changed), public.error and public.error.exception]
    # The steps are offset so that no round number lies on the edge between two.
    steps = np.floor(levels_of(numbers.real + np.pi * numbers.imag) * _SIGNATURE_STEPS + 1 / np.pi)
    data = (
        steps.astype("<i8").tobytes() + np.isfinite(numbers).tobytes() + repr(rest).encode(errors="replace")
    )
    return hashlib.sha256(data).hexdigest()[:12]
