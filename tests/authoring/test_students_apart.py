"""An author's tests and figures are collected once, yet no student's run reaches the next."""

import pytest
from support.commands import grade, grader, write_files

REFERENCE = "def shift(x):\n    return x - 1\n"
CHECKS = """
import numpy as np
from grader import exercise
from grader.strategies import dense

exercise("shift", dense(2), points=6, judge=lambda got, expected, x: np.allclose(got, expected))
"""
TESTS = """
from pathlib import Path
import numpy as np
import pytest
from hypothesis import example, given
from grader.strategies import dense

pytestmark = pytest.mark.exercise("shift")
GENERATOR = np.random.default_rng(0)
TABLE = np.zeros((2, 2))

@pytest.mark.parametrize("x", [np.array([3.0, 4.0])])
def test_parameter(student, x):
    assert list(student.shift(x)) == [2, 3]

@given(x=dense(2, 1, 3))
@example(x=np.ones(2))
def test_example(student, x):
    assert x.min() >= 1
    student.shift(x)

def test_generator_and_view(student):
    assert GENERATOR.random() == np.random.default_rng(0).random()
    assert list(student.shift(TABLE[:, 0])) == [-1, -1]

@pytest.fixture
def first(student):
    return student.shift(np.array([9.0]))[0]

def test_fixture(first):
    assert first == 8

def test_hidden_data(student):
    assert student.shift(np.array([float(Path(__file__).with_name("x.txt").read_text())]))[0] > 0
"""
PLOTS = """
import numpy as np
from grader import plot

POINTS = np.ones(2)

@plot("Shifted", lambda student: {"x": student.shift(POINTS)}, needs=["shift"])
def draw(figure, x):
    assert not x.any()
"""
CLASS = {
    "a_in_place.py": "def shift(x):\n    x -= 1\n    return x\n",
    "b_nothing.py": "def shift(x):\n    pass\n",
    "c_right.py": REFERENCE,
    "d_deque.py": "from collections import deque\ndef shift(x):\n    return deque(x - 1)\n",
    "e_small.py": "def shift(x):\n    return x - 1 if x.max() < 50 else -x\n",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    files = {"assignments/hw/checks.py": CHECKS, "assignments/hw/plots.py": PLOTS, "solutions/hw/x.txt": "5"}
    files |= {"solutions/hw/hw.py": REFERENCE, "solutions/hw/test_hidden.py": TESTS}
    course = write_files(tmp_path_factory.mktemp("course"), files)
    grader("build", "hw", cwd=course)
    return course


def test_each_gets_their_own_score_and_hidden_data_counts_as_a_change(built):
    results = grade(built, CLASS, "--jobs", 1, name="hw", course=built)
    assert [results[name.removesuffix(".py")]["score"] for name in CLASS] == [5, 0, 6, 6, 6]
    assert results["c_right"]["plots"][0]["image"]
    write_files(built, {"solutions/hw/x.txt": "99"})
    assert grade(built, CLASS, name="hw", course=built)["e_small"]["score"] == 5
