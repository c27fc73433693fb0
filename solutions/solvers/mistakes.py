"""Known mistakes. Each is a right method with one stage replaced. Most small slips are left to the search."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from grader import wrong_answer, wrong_term

LINEAR, LOGISTIC = "gradient_descent_linear_reg", "gradient_descent_logistic_reg"
NORMAL, COST, FIT = "normal_equation_reg", "cost_function_reg", "fit_logistic_reg"

KNOWN_VARIANT = "That is a known variant, which this assignment does not use"
SKIPS_FIRST = "Your penalty skips w[0]. Here the bias is b, apart from w, and all of w is penalised."


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def unchanged(z):
    return z


# Gradient descent. A stage is a function of `s`, which holds the arguments and the current w and b.

DESCENT = {
    "steps": lambda s: s.num_iters,
    "errors": lambda s: s.predict(s.X @ s.w + s.b) - s.y,
    "step_w": lambda s: s.alpha * s.X.T @ s.errors(s) / s.m,
    "step_b": lambda s: s.alpha * s.errors(s).mean(),
    "decay_w": lambda s: s.alpha * s.lambda_ / s.m * s.w,
    "decay_b": lambda s: 0,
    "new_w": lambda s: s.w - s.step_w(s) - s.decay_w(s),
    "new_b": lambda s: s.b - s.step_b(s) - s.decay_b(s),
    "update": lambda s: (s.new_w(s), s.new_b(s)),
}


def at(s, **changes):
    return SimpleNamespace(**vars(s) | changes)


def descent(where, title, message, only=None, **wrong):
    def run(X, y, w, b, alpha, lambda_, num_iters, *, stages):
        s = SimpleNamespace(X=X, y=y, w=w, b=b, alpha=alpha, lambda_=lambda_, num_iters=num_iters, **stages)
        s.m, s.n = X.shape
        s.start = at(s)
        for done in range(s.steps(s)):
            s.done = done
            s.w, s.b = s.update(s)
        return s.w, s.b

    for name, predict in [(LINEAR, unchanged), (LOGISTIC, sigmoid)]:
        if only in (None, name):
            stages = DESCENT | {"predict": predict} | wrong
            wrong_answer(name, title, message, where=where)(partial(run, stages=stages))


def weight_by_weight(s):
    for j in range(s.n):
        s = at(s, w=np.where(np.arange(s.n) == j, s.new_w(s), s.w))
    return s


def row_by_row(s, share):
    for i in range(s.m):
        row = at(s, X=s.X[[i]], y=s.y[[i]], m=1, alpha=s.alpha * share, lambda_=s.lambda_ / s.m)
        s = at(s, w=s.new_w(row), b=s.new_b(row))
    return s.w, s.b


for message, update in [
    ("b's gradient uses the new w", lambda s: (s.new_w(s), s.new_b(at(s, w=s.new_w(s))))),
    ("w's gradient uses the new b", lambda s: (s.new_w(at(s, b=s.new_b(s))), s.new_b(s))),
    ("each weight sees the new ones before it", lambda s: (weight_by_weight(s).w, s.new_b(s))),
    (
        "each parameter sees the new ones before it",
        lambda s: (weight_by_weight(s).w, s.new_b(weight_by_weight(s))),
    ),
    (
        "each weight sees the new b, and the new weights before it",
        lambda s: (weight_by_weight(at(s, b=s.new_b(s))).w, s.new_b(s)),
    ),
]:
    descent(
        "data",
        "the updates are not simultaneous",
        f"Your updates are not simultaneous: {message}. Work out every gradient before you change anything.",
        update=update,
    )
for share in (lambda s: 1, lambda s: 1 / s.m):
    descent(
        "data",
        "an update after each example",
        "You update the parameters after each example. One update uses the sum over all the examples.",
        update=lambda s, share=share: row_by_row(s, share(s)),
    )
descent(
    "data",
    "one update too few",
    "You make one update too few. Check your range.",
    steps=lambda s: s.num_iters - 1,
)


def times_m(stage):
    return lambda s: s.m * DESCENT[stage](s)


for stages in (["step_w", "step_b"], ["step_w", "step_b", "decay_w"]):
    descent(
        "data",
        "the gradient is not divided by m",
        "Your step sums over the examples, and is not divided by m.",
        **{stage: times_m(stage) for stage in stages},
    )


def unless_tiny(s):
    w, b = DESCENT["update"](s)
    return (s.w, s.b) if max(np.abs(w - s.w).max(), abs(b - s.b)) < 1e-6 else (w, b)


descent(
    "data",
    "the descent stops early",
    "You stop once a step, or the cost's change, is tiny. Tiny steps add up: make all num_iters updates.",
    update=unless_tiny,
)
descent("data", "b is left out", "Your predictions leave out b.", errors=lambda s: s.predict(s.X @ s.w) - s.y)
for decay_w in (DESCENT["decay_w"], lambda s: DESCENT["decay_w"](s.start)):
    descent(
        "data",
        "the gradient is computed only once",
        "Every step uses the errors at the starting point. Work them out again from the current w and b.",
        errors=lambda s: DESCENT["errors"](s.start),
        decay_w=decay_w,
    )
descent(
    "data",
    "the starting point is ignored",
    "You start from zeros. Start from the w and b that you are given.",
    update=lambda s: DESCENT["update"](s if s.done else at(s, w=0 * s.w, b=0)),
)
descent("data", "the sigmoid is missing", "Your predictions lack the sigmoid.", LOGISTIC, predict=unchanged)
descent("data", "a sigmoid in the linear model", "Linear regression has no sigmoid.", LINEAR, predict=sigmoid)
descent(
    "data",
    "the predictions are thresholded",
    "You round the predictions to 0 or 1. The gradient needs the probabilities.",
    LOGISTIC,
    predict=lambda z: (z >= 0) * 1.0,
)

descent(
    "penalty",
    "b is decayed",
    f"You shrink b along with w. {KNOWN_VARIANT}: only w decays.",
    decay_b=lambda s: s.alpha * s.lambda_ / s.m * s.b,
)
descent(
    "penalty",
    "the decay comes after the step",
    "You shrink w after the step, so the step is shrunk too. Only the old w is shrunk.",
    decay_w=lambda s: s.alpha * s.lambda_ / s.m * (s.w - s.step_w(s)),
)
descent(
    "penalty",
    "the decay comes before the gradient",
    "You shrink w first, and then predict with it. The errors come from the old w, before it is shrunk.",
    errors=lambda s: DESCENT["errors"](at(s, w=s.w - s.decay_w(s))),
)
for title, message, decay in [
    ("there is no decay", "Your weights do not decay: lambda_ makes no difference.", lambda s: 0),
    ("the decay is halved", "Your decay is half what it should be: divide by m, not 2m.", lambda s: s.w / 2),
    ("the first weight is not penalised", SKIPS_FIRST, lambda s: np.r_[0, s.w[1:]]),
    (
        "the weights are summed",
        "Each weight decays by the sum of them all. Use its own.",
        lambda s: s.w.sum(),
    ),
    ("an L1 penalty", "Your decay uses only each weight's sign (the L1 penalty).", lambda s: np.sign(s.w)),
    (
        "the decay uses the starting w",
        "Your decay uses the starting w at every step. Use the current one.",
        lambda s: s.start.w,
    ),
]:
    descent("penalty", title, message, decay_w=lambda s, decay=decay: s.alpha * s.lambda_ / s.m * decay(s))


# The two fits. Both minimise a sum over the rows, plus a strength for each parameter times its square.


def least_squares(design, y, strengths):
    return np.linalg.pinv(design.T @ design + np.diag(strengths), 1e-12) @ design.T @ y


def newton(design, y, strengths):
    theta = np.zeros(len(strengths))
    for _ in range(12):
        f = sigmoid(design @ theta)
        curvature = design.T * (f * (1 - f)) @ design + np.diag(strengths)
        theta = theta - np.linalg.solve(curvature, design.T @ (f - y) + strengths * theta)
    return theta


def fitted(exercises, where, title, message, strengths=None, solver=None, answer=None):
    """`strengths(lambda_, m, n)` gives b's first, and `answer(theta)` gives (w, b)."""

    def run(X, y, lambda_, *, solve):
        m, n = X.shape
        each = strengths(lambda_, m, n) if strengths else [0] + [lambda_] * n
        theta = solve(np.c_[np.ones(m), X], y, np.array(each, float))
        return answer(theta) if answer else (theta[1:], theta[0])

    for name in exercises:
        solve = solver or {NORMAL: least_squares, FIT: newton}[name]
        wrong_answer(name, title, message, where=where if name == NORMAL else None)(partial(run, solve=solve))


