"""Long simulations against published and exactly computed costs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import invsim
from tests import tables

pytestmark = pytest.mark.slow

LOST_SALES = pd.read_csv(Path(__file__).with_name("lost_sales.csv"))
MIN_MAX = pd.read_csv(Path(__file__).with_name("min_max.csv"))
START, WARMUP = 300, 40


def create_distribution(name, mean):
    return stats.poisson(mean) if name == "poisson" else stats.geom(1 / (1 + mean), loc=-1)


def simulate_steady_state(distribution, item_count=200, period_count=1000, sample_count=0, **settings):
    """Return the summary, with each row's `cost` per item and period and its standard `error`."""
    sales = distribution.rvs((START + WARMUP + period_count, item_count), random_state=np.random.default_rng(1))
    if sample_count:
        # Evenly spaced quantiles represent the true distribution. Later steps are permutations of the first.
        settings["forecasts"] = tables.build_sample_paths(
            distribution.ppf((np.arange(sample_count)[:, None] + 0.5) / sample_count), item_count
        )
        settings["models"] = ["m"]
    result = invsim.run(
        tables.build_demand(sales), start=START, end=len(sales) - 1, warmup=WARMUP, holding_cost=1, **settings
    )
    per_item = result.items["cost_total"].to_numpy().reshape(-1, item_count) / period_count
    return result.summary.assign(cost=per_item.mean(axis=1), error=per_item.std(axis=1) / np.sqrt(item_count))


def build_plans(cases, **columns):
    return {str(row): {name: cases.loc[row, column].item() for name, column in columns.items()} for row in cases.index}


def assert_within_sampling_error(summary, expected, path_tolerance=0):
    """`path_tolerance` is the relative error allowed for orders that differ because the path count is finite."""
    expected = np.asarray(expected)
    assert (np.abs(summary["cost"] - expected) < 4 * summary["error"] + 0.005 + path_tolerance * expected).all()


@pytest.mark.parametrize("name", ["poisson", "geometric"])
def test_best_order_up_to_costs_match_zipkin(name):
    cases = LOST_SALES[LOST_SALES["demand"] == name]
    fixed = build_plans(cases, lead_time="lead_time", shortage_cost="shortage_cost", order_up_to="best_level")
    summary = simulate_steady_state(create_distribution(name, 5), rule="min_max", plans=fixed)
    assert_within_sampling_error(summary, cases["best_level_cost"])
    assert summary["fill_rate"].to_numpy() == pytest.approx(cases["best_level_fill_rate"], abs=0.004)


@pytest.mark.parametrize("name", ["poisson", "geometric"])
def test_paths_at_critical_ratio_matches_morton_myopic_cost(name):
    cases = LOST_SALES[LOST_SALES["demand"] == name]
    plans = build_plans(cases, lead_time="lead_time", shortage_cost="shortage_cost")
    summary = simulate_steady_state(
        create_distribution(name, 5), 50, 600, sample_count=1024, service_level="critical", plans=plans
    )
    assert_within_sampling_error(summary[:-1], cases["paths_cost"], path_tolerance=0.01)


@pytest.mark.parametrize("name", ["poisson", "geometric"])
def test_newsvendor_orders_up_to_critical_quantile(name):
    cases = LOST_SALES[LOST_SALES["demand"] == name]
    distribution = create_distribution(name, 5)
    paths = tables.build_sample_paths(distribution.rvs((100_000, 5), random_state=np.random.default_rng(2)))
    plans = build_plans(cases, lead_time="lead_time", shortage_cost="shortage_cost")
    settings = {"start": 1, "end": 1, "opening_stock": 0, "holding_cost": 1, "service_level": "critical"}
    result = invsim.run(tables.build_demand([5, 5]), forecasts=paths, rule="newsvendor", plans=plans, **settings)
    errors = result.ledger()["ordered"].to_numpy() - cases["newsvendor_level"].to_numpy()
    # In up to two cases the CDF is within sampling error of the critical ratio.
    assert np.abs(errors).max() <= 1
    assert np.count_nonzero(errors) <= 2


@pytest.mark.slow
@pytest.mark.parametrize(("uncertainty", "max_mean_gap", "max_gap"), [("model", 0.01, 0.02), ("auto", 0.015, 0.03)])
def test_tuned_cost_is_near_lost_sales_optimum(uncertainty, max_mean_gap, max_gap):
    """Under "auto" the true distribution is not significantly better, so each item's variance is estimated."""
    gaps = []
    for name, cases in LOST_SALES.groupby("demand"):
        plans = build_plans(cases, lead_time="lead_time", shortage_cost="shortage_cost")
        best_plans = build_plans(cases, lead_time="lead_time", shortage_cost="shortage_cost", order_up_to="best_level")
        tuned = simulate_steady_state(
            create_distribution(name, 5), 60, 500, sample_count=1024, plans=plans, uncertainty=uncertainty
        )
        fixed = simulate_steady_state(create_distribution(name, 5), 60, 500, rule="min_max", plans=best_plans)
        # The best fixed level has a known expected cost, so it is a control variate for this demand sample.
        sample_bias = fixed["cost"].to_numpy() / cases["best_level_cost"].to_numpy()
        gaps += list(tuned["cost"].to_numpy()[:-1] / sample_bias / cases["optimal_cost"].to_numpy() - 1)
    assert np.mean(gaps) < max_mean_gap
    assert np.max(gaps) < max_gap


@pytest.mark.parametrize("case", list(MIN_MAX.itertuples()), ids=lambda case: f"mean {case.mean}")
def test_min_max_matches_zheng_federgruen_and_default_is_within_three_percent(case):
    optimal = {"rule": "min_max", "reorder_point": case.reorder_point, "order_up_to": case.order_up_to}
    settings = {"lead_time": 0, "shortage": "backorder", "shortage_cost": 9, "order_cost": 64}
    summary = simulate_steady_state(
        stats.poisson(case.mean), 40, 400, sample_count=512, plans={"optimal": optimal}, **settings
    )
    assert_within_sampling_error(summary[:1], [case.cost])
    assert summary["cost"][1] < 1.03 * case.cost


@pytest.mark.parametrize(
    ("review", "lead_time", "level", "fill_rate", "cost"),
    [(1, 2, 18, 0.899162, 8.176095), (3, 2, 28, 0.941962, 11.201598), (7, 3, 55, 0.970555, 21.845888)],
)
def test_base_stock_with_backorders_matches_exact_values(review, lead_time, level, fill_rate, cost):
    settings = {"review_period": review, "lead_time": lead_time, "shortage": "backorder", "shortage_cost": 9}
    summary = simulate_steady_state(stats.poisson(5), period_count=1050, rule="min_max", order_up_to=level, **settings)
    assert_within_sampling_error(summary, [cost])
    assert summary["fill_rate"][0] == pytest.approx(fill_rate, abs=0.003)
    cycle_service_level = stats.poisson(5 * (review + lead_time)).cdf(level)
    assert summary["cycle_service_level"][0] == pytest.approx(cycle_service_level, abs=0.006)


def test_lost_sales_with_order_cost_matches_bijvank_bhulai_huh():
    rules = {
        "min_max": {"rule": "min_max", "reorder_point": 17, "order_up_to": 23},
        "packs": {"rule": "min_max", "reorder_point": 17, "order_up_to": 18, "case_pack": 7},
    }
    summary = simulate_steady_state(
        stats.poisson(5), sample_count=512, lead_time=2, shortage_cost=14, order_cost=5, plans=rules
    )
    assert_within_sampling_error(summary[:2], [11.62, 11.56])
    assert summary["cost"][2] < 1.03 * 11.46
