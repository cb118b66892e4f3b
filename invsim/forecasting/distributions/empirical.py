"""Demand paths from imported samples, unchanged except for clipping at 0."""

from functools import lru_cache

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.data.demand import Backtest
from invsim.forecasting.distributions.sampling import DemandPaths
from invsim.forecasting.models.imported import BacktestIndex
from invsim.forecasting.rolling_forecast import RollingForecast
from invsim.jit import kernel


class EmpiricalSampler:
    def __init__(self, backtest: Backtest, forecast: RollingForecast, index: BacktestIndex, seed: int) -> None:
        assert backtest.samples is not None
        self._samples, self._forecast = np.ascontiguousarray(backtest.samples), forecast
        self._index = index
        self._permutations = _draw_permutations(seed, forecast.horizon, backtest.samples.shape[3])

    def draw_paths(self, origin: int, items: IntArray, lead_time: int, review_period: int) -> DemandPaths:
        index = self._index.select_origin(self._forecast.get_origin_index(origin), items)
        indices = index.items, index.cutoff_index[0], index.first_step[0], index.last_step[0]
        cumulative = _accumulate_paths(self._samples, *indices, self._permutations, lead_time, review_period)
        return DemandPaths(cumulative, np.ones(cumulative.shape[2], np.float32))


@lru_cache(maxsize=8)
def _draw_permutations(seed: int, horizon: int, size: int) -> IntArray:
    return np.array([np.random.default_rng([seed, step]).permutation(size) for step in range(horizon)], np.uint32)


@kernel
def _accumulate_paths(
    samples: FloatArray,
    items: IntArray,
    cutoff_index: IntArray,
    first_step: IntArray,
    last_step: IntArray,
    permutations: IntArray,
    lead_time: int,
    review_period: int,
) -> FloatArray:
    cumulative = np.zeros((len(items), lead_time + 2, samples.shape[3]), np.float32)
    for row in range(len(items)):
        for step in range(lead_time + review_period):
            demand = samples[cutoff_index[row], min(first_step[row] + step, last_step[row]), items[row]]
            before, after = cumulative[row, min(step, lead_time + 1)], cumulative[row, min(step, lead_time) + 1]
            # Beyond the imported horizon the last step is permuted; otherwise a high path would stay high.
            is_extended = first_step[row] + step > last_step[row]
            for path in range(len(demand)):
                units = demand[permutations[step, path]] if is_extended else demand[path]
                after[path] = before[path] + (units if units > 0 else 0)
    return cumulative
