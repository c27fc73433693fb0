import numpy as np
import pandas as pd
from hypothesis import strategies as st

from grader import Advice, Gradient, Term, assignment, exercise
from grader.strategies import dense, number

assignment("Every kind", packages=["pandas"], data=["price.txt"])

problems = st.tuples(dense(2), dense(2), st.sampled_from([1.0, 0.5, 2]))
terms = [
    Term("data", "squared error", weight=2),
    Term("penalty", off={"lambda_": 0}, zero_at={"w": 0}, unmoved_by={"y": lambda y: 1 - y}),
]
tables = st.integers(1, 24).map(lambda n: pd.DataFrame({"units": [n, 2], "item": ["pen", "ink"]}))
few = {"points": 10, "cases": 10}


def is_root(got, expected, c):
    assert abs(got**2 - c) < 1e-2, f"Its square is not {c:.{3}g}."


huge = Advice("It loses accuracy on large numbers.", [(np.array([1e9 + 1]), np.array([1e9]), 0.0)])
exercise("cost", problems, terms=terms, sizes={"m": ("y", 0)}, advice=[huge], points=20, cases=10)
exercise("gradient", problems, gradient=Gradient(of="cost", wrt="w"), **few)
exercise("summary", dense(2), returns=("total", "largest", "size"), **few)
exercise("parity", st.integers(0, 99), **few)
exercise("digits", st.integers(0, 999), **few)
exercise("turned", dense(1), **few)
exercise("priced", tables, **few)
exercise("Shift", st.tuples(number(), number()), call=lambda Shift, by, x: Shift(by).apply(x), **few)
exercise("root", number(1, 4), judge=is_root, **few)
