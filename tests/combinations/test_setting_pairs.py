"""Pairs of settings whose combined effect has a known value, through the public functions."""

import numpy as np
import pandas as pd
import pytest

import invsim
from invsim.api import load_scenario
from invsim.study.design import build_design
from invsim.study.loading import load_dataset
from invsim.study.preparation import PreparedStudy, fit_models
from invsim.study.tuning import simulate_validation_window
from tests import tables

COSTS = {"models": ["ses"], "price": 10, "unit_cost": 6}
CONSTANT = tables.build_demand([100] * 60)


def draw_demand(rate, item_count, period_count=156):
    return tables.build_demand(np.random.default_rng(0).poisson(rate, (period_count, item_count)))


def run_summary(demand, **settings):
    return invsim.run(demand, **COSTS | settings).summary.iloc[0]


def order_row(demand=CONSTANT, **settings):
    return invsim.order(demand, **COSTS | {"on_hand": 0} | settings).items.iloc[0]


def list_orders(result):
    return result.ledger().query("ordered > 0")[["ds", "ordered"]].to_numpy().tolist()


def get_topics(result):
    return {note.topic for note in result.notes}


class TestPromisedService:
    @pytest.mark.parametrize("rule", ["paths", "newsvendor", "normal"])
    @pytest.mark.parametrize("terms", [{"supplier_order_cost": 400}, {"supplier_min_value": 9000}])
    def test_fixed_level_is_met_under_supplier_terms(self, rule, terms):
        row = run_summary(draw_demand(5, 20), lead_time=2, service_level=0.9, rule=rule, **terms)
        assert row["cycle_service_level"] > 0.88

    @pytest.mark.parametrize("terms", [{"order_cost": 50}, {"moq": 60}, {"supplier_order_cost": 1500}])
    def test_target_fill_rate_is_met_under_lots(self, terms):
        assert run_summary(draw_demand(3, 60), lead_time=2, target_fill_rate=0.8, **terms)["fill_rate"] > 0.78

    @pytest.mark.parametrize("rule", ["paths", "newsvendor", "normal"])
    def test_single_purchase_buys_target_share_of_known_demand(self, rule):
        assert order_row(single_purchase=8, target_fill_rate=0.75, rule=rule)["quantity"] == 600

    def test_single_purchase_has_expected_shortage_of_target(self):
        # For demand of 1, 2, ... 100, stock of 68 lacks 32 x 33 / 200 = 5.28 on average, and 69 lacks 4.96 < 5.05.
        forecasts = tables.build_sample_paths(np.arange(1, 101)[:, None], cutoff=59)
        settings = {"forecasts": forecasts, "models": ["m"], "lead_time": 0, "uncertainty": "model"}
        assert order_row(single_purchase=1, target_fill_rate=0.9, **settings)["quantity"] == 69

    def test_target_fill_rate_applies_without_history_to_tune_on(self):
        assert order_row(tables.build_demand([100] * 6), target_fill_rate=0.8)["quantity"] == 80


class TestSinglePurchase:
    def test_long_lead_time_arrives_in_time_among_replenished_items(self):
        items = tables.build_items(lead_time=[12, 1, 1], single_purchase=[8, None, None])
        result = invsim.run(tables.build_demand(np.full((90, 3), 100)), items=items, **COSTS)
        assert result.items.loc[0, ["demand", "units_ordered", "fill_rate"]].tolist() == [800, 800, 1]
        assert result.ledger("i0").query("scored")["demand"].sum() == 800

    @pytest.mark.parametrize("terms", [{"supplier_closed": "60..63"}, {"order_days": "58 62"}])
    def test_is_placed_today_only_on_an_order_day(self, terms):
        assert order_row(single_purchase=8, **terms)["quantity"] == 0

    def test_is_placed_before_a_closure(self):
        # The season is periods 52 to 59. An order in period 47 arrives three periods early, and sells from then on.
        result = invsim.run(CONSTANT, single_purchase=8, lead_time=2, supplier_closed="48..50", **COSTS)
        assert list_orders(result) == [[47, 1100]]
        assert result.summary.loc[0, ["demand", "fill_rate", "units_expired"]].tolist() == [800, 1, 0]

    def test_is_topped_up_to_supplier_minimum_only_if_that_pays(self):
        # The season's margin is 3,200, and each surplus unit loses 6.
        quantities = [order_row(single_purchase=8, supplier_min_units=units)["quantity"] for units in (900, 2000)]
        assert quantities == [900, 0]


