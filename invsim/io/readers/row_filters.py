"""Rows without data: blank rows, totals, footers and repeated headers."""

import re
from collections.abc import Sequence

import numpy as np

from invsim.arrays import BoolArray
from invsim.config.row_conditions import format_membership
from invsim.diagnostics import format_count
from invsim.io.context import COUNT_PLACEHOLDER, ReadContext
from invsim.io.parsing.aliases import GRAND_TOTAL, LOCATION, POSSIBLE_TOTAL, TOTAL, exclude_headers, find_headers
from invsim.io.parsing.identifiers import ItemIndex, read_item_ids
from invsim.io.parsing.numbers import read_numbers
from invsim.io.parsing.table import DictionaryColumn, Table
from invsim.io.readers.total_rows import build_compact_pivot_error
from invsim.io.schema.mapping import ColumnRoles

_PUNCTUATION_ONLY = r"^[^\pL\pN]+$"  # A separator line, such as -----.


def drop_non_data_rows(
    table: Table,
    key: Sequence[str],
    date: str | None,
    values: Sequence[str],
    item_index: ItemIndex | None,
    context: ReadContext,
) -> Table:
    """Return the data rows of `table`, of which it must have one. A row that lacks only its id or date is kept."""
    if any(_has_non_data_marker(table.get_column(header)) for header in [*key, *filter(None, [date])]):
        is_key_blank = _find_all_blank_rows(table, key) if key else np.full(table.row_count, not date)
        is_date_blank = table.find_blank_rows(date) if date else is_key_blank
        is_value_blank = _find_all_blank_rows(table, values)
        is_dropped = (is_key_blank | is_date_blank) & is_value_blank
        if date:
            is_dropped |= is_date_blank & (is_key_blank | table.match_rows(key, POSSIBLE_TOTAL))
            is_dropped |= table.match_rows([date], f"{POSSIBLE_TOTAL}|^{re.escape(date)}$")
            has_no_number = is_value_blank | table.match_rows(values[:1], _PUNCTUATION_ONLY)
            is_dropped |= has_no_number & table.match_rows([date], _PUNCTUATION_ONLY)
        elif key:
            is_dropped |= table.match_rows(key[:1], f"^{re.escape(key[0])}$")
            is_dropped |= is_value_blank & table.match_rows(key[:1], _PUNCTUATION_ONLY)
        is_total = table.match_rows(key, TOTAL) & ~is_dropped
        if (item_index or not date) and is_total.any() and not (is_total | is_dropped).all():
            if item_index:
                ids = read_item_ids(table.filter_rows(is_total & ~table.find_blank_rows(*key)), key).ids
                is_dropped |= is_total & ~item_index.contains(ids).any()
            elif not _is_item_named_total(table, key, values, is_total, ~is_total & ~is_dropped, context):
                is_dropped |= is_total
        if not date:
            # After the last row of numbers, the texts that follow a blank row or a total are footnotes.
            is_after_numbers = np.logical_and.accumulate((is_value_blank | is_dropped)[::-1])[::-1]
            is_dropped |= np.logical_or.accumulate(is_after_numbers & is_dropped)
        report_dropped_rows(table, is_dropped & ~(is_key_blank & is_date_blank & is_value_blank), context)
        table = table.filter_rows(~is_dropped)
    table.require_rows()
    return table


def find_rows_without_id(roles: ColumnRoles, table: Table, key: Sequence[str]) -> BoolArray:
    """Return a mask of the rows that name no item, such as tips and postage, and count them."""
    item = exclude_headers(key, find_headers(key, LOCATION))[-1:] or key
    is_blank, kind = table.find_blank_rows(*item), roles.table_kind
    roles.context.add_row_count(
        "rows_without_id", f"Left out {COUNT_PLACEHOLDER} of {kind} with no item id.", int(is_blank.sum())
    )
    # A report that prints each item only once has no id in most rows.
    if is_blank.any() and is_blank.mean() >= 0.5 and kind != "items" and not roles.profile.name:
        question = f"{table.locate_row(int(is_blank.argmax()))}: {item[0]} is empty in most rows. Are they left out?"
        roles.context.add_question(question, {"filters": {kind: [format_membership(item[0], "not in", [""])]}})
    is_inferred = kind == "demand" and "ds" in roles.assigned and "unique_id" not in roles.given
    if is_inferred and (is_partial := table.find_blank_rows(*key) & ~is_blank).any():
        location = table.locate_row(int(is_partial.argmax()))
        question = f"{location}: {' or '.join(exclude_headers(key, item))} is empty. Are locations summed?"
        roles.context.add_question(f"{question} If not, set a --filter.", {"id_column": item[0]})
    return is_blank


def report_dropped_rows(table: Table, is_dropped: BoolArray, context: ReadContext) -> None:
    if is_dropped.any():
        count, location = format_count(int(is_dropped.sum()), "row"), table.locate_row(int(is_dropped.argmax()))
        context.add_repair("total_rows", f"Left out {count} of totals or remarks, first at {location}.")


def _is_item_named_total(
    table: Table,
    key: Sequence[str],
    values: Sequence[str],
    is_total: BoolArray,
    is_other: BoolArray,
    context: ReadContext,
) -> bool:
    """Return whether the rows in `is_total` are too small to be the sum of those in `is_other`."""
    total, other_total = (
        np.nansum(read_numbers(table.filter_rows(mask), values, context), dtype=float) for mask in (is_total, is_other)
    )
    has_grand_total = table.match_rows(key, GRAND_TOTAL).any()
    has_subtotals = ((table.match_rows(key, POSSIBLE_TOTAL) | table.find_blank_rows(*key)) & is_other).any()
    if has_grand_total and total and not has_subtotals and np.isclose(other_total, [2 * total, 3 * total]).any():
        raise build_compact_pivot_error(table)
    # While subtotals are still among the other rows, a true total is half of their sum.
    return bool(0 < total < (0.45 if has_subtotals else 0.9) * other_total and not has_grand_total)


def _has_non_data_marker(column: DictionaryColumn) -> bool:
    pattern = f"{POSSIBLE_TOTAL}|^{re.escape(column.header)}$|{_PUNCTUATION_ONLY}"
    return bool((column.is_blank | column.match_values(pattern)).any())


def _find_all_blank_rows(table: Table, headers: Sequence[str]) -> BoolArray:
    is_blank = np.ones(table.row_count, bool)
    for header in headers:
        if is_blank.any():
            is_blank &= table.find_blank_rows(header)
    return is_blank
