"""The common random numbers that are scaled to give each item's demand paths. CV is the coefficient of variation."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import gammainc, gammaincinv

from invsim.arrays import FloatArray, IntArray

PATH_COUNT = 256
TOTAL_CVS = np.concatenate([[0], np.geomspace(0.02, 60, 47)])
"""The tabulated CVs of total demand. Other values are interpolated, which preserves the mean."""
STEP_CVS = np.concatenate([[1e-8], np.geomspace(0.03, 7, 9)])
"""The tabulated CVs of one period's demand, used to split lead-time demand into steps."""
_LATTICE_GENERATOR = 99
_DELAY_CV = 0.4


@dataclass(frozen=True)
class CommonRandomNumbers:
    """Path weights, and CV x path gamma draws with mean 1 for the lead time and for the review cycle."""

    weights: FloatArray
    lead_draws: FloatArray
    cycle_draws: FloatArray
    step_draws: FloatArray
    """CV x step x path."""


@lru_cache(maxsize=4)
def draw_common_random_numbers(seed: int, step_count: int) -> CommonRandomNumbers:
    """Return draws for `seed`. A larger `step_count` only appends, so paths do not depend on other lead times."""
    # A lattice covers lead-time and cycle demand evenly. Weights that fall to 0 concentrate it in the upper tails.
    ranks = np.arange(PATH_COUNT), (np.arange(PATH_COUNT) * _LATTICE_GENERATOR) % PATH_COUNT
    weights = ((PATH_COUNT - ranks[0] - 0.5) * (PATH_COUNT - ranks[1] - 0.5)).astype(np.float32)
    constant = np.ones(PATH_COUNT, np.float32)
    lead, cycle = (np.vstack([constant, _compute_stratum_means(weights, rank, TOTAL_CVS[1:])]) for rank in ranks)
    shape = 1 / STEP_CVS[:, None] ** 2
    step_draws = np.random.default_rng(seed).gamma(shape, size=(step_count, len(shape), PATH_COUNT)) + 1e-20
    return CommonRandomNumbers(weights, lead, cycle, np.ascontiguousarray(step_draws.swapaxes(0, 1), np.float32))


def get_delay_draws(weights: FloatArray) -> FloatArray:
    """Return a supply delay per path: skewed, with mean 0 and variance 1 under `weights`, independent of demand."""
    return _compute_delay_draws(weights.tobytes())


@lru_cache(maxsize=8)
def _compute_delay_draws(weight_bytes: bytes) -> FloatArray:
    weights = np.frombuffer(weight_bytes, np.float32)
    rank = np.argsort(np.argsort(np.arange(len(weights)) * np.sqrt(2) % 1))
    return (_compute_stratum_means(weights, rank, np.array([_DELAY_CV]))[0] - 1) / np.float32(_DELAY_CV)


def _compute_stratum_means(weights: FloatArray, rank: IntArray, cvs: FloatArray) -> FloatArray:
    """Return CV x path means of gamma strata, which are ordered by `rank` and have probabilities from `weights`."""
    edges = np.concatenate([[0], weights[np.argsort(rank)].cumsum(dtype=float)])
    edges /= edges[-1]
    shape = 1 / cvs[:, None] ** 2
    means = np.diff(gammainc(shape + 1, gammaincinv(shape, edges)), axis=1) / np.diff(edges)
    return np.ascontiguousarray(means[:, rank], np.float32)
