"""The search for the faulty line, on an assignment that declares little but its inputs."""

import json
import shutil
import subprocess
import sys

import pytest
from support.answers import notebook_of
from support.commands import built, exercises_of, grade, grader, run, write_files

from grader.model.result import from_json
from grader.pinpoint.calls import is_numpys
from grader.reports.overview import row_of

CHECKS = """\
import numpy as np
from hypothesis import strategies as st

from grader import assignment, exercise
from grader.strategies import dense, number

assignment("Slips")


def use(Tally, items):
    first, second = Tally(), Tally()
    for item in items:
        first.add(item)
    second.add(1)
    return first.total(), second.total()


def is_a_root(got, expected, x):
    assert abs(got * got - x) < 1e-6


pairs = st.integers(1, 4).flatmap(lambda m: st.tuples(dense((m, 3)), dense(m), number(0.5, 3)))
items = st.tuples(st.lists(st.integers(0, 9), max_size=6))
exercise("pull", pairs, points=1, cases=20)
exercise("distinct", items, points=1, cases=20)
exercise("Tally", items, points=1, cases=20, call=use)
exercise("root", st.tuples(number(0.5, 9)), points=1, cases=20, judge=is_a_root)
"""
REFERENCE = """\
import numpy as np


def pull(X, err, lambda_):
    # BEGIN SOLUTION
    weights = np.exp(err)
    return lambda_ * (X.T @ weights) / len(err) + np.sum(err**2)
    # END SOLUTION


def distinct(items):
    # BEGIN SOLUTION
    return list(dict.fromkeys(items))
    # END SOLUTION


class Tally:
    def __init__(self):
        # BEGIN SOLUTION
        self.sum = 0
        # END SOLUTION

    def add(self, item):
        # BEGIN SOLUTION
        self.sum += item
        # END SOLUTION

    def total(self):
        # BEGIN SOLUTION
        return self.sum
        # END SOLUTION


def root(x):
    # BEGIN SOLUTION
    return x**0.5
    # END SOLUTION
"""


def pull(weights="np.exp(err)", spread="np.sum(err**2)", result="lambda_ * (X.T @ w) / len(err) + s", top=""):
    return f"{top}def pull(X, err, lambda_):\n    w = {weights}\n    s = {spread}\n    return {result}\n"


def distinct(body, parameters="items"):
    return f"def distinct({parameters}):\n" + "".join(f"    {line}\n" for line in body.splitlines())


