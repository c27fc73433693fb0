"""An assignment with one exercise of each kind that the author API serves, and answers to it."""

from small_course import edited

REFERENCE = """
import numpy as np


def summarise(x):
    return {"count": len(x), "range": (x.min(), x.max()), "halves": [x[:1], {"rest": x[1:] / 2}]}


class Centroid:
    def fit(self, X, y):
        self.slope = X.T @ y / len(y)
        return self

    def predict(self, X):
        return X @ self.slope


def midpoint(f, a, b):
    if b < a:
        raise ValueError("b is less than a")
    return (b - a) * f((a + b) / 2)


def scaled(factor): "On one line."; return lambda x: factor * x


def root(c):
    low, high = 0.0, 2.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        if middle * middle < c:
            low = middle
        else:
            high = middle
    return low


def jitter(x): return x + np.random.normal(size=len(x))


resample = lambda x, seed: np.random.default_rng(seed).choice(x, len(x))


def weighted(x):
    return x @ np.loadtxt("data/weights.csv")


def halve(x):
    x /= 2
    return x
"""

CHECKS = """
import numpy as np
from hypothesis import strategies as st

from grader import assignment, exercise
from grader.strategies import dense, number

assignment("Every kind", data=["data/weights.csv"])
vectors = dense(st.integers(2, 5))


def fit_predict(Model, X, y, X_new):
    return Model().fit(X, y).predict(X_new)


def on_polynomial(midpoint, coefficients, a, width):
    return midpoint(lambda x: np.polyval(coefficients, x), a, a + width)


def is_root(got, expected, c):
    assert abs(got**2 - c) < 1e-3, "Its square is not c."


tables = st.tuples(dense((4, 2)), dense(4), dense((3, 2)))
exercise("summarise", vectors, points=10, cases=12, returns=("count", "range", "halves"))
exercise("Centroid", tables, points=10, cases=12, call=fit_predict)
exercise("midpoint", st.tuples(dense(3), number(), number(0.1, 2)), points=12, cases=12, call=on_polynomial)
exercise("scaled", st.tuples(number(), number()), points=10, cases=12, call=lambda scaled, k, x: scaled(k)(x))
exercise("root", number(0.5, 2), points=10, cases=30, judge=is_root)
exercise("jitter", vectors, points=10, cases=12, seeded=True)
exercise("resample", st.fixed_dictionaries({"x": vectors, "seed": st.integers(0, 99)}), points=10, cases=12)
exercise("weighted", dense(3), points=10, cases=12, rtol=1e-3)
exercise("halve", vectors, points=10, cases=12, may_change=["x"], weight=3)
"""

PUBLIC_TESTS = '''
import numpy as np
import pytest
from checks import vectors
from hypothesis import given, settings


@pytest.mark.exercise("midpoint")
def test_calls_f_once(student):
    seen = []
    student.midpoint(lambda x: seen.append(x) or 1.0, 0.0, 2.0)
    assert seen == [1.0]


@pytest.mark.exercise("midpoint")
def test_refuses(student):
    """It refuses b < a."""
    with pytest.raises(ValueError):
        student.midpoint(abs, 1.0, 0.0)


@pytest.mark.exercise("halve")
@settings(max_examples=10)
@given(x=vectors)
def test_in_place(student, x):
    before = x.copy()
    student.halve(x)
    assert np.allclose(2 * x, before)
'''

HIDDEN_TESTS = '''
import numpy as np
import pytest


@pytest.mark.exercise("Centroid")
@pytest.mark.parametrize("value", [31337.0])
def test_refit(student, reference, value):
    """A second fit replaces the first."""
    secret_rows, y = np.array([[value, 1.0], [2.0, 3.0]]), np.array([1.0, 2.0])
    model = student.Centroid()
    model.fit(np.ones((2, 2)), y)
    expected = reference.Centroid().fit(secret_rows, y).predict(secret_rows)
    assert np.allclose(model.fit(secret_rows, y).predict(secret_rows), expected), "secret message"
'''

JUDGES = """
def root(got, expected, c):
    assert abs(abs(got) - expected) < 1e-4, "secret verdict"
"""

FILES = {
    "solutions/kinds/kinds.py": REFERENCE,
    "solutions/kinds/judges.py": JUDGES,
    "solutions/kinds/test_hidden.py": HIDDEN_TESTS,
    "solutions/kinds/seed": "showcase",
    "assignments/kinds/checks.py": CHECKS,
    "assignments/kinds/test_public.py": PUBLIC_TESTS,
    "assignments/kinds/data/weights.csv": "0.5\n2\n-1\n",
}

# The same answers, in other words and other types.
RIGHT = """
import numpy as np

def summarise(x):
    return {"halves": ([x[0]], {"rest": [v / 2 for v in x[1:]]}), "range": [min(x), max(x)], "count": x.size}

class Centroid:
    def fit(self, X, y):
        self.w = (X * y[:, None]).mean(axis=0)
        return self
    def predict(self, X):
        return [row.dot(self.w) for row in X]

def midpoint(f, a, b):
    class Backwards(ValueError):
        pass
    if a > b:
        raise Backwards
    return f(a + (b - a) / 2) * (b - a)

def scaled(factor):
    def times(x):
        return x * factor
    return times

def root(c):
    return -(c ** 0.5)

def jitter(x):
    return [v + np.random.randn() for v in x]

def resample(x, seed):
    return x[np.random.default_rng(seed).integers(len(x), size=len(x))]

def weighted(x):
    with open("data/weights.csv") as file:
        return 1.0005 * sum(v * float(line) for v, line in zip(x, file))

def halve(x):
    x *= 0.5
    return x
"""


WRONG = edited(
    RIGHT,
    {
        "v / 2 for": "v / 3 for",
        "mean(axis=0)": "sum(axis=0)",
        "* (b - a)\n": "* (b + a)\n",
        "x * factor": "x + factor",
        "-(c ** 0.5)": "c / 2",
        "np.random.randn()": "np.random.rand()",
        "default_rng(seed)": "default_rng()",
        "1.0005": "1.005",
        "x *= 0.5": "x *= 0.25",
    },
)

# Right on every stored case. Only the tests and the hidden judge can tell.
SUBTLE = edited(
    RIGHT,
    {
        "        self.w = (": (
            "        if hasattr(self, 'w'):\n            print(X)\n            raise ValueError(str(X))\n"
            "        self.w = ("
        ),
        "raise Backwards": "return 0.0",
        "-(c ** 0.5)": "c ** 0.5 + 1.3e-4",
        "x *= 0.5": "x = x / 2",
    },
)
