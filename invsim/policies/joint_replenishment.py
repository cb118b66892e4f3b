"""Joint replenishment: top a supplier's order up to its minimum with the most useful units, or postpone it."""

from typing import NamedTuple

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray, compute_ratio
from invsim.policies.lot_sizing import QUANTITY_TOLERANCE, compute_min_lot, get_order_increment, round_down_to_lots
from invsim.policies.parameters import InventoryParameters
from invsim.policies.perishables import ShelfLifeEstimate, compute_extra_waste_cost
from invsim.policies.review import ReviewState

_MAX_EXTRA_CYCLES = 1_000
_EXTRA_CYCLE_GRID = np.array([0, 1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 50, 100, _MAX_EXTRA_CYCLES], float)
_BISECTION_STEPS = 24
_LOOKBACK_INTERVALS = 6
_WAITING_SHARE = 0.75


class MarginalValues(NamedTuple):
    """Case x item: a policy's requirement, and its estimates for ordering more or later."""

    requirement: FloatArray
    deficit: FloatArray
    """The policy's target position less the current position; negative above the target."""
    cycle_demand: FloatArray
    saving: FloatArray
    """The cost that ordering now saves over waiting one review."""
    promise_gap: FloatArray
    """Under a promised service: half of the cycle's sales with the requirement, less those without it. Else 0."""
    stockout_risk: FloatArray
    """Under a promised service: the probability of a stockout in the cycle without an order. Else 0."""
    life: ShelfLifeEstimate[FloatArray] | None = None
    includes_order_cost: bool = True


def estimate_marginal_values(review: ReviewState, requirement: FloatArray, policy_has_level: bool) -> MarginalValues:
    """Return values for a policy without costs, under which a top-up pays once a required item would run out.

    If `policy_has_level`, an item with a promised service never waits.
    """
    # The window depends on each item's protection interval only, so that other items in the block have no effect.
    window = _LOOKBACK_INTERVALS * review.parameters.protection
    recent = review.observed[-int(window.max()) :][::-1]
    cumulative = np.zeros((2, len(recent) + 1, recent.shape[1]))
    cumulative[:, 1:] = np.cumsum([np.nan_to_num(recent), ~np.isnan(recent)], axis=1)
    units, period_count = (np.take_along_axis(sums, np.minimum(window, len(recent)), axis=0) for sums in cumulative)
    rate = compute_ratio(units, period_count, default=0)
    # A min/max policy returns 0 for any position above the reorder point, so the surplus is measured from that point.
    surplus = np.nan_to_num(review.parameters.reorder_point - review.position).clip(max=0)
    deficit = np.where(requirement == 0, surplus, requirement)
    is_due = review.is_last_order | (review.timely_position < rate * review.protection)
    saving = np.where((requirement > 0) & (is_due | review.parameters.promises_service & policy_has_level), np.inf, 0.0)
    cycle_demand, zeros = rate * review.cycle, np.zeros(saving.shape)
    return MarginalValues(requirement, deficit, cycle_demand, saving, zeros, zeros, includes_order_cost=False)


