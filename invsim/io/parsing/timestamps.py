"""A column of periods: dates in one format, or integers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from invsim.arrays import BoolArray, IntArray
from invsim.data.calendar import Calendar
from invsim.errors import InputError
from invsim.io.context import ReadContext
from invsim.io.parsing.aliases import has_word
from invsim.io.parsing.dates import DATE_FORMATS, DATE_ORDERS, TIME_OF_DAY, parse_date
from invsim.io.parsing.frequency import compute_coverage, find_outliers, infer_period
from invsim.io.parsing.table import (
    DictionaryColumn,
    RowLocator,
    build_value_error,
    cast_to_dates,
    downcast_codes,
    is_numeric,
    is_text,
    match_texts,
)

PERIOD_NUMBER = r"(?i)^(?:(?:d|w|m|p|t|wk|day|week|month|period)[ _]?)?(-?\d{1,15})(?:\.0+)?$"
"""Matches 12, `d_12` or `Week 12`."""
WEEK_LABEL_QUESTION = (
    "Is each date of the weekly demand the start or the end of its week? That decides the week of the dates in the "
    'other tables. pandas\' resample("W") gives the end.'
)
_UNMARKED_WEEK_FORMATS = ("Y w", "w Y")
_SERIAL_EPOCH = np.datetime64("1899-12-30")
_MIN_SERIAL, _MAX_SERIAL = 25_569, 73_051  # The years 1970 and 2100 as spreadsheet serial dates.


@dataclass(frozen=True)
class TimestampColumn:
    """The period of each row, as a code that indexes `values`."""

    codes: IntArray
    values: NDArray
    """Distinct and ascending: datetime64[D], or int64."""
    header: str
    locate_row: RowLocator
    period: str | None = None
    """The length of numbered periods, if their labels state it, as "month 3" does."""

    @property
    def is_dated(self) -> bool:
        return self.values.dtype.kind == "M"

    def build_error(self, is_invalid: BoolArray, repair: str) -> InputError:
        """Return the error for the first row whose value is in `is_invalid`, a mask over `values`."""
        row = int(is_invalid[self.codes].argmax())
        return build_value_error(self.locate_row(row), self.header, str(self.values[self.codes[row]]), repair)


def parse_timestamps(column: DictionaryColumn, context: ReadContext, calendar: Calendar | None) -> TimestampColumn:
    """Parse `column`. If the demand's `calendar` is given, both must use dates or both period numbers."""
    if column.is_blank.any():
        raise column.build_error(column.is_blank, "enter a date, or remove the row")
    if pa.types.is_timestamp(column.values.type) or pa.types.is_date(column.values.type):
        values = cast_to_dates(column.values)
    elif (numbers := parse_period_numbers(column)) is not None:
        values = _convert_numbers(column, numbers, None if calendar is None else calendar.is_dated, context)
    else:
        values = _parse_dates(column, context)
    if calendar and len(values) and calendar.is_dated != (values.dtype.kind == "M"):
        expected = "a date" if calendar.is_dated else "an integer"
        raise column.build_error(np.ones(len(values), bool), f"expected {expected}, as in the demand table")
    values, new_codes = np.unique(values, return_inverse=True)
    is_sorted = np.array_equal(new_codes, np.arange(len(new_codes)))
    codes = column.codes if is_sorted else downcast_codes(new_codes, len(values))[column.codes]
    period = "month" if column.match_values(r"(?i)^month ?\d").all() else None
    timestamps = TimestampColumn(codes, values, column.header, column.locate_row, period)
    if calendar:
        ask_week_label(timestamps, calendar, context)
    return timestamps


def ask_week_label(column: TimestampColumn, calendar: Calendar, context: ReadContext) -> None:
    """Ask for `week_label` if it is open, and decides the week of a date in `column`."""
    if (
        calendar.is_label_assumed
        and (calendar.get_labels(calendar.get_period_indices(column.values)) != column.values).any()
    ):
        context.add_question(WEEK_LABEL_QUESTION, {"week_label": "end"})


def parse_period_numbers(column: DictionaryColumn) -> NDArray | None:
    """Return `column.values` as numbers, or None unless all are period numbers or spreadsheet serial dates."""
    if is_numeric(column.values):
        return column.values.to_numpy(zero_copy_only=False)
    if is_text(column.values) and (column.match_values(PERIOD_NUMBER) | column.match_values(r"^\d{5}\.\d+$")).all():
        return pc.replace_substring_regex(column.texts, PERIOD_NUMBER, r"\1").cast(pa.float64()).to_numpy()
    return None


def _convert_numbers(
    column: DictionaryColumn, numbers: NDArray, is_dated: bool | None, context: ReadContext
) -> NDArray:
    """Return `numbers` as integers, or as dates if they look like 20240131, 202401 or the serial date 45322."""
    if is_dated is not False and len(numbers):
        minimum, maximum, suffixes = numbers.min(), numbers.max(), numbers[np.isfinite(numbers)] % 100
        if minimum >= _MIN_SERIAL and maximum < _MAX_SERIAL:
            dates = _SERIAL_EPOCH + np.floor(numbers).astype(np.int64)
            has_date_header = has_word(column.header, ("date", "datum", "timestamp", "created"))
            if is_dated or has_date_header or (numbers % 1).any() or infer_period(np.unique(dates)) != "day":
                return dates
        # No year has a week 54, so a sequence that continues through 202454 consists of period numbers.
        is_year_and_period = minimum >= 190_001 and maximum < 210_000 and suffixes.min() > 0 and suffixes.max() <= 53
        # 202401 to 202412 may be months or weeks, so they stay numbers if `period` is "week" or "day".
        if is_year_and_period and context.settings.period in ("day", "week"):
            is_year_and_period = suffixes.max() > 12 or maximum - minimum > 11
        if is_year_and_period or np.mean((numbers >= 19e6) & (numbers < 21e6)) > 0.5:
            return _parse_dates(column, context)
    # Larger numbers are Unix times, which would make every second a period.
    if (is_invalid := ~(np.abs(numbers) < 1e9) | (numbers != np.floor(numbers))).any():
        raise column.build_error(is_invalid, "expected a date such as 2024-03-31, or a period number")
    return numbers.astype(np.int64)


