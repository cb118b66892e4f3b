"""Reads every table that the settings name.

Demand and forecasts can exceed one machine's memory, so their readers have three steps: scan each partition, merge the
scans, and fill each partition. A `PartitionScheduler` decides where those steps run. All other tables are read whole.
"""

from dataclasses import dataclass, field, replace
from typing import Protocol

from invsim.config.input_settings import InputSettings
from invsim.data.dataset import Dataset
from invsim.data.demand import Backtest, DemandPartition
from invsim.data.storage import LocalStore, PartitionStore
from invsim.diagnostics import Diagnostic, format_count
from invsim.errors import InputError
from invsim.io.context import MAX_VALUES, ReadContext, WeekLabelError
from invsim.io.readers import demand as demand_reader
from invsim.io.readers.deliveries import read_deliveries
from invsim.io.readers.demand import DemandMetadata, DemandRows
from invsim.io.readers.demand_matrix import fill_demand_partition
from invsim.io.readers.forecasts import (
    group_forecast_tables,
    merge_forecast_scans,
    scan_forecast_partition,
)
from invsim.io.readers.items import read_item_metadata
from invsim.io.readers.long_table import read_long_table
from invsim.io.readers.orders import read_orders
from invsim.io.readers.row_conditions import open_filtered_tables
from invsim.io.readers.statistics import (
    IngestionStatistics,
    detect_incomplete_period,
    format_summary,
    report_statistics,
)


class PartitionScheduler(Protocol):
    """Runs the partition-wise steps, and holds the rows and partitions between them. Call the methods in order."""

    def scan_demand(self, context: ReadContext) -> DemandMetadata: ...

    def fill_demand(self, demand: DemandMetadata, in_stock_rows: list[DemandRows]) -> IngestionStatistics:
        """Build the partitions, and free the rows: they are as large as the arrays, and forecasts need the memory."""
        ...

    def add_forecasts(self, demand: DemandMetadata, context: ReadContext) -> tuple[PartitionStore, dict[str, Backtest]]:
        """Return the complete partitions, and each model's backtest without items."""
        ...


def read_dataset(settings: InputSettings, threads: int | None = None) -> Dataset:
    """Read all tables into this process. The dataset's store computes on `threads` threads."""
    try:
        return assemble_dataset(settings, _LocalScheduler(threads))
    except WeekLabelError as error:
        dataset = assemble_dataset(settings.model_copy(update={"week_label": error.label}), _LocalScheduler(threads))
        return replace(
            dataset, diagnostics=(*dataset.diagnostics, Diagnostic("repair", str(error), topic="week_label"))
        )


def assemble_dataset(settings: InputSettings, scheduler: PartitionScheduler) -> Dataset:
    """Read all tables. One error lists all open questions, which any later error may only be a consequence of."""
    for table_kind in sorted({*settings.columns, *settings.filters}):
        if getattr(settings, table_kind) is None:
            raise InputError(f"columns or filters has an entry for {table_kind}, which is not given; omit the entry.")
    context = ReadContext(settings)
    try:
        dataset = _read_tables(scheduler, context)
    except InputError:
        context.raise_questions()
        raise
    context.raise_questions()
    return dataset


def _read_tables(scheduler: PartitionScheduler, context: ReadContext) -> Dataset:
    scanned = scheduler.scan_demand(context)
    items = read_item_metadata(scanned, context)
    demand = replace(scanned, item_index=items.item_index, attributes=items.attributes)
    deliveries = read_deliveries(demand.item_index, demand.calendar, context)
    in_stock_rows = demand_reader.read_in_stock_tables(demand, context)
    statistics = scheduler.fill_demand(demand, in_stock_rows)
    if detect_incomplete_period(statistics, demand.calendar, context):
        calendar = replace(demand.calendar, period_count=demand.calendar.period_count - 1)
        scanned, demand = replace(scanned, calendar=calendar), replace(demand, calendar=calendar)
        scheduler.scan_demand(ReadContext(context.settings))  # Filling has freed the rows.
        statistics = scheduler.fill_demand(demand, in_stock_rows)
    report_statistics(statistics, scanned, context)  # Items that only the items table has are not missing rows.
    store, backtests = scheduler.add_forecasts(demand, context)
    open_orders, recorded_orders = (read_orders(kind, demand, context) for kind in ("open_orders", "recorded_orders"))
    diagnostics = (
        Diagnostic("read", format_summary(statistics, demand), topic="demand"),
        Diagnostic("read", " ".join(context.descriptions), topic="columns"),
        *context.collect_diagnostics(),
    )
    ids, calendar, parameters = demand.item_index.ids, demand.calendar, items.parameters
    return Dataset(
        ids,
        calendar,
        store,
        parameters,
        items.attributes,
        backtests,
        open_orders,
        recorded_orders,
        diagnostics,
        deliveries,
        columns=context.columns,
    )


@dataclass
class _LocalScheduler:
    """Scans one partition per set of columns, and fills one partition with all items."""

    thread_count: int | None
    rows: list[DemandRows] = field(default_factory=list)
    partition: DemandPartition = field(init=False)

    def scan_demand(self, context: ReadContext) -> DemandMetadata:
        tables, scans = open_filtered_tables("demand", context), []
        for table in tables:
            scan, rows = demand_reader.scan_demand_partition(read_long_table(table, "demand", context), context)
            scans.append(scan)
            self.rows.append(rows)
        return demand_reader.merge_demand_scans(tables[0], scans, [rows.items for rows in self.rows], context)

    def fill_demand(self, demand: DemandMetadata, in_stock_rows: list[DemandRows]) -> IngestionStatistics:
        item_count, calendar = len(demand.item_index.ids), demand.calendar
        if calendar.period_count * item_count > MAX_VALUES:
            size = f"{format_count(item_count, 'item')} x {format_count(calendar.period_count, calendar.period)}"
            raise InputError(
                f"{demand.name}: {size} exceeds the limit of {MAX_VALUES:,} item-periods; use a longer --period, "
                "fewer items or years, or Parquet files and a cluster (--scheduler)."
            )
        self.partition, statistics = fill_demand_partition(demand, self.rows + in_stock_rows)
        self.rows.clear()
        return statistics

    def add_forecasts(self, demand: DemandMetadata, context: ReadContext) -> tuple[PartitionStore, dict[str, Backtest]]:
        # A backtest that is given as demand also provides its models. Its actuals are used even if those are invalid.
        settings, partition = context.settings, self.partition
        is_implicit = settings.forecasts is None and demand.is_backtest
        try:
            groups = group_forecast_tables(
                [settings.demand] if is_implicit else settings.forecasts or [], demand, context
            )
            partition, scan = scan_forecast_partition(demand, partition, groups, context)
            merge_forecast_scans([scan], context)
        except InputError as error:
            if not is_implicit:
                raise
            context.add_flag("unread_forecasts", f"The forecasts beside the demand are not used. {error}")
        backtests = {name: backtest.without_items for name, backtest in partition.backtests.items()}
        return LocalStore(partition, self.thread_count), backtests
