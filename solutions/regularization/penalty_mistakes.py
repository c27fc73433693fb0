"""Known mistakes in the penalty."""

import numpy as np
from stages import (
    COSTS,
    GRADIENTS,
    RIGHT,
    scores,
)

from grader import wrong_term

# Each formula is multiplied by lambda_ and divided as it should be, unless it says otherwise.

B_IS_PENALISED = (
    "Your penalty includes b. That is a known variant, which this assignment does not use: penalise only w."
)
SKIPS_FIRST = (
    "Your penalty skips the first weight. That is for texts where the first parameter is the bias; "
    "here b is apart, and all of w is penalised."
)
SKIPS_LAST = "Your penalty skips the last weight. Check where your loop ends."
STOPS_AT_M = "Your loop over the weights stops after m of them. There are n weights."


def cost_penalty(title, message, formula):
    def term(X, y, w, b, lambda_):
        return lambda_ * formula(w=w, b=b, X=X, m=len(y)) / (2 * len(y))

    wrong_term(COSTS, "penalty", title, message)(term)


def gradient_penalty(title, message, for_w=lambda w, **_: w, for_b=lambda **_: 0):
    def term(X, y, w, b, lambda_):
        values = {"w": w, "b": b, "X": X, "m": len(y), "j": np.arange(len(w))}
        return lambda_ * for_b(**values) / len(y), lambda_ * (for_w(**values) + 0 * w) / len(y)

    wrong_term(GRADIENTS, "penalty", title, message)(term)


cost_penalty("b is penalised", B_IS_PENALISED, lambda w, b, **_: w @ w + b**2)
cost_penalty("b is penalised", B_IS_PENALISED, lambda w, b, **_: w @ w + b)
cost_penalty(
    "b is penalised in place of w",
    "Your penalty is on b. It should be on w, and not on b.",
    lambda b, **_: b**2,
)
cost_penalty(
    "the weights are not squared",
    "Your penalty adds up the weights without squaring them.",
    lambda w, **_: w.sum(),
)
cost_penalty(
    "an L1 penalty",
    "Your penalty adds up absolute values (the L1 penalty). This assignment uses squares.",
    lambda w, **_: abs(w).sum(),
)
cost_penalty(
    "the sum of the weights is squared",
    "Your penalty squares the sum of the weights. Square each weight first, then add them up.",
    lambda w, **_: w.sum() ** 2,
)
cost_penalty(
    "the norm of w is not squared",
    "Your penalty is the length of w, where you need its square.",
    lambda w, **_: np.linalg.norm(w),
)
cost_penalty(
    "the weights are squared twice",
    "Your penalty squares a sum that is already of squares.",
    lambda w, **_: (w @ w) ** 2,
)
cost_penalty(
    "the weights are cubed",
    "Your penalty raises the weights to the third power.",
    lambda w, **_: np.sum(w**3),
)
cost_penalty("the first weight is not penalised", SKIPS_FIRST, lambda w, **_: w[1:] @ w[1:])
cost_penalty("the last weight is not penalised", SKIPS_LAST, lambda w, **_: w[:-1] @ w[:-1])
cost_penalty(
    "only the first weight is penalised",
    "Your penalty counts only the first weight.",
    lambda w, **_: w[0] ** 2,
)
cost_penalty(
    "only the last weight is penalised",
    "Your penalty counts only the last weight. Look for = in place of +=, or a line outside its loop.",
    lambda w, **_: w[-1] ** 2,
)
cost_penalty("the loop over weights runs to m", STOPS_AT_M, lambda w, m, **_: w[:m] @ w[:m])
cost_penalty(
    "the penalty's running total is added again",
    "You add the penalty's running total on every pass of the loop. Add it once, after the loop.",
    lambda w, **_: np.cumsum(w**2).sum(),
)
cost_penalty(
    "X is penalised in place of w",
    "Your penalty is on the features. It should be on w.",
    lambda X, **_: np.sum(X**2),
)

gradient_penalty("b is penalised", B_IS_PENALISED, for_b=lambda b, **_: b)
for for_b in (lambda w, **_: w.sum(), lambda w, **_: w[-1], lambda w, **_: w[0], lambda **_: 1):
    gradient_penalty("dj_db has a penalty", "You add a penalty to dj_db. Only dj_dw has one.", for_b=for_b)
