"""Ways to minimise a regularized cost. README.md explains each one.

X has shape (m, n), y has shape (m,), w has shape (n,), b is a number, and lambda_ is 0 or more.
No function may change its arguments.
"""

import numpy as np


def sigmoid(z):
    """The logistic function of a number, or of each entry of an array."""
    return 1 / (1 + np.exp(np.negative(z)))


# BEGIN SOLUTION
def descend(predict, X, y, w, b, alpha, lambda_, num_iters):
    m = len(y)
    for _ in range(num_iters):
        errors = predict(X @ w + b) - y
        w = w * (1 - alpha * lambda_ / m) - alpha * (X.T @ errors) / m
        b = b - alpha * np.sum(errors) / m
    return w, b


# END SOLUTION


def gradient_descent_linear_reg(X, y, w, b, alpha, lambda_, num_iters):
    """Return (w, b) after num_iters simultaneous updates on the regularized linear cost."""
    # BEGIN SOLUTION
    return descend(lambda z: z, X, y, w, b, alpha, lambda_, num_iters)
    # END SOLUTION


def gradient_descent_logistic_reg(X, y, w, b, alpha, lambda_, num_iters):
    """Return (w, b) after num_iters simultaneous updates on the regularized logistic cost."""
    # BEGIN SOLUTION
    return descend(sigmoid, X, y, w, b, alpha, lambda_, num_iters)
    # END SOLUTION


def normal_equation_reg(X, y, lambda_):
    """Return the (w, b) that minimise the regularized linear cost. X has no column of ones."""
    # BEGIN SOLUTION
    design = np.insert(X, 0, 1, axis=1)
    penalised = np.eye(len(design.T))
    penalised[0, 0] = 0
    theta = np.linalg.solve(design.T @ design + lambda_ * penalised, design.T @ y)
    return theta[1:], theta[0]
    # END SOLUTION


def cost_function_reg(theta, X, y, lambda_):
    """Return (J, grad) of the regularized logistic cost: a number, then an array of theta's shape.

    Here X has shape (m, n + 1), with ones in its first column, and theta[0] is the bias.
    """
    # BEGIN SOLUTION
    m = len(y)
    logits = X @ theta
    weights = np.concatenate([[0], theta[1:]])
    J = np.sum(np.logaddexp(0, logits) - y * logits) / m + lambda_ * np.sum(weights**2) / (2 * m)
    return J, X.T @ (sigmoid(logits) - y) / m + lambda_ * weights / m
    # END SOLUTION


def fit_logistic_reg(X, y, lambda_):
    """Return the (w, b) that minimise the regularized logistic cost, for lambda_ > 0, by any method.

    X has no column of ones.
    """
    # BEGIN SOLUTION
    from scipy.optimize import minimize

    design = np.insert(X, 0, 1, axis=1)
    start = np.zeros(len(design.T))
    theta = minimize(cost_function_reg, start, args=(design, y, lambda_), jac=True, tol=1e-7).x
    return theta[1:], theta[0]
    # END SOLUTION
