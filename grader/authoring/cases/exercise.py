"""Builds each exercise's public and hidden case files, and keeps whatever its sources have not changed."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from msgspec import Struct, msgpack
from msgspec.structs import replace

from grader.authoring.cases.calls import exercises_called, exercises_named
from grader.authoring.cases.diagnostic_cases import MistakeTest, build_diagnostics, with_declared_values
from grader.authoring.cases.evaluator import Case, as_in_a_submission
from grader.authoring.cases.expected import Expectations
from grader.authoring.cases.sampler import Sampler
from grader.authoring.cases.scored_cases import choose_scored
from grader.authoring.cases.specs import cost_of, function_named, names_used, spec_of
from grader.authoring.cases.structure import build_structure
from grader.authoring.stubs import script_stub
from grader.errors import UsageError
from grader.execution.calls import caller
from grader.execution.public_cases import PublicCases
from grader.grading.cases import Cases, parts_of
from grader.model import fingerprints
from grader.model.assignment import ExerciseSpec, case_file
from grader.model.author_files import blaming
from grader.model.case_files import FORMAT, CaseFile, StoredCases, Structure, read_case_file
from grader.model.course import Folders
from grader.model.declarations import Declarations, Exercise, Mistake, Settings
from grader.model.names import identifier_of, resolve
from grader.model.reference import load_reference, names_needed, on_reference, read_package
from grader.pinpoint.search import intermediates_of
from grader.pinpoint.sources import LiveSources
from grader.questions.pinpoint import search_request
from grader.values.outline import outline_of
from grader.values.tree import from_wire


class BuiltExercise(Struct, frozen=True):
    spec: ExerciseSpec
    files: dict[Path, CaseFile] = {}


def build_exercises(folders: Folders, declarations: Declarations, seed: str) -> list[BuiltExercise]:
    """`seed` is the course's secret, from which the hidden cases are drawn."""
    built = []
    with as_in_a_submission(folders.public):
        reference = load_reference(folders.public, folders.hidden, names_needed(declarations.exercises))
        exercises = on_reference(declarations.exercises, reference)
        sources = _Sources(
            folders, declarations.settings, reference, exercises, _read_mistakes(folders, exercises), seed
        )
        # A fault in the solution markers is reported before the cases, which can take minutes, are drawn.
        script_stub(folders, [name for name in exercises if hasattr(reference, name)])
        for name, exercise in exercises.items():
            place = f"{folders.checks}, line {exercise.line} ({name})"
            with blaming(folders.public, folders.hidden, otherwise=place):
                if exercise.weight:
                    built.append(_CaseFileBuilder(sources, exercise).build())
                else:
                    calls = exercises_named(names_used(folders, exercise), reference, sources.followed)
                    built.append(BuiltExercise(replace(spec_of(exercise, reference, [], ()), calls=calls)))
    return built


class _Sources(Struct, frozen=True):
    """All that the author wrote, loaded."""

    folders: Folders
    settings: Settings
    reference: ModuleType
    exercises: Mapping[str, Exercise]
    mistakes: Sequence[Mistake]
    seed: str

    @property
    def followed(self) -> Collection[str]:
        """The exercises that another may build on."""
        return self.exercises if self.settings.follow_through else ()

    def fingerprint(self, exercise: Exercise) -> str:
        """Of all that an exercise's cases and answers depend on."""
        folders, name = self.folders, exercise.name
        costs = [exercise.gradient.of] if exercise.gradient else []
        # A gradient check calls the cost as the cost's own exercise does.
        called = [one for one in map(self.exercises.get, costs) if one and one.call and one is not exercise]
        definitions = [name, *exercise.uses.values(), *costs]
        helpers = folders.helper_packages(read_package(folders.hidden, names_needed(self.exercises)))
        return fingerprints.digest(
            folders.reference_fingerprint(definitions, read_package(folders.hidden, [name])),
            *(fingerprints.of_code(folders.checks, line=one.line) for one in (exercise, *called)),
            fingerprints.of_code(folders.fair_cases, names=[identifier_of(name)]),
            fingerprints.of_files(folders.public / path for path in self.settings.data),
            *map(fingerprints.of_code, helpers),
        )


