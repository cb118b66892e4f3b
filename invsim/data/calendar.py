"""Conversion between period indices, dates and durations."""

import datetime
import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invsim.arrays import BoolArray, IntArray
from invsim.config.days import DaySet
from invsim.config.types import DAYS_PER_UNIT, Duration

PERIODS = ("day", "week", "month", "quarter")
"""In ascending order of length."""
DAY, MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
_PERIOD_LENGTHS = frozendict(day=("D", 1), week=("D", 7), month=("M", 1), quarter=("M", 3))  # (NumPy unit, count)


@dataclass(frozen=True)
class Calendar:
    """The periods of the data. Index 0 is the first, labelled `first_label`; indices extend in both directions."""

    period: str
    """One of `PERIODS`."""
    first_label: int | np.datetime64
    period_count: int
    is_labelled_by_end: bool = False
    """Whether the label of a period is its last day, as with month ends."""
    source_period: str | None = None
    """The shorter period of the input, if demand was aggregated."""
    closed_weekdays: tuple[int, ...] = ()
    """Weekdays (Monday is 0) without rows in daily demand. They stay on the calendar, with zero sales."""
    is_label_assumed: bool = field(default=False, compare=False)
    """Whether a weekly label is taken as the first day, although it may well be the last."""
    day_sets: list[DaySet] = field(default_factory=lambda: [DaySet()], compare=False, repr=False)
    """Registered order days and closures. Parameter arrays are numeric, so they store an index into this list."""

    @property
    def is_dated(self) -> bool:
        """False if periods are labelled by integers."""
        return isinstance(self.first_label, np.datetime64)

    @property
    def periods_per_year(self) -> float:
        return {"day": 365.0, "week": 52.0, "month": 12.0, "quarter": 4.0}[self.period]

    @property
    def season_length(self) -> int:
        return {"day": 7, "week": 52, "month": 12, "quarter": 4}[self.period]

    def get_labels(self, indices: ArrayLike) -> NDArray:
        """Return the `ds` label of each period in `indices`, in the data's convention: datetime64[D] or integers."""
        indices = np.asarray(indices)
        if not self.is_dated:
            return self.first_label + indices
        last_days = self.get_start_dates(indices + 1) - DAY
        if self.is_labelled_by_end:
            return last_days
        return np.minimum(self.get_start_dates(indices) + (self.first_label - self.get_start_dates(0)), last_days)

    def get_start_dates(self, indices: ArrayLike) -> NDArray:
        """Return the first date of each period in `indices`."""
        origin, step = self._get_origin_and_step()
        return (origin + np.asarray(indices) * step).astype("datetime64[D]")

    def get_period_indices(self, labels: ArrayLike) -> IntArray:
        """Return the index of the period that contains each of `labels`: dates, or integers if not `is_dated`."""
        if not self.is_dated:
            return np.asarray(labels, np.int64) - int(self.first_label)
        origin, step = self._get_origin_and_step()
        return (np.asarray(labels).astype(origin.dtype) - origin).astype(np.int64) // step.astype(np.int64)

    def get_period_index(self, label: int | datetime.date) -> int:
        """Return the index of the period that contains `label`. Raise ValueError if `label` has the wrong type.

        >>> month_ends = Calendar("month", np.datetime64("2024-01-31"), 12, is_labelled_by_end=True)
        >>> month_ends.get_period_index(datetime.date(2024, 2, 10)), str(month_ends.get_labels(1))
        (1, '2024-02-29')
        """
        if isinstance(label, int) == self.is_dated:
            raise ValueError("Enter a date." if self.is_dated else "Enter a whole number, as in the demand table.")
        return int(self.get_period_indices(label if isinstance(label, int) else np.datetime64(label, "D")))

    def to_fractional_periods(self, duration: Duration) -> float:
        """Return `duration` in periods, unrounded."""
        if duration.unit == "period":
            return duration.amount
        return duration.amount * DAYS_PER_UNIT[duration.unit] / DAYS_PER_UNIT[self.period]

    def to_whole_periods(self, duration: Duration) -> int:
        """Return `duration` in periods, rounded up."""
        return math.ceil(self.to_fractional_periods(duration) - 1e-9)

    def register_day_set(self, days: DaySet) -> int:
        """Return the index of `days` in `day_sets`, adding it if new. Raise ValueError if it does not fit `period`."""
        if days.weekdays and (self.period != "day" or not self.is_dated):
            raise ValueError("Weekdays need daily demand with dates; use dates or review_period instead.")
        for first, _ in days.ranges:
            self.get_period_index(first)
        if days not in self.day_sets:
            self.day_sets.append(days)
        return self.day_sets.index(days)

    def build_day_mask(self, day_set_indices: IntArray, periods: IntArray) -> BoolArray:
        """Return a `periods` x `day_set_indices` mask: whether the day set contains any day of the period."""
        mask = np.zeros((len(periods), len(day_set_indices)), bool)
        for index in np.unique(day_set_indices[day_set_indices > 0]):
            days = self.day_sets[index]
            is_member = np.isin(get_weekdays(self.get_labels(periods)), days.weekdays)
            for first, last in days.ranges:
                is_member |= (periods >= self.get_period_index(first)) & (periods <= self.get_period_index(last))
            mask[:, day_set_indices == index] = is_member[:, None]
        return mask

    def is_open(self, days: NDArray) -> BoolArray:
        return ~np.isin(get_weekdays(days), self.closed_weekdays)

    @property
    def closed_day_offsets(self) -> tuple[int, ...]:
        """The indices below 7 that fall on `closed_weekdays`; empty unless `period` is "day"."""
        if self.period != "day" or not self.closed_weekdays:
            return ()
        return tuple(np.flatnonzero(~self.is_open(self.get_labels(np.arange(7)))).tolist())

    def compute_mean_day_gaps(self) -> IntArray:
        """Return the mean number of periods between consecutive members of each of `day_sets`, rounded half up."""
        return np.array([math.floor(self._compute_mean_gap(days) + 0.5) for days in self.day_sets])

    def _compute_mean_gap(self, days: DaySet) -> float:
        if days.weekdays:
            return 7 / len(set(days.weekdays))
        periods = {*range(self.get_period_index(first), self.get_period_index(last) + 1) for first, last in days.ranges}
        return (max(periods) - min(periods)) / (len(periods) - 1) if len(periods) > 1 else 1

    def _get_origin_and_step(self) -> tuple[NDArray, np.timedelta64]:
        """Return the day or month in which period 0 begins, and the length of a period in the same unit."""
        unit, length = _PERIOD_LENGTHS[self.period]
        first, one = np.asarray(self.first_label).astype(f"datetime64[{unit}]"), DAY if unit == "D" else MONTH
        return first - one * (length - 1 if self.is_labelled_by_end else 0), one * length


def get_weekdays(days: NDArray) -> IntArray:
    """Return the weekday of each of `days`, with Monday as 0."""
    return (days.astype(np.int64) + 3) % 7
