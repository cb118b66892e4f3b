"""The kernels of `paths` and `newsvendor`. A requirement is a quantile of `Samples.required`, less the position."""

import math
from typing import Any, NamedTuple

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray
from invsim.jit import greater, inline_kernel, inline_vector_kernel, kernel, lesser, vector_kernel
from invsim.policies.joint_replenishment import MarginalValues
from invsim.policies.lot_sizing import (
    QUANTITY_TOLERANCE,
    OrderProblem,
    Samples,
    compute_cycle_cost,
    compute_expected_shortage,
    round_requirement,
    select_lot,
    sum_tail_weight,
)
from invsim.policies.parameters import MIN_TAIL_PROBABILITY
from invsim.policies.perishables import ShelfLifeEstimate, approximate_gamma_cdf, project_receipts, project_stock
from invsim.policies.supply_risk import (
    DeliveryYield,
    add_supply_risk,
    compute_mean_yield,
    compute_stockout_risk,
    compute_units_short,
    convert_to_ordered_units,
    search_requirement,
    sum_pipeline,
)

_FLOAT_SETTINGS = [(name, float) for name in ("level", "fill_rate", "moq", "case_pack", "order_cost", "max_cycles")]
SETTINGS_DTYPE = np.dtype([*_FLOAT_SETTINGS, ("loses_sales", bool), ("promises_service", bool)], align=True)
"""Costs are in units of the overage cost. An economic lot covers at most `max_cycles` cycles of demand. A positive
`fill_rate` replaces `level`."""
_SUPPLY_FIELDS = ("lead_time_sd", "short_periods", "short_variance", "short_chance", "lost_share")
_WASTE_FIELDS = ("shelf_life", "cycles", "waste_cost", "waste_ratio")
RISK_DTYPE = np.dtype([*((name, float) for name in _SUPPLY_FIELDS + _WASTE_FIELDS), ("is_last", bool)], align=True)
"""A short delivery either lacks `lost_share` for good, or delays supply by a mean of `short_periods`. The waste fields
are as in `ShelfLifeEstimate`; `waste_ratio` is the waste cost over the sum of the shortage and overage costs."""
_MIN_FLOAT32 = np.finfo(np.float32).tiny


class PathTile(NamedTuple):
    """The arrays of the `DemandPaths` that `cases` share for `items`."""

    cases: IntArray
    items: IntArray
    lead_time: int
    cycle: int
    cumulative: FloatArray
    weights: FloatArray
    profiles: FloatArray
    profile_index: IntArray


class ReviewArrays(NamedTuple):
    """Fields of `ReviewState`, and a `SETTINGS_DTYPE` record per case and item."""

    period: int
    settings: Any
    is_reviewed: BoolArray
    is_integer: BoolArray
    position: FloatArray
    on_hand: FloatArray
    due: FloatArray


class RiskInputs(NamedTuple):
    """A `RISK_DTYPE` record per case and item, a standardised supply delay per path, and `CumulativeReceipts`."""

    records: Any
    delays: FloatArray
    receipt_totals: FloatArray
    receipt_start: int


class ShortageEstimates(NamedTuple):
    """Option x case x item: the stockout `probability` and expected `units` short after ordering `quantities`."""

    quantities: FloatArray
    probability: FloatArray
    units: FloatArray


class _Deliveries(NamedTuple):
    """Buffers for the steps at which open orders arrive, and the cumulative supply before each."""

    steps: IntArray
    supply: FloatArray


