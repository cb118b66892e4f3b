"""Blend a supplied distribution into the error model, as far as forecasts before the start show that it helps.

Supplied intervals often cover well over a catalogue and badly per item, tie on intermittent demand, and say little
beyond their last quantile. So only their mean and variance are used, and the shape remains the error model's.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import stdtrit

from invsim.arrays import FloatArray, IntArray, compute_ratio
from invsim.forecasting.distributions.pinball import compute_losses, compute_scale_losses, raise_dormant_mean
from invsim.forecasting.distributions.sampling import DemandPaths

_VARIANCE_WEIGHTS = (0.0, 0.25, 0.5, 0.75, 1.0)
_SIGNIFICANCE = 0.01
"""One-sided. It is low because the best of ten candidates is tested."""
MIN_TIME_BLOCKS = 4
"""With fewer intervals of forecasts before the start, there is no evidence."""


@dataclass(frozen=True)
class Recalibration:
    """The share of a total's mean and variance that comes from the supplied distribution."""

    mean_weight: float = 0.0
    variance_weight: float = 0.0
    variance_factor: float = 1.0
    """Scales the supplied variance to the error model's overall level."""
    has_evidence: bool = False

    @property
    def is_set_aside(self) -> bool:
        return not (self.mean_weight or self.variance_weight)

    def blend_mean(self, point: FloatArray, supplied: FloatArray) -> FloatArray:
        return point + self.mean_weight * (supplied - point)

    def blend_variance(self, from_errors: FloatArray, supplied: FloatArray) -> FloatArray:
        return from_errors + self.variance_weight * (self.variance_factor * supplied - from_errors)


@dataclass(frozen=True, kw_only=True)
class ValidationTotals:
    """Totals over one horizon from origins before the start, with an entry per usable origin and item."""

    time_block: IntArray
    """Totals in different blocks overlap little."""
    item: IntArray
    weight: FloatArray
    actual: FloatArray
    point: FloatArray
    mean_demand: FloatArray
    error_variance: FloatArray
    supplied_mean: FloatArray
    supplied_variance: FloatArray


def compute_moments(paths: DemandPaths) -> tuple[FloatArray, FloatArray]:
    """Return each item's mean and variance of the total over the protection interval."""
    totals, weights = paths.cumulative[:, -1].astype(float), paths.weights / paths.weights.sum(dtype=float)
    # Row sums, unlike a matrix product, do not depend on the number of rows.
    mean = (totals * weights).sum(axis=1)
    return mean, ((totals - mean[:, None]) ** 2 * weights).sum(axis=1)


def fit_recalibration(totals: ValidationTotals, default: Recalibration) -> Recalibration:
    """Return the weights with the least pinball loss if they beat `default` over items and over time."""
    deviations = ((totals.weight * np.sqrt(each)).sum() for each in (totals.error_variance, totals.supplied_variance))
    factor = float(compute_ratio(next(deviations), next(deviations), default=1)) ** 2
    candidates = [Recalibration(*weights, factor, True) for weights in product((0.0, 1.0), _VARIANCE_WEIGHTS)]
    losses = {candidate: _compute_best_losses(totals, candidate) for candidate in candidates}
    baseline = Recalibration(default.mean_weight, 0.0, factor, True)
    best = min(losses, key=lambda each: losses[each].sum())
    gain = losses[baseline] - losses[best]
    margin = max(_compute_margin(gain, groups) for groups in (totals.item, totals.time_block))
    return best if gain.sum() > margin else baseline


def _compute_best_losses(totals: ValidationTotals, candidate: Recalibration) -> FloatArray:
    """Return each total's weighted loss at the best overall scale, which tuning would otherwise find."""
    deviation = np.sqrt(candidate.blend_variance(totals.error_variance, totals.supplied_variance))
    mean = raise_dormant_mean(candidate.blend_mean(totals.point, totals.supplied_mean), deviation, totals.mean_demand)
    scale_index = int(compute_scale_losses(mean, totals.actual, deviation, totals.weight).argmin())
    return totals.weight * compute_losses(mean, totals.actual, deviation, scale_index)


def _compute_margin(values: FloatArray, groups: IntArray) -> float:
    """Return the least significant sum of `values` in a t-test clustered by `groups`; 0 for a single group."""
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], values)
    if len(sums) == 1:
        return 0.0
    return float(np.sqrt(len(sums)) * sums.std(ddof=1) * stdtrit(len(sums) - 1, 1 - _SIGNIFICANCE))
