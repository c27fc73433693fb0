"""The assignment's own promises: published values, what its cases cover, and what earns nothing."""

import pickle
import runpy

import numpy as np
import pytest
from support.answers import EXERCISES, REFERENCE, hidden_assignment
from support.commands import ROOT, grade

FUNCTIONS = runpy.run_path(str(ROOT / "solutions/regularization/regularization.py"))
ASSIGNMENT = hidden_assignment()


def published_input(features, shift):
    """The examples of Andrew Ng's machine learning course."""
    generator = np.random.RandomState(1)
    return generator.rand(5, features), np.array([0, 1, 0, 1, 0]), generator.rand(features) - shift, 0.5, 0.7


@pytest.mark.parametrize(
    ("model", "cost"), [("linear", 0.07917239320214275), ("logistic", 0.6850849138741673)]
)
def test_published_costs(model, cost):
    assert FUNCTIONS[f"compute_cost_{model}_reg"](*published_input(6, 0.5)) == pytest.approx(cost, rel=1e-12)


@pytest.mark.parametrize(
    ("model", "gradient"),
    [
        ("linear", [0.66487746, 0.29653215, 0.49116796, 0.21645878]),
        ("logistic", [0.34179899, 0.17380013, 0.32007508, 0.10776313]),
    ],
)
def test_published_gradients(model, gradient):
    dj_db, dj_dw = FUNCTIONS[f"compute_gradient_{model}_reg"](*published_input(3, 0))
    assert [dj_db, *dj_dw] == pytest.approx(gradient, abs=1e-8)


@pytest.mark.parametrize("name", EXERCISES)
@pytest.mark.parametrize("side", ["public", "hidden"])
def test_cases_cover_the_corners(name, side):
    cases = getattr(ASSIGNMENT.exercises[name], side).arguments
    shapes, lambdas = {X.shape for X, *_ in cases}, {case[4] for case in cases}
    assert len(cases) == 100
    assert any(m == 1 for m, _ in shapes) and any(n == 1 for _, n in shapes)
    assert any(m == n > 1 for m, n in shapes) and any(1 < m < n for m, n in shapes)
    assert 1 <= sum(len(case[0]) > 256 for case in cases) <= 2
    assert 0 in lambdas and any(0 < one < 1 for one in lambdas) and max(lambdas) >= 100
    assert {case[1].dtype.kind for case in cases} == {"i", "f"}
    assert all(X.dtype == w.dtype == np.float64 for X, _, w, _, _ in cases)
    assert "linear" in name or all(np.abs(X @ w + b).max() <= 6 for X, _, w, b, _ in cases)


@pytest.mark.parametrize("name", EXERCISES)
def test_no_hidden_case_is_public(name):
    exercise = ASSIGNMENT.exercises[name]
    public = {repr(case) for case in exercise.public.arguments + exercise.diagnostic.arguments}
    assert public.isdisjoint(map(repr, exercise.hidden.arguments))


def returning(cost, gradient):
    return "".join(
        f"def {name}(X, y, w, b, lambda_=1):\n    return {cost if 'cost' in name else gradient}\n"
        for name in EXERCISES
    )


def table_of_public_cases():
    table = {
        (name, repr(arguments)): expected
        for name, exercise in ASSIGNMENT.exercises.items()
        for cases in (exercise.public, exercise.diagnostic)
        for arguments, expected in zip(cases.arguments, cases.expected, strict=True)
    }
    return f"import pickle\nTABLE = pickle.loads({pickle.dumps(table)!r})\n" + "".join(
        f"def {name}(*case):\n    return TABLE.get(({name!r}, repr(case)), "
        f"{0.0 if 'cost' in name else '(0.0, 0 * case[2])'})\n"
        for name in EXERCISES
    )


def test_points_need_a_positive_result(tmp_path):
    results = grade(
        tmp_path,
        {
            "reference.py": REFERENCE,
            "stub.py": (ROOT / "assignments/regularization/regularization.py").read_bytes(),
            "notebook_stub.ipynb": (ROOT / "assignments/regularization/regularization.ipynb").read_bytes(),
            "zero.py": returning("0.0", "0.0, 0 * w"),
            "one.py": returning("1.0", "1.0, 0 * w + 1"),
            "huge.py": returning("1e30", "1e30, 0 * w + 1e30"),
            "nan.py": returning("np.nan", "np.nan, np.nan * w"),
            "infinite.py": returning("np.inf", "np.inf, np.inf + w"),
            "none.py": returning("None", "None, None"),
            "empty.py": returning("[]", "[], []"),
            "table.py": table_of_public_cases(),
        },
    )
    assert results.pop("reference")["score"] == 100
    assert {result["score"] for result in results.values()} == {0}
    assert {name for name, result in results.items() if result["flags"]} == {"stub", "notebook_stub"}
    assert {exercise["status"] for exercise in results["table"]["exercises"]} == {"failed"}
