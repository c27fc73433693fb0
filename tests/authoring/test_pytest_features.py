"""What an author knows from pytest works alike under `pytest`, `check` and `grade`."""

import json
import shutil
import sys

import pytest
from small_course import edited
from support.commands import built, exercises_of, grade, grader, run, write_files

REFERENCE = """
class Stack:
    def __init__(self):
        self.items = []

    def push(self, item):
        self.items.append(item)

    def pop(self):
        tries, size = 0, len(self.items)
        while size == 0:  # it looks endless, but a test expects its exception
            tries += 1
            if tries > 1000:
                raise IndexError
        return self.items.pop()


def half(x):
    return x / 2
"""
CHECKS = """
from grader import exercise
from grader.strategies import number

exercise("Stack", points=10, weight=0)
exercise("half", number(), points=6, cases=10)
"""
CONFTEST = """
import pytest


@pytest.fixture
def stack(student):
    return student.Stack()


@pytest.fixture(params=[1, 7])
def item(request):
    return request.param
"""
PUBLIC = """
import pytest
from helpers import PAIR

pytestmark = pytest.mark.exercise("Stack")


def test_one(stack, item):
    stack.push(item)
    assert stack.pop() == item


class TestOrder:
    calls = []

    def test_last_in_first_out(self, stack):
        assert not self.calls and not hasattr(self, "seen")
        self.calls.append(1)
        self.seen = True
        for item in PAIR:
            stack.push(item)
        assert stack.pop() == PAIR[1]

    def test_empty(self, stack, tmp_path, caplog, recwarn):
        with pytest.raises(IndexError):
            stack.pop()


def test_types(stack):
    stack.push(True)
    assert stack.pop() is True


@pytest.mark.skip(reason="not yet")
def test_skipped(stack):
    assert False


@pytest.mark.xfail
def test_known_to_fail(stack):
    assert False
"""
HIDDEN = """
import unittest

import pytest


@pytest.mark.exercise("half")
class Halves(unittest.TestCase):
    @pytest.fixture(autouse=True)
    def use(self, student, large):
        self.half, self.large = student.half, large

    def setUp(self):
        self.small = [10, 20]

    def test_large(self):
        self.assertEqual(self.half(self.large), self.large / 2)

    def test_each(self):
        for x in self.small:
            with self.subTest(x=x):
                self.assertEqual(self.half(x), x / 2)
"""
FILES = {
    "solutions/hw/hw.py": REFERENCE,
    "solutions/hw/test_hidden.py": HIDDEN,
    "solutions/hw/conftest.py": "import pytest\n\n@pytest.fixture\ndef large():\n    return 1000\n",
    "assignments/hw/checks.py": CHECKS,
    "assignments/hw/conftest.py": CONFTEST,
    "assignments/hw/helpers.py": "PAIR = ['a', 'b']\n",
    "assignments/hw/stack_test.py": PUBLIC,
}
QUEUE = edited(REFERENCE, {"items.pop()": "items.pop(0)"})
CLASS = {
    "a_queue.py": QUEUE,
    "b_not_large.py": edited(REFERENCE, {"x / 2": "min(x, 100) / 2"}),
    "c_not_ten.py": edited(REFERENCE, {"x / 2": "x / 2 + (x == 10)"}),
    "d_right.py": REFERENCE,
    "e_stub.py": "class Stack:\n    def __init__(self):\n        raise NotImplementedError\n",
}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return built(tmp_path_factory.mktemp("features"), FILES)


def test_grade(course):
    results = grade(course, CLASS, name="hw", course=course)
    assert [results[name.removesuffix(".py")]["score"] for name in CLASS] == [14, 14, 14, 16, 0]
    assert exercises_of(results["e_stub"])["Stack"]["status"] == "missing"


def test_check_and_pytest_in_the_released_folder(course, tmp_path):
    grader("release", "hw", "--out", tmp_path / "hw", cwd=course)
    folder = write_files(tmp_path / "hw", {"hw.py": QUEUE})
    assert json.loads(grader("check", "--json", cwd=folder, expect=1).stdout)["score"] == 14
    report = run(sys.executable, "-m", "pytest", cwd=folder, expect=1).stdout
    assert "Score: 14/16" in report and "1 failed, 5 passed, 1 skipped, 1 xfailed" in report


def test_verify_tries_the_reference_in_the_sandbox(course, tmp_path):
    copy = shutil.copytree(course, tmp_path / "course")
    secret = write_files(tmp_path, {"two.txt": "2"}) / "two.txt"
    grader(
        "build",
        "hw",
        cwd=write_files(
            copy,
            {"solutions/hw/hw.py": edited(REFERENCE, {"x / 2": f"x / int(open({str(secret)!r}).read())"})},
        ),
    )
    assert (
        "In the sandbox, half: the reference gets 0 of 6" in grader("verify", "hw", cwd=copy, expect=1).stdout
    )


def test_another_project_keeps_its_own_options_and_fixtures(tmp_path):
    conftest = "def pytest_addoption(parser):\n    parser.addoption('--fuzz', type=int)\n"
    test = (
        "def test_own(pytestconfig):\n    assert pytestconfig.getoption('fuzz') == 3\n\ndef "
        "test_no_fixture(student):\n    pass\n"
    )
    write_files(tmp_path, {"conftest.py": conftest, "test_own.py": test})
    report = run(sys.executable, "-m", "pytest", "--fuzz=3", cwd=tmp_path, expect=1).stdout
    assert "1 passed, 1 error" in report and "fixture 'student' not found" in report
