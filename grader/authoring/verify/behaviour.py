"""Whether a mutant really differs from the reference, on fresh cases and whatever the author's tolerance."""

from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cached_property

import numpy as np

from grader.authoring.cases.evaluating import Evaluator, as_in_a_submission, flat
from grader.authoring.cases.exercise_files import sampler_for
from grader.authoring.verify.mutants import Mutant, fused, unchanged
from grader.authoring.verify.subject import Subject
from grader.authoring.verify.widening import widened
from grader.execution.arguments import Arguments
from grader.execution.limits import Watchdog
from grader.grading.attempt import Attempt
from grader.grading.stored.cases import Cases
from grader.model.author_files import blaming
from grader.model.case_files import StoredCases
from grader.values import plain

_DRAWS = 300
_RELATIVE = 2e-3  # twenty times the default rtol
_ABSOLUTE = 1e-4
# An optimiser that stops a little early is now and then on the wrong side of any judge's line.
_LEAST_SHARE_REJECTED = 0.05


class Behaviour:
    """The reference's behaviour in one exercise."""

    def __init__(self, subject: Subject, name: str) -> None:
        self._subject, self._name = subject, name
        self._exercise = subject.exercises[name]
        self._material = subject.hidden.exercises[name]
        self._sampler = sampler_for(subject.folders, self._exercise, subject.reference)

    def difference(self, mutant: Mutant) -> str | None:
        """In words, or None if the mutant is as right as the reference."""
        count = len(self._fresh)
        wrong = self._count_wrong(mutant, self._fresh)
        if wrong > (count * _LEAST_SHARE_REJECTED if self._material.spec.judged else 0):
            return f"it is wrong on {wrong} of {count} fresh cases"
        for narrowness, cases in self._beyond:
            if self._count_wrong(mutant, cases) > len(cases) * _LEAST_SHARE_REJECTED:
                return f"the cases hide it, because {narrowness}"
        return None

    @cached_property
    def _fresh(self) -> Cases:
        folders, sampler, seed = self._subject.folders, self._sampler, f"verify/{self._name}"
        with (
            as_in_a_submission(folders.public),
            blaming(
                folders.public, folders.hidden, otherwise=f"{folders.checks}, line {self._exercise.line}"
            ),
        ):
            pools = [sampler.pool(self._exercise.inputs, seed, _DRAWS), *sampler.cover_pools(seed)]
            cases = [case for pool in pools for case in pool]
            return self._strict(cases, [sampler.reference.answer(case) for case in cases])

    @cached_property
    def _beyond(self) -> list[tuple[str, Cases]]:
        found = []
        with as_in_a_submission(self._subject.folders.public):
            for narrowness, cases in widened(self._fresh.arguments, self._material.spec.parameters):
                # The author never promised that the reference takes these, or ends on them.
                namespace = {"__name__": self._subject.folders.name}
                exec(fused(unchanged(self._subject.source), self._exercise.seconds), namespace)
                reference = Evaluator(self._exercise, namespace[self._name])  # type: ignore[arg-type]
                kept, answers = [], []
                for case in cases:
                    with suppress(Exception):
                        answer = reference.answer(case)
                        if self._sampler.usable(case):
                            kept.append(case)
                            answers.append(answer)
                if kept:
                    found.append((narrowness, self._strict(kept, answers)))
        return found

    def _strict(self, cases: Sequence[Arguments], answers: Sequence[object]) -> Cases:
        sizes = np.abs(np.concatenate([flat(answer)[1] for answer in answers]))
        arguments = plain.encode([list(case) for case in cases])
        stored = StoredCases(arguments, plain.encode(list(answers)), noticeable(sizes).tobytes())
        return Cases(stored, self._material.spec.returns)

    def _count_wrong(self, mutant: Mutant, cases: Cases) -> int:
        subject = self._subject
        work = subject.work(fused(mutant.source, self._exercise.seconds))
        with (
            closing(Watchdog(subject.hidden.manifest.memory_mb)) as watchdog,
            closing(Attempt(subject.hidden, work, subject.launcher, watchdog)) as attempt,
            np.errstate(all="ignore"),
        ):
            attempt.begin([])
            compared = attempt.trials[self._name].compare_on(cases)
            if compared is None:
                return len(cases)
            if compared.passed:
                return 0
            return len({*compared.miscalculated, *compared.misshapen, *compared.raised}) or 1


def noticeable(sizes: np.ndarray) -> np.ndarray:
    """For numbers of these sizes, the least error that no author could put down to rounding."""
    if (sizes == np.round(sizes)).all():
        return np.full(len(sizes), _ABSOLUTE)
    return np.asarray(_RELATIVE * sizes + min(_ABSOLUTE, _RELATIVE * sizes.mean()))
