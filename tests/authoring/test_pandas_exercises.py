import json
import sys

from small_course import CHECKS_PATH, REFERENCE_PATH, edited
from support.commands import built, grade, grader, run, write_files

REFERENCE = """
from sklearn.preprocessing import minmax_scale


def city_means(sales):
    return sales.assign(price=minmax_scale(sales["price"])).groupby("city")["price"].mean()
"""

CHECKS = """
import pandas as pd
from hypothesis import strategies as st

from grader import assignment, exercise

assignment(packages=["pandas", "sklearn.preprocessing"])
cities = ["Oslo", "Lima", "Oslo", "Pune"]
sales = st.integers(2, 30).map(lambda n: pd.DataFrame({"city": cities, "price": [1.5, n, n * n, 0]}))
exercise("city_means", sales, points=1, cases=10)
"""

RIGHT = """
def city_means(sales):
    return (sales.price / sales.price.max()).groupby(sales.city, sort=False).mean()
"""
MISLABELLED = edited(REFERENCE, {".mean()": '.mean().set_axis(["Oslo", "Lima", "Pune"])'})
CHANGES_IT = edited(REFERENCE, {"    return": '    sales["price"] *= 2\n    return'})


RANKINGS = """
import heapq
from collections import Counter

import numpy as np


def top(table):
    table = table.copy()
    table.sort_values("n", ascending=False, inplace=True)
    return table.head(2)


def commonest(table):
    return table.n.value_counts().idxmax(), table.groupby("n").size()


def lowest(table):
    return np.argsort(table.n.to_numpy())[:2]


def best(table):
    return table.n.groupby(table.index % 2).idxmax()


def plain(table):
    n, rows = table.n.tolist(), list(range(len(table)))
    return max(rows, key=n.__getitem__), min(rows, key=n.__getitem__)


def in_order(table):
    rows = list(range(len(table)))
    rows.sort(key=lambda row: table.n[row])
    return rows


def by_parity(table):
    return max(table.n, key=lambda n: n % 2)


def two_least(table):
    return heapq.nsmallest(2, range(len(table)), key=lambda row: table.n[row])


def counted(table):
    return Counter(table.n).most_common(1)[0][0]


def position(table):
    return table.n.to_numpy().argmax()


def stable(table):
    return table.sort_values("n", kind="stable")


def sorted_first(table):
    return max(sorted(set(table.n)), key=list(table.n).count)


def places(table):
    return table.n.rank(method="min")


def first_of_equals(table):
    return np.argsort(table.n.to_numpy(), kind="stable")


def any_of_equals(table):
    return np.argsort(table.n.to_numpy())
"""
OTHER_TIES = """
def top(table):
    return table.sort_values("n", kind="stable")[::-1].head(2)

def commonest(table):
    return table.n.mode().max(), table.groupby("n", sort=False).size()

def lowest(table):
    return sorted(range(len(table)), key=lambda row: (table.n[row], -row))[:2]

def best(table):
    return table.n[::-1].groupby(lambda row: row % 2).idxmax()

def plain(table):
    return table.n[::-1].idxmax(), table.n[::-1].idxmin()

def in_order(table):
    return sorted(range(len(table)), key=lambda row: (table.n[row], -row))

def by_parity(table):
    return max(sorted(table.n), key=lambda n: n % 2)

def two_least(table):
    return in_order(table)[:2]

def counted(table):
    return table.n.mode().max()

def position(table):
    return table.n[::-1].idxmax()

def stable(table):
    return table[::-1].sort_values("n", kind="stable")

sorted_first = counted
first_of_equals = any_of_equals = in_order

def places(table):
    return table.n.rank(method="dense")
"""
RANKED = """
import pandas as pd
from hypothesis import strategies as st

from grader import assignment, exercise

assignment(packages=["pandas"], pinpoint=False)
columns = [[3, 1, 2], [2, 2, 1, 1], [1, 2, 5, 3, 3, 4], [7, 1, 7], [1, 1, 2, 3], [4, 5, 4, 5, 4], [2, 1]]
names = "top commonest lowest best plain in_order by_parity two_least counted position stable sorted_first"
for name in names.split():
    exercise(name, st.sampled_from(columns).map(lambda n: pd.DataFrame({"n": n})), points=1)
for name in ("places", "first_of_equals", "any_of_equals"):  # floats, which are nudged
    exercise(name, st.sampled_from(columns).map(lambda n: pd.DataFrame({"n": n}) / 7), points=1)
"""


def test_ties_count_only_where_the_reference_says_how_they_go(tmp_path):
    course = built(tmp_path, {REFERENCE_PATH: RANKINGS, CHECKS_PATH: RANKED})
    results = grade(tmp_path, {"other.py": OTHER_TIES}, name="hw", course=course)
    assert [one["score"] for one in results["other"]["exercises"]] == [1] * 10 + [0, 0, 0, 0, 1]


def test_frames_go_in_and_labels_count(tmp_path):
    course = built(tmp_path, {REFERENCE_PATH: REFERENCE, CHECKS_PATH: CHECKS})
    files = {"right.py": RIGHT, "mislabelled.py": MISLABELLED, "changes.py": CHANGES_IT}
    results = grade(tmp_path, files, name="hw", course=course)
    assert {name: result["score"] for name, result in results.items()} == {
        "right": 1,
        "mislabelled": 0,
        "changes": 0,
    }
    assert results["changes"]["exercises"][0]["diagnosis"][0]["where"] == "interface"

    folder = write_files(course / "assignments/hw", {"hw.py": MISLABELLED})
    (checked,) = json.loads(grader("check", "--json", cwd=folder, expect=1).stdout)["exercises"]
    assert "pd.DataFrame(" in checked["counterexample"]["snippet"]
    run(sys.executable, "-m", "pytest", cwd=write_files(folder, {"hw.py": RIGHT}))
