import numpy as np
import pytest

import invsim
from invsim.metrics import evaluation
from invsim.metrics.drift import DriftSeries
from tests import tables


def score_levels(sales, horizon=1, cutoff_step=1, **levels):
    """Score flat forecasts from every `cutoff_step`-th period. Each of `levels` broadcasts to cutoff x item."""
    shape = (len(sales) - 1, sales.shape[1])
    forecasts = tables.build_forecasts(horizon, **{name: np.broadcast_to(each, shape) for name, each in levels.items()})
    forecasts = forecasts[forecasts["cutoff"] % cutoff_step == 0]
    return invsim.score(tables.build_demand(sales), forecasts=forecasts, metrics=["tracking_signal"])


def get_model_rows(table, model):
    return table[table["model"] == model]


def compute_cusum(forecast, actual):
    forecast = np.broadcast_to(forecast, actual.shape).astype(float)
    return DriftSeries(forecast, actual, np.ones(actual.shape), np.zeros(actual.shape)).compute_cusum()[0]


def draw_shocks(rng, shape, sigma, autocorrelation=0.0):
    """Return lognormal factors with mean 1, whose logarithms are AR(1) along axis 0."""
    noise = rng.normal(size=shape)
    for row in range(1, len(noise)):
        noise[row] = autocorrelation * noise[row - 1] + np.sqrt(1 - autocorrelation**2) * noise[row]
    return np.exp(sigma * noise - sigma**2 / 2)


@pytest.mark.parametrize(("factor", "direction"), [(0.6, -1), (1.4, 1)])
def test_recent_bias_after_long_unbiased_history_is_flagged_with_its_start_and_size(factor, direction):
    rng = np.random.default_rng(0)
    rates = rng.uniform(10, 40, 30)
    sales = rng.poisson(rates * draw_shocks(rng, (111, 1), 0.15))
    biased = rates * np.where(np.arange(110) >= 97, factor, 1)[:, None]
    scores = score_levels(sales, horizon=4, unbiased=rates, biased=biased)
    latest = scores.over_time.drop_duplicates("model", keep="last").set_index("model")
    assert latest["alarm"][["unbiased", "biased"]].tolist() == [False, True]
    start, bias, cusum = latest.loc["biased", ["drift_start", "drift_bias_share", "cusum"]]
    assert start == pytest.approx(97, abs=5)
    assert bias == pytest.approx(biased[int(start) :].sum() / sales[int(start) + 1 :].sum() - 1)
    assert np.sign(cusum) == direction
    assert sum("biased" in note.text.split('"') for note in scores.notes if note.topic == "drift_alarm") == 1


def test_constant_error_raises_alarm_at_seventh_cutoff():
    # After 4 cutoffs, each adds the maximum of 2.5 less the allowance of 0.35, in thresholds of 6, up to 1.5.
    expected = [0, 0, 0, 0, 2.15 / 6, 4.3 / 6, 6.45 / 6, 8.6 / 6, 1.5]
    assert compute_cusum(150, np.full((9, 1), 100.0)).ravel() == pytest.approx(expected)


@pytest.mark.parametrize(("sigma", "autocorrelation", "limit"), [(0.1, 0, 0.015), (0.4, 0, 0.015), (0.2, 0.5, 0.035)])
def test_false_alarm_rate_is_as_documented(sigma, autocorrelation, limit):
    actual = 100 * draw_shocks(np.random.default_rng(1), (110, 2000), sigma, autocorrelation)
    assert (np.abs(compute_cusum(100, actual)) > 1).mean() < limit


def test_alarm_ends_after_bias_does():
    actual = 100 * draw_shocks(np.random.default_rng(2), (110, 500), 0.15)
    cusum = compute_cusum(np.where((np.arange(110) >= 40) & (np.arange(110) < 80), 150, 100)[:, None], actual)
    assert (cusum[55] > 1).mean() > 0.95
    assert (cusum[-1] > 1).mean() < 0.05


def test_statistic_depends_on_neither_units_nor_later_cutoffs():
    actual = 100 * draw_shocks(np.random.default_rng(3), (60, 20), 0.3)
    assert compute_cusum(0.12, actual[:40] / 1000) == pytest.approx(compute_cusum(120, actual)[:40])


def test_single_spike_raises_no_alarm():
    actual = np.full((40, 1), 100.0)
    actual[30] = 100_000
    assert np.abs(compute_cusum(100, actual)).max() < 1


def test_items_with_persistent_bias_are_in_alarm():
    sales = np.random.default_rng(0).normal(100, 10, (53, 200)).round()
    items = score_levels(sales, unbiased=100, high=110).items
    assert (get_model_rows(items, "unbiased")["alarm"] != "").mean() < 0.02
    assert (get_model_rows(items, "high")["alarm"] == "over").mean() > 0.95


def test_runs_of_zeros_raise_alarms_only_if_forecast_is_too_high():
    sales = np.random.default_rng(4).binomial(1, 0.1, (100, 200)) * 5
    items = score_levels(sales, unbiased=0.5, high=4).items
    assert (get_model_rows(items, "unbiased")["alarm"] != "").mean() < 0.03
    assert (get_model_rows(items, "high")["alarm"] == "over").mean() > 0.9


def test_weekday_pattern_is_no_bias_of_weekly_forecast():
    sales = np.resize([10, 40, 10, 10, 10, 10, 15], 211)[:, None]
    scores = score_levels(sales, horizon=14, cutoff_step=7, weekly_mean=15)
    assert not get_model_rows(scores.over_time, "weekly_mean")["cusum"].any()


def test_alarms_do_not_depend_on_block_size(monkeypatch):
    sales = tables.generate_sales(5, width=100)
    expected = score_levels(sales, m=3).over_time
    monkeypatch.setattr(evaluation, "_BLOCK_OBSERVATIONS", 1)
    actual = score_levels(sales, m=3).over_time
    assert actual["cusum"].tolist() == pytest.approx(expected["cusum"].tolist())
    assert actual["items_in_alarm"].tolist() == expected["items_in_alarm"].tolist()
