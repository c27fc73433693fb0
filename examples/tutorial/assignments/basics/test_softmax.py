import numpy as np
import pytest


@pytest.mark.exercise("softmax", weight=0.25)
def test_large_scores(student):
    """It copes with scores of 1000."""
    probabilities = student.softmax(np.array([1000.0, 1000.0, 0.0]))
    assert np.allclose(probabilities, [0.5, 0.5, 0]), "What is exp(1000)?"
