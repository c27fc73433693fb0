"""What a student is told, and what they are never told."""

import contextlib
import io
import json
import re

import pytest
from support.answers import (
    DOUBLED_PENALTY,
    EXERCISES,
    LINEAR_COST,
    LINEAR_GRADIENT,
    LOGISTIC_COST,
    REFERENCE,
    hidden_assignment,
    with_body,
)
from support.commands import exercises_of, grade

GRADIENT = "db, dw = right(X, y, w, b, lambda_)\n"
CASES = {
    "swapped": (LINEAR_GRADIENT, GRADIENT + "return dw, db"),
    "swapped_and_halved": (LINEAR_GRADIENT, "return right(X, y, w, b, lambda_ / 2)[::-1]"),
    "two_at_once": (LINEAR_COST, "return right(X, y, w, 0, lambda_) + lambda_ * b**2 / (2 * len(y))"),
    "lambda_ignored": (LINEAR_COST, "return right(X, y, w, b, 1)"),
    "no_b_and_lambda_ignored": (LINEAR_COST, "return right(X, y, w, 0, 1)"),
    "first_weight": (LINEAR_GRADIENT, GRADIENT + "dw[0] -= lambda_ * w[0] / len(y)\nreturn db, dw"),
    "db_not_averaged": (LINEAR_GRADIENT, GRADIENT + "return db * len(y), dw"),
    "column": (LINEAR_GRADIENT, GRADIENT + "return db, dw[:, None]"),
    "shape_one": (LINEAR_COST, "return np.array([right(X, y, w, b, lambda_)])"),
    "zero_d": (LINEAR_COST, "return np.array(right(X, y, w, b, lambda_))"),
    "changes_w": (LINEAR_COST, "cost = right(X, y, w, b, lambda_)\nw **= 2\nreturn cost"),
    "reshapes_y": (LINEAR_COST, "cost = right(X, y, w, b, lambda_)\ny.shape = (-1, 1)\nreturn cost"),
    "unheard_of": (LINEAR_COST, "return right(X, y, w, b, 0) + lambda_ * np.sin(w).sum()"),
    "caret": (LINEAR_COST, "return w ^ 2"),
    "a_set": (LINEAR_GRADIENT, GRADIENT + "return db, set(dw)"),
    "astronomical": (LINEAR_COST, "return right(X, y, w, b, lambda_) * 1e165"),
    "largest_float": (LINEAR_COST, "return 1.7e308"),
    "tiny": (LINEAR_COST, "return right(X, y, w, b, lambda_) * 1e-170"),
    "closes_stdout": (LINEAR_COST, "import sys\nsys.stdout.close()\nreturn right(X, y, w, b, lambda_)"),
    "breaks_numpy": (LINEAR_COST, "np.sum = np.sum(w**2)\nreturn np.sum"),
    "litters": (
        LINEAR_COST,
        "import os\nfor number in range(0 if os.path.exists('0') else 1040):\n"
        "    open(str(number), 'w').close()\n"
        "return right(X, y, w, b, lambda_)",
    ),
    "piles_up": (
        LINEAR_COST,
        "right.total = getattr(right, 'total', 0) + right(X, y, w, b, lambda_)\nreturn right.total",
    ),
    "nan": (LINEAR_COST, "return np.nan"),
    "raises": (LINEAR_COST, "return w[len(w)]"),
    "only_large": (LINEAR_COST, "return right(X[:100], y[:100], w, b, lambda_)"),
    "overflows": (
        LOGISTIC_COST,
        "f = sigmoid(X @ w + b)\n"
        "return -np.mean(y * np.log(f) + (1 - y) * np.log(1 - f)) + lambda_ * (w @ w) / (2 * len(y))",
    ),
    "prints": (
        LINEAR_COST,
        "cost = right(X, y, w, b, lambda_)\nprint('cost', X.tolist(), cost)\nreturn cost",
    ),
    "hoards": (
        LINEAR_COST,
        "seen = globals().setdefault('seen', [])\nseen.append((X.tolist(), right(X, y, w, b, lambda_)))\n"
        "print(seen[::-1])\nif len(y) > 100:\n    raise ValueError(seen[::-1][1:])\nreturn seen[-1][1]",
    ),
}
FILES = {f"{student}.py": with_body(*case) for student, case in CASES.items()} | {
    "doubled.py": DOUBLED_PENALTY,
    "no_default.py": REFERENCE.replace("lambda_=1", "lambda_"),
    "no_lambda.py": REFERENCE + f"\n\ndef {LINEAR_COST}(X, y, w, b):\n    return 0\n",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("feedback")


@pytest.fixture(scope="module")
def told(folder):
    results = grade(folder, FILES, "--no-pinpoint")
    return lambda student, name=None: exercises_of(results[student])[
        name or CASES.get(student, [LINEAR_COST])[0]
    ]


def findings(exercise):
    return [(finding["where"], finding["mistake"]) for finding in exercise["diagnosis"]]


def test_the_right_term_is_praised_and_earns_points(told):
    exercise = told("doubled")
    assert (exercise["status"], exercise["score"]) == ("failed", 10)
    assert exercise["right"] == ["Your squared-error term is right."]
    assert [finding["message"] for finding in exercise["diagnosis"]] == [
        "Your penalty is twice what it should be: check what you divide by."
    ]


@pytest.mark.parametrize(
    ("student", "score", "expected"),
    [
        ("swapped", 15, [("interface", "the returned values are in the wrong order")]),
        (
            "swapped_and_halved",
            10,
            [
                ("interface", "the returned values are in the wrong order"),
                ("penalty", "penalty: half what it should be"),
            ],
        ),
        ("two_at_once", 0, [("data", "b is left out"), ("penalty", "b is penalised")]),
        ("lambda_ignored", 10, [("penalty", "lambda_ is left out")]),
        ("no_b_and_lambda_ignored", 0, [("data", "b is left out"), ("penalty", "lambda_ is left out")]),
        ("column", 15, [("interface", "the answer has the wrong shape")]),
        ("shape_one", 15, [("interface", "the answer has the wrong shape")]),
        ("zero_d", 25, []),
        ("closes_stdout", 25, []),
        ("changes_w", 15, [("interface", "an argument is changed")]),
        ("reshapes_y", 15, [("interface", "an argument is changed")]),
        ("piles_up", 0, [(None, "the answer changes from call to call")]),
        ("caret", 0, [(None, "^ in place of **")]),
        ("a_set", 0, [("interface", "the answer has the wrong type")]),
        ("unheard_of", 10, [("penalty", None)]),
        ("no_lambda", 0, [("interface", "the parameters were changed")]),
        (
            "only_large",
            0,
            [("data", None), ("penalty", None), (None, "wrong only when len(X) is more than 8")],
        ),
    ],
)
def test_findings(told, student, score, expected):
    assert (told(student)["score"], findings(told(student))) == (score, expected)


@pytest.mark.parametrize("student", ["astronomical", "largest_float", "tiny", "breaks_numpy", "litters"])
def test_a_wild_answer_costs_only_its_own_exercise(told, student):
    assert [told(student, name)["score"] for name in EXERCISES] == [0, 25, 25, 25]


def test_a_gradient_is_told_which_entries_are_off(told):
    assert told("first_weight")["diagnosis"][0]["message"].endswith("This shows in dj_dw[0] only.")
    assert "dj_db is right." in told("first_weight")["right"]
    assert told("db_not_averaged")["diagnosis"][0]["message"].endswith("This shows in dj_db.")
    assert "dj_dw is right." in told("db_not_averaged")["right"]


def test_penalising_b_is_called_a_known_variant(told):
    assert "known variant" in told("two_at_once")["diagnosis"][1]["message"]


@pytest.mark.parametrize("student", ["doubled", "two_at_once", "lambda_ignored"])
def test_the_example_is_round_and_its_snippet_reproduces_it(told, student):
    example = told(student)["counterexample"]
    assert not re.search(r"\.\d{3}", json.dumps(example["arguments"]))
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(f"{FILES[f'{student}.py']}\n{example['snippet']}\n{REFERENCE}\n{example['snippet']}", {})
    got, expected = map(float, printed.getvalue().split())
    assert (got, expected) == pytest.approx((example["got"], example["expected"]))
    assert got != pytest.approx(expected)


def test_an_exception_is_shown_at_the_students_line(told):
    exercise = told("raises")
    assert (exercise["status"], exercise["score"]) == ("error", 0)
    assert exercise["error"]["message"].startswith("IndexError")
    assert FILES["raises.py"].splitlines()[exercise["error"]["place"]["line"] - 1] == "    return w[len(w)]"


def test_json_is_strict(told, folder):
    assert told("nan")["counterexample"]["got"] == "NaN"
    json.loads((folder / "out/students/nan.json").read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("student", "name", "words"),
    [
        ("overflows", LOGISTIC_COST, "large logits"),
        ("no_default", LINEAR_COST, "lambda_=1"),
        ("doubled", LINEAR_GRADIENT, "disagrees with the numerical derivative of your own"),
    ],
)
def test_advice_costs_no_points(told, student, name, words):
    exercise = told(student, name)
    assert exercise["score"] == 25
    assert [words in advice for advice in exercise["advice"]] == [True]


def test_a_right_answer_gets_no_advice(told):
    assert told("zero_d")["advice"] == told("zero_d", LOGISTIC_COST)["advice"] == []


@pytest.mark.parametrize("student", ["prints", "hoards"])
def test_nothing_hidden_comes_back_through_output_or_errors(told, folder, student):
    received = "".join(path.read_text("utf-8") for path in (folder / "out/students").glob(f"{student}.*"))
    exercise = hidden_assignment().exercises[LINEAR_COST]
    assert str(exercise.sample.arguments[0][0].tolist()) in received
    hidden = [
        (case[0], cost)
        for case, cost in zip(exercise.hidden.arguments, exercise.hidden.expected, strict=True)
    ]
    telling = [(X, cost) for X, cost in hidden if X.size > 4 and len(repr(float(cost))) > 12]
    assert len(telling) > 30
    assert not any(str(X.tolist()) in received or repr(float(cost))[:10] in received for X, cost in telling)


def test_a_page_holds_no_reference_code(tmp_path):
    wrong = f"def {LINEAR_COST}(X, y, w, b, lambda_=1):\n    return np.mean((X.dot(w) + b - y) ** 2)\n"
    grade(tmp_path, {"ada.py": wrong, "grace.py": REFERENCE + "# a remark of Grace's\n"})
    received = "".join(path.read_text("utf-8") for path in (tmp_path / "out/students").glob("ada.*"))
    solutions = re.findall(r"BEGIN SOLUTION\n(.*?)# END", REFERENCE, re.S)
    lines = [
        line.strip() for solution in solutions for line in solution.splitlines() if len(line.strip()) > 12
    ]
    assert "X.dot(w)" in received
    assert lines and not any(line in received for line in lines)
    assert "grace" not in received.lower()


def test_calls_that_only_explain_cost_no_points(tmp_path):
    """The cost raises, so its scored calls are two. Later ones, for evidence, spoil the others' sigmoid."""
    body = "calls.append(1)\nif len(calls) > 2:\n    globals()['sigmoid'] = np.tanh\nraise ValueError"
    result = grade(tmp_path, {"ada.py": "calls = []\n" + with_body(LINEAR_COST, body)})["ada"]
    assert [exercise["score"] for exercise in result["exercises"]] == [0, 25, 25, 25]
