import math
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from invsim import InputError, metrics

NAN = math.nan
MIXED_SCALE_ACTUALS = [1000, 1200, 800, 10, 12, 8]
POINT_METRIC_CASES = [
    ([100, 120, 0, 80, 60], [90, 135, 5, 70, 75], {"mae": 11, "rmse": 11.619, "wape": 0.153, "bias": 3, "mape": NAN}),
    ([100, 120, 0, 80, 60], [90, 135, 5, 70, 75], {"medae": 10, "mse": 135, "cfe": 15, "bias_share": 15 / 360}),
    ([100, 120, 0, 80, 60], [90, 135, 5, 70, 75], {"tracking_signal": 15 / 11, "mape_nonzero": 0.15}),
    ([50, 60, 40, 50], [40, 60, 40, 60], {"mae": 5, "rmse": 7.071}),
    ([50, 60, 40, 50], [45, 55, 45, 55], {"mae": 5, "rmse": 5}),
    (MIXED_SCALE_ACTUALS, [900, 1100, 900, 8, 10, 10], {"mae": 51, "rmse": 70.725, "mape": 0.15417, "wape": 0.10099}),
    (MIXED_SCALE_ACTUALS, [850, 1050, 650, 9, 11, 9], {"mae": 75.5, "rmse": 106.068, "mape": 0.12847, "wape": 0.14950}),
    ([100, 0.5, 0, 2], [90, 1, 1, 1.5], {"mae": 3, "rmse": 5.037, "smape": 0.76441, "wape": 0.11707, "mape": NAN}),
    ([0, 0, 10, 20], [0, 2, 12, 15], {"smape": 0.616883, "maape": 0.503293, "rmsle": 0.572015}),
    ([100] * 4, [80, 120, 80, 120], {"mae": 20, "total_error": 0}),
    ([100] * 4, [110] * 4, {"mae": 10, "total_error": 40}),
    ([[5, 5], [5, 5]], [[6, 6], [1, 5]], {"total_error": 3}),
    ([0, 0, 0, 10], [9, 9, 9, 8], {"mape": NAN, "wape": 2.9}),
    ([0, 2, 3], [0, 2, 3], {"smape": 0, "maape": 0, "tracking_signal": NAN}),
    ([0, 0], [1, 0], {"wape": NAN, "bias_share": NAN, "mape_nonzero": NAN}),
    ([1, 2], [-0.5, 2], {"rmsle": NAN}),
]
POINT_METRIC_NAMES = sorted({name for *_, values in POINT_METRIC_CASES for name in values})
actual_forecast_pairs = st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), min_size=1, max_size=20).map(
    np.transpose
)


@pytest.mark.parametrize(("actual", "forecast", "expected"), POINT_METRIC_CASES)
def test_point_metrics_match_reference_values(actual, forecast, expected):
    results = {name: getattr(metrics, name)(actual, forecast) for name in expected}
    assert results == pytest.approx(expected, abs=5e-4, nan_ok=True)
    assert all(type(value) is float for value in results.values())


def test_scale_starts_at_first_sale():
    arguments = [0, 0, 10, 20], [0, 2, 12, 15], [0, 0, 0, 0, 10, 14, 8, 12]
    assert metrics.mase(*arguments) == pytest.approx(0.482143, abs=1e-6)
    assert metrics.rmsse(*arguments) == pytest.approx(math.sqrt((33 / 4) / (68 / 3)))


@pytest.mark.parametrize(("season_length", "expected"), [(1, 6 / (25 / 3)), (2, 6 / 2), (52, 6 / (25 / 3))])
def test_scale_is_seasonal_if_history_exceeds_season_length(season_length, expected):
    assert metrics.mase([0], [6], [1, 9, 2, 12], season_length) == pytest.approx(expected)


@pytest.mark.parametrize("history", [[5, 5, 5], [0, 0, 0], [0, 0, 4], []])
def test_mase_is_nan_for_constant_or_short_history(history):
    assert math.isnan(metrics.mase([5], [7], history))


