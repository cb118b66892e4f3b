"""Test whether a difference in cost is more than noise. docs/comparing.md gives the measured error rates."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from invsim.arrays import FloatArray, IntArray

MIN_TIME_BLOCKS, _MAX_TIME_BLOCKS = 4, 13
_POWER = 0.8
MAX_GROWTH = 20
"""A replay that would have to be over this many times as large is not a practical way to settle a comparison."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """The cost of plan a minus that of plan b, with its 95% interval."""

    cost_difference: float
    low: float
    high: float
    winner: str | None
    reason: str
    probability: float
    """That a is the cheaper, under a flat prior. NaN if the costs are not comparable or the noise is unknown."""
    detectable: float
    """The smallest true difference for which this replay would name a winner four times in five."""
    more_periods: int | None = None
    more_items: int | None = None
    """Without a winner: how many more would make the observed difference `detectable`; None if that is impractical."""


@dataclass(frozen=True, kw_only=True)
class CostProfile:
    """One case's cost, split by the sources of noise."""

    costs: FloatArray
    """Item x time block."""
    by_replication: FloatArray | None = None
    multiplier_slope: FloatArray | None = None
    """Per item: the derivative of its cost by the log overage multiplier; None if tuning added no noise."""
    multiplier_errors: FloatArray | None = None

    def compute_tuning_errors(self, items: IntArray | slice) -> FloatArray:
        """Return the change in the cost of `items` for each bootstrap resample of the tuning."""
        if self.multiplier_slope is None or self.multiplier_errors is None:
            return np.zeros(1)
        return self.multiplier_slope[items].sum() * self.multiplier_errors


@dataclass(frozen=True)
class _Noise:
    source: str
    variance: float
    degrees_of_freedom: float

    def compute_width(self, *probabilities: float) -> float:
        """Return the standard error times the sum of the t-quantiles at `probabilities`."""
        return float(math.sqrt(self.variance) * stdtrit(self.degrees_of_freedom, probabilities).sum())


