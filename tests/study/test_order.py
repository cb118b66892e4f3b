"""`invsim.order` end to end: quantities, levels, budgets and diagnostics."""

import numpy as np
import pytest

import invsim
from tests import tables
from tests.study.helpers import build_daily_demand, index_by_topic


def get_flagged_items(orders, topic):
    """Return the items of each note with `topic`."""
    return [note.items for note in orders.notes if note.topic == topic]


def test_order_equals_first_order_of_simulation_that_starts_today():
    sales = tables.generate_sales(4, periods=121, width=30)
    sales[0] += 1
    stock = np.arange(30) % 7
    settings = {
        "models": ["auto"],
        "lead_time": 2,
        "moq": 4,
        "order_cost": 0.05,
        "open_orders": tables.build_orders((121, 3)),
    }
    orders = invsim.order(tables.build_demand(sales[:120]), items=tables.build_items(on_hand=stock), **settings)
    result = invsim.run(
        tables.build_demand(sales), items=tables.build_items(opening_stock=stock), start=120, **settings
    )
    assert orders.items["quantity"].sum() > 0
    assert orders.items["quantity"].tolist() == result.ledger()["ordered"].tolist()


def test_order_line_matches_hand_calculation():
    # The ten paths total 2, 4, ... 20 over two periods. At 0.8 that is 16, less 3 on hand and 2 on order.
    paths = tables.build_sample_paths(np.arange(1, 11).repeat(2).reshape(10, 2), cutoff=9)
    items = tables.build_items(on_hand=[3], supplier=["Acme"], unit_cost=[2.5], case_pack=[6])
    settings = {
        "rule": "newsvendor",
        "service_level": 0.8,
        "shortage": "backorder",
        "open_orders": tables.build_orders((11, 2)),
    }
    orders = invsim.order(tables.build_demand([5] * 10), forecasts=paths, items=items, models=["m"], **settings)
    line = orders.lines.iloc[0]
    assert (line.need, line.quantity, line.excess, line.spend, line.arrival, line.on_order) == (11, 12, 1, 30, 11, 2)
    assert (line.risk_without, line.risk_with) == pytest.approx((0.8, 0.2))
    assert (line.reorder_point, line.order_up_to) == (15, 21)
    assert orders.suppliers.iloc[0].tolist() == ["Acme", 1, 12, 30, 2.5]


def test_levels_of_min_max_plan_are_its_parameters():
    orders = invsim.order(tables.build_demand([5] * 10), on_hand=50, rule="min_max", reorder_point=17, order_up_to=40)
    assert orders.items.loc[0, ["quantity", "reorder_point", "order_up_to"]].tolist() == [0, 17, 40]


def test_item_without_on_hand_is_excluded():
    orders = invsim.order(tables.build_demand(np.full((30, 2), 5)), items=tables.build_items(on_hand=[0, None]))
    assert orders.items["unique_id"].tolist() == ["i0"]
    assert get_flagged_items(orders, "no_on_hand") == [("i1",)]
    with pytest.raises(invsim.InputError, match="on_hand"):
        invsim.order(tables.build_demand([5] * 30))


def test_overdue_order_counts_and_discontinued_item_is_not_ordered():
    items = tables.build_items(on_hand=[0, 0], discontinued=[None, 20])
    settings = {"rule": "min_max", "order_up_to": 10, "open_orders": tables.build_orders((25, 4))}
    assert invsim.order(tables.build_demand(np.full((30, 2), 5)), items=items, **settings).items[
        "quantity"
    ].tolist() == [
        6,
        0,
    ]


def test_model_with_least_validation_cost_is_selected():
    sales = np.random.default_rng(0).poisson(20, (100, 20))
    orders = invsim.order(tables.build_demand(sales), on_hand=0, models=["naive", "ses"])
    assert orders.plan == "ses"


def test_budget_is_allocated_to_units_with_highest_return():
    # Both items need 10 at a cost of 2. A lost sale of the second costs more, so it is served first.
    items = tables.build_items(on_hand=[0, 0], shortage_cost=[5, 9])
    settings = {"items": items, "lead_time": 0, "unit_cost": 2, "models": ["ses"]}
    demand = tables.build_demand(np.full((30, 2), 10))
    assert invsim.order(demand, budget=27, **settings).items["quantity"].tolist() == [3, 10]
    assert invsim.order(demand, budget=40, **settings).items["quantity"].tolist() == [10, 10]


