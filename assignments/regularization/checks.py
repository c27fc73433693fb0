"""The exercises, and the inputs that they are checked on. Students need not read or change this file."""

import numpy as np
from hypothesis import strategies as st

from grader import Advice, Gradient, Term, assignment, exercise
from grader.strategies import dense, number

assignment("Regularized regression")

# A guard such as log(f + 1e-5) is allowed. Up to this logit, it moves the loss by less than the tolerance.
LARGEST_LOGIT = 3.5
GUARD_TOLERANCE = 2e-5

ROWS = st.sampled_from([1, 2, 3, 4, 5, 6, 8])
MANY_ROWS = 270
FEATURES = st.sampled_from([1, 2, 3, 4, 5])
LAMBDAS = st.sampled_from([1.0, 2.0, 0.5, 3.0, 0.0, 0.7, 0.1, 10.0, 2, 5, 2.5])


@st.composite
def linear(draw, m=ROWS, n=FEATURES, lambdas=LAMBDAS, spread=3, scale=3, whole_targets=False):
    m, n = draw(m), draw(n)
    X, y = draw(dense((m, n), -spread, spread)), draw(dense(m, -scale, scale))
    w, b = draw(dense(n)), draw(number())
    return X, y.astype(int) if whole_targets else y, w, b, draw(lambdas)


@st.composite
def logistic(draw, whole_targets=None, **options):
    X, _, w, b, lambda_ = draw(linear(**options))
    labels = draw(dense(len(X), 0, 1)) > 0.5
    while max(np.abs(X @ w + b).max(), abs(b)) > LARGEST_LOGIT:
        w, b = w / 2, b / 2
    return X, labels.astype(int if whole_targets or draw(st.booleans()) else float), w, b, lambda_


# A round example for the slips that show only with whole targets, or with a fraction for lambda_.
ON_PAPER = np.array([[1.0, 2.0], [-1.0, 0.5]]), np.array([1, 0]), np.array([0.5, -1.0]), 2.0, 0.5


def corners(problems):
    """What ordinary draws might miss."""
    some = LAMBDAS.filter(bool)
    return [
        problems(m=st.just(1), n=st.integers(2, 3), lambdas=some),
        problems(m=st.integers(2, 3), n=st.just(1), lambdas=some),
        problems(m=st.just(3), n=st.just(3), lambdas=some),
        problems(m=st.just(2), n=st.just(14), spread=1, lambdas=st.just(10.0)).map(without_bias),
        problems(m=st.integers(2, 3), lambdas=st.sampled_from([100.0, 1000.0])),
        problems(m=st.just(2), n=st.just(3), spread=0.3, lambdas=st.sampled_from([0.005, 0.008])),
        problems(m=st.just(2), n=st.just(2), lambdas=st.just(2.5)),
        st.just(ON_PAPER),
        problems(m=st.just(2), n=st.just(2), whole_targets=True, lambdas=some),
        problems(m=st.just(2), n=st.just(140), spread=1, lambdas=st.just(30.0)).map(without_bias),
    ]


def without_bias(case):
    """Added once for each of many features, b would overflow a wrong loss, and cost its partial credit."""
    X, y, w, _, lambda_ = case
    return X, y, w / 2, 0.0, lambda_


def shrunken(case):
    """A small cost, which shows an answer that was rounded."""
    X, y, w, b, lambda_ = case
    return X, y / 100, w / 100, b / 100, lambda_


def with_late_misses(case):
    """The last rows are the worst fitted, which shows an answer that stops before them."""
    X, y, w, b, lambda_ = case
    return X, np.r_[y[:-10], y[-10:] + 100], w, b, lambda_


@st.composite
def late_misclassified(draw):
    """The same for the logistic cost."""
    x, w = draw(dense(MANY_ROWS, 1, 2)) * np.resize([1, -1], MANY_ROWS), draw(dense(1, 1, 1.5))
    return x[:, None], np.r_[x[:-10] > 0, x[-10:] < 0].astype(float), w, 0.0, 30.0


@st.composite
def confident(draw, label):
    """A loss of about 0.00265, which shows an answer that was rounded, or clipped by much."""
    X, w = draw(dense((1, 2), -1, 1)), draw(dense(2))
    return X, np.array([label]), w, round(float((5.93 if label else -5.93) - X[0] @ w), 3), 0.0


@st.composite
def outliers(draw):
    """One confident miss in each class. The other rows keep a small guard's effect within the tolerance."""
    x, labels = draw(dense(66, -0.2, 0.2)), draw(dense(66, 0, 1)) > 0.5
    return np.r_[x, 5.3, -5.3][:, None], np.r_[labels, 0, 1], np.ones(1), 0.0, 0.0


def terms(data_label):
    return [
        Term("data", data_label, weight=2),
        Term(
            "penalty",
            off={"lambda_": 0},
            zero_at={"w": 0},
            unmoved_by={"X": lambda X: X / 2, "y": lambda y: 1 - y},
        ),
    ]


def overflow(hint):
    case = np.array([[800.0], [-800.0], [40.0]]), np.array([0.0, 1.0, 0.0]), np.array([1.0]), 0.0, 1.0
    return [Advice(f"It overflows or loses accuracy at large logits, such as z = 800. {hint}", [case])]


SIZES = {"m": ("X", 0), "n": ("X", 1)}
LINEAR_CORNERS = [
    *corners(linear),
    linear(m=st.integers(2, 3), scale=100_000),
    linear(m=st.just(2)).map(shrunken),
    linear(m=st.just(MANY_ROWS), n=st.just(1), lambdas=st.just(30.0)).map(with_late_misses),
]
LOGISTIC_CORNERS = [*corners(logistic), confident(0.0), confident(1.0), outliers(), late_misclassified()]

exercise(
    "compute_cost_linear_reg",
    linear(),
    points=25,
    cover=LINEAR_CORNERS,
    terms=terms("squared-error term"),
    weight=2,
    sizes=SIZES,
)
exercise(
    "compute_gradient_linear_reg",
    linear(),
    points=25,
    cover=LINEAR_CORNERS,
    returns=("dj_db", "dj_dw"),
    terms=terms("error term"),
    gradient=Gradient(of="compute_cost_linear_reg", wrt=("b", "w")),
    sizes=SIZES,
)
exercise(
    "compute_cost_logistic_reg",
    logistic(),
    points=25,
    cover=LOGISTIC_CORNERS,
    terms=terms("log-loss term"),
    weight=2,
    sizes=SIZES,
    atol=GUARD_TOLERANCE,
    advice=overflow("On real data, work from z and not from sigmoid(z): see np.logaddexp."),
)
exercise(
    "compute_gradient_logistic_reg",
    logistic(),
    points=25,
    cover=LOGISTIC_CORNERS,
    returns=("dj_db", "dj_dw"),
    terms=terms("error term"),
    gradient=Gradient(of="compute_cost_logistic_reg", wrt=("b", "w")),
    sizes=SIZES,
    atol=GUARD_TOLERANCE,
    advice=overflow("Use the sigmoid that you were given, which copes."),
)
