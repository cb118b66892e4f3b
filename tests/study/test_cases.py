"""`resolve_plans` and `build_cases`: each plan at each grid point."""

import numpy as np
import pytest

import invsim
from invsim.policies.classical import MinMaxPolicy, NormalBaseStockPolicy
from invsim.study.cases import resolve_plans
from tests import tables
from tests.study.helpers import create_cases, create_resolver

SALES = np.full((12, 4), 2)
DEMAND = tables.build_demand(SALES)


def build_demand_cases(**settings):
    return create_cases(create_resolver(DEMAND, **settings))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [("auto", "auto"), ("ses", "ses"), ("moving_average", "moving_average")]),
        ({"rule": "never"}, [("never", None)]),
        ({"plans": {"a": {}, "b": {"model": "sba"}}}, [("a", "auto"), ("b", "sba")]),
        ({"plans": {"a": {}, "b": {"rule": "never"}}, "models": ["ses"]}, [("a", "ses"), ("b", None), ("ses", "ses")]),
        ({"plans": {"a": {}}, "what_if": {"model": ["ses", "naive"]}}, [("a", "ses"), ("a", "naive")]),
    ],
)
def test_each_case_has_plan_and_model(settings, expected):
    assert [(case.plan, case.model) for case in build_demand_cases(**settings)] == expected


def test_baseline_joins_imported_models_only_if_none_is_selected():
    def resolve_plan_names(**settings):
        resolver = create_resolver(DEMAND, forecasts=tables.build_forecasts(2, m=SALES), **settings)
        return list(resolve_plans(resolver.scenario, resolver.dataset, baseline="naive"))

    assert resolve_plan_names() == ["m", "naive"]
    assert resolve_plan_names(models=["m"]) == ["m"]


def test_cases_are_ordered_by_plan_then_grid_point_and_have_distinct_keys():
    cases = build_demand_cases(models=["ses", "naive"], what_if={"moq": [5, 9], "lead_time": ["+1", 4]})
    points = [{"moq": moq, "lead_time": lead_time} for moq in (5, 9) for lead_time in ("+1", 4)]
    assert [case.key for case in cases] == [(plan, point) for plan in ("ses", "naive") for point in points]
    assert len({case.key for case in cases}) == 8
    assert [case.parameters.lead_time[0] for case in cases] == [2, 4] * 4


def test_shared_parameters_include_grid_point_and_exclude_plan():
    cases = build_demand_cases(plans={"far": {"lead_time": 6}, "near": {}}, what_if={"moq": [5, 9]})
    assert [case.parameters.lead_time[0] for case in cases] == [6, 6, 1, 1]
    assert [(case.shared_parameters.lead_time[0], case.shared_parameters.moq[0]) for case in cases] == [
        (1, 5),
        (1, 9),
    ] * 2


def test_shared_season_is_longest_of_all_plans():
    cases = build_demand_cases(plans={"short": {"single_purchase": 3}, "long": {"single_purchase": 5}})
    assert [(case.parameters.season_length[0], case.shared_parameters.season_length[0]) for case in cases] == [
        (3, 5),
        (5, 5),
    ]


def test_rule_and_target_fill_rate_follow_layer_precedence():
    plans = {"a": {}, "b": {"rule": "min_max", "target_fill_rate": 0.8}}
    settings = {"rule": "normal", "target_fill_rate": 0.9, "order_up_to": 9, "plans": plans}
    cases = build_demand_cases(**settings)
    assert [(case.policy, case.target_fill_rate) for case in cases] == [
        (NormalBaseStockPolicy, 0.9),
        (MinMaxPolicy, 0.8),
    ]
    cases = build_demand_cases(what_if={"rule": ["never"], "target_fill_rate": [0.7]}, **settings)
    assert [(case.rule_name, case.target_fill_rate) for case in cases] == [("never", 0.7)] * 2


@pytest.mark.parametrize(
    ("settings", "ordering_model", "is_tuned"),
    [
        ({}, "ses", True),
        ({"service_level": 0.9}, "ses", False),
        ({"rule": "cover", "cover": 2}, "ses", False),
        ({"rule": "min_max", "order_up_to": 9}, None, False),
    ],
)
def test_policy_determines_use_of_model_and_tuning(settings, ordering_model, is_tuned):
    (case,) = build_demand_cases(models=["ses"], **settings)
    assert (case.model, case.ordering_model, case.is_tuned) == ("ses", ordering_model, is_tuned)


def test_instances_of_one_custom_rule_class_are_distinct_rules():
    class ZeroRule:
        def need(self, review):
            return 0

    first, second = ZeroRule(), ZeroRule()
    a, b, c = build_demand_cases(plans={"a": {"rule": first}, "b": {"rule": second}, "c": {"rule": first}})
    assert (a.custom_rule.value, a.rule_name, a.model) == (first, "ZeroRule#1", None)
    assert (a.has_same_rule(b), a.has_same_rule(c)) == (False, True)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"price": 10}, True),
        ({"price": 10, "unit_cost": 7}, False),
        ({"price": 10, "unit_cost": 7, "shortage": "backorder"}, True),
        ({"what_if": {"cost_ratio": [5]}}, False),
        ({"what_if": {"shortage_cost": ["x2"]}}, True),
        ({"items": tables.build_items(shortage_cost=[1, 1, 1, None])}, True),
    ],
)
def test_shortage_cost_is_assumed_if_default_for_quarter_of_items(settings, expected):
    (case,) = build_demand_cases(models=["ses"], **settings)
    assert case.is_shortage_cost_assumed is expected


def test_override_returns_variation_with_same_key():
    (case,) = build_demand_cases(models=["ses"], moq=5)
    variation = case.override(moq=[1, 2, 3, 4], lead_time=3)
    assert (variation.parameters.moq.tolist(), variation.parameters.lead_time.tolist()) == ([1, 2, 3, 4], [3] * 4)
    assert (variation.key, case.parameters.moq.tolist()) == (case.key, [5] * 4)


def test_invalid_case_error_names_plan_and_grid_point():
    with pytest.raises(invsim.InputError) as error:
        build_demand_cases(plans={"a": {}, "capped": {"max_order": 10}}, what_if={"moq": [5, 20]})
    assert all(fact in str(error.value) for fact in ('"capped"', "moq 20", "max_order", "10"))
