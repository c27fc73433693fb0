"""Known mistakes, as wrong versions of one term. A wrong sign or divisor needs no entry: it is fitted."""

import numpy as np

from grader import wrong_term

LINEAR_COST, LINEAR_GRADIENT = "compute_cost_linear_reg", "compute_gradient_linear_reg"
LOGISTIC_COST, LOGISTIC_GRADIENT = "compute_cost_logistic_reg", "compute_gradient_logistic_reg"
COSTS, GRADIENTS = [LINEAR_COST, LOGISTIC_COST], [LINEAR_GRADIENT, LOGISTIC_GRADIENT]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


# The data term is built in four stages, and a mistake replaces one of them:
# the scores z, the predictions f, each row's share, and the total of the shares.


def scores(X, w, b):
    return X @ w + b


def squared_error(f, y, X):
    return (f - y) ** 2 / 2


def log_loss(f, y, X):
    return -y * np.log(f) - (1 - y) * np.log(1 - f)


def slopes(errors, X):
    """A row for each example: its share of dj_db, then of dj_dw."""
    return np.column_stack([errors, errors[:, None] * X])


def error_slopes(f, y, X):
    return slopes(f - y, X)


def total(shares):
    return shares.sum(axis=0) / len(shares)


RIGHT = {
    LINEAR_COST: {"predict": lambda z: z, "share": squared_error},
    LINEAR_GRADIENT: {"predict": lambda z: z, "share": error_slopes},
    LOGISTIC_COST: {"predict": sigmoid, "share": log_loss},
    LOGISTIC_GRADIENT: {"predict": sigmoid, "share": error_slopes},
}


def data(exercises, title, message, **wrong):
    for name in exercises:
        stages = {"scores": scores, "model": None, "total": total, **RIGHT[name], **wrong}

        def term(X, y, w, b, lambda_, stages=stages):
            f = stages["model"](X, w, b) if stages["model"] else stages["predict"](stages["scores"](X, w, b))
            result = stages["total"](stages["share"](f, y, X))
            return (result[0], result[1:]) if np.ndim(result) else result

        wrong_term(name, "data", title, message)(term)


ALL, LINEAR, LOGISTIC = (
    [*COSTS, *GRADIENTS],
    [LINEAR_COST, LINEAR_GRADIENT],
    [LOGISTIC_COST, LOGISTIC_GRADIENT],
)

for title, message, wrong in [
    ("b is left out", "Your predictions leave out the bias b.", lambda X, w, b: X @ w),
    (
        "b is subtracted",
        "Your predictions subtract the bias b, where they should add it.",
        lambda X, w, b: X @ w - b,
    ),
    (
        "b is added for each feature",
        "Your predictions add b once for each feature. Add it once, after the sum over features.",
        lambda X, w, b: X @ w + len(w) * b,
    ),
    ("b is added twice", "Your predictions add the bias b twice.", lambda X, w, b: X @ w + 2 * b),
    (
        "b is multiplied in",
        "Your predictions multiply by b, where they should add it.",
        lambda X, w, b: X @ w * b,
    ),
    (
        "b is added to w",
        "Your predictions add b to the weights. Check your brackets: b comes after the dot product.",
        lambda X, w, b: X @ (w + b),
    ),
    (
        "b is added to X",
        "Your predictions add b to the features. Check your brackets: b comes after the dot product.",
        lambda X, w, b: (X + b) @ w,
    ),
    (
        "only the first feature is used",
        "Your predictions use only the first feature.",
        lambda X, w, b: X[:, 0] * w[0] + b,
    ),
    (
        "only the last feature is used",
        "Your predictions use only the last feature. Look for = where you meant +=.",
        lambda X, w, b: X[:, -1] * w[-1] + b,
    ),
    (
        "the first feature is skipped",
        "Your predictions skip the first feature. Indices start at 0.",
        lambda X, w, b: X[:, 1:] @ w[1:] + b,
    ),
    (
        "the last feature is skipped",
        "Your predictions skip the last feature. Check where your loop ends.",
        lambda X, w, b: X[:, :-1] @ w[:-1] + b,
    ),
    (
        "the dot product is averaged",
        "Your predictions average the products of weights and features, where they should sum them.",
        lambda X, w, b: X @ w / len(w) + b,
    ),
    (
        "the score is not reset",
        "Each of your predictions carries on from the one before. Reset the sum for each example.",
        lambda X, w, b: np.cumsum(X @ w + b),
    ),
    (
        "the dot product is not reset",
        "Each of your dot products carries on from the one before. Reset the sum for each example.",
        lambda X, w, b: np.cumsum(X @ w) + b,
    ),
    (
        "all rows are summed into one prediction",
        "You sum over the examples as well as the features, so every example gets the same prediction.",
        lambda X, w, b: np.full(len(X), np.sum(X @ w) + b),
    ),
    (
        "every prediction uses the first row",
        "Every prediction of yours uses the first example. Check the row index.",
        lambda X, w, b: np.full(len(X), X[0] @ w + b),
    ),
    ("w is left out", "Your predictions leave out the weights.", lambda X, w, b: X.sum(axis=1) + b),
    (
        "the sums are multiplied",
        "Your predictions multiply the sum of the features by the sum of the weights. Pair them up first.",
        lambda X, w, b: X.sum(axis=1) * w.sum() + b,
    ),
    (
        "w is added to x",
        "Your predictions add the weights to the features, where they should multiply them.",
        lambda X, w, b: (X + w).sum(axis=1) + b,
    ),
    (
        "X is transposed when it is square",
        "When X is square, you use its columns as the examples. Each row is an example.",
        lambda X, w, b: (X.T if len(X) == len(w) else X) @ w + b,
    ),
]:
    data(ALL, title, message, scores=wrong)

