"""Ordering from a supplier that delivers late or short, and for a fill rate. These are kernels of `paths`."""

import math
from typing import Any, NamedTuple

import numpy as np

from invsim.arrays import FloatArray
from invsim.jit import inline_kernel, inline_vector_kernel, lesser
from invsim.policies.lot_sizing import (
    QUANTITY_TOLERANCE,
    OrderProblem,
    Samples,
    compute_expected_shortage,
    sum_tail_weight,
)

_MAX_DOUBLINGS = 60


class DeliveryYield(NamedTuple):
    """The `chance` of a short delivery, and the yields of a `full` and a `short` one as multiples of the mean yield."""

    chance: float
    full: float
    short: float


@inline_kernel
def sum_pipeline(due: FloatArray, case: int, item: int, slot: int, lead_time: int) -> tuple[float, float]:
    """Return the sum and the sum of squares of the deliveries that are due within `lead_time` after `slot`."""
    total = squares = 0.0
    for step in range(1, lead_time + 1):
        quantity = due[(slot + step) % len(due), case, item]
        total, squares = total + quantity, squares + quantity * quantity
    return total, squares


@inline_kernel
def compute_mean_yield(risk: Any) -> float:
    """Return the expected share of an order that arrives. If none does, a larger order is useless, so return 1."""
    loss = risk.short_chance * risk.lost_share
    return 1 - loss if loss < 1 else 1.0


@inline_vector_kernel
def add_supply_risk(
    samples: Samples,
    paths: FloatArray,
    delays: FloatArray,
    problem: OrderProblem,
    risk: Any,
    cycle: int,
    pipeline: tuple[float, float],
    includes_new_order: bool,
) -> None:
    """Add the demand during delays, and the units that short deliveries cancel, to the `samples`.

    The variance of the new order's own yield is added only if `includes_new_order`. Its mean never is.
    """
    settings, mean, sd, required = problem.settings, problem.mean, risk.lead_time_sd, samples.required
    lot = max(settings.moq, settings.case_pack, math.sqrt(2 * settings.order_cost * mean))
    order_interval = cycle * max(lot / mean, 1.0)
    # Crossing orders offset each other's delays. For frequent orders the variance is sd x order_interval / sqrt(pi).
    period_variance = 1 / math.hypot(1 / sd**2, math.sqrt(math.pi) / (sd * order_interval))
    delay_variance = (mean / cycle) ** 2 * (period_variance + risk.short_variance * order_interval)
    delay_mean, loss_mean = mean / cycle * risk.short_periods, risk.short_chance * risk.lost_share * pipeline[0]
    yield_variance, order_variance = risk.short_chance * (1 - risk.short_chance) * risk.lost_share**2, 0.0
    if includes_new_order and yield_variance > 0:
        quantity = max(compute_expected_shortage(samples, problem.position), lot, mean) / compute_mean_yield(risk)
        order_variance = yield_variance * quantity**2
    extra_mean = np.float32(delay_mean + loss_mean)
    extra_sd = np.float32(math.sqrt(delay_variance + yield_variance * pipeline[1] + order_variance))
    # Under lost sales stock stops at 0. After that an earlier order's loss does not count, and a delay counts only as
    # far as it lengthens the cycle.
    cycle_share = order_interval / (order_interval + 2 * sd)
    cap_mean = np.float32(problem.position + cycle_share * delay_mean if settings.loses_sales else np.inf)
    cap_sd = np.float32(math.sqrt(cycle_share**2 * delay_variance + order_variance))
    lead_demand, total = paths[len(paths) - 2], paths[len(paths) - 1]
    for path in range(len(required)):
        cap = total[path] - lead_demand[path] + cap_mean + cap_sd * delays[path]
        required[path] = lesser(required[path] + extra_mean + extra_sd * delays[path], cap)


@inline_vector_kernel
def convert_to_ordered_units(required: FloatArray, position: float, mean_yield: float) -> None:
    """Divide each path's shortfall from `position` by `mean_yield`, in place."""
    origin, factor = np.float32(position), np.float32(1 / mean_yield)
    for path in range(len(required)):
        required[path] = origin + (required[path] - origin) * factor


@inline_kernel
def compute_stockout_risk(samples: Samples, problem: OrderProblem, quantity: float, delivery: DeliveryYield) -> float:
    """Return the probability of a stockout in the arrival cycle after ordering `quantity`."""
    # A deficit below half a unit of an integer item is no stockout, since it would round to 0.
    threshold = problem.position + (0.5 if problem.is_integer else 1e-4) * delivery.full
    weight = (1 - delivery.chance) * sum_tail_weight(samples, threshold + quantity * delivery.full)
    weight += delivery.chance * sum_tail_weight(samples, threshold + quantity * delivery.short)
    return weight / sum_tail_weight(samples, -np.inf)


@inline_kernel
def compute_units_short(samples: Samples, problem: OrderProblem, quantity: float, delivery: DeliveryYield) -> float:
    """Return the expected shortage of the arrival cycle after ordering `quantity`, in the units of `samples`."""
    units = (1 - delivery.chance) * compute_expected_shortage(samples, problem.position + quantity * delivery.full)
    return units + delivery.chance * compute_expected_shortage(samples, problem.position + quantity * delivery.short)


@inline_kernel
def search_requirement(samples: Samples, problem: OrderProblem, delivery: DeliveryYield) -> float:
    """Return the smallest order that reaches the `fill_rate` of `problem.settings` or, if that is 0, their `level`."""
    settings, (chance, full, short) = problem.settings, delivery
    tolerance = 1 - (settings.fill_rate if settings.fill_rate > 0 else settings.level) + QUANTITY_TOLERANCE
    if not settings.promises_service:
        # The marginal unit of a short delivery avoids a shortage, and is left over, only as far as it arrives.
        chance *= short
    # No order makes up for deliveries that are missing altogether.
    delivery = DeliveryYield(0.0 if short == 0 and chance >= tolerance else chance, full, short)

    def is_sufficient(quantity: float) -> bool:
        if settings.fill_rate > 0:
            return compute_units_short(samples, problem, quantity, delivery) <= tolerance * problem.mean
        return compute_stockout_risk(samples, problem, quantity, delivery) <= tolerance

    if is_sufficient(0.0):
        return 0.0
    low, high = 0.0, np.ceil(problem.mean)
    for _ in range(_MAX_DOUBLINGS):
        if is_sufficient(high):
            break
        low, high = high, 2 * high
    while high - low > max(1e-6 * high, 1.0 if problem.is_integer else QUANTITY_TOLERANCE):
        middle = np.floor((low + high) / 2) if problem.is_integer else (low + high) / 2
        low, high = (low, middle) if is_sufficient(middle) else (middle, high)
    return high
