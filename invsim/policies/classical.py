"""The policies that need no demand paths."""

import numpy as np
from scipy.special import ndtr, ndtri

from invsim.arrays import FloatArray, IntArray, compute_ratio
from invsim.jit import kernel
from invsim.policies.base import Policy, PolicyContext
from invsim.policies.lot_sizing import QUANTITY_TOLERANCE
from invsim.policies.parameters import InventoryParameters
from invsim.policies.review import ReviewState
from invsim.policies.validation import ItemValidator

_TRADE_OFF_SCALES = (0.15, 0.3, 0.45, 0.6, 0.8, 1.25, 1.6, 2.2, 3.0)
_Z_GRID = np.linspace(6, -6, 1201)
_NORMAL_LOSS = np.exp(-(_Z_GRID**2) / 2) / np.sqrt(2 * np.pi) - _Z_GRID * ndtr(-_Z_GRID)
"""The expected excess of a standard normal over each of `_Z_GRID`, ascending."""
_REQUIRED = 'Rule "{}" needs it, as a setting or as a column of the items table.'


class MinMaxPolicy(Policy):
    """At or below `reorder_point`, order up to `order_up_to`, or else multiples of `reorder_quantity`."""

    name = "min_max"
    description = "orders up to each item's max when stock falls to its min"

    def compute_requirement(self, review: ReviewState) -> FloatArray:
        requirement = np.empty(review.position.shape)
        levels = review.parameters
        _fill_min_max(requirement, review.position, levels.reorder_point, levels.order_up_to, levels.reorder_quantity)
        return requirement

    @classmethod
    def validate_parameters(cls, parameters: InventoryParameters, validator: ItemValidator) -> None:
        minimum, maximum, repair = parameters.reorder_point, parameters.order_up_to, _REQUIRED.format(cls.name)
        if np.isfinite(parameters.max_stock).any():
            repair += " min_stock and max_stock limit every plan; if they are your levels, call them min and max."
        lot = parameters.reorder_quantity
        validator.reject_items(np.isnan(maximum) & np.isnan(lot), "order_up_to", maximum, repair)
        validator.reject_items(np.isnan(minimum), "reorder_point", minimum, "reorder_quantity needs it.")
        repair = "It replaces order_up_to, so give only one. To ignore a column, name it with --column items.label."
        validator.reject_items((lot > 0) & ~np.isnan(maximum), "reorder_quantity", lot, repair)
        validator.reject_items(minimum > maximum, "reorder_point", minimum, "It must not be above order_up_to.")

    @classmethod
    def build_trade_off_parameters(cls, parameters: InventoryParameters) -> list[InventoryParameters]:
        levels = {name: getattr(parameters, name) for name in ("reorder_point", "order_up_to", "reorder_quantity")}
        return [parameters.override(**{name: levels[name] * scale for name in levels}) for scale in _TRADE_OFF_SCALES]


@kernel
def _fill_min_max(
    requirement: FloatArray, position: FloatArray, minimum: FloatArray, maximum: FloatArray, lot: FloatArray
) -> None:
    for case in range(position.shape[0]):
        for item in range(position.shape[1]):
            index = case, item
            is_low = position[index] <= minimum[index] + QUANTITY_TOLERANCE
            if not np.isnan(maximum[index]):
                requirement[index] = (maximum[index] - position[index]) * is_low
            elif is_low and lot[index] > 0:
                lot_count = np.floor((minimum[index] + QUANTITY_TOLERANCE - position[index]) / lot[index]) + 1
                requirement[index] = lot_count * lot[index]
            else:
                requirement[index] = 0.0


class PeriodsOfSupplyPolicy(Policy):
    """Order up to the forecast of the next `cover` periods."""

    name = "cover"
    description = "keeps a set number of periods of the {model} forecast in stock"
    requires_forecast = True

    def compute_requirement(self, review: ReviewState) -> FloatArray:
        assert self._context.forecast
        return self._context.forecast.compute_total(review.period, review.parameters.cover) - review.timely_position

    @classmethod
    def validate_parameters(cls, parameters: InventoryParameters, validator: ItemValidator) -> None:
        validator.reject_items(np.isnan(parameters.cover), "cover", parameters.cover, _REQUIRED.format(cls.name))
        validator.reject_items(parameters.cover > 1000, "cover", parameters.cover, "The limit is 1,000 periods.")

    @classmethod
    def get_forecast_steps(cls, parameters: InventoryParameters, protection: IntArray) -> FloatArray:
        return np.ceil(parameters.cover)

    @classmethod
    def build_trade_off_parameters(cls, parameters: InventoryParameters) -> list[InventoryParameters]:
        return [parameters.override(cover=parameters.cover * scale) for scale in _TRADE_OFF_SCALES]