for title, message, wrong in [
    (
        "only the last example counts",
        "Only the last example counts. Look for = where you meant +=, or a line outside its loop.",
        lambda shares: shares[-1] / len(shares),
    ),
    (
        "only the first example counts",
        "Only the first example counts. Look for a return inside the loop.",
        lambda shares: shares[0] / len(shares),
    ),
    (
        "the first example is skipped",
        "You skip the first example. Indices start at 0.",
        lambda shares: shares[1:].sum(axis=0) / len(shares),
    ),
    (
        "the last example is skipped",
        "You skip the last example. Check where your loop ends.",
        lambda shares: shares[:-1].sum(axis=0) / len(shares),
    ),
    (
        "the sum is divided inside the loop",
        "You divide the running total by m on every pass of the loop. Divide once, after it.",
        lambda shares: float(len(shares)) ** -np.arange(len(shares), 0, -1) @ shares,
    ),
    (
        "the running total is added again",
        "You add the running total on every pass of the loop, so early examples count many times.",
        lambda shares: total(np.cumsum(shares, axis=0)),
    ),
    (
        "the running total is doubled",
        "Your total is added to itself on every pass of the loop. Look for `total += total + ...`.",
        lambda shares: 2.0 ** np.arange(len(shares))[::-1] @ shares / len(shares),
    ),
    (
        "the mean is rounded down",
        "Your mean is rounded down. Look for // where you meant /.",
        lambda shares: np.floor(total(shares)),
    ),
]:
    data(ALL, title, message, total=wrong)


def first_n_rows(name):
    def term(X, y, w, b, lambda_):
        shares = RIGHT[name]["share"](RIGHT[name]["predict"](scores(X, w, b)), y, X)
        result = shares[: len(w)].sum(axis=0) / len(y)
        return (result[0], result[1:]) if np.ndim(result) else result

    message = "Your loop over the examples stops after n of them. There are m examples, and n features."
    wrong_term(name, "data", "the loop over examples runs to n", message)(term)


for name in ALL:
    first_n_rows(name)
    right_share = RIGHT[name]["share"]
    data(
        [name],
        "predictions and targets are broadcast",
        "Each prediction is compared with every target: shape (m, 1) has been broadcast against (m,).",
        share=lambda f, y, X, share=right_share: np.mean(
            [share(f, np.full(len(y), one), X) for one in y], axis=0
        ),
    )
    data(
        [name],
        "every row uses the first target",
        "Every example of yours is compared with the first target. Check the index of y.",
        share=lambda f, y, X, share=right_share: share(f, np.full(len(y), y[0]), X),
    )
    data(
        [name],
        "y is left out",
        "Your answer does not depend on y, as if every target were 0.",
        share=lambda f, y, X, share=right_share: share(f, 0 * y, X),
    )

