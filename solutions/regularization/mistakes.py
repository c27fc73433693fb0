"""Known mistakes, as wrong versions of one term.

They are misunderstandings, and slips that show only on some inputs. A slip of one sign, index, bracket or
divisor needs no entry, since the search finds its line.
"""

import numpy as np

from grader import wrong_term

LINEAR_COST, LINEAR_GRADIENT = "compute_cost_linear_reg", "compute_gradient_linear_reg"
LOGISTIC_COST, LOGISTIC_GRADIENT = "compute_cost_logistic_reg", "compute_gradient_logistic_reg"
COSTS, GRADIENTS = [LINEAR_COST, LOGISTIC_COST], [LINEAR_GRADIENT, LOGISTIC_GRADIENT]
LINEAR, LOGISTIC = [LINEAR_COST, LINEAR_GRADIENT], [LOGISTIC_COST, LOGISTIC_GRADIENT]
ALL = [*COSTS, *GRADIENTS]


# The data term has three stages, and a mistake replaces one: the scores z, the predictions f, and each
# example's share of the answer.


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def squared_error(f, y, X):
    return (f - y) ** 2 / 2


def log_loss(f, y, X):
    return -y * np.log(f) - (1 - y) * np.log(1 - f)


def slopes(errors, X):
    """A row for each example: its share of dj_db, then of dj_dw."""
    return np.column_stack([errors, errors[:, None] * X])


SHARES = {LINEAR_COST: squared_error, LOGISTIC_COST: log_loss}
SHARES |= dict.fromkeys(GRADIENTS, lambda f, y, X: slopes(f - y, X))


def data(exercises, title, message, scores=lambda X, w, b: X @ w + b, predict=None, share=None):
    for name in exercises:

        def term(X, y, w, b, lambda_, name=name):
            f = (predict or (sigmoid if name in LOGISTIC else np.asarray))(scores(X, w, b))
            mean = (share or SHARES[name])(f, y, X).mean(axis=0)
            return (mean[0], mean[1:]) if np.ndim(mean) else mean

        wrong_term(name, "data", title, message)(term)


data(ALL, "b is left out", "Your predictions leave out the bias b.", lambda X, w, b: X @ w)
data(
    ALL,
    "b is added for each feature",
    "Your predictions add b once for each feature. Add it once, after the sum over features.",
    lambda X, w, b: X @ w + len(w) * b,
)
data(
    ALL,
    "the sums are multiplied",
    "Your predictions multiply the sum of the features by the sum of the weights. Pair them up first.",
    lambda X, w, b: X.sum(axis=1) * w.sum() + b,
)
data(
    ALL,
    "X is transposed when it is square",
    "When X is square, you use its columns as the examples. Each row is an example.",
    lambda X, w, b: (X.T if len(X) == len(w) else X) @ w + b,
)
data(
    LINEAR,
    "a sigmoid in linear regression",
    "You apply the sigmoid, but linear regression has none.",
    predict=sigmoid,
)
data(
    LOGISTIC,
    "the sigmoid is missing",
    "You use the score z as the prediction: the sigmoid is missing.",
    predict=np.asarray,
)
for is_one in (np.greater, np.greater_equal):
    data(
        [LOGISTIC_GRADIENT],
        "predictions are rounded to 0 or 1",
        "You round the predictions to 0 or 1. The gradient uses the probabilities themselves.",
        predict=lambda z, is_one=is_one: is_one(z, 0) * 1.0,
    )
for name, right in SHARES.items():
    data(
        [name],
        "predictions and targets are broadcast",
        "Each prediction is compared with every target: shape (m, 1) has been broadcast against (m,).",
        share=lambda f, y, X, right=right: np.mean([right(f, np.full(len(y), one), X) for one in y], axis=0),
    )

for exercises, what, share in [
    ([LINEAR_COST], "predictions", lambda f, y, X: squared_error(f.astype(y.dtype), y, X)),
    ([LINEAR_COST], "errors", lambda f, y, X: (f - y).astype(y.dtype) ** 2 / 2),
    ([LOGISTIC_COST], "losses", lambda f, y, X: log_loss(f, y, X).astype(y.dtype)),
    (GRADIENTS, "predictions", lambda f, y, X: slopes(f.astype(y.dtype) - y, X)),
    (GRADIENTS, "errors", lambda f, y, X: slopes((f - y).astype(y.dtype), X)),
]:
    data(
        exercises,
        "an array takes its type from y",
        f"When y holds integers, your {what} are cut to whole numbers. Look for an array made like y.",
        share=share,
    )