def test_budget_allocation_respects_supplier_minimum():
    items = tables.build_items(
        on_hand=[0, 0, 0], shortage_cost=[7, 9, 5], supplier=["A", "B", "C"], supplier_min_value=[20, 0, 0]
    )
    orders = invsim.order(
        tables.build_demand(np.full((30, 3), 10)), items=items, lead_time=0, unit_cost=2, budget=30, models=["ses"]
    )
    assert orders.items["quantity"].tolist() == [0, 10, 5]


def test_nothing_is_ordered_from_supplier_that_is_closed_today():
    items = tables.build_items(on_hand=[0, 0], supplier_closed=[None, "30..31"])
    orders = invsim.order(tables.build_demand(np.full((30, 2), 5)), items=items, rule="min_max", order_up_to=9)
    assert orders.items[["quantity", "order_up_to"]].to_numpy().tolist() == [[9, 9], [0, 9]]


@pytest.mark.parametrize("shortage", ["lost", "backorder"])
def test_order_due_after_protection_interval_does_not_lower_risk(shortage):
    settings = {"on_hand": 10, "open_orders": tables.build_orders((60, 200)), "shortage": shortage}
    assert invsim.order(tables.build_demand([10] * 40), **settings).items["risk_without"][0] == 1


def test_recorded_orders_in_transit_count_as_on_order():
    orders = invsim.order(
        tables.build_demand([5] * 30), on_hand=0, lead_time=3, recorded_orders=tables.build_orders((20, 9), (29, 500))
    )
    assert orders.items.loc[0, ["on_order", "quantity"]].tolist() == [500, 0]


@pytest.mark.parametrize(("shortage", "quantity"), [("lost", 9), ("backorder", 12)])
def test_negative_on_hand_is_backlog_or_zero(shortage, quantity):
    orders = invsim.order(tables.build_demand([5] * 30), on_hand=-3, rule="min_max", order_up_to=9, shortage=shortage)
    assert orders.items.loc[0, ["quantity", "on_order"]].tolist() == [quantity, 0]
    assert ("negative_on_hand" in {note.topic for note in orders.notes}) == (shortage == "lost")


@pytest.mark.parametrize("day_count", [70, 73, 76])
@pytest.mark.parametrize(
    ("calendar", "gap"),
    [({"order_days": "mon"}, 7), ({"order_days": "mon tue"}, 6), ({"supplier_closed": "sat sun"}, 3)],
)
def test_levels_cover_longest_weekly_gap_on_any_day(day_count, calendar, gap):
    orders = invsim.order(build_daily_demand([10] * day_count), models=["ses"], on_hand=30, lead_time=2, **calendar)
    assert orders.items["order_up_to"].tolist() == [10 * (gap + 2)]


@pytest.mark.slow
@pytest.mark.parametrize(("shelf_life", "maximum"), [(2, np.nan), (3, np.nan), (4, 40)])
def test_levels_are_undefined_if_stock_expires_within_protection_interval(shelf_life, maximum):
    settings = {"models": ["ses"], "lead_time": 3, "shelf_life": shelf_life, "price": 3, "unit_cost": 1}
    orders = invsim.order(tables.build_demand([10] * 60), on_hand=0, **settings)
    np.testing.assert_array_equal(orders.items.loc[0, ["quantity", "order_up_to"]].astype(float), [10, maximum])
    assert bool(get_flagged_items(orders, "no_levels")) == np.isnan(maximum)
    result = invsim.run(
        tables.build_demand([10] * 60), plans={"current": {"rule": "min_max", "order_up_to": 70}}, **settings
    )
    action = result.findings.tables["actions"].iloc[0]
    np.testing.assert_array_equal(action["order_up_to"], maximum)
    assert (action["action"], action["why"]) == ("cut or stop", "")


@pytest.mark.parametrize("on_order", [30, 30.5, 1])
def test_on_order_total_counts_in_full(on_order):
    items = tables.build_items(**{"Stock": [5], "Qty on order": [on_order]})
    orders = invsim.order(tables.build_demand([10] * 30), items=items, lead_time=4, rule="min_max", order_up_to=50.0)
    assert orders.items.loc[0, ["on_order", "quantity"]].tolist() == [on_order, np.floor(45.5 - on_order)]


