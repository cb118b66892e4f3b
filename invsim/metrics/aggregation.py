"""Aggregation of forecasts and actuals before errors are computed: items to groups, and periods to longer periods.

Aggregates are stacked along axis 0: the count of scored observations, the actuals, then the forecast of each model.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from invsim.arrays import FloatArray, IntArray, TextArray
from invsim.data.calendar import PERIODS, Calendar, get_weekdays
from invsim.metrics.alignment import AlignedForecasts, EvaluationTask


@dataclass(frozen=True)
class ItemGrouping:
    names: TextArray
    group_indices: IntArray
    """Per item, its index in `names`."""

    @staticmethod
    def from_labels(labels: TextArray) -> ItemGrouping:
        names = sorted(set(labels))
        index_by_name = {name: index for index, name in enumerate(names)}
        return ItemGrouping(np.array(names, object), np.array([index_by_name[label] for label in labels]))

    def aggregate_items(self, aligned: AlignedForecasts) -> tuple[IntArray, FloatArray]:
        """Return the indices of the groups in `aligned`, and their aggregates, each origin x step x group."""
        groups, inverse = np.unique(self.group_indices[aligned.history.items], return_inverse=True)
        arrays = _get_summands(aligned)
        if len(groups) == 1:
            return groups, np.array([np.einsum("osi->os", array)[..., None] for array in arrays])
        order = np.argsort(inverse, kind="stable")
        starts = np.searchsorted(inverse[order], np.arange(len(groups)))
        return groups, np.array([np.add.reduceat(array.take(order, axis=2), starts, axis=2) for array in arrays])


@dataclass(frozen=True)
class TemporalAggregation:
    """The spans (calendar weeks, months or quarters) that lie entirely within the horizon of one forecast."""

    origin_indices: IntArray
    start_steps: IntArray
    stop_steps: IntArray

    def aggregate_periods(self, aligned: AlignedForecasts) -> FloatArray:
        """Return the aggregates, each span x 1 x item. A span is scored only if all its open periods are."""
        rows, starts, stops = self.origin_indices, self.start_steps, self.stop_steps
        lengths, arrays = stops - starts, _get_summands(aligned)
        aggregates = np.zeros((len(arrays), len(rows), 1, len(aligned.history.items)))
        for length in np.unique(lengths).tolist():
            spans = np.flatnonzero(lengths == length)
            flat_indices = rows[spans] * aligned.is_open.shape[1] + starts[spans] + np.arange(length)[:, None]
            for aggregate, array in zip(aggregates, arrays, strict=True):
                aggregate[spans, 0] = array.reshape(-1, array.shape[2]).take(flat_indices, axis=0).sum(axis=0)
        open_counts = np.pad(aligned.is_open.cumsum(axis=1), [(0, 0), (1, 0)])
        aggregates *= aggregates[0] == (open_counts[rows, stops] - open_counts[rows, starts])[:, None, None]
        return aggregates


def _get_summands(aligned: AlignedForecasts) -> list[FloatArray]:
    return [aligned.actuals.scored.astype(float), aligned.actuals.values, *aligned.forecasts.values()]


def find_calendar_spans(calendar: Calendar, task: EvaluationTask) -> Iterator[tuple[str, TemporalAggregation]]:
    """Yield the spans of each longer period. Weeks start on Monday; a period is in the month or quarter of its date."""
    if not calendar.is_dated:
        return
    dates = calendar.get_labels(task.origins[:, None] + np.arange(-1, task.horizon + 1))
    months = dates.astype("datetime64[M]").astype(int)
    weeks, quarters = dates.astype(int) - get_weekdays(dates), months // 3
    for period in PERIODS[PERIODS.index(calendar.period) + 1 :]:
        rows, boundaries = np.nonzero(np.diff({"week": weeks, "month": months, "quarter": quarters}[period], axis=1))
        if (complete := rows[1:] == rows[:-1]).any():
            yield period, TemporalAggregation(rows[1:][complete], boundaries[:-1][complete], boundaries[1:][complete])
