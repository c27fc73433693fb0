"""Each exercise of one assignment is weakened in its own way, and `verify` must say how."""

import io
import json
import zipfile

import pytest
from support.commands import built, grader, write_files

from grader.authoring.verify.leaks import find_leaks

REFERENCE = """\
from __future__ import annotations
import numpy as np

def lax(x):
    return 3 * x


def allowed(x):
    return 3 * x


def strict(x):
    return x / 3


def no_penalty(x, lambda_):
    return x + _penalty(x, lambda_)


def one_row(x):
    return np.sum(x) / len(x)


def one_case(x):
    return abs(x)


def any_root(x):
    return x**0.5


def rare(x):
    return min(x, 29.5)


def hurried(x):
    return x + 1


def tiny(x):
    return x * 1e-9, 0  # build itself refuses an answer of tiny floats alone


def endless(x):
    guess = 7.0
    while abs(guess * guess - x) > 1e-9:
        guess = (guess + x / guess) / 2
    return guess


# BEGIN SOLUTION
def _penalty(x, lambda_):
    return lambda_ * x**2
# END SOLUTION
"""

CHECKS = """\
import numpy as np
from hypothesis import strategies as st

from grader import exercise

halves = st.integers(1, 40).map(lambda n: n / 2)
sixty = st.sampled_from([n / 2 for n in range(1, 61)])
few = {"points": 1, "cases": 10}
exercise("lax", halves, rtol=0.5, **few)
exercise("allowed", halves, rtol=0.01, **few)  # verify: allow loose
exercise("strict", halves, rtol=1e-12, atol=0, **few)
exercise("no_penalty", st.tuples(halves, st.just(0.0)), **few)
exercise("one_row", halves.map(lambda x: np.array([x])), **few)
exercise("one_case", halves, points=1, cases=1)
exercise("any_root", halves, judge=lambda got, expected, x: got > 0, **few)
exercise("rare", sixty, **few)


def slowly(hurried, x):
    # It takes the same time on any machine, and only where it is measured, so that no limit stops it.
    import sys, time
    end = time.process_time() + (0.11 if "verify" in sys.argv else 0)
    while time.process_time() < end:
        pass
    return hurried(x)


exercise("hurried", st.just(2.5), seconds=1, call=slowly, **few)
exercise("tiny", halves, **few)
exercise("endless", halves, judge=lambda got, expected, x: abs(got * got - x) < 1e-4, **few)
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    files = {"solutions/hw/hw.py": REFERENCE, "assignments/hw/checks.py": CHECKS, "solutions/hw/seed": "weak"}
    return grader("verify", "hw", cwd=built(tmp_path_factory.mktemp("weak"), files), expect=1).stdout


@pytest.mark.parametrize(
    "words",
    [
        ("[loose] assignments/hw/checks.py, line 9: lax:", "hidden and public checks accept"),
        ("[mutant] solutions/hw/hw.py, line 5: lax:", "`3` changed to `4`", "hidden and public"),
        ("[float32]", "strict:"),
        ("[mutant]", "no_penalty:", "`x ** 2` changed to `x * 2`", "lambda_ is always 0"),
        ("[mutant]", "one_row:", "changed to `np.mean(x)`", "len(x) is always 1"),
        ("[few]", "one_case: cases=1"),
        ("[loose]", "any_root:", "Tighten the judge"),
        ("[mutant]", "rare:", "changed to `x`", "wrong on 1 of 60 fresh cases"),
        ("[time]", "hurried:", " 1 s allowed"),
        ("[few]", "hurried: every hidden case is public"),
        ("[marks]", "tiny: an answer that is always 0 gets 1 of 1"),
    ],
    ids=lambda words: words[1],
)
def test_a_weakened_check_is_named(report, words):
    assert any(all(word in line for word in words) for line in report.splitlines()), report


def test_another_start_and_a_loop_that_never_ends_are_no_findings(report):
    assert "endless:" not in report
    caught, as_right, surviving = map(int, report.partition("\nendless ")[2].split()[:3])
    assert caught > 10 and as_right > 2 and surviving == 0


def test_an_author_can_allow_a_finding(report):
    assert "allowed:" not in report
    assert report.endswith("1 allowed.\n")


SOLUTION = "def f(X, y, w):\n    m = len(y)\n    return np.sum((X @ w - y) ** 2) / (2 * m)  # halved\n"
OTHER = {
    "solutions/other/other.py": SOLUTION,
    "assignments/other/checks.py": "import grader.strategies\n"
    "grader.exercise('f', grader.strategies.number(), points=1)",
}


def test_another_assignments_solution_in_the_handout_is_a_finding(course):
    write_files(course, OTHER | {"assignments/hw/README.md": "Next week: `np.sum((X@w-y)**2)/(2*m)`"})
    report = grader("verify", "hw", cwd=course, expect=1).stdout
    assert (
        "[leak] assignments/hw/README.md holds solution text from solutions/other/other.py, line 3" in report
    )


def test_leaks_are_found_in_notebooks_and_zips_but_not_in_common_lines(tmp_path):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("old.py", SOLUTION)
    files = {
        "a.ipynb": json.dumps(
            {"cells": [{"source": ["# np.sum((X @ w - y) ** 2)\n", "# / (2 * m)"]}]}
        ).encode(),
        "b.zip": archive.getvalue(),
        "c.txt": SOLUTION.encode("utf-16"),
        "d.py": b"m = len(y)\nerrors = X @ w - y",
        "e.png": b"\x89PNG\xff\x00",
    }
    leaks = find_leaks(write_files(tmp_path, OTHER), files)
    assert [leak.split()[0] for leak in leaks] == ["a.ipynb", "b.zip/old.py", "c.txt"]