def test_on_order_total_arrives_evenly_unless_open_orders_are_given():
    # Four deliveries of 10 just meet the lead time's demand, so the order is for its own period alone.
    settings = {"models": ["ses"], "lead_time": 4, "on_hand": 0, "on_order": 40}
    even = invsim.order(tables.build_demand([10] * 30), **settings)
    assert even.items["quantity"].tolist() == [10]
    assert not get_flagged_items(even, "runs_out")
    dated = invsim.order(tables.build_demand([10] * 30), open_orders=tables.build_orders((31, 7)), **settings)
    assert dated.items["on_order"].tolist() == [7]
    assert get_flagged_items(dated, "on_order") == get_flagged_items(dated, "runs_out") == [("i0",)]


def test_dormant_item_is_stocked_for_about_one_period():
    sales = np.random.default_rng(0).poisson(1200, (60, 4))
    sales[-12:, 0] = 0
    settings = {"lead_time": 2, "price": 2.5, "unit_cost": 1.25}
    orders = invsim.order(tables.build_demand(sales), on_hand=0, **settings)
    assert orders.items["order_up_to"][0] < 1.5 * 1200 < 3 * 1200 < orders.items["order_up_to"][1]
    assert get_flagged_items(orders, "dormant") == [("i0",)]


def test_ignored_item_columns_are_flagged():
    items = tables.build_items(on_hand=[0, 0], Status=["Active", "Obsolete"], Allocated=[5, 0], lead_time=[14, 21])
    orders = invsim.order(
        tables.build_demand(np.full((30, 2), 5)), items=items, lead_time=2, rule="min_max", order_up_to=9
    )
    assert get_flagged_items(orders, "withdrawn") == [("i1",)]
    notes = index_by_topic(orders.notes)
    assert '"Allocated"' in notes["uncounted_stock"].text
    assert "lead_time" in notes["overridden"].text
    assert "14 to 21 weeks" in notes["lead_time_span"].text


def test_demand_spike_is_flagged():
    sales = np.full((30, 2), 5.0)
    sales[7, 1] = 4006381333931  # A barcode in the quantity column.
    assert get_flagged_items(invsim.order(tables.build_demand(sales), on_hand=0), "spike") == [("i1",)]


def test_plan_is_not_selected_for_lower_shortage_cost():
    plans = {"low_ratio": {"cost_ratio": 0.1}, "base": {}}
    assert invsim.order(tables.build_demand(tables.generate_sales(1)), on_hand=0, price=10, plans=plans).plan == "base"


@pytest.mark.parametrize(("on_hand", "quantity"), [(0, 100), (70, 70), (500, 0)])
def test_stock_remaining_at_season_start_reduces_single_purchase(on_hand, quantity):
    settings = {"single_purchase": 10, "lead_time": 4, "price": 10, "unit_cost": 4}
    assert (
        invsim.order(tables.build_demand([10] * 60), models=["ses"], on_hand=on_hand, **settings).items["quantity"][0]
        == quantity
    )


def test_on_order_total_of_one_item_keeps_recorded_orders_of_another():
    settings = {
        "items": tables.build_items(on_order=[None, 5]),
        "recorded_orders": tables.build_orders((29, 80)),
        "lead_time": 3,
    }
    orders = invsim.order(tables.build_demand(np.full((30, 2), 10)), on_hand=0, **settings)
    assert orders.items["on_order"].tolist() == [80, 5]


@pytest.mark.parametrize(("due", "expected"), [(31, []), (32, [("i0",)])])
def test_stockout_is_flagged_if_open_order_arrives_too_late(due, expected):
    settings = {"models": ["ses"], "lead_time": 4, "on_hand": 10, "open_orders": tables.build_orders((due, 200))}
    assert get_flagged_items(invsim.order(tables.build_demand([10] * 30), **settings), "runs_out") == expected


def test_items_postponed_by_supplier_minimum_are_flagged():
    settings = {"rule": "min_max", "order_up_to": 20, "max_order": 20, "supplier_min_units": 100}
    assert get_flagged_items(invsim.order(tables.build_demand([10] * 30), on_hand=0, **settings), "waiting") == [
        ("i0",)
    ]
