"""Rows and columns that sum or average others. Names select the candidates, and values confirm them."""

import re
from collections.abc import Sequence

import numpy as np

from invsim.arrays import BoolArray, FloatArray, compute_ratio
from invsim.errors import InputError
from invsim.io.context import ReadContext
from invsim.io.parsing.aliases import AVERAGE, GRAND_TOTAL, POSSIBLE_TOTAL, TOTAL
from invsim.io.parsing.table import Table
from invsim.io.schema.columns import is_canonical_key

_TRAILING_CANDIDATES = 3
"""The number of final series that may be a summary under any name."""


def find_summary_rows(table: Table, key: Sequence[str], series: FloatArray) -> BoolArray:
    """Return a mask of the summary rows of a table with a column per period. `series` is row x period."""
    is_total = table.match_rows(key, POSSIBLE_TOTAL) | table.find_blank_rows(*key)
    is_average, sums = table.match_rows(key, AVERAGE), np.nansum(series, axis=1, dtype=float)
    is_summary = _find_summaries(series, sums, is_total, is_average)
    if is_canonical_key(key):
        return is_summary & (is_total | is_average)
    group_end = int(np.isclose(np.cumsum(sums), 2 * sums[0], rtol=1e-9).argmax()) + 1
    if not is_summary[0] and _is_nontrivial_sum(series[0], series[1:group_end]):
        raise build_compact_pivot_error(table)
    return is_summary


def build_compact_pivot_error(table: Table) -> InputError:
    return InputError(
        f"{table.name}: some rows are sums of the rows below, so groups and items share a column; use one column for "
        "each, as in the tabular form of a pivot table, or leave out the group rows with --filter."
    )


def find_summary_columns(headers: Sequence[str], series: FloatArray) -> BoolArray:
    """Return a mask of the summary columns of a table with a column per item. `series` is column x period."""
    is_total, is_possible_total, is_average = (
        np.array([bool(re.search(pattern, header)) for header in headers])
        for pattern in (TOTAL, POSSIBLE_TOTAL, AVERAGE)
    )
    sums = np.nansum(series, axis=1, dtype=float)
    is_summary = _find_summaries(series, sums, is_possible_total, is_average)
    is_summary |= is_total & ((sums >= 0.9 * sums[~is_total & ~is_summary].sum()) | (sums == 0))
    return is_summary & ~is_summary.all()


def find_total_items(
    table: Table, key: Sequence[str], date: str, values: FloatArray, context: ReadContext
) -> BoolArray:
    """Return a mask of the rows of a long table with an id such as "Total" that sums the rest in every period."""
    is_candidate = table.match_rows(key, POSSIBLE_TOTAL)
    if not is_candidate.any() or is_candidate.all():
        return np.zeros(table.row_count, bool)
    periods, values, is_total = table.get_column(date), np.nan_to_num(values), table.match_rows(key, TOTAL)

    def sum_by_period(mask: BoolArray) -> FloatArray:
        return np.bincount(periods.codes[mask], values[mask], len(periods.values)).astype(float)

    for mask in (is_candidate, is_total, table.match_rows(key, "(?i)^all$")):
        # Each level of subtotals, and a grand total, counts the other rows once.
        level_counts = range(1, min(table.filter_rows(mask).count_distinct(key), 3) + 1)
        totals, other_totals = sum_by_period(mask), sum_by_period(~mask)
        # A table that was prepared for a program loses an id only on strong evidence.
        if is_canonical_key(key) and len(np.unique(totals)) < 6:
            continue
        is_sum = any(_is_close(totals, count * other_totals) for count in level_counts)
        if is_sum and (is_total.any() or table.filter_rows(~mask).count_distinct(key) > 1):
            return mask
    if is_canonical_key(key):
        return np.zeros(table.row_count, bool)
    is_grand_total = table.match_rows(key, GRAND_TOTAL)
    is_total &= ~is_grand_total
    if is_total.any() and (sum_by_period(is_total) >= sum_by_period(~is_total & ~is_grand_total)).all():
        text = "is named like a total, but is read as an item: it is not the sum."
        context.add_flag("item_called_total", f"{table.locate_row(int(is_total.argmax()))} {text}")
    return is_grand_total


def _find_summaries(series: FloatArray, sums: FloatArray, is_total: BoolArray, is_average: BoolArray) -> BoolArray:
    """Mask the `series` that summarise their section or all earlier series, and a first that summarises the rest."""
    is_summary, is_candidate, indices = np.zeros(len(series), bool), is_total | is_average, np.arange(len(series))
    is_candidate[-_TRAILING_CANDIDATES:] = True
    section_start = 0

    def is_summary_of(index: int, mask: BoolArray) -> bool:
        if not sums[index] or not mask.any() or not (is_average[index] or _is_close(sums[index], sums[mask].sum())):
            return False
        values, members = np.nan_to_num(series[index]), series[mask]
        totals = np.nansum(members, axis=0)
        if is_average[index]:
            means = compute_ratio(totals, (~np.isnan(members)).sum(axis=0))  # A spreadsheet's mean ignores blanks.
            return bool((np.abs(values - np.nan_to_num(means)) <= 0.5).all())
        return (is_total[index] and _is_close(values, totals)) or _is_nontrivial_sum(values, members)

    for index in np.flatnonzero(is_candidate).tolist():
        is_earlier = ~is_summary & (indices < index)
        if is_summary_of(index, is_earlier & (indices >= section_start)) or is_summary_of(index, is_earlier):
            is_summary[index], section_start = True, index + 1
    is_summary[0] = is_summary_of(0, ~is_summary & (indices > 0))
    return is_summary


def _is_nontrivial_sum(total: FloatArray, members: FloatArray) -> bool:
    """Return whether `total` is the sum of `members`, with too much variation for chance or a synthetic example."""
    total, members = np.nan_to_num(total), np.nan_to_num(members)
    if not np.allclose(total, members.sum(axis=0, dtype=float), rtol=1e-6) or len(np.unique(total)) < 6:
        return False
    return bool(np.ptp(members[:, total != 0] / total[total != 0], axis=1).max() > 0.01)


def _is_close(actual: FloatArray, expected: FloatArray | np.floating) -> bool:
    """Return whether the arrays differ by at most 0.5% in total, which allows for a report's rounding."""
    return bool(np.abs(actual - expected).sum() <= 0.005 * np.abs(actual).sum())
