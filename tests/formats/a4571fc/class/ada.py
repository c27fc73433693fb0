import numpy as np


def cost(w, y, lambda_=1):
    w, y = np.float32(w), np.float32(y)
    return np.mean((w - y) ** 2 + lambda_ * w * w)


def gradient(w, y, lambda_):
    return [(a - b + lambda_ * a) * 2 / len(y) for a, b in zip(w, y)]


def summary(x):
    return {"largest": max(x), "size": x.size, "total": sum(x)}


def parity(n):
    return ["even", "odd"][n & 1], n >> 1


def digits(n):
    return {d for d in range(10) if str(d) in str(n)}


def turned(x):
    return x + 2j * x


def priced(table):
    table = table.copy()
    table["cost"] = float(open("price.txt").read()) * table.units
    return table


class Shift:
    def __init__(self, by):
        self.apply = lambda x: by + x


def root(c):
    return -np.sqrt(c)
