"""The project and its releases, installed in new environments. These need a package index."""

import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from support.commands import ROOT, results_in, run, write_files
from support.releases import REFERENCE, contents, environment, uv

from grader.authoring.release.wheel import dependencies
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


@pytest.mark.skipif(sys.platform == "win32", reason="runs the commands for a POSIX shell")
def test_the_readme_takes_a_student_from_nothing_to_a_passing_check(sums, tmp_path):
    mine = shutil.copytree(sums / "old", tmp_path / "my folder")
    set_up, check = re.findall(r"(?s)```sh\n(.*?)```", (mine / "README.md").read_text("utf-8"))
    write_files(mine, {"sums.py": REFERENCE})
    bare = {"PATH": f"{sys.base_prefix}/bin:{os.defpath}", "PIP_COMPILE": "0"}
    assert "Score: 10/10" in run("bash", "-ec", set_up + check, cwd=mine, env=bare).stdout

    python = mine / ".venv/bin/python"
    installed = {path.name.partition("-")[0].lower() for path in mine.glob(".venv/lib/*/*/*.dist-info")}
    staffs = {
        "chardet",
        "nbformat",
        "pyyaml",
        "tabulate",
        "tqdm",
        "filelock",
        "hatchling",
        "landlockpy",
        "seccompy",
    }
    assert "numpy" in installed and installed.isdisjoint(staffs)
    options = ("--json", "--fuzz", "--html", "--junit", "junit.xml")
    result = json.loads(run(python, "-m", "grader", "check", *options, cwd=mine).stdout)
    assert (result["score"], result["flags"]) == (10, [])
    assert "Score: 10/10" in run(python.with_name("pytest"), cwd=mine).stdout
    staffs_command = ("grader", "ci", "sums", "--course", sums / "course")
    assert "students' folder" in run(python, "-m", *staffs_command, cwd=mine, expect=2).stderr
    # With the libraries there, it must still not give Gradescope or a workflow the students' short list.
    uv("pip", "install", "--python", python, *dependencies())
    assert "from its source" in run(python, "-m", *staffs_command, cwd=mine, expect=2).stderr

    # Windows leaves such a name in a code page, which only staff have a library to detect.
    fix = shutil.make_archive(tmp_path / "fix", "zip", sums, "new")
    with zipfile.ZipFile(fix, "a") as archive:
        archive.writestr("new/r_sum_.txt", "")
    Path(fix).write_bytes(Path(fix).read_bytes().replace(b"r_sum_.txt", "résumé.txt".encode("cp850")))
    assert "Updated sums" in run(python, "-m", "grader", "update", fix, cwd=mine).stdout
