"""`invsim.run` end to end: plans, tuning, diagnostics and result tables."""

import numpy as np
import pandas as pd
import pytest

import invsim
from tests import tables
from tests.study.helpers import index_by_topic

SALES = tables.generate_sales(5, periods=150, width=40)
DEMAND = tables.build_demand(SALES)


def get_ledger_bounds(result):
    """Return the first period, the first scored period and the last period."""
    ledger = result.ledger()
    return ledger["ds"].min(), ledger.loc[ledger["scored"], "ds"].min(), ledger["ds"].max()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["auto", "ses", "moving_average"]),
        ({"models": ["naive", "sba"]}, ["naive", "sba"]),
        ({"rule": "min_max"}, ["min_max"]),
        ({"plans": {"a": {}, "b": {"model": "sba"}}}, ["a", "b"]),
        ({"plans": {"current": {"rule": "min_max"}}, "models": ["ses"]}, ["current", "ses"]),
        ({"plans": {"current": {"rule": "min_max"}}, "models": ["current", "ses"]}, ["current", "ses"]),
    ],
)
def test_summary_has_row_per_plan_and_model(settings, expected):
    assert invsim.run(DEMAND, order_up_to=9, **settings).summary["plan"].tolist() == expected


def test_ledger_spans_warmup_and_scored_periods():
    assert get_ledger_bounds(invsim.run(DEMAND, rule="never", what_if={"lead_time": [1, 8]})) == (82, 100, 149)


def test_imported_backtest_is_tuned_and_compared_with_baseline():
    backtest = tables.build_forecasts(2, m=SALES).query("100 <= cutoff <= 140")
    result = invsim.run(DEMAND, forecasts=backtest)
    assert get_ledger_bounds(result) == (101, 105, 142)
    assert "tuned" in index_by_topic(result.notes)
    assert len(result.summary) == 2


def test_one_plan_without_validation_window_disables_tuning_for_all():
    plans = {"near": {"lead_time": 1}, "far": {"lead_time": 9}}
    result = invsim.run(DEMAND, plans=plans, start=24, cost_ratio=9)
    assert result.summary["service_level"].tolist() == pytest.approx([0.9, 0.9])
    assert "untuned" in index_by_topic(result.notes)


@pytest.mark.parametrize("bias", [0.8, 1.2])
def test_tuning_compensates_for_constant_bias(bias):
    rates = np.tile(np.linspace(20, 100, 60), (150, 1))
    backtest = tables.build_forecasts(3, true=rates, biased=rates * bias)
    demand = tables.build_demand(np.random.default_rng(0).poisson(rates))
    plans = {"untuned": {"model": "biased", "service_level": "critical"}}
    result = invsim.run(demand, forecasts=backtest, models=["true", "biased"], plans=plans, lead_time=2, cost_ratio=3)
    untuned, true, tuned = result.summary["cost_total"]
    assert true < tuned < 1.15 * true
    assert tuned < untuned


@pytest.mark.parametrize("target", [0.85, 0.97])
def test_target_fill_rate_is_met_on_stationary_demand_regardless_of_costs(target):
    sales = np.random.default_rng(0).poisson(3, (150, 200))
    result = invsim.run(tables.build_demand(sales), models=["ses"], target_fill_rate=target, cost_ratio=200)
    assert result.summary["fill_rate"][0] == pytest.approx(target, abs=0.01)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_fixed_service_level_is_achieved_on_stationary_demand(level):
    sales = np.random.default_rng(0).gamma(4, 25, (200, 200))
    result = invsim.run(
        tables.build_demand(sales), models=["ses"], service_level=level, lead_time=2, shortage="backorder"
    )
    assert result.summary["service_level"][0] == level
    assert result.summary["cycle_service_level"][0] == pytest.approx(level, abs=0.025)


def test_plans_with_different_lead_times_score_same_demand():
    result = invsim.run(DEMAND, plans={"near": {"lead_time": 0}, "far": {"lead_time": 6}})
    assert result.summary["demand_before_entry"][0] > 0
    assert result.summary["demand"].nunique() == 1


def test_lead_time_grid_point_scores_new_items_like_separate_run():
    items = tables.build_items(opening_stock=np.where(SALES[:70].any(axis=0), 9, np.nan))
    settings = {"items": items, "models": ["ses"], "start": 70, "warmup": 6}
    summary = invsim.run(DEMAND, what_if={"lead_time": [1, 6]}, **settings).summary.drop(columns="lead_time")
    assert summary["demand"].nunique() == 2
    assert summary.iloc[1].equals(invsim.run(DEMAND, lead_time=6, **settings).summary.iloc[0])


