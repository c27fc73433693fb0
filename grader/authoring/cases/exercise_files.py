"""Builds one exercise's public and hidden case files, keeping whatever its sources have not changed."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from msgspec import Struct, json
from msgspec.structs import replace

from grader.authoring.cases.evaluating import Evaluator, key_of
from grader.authoring.cases.ladder import Shows
from grader.authoring.cases.sampling import Sampler
from grader.authoring.cases.specs import case_parameters, function_named, spec_of
from grader.authoring.cases.storing import Storer
from grader.authoring.cases.studying import build_study, tests_for
from grader.authoring.mistakes import Mistake
from grader.errors import UsageError
from grader.grading.declared.declaring import Exercise
from grader.model import fingerprints
from grader.model.assignment import ExerciseSpec, case_file, read_stored
from grader.model.author_files import run_file
from grader.model.case_files import CaseFile, StoredCases
from grader.model.course import Folders
from grader.values import plain


class BuiltExercise(Struct, frozen=True):
    spec: ExerciseSpec
    public: CaseFile
    hidden: CaseFile


def build_exercise(
    folders: Folders,
    exercise: Exercise,
    reference: ModuleType,
    mistakes: Sequence[Mistake],
    data: str,
    seed: str,
) -> BuiltExercise:
    """`data` is a fingerprint of the data files, and `seed` the course's secret."""
    name = exercise.name
    function = function_named(reference, name)
    sampler = sampler_for(folders, exercise, reference)
    public_seed = f"{folders.name}/{name}"
    spec = spec_of(
        exercise, reference, sampler.reference.answer(sampler.pool(exercise.inputs, public_seed, 30)[0])
    )
    cost = function_named(reference, exercise.gradient.of) if exercise.gradient else None
    storer = Storer(exercise, spec, sampler.reference, cost)

    sources = fingerprints.digest(
        fingerprints.of_code(
            folders.reference, names=[name, *([exercise.gradient.of] if exercise.gradient else [])]
        ),
        fingerprints.of_code(folders.checks, line=exercise.line),
        fingerprints.of_code(folders.fair_cases, names=[name]),
        data,
    )
    studied_from = fingerprints.digest(sources, fingerprints.of_code(folders.mistakes) if mistakes else "")
    old = _existing(case_file(folders.public, name))
    showing = tests_for(sampler, mistakes)
    scored = _still_good(old, sources, showing) or storer.store(
        *sampler.scored(public_seed, showing), scored=True
    )
    study = old.study if old and old.studied_from == studied_from else None
    study = study or build_study(sampler, storer, function, showing, f"{public_seed}/ladder")
    public = CaseFile(drawn_from=sources, scored=scored, studied_from=studied_from, study=study)

    hidden_sources = fingerprints.digest(sources, seed)
    hidden = _still_good(_existing(case_file(folders.hidden, name)), hidden_sources, showing)
    if hidden is None:
        known = {key_of(tuple(case)) for case in plain.decode([*scored.arguments, *study.ladder.arguments])}
        hidden = storer.store(*sampler.scored(fingerprints.digest(seed, name), showing, known), scored=True)
    return BuiltExercise(spec, _sealed(public), _sealed(CaseFile(drawn_from=hidden_sources, scored=hidden)))


def _still_good(file: CaseFile | None, sources: str, showing: Sequence[Shows]) -> StoredCases | None:
    """Its cases, unless their sources have changed, or a known mistake would pass them all."""
    if file is None or file.drawn_from != sources:
        return None
    cases = [tuple(case) for case in plain.decode(file.scored.arguments)]
    return file.scored if all(any(map(shows, cases)) for shows in showing) else None


def sampler_for(folders: Folders, exercise: Exercise, reference: ModuleType) -> Sampler:
    name = exercise.name
    evaluator = Evaluator(exercise, function_named(reference, name))
    is_fair = getattr(run_file(folders.fair_cases), name, None) if folders.fair_cases.is_file() else None
    return Sampler(exercise, case_parameters(exercise, reference), evaluator, is_fair)


def _sealed(file: CaseFile) -> CaseFile:
    return replace(file, seal=fingerprints.digest(json.encode(replace(file, seal=""))))


def _existing(path: Path) -> CaseFile | None:
    with suppress(UsageError):
        file = read_stored(path, CaseFile)
        return file if file.seal == _sealed(file).seal else None
    return None
