"""Ordering for stock that expires or will be written off."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from invsim.arrays import FloatArray
from invsim.jit import inline_kernel, kernel, vector_kernel


@dataclass(frozen=True)
class CumulativeReceipts:
    """The total received from period `start` to the end of each period, which gives the age of the stock."""

    totals: FloatArray
    """Slot x case x item, with period `t` in slot `t % len(totals)`."""
    start: int


class ShelfLifeEstimate[T](NamedTuple):
    """The review cycles for which a new order is saleable, its sales in that time, and the cost per unsold unit."""

    cycles: T
    sales_mean: T
    sales_sd: T
    waste_cost: T


@kernel
def project_receipts(totals: FloatArray, start: int, due: FloatArray, period: int, steps: range) -> FloatArray:
    """Return one case and item's cumulative receipts at each of `steps` from `period`, extending `totals` by `due`."""
    receipts = np.zeros(len(steps))
    for index, step in enumerate(steps):
        if step > 0:
            receipts[index] = receipts[index - 1] + due[(period + step) % len(due)]
        elif period + step >= start:
            receipts[index] = totals[(period + step) % len(totals)]
    return receipts


@vector_kernel
def project_stock(demand: FloatArray, stock: float, receipts: FloatArray, cycle: int, loses_sales: bool) -> FloatArray:
    """Return each path's net stock after the arrival cycle, without a new order and with expiry in FIFO order.

    `demand` is step x path, cumulative. `receipts` is cumulative, for one shelf life up to now and then the lead time.
    A cycle's demand is uniform over its periods, and only the periods before the new order expires count.
    """
    lead_time = len(demand) - 2
    shelf_life, net_stock = len(receipts) - lead_time, np.full(demand.shape[1], np.float32(stock))
    last_step = lead_time + min(cycle, shelf_life) - 1
    for step in range(last_step + 1):
        received = receipts[shelf_life - 1 + min(step, lead_time)]
        arriving = np.float32(received - receipts[shelf_life - 2 + step] if 0 < step <= lead_time else 0.0)
        unexpired = np.float32(received - receipts[step] if step < last_step else np.inf)
        before, after = demand[min(step, lead_time)], demand[min(step, lead_time) + 1]
        share = np.float32(1 if step < lead_time else 1 / cycle)
        # A sale that is lost in the lead time consumes no stock. Any later shortage must be met by the new order.
        minimum = np.float32(0 if loses_sales and step < lead_time else -np.inf)
        for path in range(len(net_stock)):
            units = net_stock[path] + arriving - share * (after[path] - before[path])
            units = units if units > minimum else minimum
            net_stock[path] = units if units < unexpired else unexpired
    return net_stock


@inline_kernel
def compute_extra_waste_cost(life: ShelfLifeEstimate[Any], quantity: Any, baseline: Any) -> Any:
    """Return the expected waste cost of ordering `quantity` less that of `baseline`, for logistic sales."""
    scale = 0.575 * life.sales_sd + 1e-9
    waste = scale * np.logaddexp(0.0, (quantity - life.sales_mean) / scale)
    return life.waste_cost * (waste - scale * np.logaddexp(0.0, (baseline - life.sales_mean) / scale))


@inline_kernel
def approximate_gamma_cdf(units: float, mean: float, variance: float) -> float:
    """Return P(demand < `units`) for gamma demand, by the Wilson-Hilferty cube-root approximation."""
    if mean <= 0 or variance <= 1e-12 * mean * mean:
        return 1.0 if units > mean else 0.0
    root_variance = variance / (9 * mean * mean)
    return 0.5 * math.erfc((1 - root_variance - (max(units, 0.0) / mean) ** (1 / 3)) / math.sqrt(2 * root_variance))
