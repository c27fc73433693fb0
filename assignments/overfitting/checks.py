"""The exercises, and the inputs that they are checked on. Students need not read or change this file."""

import numpy as np
from hypothesis import strategies as st

from grader import assignment, exercise
from grader.strategies import dense, number

assignment("Overfitting and its remedies", packages=["scipy"])

POINTS = st.sampled_from([1, 2, 3, 4, 5])
DEGREES = st.sampled_from([1, 2, 3, 4, 5])


@st.composite
def powers(draw, variables, m=POINTS, degrees=DEGREES, low=-3, high=3):
    m = draw(m)
    return *(draw(dense(m, low, high)) for _ in range(variables)), draw(degrees)


def power_corners(variables):
    return [
        powers(variables, m=st.just(1), degrees=st.just(3)),
        powers(variables, m=st.just(3), degrees=st.just(1)),
        powers(variables, m=st.just(3), degrees=st.just(3)),
        powers(variables, m=st.just(2), degrees=st.just(6)),
        powers(variables, m=st.just(2), degrees=st.integers(10, 11)),
        powers(variables, m=st.just(1), degrees=st.just(22), low=1.1, high=1.5),
        powers(variables, m=st.just(270), degrees=st.just(2)),
    ]


exercise("polynomial_features", powers(1), points=15, cover=power_corners(1), cases=30)
exercise("map_feature", powers(2), points=15, cover=power_corners(2), cases=30)

ROWS = st.sampled_from([2, 3, 4, 5, 6])
FEATURES = st.sampled_from([1, 2, 3])
LAMBDAS = st.sampled_from([1.0, 2.0, 0.5, 3.0, 0.7, 10.0, 5])


@st.composite
def split(draw, m=ROWS, m_val=POINTS, n=FEATURES, scale=1, whole_targets=False, tied=False):
    """Training and validation examples that share a trend, under a good deal of noise."""
    m, m_val, n = draw(m), draw(m_val), draw(n)
    trend = np.round(draw(dense(n, -1, 1)))

    def examples(count):
        X = draw(dense((count, n), -2, 2))
        y = np.round(scale * (draw(dense(count, -2, 2)) + (X * trend).sum(axis=1)), 3)
        return X, y.astype(int) if whole_targets else y

    (X, y), validation = examples(m), examples(m_val)
    # Any fit to zeros is exactly zero, so every candidate ties, bit for bit, whatever the method.
    return X, np.zeros_like(y) if tied else y, *validation


def split_corners(problems):
    three = st.just(3)
    return [
        problems(m=three, m_val=three, n=three),
        problems(m=st.just(2), n=st.just(4)),
        problems(m_val=st.just(1)),
        problems(scale=1000),
        problems(whole_targets=True),
    ]


@st.composite
def curves(draw, lambdas=LAMBDAS, **options):
    """Without a penalty, the fit to the first few rows would not be unique."""
    return *draw(split(**options)), draw(lambdas)


exercise(
    "learning_curve",
    curves(),
    points=25,
    cover=[
        *split_corners(curves),
        curves(m=st.just(1)),
        curves(m=st.just(5), whole_targets=True, scale=3),
        curves(m=st.just(13), m_val=st.just(21), n=st.just(1)),
        curves(lambdas=st.sampled_from([0.1, 100.0])),
    ],
    cover_once=[
        curves(m=st.just(110), m_val=st.just(2), n=st.just(1)),
        curves(m=st.just(3), m_val=st.just(270), n=st.just(1)),
        curves(m=st.just(2), m_val=st.just(2), n=st.just(110), lambdas=st.just(300.0)),
    ],
    cases=20,
    returns=("train_errors", "val_errors"),
    atol=1e-5,
)


@st.composite
def lambda_choices(draw, count=None, grid=(1.0, 10.0, 0.5, 3.0, 0.1, 30.0), **options):
    """In no order, so that the first of equals need not be the least."""
    count = draw(st.integers(2, 4)) if count is None else count
    return *draw(split(**options)), draw(st.permutations(grid))[:count]


