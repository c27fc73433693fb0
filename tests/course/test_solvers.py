import numpy as np
import pytest
from made_up_course import failures, hidden_results, public_result, reference_functions, scored_cases, stub_of
from solvers_answers import CONSTANT, COST, FIT, LINEAR, LOGISTIC, NEARLY_RIGHT, NORMAL, RIGHT, WRONG
from support.commands import exercises_of

NAME = "solvers"


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    wrong = {student: script for student, (script, _) in (WRONG | NEARLY_RIGHT).items()}
    scripts = RIGHT | wrong | {"stub": stub_of(NAME), "constant": CONSTANT}
    return hidden_results(tmp_path_factory.mktemp(NAME), NAME, scripts)


@pytest.mark.parametrize("student", RIGHT)
def test_a_right_answer_gets_full_marks(graded, student):
    assert failures(graded[student]) == {}
    assert graded[student]["score"] == 100


@pytest.mark.parametrize("student", ["loops", "float32", "guarded", "nelder-mead"])
def test_it_does_from_the_public_checks_too(student, tmp_path):
    assert public_result(tmp_path, NAME, RIGHT[student])["score"] == 100


def test_a_guard_gets_advice(graded):
    assert "logaddexp" in exercises_of(graded["guarded"])[COST]["advice"][0]


@pytest.mark.parametrize("student", WRONG)
def test_a_usual_mistake_loses_points_and_is_named(graded, student):
    assert failures(graded[student]) == WRONG[student][1]


@pytest.mark.parametrize("student", ["in-turn", "theta0-in-grad", "fit-cut-short"])
def test_the_public_checks_name_it_too(student, tmp_path):
    script, mistakes = WRONG[student]
    assert failures(public_result(tmp_path, NAME, script)) == mistakes


@pytest.mark.parametrize("student", NEARLY_RIGHT)
def test_a_nearly_right_answer_loses_points(graded, student):
    assert set(failures(graded[student])) == NEARLY_RIGHT[student][1]


def test_the_stub_and_constants_get_nothing(graded):
    assert graded["stub"]["score"] == graded["constant"]["score"] == 0


def test_the_reference_gives_the_published_values():
    """From Andrew Ng's machine learning courses, with b as theta[0]."""
    reference, y = reference_functions(NAME), np.array([0, 1, 0, 1, 0])
    random = np.random.RandomState(1)
    X, w = random.rand(5, 6), random.rand(6) - 0.5
    J, _ = reference[COST](np.r_[0.5, w], np.c_[np.ones(5), X], y, 0.7)
    assert pytest.approx(0.6850849138741673) == J
    random = np.random.RandomState(1)
    X, w = random.rand(5, 3), random.rand(3)
    linear = [0.66487746, 0.29653215, 0.49116796, 0.21645878]
    logistic = [0.34179899, 0.17380013, 0.32007508, 0.10776313]
    assert reference[COST](np.r_[0.5, w], np.c_[np.ones(5), X], y, 0.7)[1] == pytest.approx(logistic)
    for name, gradient in [(LINEAR, linear), (LOGISTIC, logistic)]:
        new_w, new_b = reference[name](X, y, w, 0.5, 1, 0.7, 1)
        assert np.r_[0.5 - new_b, w - new_w] == pytest.approx(gradient)
    new_w, new_b = reference[LINEAR](np.zeros((50, 1)), np.ones(50), np.ones(1), 1.0, 0.01, 1, 1)
    assert (new_w[0], new_b) == pytest.approx((0.9998, 1))


@pytest.mark.parametrize("name", [LINEAR, LOGISTIC])
def test_descent_is_stable_and_has_not_converged(name):
    descend = reference_functions(NAME)[name]
    for (X, y, w, b, alpha, lambda_, steps), end in scored_cases(NAME, name):
        assert alpha * (np.linalg.norm(np.c_[np.ones(len(X)), X], 2) ** 2 + lambda_) / len(X) < 2
        for _ in range(steps):
            assert name == LINEAR or np.abs(X @ w + b).max() <= 6
            before, (w, b) = np.r_[w, b], descend(X, y, w, b, alpha, lambda_, 1)
        assert np.abs(np.r_[end] - before).max() > (1e-3 if steps < 1000 else 4e-7)


def test_each_linear_fit_is_a_well_conditioned_minimum():
    for (X, y, lambda_), (w, b) in scored_cases(NAME, NORMAL):
        rows = np.r_[np.c_[X, np.ones(len(X))], lambda_**0.5 * np.eye(len(w), len(w) + 1)]
        assert np.linalg.cond(rows) < 32
        assert np.r_[w, b] == pytest.approx(np.linalg.pinv(rows) @ np.r_[y, 0 * w], abs=1e-9)


def test_each_logistic_fit_has_both_classes_and_is_a_minimum():
    cost = reference_functions(NAME)[COST]
    for (X, y, lambda_), (w, b) in scored_cases(NAME, FIT):
        assert lambda_ > 0 and set(y) == {0, 1} and np.abs(X @ w + b).max() <= 6
        assert np.abs(cost(np.r_[b, w], np.c_[np.ones(len(X)), X], y, lambda_)[1]).max() < 1e-6


def test_the_cost_gets_a_column_of_ones_and_modest_logits():
    for (theta, X, _, _), _ in scored_cases(NAME, COST):
        assert (X[:, 0] == 1).all() and np.abs(X @ theta).max() <= 6
