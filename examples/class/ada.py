# A made-up student.
import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def compute_cost_linear_reg(X, y, w, b, lambda_=1):
    m = X.shape[0]
    cost = 0.0
    for i in range(m):
        cost += (np.dot(X[i], w) + b - y[i]) ** 2
    penalty = 0.0
    for j in range(len(w)):
        penalty += w[j] ** 2
    return cost / (2 * m) + lambda_ / (2 * m) * penalty


def compute_gradient_linear_reg(X, y, w, b, lambda_):
    m = X.shape[0]
    error = X.dot(w) + b - y
    dj_db = error.mean()
    dj_dw = error.dot(X) / m + lambda_ / m * w
    return dj_db, dj_dw


def compute_cost_logistic_reg(X, y, w, b, lambda_=1):
    m = X.shape[0]
    f = sigmoid(X.dot(w) + b)
    loss = -y * np.log(f) - (1 - y) * np.log(1 - f)
    return loss.mean() + lambda_ / (2 * m) * w.dot(w)


def compute_gradient_logistic_reg(X, y, w, b, lambda_):
    m = X.shape[0]
    error = sigmoid(X.dot(w) + b) - y
    dj_db = error.mean()
    dj_dw = error.dot(X) / m + lambda_ / m * w
    return dj_db, dj_dw