def test_items_that_first_sell_later_change_no_earlier_order():
    sales = np.random.default_rng(0).poisson(6, (140, 30)) * (np.arange(140)[:, None] > np.repeat([-1, 125], [14, 16]))
    demand, items = tables.build_demand(sales).query("y > 0"), tables.build_items(lead_time=np.repeat([1, 9], [14, 16]))
    full, truncated = (
        invsim.run(table, items=items, start=100, end=119, warmup=4).ledger(tables.build_ids(14))["ordered"]
        for table in (demand, demand.query("ds < 120"))
    )
    assert full.tolist() == truncated.tolist()


def test_items_sum_to_summary():
    result = invsim.run(DEMAND, models=["ses", "naive"], order_cost=1, what_if={"moq": [0, 10]})
    additive_columns = [
        "demand",
        "units_short",
        "stockout_periods",
        "orders",
        "mean_on_hand",
        "stock_value",
        "cost_total",
    ]
    by_item = result.items.groupby(["plan", "moq"], sort=False)[additive_columns].sum()
    np.testing.assert_allclose(by_item, result.summary[additive_columns])


def test_filtered_ledger_equals_rows_of_full_ledger():
    result = invsim.run(DEMAND, what_if={"lead_time": [1, 2]})
    expected = result.ledger().query("unique_id in ['i3', 'i7'] and plan == 'ses' and lead_time == 2")
    pd.testing.assert_frame_equal(result.ledger(["i7", "i3"], "ses", lead_time=2), expected.reset_index(drop=True))
    with pytest.raises(invsim.InputError, match='"i77"'):
        result.ledger("i77")


def test_forecast_errors_are_pooled_over_protection_interval_at_scored_reviews():
    # Reviews at 4 and 6 each forecast 5, 5, 5. The actuals are 4, 8, 5 and 5, 2; the history's steps average 2.
    sales = [1, 3, 5, 7, 4, 8, 5, 2]
    settings = {"start": 4, "warmup": 0, "review_period": 2, "season_length": 1}
    row = invsim.run(
        tables.build_demand(sales), forecasts=tables.build_forecasts(3, m=[5] * 7), models=["m"], **settings
    ).summary.iloc[0]
    assert (row.wape, row.bias) == pytest.approx((7 / 24, 1 / 5))
    # Only the first total is complete: 15 against 17.
    assert (row.total_wape, row.tail_shortfall) == pytest.approx((2 / 17, 2 / 17))
    assert row.mase == pytest.approx((4 / 2 + 3 / (13 / 5)) / 5)


def test_item_without_any_imported_forecast_is_dropped_from_every_plan():
    backtest = tables.build_forecasts(2, m=SALES).query("unique_id != 'i2'")
    result = invsim.run(DEMAND, forecasts=backtest, models=["m", "ses"])
    assert "i2" not in set(result.items["unique_id"])
    assert index_by_topic(result.notes)["not_forecast"].items == ("i2",)


def test_gap_in_backtest_uses_fallback_model_with_diagnostic():
    sales = np.full((60, 2), 4)
    backtest = tables.build_forecasts(2, m=sales).query("unique_id == 'i0' or cutoff >= 50")
    result = invsim.run(tables.build_demand(sales), forecasts=backtest, models=["m"])
    assert result.summary["fill_rate"][0] == 1
    assert index_by_topic(result.notes)["fallback"].items == ("i1",)


@pytest.mark.parametrize(
    ("settings", "expected_horizon"),
    [
        ({"lead_time": 4}, 5),
        ({"rule": "cover", "cover": 8}, 8),
        ({"lead_time": 3, "models": ["mean(m,ses)"]}, 4),
        ({"end": 149}, 9),
        ({}, None),
    ],
)
def test_short_horizon_diagnostic_gives_required_horizon(settings, expected_horizon):
    notes = index_by_topic(invsim.run(DEMAND, forecasts=tables.build_forecasts(2, m=SALES[:141]), **settings).notes)
    assert ("short_horizon" in notes) == (expected_horizon is not None)
    assert expected_horizon is None or f"h={expected_horizon}." in notes["short_horizon"].text


@pytest.mark.parametrize("shortage", ["lost", "backorder"])
@pytest.mark.parametrize("lots", [{"moq": 400}, {"moq": 60}, {"order_cost": 50}, {"order_cost": 0.3}])
def test_fixed_service_level_is_achieved_with_any_lot_size(lots, shortage):
    sales = np.random.default_rng(0).poisson(8, (700, 40))
    result = invsim.run(
        tables.build_demand(sales), models=["ses(0.05)"], service_level=0.95, start=100, shortage=shortage, **lots
    )
    assert result.summary["cycle_service_level"][0] > 0.935


