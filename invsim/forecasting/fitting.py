"""A point model together with the fitted error model from which its demand paths are drawn."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, partial
from itertools import chain

import numpy as np

from invsim.arrays import IntArray
from invsim.data.dataset import Dataset
from invsim.data.demand import Backtest, DemandHistory
from invsim.forecasting.distributions.common_random_numbers import draw_common_random_numbers
from invsim.forecasting.distributions.copula import CopulaSampler, fit_error_correlation
from invsim.forecasting.distributions.correlation import ErrorCorrelation
from invsim.forecasting.distributions.empirical import EmpiricalSampler
from invsim.forecasting.distributions.gamma import GammaSampler
from invsim.forecasting.distributions.recalibration import (
    MIN_TIME_BLOCKS,
    Recalibration,
    ValidationTotals,
    compute_moments,
    fit_recalibration,
)
from invsim.forecasting.distributions.sampling import DemandPaths, PathSampler, TileSampler
from invsim.forecasting.distributions.variance import (
    PooledVariance,
    VarianceFitter,
    estimate_usual_demand,
    round_down_horizon,
)
from invsim.forecasting.models.alignment import CutoffAlignment
from invsim.forecasting.models.imported import BacktestIndex
from invsim.forecasting.models.protocols import ForecastModel
from invsim.forecasting.rolling_forecast import RollingForecast

_MAX_TILE_STEPS = 4_096
"""Items x steps in a tile: at most 4 MB of paths. Smaller tiles lose more in call overhead than they gain in cache."""


class DistributionMode(IntEnum):
    """How an item uses a model's imported quantiles or samples."""

    AS_GIVEN = 0
    IGNORED = 1
    RECALIBRATED = 2
    """Set aside if there is no evidence before the start."""
    RECALIBRATED_OR_GIVEN = 3
    """As given if there is no evidence before the start."""