@kernel
def fill_requirements(
    out: FloatArray,
    tile: PathTile,
    review: ReviewArrays,
    has_later_orders: BoolArray | None,
    risks: RiskInputs | None,
    values: MarginalValues | None,
    estimates: ShortageEstimates | None,
) -> None:
    """Fill `out`, `values` and `estimates` for `tile`. Numba compiles no code for an argument that is None."""
    cases, items, lead_time, cycle, cumulative, weights, profiles, profile_index = tile
    period, all_settings, is_reviewed, is_integer, positions, on_hand, due = review
    required, scale = np.empty(len(weights), np.float32), np.empty(len(weights), np.float32)
    samples, slot = Samples(required, weights), period % len(due)
    deliveries = _Deliveries(np.empty(lead_time, np.uintp), np.empty(lead_time, np.float32))
    for index in range(len(items)):
        item, paths, profile = items[index], cumulative[index], profiles[profile_index[index]]
        lead_demand, total = paths[len(paths) - 2], paths[len(paths) - 1]
        total_weight, mean, variance = _compute_moments(total, lead_demand, weights)
        for path in range(len(scale)):
            scale[path] = lead_demand[path] / greater(profile[lead_time, path], _MIN_FLOAT32)
        # Cases differ little, so each case's quantile is the initial guess for the next.
        guess = mean
        for case in cases:
            if not is_reviewed[case, item]:
                continue
            settings, position = all_settings[case, item], positions[case, item]
            problem = OrderProblem(settings, position, is_integer[item], mean, variance)
            # A path requires its total demand, less the sales that are lost before the order arrives.
            count, supply = 0, np.inf
            if settings.loses_sales and lead_time:
                count, supply = _list_deliveries(deliveries, due, case, item, slot, on_hand[case, item])
            for path in range(len(required)):
                required[path] = lesser(total[path], total[path] - lead_demand[path] + np.float32(supply))
            _subtract_lost_sales(required, total, profile, scale, deliveries, count)
            if has_later_orders is not None and has_later_orders[case, item]:
                _exclude_later_orders(required, paths, due[:, case, item], period, lead_time, cycle)
            life, waste_ratio = ShelfLifeEstimate(np.inf, 0.0, 0.0, 0.0), 0.0
            delivery, mean_yield = DeliveryYield(0.0, 1.0, 1.0), 1.0
            if risks is not None:
                risk, start = risks.records[case, item], risks.receipt_start
                if risk.shelf_life <= lead_time + cycle + period - start:
                    item_due, steps = due[:, case, item], range(1 - int(risk.shelf_life), lead_time + 1)
                    receipts = project_receipts(risks.receipt_totals[:, case, item], start, item_due, period, steps)
                    stock = on_hand[case, item] if settings.loses_sales else position - item_due.sum()
                    demand = _expand_paths(paths, profile, scale, lead_time)
                    closing_stock = project_stock(demand, stock, receipts, cycle, settings.loses_sales)
                    for path in range(len(required)):
                        required[path] = np.float32(position) - closing_stock[path]
                if mean > 0 and risk.lead_time_sd + risk.short_periods + risk.lost_share > 0:
                    # Between replenishments, the variance of the yield is covered by safety stock. Solving for both
                    # outcomes of each delivery would make successive orders oscillate.
                    is_exact = estimates is not None or risk.is_last
                    pipeline = sum_pipeline(due, case, item, slot, lead_time if risk.lost_share > 0 else 0)
                    add_supply_risk(samples, paths, risks.delays, problem, risk, cycle, pipeline, not is_exact)
                    if risk.lost_share > 0:
                        mean_yield = compute_mean_yield(risk)
                        convert_to_ordered_units(required, position, mean_yield)
                        moments = mean / mean_yield, variance / mean_yield**2
                        problem = OrderProblem(settings, position, is_integer[item], *moments)
                        if is_exact:
                            delivery = DeliveryYield(
                                risk.short_chance, 1 / mean_yield, (1 - risk.lost_share) / mean_yield
                            )
                if mean > 0 and risk.cycles < np.inf:
                    _, required_mean, required_variance = _compute_moments(required, profile[0], weights)
                    sales_mean = required_mean - position + (risk.cycles - 1) * problem.mean
                    sales_sd = math.sqrt(required_variance + (risk.cycles - 1) * problem.variance)
                    life = ShelfLifeEstimate(risk.cycles, sales_mean, sales_sd, risk.waste_cost)
                    waste_ratio = risk.waste_ratio

            tail = (1 - settings.level + QUANTITY_TOLERANCE) * total_weight
            requirement = guess = _find_quantile(samples, tail, position, guess, problem)
            if mean > 0 and settings.fill_rate + delivery.chance > 0:
                requirement = search_requirement(samples, problem, delivery)
                if settings.fill_rate > 0:
                    # Lots are sized for the service level that the fill rate implies.
                    level = 1 - compute_stockout_risk(samples, problem, requirement, delivery)
                    settings.level = min(max(level, MIN_TAIL_PROBABILITY), 1 - MIN_TAIL_PROBABILITY)
            if risks is not None and requirement != 0 and waste_ratio != 0:
                requirement = _reduce_for_waste(requirement, samples, problem, life, waste_ratio)
            if values is not None and values.life is not None:
                target = _find_quantile(samples, tail, 0.0, max(position + guess, 0.0), problem)
                values.deficit[case, item] = requirement if requirement > 0 else min(target - position, 0.0)
                cost = compute_cycle_cost(samples, position + requirement, settings.level)
                values.saving[case, item] = compute_cycle_cost(samples, position, settings.level) - cost
                values.cycle_demand[case, item] = problem.mean
                if settings.promises_service and settings.loses_sales:
                    sales = problem.mean - compute_expected_shortage(samples, position + requirement)
                    values.promise_gap[case, item] = (
                        sales / 2 - problem.mean + compute_expected_shortage(samples, position)
                    )
                    values.stockout_risk[case, item] = compute_stockout_risk(
                        samples, problem, 0.0, DeliveryYield(0.0, 1.0, 1.0)
                    )
                for field in range(len(life)):
                    values.life[field][case, item] = life[field]
            if estimates is not None:
                for option in range(len(estimates.quantities)):
                    quantity, at = estimates.quantities[option, case, item], (option, case, item)
                    estimates.probability[at] = compute_stockout_risk(samples, problem, quantity, delivery)
                    estimates.units[at] = mean_yield * compute_units_short(samples, problem, quantity, delivery)
            has_lot_rules = max(settings.moq, settings.case_pack) > problem.is_integer or settings.order_cost > 0
            if requirement > 0 and has_lot_rules:
                requirement = select_lot(requirement, samples, problem, life)
            out[case, item] = requirement


