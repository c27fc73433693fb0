"""Made-up answers to `regularization`, in the ways that learners write them and get them wrong."""

from dataclasses import dataclass, replace
from random import Random
from textwrap import indent

EXERCISES = (
    "compute_cost_linear_reg",
    "compute_gradient_linear_reg",
    "compute_cost_logistic_reg",
    "compute_gradient_logistic_reg",
)


@dataclass(frozen=True)
class Formula:
    """The pieces of an answer that a mistake can change. The defaults are right."""

    bias: str = " + b"
    link: str = "sigmoid({})"
    residual: str = "{} - {}"
    data_divisor: str = "m"
    strength: str = "lambda_"
    penalty_divisor: str = "m"
    penalty_sign: str = "+"
    weight: str = "{}"
    first_weight: int = 0
    penalises_b: bool = False
    swaps_results: bool = False
    accumulate: str = "+="


def right_formula(exercise: str) -> Formula:
    formula = Formula() if "logistic" in exercise else Formula(link="{}")
    if "gradient" in exercise:
        return formula
    data_divisor = "m" if "logistic" in exercise else "(2 * m)"
    return replace(formula, data_divisor=data_divisor, penalty_divisor="(2 * m)", weight="{} ** 2")


def wrong_formula(exercise: str, loops: bool, random: Random) -> Formula:
    right = right_formula(exercise)
    mistakes = [
        replace(right, bias=""),
        replace(right, data_divisor="(2 * m)" if right.data_divisor == "m" else "m"),
        replace(right, data_divisor="n"),
        replace(right, strength="1"),
        replace(right, strength="lambda_ ** 2"),
        replace(right, penalty_divisor="(2 * m)" if right.penalty_divisor == "m" else "m"),
        replace(right, penalty_divisor="2 * m"),
        replace(right, penalty_divisor=right.penalty_divisor.replace("m", "n")),
        replace(right, penalty_sign="-"),
        replace(right, first_weight=1),
        replace(right, penalises_b=True),
    ]
    if "gradient" in exercise:
        mistakes += [replace(right, swaps_results=True)] * 3  # the commonest in real work
        mistakes += [replace(right, residual="{1} - {0}"), replace(right, weight="{} ** 2")]
        mistakes.append(replace(right, link="{}" if "logistic" in exercise else "sigmoid({})"))
    else:
        mistakes += [replace(right, weight="{}"), replace(right, weight="abs({})")]
    if loops:
        mistakes.append(replace(right, accumulate="="))
    return random.choice(mistakes)


def function(exercise: str, formula: Formula, loops: bool, endless: bool, random: Random) -> str:
    """One function's source, with a learner's own names, comments and docstring."""
    is_cost = "cost" in exercise
    logistic = "logistic" in exercise
    body = _cost(formula, logistic, loops, random) if is_cost else _gradient(formula, loops, random)
    lines = [
        *_docstring(exercise, random),
        random.choice(["m, n = X.shape", "m = X.shape[0]\nn = len(w)", "m, n = len(y), X.shape[1]"]),
        *(_ENDLESS if endless else []),
        *(line for line in body if not line.startswith("#") or random.random() < 0.6),
    ]
    header = f"def {exercise}(X, y, w, b, lambda_{'=1' if is_cost else ''}):\n"
    return header + indent("\n".join(lines), "    ")


def trial(exercise: str, random: Random) -> str:
    """The lines with which a learner tries a function out."""
    columns = random.randint(2, 6)
    return (
        f"np.random.seed({random.randrange(100)})\n"
        f"X_tmp = np.random.rand(5, {columns})\n"
        "y_tmp = np.array([0, 1, 0, 1, 0])\n"
        f"w_tmp = np.random.rand({columns}) - 0.5\n"
        f"b_tmp, lambda_tmp = 0.5, {random.randint(1, 9) / 10}\n"
        f'print("{exercise}:", {exercise}(X_tmp, y_tmp, w_tmp, b_tmp, lambda_tmp))'
    )


# Longer than any grader's limit, yet harmless if that limit fails.
ENDLESS_SETUP = "import time\n\nGIVE_UP = time.monotonic() + 120"
_ENDLESS = [
    "row, seen = 0, 0",
    "while row < m:",
    "    seen += 1",
    "    if time.monotonic() > GIVE_UP:",
    '        raise RuntimeError("nothing stopped this loop")',
]


def _prediction(formula: Formula, loops: bool, random: Random) -> str:
    product = random.choice(["np.dot({}, w)", "{} @ w", "{}.dot(w)"]).format("X[i]" if loops else "X")
    return formula.link.format(product + formula.bias)


