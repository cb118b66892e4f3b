from statistics import NormalDist

import numpy as np
import pytest

import invsim
from tests import tables

COVERAGES = (60, 80, 95)


def build_normal_forecasts(cutoff_count, item_count=1, horizon=4, mean=100, standard_deviation=20, coverages=COVERAGES):
    table = tables.build_forecasts(horizon, m=np.full((cutoff_count, item_count), mean))
    for coverage in coverages:
        half_width = NormalDist(0, standard_deviation).inv_cdf(0.5 + coverage / 200)
        table[f"m-lo-{coverage}"], table[f"m-hi-{coverage}"] = mean - half_width, mean + half_width
    return table


def compute_first_orders(sales, forecasts, level, protection=4, start=None, **settings):
    """Return the orders at `start` with no stock, which equal the `level` quantile of protection-interval demand."""
    start = len(sales) - 1 if start is None else start
    result = invsim.run(
        tables.build_demand(sales), forecasts=forecasts, models=["m"], rule="newsvendor", service_level=level,
        lead_time=protection - 1, opening_stock=0, start=start, warmup=0, **settings,
    )  # fmt: skip
    return result.ledger().query("ds == @start")["ordered"].to_numpy()


@pytest.mark.parametrize("coverages", [COVERAGES, (80,)])
@pytest.mark.parametrize("seed", range(3))
def test_independent_periods_give_quantile_of_sum_not_sum_of_quantiles(coverages, seed):
    sales = np.random.default_rng(seed).normal(100, 20, 60).round()
    assert compute_first_orders(
        sales, build_normal_forecasts(60, coverages=coverages), 0.9, seed=seed
    ) == pytest.approx([451], abs=1)


def test_constant_bias_is_not_estimated_as_correlation():
    assert compute_first_orders(np.full(60, 130), build_normal_forecasts(60), 0.9) == pytest.approx([451], abs=1)


def test_extreme_quantile_is_accurate():
    assert compute_first_orders(np.full(9, 100), build_normal_forecasts(9), 0.999) == pytest.approx(
        [400 + 3.09 * 40], abs=2
    )


@pytest.mark.parametrize(("level", "column"), [(0.8, "m-hi-60"), (0.975, "m-hi-95"), (0.1, "m-lo-80")])
def test_single_period_order_equals_rounded_imported_quantile(level, column):
    forecasts = build_normal_forecasts(9, mean=50_000, standard_deviation=9_000)
    forecasts["m-hi-95"] += 7_000
    assert compute_first_orders(np.full(9, 50_000), forecasts, level, protection=1) == [round(forecasts[column][0])]


def generate_correlated_sales(period_count, item_count=400):
    """Return Normal(100, 20) sales with correlation 0.5, so a 4-period total has standard deviation 20 x sqrt(10)."""
    rng = np.random.default_rng(0)
    return (100 + np.sqrt(200) * (rng.normal(size=item_count) + rng.normal(size=(period_count, item_count)))).round()


def test_correlated_errors_widen_total_for_any_block_size():
    sales, forecasts = generate_correlated_sales(30), build_normal_forecasts(30, 400)
    orders = compute_first_orders(sales, forecasts, 0.9)
    assert orders == pytest.approx(400 + 1.2816 * 20 * np.sqrt(10), rel=0.01)
    assert (compute_first_orders(sales, forecasts, 0.9, block_size=37) == orders).all()


def test_correlation_is_estimated_only_from_periods_before_start():
    sales = generate_correlated_sales(30)
    sales[:10] = np.random.default_rng(1).normal(100, 20, (10, 400)).round()
    assert compute_first_orders(sales, build_normal_forecasts(30, 400), 0.9, start=10) == pytest.approx(451, abs=1)


def test_negative_quantiles_are_clipped_before_periods_are_summed():
    # Each period is max(0, normal(0, 20)), whose mean is 7.98; unclipped, the median total would be 0.
    assert 25 < compute_first_orders(np.full(9, 8), build_normal_forecasts(9, mean=0), 0.5)[0] < 32


def test_item_with_missing_quantiles_gets_paths_from_point_errors():
    sales = np.random.default_rng(0).normal(100, 20, (60, 2)).round()
    forecasts = build_normal_forecasts(60, 2)
    forecasts.loc[forecasts["unique_id"] == "i1", forecasts.filter(like="m-").columns] = np.nan
    assert (
        compute_first_orders(sales, forecasts, 0.9)[1]
        == compute_first_orders(sales, forecasts.iloc[:, :4], 0.9)[1]
        > 430
    )


def test_single_upper_quantile_defines_distribution():
    forecasts = build_normal_forecasts(9, coverages=(80,)).drop(columns="m-lo-80")
    assert compute_first_orders(np.full(9, 100), forecasts, 0.9) == pytest.approx([451], abs=1)
