"""A quick run of bench/certificates/validity.py."""

import pytest

from bench.certificates import validity as harness

DELTA = 0.3


@pytest.mark.parametrize("name", harness.WORLDS)
def test_bounds_fail_no_more_often_than_delta_allows(name):
    failures = harness.count_failures(harness.valid_trial, harness.WORLDS[name](), DELTA, 50)
    assert set(failures) == set(harness.VALID)
    assert max(failures.values()) < harness.allowed_failures(50, DELTA)


@pytest.mark.parametrize("name", ["coin flips", "the paper's feedback"])
def test_bounds_on_the_training_rows_are_caught(name):
    failures = harness.count_failures(harness.leaky_trial, harness.WORLDS[name](), DELTA, 50)
    assert min(failures[kind] for kind in harness.LEAKY) > harness.allowed_failures(50, DELTA)