data(
    LINEAR,
    "a sigmoid in linear regression",
    "You apply the sigmoid, but linear regression has none.",
    predict=sigmoid,
)
data(
    LINEAR,
    "predictions are cut to whole numbers",
    "Your predictions are cut to whole numbers. Look for an integer array, such as one made like y.",
    predict=np.trunc,
)
data(
    LOGISTIC,
    "the sigmoid is missing",
    "You use the score z as the prediction: the sigmoid is missing.",
    predict=lambda z: z,
)
for title, message, wrong in [
    (
        "the sigmoid has the wrong sign",
        "Your prediction is sigmoid(-z). Check the sign in the exponent.",
        lambda z: sigmoid(-z),
    ),
    ("the sigmoid is applied twice", "You apply the sigmoid twice.", lambda z: sigmoid(sigmoid(z))),
    ("tanh in place of the sigmoid", "Your prediction is tanh(z), which is not the sigmoid.", np.tanh),
]:
    data(LOGISTIC, title, message, predict=wrong)
data(
    LOGISTIC,
    "b is added after the sigmoid",
    "You add b after the sigmoid. It belongs inside: check your brackets.",
    model=lambda X, w, b: sigmoid(X @ w) + b,
)
for title, message, wrong in [
    (
        "predictions are rounded to 0 or 1",
        "You round the predictions to 0 or 1. The gradient uses the probabilities themselves.",
        lambda z: (z >= 0) * 1.0,
    ),
    (
        "predictions are rounded to 0 or 1",
        "You round the predictions to 0 or 1. The gradient uses the probabilities themselves.",
        lambda z: (z > 0) * 1.0,
    ),
    (
        "the sigmoid lacks its brackets",
        "Your sigmoid computes 1/1 + exp(-z). Its denominator needs brackets.",
        lambda z: 1 + np.exp(-z),
    ),
    (
        "the sigmoid has a minus for its plus",
        "Your sigmoid has a minus in its denominator, where it should have a plus.",
        lambda z: 1 / (1 - np.exp(-z)),
    ),
]:
    data([LOGISTIC_GRADIENT], title, message, predict=wrong)

for title, message, wrong in [
    (
        "the errors are not squared",
        "You add up the errors without squaring them.",
        lambda f, y, X: (f - y) / 2,
    ),
    (
        "absolute errors",
        "You add up the errors' absolute values, and not their squares.",
        lambda f, y, X: abs(f - y) / 2,
    ),
    (
        "the sum is squared",
        "You square the sum of the errors. Square each error first, then add them up.",
        lambda f, y, X: (f - y) * np.sum(f - y) / 2,
    ),
    (
        "only y is squared",
        "You square only the target. The square belongs around the whole error: check your brackets.",
        lambda f, y, X: (f - y**2) / 2,
    ),
    (
        "the difference of the squares",
        "You square the prediction and the target apart. Subtract first, then square.",
        lambda f, y, X: (f**2 - y**2) / 2,
    ),
    (
        "y is added",
        "You add the target to the prediction, where you should subtract it.",
        lambda f, y, X: (f + y) ** 2 / 2,
    ),
    (
        "the norm is not squared",
        "You use the length of the error vector, where you need its square.",
        lambda f, y, X: np.full(len(y), np.linalg.norm(f - y) / len(y) / 2),
    ),
    (
        "the root of the mean squared error",
        "You take a square root of the mean squared error. The cost has none.",
        lambda f, y, X: np.full(len(y), np.sqrt(np.mean((f - y) ** 2)) / 2),
    ),
    (
        "the variance of the errors",
        "You compute the variance of the errors, which subtracts their mean first.",
        lambda f, y, X: (f - y - np.mean(f - y)) ** 2 / 2,
    ),
    ("the errors are cubed", "You raise the errors to the third power.", lambda f, y, X: (f - y) ** 3 / 2),
]:
    data([LINEAR_COST], title, message, share=wrong)
data(
    [LINEAR_COST],
    "the sum is divided inside the loop",
    "You divide the running total by 2m on every pass of the loop. Divide once, after it.",
    total=lambda shares: (2.0 * len(shares)) ** -np.arange(len(shares), 0, -1) @ (2 * shares),
)

