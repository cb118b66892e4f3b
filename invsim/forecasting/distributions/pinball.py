"""The pinball loss of gamma-distributed totals in the upper tail, at each scale of their variance."""

import math
from functools import cache

import numpy as np
from scipy.special import gammaincinv

from invsim.arrays import FloatArray
from invsim.forecasting.distributions.common_random_numbers import TOTAL_CVS
from invsim.jit import kernel

SCALE_GRID = 2.0 ** np.arange(-3, 4.1, 0.5)
MAX_CV = 2.5
"""The largest coefficient of variation of a total. The mean of a dormant item, forecast near 0, is raised to fit."""
_LEVELS = np.array([0.8, 0.95, 0.99])


def raise_dormant_mean(mean: FloatArray, deviation: FloatArray, mean_demand: FloatArray) -> FloatArray:
    """Return a positive `mean`, raised towards `mean_demand` as far as `MAX_CV` requires."""
    return np.maximum(mean, np.minimum(deviation / MAX_CV, mean_demand)).clip(1e-9)


def compute_scale_losses(mean: FloatArray, actual: FloatArray, deviation: FloatArray, weight: FloatArray) -> FloatArray:
    """Return the weighted loss over all totals, with the variance multiplied by each value of `SCALE_GRID`."""
    return (weight[:, None] * _tabulate_losses(mean, actual, deviation, SCALE_GRID, _tabulate_quantiles())).sum(axis=0)


def compute_losses(mean: FloatArray, actual: FloatArray, deviation: FloatArray, scale_index: int) -> FloatArray:
    return _tabulate_losses(mean, actual, deviation, SCALE_GRID[[scale_index]], _tabulate_quantiles())[:, 0]


@cache
def _tabulate_quantiles() -> FloatArray:
    """Return the quantiles of a gamma distribution with mean 1, as coefficient of variation x level."""
    shape = 1 / np.maximum(TOTAL_CVS, 1e-4)[:, None] ** 2
    return gammaincinv(shape, _LEVELS) / shape


@kernel
def _tabulate_losses(
    mean: FloatArray, actual: FloatArray, deviation: FloatArray, scales: FloatArray, quantiles: FloatArray
) -> FloatArray:
    """Return total x scale losses. Dividing by the root of the tail probability gives each level a similar weight."""
    loss = np.zeros((len(mean), len(scales)))
    for row in range(len(mean)):
        lower = 0
        for scale_index in range(len(scales)):
            variation = math.sqrt(scales[scale_index]) * deviation[row] / mean[row]
            while lower < len(TOTAL_CVS) - 2 and TOTAL_CVS[lower + 1] <= variation:
                lower += 1
            fraction = min((variation - TOTAL_CVS[lower]) / (TOTAL_CVS[lower + 1] - TOTAL_CVS[lower]), 1.0)
            for column, level in enumerate(_LEVELS):
                below, above = quantiles[lower, column], quantiles[lower + 1, column]
                error = actual[row] - mean[row] * (below + fraction * (above - below))
                loss[row, scale_index] += max(level * error, (level - 1) * error) / math.sqrt(1 - level)
    return loss
