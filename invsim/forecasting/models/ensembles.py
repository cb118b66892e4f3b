"""Combinations of point forecasts. Members that return NaN are excluded; if all do, the result is NaN."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from invsim.arrays import FloatArray, IntArray, compute_ratio
from invsim.data.dataset import Dataset
from invsim.data.demand import DemandHistory, DemandPartition
from invsim.forecasting.models.demand_classification import DEMAND_CLASSES, compute_class_indices
from invsim.forecasting.models.protocols import ForecastModel

type Weighting = Callable[[FloatArray], FloatArray]
"""Maps member x demand class errors to weights."""

_ERROR_HORIZONS = frozendict(day=14, week=4, month=2, quarter=2)
"""Periods per scored total. They are independent of lead times, so that an ensemble is the same in every plan."""


@dataclass(frozen=True)
class WeightedEnsemble:
    members: Sequence[ForecastModel]
    weights: FloatArray
    """Member x demand class."""
    item_class: IntArray

    @classmethod
    def with_equal_weights(cls, members: Sequence[ForecastModel], item_count: int) -> Self:
        return cls(members, np.ones((len(members), 1)), np.zeros(item_count, np.int8))

    @classmethod
    def fit(
        cls, members: Sequence[ForecastModel], dataset: Dataset, start: int, weighting: Weighting, by_class: bool
    ) -> Self | None:
        """Weight `members` by their errors before `start`, or return None if there is no nonzero error."""
        measured = MemberErrors.measure(members, dataset, start, _ERROR_HORIZONS[dataset.calendar.period])
        errors = measured.errors
        # A class without errors cannot rank the members, so it uses the errors of all items.
        errors = np.where(by_class & errors.any(axis=0), errors, errors.sum(axis=1, keepdims=True))
        return cls(members, weighting(errors), measured.item_class) if errors.any() else None

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        total, total_weight = np.zeros((2, len(origins), horizon, len(history.items)))
        for member, weight in zip(self.members, self.weights[:, self.item_class[history.items]], strict=True):
            if weight.any():
                forecast = member.predict(history, origins, horizon)
                total += weight * np.nan_to_num(forecast)
                total_weight += weight * ~np.isnan(forecast)
        return compute_ratio(total, total_weight)


@dataclass(frozen=True)
class MedianEnsemble:
    members: Sequence[ForecastModel]

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        values = np.stack([member.predict(history, origins, horizon) for member in self.members], axis=-1)
        # NaN sorts last. np.nanmedian is slower, and warns where every member is NaN.
        values.sort()
        count = np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True)
        middle_sum = np.take_along_axis(values, (count - 1) // 2, -1) + np.take_along_axis(values, count // 2, -1)
        return middle_sum[..., 0] / 2


@dataclass(frozen=True)
class MemberErrors:
    errors: FloatArray
    """Member x demand class: squared errors of the total over the horizon, each divided by its item's mean demand."""
    item_class: IntArray

    @classmethod
    def measure(cls, members: Sequence[ForecastModel], dataset: Dataset, start: int, horizon: int) -> Self:
        """Backtest `members` on the year before `start`, using only the forecasts that all of them made."""
        horizon = max(min(horizon, start // 3), 1)
        origins = np.arange(max(start - horizon - int(dataset.calendar.periods_per_year), 0), start - horizon) + 1
        blocks = dataset.map_blocks(_compute_errors, *members, block_arguments=lambda _: (origins, horizon, start))
        errors, item_class = map(np.hstack, zip(*blocks, strict=True))
        return cls(np.array([np.bincount(item_class, row, len(DEMAND_CLASSES)) for row in errors]), item_class)


def _compute_errors(
    partition: DemandPartition, origins: IntArray, horizon: int, start: int, *members: ForecastModel
) -> tuple[FloatArray, IntArray]:
    """Return the member x item errors of `partition`, and each item's demand class index."""
    history = partition.build_history()
    observed = history.observed[:start]
    actual = observed[origins[:, None] + np.arange(horizon)].sum(axis=1)
    totals = [member.predict(history, origins, horizon).clip(0).sum(axis=1) for member in members]
    squared_error = np.square(totals - actual)
    # No model can predict an item's first sale.
    is_scored = ~np.isnan(squared_error).any(axis=0) & (origins[:, None] > history.first_sale)
    # Without scaling, a few high-volume items would dominate the sum.
    scale = compute_ratio(np.count_nonzero(~np.isnan(observed), axis=0), np.nansum(observed, axis=0), 0)
    return squared_error.sum(axis=1, where=is_scored) * scale, compute_class_indices(observed)


def compute_inverse_error_weights(errors: FloatArray) -> FloatArray:
    """Return weights per column of `errors` (Bates and Granger, 1969). Members with error 0 share all the weight.

    >>> compute_inverse_error_weights(np.array([[1.0, 0], [3, 2]])).tolist()
    [[0.75, 1.0], [0.25, 0.0]]
    """
    weights = compute_ratio(errors.min(axis=0), errors, 1)
    return weights / weights.sum(axis=0)


def compute_top_k_weights(errors: FloatArray, k: int) -> FloatArray:
    """Return equal weights on the `k` smallest `errors` of each column. The earlier member wins a tie.

    >>> compute_top_k_weights(np.array([[3.0], [1], [2]]), 2).ravel().tolist()
    [0.0, 0.5, 0.5]
    """
    return (errors.argsort(axis=0, kind="stable").argsort(axis=0) < k) / k
