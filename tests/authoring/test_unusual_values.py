"""Huge integers, complex numbers, lists of any length, and errors inside `call`."""

import pytest
from support.commands import exercises_of, grade, grader, write_files

REFERENCE = """
import math
import numpy as np

def factorial(n):
    return math.factorial(n)

def variance(xs):
    return float(np.var(xs, ddof=1))

def dft(x):
    return np.fft.fft(x)

def largest(x):
    return int(np.argmax(x))

def ends(n):
    return (-n, n) if n else None

class Mean:
    def fit(self, x):
        self.mean = x.mean()
        return self
"""
CHECKS = """
from hypothesis import strategies as st
from grader import exercise
from grader.strategies import dense

exercise("factorial", st.integers(25, 150), points=1)
exercise("variance", st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=10), points=1)
exercise("dft", dense(4), points=1)
exercise("largest", dense(4), points=1)
exercise("Mean", dense(4), points=1, call=lambda Mean, x: Mean().fit(x).mean)
"""
PLOTS = """
import numpy as np
from grader import plot

@plot("Spectrum", lambda student: {"F": student.dft(np.arange(4.0))}, needs=["dft"])
def draw(figure, F):
    assert F[1] == -2 + 2j
"""
SLIPS = {
    "factorial(n)\n": "factorial(n) + 1\n",
    ", ddof=1": "",
    "fft(x)": "fft(x).real",
    "argmax": "argmin",
    "return self": "pass",
}


def course_with(folder, checks):
    files = {"assignments/hw/checks.py": checks, "assignments/hw/plots.py": PLOTS}
    return write_files(folder, files | {"solutions/hw/hw.py": REFERENCE})


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    course = course_with(tmp_path_factory.mktemp("course"), CHECKS)
    assert "does not mention factorial" in grader("build", "hw", cwd=course).stdout
    wrong = REFERENCE
    for right, slip in SLIPS.items():
        wrong = wrong.replace(right, slip)
    return grade(
        course, {"right.py": REFERENCE, "wrong.py": wrong}, "--no-pinpoint", name="hw", course=course
    )


def test_scores(results):
    assert (results["right"]["score"], results["wrong"]["score"]) == (5, 0)
    assert results["right"]["plots"][0]["image"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("variance", "answer: (len(xs) - 1)/len(xs) times what it should be"),
        ("dft", "answer: has lost its imaginary part"),
    ],
)
def test_only_what_holds_on_every_case_is_claimed(results, name, cause):
    assert [finding["mistake"] for finding in exercises_of(results["wrong"])[name]["diagnosis"]] == [cause]


def test_examples_keep_their_kind_of_number(results):
    examples = {name: one["counterexample"] for name, one in exercises_of(results["wrong"]).items()}
    assert examples["factorial"]["expected"] == "15511210043330985984000000"
    assert type(examples["largest"]["got"]) is int


def test_an_error_inside_call_is_explained(results):
    assert "return self" in exercises_of(results["wrong"])["Mean"]["diagnosis"][0]["message"]


def test_build_refuses_answers_that_zero_would_pass_for(tmp_path):
    checks = CHECKS.partition("exercise(")[0] + "exercise('variance', st.just([0, 1e-5]), points=1)"
    assert "lower atol=" in grader("build", "hw", cwd=course_with(tmp_path, checks), expect=2).stderr


def test_a_pair_may_be_none_on_a_rare_input(tmp_path):
    rare = "exercise('ends', st.integers(1, 5), points=1, cover=[st.just(0)])"
    course = course_with(tmp_path, CHECKS.partition("exercise(")[0] + rare)
    (course / "assignments/hw/plots.py").unlink()
    grader("build", "hw", cwd=course)
    answers = {"right.py": REFERENCE, "wrong.py": REFERENCE.replace(" if n else None", "")}
    results = grade(course, answers, name="hw", course=course)
    assert (results["right"]["score"], results["wrong"]["score"]) == (1, 0)


def test_export_says_that_practice_has_no_scores(tmp_path):
    course = course_with(
        tmp_path, CHECKS.partition("exercise(")[0] + "exercise('ends', st.just(1), points=0)"
    )
    (course / "assignments/hw/plots.py").unlink()
    gradebook = "Student,ID,SIS User ID,SIS Login ID,Section,hw (1)\nPoints Possible,,,,,0\nAda,1,,ada,A,\n"
    grader("build", "hw", cwd=write_files(course, {"ada.py": REFERENCE, "book.csv": gradebook}))
    grader("grade", "hw", "ada.py", "--out", "out", cwd=course)
    assert "0 points" in grader("export", "out", "book.csv", "--out", "new.csv", cwd=course, expect=2).stderr


def test_build_names_the_case_on_which_the_reference_raises(tmp_path):
    checks = CHECKS.partition("exercise(")[0] + "exercise('factorial', st.just(-1), points=1)"
    assert "factorial(-1,)" in grader("build", "hw", cwd=course_with(tmp_path, checks), expect=2).stderr