class _CaseFileBuilder:
    """Builds one exercise that has cases."""

    def __init__(self, sources: _Sources, exercise: Exercise) -> None:
        self._sources, self._exercise, reference = sources, exercise, sources.reference
        self._sampler = sampler = Sampler(sources.folders, exercise, reference)
        self._function = function_named(reference, exercise.name)
        self._drawn_from = sources.fingerprint(exercise)
        cost = cost_of(exercise, sources.exercises, reference)
        answers = list(map(sampler.reference.answer, sampler.survey))
        calls = exercises_called(sampler.reference, sampler.survey, reference, sources.followed)
        self._spec = replace(spec_of(exercise, reference, answers, sampler.names, cost), calls=calls)
        self._parts = self._spec.returns
        if not (exercise.returns or exercise.terms or exercise.gradient):
            self._spec = replace(self._spec, returns=())  # until it is known that no rare case gives None
        self._expectations = Expectations(
            exercise, self._spec, sampler.reference, cost.function if cost else None
        )
        own = (mistake for mistake in sources.mistakes if exercise.name in mistake.exercises)
        self._mistakes = [MistakeTest(sampler, mistake) for mistake in own]

    def build(self) -> BuiltExercise:
        folders, name = self._sources.folders, self._exercise.name
        public_path, hidden_path = case_file(folders.public, name), case_file(folders.hidden, name)
        old = _existing(public_path)
        mistakes = fingerprints.of_code(folders.mistakes) if self._mistakes else ""
        diagnosed_from = fingerprints.digest(self._drawn_from, mistakes)
        diagnosed = old if old and old.diagnosed_from == diagnosed_from else None

        scored = self._public_cases(old)
        diagnostics = (diagnosed.diagnostics if diagnosed else None) or build_diagnostics(
            self._sampler, self._expectations, self._function, self._mistakes
        )
        hidden = self._hidden_file(_existing(hidden_path), [scored, diagnostics.cases])
        every_set = (scored, hidden.scored, diagnostics.cases, diagnostics.advice_cases)
        if all(parts_of(node, self._parts) for one in every_set for node in outline_of(one.expected).nodes):
            self._spec = replace(self._spec, returns=self._parts)
        kept = diagnosed.structure if diagnosed and diagnosed.scored == scored else None
        public = CaseFile(
            drawn_from=self._drawn_from,
            scored=scored,
            diagnosed_from=diagnosed_from,
            diagnostics=diagnostics,
            structure=kept or self._structure(diagnostics.cases, scored),
        )
        return BuiltExercise(self._spec, {public_path: _sealed(public), hidden_path: _sealed(hidden)})

    def _public_cases(self, old: CaseFile | None) -> StoredCases:
        """The old ones, unless their sources have changed, or a known mistake would pass them all."""
        stored = old.scored if old and old.drawn_from == self._drawn_from else None
        cases = _cases_in(stored) if stored and self._mistakes else []
        if stored is None or not all(any(map(shows, cases)) for shows in self._mistakes):
            chosen = choose_scored(self._sampler, self._sampler.public, self._mistakes)
            stored = self._expectations.store(*chosen, scored=True)
        if not self._sources.settings.pinpoint:
            return replace(stored, streams=None)
        return replace(stored, streams=self._streams(stored)) if stored.streams is None else stored

    def _hidden_file(self, old: CaseFile | None, public: Sequence[StoredCases]) -> CaseFile:
        seed = self._sources.seed
        drawn_from = fingerprints.digest(self._drawn_from, seed)
        if old and old.drawn_from == drawn_from:
            return old
        draws = self._sampler.draws(fingerprints.digest(seed, self._exercise.name))
        known = {case for stored in public for case in _cases_in(stored)}
        chosen = choose_scored(self._sampler, draws, self._mistakes, known)
        return CaseFile(drawn_from=drawn_from, scored=self._expectations.store(*chosen, scored=True))

    def _streams(self, public: StoredCases) -> dict[int, list[bytes]]:
        exercise, folders = self._exercise, self._sources.folders
        cases = PublicCases(
            search_request(self._spec, Cases(public, self._spec.returns)),
            lambda target: caller(target, exercise.call, seeded=exercise.seeded),
        )
        return intermediates_of(self._function, LiveSources(folders.hidden, folders.public), cases)

    def _structure(self, diagnostic: StoredCases, public: StoredCases) -> Structure:
        cases = [*_cases_in(diagnostic), *_cases_in(public)]
        structure = build_structure(self._function, self._sampler, self._spec, cases)
        if not self._sources.settings.pinpoint:
            structure = replace(structure, steps=[])
        return with_declared_values(
            structure, self._sampler, self._mistakes, Cases(public, self._spec.returns)
        )


def _read_mistakes(folders: Folders, exercises: Collection[str]) -> list[Mistake]:
    """The known mistakes, each with the whole names of its exercises."""
    mistakes = [
        replace(one, exercises=tuple(resolve(name, exercises) for name in one.exercises))
        for one in Declarations(folders.mistakes).mistakes
    ]
    if unknown := {name for one in mistakes for name in one.exercises} - set(exercises):
        raise UsageError(f"{folders.mistakes}: there is no exercise named {min(unknown)}.")
    return mistakes


def _cases_in(stored: StoredCases) -> list[Case]:
    return list(map(Case, from_wire(stored.arguments)))


def _sealed(file: CaseFile) -> CaseFile:
    """The file with a digest of its content, by which an edit is noticed."""
    return replace(file, seal=fingerprints.digest(msgpack.encode(replace(file, seal=""))))


def _existing(path: Path) -> CaseFile | None:
    """Cases of an earlier format were chosen by earlier rules, so they are drawn again."""
    with suppress(UsageError):
        file = read_case_file(path)
        return file if file.numgrader_format == FORMAT and file.seal == _sealed(file).seal else None
    return None
