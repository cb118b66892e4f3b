"""Restrict every model to the cutoffs and steps that the imported backtests share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.data.demand import Backtest, DemandHistory
from invsim.forecasting.models.imported import BacktestIndex, ImportedModel, find_last_steps
from invsim.forecasting.models.protocols import ForecastModel


@dataclass(frozen=True)
class CutoffAlignment:
    """The forecasts that all of the imported models `names` hold: per cutoff and item, up to the shortest horizon."""

    names: tuple[str, ...]
    cutoffs: IntArray

    @classmethod
    def from_backtests(cls, backtests: Mapping[str, Backtest]) -> Self:
        return cls(tuple(backtests), find_shared_cutoffs(backtests.values()))

    def build_index(self, backtests: Mapping[str, Backtest], origins: IntArray) -> BacktestIndex:
        """Return, per origin and item, the latest shared forecast, as an index into `cutoffs`."""
        members = (backtests[name] for name in self.names)
        last_steps = (find_last_steps(each)[np.searchsorted(each.cutoffs, self.cutoffs)] for each in members)
        return BacktestIndex.from_last_steps(self.cutoffs, reduce(np.minimum, last_steps), origins)

    def index_backtest(self, name: str, history: DemandHistory, origins: IntArray) -> BacktestIndex:
        """Return `build_index` as an index into the backtest `name`, with its own latest forecast after the history."""
        backtest, shared = history.backtests[name], self.build_index(history.backtests, origins)
        own_cutoffs = np.searchsorted(backtest.cutoffs, self.cutoffs)[shared.cutoff_index]
        index = replace(shared, cutoff_index=np.where(shared.has_forecast, own_cutoffs, shared.cutoff_index))
        if _ends_after_history(history, origins):
            own = BacktestIndex.from_backtest(backtest, origins[-1:])
            index.cutoff_index[-1:], index.first_step[-1:] = own.cutoff_index, own.first_step
            index.last_step[-1:] = own.last_step
        return index


@dataclass(frozen=True)
class AlignedModel:
    """`model` as if it had been backtested like the imported models, and then imported.

    The origin after the history is exempt: the levels advised for it use each model's latest forecast.
    """

    model: ForecastModel
    alignment: CutoffAlignment
    closed_day_offsets: tuple[int, ...] = ()

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        if isinstance(self.model, ImportedModel):
            index = self.alignment.index_backtest(self.model.name, history, origins)
            return index.gather_forecast(
                history.backtests[self.model.name].point, origins, horizon, self.closed_day_offsets
            )
        index = self.alignment.build_index(history.backtests, origins)
        if index.has_forecast.any():
            used = np.unique(index.cutoff_index[index.has_forecast])
            last_step = np.minimum(index.first_step + horizon - 1, index.last_step) * index.has_forecast
            table = self.model.predict(
                history, np.maximum(self.alignment.cutoffs[used] + 1, 0), int(last_step.max()) + 1
            )
            rows = np.where(index.has_forecast, np.searchsorted(used, index.cutoff_index), index.cutoff_index)
            index = replace(index, cutoff_index=rows, last_step=np.where(index.has_forecast, index.last_step, 0))
            forecast = index.gather_forecast(table, origins, horizon, self.closed_day_offsets)
        else:
            forecast = np.full((len(origins), horizon, len(history.items)), np.nan)
        if _ends_after_history(history, origins):
            forecast[-1:] = self.model.predict(history, origins[-1:], horizon)
        return forecast


def find_shared_cutoffs(backtests: Iterable[Backtest]) -> IntArray:
    """Return the cutoffs that all of `backtests` have. There must be at least one backtest."""
    return reduce(np.intersect1d, (backtest.cutoffs for backtest in backtests))


def _ends_after_history(history: DemandHistory, origins: IntArray) -> bool:
    return bool((origins[-1:] == len(history.observed)).any())
