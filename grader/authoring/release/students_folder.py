"""`grader release`: the students' folder, with the grader inside."""

import ast
import base64
import lzma
import pickle
import re
from collections.abc import Mapping
from pathlib import Path

from grader.authoring.building import plan
from grader.authoring.release.contents import check_files, handout_files, imported_modules
from grader.authoring.release.services import student_workflows
from grader.authoring.release.update import Release, apply, compare
from grader.authoring.release.wheel import dependencies, requirements, wheel
from grader.authoring.stubs import stub_texts
from grader.authoring.verify.leaks import find_leaks
from grader.errors import UsageError
from grader.files import package_files
from grader.model.assignment import Manifest
from grader.model.course import Folders
from grader.model.release import SETUP_END, SETUP_TITLE, ReleaseRecord, file_digest
from grader.notebook.bootstrap import BLOB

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
    wheel_name, content = wheel()
    wheel_path = f"vendor/{wheel_name}"
    names = [spec.name for spec in manifest.exercises]
    stubs = stub_texts(folders, manifest.stub, names, setup_cell(manifest, checks))
    starters = {name: text.encode() for name, text in stubs.items()} | {".gitignore": _IGNORED.encode()}
    needed = "\n".join([f"./{wheel_path}", *requirements(manifest), ""])
    files = handout_files(folders.public, manifest) | checks | starters | student_workflows(manifest)
    if leaks := find_leaks(folders.public.parents[1], files):
        raise UsageError("\n".join(["Nothing was released, because it would give a solution away:", *leaks]))
    files |= {"requirements.txt": needed.encode(), wheel_path: content}
    digests = {path: [file_digest(path, files[path])] for path in sorted(files)}
    record = ReleaseRecord(
        name=manifest.name, version=manifest.version, files=digests, starters=tuple(starters)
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


_ROOTS = ("grader.notebook.check", "grader.grading.declared.declaring", "grader.strategies")
_ALWAYS_NEEDED = ("pytest", "msgspec", "psutil", "termcolor")
_NUMBERS = re.compile(rb'(?<=")(?:[A-Za-z0-9+/]{4}){16,}')


def setup_cell(manifest: Manifest, checks: Mapping[str, bytes]) -> str:
    package = package_files()
    files = _modules_used(package) | {f"assignment/{name}": data for name, data in checks.items()}
    blobs = {}
    for name in checks:
        if name.startswith("cases/") and name not in manifest.data:
            # Numbers pack a quarter smaller as bytes than as the base64 that case files hold.
            path = f"assignment/{name}"
            blobs[path] = [base64.b64decode(run) for run in _NUMBERS.findall(files[path])]
            files[path] = _NUMBERS.sub(BLOB, files[path])
    program = package["grader/notebook/bootstrap.py"].decode() + "set_up(*ARGUMENTS)\n"
    names = {"__name__": "setup", "ARGUMENTS": (files, blobs, _needs(manifest))}
    packed = base64.b64encode(lzma.compress(pickle.dumps((program, names), 4))).decode()
    unpacked = f'__import__("lzma").decompress(__import__("base64").b64decode("{packed}"))'
    return (
        f'{SETUP_TITLE}\nif __name__ == "__main__": exec(*__import__("pickle").loads({unpacked})){SETUP_END}'
    )


def _modules_used(package: Mapping[str, bytes]) -> dict[str, bytes]:
    used: dict[str, bytes] = {}
    modules = list(_ROOTS)
    for module in modules:
        stem = module.replace(".", "/")
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if path in package and path not in used:
                used[path] = package[path]
                modules.append(module.rpartition(".")[0])
                if path.endswith(f"{stem}.py"):  # a package's own imports are lazy
                    modules += imported_modules(ast.parse(package[path]))
    return dict(sorted(used.items()))


def _needs(manifest: Manifest) -> dict[str, str]:
    """Each distribution's least version. Whichever NumPy is there will have to do."""
    least = dict(re.findall(r"(?m)^([\w-]+)>=([\d.]+)$", "\n".join(dependencies())))
    names = list(_ALWAYS_NEEDED)
    if manifest.tests or manifest.plots or any(spec.call or spec.judged for spec in manifest.exercises):
        names += ["hypothesis", "cloudpickle"]  # checks.py is run only for these
    return dict.fromkeys(["numpy", *requirements(manifest)], "") | {name: least[name] for name in names}
