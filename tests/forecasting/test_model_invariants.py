"""Invariants of every built-in model: no look-ahead, and no dependence on the block, the origins or the horizon."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.forecasting.helpers import build_dataset, fit_model, predict_all_origins

MODELS = [
    *("auto", "naive", "seasonal_naive", "moving_average", "moving_median", "drift", "ses", "croston", "sba", "tsb"),
    *("analogues", "mean", "median", "best(2)", "weighted_by_class"),
]


def generate_seasonal_sales(seed, period_count, season_length, item_count=24):
    rng = np.random.default_rng(seed)
    rate = (
        rng.lognormal(1, 1, item_count) * (1.5 + np.sin(np.arange(period_count) * 2 * np.pi / season_length))[:, None]
    )
    sales = rng.poisson(rate) * (
        np.arange(period_count)[:, None] >= rng.integers(-period_count, period_count, item_count)
    )
    return np.where(rng.random(sales.shape) < 0.1, np.nan, sales)


def build_categorised_dataset(sales, period="month", categories=None):
    categories = np.arange(sales.shape[1]) % 2 if categories is None else categories
    return build_dataset(sales, period, categories)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("origin", [11, 12, 13, 30])
def test_future_demand_and_future_items_do_not_change_forecasts(name, origin):
    sales = generate_seasonal_sales(0, 40, 12)
    expected = predict_all_origins(name, build_categorised_dataset(sales[:origin]), 15, start=10)
    changed_sales = np.vstack([sales[:origin], generate_seasonal_sales(1, 40, 5)[origin:]])
    new_items = np.where(np.arange(40)[:, None] >= origin, 99, np.zeros(3))
    dataset = build_categorised_dataset(
        np.hstack([new_items, changed_sales]), categories=np.r_[-1, 0, 1, np.arange(24) % 2]
    )
    assert_array_equal(predict_all_origins(name, dataset, 15, start=10)[: origin + 1, :, 3:], expected)


@pytest.mark.parametrize("origin", [364, 365, 367, 740])
def test_auto_has_no_look_ahead_at_a_daily_horizon_of_over_a_year(origin):
    sales = generate_seasonal_sales(2, 800, 365)

    def predict_auto(sales):
        dataset = build_categorised_dataset(sales, "day")
        model, _ = fit_model("auto", dataset, start=10)
        return model.predict(dataset.fetch_history(np.arange(24)), np.array([origin]), 400)

    assert_array_equal(predict_auto(sales), predict_auto(sales[:origin]))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("training_window", [None, 14])
def test_forecasts_do_not_depend_on_block_origins_or_horizon(name, training_window):
    dataset = build_categorised_dataset(generate_seasonal_sales(3, 40, 12))
    model, _ = fit_model(name, dataset, start=20, training_window=training_window)
    full_forecast = model.predict(dataset.fetch_history(np.arange(24)), np.arange(41), 6)
    items, origins = np.array([3, 4, 17]), np.array([0, 7, 31, 40])
    assert np.isfinite(full_forecast).all()
    assert_array_equal(model.predict(dataset.fetch_history(items), origins, 2), full_forecast[origins][:, :2, items])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("period_count", [1, 30])
def test_item_without_sales_is_forecast_at_zero(name, period_count):
    assert not predict_all_origins(
        name, build_categorised_dataset(np.zeros((period_count, 2))), 3, start=period_count // 2
    ).any()