gradient_penalty(
    "b is penalised in place of w",
    "Your penalty uses b. It should use each weight, and not b.",
    lambda b, **_: b,
)
gradient_penalty(
    "the weights are still squared",
    "Your penalty squares the weights. Differentiating takes the square away.",
    lambda w, **_: w**2,
)
gradient_penalty(
    "the weights are summed",
    "Every entry gets the sum of all the weights. Each should get only its own.",
    lambda w, **_: w.sum(),
)
gradient_penalty(
    "the cost's penalty in the gradient",
    "You add the cost's penalty, the sum of the squares. The gradient needs its derivative.",
    lambda w, **_: w @ w,
)
gradient_penalty(
    "an L1 penalty",
    "Your penalty uses only the sign of each weight (the L1 penalty).",
    lambda w, **_: np.sign(w),
)
gradient_penalty(
    "the weights lose their sign", "Your penalty drops the sign of the weights.", lambda w, **_: abs(w)
)
gradient_penalty(
    "w is left out of the penalty", "Your penalty does not depend on the weights.", lambda **_: 1
)
gradient_penalty("the first weight is not penalised", SKIPS_FIRST, lambda w, j, **_: w * (j > 0))
gradient_penalty("the last weight is not penalised", SKIPS_LAST, lambda w, j, **_: w * (j < j[-1]))
gradient_penalty(
    "only the first weight is penalised",
    "Your penalty reaches only the first weight.",
    lambda w, j, **_: w * (j == 0),
)
gradient_penalty(
    "only the last weight is penalised",
    "Your penalty reaches only the last weight. Look for a line that belongs inside the loop.",
    lambda w, j, **_: w * (j == j[-1]),
)
gradient_penalty(
    "every entry uses the first weight",
    "Every entry's penalty uses the first weight. Check the index.",
    lambda w, **_: w[0],
)
gradient_penalty(
    "every entry uses the last weight",
    "Every entry's penalty uses the last weight. Check the index.",
    lambda w, **_: w[-1],
)
gradient_penalty("the loop over weights runs to m", STOPS_AT_M, lambda w, j, m, **_: w * (j < m))
gradient_penalty(
    "the penalty piles up",
    "Each entry's penalty includes the weights before it.",
    lambda w, **_: np.cumsum(w),
)
gradient_penalty(
    "the penalty is normalised",
    "Your penalty is the derivative of the length of w, not of its square.",
    lambda w, **_: w / np.linalg.norm(w),
)
for name in GRADIENTS:

    @wrong_term(
        name,
        "penalty",
        "the gradient is penalised in place of w",
        "Your penalty uses dj_dw, where it should use w.",
    )
    def penalty_on_the_gradient(X, y, w, b, lambda_, predict=RIGHT[name]["predict"]):
        return 0.0, lambda_ * X.T @ (predict(scores(X, w, b)) - y) / len(y) ** 2


for title, message, strength in [
    ("lambda_ is left out", "Your penalty ignores lambda_, as if it were always 1.", lambda lambda_, m: 1),
    (
        "lambda_ is squared",
        "Your penalty squares lambda_. Only the weights are squared.",
        lambda lambda_, m: lambda_**2,
    ),
    (
        "lambda_ divides",
        "Your penalty is divided by lambda_, where it should be multiplied.",
        lambda lambda_, m: np.divide(1, lambda_),
    ),
    (
        "lambda_ divides",
        "Your penalty is divided by lambda_, where it should be multiplied.",
        lambda lambda_, m: lambda_ and 1 / lambda_,
    ),
    (
        "lambda_ is cut to a whole number",
        "Your penalty drops the fraction of lambda_. Look for int(), or // where you meant /.",
        lambda lambda_, m: int(lambda_),
    ),
    (
        "lambda_ / m is rounded down",
        "You round lambda_ / m down. Look for // where you meant /.",
        lambda lambda_, m: lambda_ // m * m,
    ),
    (
        "lambda_ / 2m is rounded down",
        "You round lambda_ / 2m down. Look for // where you meant /.",
        lambda lambda_, m: lambda_ // (2 * m) * 2 * m,
    ),
    (
        "lambda_ = 0 is replaced by 1",
        "When lambda_ is 0 you use 1 instead. Look for `or`, or `if not lambda_`.",
        lambda lambda_, m: lambda_ or 1,
    ),
    (
        "lambda_ below 1 is ignored",
        "Your penalty is missing when lambda_ is below 1. Any lambda_ above 0 gives one.",
        lambda lambda_, m: lambda_ * (lambda_ >= 1),
    ),
    (
        "lambda_ is only a switch",
        "Your penalty is the same for every lambda_ above 0. It should grow with lambda_.",
        lambda lambda_, m: bool(lambda_),
    ),
]:

    @wrong_term(COSTS, "penalty", title, message)
    def in_the_cost(X, y, w, b, lambda_, strength=strength):
        return strength(lambda_, len(y)) * (w @ w) / (2 * len(y))

    @wrong_term(GRADIENTS, "penalty", title, message)
    def in_the_gradient(X, y, w, b, lambda_, strength=strength):
        return 0.0, strength(lambda_, len(y)) * w / len(y)


ADDED_FACTOR = "You add lambda_'s factor to the weights' part, where you should multiply by it."


@wrong_term(COSTS, "penalty", "lambda_ is added", ADDED_FACTOR)
def added_in_the_cost(X, y, w, b, lambda_):
    return lambda_ / (2 * len(y)) + w @ w


@wrong_term(GRADIENTS, "penalty", "lambda_ is added", ADDED_FACTOR)
def added_in_the_gradient(X, y, w, b, lambda_):
    return 0.0, lambda_ / len(y) + w


@wrong_term(
    COSTS,
    "penalty",
    "the penalty is scaled inside the loop",
    "You scale the penalty's running total on every pass of the loop. Scale it once, after it.",
)
def scaled_in_the_loop(X, y, w, b, lambda_):
    return (lambda_ / (2 * len(y))) ** np.arange(len(w), 0, -1) @ w**2
