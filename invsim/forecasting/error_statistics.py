"""Sums of each item's demand and of a model's one-step errors, over a sliding window before each origin.

The window is three *segments* of the item's history. A segment closes once it has enough periods and sales, so a
slow item remembers for longer. The oldest fades out as the newest fills. Unlike exponential decay, this forgets an
event of any size completely.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from invsim.arrays import FloatArray, IntArray, compute_ratio
from invsim.data.demand import DemandHistory
from invsim.forecasting.models.levels import MAX_FIRST_TO_SECOND_SALE
from invsim.forecasting.models.rolling import to_kernel_inputs
from invsim.jit import inline_kernel, kernel

_SEGMENT_YEARS, _MAX_SEGMENT_YEARS, _SEGMENT_SALES = 0.65, 2.0, 4
_DAILY_SEGMENT_PERIODS = 120
_RECENT_DECAY, _PERSISTENCE_DECAY = 0.75, 0.7
_MAX_SQUARE_TO_MEAN = 16.0
"""The largest squared value counts as at most this multiple of the others' sum per sale."""
_MAX_SALE_TO_MEAN = 8.0
_OUTLIER_SALE_COUNT = 6.0
"""With this many other sales, half of the largest term's excess is removed."""
_MAX_RECENT_TO_LARGEST = 4.0
"""A recent squared error counts as at most this multiple of the largest earlier one."""


class Segments(NamedTuple):
    """The shortest and longest segment of the window, in observed periods."""

    min_periods: float
    max_periods: float

    @classmethod
    def from_year(cls, periods_per_year: float) -> Self:
        return cls(
            float(min(_SEGMENT_YEARS * periods_per_year, _DAILY_SEGMENT_PERIODS)), _MAX_SEGMENT_YEARS * periods_per_year
        )


@dataclass(frozen=True)
class DemandStatistics:
    """Origin x item, with a single outlying sale reduced by `winsorize_largest`."""

    sale_count: FloatArray
    """The number of periods with a sale; the others carry little information."""
    sale_frequency: FloatArray
    mean_demand: FloatArray
    sale_size: FloatArray
    """The mean sale, weighted by its size."""
    missed_sales: FloatArray
    """The expected number of periods with a sale since the last actual sale."""
    silent_years: FloatArray
    """The observed time since the last sale."""

    @classmethod
    def from_history(cls, history: DemandHistory, origins: IntArray, periods_per_year: float) -> Self:
        item_count = len(history.items)
        out, state = np.empty((6, len(origins), item_count)), (np.zeros((4, 5, item_count)), np.zeros((5, item_count)))
        inputs = to_kernel_inputs(history.observed, origins)
        _fill_demand_statistics(out, *inputs, Segments.from_year(periods_per_year), float(periods_per_year), *state)
        return cls(*out)


@dataclass(frozen=True)
class ErrorSums:
    """Origin x item sums over the periods after the first sale, which no model can predict, that have a forecast."""

    sale_count: FloatArray
    volume: FloatArray
    """The mean of demand and forecast, so that a 0 in either does not make a dispersion infinite."""
    squared_error: FloatArray
    smoothed_squared_error: FloatArray
    """Of exponentially smoothed errors, scaled to equal `squared_error` if the errors are independent."""
    outlier_factor: FloatArray
    """The share of `squared_error` that remains after `winsorize_largest`."""
    recent_dispersion: FloatArray
    """Squared error over volume in the last few periods."""

    @classmethod
    def from_forecast(cls, history: DemandHistory, origins: IntArray, segments: Segments, forecast: FloatArray) -> Self:
        """`forecast` is period x item, and is clipped at 0."""
        item_count = len(history.items)
        out, state = np.empty((6, len(origins), item_count)), (np.zeros((4, 5, item_count)), np.zeros((9, item_count)))
        inputs = *to_kernel_inputs(history.observed, origins), *to_kernel_inputs(forecast, history.first_sale)
        _fill_error_sums(out, *inputs, segments, *state)
        return cls(*out)


@dataclass(frozen=True)
class ErrorStatistics:
    demand: DemandStatistics
    errors: ErrorSums
    """The errors of the model, and of the fallback model in its gaps."""
    fallback_in_gaps: ErrorSums | None = None
    fallback_elsewhere: ErrorSums | None = None
    """The fallback model's errors where the model has no forecast, and where it has one; None without gaps."""


