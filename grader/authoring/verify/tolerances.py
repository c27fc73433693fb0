"""Whether the comparison admits float32, and refuses answers that are plainly off."""

from collections.abc import Iterator

import numpy as np

from grader.authoring.cases.evaluator import Case, Evaluator, as_in_a_submission
from grader.authoring.verify.fresh_cases import noticeable
from grader.authoring.verify.subject import Flaw, Subject
from grader.execution.protocol import Answered
from grader.grading.answers import Comparison, Judge
from grader.grading.cases import Cases
from grader.model.assignment import ExerciseSpec
from grader.values.tree import Wire, to_wire

_SLIGHTLY = 0.005
_JUDGED_NOISE = 0.1  # a judge accepts a range of answers, but a range this wide tells nothing apart


def tolerance_flaws(subject: Subject, name: str) -> Iterator[Flaw]:
    exercise = subject.hidden.exercises[name]
    spec, reference = exercise.spec, Evaluator(subject.exercises[name], getattr(subject.reference, name))
    sides = {
        "hidden": (exercise.hidden, exercise.hidden_judge),
        "public": (exercise.public, exercise.public_judge),
    }
    strict: list[str] = []
    loose: dict[str, list[str]] = {}
    with as_in_a_submission(subject.folders.public):
        for side, (cases, judge) in sides.items():
            if not _accepts(spec, cases, judge, _in_float32(cases, reference)):
                strict.append(side)
            if accepted := next(_accepted_errors(spec, cases, judge), None):
                loose.setdefault(accepted, []).append(side)
    if strict:
        remedy = (
            "Loosen the judge" if spec.judged else "Raise rtol or atol, or draw better-conditioned inputs"
        )
        yield subject.flaw(
            "float32", name, f"a right answer in float32 fails the {' and '.join(strict)} checks. {remedy}."
        )
    for accepted, where in loose.items():
        remedy = "Tighten the judge" if spec.judged else "Lower rtol or atol"
        yield subject.flaw("loose", name, f"the {' and '.join(where)} checks accept {accepted}. {remedy}.")


def _in_float32(cases: Cases, reference: Evaluator) -> Wire:
    """The reference's answers, when its arrays of arguments and its answers are rounded to float32."""
    answers = []
    for case, expected in zip(cases.arguments, cases.expected, strict=True):
        rounded = (
            one.astype(np.float32) if isinstance(one, np.ndarray) and one.dtype == float else one
            for one in case
        )
        try:
            answers.append(reference.answer(Case(tuple(rounded))))
        except Exception:  # a library that takes only float64
            answers.append(expected)
    wire = to_wire(answers)
    vector, single = wire.vector(), wire.vector().astype(np.complex64 if wire.is_complex else np.float32)
    return wire.with_vector(np.where(vector == vector.round(), vector, single))


def _accepted_errors(spec: ExerciseSpec, cases: Cases, judge: Judge | None) -> Iterator[str]:
    for part, label in enumerate(spec.returns or ["an answer"]):
        for words, wrong in _errors(cases, judged=spec.judged):
            vector = np.where(cases.layout[0] == part, wrong, cases.vector)
            is_plain = (np.abs(vector - cases.vector) > noticeable(np.abs(cases.numbers))).any()
            if is_plain and _accepts(spec, cases, judge, cases.stored.expected.with_vector(vector)):
                yield f"{label} that is {words}"


def _errors(cases: Cases, *, judged: bool) -> list[tuple[str, np.ndarray]]:
    right, is_float = cases.vector, cases.outline.precisions > 0
    if not judged:  # other kinds of entry are compared exactly
        return [
            (f"{_SLIGHTLY:.1%} too large", np.where(is_float, right * (1 + _SLIGHTLY), right)),
            (f"off by {_SLIGHTLY}", right + _SLIGHTLY * is_float),
        ]
    generator, noisy = np.random.default_rng(0), right.copy()
    is_count = np.isin(cases.outline.kinds, list("biu"))
    is_count[list(cases.outline.exact)] = False
    for part in (slice(node.start, node.stop) for parts in cases.parts for node in parts):
        numbers = cases.numbers[part]
        noise = _JUDGED_NOISE * np.abs(numbers).max(initial=0) * generator.choice([-1, 1], len(numbers))
        low, high = np.clip([numbers.real.min(initial=0), numbers.real.max(initial=0) + 2], -(2**53), 2**53)
        counts = generator.integers(int(low), int(high), len(numbers))
        noisy[part] = np.where(is_count[part], counts, right[part] + noise * is_float[part])
    return [(f"off by {_JUDGED_NOISE:.0%} or more, at random", noisy)]


def _accepts(spec: ExerciseSpec, cases: Cases, judge: Judge | None, answers: Wire) -> bool:
    return Comparison(spec, cases, Answered(answers, None, {}, None, ""), judge).passed
