"""Infers the demand's calendar, and validates the periods of other tables against it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from invsim.config.input_settings import Weekday
from invsim.data.calendar import DAY, PERIODS, Calendar, get_weekdays
from invsim.diagnostics import format_count
from invsim.errors import InputError
from invsim.io.context import ReadContext
from invsim.io.parsing import frequency
from invsim.io.parsing.aliases import has_word
from invsim.io.parsing.timestamps import TimestampColumn

WEEKDAY_NAMES = tuple(name.title() for name in get_args(Weekday))
_WEEK_END_DAYS = ("friday", "saturday", "sunday")
_LABEL_WORDS = frozendict(end=("end", "ending", "ended"), start=("start", "starting", "beginning", "commencing"))

type _Columns = Sequence[TimestampColumn]


def infer_demand_calendar(columns: _Columns, values: NDArray, name: str, context: ReadContext) -> Calendar:
    """Return the calendar for `values`, the distinct and ascending periods of `columns`."""
    reject_outliers(columns, values)
    requested: str | None = context.settings.period
    if values.dtype.kind != "M":
        if context.settings.week_label:
            raise InputError(f"{name}: week_label is for weekly dates, and the periods are numbered; omit it.")
        if not (requested := requested or columns[0].period):
            text = "Periods are numbered, and each is taken to be a week. Set period if it is not."
            context.add_assumption("period", text)
        if len(values) > 5 and (step := np.gcd.reduce(np.diff(values))) > 1:
            text = f"{name}: periods go up in steps of {step}. Those between have no sales."
            context.add_flag("sparse_periods", text)
        return Calendar(requested or "week", int(values[0]), int(values[-1] - values[0]) + 1)
    is_monthly = requested in ("month", "quarter") and frequency.has_one_date_per_month(values)
    period = "month" if is_monthly else frequency.infer_period(values)
    if requested and (len(values) == 1 or is_longer_period(period, requested)):
        if len(values) > 3 and frequency.compute_coverage(values) > 0.5:
            raise InputError(f"{name}: one row per {period} cannot be split into {requested}s; omit --period.")
        period = requested if len(values) == 1 or requested == "month" else "day"
    label: str | None = context.settings.week_label
    if label and period != "week":
        raise InputError(f"{name}: week_label is for weekly dates, and the rows are per {period}; omit it.")
    label = label or next((key for key, words in _LABEL_WORDS.items() if has_word(columns[0].header, words)), None)
    calendar = frequency.build_calendar(values, period, label == "end")
    weekday = WEEKDAY_NAMES[get_weekdays(values[0])].lower()
    if period == "week" and not label and weekday in _WEEK_END_DAYS and weekday != context.settings.week_start:
        calendar = replace(calendar, is_label_assumed=True)
    if period == "day":
        calendar = replace(calendar, closed_weekdays=frequency.infer_closed_weekdays(values))
    if not requested:
        _validate_spacing(columns, values, calendar, name)
    return _aggregate_periods(calendar, requested, name, context) if requested and requested != period else calendar


def is_longer_period(period: str, other: str) -> bool:
    return PERIODS.index(period) > PERIODS.index(other)


def build_period_error(name: str, period: str, calendar: Calendar) -> InputError:
    return InputError(f"{name}: the rows are per {period}, but demand is per {calendar.period}; set --period {period}.")


def reject_outliers(columns: _Columns, values: NDArray) -> None:
    """Raise InputError for a period far from the other `values`. A mistyped year would enlarge every array."""
    if (is_outlier := frequency.find_outliers(values)).any():
        first, last = values[~is_outlier][[0, -1]]
        raise _build_error(columns, values[is_outlier], f"expected a period near the others, {first} to {last}")


def validate_week_labels(periods: TimestampColumn, calendar: Calendar) -> None:
    """Raise InputError if weekly `periods` are on another weekday than the labels of `calendar`, which is ambiguous."""
    if not calendar.is_dated or calendar.period != "week":
        return
    labels = calendar.get_labels(calendar.get_period_indices(periods.values))
    # If the weeks were aggregated from days, their last day is known and is a valid label too.
    if (periods.values == labels).all() or (calendar.source_period and (periods.values == labels + 6 * DAY).all()):
        return
    repair = "set --week-start to match" if calendar.source_period else "use the same weekday in both tables"
    weekday = WEEKDAY_NAMES[get_weekdays(labels[0])]
    raise periods.build_error(periods.values != labels, f"the demand's weeks are dated on {weekday}s, so {repair}")


def validate_in_stock_periods(name: str, periods: TimestampColumn, in_stock: NDArray, calendar: Calendar) -> None:
    if not calendar.is_dated:
        return
    if (period := frequency.infer_period(periods.values)) == calendar.period:
        validate_week_labels(periods, calendar)
    # A list of stockout dates may have any spacing by chance. Only a table that also contains 1 has a period.
    elif is_longer_period(period, calendar.period) and (in_stock == 1).any() and len(periods.values) > 2:
        raise build_period_error(name, period, calendar)


def _build_error(columns: _Columns, invalid_values: NDArray, repair: str) -> InputError:
    column = next(column for column in columns if np.isin(column.values, invalid_values).any())
    return column.build_error(np.isin(column.values, invalid_values), repair)


def _validate_spacing(columns: _Columns, dates: NDArray, calendar: Calendar, name: str) -> None:
    """Raise InputError if `calendar` would be mostly zeros only because of the spacing of `dates`."""
    if len(dates) < 6:
        return
    period, step = calendar.period, np.gcd.reduce(np.diff(calendar.get_period_indices(dates)))
    if period == "day":
        month_phases = [("month", frequency.count_days_since_month_start(days)) for days in (dates, dates + DAY)]
        for cycle, phases in (("week", get_weekdays(dates)), *month_phases):
            if (is_irregular := phases != np.bincount(phases).argmax()).mean() <= 0.2:
                repair = f"the other dates are whole {cycle}s apart, so correct it, or set --period to {cycle} or day"
                raise _build_error(columns, dates[is_irregular], repair)
    if step > (7 if period == "day" else 1):
        raise InputError(
            f"{name}: the dates are {step} {period}s apart; number the periods 1, 2, 3 instead, or set --period to "
            f"{period} if nothing was sold in between."
        )
    if period == "day" and frequency.has_one_date_per_month(dates):
        raise InputError(f"{name}: the dates are about a month apart; set --period to month or day.")


def _aggregate_periods(source: Calendar, period: str, name: str, context: ReadContext) -> Calendar:
    calendar = frequency.aggregate_calendar(source, period, WEEKDAY_NAMES.index(context.settings.week_start.title()))
    first, last = source.get_labels([0, source.period_count - 1])
    if not calendar.period_count:
        raise InputError(f"{name}: there is no complete {period} from {first} to {last}; use a shorter --period.")
    start, end = calendar.get_period_indices([first, last])
    if ends := ["the start"] * int(start < 0) + ["the end"] * int(end >= calendar.period_count):
        dropped = f"{format_count(len(ends), f'part {period}')}, at {' and '.join(ends)}"
        context.add_repair("part_periods", f"Left out {dropped}: the data runs from {first} to {last}.")
    if source.period == "week":
        text = f"Each week counts in the {period} of its date, so some {period}s have a week more."
        context.add_flag("weeks_in_months", text)
    return calendar
