"""The figures in your report, drawn from your own functions. Students need not read or change this file."""

from functools import lru_cache

import numpy as np

from grader import plot

BLUE, ORANGE, GREY, BLACK = "#0072b2", "#d55e00", "#999999", "#222222"


def trend(x):
    return np.sin(2.6 * x) + 0.5 * x + 3


def noisy_curve(count, seed):
    random = np.random.RandomState(seed)  # unlike default_rng, the same in every version of NumPy
    x = random.permutation(np.linspace(-1, 1, count))
    return x, trend(x) + random.normal(0, 0.25, count)


def noisy_disc(count, seed):
    random = np.random.RandomState(seed)
    x1, x2 = random.uniform(-1, 1, (2, count))
    distance = np.hypot(x1 - 0.1, 1.15 * x2 + 0.3 * x1) + random.normal(0, 0.2, count)
    return x1, x2, distance < np.quantile(distance, 0.48)


FEW, MORE, VALIDATION = noisy_curve(12, 23), noisy_curve(24, 43), noisy_curve(40, 2)
LINE = np.linspace(-1, 1, 101)
HIGH_DEGREE = 10
MODELS = {"Underfit": (1, 0), "Good fit": (3, 0), "Overfit": (HIGH_DEGREE, 0), "Huge λ": (HIGH_DEGREE, 10000)}
LEARNERS = {"High bias": 1, "High variance": HIGH_DEGREE}
LAMBDAS = [1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1.0, 10.0, 100.0]

# No curve of degree 6 separates these classes, so even λ = 0 has a best fit.
X1, X2, INSIDE = noisy_disc(120, 19)
GRID = np.meshgrid(*[np.linspace(-1.05, 1.05, 45)] * 2)
BOUNDARIES = {"Overfit": 0, "Good fit": 1, "Underfit": 100}


def panels(figure, count, height, *, left=0.09, bottom=0.17):
    """Fixed margins, because an automatic layout draws everything twice."""
    figure.set_size_inches(8, height)
    margins = {"left": left, "right": 0.99, "bottom": bottom, "top": 1 - 0.5 / height, "wspace": 0.08}
    row = figure.subplots(1, count, sharey=True, squeeze=False, gridspec_kw=margins)[0]
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
    return row


def draw_errors(axes, positions, train, validation):
    axes.plot(positions, train, ".-", color=BLUE, label="training")
    axes.plot(positions, validation, ".--", color=ORANGE, label="validation")


def with_powers(student, training, degree):
    """The arguments (X, y, X_val, y_val)."""
    (x, y), (x_val, y_val) = training, VALIDATION
    X, X_val = (np.asarray(student.polynomial_features(one, degree), float) for one in (x, x_val))
    return X, y, X_val, y_val


def fitted_curves(student):
    (x, y), curves = FEW, []
    for degree, lambda_ in MODELS.values():
        features = np.asarray(student.polynomial_features(np.r_[x, LINE], degree), float)
        slopes, intercept = student.fit(features[: len(x)], y, lambda_)
        curves.append(features[len(x) :] @ slopes + intercept)
    return {"curves": curves}


@plot(
    "Too simple, about right, too flexible",
    fitted_curves,
    needs=["polynomial_features"],
    caption="Four fits to the same 12 points; the dotted line is the trend that they came from. A straight "
    "line cannot follow it, and degree 10 follows the noise. A huge λ leaves only b, which is a flat line.",
)
def draw_fitted_curves(figure, curves):
    row = panels(figure, len(MODELS), 2.8, left=0.07)
    for axes, (title, (degree, lambda_)), curve in zip(row, MODELS.items(), curves, strict=True):
        axes.plot(LINE, trend(LINE), ":", color=GREY)
        axes.plot(LINE, curve, color=BLUE, linewidth=2)
        axes.plot(*FEW, "o", color=BLACK, markersize=4)
        axes.set(xlim=(-1.15, 1.15), ylim=(0.5, 5.5), xticks=[-1, 0, 1], yticks=[1, 3, 5], xlabel="x")
        axes.set_title(f"{title}\ndegree {degree}, λ = {lambda_}", fontsize=10)
    row[0].set_ylabel("y")


def learning_curves(student):
    degrees = LEARNERS.values()
    return {"errors": [student.learning_curve(*with_powers(student, MORE, one), 0.001) for one in degrees]}


