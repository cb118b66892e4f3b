"""Invariants under random combinations of all settings.

INVSIM_CASES=5000 runs that many scenarios, from the seed INVSIM_FIRST_CASE on.
"""

import os

import numpy as np
import pandas as pd
import pytest

import invsim
from invsim.config.plan_settings import PlanSettings
from tests import tables
from tests.combinations.scenarios import PERIOD_COUNT, START, VALUES, choose, draw_scenario

pytestmark = pytest.mark.slow

FIRST_SEED, CASE_COUNT = int(os.environ.get("INVSIM_FIRST_CASE", 0)), int(os.environ.get("INVSIM_CASES", 32))
SEEDS = range(FIRST_SEED, FIRST_SEED + CASE_COUNT)
CATALOGUE_SEEDS = SEEDS[:: 16 if CASE_COUNT < 500 else 50]
"""The statistical properties need a larger catalogue, so they get fewer cases."""
TOLERANCE = 1e-6
_CLEARED_BY = {
    "review_period": ["order_days"],
    "order_up_to": ["reorder_quantity"],
    "reorder_quantity": ["order_up_to"],
}
"""The settings that a what-if of another setting replaces."""


def call_or_refuse(function, **settings):
    """Return the result, or None if the settings are refused. Any other exception fails the test."""
    try:
        return function(**settings)
    except invsim.InputError:
        return None


def is_in_ranges(periods, ranges):
    return np.any([(first <= periods) & (periods <= last) for first, last in ranges], axis=0)


def assert_ledger_balances(scenario, item, ledger, outcome):
    issued = ledger["demand" if scenario.get_item_value("shortage", item) == "backorder" else "filled"]
    net_stock = outcome["opening_stock"] + (ledger["received"] - issued - ledger["expired"]).cumsum()
    np.testing.assert_allclose(ledger["on_hand"] - ledger["backlog"], net_stock, atol=TOLERANCE)
    opening_pipeline = ledger["on_order"] - (ledger["ordered"] - ledger["received"] - ledger["cancelled"]).cumsum()
    assert np.ptp(opening_pipeline) < TOLERANCE
    assert all((values >= -TOLERANCE).all() for name, values in ledger.items() if values.dtype == float)
    assert not (ledger["on_hand"] * ledger["backlog"]).any()


def assert_ledger_sums_to_outcome(scenario, item, ledger, outcome):
    totals = {name: values[ledger["scored"]].sum() for name, values in ledger.items() if values.dtype == float}
    expected = {"demand": totals["demand"], "units_short": totals["short"], "closing_stock": ledger["on_hand"][-1]}
    expected["mean_on_hand"] = totals["on_hand"] / max(ledger["scored"].sum(), 1)
    if scenario.get_item_value("single_purchase", item):
        # The purchase counts, although it precedes the scored periods.
        expected["units_ordered"] = ledger["ordered"].sum()
    else:
        expected |= {"units_ordered": totals["ordered"], "units_expired": totals["expired"]}
    assert {name: outcome[name] for name in expected} == pytest.approx(expected, abs=TOLERANCE)


def assert_orders_obey_terms(scenario, item, ledger):
    def get_value(name, default=None):
        return scenario.get_item_value(name, item, default)

    is_ordered = ledger["ordered"] > 0
    quantity, periods = ledger["ordered"][is_ordered], ledger["period"][is_ordered]
    assert (quantity >= get_value("moq", 0) - TOLERANCE).all()
    assert (quantity <= get_value("max_order", np.inf) + TOLERANCE).all()
    if pack := get_value("case_pack"):
        np.testing.assert_allclose(quantity / pack, np.rint(quantity / pack), atol=TOLERANCE)
    position = ledger["on_hand"] + ledger["on_order"] - ledger["backlog"]
    assert (position[is_ordered] <= get_value("max_stock", np.inf) + TOLERANCE).all()
    assert (periods <= min(get_value("discontinued", np.inf), get_value("sell_until", np.inf))).all()
    assert not is_in_ranges(periods, get_value("supplier_closed", [(-1, -1)])).any()
    assert is_in_ranges(periods, get_value("order_days", [(0, PERIOD_COUNT)])).all()
    assert len(quantity) <= 1 or not get_value("single_purchase")
    if scenario.sales[: ledger["period"][0], item].sum() == 0:
        assert (periods >= get_value("launch", 0)).all()


