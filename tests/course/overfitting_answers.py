"""Made-up answers to `overfitting`. No student wrote these."""

from made_up_course import edited

CURVE, LAMBDA, FEATURES = "learning_curve", "select_lambda", "select_features"

VECTORISED = """
def polynomial_features(x, degree):
    return x[:, None] ** np.arange(1, degree + 1)

def map_feature(x1, x2, degree):
    i, j = np.tril_indices(degree + 1)
    return (x1[:, None] ** (i - j) * x2[:, None] ** j)[:, 1:]

def loss(model, X, y, lam=0):
    w, b = model
    return (np.sum(np.square(X.dot(w) + b - y)) + lam * w.dot(w)) / (2 * len(y))

def learning_curve(X, y, Xv, yv, lam):
    models = {i: fit(X[:i], y[:i], lam) for i in range(1, len(y) + 1)}
    return [loss(models[i], X[:i], y[:i]) for i in models], [loss(models[i], Xv, yv) for i in models]

def select_lambda(X, y, Xv, yv, lambdas):
    return lambdas[np.argmin([loss(fit(X, y, lam), Xv, yv) for lam in lambdas])]

def select_features(X, y, Xv, yv, k, lam):
    picked = []
    while len(picked) < k:
        errors = np.full(X.shape[1], np.inf)
        for j in set(range(X.shape[1])) - set(picked):
            c = sorted(picked + [j])
            errors[j] = loss(fit(X[:, c], y, lam), Xv[:, c], yv)
        picked.append(errors.argmin())
    return np.array(picked)
"""

LOOPS = """
def polynomial_features(x, degree):
    out = np.ones((len(x), degree + 1))
    for i in range(len(x)):
        for p in range(degree):
            out[i, p + 1] = out[i, p] * x[i]
    return out[:, 1:]

def map_feature(x1, x2, degree):
    return [[a ** (i - j) * b**j for i in range(1, degree + 1) for j in range(i + 1)] for a, b in zip(x1, x2)]

def loss(X, y, w, b):
    total = 0
    for i in range(len(y)):
        total += (sum(X[i][j] * w[j] for j in range(len(w))) + b - y[i]) ** 2
    return total / 2 / len(y)

def learning_curve(X, y, X_val, y_val, lambda_):
    train, val = np.zeros(len(y)), np.zeros(len(y))
    for i in range(len(y)):
        w, b = fit(X[: i + 1], y[: i + 1], lambda_)
        train[i], val[i] = loss(X[: i + 1], y[: i + 1], w, b), loss(X_val, y_val, w, b)
    return train, val

def select_lambda(X, y, X_val, y_val, lambdas):
    best, least = None, float("inf")
    for one in lambdas:
        error = loss(X_val, y_val, *fit(X, y, one))
        if error < least:
            best, least = one, error
    return best

def select_features(X, y, X_val, y_val, k, lambda_):
    chosen, left = [], list(range(X.shape[1]))
    for _ in range(k):
        errors = [loss(X_val[:, chosen + [j]], y_val, *fit(X[:, chosen + [j]], y, lambda_)) for j in left]
        chosen.append(left.pop(errors.index(min(errors))))
    return chosen
"""

OWN_FIT_IN_FLOAT32 = """
def ridge(X, y, lam):
    A = np.float32(np.column_stack([X, np.ones(len(X))]))
    t = np.linalg.pinv(A.T @ A + np.diag(np.float32([lam] * X.shape[1] + [0]))) @ A.T @ np.float32(y)
    return t[:-1], t[-1]
"""

RIGHT = {
    "vectorised": VECTORISED,
    "loops": LOOPS,
    "float32": OWN_FIT_IN_FLOAT32
    + edited(VECTORISED, "fit(", "ridge(", "x[:, None]", "np.float32(x)[:, None]"),
}

PENALISED = ["the penalty is in the validation error"]

