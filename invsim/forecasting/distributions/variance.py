"""The variance of demand around a point forecast. docs/method.md derives the estimator."""

from bisect import bisect_right
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from invsim.arrays import FloatArray, IntArray, compute_ratio
from invsim.data.dataset import Dataset
from invsim.data.demand import DemandHistory
from invsim.data.sampling import sample_by_priority
from invsim.forecasting.distributions.pinball import SCALE_GRID, compute_scale_losses
from invsim.forecasting.error_statistics import DemandStatistics, ErrorStatistics, ErrorSums
from invsim.forecasting.rolling_forecast import RollingForecast

_RECENT_ERROR_WEIGHT = 0.25
_MEAN_DEMAND_WEIGHT = 0.4
_PRIOR_SALE_COUNT = 7
"""An item's own errors weigh as much as the prior once it has sold in this many periods."""
_MAX_PRIOR_TO_SALE_SIZE = 4
_LUMPINESS_WEIGHT = 1.3
_FREQUENCY_PRIOR = 6.0
"""An item's share of periods with a sale counts half when the square of its sale count equals this."""
_PERSISTENCE_WEIGHT, _PERSISTENCE_PRIOR_SALES, _MAX_PERSISTENCE = 0.7, 10, 5
_SILENT_YEARS_TO_HALVE = 1.25
_RATIO_PRIOR_SALES = 4
_MAX_SAMPLE_ITEMS = 1_000

_PRIOR_EXPONENT, _PRIOR_LOG_SD = 0.25, 0.7
"""The prior of the horizon scale is log-normal around the horizon to the power `_PRIOR_EXPONENT`."""
_LIKELIHOOD_WEIGHT = 0.25
_MAX_ORIGINS = 52
_HORIZON_GRID = np.unique(np.round(1.3 ** np.arange(24)).astype(int)).tolist()


@dataclass(frozen=True)
class VarianceCoefficients:
    """Origin x item. A total's variance is (`per_unit` x its forecast + `per_period` x its periods) x a scale."""

    per_unit: FloatArray
    per_period: FloatArray


@dataclass(frozen=True, kw_only=True)
class PooledVariance:
    """One model's error variance, pooled over a sample of items as known at each of `checkpoints`."""

    checkpoints: IntArray
    dispersion: FloatArray
    error_ratio: FloatArray
    """The model's squared errors as a multiple of the fallback model's."""
    horizon_scales: frozendict[int, float]

    def compute_coefficients(self, forecast: RollingForecast) -> VarianceCoefficients:
        """Shrink each item's own dispersion towards the pooled one, or that of its gaps between sales if larger."""
        index = np.maximum(np.searchsorted(self.checkpoints, forecast.origins, side="right") - 1, 0)
        pooled, demand = self.dispersion[index, None], forecast.error_statistics.demand
        own, sale_count = _estimate_item_dispersion(forecast.error_statistics, self.error_ratio[index, None])
        # Uncapped, the pooled dispersion would dominate an item that sells one unit at a time.
        cap = np.where(np.isnan(pooled), 1, _MAX_PRIOR_TO_SALE_SIZE) * demand.sale_size
        # A pooled dispersion of 0 means that the model has made no error on any item, intermittent or not.
        prior = np.maximum(np.fmin(pooled, cap), (pooled != 0) * _estimate_lumpiness(demand))
        own_weight = compute_ratio(sale_count, sale_count + _PRIOR_SALE_COUNT * ~np.isnan(pooled), default=0)
        dispersion = prior + own_weight * (own - prior)
        dispersion *= _estimate_persistence(forecast.error_statistics.errors)
        per_period = _MEAN_DEMAND_WEIGHT * dispersion * estimate_usual_demand(demand)
        return VarianceCoefficients((1 - _MEAN_DEMAND_WEIGHT) * dispersion, per_period)

    def get_horizon_scale(self, horizon: int) -> float:
        """Return the factor by which autocorrelated errors raise the variance of a total over `horizon`."""
        fitted_horizon = round_down_horizon(horizon)
        return self.horizon_scales[fitted_horizon] * (horizon / fitted_horizon) ** _PRIOR_EXPONENT

    def find_missing_horizons(self, horizons: Collection[int]) -> set[int]:
        return set(map(round_down_horizon, horizons)) - self.horizon_scales.keys()


