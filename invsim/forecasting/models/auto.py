"""The default model: a blend of smoothed levels and a damped trend, times pooled seasonal factors or an item's own.

The constants were selected by simulated inventory cost on retail and spare-parts data; see docs/models.md.
"""

from dataclasses import dataclass
from typing import Self

from invsim.arrays import FloatArray, IntArray
from invsim.config.types import DAYS_PER_UNIT
from invsim.data.dataset import Dataset
from invsim.data.demand import DemandHistory
from invsim.forecasting.models.item_seasonality import blend_own_season, compute_item_factors
from invsim.forecasting.models.levels import SmoothingParameters, multiply_by_levels
from invsim.forecasting.models.seasonality import PooledPattern, fit_pooled_patterns

_WEEKLY_LEVEL_RATES = (0.03, 0.1, 0.3, 0.7)
_WEEKLY_TREND_RATE, _WEEKLY_TREND_DAMPING = 0.05, 0.98
_MIN_TREND_WEEKS = 13
_WEEKLY_SEASON_RATE = 0.1
_WEEKLY_ERROR_RATE = 1 / 60


@dataclass(frozen=True)
class AutoModel:
    period: str
    category: IntArray
    """The index of each item's category."""
    patterns: list[PooledPattern]
    """In ascending order of length."""

    @classmethod
    def fit(cls, dataset: Dataset, season_length: int | None) -> Self:
        """Estimate the seasonality. A `season_length` replaces the calendar's seasons, and 1 disables them."""
        calendar, category = dataset.calendar, dataset.encode_attribute("category")
        lengths = {season_length or calendar.season_length}
        if calendar.period == "day" and season_length in (None, calendar.season_length):
            lengths.add(int(calendar.periods_per_year))
        rate = _scale_rate(_WEEKLY_SEASON_RATE, calendar.period)
        return cls(calendar.period, category, fit_pooled_patterns(dataset, category, sorted(lengths), rate))

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        observed, category = history.observed, self.category[history.items]
        rate = _scale_rate(_WEEKLY_SEASON_RATE, self.period)
        forecast, exposure = compute_item_factors(self.patterns, category, observed, origins, horizon, rate)
        trend_weight = multiply_by_levels(forecast, observed, origins, exposure, _build_parameters(self.period))
        for pattern in self.patterns:
            blend_own_season(forecast, observed, origins, exposure, trend_weight, pattern.overall.length, rate)
        return forecast

    def describe_seasonality(self, origin: int) -> str:
        """Return diagnostic text that lists the seasonal patterns applied at `origin`."""
        patterns = [
            f"{component.strength[origin, 0]:.0%} of the catalogue's {component.length}-{self.period} pattern"
            for component in (pattern.overall for pattern in self.patterns)
            if component.strength[origin, 0] >= 0.005
        ]
        summary = f"applies {' and '.join(patterns)}" if patterns else "has found no season that the catalogue shares"
        return f"auto blends slow and quick smoothing and a trend for each item. At the start it {summary}."


def _build_parameters(period: str) -> SmoothingParameters:
    weeks_per_period = DAYS_PER_UNIT[period] / 7
    slowest, slow, fast, fastest = (_scale_rate(rate, period) for rate in _WEEKLY_LEVEL_RATES)
    return SmoothingParameters(
        level_rates=(slowest, slow, fast, fastest),
        trend_rate=_scale_rate(_WEEKLY_TREND_RATE, period),
        trend_damping=_WEEKLY_TREND_DAMPING**weeks_per_period,
        min_trend_periods=_MIN_TREND_WEEKS / weeks_per_period**0.4,
        error_rate=_scale_rate(_WEEKLY_ERROR_RATE, period),
        periods_per_week=max(1 / weeks_per_period, 1.0),
    )


def _scale_rate(weekly_rate: float, period: str) -> float:
    """Convert `weekly_rate` to `period`. Shorter periods are noisier, so the memory length scales sublinearly."""
    return float(1 - (1 - weekly_rate) ** ((DAYS_PER_UNIT[period] / 7) ** 0.6))
