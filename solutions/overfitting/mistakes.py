"""Known mistakes. Each is a right method with one stage replaced. Most small slips are left to the search."""

from functools import partial
from types import SimpleNamespace

import numpy as np
from overfitting import fit

from grader import wrong_answer

for title, message, column in [
    (
        "the powers start at 0",
        "Your powers start at 0, with a column of ones. Start at 1.",
        lambda x, p, d: x ** (p - 1),
    ),
    (
        "the powers are cut to whole numbers",
        "Your powers lose their fractions. Use an array of floats.",
        lambda x, p, d: np.trunc(x**p),
    ),
]:

    @wrong_answer("polynomial_features", title, message)
    def powers(x, degree, column=column):
        return np.column_stack([column(x, power, degree) for power in range(1, degree + 1)])


def mapping(title, message, column=lambda a, b, i, j: a ** (i - j) * b**j, order=None):
    @wrong_answer("map_feature", title, message)
    def products(x1, x2, degree):
        pairs = sorted(((i, j) for i in range(1, degree + 1) for j in range(i + 1)), key=order)
        return np.column_stack([column(x1, x2, i, j) for i, j in pairs])


mapping(
    "x1 and x2 are swapped",
    "Your x1 and x2 have swapped powers. Each degree starts with x1 alone.",
    lambda a, b, i, j: a**j * b ** (i - j),
)
for order in (lambda pair: (pair[0] - pair[1], pair[1]), lambda pair: pair[::-1], lambda pair: -pair[0]):
    mapping(
        "the columns are out of order",
        "You have the right columns in another order. Give degree 1 first, then degree 2, and so on.",
        order=order,
    )


# The other three all fit and then measure. A stage is a function of `s`, which holds the arguments, cut
# down to the rows or columns in hand, and the fit's w and b.

MEASURING = {
    "fit": lambda s: fit(s.X, s.y, s.lambda_),
    "misses": lambda s, X, y: X @ s.w + s.b - y,
    "error": lambda s, X, y: np.mean(s.misses(s, X, y) ** 2) / 2,
    "train": lambda s: s.error(s, s.X, s.y),
    "validation": lambda s: s.error(s, s.X_val, s.y_val),
    "rows": lambda m: [slice(i + 1) for i in range(m)],
    "pick": np.argmin,
    "columns": lambda chosen, j: [*chosen, j],
    "candidates": lambda chosen, n: [j for j in range(n) if j not in chosen],
    "answer": lambda best, *_: best,
}


def fitted(stages, X, y, X_val, y_val, lambda_, **others):
    s = SimpleNamespace(**stages, X=X, y=y, X_val=X_val, y_val=y_val, lambda_=lambda_, **others)
    s.w, s.b = s.fit(s)
    return s


def learning_curve(X, y, X_val, y_val, lambda_, *, stages):
    fits = [
        fitted(stages, X[rows], y[rows], X_val, y_val, lambda_, all_X=X, all_y=y)
        for rows in stages["rows"](len(y))
    ]
    return np.array([s.train(s) for s in fits]), np.array([s.validation(s) for s in fits])


def select_lambda(X, y, X_val, y_val, lambdas, *, stages):
    fits = [fitted(stages, X, y, X_val, y_val, lambda_) for lambda_ in lambdas]
    errors = [s.validation(s) for s in fits]
    return stages["answer"](lambdas[stages["pick"](errors)], errors, lambdas)


def select_features(X, y, X_val, y_val, k, lambda_, *, stages):
    chosen, places = [], []
    for _ in range(k):
        left = stages["candidates"](chosen, X.shape[1])
        options = [stages["columns"](chosen, j) for j in left]
        fits = [fitted(stages, X[:, one], y, X_val[:, one], y_val, lambda_) for one in options]
        places.append(stages["pick"]([s.validation(s) for s in fits]))
        chosen.append(left[places[-1]])
    return stages["answer"](chosen, places)


def mistake(exercises, title, message, **wrong):
    for method in exercises:
        wrong_answer(method.__name__, title, message)(partial(method, stages=MEASURING | wrong))


def penalised(s, X, y, rows=None):
    return MEASURING["error"](s, X, y) + s.lambda_ * (s.w @ s.w) / (2 * (rows or len(y)))


SELECTIONS = [select_lambda, select_features]
ALL = [learning_curve, *SELECTIONS]
ONLY_FOR_FITTING = "The penalty is for fitting only: an error is just the squared misses."

for rows in (lambda s: len(s.y_val), lambda s: len(s.y)):
    mistake(
        ALL,
        "the penalty is in the validation error",
        f"Your validation error includes the penalty. {ONLY_FOR_FITTING}",
        validation=lambda s, rows=rows: penalised(s, s.X_val, s.y_val, rows(s)),
    )