class VarianceFitter:
    """Fits a `PooledVariance` on a weighted sample of the items that sold before `start`."""

    def __init__(
        self, dataset: Dataset, start: int, build_forecast: Callable[[DemandHistory, IntArray, int], RollingForecast]
    ) -> None:
        items, self.weights = sample_by_priority(dataset, start, _MAX_SAMPLE_ITEMS)
        self.history = dataset.fetch_history(items)
        self._start, self._build_forecast = start, build_forecast
        self._stride = -(-round(dataset.calendar.periods_per_year) // (_MAX_ORIGINS + 1))

    def fit(self, horizons: Collection[int], fitted: PooledVariance | None) -> PooledVariance:
        """Return `fitted`, or a new estimate if it is None, with a scale for each of `horizons`."""
        fitted = fitted or self._fit_dispersion()
        scales = {horizon: self._fit_scale(fitted, horizon) for horizon in fitted.find_missing_horizons(horizons)}
        return replace(fitted, horizon_scales=fitted.horizon_scales | scales)

    def _fit_dispersion(self) -> PooledVariance:
        first = max(self._start - 3 * _MAX_ORIGINS * self._stride, self._start % self._stride)
        checkpoints = np.arange(first, len(self.history.observed) + 1, self._stride)
        dispersion: FloatArray = np.full(len(checkpoints), np.nan)
        error_ratio: FloatArray = np.ones(len(checkpoints))
        if len(self.weights):
            statistics = self._build_forecast(self.history, checkpoints, 1).error_statistics
            error_ratio = _estimate_error_ratio(statistics, self.weights)
            own, sale_count = _estimate_item_dispersion(statistics, error_ratio[:, None])
            weights = self.weights * sale_count / (sale_count + 3)
            mean_log = compute_ratio((weights * np.log(own + 1e-9)).sum(axis=1), weights.sum(axis=1))
            dispersion = (np.exp(mean_log) - 1.001e-9).clip(0)
        return PooledVariance(
            checkpoints=checkpoints, dispersion=dispersion, error_ratio=error_ratio, horizon_scales=frozendict()
        )

    def select_origins(self, horizon: int) -> IntArray:
        """Return up to a year of origins whose totals over `horizon` are known by the start."""
        return np.arange(self._start - horizon, 0, -self._stride)[:_MAX_ORIGINS][::-1].copy()

    def compute_totals(
        self, variance: PooledVariance, forecast: RollingForecast
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the forecast, actual and unscaled variance of the total from each origin, as origin x item."""
        origins, coefficients = forecast.origins.tolist(), variance.compute_coefficients(forecast)
        total = np.array([forecast.get_forecast(origin).sum(axis=0) for origin in origins])
        actual = np.array([self.history.observed[origin : origin + forecast.horizon].sum(axis=0) for origin in origins])
        return total, actual, coefficients.per_unit * total + coefficients.per_period * forecast.horizon

    def _fit_scale(self, variance: PooledVariance, horizon: int) -> float:
        """Return the posterior mean scale, with the pinball loss on totals known by `start` as the likelihood."""
        log_posterior = -0.5 * (np.log(SCALE_GRID / horizon**_PRIOR_EXPONENT) / _PRIOR_LOG_SD) ** 2
        if len(origins := self.select_origins(horizon)) and len(self.weights):
            total, actual, total_variance = self.compute_totals(
                variance, self._build_forecast(self.history, origins, horizon)
            )
            if (is_usable := (total > 1e-5) & (total_variance > 0) & ~np.isnan(actual)).any():
                deviation, weight = (
                    np.sqrt(total_variance[is_usable]),
                    np.broadcast_to(self.weights, total.shape)[is_usable],
                )
                loss = compute_scale_losses(total[is_usable], actual[is_usable], deviation, weight)
                # A few large items dominate the loss, and overlapping totals are not independent.
                size = weight * deviation
                effective_count = size.sum() ** 2 / (size**2).sum() / max(horizon / self._stride, 1)
                log_posterior = log_posterior - _LIKELIHOOD_WEIGHT * effective_count * np.log(loss + 1e-300)
        return float(np.exp(np.average(np.log(SCALE_GRID), weights=np.exp(log_posterior - log_posterior.max()))))


def round_down_horizon(horizon: int) -> int:
    return _HORIZON_GRID[bisect_right(_HORIZON_GRID, horizon) - 1]


def estimate_usual_demand(demand: DemandStatistics) -> FloatArray:
    """Return mean demand per period, discounted by the chance that an item without recent sales is obsolete."""
    return demand.mean_demand / (1 + np.square(np.square(demand.silent_years / _SILENT_YEARS_TO_HALVE)))


def _estimate_item_dispersion(statistics: ErrorStatistics, error_ratio: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each item's dispersion, and the number of sales from which it is estimated."""
    sums, in_gaps = statistics.errors, statistics.fallback_in_gaps
    squared_error = sums.squared_error + (0 if in_gaps is None else (error_ratio - 1) * in_gaps.squared_error)
    long_run = compute_ratio(sums.outlier_factor * squared_error, sums.volume, default=0).clip(0)
    recent = sums.recent_dispersion
    return (1 - _RECENT_ERROR_WEIGHT) * long_run + _RECENT_ERROR_WEIGHT * recent, sums.sale_count


def _estimate_lumpiness(demand: DemandStatistics) -> FloatArray:
    """Return the dispersion that periods without a sale cause. Sales of size s with probability p have s x (1 - p)."""
    squared_count = demand.sale_count**2
    frequency = demand.sale_frequency * squared_count / (squared_count + _FREQUENCY_PRIOR)
    return _LUMPINESS_WEIGHT * demand.sale_size * (1 - frequency)


def _estimate_persistence(errors: ErrorSums) -> FloatArray:
    """Return the factor by which an item's autocorrelated errors change the variance of a total, shrunk towards 1."""
    ratio = compute_ratio(errors.smoothed_squared_error, errors.squared_error, default=1).clip(0, _MAX_PERSISTENCE)
    return 1 + _PERSISTENCE_WEIGHT * (ratio - 1) * errors.sale_count / (errors.sale_count + _PERSISTENCE_PRIOR_SALES)


def _estimate_error_ratio(statistics: ErrorStatistics, item_weights: FloatArray) -> FloatArray:
    """Return, per origin, the model's squared errors over the fallback model's; 1 until a few errors are known.

    A backtest of a few cutoffs cannot estimate each item's variance, but it can estimate this one pooled ratio. Both
    models are measured on the same periods, so that a difficult season does not count against either.
    """
    sums, in_gaps, elsewhere = statistics.errors, statistics.fallback_in_gaps, statistics.fallback_elsewhere
    if in_gaps is None or elsewhere is None:
        return np.ones(len(sums.sale_count))
    own_error = (sums.squared_error - in_gaps.squared_error).clip(0)
    # A share is bounded, so one large item or one large error cannot dominate.
    share = compute_ratio(own_error, own_error + elsewhere.squared_error, default=0.5)
    weights = item_weights * elsewhere.sale_count
    mean_share = ((weights * share).sum(axis=1) + _RATIO_PRIOR_SALES / 2) / (weights.sum(axis=1) + _RATIO_PRIOR_SALES)
    return mean_share / (1 - mean_share)
