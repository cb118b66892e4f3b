"""Joint demand paths from per-period quantiles, through a Gaussian copula. Quantiles are never summed."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from invsim.arrays import FloatArray, IntArray
from invsim.data.dataset import Dataset
from invsim.data.demand import Backtest
from invsim.forecasting.distributions.common_random_numbers import PATH_COUNT
from invsim.forecasting.distributions.correlation import ErrorCorrelation
from invsim.forecasting.distributions.sampling import DemandPaths
from invsim.forecasting.models.imported import BacktestIndex
from invsim.forecasting.rolling_forecast import RollingForecast
from invsim.jit import kernel

_MAX_ITEMS = 500
"""The correlation is one value for the whole dataset, and this many items suffice to estimate it."""
_MAX_EXTRA_SLOPE = 2
"""Limits the upper tail where the point forecast is inconsistent with the quantiles."""
_WEIGHTS = (PATH_COUNT - 0.5 - np.arange(PATH_COUNT)).astype(np.float32)
"""Paths ascend by their total. Weights that fall to 0 concentrate them in the upper tail."""


def fit_error_correlation(name: str, dataset: Dataset) -> ErrorCorrelation:
    """Return the error correlation of the imported model `name`, which must have quantiles."""
    history = dataset.fetch_history(np.arange(0, len(dataset.ids), -(-len(dataset.ids) // _MAX_ITEMS)))
    observed, backtest = history.observed, history.backtests[name]
    assert backtest.levels is not None and backtest.quantiles is not None
    periods = backtest.cutoffs[:, None] + 1 + np.arange(backtest.point.shape[1])
    actual = observed.take(periods, axis=0, mode="clip")
    actual[(periods < 0) | (periods >= len(observed))] = np.nan
    knots = _build_knots(backtest.levels, backtest.quantiles, backtest.point)
    scores = _compute_normal_scores(actual, knots, _compute_knot_scores(tuple(backtest.levels)))
    return ErrorCorrelation.fit(scores, backtest.cutoffs, len(observed))


class CopulaSampler:
    """Draws paths from the quantiles of `backtest`. Paths are 0 where it has none."""

    def __init__(
        self,
        backtest: Backtest,
        forecast: RollingForecast,
        index: BacktestIndex,
        correlation: ErrorCorrelation,
        seed: int,
    ) -> None:
        self._backtest, self._forecast, self._correlation, self._seed = backtest, forecast, correlation, seed
        self._index = index

    def draw_paths(self, origin: int, items: IntArray, lead_time: int, review_period: int) -> DemandPaths:
        backtest, horizon = self._backtest, lead_time + review_period
        assert backtest.levels is not None and backtest.quantiles is not None
        index = self._index.select_origin(self._forecast.get_origin_index(origin), items)
        quantiles, point = (index.gather_values(table, horizon)[0] for table in (backtest.quantiles, backtest.point))
        knots = np.ascontiguousarray(_build_knots(backtest.levels, quantiles, point), np.float32)
        correlation = round(self._correlation.estimate_correlation(origin, horizon), 2)
        lower_knots, fractions = _draw_knots(tuple(backtest.levels), horizon, correlation, self._seed)
        return DemandPaths(_accumulate_paths(knots, lower_knots, fractions, lead_time), _WEIGHTS)


@lru_cache(maxsize=16)
def _compute_knot_scores(levels: tuple[float, ...]) -> FloatArray:
    """Return the normal score of each knot: `levels`, the median, and one standard deviation beyond each end."""
    scores = ndtri(np.union1d(levels, [0.5]))
    return np.concatenate([[scores[0] - 1], scores, [scores[-1] + 1]])


def _build_knots(levels: FloatArray, quantiles: FloatArray, point: FloatArray) -> FloatArray:
    """Return demand at each knot, along the last axis. Linear interpolation is then exact for normal `quantiles`."""
    scores, middle = _compute_knot_scores(tuple(levels))[1:-1], int(np.searchsorted(levels, 0.5))
    if 0.5 not in levels:
        lower, upper = quantiles[..., :middle], quantiles[..., middle:]
        median = np.clip(point, lower.max(axis=-1, initial=-np.inf), upper.min(axis=-1, initial=np.inf))
        quantiles = np.concatenate([lower, median[..., None], upper], axis=-1)

    def compute_tail_slope(end: int, neighbour: int) -> FloatArray:
        # Integer quantiles often tie at the end, so a tail is at least as steep as the line from the median. A side
        # without quantiles mirrors the other.
        others = (neighbour,) if end == middle else (neighbour, middle)
        return np.max([(quantiles[..., end] - quantiles[..., i]) / (scores[end] - scores[i]) for i in others], axis=0)

    lowest = quantiles[..., 0] - compute_tail_slope(0, 1)
    slope = compute_tail_slope(len(scores) - 1, len(scores) - 2)
    knots = np.concatenate([lowest[..., None], quantiles, (quantiles[..., -1] + slope)[..., None]], axis=-1)
    # Deciles of intermittent demand may all be 0. What they leave of the point forecast must lie in the upper tail.
    mean_weights = _compute_mean_weights(tuple(levels))
    missing_slope = (point - (knots.clip(0) * mean_weights).sum(axis=-1)) / mean_weights[-1]
    knots[..., -1] += np.fmin(missing_slope.clip(0), _MAX_EXTRA_SLOPE * np.fmax(slope, 1 + np.sqrt(point.clip(0))))
    return knots


@lru_cache(maxsize=16)
def _compute_mean_weights(levels: tuple[float, ...]) -> FloatArray:
    """Return the weights of the knots in the mean of their distribution."""
    scores = _compute_knot_scores(levels)
    # The expected excess of a standard normal over each score gives the mean of each linear segment.
    excess = np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi) - scores * ndtr(-scores)
    excess[0], excess[-1] = -scores[0], 0
    return -np.diff(np.concatenate([[1], -np.diff(excess) / np.diff(scores), [0]]))


def _compute_normal_scores(actual: FloatArray, knots: FloatArray, knot_scores: FloatArray) -> FloatArray:
    """Return the normal score of `actual` in its forecast distribution. A tie with several knots takes their middle."""
    knot_probabilities = ndtr(knot_scores)
    probability = np.full(actual.shape, knot_probabilities[0])
    for knot, mass in enumerate(np.diff(knot_probabilities)):
        offset, width = actual - knots[..., knot], knots[..., knot + 1] - knots[..., knot]
        probability += mass * np.divide(offset, width, out=np.heaviside(offset, 0.5), where=width > 0).clip(0, 1)
    return np.where(knots[..., -1] > knots[..., 0], ndtri(probability), np.nan)


@lru_cache(maxsize=256)
def _draw_knots(levels: tuple[float, ...], horizon: int, correlation: float, seed: int) -> tuple[IntArray, FloatArray]:
    """Return, per step and path, the knot below the draw and the fraction to the next, which extrapolates in tails."""
    noise = np.array([_draw_antithetic_normals(seed, step) for step in range(horizon)])
    common = np.sqrt((1 + (horizon - 1) * correlation) / horizon) * _compute_total_scores(levels)
    draws, scores = common + np.sqrt(1 - correlation) * (noise - noise.mean(axis=0)), _compute_knot_scores(levels)
    lower = (np.searchsorted(scores, draws, side="right") - 1).clip(0, len(scores) - 2)
    return lower.astype(np.uint16), ((draws - scores[lower]) / np.diff(scores)[lower]).astype(np.float32)


def _compute_total_scores(levels: tuple[float, ...]) -> FloatArray:
    """Return the normal score of each path's total: the midpoint of the stratum that its weight covers."""
    edges = _WEIGHTS.cumsum(dtype=float)
    probabilities = (edges - _WEIGHTS / 2) / edges[-1]
    # A stratum that contains one of `levels` uses that level, so that a one-period order equals the given quantile.
    probabilities[np.searchsorted(edges / edges[-1], np.array(levels) - 1e-9)] = levels
    return ndtri(probabilities)