mistake(ALL, "b is left out", "Your predictions leave out the bias b.", misses=lambda s, X, y: X @ s.w - y)
mistake(
    ALL,
    "the fit uses the validation set",
    "You fit to the validation examples. Fit to the training ones, and only measure on these.",
    fit=lambda s: fit(s.X_val, s.y_val, s.lambda_),
)
mistake(
    ALL,
    "the fit uses both sets",
    "Your fit sees the validation examples too. Keep them for measuring.",
    fit=lambda s: fit(np.r_[s.X, s.X_val], np.r_[s.y, s.y_val], s.lambda_),
)
mistake(
    SELECTIONS,
    "an absolute error",
    "You compare absolute errors. This assignment uses squares.",
    error=lambda s, X, y: np.mean(np.abs(s.misses(s, X, y))),
)

curve = partial(mistake, [learning_curve])
curve(
    "the penalty is in both errors",
    f"Both your errors include the penalty. {ONLY_FOR_FITTING}",
    error=penalised,
)
curve(
    "the penalty is in the training error",
    f"Your training error includes the penalty. {ONLY_FOR_FITTING}",
    train=lambda s: penalised(s, s.X, s.y),
)
curve(
    "the training error uses all the rows",
    "Your training error is over all m rows. Use only the i rows that the fit saw.",
    train=lambda s: s.error(s, s.all_X, s.all_y),
)
curve(
    "the validation error uses only i rows",
    "Your validation error is over the first i validation rows. Always use them all.",
    validation=lambda s: s.error(s, s.X_val[: len(s.y)], s.y_val[: len(s.y)]),
)
curve(
    "the training error is divided by m",
    "You divide the training error by all m rows. Divide by the i rows that it sums over.",
    train=lambda s: s.error(s, s.X, s.y) * len(s.y) / len(s.all_y),
)
for rows in (lambda s: len(s.y), lambda s: len(s.all_y)):
    curve(
        "the validation error is divided by the training rows",
        "You divide the validation error by a count of training rows. Count the validation rows.",
        validation=lambda s, rows=rows: s.error(s, s.X_val, s.y_val) * len(s.y_val) / rows(s),
    )
curve(
    "every fit uses all the rows",
    "Every fit of yours uses all m rows. Fit again to the first i.",
    fit=lambda s: fit(s.all_X, s.all_y, s.lambda_),
)
curve(
    "each fit has one row too few",
    "Your first fit has no rows, and your last lacks one. The fits have 1 to m rows.",
    rows=lambda m: [slice(i) for i in range(m)],
)
curve(
    "a root-mean-square error",
    "You take the root of the mean square. The error is half the mean square.",
    error=lambda s, X, y: np.sqrt(np.mean(s.misses(s, X, y) ** 2)),
)

for method, subject in [(select_lambda, "lambda is"), (select_features, "the features are")]:
    for validation in (MEASURING["train"], lambda s: penalised(s, s.X, s.y)):
        mistake(
            [method],
            f"{subject} chosen on the training set",
            "You choose by the training examples, which reward overfitting. Measure on X_val and y_val.",
            validation=validation,
        )
mistake(
    SELECTIONS,
    "ties go to the last",
    "When errors tie, you choose the last. Choose the first: look for <= where you need <.",
    pick=lambda errors: len(errors) - 1 - np.argmin(errors[::-1]),
)
mistake(
    SELECTIONS,
    "the last candidate is skipped",
    "You never try the last candidate. Check where your loop ends.",
    pick=lambda errors: np.argmin(errors[:-1] or [0]),
)

choice = partial(mistake, [select_lambda])
choice(
    "the index is returned",
    "You return the best lambda's position in the list. Return its value.",
    answer=lambda best, errors, lambdas: np.argmin(errors),
)
choice(
    "ties go to the least lambda",
    "When errors tie, you choose the least lambda. Choose the first in the list, which need not be sorted.",
    answer=lambda best, errors, lambdas: min(zip(errors, lambdas, strict=True))[1],
)
choice(
    "the search stops early",
    "You stop as soon as the error rises. A later lambda may still be better.",
    pick=lambda errors: np.argmax(np.diff([*errors, np.inf]) >= 0),
)

features = partial(mistake, [select_features])
features(
    "the features are ranked one by one",
    "You judge each feature on its own. Fit it together with those already chosen.",
    columns=lambda chosen, j: [j],
)
features(
    "a feature is chosen twice",
    "You can choose the same feature again. Leave out those already chosen.",
    candidates=lambda chosen, n: list(range(n)),
)
features(
    "the features are sorted",
    "You return the right features, sorted. Keep the order in which they were chosen.",
    answer=lambda chosen, places: sorted(chosen),
)
features(
    "positions among the remaining features",
    "You return each winner's position among the remaining features. Return its column in X.",
    answer=lambda chosen, places: places,
)
