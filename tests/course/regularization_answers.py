"""Made-up answers to `regularization` that are nearly right. No student wrote these."""

from made_up_course import edited
from support.answers import EXERCISES, LOGISTIC_COST, REFERENCE

PLAIN = edited(
    REFERENCE,
    "np.logaddexp(0, logits) - y * logits",
    "-y * np.log(sigmoid(logits)) - (1 - y) * np.log(1 - sigmoid(logits))",
)


def guarded(log):
    return edited(PLAIN, "np.log(", "log(") + f"\ndef log(p):\n    return np.log({log})\n"


def penalising(count):
    """Only the first weights are penalised."""
    return edited(
        REFERENCE, "w**2", f"w[:{count}] ** 2", "lambda_ * w", f"lambda_ * w * (np.arange(len(w)) < {count})"
    )


def cut(arguments):
    return edited(REFERENCE, "    m = len(y)\n", f"    {arguments}\n    m = len(y)\n")


GUARDED = {
    "plus-1e-5": guarded("p + 1e-5"),
    "plus-1e-6": guarded("p + 1e-6"),
    "plus-1e-5-in-float32": guarded("np.float32(p) + 1e-5"),
    "floor": guarded("np.maximum(p, 1e-5)"),
    "clipped": edited(
        PLAIN, "1 / (1 + np.exp(np.negative(z)))", "np.clip(1 / (1 + np.exp(-z)), 1e-5, 1 - 1e-5)"
    ),
    "squeezed": edited(PLAIN, "1 / (1 + np.exp(np.negative(z)))", "1e-5 + (1 - 2e-5) / (1 + np.exp(-z))"),
}

# Each is a script that is right on small or usual inputs, and the exercises in which it must lose points.
NEARLY_RIGHT = {
    **{f"{count}-weights": (penalising(count), set(EXERCISES)) for count in (10, 128)},
    **{f"{count}-rows": (cut(f"X, y = X[:{count}], y[:{count}]"), set(EXERCISES)) for count in (100, 256)},
    "128-columns": (edited(REFERENCE, "X @ w", "X[:, :128] @ w[:128]"), set(EXERCISES)),
    "large-guard": (guarded("p + 1e-3"), {LOGISTIC_COST}),
    "large-floor": (guarded("np.maximum(p, 0.01)"), {LOGISTIC_COST}),
    "clipped-logits": (
        edited(PLAIN, "logits = X @ w + b", "logits = np.clip(X @ w + b, -5, 5)"),
        {LOGISTIC_COST},
    ),
    "rounded": (
        PLAIN + f"right = {LOGISTIC_COST}\n{LOGISTIC_COST} = lambda *case: round(right(*case), 4)\n",
        {LOGISTIC_COST},
    ),
}