FITS = [NORMAL, FIT]
for title, message, strengths in [
    (
        "b is penalised",
        f"Your fit penalises b too. {KNOWN_VARIANT}: penalise only w.",
        lambda lambda_, m, n: [lambda_] * (n + 1),
    ),
    (
        "a weight is exempt in place of b",
        "You penalise b, and exempt the first weight. Exempt the parameter that goes with the ones.",
        lambda lambda_, m, n: [lambda_, 0] + [lambda_] * (n - 1),
    ),
    (
        "a weight is exempt in place of b",
        "You penalise b, and exempt the last weight. Exempt the parameter that goes with the ones.",
        lambda lambda_, m, n: [lambda_] * n + [0],
    ),
    ("the first weight is not penalised", SKIPS_FIRST, lambda lambda_, m, n: [0, 0] + [lambda_] * (n - 1)),
]:
    fitted(FITS, "penalty", title, message, strengths)
for title, message, strength in [
    ("lambda_ is m times too strong", "Your penalty is m times too strong.", lambda lambda_, m: lambda_ * m),
    (
        "lambda_ is m times too weak",
        "Your penalty is m times too weak. Divide both terms of the cost by m, or neither.",
        lambda lambda_, m: lambda_ / m,
    ),
    ("lambda_ is doubled", "Your penalty is twice what it should be.", lambda lambda_, m: lambda_ * 2),
    ("lambda_ is left out", "Your penalty ignores lambda_, as if it were always 1.", lambda lambda_, m: 1),
    (
        "lambda_ is inverted",
        "Your penalty is that of 1 / lambda_. Some libraries take the inverse strength, C.",
        lambda lambda_, m: 1 / lambda_,
    ),
]:
    fitted(FITS, "penalty", title, message, lambda lambda_, m, n, of=strength: [0] + [of(lambda_, m)] * n)
