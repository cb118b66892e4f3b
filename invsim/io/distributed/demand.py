"""Schedules the demand scan, and checks that each file is interpreted as it would be in the whole table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa
from dask.sizeof import sizeof
from distributed import Client

from invsim.config.input_settings import InputSettings
from invsim.data.dask_client import count_cores, fetch_result, submit_task
from invsim.io.context import AggregatedDiagnostic, AmbiguousPartitionError, ReadContext
from invsim.io.distributed.shuffle import ScannedFile, ScannedFiles, treat_errors_as_ambiguous
from invsim.io.parsing.aliases import LOCATION, POSSIBLE_TOTAL, YEAR_WORDS, filter_by_word, find_headers
from invsim.io.parsing.arrow import read_frame
from invsim.io.parsing.sources import combine_tables, group_by_columns
from invsim.io.parsing.table import DictionaryColumn, Table, encode_chunks, is_numeric
from invsim.io.parsing.timestamps import parse_timestamps
from invsim.io.readers.demand import DemandMetadata, DemandRows, DemandScan, merge_demand_scans, scan_demand_partition
from invsim.io.readers.long_table import LongTable, read_long_table
from invsim.io.readers.row_conditions import apply_filters
from invsim.io.readers.row_status import reject_mixed_measures
from invsim.io.schema.columns import find_item_columns, is_canonical_key
from invsim.io.schema.mapping import ColumnRoles, resolve_columns
from invsim.io.schema.quantities import Layout, is_backtest

_MAX_BATCH_ROWS = 20_000_000
_STATUS_TOPICS = ("excluded_rows", "reversed_rows")


@dataclass(frozen=True)
class _FileMetadata:
    scan: DemandScan
    """Its `periods` have one row per entry of `raw_periods`."""
    raw_periods: pa.Array
    """The distinct values of the date column, before parsing."""
    description: str
    aggregates: dict[tuple[str, ...], AggregatedDiagnostic]
    columns: dict[str, dict[str, list[str]]]


def scan_demand_files(
    client: Client, tables: Sequence[Table], worker_settings: InputSettings, context: ReadContext
) -> tuple[DemandMetadata, ScannedFiles]:
    """Scan `tables` on the workers. The driver receives their ids and periods, but no rows."""
    first, table = tables[0], combine_tables(tables)
    if len(groups := group_by_columns(tables)) > 1:
        raise AmbiguousPartitionError(f"{groups[1][0].name}: expected the same columns as in {first.name}.")
    if is_backtest(first.headers):
        raise AmbiguousPartitionError(f"{table.name} is a backtest; pass it as forecasts, and the sales as demand.")
    given_key = resolve_columns(first, "demand", worker_settings).get("unique_id")
    columns = {"demand": worker_settings.get_columns("demand") | {"unique_id": given_key or _infer_key(first, context)}}
    scan_file = partial(_scan_file, settings=worker_settings.model_copy(update={"id_column": None, "columns": columns}))
    batches = _batch_tables(tables, count_cores(client))
    if context.settings.filters.get("demand"):
        batches = _drop_empty_batches(client, batches, worker_settings, context)
    files = ScannedFiles(client, scan_file, batches)
    scans = [metadata.scan for metadata in files.metadata]
    if any(scan.schema != scans[0].schema for scan in scans):
        raise AmbiguousPartitionError(f"{table.name}: column roles differ; set --date-column and --quantity-column.")
    items = files.merge_ids(table.name)
    if items.components:
        reject_mixed_measures(read_frame(pa.table(items.components), table.name), scans[0].schema.key)
    for header in [] if given_key else find_headers(items.components, LOCATION):
        if len(set(items.components[header])) == 1:
            raise AmbiguousPartitionError(f'{table.name}: "{header}" is the same in every row; set --id-column.')
    _validate_periods(files.metadata, context)
    context.descriptions.append(table.name + files.metadata[0].description)
    context.columns |= files.metadata[0].columns
    for metadata in files.metadata:
        context.merge_diagnostics(ReadContext(worker_settings, aggregates=metadata.aggregates))
    reasons = [text.partition(" whose ")[2] for topic, text in context.aggregates if topic in _STATUS_TOPICS]
    if len(set(reasons)) < len(reasons):
        raise AmbiguousPartitionError(
            f"{table.name}: a status is negative in some files only; decide it with --filter."
        )
    return merge_demand_scans(table, scans, [items], context), files


def _infer_key(table: Table, context: ReadContext) -> list[str]:
    """Return the key from the headers alone, since one file may contain a single store."""
    roles = ColumnRoles(table, "demand", context)
    items = find_item_columns(roles, roles.unassigned)
    if not is_canonical_key(items) and (len(items) != 1 or find_headers(items, ["id"])):
        raise AmbiguousPartitionError(f"{table.name}: the headers do not determine the id columns; set --id-column.")
    return (
        items[:1]
        if is_canonical_key(items)
        else sorted(items + find_headers(roles.unassigned, LOCATION)[:1], key=table.headers.index)
    )


def _drop_empty_batches(
    client: Client, batches: list[Table], settings: InputSettings, context: ReadContext
) -> list[Table]:
    """Return the `batches` in which a row meets the filters, and count the rows of the others in `context`."""

    def filter_batch(table: Table) -> ReadContext | None:
        with treat_errors_as_ambiguous():
            return None if apply_filters(table, "demand", counts := ReadContext(settings)).row_count else counts

    results = list(map(fetch_result, [submit_task(client, partial(filter_batch, table)) for table in batches]))
    if all(results):
        raise AmbiguousPartitionError(f"{batches[0].name}: no row meets the filters.")
    for counts in filter(None, results):
        context.merge_diagnostics(counts)
    return [table for table, counts in zip(batches, results, strict=True) if not counts]


def _batch_tables(tables: Sequence[Table], core_count: int) -> list[Table]:
    """Combine small files, in the column order of the first. Repartitioning needs a task per batch and partition."""
    starts = np.cumsum([0, *(table.row_count for table in tables)])
    batch_rows = np.clip(starts[-1] // (2 * core_count), 1, _MAX_BATCH_ROWS)
    batches = groupby(zip(starts // batch_rows, tables, strict=False), itemgetter(0))
    return [combine_tables([table for _, table in batch]).reorder_columns(tables[0].headers) for _, batch in batches]


def _scan_file(table: Table, settings: InputSettings) -> ScannedFile:
    context, name = ReadContext(settings), table.name
    demand = read_long_table(apply_filters(table, "demand", context), "demand", context)
    _validate_file(table, demand, context)
    scan, rows = scan_demand_partition(demand, context)
    raw = demand.table.get_column(demand.periods.header).values
    raw = pa.array(demand.periods.values) if pa.types.is_temporal(raw.type) else raw
    column = DictionaryColumn(np.arange(len(raw)), raw, demand.periods.header, lambda _: name)
    scan = replace(scan, periods=parse_timestamps(column, context, None))
    metadata = _FileMetadata(scan, raw, context.descriptions[0].removeprefix(name), context.aggregates, context.columns)
    return ScannedFile(rows.sort_by_id(), rows.items.drop_rows(), metadata)


def _validate_file(table: Table, demand: LongTable, context: ReadContext) -> None:
    context.raise_questions()
    schema, chunks = demand.schema, (c for header in demand.schema.values for c in demand.table.read_chunks(header))
    if schema.layout is not Layout.LONG or not all(map(is_numeric, chunks)):
        raise AmbiguousPartitionError(f"{table.name}: expected a row per item and period, with a numeric column type.")
    if (is_total := table.match_rows(schema.key, POSSIBLE_TOTAL)).any():
        location = table.locate_row(int(is_total.argmax()))
        raise AmbiguousPartitionError(f"{location} may be a total of other rows; remove it, or rename the item.")
    if not demand.periods.is_dated and filter_by_word(table.headers, (*YEAR_WORDS, "week", "month")):
        raise AmbiguousPartitionError(f'{table.name}: "{schema.date}" may restart each year; use dates.')
    if context.diagnostics:
        raise AmbiguousPartitionError(context.diagnostics[0].text)


def _validate_periods(files: Sequence[_FileMetadata], context: ReadContext) -> None:
    """Parse the raw periods of all `files` together, and require the values that each file parsed alone."""
    header, ends = files[0].scan.periods.header, np.cumsum([len(file.raw_periods) for file in files])

    def locate_row(row: int) -> str:
        return files[int(np.searchsorted(ends, row, side="right"))].scan.name

    with treat_errors_as_ambiguous():
        column = DictionaryColumn(*encode_chunks(file.raw_periods for file in files), header, locate_row)
        expected = parse_timestamps(column, context, None)
    for file, codes in zip(files, np.split(expected.codes, ends[:-1]), strict=True):
        actual = file.scan.periods
        if actual.is_dated != expected.is_dated or (actual.values[actual.codes] != expected.values[codes]).any():
            raise AmbiguousPartitionError(f'{file.scan.name}: "{header}" parses differently alone; use a date type.')


@sizeof.register(DemandRows)
def _get_size(rows: DemandRows) -> int:
    return sizeof([rows.items.ids, rows.items.codes, rows.period_codes, rows.sales, rows.in_stock])