def compute_rmse(history: DemandHistory, forecast: FloatArray, origins: IntArray, window: int) -> FloatArray:
    """Return the origin x item RMSE of `forecast`, clipped at 0, over `window` periods after the first sale."""
    boundaries, indices = np.unique(np.concatenate([origins, np.maximum(origins - window, 0)]), return_inverse=True)
    sums, (end, start) = np.empty((2, len(boundaries), len(history.items))), np.split(indices, 2)
    inputs = *to_kernel_inputs(history.observed, boundaries), *to_kernel_inputs(forecast, history.first_sale)
    _fill_cumulative_errors(sums, *inputs, np.zeros((2, len(history.items))))
    squared_error, period_count = sums[:, end] - sums[:, start]
    return np.sqrt(compute_ratio(squared_error, period_count, default=0).clip(0))


@inline_kernel
def winsorize_largest(total: float, largest: float, sale_count: float, max_ratio: float) -> float:
    """Return `total` with its `largest` term cut to `max_ratio` times the others' sum per sale.

    Among a few sales one term may well dominate, so the cut takes effect gradually.

    >>> round(winsorize_largest(1099, 1000, 100, 4.0)), round(winsorize_largest(1000, 1000, 1, 4.0))
    (103, 1000)
    """
    other_count, rest = max(sale_count - 1, 1e-9), max(total - largest, 0.0)
    limit = min(largest, max_ratio * rest / other_count)
    return rest + limit + (largest - limit) / (1 + (other_count / _OUTLIER_SALE_COUNT) ** 4)


@inline_kernel
def _advance_segments(sums: FloatArray, progress: FloatArray, demand: FloatArray, segments: Segments) -> None:
    """Count one period of `demand` towards each item's newest segment, after closing those that are full.

    `sums` is (newest, middle, oldest, window) x field x item. `progress` holds the newest segment's periods, its
    sales, and the fraction of it that is filled.
    """
    period_count, sale_count, filled = progress[0], progress[1], progress[2]
    for item in range(len(demand)):
        if filled[item] >= 1:
            period_count[item] = sale_count[item] = 0
            for field in range(sums.shape[1]):
                sums[2, field, item], sums[1, field, item] = sums[1, field, item], sums[0, field, item]
                sums[0, field, item] = 0
    per_period, per_period_at_least = 1 / segments.min_periods, 1 / segments.max_periods
    for item in range(len(demand)):
        period_count[item] += 1.0 if demand[item] >= 0 else 0.0
        sale_count[item] += 1.0 if demand[item] > 0 else 0.0
        by_sales = max(sale_count[item] * (1 / _SEGMENT_SALES), period_count[item] * per_period_at_least)
        filled[item] = min(period_count[item] * per_period, by_sales, 1.0)


@inline_kernel
def _combine_segments(sums: FloatArray, filled: FloatArray) -> None:
    """Fill the window in `sums`. The last field is a maximum, and the others are sums."""
    last = sums.shape[1] - 1
    for field in range(last):
        for item in range(len(filled)):
            oldest = (1 - filled[item]) * sums[2, field, item]
            sums[3, field, item] = sums[0, field, item] + sums[1, field, item] + oldest
    for item in range(len(filled)):
        sums[3, last, item] = max(sums[0, last, item], sums[1, last, item], (1 - filled[item]) * sums[2, last, item])


@kernel
def _fill_demand_statistics(
    out: FloatArray,
    observed: FloatArray,
    origins: IntArray,
    segments: Segments,
    periods_per_year: float,
    sums: FloatArray,
    state: FloatArray,
) -> None:
    """The fields of `sums` are the periods, the sales, demand, its square, and the largest sale."""
    newest, window, filled, missed_sales, silent_periods = sums[0], sums[3], state[2], state[3], state[4]
    for row in range(len(origins)):
        for period in range(origins[row - 1] if row else 0, origins[row]):
            demand = observed[period]
            for item in range(len(demand)):
                if newest[0, item] + sums[1, 0, item] == 1 and demand[item] > 0:  # The period after the first sale.
                    first = min(newest[2, item], MAX_FIRST_TO_SECOND_SALE * demand[item])
                    newest[2, item], newest[3, item], newest[4, item] = first, first * first, first
            _advance_segments(sums, state, demand, segments)
            for item in range(len(demand)):
                value = 0.0 if np.isnan(demand[item]) else demand[item]
                newest[0, item], newest[1, item] = state[0, item], state[1, item]
                newest[2, item] += value
                newest[3, item] += value * value
                newest[4, item] = max(newest[4, item], value)
            for item in range(len(demand)):
                valid, sale_count = 1.0 if demand[item] >= 0 else 0.0, newest[1, item] + sums[1, 1, item]
                frequency = valid * sale_count / (newest[0, item] + sums[1, 0, item] + 1e-200)
                missed_sales[item] = 0.0 if demand[item] > 0 else missed_sales[item] + frequency
                silent_periods[item] = 0.0 if demand[item] > 0 else silent_periods[item] + valid
        _combine_segments(sums, filled)
        for item in range(len(filled)):
            period_count, sale_count = window[0, item] + 1e-200, window[1, item]
            largest_square = max(
                sums[0, 4, item] ** 2, sums[1, 4, item] ** 2, (1 - filled[item]) * sums[2, 4, item] ** 2
            )
            total = winsorize_largest(window[2, item], window[4, item], sale_count, _MAX_SALE_TO_MEAN)
            square = winsorize_largest(window[3, item], largest_square, sale_count, _MAX_SQUARE_TO_MEAN)
            out[0, row, item], out[1, row, item] = sale_count, sale_count / period_count
            out[2, row, item], out[3, row, item] = total / period_count, square / (total + 1e-200)
        for item in range(len(filled)):
            out[4, row, item], out[5, row, item] = missed_sales[item], silent_periods[item] / periods_per_year


