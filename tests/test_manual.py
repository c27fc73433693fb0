"""The README's commands work, and the manual's links lead somewhere."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support.commands import ROOT, rows_in, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_commands(tmp_path):
    """In a copy of the project, whose .venv is this environment, so that make installs nothing."""
    for name in ("assignments", "solutions", "examples"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/grader").symlink_to(Path(sys.executable).with_name("grader"))
    (tmp_path / ".venv/bin/activate").write_text(f'PATH="{tmp_path}/.venv/bin:$PATH"\n')
    for name in ("bin/pip", "installed"):
        (tmp_path / ".venv" / name).touch()
    os.utime(tmp_path / "pyproject.toml", (0, 0))
    lines = "".join(re.findall(r"```sh\n(.*?)```", PAGES[0].read_text("utf-8"), re.S)).splitlines()
    commands = [line for line in lines if not line.startswith("make test")]  # that is what runs this
    run("sh", "-ec", "\n".join(commands), cwd=tmp_path, env={"MAKEFLAGS": ""})
    assert {student: row["score"] for student, row in rows_in(tmp_path / "build/demo").items()} == {
        "ada": "100", "ben": "85", "chen": "100", "dara": "80", "emil": "40", "farah": "0", "gus": "65",
    }  # fmt: skip
    assert rows_in(tmp_path / "build/results") == rows_in(tmp_path / "build/demo")
    assert (tmp_path / "build/handout/requirements.txt").is_file()
    assert (tmp_path / "build/course/solutions/homework/homework.py").is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