@st.composite
def overstated(draw):
    """The training trend is a little too steep, so a middling λ wins, and its penalty would change that."""
    steepness = draw(number(1.3, 1.7))
    x, x_val = np.array([-2.0, 0.0, 2.0]) + draw(dense(3, -0.2, 0.2)), draw(dense(2, 0.5, 1.5))
    lambdas = draw(st.permutations([0.1, 3.0, 30.0]))
    return x[:, None], np.round(steepness * x, 3), x_val[:, None], x_val, lambdas


def among_many(first):
    """The same, with the winner at one end of a long list."""
    losers = [one for step in range(1, 56) for one in (step / 100, 30.0 + step)]
    return overstated().map(lambda case: (*case[:4], [3.0, *losers] if first else [*losers, 3.0]))


def after_zeros(case, rows=0, columns=0):
    """Zeros come before the examples, so an answer that reads only the first rows or columns sees no more."""
    X, y, X_val, y_val, *rest = case
    before = [(rows, 0), (columns, 0)]
    return np.pad(X, before), np.pad(y, (rows, 0)), np.pad(X_val, before), np.pad(y_val, (rows, 0)), *rest


def enlarged(cases):
    return [
        cases.map(lambda case: after_zeros(case, rows=110)),
        cases.map(lambda case: after_zeros(case, columns=110)),
    ]


exercise(
    "select_lambda",
    lambda_choices(),
    points=20,
    cover=[
        *split_corners(lambda_choices),
        lambda_choices(count=1),
        lambda_choices(count=3, tied=True).filter(lambda case: min(case[-1]) < case[-1][0] < max(case[-1])),
        overstated(),
        *[lambda_choices(count=6, m_val=st.just(m_val)) for m_val in (2, 3, 4, 6)],
        *[lambda_choices(count=3, grid=(0.0, 3.0, 30.0), m=st.just(m), n=st.just(1)) for m in (5, 6, 8)],
    ],
    cover_once=[
        among_many(first=True),
        among_many(first=False),
        *enlarged(overstated().map(lambda case: (*case[:4], [30.0, 3.0, 0.1]))),
    ],
    cases=40,
)


@st.composite
def feature_choices(draw, n=None, k=None, lambdas=LAMBDAS, **options):
    X, *others = draw(split(n=st.integers(2, 4) if n is None else n, **options))
    k = min(draw(st.sampled_from([2, 1, 3, 2, 3])), X.shape[1]) if k is None else k
    return X, *others, k, draw(lambdas)


@st.composite
def rivals(draw, lambda_):
    """One feature is exact but needs a large weight, and the other is a little off. λ decides."""
    y, y_val = np.array([-2.0, 0.0, 2.0]) + draw(dense(3, -0.2, 0.2)), draw(dense(2, 1, 1.5))
    order = draw(st.permutations([0, 1]))
    return np.c_[y / 2, 2 * y][:, order], y, np.c_[y_val / 2, 2 * y_val + 0.4][:, order], y_val, 1, lambda_


@st.composite
def with_a_copy(draw, k):
    """Each of k features matters more than the one before it. Column 0 is a poor copy of the best.

    The copy is never worth choosing, unless a fit leaves out a feature that was chosen earlier.
    """
    y = np.round(draw(number(10, 20)) * 0.9 ** np.arange(k)[::-1], 3)
    own = 3 * np.eye(k)
    X, X_val = np.c_[own[:, -1], own], np.c_[1.7 * own[:, -1], own]
    return np.r_[X, -X], np.r_[y, -y], X_val, y, k, 0.5


exercise(
    "select_features",
    feature_choices(),
    points=25,
    cover=[
        *split_corners(feature_choices),
        rivals(0.1),
        rivals(2.0),
        feature_choices(n=st.just(1)),
        feature_choices(n=st.just(4), k=4),
        feature_choices(n=st.just(9), k=2),
        feature_choices(n=st.just(3), k=2, tied=True),
        feature_choices(m=st.just(7), lambdas=st.just(0.0)),
        with_a_copy(5),
    ],
    cover_once=[with_a_copy(22), *enlarged(with_a_copy(1))],
    cases=35,
)
