"""The classical baselines. Each uses only the item's observed periods, and forecasts 0 until there is one."""

from dataclasses import dataclass

import numpy as np

from invsim.arrays import FloatArray, IntArray, compute_ratio
from invsim.data.demand import DemandHistory
from invsim.forecasting.models.protocols import ForecastModel
from invsim.forecasting.models.rolling import (
    compute_ewma,
    compute_intervals,
    compute_moving_mean,
    compute_moving_median,
)

_MAX_BATCH_VALUES = 250_000


@dataclass(frozen=True)
class SimpleExponentialSmoothing:
    """With `alpha` 1, this is the naive forecast."""

    alpha: float

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        return _broadcast_level(compute_ewma(history.observed, origins, self.alpha), horizon)


@dataclass(frozen=True)
class MovingAverage:
    window: int

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        return _broadcast_level(compute_moving_mean(history.observed, origins, self.window), horizon)


@dataclass(frozen=True)
class MovingMedian:
    window: int

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        return _broadcast_level(compute_moving_median(history.observed, origins, self.window), horizon)


@dataclass(frozen=True)
class SeasonalNaive:
    """The latest observation at the same offset in the season, or the naive forecast if there is none."""

    season_length: int

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        period_count, item_count = history.observed.shape
        # A longer season would not repeat either, and would only use more memory.
        length = min(self.season_length, period_count + horizon)
        season_count = period_count // length + 2
        padded = np.full((season_count * length, item_count), np.nan)
        padded[:period_count] = history.observed
        # With one row per season, each offset in the season is a separate series.
        latest = compute_ewma(padded.reshape(season_count, -1), np.arange(season_count), 1).reshape(-1, item_count)
        forecast = latest[origins[:, None] + np.arange(horizon) % length]
        np.copyto(forecast, SimpleExponentialSmoothing(1).predict(history, origins, horizon), where=np.isnan(forecast))
        return forecast


@dataclass(frozen=True)
class Drift:
    """The line through the first and the latest observation. It can be negative."""

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        observed = history.observed
        periods = np.where(np.isnan(observed), np.nan, np.arange(len(observed))[:, None])
        first, first_period = compute_ewma(observed, origins, 0), compute_ewma(periods, origins, 0)
        last, last_period = compute_ewma(observed, origins, 1), compute_ewma(periods, origins, 1)
        slope = np.nan_to_num(compute_ratio(last - first, last_period - first_period), copy=False)
        intercept = np.nan_to_num(last + slope * (origins[:, None] - last_period), copy=False)
        return intercept[:, None] + slope[:, None] * np.arange(horizon)[:, None]


@dataclass(frozen=True)
class Croston:
    """The smoothed demand size over the smoothed interval between sales (Croston, 1972)."""

    alpha: float
    is_debiased: bool = False
    """Whether to apply the Syntetos-Boylan approximation, a factor of 1 - `alpha` / 2."""

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        rate = _smooth_demand_size(history.observed, origins, self.alpha)
        rate /= compute_ewma(compute_intervals(history.observed), origins, self.alpha)
        if self.is_debiased:
            rate *= 1 - self.alpha / 2
        return _broadcast_level(rate, horizon)


@dataclass(frozen=True)
class TeunterSyntetosBabai:
    """The smoothed demand size times the smoothed probability of a sale (Teunter, Syntetos and Babai, 2011)."""

    size_alpha: float
    probability_alpha: float

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        rate = _smooth_demand_size(history.observed, origins, self.size_alpha)
        rate *= compute_ewma(np.sign(history.observed), origins, self.probability_alpha)
        return _broadcast_level(rate, horizon)


@dataclass(frozen=True)
class RollingWindowModel:
    """Refits `baseline` at each origin to the last `window` periods, instead of the whole history."""

    baseline: ForecastModel
    window: int

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        item_count, window = len(history.items), min(self.window, len(history.observed))
        padded = np.vstack([np.full((window, item_count), np.nan), history.observed])
        forecast = np.empty((len(origins), horizon, item_count))
        batch_size = max(_MAX_BATCH_VALUES // (window * item_count), 1)
        for first in range(0, len(origins), batch_size):
            rows = slice(first, first + batch_size)
            # The windows form one short history of many items. Baselines read only `observed`; the rest is a stub.
            observed = padded[np.arange(window)[:, None] + origins[rows]].reshape(window, -1)
            items, in_stock = np.arange(observed.shape[1]), np.broadcast_to(True, observed.shape)
            batch = DemandHistory(items, observed, in_stock, observed, items, items)
            batch_forecast = self.baseline.predict(batch, np.array([window]), horizon)
            forecast[rows] = batch_forecast.reshape(horizon, -1, item_count).swapaxes(0, 1)
        return forecast


def _broadcast_level(level: FloatArray, horizon: int) -> FloatArray:
    """Return a view that repeats `level` (origin x item) for `horizon` steps. NaN in `level` becomes 0, in place."""
    return np.broadcast_to(np.fmax(level, 0, out=level)[:, None], (len(level), horizon, level.shape[1]))


def _smooth_demand_size(demand: FloatArray, origins: IntArray, alpha: float) -> FloatArray:
    return compute_ewma(np.where(demand > 0, demand, np.nan), origins, alpha)
