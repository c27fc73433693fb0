"""`grader build`: stubs, stored cases and the manifest, from the reference and the declarations."""

import ast
import re
import secrets
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from grader.authoring.cases.calls import without_cycles
from grader.authoring.cases.evaluator import as_in_a_submission
from grader.authoring.stubs import (
    definitions_of,
    digest_on_disk,
    given_code,
    module_stubs,
    script_stub,
    stub_texts,
)
from grader.errors import UsageError
from grader.files import write_whole
from grader.model import fingerprints
from grader.model.assignment import Manifest, case_file, read_stored, test_files_in
from grader.model.author_files import blaming
from grader.model.case_files import encode_case_file
from grader.model.course import BuildRecord, Folders
from grader.model.declarations import Declarations
from grader.model.names import names_in, resolve, split_name
from grader.model.notebook import HIDDEN_FILE
from grader.model.reference import builtins_for, load_reference, names_needed, on_reference
from grader.model.release import content_digest
from grader.model.written import FILE_NAME as GUIDES_FILE
from grader.values import tensors

if TYPE_CHECKING:
    from grader.authoring.cases.exercise import BuiltExercise
    from grader.authoring.notebooks.build import BuiltQuestions


class Build(Struct, frozen=True):
    """All that a build would change."""

    manifest: Manifest
    changes: dict[Path, bytes | None]  # None removes the file
    typed_into: list[Path]  # stubs that hold someone's work, and are left as they are
    seed: str
    failures: list[str] = []  # a paragraph on each of a notebook's tests that the reference does not pass
    remarks: list[str] = []
    slowest: float = 0  # the seconds that the notebook's slowest statement took


def plan(folders: Folders, *, reseed: bool = False) -> Build:
    """Work out a build. It writes nothing, but for the script that a notebook's drawn cases are made from."""
    folders.public.mkdir(parents=True, exist_ok=True)
    with as_in_a_submission(folders.public):
        declarations = Declarations(folders.checks)
    settings = declarations.settings
    for adapter in tensors.declared_in(settings.packages):
        with blaming(otherwise=str(folders.checks)):
            adapter.prepare()
    names = [*declarations.exercises, *declarations.variables, *declarations.written]
    is_new = reseed or not folders.seed.is_file()
    seed = secrets.token_hex(16) if is_new else folders.seed.read_text("utf-8").strip()
    questions = _build_questions(folders, declarations, seed)
    built = _build_exercises(folders, declarations, seed) if declarations.exercises else []
    _require_declared(folders, questions.packages if questions else settings.packages, built)
    specs = [*(one.spec for one in built), *(questions.exercises if questions else ())]
    if questions and questions.spec.cells:
        specs.sort(key=lambda spec: (*questions.order, spec.name).index(spec.name))
        stub, given = questions.imports, ""
        stubs = questions.stubs | module_stubs(folders, names)
    else:
        stub = script_stub(folders, names)
        given = given_code(stub, names)
        stubs = stub_texts(folders, stub, names)
    with as_in_a_submission(folders.public), blaming(otherwise=f"{folders.reference}, without its solutions"):
        exec(
            given,
            {"__name__": folders.name, "__builtins__": builtins_for(folders.public, folders.hidden, names)},
        )

    files = {path: encode_case_file(file) for one in built for path, file in one.files.items()}
    files |= questions.files if questions else {}
    old, tests = _old_manifest(folders), test_files_in(folders.public)
    manifest = Manifest(
        name=folders.name,
        title=settings.title or folders.name,
        version="",
        packages=tuple(questions.packages) if questions else settings.packages,
        data=tuple(questions.data) if questions else settings.data,
        memory_mb=settings.memory_mb,
        visibility=settings.visibility,
        pinpoint=settings.pinpoint,
        tests=tuple(path.name for path in tests if not _is_practice(path)),
        exercises=without_cycles(specs),
        given=given,
        stub=stub,
        modules=module_stubs(folders, names),
        stub_digests={name: content_digest(name, text) for name, text in stubs.items()},
        plots=(folders.public / "plots.py").is_file(),
        practice=tuple(path.name for path in tests if _is_practice(path)),
        conftest=bool(tests) and (folders.public / "conftest.py").is_file(),
        check_cells=True,
        notebook=questions.spec if questions else None,
    )
    digest = _version_digest(folders, manifest, [files[path] for path in _case_files(folders, manifest)])
    earlier = re.fullmatch(r"v(\d+)-(\w+)", old.version) if old else None
    manifest = replace(
        manifest, version=f"v{int(earlier[1]) + (earlier[2] != digest) if earlier else 1}-{digest}"
    )
    files[folders.manifest] = msgspec.json.format(_json(manifest)) + b"\n"

    typed_into = []
    for name, text in stubs.items():
        on_disk = digest_on_disk(folders.public / name)
        if on_disk != manifest.stub_digests[name]:
            if on_disk is None or (old and on_disk == old.stub_digests.get(name)):
                files[folders.public / name] = text.encode()
            else:
                typed_into.append(folders.public / name)
    changes: dict[Path, bytes | None] = {path: data for path, data in files.items() if _content(path) != data}
    changes |= {path: None for path in (_case_files(folders, old) if old else ()) if path not in files}
    for name in sorted(old.stub_digests.keys() - stubs.keys()) if old else ():
        if (
            old
            and digest_on_disk(folders.public / name) == old.stub_digests[name]
            and name not in settings.data
        ):
            changes[folders.public / name] = None
    if not questions:
        changes |= {path: None for path in [folders.hidden / GUIDES_FILE] if old and old.notebook}
        return Build(manifest, changes, typed_into, seed)
    return Build(
        manifest, changes, typed_into, seed, questions.failures, questions.remarks, questions.slowest
    )


