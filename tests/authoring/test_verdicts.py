"""One assignment whose exercises each once got a wrong verdict, with right and wrong answers to it."""

import json

import pytest
from small_course import edited
from support.commands import built, exercises_of, grade, grader, write_files

REFERENCE = """
import numpy as np
import pandas as pd
from utils import double

WEIGHTS = np.loadtxt("d.txt")


def dedupe(xs):
    return list(dict.fromkeys(xs))


def due(start, days):
    return start + days


def tally(x, copies):
    return copies * len(x), x.mean()


def differences(x):
    return np.r_[np.nan, np.diff(x)]


def slopes(X, W, b):
    return X.T @ (X @ W + b > 0)


def winner(x):
    return int(np.argmax(x))


def mask(x):
    return 1.0 * (x == x.max())


def in_cents(x):
    return np.round(x, 2)


def axis(X):
    return np.linalg.eigh(X.T @ X)[1][:, -1]


def step(x):
    return float(x >= 0.5) + x


def distinct(x):
    return len(np.unique(x))


def positives(x, y):
    return x[y > 0].sum()


def means(sales):
    return sales.groupby("city")["price"].mean()


def ranked(sales):
    return sales.groupby("city")["price"].sum().sort_values()


def rescaled(factor):
    table = pd.read_csv("big.csv")
    return table.assign(price=table["price"] * factor)


def gradient(w):
    return double(w) * WEIGHTS


def total_and_gaps(x):
    return x.sum(), []


def practice(x):
    return x + 1


def bill(prices):
    return round(prices.sum(), 2), prices.std()


def with_tax(cents):
    return round(cents * 1.05 / 100, 2)


def arrival(start, hours):
    return start + 3600 * hours


def midway(start, end):
    return (start + end) / 2


def total(amounts):
    return sum(amounts)


def year(days):
    return 2000 + days / 365.25


def pressure(volume):
    return 8.314462 * 300 / volume


revenue = 1234567.89
"""

CHECKS = """
import numpy as np
import pandas as pd
from hypothesis import strategies as st

from grader import assignment, exercise, variable
from grader.strategies import dense, number

assignment(packages=["pandas"], data=["d.txt", "utils.py", "big.csv"])
few = {"points": 1, "cases": 15}
vectors = dense(st.integers(2, 5))
days = st.integers(1, 400).map(lambda n: np.timedelta64(n, "D"))
labels = dense(3).map(lambda x: (x > 0).astype(float))
cities = ["Oslo", "Lima", "Oslo", "Pune"]
sales = dense(4).map(lambda price: pd.DataFrame({"city": cities, "price": price}))

exercise("dedupe", st.lists(st.integers(1, 5), max_size=7), **few)
exercise("due", st.tuples(st.dates().map(lambda d: np.datetime64(d.replace(2024, day=1))), days), **few)
exercise("tally", st.tuples(vectors, st.integers(30_000, 50_000)), **few)
exercise("differences", vectors, **few)
exercise("slopes", st.tuples(dense((2, 2)), dense((2, 2)), dense(2)), points=1)
exercise("winner", vectors, points=1)
exercise("mask", vectors, points=1, cases=40)
exercise("in_cents", dense(3, 0, 100), **few)
exercise("axis", dense((9, 2)), call=lambda axis, X: (v := axis(X)) * np.sign(v[0]), **few)
exercise("step", number(0, 1), cover=[st.just(0.5)], **few)
exercise("distinct", vectors, points=1)
exercise("positives", st.tuples(dense(3), labels), **few)
exercise("means", sales, **few)
exercise("ranked", sales, **few)
exercise("rescaled", number(1, 2), points=1, cases=2, seconds=60)
exercise("gradient", dense(3), **few)
exercise("total_and_gaps", vectors, **few)
exercise("practice", number(), points=0, cases=10)
exercise("bill", dense(6, 1, 9).map(lambda x: (x * 123456.7).round(2)), **few)
exercise("with_tax", st.integers(10**5, 10**6).map(lambda n: 10 * n), **few)
exercise("arrival", st.tuples(st.floats(1e9, 2e9), st.floats(0, 48)), **few)
exercise("midway", st.tuples(st.floats(1e9, 2e9), st.floats(1e9, 2e9)), **few)
exercise("total", st.lists(st.floats(1e5, 2e5), min_size=2, max_size=4), **few)
exercise("year", number(0, 9000), **few)
exercise("pressure", number(0.001, 0.1), **few)
variable("revenue", points=1)
"""