def _parse_dates(column: DictionaryColumn, context: ReadContext) -> NDArray:
    # Removing the time of day reduces a million timestamps to a few hundred distinct dates.
    encoded = pc.dictionary_encode(pc.replace_substring_regex(column.texts, TIME_OF_DAY, ""))
    texts, codes, date_order = encoded.dictionary.to_pylist(), encoded.indices.to_numpy(), context.settings.date_order
    parsed = {
        date_format: np.array([parse_date(text, date_format) for text in texts], "datetime64[D]")
        for date_format in DATE_FORMATS
        if not date_order or DATE_ORDERS.get(date_format, date_order) == date_order
        if any(parse_date(text, date_format) for text in texts[:20])
    }
    candidates = {date_format: dates for date_format, dates in parsed.items() if _is_plausible(date_format, dates)}
    incomplete = [dates for dates in parsed.values() if np.isnat(dates).any()]
    if candidates:
        selected = candidates[date_format := _select_format(column, candidates, codes, context)]
        for text, date in zip(texts, selected.tolist(), strict=True) if "w" in date_format else ():
            if "53" in text.replace(str(date.year), "") and date.isocalendar().week == 1:
                context.add_flag("non_iso_week", f'"{text}" is no ISO week, so it is added to week 1 of the next year.')
        # One typo, such as 01.13.2023, must not turn 36 months into days of January.
        incomplete = [dates for dates in incomplete if np.isnat(dates).mean() <= 0.1 and _is_regular(dates)]
        if not incomplete or _is_regular(selected):
            return selected[codes]
    if incomplete:
        is_invalid = min(map(np.isnat, incomplete), key=np.sum)
        raise column.build_error(is_invalid[codes], f'expected a date in the format of "{texts[is_invalid.argmin()]}"')
    is_number = match_texts(column.texts, PERIOD_NUMBER)
    hint = f" (--date-order is {date_order})" if date_order else ""
    raise column.build_error(~is_number | is_number.all(), f"expected a date such as 2024-03-31{hint}, or an integer")


def _select_format(column: DictionaryColumn, parsed: dict[str, NDArray], codes: IntArray, context: ReadContext) -> str:
    """Return one of the formats in `parsed`, all of which match every date in `column`."""
    # Dates with dots are day first, unless they or an earlier such column show the opposite.
    is_dotted = bool(column.match_values(r"^\d\d?\. ?\d\d?\.").all())
    if is_dotted and context.date_order != "mdy." and any(DATE_ORDERS.get(name) == "dmy" for name in parsed):
        parsed = {
            name: dates
            for name, dates in parsed.items()
            if DATE_ORDERS.get(name) != "mdy" or (len(dates) > 12 and _filter_likely_formats(parsed) == [name])
        }
    has_week_header = has_word(column.header, ("week", "wk", "kw"))
    first, *others = [name for name in parsed if "w" in name and has_week_header] or _filter_likely_formats(parsed)
    differs = np.any([parsed[first] != parsed[other] for other in others], axis=0)
    if not others and first in DATE_ORDERS:
        context.date_order = context.date_order or DATE_ORDERS[first] + "." * is_dotted
    if not differs.any():
        return first
    for date_format in (first, *others):
        if (order := DATE_ORDERS.get(date_format)) and (context.date_order or "").startswith(order):
            context.add_assumption(
                "date_order",
                f'{column.locate_row(0).rpartition(",")[0]}: the dates in "{column.header}" could be read either way, '
                f"and are read as {order}, like the other dates. --date-order changes that.",
            )
            return date_format
    raise column.build_error(differs[codes], "day or month may be first, so set --date-order to dmy, mdy or ymd")


def _is_plausible(date_format: str, dates: NDArray) -> bool:
    if np.isnat(dates).any():
        return False
    # A mistyped 2023-13 among months must not turn them all into weeks.
    if date_format in _UNMARKED_WEEK_FORMATS:
        return _is_regular(dates)
    # "21-Jan" is a day without a year, unless consecutive months continue into "22-Jan".
    if date_format == "y b" and not (
        _is_regular(dates) and infer_period(np.unique(dates)) == "month" and np.ptp(dates.astype("M8[Y]"))
    ):
        return False
    # "Jan 01" to "Jan 31" are days without a year, not January of 31 years.
    return date_format not in ("b y", "y b") or np.ptp(dates).astype(int) < 27 * 365


def _filter_likely_formats(parsed: dict[str, NDArray]) -> list[str]:
    """Return the formats in `parsed` that the spacing of their dates supports."""
    formats = [name for name in parsed if name not in _UNMARKED_WEEK_FORMATS] or list(parsed)
    # A two-digit year comes first only if that gives the shortest date range.
    others = [name for name in formats if name != "y m d"]
    if others and others != formats and np.ptp(parsed["y m d"]) >= min(np.ptp(parsed[name]) for name in others):
        formats = others
    return [name for name in formats if _is_regular(parsed[name])] or formats


def _is_regular(dates: NDArray) -> bool:
    """Return whether `dates` has at least 3 distinct values, which cover at least half of their calendar."""
    distinct = np.unique(dates[~np.isnat(dates)])
    return len(distinct) > 2 and compute_coverage(distinct[~find_outliers(distinct)]) >= 0.5
