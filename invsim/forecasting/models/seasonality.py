"""Seasonal factors pooled over all items and over each category, estimated from the data before each origin.

Two or three years of one item give a poor estimate of its seasonality; a few hundred items give a good one. A period's
*ratio* is a group's demand over the demand that its items' smoothed levels predict. Ratios are chained into an index
that is unaffected by new and out-of-stock items, and the index of earlier cycles gives the factors of the next.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from invsim.arrays import FloatArray, IntArray, compute_ratio
from invsim.data.dataset import Dataset
from invsim.data.demand import DemandPartition
from invsim.forecasting.models.rolling import compute_ewma, compute_moving_mean
from invsim.jit import kernel

_MIN_FACTOR = 0.05
_MIN_CATEGORY_SIZE = 5
"""A category with fewer active items uses the global factors."""
_FULL_STRENGTH_SLOPE = 0.8
"""In simulations, a pattern with this regression slope cost less when applied in full."""
_MAX_SINGLE_ITEM_RATIO = 3
_MAX_RELATIVE_SALE = 8
"""In multiples of the item's typical sale. Anything larger is a single customer's order, not seasonality."""


@dataclass(frozen=True)
class SeasonalDeviations:
    ratio: FloatArray
    """Period x group: actual over expected demand; 1 where expected demand is 0."""
    noise_variance: FloatArray
    """The variance that `ratio` would have if the items were independent."""

    def remove_factor(self, factor: FloatArray) -> SeasonalDeviations:
        """Return the deviations that remain after division by `factor`; the ratio is 1 where `factor` is 0."""
        ratio, variance = compute_ratio(self.ratio, factor, 1), compute_ratio(self.noise_variance, factor**2, 0)
        return SeasonalDeviations(ratio, variance)


@dataclass(frozen=True)
class SeasonalComponent:
    """One pattern that repeats every `length` periods, such as the week or the year."""

    length: int
    max_step: int
    """The last forecast step whose factor depends only on periods before the origin."""
    factors: FloatArray
    """Period x group, up to one cycle beyond the history, from earlier cycles. The first cycle holds its index."""
    strength: FloatArray
    """Origin x group: the fraction of the pattern to apply, from 0 to 1."""

    @classmethod
    def fit(cls, deviations: SeasonalDeviations, length: int, rate: float) -> Self:
        # A deviation that lasts a whole cycle is a trend, which must not be repeated as seasonality.
        deviations = deviations.remove_factor(_compute_cycle_mean(deviations.ratio, length))
        index = _compute_seasonal_index(deviations.ratio, length, rate)
        # A single day of an earlier year is too noisy, so long cycles use a centred moving average.
        period_count, radius = len(index), 3 if length > 100 else 0
        window_ends = np.minimum(np.arange(period_count) + radius + 1, period_count)
        smoothed = compute_moving_mean(index, window_ends, 2 * radius + 1)
        # There are many weeks to average; among years, the latest matters most.
        factors = np.vstack([index[:length], _average_earlier_cycles(smoothed, length, 0.03 if length == 7 else 0.6)])
        strength = _estimate_strength(deviations, factors[:period_count], length, rate)
        return cls(length, length - 1 - radius, factors, strength)

    def predict(self, origins: IntArray, horizon: int, groups: IntArray) -> FloatArray:
        """Return origin x step x group factors."""
        periods = origins[:, None] + np.minimum(np.arange(horizon) % self.length, self.max_step)
        pattern = self.factors.take(groups, axis=1)[periods]
        return np.maximum(1 + self.strength[origins[:, None], groups][:, None] * (pattern - 1), _MIN_FACTOR)

    def predict_one_step(self) -> FloatArray:
        """Return the period x group factors of the history, each from the period before."""
        origin_count, group_count = self.strength.shape
        return self.predict(np.arange(origin_count - 1), 1, np.arange(group_count))[:, 0]


@dataclass(frozen=True)
class PooledPattern:
    """One cycle's factors for each category: the component of all items, times that of the category."""

    overall: SeasonalComponent
    by_category: SeasonalComponent | None
    ratio: FloatArray
    """Period x category: actual over expected demand, after the shorter cycles."""
    exposure: FloatArray
    """Period x category: the one-step-ahead factor."""

    def predict(self, origins: IntArray, horizon: int, categories: IntArray) -> FloatArray:
        """Return origin x step x category factors."""
        factors = self.overall.predict(origins, horizon, np.zeros(1, int))
        return factors * self.by_category.predict(origins, horizon, categories) if self.by_category else factors


def fit_pooled_patterns(dataset: Dataset, category: IntArray, lengths: list[int], rate: float) -> list[PooledPattern]:
    """Fit each of the ascending `lengths` to the residual of the shorter ones. `rate` smooths expected demand."""
    if not (lengths := [length for length in lengths if 1 < length <= dataset.calendar.period_count]):
        return []
    overall, by_category = _compute_deviations(dataset, category, rate)
    patterns = []
    for length in lengths:
        overall_component, ratio = SeasonalComponent.fit(overall, length, rate), overall.ratio
        overall = overall.remove_factor(exposure := overall_component.predict_one_step())
        category_component = SeasonalComponent.fit(by_category, length, rate) if category.any() else None
        if category_component:
            category_exposure = category_component.predict_one_step()
            ratio, exposure = ratio * by_category.ratio, exposure * category_exposure
            by_category = by_category.remove_factor(category_exposure)
        patterns.append(PooledPattern(overall_component, category_component, np.ascontiguousarray(ratio), exposure))
    return patterns


