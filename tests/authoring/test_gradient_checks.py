"""Gradient checks of a layer, and over a dict of parameters."""

import pytest
from small_course import CHECKS_PATH, REFERENCE_PATH, edited
from support.commands import built, exercises_of, grade, grader, write_files

REFERENCE = """
import numpy as np


def forward(x, w):
    return x * w, (x, w)


def backward(dout, cache):
    x, w = cache
    return dout * w, (dout * x).sum(axis=0)


def loss(params, x):
    h = np.tanh(x @ params["W1"])
    return np.sum((h + params["b1"]) ** 2), h


def grads(params, x):
    h = np.tanh(x @ params["W1"])
    outer = 2 * (h + params["b1"])
    return {"db1": outer.sum(axis=0), "dW1": x.T @ (outer * (1 - h**2))}
"""

CHECKS = """
from hypothesis import strategies as st

from grader import Gradient, exercise
from grader.strategies import dense

x, w = dense((2, 2)), dense(2)
problems = st.tuples(st.fixed_dictionaries({"W1": dense((2, 2)), "b1": w}), x)
exercise("forward", st.tuples(x, w), points=1, cases=5, call=lambda forward, x, w: forward(x, w)[0])
exercise(
    "backward", st.tuples(x, w, x), points=2, cases=5, returns=("dx", "dw"),
    call=lambda backward, x, w, dout, *, forward: backward(dout, forward(x, w)[1]),
    gradient=Gradient("forward", ("x", "w"), upstream="dout"),
)
exercise("loss", problems, points=1, cases=5)
exercise("grads", problems, points=2, cases=5, gradient=Gradient("loss", "params"))
"""
SLIPS = {"(dout * x).sum": "(dout * x).mean", "1 - h**2": "1 - h"}


def test_the_wrong_parameter_is_named(tmp_path):
    course = built(tmp_path, {REFERENCE_PATH: REFERENCE, CHECKS_PATH: CHECKS, "solutions/hw/seed": "1"})
    files = {"right.py": REFERENCE, "wrong.py": edited(REFERENCE, SLIPS)}
    results = grade(tmp_path, files, name="hw", course=course)
    assert (results["right"]["score"], results["wrong"]["score"]) == (6, 2)
    wrong = exercises_of(results["wrong"])
    assert wrong["backward"]["advice"][0].endswith("your own forward. This shows in dw.")
    assert wrong["grads"]["advice"][0].endswith("your own loss. This shows in result['dW1'].")


@pytest.mark.parametrize(
    ("slip", "named"), list(zip(SLIPS, ["forward: see dw", "loss: see result['dW1']"], strict=True))
)
def test_a_slip_in_the_reference_is_named(tmp_path, slip, named):
    write_files(tmp_path, {REFERENCE_PATH: edited(REFERENCE, {slip: SLIPS[slip]}), CHECKS_PATH: CHECKS})
    assert f"not the gradient of {named}" in grader("build", "hw", cwd=tmp_path, expect=2).stderr
