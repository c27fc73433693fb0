"""A course that builds in a moment, and ways to change one."""

REFERENCE = '''\
def double(x):
    """Return twice x."""
    return 2 * x


def cube(x):
    return x**3
'''

CHECKS = """\
from hypothesis import strategies as st

from grader import Gradient, assignment, exercise

halves = st.integers(1, 60).map(lambda n: n / 2)
exercise("double", halves, points=4, cases=10)
exercise("cube", halves, points=6, cases=10)
"""

REFERENCE_PATH, CHECKS_PATH = "solutions/hw/hw.py", "assignments/hw/checks.py"
FILES = {REFERENCE_PATH: REFERENCE, CHECKS_PATH: CHECKS, "solutions/hw/seed": "small"}


def edited(text, changes):
    for old, new in changes.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


def edit(path, changes):
    path.write_text(edited(path.read_text("utf-8"), changes), "utf-8")
