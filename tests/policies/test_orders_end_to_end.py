"""Orders through `invsim.run`, against hand calculations."""

import numpy as np
import pytest

import invsim
from tests import tables


def compute_last_order(sales=(1, 1), **settings):
    """Return the quantity ordered in the last period of `sales`."""
    last = len(sales) - 1
    defaults = {"start": last, "end": last, "opening_stock": 0, "holding_cost": 1, "models": ["m"]}
    return invsim.run(tables.build_demand(sales), **defaults | settings).ledger()["ordered"].item()


def build_flat_forecasts(level, periods=1):
    return tables.build_forecasts(8, m=np.full(periods, level))


@pytest.mark.parametrize(("requirement", "expected"), [(0, 0), (0.01, 0), (1, 24), (24, 24), (25, 36)])
def test_order_rounds_up_to_moq_and_case_pack(requirement, expected):
    assert (
        compute_last_order(forecasts=build_flat_forecasts(requirement), rule="cover", cover=1, moq=20, case_pack=12)
        == expected
    )


@pytest.mark.parametrize(("requirement", "expected"), [(0.49, 0), (0.5, 1), (2.5, 3), (10.000000001, 10), (-4, 0)])
def test_integer_requirement_rounds_half_up(requirement, expected):
    assert compute_last_order(forecasts=build_flat_forecasts(requirement), rule="cover", cover=1) == expected


@pytest.mark.parametrize(("pack", "expected"), [(None, 2.3), (0.25, 2.5), (0.1, 2.3)])
def test_fractional_item_is_ordered_in_fractions(pack, expected):
    assert compute_last_order(
        [0.5, 1], forecasts=build_flat_forecasts(2.3), rule="cover", cover=1, case_pack=pack
    ) == pytest.approx(expected)


def test_cover_sums_forecast_and_prorates_fractional_period():
    steps = tables.build_sample_paths([[10, 20, 40, 80]]).drop(columns="sample_id")
    assert compute_last_order(forecasts=steps, rule="cover", cover=2.5, opening_stock=5) == 45


def test_normal_matches_textbook_formula():
    # Errors of 3 and -3 around a forecast of 10; four periods; 40 + 1.6449 x 3 x 2 = 49.9.
    sales = [10, 7, 13, 7, 13, 0]
    assert (
        compute_last_order(sales, forecasts=build_flat_forecasts(10, 5), rule="normal", lead_time=3, service_level=0.95)
        == 50
    )


@pytest.mark.slow
@pytest.mark.parametrize(("level", "expected"), [(0.1, 1), (0.3, 3), (0.30001, 4), (0.7, 7), (0.95, 10)])
def test_quantile_is_smallest_value_whose_cumulative_weight_reaches_level(level, expected):
    paths = tables.build_sample_paths(np.arange(1, 11)[:, None])
    assert compute_last_order(forecasts=paths, rule="newsvendor", lead_time=0, service_level=level) == expected
    fractional = tables.build_sample_paths(np.arange(1, 11)[:, None] / 8)
    assert compute_last_order([0.5, 1], forecasts=fractional, lead_time=0, service_level=level) == expected / 8


def test_critical_ratio_charges_holding_for_whole_review_period():
    paths = tables.build_sample_paths(np.c_[np.arange(1, 101), np.zeros(100)])
    settings = {"lead_time": 0, "review_period": 2, "holding_cost": 5, "shortage_cost": 30}
    assert compute_last_order(forecasts=paths, rule="newsvendor", service_level="critical", **settings) == 75


@pytest.mark.parametrize(
    ("rule", "shortage", "expected"), [("paths", "lost", 3), ("paths", "backorder", 8), ("newsvendor", "lost", 8)]
)
def test_paths_excludes_sales_lost_during_lead_time(rule, shortage, expected):
    # 5 of the first period's 7 units are lost. The delivery of 4 leaves 2 for the last period's demand of 5.
    settings = {"lead_time": 2, "opening_stock": 2, "open_orders": tables.build_orders((2, 4)), "shortage": shortage}
    assert (
        compute_last_order(forecasts=tables.build_sample_paths([[7, 2, 5]]), rule=rule, service_level=0.5, **settings)
        == expected
    )


@pytest.mark.slow
@pytest.mark.parametrize(("arrival", "expected"), [(2, 0), (4, 20), (5, 30), (6, 40), (30, 40)])
def test_paths_counts_open_order_only_from_its_arrival(arrival, expected):
    # The arrival cycle is periods 2 to 5, at 10 a period.
    settings = {
        "lead_time": 1,
        "review_period": 4,
        "open_orders": tables.build_orders((arrival, 200)),
        "start": 1,
        "end": 1,
    }
    assert compute_last_order([1] * 40, forecasts=tables.build_sample_paths([[10]]), **settings) == expected


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1, 0.125])
@pytest.mark.parametrize("deliveries", [0, 1, 4, 6, 11])
@pytest.mark.parametrize("level", [0.2, 0.6, 0.97])
def test_paths_matches_stepwise_projection_of_each_path(level, deliveries, unit):
    rng = np.random.default_rng(deliveries)
    paths, arriving = unit * rng.negative_binomial(2, 0.05, (100, 13)), np.zeros(13)
    arriving[rng.choice(np.arange(1, 12), deliveries, replace=False)] = unit * rng.integers(1, 60, deliveries)
    stock = np.full(100, 50 * unit)
    for step in range(12):
        stock = np.maximum(stock + arriving[step] - paths[:, step], 0)
    expected = np.sort(np.maximum(paths[:, 12] - stock, 0))[round(100 * level) - 1]
    settings = {"lead_time": 12, "opening_stock": 50 * unit, "service_level": level}
    open_orders = tables.build_orders(*enumerate(arriving, start=1))
    assert (
        compute_last_order([unit, 1], forecasts=tables.build_sample_paths(paths), open_orders=open_orders, **settings)
        == expected
    )