def _cost(formula: Formula, logistic: bool, loops: bool, random: Random) -> list[str]:
    f = random.choice(["f_wb", "f", "pred", "y_hat", "h", "prediction", "fx", "output"])
    cost = random.choice(["cost", "J", "loss", "total", "data_cost", "cost_sum", "base"])
    penalty = random.choice(["reg_cost", "reg", "penalty", "l2", "reg_term", "w_sum", "ridge"])
    y = "y[i]" if loops else "y"
    loss = f"-{y} * np.log({f}) - (1 - {y}) * np.log(1 - {f})" if logistic else f"({f} - {y}) ** 2"
    predict = f"{f} = {_prediction(formula, loops, random)}"
    if loops:
        data = [
            f"{cost} = 0.0",
            "for i in range(m):",
            f"    {predict}",
            f"    {cost} {formula.accumulate} {loss}",
        ]
        weights = [
            f"{penalty} = 0",
            f"for j in range({'1, ' * formula.first_weight}n):",
            f"    {penalty} += {formula.weight.format('w[j]')}",
        ]
    else:
        data = [predict, f"{cost} = np.sum({loss})"]
        weights = [f"{penalty} = np.sum({formula.weight.format('w[1:]' if formula.first_weight else 'w')})"]
    return [
        random.choice(["# how far off the model is", "# loss over all the examples", "# part 1: the fit"]),
        *data,
        f"{cost} = {cost} / {formula.data_divisor}",
        "",
        random.choice(["# big weights cost extra", "# regularization term", "# part 2: the penalty"]),
        *weights,
        *[f"{penalty} += b ** 2"] * formula.penalises_b,
        f"{penalty} = {formula.strength} / {formula.penalty_divisor} * {penalty}",
        "",
        f"return {cost} {formula.penalty_sign} {penalty}",
    ]


def _gradient(formula: Formula, loops: bool, random: Random) -> list[str]:
    error = random.choice(["err", "error", "diff", "residual", "delta", "e", "miss"])
    db, dw = random.choice(
        [("dj_db", "dj_dw"), ("db", "dw"), ("grad_b", "grad_w"), ("dJdb", "dJdw"), ("b_slope", "w_slope")]
    )
    residual = formula.residual.format(_prediction(formula, loops, random), "y[i]" if loops else "y")
    shrink = f"{formula.penalty_sign}= {formula.strength} / {formula.penalty_divisor} *"
    if loops:
        data = [
            f"{dw} = np.zeros(n)",
            f"{db} = 0.0",
            "for i in range(m):",
            f"    {error} = {residual}",
            "    for j in range(n):",
            f"        {dw}[j] {formula.accumulate} {error} * X[i, j]",
            f"    {db} += {error}",
        ]
        weights = [
            f"for j in range({'1, ' * formula.first_weight}n):",
            f"    {dw}[j] {shrink} {formula.weight.format('w[j]')}",
        ]
    else:
        product = random.choice(["X.T @ {}", "np.dot({}, X)", "(X * {}[:, None]).sum(axis=0)"])
        data = [f"{error} = {residual}", f"{dw} = {product.format(error)}", f"{db} = np.sum({error})"]
        part = "[1:]" * formula.first_weight
        weights = [f"{dw}{part} {shrink} {formula.weight.format('w' + part)}"]
    return [
        random.choice(["# prediction minus target", "# same as without regularization", "# add up errors"]),
        *data,
        f"{dw} = {dw} / {formula.data_divisor}",
        f"{db} = {db} / {formula.data_divisor}",
        "",
        random.choice(["# pull the weights towards zero", "# derivative of the penalty", "# new this week"]),
        *weights,
        *[f"{db} {shrink} b"] * formula.penalises_b,
        "",
        f"return {dw}, {db}" if formula.swaps_results else f"return {db}, {dw}",
    ]


def _docstring(exercise: str, random: Random) -> list[str]:
    _, quantity, model, _ = exercise.split("_")
    summary = f"{random.choice(['Work out', 'Return', 'Find'])} the regularized {quantity} ({model})."
    arguments = [
        "",
        "Args:",
        "  X (ndarray (m, n)): one row for each of m examples, one column for each of n features",
        "  y (ndarray (m,)): the value that each example should give",
        "  w (ndarray (n,)): one weight for each feature",
        "  b (float): the intercept",
        "  lambda_ (float): how strongly large weights are penalised",
        "Returns:",
        "  a number" if quantity == "cost" else "  the slope for b (a number), then the slopes for w (n,)",
    ]
    long = [f'"""{summary}', *arguments, '"""']
    return random.choice([long, long, long, [f'"""{summary}"""'], []])
