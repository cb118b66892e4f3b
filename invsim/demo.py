"""A synthetic dataset, so that invsim runs without an input file. All names and figures are invented."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from invsim.arrays import FloatArray, IntArray

_WEEK_COUNT = 156
_CATEGORY_COLUMNS = ("supplier", "lead_time", "min_order_value", "price", "peak_week", "amplitude")
_CATEGORIES = frozendict(
    Garden=("Greenhouse Supply (made up)", 3, 90, 14.0, 20, 0.9),
    Kitchen=("Cookware Works (made up)", 2, 0, 18.0, 48, 0.35),
    Lighting=("Overseas Lamps (made up)", 6, 250, 32.0, 46, 0.6),
    Cleaning=("Local Wholesale (made up)", 1, 0, 5.0, 14, 0.1),
    Tools=("Toolmakers (made up)", 4, 120, 38.0, 24, 0.25),
)
_PRODUCTS = frozendict(
    Garden="Watering can, Trowel, Hose reel, Plant pot, Seed tray, Pruner, Bird feeder, Kneeling pad",
    Kitchen="Saucepan, Whisk, Chopping board, Kettle, Baking tin, Colander, Teapot, Pepper mill",
    Lighting="Desk lamp, Lantern, Wall light, Lampshade, String lights, Night light, Floor lamp, Torch",
    Cleaning="Mop, Bucket, Dustpan, Scrubbing brush, Duster, Laundry bag, Sponge set, Peg basket",
    Tools="Hammer, Hand saw, Spirit level, Drill bit set, Clamp, Chisel, Tool box, Step stool",
)
_VARIANTS = ("small", "medium", "large", "basic", "premium")

DEMO_PLANS = {"models": ["auto", "ses"], "plans": {"current": {"rule": "min_max"}}}
"""The default comparison of the demo: the current min/max levels against two forecast models."""


def build_demo_settings() -> dict[str, Any]:
    demand, items = build_demo_tables()
    return {"demo": True, "name": "demo", "demand": demand, "items": items, "currency": "$", "order_cost": 2}


def build_demo_tables(seed: int = 7) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the demand and items tables of a housewares shop: 200 items over 156 weeks."""
    rng = np.random.default_rng(seed)
    items = pd.DataFrame(
        (f"{name}, {variant}", category, *parameters)
        for category, parameters in _CATEGORIES.items()
        for name, variant in product(_PRODUCTS[category].split(", "), _VARIANTS)
    ).set_axis(["description", "category", *_CATEGORY_COLUMNS], axis=1)
    size = len(items)
    items.insert(0, "unique_id", [f"{category[0]}{101 + row % 40}" for row, category in enumerate(items["category"])])
    items["price"] = (items["price"] * rng.lognormal(0, 0.4, size)).round().clip(2) - 0.01
    items["unit_cost"] = (items["price"] * rng.uniform(0.55, 0.8, size)).round(2)

    base_rate = rng.lognormal(1.0, 1.35, size) * (15 / items["price"].to_numpy()) ** 0.5
    demand = _draw_demand(rng, base_rate, items.pop("peak_week").to_numpy(), items.pop("amplitude").to_numpy())
    in_stock = np.ones(demand.shape, bool)
    for item in rng.choice(size, 70):
        stockout_start = rng.integers(10, _WEEK_COUNT)
        in_stock[stockout_start : stockout_start + rng.integers(1, 5), item] = False
    sales = np.where(in_stock, demand, 0)

    items["case_pack"] = np.select([base_rate > 20, base_rate > 6], [12, 6], 1)
    items["moq"] = np.ceil(items.pop("min_order_value") / items["unit_cost"])
    # The current min/max levels are a heuristic on the first year's mean sales, never updated.
    first_year_mean = np.where(sales[:52].any(axis=0), sales[:52].mean(axis=0), base_rate)
    items["reorder_point"] = np.ceil(first_year_mean * (items["lead_time"] + 4))
    items["order_up_to"] = items["reorder_point"] + np.ceil(first_year_mean * 6)
    items["on_hand"] = np.floor(demand[-8:].mean(axis=0) * (items["lead_time"] + 2) * rng.uniform(0.3, 3, size))

    ids = np.tile(items["unique_id"], _WEEK_COUNT)
    dates = pd.date_range("2024-01-01", periods=_WEEK_COUNT, freq="W-MON").repeat(size)
    return pd.DataFrame({"unique_id": ids, "ds": dates, "y": sales.ravel(), "in_stock": in_stock.ravel()}), items


def _draw_demand(rng: np.random.Generator, rate: FloatArray, peak: FloatArray, amplitude: FloatArray) -> IntArray:
    """Draw overdispersed week x item demand around `rate`, with seasonality, drift, launches and declines."""
    week, size = np.arange(_WEEK_COUNT)[:, None], len(rate)
    season = np.exp(amplitude * np.cos(2 * np.pi * (week - peak) / 52.18) - amplitude**2 / 4)
    drift = np.exp(rng.normal(0, 0.025, (_WEEK_COUNT, size)).cumsum(axis=0))
    launch = np.where(rng.random(size) < 0.12, rng.integers(20, 135, size), 0)
    decline_start = np.where(rng.random(size) < 0.1, rng.integers(60, 130, size), _WEEK_COUNT)
    life_cycle = (week >= launch) * np.exp(-np.maximum(week - decline_start, 0) / 12)
    return rng.poisson(rate * season * drift * life_cycle * rng.gamma(12, 1 / 12, (_WEEK_COUNT, size)))
