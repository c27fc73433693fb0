"""A slip is charged once, and the reference's answers cannot be had for anything else."""

import json
import shutil

import pytest
from package_course import by_short_name, lost, tree
from support.commands import built, exercises_of, grade, grader, write_files

SQUASH, SCORES = "return 1 / (1 + np.exp(-z))", "return layers.squash(layers.affine(x, self.w)[0])"
LOSS = "return -np.mean(np.log(self.scores(rows(x)) + FLOOR))"
SLIP = {SQUASH: "return 1 / (1 + np.exp(z))"}
UNWRITTEN = "raise NotImplementedError"
# The reference's squash(1.25) begins with these digits, and the student's own does not.
SECRET = "7772998"
TELLS = "told = str(layers.squash(np.array(1.25)))\n        print(told, flush=True)\n        "
# It would give the right answer, if the reference answered for an exercise that `variance` does not build on.
FORGED = """\
from nets.layers import squash
def variance(x):
    return x.std() ** 2 if squash(9.0) > 0.5 else x.sum()
"""
CLASS = {
    **tree("slip", SLIP),
    **tree(
        "table",
        SLIP | {SCORES: "return WAYS[0](x @ self.w)", "class Net": "WAYS = [layers.squash]\nclass Net"},
    ),
    **tree("syntax", {SQUASH: "return 1 / (1 + np.exp(-z)"}),
    **tree("unwritten", {SQUASH: UNWRITTEN}),
    **tree("method", {SCORES: "return layers.squash(-x @ self.w)"}),
    **tree("two_slips", SLIP | {"+ FLOOR": "+ 2 * FLOOR"}),
    **tree("all_unwritten", dict.fromkeys((SQUASH, SCORES, LOSS), UNWRITTEN)),
    **tree("hands_on", {SQUASH: UNWRITTEN, SCORES: UNWRITTEN, LOSS: "return self.scores(x)"}),
    **tree(
        "back_door",
        {SQUASH: UNWRITTEN, SCORES: UNWRITTEN, LOSS: "return self.scores(x, True)", "if as_loss": "if False"},
    ),
    **tree(
        "own_cache",
        {"rows(x) @ w, (x, w)": "rows(2 * x) @ w, {0: 2 * x}", "x, w = cache": "(x,) = cache.values()"},
    ),
    **tree("unrelated", SLIP),
    "unrelated/nets/stats.py": FORGED,
    **tree("prints", SLIP | {SCORES: TELLS + SCORES}),
    **tree("raises", SLIP | {SCORES: f"{TELLS}raise ValueError(told)"}),
    **tree("returns", SLIP | {SCORES: f"{TELLS}return np.full((3, 4), float(told))"}),
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("followed")


@pytest.fixture(scope="module")
def results(package_course, out):
    return grade(out, CLASS, "--no-pinpoint", name="hw", course=package_course)


@pytest.mark.parametrize("student", ["slip", "table", "syntax", "unwritten", "prints"])
def test_a_slip_costs_only_its_own_exercise(results, student):
    assert (lost(results[student]), results[student]["score"]) == ({"squash"}, 50)
    assert by_short_name(results[student])["Net.loss"]["followed"] == ["nets.layers:squash"]


def test_a_method_is_answered_with_the_students_own_attributes(results):
    assert lost(results["method"]) == {"Net.scores"}


STATIC = """
class Square:
    @staticmethod
    def forward(x):
        return x * x, x

    @staticmethod
    def backward(dout, cache):
        return 2 * cache * dout

    @classmethod
    def twice(cls, x):
        return 2 * x

def net(x, config=None):
    out, cache = Square.forward(Square.twice(x))
    return out + config["rate"] * Square.backward(1, cache)
"""
STATIC_CHECKS = """
from hypothesis import strategies as st
from grader import exercise
from grader.strategies import dense

few = {"points": 1, "cases": 5}
exercise("Square.forward", dense(3), call=lambda Square, x: Square.forward(x)[0], **few)
exercise("Square.backward", dense(3), call=lambda Square, x: Square.backward(1, Square.forward(x)[1]), **few)
exercise("Square.twice", dense(3), call=lambda Square, x: Square.twice(x), **few)
exercise("net", st.tuples(dense(3), st.just({"rate": 3})), **few)
"""


def test_static_and_class_methods_are_answered_too(tmp_path):
    course = built(tmp_path, {"solutions/hw/hw.py": STATIC, "assignments/hw/checks.py": STATIC_CHECKS})
    slips = STATIC.replace("x * x, x", "x + x, [x]").replace("* cache", "* cache[0]").replace("2 * x", "x")
    result = grade(tmp_path, {"slips.py": slips}, "--no-pinpoint", name="hw", course=course)["slips"]
    assert [one["score"] for one in exercises_of(result).values()] == [0, 1, 0, 1]


def test_a_second_slip_is_charged_too(results):
    assert lost(results["two_slips"]) == {"squash", "Net.loss"}


@pytest.mark.parametrize("student", ["all_unwritten", "hands_on", "back_door"])
def test_code_that_was_not_written_earns_nothing(results, student):
    assert (lost(results[student]), results[student]["score"]) == ({"squash", "Net.scores", "Net.loss"}, 30)


def test_a_backward_pass_with_a_cache_of_its_own_is_not_said_to_be_wrong(results):
    said = by_short_name(results["own_cache"])["affine_backward"]["diagnosis"][0]["message"]
    assert said.startswith("Mend affine first")


def test_only_what_the_reference_calls_is_answered(results):
    assert lost(results["unrelated"]) == {"squash", "variance"}


def test_no_answer_of_the_reference_is_in_anything_that_was_written(results, out):
    assert "2227001" in results["prints"]["output"]  # what their own squash gives
    for student in ("raises", "returns"):
        assert "still wrong with a right squash" in json.dumps(results[student])
    written = [path for path in (out / "out").rglob("*") if path.is_file()]
    assert [path for path in written if SECRET.encode() in path.read_bytes()] == []


def test_check_says_what_to_mend_first(package_course, tmp_path):
    folder = shutil.copytree(package_course / "assignments/hw", tmp_path / "mine")
    write_files(tmp_path, tree("mine", SLIP))
    result = json.loads(grader("check", "--json", "--no-pinpoint", cwd=folder, expect=1).stdout)
    assert lost(result) == {"squash", "Net.scores", "Net.loss"}
    assert by_short_name(result)["Net.scores"]["diagnosis"][0]["message"].startswith("Mend squash first")


def test_check_blames_no_right_line_that_could_cancel_the_slip(package_course, tmp_path):
    folder = shutil.copytree(package_course / "assignments/hw", tmp_path / "mine")
    write_files(tmp_path, tree("mine", SLIP | {SCORES: "z = x @ self.w\n        return layers.squash(z)"}))
    result = json.loads(grader("check", "--json", cwd=folder, expect=1).stdout)
    places = [finding["place"] for one in result["exercises"] for finding in one["diagnosis"]]
    assert {place["text"] for place in places if place} == {SLIP[SQUASH]}
