"""Forecasts from an imported backtest: each origin uses the latest cutoff before it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray
from invsim.data.demand import Backtest, DemandHistory


@dataclass(frozen=True)
class BacktestIndex:
    """Origin x item indices into a `Backtest`, for `items` (column indices in the block)."""

    items: IntArray
    cutoff_index: IntArray
    """The index in `Backtest.cutoffs`; valid only where `has_forecast`."""
    first_step: IntArray
    """The step of that cutoff's forecast that falls on the origin."""
    last_step: IntArray
    """The last step of that forecast that is not NaN."""

    @classmethod
    def from_backtest(cls, backtest: Backtest, origins: IntArray) -> Self:
        """Find, for each of `origins` and each item, the latest earlier cutoff that has a forecast of the item."""
        return cls.from_last_steps(backtest.cutoffs, find_last_steps(backtest), origins)

    @classmethod
    def from_last_steps(cls, cutoffs: IntArray, last_step: IntArray, origins: IntArray) -> Self:
        """Like `from_backtest`, from the result of `find_last_steps`."""
        item_count = last_step.shape[1]
        latest = np.full((len(cutoffs) + 1, item_count), -1)
        np.maximum.accumulate(np.where(last_step >= 0, np.arange(len(cutoffs))[:, None], -1), out=latest[1:])
        cutoff_index = latest[np.searchsorted(cutoffs, origins)]
        first_step = np.maximum(origins[:, None] - 1 - cutoffs[cutoff_index], 0)
        return cls(np.arange(item_count), cutoff_index, first_step, np.take_along_axis(last_step, cutoff_index, axis=0))

    @property
    def has_forecast(self) -> BoolArray:
        return self.cutoff_index >= 0

    def gather_values(self, table: FloatArray, horizon: int) -> FloatArray:
        """Reindex `table` (point, quantiles or samples) by origin, repeating its last step; NaN without a forecast."""
        steps = np.minimum(self.first_step[:, None] + np.arange(horizon)[:, None], self.last_step[:, None])
        values = table[self.cutoff_index[:, None], steps, self.items].astype(float, copy=False)
        values.swapaxes(1, 2)[~self.has_forecast] = np.nan
        return values

    def gather_forecast(
        self, table: FloatArray, origins: IntArray, horizon: int, closed_day_offsets: tuple[int, ...]
    ) -> FloatArray:
        """Like `gather_values` for a point forecast, which is 0 on the closed days beyond its last step."""
        forecast = self.gather_values(table, horizon)
        if closed_day_offsets:
            steps = np.arange(horizon)[:, None]
            is_extended = (self.first_step[:, None] + steps > self.last_step[:, None]) & self.has_forecast[:, None]
            forecast[is_extended & np.isin((origins[:, None, None] + steps) % 7, closed_day_offsets)] = 0
        return forecast

    def select_origin(self, origin_index: int, columns: IntArray) -> BacktestIndex:
        """Return the indices for one origin and the items in `columns`."""
        key = slice(origin_index, origin_index + 1), columns
        return BacktestIndex(self.items[columns], self.cutoff_index[key], self.first_step[key], self.last_step[key])


@dataclass(frozen=True)
class ImportedModel:
    """Returns imported values unchanged, including negative values and NaN before the last step."""

    name: str
    closed_day_offsets: tuple[int, ...] = ()
    """See `Calendar`. Beyond its last step, a forecast is 0 on these days."""

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        backtest = history.backtests[self.name]
        index = BacktestIndex.from_backtest(backtest, origins)
        return index.gather_forecast(backtest.point, origins, horizon, self.closed_day_offsets)


def find_last_steps(backtest: Backtest) -> IntArray:
    """Return, per cutoff and item, the number of steps up to the last one with a forecast, minus 1."""
    last_step = np.full((len(backtest.cutoffs), backtest.point.shape[2]), -1)
    for step in range(backtest.point.shape[1]):
        np.copyto(last_step, step, where=~np.isnan(backtest.point[:, step]))
    return last_step
