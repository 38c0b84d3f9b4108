from collections import Counter

import pytest

from tests.decode.fuzz import TARGETS, fuzz


@pytest.mark.parametrize("target", TARGETS)
def test_damaged_input(target):
    outcomes = sum((fuzz(target, seed) for seed in range(25)), Counter())
    assert 0 < outcomes["kept"] < outcomes.total()
