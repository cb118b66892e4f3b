"""`ParameterResolver`: precedence of layers, relative overrides, service level modes and derived costs."""

import numpy as np
import pytest

import invsim
from invsim.data.encoding import ServiceLevelMode
from invsim.study.setting_diagnostics import diagnose_inputs
from tests import tables
from tests.study.helpers import build_daily_demand, create_cases, create_resolver, index_by_topic

DEMAND = tables.build_demand(np.full((12, 3), 2))
DAILY_DEMAND = build_daily_demand(np.full((28, 3), 2))
AUTO, CRITICAL, FIXED = ServiceLevelMode.AUTO, ServiceLevelMode.CRITICAL, ServiceLevelMode.FIXED


def resolve_cases(demand=DEMAND, **settings):
    """Return the parameters of each case."""
    return [case.parameters for case in create_cases(create_resolver(demand, rule="never", **settings))]


def resolve_case(demand=DEMAND, **settings):
    (parameters,) = resolve_cases(demand, **settings)
    return parameters


def diagnose_settings(**settings):
    return index_by_topic(diagnose_inputs(create_resolver(DEMAND, rule="never", **settings)))


@pytest.mark.parametrize(
    ("layer_count", "expected"),
    [(0, [1, 1, 1]), (1, [2, 2, 2]), (2, [3, 3, 2]), (3, [4, 3, 2]), (4, [5, 5, 5]), (5, [6, 6, 6])],
    ids=["default", "scenario", "supplier", "item", "plan", "what_if"],
)
def test_each_layer_overrides_those_below_it(layer_count, expected):
    items = tables.build_items(supplier=["A", "A", "B"])
    layers = [
        ("lead_time", 2),
        ("suppliers", {"A": {"lead_time": 3}}),
        ("items", items.assign(lead_time=[4, None, None])),
        ("plans", {"a": {"lead_time": 5}}),
        ("what_if", {"lead_time": [6]}),
    ]
    assert resolve_case(**{"items": items} | dict(layers[:layer_count])).lead_time.tolist() == expected


def test_item_value_of_zero_overrides_scenario_and_plan_affects_no_other_plan():
    layers = {"moq": 1, "items": tables.build_items(moq=[2, None, 0]), "plans": {"a": {}, "b": {"moq": 3}}}
    assert [each.moq.tolist() for each in resolve_cases(**layers)] == [[2, 1, 0], [3, 3, 3]]
    assert [each.moq.tolist() for each in resolve_cases(**layers, what_if={"moq": [4]})] == [[4, 4, 4]] * 2


def test_overrides_do_not_change_resolver():
    resolver = create_resolver(DAILY_DEMAND, moq=1, order_days="mon")
    assert resolver.resolve_parameters({"moq": 7}, {"moq": 9, "review_period": 2}).moq.tolist() == [9] * 3
    for parameters in (resolver.base, resolver.resolve_parameters()):
        assert (parameters.moq.tolist(), parameters.review_period.tolist()) == ([1] * 3, [7] * 3)


def test_supplier_constraint_on_one_row_applies_to_all_items_of_supplier():
    items = tables.build_items(supplier=["A", "A", "B"], supplier_min_units=[None, 50, None])
    assert resolve_case(items=items).supplier_min_units.tolist() == [50, 50, 0]


@pytest.mark.parametrize("settings", [{}, {"items": tables.build_items(supplier=["Acme"] * 3)}])
def test_supplier_without_items_raises_error(settings):
    with pytest.raises(invsim.InputError, match='"Apex"'):
        create_resolver(DEMAND, suppliers={"Apex": {"moq": 2}}, **settings)


def test_order_days_replace_review_period_unless_higher_layer_sets_it():
    settings = {"order_days": "mon", "review_period": 2}
    assert resolve_case(DAILY_DEMAND, **settings).review_period.tolist() == [7] * 3
    absolute, relative = resolve_cases(DAILY_DEMAND, what_if={"review_period": [3, "x2"]}, **settings)
    assert (absolute.review_period[0], relative.review_period[0]) == (3, 14)
    assert not absolute.order_days.any() and not relative.order_days.any()


def test_missing_limits_are_infinite_and_reorder_point_defaults_to_order_up_to():
    parameters = resolve_case(
        items=tables.build_items(max_order=[5, None, None], reorder_point=[3, None, 0]), order_up_to=9
    )
    assert parameters.max_order.tolist() == [5, np.inf, np.inf]
    assert np.isinf([parameters.max_stock, parameters.shelf_life, parameters.discontinued]).all()
    assert parameters.reorder_point.tolist() == [3, 9, 0]


