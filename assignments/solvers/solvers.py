"""Ways to minimise a regularized cost. README.md explains each one.

X has shape (m, n), y has shape (m,), w has shape (n,), b is a number, and lambda_ is 0 or more.
No function may change its arguments.
"""

import numpy as np


def sigmoid(z):
    """The logistic function of a number, or of each entry of an array."""
    return 1 / (1 + np.exp(np.negative(z)))


def gradient_descent_linear_reg(X, y, w, b, alpha, lambda_, num_iters):
    """Return (w, b) after num_iters simultaneous updates on the regularized linear cost."""
    # YOUR CODE HERE
    raise NotImplementedError


def gradient_descent_logistic_reg(X, y, w, b, alpha, lambda_, num_iters):
    """Return (w, b) after num_iters simultaneous updates on the regularized logistic cost."""
    # YOUR CODE HERE
    raise NotImplementedError


def normal_equation_reg(X, y, lambda_):
    """Return the (w, b) that minimise the regularized linear cost. X has no column of ones."""
    # YOUR CODE HERE
    raise NotImplementedError


def cost_function_reg(theta, X, y, lambda_):
    """Return (J, grad) of the regularized logistic cost: a number, then an array of theta's shape.

    Here X has shape (m, n + 1), with ones in its first column, and theta[0] is the bias.
    """
    # YOUR CODE HERE
    raise NotImplementedError


def fit_logistic_reg(X, y, lambda_):
    """Return the (w, b) that minimise the regularized logistic cost, for lambda_ > 0, by any method.

    X has no column of ones.
    """
    # YOUR CODE HERE
    raise NotImplementedError
