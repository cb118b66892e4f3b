"""The accepted forms of settings, and the errors for invalid ones."""

import numpy as np
import pytest

import invsim
from invsim.api import load_scenario
from tests import tables

DEMAND = tables.build_demand(np.full((12, 3), 2))


@pytest.mark.parametrize("value", [0.95, 95, "95%", " 95 %", "0.95"])
def test_service_level_accepts_fraction_or_percentage(value):
    assert load_scenario(DEMAND, {"service_level": value}).service_level == 0.95


@pytest.mark.parametrize(
    ("settings", "expected_facts"),
    [
        ({"service_level": -5}, ["service_level", "-5"]),
        ({"service_level": 1}, ["service_level", "0 and 1"]),
        ({"lead_time": "soon"}, ["lead_time", '"soon"', '"14 days"']),
        ({"lead_time": -1}, ["lead_time", "-1"]),
        ({"review_period": 0}, ["review_period", "0"]),
        ({"moq": float("inf")}, ["moq", "inf"]),
        ({"holding_cost": float("nan")}, ["holding_cost", "nan"]),
        ({"holding_rate": 25}, ["holding_rate", '"25%"']),
        ({"margin": 1}, ["margin", "below 1"]),
        ({"shortage": "lose"}, ["shortage", "lose", "lost", "backorder"]),
        ({"rule": "minmax"}, ["rule", "minmax", '"min_max"']),
        ({"leadtime": 2}, ['"leadtime"', '"lead_time"']),
        ({"models": ["sess"]}, ["sess", '"ses"']),
        ({"cost_ratio": 2, "shortage_cost": 2}, ["cost_ratio", "shortage_cost"]),
        ({"plans": {"a": {"cost_ratio": 2, "shortage_cost": 2}}}, ["cost_ratio", "shortage_cost"]),
        ({"plans": {"a": {"moqq": 2}}}, ['plan "a"', '"moqq"', '"moq"']),
        ({"plans": {"a": {"opening_stock": 2}}}, ['plan "a"', "opening_stock"]),
        ({"plans": {"a": 3}}, ['plan "a"', "table"]),
        ({"what_if": {"start": [1, 2]}}, ["what_if", "start"]),
        ({"what_if": {"moq": []}}, ["what_if", "moq"]),
        ({"what_if": {"moq": range(40), "order_cost": range(40)}}, ["1,600", "1,000"]),
        ({"what_if": {"lead_time": ["-2"]}}, ["lead_time", '"-2"', "-1"]),
        ({"lead_time": 400}, ["lead_time + review_period", "401", "400"]),
        ({"rule": "min_max"}, ["order_up_to", "missing"]),
        ({"rule": "min_max", "items": tables.build_items(order_up_to=[1, None, 3])}, ["order_up_to", '"i1"']),
        ({"rule": "min_max", "order_up_to": 3, "reorder_point": 4}, ["reorder_point", "4", "order_up_to"]),
        ({"rule": "cover"}, ["cover", "missing"]),
        ({"rule": "recorded"}, ["recorded_orders"]),
        ({"start": 50}, ["start", "50", "0 to 11"]),
        ({"start": "2024-01-01"}, ["start", "2024-01-01", "number"]),
        ({"start": 8, "end": 3}, ["start", "8", "end", "3"]),
        ({"start": 8, "warmup": 4}, ["warmup", "4"]),
    ],
)
def test_invalid_setting_raises_error_with_name_and_value(settings, expected_facts):
    with pytest.raises(invsim.InputError) as error:
        invsim.run(DEMAND, **settings)
    assert [fact for fact in expected_facts if fact not in str(error.value)] == [], str(error.value)
