"""The in-sample errors of the seasonal naive forecast, which are the denominators of MASE and other scaled metrics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.jit import kernel


@dataclass(frozen=True)
class NaiveErrorScale:
    observed: FloatArray
    """Period x item, with NaN for periods to skip."""
    origins: IntArray
    """Ascending."""
    season_length: int

    @cached_property
    def mean_errors(self) -> FloatArray:
        """The MAE and the MSE before each origin, each origin x 1 x item; 0 for a constant or too short history.

        The lag is `season_length`, or 1 where the history has no seasonal difference yet.

        >>> NaiveErrorScale(np.array([[1.0], [2], [5], [100]]), np.array([3]), 1).mean_errors.ravel().tolist()
        [2.0, 5.0]
        """
        means = _compute_naive_errors(np.ascontiguousarray(self.observed), self.origins, self.season_length)
        new_items = np.flatnonzero(np.isnan(means[0]).any(axis=0))
        if self.season_length > 1 and len(new_items):
            nonseasonal = _compute_naive_errors(self.observed.take(new_items, axis=1), self.origins, 1)
            means[..., new_items] = np.where(np.isnan(means[..., new_items]), nonseasonal, means[..., new_items])
        return np.fmax(means, 0)[:, :, None]


@kernel
def _compute_naive_errors(observed: FloatArray, origins: IntArray, lag: int) -> FloatArray:
    item_count = observed.shape[1]
    means = np.empty((2, len(origins), item_count))
    absolute, squared, counts = np.zeros(item_count), np.zeros(item_count), np.zeros(item_count)
    start = lag
    for row in range(len(origins)):
        stop = min(origins[row], len(observed))
        for period in range(start, stop):
            for item in range(item_count):
                error = abs(observed[period, item] - observed[period - lag, item])
                counts[item] += 1.0 if error >= 0 else 0.0
                error = error if error >= 0 else 0.0
                absolute[item] += error
                squared[item] += error * error
        start = max(start, stop)
        for item in range(item_count):
            means[0, row, item], means[1, row, item] = absolute[item] / counts[item], squared[item] / counts[item]
    return means
