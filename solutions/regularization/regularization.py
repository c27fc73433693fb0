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
    # BEGIN SOLUTION
    m = len(y)
    errors = X @ w + b - y
    return np.sum(errors**2) / (2 * m) + lambda_ * np.sum(w**2) / (2 * m)
    # END SOLUTION


def compute_gradient_linear_reg(X, y, w, b, lambda_):
    """Return (dj_db, dj_dw) for that cost: first a number, then an array of shape (n,)."""
    # BEGIN SOLUTION
    m = len(y)
    errors = X @ w + b - y
    return np.sum(errors) / m, X.T @ errors / m + lambda_ * w / m
    # END SOLUTION


def compute_cost_logistic_reg(X, y, w, b, lambda_=1):
    """Return the regularized cost of logistic regression, as a number. Each label in y is 0 or 1."""
    # BEGIN SOLUTION
    m = len(y)
    logits = X @ w + b
    losses = np.logaddexp(0, logits) - y * logits
    return np.sum(losses) / m + lambda_ * np.sum(w**2) / (2 * m)
    # END SOLUTION


def compute_gradient_logistic_reg(X, y, w, b, lambda_):
    """Return (dj_db, dj_dw) for that cost: first a number, then an array of shape (n,)."""
    # BEGIN SOLUTION
    m = len(y)
    errors = sigmoid(X @ w + b) - y
    return np.sum(errors) / m, X.T @ errors / m + lambda_ * w / m
    # END SOLUTION
