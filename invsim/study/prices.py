"""Derive holding and shortage costs from the prices and rates that were given."""

from collections.abc import Iterator

import numpy as np

from invsim.arrays import BoolArray, FloatArray, TextArray, fill_missing
from invsim.diagnostics import Diagnostic, format_count

type SettingValues = dict[str, FloatArray]
"""Setting name to an array of one value, or of one per item. NaN is a value that was not given."""

DEFAULT_BACKORDER_RATIO = 19.0


def fill_prices(values: SettingValues, periods_per_year: float) -> SettingValues:
    """Return `values` with `unit_cost`, `price` and `holding_cost` defined for every item."""
    cost, price = _get_prices(values)
    cost_share = 1 - values["margin"]
    if not np.isnan(price).all():
        price = np.where(np.isnan(cost), fill_missing(price, float(np.nanmedian(price))), price)
    else:
        cost = fill_missing(cost, 1.0 if np.isnan(cost).all() else float(np.nanmedian(cost)))
    price = np.where(np.isnan(price) | (price <= cost), cost / cost_share, price)
    cost = fill_missing(cost, price * cost_share)
    holding_cost = fill_missing(values["holding_cost"], values["holding_rate"] * cost / periods_per_year)
    return values | {"unit_cost": cost, "price": price, "holding_cost": holding_cost}


def compute_shortage_cost(values: SettingValues, base_overage: FloatArray) -> FloatArray:
    """`base_overage` is the base scenario's holding_cost x review_period, so that no what-if reprices a lost sale."""
    margin = values["price"] - values["unit_cost"]
    default = np.where(values["shortage"] > 0, DEFAULT_BACKORDER_RATIO * base_overage, margin)
    return fill_missing(values["shortage_cost"], fill_missing(values["cost_ratio"] * base_overage, default))


def has_prices(values: SettingValues) -> bool:
    return not all(np.isnan(amount).all() for amount in _get_prices(values))


def has_money(values: SettingValues) -> bool:
    return has_prices(values) or not all(np.isnan(values[name]).all() for name in ("holding_cost", "shortage_cost"))


def is_shortage_cost_assumed(values: SettingValues) -> BoolArray:
    """Return where neither a shortage cost nor a positive margin was given."""
    cost, price = _get_prices(values)
    is_missing = np.isnan(values["shortage_cost"]) & np.isnan(values["cost_ratio"])
    return is_missing & ((values["shortage"] > 0) | ~(price > cost))


def diagnose_prices(values: SettingValues, ids: TextArray, defaults: set[str]) -> Iterator[Diagnostic]:
    """Yield the assumptions behind the costs. `defaults` names the settings that were not given."""
    cost, price = _get_prices(values)
    if not has_money(values):
        text = "No prices were given, so each unit costs 1 and results are in cost points, not currency."
        yield Diagnostic("assumption", text, topic="cost_points")
    elif not has_prices(values):
        yield Diagnostic("assumption", "No prices were given, so each unit of stock is valued at 1.", topic="unit_cost")
    elif unpriced := tuple(ids[np.broadcast_to(np.isnan(cost) & np.isnan(price), ids.shape)]):
        text = f"A blank or zero price takes the catalogue's median ({format_count(len(unpriced), 'item')})."
        yield Diagnostic("assumption", text, unpriced, "blank_price")
    if below := tuple(ids[np.broadcast_to(price <= cost, ids.shape)]):
        text = f"A price at or below cost is replaced by cost plus the margin ({format_count(len(below), 'item')})."
        yield Diagnostic("assumption", text, below, "price_below_cost")

    if "holding_rate" in defaults and np.isnan(values["holding_cost"]).any():
        text = f"Holding stock costs {values['holding_rate'].max():.0%} of its value a year (holding_rate)."
        yield Diagnostic("assumption", text, topic="holding_rate")
    is_assumed, backorder = is_shortage_cost_assumed(values), values["shortage"] > 0
    if "margin" in defaults and (is_assumed & ~backorder).any():
        text = f"A lost sale costs its margin, taken as {values['margin'].max():.0%} of the price (margin)."
        yield Diagnostic("assumption", text, topic="shortage_cost")
    elif "margin" in defaults and (np.isnan(cost) & ~np.isnan(price)).any():
        text = f"A missing unit cost is the price less a margin of {values['margin'].max():.0%} (margin)."
        yield Diagnostic("assumption", text, topic="margin")
    if (is_assumed & backorder).any():
        text = f"A backorder costs {DEFAULT_BACKORDER_RATIO:g} times as much as holding a unit between reviews"
        yield Diagnostic("assumption", f"{text} (cost_ratio).", topic="shortage_cost")


def _get_prices(values: SettingValues) -> tuple[FloatArray, FloatArray]:
    """Return `unit_cost` and `price`, with NaN for 0, which ERP systems export for a missing amount."""
    cost, price = values["unit_cost"], values["price"]
    return np.where(cost > 0, cost, np.nan), np.where(price > 0, price, np.nan)