@lru_cache(maxsize=1024)
def _draw_antithetic_normals(seed: int, step: int) -> FloatArray:
    """Return stratified normal draws. Adjacent paths get opposite signs, which preserves the weighted mean."""
    rng, pair_count = np.random.default_rng([seed, step]), PATH_COUNT // 2
    magnitudes = rng.permutation(ndtri(0.5 + (np.arange(pair_count) + 0.5) / PATH_COUNT))
    draws = magnitudes * rng.choice([-1, 1], pair_count)
    return np.column_stack([draws, -draws]).ravel()


@kernel
def _accumulate_paths(knots: FloatArray, lower_knots: IntArray, fractions: FloatArray, lead_time: int) -> FloatArray:
    cumulative = np.zeros((knots.shape[1], lead_time + 2, PATH_COUNT), np.float32)
    for item in range(knots.shape[1]):
        for step in range(knots.shape[0]):
            demand, knot, fraction = knots[step, item], lower_knots[step], fractions[step]
            before, after = cumulative[item, min(step, lead_time + 1)], cumulative[item, min(step, lead_time) + 1]
            for path in range(PATH_COUNT):
                lower = demand[knot[path]]
                units = lower + fraction[path] * (demand[knot[path] + np.uint16(1)] - lower)
                after[path] = before[path] + (units if units > 0 else np.float32(0))
    return cumulative
