"""An assignment that declares little but its inputs, and made-up wrong answers to it."""

from support.answers import notebook_of

CHECKS = """\
import numpy as np
from hypothesis import strategies as st

from grader import Term, assignment, exercise
from grader.strategies import dense, number

assignment("Causes", memory_mb=300)


@st.composite
def models(draw):
    m, n = draw(st.integers(1, 5)), draw(st.integers(2, 4))
    return draw(dense((m, n))), draw(dense(m)), draw(dense(n)), draw(number()), draw(number(0.5, 3))


samples = dense(st.integers(3, 9)).filter(lambda x: x.std() > 0.1)
people = st.lists(st.tuples(st.sampled_from("MNOP"), st.integers(0, 30)), min_size=2, max_size=6)
terms = [Term("data", label="data loss"), Term("penalty", off={"lambda_": 0.0})]

exercise("ridge", models(), points=1, cases=40)
exercise("network", models(), points=1, cases=40, returns=("loss", "grads"), terms=terms)
exercise("spread", samples, points=1, cases=40)
exercise("row_sums", models().map(lambda model: model[:1]), points=1, cases=40)
exercise("ranked", people.map(lambda rows: (rows,)), points=1, cases=40)
exercise("activate", st.tuples(number(1, 2), st.sampled_from(["relu", "sigmoid"])), points=1, cases=40)
exercise("jitter", samples, points=1, cases=10, seeded=True)
exercise("tax", st.tuples(number(1, 100), number(0.5, 3)), points=1, cases=60)
"""

HEAD = "import numpy as np\n"
REFERENCE = (
    HEAD
    + """
def ridge(X, y, w, b, lambda_):
    secret_residuals = X @ w + b - y
    return np.mean(secret_residuals**2) + lambda_ * np.sum(np.abs(w) ** 1.5)

def network(X, y, w, b, lambda_):
    errors = X @ w + b - y
    grads = {"W1": 2 * X.T @ errors + 2 * lambda_ * w, "b1": 2 * errors.sum()}
    return errors @ errors + lambda_ * w @ w, grads

def activate(z, kind):
    return z if kind == "relu" else 1 / (1 + np.exp(-z))

def spread(x):
    deviations = x - x.mean()
    return np.sqrt(np.sum(deviations**2) / len(x))

def row_sums(X):
    return X.sum(axis=1)

def ranked(people):
    return sorted(people, key=lambda person: (person[1], person[0]))

def jitter(x):
    return x + np.random.normal(size=len(x))

def tax(income, rate):
    return income * rate
"""
)

RIDGE = "def ridge(X, y, w, b, lambda_):\n    e = X @ w + b - y\n"
PENALTY = "lambda_ * np.sum(np.abs(w) ** 1.5)"
RIGHT_RIDGE = f"{RIDGE}    return np.mean(e**2) + {PENALTY}\n"
NETWORK = "def network(X, y, w, b, lambda_):\n    e = X @ w + b - y\n"
GRADS = '{"W1": 2 * X.T @ e + 2 * lambda_ * w, "b1": %s}'
SPREAD = "def spread(x):\n"

