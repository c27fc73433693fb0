"""Every kind of exercise, under `check`, plain pytest and `grade`."""

import json
import shutil
import sys

import pytest
import showcase
from support.commands import built, exercises_of, grade, grader, run

CONSTANT = "def midpoint(f, a, b):\n    if b < a:\n        raise ValueError\n    return f((a + b) / 2) * 0\n"
ANSWERS = {"right": showcase.RIGHT, "wrong": showcase.WRONG, "subtle": showcase.SUBTLE, "constant": CONSTANT}
NAMES = ["summarise", "Centroid", "midpoint", "scaled", "root", "jitter", "resample", "weighted", "halve"]


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    return built(tmp_path_factory.mktemp("kinds"), showcase.FILES, "kinds")


@pytest.fixture(scope="module")
def graded(kinds):
    return grade(kinds, {f"{name}.py": text for name, text in ANSWERS.items()}, name="kinds", course=kinds)


def folder_with(answer, kinds, tmp_path):
    folder = shutil.copytree(kinds / "assignments/kinds", tmp_path / "kinds")
    (folder / "kinds.py").write_text(ANSWERS[answer], "utf-8")
    return folder


def losses(result):
    lost = {one["name"]: one["max_score"] - one["score"] for one in result["exercises"]}
    return {name: points for name, points in lost.items() if points}


def test_it_verifies(kinds):
    grader("verify", "kinds", cwd=kinds)


def test_a_function_on_one_line_is_unfolded_in_the_stub(kinds):
    stub = (kinds / "assignments/kinds/kinds.py").read_text("utf-8")
    placeholder = "    # YOUR CODE HERE\n    raise NotImplementedError\n"
    assert f'def scaled(factor):\n    "On one line."\n{placeholder}' in stub
    assert f"def jitter(x):\n{placeholder}" in stub and "np.random" not in stub


def test_right_answers_get_full_marks(kinds, graded, tmp_path):
    folder = folder_with("right", kinds, tmp_path)
    assert graded["right"]["score"] == 92
    assert json.loads(grader("check", "--json", cwd=folder).stdout)["score"] == 92
    assert "Score: 92/92" in run(sys.executable, "-m", "pytest", cwd=folder).stdout


def test_wrong_answers_fail_with_an_example(kinds, graded, tmp_path):
    folder = folder_with("wrong", kinds, tmp_path)
    for result in (graded["wrong"], json.loads(grader("check", "--json", cwd=folder, expect=1).stdout)):
        assert list(losses(result)) == NAMES
        assert all(one["counterexample"] for one in result["exercises"])
        assert "\nIts square is not c.\n" in exercises_of(result)["root"]["diagnosis"][0]["message"]
    report = run(sys.executable, "-m", "pytest", cwd=folder, expect=1).stdout
    assert all(f"{name}: whole answer failed" in report for name in NAMES)


def test_plain_tests_earn_their_weight(kinds, graded, tmp_path):
    folder = folder_with("subtle", kinds, tmp_path)
    public = {"midpoint": 4, "halve": 2.5}
    assert losses(graded["subtle"]) == public | {"Centroid": 5, "root": 10}
    checked = json.loads(grader("check", "--json", cwd=folder, expect=1).stdout)
    assert losses(checked) == public
    assert "x=array(" in exercises_of(checked)["halve"]["checks"][-1]["message"]
    assert " at 0x" not in json.dumps(checked)
    report = run(sys.executable, "-m", "pytest", cwd=folder, expect=1).stdout
    assert "It refuses b < a failed" in report
    assert "2 failed" in report


def test_a_constant_earns_nothing_from_the_tests_that_it_passes(kinds, tmp_path):
    folder = folder_with("constant", kinds, tmp_path)
    assert json.loads(grader("check", "--json", cwd=folder, expect=1).stdout)["score"] == 0


def test_only_the_title_of_a_hidden_test_reaches_a_result(kinds, graded):
    assert "A second fit replaces the first" in json.dumps(graded["subtle"])
    for path in filter(lambda path: path.is_file(), (kinds / "out").rglob("*")):
        assert not any(secret in path.read_bytes() for secret in (b"31337", b"3.1337", b"secret")), path