KEEP = "kept = []\nfor item in items:\n    if item not in kept:\n        kept.append(item)\n"
LOOP = """\
def pull(X, err, lambda_):
    total = 0
    for i in range(len(err)):
        total = X[i] * np.exp(err[i])
    return lambda_ * total / len(err) + err @ err
"""
TALLY = """\
class Tally:
    def __init__(self):
        self.__items = []

    def add(self, item):
        self.__items.append(item)

    def total(self):
        return sum(item for item in self.__items[1:])
"""
# Most changes to this one would never end, or would fill the memory, and they are tried before the mend is.
RUNAWAY = """\
def climb(n):
    try:
        return climb(n - 1) + 1 if n != 0 else 0
    except:
        return 0

def root(x):
    count, text, size = 0, "ab", 40
    while count != 2:
        count += 1
        text = text + text
        size = size * 3
    big = size * size
    cells = np.ones((size, 2)), [0] * size, sum(range(size)), 7 * big * big, climb(3), list(np.r_[1.0, x])
    return x if cells else 0
"""
# No small change mends these. The right value on line 2 of one, or line 5 of the other, would hide the fault.
IN_ARGUMENT = """\
def grow(v):
    return np.exp(np.log(np.sqrt(v**2)))

def pull(X, err, lambda_):
    e = np.cosh(err) * np.tanh(err) + 5
    return lambda_ * (X.T @ grow(e)) / len(err) + np.sum(err**2)
"""
IN_DIVISOR = """\
def pull(X, err, lambda_):
    n = np.cosh(lambda_)
    w = np.exp(err)
    s = np.sum(err**2)
    return (lambda_ * (X.T @ w) + s * len(err)) * np.sinh(lambda_) * np.cbrt(s) / n
"""
# Either line 2 is upside down, or line 3 should divide by it.
EITHER = """\
def pull(X, err, lambda_):
    ratio = len(err) / lambda_
    return (X.T @ np.exp(err)) * ratio + np.sum(err**2)
"""
# The right value on line 3 hides the fault on line 2.
FED_A_STRAY = """\
def pull(X, err, lambda_):
    c = np.cosh(err)
    w = 1 / (1 + c**3)
    return lambda_ * (X.T @ w) / len(err) + np.sum(err**2)
"""
# By student: the exercise, the code, and each line with its slip.
SLIPS = {
    "loop": ("pull", LOOP, {4: "overwritten in a loop"}),
    "transpose": ("pull", pull(result="lambda_ * (X @ w) / len(err) + s"), {4: "a transpose"}),
    "caret": ("pull", pull(spread="np.sum(err^2)"), {3: "^ in place of **"}),
    "times": ("pull", pull(result="lambda_(X.T @ w) / len(err) + s"), {4: "a missing *"}),
    "keyword": ("pull", pull(result="lambda * (X.T @ w) / len(err) + s"), {4: "a keyword used as a name"}),
    "scalar": (
        "pull",
        pull("math.exp(err)", top="import math\n"),
        {3: "a function of one number, on an array"},
    ),
    "global": ("pull", pull("np.exp(e)", top="e = np.ones(2)\n"), {3: "a global in place of an argument"}),
    "pair": (
        "pull",
        pull(spread="both(err)", top="def both(e): return e @ e, 2 * e\n"),
        {4: "a pair used as one value"},
    ),
    "factor": ("pull", pull(result="(X.T @ w) / len(err) + s"), {4: "a missing factor"}),
    "two_factors": ("pull", pull(result="X.T @ w + s"), {4: "a missing factor"}),
    "bracketed": ("pull", pull(result="lambda_ * (s + X.T @ w / len(err))"), {4: "brackets or precedence"}),
    "doubled": ("pull", pull(spread="np.sum(len(X) * err*2) / len(X)"), {3: "the wrong power"}),
    "constant": ("pull", pull(spread="np.sum(err**P)", top="P = 3\n"), {1: "the wrong number"}),
    "two": (
        "pull",
        pull("np.exp(-err)", "np.sum(err) ** 2"),
        {2: "the wrong sign", 3: "brackets or precedence"},
    ),
    # A minus for the plus on line 4 is a smaller change, and passes too, but only makes up for line 3.
    "upstream": ("pull", pull(spread="-np.sum(err**2)"), {3: "the wrong sign"}),
    "repeated": (
        "pull",
        pull(spread="np.sum(w * w)"),
        {3: "the wrong variable"},
    ),
    "no_return": ("distinct", distinct(KEEP), {5: "nothing is returned"}),
    "stub_above": (
        "distinct",
        distinct(f"raise NotImplementedError\n{KEEP}return kept"),
        {2: "NotImplementedError was left in"},
    ),
    "stub_below": (
        "distinct",
        distinct(f"{KEEP}raise NotImplementedError"),
        {6: "NotImplementedError was left in"},
    ),
    "early": ("distinct", distinct(f"{KEEP}    return kept"), {6: "a return inside the loop"}),
    "empty": (
        "distinct",
        distinct(KEEP.replace("[]", "[items[0]]") + "return kept"),
        {2: "the smallest input is not handled"},
    ),
    "default": (
        "distinct",
        distinct(KEEP.replace("kept = []\n", "") + "return kept", "items, kept=[]"),
        {1: "a value kept between calls"},
    ),
    "method": ("Tally", TALLY, {9: "a slice with the wrong ends"}),
    "judged": ("root", "def root(x):\n    return -(x ** 1 / 2)\n", {2: "brackets or precedence"}),
    "runaway": ("root", RUNAWAY, {15: "a missing square root"}),
}
OTHERS = {
    "right.py": REFERENCE,
    "outside.py": LOOP.replace("total = 0", "total = 0; open('log.txt', 'a').close()"),
    "misunderstood.py": pull(weights="1 / (1 + np.cosh(err) ** 3)"),
    "in_argument.py": IN_ARGUMENT,
    "in_divisor.py": IN_DIVISOR,
    "either.py": EITHER,
    "fed_a_stray.py": FED_A_STRAY,
    "starred.py": "def pull(X, err, lambda_):\n    first, *rest = X.T\n    return first[0] * X[0]\n",
    "unlike.py": distinct("return [7, 7, 7]"),
    "stops.py": distinct("for item in itemz:\n    pass\nreturn [7, 7, 7]"),
    "helped/slips.py": "from tools import exp\n" + pull("exp(err)"),
    "helped/tools.py": "import numpy as np\n\ndef exp(values):\n    return np.exp(values + 1)\n",
    "cells.ipynb": notebook_of("import numpy as np", LOOP),
}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    files = {
        "assignments/slips/checks.py": CHECKS,
        "assignments/slips/README.md": "# Slips\n",
        "solutions/slips/slips.py": REFERENCE,
    }
    return built(tmp_path_factory.mktemp("course"), files, "slips")


