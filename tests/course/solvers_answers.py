"""Made-up answers to `solvers`. No student wrote these."""

from made_up_course import edited

LINEAR, LOGISTIC = "gradient_descent_linear_reg", "gradient_descent_logistic_reg"
NORMAL, COST, FIT = "normal_equation_reg", "cost_function_reg", "fit_logistic_reg"

VECTORISED = """
def steps(link, X, y, w, b, alpha, lam, count):
    m = X.shape[0]
    for _ in range(count):
        dw = (link(X.dot(w) + b) - y).dot(X) / m + lam / m * w
        w, b = w - alpha * dw, b - alpha * np.mean(link(X.dot(w) + b) - y)
    return w, b

def gradient_descent_linear_reg(*args):
    return steps(lambda z: z, *args)

def gradient_descent_logistic_reg(*args):
    return steps(sigmoid, *args)

def ones_first(X):
    return np.hstack([np.ones((len(X), 1), X.dtype), X])

def normal_equation_reg(X, y, lam):
    A = ones_first(X)
    L = np.eye(A.shape[1], dtype=X.dtype)
    L[0, 0] = 0
    t = np.linalg.pinv(A.T @ A + lam * L) @ A.T @ y
    return t[1:], t[0]

def cost_function_reg(theta, X, y, lam):
    m, h = len(y), sigmoid(X @ theta)
    J = np.mean(-y * np.log(h) - (1 - y) * np.log(1 - h)) + lam / (2 * m) * np.sum(theta[1:] ** 2)
    grad = X.T @ (h - y) / m
    grad[1:] += lam / m * theta[1:]
    return J, grad

def fit_logistic_reg(X, y, lam):
    from scipy.optimize import minimize
    A = ones_first(X)
    t = minimize(cost_function_reg, np.zeros(A.shape[1]), args=(A, y, lam), jac=True, method="BFGS").x
    return t[1:], t[0]
"""

LOOPS = """
import math

def steps(link, X, y, w, b, alpha, lam, count):
    m, n = X.shape
    w = list(w)
    for _ in range(count):
        dw, db = [0.0] * n, 0.0
        for i in range(m):
            error = link(sum(w[j] * X[i, j] for j in range(n)) + b) - y[i]
            db += error
            for j in range(n):
                dw[j] += error * X[i, j]
        for j in range(n):
            w[j] = w[j] * (1 - alpha * lam / m) - alpha * dw[j] / m
        b -= alpha * db / m
    return w, b

def gradient_descent_linear_reg(X, y, w, b, alpha, lambda_, num_iters):
    return steps(float, X, y, w, b, alpha, lambda_, num_iters)

def gradient_descent_logistic_reg(X, y, w, b, alpha, lambda_, num_iters):
    return steps(sigmoid, X, y, w, b, alpha, lambda_, num_iters)

def normal_equation_reg(X, y, lambda_):
    centred = X - X.mean(axis=0)
    matrix = centred.T @ centred
    for j in range(len(matrix)):
        matrix[j, j] += lambda_
    w = np.linalg.solve(matrix, centred.T @ y)
    return w, np.mean(y - X @ w)

def cost_function_reg(theta, X, y, lambda_):
    J, grad = 0, [0] * len(theta)
    for row, label in zip(X, y):
        f = sigmoid(np.dot(row, theta))
        J -= math.log((f if label else 1 - f) + 1e-12)
        for j in range(len(theta)):
            grad[j] += (f - label) * row[j]
    for j in range(1, len(theta)):
        J += lambda_ * theta[j] ** 2 / 2
        grad[j] += lambda_ * theta[j]
    return J / len(y), [one / len(y) for one in grad]

def fit_logistic_reg(X, y, lambda_):
    return gradient_descent_logistic_reg(X, y, np.zeros(X.shape[1]), 0, 0.1, lambda_, 1000)
"""

OTHER_METHODS = """
def normal_equation_reg(X, y, lam):
    n = X.shape[1]
    rows = np.vstack([ones_first(X), lam**0.5 * np.eye(n + 1)[1:]])
    t = np.linalg.lstsq(rows, np.append(y, np.zeros(n)), rcond=None)[0]
    return t[1:], t[0]

def fit_logistic_reg(X, y, lam):
    A = ones_first(X)
    t = np.zeros(A.shape[1])
    for _ in range(6):
        h = sigmoid(A @ t)
        H = (A.T * (h * (1 - h)) @ A + lam * np.diag(np.arange(len(t)) > 0)) / len(y)
        t = t - np.linalg.solve(H, cost_function_reg(t, A, y, lam)[1])
    return t[1:], t[0]
"""

