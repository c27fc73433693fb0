import pytest


@pytest.mark.exercise("Shift")
def test_twice(student, reference):
    """A shift can be used twice."""
    shift = student.Shift(3)
    assert shift.apply(shift.apply(1)) == reference.Shift(6).apply(1)