def _build_questions(folders: Folders, declarations: Declarations, seed: str) -> "BuiltQuestions | None":
    """Those that are asked at a place in a notebook, or of a script's variables."""
    if not (folders.notebooks or declarations.variables or declarations.written):
        _validate(folders, declarations)
        return None
    from grader.authoring.notebooks import build
    from grader.authoring.notebooks.questions import function_source
    from grader.authoring.notebooks.source import read_sources

    if not folders.notebooks:
        _validate(folders, declarations)
        return build.build_script_questions(folders, declarations)
    sources = read_sources(folders)
    if functions := definitions_of(declarations.exercises):
        write_whole(folders.reference, function_source(sources, functions, folders.checks).encode())
    else:
        folders.reference.unlink(missing_ok=True)
    _validate(folders, declarations)
    return build.build_questions(folders, sources, declarations, seed)


def apply(folders: Folders, build: Build) -> None:
    # Without the record, a build that is cut short reads as not built.
    folders.record.unlink(missing_ok=True)
    write_whole(folders.seed, f"{build.seed}\n".encode())
    for path, data in build.changes.items():
        if data is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, data)
    write_whole(folders.record, _json(BuildRecord(sources=folders.fingerprint(build.manifest))))


def current_manifest(folders: Folders) -> Manifest:
    """The manifest, unless anything has changed since the build, so that one version never names two
    releases.

    Even a reworded handout counts. A build by an earlier release of the grader is current while its sources
    are.
    """
    manifest = folders.require_built()
    names = [spec.name for spec in manifest.exercises]
    if manifest.notebook and manifest.notebook.cells:
        digests = manifest.stub_digests  # the whole of the notebook is among the sources
    else:
        stubs = stub_texts(folders, script_stub(folders, names), names, check_cells=manifest.check_cells)
        digests = {name: content_digest(name, text) for name, text in stubs.items()}
    stored = msgspec.json.decode(folders.manifest.read_bytes()) | {"version": ""}
    digest = _version_digest(folders, stored, map(_content, _case_files(folders, manifest)))
    if not manifest.version.endswith(digest) or manifest.stub_digests != digests:
        raise UsageError(
            f"The build of {folders.name} is stale: it has changed since. Run `grader build {folders.name}`."
        )
    return manifest


def _validate(folders: Folders, declarations: Declarations) -> None:
    if not (declarations.exercises or declarations.variables or declarations.written or folders.notebooks):
        raise UsageError(f"{folders.checks} declares no exercise.")
    for name in declarations.settings.data:
        path = folders.public / name
        if not path.is_file() or not path.resolve().is_relative_to(folders.public):
            raise UsageError(f"{folders.checks}: the data file {name} is not in {folders.public}.")
    if (
        names_in("", [*declarations.exercises, *declarations.variables, *declarations.written])
        and not folders.reference.is_file()
        and not folders.notebooks
    ):
        raise UsageError(f"The assignment has no {folders.reference}.")
    roots = {split_name(name).module.partition(".")[0] for name in declarations.exercises}
    taken = {*sys.stdlib_module_names, "numpy", "grader", "checks", "plots", *declarations.settings.packages}
    if clash := roots & taken:
        raise UsageError(f"{folders.checks}: {min(clash)} is already a module's name. Give yours another.")
    has_tests = test_files_in(folders.public) or test_files_in(folders.hidden)
    for name, exercise in declarations.exercises.items():
        if not (exercise.weight or has_tests):
            raise UsageError(
                f"{folders.checks}, line {exercise.line}: with weight=0, {name} needs tests, "
                "and there are none."
            )