FLOAT32 = edited(
    VECTORISED,
    "    m = X.shape[0]\n",
    "    m, X, y, w, b = len(X), *map(np.float32, (X, y, w, b))\n",
    "    A = ones_first(X)\n    L",
    "    X, y = np.float32(X), np.float32(y)\n    A = ones_first(X)\n    L",
    "    m, h =",
    "    theta, X, y = map(np.float32, (theta, X, y))\n    m, h =",
) + ("def fit_logistic_reg(X, y, lam):\n    return steps(sigmoid, X, y, 0 * X[0], 0, 0.5, lam, 200)\n")

RIGHT = {
    "vectorised": VECTORISED,
    "loops": LOOPS,
    "float32": FLOAT32,
    "guarded": edited(VECTORISED, "log(h)", "log(h + 1e-5)", "log(1 - h)", "log(1 - h + 1e-5)"),
    "clipped": edited(VECTORISED, "sigmoid(X @ theta)", "np.clip(sigmoid(X @ theta), 1e-5, 1 - 1e-5)"),
    "squeezed": edited(VECTORISED, "sigmoid(X @ theta)", "1e-5 + (1 - 2e-5) * sigmoid(X @ theta)"),
    "lstsq-and-newton": VECTORISED + OTHER_METHODS,
    **{
        name.lower(): edited(VECTORISED, "BFGS", name)
        for name in ["L-BFGS-B", "TNC", "CG", "SLSQP", "Powell"]
    },
    "nelder-mead": edited(VECTORISED, "BFGS", "Nelder-Mead"),
}


def in_descent(title, *changes):
    return edited(VECTORISED, *changes), {LINEAR: [title], LOGISTIC: [title]}


def only(exercise, title, *changes):
    """A wrong cost goes beside a fit that does not use it."""
    script = edited(VECTORISED, *changes)
    if exercise == COST:
        script += (
            "def fit_logistic_reg(X, y, lam):\n    return steps(sigmoid, X, y, 0 * X[0], 0, 1, lam, 99)\n"
        )
    return script, {exercise: [title]}


def stopping(condition):
    """Changes that end the descent once this holds."""
    return (
        "    for _ in range(count):\n",
        "    last = np.inf\n    for _ in range(count):\n        old = np.append(w, b)\n",
        "    return w, b\n",
        "        new, z = np.append(w, b), X @ w + b\n"
        "        losses = np.logaddexp(0, z) - y * z if link is sigmoid else (z - y) ** 2 / 2\n"
        "        cost = (losses.sum() + lam * w @ w / 2) / m\n"
        f"        if {condition}:\n            break\n"
        "        last = cost\n    return w, b\n",
    )


# Each is a script, and the mistakes that it must be told of.
WRONG = {
    "b-decayed": in_descent("b is decayed", "b - alpha * np", "b * (1 - alpha * lam / m) - alpha * np"),
    "in-turn": in_descent(
        "the updates are not simultaneous", "w, b = w - alpha * dw, b", "w = w - alpha * dw; b = b"
    ),
    "one-short": in_descent("one update too few", "range(count)", "range(1, count)"),
    "no-decay": in_descent("there is no decay", " + lam / m * w", ""),
    "decay-over-2m": in_descent("the decay is halved", "lam / m * w", "lam / (2 * m) * w"),
    "in-place": in_descent(
        "an argument is changed", "w, b = w - alpha * dw, b", "w[:], b = w - alpha * dw, b"
    ),
    "stops-early": in_descent("the descent stops early", *stopping("abs(cost - last) < 1e-6")),
    "no-sigmoid": only(LOGISTIC, "the sigmoid is missing", "steps(sigmoid", "steps(lambda z: z"),
    "identity": only(NORMAL, "b is penalised", "    L[0, 0] = 0\n", ""),
    "lambda-over-m": only(NORMAL, "lambda_ is m times too weak", "lam * L", "lam / len(y) * L"),
    "no-penalty": only(NORMAL, "the penalty is missing", " + lam * L", ""),
    "theta0-in-cost": only(COST, "theta[0] is penalised", "theta[1:] ** 2", "theta**2"),
    "theta0-in-grad": only(
        COST, "theta[0] is penalised", "grad[1:] += lam / m * theta[1:]", "grad += lam / m * theta"
    ),
    "from-octave": only(COST, "theta[1] is not penalised", "theta[1:]", "theta[2:]", "grad[1:]", "grad[2:]"),
    "fit-doubled": only(FIT, "lambda_ is doubled", "(A, y, lam)", "(A, y, 2 * lam)"),
    "fit-no-bias": only(FIT, "b is lost", ".x\n    return t[1:], t[0]", ".x\n    return t[1:], 0"),
    "fit-cut-short": only(FIT, None, 'method="BFGS"', 'options={"maxiter": 1}'),
}

