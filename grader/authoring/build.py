"""`grader build`: stubs, stored cases and the manifest, from the reference and the declarations."""

import ast
import re
import secrets
import sys
from collections.abc import Iterable, Iterator, Mapping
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
from grader.model.assignment import (
    ExerciseSpec,
    Manifest,
    case_file,
    read_stored,
    test_files_in,
    version_number,
)
from grader.model.author_files import blaming
from grader.model.case_files import encode_case_file
from grader.model.course import BuildRecord, Folders
from grader.model.declarations import Declarations
from grader.model.formats import readable_json
from grader.model.names import names_in, split_name
from grader.model.notebook import HIDDEN_FILE
from grader.model.reference import builtins_for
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
    from grader.authoring.cases.exercise import build_exercises  # `release` needs no Hypothesis

    folders.public.mkdir(parents=True, exist_ok=True)
    with as_in_a_submission(folders.public):
        declarations = Declarations(folders.checks)
    for adapter in tensors.declared_in(declarations.settings.packages):
        with blaming(otherwise=str(folders.checks)):
            adapter.prepare()
    is_new = reseed or not folders.seed.is_file()
    seed = secrets.token_hex(16) if is_new else folders.seed.read_text("utf-8").strip()
    questions = _build_questions(folders, declarations, seed)
    built = build_exercises(folders, declarations, seed) if declarations.exercises else []
    manifest, stubs = _manifest_and_stubs(folders, declarations, [one.spec for one in built], questions)
    _require_declared(folders, manifest.packages, built)

    files = {path: encode_case_file(file) for one in built for path, file in one.files.items()}
    files |= questions.files if questions else {}
    old = _old_manifest(folders)
    digest = _version_digest(folders, manifest, [files[path] for path in _case_files(folders, manifest)])
    manifest = replace(manifest, version=_next_version(old.version if old else "", digest))
    files[folders.manifest] = readable_json(manifest)
    new_stubs, typed_into = _stubs_to_write(folders, stubs, old)
    files |= new_stubs
    changes: dict[Path, bytes | None] = {path: data for path, data in files.items() if _content(path) != data}
    changes |= dict.fromkeys(_left_over(folders, old, manifest) if old else ())
    build = Build(manifest, changes, typed_into, seed)
    if questions:
        return replace(
            build, failures=questions.failures, remarks=questions.remarks, slowest=questions.slowest
        )
    return build


def _manifest_and_stubs(
    folders: Folders,
    declarations: Declarations,
    specs: list[ExerciseSpec],
    questions: "BuiltQuestions | None",
) -> tuple[Manifest, dict[str, str]]:
    """The manifest, with no version yet, and the text of each stub by its path."""
    settings, names = declarations.settings, declarations.names
    specs = [*specs, *(questions.exercises if questions else ())]
    modules = module_stubs(folders, names)
    if questions and questions.spec.cells:
        specs.sort(key=lambda spec: (*questions.order, spec.name).index(spec.name))
        stub, given, stubs = questions.imports, "", questions.stubs | modules
    else:
        stub = script_stub(folders, names)
        given, stubs = given_code(stub, names), stub_texts(folders, stub, names)
    # Students' code runs after the given code, so that must run without the solutions.
    with as_in_a_submission(folders.public), blaming(otherwise=f"{folders.reference}, without its solutions"):
        builtins = builtins_for(folders.public, folders.hidden, names)
        exec(given, {"__name__": folders.name, "__builtins__": builtins})
    tests = test_files_in(folders.public)
    practice = tuple(path.name for path in tests if _is_practice(path))
    manifest = Manifest(
        name=folders.name,
        title=settings.title or folders.name,
        version="",
        packages=tuple(questions.packages if questions else settings.packages),
        data=tuple(questions.data if questions else settings.data),
        memory_mb=settings.memory_mb,
        visibility=settings.visibility,
        pinpoint=settings.pinpoint,
        tests=tuple(path.name for path in tests if path.name not in practice),
        exercises=without_cycles(specs),
        given=given,
        stub=stub,
        modules=modules,
        stub_digests={name: content_digest(name, text) for name, text in stubs.items()},
        plots=(folders.public / "plots.py").is_file(),
        practice=practice,
        conftest=bool(tests) and (folders.public / "conftest.py").is_file(),
        check_cells=True,
        notebook=questions.spec if questions else None,
    )
    return manifest, stubs


def _next_version(old: str, digest: str) -> str:
    """Such as "v3-9f2c1a". The number counts up whenever the digest changes."""
    return old if old.endswith(f"-{digest}") else f"v{version_number(old) + 1}-{digest}"


def _stubs_to_write(
    folders: Folders, stubs: Mapping[str, str], old: Manifest | None
) -> tuple[dict[Path, bytes], list[Path]]:
    """The stubs that are missing or out of date, and those that someone has typed into."""
    files, typed_into = {}, []
    for name, text in stubs.items():
        path = folders.public / name
        if (on_disk := digest_on_disk(path)) == content_digest(name, text):
            continue
        if on_disk is None or (old and on_disk == old.stub_digests.get(name)):
            files[path] = text.encode()
        else:
            typed_into.append(path)
    return files, typed_into


def _left_over(folders: Folders, old: Manifest, new: Manifest) -> Iterator[Path]:
    """The files of the old build that the new one has no use for, and that nobody has typed into."""
    needed = _case_files(folders, new)
    yield from (path for path in _case_files(folders, old) if path not in needed)
    for name, digest in sorted(old.stub_digests.items()):
        if name not in (*new.stub_digests, *new.data) and digest_on_disk(folders.public / name) == digest:
            yield folders.public / name
    if old.notebook and not new.notebook:
        yield folders.hidden / GUIDES_FILE


def _build_questions(folders: Folders, declarations: Declarations, seed: str) -> "BuiltQuestions | None":
    """Those that are asked at a place in a notebook, or of a script's variables."""
    _validate(folders, declarations)
    if not (folders.notebooks or declarations.variables or declarations.written):
        return None
    from grader.authoring.notebooks import build
    from grader.authoring.notebooks.questions import function_source
    from grader.authoring.notebooks.source import read_sources

    if not folders.notebooks:
        return build.build_script_questions(folders, declarations)
    sources = read_sources(folders)
    if functions := definitions_of(declarations.exercises):
        write_whole(folders.reference, function_source(sources, functions, folders.checks).encode())
    else:
        folders.reference.unlink(missing_ok=True)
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
    """The manifest, unless anything has changed since the build: one version must never name two releases.

    Even a reworded handout counts. What an earlier grader built is current for as long as its sources are.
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
    if not (declarations.names or folders.notebooks):
        raise UsageError(f"{folders.checks} declares no exercise.")
    for name in declarations.settings.data:
        path = folders.public / name
        if not path.is_file() or not path.resolve().is_relative_to(folders.public):
            raise UsageError(f"{folders.checks}: the data file {name} is not in {folders.public}.")
    if names_in("", declarations.names) and not (folders.reference.is_file() or folders.notebooks):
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
