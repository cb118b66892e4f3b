"""The calendar of a set of dates. Every `dates` argument is distinct, ascending and datetime64[D]."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from invsim.arrays import BoolArray, IntArray
from invsim.data.calendar import DAY, MONTH, Calendar, get_weekdays


def infer_period(dates: NDArray) -> str:
    """Return the longest period that is consistent with `dates`. Gaps are allowed.

    >>> infer_period(np.array(["2024-01-31", "2024-02-29", "2024-04-30"], "datetime64[D]"))
    'month'
    """
    if len(dates) < 2:
        return "day"
    month_gaps, is_weekly = _compute_gaps(dates, "M"), not (_compute_gaps(dates, "D") % 7).any()
    elapsed, remaining = count_days_since_month_start(dates), _count_days_until_month_end(dates)
    is_same_day = ((elapsed == elapsed.max()) | (remaining == 0)).all()
    # The first or last working day of a month may be up to 3 days from its start or end.
    is_working_day = len(dates) > 2 and not is_weekly and min(elapsed.max(), remaining.max()) <= 3
    if month_gaps.all() and (is_same_day or is_working_day):
        return "month" if (month_gaps % 3).any() else "quarter"
    return "week" if is_weekly else "day"


def has_one_date_per_month(dates: NDArray) -> bool:
    """Return whether `dates` has exactly one date, on any day, in each of at least 6 consecutive months."""
    return len(dates) > 5 and bool((_compute_gaps(dates, "M") == 1).all())


def build_calendar(dates: NDArray, period: str, is_week_ending: bool = False) -> Calendar:
    """Return the calendar from the first of `dates` to the last, with labels in the convention of `dates`."""
    first, is_labelled_by_end = dates[0], is_week_ending and period == "week"
    if period in ("month", "quarter"):
        elapsed, remaining = count_days_since_month_start(dates), _count_days_until_month_end(dates)
        is_labelled_by_end = bool(remaining.max() <= 3 and (remaining.min() == 0 or np.ptp(elapsed) > 0))
        is_first_working_day = np.ptp(elapsed) and elapsed.max() <= 3
        first -= DAY * (-remaining[0] if is_labelled_by_end else elapsed[0] if is_first_working_day else 0)
    return _extend_calendar(Calendar(period, first, 0, is_labelled_by_end), dates[-1])


def compute_coverage(dates: NDArray) -> float:
    """Return the fraction of periods between the first and last of `dates` that have a date."""
    return len(dates) / build_calendar(dates, infer_period(dates)).period_count


def infer_closed_weekdays(dates: NDArray) -> tuple[int, ...]:
    """Return the weekdays that daily `dates` omit in every week."""
    open_weekdays = np.unique(get_weekdays(dates))
    week_count = (np.ptp(dates).astype(int) + 1) / 7
    if week_count < 1.5 or len(dates) < 0.7 * week_count * len(open_weekdays):
        return ()
    return tuple(np.setdiff1d(range(7), open_weekdays).tolist())


def aggregate_calendar(source: Calendar, period: str, week_start: int) -> Calendar:
    """Return the calendar of the longer periods, of length `period`, that `source` covers completely."""
    first, last = source.get_labels([0, source.period_count - 1])
    if period == "week":
        start = first - DAY * ((get_weekdays(first) - week_start) % 7)
    else:
        month = first.astype("datetime64[M]")
        start = (month - MONTH * (month.astype(int) % 3 if period == "quarter" else 0)).astype("datetime64[D]")
    calendar = Calendar(period, start, 0, source_period=source.period, closed_weekdays=source.closed_weekdays)
    calendar = _extend_calendar(calendar, last)
    if source.is_labelled_by_end and source.period == "month":
        calendar = replace(calendar, first_label=calendar.get_start_dates(1) - DAY, is_labelled_by_end=True)
    # A period is incomplete only if one of its working days is just outside the data.
    before, after = source.get_labels(np.arange(-7, 0)), source.get_labels(source.period_count + np.arange(7))
    is_first_partial = (calendar.get_period_indices(before[source.is_open(before)]) == 0).any()
    is_last_partial = (calendar.get_period_indices(after[source.is_open(after)]) == calendar.period_count - 1).any()
    period_count = max(calendar.period_count - int(is_first_partial) - int(is_last_partial), 0)
    return replace(calendar, first_label=calendar.get_labels([int(is_first_partial)])[0], period_count=period_count)


def find_outliers(periods: NDArray) -> BoolArray:
    """Return a mask of the distinct, ascending `periods` that are too far from the rest to be valid."""
    numbers, is_outside = periods.astype(np.int64), np.zeros(len(periods), bool)
    if len(periods) < 2:
        return is_outside
    gaps = np.diff(numbers)
    split_index = int(gaps.argmax()) + 1
    is_outside[split_index:] = True
    if split_index < len(periods) / 2:
        is_outside = ~is_outside
    gap, span, is_rare = gaps.max(), np.ptp(numbers[~is_outside]), is_outside.sum() <= len(periods) / 10
    if periods.dtype.kind == "M":
        return is_outside & (gap > 20 * 365 or (is_rare and gap > max(2 * 365, span)))
    return is_outside & (gap > 1_000_000 or (is_rare and gap > max(1000, 10 * span)))


def count_days_since_month_start(dates: NDArray) -> IntArray:
    return (dates - dates.astype("datetime64[M]")).astype(np.int64)


def _count_days_until_month_end(dates: NDArray) -> IntArray:
    return (dates.astype("datetime64[M]") + MONTH - dates).astype(np.int64) - 1


def _compute_gaps(dates: NDArray, unit: str) -> IntArray:
    return np.diff(dates.astype(f"datetime64[{unit}]")).astype(np.int64)


def _extend_calendar(calendar: Calendar, last_date: np.datetime64) -> Calendar:
    return replace(calendar, period_count=int(calendar.get_period_indices(last_date)) + 1)
