"""The demand table: the step that fills a partition, from rows to period x item matrices."""

from collections.abc import Iterator, Sequence

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray
from invsim.data.demand import DemandPartition
from invsim.io.parsing.numbers import downcast_floats
from invsim.io.parsing.table import BLOCK_ROWS, iterate_row_blocks
from invsim.io.readers.demand import DemandMetadata, DemandRows
from invsim.io.readers.statistics import IngestionStatistics, compare_last_period

type _Columns = Sequence[tuple[DemandRows, FloatArray]]


def fill_demand_partition(
    demand: DemandMetadata, parts: Sequence[DemandRows], first_item: int = 0
) -> tuple[DemandPartition, IngestionStatistics]:
    """Sum the rows of `parts` by period and item, for the items of `demand`, which are numbered from `first_item`."""
    sales_columns = [(rows, rows.sales) for rows in parts if rows.sales is not None]
    in_stock_columns = [(rows, rows.in_stock) for rows in parts if rows.in_stock is not None]
    row_count, items_with_rows = _count_rows(sales_columns, demand)
    sales, blank_count = _sum_sales(sales_columns, demand, has_duplicates=row_count > int(items_with_rows.sum()))
    is_negative = sales < 0 if sales.min() < 0 else np.zeros((0, sales.shape[1]), bool)
    if len(is_negative):
        sales[is_negative] = 0
    in_stock = _build_in_stock_matrix(in_stock_columns, demand) if demand.has_in_stock else None
    statistics = IngestionStatistics(
        row_count,
        items_with_rows,
        items_with_sales=np.array([np.count_nonzero(period > 0) for period in sales]),
        units=sales.sum(axis=1, dtype=float),
        last_period_changes=compare_last_period(sales, in_stock),
        blank_count=blank_count,
        negative_count=int(is_negative.sum()),
        negative_ids=tuple(demand.item_index.ids[is_negative.any(axis=0)]),
        stockout_count=0 if in_stock is None else in_stock.size - int(np.count_nonzero(in_stock)),
        blank_in_stock_count=sum(int(np.count_nonzero(np.isnan(values))) for _, values in in_stock_columns),
    )
    sales = sales if sales.dtype == np.float32 else downcast_floats(sales)
    return DemandPartition.from_sales(sales, in_stock, first_item), statistics


def _count_rows(columns: _Columns, demand: DemandMetadata) -> tuple[int, IntArray]:
    """Return the number of rows in the matrix, and per period the number of items with a row."""
    has_row, row_count = np.zeros(_get_padded_shape(demand), bool), 0
    for indices, _ in _iterate_blocks(columns, demand):
        has_row.ravel()[indices] = True
        row_count += int(np.count_nonzero(indices < has_row[:-1].size))
    return row_count, np.array([np.count_nonzero(period) for period in has_row[:-1]])


def _sum_sales(columns: _Columns, demand: DemandMetadata, has_duplicates: bool) -> tuple[FloatArray, int]:
    """Return the sales matrix and the number of blank quantities."""
    is_exact_in_float32 = not has_duplicates and all(values.dtype == np.float32 for _, values in columns)
    padded = np.zeros(_get_padded_shape(demand), np.float32 if is_exact_in_float32 else float)
    sales, blank_count = padded[:-1], 0
    for indices, values in _iterate_blocks(columns, demand):
        is_blank, quantities = np.isnan(values), values.astype(padded.dtype)
        quantities[is_blank] = 0
        blank_count += int((indices[is_blank] < sales.size).sum())
        np.add.at(padded.ravel(), indices, quantities)
    if not is_exact_in_float32:
        # 0.1 + 0.2 - 0.3 must be 0, and 0.7 + 0.2 + 0.1 must be 1, in any row order.
        for block in np.array_split(sales, 1 + sales.size // BLOCK_ROWS):
            rounded = np.rint(block)
            np.copyto(block, rounded, where=np.abs(block - rounded) < 1e-9)
    return sales, blank_count


def _build_in_stock_matrix(columns: _Columns, demand: DemandMetadata) -> BoolArray:
    """Return False where, on any date of a period, all rows of an item are 0: they may be those of several stores."""
    in_stock = np.ones(_get_padded_shape(demand), bool)
    # The table `in_stock` and the demand table's own column each suffice to mark a stockout.
    for has_sales in (False, True):
        source = [(rows, values) for rows, values in columns if (rows.sales is not None) == has_sales]
        in_stock.ravel()[_find_stockouts(source, demand)] = False
    return in_stock[:-1]


def _find_stockouts(columns: _Columns, demand: DemandMetadata) -> IntArray:
    """Return the flat index into the padded matrix for each item and date that has only rows of 0."""
    if not columns:
        return np.zeros(0, int)
    has_zero, dates = (
        np.zeros(_get_padded_shape(demand), bool).ravel(),
        np.unique(np.concatenate([rows.periods for rows, _ in columns])),
    )
    for indices, values in _iterate_blocks(columns, demand):
        has_zero[indices[values == 0]] = True
    zero_keys, other_keys = [np.zeros(0, int)], [np.zeros(0, int)]
    for rows, in_stock in columns:
        date_codes = np.searchsorted(dates, rows.periods)
        for block, (indices, values) in zip(
            iterate_row_blocks(len(in_stock)), _iterate_blocks([(rows, in_stock)], demand), strict=True
        ):
            keys, is_zero = indices.astype(np.int64) * len(dates) + date_codes[rows.period_codes[block]], values == 0
            zero_keys.append(keys[is_zero])
            other_keys.append(keys[has_zero[indices] & ~is_zero])
    keys = np.concatenate(zero_keys)
    return keys[~np.isin(keys, np.concatenate(other_keys))] // len(dates)


def _get_padded_shape(demand: DemandMetadata) -> tuple[int, int]:
    # An extra period receives the rows of other items and periods, which is faster than filtering them.
    return demand.calendar.period_count + 1, len(demand.item_index.ids)


def _iterate_blocks(columns: _Columns, demand: DemandMetadata) -> Iterator[tuple[IntArray, FloatArray]]:
    """Yield blocks of rows as flat indices into the padded matrix, and values."""
    period_count, item_count = demand.calendar.period_count, len(demand.item_index.ids)
    padding_index = period_count * item_count
    for rows, values in columns:
        items, periods = demand.item_index.get_indices(rows.items.ids), demand.calendar.get_period_indices(rows.periods)
        items[items < 0] = padding_index
        offsets = np.where((periods >= 0) & (periods < period_count), periods * item_count, padding_index)
        for block in iterate_row_blocks(len(values)):
            indices = offsets.take(rows.period_codes[block]) + items.take(rows.items.codes[block])
            yield np.minimum(indices, padding_index, out=indices), values[block]
