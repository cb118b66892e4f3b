"""Dates that a table splits over several columns, such as Year and Month."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from invsim.errors import InputError
from invsim.io.parsing.aliases import DATE, YEAR_WORDS, exclude_headers, filter_by_word, find_headers, normalize_header
from invsim.io.parsing.dates import is_date, parse_date
from invsim.io.parsing.table import Table
from invsim.io.parsing.timestamps import TimestampColumn

# The parts that can follow a year, most precise first, and the marker that precedes their numbers.
_MARKERS = frozendict({("month", "day"): "", ("week",): "W", ("month",): "", ("quarter",): "Q"})
# Fiscal years are excluded, because their first month or week is not the calendar's.
_PART_NAMES = frozendict(
    year=("year", "yr", "calendar year", "jahr"),
    quarter=("quarter", "qtr", "quartal"),
    month=("month", "month no", "month number", "monat"),
    week=("week", "week no", "week number", "wk", "woche", "kw"),
    day=("day", "tag"),
)


def join_date_parts(table: Table) -> Table:
    """Return `table` with one date column instead of date parts, if it has those and no complete date."""
    year = find_headers(table.headers, _PART_NAMES["year"])[:1]
    if find_headers(table.headers, DATE):
        return table
    if not year:
        return _number_months(table)
    if any(is_date(text) for header in table.headers for text in table.sample_texts(header)[:1]):
        return table
    months = {header: date for header in table.headers if (date := parse_date(f"{header} 2000", "b Y"))}
    # Months from April to March belong to a fiscal year, which spans two calendar years.
    if len(months) > 2 and list(months.values()) == sorted(months.values()):
        return _unpivot_months(table, year[0], list(months))
    for parts, marker in _MARKERS.items():
        headers = [header for part in parts for header in find_headers(table.headers, _PART_NAMES[part])[:1]]
        if len(headers) == len(parts):
            return _join_columns(table, year + headers, marker)
    return table


def _number_months(table: Table) -> Table:
    """Rename consecutive month names without a year, such as "Dec" and "Jan", to "month 12" and "month 13"."""
    months = {
        index: date.month for index, header in enumerate(table.headers) if (date := parse_date(f"{header} 2000", "b Y"))
    }
    steps = set(np.diff([*months.values()]) % 12)
    if len(months) < 3 or steps not in ({1}, {11}):
        return table
    indices = sorted(months, reverse=steps == {11})
    numbers = {index: f"month {number}" for number, index in enumerate(indices, months[indices[0]])}
    return replace(table, headers=[numbers.get(index, header) for index, header in enumerate(table.headers)])


def _unpivot_months(table: Table, year: str, months: list[str]) -> Table:
    """Convert one row per item and year, with a column per month, to one row per item and month."""
    leading, years = exclude_headers(table.headers[: table.headers.index(months[0])], [year]), table.get_column(year)

    def read_column(index: int) -> Iterator[pa.Array]:
        for month in months:
            if index == len(leading):
                yield pc.replace_substring_regex(years.texts, r"^(\d+)$", rf"{month} \1").take(years.codes)
            else:
                yield from table.read_chunks(leading[index] if index < len(leading) else month)

    return table.repeat_rows(len(months), [*leading, f"{year} and month", "quantity"], read_column)


def _join_columns(table: Table, parts: list[str], marker: str) -> Table:
    texts = [
        pc.replace_substring_regex(column.texts, r"^(\d\d?)$", rf"{marker}\1").take(column.codes)
        for column in map(table.get_column, parts)
    ]
    dates = pc.binary_join_element_wise(*texts, pa.scalar(" ", pa.large_string()))
    indices = [index for index, header in enumerate(table.headers) if header not in parts]
    return replace(
        table,
        headers=[*exclude_headers(table.headers, parts), " and ".join(parts)],
        read_column=lambda index: table.read_column(indices[index]) if index < len(indices) else [dates],
    )


def validate_period_numbers(table: Table, key: Sequence[str], periods: TimestampColumn) -> None:
    """Raise InputError if numbered `periods` restart each year, because years would be summed or misordered."""
    years = exclude_headers(filter_by_word(table.headers, YEAR_WORDS), (*key, periods.header))
    if any(_has_restart_with_year(table, key, periods, year) for year in years) or _has_wraparound(periods):
        raise InputError(
            f'{table.name}: "{periods.header}" restarts each year; include the year in the column, as in 2024-03 or '
            "2024-W13, or number the periods consecutively across years."
        )


def _has_restart_with_year(table: Table, key: Sequence[str], periods: TimestampColumn, year: str) -> bool:
    sample = table.sample_texts(year)
    if not sample or not all(re.fullmatch(r"(?i)(fy ?)?(19|20)?\d\d([/-]\d+)?", text) for text in sample):
        return False
    # A year that is constant per item, such as a launch year, is unrelated to the periods.
    if table.count_distinct([*key, year]) <= table.count_distinct(key):
        return False
    years = table.get_column(year)
    order = np.lexsort((periods.codes, pc.rank(years.texts).to_numpy()[years.codes]))
    return bool((np.diff(periods.codes[order].astype(int)) < 0).any())


def _has_wraparound(periods: TimestampColumn) -> bool:
    """Return whether the rows follow a sequence such as weeks 23 to 52 and then 1 to 20."""
    last_numbers = {"week": (52, 53), "month": (12,)}.get(normalize_header(periods.header), ())
    if periods.values[0] != 1 or periods.values[-1] not in last_numbers:
        return False
    steps = np.diff(periods.values[pc.unique(periods.codes).to_numpy()])
    return bool(periods.codes[0] and (steps != 1).sum() == 1 and len(periods.values) < periods.values[-1])
