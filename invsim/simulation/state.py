"""The inventory of a block, and the events that change it. Arrays are case x item."""

import numpy as np

from invsim.arrays import BoolArray, FloatArray
from invsim.jit import kernel
from invsim.policies.lot_sizing import QUANTITY_TOLERANCE, compute_min_lot
from invsim.policies.order_generation import OrderQuantities
from invsim.policies.parameters import InventoryParameters
from invsim.policies.perishables import CumulativeReceipts
from invsim.simulation.counters import InventoryCounters
from invsim.simulation.inputs import BlockInputs, SimulationWindow
from invsim.simulation.supply import SupplyModel

_MAX_ROUNDING_SHARE = 1e-3
"""A shortage above this share of its period's demand is never rounding error."""


class InventoryState:
    """The balances, the current period's flows, and the counters."""

    def __init__(
        self, parameters: InventoryParameters, opening_stock: FloatArray, supply: SupplyModel, inputs: BlockInputs
    ) -> None:
        self.parameters, self.supply, shape = parameters, supply, opening_stock.shape
        self.on_hand, self.backlog = np.maximum(opening_stock, 0), np.maximum(-opening_stock, 0)
        self.on_order = supply.due.cumsum(axis=0)[-1]
        self.position = self.on_hand + self.on_order - self.backlog
        self.received, self.shortage, self.expired, self._zeros = (np.zeros(shape) for _ in range(4))
        self.ordered: FloatArray = self._zeros
        self.cancelled: FloatArray = self._zeros
        self.is_stockout, self.counters = np.zeros(shape, bool), InventoryCounters.create_zeros(shape)
        can_expire, is_integer = np.isfinite(parameters.shelf_life).any(), inputs.window.start < inputs.integer_until
        self.expiry = ExpiryTracker(parameters, self.on_hand, inputs.window) if can_expire else None
        min_lot = compute_min_lot(parameters, is_integer) + QUANTITY_TOLERANCE
        self._moq_lot = np.where(parameters.moq > is_integer, min_lot, 0.0)
        # Paths are float32, so an order can be short by this much. That counts as a shortage, but not as a stockout.
        self._tolerance = 2.5e-7 * parameters.protection * inputs.demand.max(axis=0, initial=0)
        self._demand: FloatArray = np.zeros(shape[1])

    def receive_deliveries(self, period: int, is_repeat: bool = False) -> None:
        """Add the arrivals to stock, serving the backlog first. Unless `is_repeat`, reset the period's flows."""
        if not is_repeat:
            self.ordered = self.cancelled = self._zeros
        arriving, cancelled = self.supply.deliver_orders(period)
        if cancelled is not None:
            self.on_order -= cancelled
            self.cancelled = self.cancelled + cancelled
        _receive_units(arriving, self.on_hand, self.backlog, self.on_order, self.position, self.received, is_repeat)
        if self.expiry:
            self.expiry.record_receipts(period, self.received)

    def place_order(self, period: int, order: OrderQuantities, is_integer: BoolArray, is_scored: BoolArray) -> None:
        # A single purchase is the season's only order, so it counts although it is placed before the scored periods.
        self.ordered, counters, is_single_period = order.quantity, self.counters, self.parameters.is_single_period
        sums = counters.order_count, counters.ordered_units, counters.ordered_squares, counters.moq_order_count
        _record_order(order.quantity, self._moq_lot, is_scored, is_single_period, self.on_order, *sums)
        if (is_late := self.supply.submit_order(period, order.quantity, is_integer)) is not None:
            counters.late_order_count[:] += is_late & (is_scored | is_single_period)
        if order.supplier_share is not None:
            counters.supplier_order_count[:] += order.supplier_share * (is_scored | is_single_period)

    def serve_demand(self, demand: FloatArray) -> None:
        """Fill `demand` from stock on hand. The remainder is lost or backordered."""
        self._demand = demand
        _serve_demand(demand, self.parameters.backorder, self.on_hand, self.backlog, self.shortage)

    def close_period(self, period: int, is_scored: BoolArray) -> None:
        """Write off expired stock, then count the closing stock and the shortage."""
        if self.expiry:
            self.expiry.expire_stock(period, self.on_hand, self.expired)
            self.counters.expired_units[:] += self.expired * (is_scored | self.parameters.is_single_period)
        counts = self.counters
        sums = counts.on_hand_unit_periods, counts.backlog_unit_periods, counts.shortage_units, counts.stockout_periods
        shortage = self.shortage, self._demand, self._tolerance
        _count_stock(is_scored, self.on_hand, self.backlog, *shortage, self.is_stockout, *sums)

    def count_leftovers(self, last_period: int) -> None:
        """Count the final position of ended seasons and discontinued items. A late purchase may still be in transit."""
        position = np.maximum(self.on_hand + self.on_order - self.backlog, 0)
        has_ended = last_period >= self.expiry.season_end if self.expiry else np.False_
        self.counters.expired_units[:] += position * has_ended
        is_withdrawn = np.fmax(self.parameters.discontinued, self.parameters.sell_until) <= last_period
        self.counters.leftover_units[:] = position * is_withdrawn * ~has_ended


