"""An assignment whose reference is a package: from `build` to the student's page."""

import json
import re
import shutil
import sys

import pytest
from package_course import CHECKS, LAYERS, PACKAGE, by_short_name, lost, tree
from support.commands import grade, grader, run, write_files

from grader.model.course import Folders

OWN_CACHE = {"@ w, (x, w)": '@ w, {"x": x}', "x, w = cache": 'x = cache["x"]'}
WRONG_LOSS = {"return -np.mean(np.log": "return np.mean(np.log"}
UNWRITTEN = {"return 1 / (1 + np.exp(-z))": "raise NotImplementedError"}
NOTEBOOK = json.dumps(
    {"cells": [{"cell_type": "code", "source": "from nets.layers import *"}], "nbformat": 4}
)
CLASS = {
    **tree("plain"),
    **tree("own_cache", OWN_CACHE),
    **tree("deep/term/hw (1)"),
    "deep/term/hw (1)/try.ipynb": NOTEBOOK,
    "deep/term/hw (1)/data/x.csv": "1,2\n",
    **tree("deep/term/hw2", {"rows(x) @ w": "x"}, without=["nets/stats.py"]),
    "deep/term/hw2/nets/convolution.py": "def convolve(x):\n    return x\n",
    **{path.replace("nets/", "nets copy/"): text for path, text in tree("renamed").items()},
    "flat/layers-1.py": LAYERS,
    "flat/net.py": PACKAGE["nets/models/net.py"],
    "flat/stats.py": PACKAGE["nets/stats.py"],
    **tree("own_helper", {"from .shapes import rows": "from .mine import rows"}),
    "own_helper/nets/mine.py": "from . import shapes\nrows = shapes.rows\n",
    **tree("edited_data"),
    "edited_data/nets/constants.py": "FLOOR = 5\n",
    **tree("beside", UNWRITTEN),
    "beside/layers (2).py": LAYERS,
    **tree("backward", {**OWN_CACHE, "rows(x).T @ dout": "-rows(x).T @ dout"}),
    **tree("one_method", WRONG_LOSS),
    **tree("beside_helper", {"rows(x) @ w": "np.maximum(rows(-x) @ w, rows(-x) @ w)"}),
    **tree("beside_method", {"affine(x, self.w)": "affine(x, np.maximum(-self.w, -self.w))"}),
    **tree("syntax", {"x - np.mean(x)) ** 2": "x - np.mean(x) ** 2", '"""Layers."""': "import nowhere\n1/0"}),
    **tree("broken_method", {"return -np.mean(np.log": "return -(np.mean(np.log"}),
    **tree("misspelt", {"def loss": "def los"}),
    **tree("partial", without=["nets/stats.py"]),
    **tree("twice/a"),
    **tree("twice/b", WRONG_LOSS),
    "other/hw.py": "print(1)\n",
}


@pytest.fixture(scope="module")
def out(package_course, tmp_path_factory):
    return tmp_path_factory.mktemp("graded")


@pytest.fixture(scope="module")
def results(package_course, out):
    return grade(out, CLASS, name="hw", course=package_course)


def test_the_stub_is_the_same_tree_without_the_solutions(package_course):
    stub = {path: (package_course / "assignments/hw" / path).read_text() for path in PACKAGE}
    assert stub["nets/shapes.py"] == PACKAGE["nets/shapes.py"]
    assert stub["nets/layers.py"].count("raise NotImplementedError") == 3
    assert "self.w = w" in stub["nets/models/net.py"] and "np.log" not in stub["nets/models/net.py"]


@pytest.mark.parametrize(
    "student", ["plain", "own_cache", "deep", "renamed", "flat", "own_helper", "edited_data"]
)
def test_a_right_tree_gets_full_marks_wherever_it_lies(results, student):
    assert (results[student]["score"], results[student]["flags"]) == (60, [])


def test_work_in_a_file_beside_the_tree_is_found(results):
    assert results["beside"]["score"] == 60


def test_each_method_is_an_exercise(results):
    assert lost(results["broken_method"]) == {"Net.loss"}
    error = by_short_name(results["broken_method"])["Net.loss"]["error"]
    assert (error["exception"], error["place"]["line"]) == ("SyntaxError", 19)
    assert lost(results["one_method"]) == lost(results["misspelt"]) == {"Net.loss"}
    assert "did you mean loss?" in by_short_name(results["misspelt"])["Net.loss"]["error"]["message"]


@pytest.mark.parametrize(
    ("student", "name", "file", "line"),
    [
        ("one_method", "Net.loss", "nets/models/net.py", 19),
        ("backward", "affine_backward", "nets/layers.py", 15),
    ],
)
def test_the_faulty_line_is_found_in_its_module(results, student, name, file, line):
    assert lost(results[student]) == {name}
    place = by_short_name(results[student])[name]["diagnosis"][0]["place"]
    assert (place["file"], place["line"]) == (file, line)