def _require_declared(folders: Folders, packages: Iterable[str], built: Iterable["BuiltExercise"]) -> None:
    """An undeclared tensor library would be imported on each student's clock."""
    stored = [file.scored for one in built for file in one.files.values()]
    held = tensors.held_in(*(wire.forms for one in stored for wire in (one.arguments, one.expected)))
    if missing := {*held} - {*tensors.declared_in(packages)}:
        library = min(map(tensors.library_of, missing))
        raise UsageError(
            f'{folders.checks}: the cases need {library}. Say assignment(packages=["{library}"]).'
        )


def _build_exercises(folders: Folders, declarations: Declarations, seed: str) -> list["BuiltExercise"]:
    from grader.authoring.cases.exercise import build_exercise  # `release` needs no Hypothesis

    data = fingerprints.of_files(folders.public / name for name in declarations.settings.data)
    built, followed = [], list(declarations.exercises) if declarations.settings.follow_through else []
    with as_in_a_submission(folders.public):
        reference = load_reference(folders.public, folders.hidden, names_needed(declarations.exercises))
        mistakes = Declarations(folders.mistakes).mistakes if folders.mistakes.is_file() else []
        mistakes = [
            replace(one, exercises=tuple(resolve(name, declarations.exercises) for name in one.exercises))
            for one in mistakes
        ]
        if unknown := {name for one in mistakes for name in one.exercises} - set(declarations.exercises):
            raise UsageError(f"{folders.mistakes}: there is no exercise named {min(unknown)}.")
        # A fault in the solution markers is reported before the cases, which can take minutes, are drawn.
        script_stub(folders, [name for name in declarations.exercises if hasattr(reference, name)])
        exercises = on_reference(declarations.exercises, reference)
        for name, exercise in exercises.items():
            own = [mistake for mistake in mistakes if name in mistake.exercises]
            with blaming(
                folders.public, folders.hidden, otherwise=f"{folders.checks}, line {exercise.line} ({name})"
            ):
                built.append(
                    build_exercise(
                        folders,
                        exercise,
                        reference,
                        own,
                        data,
                        seed,
                        pinpoint=declarations.settings.pinpoint,
                        exercises=followed,
                        declared=exercises,
                    )
                )
    return built


def _is_practice(path: Path) -> bool:
    """Whether a test file is marked as practice as a whole. `check` and `grade` then need not import it."""
    with blaming(path.parent, otherwise=str(path)):
        statements = ast.parse(path.read_bytes(), str(path)).body
    return any(
        re.match(r"pytestmark = .*\bmark\.practice\b", ast.unparse(statement)) for statement in statements
    )


def _case_files(folders: Folders, manifest: Manifest) -> list[Path]:
    names = [spec.name for spec in manifest.exercises if spec.has_cases]
    cases = [case_file(side, name) for side in (folders.public, folders.hidden) for name in names]
    return cases + [folders.hidden / HIDDEN_FILE] * bool(manifest.notebook)


def _version_digest(
    folders: Folders, manifest: Manifest | dict[str, Any], case_files: Iterable[bytes]
) -> str:
    """The end of a version, which tells two builds apart. It is stored, so how it is made must not change."""
    sides = (folders.public, folders.hidden)
    tests = [path for side in sides for path in (*test_files_in(side), *side.glob("conftest.py"))]
    code = (*sorted([*tests, folders.hidden / "judges.py"]), folders.checks, folders.public / "plots.py")
    return fingerprints.digest(_json(manifest), *case_files, *map(fingerprints.of_code, code))[:6]


def _old_manifest(folders: Folders) -> Manifest | None:
    with suppress(UsageError):
        return read_stored(folders.manifest, Manifest)
    return None


def _content(path: Path) -> bytes:
    return path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""


def _json(stored: object) -> bytes:
    return msgspec.json.encode(stored) + b"\n"
