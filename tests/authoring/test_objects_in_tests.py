"""A test uses a student's objects, exceptions and console as it would in one process."""

import pytest
from small_course import edited
from support.commands import built, exercises_of, grade

REFERENCE = """
class Bag:
    def __init__(self, *items):
        self.items = list(items)

    def add(self, item):
        self.items.append(item)
        return self

    def __len__(self):
        return len(self.items)

    def __contains__(self, item):
        return item in self.items

    def __eq__(self, other):
        return self.items == other.items

    def __rmul__(self, times):
        return Bag(*self.items * times)

    def __repr__(self):
        return f"Bag{tuple(self.items)}"


class BankError(Exception):
    pass


class Overdrawn(BankError, ValueError):
    pass


def pay(amount):
    if amount > 5:
        raise Overdrawn("too much")
    return 5 - amount


def formula(n):
    return f"{n} * x"


def shift(lines):
    lines["first"][0] += 1


def greet():
    print("Hello")
    print("Welcome,", input("Name? "))
"""
CHECKS = """
from grader import exercise
from hypothesis import strategies as st

for name in ("Bag", "pay", "shift", "greet"):
    exercise(name, points=1, weight=0)
numbers = st.tuples(st.integers(1, 9))
exercise("formula", numbers, points=1, judge=lambda got, _, n: eval(got, {"x": 2}) == 2 * n)
"""
TESTS = r"""
import io

import numpy as np
import pytest


class Coin:
    def __repr__(self):
        return "coin"


@pytest.mark.exercise("Bag")
def test_bag(student):
    bag = student.Bag()
    assert isinstance(bag, student.Bag) and not bag
    assert bag.add(1) is bag and 1 in bag and 2 not in bag
    assert 2 * bag == student.Bag(1, 1) and repr(2 * bag) == "Bag(1, 1)"
    coin = Coin()
    assert bag.add(coin).items[1] is coin and repr(bag) == "Bag(1, coin)"


@pytest.mark.exercise("pay")
def test_pay(student):
    left = student.pay(2)
    assert left == 3 or abs(left - 3) < 1e-9
    with pytest.raises(student.Overdrawn, match="^too much$") as caught:
        student.pay(6)
    assert isinstance(caught.value, ValueError)
    with pytest.raises(student.BankError):
        student.pay(7)


@pytest.mark.exercise("shift")
@pytest.mark.parametrize("line", [np.poly1d([2, 0])] * 2)
def test_shift(student, line):
    student.shift({"first": line})
    assert line(1) == 3


@pytest.mark.exercise("greet")
def test_greet(student, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("Ada\n"))
    student.greet()
    assert capsys.readouterr().out == "Hello\nName? Welcome, Ada\n"
    monkeypatch.setattr("builtins.input", lambda prompt: "Ben")
    student.greet()
    assert capsys.readouterr().out.endswith("Ben\n")
"""
ANYTHING = "class Anything:\n    __eq__ = lambda *_: True\n    __sub__ = lambda *_: 0\n"
ANSWERS = {
    "right": (REFERENCE, []),
    "a_list": (edited(REFERENCE, {"class Bag:": "class Bag(list):"}), []),
    "slips": (
        edited(REFERENCE, {"return item in": "return item not in", "raise Overdrawn": "raise ValueError"}),
        ["Bag", "pay"],
    ),
    "runs_code": (edited(REFERENCE, {'{n} * x"': "__import__('math').prod([{n}, x])\""}), ["formula"]),
    "on_a_copy": (edited(REFERENCE, {'["first"][0] +=': '["first"] +='}), ["shift"]),
    "silent": (edited(REFERENCE, {'print("Hello")': "pass"}), ["greet"]),
    "equal_to_all": (ANYTHING + edited(REFERENCE, {"5 - amount": "Anything()"}), ["pay"]),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    files = {"solutions/hw/hw.py": REFERENCE, "assignments/hw/checks.py": CHECKS}
    course = built(tmp_path_factory.mktemp("objects"), files | {"assignments/hw/test_hw.py": TESTS})
    answers = {f"{name}.py": code for name, (code, _) in ANSWERS.items()}
    return grade(course, answers, name="hw", course=course)


@pytest.mark.parametrize("student", ANSWERS)
def test_verdicts(results, student):
    failed = [name for name, one in exercises_of(results[student]).items() if not one["score"]]
    assert failed == ANSWERS[student][1]
    assert [flag["kind"] for flag in results[student]["flags"]] == ["not_run"] * (student == "runs_code")
