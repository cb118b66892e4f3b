import numpy as np
import pytest
from pytest import approx

from tests.forecasting.helpers import STOCKOUT, build_dataset, fit_model, predict_all_origins, predict_series


def build_launch_sales(*launches, period_count=12):
    """Return period x item sales from (first period, sales) `launches`, repeating the last value of each."""
    return np.array([([0] * first + sales + sales[-1:] * period_count)[:period_count] for first, sales in launches]).T


def test_new_item_is_forecast_from_earlier_launches_at_the_same_age():
    sales = build_launch_sales((0, [500]), (1, [10, 20, 30]), (2, [30, 40, 50]), (8, [1]))
    forecast = predict_all_origins("analogues(3)", build_dataset(sales), 3)[:, :, 3]
    assert forecast[8].tolist() == [20, 30, 40]
    assert forecast[9].tolist() == [30, 40, 40]
    assert forecast[11] == approx(1)


def test_analogues_are_the_closest_launches_in_category_and_price():
    sales = build_launch_sales((1, [10]), (1, [30]), (1, [200]), (8, [1]), (8, [1]), (8, [1]))
    categories = ["tea", "tea", "mugs", "tea", "tea", "toys"]
    dataset = build_dataset(sales, categories=categories, item_parameters={"price": np.array([5, 50, 5, 6, np.nan, 5])})
    assert predict_all_origins("analogues", dataset)[8, 0, 3:].tolist() == [10, 20, 80]


def build_sine(period_count, length, amplitude=0.5):
    return 1 + amplitude * np.sin(2 * np.pi * np.arange(period_count) / length)[:, None]


def compute_auto_error(rate, start, period="week", **fields):
    """Return the mean absolute error against `rate`, four periods ahead from `start` on, relative to the mean rate."""
    sales = np.random.default_rng(0).poisson(rate)
    forecast = predict_all_origins("auto", build_dataset(sales, period, **fields), 4)[start : len(rate) - 3, 3]
    return np.abs(forecast - rate[start + 3 :]).mean() / rate.mean()


def test_auto_detects_yearly_seasonality_by_pooling_items():
    # A flat forecast at the true mean has an error of 0.32.
    assert compute_auto_error(build_sine(156, 52) * np.full(300, 3), start=104) < 0.13


def test_auto_detects_day_of_week_seasonality():
    week = np.tile([1, 1, 1, 1, 2, 4, 0], 20)[:, None]
    assert compute_auto_error(week * np.full(50, 10), start=70, period="day") < 0.08


def test_auto_separates_categories_with_opposite_seasons():
    rate = np.repeat(np.hstack([build_sine(156, 52), build_sine(156, 52, -0.5)]), 50, axis=1) * 20
    categories = np.repeat(["summer", "winter"], 50)
    assert compute_auto_error(rate, start=104, categories=categories) < 0.6 * compute_auto_error(rate, start=104)


def test_auto_does_not_treat_noise_trend_or_one_large_order_as_seasonality():
    steady = np.random.default_rng(1).poisson(5, (130, 100)).astype(float)
    falling = np.random.default_rng(2).poisson(np.geomspace(20, 5, 130)[:, None], (130, 100))
    spiked = steady.copy()
    spiked[20, 0] = 100_000
    for sales in (steady, falling, spiked):
        seasonal, nonseasonal = (
            predict_all_origins("auto", build_dataset(sales), 4, season_length=length)[52:, :, 1:] for length in (52, 1)
        )
        assert np.abs(seasonal / nonseasonal - 1).mean() < 0.03


@pytest.mark.parametrize(("period_count", "is_detected"), [(110, True), (51, False)])
def test_auto_reports_the_detected_season(period_count, is_detected):
    _, (diagnostic,) = fit_model("auto", build_dataset(build_sine(period_count, 52) * np.full(20, 9)))
    assert (diagnostic.kind, diagnostic.topic) == ("method", "auto_model")
    assert ("52-week" in diagnostic.text) == is_detected


def test_auto_forecasts_constant_demand_exactly_from_the_first_sale_and_through_stockouts():
    sales = [0] * 5 + [8] * 60 + [STOCKOUT] * 10 + [8] * 50
    assert predict_all_origins("auto", build_dataset(sales), 3)[6:] == approx(8)


def test_auto_follows_a_level_shift_and_decays_for_a_discontinued_item():
    noise = np.tile([9, 11], 20).tolist()
    assert predict_series("auto", [*noise, 30, 30, 30, 30]) == approx([30], rel=0.05)
    assert predict_series("auto", noise + [0] * 8)[0] < 0.1
    assert predict_series("auto", [5] + [0] * 100_000) == approx([0])


def test_auto_keeps_the_rate_of_an_intermittent_item_between_sales():
    forecast = predict_all_origins("auto", build_dataset(([10] + [0] * 9) * 20), season_length=1)[100:]
    assert forecast.mean() == approx(1, rel=0.05)
    assert 0.8 < forecast.min() < forecast.max() < 1.2
