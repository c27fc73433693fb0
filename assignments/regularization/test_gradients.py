"""Gradient checks: is your gradient really the slope of your own cost?

These tests earn no points. They are here for you to read, run, change and reuse:

    python -m pytest test_gradients.py

A gradient check needs no answer key. Nudge one parameter a little each way, see how far the cost moves, and
compare that slope with what your gradient says. It works for any model that you will ever write.

It only shows that the two functions agree. If both leave out the same term, it passes, and both are wrong.
"""

import numpy as np
import pytest
from checks import linear, logistic
from hypothesis import given, settings

pytestmark = pytest.mark.practice  # no points

# Too large a step measures the curve's bend as well as its slope. Too small a step subtracts two nearly
# equal costs, and leaves mostly rounding error. 1e-5 is usual in float64; this one suits float32 too.
STEP = 0.01


# `linear()` is a Hypothesis "strategy": a recipe for random (X, y, w, b, lambda_). @given runs the test on
# many of them. When one fails, Hypothesis looks for the simplest that still fails, and shows you that one.
# `student` is your own file.
@pytest.mark.exercise("compute_gradient_linear_reg")
@settings(max_examples=25)
@given(problem=linear())
def test_linear_gradient(student, problem):
    """The linear gradient is the slope of your own cost."""
    check_gradient(student.compute_cost_linear_reg, student.compute_gradient_linear_reg, *problem)


@pytest.mark.exercise("compute_gradient_logistic_reg")
@settings(max_examples=25)
@given(problem=logistic())
def test_logistic_gradient(student, problem):
    """The logistic gradient is the slope of your own cost."""
    check_gradient(student.compute_cost_logistic_reg, student.compute_gradient_logistic_reg, *problem)


def check_gradient(cost, gradient, X, y, w, b, lambda_):
    """Compare each entry of the gradient with the slope of the cost along that one parameter."""
    # With b and the weights in one vector, one loop serves them all.
    parameters = np.array([b, *w])
    names = ["b", *(f"w[{j}]" for j in range(len(w)))]

    def cost_at(point):
        # Each call gets copies, so that a function that changes its arguments cannot spoil the next call.
        value = cost(X.copy(), y.copy(), point[1:].copy(), float(point[0]), lambda_)
        assert value is not None and np.shape(value) == (), "Your cost should return a single number."
        return float(value)

    answer = gradient(X.copy(), y.copy(), w.copy(), b, lambda_)
    assert answer is not None and [np.shape(part) for part in answer] == [(), w.shape], (
        f"Your gradient should return (dj_db, dj_dw): a number, then an array of shape {w.shape}."
    )
    dj_db, dj_dw = answer

    # Each row of `nudges` moves one parameter, and leaves the others where they are.
    nudges = STEP * np.eye(len(parameters))
    for name, claimed, nudge in zip(names, [dj_db, *dj_dw], nudges, strict=True):
        above, below = cost_at(parameters + nudge), cost_at(parameters - nudge)
        # Rise over run. Stepping both ways, a "central difference", cancels most of the bend.
        slope = (above - below) / (2 * STEP)
        # Never compare floats with ==. Allow a little for the bend, and for rounding in a large cost.
        allowed = 0.002 * (1 + abs(slope)) + 0.0001 * abs(above)
        if abs(claimed - slope) <= allowed:  # never true of NaN
            continue
        pytest.fail(
            f"Your gradient and your cost disagree about {name}.\n"
            f"Moving {name} by {STEP} each way takes your cost from {below:.6g} to {above:.6g}, "
            f"a slope of {slope:.4g}. Your gradient says {claimed:.4g}.\n"
            f"This is with X = {X.tolist()}, y = {y.tolist()}, w = {w.tolist()}, b = {b} "
            f"and lambda_ = {lambda_}.\n"
            "The slip may be in either function. Try this input with lambda_ = 0: if they then agree, "
            "compare their penalties. If one number is a simple multiple of the other, look for a lost sign "
            "or factor."
        )