DESCENTS = {LINEAR, LOGISTIC}


def cut(arguments):
    """Each function first does this to its arguments. The fit uses a right cost."""
    script = edited(
        VECTORISED,
        "    m = X.shape[0]\n",
        f"    {arguments}\n    m = X.shape[0]\n",
        "    A = ones_first(X)\n",
        f"    {arguments}\n    A = ones_first(X)\n",
        "minimize(cost_function_reg",
        "minimize(right_cost",
    )
    script += (
        "right_cost = cost_function_reg\n"
        f"def cost_function_reg(theta, X, y, lam):\n    {arguments}\n"
        "    return right_cost(theta, X, y, lam)\n"
    )
    return script, {*DESCENTS, NORMAL, COST, FIT}


def penalising(count):
    """Only the first weights are penalised."""
    return edited(
        VECTORISED,
        "lam / m * w",
        f"lam / m * w * (np.arange(len(w)) < {count})",
        "    L[0, 0] = 0\n",
        f"    L[0, 0] = L[{count + 1}:] = 0\n",
        "theta[1:]",
        f"theta[1:{count + 1}]",
        "grad[1:]",
        f"grad[1:{count + 1}]",
    )


# Each is a script that is right on small or usual inputs, and the exercises in which it must lose points.
NEARLY_RIGHT = {
    **{
        f"{most}-steps": (edited(VECTORISED, "range(count)", f"range(min(count, {most}))"), DESCENTS)
        for most in (200, 1000, 2000)
    },
    "flat-cost": (edited(VECTORISED, *stopping("abs(cost - last) < 1e-10")), DESCENTS),
    "tiny-step": (edited(VECTORISED, *stopping("np.linalg.norm(new - old) < 1e-6")), DESCENTS),
    "close-step": (edited(VECTORISED, *stopping("np.allclose(new, old)")), DESCENTS),
    "100-rows": cut("X, y = X[:100], y[:100]"),
    "256-rows": (cut("X, y = X[:256], y[:256]")[0], {*DESCENTS, NORMAL, COST}),
    "10-columns": cut("X = X * (np.arange(X.shape[1]) < 10)"),
    "last-10-columns": cut("X = X * (np.arange(X.shape[1])[::-1] < 10)"),
    "10-weights": (penalising(10), {*DESCENTS, NORMAL, COST}),  # its fit is right, given a right cost
    "10-weights-in-fit": (
        edited(VECTORISED, "minimize(cost_function_reg", "minimize(with_few_weights")
        + "def with_few_weights(t, A, y, lam):\n"
        "    J, grad = cost_function_reg(t, A, y, lam)\n"
        "    rest = t * (np.arange(len(t)) > 10)\n"
        "    return J - lam * rest @ rest / (2 * len(y)), grad - lam * rest / len(y)\n",
        {FIT},
    ),
    "128-weights": (penalising(128), {*DESCENTS, NORMAL, COST}),
    "large-guard": (only(COST, None, "log(h)", "log(h + 1e-3)")[0], {COST}),
    "large-floor": (only(COST, None, "log(h)", "log(np.maximum(h, 0.01))")[0], {COST}),
}

CONSTANT = """
def gradient_descent_linear_reg(X, y, w, b, *rest): return w, b
def gradient_descent_logistic_reg(X, y, w, *rest): return 0 * w, 0.0
def normal_equation_reg(X, y, lambda_): return 0 * X[0], 0.0
def cost_function_reg(theta, *rest): return 0.693, 0 * theta
def fit_logistic_reg(X, y, lambda_): return 0 * X[0], 0.0
"""
