"""One small exercise of each kind."""

import numpy as np


def cost(w, y, lambda_=1):
    # YOUR CODE HERE
    raise NotImplementedError


def gradient(w, y, lambda_):
    # YOUR CODE HERE
    raise NotImplementedError


def summary(x):
    # YOUR CODE HERE
    raise NotImplementedError


def parity(n):
    # YOUR CODE HERE
    raise NotImplementedError


def digits(n):
    # YOUR CODE HERE
    raise NotImplementedError


def turned(x):
    # YOUR CODE HERE
    raise NotImplementedError


def priced(table):
    # YOUR CODE HERE
    raise NotImplementedError


class Shift:
    def __init__(self, by):
        # YOUR CODE HERE
        raise NotImplementedError

    def apply(self, x):
        # YOUR CODE HERE
        raise NotImplementedError


def root(c):
    # YOUR CODE HERE
    raise NotImplementedError
