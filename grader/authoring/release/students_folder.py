"""`grader release`: the students' folder, with the grader inside."""

from pathlib import Path

from grader.authoring.building import plan
from grader.authoring.release import bundle
from grader.authoring.release.contents import check_files, handout_files
from grader.authoring.release.record import Record, Release, digests
from grader.authoring.release.replacing import apply, compare
from grader.authoring.release.setup_cell import setup_cell
from grader.authoring.release.workflows import student_workflows
from grader.authoring.stub_files import stub_texts
from grader.authoring.verify.leaks import find_leaks
from grader.errors import UsageError
from grader.model.assignment import Manifest
from grader.model.course import Folders

_IGNORED = ".venv/\n__pycache__/\n.ipynb_checkpoints/\n.pytest_cache/\n.hypothesis/\n*.bak\n"
_IGNORED += "report.html\njunit.xml\nresult.json\nrelease-body.md\n"  # what `check` can write


def require_current(folders: Folders) -> Manifest:
    """Even a reworded handout needs a build, so that one version never names two releases."""
    manifest = folders.require_built()
    if plan(folders).manifest != manifest:
        raise UsageError(
            f"The build of {folders.name} is stale: it has changed since. Run `grader build {folders.name}`."
        )
    return manifest


def make_release(folders: Folders) -> Release:
    manifest = require_current(folders)
    checks = check_files(folders.public, manifest)
    wheel_name, wheel = bundle.wheel()
    wheel_path = f"vendor/{wheel_name}"
    names = [spec.name for spec in manifest.exercises]
    stubs = stub_texts(folders, manifest.stub, names, setup_cell(manifest, checks))
    starters = {name: text.encode() for name, text in stubs.items()} | {".gitignore": _IGNORED.encode()}
    needed = "\n".join([f"./{wheel_path}", *bundle.requirements(manifest), ""])
    files = handout_files(folders.public, manifest) | checks | starters | student_workflows(manifest)
    if leaks := find_leaks(folders.public.parents[1], files):
        raise UsageError("\n".join(["Nothing was released, because it would give a solution away:", *leaks]))
    files |= {"requirements.txt": needed.encode(), wheel_path: wheel}
    record = Record(
        name=manifest.name, version=manifest.version, files=digests(files), starters=tuple(starters)
    )
    return Release(record, files)


def write_release(folders: Folders, release: Release, out: Path) -> None:
    """Into a new folder, or over an earlier release that nobody has worked in."""
    place = out.resolve()
    if any(place.is_relative_to(side.parent) for side in (folders.public, folders.hidden)):
        raise UsageError(f"{out} is among the course's sources. Name another folder with --out.")
    if folders.hidden.is_relative_to(place):
        raise UsageError(f"{out} holds the course's solutions. Name another folder with --out.")
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. Name a folder with --out.")
    changes = compare(out, release, restore_starters=True)
    if theirs := [*(path for path in changes.kept if path != ".gitignore"), *changes.edited]:
        raise UsageError(
            f"{out / theirs[0]} holds someone's work, which a release neither replaces nor hands out. "
            "Move it away, or name another folder with --out."
        )
    apply(out, release, changes)