def _compute_deviations(dataset: Dataset, category: IntArray, rate: float) -> tuple[SeasonalDeviations, ...]:
    """Return the deviations of all items together, and those of each category relative to them."""
    sums = np.zeros((dataset.calendar.period_count, category.max() + 2, 4))
    for categories, block_sums in dataset.map_blocks(_sum_block, block_arguments=lambda items: (category[items], rate)):
        sums[:, 1 + categories] += block_sums
    sums[:, 0] = sums.sum(axis=1)
    actual, expected, squared_error, item_count = np.moveaxis(sums, -1, 0)
    ratio, variance = compute_ratio(actual, expected, 1), compute_ratio(squared_error, expected**2, 0)
    # The ratio of one item that resumes selling is unbounded, so a large ratio requires many items.
    ratio = np.minimum(ratio, _MAX_SINGLE_ITEM_RATIO * np.sqrt(item_count.clip(1)))
    overall, is_large = SeasonalDeviations(ratio[:, :1], variance[:, :1]), item_count[:, 1:] >= _MIN_CATEGORY_SIZE
    return overall, SeasonalDeviations(ratio[:, 1:], variance[:, 1:]).remove_factor(overall.ratio * is_large)


def _sum_block(partition: DemandPartition, category: IntArray, rate: float) -> tuple[IntArray, FloatArray]:
    """Return the distinct categories in `partition`, and their sums from `_accumulate_sums`."""
    categories, column = np.unique(category, return_inverse=True)
    sums = np.zeros((len(partition.sales), len(categories), 4))
    _accumulate_sums(sums, partition.build_history().observed, column, rate)
    return categories, sums


def _compute_seasonal_index(ratio: FloatArray, length: int, rate: float) -> FloatArray:
    """Return each period's demand relative to the mean level of its cycle."""
    # The weight of one period in a level, which starts as an arithmetic mean.
    gain = rate / (1 - (1 - rate) ** (np.arange(len(ratio))[:, None] + 2))
    growth = np.log1p(gain * (ratio - 1))
    log_level = growth.cumsum(axis=0) - growth
    return ratio * np.exp(log_level - _compute_cycle_mean(log_level, length))


def _compute_cycle_mean(values: FloatArray, length: int) -> FloatArray:
    """Return the mean of the `length` values that end at each period; in the first cycle, the mean of that cycle."""
    return compute_moving_mean(values, np.maximum(np.arange(len(values)) + 1, length), length)


def _average_earlier_cycles(index: FloatArray, length: int, rate: float) -> FloatArray:
    """Return, from the second cycle on, the EWMA of `index` over earlier cycles, started at 0 and bias-corrected."""
    period_count, group_count = index.shape
    cycles = np.arange(1, period_count // length + 2)
    padded = np.pad(index, ((length, len(cycles) * length - period_count), (0, 0)))
    means = compute_ewma(padded.reshape(len(cycles) + 1, -1), cycles + 1, rate) / (1 - (1 - rate) ** cycles[:, None])
    return means.reshape(-1, group_count)


def _estimate_strength(deviations: SeasonalDeviations, factors: FloatArray, length: int, rate: float) -> FloatArray:
    """Return the strength at each origin, from the regression slope of `deviations` on those that `factors` predict.

    Only the share of a deviation that is common to the items counts, so that neither one large order nor one item's
    season is taken for the group's. The first cycle has no prediction, and contributes that share of its variance.
    """
    actual = deviations.ratio - 1
    predicted = compute_ratio(factors, compute_ewma(factors, np.arange(len(factors)), rate).clip(_MIN_FACTOR), 1) - 1
    common_share = 1 - compute_ratio(deviations.noise_variance, actual**2, 1).clip(0, 1)
    covariance, variance = common_share * predicted * actual, predicted**2
    covariance[:length] = actual[:length] ** 2 - deviations.noise_variance[:length]
    variance[:length] = actual[:length] ** 2
    strength = np.zeros((len(factors) + 1, factors.shape[1]))
    slope = compute_ratio(covariance.cumsum(axis=0), variance.cumsum(axis=0), 0)[length - 1 :]
    strength[length:] = (slope / _FULL_STRENGTH_SLOPE).clip(0, 1)
    return strength


@kernel
def _accumulate_sums(sums: FloatArray, observed: FloatArray, column: IntArray, rate: float) -> None:
    """Add `observed` to `sums`: period x group x (actual, expected, squared error, item count)."""
    total, sum_of_squares, weight = np.zeros(len(column)), np.zeros(len(column)), np.zeros(len(column))
    for period in range(len(observed)):
        for item in range(len(column)):
            demand = observed[period, item]
            if np.isnan(demand):
                continue
            if sum_of_squares[item] > 1e-100:
                # Dividing by the square root of the typical sale keeps high-volume items from dominating.
                typical_sale = sum_of_squares[item] / total[item]
                actual = min(demand, _MAX_RELATIVE_SALE * typical_sale) / np.sqrt(typical_sale)
                expected = total[item] / weight[item] / np.sqrt(typical_sale)
                sums[period, column[item], 0] += actual
                sums[period, column[item], 1] += expected
                sums[period, column[item], 2] += (actual - expected) ** 2
                sums[period, column[item], 3] += 1
            total[item] = (1 - rate) * total[item] + demand
            sum_of_squares[item] = (1 - rate) * sum_of_squares[item] + demand**2
            weight[item] = (1 - rate) * weight[item] + 1
