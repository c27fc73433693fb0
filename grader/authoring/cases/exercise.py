"""Builds one exercise's public and hidden case files, and keeps whatever its sources have not changed."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from msgspec import Struct, msgpack
from msgspec.structs import replace

from grader.authoring.cases.calls import exercises_called, exercises_named
from grader.authoring.cases.diagnostic_cases import MistakeTest, build_diagnostics, with_declared_values
from grader.authoring.cases.evaluator import Case
from grader.authoring.cases.expected import Expectations
from grader.authoring.cases.sampler import Sampler
from grader.authoring.cases.scored_cases import choose_scored
from grader.authoring.cases.specs import cost_of, function_named, names_used, spec_of
from grader.authoring.cases.structure import build_structure
from grader.errors import UsageError
from grader.execution.calls import caller
from grader.execution.public_cases import PublicCases
from grader.grading.cases import Cases, parts_of
from grader.model import fingerprints
from grader.model.assignment import ExerciseSpec, case_file
from grader.model.case_files import FORMAT, CaseFile, StoredCases, read_case_file
from grader.model.course import Folders
from grader.model.declarations import Exercise, Mistake
from grader.model.names import identifier_of
from grader.model.reference import read_package
from grader.pinpoint.search import intermediates_of
from grader.pinpoint.sources import LiveSources
from grader.questions.pinpoint import search_request
from grader.values.outline import outline_of
from grader.values.tree import from_wire


class BuiltExercise(Struct, frozen=True):
    spec: ExerciseSpec
    files: dict[Path, CaseFile] = {}


def build_exercise(
    folders: Folders,
    exercise: Exercise,
    reference: ModuleType,
    mistakes: Sequence[Mistake],
    data: str,
    seed: str,
    *,
    pinpoint: bool,
    exercises: Collection[str],
    declared: Mapping[str, Exercise],
) -> BuiltExercise:
    """`data` is a fingerprint of the data files, and `seed` the course's secret.

    `exercises` are those that it may build on, and `declared` are all of them.
    """
    name = exercise.name
    if not exercise.weight:
        calls = exercises_named(names_used(folders, exercise), reference, exercises)
        return BuiltExercise(replace(spec_of(exercise, reference, [], ()), calls=calls))
    sampler = Sampler(folders, exercise, reference)
    cost = cost_of(exercise, declared, reference)
    spec = spec_of(
        exercise,
        reference,
        list(map(sampler.reference.answer, sampler.survey)),
        sampler.names,
        cost,
    )
    spec = replace(spec, calls=exercises_called(sampler.reference, sampler.survey, reference, exercises))
    parts = spec.returns
    if not (exercise.returns or exercise.terms or exercise.gradient):
        spec = replace(spec, returns=())  # until it is known that no rare case gives None, say
    expectations = Expectations(exercise, spec, sampler.reference, cost.function if cost else None)
    tests = [MistakeTest(sampler, mistake) for mistake in mistakes]
    sources = fingerprints.digest(
        folders.reference_fingerprint(
            [name, *exercise.uses.values(), *([exercise.gradient.of] if exercise.gradient else [])],
            read_package(folders.hidden, [name]),
        ),
        fingerprints.of_code(folders.checks, line=exercise.line),
        *(fingerprints.of_code(folders.checks, line=one.line) for one in _called_cost(exercise, declared)),
        fingerprints.of_code(folders.fair_cases, names=[identifier_of(name)]),
        data,
    )
    public_path, hidden_path = case_file(folders.public, name), case_file(folders.hidden, name)

    old = _existing(public_path)
    public = _still_good(old, sources, tests) or expectations.store(
        *choose_scored(sampler, sampler.public, tests), scored=True
    )
    if not pinpoint:
        public = replace(public, streams=None)
    elif public.streams is None:
        public = replace(public, streams=_intermediates(folders, exercise, spec, reference, public))
    diagnosed_from = fingerprints.digest(sources, fingerprints.of_code(folders.mistakes) if mistakes else "")
    diagnostics = (
        old.diagnostics if old and old.diagnosed_from == diagnosed_from else None
    ) or build_diagnostics(sampler, expectations, function_named(reference, name), tests)

    hidden_sources = fingerprints.digest(sources, seed)
    hidden = _still_good(_existing(hidden_path), hidden_sources)
    if hidden is None:
        known = {*_cases_in(public), *_cases_in(diagnostics.cases)}
        hidden = expectations.store(
            *choose_scored(sampler, sampler.draws(fingerprints.digest(seed, name)), tests, known), scored=True
        )
    every_set = (public, hidden, diagnostics.cases, diagnostics.advice_cases)
    if all(parts_of(answer, parts) for stored in every_set for answer in outline_of(stored.expected).nodes):
        spec = replace(spec, returns=parts)
    is_unchanged = old and (old.scored, old.diagnostics) == (public, diagnostics)
    structure = old.structure if old and is_unchanged and old.diagnosed_from == diagnosed_from else None
    if structure is None:
        cases = [*_cases_in(diagnostics.cases), *_cases_in(public)]
        structure = build_structure(function_named(reference, name), sampler, spec, cases)
        structure = with_declared_values(structure, sampler, tests, Cases(public, spec.returns))
    if not pinpoint:
        structure = replace(structure, steps=[])
    files = {
        public_path: CaseFile(
            drawn_from=sources,
            scored=public,
            diagnosed_from=diagnosed_from,
            diagnostics=diagnostics,
            structure=structure,
        ),
        hidden_path: CaseFile(drawn_from=hidden_sources, scored=hidden),
    }
    return BuiltExercise(spec, {path: _sealed(file) for path, file in files.items()})


def _intermediates(
    folders: Folders, exercise: Exercise, spec: ExerciseSpec, reference: ModuleType, public: StoredCases
) -> dict[int, list[bytes]]:
    cases = PublicCases(
        search_request(spec, Cases(public, spec.returns)),
        lambda target: caller(target, exercise.call, seeded=exercise.seeded),
    )
    sources = LiveSources(folders.hidden, folders.public)
    return intermediates_of(function_named(reference, exercise.name), sources, cases)


def _called_cost(exercise: Exercise, exercises: Mapping[str, Exercise]) -> list[Exercise]:
    """The other exercise, if any, whose `call` gives the cost for this one's gradient check."""
    other = exercises.get(exercise.gradient.of) if exercise.gradient else None
    return [other] if other and other.call and other is not exercise else []


def _cases_in(stored: StoredCases) -> list[Case]:
    return list(map(Case, from_wire(stored.arguments)))


def _still_good(
    file: CaseFile | None, sources: str, mistakes: Sequence[MistakeTest] = ()
) -> StoredCases | None:
    """Its cases, unless their sources have changed, or a known mistake would pass them all."""
    if file is None or file.drawn_from != sources:
        return None
    cases = _cases_in(file.scored) if mistakes else []
    return file.scored if all(any(map(shows, cases)) for shows in mistakes) else None


def _sealed(file: CaseFile) -> CaseFile:
    return replace(file, seal=fingerprints.digest(msgpack.encode(replace(file, seal=""))))


def _existing(path: Path) -> CaseFile | None:
    """Cases of an earlier format were chosen by earlier rules, so they are drawn again."""
    with suppress(UsageError):
        file = read_case_file(path)
        return file if file.numgrader_format == FORMAT and file.seal == _sealed(file).seal else None
    return None