@pytest.mark.parametrize("student, name", [("beside_helper", "affine"), ("beside_method", "Net.scores")])
def test_code_that_is_as_it_was_handed_out_is_not_blamed(results, student, name):
    """A minus sign in `rows`, or in `Net.__init__`, would mend these too."""
    assert lost(results[student]) == {name}
    diagnosis = json.dumps(by_short_name(results[student])[name]["diagnosis"])
    assert [text for text in ("shapes.py", "self.w = w", "line 9 ") if text in diagnosis] == []


def test_a_broken_module_costs_only_what_needs_it(results):
    assert lost(results["syntax"]) == lost(results["partial"]) == {"variance"}
    place = by_short_name(results["syntax"])["variance"]["error"]["place"]
    assert (place["file"], place["line"]) == ("nets/stats.py", 5)


def test_any_doubt_about_the_tree_is_a_flag(results):
    flags = {
        name: [flag["kind"] for flag in results[name]["flags"]] for name in ("partial", "twice", "other")
    }
    assert flags == {"partial": ["wrong_file"], "twice": ["several_candidates"], "other": ["unreadable"]}


def test_the_page_shows_each_file_that_was_graded(results, out):
    assert "nets/mine.py" in results["own_helper"]["modules"]
    page = (out / "out/students/syntax.html").read_text()
    for path in ("nets/layers.py", "nets/models/net.py", "nets/stats.py", "nets/shapes.py"):
        assert f"<h3>{path}</h3>" in page
    assert 'href="#module-3-line-5"' in page and 'id="module-3-line-5"' in page


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ('"nets.none:f", few', "nets/none.py for the exercise"),
        ('"statistics:f", few', "already a module's name"),
        ('"nets.stats:variance", few, forbid=["np.var"]', "'np.var', which does not exist"),
    ],
)
def test_an_authors_slip_is_named(tmp_path, declaration, message):
    checks = "from hypothesis.strategies import just\nfrom grader import exercise\nfew = just(1.0)\n"
    files = {"assignments/hw/checks.py": f"{checks}exercise({declaration}, points=1)", **tree("solutions/hw")}
    assert message in grader("build", "hw", cwd=write_files(tmp_path, files), expect=2).stderr


def test_a_cluster_is_sent_the_whole_reference(package_course):
    folders = Folders.of(package_course, "hw")
    assert {folders.hidden / path for path in PACKAGE} <= set(folders.grading_files(folders.require_built()))


@pytest.fixture(scope="module")
def corrected(package_course, tmp_path_factory):
    """The course, with a docstring reworded, and two exercises left so that it is quick to verify."""
    course = shutil.copytree(package_course, tmp_path_factory.mktemp("corrected") / "course")
    write_files(course, {"solutions/hw/nets/layers.py": LAYERS.replace("a cache", "any cache")})
    assert "stale" in grader("release", "hw", "--out", course.parent / "new", cwd=course, expect=2).stderr
    checks = re.sub(r'(?m)^exercise\("(?!.*(Net.loss|variance)).*\n', "", CHECKS)
    grader("build", "hw", cwd=write_files(course, {"assignments/hw/checks.py": checks}))
    grader("release", "hw", "--out", course.parent / "new", cwd=course)
    return course


def test_a_student_checks_and_updates_a_released_package(package_course, corrected, tmp_path):
    folder = tmp_path / "mine"
    grader("release", "hw", "--out", folder, cwd=package_course)
    assert "`nets/layers.py`" in (folder / "README.md").read_text()
    write_files(tmp_path, tree("mine", WRONG_LOSS))
    command = "check", "net.py", "--json", "--no-pinpoint"
    result = json.loads(grader(*command, cwd=folder / "nets/models", expect=1).stdout)
    assert lost(result) == {"Net.loss"}
    snippet = by_short_name(result)["Net.loss"]["counterexample"]["snippet"]
    assert float(run(sys.executable, "-c", snippet, cwd=folder).stdout) < 0
    assert "1 failed, 7 passed" in run(sys.executable, "-m", "pytest", "-q", cwd=folder, expect=1).stdout
    cell = "import grader\nfrom nets.layers import squash\ngrader.check(squash)"
    assert "Score: 10/10" in run(sys.executable, "-c", cell, cwd=folder).stdout

    report = grader("update", corrected.parent / "new", cwd=folder).stdout
    assert "Make the same change in nets/layers.py" in report
    assert (folder / "nets/layers.py").read_text() == LAYERS


def test_verify_changes_each_module_and_finds_its_leaks(corrected):
    write_files(corrected, {"assignments/hw/notes.md": "np.mean((x - np.mean(x)) ** 2)"})
    report = grader("verify", "hw", cwd=corrected, expect=1).stdout
    assert "solution text from solutions/hw/nets/stats.py, line 5" in report
    assert re.search(r"Net.loss +[1-9]", report) and " gets " not in report.replace("still gets", "")
