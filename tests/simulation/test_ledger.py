"""Ledgers and summaries from `invsim.run`, against hand calculations."""

import numpy as np
import pytest

import invsim
from tests import tables


def run_simulation(sales, in_stock=None, **settings):
    defaults = {"start": 0, "warmup": 0, "rule": "min_max", "holding_cost": 1, "shortage_cost": 10}
    return invsim.run(tables.build_demand(sales, in_stock), **defaults | settings)


def get_column(result, name):
    return result.ledger()[name].tolist()


def test_lost_sales_ledger_and_summary():
    result = run_simulation([4, 3, 6, 0, 2], lead_time=2, order_up_to=8, opening_stock=5, order_cost=7)
    assert get_column(result, "ordered") == [3, 4, 1, 3, 0]
    assert get_column(result, "received") == [0, 0, 3, 4, 1]
    assert get_column(result, "short") == [0, 2, 3, 0, 0]
    assert get_column(result, "on_hand") == [1, 0, 0, 4, 3]
    assert get_column(result, "on_order") == [3, 7, 5, 4, 3]
    row = result.summary.iloc[0]
    assert (row.demand, row.units_short, row.stockout_periods, row.orders) == (15, 5, 2, 4)
    assert (row.cost_holding, row.cost_shortage, row.cost_ordering, row.cost_total) == (8, 50, 28, 86)
    assert (row.fill_rate, row.mean_on_hand, row.closing_stock) == pytest.approx((10 / 15, 1.6, 3))
    # The reviews of periods 0, 1 and 2 cover periods 2, 3 and 4.
    assert row.cycle_service_level == pytest.approx(2 / 3)
    # 1.6 units against 3 a week; 2 a week sold, 52 weeks a year.
    assert (row.days_of_cover, row.turns) == pytest.approx((1.6 / 3 * 365 / 52, 2 * 52 / 1.6))


def test_backlog_is_served_first_and_charged_per_period():
    result = run_simulation([7, 1, 1, 1], lead_time=2, order_up_to=5, opening_stock=5, shortage="backorder")
    assert get_column(result, "ordered") == [0, 7, 1, 1]
    assert get_column(result, "backlog") == [2, 3, 4, 0]
    assert get_column(result, "filled") == [5, 0, 0, 1]
    assert result.summary["cost_shortage"][0] == 90
    assert result.summary["fill_rate"][0] == 0.6


def test_order_with_zero_lead_time_serves_same_period():
    result = run_simulation([3, 5], lead_time=0, order_up_to=4, opening_stock=0)
    assert get_column(result, "received") == [4, 3]
    assert get_column(result, "short") == [0, 1]


def test_min_max_orders_at_reorder_point_but_not_above():
    result = run_simulation([1, 1, 1], lead_time=0, reorder_point=4, order_up_to=9, opening_stock=6)
    assert get_column(result, "ordered") == [0, 0, 5]


def test_lead_time_and_review_period_apply_per_item():
    items = tables.build_items(lead_time=[0, 2], review_period=[2, 3])
    ledger = run_simulation(np.ones((6, 2)), items=items, order_up_to=10, opening_stock=9).ledger()
    assert ledger["ordered"].tolist() == [1, 0, 2, 0, 2, 0, 1, 0, 0, 3, 0, 0]
    assert ledger["received"].tolist() == [1, 0, 2, 0, 2, 0, 0, 0, 1, 0, 0, 3]


def test_cycle_service_level_counts_only_complete_cycles():
    # Cycles are periods 1-2, 3-4 and the incomplete 5. Only the second has a stockout.
    result = run_simulation([0, 1, 1, 1, 9, 9], lead_time=1, review_period=2, order_up_to=5, opening_stock=5)
    assert result.summary["cycle_service_level"][0] == 0.5


def test_warmup_is_simulated_but_not_scored():
    result = run_simulation([9, 1, 1], lead_time=0, order_up_to=3, opening_stock=0, warmup=1)
    assert get_column(result, "short") == [6, 0, 0]
    assert result.summary.loc[0, ["demand", "fill_rate", "cost_total", "orders"]].tolist() == [2, 1, 4, 2]