@dataclass(frozen=True, kw_only=True)
class FittedModel:
    """Everything that a policy needs from one model. It holds no block's data, so it can be sent to any worker."""

    name: str
    point_model: ForecastModel
    fallback_model: ForecastModel
    """Used wherever `point_model` has no forecast."""
    error_window: int
    periods_per_year: float
    seed: int
    alignment: CutoffAlignment | None = None
    variance: PooledVariance | None = None
    """None until `fit_errors` is called. Only `build_sampler` needs it."""
    correlation: ErrorCorrelation | None = None
    """Set where paths are drawn from imported quantiles."""
    recalibrations: frozendict[int, Recalibration] = frozendict()
    """By fitted horizon, for a model with an imported distribution."""

    def fit_errors(self, dataset: Dataset, start: int, horizons: Collection[int]) -> FittedModel:
        """Return a copy that can sample totals over `horizons`. Estimates that are already fitted are reused."""
        if self.variance and not self.variance.find_missing_horizons(horizons):
            return self
        fitter, backtest = VarianceFitter(dataset, start, self.build_forecast), dataset.backtests.get(self.name)
        model = replace(self, variance=(variance := fitter.fit(horizons, self.variance)))
        if not (backtest and backtest.has_distribution):
            return model
        if backtest.samples is None and not self.correlation:
            model = replace(model, correlation=fit_error_correlation(self.name, dataset))
        missing = variance.horizon_scales.keys() - self.recalibrations.keys()
        fitted = {horizon: model._fit_recalibration(fitter, variance, horizon) for horizon in missing}
        return replace(model, recalibrations=self.recalibrations | fitted)

    def get_recalibration(self, horizon: int) -> Recalibration:
        return self.recalibrations[round_down_horizon(horizon)]

    def build_forecast(self, history: DemandHistory, origins: IntArray, horizon: int) -> RollingForecast:
        return RollingForecast(
            self.point_model, self.fallback_model, history, origins, horizon, self.error_window, self.periods_per_year
        )

    def build_sampler(self, forecast: RollingForecast, modes: IntArray | None = None) -> TileSampler:
        """Sample each item's paths as its `DistributionMode` says; by default as given. Gaps use past errors."""
        assert self.variance, "fit_errors must be called before build_sampler"
        draws = draw_common_random_numbers(self.seed, 2 ** int(np.ceil(np.log2(max(forecast.horizon, 32)))))
        get_error_sampler = cache(partial(GammaSampler, forecast, self.variance, draws))
        modes = np.full(len(forecast.history.items), DistributionMode.AS_GIVEN) if modes is None else modes
        if not self.recalibrations or (modes == DistributionMode.IGNORED).all():
            return split_into_tiles(get_error_sampler())
        supplied, covered_steps = self._build_supplied_sampler(forecast)

        def draw_tiles(origin: int, items: IntArray, lead_time: int, cycle: int) -> Iterator[_Tile]:
            weights, mode = self.get_recalibration(lead_time + cycle), modes[items]
            is_covered = covered_steps[forecast.get_origin_index(origin), items] >= lead_time + cycle
            lacks_evidence = (mode == DistributionMode.RECALIBRATED_OR_GIVEN) & (not weights.has_evidence)
            is_given = is_covered & ((mode == DistributionMode.AS_GIVEN) | lacks_evidence)
            is_blended = is_covered & ~is_given & (mode != DistributionMode.IGNORED) & (not weights.is_set_aside)
            yield from supplied(origin, items[is_given], lead_time, cycle)
            for tile, paths in supplied(origin, items[is_blended], lead_time, cycle):
                yield tile, get_error_sampler().draw_recalibrated_paths(origin, tile, lead_time, cycle, paths, weights)
            if (from_errors := items[~is_given & ~is_blended]).size:
                yield from split_into_tiles(get_error_sampler())(origin, from_errors, lead_time, cycle)

        return draw_tiles

    def _build_supplied_sampler(self, forecast: RollingForecast) -> tuple[TileSampler, IntArray]:
        """Return the sampler of the imported distribution, and the steps that it covers per origin and item."""
        history, backtest = forecast.history, forecast.history.backtests[self.name]
        if self.alignment:
            index = self.alignment.index_backtest(self.name, history, forecast.origins)
        else:
            index = BacktestIndex.from_backtest(backtest, forecast.origins)
        if backtest.samples is not None:
            return split_into_tiles(EmpiricalSampler(backtest, forecast, index, self.seed)), forecast.covered_steps
        assert backtest.quantiles is not None and self.correlation
        # Quantiles are sorted with NaN last, so the last level shows whether any is missing.
        has_quantiles = ~np.isnan(index.gather_values(backtest.quantiles[..., -1], forecast.horizon))
        covered_steps = np.minimum(forecast.covered_steps, np.logical_and.accumulate(has_quantiles, 1).sum(axis=1))
        return split_into_tiles(CopulaSampler(backtest, forecast, index, self.correlation, self.seed)), covered_steps

    def _fit_recalibration(self, fitter: VarianceFitter, variance: PooledVariance, horizon: int) -> Recalibration:
        origins, backtest = fitter.select_origins(horizon), fitter.history.backtests[self.name]
        # A median understates the mean of skewed demand, so the distribution's own mean is the safer default.
        default = Recalibration(mean_weight=float(_is_point_a_median(backtest)))
        if len(origins := origins[origins > backtest.cutoffs[0]]) < MIN_TIME_BLOCKS or not len(fitter.weights):
            return default
        forecast = self.build_forecast(fitter.history, origins, horizon)
        (supplied, covered_steps), (point, actual, error_variance) = (
            self._build_supplied_sampler(forecast),
            fitter.compute_totals(variance, forecast),
        )
        is_usable = (covered_steps == horizon) & ~np.isnan(actual) & (error_variance > 0)
        if len(np.unique(origins[is_usable.any(axis=1)] // horizon)) < MIN_TIME_BLOCKS:
            return default
        tiles = (
            supplied(origin, np.flatnonzero(row), 0, horizon)
            for origin, row in zip(origins.tolist(), is_usable, strict=True)
        )
        supplied_mean, supplied_variance = np.hstack(
            [compute_moments(paths) for _, paths in chain.from_iterable(tiles)]
        )
        row, item = np.nonzero(is_usable)
        totals = ValidationTotals(
            time_block=origins[row] // horizon,
            item=item,
            weight=fitter.weights[item],
            actual=actual[is_usable],
            point=point[is_usable],
            mean_demand=horizon * estimate_usual_demand(forecast.demand_statistics)[is_usable],
            error_variance=error_variance[is_usable],
            supplied_mean=supplied_mean,
            supplied_variance=supplied_variance,
        )
        return fit_recalibration(totals, default)


def _is_point_a_median(backtest: Backtest) -> bool:
    if (
        backtest.samples is not None
        or backtest.quantiles is None
        or backtest.levels is None
        or 0.5 not in backtest.levels
    ):
        return False
    median = backtest.quantiles[..., int(np.searchsorted(backtest.levels, 0.5))]
    return bool(np.allclose(median, backtest.point, equal_nan=True))


type _Tile = tuple[IntArray, DemandPaths]


def split_into_tiles(sampler: PathSampler) -> TileSampler:
    """Return a function that draws from `sampler` for a bounded number of items at a time."""

    def draw_tiles(origin: int, items: IntArray, lead_time: int, cycle: int) -> Iterator[_Tile]:
        tile_size = max(_MAX_TILE_STEPS // (lead_time + 2), 8)
        for first in range(0, len(items), tile_size):
            tile = items[first : first + tile_size]
            yield tile, sampler.draw_paths(origin, tile, lead_time, cycle)

    return draw_tiles
