"""`grader check` and plain pytest, in a student's folder."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support.answers import (
    DOUBLED_PENALTY,
    LINEAR_COST,
    LINEAR_GRADIENT,
    REFERENCE,
    notebook_of,
    with_body,
)
from support.commands import exercises_of, grader, run, set_first_time_limit, student_folder, write_files


@pytest.fixture
def folder(tmp_path):
    return student_folder(tmp_path / "my course (2027)")


def check(folder, script, *options, **settings):
    write_files(folder, {"regularization.py": script})
    return grader("check", *options, cwd=folder, **settings).stdout


def run_pytest(folder, *options, expect):
    return run(sys.executable, "-m", "pytest", *options, cwd=folder, expect=expect).stdout


def test_a_right_answer_passes_and_shows_the_version(folder):
    shown = check(folder, REFERENCE)
    assert "100/100" in shown
    assert json.loads((folder / "assignment.json").read_bytes())["version"] in shown
    assert "\x1b" not in shown


def test_the_stub_gets_nothing(folder):
    assert "Score: 0/100" in grader("check", cwd=folder, expect=1).stdout


def test_a_failure_shows_points_and_a_small_input(folder):
    shown = check(folder, DOUBLED_PENALTY, expect=1)
    for words in ("10/25", "85/100", "twice what it should be", "expected", "got", "X = [["):
        assert words in shown


def test_an_exception_shows_their_line_and_none_of_ours(folder):
    shown = check(folder, with_body(LINEAR_COST, "return lamda * 2"), expect=1)
    assert "NameError" in shown and "return lamda * 2" in shown
    assert "Traceback" not in shown and "runner.py" not in shown


def test_a_notebook_error_names_its_cell(folder):
    broken = f"def {LINEAR_COST}(X, y, w, b, lambda_=1):\n    return 1 / 0"
    write_files(folder, {"regularization.ipynb": notebook_of(REFERENCE, "%matplotlib inline", broken)})
    assert "regularization.ipynb, cell 3, line 2" in grader("check", cwd=folder, expect=1).stdout


def test_an_endless_loop_is_stopped_and_the_rest_is_checked(folder):
    endless = with_body(LINEAR_COST, "for _ in range(2 * 10**9):\n    pass")
    set_first_time_limit(folder, 0.2)
    result = json.loads(check(folder, endless, "--json", expect=1))
    assert (result["score"], exercises_of(result)[LINEAR_COST]["status"]) == (75, "timeout")


def test_a_file_elsewhere_brings_its_helper_and_finds_the_assignment_here(folder, tmp_path):
    write_files(tmp_path / "work", {"mine.py": "from tools import *\n", "tools.py": REFERENCE})
    assert "100/100" in grader("check", tmp_path / "work/mine.py", cwd=folder).stdout


def test_the_assignment_is_found_beside_the_file(folder, tmp_path):
    write_files(folder, {"regularization.py": REFERENCE})
    assert "100/100" in grader("check", folder / "regularization.py", cwd=tmp_path).stdout


def test_files_named_like_libraries_shadow_nothing(folder):
    write_files(folder, dict.fromkeys(["numpy.py", "random.py", "conftest.py"], "raise SystemExit(7)"))
    assert "100/100" in check(folder, REFERENCE, env={"PYTEST_ADDOPTS": "--collect-only"})


def test_a_cp1252_console(folder):
    script = with_body(LINEAR_COST, "raise ValueError('λ 太大')")
    assert "ValueError" in check(folder, script, env={"PYTHONIOENCODING": "cp1252"}, expect=1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_colour_on_a_terminal(folder):
    write_files(folder, {"regularization.py": REFERENCE})
    ours, theirs = os.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {
        "TERM": "xterm"
    }
    subprocess.run(
        [sys.executable, "-m", "grader", "check"], cwd=folder, stdout=theirs, env=environment, check=True
    )
    assert b"\x1b[" in os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)


def test_html(folder):
    check(folder, DOUBLED_PENALTY, "--html", expect=1)
    assert "twice what it should be" in (folder / "report.html").read_text("utf-8")


def test_the_page_is_not_taken_for_their_work(folder):
    grader("check", "--html", cwd=folder, expect=1)
    assert json.loads(grader("check", "--json", cwd=folder, expect=1).stdout)["flags"] == []


def test_html_never_replaces_their_work(folder):
    check(folder, REFERENCE, "--html", "regularization.py", expect=2)
    assert (folder / "regularization.py").read_text("utf-8") == REFERENCE


def test_fuzz_passes_a_right_answer(folder):
    result = json.loads(check(folder, REFERENCE, "--fuzz", "--json"))
    assert [exercise["checks"][-1]["name"] for exercise in result["exercises"]] == ["fresh inputs"] * 4


NEAR_A_KINK = """
from grader import Gradient, exercise
from hypothesis import strategies as st

