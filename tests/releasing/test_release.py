import base64
import io
import json
import shutil
import sys
import zipfile
from importlib.metadata import version

import nbformat
import pytest
from msgspec.structs import replace
from packaging.requirements import Requirement
from support.commands import grade, grader, run, write_files
from support.releases import HIDDEN, PUBLIC, REFERENCE, contents, edit, release, with_cells

from grader.authoring.release.wheel import requirements
from grader.errors import UsageError
from grader.model.assignment import Manifest, read_stored
from grader.model.release import PYTHON


@pytest.fixture
def course(sums, tmp_path):
    return shutil.copytree(sums / "course", tmp_path / "course")


def test_only_what_belongs_is_released_and_always_the_same(sums, course, tmp_path):
    strays = ["sums.py", "sums.ipynb", "ada.py", "report.html", "cases/old.json", "__pycache__/sums.pyc"]
    write_files(course / PUBLIC, dict.fromkeys(strays, REFERENCE))
    release(course, tmp_path / "out")
    released = contents(tmp_path / "out")
    assert released == contents(sums / "old")
    assert {name for name in released if not name.startswith((".", "vendor/"))} == {
        *("README.md", "pictures/a sum.svg", "sums.py", "sums.ipynb", "requirements.txt", "release.json"),
        *("sums-standalone.ipynb", "limits/lengths.py"),
        *("assignment.json", "checks.py", "sizes.py", "factor.csv", "cases/scaled.json", "cases/total.json"),
    }
    assert ".github/workflows/check.yml" in released


@pytest.mark.parametrize(
    ("path", "old", "new"), [(f"{HIDDEN}/sums.py", "square", "abs"), (f"{PUBLIC}/README.md", "Fill", "Write")]
)
def test_a_stale_build_is_refused(course, tmp_path, path, old, new):
    edit(course / path, old, new)
    assert "grader build sums" in release(course, tmp_path / "out", expect=2).stderr
    assert not (tmp_path / "out").exists()


def test_solution_text_is_refused(course, tmp_path):
    edit(course / PUBLIC / "README.md", "Fill", "`return float(np.sum(np.square(x)))` Fill")
    grader("build", "sums", cwd=course)
    assert "README.md holds solution text" in release(course, tmp_path / "out", expect=2).stderr
    assert not (tmp_path / "out").exists()


def test_a_release_replaces_an_earlier_one_but_never_work(sums, tmp_path):
    out = shutil.copytree(sums / "old", tmp_path / "out")
    release(sums / "fixed", out)
    assert contents(out) == contents(sums / "new")
    before = contents(write_files(out, {"sums.py": REFERENCE}))
    assert "holds someone's work" in release(sums / "course", out, expect=2).stderr
    assert contents(out) == before


@pytest.mark.parametrize("out", [".", PUBLIC, "../notes"])
def test_a_folder_with_other_things_is_left_alone(course, tmp_path, out):
    before = contents(write_files(tmp_path, {"notes/README.md": "My notes"}))
    release(course, course / out, expect=2)
    assert contents(tmp_path) == before


def asked_for(lines, python):
    wanted = map(Requirement, lines)
    chosen = (one for one in wanted if not one.marker or one.marker.evaluate({"python_version": python}))
    return sorted(f"{one.name}{one.specifier}" for one in chosen)


def test_requirements_name_distributions_at_the_graders_versions(sums):
    manifest = read_stored(sums / "old/assignment.json", Manifest)
    manifest = replace(manifest, packages=("scipy.optimize", "sklearn", "statistics"), plots=True)
    names = ["numpy", "scikit-learn", "scipy"]
    assert asked_for(requirements(manifest), PYTHON) == ["matplotlib", *(f"{n}=={version(n)}" for n in names)]
    # No wheel of those versions exists for such a Python.
    assert asked_for(requirements(manifest), "3.40") == ["matplotlib", *names]
    with pytest.raises(UsageError, match="no_such_module"):
        requirements(replace(manifest, packages=("no_such_module",)))