def assert_supplier_minimums_hold(scenario, ledgers):
    for supplier in set(scenario.suppliers):
        items = [item for item, name in enumerate(scenario.suppliers) if name == supplier]
        units = sum(ledgers[item]["ordered"] for item in items)
        minimum = max(scenario.get_item_value("supplier_min_units", item, 0) for item in items)
        assert (units[units > 0] >= minimum - TOLERANCE).all()


def check_replay(scenario, with_report):
    window = {"start": scenario.format_value("launch", START)} if scenario.rng.random() < 0.7 else {}
    if (result := call_or_refuse(invsim.run, **scenario.build_settings(), **window)) is None:
        return
    assert not with_report or result.findings.finding
    summary = result.summary.iloc[0]
    table, outcomes = result.ledger(plans=summary["plan"]), result.items[result.items["plan"] == summary["plan"]]
    table["period"] = pd.Index(scenario.get_labels(np.arange(PERIOD_COUNT))).get_indexer(table["ds"])
    ledgers = [{name: rows[name].to_numpy() for name in rows} for _, rows in table.groupby("unique_id")]
    for item, (ledger, outcome) in enumerate(zip(ledgers, outcomes.to_dict("records"), strict=True)):
        assert_ledger_balances(scenario, item, ledger, outcome)
        if "replications" not in scenario.other_settings:
            assert_ledger_sums_to_outcome(scenario, item, ledger, outcome)
        if scenario.values["rule"] != "recorded":
            assert_orders_obey_terms(scenario, item, ledger)
    if scenario.values["rule"] != "recorded":
        assert_supplier_minimums_hold(scenario, ledgers)
    totals = ["demand", "units_short", "units_ordered", "mean_on_hand", "cost_total"]
    np.testing.assert_allclose(outcomes[totals].sum(skipna=False), summary[totals].to_numpy(float), equal_nan=False)


def check_order_equals_first_replayed_order(scenario):
    stock = scenario.rng.choice([0.0, 3, 40], len(scenario.suppliers)).tolist()
    scenario.values |= {"on_hand": stock, "opening_stock": stock, "on_order": None}
    scenario.other_settings["models"] = scenario.other_settings["models"][:1]
    settings = scenario.build_settings(stop=START)
    if (forecasts := settings.get("forecasts")) is not None:
        settings["forecasts"] = forecasts[forecasts["cutoff"] < scenario.get_labels(START)]
    if (orders := call_or_refuse(invsim.order, **settings)) is None:
        return
    budget = orders.items["spend"].sum() / 2
    if budget > 0 and (limited := call_or_refuse(invsim.order, **settings, budget=budget)):
        assert limited.items["spend"].sum() <= budget + TOLERANCE
        assert (limited.items["quantity"] <= orders.items["quantity"]).all()
    # Without sell_until, the end of the replay determines the last order of a discontinued item.
    start = scenario.format_value("launch", START)
    window = {"start": start, "warmup": 0, "end": start if "discontinued" in scenario.values else None}
    if result := call_or_refuse(invsim.run, **scenario.build_settings(), **window):
        first_orders = result.ledger().groupby("unique_id")["ordered"].first()
        np.testing.assert_allclose(orders.items["quantity"], first_orders, atol=TOLERANCE)


def check_grid_point_equals_single_run(scenario):
    rng, values = scenario.rng, scenario.values
    name = choose(rng, [name for name in VALUES if name not in ("rule", "cost_ratio")])
    # The default opening stock and cost_ratio follow the base scenario, so they would differ.
    for dropped in (name, "cost_ratio", *_CLEARED_BY.get(name, ())):
        values.pop(dropped, None)
    if name in ("lead_time", "lead_time_sd"):
        # A what-if overrides the estimates from deliveries, and the scenario's value does not.
        scenario.other_settings.pop("deliveries", None)
    values |= {key: value for key, value in {"opening_stock": 7, "shortage_cost": 4}.items() if key != name}
    settings = scenario.build_settings() | {"start": scenario.format_value("launch", START), "warmup": 6}
    options = [scenario.format_value(name, VALUES[name][index]) for index in rng.permutation(len(VALUES[name]))[:2]]
    if grid := call_or_refuse(invsim.run, **settings, what_if={name: options}):
        single = invsim.run(**settings | {name: options[1], "block_size": None}).summary
        columns = ["demand", "units_short", "units_ordered", "mean_on_hand", "cost_total"]
        np.testing.assert_array_equal(grid.summary[columns][1::2], single[columns])