@plot(
    "Learning curves",
    learning_curves,
    needs=["polynomial_features", "learning_curve"],
    caption="With high bias, the errors soon meet, and both stay high: more data will not help. With high "
    "variance, the training error is low, and more data closes the gap above it.",
)
def draw_learning_curves(figure, errors):
    row = panels(figure, len(LEARNERS), 3.2)
    for axes, (title, degree), (train, validation) in zip(row, LEARNERS.items(), errors, strict=True):
        draw_errors(axes, np.arange(len(train)) + 1, train, validation)
        axes.set(xlabel="training examples", xticks=[1, 6, 12, 18, 24], ylim=(-0.01, 0.45))
        axes.set_title(f"{title}\ndegree {degree}, λ = 0.001", fontsize=10)
    row[0].set_ylabel("error")
    row[-1].legend(frameon=False, loc="upper right")


def errors_by_lambda(student):
    examples = with_powers(student, FEW, HIGH_DEGREE)
    curves = np.array([student.learning_curve(*examples, lambda_) for lambda_ in LAMBDAS])
    return {"errors": curves[:, :, -1].T, "chosen": student.select_lambda(*examples, LAMBDAS)}


@plot(
    "Error against λ",
    errors_by_lambda,
    needs=["polynomial_features", "learning_curve", "select_lambda"],
    caption="Degree 10, on the 12 points above. The training error only rises with λ, so it cannot choose "
    "one. The validation error is least between overfitting, on the left, and underfitting, on the right.",
)
def draw_errors_by_lambda(figure, errors, chosen):
    (axes,) = panels(figure, 1, 3.2)
    # The exponents on a plain axis, since a logarithmic one is slow to label.
    exponents = np.log10(LAMBDAS)
    draw_errors(axes, exponents, *errors)
    if chosen > 0:
        axes.axvline(np.log10(chosen), color=GREY, label=f"your choice, λ = {chosen:.2g}")
    axes.set_xticks(exponents, [np.format_float_positional(one, trim="-") for one in LAMBDAS])
    axes.set(xlabel="λ", ylabel="error", ylim=(-0.005, 0.3))
    axes.legend(frameon=False, loc="upper left")


@lru_cache(maxsize=32)
def classifiers(features):
    """A logistic fit for each λ, by SciPy's least squares on the deviance residuals. Its bias is last."""
    from scipy.optimize import least_squares
    from scipy.special import log_expit

    rows = np.c_[np.frombuffer(features, np.float32).reshape(len(INSIDE), -1), np.ones(len(INSIDE))]
    rows[~INSIDE] *= -1

    def residuals(guess, root):
        return np.r_[np.sqrt(-2 * log_expit(rows @ guess)), root * guess[:-1]]

    start = np.zeros(rows.shape[1])
    roots = np.sqrt([*BOUNDARIES.values()])
    return np.array([least_squares(residuals, start, args=[root], max_nfev=60).x for root in roots])


def boundaries(student):
    x1, x2 = (np.r_[points, grid.ravel()] for points, grid in zip((X1, X2), GRID, strict=True))
    features = np.asarray(student.map_feature(x1, x2, 6), float)
    if features.shape[1] > 100:
        raise ValueError("too many columns to fit quickly")
    # In float32, right answers are equal, and share one fit.
    fits = classifiers(features[: len(INSIDE)].astype(np.float32).tobytes())
    scores = fits[:, :-1] @ features.T + fits[:, -1:]
    return {"on_points": scores[:, : len(INSIDE)] > 0, "on_grid": scores[:, len(INSIDE) :]}


@plot(
    "Decision boundaries",
    boundaries,
    needs=["map_feature"],
    caption="Logistic regression on your features of degree 6. It predicts a dot in the shaded region, and a "
    "cross outside it. The fit that gets the most training points right is not the one to trust.",
)
def draw_boundaries(figure, on_points, on_grid):
    row = panels(figure, len(BOUNDARIES), 3.3, left=0.07, bottom=0.14)
    for axes, (title, lambda_), guesses, scores in zip(
        row, BOUNDARIES.items(), on_points, on_grid, strict=True
    ):
        scores = scores.reshape(GRID[0].shape)
        if scores.max() > 0:
            axes.contourf(*GRID, scores, [0, scores.max()], colors=[BLUE], alpha=0.15)
            axes.contour(*GRID, scores, [0], colors=[BLACK], linewidths=1.2)
        axes.plot(X1[INSIDE], X2[INSIDE], "o", color=BLUE, markersize=3.5)
        axes.plot(X1[~INSIDE], X2[~INSIDE], "x", color=ORANGE, markersize=4)
        axes.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05), xticks=[-1, 0, 1], yticks=[-1, 0, 1], xlabel="x1")
        axes.set_title(f"{title}\nλ = {lambda_}, {np.mean(guesses == INSIDE):.0%} right", fontsize=10)
    row[0].set_ylabel("x2")
