"""Keeps only the cases that have one right answer, whatever the method."""

import numpy as np
import overfitting

WORST_CONDITION = 1000
MARGIN = 0.01
LEAST_GAP = 1e-4  # errors that are both nearly zero differ only by rounding


def is_well_conditioned(X, lambda_):
    design = np.c_[np.ones(len(X)), X]
    return np.linalg.cond(design.T @ design + np.diag([0] + [lambda_] * X.shape[1])) <= WORST_CONDITION


def has_a_clear_winner(candidates, y, y_val):
    """Each candidate is (X, X_val, lambda_). Fits to zeros tie exactly, and no other tie is safe."""
    if not all(is_well_conditioned(X, lambda_) for X, _, lambda_ in candidates):
        return False
    best, *others = sorted(
        overfitting.error(X_val, y_val, *overfitting.fit(X, y, lambda_)) for X, X_val, lambda_ in candidates
    )
    return not y.any() or all(other - best >= max(MARGIN * other, LEAST_GAP) for other in others)


def learning_curve(X, y, X_val, y_val, lambda_):
    return all(is_well_conditioned(X[: i + 1], lambda_) for i in range(len(X)))


def select_lambda(X, y, X_val, y_val, lambdas):
    return has_a_clear_winner([(X, X_val, lambda_) for lambda_ in lambdas], y, y_val)


def select_features(X, y, X_val, y_val, k, lambda_):
    chosen = overfitting.select_features(X, y, X_val, y_val, k, lambda_)
    rounds = [[[*chosen[:i], j] for j in range(X.shape[1]) if j not in chosen[:i]] for i in range(k)]
    return all(
        has_a_clear_winner([(X[:, columns], X_val[:, columns], lambda_) for columns in options], y, y_val)
        for options in rounds
    )