class ExpiryTracker:
    """Stock is issued FIFO, so any excess over recent receipts has expired. Opening stock arrives at `window.start`."""

    def __init__(self, parameters: InventoryParameters, on_hand: FloatArray, window: SimulationWindow) -> None:
        shelf_life, self._previous_total = parameters.shelf_life, on_hand.copy()
        self._life = np.where(parameters.keeps_all_season, np.inf, shelf_life)
        last_period = window.score_start + parameters.review_period - 1
        self.season_end = np.where(parameters.is_single_period, last_period, np.inf)
        slot_count = int(min(float(shelf_life[np.isfinite(shelf_life)].max()), len(window.periods))) + 1
        self.receipts = CumulativeReceipts(np.zeros((slot_count, *on_hand.shape)), window.start)

    def record_receipts(self, period: int, received: FloatArray) -> None:
        """`received` is the total for `period` so far."""
        np.add(self._previous_total, received, out=self.receipts.totals[period % len(self.receipts.totals)])

    def expire_stock(self, period: int, on_hand: FloatArray, expired: FloatArray) -> None:
        """Move the units that are not saleable after `period` from `on_hand` to `expired`."""
        self._previous_total = self.receipts.totals[period % len(self.receipts.totals)].copy()
        _expire_stock(period, self.receipts.totals, self.receipts.start, self._life, self.season_end, on_hand, expired)


# These kernels run in every period and take separate arrays, since a NamedTuple argument is slower to dispatch.
@kernel
def _receive_units(
    arriving: FloatArray,
    on_hand: FloatArray,
    backlog: FloatArray,
    on_order: FloatArray,
    position: FloatArray,
    received: FloatArray,
    is_repeat: bool,
) -> None:
    for case in range(arriving.shape[0]):
        for item in range(arriving.shape[1]):
            quantity, arriving[case, item] = arriving[case, item], 0.0
            net_stock = on_hand[case, item] - backlog[case, item] + quantity
            in_transit = on_order[case, item] - quantity
            in_transit = in_transit if in_transit > QUANTITY_TOLERANCE else 0.0
            received[case, item] = quantity + (received[case, item] if is_repeat else 0.0)
            on_hand[case, item] = net_stock if net_stock > QUANTITY_TOLERANCE else 0.0
            backlog[case, item] = -net_stock if net_stock < -QUANTITY_TOLERANCE else 0.0
            on_order[case, item], position[case, item] = in_transit, net_stock + in_transit


@kernel
def _record_order(
    quantity: FloatArray,
    moq_lot: FloatArray,
    is_scored: BoolArray,
    is_single_period: BoolArray,
    on_order: FloatArray,
    order_count: FloatArray,
    ordered_units: FloatArray,
    ordered_squares: FloatArray,
    moq_order_count: FloatArray,
) -> None:
    for case in range(quantity.shape[0]):
        for item in range(quantity.shape[1]):
            units = quantity[case, item] if is_scored[item] | is_single_period[case, item] else 0.0
            on_order[case, item] += quantity[case, item]
            order_count[case, item] += units > 0
            ordered_units[case, item] += units
            ordered_squares[case, item] += units * units
            moq_order_count[case, item] += (units > 0) & (units <= moq_lot[case, item])


@kernel
def _serve_demand(
    demand: FloatArray, backorder: BoolArray, on_hand: FloatArray, backlog: FloatArray, shortage: FloatArray
) -> None:
    for case in range(on_hand.shape[0]):
        for item in range(on_hand.shape[1]):
            net_stock = on_hand[case, item] - demand[item]
            on_hand[case, item] = net_stock if net_stock > QUANTITY_TOLERANCE else 0.0
            shortage[case, item] = unfilled = -net_stock if net_stock < -QUANTITY_TOLERANCE else 0.0
            backlog[case, item] += unfilled if backorder[case, item] else 0.0


@kernel
def _count_stock(
    is_scored: BoolArray,
    on_hand: FloatArray,
    backlog: FloatArray,
    shortage: FloatArray,
    demand: FloatArray,
    tolerance: FloatArray,
    is_stockout: BoolArray,
    on_hand_unit_periods: FloatArray,
    backlog_unit_periods: FloatArray,
    shortage_units: FloatArray,
    stockout_periods: FloatArray,
) -> None:
    for case in range(on_hand.shape[0]):
        for item in range(on_hand.shape[1]):
            weight = 1.0 if is_scored[item] else 0.0
            on_hand_unit_periods[case, item] += weight * on_hand[case, item]
            backlog_unit_periods[case, item] += weight * backlog[case, item]
            shortage_units[case, item] += weight * shortage[case, item]
            is_stockout[case, item] = is_short = shortage[case, item] > min(
                tolerance[case, item], _MAX_ROUNDING_SHARE * demand[item]
            )
            stockout_periods[case, item] += weight if is_short else 0.0


@kernel
def _expire_stock(
    period: int, totals: FloatArray, start: int, life: FloatArray, end: FloatArray, on_hand: FloatArray, out: FloatArray
) -> None:
    for case in range(on_hand.shape[0]):
        for item in range(on_hand.shape[1]):
            out[case, item] = 0.0
            cutoff = period if period >= end[case, item] else period - life[case, item] + 1
            if cutoff >= start:
                unexpired = totals[period % len(totals), case, item] - totals[int(cutoff) % len(totals), case, item]
                if on_hand[case, item] - unexpired > QUANTITY_TOLERANCE:
                    out[case, item], on_hand[case, item] = on_hand[case, item] - unexpired, unexpired
