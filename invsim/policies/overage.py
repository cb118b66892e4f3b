"""Multipliers on the overage cost. The critical ratio charges one review period, but a surplus often stays longer."""

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray, compute_ratio
from invsim.data.encoding import ServiceLevelMode
from invsim.forecasting.rolling_forecast import RollingForecast
from invsim.policies.parameters import InventoryParameters

SERVICE_LEVEL_GRID = np.array([0.002, 0.03, 0.2, 0.5, 0.7, 0.85, 0.93, 0.97, 0.99, 0.997, 0.999, 0.9999])
"""Service levels that span a trade-off curve."""
DORMANT_MISSED_SALES = 8.0
"""After this many consecutive missed sales, an item is as likely to be obsolete as to sell again."""
_SURGE_EXPONENT, _FREQUENCY_EXPONENT, _FEW_SALES_WEIGHT = 0.45, 0.2, 2.6
_DORMANT_YEARS = 2.0
_OBSOLETE_YEARS, _OBSOLESCENCE_EXPONENT = 0.65, 4


def apply_overage_multiplier(parameters: InventoryParameters, multiplier: float) -> InventoryParameters:
    """Return `parameters` with `multiplier` times each item's base multiplier, which grows with its lead time."""
    cycles_ahead = np.where(parameters.backorder, 1.0, parameters.protection / parameters.review_period)
    return parameters.override(overage_multiplier=multiplier * (1.1 * cycles_ahead**0.35))


def compute_grid_multipliers(parameters: InventoryParameters, items: BoolArray | slice = slice(None)) -> FloatArray:
    """Return the multipliers that put the median of `items` at each level of `SERVICE_LEVEL_GRID`."""
    tuned = apply_overage_multiplier(parameters, 1).override(service_level_mode=ServiceLevelMode.AUTO)
    level = np.median(tuned.target_quantile[items])
    return level / (1 - level) * (1 - SERVICE_LEVEL_GRID) / SERVICE_LEVEL_GRID


def compute_overage_factor(forecast: RollingForecast, origin: int, protection: IntArray) -> FloatArray:
    """Return a further multiplier for each item's state at `origin`; about 1 for a stable item with a long history.

    Stock ordered for a peak outlasts it, and an item with few sales may never sell again. In a trough, mean demand
    soon consumes a surplus, unless the item has been dormant for too long.
    """
    demand, index = forecast.demand_statistics, forecast.get_origin_index(origin)
    total = forecast.compute_total(origin, protection)
    peak_ratio = compute_ratio(total, protection * demand.mean_demand[index], default=1)
    dormancy_odds = (demand.missed_sales[index] / DORMANT_MISSED_SALES) ** 2 + (
        demand.silent_years[index] / _DORMANT_YEARS
    ) ** 4
    dormancy = dormancy_odds / (1 + dormancy_odds)
    surge = (peak_ratio + 0.02 + 3 * dormancy) ** _SURGE_EXPONENT
    obsolescence = 1 + dormancy**2 * (demand.silent_years[index] / _OBSOLETE_YEARS) ** _OBSOLESCENCE_EXPONENT
    frequency = demand.sale_frequency[index].clip(0.01) ** _FREQUENCY_EXPONENT
    return surge * obsolescence * frequency * np.exp(_FEW_SALES_WEIGHT / (1 + demand.sale_count[index]))