def test_every_plan_setting_is_drawn():
    assert VALUES.keys() == PlanSettings.model_fields.keys()


@pytest.mark.parametrize("seed", SEEDS)
def test_invariants_hold(seed):
    check_replay(draw_scenario(seed), with_report=seed % 8 == 0)
    (check_order_equals_first_replayed_order, check_grid_point_equals_single_run)[seed % 2](draw_scenario(seed))


def draw_stationary_catalogue(seed, item_count, period_count):
    """Return Poisson sales, and settings under which every service level can be reached."""
    rng = np.random.default_rng(seed)
    sales = rng.poisson(rng.uniform(0.5, 1.5, item_count) * choose(rng, [3, 12, 60]), (period_count, item_count))
    names = ("review_period", "moq", "case_pack", "shortage", "order_cost", "supplier_min_value", "supplier_order_cost")
    settings = {name: choose(rng, VALUES[name]) for name in names if rng.random() < 0.35}
    if rng.random() < 0.35:
        settings |= {"short_chance": choose(rng, [0.3, 1]), "short_share": choose(rng, [0.2, 0.5])}
    common = {"models": [choose(rng, ["ses", "auto"])], "price": 10, "unit_cost": 6, "lead_time": int(rng.integers(5))}
    return rng, sales, settings | common


@pytest.mark.parametrize("seed", CATALOGUE_SEEDS)
def test_promised_service_is_roughly_met(seed):
    rng, sales, settings = draw_stationary_catalogue(seed, 60, 220)
    name, column = choose(rng, [("service_level", "cycle_service_level"), ("target_fill_rate", "fill_rate")])
    promise = choose(rng, [0.8, 0.9, 0.97])
    achieved = invsim.run(tables.build_demand(sales), **settings, **{name: promise}).summary[column][0]
    assert 1 - achieved <= 1.25 * (1 - promise) + 0.02
    if not settings.keys() & {"moq", "case_pack", "order_cost", "supplier_min_value", "supplier_order_cost"}:
        assert 1 - achieved >= 0.4 * (1 - promise) - 0.01


@pytest.mark.parametrize("seed", CATALOGUE_SEEDS)
def test_risk_with_matches_simulated_stockout_frequency(seed):
    rng, sales, settings = draw_stationary_catalogue(seed, 500, 110)
    lead_time, cycle = settings["lead_time"], settings.get("review_period", 1)
    stock = np.rint(sales.mean(axis=0) * rng.uniform(0, lead_time + cycle, 500))
    settings |= {"items": tables.build_items(on_hand=stock, opening_stock=stock), "service_level": 0.8}
    risk = invsim.order(tables.build_demand(sales[:100]), **settings).items["risk_with"]
    ledger = invsim.run(tables.build_demand(sales), start=100, warmup=0, **settings).ledger()
    arrival_cycle = ledger[ledger["ds"].between(100 + lead_time, 100 + lead_time + cycle - 1)]
    frequency = (arrival_cycle.groupby("unique_id")["short"].sum() > 0).mean()
    assert frequency == pytest.approx(risk.mean(), abs=0.03 + 3 * np.sqrt((risk * (1 - risk)).sum()) / 500)


@pytest.mark.parametrize("seed", CATALOGUE_SEEDS)
def test_unrelated_item_changes_other_orders_only_slightly(seed):
    rng, sales, settings = draw_stationary_catalogue(seed, 30, 110)
    unrelated = rng.poisson(choose(rng, [0.05, 5, 100]), 110) * rng.geometric(choose(rng, [1, 0.5]), 110)

    def compute_needs(sales):
        items = tables.build_items(supplier=["A"] * 30 + ["B"] * (sales.shape[1] - 30))
        orders = invsim.order(tables.build_demand(sales), items=items, on_hand=0, **settings).items
        return orders.loc[orders["supplier"] == "A", "need"].to_numpy()

    np.testing.assert_allclose(
        compute_needs(np.column_stack([sales, unrelated])), compute_needs(sales), rtol=0.15, atol=1
    )