@pytest.fixture(scope="module")
def graded(course):
    files = {f"{student}.py": code for student, (_, code, _) in SLIPS.items()} | OTHERS
    return grade(course, files, name="slips", course=course)


def located(result, exercise):
    return [finding for finding in exercises_of(result)[exercise]["diagnosis"] if finding["place"]]


def checked(course, folder, code, *options):
    shutil.copytree(course / "assignments/slips", folder, dirs_exist_ok=True)
    (folder / "slips.py").write_text(code)
    return grader("check", "slips.py", *options, cwd=folder, expect=1).stdout


@pytest.mark.parametrize("student", SLIPS)
def test_the_line_and_the_slip_are_named(graded, student):
    exercise, code, lines = SLIPS[student]
    found = located(graded[student], exercise)
    assert {finding["place"]["line"]: finding["mistake"] for finding in found} == lines
    assert all(one["place"]["text"] == code.splitlines()[one["place"]["line"] - 1].strip() for one in found)


def test_a_line_may_be_in_a_cell_or_in_another_file(graded):
    places = [located(graded[student], "pull")[0]["place"] for student in ("cells", "helped")]
    assert [(place["file"].rpartition("/")[2], place["cell"], place["line"]) for place in places] == [
        ("cells.ipynb", 2, 4),
        ("tools.py", None, 4),
    ]


def test_no_line_is_given_without_a_mend_or_for_code_that_reaches_outside(graded):
    assert graded["right"]["score"] == 4
    assert located(graded["unlike"], "distinct") == located(graded["outside"], "pull") == []


def test_the_references_values_locate_what_no_small_change_mends(graded):
    (finding,) = located(graded["misunderstood"], "pull")
    assert finding["place"]["line"] == 2 and finding["mistake"]
    assert "with the right value on this line" in finding["message"]


@pytest.mark.parametrize(("student", "line"), [("in_argument", 5), ("in_divisor", 2)])
def test_a_line_is_not_blamed_for_a_wrong_value_that_it_is_given(graded, student, line):
    assert {finding["place"]["line"] for finding in located(graded[student], "pull")} <= {line}


@pytest.mark.parametrize(
    ("student", "words"),
    [
        ("either", "on either line 2 or line 3, your code passes"),
        ("fed_a_stray", "on line 3, your answer comes out right. Look at lines 2 and 3"),
    ],
)
def test_lines_that_cannot_be_told_apart_are_listed_and_none_is_blamed(graded, student, words):
    (finding,) = exercises_of(graded[student])["pull"]["diagnosis"]
    assert finding["place"] is None and words in finding["message"]


