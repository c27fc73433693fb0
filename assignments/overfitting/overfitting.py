"""Seeing overfitting, and its remedies. README.md explains each function.

X has shape (m, n) and y has shape (m,). X_val and y_val are other examples, with the same n features.
No function may change its arguments.
"""

import numpy as np


def fit(X, y, lambda_):
    """Return (w, b) of the regularized linear fit. X has no column of ones."""
    m, n = np.shape(X)
    # Each extra row asks for one weight to be zero.
    rows = np.r_[np.c_[X, np.ones(m)], np.sqrt(lambda_) * np.eye(n, n + 1)]
    solution = np.linalg.lstsq(rows, np.r_[y, np.zeros(n)], rcond=None)[0]
    return solution[:n], solution[n]


def polynomial_features(x, degree):
    """Return an array of shape (m, degree): the powers of x, from the first up. x has shape (m,)."""
    # YOUR CODE HERE
    raise NotImplementedError


def map_feature(x1, x2, degree):
    """Return a column for each product of powers of x1 and x2, up to degree. Both have shape (m,)."""
    # YOUR CODE HERE
    raise NotImplementedError


def learning_curve(X, y, X_val, y_val, lambda_):
    """Return (train_errors, val_errors), each of shape (m,), of the fits to the first 1, 2, ..., m rows."""
    # YOUR CODE HERE
    raise NotImplementedError


def select_lambda(X, y, X_val, y_val, lambdas):
    """Return the value in the list lambdas whose fit has the least validation error."""
    # YOUR CODE HERE
    raise NotImplementedError


def select_features(X, y, X_val, y_val, k, lambda_):
    """Return a list of k column indices, in the order that greedy forward selection picks them."""
    # YOUR CODE HERE
    raise NotImplementedError
