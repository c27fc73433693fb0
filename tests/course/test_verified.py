import pytest
from support.commands import grader


@pytest.mark.parametrize("name", ["solvers", "overfitting", "networks"])
def test_no_finding_and_no_surviving_mutant(name):
    assert "no findings" in grader("verify", name).stdout.lower()
