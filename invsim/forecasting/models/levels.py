"""Deseasonalised demand of each item: four smoothed levels and a damped trend, blended by their recent accuracy."""

from typing import NamedTuple

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.forecasting.models.rolling import to_kernel_inputs
from invsim.jit import inline_kernel, kernel

_LEVEL_COUNT = 4
_TREND = _LEVEL_COUNT
"""The index of the trend line among the candidates, after the levels."""
_PRIOR_WEIGHTS = (1.0, 1.0, 0.5, 0.1, 0.3)
_LOG_LIKELIHOOD_SCALE = 0.25
"""Half the Gaussian 0.5, because errors are neither normal nor independent."""
_MISSED_SALES_TO_HALVE = 5.0
_MAX_SALE_TO_PEAK = 2.0
"""A sale counts as at most this multiple of the largest earlier one, so an outlier must recur to move a level."""
_PEAK_DECAY = 0.98
MAX_FIRST_TO_SECOND_SALE = 2.0
"""A larger first sale is taken for initial stocking, and is reduced to this multiple once the second is known."""
_MIN_SLOPE_CHI_SQUARE = 2.0


class SmoothingParameters(NamedTuple):
    """All rates are per period."""

    level_rates: tuple[float, float, float, float]
    """Ascending."""
    trend_rate: float
    trend_damping: float
    min_trend_periods: float
    error_rate: float
    periods_per_week: float
    """At least 1."""


def multiply_by_levels(
    factors: FloatArray, observed: FloatArray, origins: IntArray, exposure: FloatArray, parameters: SmoothingParameters
) -> FloatArray:
    """Turn seasonal `factors` (origin x step x item) into forecasts in place. Return the trend's origin x item weight.

    `exposure` is the period x item seasonal factor that was forecast one step ahead.
    """
    item_count = observed.shape[1]
    trend_weight = np.empty((len(origins), item_count))
    state = np.zeros((3, _LEVEL_COUNT + 1, item_count)), np.zeros((13, item_count)), np.zeros((5, item_count))
    _fill_forecasts(factors, trend_weight, *to_kernel_inputs(observed, origins), exposure, parameters, *state)
    return trend_weight


@inline_kernel
def compute_survival(missed_sales: float) -> float:
    """Return the share of its level at which an item is forecast after `missed_sales` expected sales did not occur.

    >>> compute_survival(0.0), compute_survival(5.0)
    (1.0, 0.5)
    """
    return 1 / (1 + (missed_sales * (1 / _MISSED_SALES_TO_HALVE)) ** 2)


@kernel
def _fill_forecasts(
    out: FloatArray,
    trend_weight: FloatArray,
    observed: FloatArray,
    origins: IntArray,
    exposure: FloatArray,
    parameters: SmoothingParameters,
    candidate_state: FloatArray,
    item_state: FloatArray,
    trend_state: FloatArray,
) -> None:
    """The state arrays are zeroed work buffers.

    Each level is smoothed demand over smoothed exposure, so a new item starts at its arithmetic mean. An unobserved
    period gets a weight of 0 instead of being skipped, so that the loops over items vectorise.
    """
    level, weight, error = candidate_state[0], candidate_state[1], candidate_state[2]
    is_observed, demand, factor, has_forecast = item_state[0], item_state[1], item_state[2], item_state[3]
    error_count, period_count, frequency = item_state[4], item_state[5], item_state[6]
    last_frequency, missed_sales = item_state[7], item_state[8]  # The frequency at, and count since, the last sale.
    peak, sale_count, blended_level, blended_slope = item_state[9], item_state[10], item_state[11], item_state[12]
    item_count, error_rate, rates = len(peak), parameters.error_rate, parameters.level_rates
    for row in range(len(origins)):
        for period in range(origins[row - 1] if row else 0, origins[row]):
            for item in range(item_count):
                if sale_count[item] == 1 and 0 < MAX_FIRST_TO_SECOND_SALE * observed[period, item] < peak[item]:
                    scale = MAX_FIRST_TO_SECOND_SALE * observed[period, item] / peak[item]
                    peak[item] *= scale
                    _scale_history(level, error, trend_state, item, scale)
            for item in range(item_count):
                value = observed[period, item]
                is_observed[item], value = (0.0, 0.0) if np.isnan(value) else (1.0, value)
                factor[item] = is_observed[item] * exposure[period, item]
                limit = _MAX_SALE_TO_PEAK * peak[item] * max(factor[item], 1.0)
                demand[item] = min(value, limit) if limit > 0 else value
                peak[item] = max(peak[item] * (_PEAK_DECAY if value > 0 else 1.0), value)
            for item in range(item_count):
                valid, sold = is_observed[item], 1.0 if demand[item] > 0 else 0.0
                has_forecast[item] = valid if period_count[item] > 0 else 0.0
                error_count[item] = (1 - valid * error_rate) * error_count[item] + has_forecast[item]
                period_count[item] = (1 - valid * rates[0]) * period_count[item] + valid
                sale_count[item] += sold
            for item in range(item_count):
                valid, sold = is_observed[item], 1.0 if demand[item] > 0 else 0.0
                frequency[item] += valid * (sold - frequency[item]) / (period_count[item] + (1 - valid))
                last_frequency[item] = sold * frequency[item] + (1 - sold) * last_frequency[item]
                missed_sales[item] = (1 - sold) * (missed_sales[item] + last_frequency[item] * min(factor[item], 1.0))
            for k in range(_LEVEL_COUNT + 1):
                rate = rates[k] if k < _LEVEL_COUNT else parameters.trend_rate
                for item in range(item_count):
                    valid, residual = is_observed[item], demand[item] - level[k, item] * factor[item]
                    error[k, item] = (1 - valid * error_rate) * error[k, item] + has_forecast[item] * residual**2
                    weight[k, item] = (1 - valid * rate) * weight[k, item] + factor[item]
                    level[k, item] += residual / (weight[k, item] + (1 - valid))
            _update_trend(level[_TREND], weight[_TREND], error[_TREND], item_state, trend_state, parameters)
        for item in range(item_count):
            # A fast level of an intermittent item reflects only its last sale.
            fast_weight = min(frequency[item] * parameters.periods_per_week + 1e-9, 1.0)
            mean, share = _blend_candidates(level, error, item, error_count[item], fast_weight)
            survival = compute_survival(missed_sales[item])
            blended_level[item], blended_slope[item] = mean * survival, share * trend_state[0, item] * survival
            trend_weight[row, item] = share
        elapsed = 0.0
        for step in range(out.shape[1]):
            for item in range(item_count):
                out[row, step, item] *= max(blended_level[item] + elapsed * blended_slope[item], 0.0)
            elapsed = parameters.trend_damping * (elapsed + 1)


