import base64
import re

import numpy as np
import pytest
from made_up_course import failures, hidden_results, public_result, reference_functions, scored_cases, stub_of
from overfitting_answers import CONSTANT, CURVE, FEATURES, LAMBDA, NEARLY_RIGHT, RIGHT, WRONG

NAME = "overfitting"


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    wrong = {student: script for student, (script, _) in (WRONG | NEARLY_RIGHT).items()}
    scripts = RIGHT | wrong | {"stub": stub_of(NAME), "constant": CONSTANT}
    scripts["summed"] = RIGHT["loops"].replace("total / 2 / len(y)", "total / 2")
    return hidden_results(tmp_path_factory.mktemp(NAME), NAME, scripts)


@pytest.mark.parametrize("student", RIGHT)
def test_a_right_answer_gets_full_marks(graded, student, tmp_path):
    assert failures(graded[student]) == {}
    assert graded[student]["score"] == public_result(tmp_path, NAME, RIGHT[student])["score"] == 100


@pytest.mark.parametrize("student", WRONG)
def test_a_usual_mistake_loses_points_and_is_named(graded, student):
    assert failures(graded[student]) == WRONG[student][1]


@pytest.mark.parametrize("student", ["penalised", "disordered"])
def test_the_public_checks_name_it_too(student, tmp_path):
    script, mistakes = WRONG[student]
    assert failures(public_result(tmp_path, NAME, script)) == mistakes


@pytest.mark.parametrize("student", NEARLY_RIGHT)
def test_a_nearly_right_answer_loses_points(graded, student):
    assert set(failures(graded[student])) == NEARLY_RIGHT[student][1]


def test_the_stub_and_constants_get_nothing(graded):
    assert graded["stub"]["score"] == graded["constant"]["score"] == 0


def test_the_plots_follow_the_students_functions(graded):
    def images(student):
        return [plot["image"] for plot in graded[student]["plots"]]

    right = images("vectorised")
    assert len(right) == 4 and all(right)
    assert images("loops") == right
    assert [one == other for one, other in zip(images("penalised"), right, strict=True)] == [1, 0, 0, 1]
    assert images("stub") == [None] * 4


def test_a_wrong_answers_curves_stay_on_the_axes_under_a_true_caption(graded):
    right, wrong = (graded[student]["plots"][1] for student in ("vectorised", "summed"))
    assert right["message"].startswith("With high bias")
    assert wrong["message"].startswith("Drawn from your learning_curve, which is not right yet.")
    drawing = base64.b64decode(wrong["image"].partition(",")[2]).decode()
    height = float(re.search(r'height="([\d.]+)pt"', drawing)[1])
    curves = re.findall(r'<path d="([^"]*)" clip-path', drawing)
    heights = [float(y) for curve in curves for y in re.findall(r"[ML] \S+ (\S+)", curve)]
    assert len(heights) == 4 * 24 and 0 < min(heights) < max(heights) < height


def test_the_reference_gives_the_handouts_examples():
    reference = reference_functions(NAME)
    X, y = np.array([[0.0], [2.0]]), np.array([0.0, 4.0])
    assert reference["polynomial_features"](np.array([2, 3]), 3).tolist() == [[2, 4, 8], [3, 9, 27]]
    assert reference["map_feature"](np.array([2]), np.array([3]), 2).tolist() == [[2, 3, 4, 6, 9]]
    curves = reference[CURVE](X, y, np.array([[1.0]]), np.array([3.0]), 2)
    assert np.ravel(curves) == pytest.approx([0, 0.5, 4.5, 0.5])
    assert reference[LAMBDA](X, y, np.array([[2.0]]), np.array([3.0]), [0, 2, 6]) == 2


def validation_error(X, y, X_val, y_val, lambda_):
    """By another method than the reference's, on a fit that must be well-conditioned."""
    design = np.c_[X, np.ones(len(X))]
    matrix = design.T @ design + np.diag([lambda_] * X.shape[1] + [0])
    assert np.linalg.cond(matrix) <= 1001
    return (
        np.mean((np.c_[X_val, np.ones(len(X_val))] @ np.linalg.solve(matrix, design.T @ y) - y_val) ** 2) / 2
    )


def wins_clearly(errors, winner):
    others = [error for candidate, error in errors.items() if candidate != winner]
    is_first_of_equals = set(others) <= {errors[winner]} and winner == next(iter(errors))
    return is_first_of_equals or errors[winner] < 0.99 * min(others)


def test_each_fit_of_a_learning_curve_is_unique():
    for (X, y, *rest), (_, errors) in scored_cases(NAME, CURVE):
        assert errors == pytest.approx(
            [validation_error(X[: i + 1], y[: i + 1], *rest) for i in range(len(y))]
        )


def test_each_lambda_wins_clearly():
    for (*examples, lambdas), best in scored_cases(NAME, LAMBDA):
        assert wins_clearly({one: validation_error(*examples, one) for one in lambdas}, best)


def test_each_feature_wins_clearly():
    for (X, y, X_val, y_val, _, lambda_), chosen in scored_cases(NAME, FEATURES):
        for done, winner in enumerate(chosen):
            options = {j: [*chosen[:done], j] for j in range(X.shape[1]) if j not in chosen[:done]}
            errors = {
                j: validation_error(X[:, c], y, X_val[:, c], y_val, lambda_) for j, c in options.items()
            }
            assert wins_clearly(errors, winner)
