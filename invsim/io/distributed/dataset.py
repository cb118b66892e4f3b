"""Reads a dataset whose partitions stay on Dask workers."""

from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from operator import add, itemgetter
from typing import Any

from distributed import Client

from invsim.config.input_settings import TABLE_SETTINGS
from invsim.config.scenario import Scenario
from invsim.data.dask_client import connect_client, send_value, submit_task
from invsim.data.dask_storage import DaskStore, compute_shard_edges
from invsim.data.dataset import Dataset
from invsim.data.demand import Backtest
from invsim.data.storage import LocalStore
from invsim.diagnostics import logger
from invsim.errors import InputError
from invsim.io.context import MAX_VALUES, AmbiguousPartitionError, ReadContext
from invsim.io.distributed.demand import scan_demand_files
from invsim.io.distributed.forecasts import add_backtests
from invsim.io.distributed.shuffle import fetch_parts, reject_copied_files
from invsim.io.parsing.sources import group_by_columns, is_parquet, open_tables
from invsim.io.parsing.table import Table
from invsim.io.readers.dataset import assemble_dataset, read_dataset
from invsim.io.readers.demand import DemandMetadata, DemandRows
from invsim.io.readers.demand_matrix import fill_demand_partition
from invsim.io.readers.forecasts import split_sources
from invsim.io.readers.statistics import IngestionStatistics


def read_dataset_on_cluster(scenario: Scenario) -> Dataset:
    """Let the workers read Parquet files. Other or ambiguous input is read in this process and sent to them."""
    client = connect_client(scenario.scheduler)
    try:
        return assemble_dataset(scenario, _DaskScheduler(client, scenario))
    except AmbiguousPartitionError as error:
        reason = str(error)
    if is_parquet(scenario.demand):
        row_count = sum(table.row_count for table in open_tables(scenario.demand, "demand", scenario))
        if row_count > MAX_VALUES:
            raise InputError(
                f"The workers cannot read the tables, and {row_count:,} rows exceed the local limit. {reason}"
            )
        logger.warning("The workers cannot read the tables, so they are read here. %s", reason)
    dataset = read_dataset(scenario)
    assert isinstance(dataset.store, LocalStore)
    return replace(dataset, store=DaskStore.from_partition(client, dataset.store.partition))


class _DaskScheduler:
    """A `PartitionScheduler` that scans batches of files, and fills one partition per range of items."""

    def __init__(self, client: Client, scenario: Scenario) -> None:
        self.client, self.demand_tables = client, _open_parquet(scenario.demand, "demand", scenario)
        reject_copied_files(client, self.demand_tables, scenario.repeated_rows)
        self.forecast_groups = [
            (name, group)
            for name, source in split_sources(scenario.forecasts or [])
            for group in group_by_columns(_open_parquet(source, "forecasts", scenario))
        ]
        self.worker_settings = scenario.model_copy(update=dict.fromkeys([*TABLE_SETTINGS, "scheduler"]))

    def scan_demand(self, context: ReadContext) -> DemandMetadata:
        demand, self.files = scan_demand_files(self.client, self.demand_tables, self.worker_settings, context)
        return demand

    def fill_demand(self, demand: DemandMetadata, in_stock_rows: list[DemandRows]) -> IngestionStatistics:
        client, item_count = self.client, len(demand.item_index.ids)
        forecast_size = sum(
            table.row_count * len(table.headers) for _, group in self.forecast_groups for table in group
        )
        self.edges = compute_shard_edges(client, item_count, item_count * demand.calendar.period_count + forecast_size)
        in_stock_rows, results = [rows.sort_by_id() for rows in in_stock_rows], []
        for start, stop in pairwise(self.edges.tolist()):
            ids = demand.item_index.ids[start:stop]
            parts = self.files.select_rows(ids)
            parts += [send_value(client, rows.select_id_range(ids[0], ids[-1])) for rows in in_stock_rows]
            fill_partition = partial(fill_demand_partition, demand.select_items(start, stop), first_item=start)
            results.append(submit_task(client, fill_partition, parts))
        del self.files
        self.partitions = [submit_task(client, itemgetter(0), result, name="get_partition") for result in results]
        return reduce(add, fetch_parts(client, itemgetter(1), results))

    def add_forecasts(self, demand: DemandMetadata, context: ReadContext) -> tuple[DaskStore, dict[str, Backtest]]:
        client, groups, settings = self.client, self.forecast_groups, self.worker_settings
        if not groups:
            return DaskStore(client, self.partitions, self.edges), {}
        partitions, backtests = add_backtests(client, groups, demand, self.partitions, self.edges, settings, context)
        return DaskStore(client, partitions, self.edges), backtests


def _open_parquet(source: Any, table_kind: str, scenario: Scenario) -> list[Table]:
    """Open the files of `source`, which reads only their metadata."""
    if not is_parquet(source):
        raise AmbiguousPartitionError(f"{table_kind} is not in Parquet files.")
    return open_tables(source, table_kind, scenario)