@kernel
def _fill_error_sums(
    out: FloatArray,
    observed: FloatArray,
    origins: IntArray,
    forecast: FloatArray,
    first_sale: IntArray,
    segments: Segments,
    sums: FloatArray,
    state: FloatArray,
) -> None:
    """The fields of `sums` are the first four of `ErrorSums`, and the largest squared error."""
    newest, window, filled, peak, smoothed = sums[0], sums[3], state[2], state[3], state[4]
    recent_error, recent_volume, error, volume = state[5], state[6], state[7], state[8]
    for row in range(len(origins)):
        for period in range(origins[row - 1] if row else 0, origins[row]):
            demand, predicted = observed[period], forecast[period]
            _advance_segments(sums, state, demand, segments)
            for item in range(len(demand)):
                is_after_first = period > first_sale[item]
                peak[item] = demand[item] if is_after_first & (demand[item] > peak[item]) else peak[item]
                is_valid = is_after_first & (not np.isnan(demand[item] + predicted[item]))
                # A forecast far above every later sale, as after a launch, is no evidence that demand could be high.
                value = demand[item] if is_valid else 0.0
                expected = min(max(predicted[item], 0.0), value + peak[item]) if is_valid else 0.0
                error[item], volume[item] = value - expected, (value + expected) / 2
                newest[0, item] += 1.0 if value > 0 else 0.0
            for item in range(len(demand)):
                decay, square = _RECENT_DECAY if demand[item] >= 0 else 1.0, error[item] ** 2
                limit = _MAX_RECENT_TO_LARGEST * max(newest[4, item], sums[1, 4, item])
                recent_error[item] = decay * recent_error[item] + (min(square, limit) if limit > 0 else square)
                recent_volume[item] = decay * recent_volume[item] + volume[item]
            for item in range(len(demand)):
                smoothed[item] = _PERSISTENCE_DECAY * smoothed[item] + error[item]
                newest[1, item] += volume[item]
                newest[2, item] += error[item] ** 2
                newest[3, item] += (1 - _PERSISTENCE_DECAY**2) * smoothed[item] ** 2
                newest[4, item] = max(newest[4, item], error[item] ** 2)
        _combine_segments(sums, filled)
        for field in range(4):
            for item in range(len(filled)):
                out[field, row, item] = window[field, item]
        for item in range(len(filled)):
            total = winsorize_largest(window[2, item], window[4, item], window[0, item], _MAX_SQUARE_TO_MEAN)
            out[4, row, item] = total / (window[2, item] + 1e-200)
            out[5, row, item] = recent_error[item] / (recent_volume[item] + 1e-200)


@kernel
def _fill_cumulative_errors(
    out: FloatArray,
    observed: FloatArray,
    origins: IntArray,
    forecast: FloatArray,
    first_sale: IntArray,
    sums: FloatArray,
) -> None:
    """Fill `out` with the sum of squared errors, and their count, before each of `origins`."""
    for row in range(len(origins)):
        for period in range(origins[row - 1] if row else 0, origins[row]):
            for item in range(len(first_sale)):
                error = (0.0 if forecast[period, item] < 0 else forecast[period, item]) - observed[period, item]
                is_valid = (period > first_sale[item]) & (not np.isnan(error))
                sums[0, item] += error * error if is_valid else 0.0
                sums[1, item] += 1.0 if is_valid else 0.0
        for field in range(2):
            for item in range(len(first_sale)):
                out[field, row, item] = sums[field, item]
