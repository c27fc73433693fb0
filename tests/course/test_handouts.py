"""Every stored case keeps what its handout promises, and the references give the handouts' examples."""

import inspect
import json
import re
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from made_up_course import every_case, reference_functions, scored_cases
from support.commands import ROOT

NAMES = ["regularization", "solvers", "overfitting"]


def handout(name):
    return " ".join((ROOT / "assignments" / name / "README.md").read_text("utf-8").split())


def manifest(name):
    return json.loads((ROOT / "assignments" / name / "assignment.json").read_bytes())


@cache
def named_cases(name):
    """Each is an exercise's name, and a case's arguments as attributes."""
    reference, found = reference_functions(name), []
    for exercise, cases in every_case(name).items():
        signature = inspect.signature(reference[exercise])
        for case in cases:
            bound = signature.bind(*case)
            bound.apply_defaults()
            found.append((exercise, SimpleNamespace(**bound.arguments)))
    return found


def has_shape(value, *shape):
    return isinstance(value, np.ndarray) and value.shape == shape and value.size and np.isfinite(value).all()


def is_number(value):
    return isinstance(value, int | float) and np.isfinite(value)


def is_count(value, most=np.inf):
    return isinstance(value, int) and 1 <= value <= most


def has_examples(X, y):
    return X.ndim == 2 and has_shape(X, *X.shape) and has_shape(y, len(X))


def has_one_solution(case):
    return case.lambda_ > 0 or np.linalg.matrix_rank(np.c_[np.ones(len(case.X)), case.X]) > case.X.shape[1]


def has_parameters(case):
    return has_shape(case.w, case.X.shape[1]) and is_number(case.b)


def has_lambda(case):
    return is_number(case.lambda_) and case.lambda_ >= 0


def has_labels(case):
    return set(case.y) <= {0, 1}


SPLIT = "learning_curve|select"

# The handout, its words, a pattern for the exercises that they are about, and what they mean for a case.
PROMISES = [
    ("regularization", "m examples, one a row, each with n features", "", lambda c: has_examples(c.X, c.y)),
    ("regularization", "| `w` | (n,) | the weights | | `b` | a number |", "", has_parameters),
    ("regularization", r"a number $\lambda \ge 0$", "", has_lambda),
    ("regularization", "the probability that the label is 1", "logistic", has_labels),
    ("solvers", "m examples, one a row, each with n features", "", lambda c: has_examples(c.X, c.y)),
    ("solvers", "| `w`, `b` | (n,), a number |", "descent", has_parameters),
    ("solvers", r"a number | $\lambda \ge 0$", "", has_lambda),
    ("solvers", "for logistic regression, each is 0 or 1", "logistic|cost", has_labels),
    ("solvers", "`num_iters` updates (at least one)", "descent", lambda c: is_count(c.num_iters)),
    ("solvers", "a little way against its derivative", "descent", lambda c: c.alpha > 0),
    ("solvers", r"$\lambda = 0$ only where the solution is unique", "normal", has_one_solution),
    ("solvers", "`X` already has the column of ones", "cost", lambda c: (c.X[:, 0] == 1).all()),
    (
        "solvers",
        "`theta` has shape (n + 1,)",
        "cost",
        lambda c: has_shape(c.theta, c.X.shape[1]) and len(c.theta) > 1,
    ),
    (
        "solvers",
        r"$\lambda > 0$, and `y` holds both classes",
        "fit",
        lambda c: c.lambda_ > 0 and set(c.y) == {0, 1},
    ),
    ("overfitting", "| `X`, `y` | (m, n), (m,) |", SPLIT, lambda c: has_examples(c.X, c.y)),
    (
        "overfitting",
        "| `X_val`, `y_val` | (m_val, n), (m_val,) |",
        SPLIT,
        lambda c: has_examples(c.X_val, c.y_val) and c.X_val.shape[1] == c.X.shape[1],
    ),
    ("overfitting", r"a number | $\lambda \ge 0$", "learning_curve|select_features", has_lambda),
    ("overfitting", "For `x` of shape (m,)", "polynomial", lambda c: has_shape(c.x, len(c.x))),
    (
        "overfitting",
        "For `x1` and `x2` of shape (m,)",
        "map",
        lambda c: has_shape(c.x1, len(c.x2)) and has_shape(c.x2, len(c.x1)),
    ),
    ("overfitting", "The degree is at least 1", "polynomial|map", lambda c: is_count(c.degree)),
    ("overfitting", r"The checks use $\lambda > 0$", "learning_curve", lambda c: c.lambda_ > 0),
    (
        "overfitting",
        "each value in the list `lambdas`",
        "select_lambda",
        lambda c: isinstance(c.lambdas, list) and min(c.lambdas) >= 0,
    ),
    ("overfitting", r"$1 \le k \le n$", "select_features", lambda c: is_count(c.k, c.X.shape[1])),
]


