"""Telling a leak from a pool."""

import pytest

from jan_conformance.protocol.wear import rise


@pytest.mark.parametrize(
    "samples",
    [
        [900] * 12,
        [4, 8, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16],
        [4, 4, 4, 4, 4, 4, 4, 4, 4, 40, 40, 40],
        [4, 9, 4, 20, 4, 30, 4, 40, 50, 60, 4, 70],
        [4, 4, 4, 4, 4, 4, 30, 30, 30, 9, 9, 9],
    ],
    ids=["large", "warms-up", "grows-once", "peaks", "shrinks-again"],
)
def test_a_size_that_levels_off_has_no_rise(samples):
    assert rise(samples) <= 0


def test_a_leak_shows_through_noise_and_in_few_samples():
    assert rise([10 + number + (number % 3 == 1) * 20 for number in range(12)]) == 3
    assert rise([10, 11, 12, 13]) == 1
