"""Small scenarios for the report tests."""

import json

import numpy as np
import pandas as pd

import invsim
from invsim.cli import main
from tests import tables

SPECIAL_IDS = ["<script>alert(1)</script>", "=1+1", "$x^{2$", "Crème brûlée", "茶壶", "00123", "NA", "@SUM(A1)"]
"""Item ids that need escaping in HTML, CSV or matplotlib, are not ASCII, or could be parsed as another type."""


def build_special_text_settings():
    """Return settings for 30 items with Poisson demand. Four of `SPECIAL_IDS` have enough demand to get timelines."""
    item_ids = np.array([*SPECIAL_IDS, *tables.build_ids(22)])
    rates = np.r_[400, 200, 100, 1, 50, np.linspace(3, 9, 25)]
    sales = np.random.default_rng(0).poisson(rates, (90, 30))
    weeks = pd.date_range("2024-01-01", periods=90, freq="W-MON")
    demand = pd.DataFrame({"unique_id": np.tile(item_ids, 90), "ds": weeks.repeat(30), "y": sales.ravel()})
    items = pd.DataFrame(
        {
            "unique_id": item_ids,
            "description": [f"{item_id} box" for item_id in item_ids],
            "supplier": ['=Acme "&" Sons', "Zeta"] * 15,
            "reorder_point": np.ceil(rates * 9),
            "order_up_to": np.ceil(rates * 12),
            "on_hand": np.floor(rates),
        }
    )
    plans = {"current": {"rule": "min_max"}}
    prices = {"price": 10, "unit_cost": 6, "currency": "$"}
    return {"demand": demand, "items": items, "plans": plans, "models": ["ses"], "name": "<b>shop", **prices}


def build_base_stock_plan(level, **overrides):
    """Return a plan that orders up to `level` in every period."""
    return {"rule": "min_max", "reorder_point": level, "order_up_to": level, **overrides}


def build_constant_demand_settings(current, proposal, **overrides):
    """Return settings for two items with a demand of 10 per week, lead time 0 and 26 scored weeks.

    `current` is a base-stock level, and `proposal` a level or a plan. Level 15 ends each week with 5 units, and
    level 8 loses 2. An override of None removes that setting.
    """
    proposed_plan = proposal if isinstance(proposal, dict) else build_base_stock_plan(proposal)
    plans = {"current": build_base_stock_plan(current), "new": proposed_plan}
    settings = {
        "demand": tables.build_demand(np.full((40, 2), 10)),
        "plans": plans,
        "lead_time": 0,
        "start": 10,
        "warmup": 4,
    }
    settings |= {"holding_cost": 1, "shortage_cost": 10, "unit_cost": 20, "currency": "$"} | overrides
    return {name: value for name, value in settings.items() if value is not None}


def run_constant_demand(current, proposal, **overrides):
    return invsim.run(**build_constant_demand_settings(current, proposal, **overrides))


def build_two_forecast_settings(**overrides):
    """Return settings for a constant demand of 10 with the imported forecasts "near" (11) and "far" (6)."""
    forecasts = tables.build_forecasts(1, near=np.full(39, 11.0), far=np.full(39, 6.0))
    settings = {"demand": tables.build_demand(np.full(40, 10.0)), "forecasts": forecasts, "models": ["near", "far"]}
    return settings | {"start": 20, "reference": "far"} | overrides


def run_command(command, settings, directory, *options):
    """Write `settings` to a scenario file in `directory`, run `command` on it, and return the output directory."""
    lines = []
    for name, value in settings.items():
        if isinstance(value, pd.DataFrame):
            value.to_parquet(directory / f"{name}.parquet")
            value = f"{name}.parquet"
        lines.append(f"{name} = {format_toml_value(value)}")
    (directory / "scenario.toml").write_text("\n".join(lines), encoding="utf-8")
    assert main([command, str(directory / "scenario.toml"), "--out", str(directory / "output"), *options]) == 0
    return directory / "output"


def format_toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {format_toml_value(entry)}" for name, entry in value.items()) + "}"
    return json.dumps(value)
