"""Alignment of the forecasts of a block of items with their actuals, on the observations that all models forecast."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray, sum_columns
from invsim.data.demand import DemandHistory
from invsim.metrics.definitions import Actuals
from invsim.metrics.point import CumulativeErrors
from invsim.metrics.scaling import NaiveErrorScale


@dataclass(frozen=True)
class EvaluationTask:
    """The origins and steps at which each item's forecasts are scored."""

    origins: IntArray
    """Ascending; each is the period after a cutoff."""
    is_review_origin: BoolArray
    """Origin x review pattern."""
    pattern_indices: IntArray
    """Per item, its column index in `is_review_origin`."""
    first_scored_period: FloatArray
    """Per item."""
    step_counts: IntArray
    """Per item, the number of steps that are scored."""
    end: int
    """Exclusive upper bound of the scored periods."""
    season_length: int
    closed_day_offsets: tuple[int, ...] = ()
    """Values of `period % 7` that are not scored, as in `Calendar.closed_day_offsets`."""

    @property
    def horizon(self) -> int:
        return int(self.step_counts.max())

    def select_items(self, items: IntArray) -> EvaluationTask:
        first_periods = self.first_scored_period[items]
        return replace(
            self,
            pattern_indices=self.pattern_indices[items],
            first_scored_period=first_periods,
            step_counts=self.step_counts[items],
        )


class AlignedForecasts:
    """`task` covers the items of `history`. Each of `forecasts` is origin x step x item, with NaN where missing."""

    def __init__(self, history: DemandHistory, task: EvaluationTask, forecasts: dict[str, FloatArray]) -> None:
        self.history, self.task = history, task
        steps = np.arange(next(iter(forecasts.values())).shape[1])
        periods = task.origins[:, None] + steps
        observed = history.observed
        if task.closed_day_offsets:
            is_closed = np.isin(np.arange(len(observed)) % 7, task.closed_day_offsets)
            observed = np.where(is_closed[:, None], np.nan, observed)
        self.is_open = ~np.isin(periods % 7, task.closed_day_offsets)
        """Origin x step."""
        actual = observed.take(periods, axis=0, mode="clip")
        is_scored_origin = task.is_review_origin[:, task.pattern_indices] & (
            task.origins[:, None] >= task.first_scored_period
        )
        scored = ~np.isnan(actual) & is_scored_origin[:, None] & (steps[:, None] < task.step_counts)
        scored[periods >= min(task.end, len(history.observed))] = False
        self.missing = {model: np.isnan(forecast) & scored for model, forecast in forecasts.items()}
        """By model, the mask of observations that `task` requires and that have no forecast."""
        for is_missing in self.missing.values():
            scored &= ~is_missing
        scale = NaiveErrorScale(observed, task.origins, task.season_length)
        self.actuals = Actuals(zero_unscored(actual, scored), scored, scale)
        self.forecasts = {model: zero_unscored(forecast, scored) for model, forecast in forecasts.items()}

    @cached_property
    def cumulative_actuals(self) -> Actuals:
        """The totals over the horizon, origin x 1 x item. A total is scored only if all its open periods are."""
        open_counts = self.is_open.cumsum(axis=1)[:, None, self.task.step_counts - 1]
        is_complete = (self.actuals.scored.sum(axis=1, keepdims=True) == open_counts) & (open_counts > 0)
        return Actuals(sum_columns(self.actuals.values)[:, None] * is_complete, is_complete)

    def build_cumulative_errors(self, model: str) -> CumulativeErrors:
        actuals = self.cumulative_actuals
        return CumulativeErrors(actuals, sum_columns(self.forecasts[model])[:, None] * actuals.scored)


def zero_unscored(values: FloatArray, scored: BoolArray) -> FloatArray:
    """Return `values` as a contiguous float64 array, with 0 where `scored` is False."""
    return np.ascontiguousarray(values if scored.all() else np.where(scored, values, 0), float)