def test_zero_holding_cost_places_one_large_order_in_warmup():
    summary = invsim.run(tables.build_demand([8] * 60), models=["ses"], holding_cost=0, order_cost=5).summary
    assert summary.loc[0, ["fill_rate", "orders"]].tolist() == [1, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "topic"),
    [
        ({"opening_stock": 500}, "opening_stock"),
        ({"lead_time": 80}, "no_arrival"),
        ({"plans": {"bulk": {"moq": 100_000}}}, "oversized_lot"),
        ({"holding_cost": 0.01, "what_if": {"holding_rate": [0.1, 0.4], "moq": [0, 9]}}, "idle_setting"),
        ({"supplier_min_units": 500, "max_order": 20}, "no_orders"),
        ({"holding_cost": 1, "shortage_cost": 0.01, "service_level": 0.99}, "never_ordering"),
    ],
)
def test_misleading_run_is_flagged(settings, topic):
    demand = tables.build_demand(np.random.default_rng(0).poisson(5, (150, 5)))
    assert "flag" not in {note.kind for note in invsim.run(demand).notes}
    assert ("flag", topic) in {(note.kind, note.topic) for note in invsim.run(demand, **settings).notes}


def test_references_bound_plan_cost_and_textbook_equals_normal_rule():
    result = invsim.run(DEMAND, models=["ses"], cost_ratio=9)
    cost = result.references.set_index("plan")["cost_total"]
    assert cost["perfect foresight"] < result.summary["cost_total"][0] < cost["never ordering"]
    textbook = result.references.iloc[0]
    separate = invsim.run(DEMAND, models=[textbook.model], rule="normal", service_level="critical", cost_ratio=9)
    assert textbook.cost_total == separate.summary["cost_total"][0]


def test_diagnostics_cover_every_grid_point_without_duplicates():
    grid = {"unit_cost": [8, 11], "shortage": ["lost", "backorder"], "lead_time": ["7 days", "8 days"]}
    result = invsim.run(tables.build_demand([10] * 30), rule="min_max", order_up_to=15, price=10, what_if=grid)
    topics = [note.topic for note in result.notes]
    assert topics.count("price_below_cost") == topics.count("rounded_lead_time") == 1
    # One is the default for backorders, and the other the default margin where unit_cost exceeds price.
    assumptions = [note.text for note in result.notes if note.topic == "shortage_cost"]
    assert sorted(("19" in text, "30%" in text) for text in assumptions) == [(False, True), (True, False)]


def test_grid_points_that_score_different_demand_are_flagged():
    # The new item enters in period 45, and is scored from 46 or from 51: five periods of 100 apart.
    sales = np.column_stack([[10] * 60, [0] * 44 + [100] * 16])
    settings = {"rule": "min_max", "order_up_to": 150, "start": 40, "warmup": 0}
    result = invsim.run(tables.build_demand(sales), what_if={"lead_time": [1, 6]}, **settings)
    (flag,) = [note for note in result.notes if note.topic == "unequal_demand"]
    assert flag.items == ("i1",)
    assert "500" in flag.text
    assert result.summary["demand"].diff()[1] == -500


def test_ensemble_result_is_independent_of_other_grid_points():
    demand, settings = (
        tables.build_demand(tables.generate_sales(3, periods=100)),
        {"models": ["weighted"], "start": 70, "warmup": 4},
    )
    grid_costs = invsim.run(demand, what_if={"lead_time": [1, 12]}, **settings).summary["cost_total"]
    assert grid_costs[0] == invsim.run(demand, lead_time=1, **settings).summary["cost_total"][0]


@pytest.mark.parametrize("name", ["case_pack", "holding_cost", "cost_ratio", "review_period", "unit_cost"])
def test_relative_override_by_factor_one_changes_nothing(name):
    demand, settings = tables.build_demand(tables.generate_sales(2) / 3), {"models": ["ses"], "price": 10}
    grid = {"shortage": ["backorder"], "holding_rate": [0.5]}
    scaled, unscaled = (invsim.run(demand, what_if=grid | extra, **settings) for extra in ({name: ["x1"]}, {}))
    assert scaled.summary["cost_total"][0] == unscaled.summary["cost_total"][0]


def test_relative_cost_applies_after_other_overrides_and_keeps_assumption():
    # 7 x 2 a unit at 26% a year is 0.07 a week, and three times that is charged on the 10 units left each week.
    grid = {"holding_cost": ["x3"], "unit_cost": ["x2"], "price": ["x2"]}
    settings = {"rule": "min_max", "order_up_to": 20, "lead_time": 0, "price": 10, "holding_rate": 0.26}
    result = invsim.run(tables.build_demand([10] * 30), what_if=grid, start=20, warmup=0, opening_stock=0, **settings)
    assert result.summary["cost_holding"][0] == pytest.approx(0.21 * 10 * 10)
    assert "30%" in index_by_topic(result.notes)["shortage_cost"].text


def test_scores_use_protection_interval_of_only_plan():
    result = invsim.run(
        tables.build_demand(tables.generate_sales(2, 120)), plans={"far": {"model": "ses", "lead_time": 8}}
    )
    assert result.scores.overall["total_wape"]["ses"] == pytest.approx(result.summary["total_wape"][0])
