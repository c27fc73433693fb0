"""The exercises, and the inputs that they are checked on. Students need not read or change this file."""

import numpy as np
from hypothesis import strategies as st

from grader import Advice, Gradient, Term, assignment, exercise
from grader.strategies import dense, number

assignment("Solvers for regularized regression", packages=["scipy.optimize"])

# A guard such as log(f + 1e-5) is allowed. Up to this logit, it moves the loss by less than the tolerance.
LARGEST_LOGIT = 3.5
# A fit may cost 1e-4 more than the minimum. The estimate of that excess may be a few percent too high.
LARGEST_ESTIMATED_EXCESS = 1.1e-4

ROWS = st.sampled_from([1, 2, 3, 4, 5, 6])
FEATURES = st.sampled_from([1, 2, 3, 4])
MANY_ROWS, MANY_FEATURES = st.just(270), st.just(140)
LAMBDAS = st.sampled_from([1.0, 2.0, 0.5, 3.0, 0.0, 0.7, 0.1, 10.0, 2, 5, 2.5])
SOME_LAMBDA = LAMBDAS.filter(bool)
ALPHAS = st.sampled_from([0.1, 0.5, 0.2, 0.25, 0.05])
STEPS = st.sampled_from([1, 2, 1, 3, 5, 8])


@st.composite
def targets(draw, m, scale=3):
    y = draw(dense(m, -scale, scale))
    return y.astype(int) if draw(st.sampled_from([False, False, False, True])) else y


@st.composite
def labels(draw, m):
    return (draw(dense(m, 0, 1)) > 0.5).astype(draw(st.sampled_from([float, int])))


def shapes(problems):
    """Shapes that ordinary draws might miss."""
    sizes = [(2, 1), (3, 3), (2, 3)]
    return [problems(m=st.just(m), n=st.just(n), lambdas=SOME_LAMBDA) for m, n in sizes]


@st.composite
def descent(draw, outputs, m=ROWS, n=FEATURES, alphas=ALPHAS, lambdas=LAMBDAS, steps=STEPS, spread=2):
    m, n = draw(m), draw(n)
    X, y = draw(dense((m, n), -spread, spread)), draw(outputs(m))
    w, b = draw(dense(n, -2, 2)), draw(number(-2, 2))
    alpha, lambda_ = draw(alphas), draw(lambdas)
    # This bounds the cost's curvature, so that no step overshoots by much.
    while alpha * (np.sum(X**2) + m + lambda_) > 1.5 * m:
        alpha /= 5
    return X, y, w, b, round(alpha, 6), lambda_, draw(steps)


@st.composite
def long_descent(draw, y):
    """The feature is tiny, so w creeps. Each step looks like convergence, and yet every one is needed."""
    x, w = draw(st.sampled_from([1e-6, 1.1e-6, 1.2e-6])), draw(dense(1, 0.08, 0.12))
    return np.array([[x], [-x]]), np.array(y), w, 1e-7, 1.0, 0.0, 2100


def descents(outputs, balanced):
    """`balanced` is two targets for which the best bias is 0."""

    def problems(**options):
        return descent(outputs, **options)

    two, slow = st.just(2), st.just(0.01)
    return {
        "inputs": problems(),
        "cover": [
            *shapes(problems),
            problems(m=st.just(1), n=two, lambdas=SOME_LAMBDA),
            problems(m=st.just(3), n=two, lambdas=st.just(100.0), steps=two),
            problems(m=two, n=st.just(1), alphas=slow, lambdas=st.just(0.5), steps=st.just(30)),
            problems(m=two, n=st.just(14), lambdas=st.just(2.0), steps=two, spread=0.5),
            problems(m=two, n=MANY_FEATURES, lambdas=st.just(2.0), steps=two, spread=0.1),
            problems(m=MANY_ROWS, n=two, alphas=st.just(0.5), lambdas=st.just(30.0), steps=two, spread=1),
        ],
        "cover_once": [long_descent(balanced)],
        "cases": 60,
        "returns": ("w", "b"),
        "terms": [
            Term("data", "update without the penalty", weight=2, adds=False),
            Term("penalty", "weight decay", off={"lambda_": 0}, adds=False),
        ],
        "weight": 2,
        "atol": 1e-5,  # rounding adds up over the steps
        "seconds": 10,  # for about 3,000 steps, in loops that may also work out and print the cost
    }