def test_students_and_services_are_asked_for_the_graders_versions(sums, course, tmp_path):
    release(course, tmp_path / "gradescope.zip", "sums", "--gradescope")
    grader("ci", "sums", cwd=course)
    shutil.unpack_archive(tmp_path / "gradescope.zip", tmp_path / "gradescope")
    numpy, old = version("numpy"), sums / "old"
    for folder in (old, tmp_path / "gradescope/install", course / ".github/numgrader/sums"):
        lines = (folder / "requirements.txt").read_text("utf-8").splitlines()
        assert asked_for([line for line in lines if not line.startswith("./")], PYTHON) == [f"numpy=={numpy}"]
    for path, text in {
        old / "README.md": f"Python {PYTHON} and numpy {numpy}",
        old / ".github/workflows/check.yml": f'python-version: "{PYTHON}"',
        old / ".gitlab-ci.yml": f"python:{PYTHON}-slim",
        tmp_path / "gradescope/setup.sh": f"python={PYTHON}",
        course / ".github/workflows/grade-sums.yml": f'python-version: "{PYTHON}"',
    }.items():
        assert text in path.read_text("utf-8")


def test_check_and_pytest_say_when_the_versions_differ(sums, tmp_path):
    mine = write_files(shutil.copytree(sums / "old", tmp_path / "mine"), {"sums.py": REFERENCE})
    numpy = version("numpy")
    edit(mine / "vendor/environment.json", numpy, f"{numpy}1")
    assert "graded with" not in grader("check", cwd=mine).stdout
    edit(mine / "vendor/environment.json", f"{numpy}1", "1.2.3")
    edit(mine / "vendor/environment.json", f'"{PYTHON}"', '"3.40"')
    for command in (["grader", "check"], ["pytest"]):
        said = " ".join(run(sys.executable, "-m", *command, cwd=mine).stdout.split())
        assert f"with Python 3.40 and numpy 1.2.3, but you have Python {PYTHON} and numpy {numpy}" in said


def test_a_notebook_starts_with_its_title_and_a_cell_that_can_be_read(sums):
    title, setup, *rest = nbformat.read(sums / "old/sums.ipynb", 4).cells
    assert title.source.startswith("# Sums") and "vendor" in setup.source
    assert max(len(cell.source) for cell in (setup, *rest)) < 600

    title, note, setup, *_ = nbformat.read(sums / "old/sums-standalone.ipynb", 4).cells
    assert title.source.startswith("# Sums") and "stands alone" in note.source and "zip" in note.source
    carried = zipfile.ZipFile(io.BytesIO(base64.b64decode(max(setup.source.split('"'), key=len))))
    assert "checks.py" in carried.namelist()
    assert all(carried.read(name) == (sums / "old" / name).read_bytes() for name in carried.namelist())


def test_the_setup_cell_is_no_part_of_the_work(sums, tmp_path):
    files = {}
    for student, name in (("short", "sums.ipynb"), ("long", "sums-standalone.ipynb")):
        with_cells(sums / "old" / name, tmp_path / name, REFERENCE)
        notebook = nbformat.read(tmp_path / name, 4)
        setup = next(cell for cell in notebook.cells if cell.cell_type == "code")
        setup.source += f"\n{REFERENCE}"
        files |= {f"{student} folder/{path}": data for path, data in contents(sums / "old").items()}
        files[f"{student} folder/{name}"] = files[f"{student}.ipynb"] = (tmp_path / name).read_bytes()
        files[f"{student} typed below.ipynb"] = json.dumps(notebook | {"cells": [setup]})
        files[f"{student} exported.py"] = setup.source.replace("\n", "\r\n")
    results = grade(tmp_path, files, name="sums", course=sums / "course")
    assert [(one["score"], one["flags"], one["notes"]) for one in results.values()] == [(10, [], [])] * 8
    assert all(len(cell["text"]) < 1000 for one in results.values() for cell in one["code"])