for exercises, title, message, share in [
    (
        [LINEAR_COST],
        "absolute errors",
        "You add up the errors' absolute values, and not their squares.",
        lambda f, y, X: abs(f - y) / 2,
    ),
    (
        [LINEAR_COST],
        "the variance of the errors",
        "You compute the variance of the errors, which subtracts their mean first.",
        lambda f, y, X: (f - y - np.mean(f - y)) ** 2 / 2,
    ),
    (
        [LOGISTIC_COST],
        "squared error in logistic regression",
        "You use the squared error. Logistic regression uses the log loss.",
        squared_error,
    ),
    (
        [LOGISTIC_COST],
        "the loss for y = 0 is missing",
        "Examples with y = 0 add nothing to your loss: the part with (1 - y) is missing.",
        lambda f, y, X: -y * np.log(f),
    ),
    (
        [LOGISTIC_COST],
        "the labels are swapped",
        "Your loss treats label 1 as 0, and 0 as 1. Check which logarithm goes with y, and the sign of z.",
        lambda f, y, X: log_loss(f, 1 - y, X),
    ),
    (
        [LOGISTIC_COST],
        "the loss for labels -1 and 1",
        "You use the loss for labels -1 and 1. Here the labels are 0 and 1.",
        lambda f, y, X: np.log(1 + ((1 - f) / f) ** y),
    ),
    (
        GRADIENTS,
        "the errors are not multiplied by x",
        "You do not multiply each error by its feature, so every weight gets the bias's gradient.",
        lambda f, y, X: slopes(f - y, np.ones_like(X)),
    ),
    (
        GRADIENTS,
        "the errors are summed too early",
        "You sum the errors before you multiply by the features. Each error goes with its own example.",
        lambda f, y, X: slopes(np.full(len(y), np.mean(f - y)), X),
    ),
    (
        GRADIENTS,
        "the transpose is missing",
        "When X is square, you multiply the errors by X where you need its transpose.",
        lambda f, y, X: slopes(f - y, X.T if len(X) == X.shape[1] else X),
    ),
    (
        [LOGISTIC_GRADIENT],
        "an extra factor f(1 - f)",
        "You multiply by the sigmoid's derivative, f(1 - f). With the log loss, that factor cancels.",
        lambda f, y, X: slopes((f - y) * f * (1 - f), X),
    ),
]:
    data(exercises, title, message, share=share)

for guard in (0.1, 0.01):
    data(
        [LOGISTIC_COST],
        "the guard is too large",
        f"You keep the predictions {guard} away from 0 and 1, which changes the loss. "
        "A guard should be tiny.",
        predict=lambda z, guard=guard: np.clip(sigmoid(z), guard, 1 - guard),
    )
for guard in (0.1, 0.01, 0.001):
    data(
        [LOGISTIC_COST],
        "the guard is too large",
        f"You add {guard} inside the logarithms, which changes the loss. A guard should be tiny.",
        share=lambda f, y, X, guard=guard: -y * np.log(f + guard) - (1 - y) * np.log(1 - f + guard),
    )


# The penalty. `size` stands in for the cost's sum of squares, `slope` for the gradient's (db, dw), and
# `strength` for lambda_.


def penalty(title, message, size=None, slope=None, strength=None):
    def scale(lambda_, y):
        return (strength(lambda_) if strength else lambda_) / len(y)

    def in_the_cost(X, y, w, b, lambda_):
        return scale(lambda_, y) * (size(w, b) if size else w @ w) / 2

    def in_the_gradient(X, y, w, b, lambda_):
        for_b, for_w = slope(w, b) if slope else (0, w)
        return scale(lambda_, y) * for_b, scale(lambda_, y) * (for_w + 0 * w)

    if size or strength:
        wrong_term(COSTS, "penalty", title, message)(in_the_cost)
    if slope or strength:
        wrong_term(GRADIENTS, "penalty", title, message)(in_the_gradient)


penalty(
    "b is penalised",
    "Your penalty includes b. That is a known variant, which this assignment does not use: penalise only w.",
    lambda w, b: w @ w + b**2,
    lambda w, b: (b, w),
)
penalty(
    "the first weight is not penalised",
    "Your penalty skips the first weight. That is for texts where the first parameter is the bias; "
    "here b is apart, and all of w is penalised.",
    lambda w, b: w[1:] @ w[1:],
    lambda w, b: (0, np.r_[0, w[1:]]),
)
penalty(
    "an L1 penalty",
    "Your penalty adds up absolute values (the L1 penalty). This assignment uses squares.",
    size=lambda w, b: abs(w).sum(),
)
penalty(
    "an L1 penalty",
    "Your penalty uses only the sign of each weight (the L1 penalty).",
    slope=lambda w, b: (0, np.sign(w)),
)
penalty(
    "the weights are not squared",
    "Your penalty adds up the weights without squaring them.",
    size=lambda w, b: w.sum(),
)
penalty(
    "the weights are still squared",
    "Your penalty squares the weights. Differentiating takes the square away.",
    slope=lambda w, b: (0, w**2),
)
penalty(
    "the norm of w is not squared",
    "Your penalty is the length of w, where you need its square.",
    size=lambda w, b: np.linalg.norm(w),
)
penalty(
    "the weights are summed",
    "Every entry gets the sum of all the weights. Each should get only its own.",
    slope=lambda w, b: (0, w.sum()),
)
penalty(
    "the cost's penalty in the gradient",
    "You add the cost's penalty, the sum of the squares. The gradient needs its derivative.",
    slope=lambda w, b: (0, w @ w),
)
penalty("lambda_ is left out", "Your penalty ignores lambda_, as if it were always 1.", strength=lambda _: 1)
penalty(
    "lambda_ is cut to a whole number",
    "Your penalty drops the fraction of lambda_. Look for int(), or // where you meant /.",
    strength=int,
)
penalty(
    "lambda_ = 0 is replaced by 1",
    "When lambda_ is 0 you use 1 instead. Look for `or`, or `if not lambda_`.",
    strength=lambda lambda_: lambda_ or 1,
)
penalty(
    "lambda_ below 1 is ignored",
    "Your penalty is missing when lambda_ is below 1. Any lambda_ above 0 gives one.",
    strength=lambda lambda_: lambda_ * (lambda_ >= 1),
)