fitted(
    [NORMAL],
    "penalty",
    "the penalty is missing",
    "Your penalty is missing: lambda_ makes no difference.",
    lambda lambda_, m, n: [0] * (n + 1),
)
fitted(
    [NORMAL],
    "penalty",
    "lambda_ is added to every entry",
    "You add lambda_ to every entry of the matrix. It belongs on the diagonal only.",
    solver=lambda design, y, each: np.linalg.solve(design.T @ design + each[-1], design.T @ y),
)
fitted(
    [NORMAL],
    "penalty",
    "the penalty is added to every row",
    "You add a vector to the matrix, so it reaches every row. Make it a diagonal matrix.",
    solver=lambda design, y, each: np.linalg.solve(design.T @ design + each, design.T @ y),
)
for message, answer in [
    ("You take b from the end of the solution, but its ones come first.", lambda t: (t[:-1], t[-1])),
    (
        "You take b from the start of the solution, but its ones come last.",
        lambda t: (np.roll(t, -2)[:-1], t[1]),
    ),
]:
    fitted(FITS, "data", "b is taken from the wrong end", message, answer=answer)
fitted(FITS, "data", "b is lost", "Your w is right, but you return 0 for b.", answer=lambda t: (t[1:], 0.0))
for name, solve in [(NORMAL, least_squares), (FIT, newton)]:
    for bias in (lambda X, y, w: 0.0, lambda X, y, w: np.mean(y - X @ w), lambda X, y, w: np.mean(y)):
        fitted(
            [name],
            "data",
            "the column of ones is missing",
            "You fit w as if there were no bias. Fit w and b together, as with a column of ones.",
            solver=lambda design, y, each, solve=solve, bias=bias: np.r_[
                bias(design[:, 1:], y, w := solve(design[:, 1:], y, each[1:])), w
            ],
        )
