"""Converts a table of any layout to rows of item, period and quantity."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from invsim.arrays import BoolArray, FloatArray, IntArray, TextArray
from invsim.data.calendar import Calendar
from invsim.diagnostics import format_count
from invsim.errors import InputError
from invsim.io.context import ReadContext
from invsim.io.parsing.aliases import (
    UNIT,
    exclude_headers,
    find_headers,
    format_headers,
    is_generated_header,
    is_stockout_header,
)
from invsim.io.parsing.identifiers import ItemIdColumn, ItemIndex, normalize_text, read_item_ids
from invsim.io.parsing.numbers import BLANK, build_number_error, read_numbers
from invsim.io.parsing.table import DictionaryColumn, Table, downcast_codes, encode_chunks, match_texts
from invsim.io.parsing.timestamps import TimestampColumn, parse_timestamps
from invsim.io.readers.row_conditions import fill_down
from invsim.io.readers.row_filters import drop_non_data_rows, find_rows_without_id, report_dropped_rows
from invsim.io.readers.row_status import apply_statuses, find_status_columns, reject_mixed_measures
from invsim.io.readers.total_rows import find_summary_columns, find_summary_rows, find_total_items
from invsim.io.readers.units import read_demand_units
from invsim.io.schema.date_parts import join_date_parts, validate_period_numbers
from invsim.io.schema.mapping import ColumnRoles
from invsim.io.schema.orders import ORDER_TABLES
from invsim.io.schema.quantities import ITEM_COLUMN_PREFIX, Layout, TableSchema, infer_table_schema, is_backtest

_TRUE = r"(?i)^(?:1|1[.,]0+|true|t|yes|y|wahr|ja)$"
_FALSE = r"(?i)^(?:0|0[.,]0+|false|f|no|n|falsch|nein)$"


@dataclass(frozen=True)
class LongTable:
    """One entry per row of `table` and column of `schema.values`, in column-major order."""

    table: Table
    schema: TableSchema
    items: ItemIdColumn
    periods: TimestampColumn
    values: FloatArray
    """NaN for a blank."""
    roles: ColumnRoles
    units: TextArray | None = None
    """The unit of measure of each of `items.ids`, if the demand table states them."""

    def build_error(self, is_invalid: BoolArray, repair: str) -> InputError:
        index = int(is_invalid.argmax())
        return build_number_error(self.table, self.schema.values, index, f"{self.values[index]:g}", repair)

    def to_table(self, value_header: str) -> Table:
        """Return the entries as the columns `unique_id`, `ds` and `value_header`."""
        ids, dates = pa.array(self.items.ids), pa.array(self.periods.values)
        columns = [ids.take(self.items.codes), dates.take(self.periods.codes), pa.array(self.values)]
        headers = ["unique_id", "ds", value_header]
        return replace(self.table.repeat_rows(len(self.schema.values), headers, lambda i: [columns[i]]), separator=None)


def read_long_table(
    table: Table,
    table_kind: str,
    context: ReadContext,
    item_index: ItemIndex | None = None,
    calendar: Calendar | None = None,
) -> LongTable:
    """Read `table`. `item_index` and `calendar` are those of the demand, and None for the demand table itself."""
    table.require_rows()
    has_date = context.settings.date_column or "ds" in context.settings.get_columns(table_kind)
    source_headers = table.headers
    roles = ColumnRoles(table if has_date else join_date_parts(table), table_kind, context)
    table, schema = roles.table, infer_table_schema(roles, item_index)
    if schema.layout is Layout.PERIOD_COLUMNS:
        table = _forward_fill_key(table, schema.key, context)
    table = drop_non_data_rows(table, schema.key, schema.date, schema.values or schema.key, item_index, context)
    if table_kind == "in_stock":
        values = read_in_stock(table, schema.values)
    else:
        values = read_numbers(table, schema.values, context) if schema.values else np.ones(table.row_count, np.float32)
    values = -values if roles.get("stock_change") else values
    table, schema, values = _drop_summaries(table, schema, values, item_index, context)
    is_kept, units = ~find_rows_without_id(roles, table, schema.key), None
    if schema.layout is Layout.LONG and table_kind in ("demand", *ORDER_TABLES):
        is_counted, values = apply_statuses(roles, table, values)
        is_kept &= is_counted
    if not is_kept.all():
        table, values = table.filter_rows(is_kept), values.reshape(-1, len(is_kept))[:, is_kept].ravel()
    periods, items = _read_periods(table, schema, calendar, context), _read_items(table, schema, item_index)
    if table_kind == "demand":
        table.require_rows()
        reject_mixed_measures(table, schema.key)
        if schema.layout is Layout.LONG and schema.values:
            units = read_demand_units(roles, table, items, schema.values[0])
    roles.describe(_describe_schema(roles, schema), exclude_headers(schema.headers, source_headers))
    return LongTable(table, schema, items, periods, values, roles, units)


def read_in_stock(table: Table, headers: list[str]) -> FloatArray:
    """Return the columns `headers` concatenated, with 1 for in stock, 0 for out of stock and NaN for a blank."""
    arrays = []
    for column in map(table.get_column, headers):
        true_value = int(not is_stockout_header(column.header))
        values = {
            _TRUE: true_value,
            _FALSE: 1 - true_value,
            "(?i)^in stock$": 1,
            "(?i)^out of stock$": 0,
            BLANK: np.nan,
        }
        matches = [match_texts(column.texts, pattern) for pattern in values]
        if (is_invalid := ~np.any(matches, axis=0)).any():
            raise column.build_error(is_invalid, "expected true, false, 1 or 0")
        arrays.append(np.select(matches, list(values.values())).astype(np.float16)[column.codes])
    return np.concatenate(arrays)


def format_description(table_name: str, roles: str, unused: Sequence[str]) -> str:
    return f"{table_name}: {roles}" + (f"; not used: {format_headers(unused, 5)}." if unused else ".")


def _read_periods(
    table: Table, schema: TableSchema, calendar: Calendar | None, context: ReadContext
) -> TimestampColumn:
    if schema.date is None:
        location = f"{table.name}, header"
        headers = DictionaryColumn(*encode_chunks([pa.array(schema.values)]), "a column's name", lambda _: location)
        periods = parse_timestamps(headers, context, calendar)
        return replace(periods, codes=np.repeat(periods.codes, table.row_count))
    periods = parse_timestamps(table.get_column(schema.date), context, calendar)
    if table.row_count and not periods.is_dated:
        validate_period_numbers(table, schema.key, periods)
    return replace(periods, codes=_tile_codes(periods.codes, len(schema.values)))


def _read_items(table: Table, schema: TableSchema, item_index: ItemIndex | None) -> ItemIdColumn:
    column_count = len(schema.values)
    if schema.layout is Layout.ITEM_COLUMNS:
        codes = np.repeat(downcast_codes(np.arange(column_count), column_count), table.row_count)
        has_prefix = all(re.match(ITEM_COLUMN_PREFIX, header) for header in schema.values)
        names = [re.sub(ITEM_COLUMN_PREFIX, "", header) if has_prefix else header for header in schema.values]
        return ItemIdColumn(codes, list(map(normalize_text, names)))
    items = read_item_ids(table, schema.key)
    ids = [item_index.get_single_id(table)] if item_index and not schema.key else items.ids
    return replace(items, codes=_tile_codes(items.codes, column_count), ids=ids)


def _tile_codes(codes: IntArray, count: int) -> IntArray:
    """Like `np.tile`, but without a copy if `count` is 1 or less."""
    return np.broadcast_to(codes, (max(count, 1), len(codes))).ravel()


def _forward_fill_key(table: Table, key: Sequence[str], context: ReadContext) -> Table:
    """Fill the outer `key` columns of a pivot table, which prints a store only in the row of its first product."""
    filled = table
    for column in map(table.get_column, key[:-1]):
        has_value = ~table.find_blank_rows(column.header)
        is_missing = ~has_value & ~table.find_blank_rows(key[-1])
        if is_missing.any() and has_value[0] and np.diff(column.codes[has_value]).all():
            filled = fill_down(filled, column.header, is_missing)
    if filled is table or not filled.is_unique_key(key):
        return table
    count = format_count(int((table.find_blank_rows(*key) & ~filled.find_blank_rows(*key)).sum()), "row")
    context.add_repair("filled_groups", f"{table.name}: {count} with no {key[0]} took that of the row above.")
    return filled


def _drop_summaries(
    table: Table, schema: TableSchema, values: FloatArray, item_index: ItemIndex | None, context: ReadContext
) -> tuple[Table, TableSchema, FloatArray]:
    by_column = values.reshape(-1, table.row_count)
    if schema.layout is Layout.ITEM_COLUMNS:
        is_summary, headers = find_summary_columns(schema.values, by_column), np.array(schema.values)
        if item_index:
            is_summary &= ~item_index.contains(schema.values)
        if is_summary.any():
            text = f"{table.name}: left out the totals in {format_headers(list(headers[is_summary]))}."
            context.add_repair("total_rows", text)
            return table, replace(schema, values=headers[~is_summary].tolist()), by_column[~is_summary].ravel()
    elif schema.date is None or not item_index:
        if schema.date is None:
            is_summary = find_summary_rows(table, schema.key, by_column.T)
        else:
            is_summary = find_total_items(table, schema.key, schema.date, values, context)
        if is_summary.any():
            report_dropped_rows(table, is_summary, context)
            return table.filter_rows(~is_summary), schema, by_column[:, ~is_summary].ravel()
    return table, schema, values


def _describe_schema(roles: ColumnRoles, schema: TableSchema) -> str:
    items = f"items from {' and '.join(map(repr, schema.key))}".replace("'", '"') if schema.key else "one item"
    periods, first_value = f'periods from "{schema.date}"', next(iter(schema.values), "")
    availability = "stockouts" if is_stockout_header(first_value) else "availability"
    measure = f'{availability if roles.table_kind == "in_stock" else "units"} from "{first_value}"'
    text = {
        Layout.LONG: f"{items}, {periods}, {measure if schema.values else 'one unit a row'}",
        Layout.PERIOD_COLUMNS: f'{items}, a column a period from "{first_value}" to "{"".join(schema.values[-1:])}"',
        Layout.ITEM_COLUMNS: f"a column an item, {periods}",
    }[schema.layout]
    used = {*schema.values, *find_status_columns(roles), *find_headers(schema.headers, UNIT)}
    if roles.table_kind == "demand":
        used |= {*schema.headers} if is_backtest(schema.headers) else {*schema.attributes.values()}
    unused = [h for h in roles.unassigned + roles.get("label") if h not in used and not is_generated_header(h)]
    return format_description(roles.table.name, text, unused)