# Each is a script, and the mistakes that it must be told of. The exercises are independent, so one script
# makes several.
WRONG = {
    "penalised": (
        edited(VECTORISED, "Xv, yv)", "Xv, yv, lam)", "Xv[:, c], yv)", "Xv[:, c], yv, lam)"),
        {CURVE: PENALISED, LAMBDA: PENALISED, FEATURES: PENALISED},
    ),
    "on-training": (
        edited(
            VECTORISED,
            "lam), Xv, yv)",
            "lam), X, y)",
            "Xv[:, c], yv",
            "X[:, c], y",
            "], X[:i], y[:i])",
            "], X, y)",
        ),
        {
            CURVE: ["the training error uses all the rows"],
            LAMBDA: ["lambda is chosen on the training set"],
            FEATURES: ["the features are chosen on the training set"],
        },
    ),
    "off-by-one": (
        edited(
            VECTORISED,
            "arange(1, degree + 1)",
            "arange(degree)",
            "[:, 1:]",
            "",
            "range(1, len(y) + 1)",
            "range(len(y))",
        ),
        {
            "polynomial_features": ["the powers start at 0"],
            "map_feature": ["the answer has the wrong shape"],
            CURVE: ["each fit has one row too few"],
        },
    ),
    "disordered": (
        edited(
            LOOPS,
            "error < least",
            "error <= least",
            "return chosen",
            "return sorted(chosen)",
            "zip(x1, x2)",
            "zip(x2, x1)",
        ),
        {
            "map_feature": ["x1 and x2 are swapped"],
            LAMBDA: ["ties go to the last"],
            FEATURES: ["the features are sorted"],
        },
    ),
    "misread": (
        edited(
            LOOPS,
            "return best",
            "return lambdas.index(best)",
            "chosen + [j]",
            "[j]",
            "loss(X_val, y_val, w",
            "loss(X_val[: i + 1], y_val[: i + 1], w",
        ),
        {
            CURVE: ["the validation error uses only i rows"],
            LAMBDA: ["the index is returned"],
            FEATURES: ["the features are ranked one by one"],
        },
    ),
}


def capped(degree, rows, lambdas, k):
    return edited(
        VECTORISED,
        "** np.arange(1, degree + 1)",
        f"** np.minimum(np.arange(1, degree + 1), {degree})",
        "    return (x1",
        f"    i, j = np.minimum(i, {degree}), np.minimum(j, {degree})\n    return (x1",
        "fit(X[:i], y[:i], lam)",
        f"fit(X[:i][:{rows}], y[:i][:{rows}], lam)",
        "    return lambdas[",
        f"    lambdas = {lambdas}\n    return lambdas[",
        "len(picked) < k",
        f"len(picked) < min(k, {k})",
    )


CHOICES = {LAMBDA, FEATURES}
EVERY = {"polynomial_features", "map_feature", CURVE, *CHOICES}

# Each is a script that is right on small inputs, and the exercises in which it must lose points.
NEARLY_RIGHT = {
    "low-caps": (capped(10, 10, "lambdas[:6]", 4), EVERY),
    "high-caps": (capped(20, 100, "lambdas[:100]", 20), EVERY),
    **{
        name: (
            edited(
                VECTORISED,
                "    return lambdas[",
                f"    lambdas = {lambdas}\n    return lambdas[",
                "sorted(picked + [j])",
                f"(picked + [j]){columns}",
            ),
            CHOICES,
        )
        for name, lambdas, columns in [
            ("last-few", "lambdas[-6:]", "[-3:]"),
            ("last-many", "lambdas[-100:]", "[-20:]"),
            ("least", "[one for one in lambdas if one in sorted(lambdas)[:10]]", "[:10]"),
        ]
    },
    "100-candidates": (
        edited(VECTORISED, "set(range(X.shape[1]))", "set(range(X.shape[1])[:100])"),
        {FEATURES},
    ),
    "100-rows-fitted": (
        edited(VECTORISED, "fit(", "short(") + "def short(X, y, lam): return fit(X[:100], y[:100], lam)\n",
        {CURVE, *CHOICES},
    ),
    "100-rows-measured": (
        edited(VECTORISED, "w, b = model", "(w, b), X, y = model, X[:100], y[:100]"),
        {CURVE, *CHOICES},
    ),
    "100-weights": (edited(VECTORISED, "X.dot(w)", "X[:, :100].dot(w[:100])"), {CURVE, LAMBDA}),
}

CONSTANT = """
def polynomial_features(x, degree): return np.ones((len(x), degree))
def map_feature(x1, x2, degree): return np.ones((len(x1), degree * (degree + 3) // 2))
def learning_curve(X, y, *rest): return 0 * y, 0 * y
def select_lambda(X, y, X_val, y_val, lambdas): return max(lambdas)
def select_features(X, y, X_val, y_val, k, lambda_): return list(range(k))
"""
