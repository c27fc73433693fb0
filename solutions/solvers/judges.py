"""A class run judges a fit by its cost, which the public checks cannot do without giving the cost away."""

import numpy as np

LARGEST_EXCESS = 1e-4


def fit_logistic_reg(got, expected, X, y, lambda_):
    def cost(w, b):
        logits = X @ w + b
        return np.mean(np.logaddexp(0, logits) - y * logits) + lambda_ * (w @ w) / (2 * len(y))

    return cost(*got) - cost(*expected) <= LARGEST_EXCESS
