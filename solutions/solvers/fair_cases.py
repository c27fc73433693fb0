"""Keeps only the cases that have one right answer, whatever the method."""

import numpy as np
import solvers
from scipy.optimize import minimize

LARGEST_LOGIT = 6
LEAST_LAST_STEP = 1e-3  # far above the tolerance, so one step more or fewer shows
LONG_RUN = 1000  # steps: such a case is built to creep, and shows an answer that stops early
GUARD = 1e-5
LARGEST_EXCESS = 1e-4  # of a right fit's cost over the least
WORST_CONDITION = 1000
# Between these, gradient descent converges for any step up to 1, and in 1,000 steps of 0.1.
LEAST_CURVATURE, MOST_CURVATURE = 0.06, 1.9


def path_of(descent, X, y, w, b, alpha, lambda_, num_iters):
    """A row for the start and for each step: b, then w."""
    path = [np.r_[b, w]]
    for _ in range(num_iters):
        w, b = descent(X, y, w, b, alpha, lambda_, 1)
        path.append(np.r_[b, w])
    return np.array(path)


def is_moving(path):
    return np.abs(path[-1] - path[-2]).max() > LEAST_LAST_STEP


def with_ones(X):
    return np.c_[np.ones(len(X)), X]


def curvature(X, row_weights, lambda_):
    design = with_ones(X)
    return (design.T * row_weights @ design + np.diag([0] + [lambda_] * X.shape[1])) / len(X)


def gradient_descent_linear_reg(*case):
    return case[-1] > LONG_RUN or is_moving(path_of(solvers.gradient_descent_linear_reg, *case))


def gradient_descent_logistic_reg(X, *rest):
    if rest[-1] > LONG_RUN:
        return True
    path = path_of(solvers.gradient_descent_logistic_reg, X, *rest)
    return is_moving(path) and np.abs(with_ones(X) @ path.T).max() <= LARGEST_LOGIT


def normal_equation_reg(X, y, lambda_):
    return np.linalg.cond(curvature(X, 1, lambda_)) <= WORST_CONDITION


def cost_function_reg(theta, X, y, lambda_):
    """A guard that moves each prediction must not move the gradient by the tolerance, 2e-5 + 1e-4 of it."""
    _, grad = solvers.cost_function_reg(theta, X, y, lambda_)
    return (GUARD * np.abs(X).mean(axis=0) < 1.9e-5 + 1e-4 * np.abs(grad)).all()


def is_found_with_no_gradient(X, y, lambda_, best):
    """Nelder and Mead's search, which students may well pick, now and then stalls far from the minimum."""

    def cost(theta):
        return solvers.cost_function_reg(theta, with_ones(X), y, lambda_)[0]

    return minimize(cost, 0 * best, method="Nelder-Mead").fun - cost(best) < LARGEST_EXCESS / 10


def fit_logistic_reg(X, y, lambda_):
    w, b = solvers.fit_logistic_reg(X, y, lambda_)
    f = solvers.sigmoid(X @ w + b)
    least = np.linalg.eigvalsh(curvature(X, f * (1 - f), lambda_))[0]
    most = np.linalg.eigvalsh(curvature(X, 1 / 4, lambda_))[-1]
    is_gentle = least >= LEAST_CURVATURE and most <= MOST_CURVATURE
    return is_gentle and is_found_with_no_gradient(X, y, lambda_, np.r_[b, w])
