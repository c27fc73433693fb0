"""The exercises, and the inputs that they are checked on. Students need not read or change this file."""

import numpy as np
from hypothesis import strategies as st

from grader import Advice, Gradient, Term, assignment, exercise
from grader.strategies import dense, number

assignment("Regularized regression")

# Within this, the plain log(sigmoid(z)) is accurate, even in float32 or with a small guard.
LARGEST_LOGIT = 6

ROWS = st.sampled_from([1, 2, 3, 4, 5, 6, 8])
FEATURES = st.sampled_from([1, 2, 3, 4, 5])
LAMBDAS = st.sampled_from([1.0, 2.0, 0.5, 3.0, 0.0, 0.7, 0.1, 10.0, 2, 5, 2.5])


@st.composite
def linear(draw, m=ROWS, n=FEATURES, lambdas=LAMBDAS, scale=3, whole_targets=False):
    m, n = draw(m), draw(n)
    X, y, w, b = draw(dense((m, n))), draw(dense(m, -scale, scale)), draw(dense(n)), draw(number())
    return X, y.astype(int) if whole_targets else y, w, b, draw(lambdas)


@st.composite
def logistic(draw, confident=False, whole_targets=None, **options):
    X, _, w, b, lambda_ = draw(linear(**options))
    labels = draw(dense(len(X), 0, 1)) > 0.5
    if confident:
        stretch = 0.99 * LARGEST_LOGIT / max(np.abs(X @ w + b).max(), abs(b), 0.5)
        w, b = np.round(w * stretch, 3), round(float(b * stretch), 3)
    while max(np.abs(X @ w + b).max(), abs(b)) > LARGEST_LOGIT:
        w, b = w / 2, b / 2
    return X, labels.astype(int if whole_targets or draw(st.booleans()) else float), w, b, lambda_


def corners(problems):
    """What ordinary draws might miss."""
    some = LAMBDAS.filter(bool)
    return [
        problems(m=st.just(1), n=st.integers(2, 3), lambdas=some),
        problems(m=st.integers(2, 3), n=st.just(1), lambdas=some),
        problems(m=st.just(3), n=st.just(3), lambdas=some),
        problems(m=st.just(2), n=st.integers(3, 12), lambdas=some),
        problems(m=st.integers(2, 3), lambdas=st.sampled_from([100.0, 1000.0])),
        problems(m=st.just(2), n=st.just(3), lambdas=st.sampled_from([0.005, 0.008])),
        problems(m=st.integers(2, 3), whole_targets=True, lambdas=some),
        problems(m=st.integers(101, 160), n=st.just(2), lambdas=st.just(30.0)),
    ]


def shrunken(case):
    """A small cost, which shows an answer that was rounded."""
    X, y, w, b, lambda_ = case
    return X, y / 100, w / 100, b / 100, lambda_


def well_classified(case):
    """The same for the logistic cost."""
    X, y, w, b, lambda_ = case
    return X, (X @ w + b > 0).astype(y.dtype), w, b, lambda_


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
]
LOGISTIC_CORNERS = [
    *corners(logistic),
    logistic(m=st.just(1), confident=True, lambdas=st.just(0.0)),
    logistic(m=st.just(1), confident=True, lambdas=st.just(0.0)).map(well_classified),
    logistic(m=st.integers(2, 3), confident=True),
]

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
    advice=overflow("Use the sigmoid that you were given, which copes."),
)