def test_distribution_metrics_match_reference_values():
    assert metrics.crps(3, [0, 1, 4, 7]) == metrics.crps([3], [[7, 1, 4, 0]]) == 1
    assert metrics.scaled_crps(3, [0, 1, 4, 7], history=[1, 5]) == 0.25
    assert metrics.winkler([12], [2], [8], 0.2) == 46
    assert metrics.coverage([2, 8, 9, 1], 2, 8) == 0.5
    assert metrics.width([2, 0], [8, 2]) == 4
    assert metrics.pinball([10, 10], [6, 12], 0.9) == pytest.approx((3.6 + 0.2) / 2)
    assert metrics.wql([10], [[6, 12]], [0.1, 0.9]) == pytest.approx((0.4 + 0.2) / 10)


def test_asymmetric_cost_is_minimal_at_critical_ratio_quantile():
    demand = np.arange(101)
    assert min(demand, key=lambda order: metrics.asymmetric_cost(demand, order, 30, 10)) == 75
    assert metrics.asymmetric_cost([10, 10], [8, 11], 30, 10) == 35


def test_fva_across_items_uses_geometric_mean():
    assert metrics.relative_mae([10, 10], [9, 11], [6, 14]) == 0.25
    assert metrics.fva([10, 10], [9, 11], [6, 14]) == 0.75
    assert metrics.fva([[10], [1000]], [[11], [1400]], [[14], [1100]]) == pytest.approx(0)


@pytest.mark.parametrize("name", POINT_METRIC_NAMES)
def test_point_metric_is_nan_for_missing_forecast_or_empty_input(name):
    assert math.isnan(getattr(metrics, name)([4, 5, 6], [4, NAN, 6]))
    assert math.isnan(getattr(metrics, name)([], []))


def test_distribution_metric_is_nan_for_missing_bound_or_sample():
    assert math.isnan(metrics.coverage([1, 1], [0, NAN], [2, 2]))
    assert math.isnan(metrics.crps([1], [[1, NAN]]))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(actual_forecast_pairs)
def test_losses_equal_point_metrics_for_median_and_single_sample(pairs):
    history, approx = [1, 4, 2], partial(pytest.approx, nan_ok=True)
    assert metrics.pinball(*pairs, 0.5) == approx(metrics.mae(*pairs) / 2)
    assert metrics.wql(*pairs, 0.5) == approx(metrics.wape(*pairs))
    assert metrics.sql(*pairs, 0.5, history) == approx(metrics.mase(*pairs, history))
    assert metrics.crps(*pairs) == approx(metrics.mae(*pairs))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(0, 9), st.lists(st.integers(0, 9), min_size=1, max_size=9).map(np.array))
def test_crps_equals_pairwise_definition(actual, samples):
    expected = np.abs(samples - actual).mean() - np.abs(samples[:, None] - samples).mean() / 2
    assert metrics.crps(actual, samples) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "expected_facts"),
    [
        (lambda: metrics.mae([1, 2], [1, 2, 3]), ["forecast", "(3,)", "(2,)"]),
        (lambda: metrics.mae([1, 2], [[1], [2]]), ["forecast", "(2, 1)", "(2,)"]),
        (lambda: metrics.mae(["twelve"], [1]), ["actual", "twelve"]),
        (lambda: metrics.pinball([1], [1], 90), ["level", "90"]),
        (lambda: metrics.wql([1, 2], [1, 2], [0.1, 0.9]), ["forecast", "(2,)", "level"]),
        (lambda: metrics.coverage([1], [3], [2]), ["lower", "3", "upper", "2"]),
        (lambda: metrics.mase([1], [1], [1, 2], 0), ["season_length", "0"]),
        (lambda: metrics.mase([1], [1], [[1, 2]]), ["history", "(1, 2)"]),
        (lambda: metrics.asymmetric_cost([1], [1], 1, -4), ["overage", "-4"]),
    ],
)
def test_invalid_argument_error_names_parameter_and_value(call, expected_facts):
    with pytest.raises(InputError) as error:
        call()
    assert [fact for fact in expected_facts if fact not in str(error.value)] == []


def test_importing_metrics_does_not_import_pandas():
    code = "import sys, invsim.metrics; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