RIGHT = edited(
    REFERENCE,
    {
        "start + days": "(start + days).astype('M8[ns]')",
        "copies * len(x)": "float(copies * len(x))",
        "np.r_[np.nan, np.diff(x)]": "pd.Series(x).diff()",
        "b > 0": "b >= 0",
        "np.linalg.eigh(X.T @ X)[1][:, -1]": "np.linalg.svd(X)[2][0]",
        "1.0 * (x == x.max())": "np.eye(len(x))[x.argmax()]",
        "int(np.argmax(x))": "len(x) - 1 - np.argmax(x[::-1])",
        '.groupby("city")["price"].mean': '.groupby("city", sort=False)["price"].mean',
        "from utils import double": "from utils import *",
        "round(prices.sum(), 2)": "sum(prices[::-1])",
        "round(cents * 1.05 / 100, 2)": "(cents * 105 + 50) // 100 / 100",
        "start + 3600 * hours": "float(np.float32(start)) + 3600 * hours",
        "sum(amounts)": "np.float32(amounts).sum(dtype=float)",
        "8.314462": "8.314",
        "1234567.89": "0.1 + 1234567.79",
    },
)
IN_FLOAT32 = edited(
    REFERENCE,
    {
        "round(prices.sum(), 2)": "float(np.float32(prices).sum())",
        "round(cents * 1.05 / 100, 2)": "np.round(np.float32(cents) * 1.05 / 100, 2)",
        "start + 3600 * hours": "np.float32(start) + 3600 * np.float32(hours)",
        "2000 + days": "2000 + np.float32(days)",
        "1234567.89": "np.float32(1234568)",
    },
)
WRONG = edited(
    REFERENCE,
    {
        "list(dict.fromkeys(xs))": "list(dict.fromkeys([xs[0], *xs]))",
        "start + days": "start - days",
        "copies * len(x)": "copies * len(x) + 5",
        "np.r_[np.nan,": "np.r_[0,",
        "b > 0": "b < 0",
        "argmax": "argmin",
        "x == x.max()": "x == x.min()",
        "np.round(x, 2)": "x",
        "[1][:, -1]": "[1][:, 0]",
        "x >= 0.5": "x > 0.5",
        "len(np.unique(x))": "len(x)",
        "x[y > 0]": "x",
        '["price"].mean()': '["price"].mean().set_axis(["Lima", "Oslo", "Rome"])',
        ".sort_values()": "",
        'table["price"] * factor)': 'table["price"] * factor * (table.index != 23456))',
        "return double(w) * WEIGHTS": "OUT[:] = double(w) * WEIGHTS\n    return OUT\nOUT = np.zeros(3)",
        "x.sum(), []": "x.sum(), [0]",
        "x + 1": "x + 2",
        "round(prices.sum(), 2)": "prices.sum() // 1",
        "round(cents * 1.05 / 100, 2)": "cents * 105 // 100 / 100 + 0.01",
        "3600 * hours": "3600 * (hours + 1)",
        "(start + end) / 2": "(start + end) / 2 // 86400 * 86400",
        "sum(amounts)": "sum(amounts) + 1",
        "365.25": "365",
        "8.314462": "8.31",
        "1234567.89": "1234567.88",
    },
)
BIG = "item,price\n" + "".join(f"item {row},{row * 7919 % 1000 + 1}.25\n" for row in range(30_000))


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    data = {
        "d.txt": "1\n2\n3\n",
        "utils.py": "def double(x):\n    return 2 * x\n",
        "big.csv": BIG,
        "checks.py": CHECKS,
    }
    files = {f"assignments/hw/{name}": text for name, text in data.items()}
    return built(
        tmp_path_factory.mktemp("verdicts"),
        files | {"solutions/hw/hw.py": REFERENCE, "solutions/hw/seed": "a"},
    )


@pytest.fixture(scope="module")
def results(course):
    answers = {"right.py": RIGHT, "float32.py": IN_FLOAT32, "wrong.py": WRONG}
    return grade(course, answers, name="hw", course=course)


@pytest.mark.parametrize("student", ["right", "float32"])
def test_right_answers_get_full_marks(results, student):
    assert [one["name"] for one in results[student]["exercises"] if one["status"] != "passed"] == []
    assert (results[student]["score"], results[student]["max_score"]) == (25, 25)


def test_wrong_answers_get_nothing(results):
    assert [one["name"] for one in results["wrong"]["exercises"] if one["status"] == "passed"] == []
    assert results["wrong"]["score"] == 0


def test_check_agrees(course, results):
    write_files(course, {"mine/wrong.py": WRONG})
    checked = grader("check", course / "mine/wrong.py", "--json", cwd=course / "assignments/hw", expect=1)
    assert (
        json.loads(checked.stdout)["exercises"][:-1] == results["wrong"]["exercises"][:-1]
    )  # but for the variable


def test_examples_keep_their_types(results):
    examples = {name: one["counterexample"] for name, one in exercises_of(results["wrong"]).items()}
    assert examples["dedupe"]["arguments"] == {"xs": []}
    assert examples["due"]["expected"].startswith("202") and "days" in examples["due"]["arguments"]["days"]
    assert [type(value) for value in examples["tally"]["got"]] == [int, float]
    assert examples["differences"]["difference"] == "result[0] should be NaN, but it is 0.0."


def test_an_array_that_is_returned_again_is_named(results):
    (finding,) = exercises_of(results["wrong"])["gradient"]["diagnosis"]
    assert finding["mistake"] == "the same array is returned each time"


def test_a_large_table_makes_no_large_file(course, results):
    example = exercises_of(results["wrong"])["rescaled"]["counterexample"]
    assert example["difference"].startswith("result['price'], row 23456, should be")
    assert example["got"]["price"]["23456"] == 0 and example["got"]["item"]["23456"] == "item 23456"
    assert (course / "out/students/wrong.html").stat().st_size < 100_000
    assert all(path.stat().st_size < len(BIG) for path in course.glob("*/hw/cases/rescaled.json"))


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ("x, iter([x])", "list_iterator, which cannot be compared"),
        ("(x != 1) * np.linalg.eigh([[x, 1], [1, 2]]).eigenvectors", "sign of an eigenvector"),
    ],
)
def test_what_cannot_be_compared_stops_the_build(tmp_path, answer, said):
    checks = "from grader import exercise\nfrom grader.strategies import number\n"
    checks += "exercise('f', number(), points=1, cases=5)"
    reference = f"import numpy as np\ndef f(x):\n    return {answer}\n"
    write_files(tmp_path, {"solutions/hw/hw.py": reference, "assignments/hw/checks.py": checks})
    assert said in grader("build", "hw", cwd=tmp_path, expect=2).stderr
