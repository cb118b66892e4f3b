"""Seasonality of single items: how far each shares a pooled pattern, and a pattern of its own."""

import math

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.forecasting.models.levels import compute_survival
from invsim.forecasting.models.rolling import to_kernel_inputs
from invsim.forecasting.models.seasonality import PooledPattern
from invsim.jit import inline_kernel, kernel

_LOADING_PRIOR_SD = 0.5
_MAX_LOADING = 1.5
_LOADING_MEMORY = 10
"""The memory of a loading, as a multiple of that of the level from which deviations are measured."""

_MIN_COMPARED_PERIODS, _MIN_REPEATED_SALES = 8, 2
_EVIDENCE_MEMORY = 1.5
"""The memory of the comparison with a level, as a multiple of that of the profile."""
_NO_WEIGHT_ERROR_RATIO, _FULL_WEIGHT_ERROR_RATIO = 0.9, 0.5
_GROWTH_PRIOR_PERIODS, _MAX_GROWTH = 3.0, 3.0


def compute_item_factors(
    patterns: list[PooledPattern],
    category: IntArray,
    observed: FloatArray,
    origins: IntArray,
    horizon: int,
    rate: float,
) -> tuple[FloatArray, FloatArray]:
    """Return the seasonal factors from `origins` (origin x step x item), and one step ahead (period x item).

    An item takes each pattern times its *loading*: the regression slope of its deviations from its smoothed level on
    those of its category, shrunk towards 1. `rate` smooths that level.
    """
    factors, exposure = (
        np.ones((len(origins), horizon, len(category))),
        np.ones((origins.max(initial=0), len(category))),
    )
    categories, column = np.unique(category, return_inverse=True)
    for pattern in patterns:
        pooled = pattern.predict(origins, horizon, categories), pattern.exposure, pattern.ratio
        inputs = *to_kernel_inputs(observed, origins), category, column
        _apply_loadings(factors, exposure, *inputs, *pooled, rate, np.zeros((9, len(category))))
    return factors, exposure


def blend_own_season(
    forecast: FloatArray,
    observed: FloatArray,
    origins: IntArray,
    exposure: FloatArray,
    trend_weight: FloatArray,
    length: int,
    rate: float,
) -> None:
    """Move `forecast` (origin x step x item) towards each item's earlier cycles of `length` periods, in place.

    The weight is 0 unless those cycles have predicted the item clearly better than a level, smoothed at `rate`, times
    `exposure`. They also do so under steady growth, so a `trend_weight` (origin x item) above 0.5 reduces it.
    """
    profile, state = np.full((length, observed.shape[1]), np.nan), np.zeros((13, observed.shape[1]))
    state[4] = 1  # The growth over earlier cycles.
    _blend_profiles(forecast, *to_kernel_inputs(observed, origins), exposure, trend_weight, rate, profile, state)


@kernel
def _apply_loadings(
    factors: FloatArray,
    exposure: FloatArray,
    observed: FloatArray,
    origins: IntArray,
    category: IntArray,
    column: IntArray,
    pooled_factors: FloatArray,
    pooled_exposure: FloatArray,
    pooled_ratio: FloatArray,
    rate: float,
    state: FloatArray,
) -> None:
    """The last axis of `pooled_factors` is indexed by `column`, and that of the other pooled arrays by `category`."""
    level, weight, covariation, variation, squared_error = state[0], state[1], state[2], state[3], state[4]
    level_sum, loading_excess, pooled, deviation = state[5], state[6], state[7], state[8]
    item_count = len(category)
    for row in range(len(origins)):
        for period in range(origins[row - 1] if row else 0, origins[row]):
            for item in range(item_count):
                pooled[item] = pooled_exposure[period, np.uintp(category[item])]
                deviation[item] = pooled_ratio[period, np.uintp(category[item])] - 1
            for item in range(item_count):
                exposure[period, item] *= _scale_factor(pooled[item], loading_excess[item])
            for item in range(item_count):
                value = observed[period, item]
                valid, residual = (0.0, 0.0) if np.isnan(value) else (1.0, value - level[item])
                expected, error = valid * level[item], residual if weight[item] > 0 else 0.0
                decay = 1 - valid * (rate / _LOADING_MEMORY)
                covariation[item] = decay * covariation[item] + deviation[item] * error
                variation[item] = decay * variation[item] + deviation[item] ** 2 * expected
                squared_error[item] = decay * squared_error[item] + error * error
                level_sum[item] = decay * level_sum[item] + expected
                weight[item] = (1 - valid * rate) * weight[item] + valid
                level[item] += residual / (weight[item] + (1 - valid))
            for item in range(item_count):
                precision = variation[item] * level_sum[item] + squared_error[item] * _LOADING_PRIOR_SD**-2
                excess = (covariation[item] - variation[item]) * level_sum[item] / (precision + 1e-200)
                loading_excess[item] = min(max(excess, -1.0), _MAX_LOADING - 1)
        for step in range(factors.shape[1]):
            for item in range(item_count):
                factor = pooled_factors[row, step, np.uintp(column[item])]
                factors[row, step, item] *= _scale_factor(factor, loading_excess[item])


@inline_kernel
def _scale_factor(factor: float, loading_excess: float) -> float:
    """Return `factor` for an item whose loading is 1 + `loading_excess`. A trough is never deepened."""
    return max(factor + loading_excess * (factor - 1), min(factor, 1.0))


