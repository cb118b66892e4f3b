"""What a simulation counts. All values are units or counts, so any cost rates can be applied afterwards.

Arrays are case x item inside a block, and per item in the output of one case.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from invsim.arrays import FloatArray


@dataclass(frozen=True, kw_only=True)
class CostCounters:
    """The sums over the scored periods that cost rates apply to."""

    on_hand_unit_periods: FloatArray
    backlog_unit_periods: FloatArray
    shortage_units: FloatArray
    order_count: FloatArray
    supplier_order_count: FloatArray
    """The item's share, by value, of the orders placed with its supplier."""
    expired_units: FloatArray
    leftover_units: FloatArray
    """On hand and on order at the end of the simulation, for a discontinued item."""

    @classmethod
    def create_zeros(cls, shape: tuple[int, ...]) -> Self:
        return cls(**{field.name: np.zeros(shape) for field in fields(cls)})

    def copy_cost_counters(self) -> CostCounters:
        return CostCounters(**{field.name: getattr(self, field.name).copy() for field in fields(CostCounters)})


@dataclass(frozen=True, kw_only=True)
class InventoryCounters(CostCounters):
    stockout_periods: FloatArray
    cycle_count: FloatArray
    short_cycle_count: FloatArray
    ordered_units: FloatArray
    ordered_squares: FloatArray
    moq_order_count: FloatArray
    late_order_count: FloatArray


@dataclass(frozen=True, kw_only=True)
class DemandTotals:
    """Sums over the scored periods, apart from the last two. They do not depend on the policy."""

    units: FloatArray
    squares: FloatArray
    period_count: FloatArray
    warmup_units: FloatArray
    units_before_entry: FloatArray
    """Demand for a new item before its first order could arrive."""


@dataclass(frozen=True, kw_only=True)
class CostRecord:
    """The minimum from which cost, fill rate and mean stock follow. Passes over many cases keep only this."""

    counters: CostCounters
    demand_units: FloatArray
    period_count: FloatArray


@dataclass(frozen=True, kw_only=True)
class FullRecord(CostRecord):
    """Everything that the summary, the item table and the diagnostics need."""

    counters: InventoryCounters
    demand_squares: FloatArray
    demand_before_entry: FloatArray
    opening_stock: FloatArray
    closing_stock: FloatArray
    demand_covered_by_opening_stock: FloatArray
    entry_period: FloatArray
    first_scored_period: FloatArray
    first_arrival_period: FloatArray
    fallback_review_count: FloatArray
    """Reviews at which the fallback model replaced a missing forecast."""