fitted(
    [NORMAL],
    "data",
    "b is the mean of y",
    "Your w is right, but your b is the mean of y. That holds only when each feature has mean 0.",
    solver=lambda design, y, each: np.r_[np.mean(y), least_squares(design, y, each)[1:]],
)
fitted(
    [FIT],
    None,
    "a linear fit",
    "You minimise the squared errors of a linear model. This one needs the logistic cost.",
    solver=least_squares,
)


# The cost and its gradient. J and grad are diagnosed apart, so a mistake may be in either or both.


def cost_data(title, message, f=lambda theta, X: sigmoid(X @ theta), losses=None, slope=None):
    @wrong_term(COST, "data", title, message)
    def term(theta, X, y, lambda_):
        p = f(theta, X)
        each = losses(p, y) if losses else -y * np.log(p) - (1 - y) * np.log(1 - p)
        return np.mean(each), (slope(p, y, X) if slope else X.T @ (p - y)) / len(y)


def cost_penalty(
    title, message, cost=lambda t: t[1:] @ t[1:], slope=lambda t: np.r_[0, t[1:]], strength=None
):
    @wrong_term(COST, "penalty", title, message)
    def term(theta, X, y, lambda_):
        scale = (strength(lambda_) if strength else lambda_) / len(y)
        return scale * cost(theta) / 2, scale * slope(theta)


cost_data(
    "theta[0] is left out of the predictions",
    "Your predictions leave out theta[0]. It is exempt from the penalty only: did you set it to 0 too early?",
    lambda theta, X: sigmoid(X[:, 1:] @ theta[1:]),
)
cost_data("the sigmoid is missing", "Your predictions lack the sigmoid.", lambda theta, X: X @ theta)
for title, message, losses in [
    ("a squared error", "You use the squared error, where you need the log loss.", lambda f, y: (f - y) ** 2),
    (
        "the loss for y = 0 is missing",
        "Examples with y = 0 add nothing to your loss.",
        lambda f, y: -y * np.log(f),
    ),
]:
    cost_data(title, message, losses=losses)
for title, message, slope in [
    (
        "grad[0] has no error term",
        "Your grad[0] has no error term. theta[0] is exempt from the penalty only.",
        lambda f, y, X: np.r_[0, X[:, 1:].T @ (f - y)],
    ),
    (
        "an extra factor f(1 - f)",
        "You multiply by the sigmoid's derivative, f(1 - f). With the log loss, that factor cancels.",
        lambda f, y, X: X.T @ ((f - y) * f * (1 - f)),
    ),
    (
        "the errors are not multiplied by x",
        "Every entry gets the plain sum of the errors. Multiply each error by its feature.",
        lambda f, y, X: np.full(X.shape[1], np.sum(f - y)),
    ),
]:
    cost_data(title, message, slope=slope)

cost_penalty(
    "theta[0] is penalised",
    "Your penalty includes theta[0], which is the bias. Leave it out.",
    lambda t: t @ t,
    unchanged,
)
cost_penalty(
    "theta[1] is not penalised",
    "Your penalty skips theta[1] too. Indices start at 0, and only theta[0] is exempt.",
    lambda t: t[2:] @ t[2:],
    lambda t: np.r_[0, 0, t[2:]],
)
cost_penalty(
    "an L1 penalty",
    "Your penalty uses absolute values (the L1 penalty). This assignment uses squares.",
    lambda t: np.abs(t[1:]).sum(),
    lambda t: np.r_[0, np.sign(t[1:])],
)
cost_penalty(
    "the norm of the weights is not squared",
    "Your penalty is the length of the weights, where you need its square.",
    lambda t: np.linalg.norm(t[1:]),
)
cost_penalty(
    "the weights are summed",
    "Every entry gets the sum of all the weights. Each should get only its own.",
    slope=lambda t: np.r_[0, np.full(len(t) - 1, t[1:].sum())],
)
cost_penalty(
    "lambda_ is left out", "Your penalty ignores lambda_, as if it were always 1.", strength=lambda lambda_: 1
)