@inline_kernel
def _scale_history(level: FloatArray, error: FloatArray, trend_state: FloatArray, item: int, scale: float) -> None:
    """Set the state of `item` to what it would be had all of its demand so far been `scale` times as large."""
    for k in range(len(level)):
        level[k, item] *= scale
        error[k, item] *= scale * scale
    for field in range(3):
        trend_state[field, item] *= scale


@inline_kernel
def _update_trend(
    level: FloatArray,
    weight: FloatArray,
    error: FloatArray,
    item_state: FloatArray,
    trend_state: FloatArray,
    parameters: SmoothingParameters,
) -> None:
    """Set `level` to the next period's value of a discounted least-squares line, whose slope is shrunk towards 0."""
    is_observed, demand, error_count, sale_count = item_state[0], item_state[1], item_state[4], item_state[10]
    slope, demand_sum, demand_age_sum = trend_state[0], trend_state[1], trend_state[2]
    age_sum, age_square_sum = trend_state[3], trend_state[4]
    for item in range(len(level)):
        valid = is_observed[item]
        decay = 1 - valid * parameters.trend_rate
        demand_sum[item] = decay * demand_sum[item] + demand[item]
        demand_age_sum[item] = decay * demand_age_sum[item] + valid * demand_sum[item]
        age_square_sum[item] = decay * age_square_sum[item] + valid * (2 * decay * age_sum[item] + weight[item])
        age_sum[item] = decay * age_sum[item] + valid * weight[item]
    for item in range(len(level)):
        inverse_weight = 1 / (weight[item] + 1e-200)
        mean_age, mean = age_sum[item] * inverse_weight, demand_sum[item] * inverse_weight
        age_variation = age_square_sum[item] - mean_age * age_sum[item]
        covariation = mean_age * demand_sum[item] - demand_age_sum[item]
        signal = covariation * covariation * error_count[item]
        excess = signal - _MIN_SLOPE_CHI_SQUARE * error[item] * age_variation
        is_supported = (excess > 0) & (sale_count[item] >= parameters.min_trend_periods)
        slope[item] = covariation * excess / (signal * age_variation) if is_supported else 0.0
        level[item] = max(mean + slope[item] * mean_age, 0.0)


@inline_kernel
def _blend_candidates(
    level: FloatArray, error: FloatArray, item: int, error_count: float, fast_weight: float
) -> tuple[float, float]:
    """Return the mean level of `item`, weighted by the likelihood of each `error`, and the weight of the trend."""
    min_error = error[0, item]
    for k in range(1, _LEVEL_COUNT + 1):
        min_error = min(min_error, error[k, item])
    precision = _LOG_LIKELIHOOD_SCALE * error_count / (min_error + 1e-200)
    total = total_weight = weight = 0.0
    for k in range(_LEVEL_COUNT + 1):
        prior = _PRIOR_WEIGHTS[k] * (fast_weight if k else 1.0)
        weight = prior * _approximate_likelihood(precision * (error[k, item] - min_error))
        total += weight * level[k, item]
        total_weight += weight
    scale = 1 / total_weight
    return total * scale, weight * scale


@inline_kernel
def _approximate_likelihood(deviance: float) -> float:
    """Return about exp(-`deviance`), for `deviance` >= 0. `math.exp` is a call, which cannot vectorise.

    >>> _approximate_likelihood(0.0), round(_approximate_likelihood(1.0), 2), _approximate_likelihood(1e9)
    (1.0, 0.36, 0.0)
    """
    return max(1 - deviance * (1 / 32), 0.0) ** 32
