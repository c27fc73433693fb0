"""Where there can be no sandbox, `grade` refuses and says what to do."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import PureWindowsPath

import pytest
from sandbox_runs import Setting, finish, open_place, right_answer
from support.commands import ROOT, write_files
from support.programs import linux_only
from support.releases import environment

from grader.errors import UsageError
from grader.execution.sandbox import platforms

pytestmark = linux_only


def test_an_ordinary_user_without_landlock_is_refused():
    with open_place() as place:
        write_files(place, {"class/ada.py": right_answer()})
        output = finish(Setting(root=False, landlock=False).start_grading(place), status=2)
        assert not list(place.glob("out/students/*"))
    assert "sudo" in output and "--no-isolation" in output and "Traceback" not in output


def test_a_missing_package_is_named():
    from grader.execution.sandbox.launcher import Sandbox

    sandbox = Sandbox(packages=["made_up_package"], given="", memory_mb=64, private=[])
    with pytest.raises(UsageError, match="made_up_package"):
        sandbox.prove()
    sandbox.close()


def test_the_probe_notices_a_hidden_file_that_can_be_read(tmp_path, monkeypatch):
    from grader.execution.sandbox import launcher

    if not launcher._has_landlock():
        pytest.skip("needs Landlock")
    write_files(tmp_path, {"reference.py": ""})
    usual = launcher.readable_paths
    monkeypatch.setattr(
        launcher, "readable_paths", lambda *paths: [*usual(*paths), tmp_path / "reference.py"]
    )
    sandbox = launcher.Sandbox(packages=[], given="", memory_mb=64, private=[tmp_path])
    with pytest.raises(UsageError, match=r"could read .*reference\.py.*--no-isolation"):
        sandbox.start({})
    sandbox.close()


def offered(platform, command, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(UsageError, match="--no-isolation") as refusal:
        patch.setattr(sys, "platform", platform)
        platforms.require_linux(command)
    return [shlex.split(line) for line in str(refusal.value).splitlines() if line.startswith("  ")]


def test_the_container_command_goes_from_a_bare_python_to_grades(tmp_path, monkeypatch):
    course, root = tmp_path / "my course", tmp_path / "container"
    for part in ("assignments", "solutions"):
        shutil.copytree(ROOT / part / "regularization", course / part / "regularization")
    write_files(tmp_path, {"Downloads/week 1/ada.py": right_answer()})
    monkeypatch.chdir(course)
    arguments = ["grader", "grade", "regularization", "../Downloads/week 1", f"--out={course}/out"]
    (docker,) = offered("darwin", arguments, monkeypatch)

    # A stand-in for Docker: each volume is a link below `root`, and the image is a new environment.
    for volume in (docker[at + 1] for at, word in enumerate(docker) if word == "-v"):
        source, target = volume.split(":")[:2]
        link = root / target.lstrip("/")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source)
    environment(root / "python", "pip")
    steps = docker[-1].replace("/mnt/", f"{root}/mnt/").replace("/opt/", f"{root}/opt/")
    variables = {**os.environ, "PATH": f"{root}/python/bin:{os.defpath}"}
    subprocess.run(["sh", "-c", steps], cwd=root / "course", env=variables, check=True)

    assert (
        (course / "out/grades.csv").read_text(encoding="utf-8-sig").splitlines()[1].startswith("ada,100,100")
    )


def test_windows_is_offered_wsl_too(monkeypatch):
    monkeypatch.setattr(platforms, "PACKAGE", PureWindowsPath(r"C:\Users\Ada L\site-packages\grader"))
    docker, wsl = offered(
        "win32", ["grader", "grade", "regularization", "class", "--out", "out"], monkeypatch
    )
    assert docker[:2] == ["docker", "run"] and wsl[:4] == ["wsl", "-e", "sh", "-c"]
    assert "'/mnt/c/Users/Ada L/site-packages/grader'" in wsl[-1]
    for steps in (docker[-1], wsl[-1]):
        assert steps.endswith("python -m grader grade regularization class --out out")
        install = next(step for step in steps.split("&&") if "pip install" in step)
        names = {re.split("[<>=]", word)[0] for word in shlex.split(install)}
        assert {"numpy", "landlockpy", "seccompy"} <= names and not names & {"grader", "numgrader", "mypy"}
