"""The information available at a review: to a built-in policy, and to a user's rule."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from invsim.arrays import BoolArray, FloatArray, IntArray, TextArray, compute_ratio
from invsim.policies.parameters import InventoryParameters
from invsim.policies.perishables import CumulativeReceipts
from invsim.policies.review_schedule import ReviewSchedule


@dataclass(frozen=True, kw_only=True)
class Review:
    """What a user's rule receives, after the period's receipts. Changing it has no effect on the simulation.

    Arrays are row x item unless stated otherwise, where a row is one plan or what-if cell.
    """

    period: int
    """The index in the history, from 0."""
    ids: TextArray
    """Per item."""
    observed: FloatArray
    """Earlier period x item, read-only. NaN before an item's first sale, and where it was out of stock."""
    on_hand: FloatArray
    position: FloatArray
    """On hand + on order - backlog."""
    cycle: IntArray
    """Periods until the next review."""
    protection: IntArray
    """Periods until the next review's order arrives."""
    terms: InventoryParameters
    """The per-item settings, read-only."""


class Rule(Protocol):
    """A user's ordering rule, passed as `rule=`."""

    def need(self, review: Review, /) -> ArrayLike:
        """Return the units required per row and item. A positive value is raised to the MOQ and to whole packs."""
        ...


@dataclass(frozen=True, kw_only=True)
class ReviewState:
    """The engine's own view of a review. Arrays are case x item, and alias the simulation's state."""

    period: int
    ids: TextArray
    observed: FloatArray
    parameters: InventoryParameters
    schedule: ReviewSchedule
    is_reviewed: BoolArray
    """Where an order may be placed now. Other requirements are ignored."""
    is_integer: BoolArray
    """Per item: whether it is ordered in whole units."""
    on_hand: FloatArray
    position: FloatArray
    due: FloatArray
    """Slot x case x item: the quantity expected in period `t` is in slot `t % len(due)`."""
    receipts: CumulativeReceipts | None
    """None unless some item has a shelf life."""
    has_open_orders: BoolArray | None
    """Where an order from before the simulation is still due; None if nowhere. No other can arrive after a new one."""

    @cached_property
    def cycle(self) -> IntArray:
        if self.schedule.is_regular:
            return self.parameters.review_period
        return self.schedule.cycle[self.period - self.schedule.start][self.schedule.pattern]

    @cached_property
    def protection(self) -> IntArray:
        return self.parameters.lead_time + self.cycle

    @cached_property
    def is_last_order(self) -> BoolArray:
        return self.schedule.is_last[self.period - self.schedule.start][self.schedule.pattern]

    @cached_property
    def overage_ratio(self) -> FloatArray | float:
        """The overage cost of the actual cycle, as a multiple of that of `review_period`."""
        if self.schedule.is_regular:
            return 1.0
        cost = self.parameters.compute_overage_cost(np.maximum(self.cycle, 1))
        return compute_ratio(cost, self.parameters.base_overage_cost, default=1)

    @cached_property
    def timely_position(self) -> FloatArray:
        """`position` without the open orders that are due after the protection interval."""
        later_units = self.sum_open_orders(self.protection)
        return self.position if later_units is None else self.position - later_units

    def sum_open_orders(self, first_step: IntArray) -> FloatArray | None:
        """Return the units that are due `first_step` or more periods from now, or None if there cannot be any."""
        if self.has_open_orders is None:
            return None
        steps = np.arange(len(self.due))
        later = self.due[(self.period + steps) % len(steps)] * (steps[:, None, None] >= first_step)
        # Summing in order of arrival makes the result independent of the number of slots.
        return later.cumsum(axis=0)[-1] * self.has_open_orders

    def adjust_service_level(self, level: FloatArray, overage_factor: FloatArray | float = 1.0) -> FloatArray:
        """Return `level` with its overage cost scaled by `overage_factor` and, unless fixed, by the actual cycle."""
        if not self.schedule.is_regular:
            overage_factor = overage_factor * np.where(self.parameters.has_fixed_level, 1.0, self.overage_ratio)
        return level / (1 + (1 - level) * (overage_factor - 1))
