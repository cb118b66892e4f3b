"""The resolved per-item settings of a case, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from invsim.arrays import BoolArray, FloatArray, IntArray, compute_ratio, fill_missing, map_arrays
from invsim.data.encoding import ServiceLevelMode
from invsim.forecasting.fitting import DistributionMode

MIN_TAIL_PROBABILITY = 1e-6
"""Bounds the target quantile, which would be infinite if holding or shortage were free."""
MAX_PROTECTION_INTERVAL = 400


@dataclass(frozen=True)
class InventoryParameters:
    """One value per item, or case x item after `stack`. NaN is a setting that was not given.

    Fields that share a setting's name have its meaning, with durations in periods and dates as period indices.
    """

    lead_time: IntArray
    review_period: IntArray
    backorder: BoolArray
    moq: FloatArray
    case_pack: FloatArray
    """0 where none was given."""
    opening_stock: FloatArray
    opening_factor: FloatArray
    opening_step: FloatArray
    """A relative override of `opening_stock`. It is applied late, since the default depends on the window."""
    on_hand: FloatArray
    on_order: FloatArray
    launch: FloatArray
    discontinued: FloatArray
    """Infinite for an item that is never discontinued. No later than the last order that can arrive by `sell_until`."""
    sell_until: FloatArray
    unit_cost: FloatArray
    price: FloatArray
    holding_cost: FloatArray
    shortage_cost: FloatArray
    order_cost: FloatArray
    service_level: FloatArray
    """NaN unless `service_level_mode` is `FIXED`."""
    service_level_mode: IntArray
    distribution_mode: IntArray
    target_fill_rate: FloatArray
    """NaN unless the item's `service_level` was given as "auto"."""
    overage_multiplier: FloatArray
    """The tuned factor on the overage cost. It applies only where `is_tuned`."""
    cover: FloatArray
    reorder_point: FloatArray
    order_up_to: FloatArray
    reorder_quantity: FloatArray
    """Applies only where `order_up_to` is NaN."""
    min_stock: FloatArray
    max_stock: FloatArray
    max_order: FloatArray
    """Infinite where there is no limit, as is `max_stock`."""
    order_days: IntArray
    supplier_closed: IntArray
    """Indices into `Calendar.day_sets`, whose first entry is the empty set."""
    supplier_min_value: FloatArray
    supplier_min_units: FloatArray
    supplier_order_cost: FloatArray
    lead_time_sd: FloatArray
    short_chance: FloatArray
    short_share: FloatArray
    rest_after: FloatArray
    plan_for_lateness: BoolArray
    replication: IntArray
    """Selects the random stream of supply delays and short deliveries."""
    shelf_life: FloatArray
    """Infinite for stock that does not expire."""
    salvage_value: FloatArray
    write_off_rate: FloatArray
    plan_for_expiry: BoolArray
    is_single_period: BoolArray
    """Marks a `single_purchase`. Its season sets `review_period` and caps `shelf_life`."""
    season_length: FloatArray
    """The scored periods of a single purchase; infinite for a replenished item."""

    @property
    def protection(self) -> IntArray:
        return self.lead_time + self.review_period

    @property
    def has_supply_risk(self) -> BoolArray:
        return (self.lead_time_sd > 0) | (self.short_chance * self.short_share > 0)

    @property
    def has_joint_constraints(self) -> BoolArray:
        """Where the supplier has a minimum or a cost for the whole order."""
        return self.supplier_min_value + self.supplier_min_units + self.supplier_order_cost > 0

    @property
    def has_fixed_level(self) -> BoolArray:
        return self.service_level_mode == ServiceLevelMode.FIXED.value

    @property
    def is_tuned(self) -> BoolArray:
        return self.service_level_mode == ServiceLevelMode.AUTO.value

    @property
    def promises_service(self) -> BoolArray:
        """Where a service level or a fill rate must be reached, even if staying out of stock would be cheaper."""
        return self.has_fixed_level | ~np.isnan(self.target_fill_rate)

    @property
    def untuned_fill_rate(self) -> FloatArray:
        """`target_fill_rate` where no tuning reaches it, so that each order must; 0 elsewhere."""
        return np.where(
            self.service_level_mode == ServiceLevelMode.CRITICAL.value, np.nan_to_num(self.target_fill_rate), 0
        )

    @property
    def planned_short_chance(self) -> FloatArray:
        return self.short_chance * self.plan_for_lateness

    @property
    def waste_cost(self) -> FloatArray:
        return self.unit_cost - self.salvage_value

    @property
    def planned_shelf_life(self) -> FloatArray:
        """The shelf life that the policy assumes."""
        return np.where(self.plan_for_expiry, self.shelf_life, np.inf)

    @property
    def keeps_all_season(self) -> BoolArray:
        """Where all stock can be sold until the season ends, regardless of when it arrived."""
        return self.is_single_period & (self.shelf_life >= self.review_period)

    @property
    def spoils_each_cycle(self) -> BoolArray:
        return self.planned_shelf_life <= self.review_period

    @property
    def tuned_multiplier(self) -> FloatArray:
        return np.where(self.is_tuned, self.overage_multiplier, 1.0)

    @property
    def base_overage_cost(self) -> FloatArray:
        """The cost c_o of one surplus unit over one review period."""
        return self.compute_overage_cost(self.review_period)

    @property
    def overage_cost(self) -> FloatArray:
        return self.base_overage_cost * self.tuned_multiplier

    @property
    def target_quantile(self) -> FloatArray:
        """`service_level` where it is fixed, and the critical ratio elsewhere."""
        critical_ratio = compute_ratio(self.shortage_cost, self.shortage_cost + self.overage_cost, default=0.5)
        critical_ratio = critical_ratio.clip(MIN_TAIL_PROBABILITY, 1 - MIN_TAIL_PROBABILITY)
        return np.where(self.has_fixed_level, self.service_level, critical_ratio)

    def compute_overage_cost(self, cycle: IntArray) -> FloatArray:
        """Return the untuned cost of one surplus unit over `cycle` periods."""
        holding = self.holding_cost * np.minimum(cycle, self.planned_shelf_life)
        # A unit that expires is written off before the last period's holding cost is charged.
        return holding + self.spoils_each_cycle * (self.waste_cost - self.holding_cost)

    def get_last_order_horizon(self, periods: range) -> int:
        """Return about the most forecast steps that the last order of an item discontinued in `periods` reads."""
        is_ending = (periods.start <= self.discontinued) & (self.discontinued < periods.stop)
        steps = fill_missing(self.sell_until[is_ending], periods.stop) - self.discontinued[is_ending]
        return int(min(steps.max(initial=0), MAX_PROTECTION_INTERVAL))

    def has_same_cost_rates(self, other: InventoryParameters) -> bool:
        """Return whether total costs under `self` and `other` are comparable."""
        pairs = zip(self._get_cost_rates(), other._get_cost_rates(), strict=True)
        return all(np.allclose(first, second, atol=0) for first, second in pairs)

    def get_schedule_settings(self) -> tuple[np.ndarray, ...]:
        return self.lead_time, self.review_period, self.order_days, self.supplier_closed, self.is_single_period

    def get_schedule_key(self) -> bytes:
        """Return a value that is equal for parameters with the same lead times and review schedule."""
        return np.array([*self.get_schedule_settings(), self.discontinued, self.sell_until]).tobytes()

    def override(self, **values: ArrayLike) -> InventoryParameters:
        """Return a copy with the named fields set, each to a scalar or one value per item."""
        typed = {name: np.asarray(value, getattr(self, name).dtype) for name, value in values.items()}
        return replace(self, **{name: np.broadcast_to(value, self.moq.shape) for name, value in typed.items()})

    def disable_tuning(self) -> InventoryParameters:
        """Return a copy that orders for the critical ratio or `target_fill_rate` where `service_level` is "auto"."""
        modes = np.where(self.is_tuned, ServiceLevelMode.CRITICAL, self.service_level_mode)
        is_recalibrated = self.distribution_mode == DistributionMode.RECALIBRATED
        distribution_modes = np.where(is_recalibrated, DistributionMode.RECALIBRATED_OR_GIVEN, self.distribution_mode)
        return self.override(service_level_mode=modes, distribution_mode=distribution_modes)

    def select_items(self, items: IntArray) -> InventoryParameters:
        return map_arrays(lambda values: values[items], self)

    @staticmethod
    def stack(cases: Sequence[InventoryParameters], items: IntArray) -> InventoryParameters:
        """Return parameters with a row for each of `cases` and a column for each of `items`."""
        return map_arrays(lambda *rows: np.array([row[items] for row in rows]), *cases)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle each constant axis once, since most settings are equal for all cases and items."""
        return _expand, (self.moq.shape, *(_collapse(getattr(self, field.name)) for field in fields(self)))

    def _get_cost_rates(self) -> tuple[np.ndarray, ...]:
        ordering, waste = (self.order_cost, self.supplier_order_cost), (self.waste_cost, self.write_off_rate)
        return self.holding_cost, self.shortage_cost, self.backorder, *ordering, *waste


def _collapse(values: np.ndarray) -> np.ndarray:
    for axis in range(values.ndim):
        first = values.take([0], axis=axis)
        values = first if ((values == first) | ((values != values) & (first != first))).all() else values
    return values


def _expand(shape: tuple[int, ...], *collapsed: np.ndarray) -> InventoryParameters:
    return InventoryParameters(*(np.array(np.broadcast_to(values, shape), order="C") for values in collapsed))
