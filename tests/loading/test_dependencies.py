"""Wherever the whole file runs, the sliced file behaves the same."""

import contextlib
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.loading.loader import load
from grader.loading.statements import Source, read_statements
from grader.model.submission import Cell, Work

START = """import math, random, functools
a = b = c = 1
p = [1]
q = [2]
r = [3]
d = {}
class Box:
    size = 1
box = Box()
def f(x): return x
def g(x): return x + 1
def h(x): return x + 2
random.seed(0)
"""
# N and M stand for numbers, L and K for lists, F and G for functions.
STATEMENTS = [
    "{N} = {i}",
    "{N} = {M} + {i}",
    "{N} += {i}",
    "{N}, {M} = {M}, {i}",
    "{N} = {i}; {M} = {N} * 2",
    "{N} = len({L})",
    "{N} = {F}({i})",
    "{N} = {L}.pop()",
    "{N} = random.randint(0, 99)",
    "random.seed({i})",
    "random.shuffle({L})",
    "({N} := {i})",
    "[{N} := x for x in {L}]",
    "for {N} in range({i}):\n    {L}.append({N})",
    "while len({L}) < 3:\n    {L} += [{i}]",
    "if {N} > {i}:\n    {M} = 0\nelse:\n    {L}.reverse()",
    "try:\n    {N} = 1 // {M}\nexcept ZeroDivisionError:\n    {L} = [{i}]",
    "if __name__ == '__main__':\n    {N} = 99",
    "{L} = [{N}, {i}]",
    "{L} = {K}",
    "{L} = {K}[:]",
    "{L} = {K} + [{i}]",
    "{L} += [{i}]",
    "{L}[0] = {N}",
    "{L}.append({i})",
    "list.insert({L}, 0, {i})",
    "grow = {L}.append\ngrow({i})",
    "d['list'] = {L}",
    "d.get('list', []).append({i})",
    "d['n'] = {N}",
    "box.items = {L}",
    "getattr(box, 'items', []).append({i})",
    "Box.size = {i}",
    "setattr(box, 'size', {i})",
    "globals()['{N}'] = {i}",
    "exec('{N} = {M} + 1', globals())",
    "from math import floor as {F}",
    "from math import *",
    "def {F}(x):\n    return x + {N}",
    "def {F}(x):\n    return x + sum({L}) + {L}[0]",
    "def {F}(x, k={N}):\n    return x * k",
    "def {F}(x, seen=[]):\n    seen.append(x)\n    return len(seen)",
    "def {F}(x):\n    return x + box.size + d.get('n', 0)",
    "def {F}(x):\n    global {N}\n    {N} += 1\n    return x",
    "def {F}(x):\n    {L}.append(x)\n    return x",
    "def {F}(x):\n    {N} = 5\n    return {N} + x",
    "def {F}(x, inner={G}):\n    return inner(x) + 1",
    "def {F}(x):\n    return pow(x, 2) + eval('{N}')",
    "@functools.cache\ndef {F}(x):\n    return x + {N}",
    "def counter():\n    n = 0\n    def step(x):\n        nonlocal n\n        n += 1\n        return n\n"
    "    return step\n{F} = counter()",
    "def counted(inner):\n    calls = []\n    return lambda x: calls.append(x) or len(calls)\n"
    "@counted\ndef {F}(x):\n    return x",
    "def push(items):\n    items.append({i})\npush({L})",
    "def items():\n    return {L}\nitems().append({i})",
    "class Note:\n    {L}.append({i})",
    "{F} = {G}",
    "{F} = lambda x: x + {N}",
    "{F} = functools.partial({G})",
    "{F}({i})",
    "[{F}(x) for x in range(2)]",
]
statements = st.builds(
    str.format,
    st.sampled_from(STATEMENTS),
    i=st.integers(0, 9),
    **dict.fromkeys("NM", st.sampled_from("abc")),
    **dict.fromkeys("LK", st.sampled_from("pqr")),
    **dict.fromkeys("FG", st.sampled_from("fgh")),
)
RESULTS = ["f(x)", "a", "p[:]", "g(x), b", "h(x), q[:]", "box.size, d.get('n')"]


def behaviour(namespace):
    return repr([namespace["graded"](x) for x in (1, 2, 1)])


@pytest.fixture(autouse=True, scope="module")
def scratch_folder(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("scratch")):
        yield


@settings(max_examples=1000)
@given(st.lists(statements, min_size=4, max_size=14), st.sampled_from(RESULTS), st.booleans())
def test_slicing_does_not_change_behaviour(body, result, as_notebook):
    parts = [START, f"def graded(x):\n    return {result}", *body]
    state = random.getstate()
    try:
        whole = {"__name__": "whole"}
        try:
            exec("\n".join(parts), whole)
            expected = behaviour(whole)
        except IndexError:  # it emptied a list, so the whole file does not run
            return
        cells = [*map(Cell, range(1, 99), parts)] if as_notebook else [Cell(None, "\n".join(parts))]
        loaded = load(
            Work("hw", tuple(cells)), given="", wanted=["graded"], skip={}, announce=lambda *_: None
        )
        assert behaviour(loaded.namespace) == expected
    finally:
        random.setstate(state)


def test_an_estimate_misses_nothing_that_the_analysis_finds():
    names = {"i": 1, "N": "a", "M": "b", "L": "p", "K": "q", "F": "f", "G": "g"}
    text = "\n".join([START, *(statement.format(**names) for statement in STATEMENTS)])
    estimated = [one for one in read_statements(Source("hw", (Cell(None, text),), "graded")) if one.estimate]
    assert len(estimated) > 30
    for statement in estimated:
        estimate, usage = statement.estimate, statement.usage
        assert (estimate.binds, estimate.packages) == (usage.binds, usage.packages), statement.text
        assert estimate.reads >= usage.reads and estimate.mentions >= usage.mentions, statement.text
        assert not usage.sets and not usage.alters, statement.text
