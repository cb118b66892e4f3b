"""Lot sizing: from a requirement to a quantity that meets the MOQ and the case pack, at the lowest cost."""

import math
from typing import Any, NamedTuple

import numpy as np

from invsim.arrays import BoolArray, FloatArray
from invsim.jit import inline_kernel, inline_vector_kernel
from invsim.policies.parameters import InventoryParameters
from invsim.policies.perishables import ShelfLifeEstimate, compute_extra_waste_cost

QUANTITY_TOLERANCE = 1e-9
"""Quantities below this are rounding error."""


class Samples(NamedTuple):
    """Per demand path: the inventory position that would exactly cover the arrival cycle, and the path's weight."""

    required: FloatArray
    weights: FloatArray


class OrderProblem(NamedTuple):
    """One case and item at a review: its `SETTINGS_DTYPE` record, and the `mean` and `variance` of cycle demand."""

    settings: Any
    position: float
    is_integer: bool
    mean: float
    variance: float


@inline_kernel
def round_requirement(requirement: float, is_integer: bool) -> float:
    """Return `requirement` clipped at 0, and rounded half up if `is_integer`.

    >>> [round_requirement(value, True) for value in (0.01, 10.000000001, 2.5)], round_requirement(2.5, False)
    ([0.0, 10.0, 3.0], 2.5)
    """
    requirement = np.floor(requirement + 0.5 + QUANTITY_TOLERANCE) if is_integer else requirement
    return float(requirement) if requirement > QUANTITY_TOLERANCE else 0.0


@inline_kernel
def round_up_to_lot(requirement: float, moq: float, case_pack: float, is_integer: bool) -> float:
    """Return a positive `requirement` raised to `moq` and then to a multiple of `case_pack`."""
    pack = case_pack if case_pack > 0 or not is_integer else 1.0
    quantity = max(requirement, moq)
    return float(np.ceil(quantity / pack - QUANTITY_TOLERANCE)) * pack if pack > 0 else quantity


@inline_kernel
def convert_to_requirement(lot: float, is_integer: bool) -> float:
    """Return a requirement that `round_requirement` and then `round_up_to_lot` map back to `lot`."""
    return max(np.floor(lot + QUANTITY_TOLERANCE), 1.0) if is_integer else lot


def remove_float_noise(quantities: FloatArray) -> FloatArray:
    """Return `quantities` rounded to `QUANTITY_TOLERANCE`, so that 3 packs of 0.1 are 0.3."""
    return np.where(np.abs(quantities) < 1e6, np.round(quantities, 9), quantities)


def get_order_increment(parameters: InventoryParameters, is_integer: BoolArray) -> FloatArray:
    """Return the step between valid order quantities; almost 0 for a fractional item without a `case_pack`."""
    return np.where(parameters.case_pack > 0, parameters.case_pack, np.where(is_integer, 1.0, 2.0**-20))


def compute_min_lot(parameters: InventoryParameters, is_integer: BoolArray) -> FloatArray:
    pack = get_order_increment(parameters, is_integer)
    return np.maximum(np.ceil(parameters.moq / pack - QUANTITY_TOLERANCE), 1) * pack


def round_down_to_lots(limit: FloatArray, parameters: InventoryParameters, is_integer: BoolArray) -> FloatArray:
    """Return the largest multiple of the case pack within `limit`, or 0 if that is below the MOQ."""
    pack = get_order_increment(parameters, is_integer)
    lot = np.where((parameters.case_pack > 0) | is_integer, np.floor(limit / pack + QUANTITY_TOLERANCE) * pack, limit)
    return np.where(lot >= np.maximum(parameters.moq - QUANTITY_TOLERANCE, QUANTITY_TOLERANCE), lot, 0.0)


