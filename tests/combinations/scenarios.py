"""Small random scenarios that combine all settings. A seed determines a scenario."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from invsim.config.per_item import PER_ITEM_SETTINGS
from tests import tables

PERIOD_COUNT, START = 64, 44
FIRST_DAY = pd.Timestamp("2024-01-01")
VALUES = {
    "lead_time": [0, 1, 2, 3, 6],
    "review_period": [1, 2, 5],
    "moq": [0, 2.5, 12, 80],
    "case_pack": [0.5, 1, 6],
    "shortage": ["lost", "backorder"],
    "opening_stock": [0, 7, 60],
    "on_hand": [0, 3, 40],
    "on_order": [0, 9],
    "launch": [10, 46, 55],
    "discontinued": [20, 44, 47, 56, 90],
    "sell_until": [40, 52, 60, 95],
    "unit_cost": [2, 6],
    "price": [5, 10],
    "margin": [0.1, 0.6],
    "holding_rate": [0, 0.1, 2],
    "holding_cost": [0, 0.05, 1],
    "shortage_cost": [0, 0.5, 30],
    "cost_ratio": [0.5, 9, 300],
    "order_cost": [0, 0.4, 50],
    "min_stock": [0, 2, 15],
    "max_stock": [0, 30, 200],
    "max_order": [0, 15, 100],
    "order_days": [((30, 30), (37, 37), (44, 44), (47, 48), (55, 55)), ((0, 46), (50, 70))],
    "supplier_closed": [((43, 45),), ((20, 30), (48, 54)), ((58, 120),)],
    "supplier_min_value": [0, 60, 2000],
    "supplier_min_units": [0, 25, 300],
    "supplier_order_cost": [0, 1, 80],
    "lead_time_sd": [0, 0.4, 2],
    "short_chance": [0, 0.3, 1],
    "short_share": [0.2, 0.5, 1],
    "rest_after": [1, 4],
    "plan_for_lateness": [True, False],
    "shelf_life": [1, 2, 5, 12],
    "salvage_value": [0, 0.5],
    "write_off_rate": [0, 0.5, 1],
    "plan_for_expiry": [True, False],
    "single_purchase": [1, 4, 9],
    "service_level": ["auto", "critical", 0.3, 0.9, 0.999],
    "target_fill_rate": [0.6, 0.97],
    "uncertainty": ["auto", "model", "errors"],
    "cover": [0.5, 4],
    "reorder_point": [0, 5],
    "order_up_to": [6, 40],
    "reorder_quantity": [4, 30],
    "rule": ["paths"] * 8
    + ["newsvendor", "normal"] * 2
    + ["cover", "min_max", "recorded", "perfect_foresight", "never"],
}
"""The values of every setting of a plan. Dates are period indices, and sets of days are ranges of them."""
RUN_VALUES = {
    "replications": [2],
    "seed": [1],
    "block_size": [1, 2],
    "error_window": [5],
    "training_window": [20],
    "season_length": [4],
    "align_cutoffs": [False],
}
MODELS = ["ses", "ses", "auto", "naive", "sba", "moving_average"]
_REQUIRED_BY_RULE = {"cover": "cover", "min_max": "order_up_to"}
_SETTING_PROBABILITY = 0.17


def choose(rng, values):
    return values[rng.integers(len(values))]


@dataclass
class RandomScenario:
    """`values` maps a setting to its value for all items, or to a list with one value or None per item."""

    rng: np.random.Generator
    sales: np.ndarray
    in_stock: np.ndarray | None
    is_dated: bool
    suppliers: list[str]
    values: dict
    other_settings: dict

    def get_labels(self, periods):
        return FIRST_DAY + pd.to_timedelta(periods, unit="D") if self.is_dated else periods

    def format_value(self, name, value):
        if value is not None and name in ("launch", "discontinued", "sell_until"):
            return str(self.get_labels(value).date()) if self.is_dated else value
        if value is not None and name in ("order_days", "supplier_closed"):
            return " ".join("..".join(str(self.format_value("launch", period)) for period in span) for span in value)
        return value

    def get_item_value(self, name, item, default=None):
        value = self.values.get(name)
        value = value[item] if isinstance(value, list) else value
        return default if value is None else value

    def label_table(self, table, *columns):
        return table.assign(**{name: self.get_labels(table[name].to_numpy()) for name in columns})

    def build_settings(self, stop=PERIOD_COUNT):
        """Return the keywords of `invsim.run` or `invsim.order`, with the demand before period `stop`."""
        in_stock = None if self.in_stock is None else self.in_stock[:stop]
        settings, columns = {"demand": self.label_table(tables.build_demand(self.sales[:stop], in_stock), "ds")}, {}
        for name, value in self.values.items():
            if isinstance(value, list):
                texts = [self.format_value(name, each) for each in value]
                columns[name] = [None if text is None else str(text) for text in texts]
            else:
                settings[name] = self.format_value(name, value)
        return settings | {"items": tables.build_items(supplier=self.suppliers, **columns)} | self.other_settings


def draw_scenario(seed):
    rng = np.random.default_rng(seed)
    item_count = int(rng.integers(1, 5))
    sales = tables.generate_sales(seed, PERIOD_COUNT, item_count) * rng.choice([1, 1, 1, 0.37, 20], item_count)
    in_stock = rng.random(sales.shape) > 0.1 if rng.random() < 0.15 else None
    values = {"rule": choose(rng, VALUES["rule"])}
    for name, options in VALUES.items():
        if name == _REQUIRED_BY_RULE.get(values["rule"]):
            values[name] = choose(rng, options)
        elif name not in values and rng.random() < _SETTING_PROBABILITY:
            per_item = [choose(rng, [*options, None]) for _ in range(item_count)]
            values[name] = per_item if name in PER_ITEM_SETTINGS and rng.random() < 0.4 else choose(rng, options)
    if "shortage_cost" in values:
        values.pop("cost_ratio", None)
    if "reorder_quantity" in values:
        values.pop("order_up_to", None)
        values.setdefault("reorder_point", 5)
    others = {name: choose(rng, options) for name, options in RUN_VALUES.items() if rng.random() < 0.15}
    suppliers = [choose(rng, ["A", "A", "B"]) for _ in range(item_count)]
    scenario = RandomScenario(rng, sales, in_stock, rng.random() < 0.25, suppliers, values, others)
    others["models"] = [choose(rng, MODELS)]
    if not scenario.is_dated:
        others["period"] = choose(rng, ["day", "week", "month"])
    if rng.random() < 0.3 or values.get("uncertainty") == "model":
        others |= {"forecasts": _draw_forecasts(scenario), "models": ["m", *others["models"][: rng.integers(2)]]}
    if values["rule"] == "recorded":
        others["recorded_orders"] = _draw_orders(scenario, 38, PERIOD_COUNT)
    if rng.random() < 0.25:
        others["open_orders"] = _draw_orders(scenario, START, PERIOD_COUNT)
    if rng.random() < 0.08:
        placed = rng.integers(0, PERIOD_COUNT, 12)
        lines = {
            "unique_id": rng.choice(tables.build_ids(item_count), 12),
            "placed": placed,
            "received": placed + rng.integers(1, 5, 12),
        }
        others["deliveries"] = scenario.label_table(pd.DataFrame(lines), "placed", "received")
    return scenario


def _draw_orders(scenario, first, stop):
    rng, ids = scenario.rng, tables.build_ids(scenario.sales.shape[1])
    lines = {"unique_id": rng.choice(ids, 3), "ds": rng.integers(first, stop, 3), "quantity": rng.choice([4, 90], 3)}
    return scenario.label_table(pd.DataFrame(lines), "ds")


def _draw_forecasts(scenario):
    """Return a backtest of model "m": a running mean, alone, with an interval, or as samples."""
    rng, sales = scenario.rng, scenario.sales
    table = tables.build_forecasts(choose(rng, [2, 8]), m=sales.cumsum(axis=0) / np.arange(1, len(sales) + 1)[:, None])
    table = table[
        (table["cutoff"] >= choose(rng, [5, 25, 40])) & ((START - 1 - table["cutoff"]) % choose(rng, [1, 1, 3]) == 0)
    ]
    kind = choose(rng, ["point", "quantiles", "quantiles", "samples"])
    if kind == "quantiles":
        table = table.assign(**{"m-lo-80": 0.4 * table["m"], "m-hi-80": 2 * table["m"]})
    elif kind == "samples":
        table = pd.concat(table.assign(sample_id=index, m=rng.poisson(table["m"])) for index in range(5))
    return scenario.label_table(table, "cutoff", "ds")
