"""Demand paths around a point forecast: gamma totals for the lead time and the cycle, from common random numbers."""

import math
from functools import cache

import numpy as np

from invsim.arrays import FloatArray, IntArray, compute_ratio, sum_columns
from invsim.forecasting.distributions.common_random_numbers import PATH_COUNT, STEP_CVS, TOTAL_CVS, CommonRandomNumbers
from invsim.forecasting.distributions.pinball import MAX_CV
from invsim.forecasting.distributions.recalibration import Recalibration, compute_moments
from invsim.forecasting.distributions.sampling import DemandPaths
from invsim.forecasting.distributions.variance import PooledVariance, estimate_usual_demand
from invsim.forecasting.rolling_forecast import RollingForecast
from invsim.jit import inline_kernel, inline_vector_kernel, vector_kernel

_PROFILE_RESOLUTION = 0.3
"""Step weights are rounded to this fraction of a step's standard deviation, so that more items share a profile."""
_MAX_SEARCHED_PROFILES = 64
"""A tile with more profiles has forecasts of arbitrary shapes, so a longer search would cost more than it saves."""


class GammaSampler:
    def __init__(self, forecast: RollingForecast, variance: PooledVariance, draws: CommonRandomNumbers) -> None:
        self._forecast, self._draws, self._get_scale = forecast, draws, cache(variance.get_horizon_scale)
        self._coefficients = variance.compute_coefficients(forecast)
        self._mean_demand = estimate_usual_demand(forecast.demand_statistics)

    def draw_paths(self, origin: int, items: IntArray, lead_time: int, review_period: int) -> DemandPaths:
        row, coefficients = self._forecast.get_origin_index(origin), self._coefficients
        inputs = self._forecast.get_forecast(origin), coefficients.per_unit[row], coefficients.per_period[row]
        return self._draw(*inputs, self._mean_demand[row], items, lead_time, lead_time + review_period)

    def draw_recalibrated_paths(
        self,
        origin: int,
        items: IntArray,
        lead_time: int,
        review_period: int,
        supplied: DemandPaths,
        weights: Recalibration,
    ) -> DemandPaths:
        """Like `draw_paths`, with the mean and variance of the `supplied` totals blended in."""
        row, horizon = self._forecast.get_origin_index(origin), lead_time + review_period
        forecast, (mean, variance) = self._forecast.get_forecast(origin)[:horizon, items], compute_moments(supplied)
        total = sum_columns(np.ascontiguousarray(forecast))
        error_variance = (
            self._coefficients.per_unit[row, items] * total + self._coefficients.per_period[row, items] * horizon
        )
        step_shares = compute_ratio(forecast, total, default=1 / horizon)
        forecast = np.ascontiguousarray(step_shares * weights.blend_mean(total, mean))
        per_period, columns = weights.blend_variance(error_variance, variance) / horizon, np.arange(len(items))
        return self._draw(
            forecast, np.zeros(len(items)), per_period, self._mean_demand[row, items], columns, lead_time, horizon
        )

    def _draw(
        self,
        forecast: FloatArray,
        per_unit: FloatArray,
        per_period: FloatArray,
        mean_demand: FloatArray,
        items: IntArray,
        lead_time: int,
        horizon: int,
    ) -> DemandPaths:
        cumulative, indices = np.empty((len(items), 2, PATH_COUNT), np.float32), np.empty(len(items), np.int64)
        profiles, draws = np.empty((len(items), lead_time + 1, PATH_COUNT), np.float32), self._draws
        outputs = cumulative, profiles, indices, np.empty((len(items), lead_time + 1), np.float32)
        tables = draws.lead_draws, draws.cycle_draws, draws.step_draws
        _fill_paths(
            *outputs, forecast, items, horizon, self._get_scale(horizon), per_unit, per_period, mean_demand, *tables
        )
        return DemandPaths(cumulative, draws.weights, (profiles, indices))


@inline_vector_kernel
def _find_grid_index(grid: FloatArray, value: float) -> float:
    """Return the fractional index of `value` in the ascending `grid`."""
    lower = 0
    for index in range(1, len(grid) - 1):
        lower += grid[index] <= value
    return lower + min(max((value - grid[lower]) / (grid[lower + 1] - grid[lower]), 0.0), 1.0)


