"""The table `deliveries`: when past orders were placed and received, and how much of each arrived."""

import contextlib
from dataclasses import replace

import numpy as np
import pandas as pd

from invsim.arrays import BoolArray
from invsim.config.types import DAYS_PER_UNIT
from invsim.data.calendar import Calendar
from invsim.diagnostics import format_count
from invsim.errors import InputError
from invsim.io.context import ReadContext
from invsim.io.parsing.identifiers import ItemIndex, read_item_ids
from invsim.io.parsing.numbers import read_numbers
from invsim.io.parsing.table import Table
from invsim.io.parsing.timestamps import parse_timestamps
from invsim.io.readers.long_table import format_description
from invsim.io.readers.row_conditions import open_filtered_tables
from invsim.io.readers.row_filters import drop_non_data_rows, find_rows_without_id
from invsim.io.schema.columns import select_join_key
from invsim.io.schema.mapping import ColumnRoles
from invsim.io.schema.orders import select_delivery_columns

_MAX_EXCESS_DAYS = 300
"""Beyond twice the median lead time plus this many days, a wrong date is more likely than a late delivery."""
_MIN_LINES = 3


def read_deliveries(item_index: ItemIndex, calendar: Calendar, context: ReadContext) -> pd.DataFrame | None:
    """Return the lines of all `deliveries` tables, as `Dataset.deliveries` describes them."""
    tables = open_filtered_tables("deliveries", context)
    return pd.concat([_read_lines(table, item_index, calendar, context) for table in tables]) if tables else None


def _read_lines(table: Table, item_index: ItemIndex, calendar: Calendar, context: ReadContext) -> pd.DataFrame:
    roles = ColumnRoles(table, "deliveries", context)
    (placed_header, received_header), quantities = select_delivery_columns(roles)
    key = select_join_key(roles, roles.unassigned, item_index)
    table = drop_non_data_rows(table, key, placed_header, [received_header], item_index, context)
    table = table.filter_rows(~find_rows_without_id(roles, table, key))
    if (is_open := table.find_blank_rows(received_header)).any():
        text = f"{table.name}: left out {format_count(int(is_open.sum()), 'order')} not yet received."
        context.add_repair("open_deliveries", text)
        table = table.filter_rows(~is_open)
        table.require_rows()

    def read_dates(header: str) -> np.ndarray:
        column = parse_timestamps(table.get_column(header), context, replace(calendar, is_label_assumed=False))
        return column.values[column.codes]

    with contextlib.suppress(InputError):
        read_dates(received_header)  # Either column may be the one that determines `context.date_order`.
    placed, received, ids = read_dates(placed_header), read_dates(received_header), read_item_ids(table, key)
    items = item_index.join_ids(table, ids.ids if key else [item_index.get_single_id(table)], context)[ids.codes]
    if (durations := (received - placed).astype(float)).min() < 0:
        location = table.locate_row(int(durations.argmin()))
        raise InputError(f"{location}: {received_header} is before {placed_header}; correct the dates.")
    lines = pd.DataFrame({"item": items, "placed": placed.astype(np.int64), "lead_time": durations})
    is_valid = items >= 0
    if calendar.is_dated:
        is_valid &= ~_find_outliers(table, lines, context)
        lines["lead_time"] = np.ceil(durations / DAYS_PER_UNIT[calendar.period] - 0.05) + 0.0

    units = read_numbers(table, quantities, context).astype(float).reshape(2, -1) if quantities else (np.nan, np.nan)
    dates = f'placed from "{placed_header}", received from "{received_header}"'
    roles.describe(format_description(table.name, dates, roles.unassigned))
    return lines.assign(period=calendar.get_period_indices(received), ordered=units[0], received=units[1])[is_valid]


def _find_outliers(table: Table, lines: pd.DataFrame, context: ReadContext) -> BoolArray:
    """Mask the `lines` with a mistyped year, or a placeholder such as 9999-12-31. Their `lead_time` is in days."""
    days, by_item = lines["lead_time"], lines.groupby("item")["lead_time"]
    median = by_item.transform("median").where(by_item.transform("size") >= _MIN_LINES, days.median())
    if (is_outlier := ((days > 2 * median + _MAX_EXCESS_DAYS) | (days > 10 * 365)).to_numpy()).any():
        row = int(is_outlier.argmax())
        text = f"Left out {format_count(int(is_outlier.sum()), 'delivery line')} whose dates cannot be right, such as"
        context.add_flag("stray_deliveries", f"{text} {table.locate_row(row)}, which took {days[row]:,.0f} days.")
    return is_outlier