exercise("gradient_descent_linear_reg", points=20, **descents(targets, [0.5, -0.5]))
exercise("gradient_descent_logistic_reg", points=20, **descents(labels, [1.0, 0.0]))


@st.composite
def regression(draw, m=None, n=FEATURES, lambdas=LAMBDAS, repeated=False, scale=3):
    n = draw(n)
    m = n + draw(st.integers(1, 4)) if m is None else draw(m)
    X = draw(dense((m, n)))
    return X[:, [*range(n), 0]] if repeated else X, draw(targets(m, scale)), draw(lambdas)


exercise(
    "normal_equation_reg",
    regression(),
    points=20,
    cover=[
        *shapes(regression),
        regression(m=st.just(1), n=st.just(2), lambdas=st.sampled_from([1.0, 2.0])),
        regression(m=st.just(3), n=st.just(7), lambdas=st.sampled_from([1.0, 2.0])),
        regression(n=st.integers(1, 2), repeated=True, lambdas=SOME_LAMBDA),
        regression(lambdas=st.sampled_from([100.0, 1000.0])),
        regression(n=st.just(2), scale=100),
        regression(n=st.just(2), lambdas=st.sampled_from([1.5, 2.5])),
        regression(m=MANY_ROWS, n=st.just(2), lambdas=st.just(30.0), scale=100),
    ],
    # The two targets differ, or every weight would be 0.
    cover_once=[dense((2, 140), -1, 1).map(lambda X: (X, np.array([-50.0, 100.0]), 30.0))],
    cases=50,
    returns=("w", "b"),
    terms=[
        Term("data", "fit without the penalty", weight=2, adds=False),
        Term("penalty", off={"lambda_": 0}, adds=False),
    ],
    weight=2,
    atol=1e-4,  # solving in float32 loses a few more digits than a sum does
    seconds=20,  # for an answer that solves the widest system in loops of its own
)


@st.composite
def with_theta(draw, m=ROWS, n=FEATURES, lambdas=LAMBDAS, spread=3):
    m, n = draw(m), draw(n)
    theta, X = draw(dense(n + 1)), np.c_[np.ones(m), draw(dense((m, n), -spread, spread))]
    while max(np.abs(X @ theta).max(), abs(theta[0])) > LARGEST_LOGIT:
        theta = theta / 2
    return theta, X, draw(labels(m)), draw(lambdas)


@st.composite
def confident(draw, label):
    """A loss of about 0.00265, which shows an answer that was rounded, or clipped by much."""
    x, w = draw(dense(2, -1, 1)), draw(dense(2))
    bias = round((5.93 if label else -5.93) - x @ w, 3)
    return np.r_[bias, w], np.r_[1, x][None], np.array([label]), 0.0


@st.composite
def outliers(draw):
    """One confident miss in each class, in the last of many rows, which dilute a small guard's effect."""
    m = draw(MANY_ROWS)
    x, y = np.r_[draw(dense(m - 2, -0.5, 0.5)), 5.9, -5.9], np.r_[draw(labels(m - 2)), 0, 1]
    return np.array([0.0, 1.0]), np.c_[np.ones(m), x], y, 30.0


