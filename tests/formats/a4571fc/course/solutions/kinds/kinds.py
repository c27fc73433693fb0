"""One small exercise of each kind."""

import numpy as np


def cost(w, y, lambda_=1):
    return (np.sum((w - y) ** 2) + lambda_ * np.sum(w**2)) / len(y)


def gradient(w, y, lambda_):
    return 2 * (w - y + lambda_ * w) / len(y)


def summary(x):
    return {"total": x.sum(), "largest": x.max(), "size": len(x)}


def parity(n):
    return "odd" if n % 2 else "even", n // 2


def digits(n):
    return set(map(int, str(n)))


def turned(x):
    return x * (1 + 2j)


def priced(table):
    return table.assign(cost=table["units"] * np.loadtxt("price.txt"))


class Shift:
    def __init__(self, by):
        self.by = by

    def apply(self, x):
        return x + self.by


def root(c):
    return c**0.5
