"""`grader build`: stubs, stored cases and the manifest, from the reference and the declarations."""

import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from grader.authoring.cases.evaluating import as_in_a_submission
from grader.authoring.cases.exercise_files import BuiltExercise, build_exercise
from grader.authoring.mistakes import read_mistakes
from grader.authoring.stubs import digest_on_disk, given_code, stub_of, stub_texts
from grader.errors import UsageError
from grader.files import write_whole
from grader.grading.declared.declaring import Declarations
from grader.model import fingerprints
from grader.model.assignment import Manifest, case_file, read_stored
from grader.model.author_files import blaming, run_file
from grader.model.course import BuildRecord, Folders
from grader.model.release import content_digest


class Build(Struct, frozen=True):
    manifest: Manifest
    changes: dict[Path, bytes | None]  # None removes the file
    typed_into: list[Path]  # stubs that hold someone's work, and are left as they are
    seed: str


def plan(folders: Folders, *, reseed: bool = False) -> Build:
    """Work out all that a build would change, and write nothing."""
    declarations = Declarations(folders.checks)
    settings, names = declarations.settings, list(declarations.exercises)
    if not names:
        raise UsageError(f"{folders.checks} declares no exercise.")
    for name in settings.data:
        if not (folders.public / name).is_file() or not (folders.public / name).resolve().is_relative_to(
            folders.public
        ):
            raise UsageError(f"{folders.checks}: the data file {name} is not in {folders.public}.")
    is_new = reseed or not folders.seed.is_file()
    seed = secrets.token_hex(16) if is_new else folders.seed.read_text("utf-8").strip()
    built = _build_exercises(folders, declarations, seed)
    stub = stub_of(folders.reference, names)
    given = given_code(stub, names)
    with as_in_a_submission(folders.public), blaming(otherwise=f"{folders.reference}, without its solutions"):
        exec(given, {"__name__": folders.name})

    files = {case_file(folders.public, one.spec.name): _json(one.public) for one in built}
    files |= {case_file(folders.hidden, one.spec.name): _json(one.hidden) for one in built}
    stubs = stub_texts(folders, stub, names)
    old = _old_manifest(folders)
    manifest = Manifest(
        name=folders.name,
        title=settings.title or folders.name,
        version="",
        packages=settings.packages,
        data=settings.data,
        memory_mb=settings.memory_mb,
        visibility=settings.visibility,
        tests=tuple(sorted(path.name for path in folders.public.glob("test_*.py"))),
        exercises=tuple(one.spec for one in built),
        given=given,
        stub=stub,
        stub_digests={name: content_digest(name, text) for name, text in stubs.items()},
        plots=(folders.public / "plots.py").is_file(),
    )
    manifest = replace(manifest, version=_version(folders, manifest, files, old))
    files[folders.manifest] = msgspec.json.format(_json(manifest)) + b"\n"
    typed_into = []
    for name, text in stubs.items():
        on_disk = digest_on_disk(folders.public / name)
        if on_disk != manifest.stub_digests[name]:
            if on_disk is None or (old and on_disk == old.stub_digests.get(name)):
                files[folders.public / name] = text.encode()
            else:
                typed_into.append(folders.public / name)
    changes: dict[Path, bytes | None] = {path: data for path, data in files.items() if _differs(path, data)}
    for spec in old.exercises if old else ():
        if spec.name not in names:
            changes |= {case_file(folder, spec.name): None for folder in (folders.public, folders.hidden)}
    return Build(manifest, changes, typed_into, seed)


def apply(folders: Folders, build: Build) -> None:
    # Without the record, a build that is cut short reads as not built.
    folders.record.unlink(missing_ok=True)
    write_whole(folders.seed, f"{build.seed}\n".encode())
    for path, data in build.changes.items():
        if data is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(exist_ok=True)
            write_whole(path, data)
    write_whole(folders.record, _json(BuildRecord(sources=folders.fingerprint(build.manifest))))


def _build_exercises(folders: Folders, declarations: Declarations, seed: str) -> list[BuiltExercise]:
    data = fingerprints.of_files(folders.public / name for name in declarations.settings.data)
    built = []
    with as_in_a_submission(folders.public):
        reference = run_file(folders.reference)
        mistakes = read_mistakes(folders.mistakes)
        if unknown := {name for one in mistakes for name in one.exercises} - set(declarations.exercises):
            raise UsageError(f"{folders.mistakes}: there is no exercise named {min(unknown)}.")
        for name, exercise in declarations.exercises.items():
            own = [mistake for mistake in mistakes if name in mistake.exercises]
            with blaming(
                folders.public, folders.hidden, otherwise=f"{folders.checks}, line {exercise.line} ({name})"
            ):
                built.append(build_exercise(folders, exercise, reference, own, data, seed))
    return built


def _version(
    folders: Folders, manifest: Manifest, case_files: Mapping[Path, bytes], old: Manifest | None
) -> str:
    """A count that people can compare, and a digest that tells two courses' variants apart."""
    code = [
        *folders.public.glob("test_*.py"),
        *folders.hidden.glob("test_*.py"),
        folders.hidden / "judges.py",
    ]
    sources = [
        fingerprints.of_code(path) for path in (*sorted(code), folders.checks, folders.public / "plots.py")
    ]
    digest = fingerprints.digest(_json(manifest), *case_files.values(), *sources)[:6]
    earlier = re.fullmatch(r"v(\d+)-(\w+)", old.version) if old else None
    return f"v{int(earlier[1]) + (earlier[2] != digest) if earlier else 1}-{digest}"


def _old_manifest(folders: Folders) -> Manifest | None:
    with suppress(UsageError):
        return read_stored(folders.manifest, Manifest)
    return None


def _differs(path: Path, data: bytes) -> bool:
    return not path.is_file() or path.read_bytes().replace(b"\r\n", b"\n") != data


def _json(stored: Struct) -> bytes:
    return msgspec.json.encode(stored) + b"\n"
