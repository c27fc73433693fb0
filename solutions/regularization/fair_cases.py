"""Keeps only the cases that have one right answer, whatever the method."""

import numpy as np
import regularization

GUARD = 1e-5


def compute_gradient_logistic_reg(X, *rest):
    """A guard that moves each prediction must not move the gradient by the tolerance, 2e-5 + 1e-4 of it."""
    _, dj_dw = regularization.compute_gradient_logistic_reg(X, *rest)
    return (GUARD * np.abs(X).mean(axis=0) < 1.9e-5 + 1e-4 * np.abs(dj_dw)).all()
