"""Supply risk, review calendars, limits, joint replenishment and expiry through `invsim.run`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import invsim
from invsim.api import load_scenario
from invsim.study.design import build_design
from invsim.study.loading import load_dataset
from invsim.study.preparation import PreparedStudy, fit_models
from invsim.study.simulation import simulate_cases
from tests import tables

MONDAY = pd.Timestamp("2024-01-01")
DEFAULTS = {"warmup": 0, "rule": "min_max", "holding_cost": 1, "shortage_cost": 10}


def run_simulation(sales, daily=False, **settings):
    demand = tables.build_demand(sales)
    if daily:
        demand["ds"] = MONDAY + pd.to_timedelta(demand["ds"], unit="D")
    return invsim.run(demand, **DEFAULTS | {"start": demand["ds"].min()} | settings)


def get_column(result, name, **filters):
    return result.ledger(**filters)[name].tolist()


def create_design(demand, **settings):
    scenario = load_scenario(demand, settings)
    return build_design(scenario, load_dataset(scenario))


def get_lead_times(ledger):
    """Return each order's lead time. An item's orders must have distinct quantities and arrival periods."""
    orders, receipts = (
        ledger[ledger[name] > 0].set_index(["unique_id", name])["ds"] for name in ("ordered", "received")
    )
    return receipts.rename_axis(orders.index.names) - orders


@pytest.mark.slow
def test_lead_times_have_given_mean_and_sd():
    sales = np.zeros((40, 3000))
    result = run_simulation(sales, lead_time=5, lead_time_sd=2, order_up_to=1, opening_stock=0)
    lead_times = get_lead_times(result.ledger())
    assert (lead_times.mean(), lead_times.std()) == pytest.approx((5, 2), abs=0.1)
    assert result.summary["late_share"][0] == (lead_times > 5).mean()


def test_delays_are_equal_across_plans_and_differ_across_seeds():
    settings = {
        "lead_time": 3,
        "lead_time_sd": 2,
        "opening_stock": 0,
        "plans": {"a": {"order_up_to": 1}, "b": {"order_up_to": 9}},
    }
    result, reseeded = (run_simulation(np.zeros((30, 20)), seed=seed, **settings) for seed in (0, 1))
    a, b, other = (
        get_lead_times(each.ledger(plans=plan)).tolist()
        for each, plan in ((result, "a"), (result, "b"), (reseeded, "a"))
    )
    assert a == b != other


def test_orders_can_cross():
    orders = tables.build_orders(*[(period, 2**period) for period in range(20)])
    result = run_simulation(
        [0] * 60, rule="recorded", recorded_orders=orders, lead_time=4, lead_time_sd=3, opening_stock=0
    )
    receipts = result.ledger()["received"].to_numpy(int)
    arrival = [np.flatnonzero(receipts & 2**order).item() for order in range(20)]
    assert arrival != sorted(arrival)


def test_policy_cannot_observe_future_delays():
    # Items have equal demand and differ only in their delays, so their orders must be equal until a receipt.
    sales = np.random.default_rng(0).poisson(9, (60, 1)).repeat(50, axis=1)
    ledger = run_simulation(sales, rule="paths", models=["ses"], start=40, lead_time=6, lead_time_sd=3).ledger()
    before_receipt = ledger[ledger.groupby("unique_id")["received"].cumsum() == 0]
    assert before_receipt["ds"].max() > 40 + 6
    assert (before_receipt.groupby("ds")["ordered"].nunique() == 1).all()
    assert ledger.groupby("ds")["ordered"].nunique().max() > 1


def test_short_delivery_remainder_is_cancelled_or_delayed():
    settings = {"lead_time": 1, "order_up_to": 10, "opening_stock": 0, "short_chance": 1, "short_share": 0.3}
    cancelled, split = run_simulation([0] * 4, **settings), run_simulation([0] * 4, rest_after=2, **settings)
    assert get_column(cancelled, "ordered") == [10, 3, 1, 0]
    assert get_column(cancelled, "received") == [0, 7, 2, 1]
    assert get_column(cancelled, "cancelled") == [0, 3, 1, 0]
    assert get_column(split, "ordered") == [10, 0, 0, 0]
    assert get_column(split, "received") == [0, 7, 0, 3]
    # Compared with deterministic supply, the split saves holding 3 units for 2 periods.
    assert split.summary["cost_late"][0] == -6


def test_deliveries_table_determines_lead_time_and_sd():
    # Lead times of 2, 4 and 6 weeks, rounded up. One delivery in three is 25% short.
    deliveries = pd.DataFrame(
        {"SKU": "i0", "Order date": "2023-01-02", "Received": ["2023-01-13", "2023-01-30", "2023-02-13", None]}
    ).assign(**{"Qty ordered": 8, "Qty received": [8, 6, 9, None]})
    demand = tables.build_demand(np.ones((9, 3)))
    demand["ds"] = MONDAY + pd.to_timedelta(7 * demand["ds"], unit="D")
    items = tables.build_items(supplier=["A", "A", "B"], lead_time=[1, 7, 3])
    parameters = create_design(demand, items=items, deliveries=deliveries, rule="never").resolver.base
    assert parameters.lead_time.tolist() == [4, 7, 3]
    assert parameters.lead_time_sd.tolist() == [2, 2, 0]
    assert (parameters.short_chance * parameters.short_share).tolist() == pytest.approx([1 / 12, 1 / 12, 0])
    with pytest.raises(invsim.InputError, match=r"(?=.*Received)(?=.*Order date)"):
        invsim.run(demand, deliveries=deliveries.assign(Received="2022-01-01"))


def test_normal_includes_lead_time_variance():
    # 4 x 10 + 1.6449 x sqrt(4 x 3^2 + 10^2 x 0.8^2) = 56.4
    settings = {
        "rule": "normal",
        "models": ["m"],
        "service_level": 0.95,
        "start": 5,
        "opening_stock": 0,
        "lead_time": 3,
    }
    result = run_simulation(
        [10, 7, 13, 7, 13, 0], forecasts=tables.build_forecasts(4, m=[10] * 5), lead_time_sd=0.8, **settings
    )
    assert get_column(result, "ordered") == [56]


@pytest.mark.parametrize(
    "supply",
    [
        {"lead_time_sd": 2},
        {"lead_time_sd": 2, "review_period": 8},
        {"short_chance": 0.3},
        {"short_chance": 0.3, "rest_after": 3},
    ],
)
def test_paths_meets_service_level_under_supply_risk_only_with_plan_for_lateness(supply):
    sales = np.random.default_rng(0).poisson(50, (400, 40))
    plans = {"aware": {}, "unaware": {"plan_for_lateness": False}}
    settings = {
        "rule": "paths",
        "service_level": 0.9,
        "shortage": "backorder",
        "lead_time": 6,
        "start": 100,
        "warmup": 30,
    }
    aware, unaware = run_simulation(sales, plans=plans, **settings, **supply).summary["cycle_service_level"]
    assert aware > 0.85
    assert unaware < 0.75


def test_replications_give_mean_and_t_interval():
    sales = np.random.default_rng(0).poisson(5, (60, 3))
    settings = {"lead_time": 3, "lead_time_sd": 2, "order_up_to": 25, "opening_stock": 25}
    design = create_design(tables.build_demand(sales), start=0, replications=8, **DEFAULTS, **settings)
    (simulated,) = simulate_cases(PreparedStudy(design, fit_models(design), None), design.cases)
    costs, row = simulated.replications.cost, run_simulation(sales, replications=8, **settings).summary.iloc[0]
    assert costs[0] == run_simulation(sales, **settings).summary["cost_total"][0]
    assert row.cost_total == pytest.approx(costs.mean())
    assert (row.cost_total_low, row.cost_total_high) == pytest.approx(stats.ttest_1samp(costs, 0).confidence_interval())


def test_order_days_determine_reviews_and_protection():
    forecast = tables.build_sample_paths([[1]]).assign(cutoff=MONDAY - pd.Timedelta(days=1), ds=MONDAY)
    settings = {"rule": "newsvendor", "forecasts": forecast, "models": ["m"], "opening_stock": 1, "lead_time": 1}
    result = run_simulation([1] * 9, daily=True, order_days="mon fri", end="2024-01-09", **settings)
    assert get_column(result, "ordered") == [4, 0, 0, 0, 3, 0, 0, 4, 0]
    assert result.summary["cycle_service_level"][0] == 1


def test_order_before_supplier_closure_covers_it():
    settings = {"rule": "perfect_foresight", "lead_time": 1, "opening_stock": 2, "supplier_closed": "2..4"}
    assert get_column(run_simulation([2] * 7, **settings), "ordered") == [2, 8, 0, 0, 0, 2, 2]


def test_item_setting_overrides_supplier_setting():
    items = tables.build_items(supplier=["A", "A", "B"], order_days=[None, "tue", None])
    suppliers = {"A": {"order_days": "Wednesday"}}
    result = run_simulation(
        np.ones((3, 3)), daily=True, items=items, suppliers=suppliers, order_up_to=9, opening_stock=8
    )
    assert get_column(result, "ordered") == [0, 0, 3, 0, 2, 0, 1, 1, 1]
    with pytest.raises(invsim.InputError, match='supplier "C"'):
        run_simulation(np.ones((3, 3)), items=items.drop(columns="order_days"), suppliers={"C": {"moq": 1}})


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"max_order": 14, "case_pack": 4}, 12),
        ({"max_stock": 16}, 11),
        ({"max_stock": 16, "moq": 12}, 0),
        ({"max_order": 0}, 0),
        ({"rule": "never", "min_stock": 7.2}, 0),
        ({"reorder_point": 1, "min_stock": 7.2}, 3),
    ],
)
def test_limits_constrain_order(limits, expected):
    assert get_column(run_simulation([0, 0], order_up_to=30, opening_stock=5, **limits), "ordered")[0] == expected


def test_supplier_minimum_is_topped_up_with_earliest_requirements():
    # The first item requires 10. Two extra periods for all items give 30 + (2 - 1) + 0; the last has a surplus.
    sales = np.tile([10, 1, 10], (12, 1))
    items = tables.build_items(opening_stock=[0, 2, 200])
    settings = {"rule": "perfect_foresight", "lead_time": 0, "start": 6, "shortage_cost": 100}
    result = run_simulation(sales, items=items, supplier_min_units=31, **settings)
    assert result.ledger().query("ds == 6")["ordered"].tolist() == [30, 1, 0]


def test_supplier_order_is_postponed_if_top_up_costs_more_than_shortage():
    settings = {
        "rule": "perfect_foresight",
        "lead_time": 0,
        "opening_stock": 9,
        "supplier_min_value": 100,
        "unit_cost": 1,
    }
    assert get_column(run_simulation([10, 10], shortage_cost=2, **settings), "ordered")[0] == 0
    assert get_column(run_simulation([10, 10], shortage_cost=200, **settings), "ordered")[0] == 100


def test_min_max_postpones_order_below_supplier_minimum_until_stockout_risk():
    settings = {"lead_time": 0, "order_up_to": 6, "opening_stock": 6, "supplier_min_units": 8, "start": 2}
    assert get_column(run_simulation([2] * 7, **settings), "ordered") == [0, 0, 0, 8, 0]


def test_supplier_order_cost_is_charged_once_and_allocated_by_value():
    items = tables.build_items(supplier=["A", "B", "A"], unit_cost=[1, 1, 3])
    result = run_simulation(
        np.zeros((2, 3)), items=items, order_up_to=5, opening_stock=0, supplier_order_cost=40, block_size=1
    )
    assert result.items["cost_ordering"].tolist() == [10, 40, 30]


def test_supplier_order_cost_gives_joint_economic_cycle():
    # Holding a period's demand costs 10, so the cycle is sqrt(2 x 80 / 10) = 4 periods.
    settings = {"rule": "perfect_foresight", "lead_time": 0, "opening_stock": 0, "shortage_cost": 50}
    result = run_simulation(np.tile([7, 3], (6, 1)), supplier_order_cost=80, **settings)
    assert get_column(result, "ordered") == [28, 0, 0, 0, 28, 0, 12, 0, 0, 0, 12, 0]


def test_stock_is_issued_fifo_and_expires_at_end_of_last_period():
    settings = {
        "rule": "never",
        "opening_stock": 5,
        "open_orders": tables.build_orders((1, 4)),
        "unit_cost": 7,
        "salvage_value": 2,
    }
    result = run_simulation([1, 1, 1, 1, 1], shelf_life=3, **settings)
    assert get_column(result, "expired") == [0, 0, 2, 3, 0]
    assert get_column(result, "on_hand") == [4, 7, 4, 0, 0]
    assert result.summary.loc[0, ["cost_waste", "cost_holding", "cost_total"]].tolist() == [25, 15, 50]
    assert result.summary["waste_share"][0] == 5 / 9


def test_projection_excludes_expired_stock():
    settings = {"rule": "perfect_foresight", "lead_time": 2, "opening_stock": 50, "shelf_life": 2}
    plans = {"aware": {}, "unaware": {"plan_for_expiry": False}}
    assert run_simulation([3] * 3, plans=plans, **settings).ledger().query("ds == 0")["ordered"].tolist() == [3, 0]


def test_plan_for_expiry_lowers_cost():
    sales = np.random.default_rng(0).poisson(np.geomspace(0.2, 8, 40), (250, 40))
    plans = {"aware": {}, "unaware": {"plan_for_expiry": False}}
    result = invsim.run(tables.build_demand(sales), period="day", plans=plans, shelf_life=3, price=3)
    assert result.compare("aware", "unaware").winner == "aware"


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"shelf_life": 3, "supplier_order_cost": 40},
        {"shelf_life": 7, "supplier_order_cost": 40},
        {"shelf_life": 3, "order_cost": 1},
        {"shelf_life": 7, "order_cost": 10},
        {"shelf_life": 3, "review_period": 3, "supplier_order_cost": 4},
        {"shelf_life": 1, "moq": 12, "order_cost": 1},
        {"shelf_life": 4, "supplier_min_value": 900},
    ],
)
def test_perishable_lots_cost_within_three_percent_of_textbook(settings):
    sales = np.random.default_rng(0).poisson(np.linspace(5, 15, 10), (200, 10))
    result = invsim.run(
        tables.build_demand(sales), period="day", models=["auto"], unit_cost=5, price=9, lead_time=2, **settings
    )
    assert result.summary["cost_total"][0] < 1.03 * result.references["cost_total"][0]


def test_leftover_of_discontinued_item_is_written_off():
    settings = {"order_up_to": 10, "opening_stock": 10, "unit_cost": 4, "write_off_rate": "50%"}
    result = run_simulation(np.ones((3, 2)), items=tables.build_items(discontinued=[0, None]), **settings)
    assert result.items["cost_waste"].tolist() == [14, 0]


def test_single_purchase_matches_classic_newsvendor():
    # Price 40, cost 10, salvage 0: c_u 30 and c_o 10, so the 0.75 quantile of the season's 2, 4, ... 200.
    paths = tables.build_sample_paths(np.arange(1, 101).repeat(3).reshape(100, 3), cutoff=1)
    settings = {"price": 40, "unit_cost": 10, "holding_cost": 0, "lead_time": 1, "forecasts": paths, "models": ["m"]}
    result = invsim.run(tables.build_demand([1, 1, 0, 60, 50]), single_purchase=2, **settings)
    assert get_column(result, "ordered") == [150, 0, 0]
    row = result.summary.iloc[0]
    assert (row.service_level, row.units_ordered, row.units_expired, row.cost_total) == (0.75, 150, 40, 400)


def test_single_purchases_with_different_lead_times_share_season():
    items = tables.build_items(lead_time=[1, 3])
    result = invsim.run(
        tables.build_demand(np.full((20, 2), 5)), items=items, single_purchase=4, models=["ses"], price=9
    )
    assert get_column(result, "ordered") == [0, 0, 20, 0, 0, 0, 0, 20, 0, 0, 0, 0, 0, 0]
    assert result.items[["demand", "fill_rate", "cycle_service_level"]].to_numpy().tolist() == [[20, 1, 1]] * 2


def test_backorder_wait_and_bullwhip_ratio():
    # One unit waits two periods and one waits one. Orders of 0, 0, 2, 0 have 3 times the demand's variance.
    result = run_simulation(
        [1, 1, 0, 0], lead_time=0, reorder_point=-2, order_up_to=0, opening_stock=0, shortage="backorder"
    )
    assert result.summary.loc[0, ["backorder_wait", "bullwhip"]].tolist() == [1.5, 3]


@pytest.mark.parametrize(
    ("settings", "pattern"),
    [
        ({"order_days": "mon"}, "order_days.*mon.*daily"),
        ({"order_days": "someday"}, "order_days.*someday"),
        ({"supplier_closed": "2024-01-01"}, "supplier_closed.*2024-01-01"),
        ({"lead_time": 0, "lead_time_sd": 1}, "lead_time_sd.*1.*lead_time"),
        ({"moq": 10, "max_order": 5}, "max_order.*5.*moq"),
        ({"min_stock": 10, "max_stock": 5}, "min_stock.*10.*max_stock"),
        ({"shelf_life": "3 days"}, "shelf_life.*0"),
        ({"salvage_value": 2}, "salvage_value.*2.*unit_cost"),
        ({"short_chance": 20}, "short_chance.*20"),
    ],
)
def test_invalid_settings_raise(settings, pattern):
    with pytest.raises(invsim.InputError, match=pattern):
        run_simulation([1, 1], order_up_to=1, **settings)


@pytest.mark.parametrize("days", range(28, 35))
def test_shortage_cost_with_two_order_days_is_independent_of_history_length(days):
    # The gap of 3.5 days counts as 4, so a lost sale costs 10 x 1 x 4.
    settings = {"order_days": "mon thu", "shortage_cost": None, "cost_ratio": 10, "opening_stock": 0}
    result = run_simulation([10] * days, daily=True, rule="never", **settings)
    assert result.summary["cost_shortage"][0] == 40 * 10 * days


def test_plan_review_period_overrides_order_days():
    plans = {"mondays": {}, "daily": {"review_period": 1}, "later": {"review_period": "+7"}}
    result = run_simulation(
        [10] * 28, daily=True, order_up_to=20, lead_time=0, order_days="mon", opening_stock=0, plans=plans
    )
    assert result.summary["orders"].tolist() == [4, 28, 2]


def test_order_dates_from_start_are_tuned_like_their_weekday():
    sales, start = np.random.default_rng(0).poisson(10, (200, 5)), MONDAY + pd.Timedelta(days=140)
    dates = " ".join(pd.date_range(start, periods=11, freq="7D").strftime("%Y-%m-%d"))
    settings = {"rule": "paths", "models": ["ses"], "start": start, "target_fill_rate": 0.9}
    weekly, listed = (run_simulation(sales, daily=True, order_days=days, **settings).summary for days in ("mon", dates))
    pd.testing.assert_frame_equal(weekly, listed)


def test_supplier_order_cost_on_one_row_applies_to_supplier():
    items = tables.build_items(supplier=["S", "S", "T"], supplier_order_cost=[100, None, None])
    settings = {"order_up_to": 10, "lead_time": 0, "opening_stock": 0, "supplier_order_cost": 300}
    assert run_simulation(np.full((5, 3), 10), items=items, **settings).items["cost_ordering"].tolist() == [
        250,
        250,
        1500,
    ]


@pytest.mark.parametrize("rule", ["paths", "newsvendor", "normal"])
def test_single_purchase_season_applies_per_item(rule):
    settings = {"items": tables.build_items(single_purchase=[4, 10]), "lead_time": 6, "price": 10, "unit_cost": 4}
    items = invsim.run(tables.build_demand(np.full((60, 2), 10)), models=["ses"], rule=rule, **settings).items
    assert items["demand"].tolist() == items["units_ordered"].tolist() == [40, 100]
    assert items["fill_rate"].tolist() == [1, 1]


def test_leftover_of_late_single_purchase_is_written_off():
    settings = {"single_purchase": 10, "lead_time": 3, "lead_time_sd": 1.5, "price": 10, "unit_cost": 4}
    result = invsim.run(tables.build_demand(np.full((60, 30), 10)), models=["ses"], **settings)
    items, sold = result.items, result.ledger().groupby("unique_id")["filled"].sum().to_numpy()
    assert items["late_share"].any()
    assert items["units_expired"].tolist() == (items["units_ordered"] - sold).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("supply", [{"lead_time_sd": 1}, {"short_chance": 0.3}, {"max_order": 12}])
def test_cost_causes_are_non_negative_and_sum_to_total(supply):
    sales = np.random.default_rng(0).poisson(10, (120, 10))
    result = invsim.run(
        tables.build_demand(sales), models=["ses", "auto"], price=10, unit_cost=6, lead_time=2, **supply
    )
    causes = result.compare("ses", "auto").cost_causes.set_index("plan")
    total = causes.pop("cost_total")
    assert (causes >= 0).all(axis=None)
    assert causes.sum(axis=1).tolist() == pytest.approx(total.tolist())
    # Without lot rules or supply risk, perfect foresight has no stock and no shortage.
    assert causes["unavoidable"].tolist() == pytest.approx([0, 0], abs=0.5)


def test_order_that_is_both_open_and_recorded_arrives_once():
    both = {"open_orders": tables.build_orders((6, 30)), "recorded_orders": tables.build_orders((3, 30))}
    result = run_simulation([10] * 10, rule="never", lead_time=3, start=5, **both)
    assert get_column(result, "received") == [0, 30, 0, 0, 0]


def test_plans_with_different_seasons_are_scored_on_longest():
    plans = {"short": {}, "long": {"single_purchase": 10}}
    result = invsim.run(tables.build_demand([10] * 60), single_purchase=4, price=10, unit_cost=4, plans=plans)
    assert result.summary[["demand", "units_ordered"]].to_numpy().tolist() == [[100, 40], [100, 100]]
    assert result.references["demand"].tolist() == [100] * 3


@pytest.mark.parametrize(("shelf_life", "months"), [("30 days", 1), ("59 days", 1), ("60 days", 2), ("365 days", 12)])
def test_thirty_days_of_shelf_life_equal_one_month(shelf_life, months):
    demand = tables.build_demand([1] + [0] * 14).assign(ds=pd.date_range("2024-01-01", periods=15, freq="MS"))
    result = invsim.run(demand, rule="never", opening_stock=5, shelf_life=shelf_life, start="2024-01-01", warmup=0)
    assert get_column(result, "expired").index(4) == months - 1


def test_item_with_opening_stock_is_not_ordered_before_launch():
    result = run_simulation([0, 0, 0, 0, 5, 5], order_up_to=20, opening_stock=0, launch=2)
    assert get_column(result, "ordered") == [0, 0, 20, 0, 0, 5]
