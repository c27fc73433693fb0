"""Whether the comparison admits float32, and refuses answers that are plainly off."""

from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from grader.authoring.cases.evaluating import Evaluator, as_in_a_submission, flat
from grader.authoring.verify.behaviour import noticeable
from grader.authoring.verify.findings import Finding
from grader.authoring.verify.subject import Subject
from grader.authoring.verify.values import map_numbers
from grader.execution import worker as runner
from grader.execution.answers import Answers
from grader.execution.capture import Capture
from grader.execution.protocol import Batch
from grader.grading.stored.assignment import Material
from grader.grading.verdicts.comparing import Comparison

Change = Callable[[np.ndarray], Any]

_SLIGHTLY = 0.005
_JUDGED_NOISE = 0.1  # a judge accepts a range of answers, but a range this wide tells nothing apart


def tolerance_findings(subject: Subject, name: str) -> Iterator[Finding]:
    materials = {side: assignment.exercises[name] for side, assignment in subject.sides.items()}
    reference = Evaluator(subject.exercises[name], getattr(subject.reference, name))
    strict: list[str] = []
    loose: dict[str, list[str]] = {}
    with as_in_a_submission(subject.folders.public):
        for side, material in materials.items():
            if not _accepts(material, _in_float32(material, reference)):
                strict.append(side)
            if accepted := next(_accepted_errors(material), None):
                loose.setdefault(accepted, []).append(side)
    judged = materials["hidden"].spec.judged
    if strict:
        remedy = "Loosen the judge" if judged else "Raise rtol or atol, or draw better-conditioned inputs"
        message = f"a right answer in float32 fails the {' and '.join(strict)} checks. {remedy}."
        yield subject.finding("float32", name, message)
    for accepted, sides in loose.items():
        remedy = "Tighten the judge" if judged else "Lower rtol or atol"
        yield subject.finding("loose", name, f"the {' and '.join(sides)} checks accept {accepted}. {remedy}.")


def _in_float32(material: Material, reference: Evaluator) -> list[Any]:
    def single(array: np.ndarray) -> np.ndarray:
        return array.astype(np.float32) if array.dtype.kind == "f" else array

    answers = []
    for case, expected in zip(material.scored.arguments, material.scored.expected, strict=True):
        try:
            rounded = (one if isinstance(one, float) else map_numbers(one, single) for one in case)
            answer = reference.answer(tuple(rounded))
        except Exception:  # a library that takes only float64
            answer = expected
        answers.append(map_numbers(answer, single))
    return answers


def _accepted_errors(material: Material) -> Iterator[str]:
    expected, names = material.scored.expected, material.spec.returns
    right = material.scored.numbers
    for part, label in enumerate(names or ["an answer"]):
        for words, change in _errors(judged=material.spec.judged):
            wrong = [_with_part(answer, part, names, change) for answer in expected]
            error = np.abs(np.concatenate([flat(answer)[1] for answer in wrong]) - right)
            if (error > noticeable(np.abs(right))).any() and _accepts(material, wrong):
                yield f"{label} that is {words}"


def _errors(*, judged: bool) -> list[tuple[str, Change]]:
    if not judged:
        return [
            (f"{_SLIGHTLY:.1%} too large", lambda array: array * (1 + _SLIGHTLY)),
            (f"off by {_SLIGHTLY}", lambda array: array + _SLIGHTLY),
        ]
    generator = np.random.default_rng(0)

    def noisy(array: np.ndarray) -> np.ndarray:
        if array.dtype.kind not in "fc":
            return generator.integers(min(array.min(initial=0), 0), array.max(initial=0) + 2, array.shape)
        size = _JUDGED_NOISE * np.abs(array).max(initial=0)
        return array + size * generator.choice([-1, 1], array.shape)  # type: ignore[no-any-return]

    return [(f"off by {_JUDGED_NOISE:.0%} or more, at random", noisy)]


def _with_part(answer: Any, part: int, names: Sequence[str], change: Change) -> Any:
    if not names:
        return map_numbers(answer, change)
    if isinstance(answer, dict):
        return answer | {names[part]: map_numbers(answer[names[part]], change)}
    return (*answer[:part], map_numbers(answer[part], change), *answer[part + 1 :])


def _accepts(material: Material, values: Sequence[Any]) -> bool:
    """Whether a function that gives these values on the scored cases would pass."""
    cases, spec, left = material.scored, material.spec, iter(values)
    module: Any = SimpleNamespace(namespace={spec.name: lambda *_: next(left)})
    batch = Batch(spec.name, cases.packed, 2**62, with_values=spec.judged)
    answers = Answers(runner.answer(module, batch, Capture()), len(cases), cases.usual)
    return Comparison(spec, cases, answers, material.judge).passed