BROKEN = """\
from grader.cli.main import main
from grader.grading.diagnosis import explanation

explanation._findings = lambda *_: 1 / 0
main(["check", "slips.py", "--json"])
"""


def test_a_crash_in_the_diagnosis_keeps_the_score_and_is_shown_to_staff(course, tmp_path):
    folder = shutil.copytree(course / "assignments/slips", tmp_path / "ada")
    write_files(folder, {"slips.py": REFERENCE + LOOP})
    printed = subprocess.run([sys.executable, "-c", BROKEN], cwd=folder, capture_output=True).stdout
    row = row_of(from_json(printed))
    assert row.score == 3
    assert "ZeroDivisionError at explanation.py" in row.exercises[0].mistakes[-1]


def test_a_name_is_never_taken_for_one_of_numpys_tools():
    assert [name for name in ("sqrt", "sum", "test", "save", "info") if is_numpys(name)] == ["sqrt", "sum"]


def test_a_line_that_raises_is_named_without_a_promise(graded):
    (finding,) = located(graded["stops"], "distinct")
    assert (finding["place"]["line"], finding["mistake"]) == (2, "a name that is not defined")
    assert "passes" not in finding["message"]


def test_only_staff_see_the_mended_line(course, graded, tmp_path):
    mended = "total += X[i]"
    assert mended in (course / "out/index.html").read_text("utf-8")
    assert (
        mended
        not in checked(course, tmp_path, LOOP, "--json", "--html") + (tmp_path / "report.html").read_text()
    )


def test_check_says_what_grade_does_and_can_be_told_not_to(course, graded, tmp_path):
    (finding,) = located(graded["loop"], "pull")
    assert "Each pass of the loop replaces what the earlier ones found." in finding["message"]
    said = " ".join(checked(course, tmp_path, LOOP).split())
    assert f"Line 4: {finding['place']['text']} {' '.join(finding['message'].split())}" in said
    assert located(json.loads(checked(course, tmp_path, LOOP, "--json", "--no-pinpoint")), "pull") == []


def test_scores_are_the_same_without_the_search(course, graded, tmp_path):
    shutil.copytree(course / "out", tmp_path / "out")
    plain = grade(tmp_path, {"extra.py": LOOP}, "--no-pinpoint", name="slips", course=course)
    assert {name: plain[name]["score"] for name in graded} == {
        name: one["score"] for name, one in graded.items()
    }
    assert not any(located(result, name) for result in plain.values() for name in exercises_of(result))


def test_an_exam_turns_it_off(course, tmp_path):
    exam = shutil.copytree(course, tmp_path / "exam", ignore=shutil.ignore_patterns("out", "class"))
    cases = exam / "assignments/slips/cases/pull.json"
    assert "streams" in cases.read_text()
    write_files(exam, {"assignments/slips/checks.py": CHECKS.replace('"Slips"', '"Slips", pinpoint=False')})
    grader("build", "slips", cwd=exam)
    assert "streams" not in cases.read_text()
    assert located(json.loads(checked(exam, tmp_path / "ada", LOOP, "--json")), "pull") == []


LIVE = """\
import functools
import grader

calls = []

class Seen:
    count = 0

@functools.cache
def half(n):
    calls.append(n)
    Seen.count += 1
    return n / 3

def root(x):
    return x ** half(1)

code = half.__wrapped__.__code__
grader.check("root")
print("afterwards:", calls, Seen.count, half(1) == 1 / 3, half.__wrapped__.__code__ is code)
"""


def test_live_functions_are_searched_and_left_as_they_were(course, tmp_path):
    folder = write_files(shutil.copytree(course / "assignments/slips", tmp_path / "ada"), {"live.py": LIVE})
    printed = run(sys.executable, folder / "live.py", cwd=folder).stdout
    assert "return n / 3" in printed and "A number written here" in printed
    assert "afterwards: [1] 1 True True" in printed