@dataclass(frozen=True, kw_only=True)
class CostDifferenceTest:
    """Tests differences over the time blocks between `edges`, for plans with the median `protection` interval."""

    edges: IntArray
    protection: int
    significance: float = 0.05

    @classmethod
    def from_window(cls, first: int, stop: int, protection: int) -> CostDifferenceTest:
        """Split the scored periods into blocks of at least `protection` periods, or of 1.5 times that where four fit.

        Stock carries over between periods, so only blocks of that length are approximately independent.

        >>> CostDifferenceTest.from_window(10, 34, 4).edges.tolist()
        [10, 16, 22, 28, 34]
        """
        length = stop - first
        block_count = min(
            max(length // (3 * protection // 2), MIN_TIME_BLOCKS), _MAX_TIME_BLOCKS, max(length // protection, 1)
        )
        return cls(edges=first + np.arange(block_count + 1) * length // block_count, protection=protection)

    def estimate_difference(
        self,
        names: tuple[str, str],
        a: CostProfile,
        b: CostProfile,
        has_same_rates: bool = True,
        items: IntArray | slice = slice(None),
    ) -> Verdict:
        """Return the verdict on the cost of `items` under `a` minus that under `b`.

        Items share shocks and periods share stock, so each t-interval alone names false winners. The widest does
        not. Each also holds the variance from tuning, which shifts all items and periods together.
        """
        difference, block_count = (a.costs - b.costs)[items], len(self.edges) - 1
        total, item_count = float(difference.sum()), len(difference)
        tuning = float(np.var(a.compute_tuning_errors(items) - b.compute_tuning_errors(items)))
        over_time = _estimate_variance(difference.sum(axis=0), np.diff(self.edges))
        over_items = _estimate_variance(difference.sum(axis=1), np.ones(item_count))
        sources = [
            _Noise("period to period", over_time + tuning, block_count - 1),
            _Noise("item to item", over_items + tuning, item_count - 1),
        ]
        if a.by_replication is not None and b.by_replication is not None:
            draws = a.by_replication - b.by_replication
            sources.append(
                _Noise("one draw of supply to the next", float(draws.var(ddof=1)) / len(draws) + tuning, len(draws) - 1)
            )
        level, sources = 1 - self.significance / 2, [each for each in sources if each.degrees_of_freedom] or sources
        noise = max(sources, key=lambda each: each.compute_width(level))
        half_width, detectable = noise.compute_width(level), max(each.compute_width(level, _POWER) for each in sources)
        probability = float(stdtr(noise.degrees_of_freedom, -total / (math.sqrt(noise.variance) + 1e-300)))
        winner, more_periods, more_items = None, None, None
        if not has_same_rates:
            reason = "the plans are charged at different cost rates, so their totals do not compare"
            probability = detectable = math.nan
        elif not difference.any():
            reason, probability = "the plans cost exactly the same", 0.5
        elif block_count < MIN_TIME_BLOCKS:
            reason = f"the scored periods hold fewer than {MIN_TIME_BLOCKS} protection intervals; score a longer window"
            more_periods = MIN_TIME_BLOCKS * self.protection - int(np.ptp(self.edges))
            probability, detectable = probability if block_count > 1 else math.nan, math.inf
        elif abs(total) <= half_width:
            reason = f"the difference is within what varies from {noise.source}"
            more_periods, more_items = self._estimate_required_growth(difference, over_time, over_items, tuning)
        else:
            winner, reason = names[total > 0], "the difference holds across items and over time"
        half_width = half_width if difference.any() else 0.0
        return Verdict(
            cost_difference=total,
            low=total - half_width,
            high=total + half_width,
            winner=winner,
            reason=reason,
            probability=probability,
            detectable=detectable if difference.any() else 0.0,
            more_periods=more_periods,
            more_items=more_items,
        )

    def _estimate_required_growth(
        self, difference: FloatArray, over_time: float, over_items: float, tuning: float
    ) -> tuple[int | None, int | None]:
        """Return the further periods, and the further items, at which the observed difference becomes detectable.

        More periods do not average out what persists in an item, and more items not what all share in a period.
        """
        (item_count, block_count), growth = difference.shape, np.geomspace(1.05, MAX_GROWTH, 60)
        residuals = difference - difference.mean(axis=0) - difference.mean(axis=1, keepdims=True) + difference.mean()
        independent = float((residuals**2).sum()) * difference.size / max((item_count - 1) * (block_count - 1), 1)
        over_items = over_items if item_count > 1 else 0.0

        def find_increase(
            size: int, time_variance: FloatArray, item_variance: FloatArray, blocks: FloatArray
        ) -> int | None:
            widths = (
                np.sqrt(variance) * (stdtrit(degrees, 1 - self.significance / 2) + stdtrit(degrees, _POWER))
                for variance, degrees in ((time_variance, blocks - 1), (item_variance, max(item_count - 1, 1)))
            )
            is_enough = np.maximum(*widths) <= abs(difference.sum())
            return math.ceil(size * (growth[is_enough.argmax()] - 1)) if is_enough.any() else None

        persistent, shared = max(over_items - independent, 0), max(over_time - independent, 0)
        blocks = np.minimum(block_count * growth, _MAX_TIME_BLOCKS)
        by_periods = over_time / growth + tuning, persistent + (over_items - persistent) / growth + tuning, blocks
        by_items = shared + (over_time - shared + tuning) / growth, (over_items + tuning) / growth
        more_items = find_increase(item_count, *by_items, np.array(block_count)) if item_count > 1 else None
        return find_increase(int(np.ptp(self.edges)), *by_periods), more_items


def compute_mean_half_width(values: FloatArray) -> float:
    """Return the half-width of the 95% t-interval for the mean of `values`.

    >>> round(compute_mean_half_width(np.array([1.0, 2.0, 3.0, 6.0])), 2)
    3.44
    """
    return _Noise("", float(values.var(ddof=1)) / len(values), len(values) - 1).compute_width(0.975)


def _estimate_variance(parts: FloatArray, sizes: np.ndarray) -> float:
    """Return the variance of the sum of independent `parts` with means proportional to `sizes`; NaN for one part."""
    residuals = parts - parts.sum() * sizes / sizes.sum()
    return float(len(parts) * (residuals**2).sum() / (len(parts) - 1)) if len(parts) > 1 else math.nan