class TestShortDeliveries:
    @pytest.mark.parametrize("rule", ["paths", "newsvendor", "normal"])
    @pytest.mark.parametrize("lead_time", [0, 1, 20])
    def test_certain_yield_divides_single_purchase(self, rule, lead_time):
        row = order_row(single_purchase=8, lead_time=lead_time, short_chance=1, short_share=0.5, rule=rule)
        assert (row["quantity"], row["risk_with"]) == (1600, 0)

    def test_open_orders_count_at_their_yield(self):
        # Half of the 400 on order arrives, against a demand of 300 in the protection interval.
        settings = {"shortage": "backorder", "open_orders": tables.build_orders((61, 400)), "lead_time": 2}
        assert order_row(short_chance=1, short_share=0.5, **settings)["quantity"] == 200

    @pytest.mark.parametrize(("level", "quantity", "risk"), [(0.6, 800, 0.3), (0.8, 1600, 0)])
    def test_uncertain_yield_is_covered_if_level_requires_it(self, level, quantity, risk):
        row = order_row(single_purchase=8, short_chance=0.3, short_share=0.5, service_level=level)
        assert (row["quantity"], row["risk_with"]) == pytest.approx((quantity, risk))

    @pytest.mark.parametrize(("rest_after", "expected"), [(2, 800), (6, 1200), (20, 1600)])
    def test_first_part_of_single_purchase_lasts_until_the_rest(self, rest_after, expected):
        assert (
            order_row(single_purchase=8, short_chance=1, short_share=0.5, rest_after=rest_after)["quantity"] == expected
        )


class TestLastOrder:
    @pytest.mark.parametrize("rule", ["paths", "newsvendor", "normal", "perfect_foresight"])
    @pytest.mark.parametrize(("sell_until", "expected"), [(None, 800), (55, 400)])
    def test_covers_remaining_demand(self, rule, sell_until, expected):
        result = invsim.run(CONSTANT, lead_time=2, discontinued=50, sell_until=sell_until, rule=rule, **COSTS)
        assert list_orders(result)[-1] == [50, expected]
        assert result.summary.loc[0, ["fill_rate", "closing_stock"]].tolist() == [1, 0]

    @pytest.mark.parametrize("terms", [{"order_cost": 300}, {"supplier_order_cost": 300}])
    def test_is_not_enlarged_to_an_economic_lot(self, terms):
        assert order_row(lead_time=2, discontinued=60, sell_until=65, **terms)["quantity"] == 400

    def test_is_flagged_today_without_sell_until(self):
        orders = invsim.order(CONSTANT, on_hand=0, discontinued=60, **COSTS)
        assert orders.items["quantity"].tolist() == [100]
        assert "last_order" in get_topics(orders)

    def test_overstock_does_not_win(self):
        plans = {"current": {"rule": "min_max", "reorder_point": 200, "order_up_to": 260}}
        result = invsim.run(draw_demand(20, 20), lead_time=2, plans=plans, discontinued=145, **COSTS)
        costs = result.summary.set_index("plan")["cost_total"]
        assert costs["ses"] < costs["current"]


@pytest.mark.slow
@pytest.mark.parametrize("shortage", ["lost", "backorder"])
@pytest.mark.parametrize("rule", ["paths", "newsvendor", "normal", "cover"])
@pytest.mark.parametrize("supplier_min_units", [0, 150])
def test_distant_open_order_does_not_change_todays_order(rule, shortage, supplier_min_units):
    settings = {
        "rule": rule,
        "cover": 2,
        "shortage": shortage,
        "on_hand": 100,
        "supplier_min_units": supplier_min_units,
    }
    row = order_row(open_orders=tables.build_orders((99, 5000)), **settings)
    assert row["quantity"] == max(100, supplier_min_units)


