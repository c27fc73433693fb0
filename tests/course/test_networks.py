import json
import sys

import numpy as np
import pytest
from networks_answers import REFERENCE, RIGHT, WRONG
from support.commands import ROOT, grade, grader, run, write_files

NAME = "networks"
PUBLIC = ROOT / "assignments" / NAME
AUTOMATIC = 90


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    stub = {path: (PUBLIC / path).read_text("utf-8") for path in REFERENCE}
    students = RIGHT | {student: files for student, (files, _) in WRONG.items()} | {"stub": stub}
    files = {f"{student}/{path}": text for student, own in students.items() for path, text in own.items()}
    return grade(tmp_path_factory.mktemp(NAME), files, name=NAME)


def by_name(result):
    return {one["name"].rpartition(":")[2]: one for one in result["exercises"]}


def lost(result):
    return {name for name, one in by_name(result).items() if one["score"] < one["max_score"]} - {
        "which_remedy"
    }


@pytest.mark.parametrize("student", RIGHT)
def test_a_right_answer_gets_every_automatic_point(graded, student):
    assert (lost(graded[student]), graded[student]["score"]) == (set(), AUTOMATIC)
    assert by_name(graded[student])["which_remedy"]["status"] == "unmarked"


@pytest.mark.parametrize("student", WRONG)
def test_a_wrong_answer_loses_only_its_own_points(graded, student):
    assert lost(graded[student]) == {WRONG[student][1]}


def test_the_stub_gets_nothing(graded):
    assert graded["stub"]["score"] == 0


def test_the_wrong_gradients_are_named(graded):
    (advice,) = by_name(graded["unmasked"])["TwoLayerNet.loss"]["advice"]
    assert advice.endswith("This shows in grads['W1'] and grads['b1'].")


def test_a_missing_copy_is_named(graded):
    (finding,) = by_name(graded["shallow_copy"])["early_stopping"]["diagnosis"]
    assert "copy" in finding["message"] and "best_params = " in finding["place"]["text"]


def test_a_student_can_check_and_experiment(tmp_path):
    grader("release", NAME, "--out", tmp_path / NAME, cwd=ROOT)
    folder = write_files(tmp_path / NAME, RIGHT["inline"])
    assert lost(json.loads(grader("check", "--json", cwd=folder).stdout)) == set()
    _, *rows = run(sys.executable, "experiment.py", cwd=folder).stdout.splitlines()
    none, penalty, dropout, stopping = (float(row.split()[-2]) for row in rows)
    assert max(penalty, stopping) < 0.6 < 1 < dropout < none  # as the model answer says


def test_the_handouts_points_and_examples():
    handout = (PUBLIC / "README.md").read_text("utf-8")
    for one in json.loads((PUBLIC / "assignment.json").read_bytes())["exercises"]:
        assert f"`{one['name'].rpartition(':')[2]}` ({one['points']:g} points)" in handout
    own = {}
    exec(REFERENCE["nets/layers.py"] + REFERENCE["nets/training.py"], own)
    out, cache = own["affine_forward"](np.array([[1, 2]]), np.array([[3], [4]]), np.array([5]))
    gradients = own["affine_backward"](np.array([[2]]), cache)
    assert [one.ravel().tolist() for one in (out, *gradients)] == [[16], [6, 8], [2, 4], [2]]
    loss, dscores = own["softmax_loss"](np.zeros((1, 2)), [1])
    assert [loss, *dscores[0]] == pytest.approx([np.log(2), 0.5, -0.5])
    losses = iter([3, 4, 2, 4, 4, 1])
    best, epochs = own["early_stopping"](
        {"w": np.zeros(1)}, lambda params: params["w"].__iadd__(1), lambda _: next(losses), 2, 6
    )
    assert (best["w"], epochs) == (3, 5)
