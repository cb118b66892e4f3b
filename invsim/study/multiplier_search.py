"""Select the overage multiplier from the simulated cost or fill rate at each value of a grid."""

import numpy as np

from invsim.arrays import FloatArray

MULTIPLIER_GRID = 2.0 ** np.arange(-3, 4)
_EXTENDED_GRID = 2.0 ** np.array([4, 6, 8, 11, 14])
_PENALTY, _SAMPLE_PENALTY = 0.05, 10
"""The share of cost that a multiplier of e must save, as a constant plus a term in 1 / `sample_size`."""
_EXTENDED_PENALTY, _EXTENDED_SAMPLE_PENALTY = 0.15, 50
_MAX_FILL_RATE_STEP = 0.15


def select_multiplier_for_cost(costs: FloatArray, sample_size: float) -> float:
    """Return the multiplier with the least interpolated cost, shrunk towards 1 for a small `sample_size`.

    >>> costs = 1 + 0.1 * np.log(MULTIPLIER_GRID / 4) ** 2
    >>> round(select_multiplier_for_cost(costs, 10_000), 1), round(select_multiplier_for_cost(costs, 10), 1)
    (2.0, 1.1)
    """
    candidates = np.linspace(np.log(MULTIPLIER_GRID[0]), np.log(MULTIPLIER_GRID[-1]), 161)
    log_cost = np.interp(candidates, np.log(MULTIPLIER_GRID), np.log(costs + 1e-9))
    penalty = (_PENALTY + _SAMPLE_PENALTY / max(sample_size, 1)) * candidates**2
    return float(np.exp(candidates[np.argmin(log_cost + penalty)]))


def extend_search_grid(costs: FloatArray) -> FloatArray | None:
    """Return further multipliers if the least cost is at an end of the grid, as for a strongly biased forecast."""
    if not costs.min() < costs[len(costs) // 2]:
        return None
    return {0: 1 / _EXTENDED_GRID, len(costs) - 1: _EXTENDED_GRID}.get(int(np.argmin(costs)))


def select_extended_multiplier(
    costs: FloatArray, grid: FloatArray, grid_costs: FloatArray, sample_size: float
) -> float:
    """Return the best of the extended `grid` if it saves more than noise or the opening stock can explain."""
    multiplier = select_multiplier_for_cost(costs, sample_size)
    cost = np.interp(np.log(multiplier), np.log(MULTIPLIER_GRID), costs)
    margin = _EXTENDED_PENALTY + _EXTENDED_SAMPLE_PENALTY / max(sample_size, 1)
    return float(grid[np.argmin(grid_costs)]) if grid_costs.min() < cost * np.exp(-margin) else multiplier


def select_multiplier_for_fill_rate(multipliers: FloatArray, fill_rates: FloatArray, target: float) -> float:
    """Return the largest multiplier (the least stock) that reaches `target`, or the closest if none does.

    >>> select_multiplier_for_fill_rate(np.array([1.0, 4.0, 16.0]), np.array([0.99, 0.96, 0.9]), 0.93)
    8.0
    """
    order = np.argsort(-multipliers)
    reached = np.maximum.accumulate(np.nan_to_num(fill_rates[order], nan=1.0))
    is_rising = np.append(True, np.diff(reached) > 0)
    return round(float(2 ** np.interp(target, reached[is_rising], np.log2(multipliers[order][is_rising]))), 9)


def refine_search_grid(multipliers: FloatArray, fill_rates: FloatArray, target: float) -> FloatArray | None:
    """Return multipliers inside the step at which `fill_rates` pass `target`, if it is too large to interpolate.

    Under lots an item is either stocked well or not at all, so the fill rate can jump.

    >>> refine_search_grid(np.array([1.0, 64.0]), np.array([0.99, 0.1]), 0.8).round(6).tolist()
    [32.0, 16.0, 8.0, 4.0, 2.0]
    """
    order = np.argsort(-multipliers)
    reached = np.maximum.accumulate(np.nan_to_num(fill_rates[order], nan=1.0))
    index = int(np.searchsorted(reached, target))
    if not 0 < index < len(order) or reached[index] - reached[index - 1] <= min(1 - target, _MAX_FILL_RATE_STEP):
        return None
    return np.geomspace(multipliers[order[index - 1]], multipliers[order[index]], 7)[1:-1]


def is_target_met(target: float, fill_rate: float) -> bool:
    """Tuning aims at `target` itself, so a later window may miss up to a quarter more demand than it allows."""
    return 1 - fill_rate <= 1.25 * (1 - target)
