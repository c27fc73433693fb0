"""Regularized linear and logistic regression. README.md explains each formula.

X has shape (m, n), y has shape (m,), w has shape (n,), b is a number, and lambda_ is 0 or more.
No function may change its arguments.
"""

import numpy as np


def sigmoid(z):
    """The logistic function of a number, or of each entry of an array."""
    return 1 / (1 + np.exp(np.negative(z)))


def compute_cost_linear_reg(X, y, w, b, lambda_=1):
    """Return the regularized cost of linear regression, as a number."""
    # YOUR CODE HERE
    raise NotImplementedError


def compute_gradient_linear_reg(X, y, w, b, lambda_):
    """Return (dj_db, dj_dw) for that cost: first a number, then an array of shape (n,)."""
    # YOUR CODE HERE
    raise NotImplementedError


def compute_cost_logistic_reg(X, y, w, b, lambda_=1):
    """Return the regularized cost of logistic regression, as a number. Each label in y is 0 or 1."""
    # YOUR CODE HERE
    raise NotImplementedError


def compute_gradient_logistic_reg(X, y, w, b, lambda_):
    """Return (dj_db, dj_dw) for that cost: first a number, then an array of shape (n,)."""
    # YOUR CODE HERE
    raise NotImplementedError