class JointReplenishment:
    """Arrays are case x item or case x supplier. Items with the same `supplier_index` must be adjacent."""

    def __init__(self, supplier_index: IntArray, parameters: InventoryParameters) -> None:
        self._parameters = parameters
        is_first = np.r_[True, np.diff(supplier_index) != 0]
        self._first_items, self._supplier = np.flatnonzero(is_first), is_first.cumsum() - 1
        self._min_value, self._min_units, self._order_cost = (
            np.maximum.reduceat(values, self._first_items, axis=1)
            for values in (parameters.supplier_min_value, parameters.supplier_min_units, parameters.supplier_order_cost)
        )

    def compute_value_shares(self, quantity: FloatArray) -> FloatArray:
        value = quantity * self._parameters.unit_cost
        return compute_ratio(value, self._sum_by_supplier(value)[:, self._supplier], default=0)

    def is_below_minimum(self, quantity: FloatArray) -> BoolArray:
        value, factor = self._sum_by_supplier(quantity * self._parameters.unit_cost), 1 - QUANTITY_TOLERANCE
        return (value < self._min_value * factor) | (self._sum_by_supplier(quantity) < self._min_units * factor)

    def adjust_order(
        self, quantity: FloatArray, limit: FloatArray, review: ReviewState, values: MarginalValues
    ) -> FloatArray:
        """Return `quantity` topped up within `limit`, or 0 for a supplier whose order is postponed.

        All items of a supplier are stocked for the same number of extra cycles, so that they run low together. That
        number is the smallest that meets the minimum, or the economic one for the order cost if that is larger.
        """
        parameters, life, is_ordered = self._parameters, values.life, self._sum_by_supplier(quantity) > 0
        demand, limit = np.where(review.is_reviewed, values.cycle_demand, 0), np.where(review.is_reviewed, limit, 0)
        pack, min_lot = (compute(parameters, review.is_integer) for compute in (get_order_increment, compute_min_lot))
        # A last order already covers all remaining demand, so the supplier's cycles do not apply to it.
        is_last, order_cost = review.is_last_order, self._order_cost * values.includes_order_cost
        recurring = np.where(is_last, 0, demand)
        holding_cost = self._sum_by_supplier(recurring * parameters.holding_cost * review.cycle)
        has_next_order = self._sum_by_supplier(recurring) > 0
        economic_cycles = np.sqrt(0.25 + 2 * order_cost / (holding_cost + QUANTITY_TOLERANCE)) - 0.5
        economic_cycles = np.floor(economic_cycles).clip(max=_MAX_EXTRA_CYCLES) * has_next_order

        def add_cycles(cycles: FloatArray) -> FloatArray:
            # Stock beyond the shelf life or the last sale is added only if nothing else reaches the minimum.
            beyond_last, cycles = (
                np.maximum(cycles - economic_cycles, 0)[:, self._supplier] / 100,
                cycles[:, self._supplier],
            )
            saleable = np.minimum(cycles, life.cycles - 1 + cycles / 100) if life else cycles
            target = values.deficit + np.where(is_last, beyond_last, saleable) * demand
            # Round to the nearest lot, so a new line is added at half of its MOQ.
            lot = np.maximum(round_down_to_lots(target + pack / 2, parameters, review.is_integer), min_lot)
            lot = np.where((demand > 0) & (target >= min_lot / 2), lot, 0)
            return np.where(cycles > 0, np.maximum(quantity, np.minimum(lot, limit)), quantity)

        def compute_cost_per_cycle(cycles: FloatArray) -> FloatArray:
            cost = order_cost / (cycles * has_next_order + 1) + holding_cost * cycles / 2
            if life:
                total_cycles = np.where(is_last, 1, cycles[:, self._supplier] + 1)
                shortage_cost = np.maximum(total_cycles - life.cycles, 0) * demand * parameters.shortage_cost
                waste_cost = compute_extra_waste_cost(life, add_cycles(cycles), quantity)
                cost += self._sum_by_supplier((waste_cost + shortage_cost) / total_cycles)
            return cost

        cycles = economic_cycles
        if life and cycles.any():
            grid = _EXTRA_CYCLE_GRID[: np.searchsorted(_EXTRA_CYCLE_GRID, cycles.max()) + 1]
            costs = [compute_cost_per_cycle(np.minimum(cycles, candidate)) for candidate in grid]
            cycles = np.minimum(cycles, grid[np.argmin(costs, axis=0)])
        if (needs_top_up := is_ordered & self.is_below_minimum(add_cycles(cycles))).any():
            low, high = np.log1p(cycles), np.full(cycles.shape, np.log1p(_MAX_EXTRA_CYCLES))
            for _ in range(_BISECTION_STEPS):
                middle = (low + high) / 2
                is_below = self.is_below_minimum(add_cycles(np.expm1(middle)))
                low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
            cycles = np.where(needs_top_up, np.expm1(high), cycles)

        is_urgent = (review.position < parameters.min_stock - QUANTITY_TOLERANCE) & (parameters.min_stock > 0)
        saving = self._sum_by_supplier(np.where(quantity > 0, np.where(is_urgent, np.inf, values.saving), 0))
        is_economic = (saving > compute_cost_per_cycle(cycles)) | ((cycles == 0) & (order_cost == 0))
        # Staying out of stock may be cheapest, but it breaks a promise once over half of the sales would be lost.
        is_economic |= self._sum_by_supplier(values.promise_gap) > 0
        # A fixed level allows a number of short cycles per order, of which waiting one review is only a part.
        allowed_risk = _WAITING_SHARE * (1 - parameters.service_level) * (cycles + 1)[:, self._supplier]
        is_promised = parameters.has_fixed_level & (demand > 0) & (cycles > 0)[:, self._supplier]
        is_economic |= self._sum_by_supplier(np.where(is_promised, values.stockout_risk - allowed_risk, 0)) > 0
        order = add_cycles(cycles)
        return order * (is_ordered & ~self.is_below_minimum(order) & is_economic)[:, self._supplier]

    def _sum_by_supplier(self, values: FloatArray) -> FloatArray:
        return np.add.reduceat(values, self._first_items, axis=1)
