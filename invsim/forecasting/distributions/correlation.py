"""The correlation between the errors at different steps of one forecast, estimated from the data before each origin."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from invsim.arrays import FloatArray, IntArray, compute_ratio

_MIN_Z_SCORE = 2
"""A correlation within this many standard errors of 0 is set to 0, and a larger one is shrunk."""


@dataclass(frozen=True)
class ErrorCorrelation:
    """Origin x horizon sums over the pairs of steps of one forecast that are within the horizon and observed."""

    pair_count: FloatArray
    score_sum: FloatArray
    square_sum: FloatArray
    product_sum: FloatArray
    forecast_count: FloatArray
    """Per origin, forecasts with an observed pair: the sample size, because pairs of one forecast are dependent."""

    @classmethod
    def fit(cls, scores: FloatArray, cutoffs: IntArray, period_count: int) -> Self:
        """Sum cutoff x step x item normal `scores`, skipping NaN, over a history of `period_count` periods."""
        is_valid, scores = ~np.isnan(scores), np.nan_to_num(scores)
        earlier_count, earlier_sum, earlier_squares = (x.cumsum(axis=1) - x for x in (is_valid, scores, scores**2))
        # Each step is paired with all earlier steps, and those pairs are observed once its period has ended.
        pair_count, steps = earlier_count * is_valid, np.arange(scores.shape[1])
        terms = (
            pair_count,
            (pair_count * scores + is_valid * earlier_sum) / 2,
            (pair_count * scores**2 + is_valid * earlier_squares) / 2,
            scores * earlier_sum,
            pair_count == 1,
        )
        sums = np.zeros((len(terms), period_count + 1, len(steps)))
        for total, term in zip(sums, terms, strict=True):
            np.add.at(total, ((cutoffs[:, None] + steps + 2).clip(0, period_count), steps), term.sum(axis=2))
        sums = sums.cumsum(axis=1).cumsum(axis=2)
        return cls(sums[0], sums[1], sums[2], sums[3], sums[4, :, -1])

    def estimate_correlation(self, origin: int, horizon: int) -> float:
        """Return the mean correlation (0 to 1) of the first `horizon` steps, which sets the variance of their total."""
        key = origin, min(horizon, self.pair_count.shape[1]) - 1
        if not (count := self.pair_count[key]):
            return 0.0
        mean, square, product = (sums[key] / count for sums in (self.score_sum, self.square_sum, self.product_sum))
        variance = square - mean**2
        correlation = (product - mean**2) / variance if variance > 1e-9 else 0.0
        shrinkage = compute_ratio(_MIN_Z_SCORE**2, self.forecast_count[origin] * correlation, default=1)
        return float(np.clip(correlation - shrinkage, 0, 1)) if correlation > 0 else 0.0
