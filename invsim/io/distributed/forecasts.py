"""Moves the rows of forecast files to the partitions of their items, and schedules the forecast steps there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import itemgetter

import numpy as np
import pyarrow as pa
from dask.sizeof import sizeof
from distributed import Client, Future

from invsim.arrays import IntArray
from invsim.config.input_settings import InputSettings
from invsim.data.dask_client import submit_task
from invsim.data.demand import Backtest, DemandPartition
from invsim.io.context import AmbiguousPartitionError, ReadContext
from invsim.io.distributed.shuffle import ScannedFile, ScannedFiles, fetch_parts, treat_errors_as_ambiguous
from invsim.io.parsing.aliases import CUTOFF, find_headers, format_headers
from invsim.io.parsing.arrow import format_row_location
from invsim.io.parsing.identifiers import ItemIdColumn, ItemIndex, read_item_ids
from invsim.io.parsing.numbers import is_mostly_numeric
from invsim.io.parsing.sources import combine_tables
from invsim.io.parsing.table import Table, concatenate_tables, is_text
from invsim.io.readers import forecasts as reader
from invsim.io.readers.demand import DemandMetadata
from invsim.io.readers.row_conditions import apply_filters
from invsim.io.schema.columns import find_demand_key, is_mostly_dates
from invsim.io.schema.mapping import resolve_columns

_UNAMBIGUOUS_TEXT = r"^(\d{4}-\d\d-\d\d|-?\d+)$"

type _ScanResult = tuple[DemandPartition, reader.ForecastScan, ReadContext]


@dataclass(frozen=True)
class _ForecastRows:
    """Unparsed rows of one file, sorted by id."""

    name: str
    partition_headers: tuple[str, ...]
    items: ItemIdColumn
    columns: pa.Table
    source_rows: IntArray

    def select_id_range(self, first_id: str, last_id: str) -> _ForecastRows:
        items, rows = self.items.select_id_range(first_id, last_id)
        columns = self.columns.take(np.arange(rows.start, rows.stop))  # A slice would pickle its whole buffer.
        return replace(self, items=items, columns=columns, source_rows=self.source_rows[rows])

    def to_table(self, item_index: ItemIndex) -> Table:
        table = Table(
            self.name,
            self.columns.column_names,
            len(self.source_rows),
            lambda index: self.columns[index].chunks,
            lambda row: format_row_location(self.name, self.source_rows[row]),
            partition_headers=self.partition_headers,
        )
        return table.filter_rows(item_index.contains(self.items.ids)[self.items.codes])


def add_backtests(
    client: Client,
    table_groups: Sequence[reader.TableGroup],
    demand: DemandMetadata,
    partitions: Sequence[Future],
    edges: IntArray,
    worker_settings: InputSettings,
    context: ReadContext,
) -> tuple[list[Future], dict[str, Backtest]]:
    """Return `partitions`, which `edges` bound, with every model in `table_groups`, and those without items."""
    names, groups, results = [], [], []
    reader.validate_columns([table for _, group in table_groups for table in group], context)
    for source_name, group in table_groups:
        # A partition that lacks one group would count the models of the source differently.
        if source_name is not None and sum(name == source_name for name, _ in table_groups) > 1:
            raise AmbiguousPartitionError(f'forecasts: the files of "{source_name}" have different columns.')
        table = combine_tables(group)
        given = resolve_columns(table, "forecasts", worker_settings, is_strict=False)
        if not (given.get("cutoff") or find_headers(table.headers, CUTOFF)):
            raise AmbiguousPartitionError(f"{table.name}: there is no cutoff column.")
        if not (key := given.get("unique_id") or find_demand_key(table.headers, demand.item_index)):
            raise AmbiguousPartitionError(f"{table.name}: expected the id columns {format_headers(demand.schema.key)}.")
        names.append((source_name, table.name))
        groups.append(files := ScannedFiles(client, partial(_sort_file, key=key), group))
        ids = files.merge_ids(table.name).ids
        with treat_errors_as_ambiguous():
            demand.item_index.join_ids(table, ids, context)
    for partition, (start, stop) in zip(partitions, pairwise(edges.tolist()), strict=True):
        scan_partition = partial(_scan_partition, demand.select_items(start, stop), names, worker_settings)
        rows = [files.select_rows(demand.item_index.ids[start:stop]) for files in groups]
        results.append(submit_task(client, scan_partition, partition, *rows))
    scans, worker_contexts = zip(*fetch_parts(client, itemgetter(1, 2), results), strict=True)
    for worker_context in worker_contexts:
        context.merge_diagnostics(worker_context)
    templates = reader.combine_models(reader.merge_forecast_scans(scans, context), context)
    if renamed := [diagnostic.text for diagnostic in context.diagnostics if diagnostic.topic == "renamed_models"]:
        raise AmbiguousPartitionError(f"{renamed[0]} Give each model a unique name.")
    return [submit_task(client, partial(_fill_partition, templates), result) for result in results], templates


def _sort_file(table: Table, key: Sequence[str]) -> ScannedFile:
    columns = []
    for header in table.headers:
        chunks = [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in table.read_chunks(header)]
        # The meaning of text such as 01/02/2024 or 1.200 depends on the other values of the whole column.
        is_text_value = is_text(chunks[0]) and header not in key
        is_parsed = is_text_value and (is_mostly_dates(table, header) or is_mostly_numeric(table, header))
        if is_parsed and not table.get_column(header).match_values(_UNAMBIGUOUS_TEXT).all():
            raise AmbiguousPartitionError(f'{table.name}: "{header}" is text; use a date or numeric column type.')
        columns.append(pa.chunked_array(chunks))
    items, order = read_item_ids(table, key).sort_by_id()
    rows = _ForecastRows(
        table.name, table.partition_headers, items, pa.table(columns, table.headers).take(order), order
    )
    return ScannedFile(rows, items.drop_rows())


def _scan_partition(
    demand: DemandMetadata,
    names: list[tuple[str | None, str]],
    settings: InputSettings,
    partition: DemandPartition,
    *groups: list[_ForecastRows],
) -> _ScanResult:
    context, table_groups = ReadContext(settings), []
    for (source_name, name), group in zip(names, groups, strict=True):
        with treat_errors_as_ambiguous():
            tables = [apply_filters(rows.to_table(demand.item_index), "forecasts", context) for rows in group]
        has_rows = any(table.row_count for table in tables)
        table_groups.append((source_name, [concatenate_tables(name, tables)] if has_rows else []))
    with treat_errors_as_ambiguous():
        return *reader.scan_forecast_partition(demand, partition, table_groups, context), context


def _fill_partition(templates: dict[str, Backtest], result: _ScanResult) -> DemandPartition:
    return reader.fill_forecast_partition(templates, result[0])


@sizeof.register(_ForecastRows)
def _get_size(rows: _ForecastRows) -> int:
    return rows.columns.nbytes + rows.source_rows.nbytes
