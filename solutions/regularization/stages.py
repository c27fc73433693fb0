"""The right formulas in stages, so that a known mistake can replace just one."""

import numpy as np

LINEAR_COST, LINEAR_GRADIENT = "compute_cost_linear_reg", "compute_gradient_linear_reg"
LOGISTIC_COST, LOGISTIC_GRADIENT = "compute_cost_logistic_reg", "compute_gradient_logistic_reg"
COSTS, GRADIENTS = [LINEAR_COST, LOGISTIC_COST], [LINEAR_GRADIENT, LOGISTIC_GRADIENT]
ALL = [*COSTS, *GRADIENTS]
LINEAR, LOGISTIC = [LINEAR_COST, LINEAR_GRADIENT], [LOGISTIC_COST, LOGISTIC_GRADIENT]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


# The data term is built in four stages, and a mistake replaces one of them:
# the scores z, the predictions f, each row's share, and the total of the shares.


def scores(X, w, b):
    return X @ w + b


def squared_error(f, y, X):
    return (f - y) ** 2 / 2


def log_loss(f, y, X):
    return -y * np.log(f) - (1 - y) * np.log(1 - f)


def slopes(errors, X):
    """A row for each example: its share of dj_db, then of dj_dw."""
    return np.column_stack([errors, errors[:, None] * X])


def error_slopes(f, y, X):
    return slopes(f - y, X)


def total(shares):
    return shares.sum(axis=0) / len(shares)


RIGHT = {
    LINEAR_COST: {"predict": lambda z: z, "share": squared_error},
    LINEAR_GRADIENT: {"predict": lambda z: z, "share": error_slopes},
    LOGISTIC_COST: {"predict": sigmoid, "share": log_loss},
    LOGISTIC_GRADIENT: {"predict": sigmoid, "share": error_slopes},
}
