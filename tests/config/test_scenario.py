"""Parsing, validation and layering of settings, without running a simulation."""

import datetime
import tomllib

import numpy as np
import pytest

from invsim.config.days import DaySet
from invsim.config.overrides import RelativeOverride, parse_override
from invsim.config.scenario import build_scenario
from invsim.config.template import format_scenario_file
from invsim.config.toml import read_scenario_file
from invsim.config.types import Duration
from invsim.errors import InputError


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("lead_time", 2, Duration(2)),
        ("lead_time", " 2 Wks", Duration(2, "week")),
        ("lead_time", datetime.timedelta(hours=36), Duration(1.5, "day")),
        ("target_fill_rate", 95, 0.95),
        ("service_level", "Critical", "critical"),
        ("holding_rate", "250%", 2.5),
        ("short_chance", "100%", 1),
        ("moq", np.int64(6), 6),
        ("start", "2024-03", datetime.date(2024, 3, 1)),
        ("start", datetime.datetime(2024, 3, 5, 12), datetime.date(2024, 3, 5)),
        ("start", "7", 7),
        ("shortage", " Backorder", "backorder"),
        ("models", "auto", ["auto"]),
        ("select_by", {"wape": 2}, ["wape=2"]),
        ("order_days", "sat-mon", DaySet(weekdays=(0, 5, 6))),
        ("supplier_closed", "3 to 5, 9", DaySet(ranges=((3, 5), (9, 9)))),
        ("what_if", {"case-pack": np.array([6, 6, 12])}, {"case_pack": [6, 12]}),
    ],
)
def test_value_is_parsed(name, value, expected):
    assert getattr(build_scenario(("", {name: value})), name) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("lead_time", "soon"),
        ("review_period", 0),
        ("moq", True),
        ("moq", float("inf")),
        ("holding_rate", 25),
        ("service_level", "150%"),
        ("target_fill_rate", -5),
        ("short_chance", 1.5),
        ("seed", -1),
        ("shortage", "lose"),
        ("encoding", "utf-99"),
        ("supplier_closed", "2025-02"),
        ("supplier_closed", "3 2025-02-01"),
        ("plans", 3),
    ],
)
def test_error_names_location_setting_and_value(name, value):
    with pytest.raises(InputError) as error:
        build_scenario(("shop.toml", {name: value}))
    assert all(fact in str(error.value) for fact in ("shop.toml", name, str(value)))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("moq", "x2", RelativeOverride("x2", factor=2)),
        ("moq", "+50%", RelativeOverride("+50%", factor=1.5)),
        ("margin", "+5%", RelativeOverride("+5%", step=0.05)),
        ("lead_time", "-1 week", RelativeOverride("-1 week", step=Duration(1, "week"), sign=-1)),
        ("on_hand", "-3", -3),
    ],
)
def test_override_is_relative_unless_the_setting_may_be_negative(name, text, expected):
    assert parse_override(name, text, "what_if") == expected


def test_later_layer_takes_precedence_unless_its_value_is_none():
    scenario = build_scenario(("file", {"moq": 1, "price": 2}), ("", {"moq": 3, "price": None}))
    assert (scenario.moq, scenario.price) == (3, 2)


def test_generated_scenario_file_round_trips(tmp_path):
    text = format_scenario_file({"demand": "sales.csv", "lead_time": Duration(2, "week"), "holding_rate": 2.5}, "Shop")
    assert tomllib.loads(text).keys() == {"format", "demand", "lead_time", "holding_rate"}
    (path := tmp_path / "shop.toml").write_text(text, encoding="utf-8")
    scenario = build_scenario(("", read_scenario_file(path)))
    assert (scenario.name, scenario.demand) == ("shop", tmp_path / "sales.csv")
    assert (scenario.lead_time, scenario.holding_rate) == (Duration(2, "week"), 2.5)