def test_out_of_stock_period_is_simulated_but_not_scored():
    result = run_simulation([2, 1, 2], in_stock=[1, 0, 1], lead_time=0, order_up_to=5, opening_stock=5)
    assert get_column(result, "on_hand") == [3, 4, 3]
    assert get_column(result, "ordered") == [0, 2, 1]
    assert result.summary.loc[0, ["demand", "cost_holding", "orders"]].tolist() == [4, 6, 1]


def test_open_orders_count_in_position_regardless_of_due_date():
    result = run_simulation(
        [0, 2, 0], lead_time=9, order_up_to=10, opening_stock=2, open_orders=tables.build_orders((1, 3), (8, 4))
    )
    assert get_column(result, "ordered") == [1, 0, 2]
    assert get_column(result, "received") == [0, 3, 0]


def test_open_orders_due_after_history_are_excluded():
    result = run_simulation([1] * 9, order_up_to=3, opening_stock=3, open_orders=tables.build_orders((10, 50)))
    assert max(get_column(result, "on_order")) == 1
    assert "open_orders" in {note.topic for note in result.notes}


def test_recorded_orders_are_unchanged_and_earlier_ones_are_in_transit_in_every_plan():
    recorded = tables.build_orders((0, 9), (1, 4), (3, 2.5))
    settings = {"lead_time": 1, "review_period": 5, "moq": 10, "opening_stock": 0, "recorded_orders": recorded}
    result = run_simulation(
        [1] * 5, start=2, plans={"recorded": {"rule": "recorded"}, "never": {"rule": "never"}}, **settings
    )
    assert get_column(result, "ordered") == [0, 2.5, 0, 0, 0, 0]
    assert get_column(result, "received") == [4, 0, 2.5, 4, 0, 0]


def test_default_opening_stock_is_mean_demand_since_first_sale_times_protection():
    result = run_simulation([0, 0, 3, 0, 4, 0], start=5, lead_time=1, rule="never")
    assert get_column(result, "on_hand") == [5]  # 7 / 3 a period, for 2 periods, rounded up


def test_every_plan_opens_at_current_plan_maximum():
    result = run_simulation([1, 0], start=1, plans={"current": {"order_up_to": 30}, "other": {"order_up_to": 2}})
    assert get_column(result, "on_hand") == [30, 30]


def test_new_item_enters_after_first_sale_and_is_scored_from_first_arrival():
    result = run_simulation([0, 0, 4, 3, 2, 1, 1], start=1, lead_time=2, order_up_to=5)
    assert get_column(result, "ordered") == [0, 0, 5, 0, 0, 1]
    assert result.summary.loc[0, ["demand", "fill_rate", "demand_before_entry"]].tolist() == [2, 1, 9]


def test_launch_allows_stock_before_first_sale():
    result = run_simulation([0, 0, 0, 4], lead_time=1, order_up_to=5, launch=2)
    assert get_column(result, "ordered") == [0, 0, 5, 0]
    assert result.summary["fill_rate"][0] == 1


def test_discontinued_item_is_not_ordered():
    result = run_simulation([1] * 4, lead_time=0, order_up_to=3, opening_stock=2, discontinued=1)
    assert get_column(result, "ordered") == [1, 1, 0, 0]


def test_negative_opening_stock_requires_backorders():
    result = run_simulation([0, 0], lead_time=1, order_up_to=2, opening_stock=-3, shortage="backorder")
    assert get_column(result, "backlog") == [3, 0]
    assert get_column(result, "ordered") == [5, 0]
    with pytest.raises(invsim.InputError, match=r"opening_stock.*-3.*backorder"):
        run_simulation([0, 0], order_up_to=2, opening_stock=-3)


def test_fill_rate_is_nan_without_demand():
    assert np.isnan(run_simulation([0, 0], order_up_to=1, opening_stock=1).summary["fill_rate"][0])


def test_fractional_rounding_error_is_not_a_stockout():
    result = run_simulation([0.1] * 3, rule="never", opening_stock=0.3)
    assert result.summary["stockout_periods"][0] == 0
