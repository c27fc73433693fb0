import pytest


@pytest.mark.exercise("parity")
def test_seven(student):
    """Seven is odd."""
    assert student.parity(7)[0] == "odd"
