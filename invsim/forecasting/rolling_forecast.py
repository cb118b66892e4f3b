"""One model's forecasts for a block of items as policies use them: without NaN, clipped at 0, with past errors."""

from functools import cached_property

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.data.demand import DemandHistory
from invsim.forecasting.error_statistics import DemandStatistics, ErrorStatistics, ErrorSums, Segments, compute_rmse
from invsim.forecasting.models.protocols import ForecastModel
from invsim.jit import kernel


class RollingForecast:
    """Forecasts from each of `origins`, using `fallback` wherever `model` returns NaN."""

    def __init__(
        self,
        model: ForecastModel,
        fallback: ForecastModel,
        history: DemandHistory,
        origins: IntArray,
        horizon: int,
        error_window: int,
        periods_per_year: float,
    ) -> None:
        self.history, self.origins, self.horizon = history, origins, horizon
        self._model, self._fallback, self._error_window = model, fallback, error_window
        self._periods_per_year = periods_per_year
        self._origin_indices = {origin: index for index, origin in enumerate(origins.tolist())}
        self._forecast = model.predict(history, origins, horizon)
        self._cache: dict[int, FloatArray] = {}
        self.covered_steps = np.full((len(origins), len(history.items)), horizon)
        """Origin x item: the number of steps that `model` forecasts before its first NaN."""
        if _has_nan(self._forecast):
            is_missing = np.isnan(self._forecast)
            self.covered_steps = np.where(is_missing.any(axis=1), is_missing.argmax(axis=1), horizon)
            self._forecast = np.where(is_missing, fallback.predict(history, origins, horizon), self._forecast)

    def get_origin_index(self, origin: int) -> int:
        return self._origin_indices[origin]

    def get_forecast(self, origin: int) -> FloatArray:
        """Return the step x item forecast from `origin`. Only the most recently requested one is cached."""
        if origin not in self._cache:
            self._cache = {origin: np.maximum(self._forecast[self.get_origin_index(origin)], 0, order="C")}
        return self._cache[origin]

    def compute_total(self, origin: int, periods: FloatArray | IntArray) -> FloatArray:
        """Return the total forecast over `periods` (case x item) from `origin`, prorating a fractional period."""
        forecast, out = self.get_forecast(origin), np.empty(periods.shape)
        _fill_totals(out, forecast, np.array(periods, float, order="C"), np.empty(forecast.shape))
        return out

    def get_rmse(self, origin: int) -> FloatArray:
        """Return each item's RMSE over `error_window` periods before `origin`, with the fallback's errors in gaps."""
        return self._rmse[self.get_origin_index(origin)]

    @cached_property
    def error_statistics(self) -> ErrorStatistics:
        segments = Segments.from_year(self._periods_per_year)
        sums = (
            ErrorSums.from_forecast(self.history, self.origins, segments, each) for each in self._one_step_forecasts
        )
        return ErrorStatistics(self.demand_statistics, *sums)

    @cached_property
    def demand_statistics(self) -> DemandStatistics:
        return DemandStatistics.from_history(self.history, self.origins, self._periods_per_year)

    @cached_property
    def _one_step_forecasts(self) -> list[FloatArray]:
        """Period x item: the forecasts behind the `ErrorSums` of `ErrorStatistics`, in its order."""
        history, periods = self.history, np.arange(self.origins.max(initial=0))
        forecast = self._model.predict(history, periods, 1)[:, 0]
        if not (_has_nan(forecast) and (is_gap := np.isnan(forecast) & (periods[:, None] > history.first_sale)).any()):
            return [forecast]
        fallback = self._fallback.predict(history, periods, 1)[:, 0]
        return [
            np.where(is_gap, fallback, forecast),
            np.where(is_gap, fallback, np.nan),
            np.where(is_gap, np.nan, fallback),
        ]

    @cached_property
    def _rmse(self) -> FloatArray:
        return compute_rmse(self.history, self._one_step_forecasts[0], self.origins, self._error_window)


def _has_nan(values: FloatArray) -> bool:
    # The minimum propagates NaN without allocating a mask.
    return bool(np.isnan(values.min(initial=0)))


@kernel
def _fill_totals(out: FloatArray, forecast: FloatArray, periods: FloatArray, cumulative: FloatArray) -> None:
    for step in range(len(forecast)):
        for item in range(forecast.shape[1]):
            cumulative[step, item] = forecast[step, item] + (cumulative[step - 1, item] if step else 0.0)
    for row in range(len(periods)):
        for item in range(forecast.shape[1]):
            last = min(max(int(np.ceil(periods[row, item])) - 1, 0), len(forecast) - 1)
            out[row, item] = cumulative[last, item] - (last + 1 - periods[row, item]) * forecast[last, item]
