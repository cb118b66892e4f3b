"""Checks that resolved parameters can be simulated."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from invsim.arrays import BoolArray, TextArray
from invsim.diagnostics import format_count
from invsim.errors import InputError
from invsim.policies.lot_sizing import QUANTITY_TOLERANCE
from invsim.policies.parameters import MAX_PROTECTION_INTERVAL, InventoryParameters


@dataclass(frozen=True)
class ItemValidator:
    """Raises `InputError` for the items `ids`, with messages that start with `location`."""

    ids: TextArray
    location: str

    def reject_items(self, is_invalid: BoolArray, name: str, values: ArrayLike, repair: str) -> None:
        """Raise for the first item where `is_invalid`, quoting its entry of `values` for setting `name`."""
        if not is_invalid.any():
            return
        is_invalid = np.broadcast_to(is_invalid, self.ids.shape)
        first, invalid_count = int(is_invalid.argmax()), int(is_invalid.sum())
        value = np.broadcast_to(values, self.ids.shape)[first]
        scope = "" if is_invalid.all() and len(self.ids) > 1 else f' for item "{self.ids[first]}"'
        scope += f" and {format_count(invalid_count - 1, 'other')}" if scope and invalid_count > 1 else ""
        prefix = f"{self.location}: " if self.location else ""
        raise InputError(f"{prefix}{name} is {'missing' if np.isnan(value) else f'{value:g}'}{scope}. {repair}")

    def validate_parameters(self, parameters: InventoryParameters) -> None:
        limit = f"The limit is {MAX_PROTECTION_INTERVAL}; check the units, or use a longer period."
        protection, max_order, max_stock = parameters.protection, parameters.max_order, parameters.max_stock
        self.reject_items(protection > MAX_PROTECTION_INTERVAL, "lead_time + review_period", protection, limit)
        backlog = 'A negative value is a backlog, which requires shortage = "backorder".'
        min_lot = np.maximum(parameters.moq, parameters.case_pack) - QUANTITY_TOLERANCE
        below_lot = "It is below moq or case_pack, so no order is possible."
        is_instant = parameters.lead_time == 0
        for name, is_invalid, repair in (
            ("review_period", parameters.review_period < 1, "It must be at least 1."),
            ("opening_stock", (parameters.opening_stock < 0) & ~parameters.backorder, backlog),
            ("max_order", (max_order > 0) & (max_order < min_lot), below_lot),
            ("max_stock", (max_stock > 0) & (max_stock < min_lot), below_lot),
            ("min_stock", parameters.min_stock > max_stock, "It must not be above max_stock."),
            ("lead_time_sd", (parameters.lead_time_sd > 0) & is_instant, "It requires a lead_time of at least 1."),
            ("lead_time_sd", parameters.lead_time_sd > MAX_PROTECTION_INTERVAL, limit),
            ("rest_after", parameters.rest_after > MAX_PROTECTION_INTERVAL, limit),
            ("shelf_life", parameters.shelf_life < 1, "It is under one period. Use a shorter period."),
            ("salvage_value", parameters.salvage_value > parameters.unit_cost, "It must not be above unit_cost."),
        ):
            self.reject_items(is_invalid, name, getattr(parameters, name), repair)
        sell_off = parameters.sell_until - parameters.discontinued
        self.reject_items(sell_off >= MAX_PROTECTION_INTERVAL, "sell_until - discontinued", sell_off, limit)