@inline_vector_kernel
def sum_tail_weight(samples: Samples, threshold: float) -> float:
    """Return the weight of the `samples` at or above `threshold`."""
    (required, weights), minimum, weight = samples, np.float32(threshold), np.float32(0)
    for path in range(len(required)):
        weight += weights[path] * np.float32(required[path] >= minimum)
    return float(weight)


@inline_vector_kernel
def compute_expected_shortage(samples: Samples, position: float) -> float:
    (required, weights), threshold, zero = samples, np.float32(position), np.float32(0)
    shortage = total_weight = zero
    for path in range(len(required)):
        deficit = required[path] - threshold
        shortage += weights[path] * (deficit if deficit > 0 else zero)
        total_weight += weights[path]
    return np.float64(shortage) / total_weight


@inline_kernel
def compute_cycle_cost(samples: Samples, position: float, level: float) -> float:
    """Return the arrival cycle's expected cost from `position`, in units of the overage cost and up to a constant."""
    return position + compute_expected_shortage(samples, position) / (1 - level)


@inline_kernel
def select_lot(requirement: float, samples: Samples, problem: OrderProblem, life: ShelfLifeEstimate[float]) -> float:
    """Return the economic lot as a requirement, or 0 if waiting one review is cheaper. docs/method.md derives it."""
    settings, position, is_integer, mean, variance = problem
    level, order_cost, case_pack, extra = settings.level, settings.order_cost, settings.case_pack, 0.0
    # Demand arrives in batches of its size-biased mean.
    batch = mean + variance / mean if mean > 0 else 1.0

    def compute_lot_cost(lot: float) -> float:
        """Return the cost per cycle, until `lot` is depleted, of ordering it and of holding and wasting its surplus."""
        surplus = max(lot - requirement, 0.0)
        waste_cost = compute_extra_waste_cost(life, lot, requirement) if life.waste_cost else 0.0
        return surplus / 2 + (order_cost + waste_cost) * max(mean / (batch + surplus), 1 / life.cycles)

    if order_cost * mean > 0:
        # This batch count minimises the lot cost of stock that does not expire. With waste, less may be cheaper.
        batch_count = np.floor(0.5 + math.sqrt(0.25 + 2 * (order_cost * mean) / batch**2))
        extra = min((batch_count - 1) * batch, min(settings.max_cycles, life.cycles - 1) * mean)
        while life.waste_cost and extra > 0:
            reduced = max(extra - batch / 2, 0.0)
            if compute_lot_cost(requirement + reduced) >= compute_lot_cost(requirement + extra):
                break
            extra = reduced
    lot = round_up_to_lot(round_requirement(requirement + extra, is_integer), settings.moq, case_pack, is_integer)
    smaller = lot - case_pack
    if case_pack > 0 and smaller > max(settings.moq - QUANTITY_TOLERANCE, QUANTITY_TOLERANCE):
        saving = compute_extra_waste_cost(life, lot, smaller) / life.cycles
        cost = compute_cycle_cost(samples, position + lot - extra, level)
        lot = smaller if compute_cycle_cost(samples, position + smaller - extra, level) - saving < cost else lot

    ordering_cost = compute_cycle_cost(samples, position + lot, level)
    average_cost = compute_cycle_cost(samples, position + requirement, level) + compute_lot_cost(lot)
    if life.cycles <= 1:
        average_cost = max(average_cost, ordering_cost + order_cost)
    # Waiting shortens the lot's most expensive phase only as far as stock sells meanwhile, and a lost sale sells none.
    sold = max(1 - compute_expected_shortage(samples, position) / mean, 0.0) if settings.loses_sales and mean > 0 else 1
    break_even_cost = sold * max(ordering_cost, average_cost) + (1 - sold) * average_cost
    # Staying out of stock may be cheapest, but it violates a fixed service level or a fill rate target.
    if (not settings.promises_service or sold > 0.5) and compute_cycle_cost(
        samples, position, level
    ) <= break_even_cost:
        return 0.0
    return convert_to_requirement(lot, is_integer)