@kernel
def _blend_profiles(
    forecast: FloatArray,
    observed: FloatArray,
    origins: IntArray,
    exposure: FloatArray,
    trend_weight: FloatArray,
    rate: float,
    profile: FloatArray,
    state: FloatArray,
) -> None:
    """`profile` holds each item's smoothed demand at each phase of the cycle, or NaN where it has not been observed."""
    growth, missed_sales, own_weight = state[4], state[7], state[8]
    own_error, level_error, compared_count, repeated_sales = state[9], state[10], state[11], state[12]
    length, item_count = profile.shape
    min_compared = max(length / 2, _MIN_COMPARED_PERIODS)
    # A short cycle, such as the week, has many repetitions to average.
    cycle_rate = min(rate * length / 4, 0.5)
    slow_rate = cycle_rate / (_EVIDENCE_MEMORY * length)
    for row in range(len(origins)):
        for period in range(origins[row - 1] if row else 0, origins[row]):
            demand, earlier = observed[period], profile[period % length]
            if period >= length:
                _compare_with_profile(state, demand, earlier, exposure[period], rate, slow_rate)
            _update_levels(state, demand, exposure[period], rate, slow_rate)
            for item in range(item_count):
                value, previous = demand[item], earlier[item]
                updated = previous + cycle_rate * (value - previous)
                earlier[item] = (previous if np.isnan(value) else value) if np.isnan(updated) else updated
        for item in range(item_count):
            has_evidence = (compared_count[item] >= min_compared) & (repeated_sales[item] > _MIN_REPEATED_SALES)
            is_better = own_error[item] < _NO_WEIGHT_ERROR_RATIO * level_error[item]
            own_weight[item] = min(2 - 2 * trend_weight[row, item], 1.0) if has_evidence & is_better else 0.0
        for item in range(item_count):
            if own_weight[item] > 0:
                share = own_weight[item] * _compute_own_weight(
                    own_error[item] / level_error[item], repeated_sales[item]
                )
                scale = growth[item] * compute_survival(missed_sales[item])
                for step in range(forecast.shape[1]):
                    own = scale * profile[(origins[row] + step) % length, item]
                    if not np.isnan(own):
                        forecast[row, step, item] += share * (own - forecast[row, step, item])


@inline_kernel
def _compare_with_profile(
    state: FloatArray, demand: FloatArray, earlier: FloatArray, exposure: FloatArray, rate: float, slow_rate: float
) -> None:
    """Score both forecasts of `demand`, and update its growth over `earlier`, the profile at the same phase."""
    level, mean_demand, growth, recent_demand, recent_profile = state[0], state[2], state[4], state[5], state[6]
    missed_sales, own_error, level_error = state[7], state[9], state[10]
    compared_count, repeated_sales = state[11], state[12]
    for item in range(len(demand)):
        value, expected = demand[item], earlier[item]
        valid, value, expected = (0.0, 0.0, 0.0) if np.isnan(value + expected) else (1.0, value, expected)
        # Square roots keep one coincidence of large orders from outweighing all other periods.
        root, decay = math.sqrt(value), 1 - valid * slow_rate
        own_error[item] = decay * own_error[item] + (root - math.sqrt(expected * growth[item])) ** 2
        level_error[item] = decay * level_error[item] + (root - math.sqrt(valid * level[item] * exposure[item])) ** 2
    for item in range(len(demand)):
        product = demand[item] * earlier[item]
        valid = 0.0 if np.isnan(product) else 1.0
        compared_count[item] += valid
        repeated_sales[item] = (1 - valid * slow_rate) * repeated_sales[item] + (1.0 if product > 0 else 0.0)
    for item in range(len(demand)):
        value, expected, missed = demand[item], earlier[item], missed_sales[item]
        decay, expected = (1.0, 0.0) if np.isnan(value + expected) else (1 - rate, expected)
        recent_demand[item] = decay * recent_demand[item] + (value if decay < 1 else 0.0)
        recent_profile[item] = decay * recent_profile[item] + expected
        missed_sales[item] = 0.0 if value > 0 else missed + min(expected, 1.0)
    for item in range(len(demand)):
        prior = _GROWTH_PRIOR_PERIODS * mean_demand[item] + 1e-200
        growth[item] = min((recent_demand[item] + prior) / (recent_profile[item] + prior), _MAX_GROWTH)


@inline_kernel
def _update_levels(state: FloatArray, demand: FloatArray, exposure: FloatArray, rate: float, slow_rate: float) -> None:
    """Update the level with which the profile competes, and the long-run mean."""
    level, weight, mean_demand, mean_weight = state[0], state[1], state[2], state[3]
    for item in range(len(demand)):
        value = demand[item]
        valid, value = (0.0, 0.0) if np.isnan(value) else (1.0, value)
        factor = valid * exposure[item]
        weight[item] = (1 - valid * rate) * weight[item] + factor
        level[item] = max(level[item] + (value - level[item] * factor) / (weight[item] + (1 - valid)), 0.0)
    for item in range(len(demand)):
        value = demand[item]
        valid, residual = (0.0, 0.0) if np.isnan(value) else (1.0, value - mean_demand[item])
        mean_weight[item] = (1 - valid * slow_rate) * mean_weight[item] + valid
        mean_demand[item] += residual / (mean_weight[item] + (1 - valid))


@inline_kernel
def _compute_own_weight(error_ratio: float, repeated_sales: float) -> float:
    """Return a weight from 0 to 1. `error_ratio` is raised by about two standard errors of its estimate."""
    ratio = error_ratio * (1 + 2 / math.sqrt(repeated_sales))
    return min(max((_NO_WEIGHT_ERROR_RATIO - ratio) / (_NO_WEIGHT_ERROR_RATIO - _FULL_WEIGHT_ERROR_RATIO), 0.0), 1.0)
