"""`grade` flags errors that another version of Python or NumPy would not raise, and no ordinary slip."""

import sys

import numpy as np
import pytest
from support.commands import grade, reference_of

NUMPY = tuple(map(int, np.__version__.split(".")[:2]))

# Lines for the start of a right function, and whether they work with the versions that run this test.
NEEDS_ANOTHER_VERSION = {
    "same quotes": ('d = {"m": 1}; print(f"{d["m"]:.2f}")', sys.version_info >= (3, 12)),
    "backslash": ("text = (\n    f\"{'\\n'.join('ab')}\"\n)", sys.version_info >= (3, 12)),
    "generic": ("def same[T](x: T) -> T:\n    return x", sys.version_info >= (3, 12)),
    "except": ("try:\n    pass\nexcept ValueError, TypeError:\n    pass", sys.version_info >= (3, 14)),
    "batched": ("from itertools import batched", sys.version_info >= (3, 12)),
    "float of a matrix": ("float(w[None, :] @ w[:, None])", NUMPY < (2, 4)),
    "exp of one entry": ("import math; math.exp(-w[:1] ** 2)", NUMPY < (2, 4)),
    "one entry stored": ("np.zeros(2)[0] += w[:1]", NUMPY < (2, 4)),
    "trapz": ("np.trapz(y)", NUMPY < (2, 4)),
    "NaN": ("np.NaN", NUMPY < (2, 0)),
    "keyword": ("np.reshape(y, newshape=-1)", NUMPY < (2, 4)),
}
SLIPS = {
    "bracket": 'print(f"{b}"',
    "brace": 'print(f"{b")',
    "quotes": 'print(f"a "b" {b}")',
    "misspelt": "np.summ(y)",
    "wrong keyword": "np.sum(y, axes=0)",
    "float of a vector": "float(y)",
    "exp of a vector": "import math; math.exp(-y)",
    "vector stored": "np.zeros(2)[0] = y",
    "list stored": "np.zeros(2)[0] = [1, 2]",
}


def answer(lines):
    body = "".join(f"    {line}\n" for line in [*lines.split("\n"), "return right(X, y, w, b, lambda_)"])
    signature = "def compute_cost_linear_reg(X, y, w, b, lambda_=1):"
    return f"{reference_of('regularization')}\nright = compute_cost_linear_reg\n{signature}\n{body}"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    lines = SLIPS | {name: line for name, (line, _) in NEEDS_ANOTHER_VERSION.items()}
    files = {f"{name}.py": answer(line) for name, line in lines.items()}
    files["harmless.py"] = answer("pass") + 'print(f"{ {"m": 1}["m"] }")\n'
    files["in a helper.py"] = answer("show(b)") + 'def show(b):\n    return f"{ {"b": b}["b"] }"\n'
    return grade(tmp_path_factory.mktemp("versions"), files)


def outcome(result):
    return result["score"] == 100, [flag["kind"] for flag in result["flags"]]


@pytest.mark.parametrize("name", NEEDS_ANOTHER_VERSION)
def test_what_another_version_would_run_is_flagged(results, name):
    works = NEEDS_ANOTHER_VERSION[name][1]
    assert outcome(results[name]) == (works, [] if works else ["other_version"])


def test_a_helper_counts_but_a_line_that_cost_nothing_does_not(results):
    works = sys.version_info >= (3, 12)
    assert outcome(results["in a helper"]) == (works, [] if works else ["other_version"])
    assert outcome(results["harmless"]) == (True, [])


@pytest.mark.parametrize("name", SLIPS)
def test_an_ordinary_slip_is_not_flagged(results, name):
    assert outcome(results[name]) == (False, [])
