"""Invariants for any demand and any item settings."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import invsim
from tests import tables

pytestmark = pytest.mark.slow

fast_settings = settings(max_examples=12, deadline=None, derandomize=True, database=None)
ITEM_COUNT = 6
seeds = st.integers(0, 10_000)
rules = st.sampled_from(["paths", "newsvendor", "normal", "cover", "min_max"])


def build_column_strategy(values):
    return st.lists(values, min_size=ITEM_COUNT, max_size=ITEM_COUNT)


item_tables = st.builds(
    tables.build_items,
    lead_time=build_column_strategy(st.integers(0, 4)),
    review_period=build_column_strategy(st.integers(1, 3)),
    moq=build_column_strategy(st.sampled_from([0, 0, 2.5, 12])),
    case_pack=build_column_strategy(st.sampled_from([1, 1, 0.5, 5])),
    order_cost=build_column_strategy(st.sampled_from([0, 0.2])),
    shortage=build_column_strategy(st.sampled_from(["lost", "backorder"])),
)
OPTIONAL_SETTINGS = [
    {"lead_time_sd": [0, 1.5], "short_chance": [0, 0.4], "rest_after": [None, 2]},
    {"shelf_life": [None, 1, 2, 6], "write_off_rate": [0, 0.5], "discontinued": [None, 55, 100]},
    {"supplier": ["A", "B"], "supplier_min_units": [0, 30], "supplier_order_cost": [0, 0.3]},
    {"max_order": [None, 15], "max_stock": [None, 30], "min_stock": [0, 2], "supplier_closed": [None, "50..53 80..90"]},
]


@st.composite
def add_optional_settings(draw, items):
    """Return `items` with a random subset of the setting groups in `OPTIONAL_SETTINGS`."""
    items = draw(items)
    for group in OPTIONAL_SETTINGS:
        if draw(st.booleans()):
            items = items.assign(
                **{name: draw(build_column_strategy(st.sampled_from(values))) for name, values in group.items()}
            )
    return items.assign(lead_time=items["lead_time"].clip(lower=1)) if "lead_time_sd" in items else items


item_tables = add_optional_settings(item_tables)
POLICY_SETTINGS = {"cover": 4, "reorder_point": 5, "order_up_to": 14}


@fast_settings
@given(seeds, item_tables, rules, st.sampled_from([1, 0.37]))
def test_stock_balances_in_every_period(seed, items, rule, unit):
    sales = tables.generate_sales(seed, width=ITEM_COUNT) * unit
    result = invsim.run(tables.build_demand(sales), items=items, rule=rule, models=["ses"], **POLICY_SETTINGS)
    opening = result.items.set_index("unique_id")["opening_stock"]
    for item in items.itertuples():
        ledger = result.ledger(item.unique_id)
        issued = ledger["demand" if item.shortage == "backorder" else "filled"]
        net_stock = opening[item.unique_id] + (ledger["received"] - issued - ledger["expired"]).cumsum()
        np.testing.assert_allclose(ledger["on_hand"] - ledger["backlog"], net_stock, atol=1e-6)
        in_transit = (ledger["ordered"] - ledger["received"] - ledger["cancelled"]).cumsum()
        np.testing.assert_allclose(ledger["on_order"], in_transit, atol=1e-6)
        if "lead_time_sd" not in items:
            np.testing.assert_allclose(ledger["received"], ledger["ordered"].shift(item.lead_time, fill_value=0))
        assert (ledger[["filled", "short", "on_hand", "backlog", "on_order"]] >= 0).all(axis=None)
        assert not (ledger["on_hand"] * ledger["backlog"]).any()
        quantities = ledger["ordered"][ledger["ordered"] > 0]
        assert (quantities >= item.moq).all()
        assert not (quantities % item.case_pack).any()
        assert not (quantities.index % item.review_period).any()


@fast_settings
@given(seeds, item_tables, rules, st.integers(70, 119), st.booleans())
def test_future_demand_does_not_change_earlier_orders(seed, items, rule, change_period, drop_zero_rows):
    sales = tables.generate_sales(seed, periods=120, width=ITEM_COUNT)
    in_stock = np.random.default_rng(seed).random(sales.shape) > 0.05
    other, other_in_stock = sales.copy(), in_stock.copy()
    other[change_period:] = tables.generate_sales(seed + 1, periods=120, width=ITEM_COUNT)[change_period:] * 7.3 + 1
    other_in_stock[change_period:] = True
    sales[[0, -1]] += 1
    other[0] += 1

    def compute_early_orders(sales, in_stock):
        demand = tables.build_demand(sales, in_stock)
        if drop_zero_rows:
            demand = demand[(demand["y"] > 0) | ~demand["in_stock"]]
        ledger = invsim.run(demand, items=items, rule=rule, start=70, **POLICY_SETTINGS).ledger()
        return ledger.loc[ledger["ds"] <= change_period, "ordered"].tolist()

    assert compute_early_orders(sales, in_stock) == compute_early_orders(other, other_in_stock)


@fast_settings
@given(seeds, item_tables, rules, st.integers(1, 5), st.integers(1, 3), st.sampled_from([1, 0.37]))
def test_results_are_independent_of_row_order_block_size_and_workers(seed, items, rule, block_size, workers, unit):
    demand = tables.build_demand(tables.generate_sales(seed, width=ITEM_COUNT) * unit)
    expected = invsim.run(demand, items=items, rule=rule, **POLICY_SETTINGS)
    shuffled = {"items": items.sample(frac=1, random_state=seed), "block_size": block_size, "workers": workers}
    other = invsim.run(demand.sample(frac=1, random_state=seed), rule=rule, **POLICY_SETTINGS, **shuffled)
    pd.testing.assert_frame_equal(expected.items, other.items, check_exact=True)
    pd.testing.assert_frame_equal(expected.summary, other.summary, check_exact=True)


@fast_settings
@given(seeds, item_tables, rules)
def test_each_grid_point_equals_a_single_run(seed, items, rule):
    demand = tables.build_demand(tables.generate_sales(seed, periods=90, width=ITEM_COUNT))
    items = items.drop(columns="lead_time")
    common = {"items": items, "rule": rule, "start": 60, "warmup": 6, "opening_stock": 8, **POLICY_SETTINGS}
    grid = invsim.run(demand, models=["ses", "auto"], what_if={"cost_ratio": [3, 40], "lead_time": [1, 3]}, **common)
    for row in grid.summary.iloc[[0, 3, 5, 6]].to_dict("records"):
        grid_point = {name: row.pop(name) for name in ("cost_ratio", "lead_time")}
        single_run = invsim.run(demand, models=[row["plan"]], **grid_point, **common).summary
        pd.testing.assert_series_equal(single_run.iloc[0], pd.Series(row, name=0), check_exact=True)
