"""`verify` finds nothing wrong with the assignments that are shipped."""

import re

import pytest
from support.commands import grader


@pytest.mark.parametrize("name", ["regularization", "solvers", "overfitting", "networks"])
def test_no_finding_and_no_surviving_mutant(name):
    report = grader("verify", name, expect=None).stdout
    assert re.search(rf"(?mi)^{name} v\S+ (no|\d+) findings?", report), report
    # Whether the reference is too slow for its time limit depends on the machine.
    assert set(re.findall(r"(?m)^\[(\w+)\]", report)) <= {"time"}, report