for title, message, wrong in [
    (
        "squared error in logistic regression",
        "You use the squared error. Logistic regression uses the log loss.",
        squared_error,
    ),
    (
        "the loss for y = 0 is missing",
        "Examples with y = 0 add nothing to your loss: the part with (1 - y) is missing.",
        lambda f, y, X: -y * np.log(f),
    ),
    (
        "the loss for y = 1 is missing",
        "Examples with y = 1 add nothing to your loss: the part with y is missing.",
        lambda f, y, X: -(1 - y) * np.log(1 - f),
    ),
    (
        "one half of the loss has the wrong sign",
        "The two halves of your loss have opposite signs. The minus applies to both: check your brackets.",
        lambda f, y, X: -y * np.log(f) + (1 - y) * np.log(1 - f),
    ),
    (
        "the labels are swapped",
        "Your loss treats label 1 as 0, and 0 as 1. Check which logarithm goes with y, and the sign of z.",
        lambda f, y, X: log_loss(f, 1 - y, X),
    ),
    (
        "1 - log(f) for log(1 - f)",
        "You compute 1 - log(f), where you need the logarithm of 1 - f.",
        lambda f, y, X: -y * np.log(f) - (1 - y) * (1 - np.log(f)),
    ),
    (
        "log(f) for both labels",
        "You use log(f) for both labels. Label 0 needs the other probability.",
        lambda f, y, X: -np.log(f),
    ),
    (
        "log(1 - f) for both labels",
        "You use log(1 - f) for both labels. Label 1 needs the other probability.",
        lambda f, y, X: -np.log(1 - f),
    ),
    (
        "log(1 + f) for log(1 - f)",
        "You take the logarithm of 1 + f, where you need that of 1 - f.",
        lambda f, y, X: -y * np.log(f) - (1 - y) * np.log(1 + f),
    ),
    (
        "1 - y lacks its brackets",
        "Your 1 - y lacks its brackets, so only y multiplies the logarithm.",
        lambda f, y, X: -(y * np.log(f) + 1 - y * np.log(1 - f)),
    ),
    (
        "1 - y lacks its brackets",
        "Your 1 - y lacks its brackets, so only y multiplies the logarithm.",
        lambda f, y, X: -y * np.log(f) - 1 - y * np.log(1 - f),
    ),
    (
        "1 + y for 1 - y",
        "Your second part is weighted by 1 + y, where it should be 1 - y.",
        lambda f, y, X: -y * np.log(f) - (1 + y) * np.log(1 - f),
    ),
    (
        "y weights both halves",
        "You weight both logarithms by y. The second needs 1 - y.",
        lambda f, y, X: -y * np.log(f) - y * np.log(1 - f),
    ),
    (
        "the weight 1 - y is missing",
        "Your log(1 - f) counts for every example. It should count only where y = 0.",
        lambda f, y, X: -y * np.log(f) - np.log(1 - f),
    ),
    (
        "the logarithms are missing",
        "Your loss has no logarithms.",
        lambda f, y, X: -y * f - (1 - y) * (1 - f),
    ),
    (
        "logarithm to base 2",
        "Your logarithm is to base 2. The loss uses the natural logarithm.",
        lambda f, y, X: log_loss(f, y, X) / np.log(2),
    ),
    (
        "logarithm to base 10",
        "Your logarithm is to base 10. The loss uses the natural logarithm.",
        lambda f, y, X: log_loss(f, y, X) / np.log(10),
    ),
    (
        "the loss for labels -1 and 1",
        "You use the loss for labels -1 and 1. Here the labels are 0 and 1.",
        lambda f, y, X: np.log(1 + ((1 - f) / f) ** y),
    ),
    (
        "only one half is averaged",
        "Only the half of your loss for y = 0 is divided by m. Check your brackets.",
        lambda f, y, X: -y * np.log(f) * len(y) - (1 - y) * np.log(1 - f),
    ),
    (
        "only one half is averaged",
        "Only the half of your loss for y = 1 is divided by m. Check your brackets.",
        lambda f, y, X: -y * np.log(f) - (1 - y) * np.log(1 - f) * len(y),
    ),
]:
    data([LOGISTIC_COST], title, message, share=wrong)
for guard in (0.1, 0.01):
    message = (
        f"You keep the predictions {guard} away from 0 and 1, which changes the loss. A guard should be tiny."
    )
    data(
        [LOGISTIC_COST],
        "the guard is too large",
        message,
        predict=lambda z, guard=guard: np.clip(sigmoid(z), guard, 1 - guard),
    )
for guard in (0.1, 0.01, 0.001):
    data(
        [LOGISTIC_COST],
        "the guard is too large",
        f"You add {guard} inside the logarithms, which changes the loss. A guard should be tiny.",
        share=lambda f, y, X, guard=guard: -y * np.log(f + guard) - (1 - y) * np.log(1 - f + guard),
    )