exercise(
    "cost_function_reg",
    with_theta(),
    points=20,
    cover=[
        *shapes(with_theta),
        with_theta(m=st.just(1), lambdas=SOME_LAMBDA),
        with_theta(m=st.just(3), n=st.just(2), lambdas=st.sampled_from([100.0, 1000.0])),
        with_theta(m=st.just(2), lambdas=st.sampled_from([0.05, 0.02])),
        with_theta(m=st.just(2), n=st.just(14), lambdas=st.just(10.0), spread=1),
        with_theta(m=st.just(2), n=MANY_FEATURES, lambdas=st.just(30.0), spread=1),
        confident(0.0),
        confident(1.0),
        outliers(),
    ],
    returns=("J", "grad"),
    terms=[
        Term("data", "log-loss term", weight=2),
        Term(
            "penalty",
            off={"lambda_": 0},
            zero_at={"theta": 0},
            unmoved_by={"X": lambda X: np.c_[X[:, 0], X[:, 1:] / 2], "y": lambda y: 1 - y},
        ),
    ],
    gradient=Gradient(of="cost_function_reg", wrt=(None, "theta")),
    sizes={"m": ("X", 0), "len(theta)": ("X", 1)},
    atol=2e-5,  # a guard moves even the least loss by its own size
    advice=[
        Advice(
            "It overflows or loses accuracy at large logits, such as z = 800, which an optimiser may try on "
            "its way. Work from z and not from sigmoid(z): see np.logaddexp.",
            [(np.array([0.0, 1.0]), np.array([[1.0, 800.0], [1.0, -800.0]]), np.array([0.0, 1.0]), 1.0)],
        )
    ],
)


@st.composite
def classification(draw, m=None, n=None, lambdas=None):
    """Gently curved costs, on which plain gradient descent does as well as any optimiser."""
    m, n = draw(st.integers(3, 7) if m is None else m), draw(st.integers(1, 3) if n is None else n)
    X, y = draw(dense((m, n), -1, 1)), draw(labels(m))
    if y.min() == y.max():
        y[0] = 1 - y[0]
    lambda_ = draw(st.sampled_from([1.0, 2.0, 0.5, 0.7, 3]) if lambdas is None else lambdas)
    return X, y, min(lambda_, float(m))


@st.composite
def separable(draw):
    """Only the penalty keeps the weight finite, so a few steps of any method stop short."""
    x = draw(dense(8, 0.5, 2.5)) * np.resize([1, -1], 8)
    return x[:, None], (x > 0).astype(float), 0.3


@st.composite
def sorted_by_class(draw):
    """A fit that stops before the last rows sees too few of one class."""
    return draw(dense((110, 1), -1, 1)), np.repeat([0.0, 1.0], 55), 10.0


@st.composite
def many_features(draw):
    """The first and last features tell the classes apart, and a fit without either costs 2e-4 too much.

    They are so faint that the penalty keeps their weights small. So the minimum is close to zero, where even
    a search with no gradient finds it in this many dimensions.
    """
    first, last = (draw(number(0.039, 0.041)) * np.array([1, -1]) for _ in range(2))
    return np.c_[-first, np.zeros((2, 12)), last], np.array([1.0, 0.0]), 2.0


def is_near_the_optimum(got, expected, X, y, lambda_):
    """Distance is weighed by the cost's curvature at the optimum, so it estimates the excess cost."""
    (w, b), (best_w, best_b) = got, expected
    shift = w - best_w
    moved = (X @ shift + (b - best_b)) / (2 * np.cosh((X @ best_w + best_b) / 2))
    excess = (moved @ moved + lambda_ * (shift @ shift)) / len(X) / 2
    assert np.isfinite(excess), (
        "Your fit is NaN or infinite. If you use gradient descent, try a smaller step."
    )
    assert excess <= LARGEST_ESTIMATED_EXCESS, (
        "Your (w, b) is too far from the minimum. Check the cost and the gradient that you minimise, and "
        "that your method runs until the gradient is nearly zero."
    )


exercise(
    "fit_logistic_reg",
    classification(),
    points=20,
    # Few cases and much time, since thousands of steps in Python loops are a right answer.
    cover=[classification(m=st.just(2), n=st.just(3)), classification(m=st.just(3), n=st.just(3))],
    cover_once=[
        classification(m=st.just(9), n=st.just(2), lambdas=st.just(6.0)),
        separable(),
        many_features(),
        sorted_by_class(),
    ],
    cases=10,
    seconds=60,
    returns=("w", "b"),
    judge=is_near_the_optimum,
    atol=2e-3,  # how closely an optimiser's answer must match a known mistake to be told of it
)
