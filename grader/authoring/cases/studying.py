"""Assembles what diagnosis needs: the ladder, each term and known mistake as its values there, and advice."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from grader.authoring.cases.ladder import Shows, effort, ladder_families
from grader.authoring.cases.sampling import Sampler
from grader.authoring.cases.specs import parameters_of
from grader.authoring.cases.storing import Storer
from grader.authoring.mistakes import Mistake
from grader.errors import UsageError
from grader.execution.arguments import Arguments
from grader.model.case_files import KnownMistake, Study


def tests_for(sampler: Sampler, mistakes: Sequence[Mistake]) -> list[Shows]:
    for mistake in mistakes:
        _check_term(sampler, mistake)
    return [Shows(sampler, mistake) for mistake in mistakes]


def build_study(
    sampler: Sampler, storer: Storer, function: Callable[..., Any], showing: Sequence[Shows], seed: str
) -> Study:
    exercise = sampler.exercise
    families, look = ladder_families(sampler, showing, seed)
    cases, twins = sampler.twinning.gather(families, effort)
    advice = [(one.message, tuple(case)) for one in exercise.advice for case in one.cases]
    if exercise.call is None:
        advice += _default_advice(function, look)
    sizes = {
        size: [np.shape(case[sampler.parameters.index(name)])[axis] for case in cases]
        for size, (name, axis) in exercise.sizes.items()
    }
    return Study(
        storer.store(cases, twins),
        storer.store([look]),
        {
            term.name: _vector([sampler.twinning.term_values(term, case) for case in cases])
            for term in exercise.terms
        },
        sizes,
        [_known(sampler, shows, cases) for shows in showing],
        [message for message, _ in advice],
        storer.store([case for _, case in advice]),
    )


def _known(sampler: Sampler, shows: Shows, cases: Sequence[Arguments]) -> KnownMistake:
    mistake = shows.mistake
    values = [shows.wrong.numbers_like(sampler.reference.flat(case)[0], case) for case in cases]
    if not any(map(shows, cases)):
        if not any(np.isfinite(one).any() for one in values):
            shows.wrong.answer(cases[-1])  # its own error, if it raises one, says most
        raise _mistake_error(
            mistake, f"never gives {sampler.exercise.name} a finite, wrong answer of the right shape"
        )
    return KnownMistake(mistake.title, mistake.message, mistake.where, mistake.whole, _vector(values))


def _check_term(sampler: Sampler, mistake: Mistake) -> None:
    terms = sampler.exercise.terms
    if mistake.whole and not terms:
        return  # its place is known from the mistake alone
    if mistake.where not in ([None, "interface"] if mistake.whole else []) + [term.name for term in terms]:
        raise _mistake_error(mistake, f"names a term that {sampler.exercise.name} does not have")
    if not mistake.whole and not all(term.adds for term in terms):
        raise _mistake_error(mistake, "is a wrong_term, but the terms do not add: use wrong_answer")


def _mistake_error(mistake: Mistake, problem: str) -> UsageError:
    return UsageError(f"{mistake.place}: the mistake {mistake.title!r} {problem}.")


def _default_advice(function: Callable[..., Any], case: Arguments) -> list[tuple[str, Arguments]]:
    defaults = [one for one in parameters_of(function)[: len(case)] if one.default is not one.empty]
    if not defaults:
        return []
    written = ", ".join(f"{one.name}={one.default!r}" for one in defaults)
    message = f"Keep the stub's default, {written}: other code may call your function without it."
    return [(message, case[: -len(defaults)])]


def _vector(rows: Sequence[np.ndarray]) -> bytes:
    return np.concatenate([np.zeros(0), *rows]).real.astype(float).tobytes()