@inline_kernel
def _list_deliveries(out: _Deliveries, due: FloatArray, case: int, item: int, slot: int, supply: float) -> Any:
    """Fill `out` from the slots of `due` after `slot`. Return the delivery count, and `supply` plus the deliveries."""
    count = 0
    for step in range(1, len(out.steps)):
        slot = slot + 1 if slot + 1 < len(due) else 0
        quantity = due[np.uintp(slot), case, item]
        out.steps[np.uintp(count)], out.supply[np.uintp(count)] = step, supply
        count += quantity > 0
        supply += quantity
    return count, supply


@inline_kernel
def _subtract_lost_sales(
    required: FloatArray, total: FloatArray, profile: FloatArray, scale: FloatArray, deliveries: _Deliveries, count: int
) -> None:
    """Cumulative demand is `profile` x `scale`. Lost sales peak just before a delivery, so other steps are skipped."""
    (steps, supply), last = deliveries, count - 1
    # Unrolled by four, since loading and storing `required` costs more than the sums. A repeated index is harmless.
    for a in range(0, count, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        row_a, row_b, row_c, row_d = profile[steps[a]], profile[steps[b]], profile[steps[c]], profile[steps[d]]
        supply_a, supply_b, supply_c, supply_d = supply[a], supply[b], supply[c], supply[d]
        for path in range(len(required)):
            units, factor = total[path], scale[path]
            first = lesser(units - factor * row_a[path] + supply_a, units - factor * row_b[path] + supply_b)
            second = lesser(units - factor * row_c[path] + supply_c, units - factor * row_d[path] + supply_d)
            required[path] = lesser(lesser(first, second), required[path])


@vector_kernel
def _exclude_later_orders(
    required: FloatArray, paths: FloatArray, due: FloatArray, period: int, lead_time: int, cycle: int
) -> None:
    """An open order that is due after the new one counts in the position, but meets no demand until it arrives."""
    lead_demand, total, original, later_units = paths[len(paths) - 2], paths[len(paths) - 1], required.copy(), 0.0
    for step in range(len(due) - 1, lead_time, -1):
        quantity = due[(period + step) % len(due)]
        if quantity > 0:
            later_units += quantity
            share_after = np.float32(max(1 - (step - lead_time) / cycle, 0.0))
            for path in range(len(required)):
                demand_after = share_after * (total[path] - lead_demand[path])
                required[path] = greater(required[path], original[path] - demand_after + np.float32(later_units))


@kernel
def _expand_paths(paths: FloatArray, profile: FloatArray, scale: FloatArray, lead_time: int) -> FloatArray:
    """Return one item's cumulative demand at all `lead_time + 2` steps."""
    out = np.empty((lead_time + 2, len(scale)), np.float32)
    for step in range(len(out)):
        for path in range(len(scale)):
            out[step, path] = profile[step, path] * scale[path] if step < lead_time else paths[step - len(out), path]
    return out


@inline_vector_kernel
def _partition_samples(samples: Samples, threshold: np.float32) -> tuple[Any, Any, Any]:
    """Return the weight of the `samples` at or above `threshold`, their minimum, and the maximum of the others."""
    weight, infinity = np.float32(0), np.float32(np.inf)
    above, below = infinity, -infinity
    for path in range(len(samples.required)):
        value = samples.required[path]
        weight += samples.weights[path] * np.float32(value >= threshold)
        # An infinite bound excludes the value from the other side's reduction without a branch.
        bound = -infinity if value >= threshold else infinity
        above, below = lesser(above, greater(value, bound)), greater(below, lesser(value, bound))
    return weight, above, below


@inline_kernel
def _find_quantile(samples: Samples, tail: float, position: float, guess: float, problem: OrderProblem) -> float:
    """Return the smallest of `samples` with at most weight `tail` above it, less `position`, and at least 0.

    Summing a tail vectorises, so an exponential search from `guess` and then bisection is faster than sorting.
    """
    stride = math.sqrt(problem.variance) / 8
    if problem.is_integer:
        low, high, probe, stride = -1.0, np.inf, np.floor(guess), 1 + np.floor(stride)
        while high - low > 1:
            if sum_tail_weight(samples, position + 0.5 + probe) > tail:
                low, probe = probe, probe + stride
            else:
                high, probe = probe, probe - stride
            probe, stride = probe if low < probe < high else np.floor((low + high) / 2), 2 * stride
        return high
    # A position that equals the quantile in float32 requires no order.
    rounded_position = np.float64(np.float32(position))
    low, high, probe = rounded_position, np.inf, rounded_position + max(guess, stride)
    while low < high:
        threshold = np.float32(probe if low < probe < high else (low + high) / 2)
        weight, above, below = _partition_samples(samples, threshold if threshold > low else np.float32(high))
        if weight > tail:
            low, probe = above, above + stride
        else:
            high, probe = below, below - stride
        stride *= 2
    return round_requirement(low - position, False) if low > rounded_position else 0.0


@inline_vector_kernel
def _compute_moments(values: FloatArray, offsets: FloatArray, weights: FloatArray) -> tuple[float, float, float]:
    """Return the total weight, and the weighted mean and variance of `values - offsets`."""
    weight = first = second = 0.0
    for path in range(len(weights)):
        value = np.float64(values[path] - offsets[path])
        weight += weights[path]
        first += weights[path] * value
        second += weights[path] * value * value
    return weight, first / weight, max(second / weight - (first / weight) ** 2, 0.0)


@inline_kernel
def _reduce_for_waste(
    requirement: float, samples: Samples, problem: OrderProblem, life: ShelfLifeEstimate[float], waste_ratio: float
) -> float:
    """Return the largest part of `requirement` whose last unit sells in its cycle often enough to offset its waste."""
    (settings, position, is_integer, mean, _), (cycles, sales_mean, sales_sd, _) = problem, life
    low, high, total_weight = 0.0, requirement + is_integer, sum_tail_weight(samples, -np.inf)
    while high - low > (1.0 if is_integer else 1e-6 * requirement):
        middle = np.floor((low + high) / 2) if is_integer else (low + high) / 2
        last_unit = middle - 0.5 * is_integer
        sale_probability = sum_tail_weight(samples, position + last_unit) / total_weight
        waste_risk = 1 - sale_probability
        if cycles > 1:
            unsold = approximate_gamma_cdf(last_unit - sales_mean + mean * cycles, mean * cycles, sales_sd**2)
            # Waiting one review only defers the same risk, so it is spread over the cycles until the unit would sell.
            waste_risk = min(waste_risk, unsold) / min(max((last_unit - sales_mean) / mean + cycles, 1.0), cycles)
        is_economic = sale_probability > 1 - settings.level + waste_ratio * waste_risk
        low, high = (middle, high) if is_economic else (low, middle)
    return low if is_integer or high < requirement else requirement
