"""The error terms of a forecast distribution: per period from imported values, and on the total from sample paths."""

from collections.abc import Iterator, Sequence

import numpy as np

from invsim.arrays import BoolArray, FloatArray
from invsim.data.demand import Backtest
from invsim.forecasting.distributions.sampling import TileSampler
from invsim.forecasting.models.imported import BacktestIndex
from invsim.metrics.alignment import AlignedForecasts, zero_unscored
from invsim.metrics.definitions import Actuals, ErrorTerms
from invsim.metrics.probabilistic import (
    IntervalErrors,
    MultiQuantileErrors,
    QuantileErrors,
    SampleErrors,
    compute_weighted_quantiles,
    sort_with_weights,
)

_DEFAULT_LEVELS = np.array([0.025, 0.1, 0.5, 0.8, 0.9, 0.95, 0.975, 0.99])
"""The quantile levels at which sample paths and imported samples are scored."""
type NominalErrors = Iterator[tuple[float | None, ErrorTerms]]
"""Error terms with their nominal quantile level or coverage, or with None if they summarise a whole distribution."""


def get_shared_levels(backtests: Sequence[Backtest]) -> FloatArray:
    """Return the levels common to all `backtests` with quantiles. Losses over different levels are not comparable."""
    level_sets = [set(backtest.levels.round(9).tolist()) for backtest in backtests if backtest.levels is not None]
    return np.array(sorted(set.intersection(*level_sets))) if level_sets else _DEFAULT_LEVELS


def build_backtest_errors(aligned: AlignedForecasts, backtest: Backtest, shared_levels: FloatArray) -> NominalErrors:
    """Yield the per-period errors of the quantiles and samples in `backtest`, which are not clipped at 0."""
    index, horizon = BacktestIndex.from_backtest(backtest, aligned.task.origins), aligned.actuals.scored.shape[1]
    if backtest.samples is not None:
        samples = np.sort(index.gather_values(backtest.samples, horizon))
        actuals = _mask_actuals(aligned.actuals, ~np.isnan(samples[..., -1]))
        samples = zero_unscored(samples, actuals.scored[..., None])
        yield None, SampleErrors(actuals, samples)
    if backtest.quantiles is not None and backtest.levels is not None:
        quantiles = np.moveaxis(index.gather_values(backtest.quantiles, horizon), -1, 0)
        actuals = _mask_actuals(aligned.actuals, ~np.isnan(quantiles[-1]))
        quantiles = zero_unscored(quantiles, actuals.scored)
        yield from _build_quantile_errors(actuals, quantiles, backtest.levels.round(9), shared_levels)
    elif backtest.samples is not None:
        levels = np.union1d(_DEFAULT_LEVELS, shared_levels)
        quantiles = compute_weighted_quantiles(samples, np.ones(samples.shape[-1]), levels)
        yield from _build_quantile_errors(actuals, quantiles, levels, shared_levels)


def build_path_errors(aligned: AlignedForecasts, sampler: TileSampler) -> NominalErrors:
    """Return the errors of the quantiles of path totals. Like orders, they are rounded for items with integer sales."""
    actuals, task, history, levels = aligned.cumulative_actuals, aligned.task, aligned.history, _DEFAULT_LEVELS
    quantiles = np.zeros((len(levels), *actuals.scored.shape))
    for row, origin in enumerate(task.origins.tolist()):
        scored = actuals.scored[row, 0]
        for step_count in np.unique(task.step_counts[scored]).tolist():
            for items, paths in sampler(
                origin, np.flatnonzero(scored & (task.step_counts == step_count)), 0, step_count
            ):
                totals, weights = sort_with_weights(paths.cumulative[:, -1], paths.weights)
                quantiles[:, row, 0, items] = compute_weighted_quantiles(totals, weights, levels)
    is_integer = history.first_fraction == len(history.sales)
    return _build_quantile_errors(actuals, np.where(is_integer, np.floor(quantiles + 0.5), quantiles), levels, levels)


def _build_quantile_errors(
    actuals: Actuals, quantiles: FloatArray, levels: FloatArray, shared_levels: FloatArray
) -> NominalErrors:
    if (is_shared := np.isin(levels, shared_levels)).any():
        yield None, MultiQuantileErrors(actuals, quantiles[is_shared], levels[is_shared])
    for index, level in enumerate(levels.tolist()):
        yield level, QuantileErrors(actuals, quantiles[index, None], levels[index, None])
        for upper_index in np.flatnonzero(np.isclose(levels, 1 - level) & (level < 0.5)):
            yield round(1 - 2 * level, 9), IntervalErrors(actuals, quantiles[index], quantiles[upper_index], 2 * level)


def _mask_actuals(actuals: Actuals, has_forecast: BoolArray) -> Actuals:
    scored = actuals.scored & has_forecast
    return Actuals(zero_unscored(actuals.values, scored), scored, actuals.scale)