@pytest.mark.parametrize(("name", "words", "exercises", "holds"), PROMISES)
def test_every_case_keeps_the_promise(name, words, exercises, holds):
    assert words in handout(name)
    cases = [case for exercise, case in named_cases(name) if re.search(exercises, exercise)]
    assert cases and [case for case in cases if not holds(case)] == []


@pytest.mark.parametrize("name", NAMES)
def test_the_points_are_as_stated(name):
    text = handout(name)
    for exercise in manifest(name)["exercises"]:
        stated = re.search(rf"`{exercise['name']}` \((\d+) points\)|is worth (\d+) points", text)
        assert int(stated[1] or stated[2]) == exercise["points"]


def test_the_normal_equation_gets_too_few_examples_and_a_repeated_column():
    assert "the checks include such inputs" in handout("solvers")
    tables = [X for (X, *_), _ in scored_cases("solvers", "normal_equation_reg")]
    assert any(len(X) <= X.shape[1] for X in tables)
    assert any(len(X) > X.shape[1] > np.unique(X, axis=1).shape[1] for X in tables)


def test_the_fits_are_as_few_and_as_easy_as_stated():
    text, reference = handout("solvers"), reference_functions("solvers")
    fits = scored_cases("solvers", "fit_logistic_reg")
    assert "up to 40 fits" in text and len(fits) < 40
    assert f"may take {manifest('solvers')['exercises'][-1]['seconds']:g} seconds" in text
    assert r"a few hundred updates with $\alpha = 0.5$ are plenty" in text
    for (X, y, lambda_), best in fits:
        found = reference["gradient_descent_logistic_reg"](X, y, 0 * X[0], 0, 0.5, lambda_, 200)
        cost, least = (
            reference["cost_function_reg"](np.r_[b, w], np.c_[np.ones(len(X)), X], y, lambda_)[0]
            for w, b in (found, best)
        )
        assert cost - least < 1e-5


ONE_TWO, ONES, LABELS = np.array([[1.0], [2.0]]), np.ones(2), np.array([0, 1])
ZERO, TWO = np.zeros(1), np.array([2.0])


@pytest.mark.parametrize(
    ("name", "exercise", "arguments", "answer"),
    [
        ("regularization", "compute_cost_linear_reg", (ONE_TWO, ONES, TWO, 0, 1), [3.5]),
        ("regularization", "compute_gradient_linear_reg", (ONE_TWO, ONES, TWO, 0, 1), [2, 4.5]),
        ("regularization", "compute_cost_logistic_reg", (ONE_TWO, LABELS, ZERO, 0, 1), [np.log(2)]),
        ("solvers", "gradient_descent_linear_reg", (ONE_TWO, ONES, TWO, 0, 0.1, 1, 1), [1.55, -0.2]),
        ("solvers", "gradient_descent_logistic_reg", (ONE_TWO, LABELS, ZERO, 0, 0.1, 1, 1), [0.025, 0]),
        ("solvers", "normal_equation_reg", (2 * ONE_TWO - 2, 4 * LABELS, 2), [1, 1]),
        ("solvers", "normal_equation_reg", (2 * ONE_TWO - 2, 4 * LABELS, 0), [2, 0]),
    ],
)
def test_the_reference_gives_the_worked_example(name, exercise, arguments, answer):
    got = reference_functions(name)[exercise](*arguments)
    assert np.r_[got] == pytest.approx(answer)
