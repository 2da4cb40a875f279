import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as reference

from vhsite.analysis import inference, ranking
from vhsite.analysis.inference import STUDENT, estimate

SCORE = st.integers(0, 50).map(lambda tenths: tenths / 10)


@given(st.lists(st.tuples(SCORE, SCORE), min_size=6, max_size=30))
def test_an_interval_holds_zero_exactly_when_its_test_does_not_pass(cases):
    test = STUDENT.test(*np.array(cases).T, 5)
    low, high = test.limits
    assert (low <= 0 <= high) == (test.p_value >= 0.05)


def test_a_mean_has_the_usual_interval_cut_to_the_scale():
    values = np.array([5, 5, 5, 5, 4.9, 3, np.nan])
    low, high = reference.t.interval(0.95, 5, values[:6].mean(), reference.sem(values[:6]))
    found = estimate(values, 5, 6, 7)
    assert high > 5 and (found.low, found.high) == (pytest.approx(low), 5)
    assert found.standard_error == pytest.approx(reference.sem(values[:6]))


def test_cases_with_no_spread_say_so():
    assert estimate(np.full(7, 0.1 + 0.2), 1, 7, 7).text() == "0.30 (every case alike)"


@pytest.mark.parametrize("size", [0.2, 0.5, 1.0])
def test_the_cases_said_to_be_needed_find_the_difference_four_times_in_five(size):
    seen = reference.zscore(np.arange(10.0), ddof=1) + size
    needed = inference.t_cases_needed(seen, 0.01)
    samples = np.random.default_rng(0).normal(size, 1, (4000, needed))
    assert (reference.ttest_1samp(samples, 0, axis=1).pvalue < 0.01).mean() == pytest.approx(0.8, abs=0.04)


@given(st.lists(st.lists(SCORE, min_size=4, max_size=4), min_size=1, max_size=8))
def test_with_no_gap_ranks_are_those_of_the_means(rows):
    means = np.array(rows)
    assert ranking.ranks(means) == reference.rankdata(-means.mean(axis=0).round(8), method="min").tolist()


def test_conditions_that_beat_each_other_in_a_ring_share_a_rank():
    ring = np.array([[2, 1, np.nan], [np.nan, 2, 1], [1, np.nan, 2]])
    assert ranking.ranks(ring) == [1, 1, 1]


@pytest.mark.parametrize("name", ["t", "cautious"])
def test_an_interval_reaches_below_zero_on_a_scale_that_does(name):
    found = inference.estimate(np.linspace(-0.9, -0.1, 12), 1, 12, 12, inference.METHODS[name], minimum=-1)
    assert -1 <= found.low < found.mean == pytest.approx(-0.5) and found.mean < found.high < 0
