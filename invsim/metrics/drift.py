"""Detection of a persistent forecast bias with a self-starting, two-sided CUSUM. docs/metrics.md gives its rates."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.jit import kernel
from invsim.metrics.alignment import AlignedForecasts

FALSE_ALARM_RATE = 0.01
"""The approximate share of the cutoffs of an unbiased forecast that are in alarm."""

# These three are in standard deviations of the error.
_ALLOWANCE = 0.35
_THRESHOLD = 6.0
_MAX_CONTRIBUTION = 2.5

_MAX_STATISTIC = 1.5
"""In thresholds. The cap lets an alarm end soon after the bias does."""
_MIN_CUTOFFS = 4
"""The number of errors that only estimate the standard deviation."""
_MEMORY_CUTOFFS = 104
_WINSOR_LIMIT = 3.0
_MAX_AUTOCORRELATION = 0.7
_SCALE_EXPONENT = 0.75
"""The error grows with the forecast to this power: between Poisson noise (0.5) and multiplicative shocks (1)."""
_MIN_RELATIVE_DEVIATION = 0.05
"""Without it, a negligible bias of a nearly exact forecast would raise an alarm."""


class DriftSeries(NamedTuple):
    """Sums over the periods from each origin to the next, each origin x series."""

    forecast: FloatArray
    actual: FloatArray
    scored_count: FloatArray
    min_variance: FloatArray

    def compute_cusum(self) -> tuple[FloatArray, IntArray]:
        """Return the statistic (alarm above 1, or below -1), and the origin index where its run began."""
        return _compute_cusum(*map(np.ascontiguousarray, self))

    def sum_series(self) -> FloatArray:
        """Return the fields of the total of all series, field x origin x 1."""
        return np.stack([values.sum(axis=1, keepdims=True) for values in self])


class DriftSeriesBuilder:
    """Counts each period once, under the latest forecast of it, so that overlapping horizons share no error."""

    def __init__(self, aligned: AlignedForecasts) -> None:
        self.aligned, task = aligned, aligned.task
        gaps = np.ones(task.is_review_origin.shape, int)
        for pattern, is_review in enumerate(task.is_review_origin.T):
            if len(intervals := np.diff(task.origins[is_review])):
                gaps[is_review, pattern] = np.append(intervals, intervals[-1])
        scored = aligned.actuals.scored[:, : gaps.max(initial=1)]
        self.is_counted = scored & (np.arange(scored.shape[1])[:, None] < gaps[:, None, task.pattern_indices])

    def build_series(self, model: str) -> DriftSeries:
        return DriftSeries(self._sum_steps(self.aligned.forecasts[model]), *self._shared_fields)

    @cached_property
    def _shared_fields(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        counts, observed = self.is_counted.sum(axis=1, dtype=float), self.aligned.history.observed
        variance = _compute_intermittent_variance(np.ascontiguousarray(observed), self.aligned.task.origins)
        return self._sum_steps(self.aligned.actuals.values), counts, counts * variance

    def _sum_steps(self, values: FloatArray) -> FloatArray:
        return np.asarray((values[:, : self.is_counted.shape[1]] * self.is_counted).sum(axis=1))


def get_alarm_signs(statistic: FloatArray) -> IntArray:
    """Return 1 where `statistic` signals an over-forecast, -1 for an under-forecast, and otherwise 0."""
    return np.asarray((statistic > 1).astype(np.int8) - (statistic < -1))


@kernel
def _compute_intermittent_variance(observed: FloatArray, origins: IntArray) -> FloatArray:
    """Return, origin x item, the variance of earlier demand times its share of zeros.

    The errors of a run of zeros hardly vary, so without this lower bound every such run would raise an alarm.
    """
    item_count = observed.shape[1]
    variance = np.zeros((len(origins), item_count))
    counts, zero_counts, totals, squares = np.zeros((4, item_count))
    start = 0
    for row in range(len(origins)):
        stop = max(min(origins[row], len(observed)), start)
        for period in range(start, stop):
            for item in range(item_count):
                demand = observed[period, item]
                if not np.isnan(demand):
                    counts[item] += 1.0
                    zero_counts[item] += 0.0 if demand else 1.0
                    totals[item] += demand
                    squares[item] += demand * demand
        for item in range(item_count):
            count = max(counts[item], 1.0)
            variance[row, item] = zero_counts[item] / count * (squares[item] - totals[item] ** 2 / count) / count
        start = stop
    return variance


@kernel
def _compute_cusum(
    forecast: FloatArray, actual: FloatArray, scored_count: FloatArray, min_variance: FloatArray
) -> tuple[FloatArray, IntArray]:
    statistic, run_starts = np.zeros(forecast.shape), np.zeros(forecast.shape, np.int64)
    for series in range(forecast.shape[1]):
        count = over_start = under_start = 0
        level = mean = variance = covariance = previous = over = under = 0.0
        for row in range(len(forecast)):
            predicted, observed = forecast[row, series], actual[row, series]
            if scored_count[row, series] and (level or predicted or observed):
                count += 1
                weight = 1 / min(count, _MEMORY_CUTOFFS)
                level += weight * ((abs(predicted) + abs(observed)) / 2 - level)
                # The lower bound keeps the scaled error finite for a forecast of 0.
                size = max(predicted, level / 2)
                scale = size**_SCALE_EXPONENT
                error = (predicted - observed) / scale
                residual = error - mean
                if count > _MIN_CUTOFFS:
                    # The first factor widens an estimate from few errors, as Student's t does.
                    estimate = variance * (count + 1) / (count - 3)
                    lower_bound = max(min_variance[row, series], (_MIN_RELATIVE_DEVIATION * size) ** 2) / scale**2
                    correlation = min(max(covariance / variance, 0), _MAX_AUTOCORRELATION) if variance else 0.0
                    deviation = np.sqrt(max(estimate, lower_bound) * (1 + correlation) / (1 - correlation))
                    contribution = min(max(error / deviation, -_MAX_CONTRIBUTION), _MAX_CONTRIBUTION)
                    over_start, under_start = over_start if over else row, under_start if under else row
                    over = min(max(over + (contribution - _ALLOWANCE) / _THRESHOLD, 0), _MAX_STATISTIC)
                    under = min(max(under - (contribution + _ALLOWANCE) / _THRESHOLD, 0), _MAX_STATISTIC)
                    residual = min(max(residual, -_WINSOR_LIMIT * deviation), _WINSOR_LIMIT * deviation)
                mean += weight * residual
                # The first residual is measured from 0 and not from a mean, so it is not a lagged residual.
                covariance += weight * (residual * previous - covariance) if count > 2 else 0.0
                variance, previous = (1 - weight) * (variance + weight * residual**2), residual
            statistic[row, series], run_starts[row, series] = (
                (over, over_start) if over >= under else (-under, under_start)
            )
    return statistic, run_starts
