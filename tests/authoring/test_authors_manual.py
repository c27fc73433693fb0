"""Follows the tutorial and the authors' guide, from their text."""

import re
import shutil

from support.commands import ROOT, exercises_of, grader, results_in, write_files

EXAMPLE = ROOT / "examples/tutorial"


def follow(page, folder):
    """Write each file that the page shows and run each command, in order. Gives the files."""
    steps = re.finditer(r"`([\w/]+\.py)`:\n\n```python\n(.*?)```|^\$ grader ([^\n]*)", page, re.S | re.M)
    files = {}
    for path, text, command in (step.groups() for step in steps):
        if command:
            if command.startswith("build"):  # in place of the seed that `new` chose at random
                write_files(folder, {f"solutions/{command.split()[1]}/seed": "tests"})
            grader(*command.split(), cwd=folder)
        else:
            files[path] = text
            write_files(folder, {path: text})
    return files


def test_the_guide(tmp_path):
    follow((ROOT / "docs/writing-assignments.md").read_text("utf-8"), tmp_path)
    assert exercises_of(results_in(tmp_path / "results")["ada"])["cost"]["score"] == 10
    assert "Your penalty adds up absolute" in (tmp_path / "results/students/ada.html").read_text("utf-8")
    stub = (tmp_path / "handout/spread.py").read_text("utf-8")
    assert "centred = x - np.mean(x)" in stub and "return centred" not in stub


def test_the_tutorial(tmp_path):
    shutil.copytree(EXAMPLE / "class", tmp_path / "class")
    files = follow((ROOT / "docs/tutorial.md").read_text("utf-8"), tmp_path)
    kept = {
        path.relative_to(EXAMPLE).as_posix(): path.read_text("utf-8") for path in EXAMPLE.glob("*/*/*.py")
    }
    assert files == kept

    ada = results_in(tmp_path / "results")["ada"]
    assert ada["score"] == 76
    assert "by m - 1" in exercises_of(ada)["Scaler"]["diagnosis"][0]["message"]
    assert len(exercises_of(ada)["Scaler"]["counterexample"]["arguments"]["X"]) == 2
    heights = results_in(tmp_path / "heights-results")["heights"]["exercises"]
    assert [(one["status"], one["score"]) for one in heights] == [("passed", 2), ("unmarked", 0)]
    shutil.copy(EXAMPLE / "class/ada.py", tmp_path / "handout/basics.py")
    assert "76/100" in grader("check", cwd=tmp_path / "handout", expect=1).stdout
