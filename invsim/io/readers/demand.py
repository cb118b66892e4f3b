"""The demand table: the steps that scan a partition and merge the scans. `demand_matrix` fills a partition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from invsim.arrays import FloatArray, IntArray, TextArray
from invsim.data.calendar import Calendar
from invsim.diagnostics import format_count
from invsim.errors import InputError
from invsim.io.context import AmbiguousPartitionError, ReadContext
from invsim.io.parsing.aliases import format_headers, get_attribute_name, is_stockout_header
from invsim.io.parsing.identifiers import ItemIdColumn, ItemIndex, read_texts
from invsim.io.parsing.table import Table
from invsim.io.parsing.timestamps import TimestampColumn
from invsim.io.readers.calendar_alignment import infer_demand_calendar, validate_in_stock_periods
from invsim.io.readers.long_table import LongTable, read_in_stock, read_long_table
from invsim.io.readers.row_conditions import open_filtered_tables
from invsim.io.schema.items import parse_setting_header
from invsim.io.schema.quantities import Layout, TableSchema, is_backtest


@dataclass(frozen=True)
class DemandRows:
    """The rows of a demand or `in_stock` table. NaN is a blank, and None an absent column."""

    items: ItemIdColumn
    periods: NDArray
    period_codes: IntArray
    """Per row, an index into the distinct `periods`."""
    sales: FloatArray | None
    in_stock: FloatArray | None

    def sort_by_id(self) -> DemandRows:
        return self._select_rows(*self.items.sort_by_id())

    def select_id_range(self, first_id: str, last_id: str) -> DemandRows:
        return self._select_rows(*self.items.select_id_range(first_id, last_id))

    def _select_rows(self, items: ItemIdColumn, rows: IntArray | slice) -> DemandRows:
        sales, in_stock = (None if values is None else values[rows] for values in (self.sales, self.in_stock))
        return DemandRows(items, self.periods, self.period_codes[rows], sales, in_stock)


@dataclass(frozen=True)
class DemandScan:
    """The metadata of one partition of the demand table."""

    name: str
    schema: TableSchema
    periods: TimestampColumn
    last_period: np.generic | None
    """The last period with a quantity, or None if all are blank."""
    attributes: list[tuple[str, list[str], TextArray]]
    """The name, ids and values of each attribute column."""


@dataclass(frozen=True)
class DemandMetadata:
    """The items and periods of the whole demand table, which are known before any matrix is allocated."""

    name: str
    schema: TableSchema
    item_index: ItemIndex
    calendar: Calendar
    attributes: dict[str, TextArray]
    """The components of a composite key, and the attribute columns of a table with a column per period."""
    has_in_stock: bool
    is_backtest: bool

    def select_items(self, start: int, stop: int) -> DemandMetadata:
        """Return the metadata of the partition with the items from `start` to `stop`, without attributes."""
        return replace(self, item_index=ItemIndex(self.item_index.ids[start:stop], self.item_index.key), attributes={})


def scan_demand_partition(demand: LongTable, context: ReadContext) -> tuple[DemandScan, DemandRows]:
    if is_backtest(demand.table.headers):
        demand = _drop_repeated_actuals(demand, context)
    table, schema, items, periods = demand.table, demand.schema, demand.items, demand.periods
    has_value = ~np.isnan(demand.values)
    last_period = periods.values[periods.codes.max(where=has_value, initial=0)] if has_value.any() else None
    attributes = []
    for name, header in schema.attributes.items():
        values = read_texts(table, header)
        order = np.argsort(values)  # If an item has several rows, the result must not depend on their order.
        attributes.append((name, [items.ids[code] for code in items.codes[order].tolist()], values[order]))
    if demand.units is not None:
        attributes.append(
            ("unit", [*np.array(items.ids, object)[demand.units != ""]], demand.units[demand.units != ""])
        )
    in_stock = read_in_stock(table, [schema.in_stock]) if schema.in_stock else None
    rows = DemandRows(items, periods.values, periods.codes, demand.values, in_stock)
    return DemandScan(table.name, schema, periods, last_period, attributes), rows


def merge_demand_scans(
    table: Table, scans: Sequence[DemandScan], id_columns: Sequence[ItemIdColumn], context: ReadContext
) -> DemandMetadata:
    """Combine `scans`, whose ids are in `id_columns`. Only the name and headers of `table` are used."""
    schema, calendar = scans[0].schema, _infer_calendar(table.name, scans, context)
    ids = sorted({item_id for column in id_columns for item_id in column.ids})
    item_index, attributes = ItemIndex(np.array(ids, object), schema.key), dict[str, TextArray]()
    components = [(get_attribute_name(h), c.ids, values) for c in id_columns for h, values in c.components.items()]
    for name, item_ids, values in (*components, *(attribute for scan in scans for attribute in scan.attributes)):
        merged, indices = attributes.setdefault(name, np.full(len(ids), "", object)), item_index.get_indices(item_ids)
        if name == "unit" and (differs := (merged[indices] != "") & (merged[indices] != values)).any():
            problem = f'"{item_ids[differs.argmax()]}" has different units in different files'
            raise AmbiguousPartitionError(f"{table.name}: {problem}; keep one unit with --filter.")
        merged[indices] = values
    _flag_unused_columns(table, scans, context)
    has_in_stock = context.settings.in_stock is not None or any(scan.schema.in_stock for scan in scans)
    has_cutoffs = all(is_backtest(scan.schema.headers) for scan in scans)
    return DemandMetadata(table.name, schema, item_index, calendar, attributes, has_in_stock, has_cutoffs)


def read_in_stock_tables(demand: DemandMetadata, context: ReadContext) -> list[DemandRows]:
    parts = []
    for table in open_filtered_tables("in_stock", context):
        rows = read_long_table(table, "in_stock", context, demand.item_index, demand.calendar)
        demand.item_index.join_ids(table, rows.items.ids, context)
        validate_in_stock_periods(table.name, rows.periods, rows.values, demand.calendar)
        parts.append(DemandRows(rows.items, rows.periods.values, rows.periods.codes, None, rows.values))
    return parts


def _infer_calendar(name: str, scans: Sequence[DemandScan], context: ReadContext) -> Calendar:
    if len({scan.periods.is_dated for scan in scans}) > 1:
        names = " and ".join(scan.name for scan in scans)
        raise InputError(f"{names}: some tables have dates and others period numbers; use one of the two.")
    if not (last_periods := [scan.last_period for scan in scans if scan.last_period is not None]):
        raise InputError(f"{name}: every quantity is blank; if they are formulas, save their values.")
    # A planning sheet may end with blank columns for future months.
    periods, last = reduce(np.union1d, [scan.periods.values for scan in scans]), np.array(last_periods).max()
    if blank_count := int((periods > last).sum()):
        text = f"Left out {format_count(blank_count, 'period')} after {last} in which every cell is blank."
        context.add_repair("empty_periods", text)
    return infer_demand_calendar([scan.periods for scan in scans], periods[periods <= last], name, context)


def _flag_unused_columns(table: Table, scans: Sequence[DemandScan], context: ReadContext) -> None:
    """Flag columns of settings or stockouts, which are read only from the `items` and `in_stock` tables."""
    for scan in scans:
        if scan.schema.layout is Layout.PERIOD_COLUMNS and context.settings.items is None:
            unused = set(scan.schema.headers) - {*scan.schema.key, *scan.schema.values}
            if headers := sorted(filter(parse_setting_header, unused)):
                text = f"{scan.name}: to use {format_headers(headers)} as settings, give this table as items too."
                context.add_flag("unused_settings", text)
    schema, headers = replace(scans[0].schema, headers=table.headers), list(filter(is_stockout_header, table.headers))
    if headers and schema.layout is Layout.LONG and context.settings.in_stock is None and not schema.in_stock:
        text = (
            f'{table.name}: "{headers[0]}" is not used. If it marks stockouts, name it with --column demand.in_stock.'
        )
        context.add_flag("unused_stockouts", text)


def _drop_repeated_actuals(backtest: LongTable, context: ReadContext) -> LongTable:
    """Keep one row per item and period. A backtest repeats each actual per cutoff, and repeats must not be summed."""
    items, periods, values = backtest.items, backtest.periods, backtest.values
    flat_indices = items.codes.astype(np.int64) * len(periods.values) + periods.codes
    _, first_rows, groups = np.unique(flat_indices, return_index=True, return_inverse=True)
    expected = values[first_rows][groups]
    if (differs := (values != expected) & ~(np.isnan(expected) & np.isnan(values))).any():
        repair = "provide the sales history as demand, and this table as forecasts"
        raise backtest.build_error(differs, f"another cutoff has {expected[differs][0]:g}, so {repair}")
    is_first = np.zeros(len(values), bool)
    is_first[first_rows] = True
    table, repeats = backtest.table.filter_rows(is_first), format_count(len(values) - len(first_rows), "repeat")
    context.add_repair(
        "backtest_as_demand",
        f"{table.name} is a backtest: each actual counts once, leaving out {repeats}. "
        "With the whole sales history as demand, and this table as forecasts, there is more to learn from.",
    )
    periods = replace(periods, codes=periods.codes[is_first], locate_row=table.locate_row)
    items = replace(items, codes=items.codes[is_first])
    return replace(backtest, table=table, items=items, periods=periods, values=values[is_first])