def test_paths_equals_newsvendor_under_backorders():
    plans = {rule: {"rule": rule} for rule in ("paths", "newsvendor")}
    ledger = invsim.run(
        tables.build_demand(tables.generate_sales(3)), plans=plans, lead_time=3, shortage="backorder"
    ).ledger()
    by_paths, by_newsvendor = (ledger.loc[ledger["plan"] == plan, "ordered"].tolist() for plan in plans)
    assert sum(by_paths) > 0
    assert by_paths == by_newsvendor


@pytest.mark.parametrize(("shortage_cost", "expected"), [(5, 0), (500, 100)])
def test_paths_orders_large_lot_only_if_shortage_costs_more_than_holding(shortage_cost, expected):
    settings = {"lead_time": 0, "moq": 100, "opening_stock": 9, "shortage_cost": shortage_cost}
    assert (
        compute_last_order(forecasts=tables.build_sample_paths([[10]]), service_level="critical", **settings)
        == expected
    )


def test_order_cost_gives_economic_order_quantity():
    # sqrt(2 x 80 x 10 / 1) = 40.
    settings = {"lead_time": 0, "order_cost": 80, "shortage_cost": 50, "service_level": "critical"}
    assert compute_last_order(forecasts=tables.build_sample_paths([[10]]), **settings) == 40


def test_slow_mover_is_stocked_if_average_lot_cost_is_below_shortage_cost():
    # Losing 1 a period costs 30. A lot of 40 costs 39 in its first period, but about 20 a period until depleted.
    settings = {"lead_time": 0, "moq": 40, "shortage_cost": 30, "service_level": "critical"}
    assert compute_last_order(forecasts=tables.build_sample_paths([[1]]), **settings) == 40


def test_perfect_forecast_needs_no_safety_stock():
    result = invsim.run(tables.build_demand([6] * 80), forecasts=build_flat_forecasts(6, 80), models=["m"], lead_time=2)
    assert result.summary.loc[0, ["fill_rate", "mean_on_hand"]].tolist() == [1, 0]


@pytest.mark.parametrize("unit", [0.37, 1e7 + 1])
def test_float32_rounding_error_is_not_a_stockout(unit):
    result = invsim.run(tables.build_demand(tables.generate_sales(1) * unit), rule="perfect_foresight", lead_time=2)
    assert result.summary.loc[0, ["stockout_periods", "cycle_service_level"]].tolist() == [0, 1]


def test_perfect_foresight_has_no_stock_and_no_shortage():
    result = invsim.run(
        tables.build_demand(tables.generate_sales(1)), rule="perfect_foresight", opening_stock=0, lead_time=2
    )
    assert result.summary.loc[0, ["fill_rate", "cost_total"]].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("sales", "settings", "expected"),
    [
        ([10, 5, 0, 0, 20, 1], {"order_cost": 12}, [15, 0, 0, 0, 21, 0]),
        # Losing the first unit costs 9, and holding the rest of its lot for three periods 27.
        ([1, 0, 0, 9, 1, 0], {"moq": 10}, [0, 0, 0, 10, 0, 0]),
        # The lot would save 18 and cost 8 a period to hold.
        ([2, 0, 0, 0, 0, 0], {"moq": 10}, [0] * 6),
    ],
)
def test_perfect_foresight_sizes_lots_on_future_demand(sales, settings, expected):
    costs = {"holding_cost": 1, "shortage_cost": 9, "lead_time": 0, "opening_stock": 0, "start": 0}
    result = invsim.run(tables.build_demand(sales), rule="perfect_foresight", **costs, **settings)
    assert result.ledger()["ordered"].tolist() == expected


class LastDemandRule:
    def need(self, review):
        assert len(review.observed) == review.period
        return np.nan_to_num(review.observed[-1])


def test_custom_rule_observes_only_past_demand_and_lot_rules_apply():
    result = invsim.run(tables.build_demand([3, 5, 0, 1]), rule=LastDemandRule(), start=1, case_pack=2)
    assert result.ledger()["ordered"].tolist() == [4, 6, 0]
    assert result.summary["rule"].tolist() == ["LastDemandRule"]


def test_custom_rule_returning_nan_raises():
    class NanRule:
        def need(self, review):
            return np.nan

    with pytest.raises(invsim.InputError, match=r"NanRule\.need.*NaN"):
        invsim.run(tables.build_demand([3, 5, 0, 1]), rule=NanRule())