class NormalBaseStockPolicy(Policy):
    """Order up to the forecast total plus z x the one-step RMSE x the square root of the protection interval.

    An uncertain lead time adds its variance times the squared forecast per period under that root. The order is
    divided by the mean yield of short deliveries.
    """

    name = "normal"
    description = "orders up to the {model} forecast plus a textbook safety stock"
    requires_forecast = is_tunable = True

    def __init__(self, context: PolicyContext) -> None:
        assert context.forecast
        parameters = context.parameters
        self._forecast, self._level = context.forecast, parameters.target_quantile
        self._z = ndtri(self._level)
        self._lead_time_sd = parameters.lead_time_sd * parameters.plan_for_lateness * ~parameters.is_single_period
        self._fill_rate, loss = parameters.untuned_fill_rate, parameters.planned_short_chance * parameters.short_share
        is_delay = ~np.isnan(parameters.rest_after)
        self._short_periods = np.where(is_delay & ~parameters.is_single_period, loss * parameters.rest_after, 0)
        self._loss = np.where(is_delay | (loss == 1), 0, loss)
        # A single purchase does not cover the sales that are lost before it arrives.
        self._starts_at_arrival = parameters.is_single_period & ~parameters.backorder

    def compute_requirement(self, review: ReviewState) -> FloatArray:
        protection, position = np.maximum(review.protection, 1), review.timely_position
        total, rmse = self._forecast.compute_total(review.period, protection), self._forecast.get_rmse(review.period)
        if self._loss.any():
            position = position - self._loss * (review.due.cumsum(axis=0)[-1] - (review.position - position))
        if self._starts_at_arrival.any():
            skipped_periods = review.parameters.lead_time * self._starts_at_arrival
            skipped_demand = self._forecast.compute_total(review.period, skipped_periods)
            total, protection = total - skipped_demand, np.maximum(protection - skipped_periods, 1)
            position = position - np.minimum(skipped_demand, position) * self._starts_at_arrival
        z = self._z if review.schedule.is_regular else ndtri(review.adjust_service_level(self._level))
        rate = total / protection
        sd = np.sqrt(protection * rmse**2 + (rate * self._lead_time_sd) ** 2)
        safety_stock = z * sd
        if self._fill_rate.any():
            units_short = (1 - self._fill_rate) * rate * review.cycle
            loss = compute_ratio(units_short, sd, default=np.inf)
            for_fill_rate = np.where(loss < _NORMAL_LOSS[-1], sd * np.interp(loss, _NORMAL_LOSS, _Z_GRID), -units_short)
            safety_stock = np.where(self._fill_rate > 0, for_fill_rate, safety_stock)
        return (total + rate * self._short_periods + safety_stock - position) / (1 - self._loss)


class RecordedPolicy(Policy):
    """Place `recorded_orders` unchanged."""

    name = "recorded"
    description = "places the orders that were really placed"
    uses_hindsight, applies_constraints = True, False

    def __init__(self, context: PolicyContext) -> None:
        assert context.recorded_orders
        orders, self._start = context.recorded_orders, context.schedule.start
        self._quantities = np.zeros((len(context.schedule.cycle), context.parameters.moq.shape[1]))
        orders = orders.select_lines(
            (orders.period >= self._start) & (orders.period - self._start < len(self._quantities))
        )
        np.add.at(self._quantities, (orders.period - self._start, orders.item), orders.quantity)

    def compute_requirement(self, review: ReviewState) -> FloatArray:
        return np.tile(self._quantities[review.period - self._start], (len(review.position), 1))


class NoOrderPolicy(Policy):
    """Sell only the opening stock. This reference shows whether ordering paid at all."""

    name = "never"
    description = "never orders"
    applies_min_stock = False

    def compute_requirement(self, review: ReviewState) -> FloatArray:
        return np.zeros_like(review.position)
