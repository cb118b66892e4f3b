"""Opens a table with its parent fields filled in, and applies the setting `filters`."""

import operator
import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from invsim.arrays import BoolArray
from invsim.config.row_conditions import RowCondition, parse_condition
from invsim.config.types import parse_period_label
from invsim.errors import InputError
from invsim.io.context import COUNT_PLACEHOLDER, ReadContext
from invsim.io.parsing.aliases import TOTAL, find_header, find_headers
from invsim.io.parsing.identifiers import normalize_text
from invsim.io.parsing.numbers import read_numbers
from invsim.io.parsing.sources import open_combined_tables
from invsim.io.parsing.table import Table
from invsim.io.parsing.timestamps import parse_timestamps
from invsim.io.schema.mapping import resolve_columns, resolve_header
from invsim.io.schema.profiles import find_profile

_COMPARISONS = frozendict({"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge})


def open_filtered_tables(table_kind: str, context: ReadContext) -> list[Table]:
    """Open the setting `table_kind`. Of tables with different columns, one with a named column suffices."""
    if not (tables := open_combined_tables(table_kind, context.settings)):
        return []
    headers = list(dict.fromkeys(header for table in tables for header in table.headers))
    resolve_columns(replace(tables[0], headers=headers), table_kind, context.settings)
    filtered = [apply_filters(table, table_kind, context, headers) for table in tables]
    remaining = [
        table for table, source in zip(filtered, tables, strict=True) if table.row_count or not source.row_count
    ]
    if not remaining and not table_kind.endswith("orders"):
        raise InputError(f"{tables[0].name}: no row meets the filters {context.settings.filters[table_kind]}.")
    return remaining or filtered


def apply_filters(table: Table, table_kind: str, context: ReadContext, other_headers: Collection[str] = ()) -> Table:
    """Return the rows of `table` that meet all conditions for `table_kind`, except those on `other_headers` alone."""
    table = _fill_parent_fields(table, table_kind, context)
    for text in context.settings.filters.get(table_kind, ()):
        condition = parse_condition(text)
        if find_header(table.headers, [condition.column]) or not find_header(other_headers, [condition.column]):
            is_kept = _match_condition(table, condition, context)
            summary = f'Of {COUNT_PLACEHOLDER} of {table_kind}, the filter "{text}" left out {COUNT_PLACEHOLDER}.'
            context.add_row_count("filtered_rows", summary, table.row_count, int((~is_kept).sum()))
            table = table.filter_rows(is_kept)
    return table


def fill_down(table: Table, header: str, is_filled: BoolArray) -> Table:
    """Return `table` with the rows in `is_filled` given the value of `header` from the nearest other row above."""
    column, rows = table.get_column(header), np.maximum.accumulate(np.arange(table.row_count) * ~is_filled)
    index, chunks = table.headers.index(header), [column.values.take(column.codes[rows])]
    return replace(table, read_column=lambda other: chunks if other == index else table.read_column(other))


def _fill_parent_fields(table: Table, table_kind: str, context: ReadContext) -> Table:
    """Copy the fields that an export prints only on a document's first line to its other lines."""
    profile = find_profile(table.headers, table_kind)
    key = find_header(table.headers, profile.parent_key)
    fields = find_headers(table.headers, profile.parent_fields) if key else []
    if not key or not (fields := [header for header in fields if table.get_column(header).is_blank.any()]):
        return table
    is_child = table.find_blank_rows(key) | np.append(False, np.diff(table.get_column(key).codes) == 0)
    if (has_no_key := table.find_blank_rows(key)).any():  # Totals and empty rows belong to no document.
        is_empty = np.all([table.find_blank_rows(header) for header in table.headers], axis=0)
        is_child &= ~is_empty & ~(has_no_key & table.match_rows(table.headers, TOTAL))
    fields = [h for h in fields if is_child.any() and table.find_blank_rows(h)[is_child].mean() > 0.9]
    filled = table
    for header in fields:
        filled = fill_down(filled, header, is_child & table.find_blank_rows(header))
    text = f"{COUNT_PLACEHOLDER} of {table_kind} took blank fields from the first line of the same {key}."
    context.add_row_count("parent_fields", text, int(is_child.sum()) * bool(fields))
    return filled


def _match_condition(table: Table, condition: RowCondition, context: ReadContext) -> BoolArray:
    header = resolve_header(table, condition.column, "--filter column")
    if condition.operator not in _COMPARISONS:
        column, values = table.get_column(header), set(map(_normalize_value, condition.values))
        is_listed = np.array([_normalize_value(text) in values for text in column.texts.to_pylist()], bool)
        return (is_listed == (condition.operator == "in"))[column.codes]
    compare, (bound,) = _COMPARISONS[condition.operator], condition.values
    if re.fullmatch(r"-?[0-9.]+", bound):
        return compare(read_numbers(table, [header], context).astype(float), float(bound))
    is_kept = ~table.find_blank_rows(header)
    if is_kept.any():
        dates = parse_timestamps(table.filter_rows(is_kept).get_column(header), context, None)
        if not dates.is_dated:
            raise InputError(f'{table.name}: "{header}" has no dates to compare with {bound}; correct the filter.')
        is_kept[is_kept.copy()] = compare(dates.values, np.datetime64(str(parse_period_label(bound))))[dates.codes]
    return is_kept


def _normalize_value(text: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(normalize_text(text).casefold().split()))