def test_single_purchase_sets_review_period_shelf_life_and_opening_stock():
    parameters = resolve_case(items=tables.build_items(single_purchase=[6, 6, None], shelf_life=[None, 4, None]))
    assert parameters.review_period.tolist() == [6, 6, 1]
    assert parameters.shelf_life.tolist() == [6, 4, np.inf]
    np.testing.assert_array_equal(parameters.opening_stock, [0, 0, np.nan])


def test_durations_round_to_whole_periods_with_diagnostic():
    parameters = resolve_case(lead_time="10 days", review_period="15 days", shelf_life="20 days")
    assert (parameters.lead_time.tolist(), parameters.review_period[0], parameters.shelf_life[0]) == ([2] * 3, 3, 2)
    assert diagnose_settings(lead_time="10 days")["rounded_lead_time"].kind == "repair"
    assert "rounded_lead_time" not in diagnose_settings(lead_time="14 days")


def test_relative_override_starts_from_value_of_each_item():
    grid = {"lead_time": ["+1 week", "x2", "-7 days", "+50%"]}
    cases = resolve_cases(items=tables.build_items(lead_time=[1, 2, 4]), what_if=grid)
    assert [each.lead_time.tolist() for each in cases] == [[2, 3, 5], [2, 4, 8], [0, 1, 3], [2, 3, 6]]


@pytest.mark.parametrize(
    ("settings", "name", "override", "expected"),
    [
        ({"moq": 5, "plans": {"a": {"moq": "+1"}}}, "moq", "x2", 12),
        ({"price": 10}, "shortage_cost", "x2", 6),
        ({"price": 10}, "unit_cost", "+1", 8),
        ({"order_up_to": 10}, "reorder_point", "x0.5", 5),
        ({}, "case_pack", "x6", 6),
    ],
)
def test_relative_override_applies_to_plan_derived_and_default_values(settings, name, override, expected):
    assert getattr(resolve_case(what_if={name: [override]}, **settings), name) == pytest.approx([expected] * 3)


def test_relative_cost_applies_after_other_overrides_of_its_layer():
    # At the price of 20 the margin is 13, which is then doubled.
    parameters = resolve_case(price=10, unit_cost=7, what_if={"shortage_cost": ["x2"], "price": [20]})
    assert parameters.shortage_cost.tolist() == [26] * 3


def test_relative_opening_stock_applies_to_default_of_window():
    grid = {"opening_stock": ["x1", "x2", "+1"]}
    changes = [(each.opening_factor[0], each.opening_step[0]) for each in resolve_cases(what_if=grid)]
    assert changes == [(1, 0), (2, 0), (1, 1)]
    # By default, 3 items open with 2 periods of 2 units each.
    assert invsim.run(DEMAND, rule="never", what_if=grid).summary["opening_stock_used"].tolist() == [12, 24, 15]


@pytest.mark.parametrize(
    ("name", "values", "override"),
    [("moq", [5, 1, 5], "-2"), ("margin", [0.2, 0.5, 0.2], "x2"), ("short_chance", [0.1, 0.6, 0.5], "x2")],
)
def test_relative_override_out_of_range_names_item(name, values, override):
    with pytest.raises(invsim.InputError) as error:
        resolve_cases(items=tables.build_items(**{name: values}), what_if={name: [override]})
    assert all(fact in str(error.value) for fact in (name, override, '"i1"'))


@pytest.mark.parametrize(
    ("settings", "expected_modes", "expected_levels"),
    [
        ({}, [AUTO] * 3, [np.nan] * 3),
        ({"service_level": "critical"}, [CRITICAL] * 3, [np.nan] * 3),
        ({"service_level": 0.9}, [FIXED] * 3, [0.9] * 3),
        ({"service_level": 0.9, "plans": {"a": {"service_level": "auto"}}}, [AUTO] * 3, [np.nan] * 3),
        ({"service_level": "critical", "what_if": {"service_level": [0.8]}}, [FIXED] * 3, [0.8] * 3),
        (
            {"service_level": 0.9, "items": tables.build_items(service_level=["0.8", "critical", None])},
            [FIXED, CRITICAL, FIXED],
            [0.8, np.nan, 0.9],
        ),
        (
            {"items": tables.build_items(single_purchase=[4, 4, None], service_level=[None, 0.8, None])},
            [CRITICAL, FIXED, AUTO],
            [np.nan, 0.8, np.nan],
        ),
    ],
)
def test_highest_layer_sets_service_level_and_its_mode(settings, expected_modes, expected_levels):
    parameters = resolve_case(**settings)
    assert parameters.service_level_mode.tolist() == expected_modes
    np.testing.assert_array_equal(parameters.service_level, expected_levels)