inputs = st.floats(0.002, 0.004)
exercise("cost", inputs, points=1, cases=10)
exercise("slope", inputs, points=1, cases=10, gradient=Gradient("cost", "x"))
"""


def test_fuzz_passes_a_right_gradient_near_a_kink(tmp_path):
    right = "def cost(x):\n    return max(x, 0) - 50 * x**2\n\ndef slope(x):\n    return (x > 0) - 100 * x\n"
    write_files(tmp_path, {"solutions/hw/hw.py": right, "assignments/hw/checks.py": NEAR_A_KINK})
    grader("build", "hw", cwd=tmp_path)
    write_files(tmp_path, {"assignments/hw/hw.py": right})
    assert "FAIL" not in grader("check", "--fuzz", cwd=tmp_path / "assignments/hw").stdout


def test_a_right_gradient_builds_and_passes_on_kinks_that_cancel(tmp_path):
    right = "def cost(x):\n    return max(x, 0) - max(-x, 0)\n\ndef slope(x):\n    return 1.0 * (x != 0)\n"
    checks = NEAR_A_KINK.replace("st.floats(0.002, 0.004)", "st.floats(-1, 1)")
    write_files(tmp_path, {"solutions/hw/hw.py": right, "assignments/hw/checks.py": checks})
    grader("build", "hw", cwd=tmp_path)
    write_files(tmp_path, {"assignments/hw/hw.py": right})
    assert "FAIL" not in grader("check", "--fuzz", cwd=tmp_path / "assignments/hw").stdout


def test_fuzz_shrinks_a_gradient_that_disagrees_with_their_cost(folder):
    result = json.loads(check(folder, DOUBLED_PENALTY, "--fuzz", "--json", expect=1))
    gradient = exercises_of(result)[LINEAR_GRADIENT]
    assert gradient["score"] == 25
    assert "numerical derivative" in gradient["checks"][-1]["message"]
    assert "X = np.array([[1.0]])" in gradient["checks"][-1]["message"]


@pytest.mark.parametrize(("arguments", "words"), [(["nothing.py"], "no file"), ([], "assignment.json")])
def test_wrong_usage(tmp_path, arguments, words):
    done = grader("check", *arguments, cwd=tmp_path, expect=2)
    assert words in done.stderr and "Traceback" not in done.stderr


def test_damaged_cases_are_named(folder):
    write_files(folder, {f"cases/{LINEAR_COST}.json": "{"})
    assert f"{LINEAR_COST}.json" in grader("check", cwd=folder, expect=2).stderr


def test_an_unreadable_file_names_the_cause(folder):
    write_files(folder, {"mine.ipynb": "%PDF-1.7"})
    assert "PDF" in grader("check", "mine.ipynb", cwd=folder, expect=1).stdout


def test_pytest_passes_a_right_answer(folder):
    write_files(folder, {"regularization.py": REFERENCE})
    shown = run_pytest(folder, expect=0)
    assert "16 passed" in shown and "Score: 100/100" in shown


def test_pytest_explains_a_failure(folder):
    write_files(folder, {"regularization.py": DOUBLED_PENALTY})
    shown = run_pytest(folder, "--junitxml=report.xml", expect=1)
    for words in (
        "3 failed, 13 passed",
        "disagree about w[0]",
        "10/25",
        "twice what it should be",
        "expected",
    ):
        assert words in shown
    assert "items.py" not in shown
    failures = ElementTree.parse(folder / "report.xml").findall(".//failure")
    assert ["twice what it should be" in failure.text for failure in failures] == [True, True, False]


def test_pytest_selects_and_stops(folder):
    write_files(folder, {"regularization.py": DOUBLED_PENALTY})
    assert "8 passed, 8 deselected" in run_pytest(folder, "-k", "logistic", expect=0)
    shown = run_pytest(folder, "-x", expect=1)
    assert "1 failed, 1 passed" in shown and "some checks were not run" in shown


def test_pytest_leaves_other_projects_alone(tmp_path):
    write_files(
        tmp_path, {"assignment.json": "[]", "test_own.py": "def test_own():\n    assert 1 + 1 == 2\n"}
    )
    assert "1 passed" in run_pytest(tmp_path, expect=0)
