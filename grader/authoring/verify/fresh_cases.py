"""Whether a mutant really differs from the reference, whatever the author's tolerance.

It is tried on fresh draws, and on cases just outside the strategy: no draw can show what a strategy never
gives.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from grader.authoring.cases.evaluator import Case, Evaluator, as_in_a_submission
from grader.authoring.cases.sampler import LARGE, Sampler
from grader.authoring.verify.mutants import MOST_PASSES, MOST_STEPS, Mutant, guarded, unchanged
from grader.authoring.verify.subject import Subject
from grader.execution.arguments import Arguments
from grader.execution.remote_session import Exposure
from grader.grading.cases import Cases
from grader.grading.grader import Grader
from grader.model.author_files import blaming
from grader.model.case_files import StoredCases
from grader.model.names import path_of
from grader.model.question import Stage
from grader.model.reference import load_reference
from grader.questions.function import FunctionQuestion
from grader.values.comparison import targets_of
from grader.values.tensors import as_numpy, like
from grader.values.tree import to_wire

_DRAWS = 300
_RELATIVE = 2e-3  # twenty times the default rtol
_ABSOLUTE = 1e-4
# An optimiser that stops a little early is now and then on the wrong side of any judge's line.
_LEAST_SHARE_REJECTED = 0.05
_CASES = 20
_STRETCHED_LENGTH = 3

Variation = tuple[str, list[Arguments]]  # what the strategy never does, in words, and cases that do it


class FreshCases:
    """The reference's behaviour in one exercise, beyond its stored cases."""

    def __init__(self, subject: Subject, name: str) -> None:
        self._subject, self._name = subject, name
        self._exercise, self._spec = subject.exercises[name], subject.hidden.specs[name]

    def difference(self, grader: Grader, mutant: Mutant) -> str | None:
        """In words, or None if the mutant is as right as the reference."""
        count, wrong = len(self._fresh), self._count_wrong(grader, mutant, self._fresh)
        if wrong > (count * _LEAST_SHARE_REJECTED if self._spec.judged else 0):
            return f"it is wrong on {wrong} of {count} fresh cases"
        for narrowness, cases in self._larger if mutant.is_shortcut else self._varied:
            if self._count_wrong(grader, mutant, cases) > len(cases) * _LEAST_SHARE_REJECTED:
                return f"the cases hide it, because {narrowness}"
        return None

    @cached_property
    def _sampler(self) -> Sampler:
        with as_in_a_submission(self._subject.folders.public):
            return Sampler(self._subject.folders, self._exercise, self._subject.reference)

    @cached_property
    def _fresh(self) -> Cases:
        folders, sampler, seed = self._subject.folders, self._sampler, f"verify/{self._name}"
        place = f"{folders.checks}, line {self._exercise.line}"
        with as_in_a_submission(folders.public), blaming(folders.public, folders.hidden, otherwise=place):
            draws = sampler.draws(seed, _DRAWS, self._exercise.cover_once)
            cases = [*filter(sampler.fairness.has_answer, draws.ordinary), *chain(*draws.covers)]
            return self._strict(
                [case.arguments for case in cases], list(map(sampler.reference.answer, cases))
            )

    @cached_property
    def _varied(self) -> list[tuple[str, Cases]]:
        return list(self._answered(_varied(as_numpy(self._fresh.arguments), self._spec.parameters)))

    @cached_property
    def _larger(self) -> list[tuple[str, Cases]]:
        return list(self._answered(_larger(as_numpy(self._fresh.arguments), self._spec.parameters)))

    def _answered(self, variations: Iterator[Variation]) -> Iterator[tuple[str, Cases]]:
        """The author never promised that the reference takes these cases, or ends on them."""
        for narrowness, cases in variations:
            kept, answers = [], []
            with as_in_a_submission(self._subject.folders.public):
                subject, path = self._subject, path_of(self._name, self._subject.sources)
                timed = {path: guarded(unchanged(subject.sources[path]), self._exercise.seconds / 4)}
                module = load_reference(
                    subject.folders.public, subject.folders.hidden, subject.exercises, timed
                )
                reference = Evaluator(self._exercise, getattr(module, self._name))
                for arrays in cases:
                    with suppress(Exception):
                        arguments = tuple(map(like, self._fresh.arguments[0], arrays))
                        answer = reference.answer(case := Case(arguments))
                        if self._sampler.fairness.is_fair(case) and self._sampler.size(case) < 20 * LARGE:
                            kept.append(arguments)
                            answers.append(answer)
            if kept:
                yield narrowness, self._strict(kept, answers)

    def _strict(self, cases: Sequence[Arguments], answers: Sequence[object]) -> Cases:
        expected = to_wire(answers)
        room = noticeable(np.abs(targets_of(expected.vector())))
        return Cases(StoredCases(to_wire(cases), expected, widening=room.tobytes()), self._spec.returns)

    def _count_wrong(self, grader: Grader, mutant: Mutant, cases: Cases) -> int:
        work = self._subject.work({mutant.path: guarded(mutant.source, self._exercise.seconds)})
        with closing(grader.start(work, ())) as run, np.errstate(all="ignore"):
            compared = FunctionQuestion(run, self._name).compare(cases, Stage.EVIDENCE, Exposure.HIDDEN)
        if compared is None or compared.changed:
            return len(cases)
        wrong = {*compared.miscalculated, *compared.mismatched, *compared.raised}
        with as_in_a_submission(self._subject.folders.public):
            return sum(not self._sampler.fairness.jumps(Case(cases.arguments[case])) for case in wrong)