def test_target_quantile_is_fixed_level_or_critical_ratio():
    # The critical ratio is 6 / (6 + 1 x 2).
    settings = {"holding_cost": 1, "review_period": 2, "shortage_cost": 6}
    parameters = resolve_case(items=tables.build_items(service_level=["0.9", "critical", "auto"]), **settings)
    assert parameters.target_quantile == pytest.approx([0.9, 0.75, 0.75])


def test_costs_derive_from_price_margin_and_holding_rate():
    parameters = resolve_case(
        items=tables.build_items(price=[10, None, 8], unit_cost=[None, 14, 5]), holding_rate="52%"
    )
    assert parameters.unit_cost == pytest.approx([7, 14, 5])
    assert parameters.shortage_cost == pytest.approx([3, 6, 3])
    assert parameters.holding_cost == pytest.approx([0.07, 0.14, 0.05])


def test_missing_price_takes_median_and_price_at_cost_takes_margin():
    missing, at_cost = tables.build_items(price=[10, 0, 30]), tables.build_items(price=[10, 7, 30], unit_cost=[5, 7, 5])
    assert resolve_case(items=missing).price.tolist() == [10, 20, 30]
    assert diagnose_settings(items=missing)["blank_price"].items == ("i1",)
    assert resolve_case(items=at_cost).price == pytest.approx([10, 10, 30])
    assert diagnose_settings(items=at_cost)["price_below_cost"].items == ("i1",)


def test_cost_ratio_multiplies_overage_cost_of_base_scenario_at_every_grid_point():
    grid = {"review_period": [2, 5], "holding_cost": [3, 9]}
    cases = resolve_cases(holding_cost=3, review_period=2, cost_ratio=10, what_if=grid)
    assert [each.shortage_cost[0] for each in cases] == [10 * 3 * 2] * 4


def test_higher_layer_decides_between_cost_ratio_and_shortage_cost():
    costs = {"holding_cost": 2, "shortage_cost": 5}
    assert resolve_case(items=tables.build_items(cost_ratio=[10, None, None]), **costs).shortage_cost.tolist() == [
        20,
        5,
        5,
    ]
    assert resolve_case(what_if={"cost_ratio": [3]}, **costs).shortage_cost[0] == 6
    assert resolve_case(holding_cost=2, cost_ratio=3, what_if={"shortage_cost": [5]}).shortage_cost[0] == 5


def test_backorder_costs_19_times_overage_by_default():
    assert resolve_case(holding_cost=2, review_period=3, shortage="backorder").shortage_cost[0] == 19 * 2 * 3


@pytest.mark.parametrize(
    ("settings", "has_prices", "uses_cost_points"),
    [
        ({}, False, True),
        ({"cost_ratio": 9}, False, True),
        ({"holding_cost": 1}, False, False),
        ({"plans": {"a": {"shortage_cost": 1}}}, False, False),
        ({"price": 10}, True, False),
        ({"what_if": {"unit_cost": [1, 2]}}, True, False),
    ],
)
def test_cost_points_are_used_only_if_no_layer_gives_an_amount(settings, has_prices, uses_cost_points):
    resolver = create_resolver(DEMAND, **settings)
    assert (resolver.has_prices, resolver.uses_cost_points) == (has_prices, uses_cost_points)


def test_each_business_default_is_reported_as_assumption_until_given():
    def collect_assumptions(**settings):
        return {note.topic for note in invsim.run(DEMAND, rule="never", **settings).notes if note.kind == "assumption"}

    given = {"lead_time": 1, "review_period": 1, "shortage": "lost", "holding_rate": 0.25, "opening_stock": 0}
    assert collect_assumptions() >= {*given, "shortage_cost", "cost_points"}
    assert collect_assumptions(price=2, unit_cost=1, period="week", **given) == set()
