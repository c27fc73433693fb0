"""The project and its releases, installed in new environments. These need a package index."""

import json
import shutil

import pytest
from support.commands import ROOT, results_in, run, write_files
from support.releases import REFERENCE, contents, environment, uv

from grader.authoring.verify.leaks import find_leaks


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere_it_holds_no_solution_and_grades_and_releases(sums, tmp_path, source):
    project = tmp_path / "project"
    for name in ("grader", "assignments", "solutions"):
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, project)
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, project)
        python = environment(tmp_path / "venv", *tmp_path.glob("*.whl"))
    else:
        for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
            run("git", "-c", "user.name=A", "-c", "user.email=a@example.org", *command, cwd=project)
        python = environment(tmp_path / "venv", f"git+{project.as_uri()}")
    shutil.rmtree(project / "grader")
    (record,) = (tmp_path / "venv").rglob("numgrader-*.dist-info/RECORD")
    names = [line.partition(",")[0] for line in record.read_text("utf-8").splitlines()]
    assert {name.partition("/")[0] for name in names} == {"..", "grader", record.parent.name}
    assert find_leaks(ROOT, contents(record.parents[1] / "grader")) == []

    write_files(tmp_path, {"class/ada.py": REFERENCE, "class/bo.py": "def total(x):\n    return x @ x\n"})
    command = python.with_name("grader")
    run(command, "grade", "sums", "class", "--out", "out", "--course", sums / "course", cwd=tmp_path)
    assert {name: one["score"] for name, one in results_in(tmp_path / "out").items()} == {"ada": 10, "bo": 6}
    run(command, "release", "sums", "--out", "released", "--course", sums / "course", cwd=tmp_path)
    (wheel,) = tmp_path.glob("released/vendor/*.whl")
    assert find_leaks(ROOT, {wheel.name: wheel.read_bytes()}) == []
    run(python, "-m", "grader", "check", "../class/ada.py", cwd=tmp_path / "released")


def test_requirements_are_all_the_set_up(sums, tmp_path):
    mine = write_files(shutil.copytree(sums / "old", tmp_path / "my folder"), {"sums.py": REFERENCE})
    python = environment(mine / ".venv", "pip")
    run(python, "-m", "pip", "install", "--no-compile", "-r", "requirements.txt", cwd=mine)
    assert json.loads(run(python, "-m", "grader", "check", "--json", cwd=mine).stdout)["score"] == 10
    assert "Score: 10/10" in run(python.with_name("pytest"), cwd=mine).stdout
