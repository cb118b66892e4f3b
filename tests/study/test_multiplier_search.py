"""Selection of the overage multiplier from costs or fill rates on a grid."""

import numpy as np
import pytest

from invsim.study import multiplier_search as search


@pytest.mark.parametrize(
    ("best", "slope", "sample_size", "expected"),
    [
        (4, 0.1, 200, np.exp(0.5)),
        (1 / 4, 0.1, 200, np.exp(-0.5)),
        (4, 0.21, 10, np.exp(0.1)),
        (4, 1, 200, 4),
        (4, 0, 200, 1),
    ],
)
def test_multiplier_for_cost_is_shrunk_towards_one(best, slope, sample_size, expected):
    # With x = ln(multiplier), slope |x - ln(best)| + p x^2 is least at |x| = min(slope / 2p, |ln(best)|),
    # where p = 0.05 + 10 / sample_size. Candidates are 2.6% apart.
    costs = 100 * np.exp(slope * np.abs(np.log(search.MULTIPLIER_GRID / best)))
    assert search.select_multiplier_for_cost(costs, sample_size) == pytest.approx(expected, rel=0.014)


def test_multiplier_is_one_without_cost_or_observations():
    assert search.select_multiplier_for_cost(np.zeros(7), 0) == pytest.approx(1)


def test_grid_extends_beyond_end_with_least_cost():
    ascending, expected = np.arange(1.0, 8), np.array([16, 64, 256, 2_048, 16_384])
    np.testing.assert_array_equal(search.extend_search_grid(ascending[::-1]), expected)
    np.testing.assert_array_equal(search.extend_search_grid(ascending), 1 / expected)


@pytest.mark.parametrize("costs", [[5, 1, 2, 3, 4, 5, 6], [3] * 7, [1, 1, 1, 1, 2, 3, 4]])
def test_grid_is_not_extended_for_interior_minimum_or_tie_with_one(costs):
    assert search.extend_search_grid(np.array(costs, float)) is None


@pytest.mark.parametrize(
    ("least_cost", "sample_size", "expected"), [(81, 1_000, 64), (83, 1_000, 1), (52, 100, 64), (53, 100, 1)]
)
def test_extended_multiplier_must_save_more_than_margin(least_cost, sample_size, expected):
    # The threshold is 100 exp(-0.15 - 50 / sample_size): 81.9 for 1,000 observations, and 52.2 for 100.
    grid, grid_costs = np.array([16.0, 64, 256]), np.array([95.0, least_cost, 99])
    assert search.select_extended_multiplier(np.full(7, 100.0), grid, grid_costs, sample_size) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("fill_rates", "target", "expected"),
    [
        ([0.99, 0.96, 0.90], 0.96, 4),
        ([0.99, 0.96, 0.90], 0.975, 2),
        ([0.99, 0.96, 0.90], 0.999, 1),
        ([0.99, 0.96, 0.90], 0.5, 16),
        ([0.95, 0.95, 0.90], 0.99, 4),
        ([0.98, 0.85, 0.90], 0.94, 4),
        ([np.nan] * 3, 0.95, 16),
    ],
    ids=["on_grid", "interpolated", "unreachable", "always_met", "plateau", "not_monotonic", "no_demand"],
)
def test_multiplier_for_fill_rate_is_largest_that_reaches_target(fill_rates, target, expected):
    multipliers = np.array([1.0, 4, 16])
    assert search.select_multiplier_for_fill_rate(multipliers, np.array(fill_rates), target) == pytest.approx(expected)


@pytest.mark.parametrize(("fill_rate", "expected"), [(0.97, True), (0.951, True), (0.949, False)])
def test_target_tolerates_quarter_more_unfilled_demand(fill_rate, expected):
    assert search.is_target_met(0.96, fill_rate) is expected