for title, message, wrong in [
    (
        "the errors are not multiplied by x",
        "You do not multiply each error by its feature, so every weight gets the bias's gradient.",
        lambda f, y, X: slopes(f - y, np.ones_like(X)),
    ),
    (
        "the errors are squared",
        "You square the errors. Differentiating takes the square away.",
        lambda f, y, X: slopes((f - y) ** 2, X),
    ),
    (
        "absolute errors",
        "You drop the sign of the errors, which the gradient needs.",
        lambda f, y, X: slopes(abs(f - y), X),
    ),
    (
        "only the errors' signs",
        "You use only the sign of each error.",
        lambda f, y, X: slopes(np.sign(f - y), X),
    ),
    (
        "y is added",
        "You add the target to the prediction, where you should subtract it.",
        lambda f, y, X: slopes(f + y, X),
    ),
    (
        "the error lacks its brackets",
        "Only y is multiplied by the feature. The whole error should be: check your brackets.",
        lambda f, y, X: np.column_stack([f - y, f[:, None] - y[:, None] * X]),
    ),
    (
        "the errors are summed too early",
        "You sum the errors before you multiply by the features. Each error goes with its own example.",
        lambda f, y, X: slopes(np.full(len(y), np.mean(f - y)), X),
    ),
    (
        "the errors pile up",
        "Each of your errors includes the ones before it. Look for += where you meant =.",
        lambda f, y, X: slopes(np.cumsum(f - y), X),
    ),
    (
        "all features are summed together",
        "Every entry gets the sum over all the features. Each weight has its own.",
        lambda f, y, X: slopes(f - y, X.sum(axis=1, keepdims=True) + 0 * X),
    ),
    (
        "every weight uses the first feature",
        "Every entry uses the first feature. Check the column index.",
        lambda f, y, X: slopes(f - y, X[:, :1] + 0 * X),
    ),
    (
        "every weight uses the last feature",
        "Every entry uses the last feature. Check the column index.",
        lambda f, y, X: slopes(f - y, X[:, -1:] + 0 * X),
    ),
    (
        "the first weight is skipped",
        "The first weight gets no error term. Indices start at 0.",
        lambda f, y, X: slopes(f - y, X * (np.arange(X.shape[1]) > 0)),
    ),
    (
        "the last weight is skipped",
        "The last weight gets no error term. Check where your loop ends.",
        lambda f, y, X: slopes(f - y, X * (np.arange(X.shape[1]) < X.shape[1] - 1)),
    ),
    (
        "only the last weight is updated",
        "Only the last weight gets an error term. Look for a line that belongs inside the loop.",
        lambda f, y, X: slopes(f - y, X * (np.arange(X.shape[1]) == X.shape[1] - 1)),
    ),
    (
        "the sum is not reset for each weight",
        "Each entry carries on from the one before. Reset the sum for each weight.",
        lambda f, y, X: slopes(f - y, np.cumsum(X, axis=1)),
    ),
    (
        "X is reshaped, not transposed",
        "You reshape X, which scrambles it. It needs transposing.",
        lambda f, y, X: slopes(f - y, X.reshape(X.shape[::-1]).T),
    ),
    (
        "the transpose is missing",
        "When X is square, you multiply the errors by X where you need its transpose.",
        lambda f, y, X: slopes(f - y, X.T if len(X) == X.shape[1] else X),
    ),
    (
        "dj_db is multiplied by x",
        "You multiply the errors by the features for the bias too. The bias has no feature.",
        lambda f, y, X: np.column_stack([(f - y) * X.sum(axis=1), (f - y)[:, None] * X]),
    ),
]:
    data(GRADIENTS, title, message, share=wrong)
data(
    [LOGISTIC_GRADIENT],
    "an extra factor f(1 - f)",
    "You multiply by the sigmoid's derivative, f(1 - f). With the log loss, that factor cancels.",
    share=lambda f, y, X: slopes((f - y) * f * (1 - f), X),
)
data(
    [LOGISTIC_GRADIENT],
    "the loss in place of the error",
    "You use each example's loss, where the gradient needs its error.",
    share=lambda f, y, X: slopes(log_loss(f, y, X), X),
)
data(
    [LOGISTIC_GRADIENT],
    "the sigmoid of the error",
    "You subtract y inside the sigmoid. Check your brackets.",
    predict=lambda z: z,
    share=lambda z, y, X: slopes(sigmoid(z - y), X),
)
for name in GRADIENTS:

    @wrong_term(
        name,
        "data",
        "the errors are multiplied by w",
        "You multiply the errors by the weights, and not by the features.",
    )
    def errors_times_weights(X, y, w, b, lambda_, predict=RIGHT[name]["predict"]):
        error = np.mean(predict(scores(X, w, b)) - y)
        return error, error * w


# The penalty. Each formula is multiplied by lambda_ and divided as it should be, unless it says otherwise.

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
