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


# BEGIN SOLUTION
def error(X, y, w, b):
    return np.mean((X @ w + b - y) ** 2) / 2


# END SOLUTION


def polynomial_features(x, degree):
    """Return an array of shape (m, degree): the powers of x, from the first up. x has shape (m,)."""
    # BEGIN SOLUTION
    return np.column_stack([x**power for power in range(1, degree + 1)])
    # END SOLUTION


def map_feature(x1, x2, degree):
    """Return a column for each product of powers of x1 and x2, up to degree. Both have shape (m,)."""
    # BEGIN SOLUTION
    return np.column_stack([x1 ** (i - j) * x2**j for i in range(1, degree + 1) for j in range(i + 1)])
    # END SOLUTION


def learning_curve(X, y, X_val, y_val, lambda_):
    """Return (train_errors, val_errors), each of shape (m,), of the fits to the first 1, 2, ..., m rows."""
    # BEGIN SOLUTION
    train_errors, val_errors = [], []
    for i in range(1, len(y) + 1):
        w, b = fit(X[:i], y[:i], lambda_)
        train_errors.append(error(X[:i], y[:i], w, b))
        val_errors.append(error(X_val, y_val, w, b))
    return np.array(train_errors), np.array(val_errors)
    # END SOLUTION


def select_lambda(X, y, X_val, y_val, lambdas):
    """Return the value in the list lambdas whose fit has the least validation error."""
    # BEGIN SOLUTION
    return min(lambdas, key=lambda lambda_: error(X_val, y_val, *fit(X, y, lambda_)))
    # END SOLUTION


def select_features(X, y, X_val, y_val, k, lambda_):
    """Return a list of k column indices, in the order that greedy forward selection picks them."""
    # BEGIN SOLUTION
    chosen = []

    def error_with(column):
        columns = [*chosen, column]
        return error(X_val[:, columns], y_val, *fit(X[:, columns], y, lambda_))

    for _ in range(k):
        chosen.append(min((j for j in range(X.shape[1]) if j not in chosen), key=error_with))
    return chosen
    # END SOLUTION
