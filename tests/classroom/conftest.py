import pytest
from support.stand_in import Staff


@pytest.fixture
def staff(tmp_path):
    return Staff(tmp_path)
