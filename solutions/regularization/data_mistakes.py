"""Known mistakes in the data term."""

import numpy as np
from stages import (
    ALL,
    GRADIENTS,
    LINEAR,
    LINEAR_COST,
    LOGISTIC,
    LOGISTIC_COST,
    LOGISTIC_GRADIENT,
    RIGHT,
    log_loss,
    scores,
    sigmoid,
    slopes,
    squared_error,
    total,
)

from grader import wrong_term


def data(exercises, title, message, **wrong):
    for name in exercises:
        stages = {"scores": scores, "model": None, "total": total, **RIGHT[name], **wrong}

        def term(X, y, w, b, lambda_, stages=stages):
            f = stages["model"](X, w, b) if stages["model"] else stages["predict"](stages["scores"](X, w, b))
            result = stages["total"](stages["share"](f, y, X))
            return (result[0], result[1:]) if np.ndim(result) else result

        wrong_term(name, "data", title, message)(term)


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
    ("b loses its sign", "Your predictions drop the sign of b.", lambda X, w, b: X @ w + abs(b)),
    (
        "b is cut to a whole number",
        "Your predictions drop the fraction of b.",
        lambda X, w, b: X @ w + int(b),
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
        "the sum starts at 1",
        "Your sum starts at 1, where it should start at 0.",
        lambda shares: (1 + shares.sum(axis=0)) / len(shares),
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


LIKE_Y = "When y holds integers, your {} are cut to whole numbers. Look for an array that is made like y."
for name in (*LINEAR, LOGISTIC_GRADIENT):
    data(
        [name],
        "an array takes its type from y",
        LIKE_Y.format("predictions"),
        share=lambda f, y, X, share=RIGHT[name]["share"]: share(f.astype(y.dtype), y, X),
    )
for name in (LINEAR_COST, *GRADIENTS):
    data(
        [name],
        "an array takes its type from y",
        LIKE_Y.format("errors"),
        share=lambda f, y, X, share=RIGHT[name]["share"]: share((f - y).astype(y.dtype) + y, y, X),
    )
data(
    [LOGISTIC_COST],
    "an array takes its type from y",
    LIKE_Y.format("losses"),
    share=lambda f, y, X: log_loss(f, y, X).astype(y.dtype),
)
