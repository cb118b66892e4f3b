"""Rows that several files of one table share, such as those of a copy or of overlapping exports."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from invsim.arrays import BoolArray, IntArray
from invsim.diagnostics import format_count
from invsim.errors import InputError
from invsim.io.parsing.table import Table, concatenate_tables, encode_chunks, match_texts

_FORMAT_SUFFIX = r"(?i)\.(csv|tsv|txt|xls.?|ods|parquet|pq)\b.*"
_MIN_ROWS = 5
"""Two stores' files share some rows by chance, but not nearly all of those for their common items and dates."""


def resolve_repeated_rows(tables: Sequence[Table], action: str | None) -> list[Table]:
    """Return `tables` without the rows of an earlier one if `action` is "drop". If it is None, reject such rows."""
    if action == "sum" or len(tables) < 2:
        return list(tables)
    resolved = (_resolve_group(group, action) if len(group) > 1 else group for group in group_by_partition(tables))
    return [table for group in resolved for table in group]


def group_by_partition(tables: Sequence[Table]) -> list[list[Table]]:
    """Group the `tables` that can share rows: those with the same columns and partition values."""
    groups = defaultdict(list)
    for table in tables:
        groups[table.partition_values, *sorted(table.headers)].append(table)
    return list(groups.values())


def _resolve_group(tables: list[Table], action: str | None) -> Iterator[Table]:
    origins, is_comparable, has_zero = _trace_rows(tables)
    # A workbook and its CSV export may format dates differently, so their rows need not be equal as text.
    signatures = [(re.sub(_FORMAT_SUFFIX, "", table.name), table.row_count) for table in tables]
    for index, (table, stop) in enumerate(zip(tables, np.cumsum([t.row_count for t in tables]), strict=True)):
        rows, original = slice(stop - table.row_count, stop), signatures.index(signatures[index])
        if tables[original].name != table.name:
            origins[rows], is_comparable[rows] = original, True
        if action == "drop" and (origins[rows] == index).any():
            yield table.filter_rows(origins[rows] == index)
        elif action is None:
            for is_counted, min_share in ((is_comparable[rows], 1), (is_comparable[rows] & ~has_zero[rows], 0.9)):
                counts = np.bincount(origins[rows][is_counted], minlength=index + 1)
                if counts[:index].max(initial=0) >= max(min_share * counts.sum(), min(_MIN_ROWS, table.row_count), 1):
                    original = int(counts[:index].argmax())
                    raise InputError(
                        f"{table.name} repeats {format_count(int((origins[rows] == original).sum()), 'row')} of "
                        f"{tables[original].name}; pass only one of them, or set --repeated-rows to drop or sum."
                    )
            yield table


def _trace_rows(tables: list[Table]) -> tuple[IntArray, BoolArray, BoolArray]:
    """Return per row the first table that has it, whether earlier tables have each of its values, and if one is 0."""
    combined = concatenate_tables("", tables)
    files = np.repeat(np.arange(len(tables), dtype=np.int32), [table.row_count for table in tables])

    def find_first_files(codes: IntArray) -> IntArray:
        first_files = np.full(int(codes.max(initial=0)) + 1, len(tables), np.int32)
        np.minimum.at(first_files, codes, files)
        return first_files[codes]

    is_comparable, keys, has_zero = files > 0, np.zeros(len(files), np.int64), np.zeros(len(files), bool)
    for header in (header for header in combined.headers if combined.headers.count(header) == 1):
        column = combined.get_column(header)
        if not (is_comparable := is_comparable & (find_first_files(column.codes) < files)).any():
            return files, is_comparable, has_zero
        keys = keys * 1_000_000_007 + column.codes
        has_zero |= match_texts(column.texts, r"^(0[.,]?0*)?$")[column.codes] & (len(column.values) > 1)
    return find_first_files(encode_chunks([pa.array(keys)])[0]), is_comparable, has_zero
