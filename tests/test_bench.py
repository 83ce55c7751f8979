import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from da_tracker import TrackerError
from da_tracker.evaluation.intervals import mean_interval, paired_interval

quick = settings(max_examples=25, deadline=None, derandomize=True)


def test_the_interval_of_a_large_sample_is_the_normal_one():
    values = np.random.default_rng(0).normal(0.6, 0.2, 400)
    interval, reach = mean_interval(values), 1.96 * values.std() / 20
    assert (interval.low, interval.high) == pytest.approx((values.mean() - reach, values.mean() + reach), abs=1e-3)


def test_pairing_shows_a_small_gain_that_the_spread_of_sequences_hides():
    random = np.random.default_rng(1)
    before = random.uniform(0.1, 0.9, 60)
    after = before + random.normal(0.01, 0.01, 60)
    assert paired_interval(after, before).excludes_zero
    assert not paired_interval(random.permutation(after), before).excludes_zero


@quick
@given(st.lists(st.floats(0, 1), min_size=2, max_size=20))
def test_an_interval_holds_its_mean_in_any_order(values):
    interval, reverse = mean_interval(values), mean_interval(values[::-1])
    assert interval.low - 1e-9 <= interval.mean <= interval.high + 1e-9
    assert (reverse.low, reverse.high) == (interval.low, interval.high)
    assert not paired_interval(values, values).excludes_zero


def test_one_sequence_proves_nothing():
    interval = paired_interval([0.9], [0.1])
    assert interval.mean == pytest.approx(0.8) and np.isnan(interval.low) and not interval.excludes_zero


@pytest.mark.parametrize(("values", "baseline"), [([], []), ([0.1, np.nan], [0.1, 0.2]), ([0.1, 0.2], [0.1])])
def test_values_that_cannot_be_paired_are_refused(values, baseline):
    with pytest.raises(TrackerError):
        paired_interval(values, baseline)