@inline_vector_kernel
def _fill_gamma_draws(out: FloatArray, table: FloatArray, mean: float, dispersion: float) -> None:
    index = _find_grid_index(TOTAL_CVS, math.sqrt(dispersion / mean)) if mean > 0 else 0.0
    lower = min(int(index), len(table) - 2)
    upper_weight = np.float32(mean * (index - lower))
    lower_weight = np.float32(mean) - upper_weight
    lower_draws, upper_draws = table[lower], table[lower + 1]
    for path in range(len(out)):
        out[path] = lower_weight * lower_draws[path] + upper_weight * upper_draws[path]


@inline_vector_kernel
def _split_lead_time_demand(profile: FloatArray, weights: FloatArray, draws: FloatArray, total: FloatArray) -> None:
    """Fill `profile` with the cumulative sum over steps of the forecast `weights` times independent `draws`."""
    for path in range(len(total)):
        profile[0, path] = total[path] = 0
    for step in range(len(profile) - 1):
        weight = weights[step]
        for path in range(len(total)):
            profile[step + 1, path] = total[path] = total[path] + weight * draws[step, path]


@inline_kernel
def _find_equal_row(keys: FloatArray, new_row: int) -> int:
    """Return the index of an earlier row of `keys` that equals row `new_row`, or `new_row` if none is found."""
    for row in range(min(new_row, _MAX_SEARCHED_PROFILES)):
        column = 0
        while column < keys.shape[1] and keys[row, column] == keys[new_row, column]:
            column += 1
        if column == keys.shape[1]:
            return row
    return new_row


@vector_kernel
def _fill_paths(
    cumulative: FloatArray,
    profiles: FloatArray,
    profile_indices: IntArray,
    profile_keys: FloatArray,
    forecast: FloatArray,
    items: IntArray,
    horizon: int,
    horizon_scale: float,
    per_unit: FloatArray,
    per_period: FloatArray,
    mean_demand: FloatArray,
    lead_draws: FloatArray,
    cycle_draws: FloatArray,
    step_draws: FloatArray,
) -> None:
    """Fill the first three arrays. A row of `profile_keys` holds an index in `step_draws`, then a weight per step.

    Forecasts of a similar shape have equal rounded weights, so a tile needs only a few profiles.
    """
    lead_time, profile_count, buffer = profiles.shape[1] - 1, 0, np.empty(PATH_COUNT, np.float32)
    for row in range(len(items)):
        item = items[row]
        lead = cycle = 0.0
        for step in range(horizon):
            lead += forecast[step, item] if step < lead_time else 0.0
            cycle += forecast[step, item] if step >= lead_time else 0.0
        variance = horizon_scale * (per_unit[item] * (lead + cycle) + per_period[item] * horizon)
        mean = max(lead + cycle, min(math.sqrt(variance) / MAX_CV, horizon * mean_demand[item]))
        offset, dispersion = (mean - lead - cycle) / horizon, variance / mean if mean > 0 else 0.0
        lead, cycle = lead + offset * lead_time, cycle + offset * (horizon - lead_time)

        cv_index = round(_find_grid_index(STEP_CVS, math.sqrt(dispersion * lead_time / lead))) if lead > 0 else 0
        profile_keys[profile_count, 0] = cv_index
        resolution = min(STEP_CVS[cv_index], 1.0) * _PROFILE_RESOLUTION
        for step in range(lead_time):
            weight = (forecast[step, item] + offset) * lead_time / lead if lead > 0 else 1.0
            profile_keys[profile_count, step + 1] = max(1 + np.rint((weight - 1) / resolution) * resolution, 1e-9)
        profile_indices[row] = index = _find_equal_row(profile_keys, profile_count)
        if index == profile_count:
            _split_lead_time_demand(profiles[index], profile_keys[index, 1:], step_draws[cv_index], buffer)
            profile_count += 1

        lead_demand, total_demand = cumulative[row, 0], cumulative[row, 1]
        _fill_gamma_draws(lead_demand, lead_draws, lead, dispersion)
        _fill_gamma_draws(buffer, cycle_draws, cycle, dispersion)
        for path in range(len(total_demand)):
            total_demand[path] = lead_demand[path] + buffer[path]
