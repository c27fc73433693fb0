"""`grader release`: makes the folder that students get, with the grader inside."""

import base64
import codecs
import re
from collections.abc import Mapping
from pathlib import Path

from grader.authoring.build import current_manifest
from grader.authoring.release.contents import check_files, handout_files
from grader.authoring.release.services import rendered, student_workflows, zipped
from grader.authoring.release.update import Release, apply, compare
from grader.authoring.release.wheel import build_wheel, dependencies, graded_with, requirements
from grader.authoring.stubs import stub_texts
from grader.authoring.verify.leaks import find_leaks
from grader.errors import UsageError
from grader.model.assignment import Manifest
from grader.model.course import Folders
from grader.model.formats import readable_json
from grader.model.names import path_of
from grader.model.release import (
    ENVIRONMENT_FILE,
    HANDOUT,
    HANDOUT_START,
    PYTHON,
    SETUP_END,
    SETUP_TITLE,
    Environment,
    ReleaseRecord,
    file_digest,
    named_versions,
)

_IGNORED = ".venv/\n__pycache__/\n.ipynb_checkpoints/\n.pytest_cache/\n.hypothesis/\n*.bak\n"
_IGNORED += "report.html\njunit.xml\nresult.json\nrelease-body.md\n"  # what `check` can write
_STANDALONE_NOTE = (
    "**This copy of the notebook stands alone**, as in Colab. The folded cell below holds a plain zip of the "
    "grader, the public checks and the data files. Run it first: it unpacks the zip into a temporary folder, "
    "and installs any packages that are missing. Leave it in when you hand in; grading ignores it."
)


def make_release(folders: Folders) -> Release:
    """Every file of the students' folder. Raises UsageError if one would give a solution away."""
    manifest = current_manifest(folders)
    name, versions = manifest.name, {"python": PYTHON} | graded_with(manifest)
    standalone = f"{name}-standalone.ipynb"
    wheel_name, wheel = build_wheel(for_students=True)
    wheel_path = f"vendor/{wheel_name}"
    environment = Environment(versions=versions, needs=_notebook_needs(manifest))
    vendor = {wheel_path: wheel, ENVIRONMENT_FILE: readable_json(environment)}
    checks, handout = check_files(folders.public, manifest), handout_files(folders.public, manifest)
    notebooks = list(manifest.notebook.cells) if manifest.notebook else []
    # Work on a package, or on several notebooks, needs a folder.
    has_standalone = not manifest.modules and notebooks in ([], [f"{name}.ipynb"])
    start = rendered(
        "README.md.in",
        name=name,
        standalone=standalone,
        versions=named_versions(versions),
        marker=HANDOUT_START,
        modules=list(
            dict.fromkeys(filter(None, (path_of(one.name, manifest.modules) for one in manifest.exercises)))
        ),
        notebooks=notebooks,
        has_standalone=has_standalone,
        has_script=bool(manifest.stub),
    )
    handout[HANDOUT] = start + handout.get(HANDOUT, b"").removeprefix(codecs.BOM_UTF8)

    short_cell = rendered("folder_cell.py.in", standalone=has_standalone and standalone).decode().strip()
    stubs = _stubs(folders, manifest, [("code", short_cell)])
    if has_standalone:
        carried = _standalone_cells(checks | vendor | {HANDOUT: handout[HANDOUT]}, wheel_path)
        stubs[standalone] = _stubs(folders, manifest, carried)[f"{name}.ipynb"]
    starters = {path: text.encode() for path, text in stubs.items()} | {".gitignore": _IGNORED.encode()}

    files = handout | checks | starters | student_workflows(manifest)
    if leaks := find_leaks(folders.course, files):
        raise UsageError("\n".join(["Nothing was released, because it would give a solution away:", *leaks]))
    files |= vendor
    files["requirements.txt"] = "\n".join([f"./{wheel_path}", *requirements(manifest), ""]).encode()
    digests = {path: [file_digest(path, files[path])] for path in sorted(files)}
    return Release(
        ReleaseRecord(name=name, version=manifest.version, files=digests, starters=tuple(starters)), files
    )


def _stubs(folders: Folders, manifest: Manifest, setup: list[tuple[str, str]]) -> dict[str, str]:
    """The stubs, with these cells at the top of each notebook."""
    exercises = [spec.name for spec in manifest.exercises]
    if not (manifest.notebook and manifest.notebook.cells):
        return stub_texts(folders, manifest.stub, exercises, setup, check_cells=manifest.check_cells)
    from grader.authoring.notebooks.source import read_source
    from grader.authoring.notebooks.stub import stub_notebook

    notebooks = manifest.notebook.cells.items()
    return manifest.modules | {
        name: stub_notebook(read_source(folders.hidden / name), cells, setup) for name, cells in notebooks
    }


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


def _standalone_cells(files: Mapping[str, bytes], wheel_path: str) -> list[tuple[str, str]]:
    """The cells that let a notebook work with no folder, by carrying these files."""
    encoded = base64.b64encode(zipped(files)).decode()
    code = rendered("standalone_cell.py.in", title=SETUP_TITLE, end=SETUP_END, wheel=wheel_path, zip=encoded)
    return [("markdown", _STANDALONE_NOTE), ("code", code.decode().strip())]


def _notebook_needs(manifest: Manifest) -> dict[str, str]:
    """What `grader.check()` imports, each with its least version. Whichever NumPy is there has to do."""
    names = ["pytest", "msgspec", "psutil", "termcolor"]
    if manifest.tests or manifest.plots or any(spec.call or spec.judged for spec in manifest.exercises):
        names += ["hypothesis", "cloudpickle"]  # checks.py is run only for these
    least = dict(re.findall(r"(?m)^([\w-]+)>=([\d.]+)$", "\n".join(dependencies())))
    packages = [*graded_with(manifest), *["matplotlib"] * manifest.plots]
    return dict.fromkeys(packages, "") | {name: least[name] for name in names}
