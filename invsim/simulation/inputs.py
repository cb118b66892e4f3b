"""The inputs that all cases of a simulation share: the window, each item's active periods, and initial conditions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray, fill_missing, sum_columns
from invsim.data.calendar import Calendar
from invsim.data.dataset import OrderLines
from invsim.data.demand import DemandHistory
from invsim.forecasting.models.rolling import compute_moving_mean
from invsim.policies.lot_sizing import QUANTITY_TOLERANCE
from invsim.policies.parameters import InventoryParameters
from invsim.policies.review_schedule import ReviewSchedule
from invsim.simulation.counters import DemandTotals

_NO_ORDERS = OrderLines(np.zeros(0, int), np.zeros(0, int), np.zeros(0))


@dataclass(frozen=True)
class SimulationWindow:
    """The periods from `start` up to, but excluding, `stop`. Those before `score_start` are the warm-up."""

    start: int
    score_start: int
    stop: int
    review_anchor: int | None
    """A period on every item's review cycle; tuning uses the main window's, to keep the weekday. None reviews every
    item at `start`, regardless of its calendar."""

    @property
    def periods(self) -> range:
        return range(self.start, self.stop)

    def build_review_schedule(self, parameters: InventoryParameters, calendar: Calendar) -> ReviewSchedule:
        return ReviewSchedule.from_parameters(parameters, calendar, self.periods, self.score_start, self.review_anchor)


@dataclass(frozen=True)
class InitialConditions:
    """For all items or, after `select_items`, for a block."""

    window: SimulationWindow
    protection: IntArray
    """Per item, in the base scenario. The default opening stock is the mean demand over this many periods."""
    default_opening_stock: FloatArray | None = None
    """Per item; replaces that default where it is not NaN."""
    open_orders: OrderLines | None = None
    recorded_orders: OrderLines | None = None

    def select_items(self, items: IntArray) -> InitialConditions:
        stock = None if self.default_opening_stock is None else self.default_opening_stock[items]
        orders = (lines and lines.select_items(items) for lines in (self.open_orders, self.recorded_orders))
        return InitialConditions(self.window, self.protection[items], stock, *orders)


@dataclass(frozen=True)
class BlockInputs:
    """The inputs for one block of items. Arrays are per item unless stated otherwise."""

    window: SimulationWindow
    history: DemandHistory
    entry_period: IntArray
    """The first period in which the item is stocked and may be ordered."""
    first_scored_period: IntArray
    integer_until: IntArray
    """The item is ordered in whole units before this period."""
    default_stock: FloatArray
    demand: FloatArray
    """Window period x item, as is `is_scored`. 0 before `entry_period`, and after a season or `sell_until`."""
    is_scored: BoolArray

    @cached_property
    def totals(self) -> DemandTotals:
        warmup, scored_demand = self.window.score_start - self.window.start, self.demand * self.is_scored
        late_items = np.flatnonzero(self.first_scored_period > self.window.score_start)
        index = slice(self.window.score_start, self.window.stop), late_items
        sales = self.history.sales[index].astype(float) * self.history.in_stock[index]
        before_entry = np.zeros(len(self.entry_period))
        before_entry[late_items] = sum_columns(np.ascontiguousarray(sales * ~self.is_scored[warmup:, late_items]))
        return DemandTotals(
            units=sum_columns(scored_demand),
            squares=sum_columns(np.square(scored_demand, out=scored_demand)),
            period_count=self.is_scored.sum(axis=0, dtype=float),
            warmup_units=sum_columns(self.demand[:warmup]),
            units_before_entry=before_entry,
        )

    def compute_opening_stock(self, parameters: InventoryParameters) -> FloatArray:
        stock = fill_missing(parameters.opening_stock, self.default_stock)
        stock = stock * parameters.opening_factor + parameters.opening_step
        return np.where(parameters.backorder, stock, np.maximum(stock, 0)) * (self.entry_period == self.window.start)


def build_block_inputs(
    history: DemandHistory, calendar: Calendar, conditions: InitialConditions, shared: InventoryParameters
) -> BlockInputs:
    """Return the inputs for `history`. `shared` has one row, and determines when each item is stocked and scored."""
    window, start, stop = conditions.window, conditions.window.start, conditions.window.stop
    is_new = (history.first_sale >= start) & np.isnan(shared.opening_stock[0])
    if conditions.default_opening_stock is not None:
        # An item that never sells has no first sale to enter at. If the current plan stocks it, it is dead stock.
        is_dead = (history.first_sale == len(history.sales)) & np.isnan(shared.launch[0])
        is_new &= ~(is_dead & (conditions.default_opening_stock > 0))
    launch = fill_missing(shared.launch[0], history.first_sale + 1.0)
    entry_period = np.where(is_new, np.maximum(launch, start), start).astype(np.int64)
    first_review = window.build_review_schedule(shared, calendar).get_first_review(entry_period)
    first_scored = np.maximum(np.where(is_new, (first_review + shared.lead_time)[0], start), window.score_start)

    mean_demand = compute_moving_mean(history.observed, np.array([start]), window=start + 1)[0]
    stock = mean_demand * conditions.protection
    stock = np.where(history.first_fraction < start, stock, np.ceil(stock - QUANTITY_TOLERANCE))
    if conditions.default_opening_stock is not None:
        stock = fill_missing(conditions.default_opening_stock, stock)
    stock = np.where(is_new | (stock == 0), 0.0, stock)

    # An item with only integer sales before `start` stays integer. A newer item is until its first fractional sale.
    stays_integer = (history.first_sale < start) & (history.first_fraction >= start)
    integer_until = np.where(stays_integer, len(history.sales), history.first_fraction) + 1

    periods = np.arange(start, stop)[:, None]
    is_active = periods >= entry_period
    if np.isfinite(shared.season_length).any():
        is_active &= periods < window.score_start + shared.season_length
    if not np.isnan(shared.sell_until).all():
        is_active &= ~(periods > shared.sell_until)
    demand = np.multiply(history.sales[start:stop], is_active, dtype=float, order="C")
    is_scored = np.logical_and(history.in_stock[start:stop], is_active & (periods >= first_scored), order="C")
    return BlockInputs(window, history, entry_period, first_scored, integer_until, stock, demand, is_scored)


def build_opening_pipeline(
    conditions: InitialConditions, parameters: InventoryParameters, schedule: ReviewSchedule
) -> FloatArray:
    """Return the initial `ReviewState.due`: slot x case x item."""
    start, lead_time, orders = conditions.window.start, parameters.lead_time, conditions.open_orders or _NO_ORDERS
    # Orders due after the last simulated order could arrive only count in the position, so they share one slot.
    delay = np.minimum(orders.period - start, conditions.window.stop - start + schedule.max_protection)
    due = np.zeros((max(lead_time.max(), delay.max(initial=0)) + 1, *lead_time.shape))
    np.add.at(due.swapaxes(1, 2), ((start + delay) % len(due), orders.item), orders.quantity[:, None])

    orders = conditions.recorded_orders or _NO_ORDERS
    arrival = orders.period + lead_time[:, orders.item]
    case, line = np.nonzero((orders.period < start) & (arrival >= start))
    np.add.at(due, (arrival[case, line] % len(due), case, orders.item[line]), orders.quantity[line])
    return due