def noticeable(sizes: np.ndarray) -> np.ndarray:
    """For numbers of these sizes, the least error that no author could put down to rounding."""
    if (sizes == np.round(sizes)).all():
        return np.full(len(sizes), _ABSOLUTE)
    return np.asarray(_RELATIVE * sizes + min(_ABSOLUTE, _RELATIVE * sizes.mean()))


def _larger(cases: Sequence[Arguments], parameters: Sequence[str]) -> Iterator[Variation]:
    """Cases with a larger count, or with longer arguments, wherever the strategy lets these vary."""
    generator = np.random.default_rng(0)
    columns = list(zip(*cases, strict=False))
    for at, (name, column) in enumerate(zip(parameters, columns, strict=False)):
        if all(type(value) is int and value >= 0 for value in column) and len(set(column)) > 1:
            for count in (3 * MOST_PASSES, 3 * MOST_STEPS):
                if max(column) < count:
                    yield (
                        f"{name} is never above {max(column)}",
                        [(*case[:at], count, *case[at + 1 :]) for case in cases[:_CASES]],
                    )
    shapes = [list(map(_shape, column)) for column in columns]
    # Axes that are equally long in every case, such as the rows of X and of y, grow together.
    groups: dict[tuple[int, ...], dict[int, list[int]]] = {}
    for at, column_shapes in enumerate(shapes):
        for axis, lengths in enumerate(zip(*column_shapes, strict=False)):
            if len(set(lengths)) > 1:
                groups.setdefault(lengths, {}).setdefault(at, []).append(axis)
    for lengths, axes in groups.items():
        longer = [
            tuple(
                _grown(value, axes[at], columns[at], generator) if at in axes else value
                for at, value in enumerate(case)
            )
            for case in cases[:_CASES]
        ]
        first = min(axes)
        along = f" along axis {axes[first][0]}" if len(shapes[first][0]) > 1 else ""
        yield f"{parameters[first]} is never longer than {max(lengths)}{along}", longer


def _shape(value: Any) -> tuple[int, ...]:
    """The lengths that can grow. A table grows only in its rows."""
    is_sequence = isinstance(value, list | str) or hasattr(value, "iloc")
    return (len(value),) if is_sequence else getattr(value, "shape", ())


def _grown(value: Any, axes: Sequence[int], column: Sequence[Any], generator: np.random.Generator) -> Any:
    """A value that is longer along these axes, made of entries that its argument does take."""
    length = 3 * MOST_PASSES
    if isinstance(value, np.ndarray):
        shape = [length if axis in axes else old for axis, old in enumerate(value.shape)]
        entries = np.concatenate([np.ravel(other) for other in column])
        return generator.choice(entries, shape).astype(value.dtype)
    if hasattr(value, "iloc"):
        return (
            value
            if value.empty
            else value.sample(length, replace=True, random_state=generator, ignore_index=True)
        )
    items = [item for other in column for item in other]
    drawn = [items[index] for index in generator.integers(len(items), size=length)]
    return "".join(drawn) if isinstance(value, str) else drawn


def _varied(cases: Sequence[Arguments], parameters: Sequence[str]) -> Iterator[Variation]:
    """Cases with other values where an argument is constant, or longer ones where it always has length 1."""
    generator = np.random.default_rng(0)
    columns = list(zip(*cases, strict=False))
    numeric = {at: column for at, column in enumerate(columns) if all(map(_is_numeric, column))}
    pools = {at: np.concatenate([np.ravel(value) for value in column]) for at, column in numeric.items()}
    for at, pool in pools.items():
        if at < len(parameters) and len(np.unique(pool)) == 1:
            varied = [(*case[:at], _other(case[at], generator), *case[at + 1 :]) for case in cases[:_CASES]]
            yield f"{parameters[at]} is always {pool[0] + 0:g}", varied

    single = {at: axes for at, column in numeric.items() if (axes := _axes_always_one(column))}
    # A last axis of 1 in two-dimensional arrays alone is the convention of column vectors.
    if named := [parameters[at] for at, axes in single.items() if 0 in axes and at < len(parameters)]:
        stretched = [
            tuple(
                generator.choice(pools[at], _stretched(value.shape, single[at])) if at in single else value
                for at, value in enumerate(case)
            )
            for case in cases[:_CASES]
        ]
        yield f"len({named[0]}) is always 1", stretched


def _is_numeric(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.ndarray) and np.asarray(value).dtype.kind in "biuf"


def _other(value: Any, generator: np.random.Generator) -> Any:
    shape, kind = np.shape(value), np.asarray(value).dtype.kind
    if kind == "b":
        varied = generator.random(shape) < 0.5
    elif kind == "f":
        varied = np.where(value, value, 1) * generator.uniform(0.3, 0.9, shape)
    else:
        varied = value + generator.integers(0, 3, shape)
    return varied if isinstance(value, np.ndarray) else np.asarray(varied).item()


def _axes_always_one(column: Sequence[Any]) -> list[int]:
    lengths = zip(*map(np.shape, column), strict=False)
    return [axis for axis, seen in enumerate(lengths) if set(seen) == {1}]


def _stretched(shape: tuple[int, ...], axes: list[int]) -> list[int]:
    return [_STRETCHED_LENGTH if axis in axes else length for axis, length in enumerate(shape)]