@pytest.mark.parametrize("first_late_order", [40, 70])
def test_deliveries_after_the_start_do_not_change_the_replay(first_late_order):
    early = pd.DataFrame({"unique_id": "i0", "placed": [4, 8, 12], "received": [6, 10, 14]})
    late = early.assign(placed=early["placed"] + first_late_order, received=early["received"] + first_late_order + 5)
    expected = invsim.run(draw_demand(20, 1, 60), lead_time=2, **COSTS).summary
    actual = invsim.run(draw_demand(20, 1, 60), deliveries=pd.concat([early, late]), **COSTS).summary
    pd.testing.assert_frame_equal(actual, expected)


def test_stockouts_are_counted_beside_a_huge_sale():
    demand = tables.build_demand([20] * 55 + [1e9] + [20] * 4)
    assert run_summary(demand, rule="never", opening_stock=0, start=40, warmup=0)["stockout_periods"] == 20


def test_default_opening_stock_of_fractional_item_is_not_rounded():
    assert run_summary(tables.build_demand([0.002] * 60), lead_time=2)["opening_stock"] == pytest.approx(0.006)


def test_item_without_demand_opens_with_current_maximum():
    items = tables.build_items(on_hand=[5, 30], order_up_to=[200, 40])
    result = invsim.run(CONSTANT, items=items, plans={"current": {"rule": "min_max"}}, **COSTS)
    assert (
        result.items.query("unique_id == 'i1'")[["opening_stock", "mean_on_hand"]].to_numpy().tolist() == [[40, 40]] * 2
    )


@pytest.mark.parametrize(("minimum", "is_flagged"), [(2000, False), (30_000, True)])
def test_supplier_minimum_above_annual_demand_is_flagged(minimum, is_flagged):
    settings = COSTS | {"supplier_min_units": minimum, "service_level": 0.9}
    assert ("oversized_minimum" in get_topics(invsim.run(CONSTANT, **settings))) == is_flagged
    assert ("oversized_top_up" in get_topics(invsim.order(CONSTANT, on_hand=0, **settings))) == is_flagged


def test_tuning_simulates_equal_levels_separately_under_supplier_terms_and_shelf_life():
    scenario = load_scenario(draw_demand(5, 4, 90), COSTS | {"supplier_min_units": 70, "shelf_life": 3})
    design = build_design(scenario, load_dataset(scenario))
    runner, (case,) = PreparedStudy(design, fit_models(design)).runner, design.cases
    # Scaling both the shortage cost and the multiplier leaves the quantile unchanged.
    scaled = case.override(shortage_cost=64 * case.parameters.shortage_cost, overage_multiplier=64)
    together = simulate_validation_window(runner, design.window, [case, scaled])
    alone = [simulate_validation_window(runner, design.window, [each])[0] for each in (case, scaled)]
    assert [each.cost[0] for each in together] == [each.cost[0] for each in alone]
    assert alone[0].fill_rate[0] != alone[1].fill_rate[0]


def test_tuning_keeps_stocking_backordered_spares():
    rng = np.random.default_rng(0)
    sales = (rng.random((156, 300)) < 0.03) * rng.geometric(0.2, (156, 300))
    assert run_summary(tables.build_demand(sales), shortage="backorder", lead_time=6)["service_level"] > 0.5


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"budget": 500}, "budget.*run"),
        ({"target_fill_rate": 0.9, "service_level": 0.5}, "target_fill_rate.*service_level"),
        ({"target_fill_rate": 0.9, "rule": "cover", "cover": 2}, "target_fill_rate.*cover"),
        ({"single_purchase": 8, "lead_time": 4, "warmup": 2}, "single_purchase.*lead_time.*warmup"),
        ({"single_purchase": 8, "supplier_closed": "0..60"}, "single_purchase.*supplier_closed"),
        ({"discontinued": 50, "sell_until": 900}, "sell_until.*discontinued"),
    ],
)
def test_unmodelled_combination_is_refused_by_name(settings, names):
    with pytest.raises(invsim.InputError, match=names):
        invsim.run(CONSTANT, **COSTS | settings)


@pytest.mark.parametrize(
    ("settings", "is_flagged"), [({"write_off_rate": 0.5}, True), ({"write_off_rate": 0.5, "discontinued": 50}, False)]
)
def test_setting_without_its_prerequisite_is_flagged(settings, is_flagged):
    assert ("idle_setting" in get_topics(invsim.run(CONSTANT, **COSTS | settings))) == is_flagged
