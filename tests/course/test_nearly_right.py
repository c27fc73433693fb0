"""Where `regularization` draws the line: small guards are right, and caps on sizes are wrong."""

import pytest
from made_up_course import failures, hidden_results, public_result
from regularization_answers import GUARDED, NEARLY_RIGHT
from support.answers import EXERCISES, LOGISTIC_COST
from support.commands import exercises_of

NAME = "regularization"


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    wrong = {student: script for student, (script, _) in NEARLY_RIGHT.items()}
    return hidden_results(tmp_path_factory.mktemp(NAME), NAME, GUARDED | wrong)


@pytest.mark.parametrize("student", GUARDED)
def test_a_small_guard_gets_full_marks_and_advice(graded, student):
    assert graded[student]["score"] == 100
    assert any("logaddexp" in advice for advice in exercises_of(graded[student])[LOGISTIC_COST]["advice"])


@pytest.mark.parametrize("student", NEARLY_RIGHT)
def test_a_nearly_right_answer_loses_points(graded, student):
    assert set(failures(graded[student])) == NEARLY_RIGHT[student][1]


@pytest.mark.parametrize(
    ("student", "term"), [("10-weights", "penalty"), ("256-rows", "data"), ("large-floor", "data")]
)
def test_the_wrong_term_is_blamed(graded, student, term):
    for name in failures(graded[student]):
        assert term in {finding["where"] for finding in exercises_of(graded[student])[name]["diagnosis"]}


def test_the_public_checks_draw_the_same_line(tmp_path):
    assert public_result(tmp_path / "right", NAME, GUARDED["plus-1e-5"])["score"] == 100
    wrong = public_result(tmp_path / "wrong", NAME, NEARLY_RIGHT["128-weights"][0])
    assert list(failures(wrong)) == EXERCISES
