"""The metrics of quantiles, intervals and samples."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray, compute_ratio
from invsim.jit import kernel
from invsim.metrics.definitions import ErrorTerms, MetricDefinition, MetricTable, define_scaled_metric
from invsim.metrics.point import compute_asymmetric_loss


@dataclass(frozen=True)
class MultiQuantileErrors(ErrorTerms):
    metrics: ClassVar[MetricTable] = frozendict(
        pinball=MetricDefinition(("loss", "scored")),
        wql=MetricDefinition(("loss", "volume"), lambda loss, volume: compute_ratio(2 * loss, volume)),
        sql=define_scaled_metric("scaled_loss", lambda loss, count: compute_ratio(2 * loss, count)),
    )

    quantiles: FloatArray
    """Axis 0 corresponds to `levels`."""
    levels: FloatArray

    @cached_property
    def loss(self) -> FloatArray:
        losses = (
            compute_asymmetric_loss(quantile - self.actuals.values, level, 1 - level)
            for quantile, level in zip(self.quantiles, self.levels, strict=True)
        )
        return sum(losses, np.zeros(())) / len(self.levels)

    @property
    def scaled_loss(self) -> FloatArray:
        return self.loss * self.actuals.inverse_naive_mae


@dataclass(frozen=True)
class QuantileErrors(MultiQuantileErrors):
    """One level and its calibration. Integer demand has ties, so a true level is between `below` and `at_or_below`."""

    metrics: ClassVar[MetricTable] = MultiQuantileErrors.metrics | frozendict(
        below=MetricDefinition(("is_below", "scored")), at_or_below=MetricDefinition(("is_at_or_below", "scored"))
    )

    @property
    def is_below(self) -> BoolArray:
        return self.actuals.values < self.quantiles[0]

    @property
    def is_at_or_below(self) -> BoolArray:
        return self.actuals.scored & (self.actuals.values <= self.quantiles[0])


@dataclass(frozen=True)
class IntervalErrors(ErrorTerms):
    metrics: ClassVar[MetricTable] = frozendict(
        coverage=MetricDefinition(("is_covered", "scored")),
        width=MetricDefinition(("width", "scored")),
        winkler=MetricDefinition(("winkler_score", "scored")),
    )

    lower: FloatArray
    upper: FloatArray
    alpha: float | None = None

    @cached_property
    def distance_outside(self) -> FloatArray:
        return np.maximum(self.lower - self.actuals.values, 0) + np.maximum(self.actuals.values - self.upper, 0)

    @property
    def is_covered(self) -> BoolArray:
        return self.actuals.scored & (self.distance_outside == 0)

    @property
    def width(self) -> FloatArray:
        return self.upper - self.lower

    @property
    def winkler_score(self) -> FloatArray:
        assert self.alpha is not None
        return self.width + 2 / self.alpha * self.distance_outside


@dataclass(frozen=True)
class SampleErrors(ErrorTerms):
    metrics: ClassVar[MetricTable] = frozendict(
        crps=MetricDefinition(("crps", "scored")), scaled_crps=define_scaled_metric("scaled_crps")
    )

    sorted_samples: FloatArray
    """Ascending along the last axis."""

    @cached_property
    def crps(self) -> FloatArray:
        # For sorted samples, half the mean distance over all pairs is a weighted sum.
        sample_count = self.sorted_samples.shape[-1]
        half_distance = self.sorted_samples @ ((2 * np.arange(sample_count) + 1 - sample_count) / sample_count**2)
        return np.abs(self.sorted_samples - self.actuals.values[..., None]).mean(axis=-1) - half_distance

    @property
    def scaled_crps(self) -> FloatArray:
        return self.crps * self.actuals.inverse_naive_mae


def compute_weighted_quantiles(values: FloatArray, weights: FloatArray, levels: FloatArray) -> FloatArray:
    """Return the smallest value whose cumulative weight reaches each level. Sort `values` (last axis) and `levels`.

    >>> compute_weighted_quantiles(np.array([[1.0, 2, 3, 4]]), np.ones(4), np.array([0.5, 0.9])).tolist()
    [[2.0], [4.0]]
    """
    indices = _find_level_indices(weights.reshape(-1, weights.shape[-1]), levels)
    indices = np.broadcast_to(indices.reshape(*weights.shape[:-1], len(levels)), (*values.shape[:-1], len(levels)))
    return np.moveaxis(np.take_along_axis(values, indices, -1), -1, 0)


@kernel
def _find_level_indices(weights: FloatArray, levels: FloatArray) -> IntArray:
    indices = np.empty((len(weights), len(levels)), np.int64)
    cumulative = np.empty(weights.shape[1])
    for row in range(len(weights)):
        total, index = 0.0, 0
        for path in range(len(cumulative)):
            total += weights[row, path]
            cumulative[path] = total
        for column in range(len(levels)):
            while index < len(cumulative) - 1 and cumulative[index] < (levels[column] - 1e-9) * total:
                index += 1
            indices[row, column] = index
    return indices


def sort_with_weights(values: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Sort non-negative `values` along the last axis, and reorder `weights` to match. Both must be float32.

    >>> [array.tolist() for array in sort_with_weights(np.float32([2.5, 0, 1]), np.float32([7, 8, 9]))]
    [[0.0, 1.0, 2.5], [8.0, 9.0, 7.0]]
    """
    # Non-negative floats sort as their bit patterns do. Sorting packed int64 pairs takes half the time of `argsort`.
    pairs = values.view(np.int32).astype(np.int64) << 32
    pairs |= weights.view(np.int32)
    pairs.sort()
    return (pairs >> 32).astype(np.int32).view(np.float32), pairs.astype(np.int32).view(np.float32)