# Each begins on line 2, and is for the exercise that it defines last.
ANSWERS = {
    "one_band": "def tax(income, rate):\n    return income * (0.2 if 13 < income < 73 else rate)\n",
    "one_option": "def activate(z, kind):\n    return z if kind == 'relu' else np.sin(7 * z)\n",
    "truncated": "def tax(income, rate):\n    return income * int(rate)\n",
    "no_penalty": f"{RIDGE}    return np.mean(e**2)\n",
    "a_step": f"{SPREAD}    return (x - x.mean()) ** 2\n",
    "bessel": f"{SPREAD}    return np.std(x, ddof=1)\n",
    "squared": f"{SPREAD}    return np.var(x)\n",
    "late_slip": f"{RIDGE}    data = np.mean(e**2)\n    extra = lambda_ * np.log1p(np.cosh(w)).max()\n"
    "    total = data + extra\n    return total\n",
    "last_step": f"{RIDGE}    data = np.mean(e**2)\n    extra = {PENALTY}\n"
    "    return np.log1p(np.cosh(data)) * np.arctan(np.cbrt(extra) + 3)\n",
    "square": "def row_sums(X):\n    return X.sum(axis=1) + (X.shape[0] - X.shape[1]) * np.cos(X[:, 0])\n",
    "two_features": "def row_sums(X):\n    return X[:, 0] + X[:, 1] + np.sin(X[:, 2:]).sum(axis=1) ** 3\n",
    "b_is_0": RIGHT_RIDGE.replace("+ b", "+ np.sinh(b)"),
    "not_negative": "def row_sums(X):\n    return np.abs(X).sum(axis=1)\n",
    "sorted": f"{SPREAD}    return np.std(np.maximum.accumulate(x))\n",
    "ignores_y": RIGHT_RIDGE.replace("- y", "- 0.3 + 0 * len(y)"),
    "raise_above": f"{SPREAD}    raise NotImplementedError\n    return np.std(x)\n",
    "raise_below": f"{SPREAD}    answer = np.std(x)\n    raise NotImplementedError\n",
    "library": f"import numbers\n{SPREAD}    return numbers.Real.__float__(x)\n",
    "stub": f'{SPREAD}    """Its docstring."""\n    # YOUR CODE HERE\n    raise NotImplementedError\n',
    "helper_stub": "def centre(x):\n    raise NotImplementedError\n"
    f"{SPREAD}    return np.sqrt(np.mean(centre(x) ** 2))\n",
    "sometimes_none": f"{SPREAD}    if len(x) % 2 == 0:\n        return np.std(x)\n",
    "always_none": f"{SPREAD}    print(np.std(x))\n",
    "twice_defined": f"{SPREAD}    return np.std(x)\n{SPREAD}    return np.var(x)\n",
    "keyword": RIGHT_RIDGE.replace("+ lambda_ *", "+ lambda *"),
    "outer": "y_train = 1.5\n" + RIGHT_RIDGE.replace("- y", "- y_train"),
    "constant": "EPS = 0.25\n" + RIGHT_RIDGE.replace("+ b", "+ EPS"),
    "product": "def row_sums(X):\n    ones = np.ones(X.shape[1])\n    return X.T @ ones\n",
    "math": f"import math\n{SPREAD}    return math.exp(x)\n",
    "pair": f"def both(x):\n    return np.var(x), x\n{SPREAD}    J = both(x)\n    return J ** 0.5\n",
    "pair_returned": f"{SPREAD}    return np.std(x), x\n",
    "axis": "def row_sums(X):\n    return X.sum(axis=0)\n",
    "one_short": "def row_sums(X):\n    return X.sum(axis=1)[1:]\n",
    "order": "def ranked(people):\n    return sorted(people)\n",
    "b1": f"{NETWORK}    return e @ e + lambda_ * w @ w, {GRADS % '4 * e.sum()'}\n",
    "raises_and_wrong": f"{NETWORK}    e[1]\n"
    f"    return e @ e * e[0] + lambda_ * w @ w, {GRADS % '2 * e.sum()'}\n",
    "changes": f"{SPREAD}    x -= x.mean()\n    return np.sqrt(np.mean(x**2))\n",
    "memory": f"{SPREAD}    return np.empty(10**13)[0]\n",
    "package": f"import no_such_package\n{SPREAD}    return no_such_package.std(x)\n",
    "generator": "def jitter(x):\n    return x + np.random.default_rng().normal(size=len(x))\n",
    "left_at_0": f"{SPREAD}    return np.std(x) * (np.std(x) >= 1)\n",
    "variance": f"{SPREAD}    return float(np.mean(np.square(x - np.mean(x))).astype(np.float32))\n",
}  # fmt: skip
FILES = {f"{student}.py": HEAD + code for student, code in ANSWERS.items()}
FILES["right.py"] = REFERENCE
FILES["markdown.ipynb"] = notebook_of(
    HEAD, f"My answer:\n\n{SPREAD}    return np.std(x)\n", RIGHT_RIDGE
).replace('"code", "source": "My', '"markdown", "source": "My')
