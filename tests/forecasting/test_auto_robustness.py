"""Forecasts and orders of `auto` on items with a season of their own, outliers, launches, trends or no more demand."""

import numpy as np
import pytest
from pytest import approx

import invsim
from tests import tables
from tests.forecasting.helpers import STOCKOUT, build_dataset, fit_model, predict_all_origins, predict_series

seeds_and_scales = pytest.mark.parametrize(("seed", "scale"), [(0, 1), (1, 1), (2, 10), (3, 100)])
WEEKS = np.arange(156)
IS_CHRISTMAS = (WEEKS % 52 >= 46) & (WEEKS % 52 <= 50)


def predict_totals(sales, horizon, period="week"):
    """Return each item's total forecast over the `horizon` periods after `sales`."""
    dataset = build_dataset(sales, period)
    model, _ = fit_model("auto", dataset)
    history = dataset.fetch_history(np.arange(len(dataset.ids)))
    return model.predict(history, np.array([len(sales)]), horizon)[0].sum(axis=0)


def order_first_item(sales, seed, scale, **settings):
    """Return the order row of an item with `sales`, in a catalogue of 30 stationary items."""
    others = np.random.default_rng([seed, 1]).poisson(20 * scale, (len(sales), 30))
    demand = tables.build_demand(np.column_stack([sales, others]))
    demand = demand.assign(ds=np.datetime64("2022-01-03") + demand["ds"].to_numpy() * np.timedelta64(7, "D"))
    items = invsim.order(demand, models=["auto"], price=10, unit_cost=6, **settings).items
    return items.set_index("unique_id").loc[demand["unique_id"].iloc[0]]


@seeds_and_scales
@pytest.mark.parametrize("seasonal_count", [1, 4])
def test_seasonal_items_do_not_change_the_forecast_of_flat_items(seed, scale, seasonal_count):
    rates = np.column_stack([np.where(IS_CHRISTMAS, 2000, 50)] * seasonal_count + [np.full(156, 20)] * 8)
    totals = predict_totals(np.random.default_rng(seed).poisson(scale * rates[:149]), 3) / scale
    assert totals[seasonal_count:].mean() == approx(60, rel=0.1)
    assert totals[:seasonal_count] == approx(50 + 2000 + 2000, rel=0.15)


@seeds_and_scales
@pytest.mark.parametrize("off_season_rate", [5, 0])
def test_item_with_two_clear_seasons_has_its_own(seed, scale, off_season_rate):
    rates = np.column_stack([np.where(IS_CHRISTMAS, 200, off_season_rate)] + [np.full(156, 20)] * 40)
    sales = np.random.default_rng(seed).poisson(scale * rates)
    assert predict_totals(sales[:149], 3)[0] == approx((400 + off_season_rate) * scale, rel=0.15)
    assert predict_totals(sales[:155], 3)[0] == approx(3 * off_season_rate * scale, abs=8 * scale)


def test_own_season_survives_a_stockout_and_ends_with_the_item():
    sales = np.where(IS_CHRISTMAS, 200.0, 5)[:149]
    assert predict_series("auto", np.where(WEEKS[:149] == 99, STOCKOUT, sales), 3) == approx([5, 200, 200], rel=0.02)
    assert sum(predict_series("auto", np.where(WEEKS[:149] >= 110, 0, sales), 3)) < 10


def test_item_has_its_own_weekday_pattern():
    rates = np.full((140, 30), 10.0)
    rates[:, 0] = np.tile([0, 0, 0, 0, 0, 70, 0], 20)
    forecast = predict_all_origins("auto", build_dataset(np.random.default_rng(0).poisson(rates), "day"), 7)[-1]
    assert forecast[:, 0] == approx(rates[:7, 0], rel=0.15, abs=0.1)
    assert forecast[:, 1:].mean(axis=1) == approx(10, rel=0.05)


@pytest.mark.parametrize(("period", "length"), [("week", 52), ("month", 12)])
def test_random_lumpy_demand_is_rarely_taken_for_a_season(period, length):
    random, shape = np.random.default_rng(0), (3 * length, 500)
    sales = (random.random(shape) < random.uniform(0.1, 1, 500)) * np.ceil(random.lognormal(1, 1, shape))
    forecast = predict_all_origins("auto", build_dataset(sales, period), length)[-1]
    assert (forecast.std(axis=0) > 0.3 * forecast.mean(axis=0)).mean() < 0.02


@pytest.mark.slow
@seeds_and_scales
@pytest.mark.parametrize(
    "factor",
    [np.where(WEEKS == 20, 50, 1), np.where(WEEKS < 50, 10, 1), np.where(WEEKS == 130, 50, 1)],
    ids=["old_spike", "ended_level", "spike_half_a_year_ago"],
)
def test_past_event_does_not_set_the_order_up_to_level(seed, scale, factor):
    sales = np.random.default_rng(seed).poisson(20 * scale, 156)
    expected, actual = (order_first_item(each, seed, scale, on_hand=0, lead_time=2) for each in (sales, sales * factor))
    assert actual["order_up_to"] == approx(expected["order_up_to"], rel=0.2)


@seeds_and_scales
def test_launch_spike_is_not_ordered_again(seed, scale):
    sales = scale * np.r_[np.zeros(149), 340, 39, 4, 15, 13, 11, 9]
    row = order_first_item(sales, seed, scale, on_hand=99 * scale, lead_time=4)
    # The six weeks after the spike sold 91 in all.
    assert row["forecast"] < 5 * 25 * scale
    assert row["quantity"] < 130 * scale


@pytest.mark.parametrize("sales", [np.where(WEEKS == 10, 50, 0), np.where(WEEKS < 90, 20, 0)], ids=["once", "ended"])
def test_item_without_a_sale_for_over_a_year_is_not_ordered(sales):
    assert order_first_item(sales, 0, 1, on_hand=0, lead_time=4)["quantity"] == 0


@seeds_and_scales
@pytest.mark.parametrize("slope", [7, -4])
def test_steady_trend_is_extrapolated(seed, scale, slope):
    rates = scale * (1000 + slope * (np.arange(169) - 100))
    sales = np.random.default_rng(seed).poisson(rates[:156, None], (156, 20))
    ratios = predict_totals(sales, 13) / rates[156:].sum()
    assert ratios.mean() == approx(1, rel=0.015)
    assert ratios == approx(1, rel=0.05)


def test_trend_is_damped_and_never_makes_demand_negative():
    rising = predict_series("auto", np.arange(100.0, 200), 500, season_length=1)
    # A slope of 1, damped by 0.98 per week, adds 0.98 / 0.02 in all.
    assert [rising[0], rising[-1]] == approx([200, 249], rel=0.005)
    assert predict_series("auto", np.arange(100.0, 10, -1), 50, season_length=1)[-1] == 0


def test_stationary_demand_gets_no_material_trend():
    sales = np.random.default_rng(0).poisson(20, (100, 300))
    forecast = predict_all_origins("auto", build_dataset(sales), 13, season_length=1)[-1]
    assert np.abs(forecast[-1] / forecast[0] - 1).mean() < 0.01
