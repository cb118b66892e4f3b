"""The sliding-window statistics behind the variance of a point forecast."""

from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pytest import approx

from invsim.forecasting.error_statistics import DemandStatistics, ErrorSums, Segments
from tests.forecasting.helpers import STOCKOUT, build_dataset


def compute_statistics(sales, level=0.0):
    """Return one item's demand statistics and error sums at every origin, for a forecast that is always `level`."""
    history, origins = build_dataset(sales).fetch_history(np.arange(1)), np.arange(len(sales) + 1)
    errors = ErrorSums.from_forecast(history, origins, Segments.from_year(52), np.full((len(sales), 1), float(level)))
    return DemandStatistics.from_history(history, origins, 52), errors


def test_statistics_of_a_short_history_match_hand_calculation():
    demand, errors = compute_statistics([0, 4, 4, STOCKOUT, 0, 0], level=3)
    assert (demand.mean_demand[-1], demand.sale_frequency[-1], demand.sale_size[-1]) == approx((2, 0.5, 4))
    assert (demand.missed_sales[-1], demand.silent_years[-1]) == approx((2 / 3 + 2 / 4, 2 / 52))
    assert (errors.squared_error[-1], errors.volume[-1]) == approx((1 + 9 + 9, 3.5 + 1.5 + 1.5))


@pytest.mark.parametrize("period", [5, 33, 34, 60])
def test_spike_of_any_size_is_forgotten_within_two_years(period):
    sales = np.random.default_rng(0).poisson(20, period + 105).astype(float)
    spiked = np.where(np.arange(len(sales)) == period, 1e9, sales)
    (expected_demand, expected), (demand, errors) = compute_statistics(sales, 20), compute_statistics(spiked, 20)
    assert errors.squared_error[-1] == expected.squared_error[-1]
    assert demand.mean_demand[-1] == expected_demand.mean_demand[-1]


def test_slow_item_remembers_its_sales_for_longer():
    demand, _ = compute_statistics(np.where(np.arange(200) % 40 == 0, 5, 0))
    assert demand.sale_count[-1] == 5


def test_single_outlier_is_reduced_and_recurring_large_sales_are_not():
    once, recurring = np.tile([[19.0, 21.0]], (2, 30))
    once[30] = recurring[[20, 30, 40, 50]] = 1000
    _, errors = compute_statistics(once, 20)
    assert errors.outlier_factor[-1] * errors.squared_error[-1] < 300
    assert compute_statistics(recurring, 20)[1].outlier_factor[-1] > 0.8


def test_smoothed_errors_measure_autocorrelation():
    noise = np.random.default_rng(0).normal(0, 5, 100)
    ratios = [
        (errors.smoothed_squared_error / errors.squared_error.clip(1e-9))[-1, 0]
        for _, errors in (compute_statistics(100 + noise, 100), compute_statistics(np.full(100, 105), 100))
    ]
    # A constant error of 1 is smoothed to 1 / 0.3, and the square is scaled by 1 - 0.7 ** 2.
    assert ratios == approx([1, 0.51 / 0.09], rel=0.3)


def test_later_demand_does_not_change_earlier_statistics():
    sales = np.random.default_rng(0).negative_binomial(0.3, 0.05, 150)
    for full, truncated in zip(compute_statistics(sales, 5), compute_statistics(sales[:80], 5), strict=True):
        assert_array_equal(np.array(astuple(full))[:, :81], astuple(truncated))
