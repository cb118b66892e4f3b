"""The input tables as arrays. A period is an index into the calendar, and an item an index into `Dataset.ids`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from invsim.arrays import BoolArray, FloatArray, IntArray, TextArray
from invsim.data.calendar import Calendar
from invsim.data.demand import Backtest, DemandHistory, DemandPartition
from invsim.data.storage import BlockArguments, PartitionStore
from invsim.diagnostics import Diagnostic

_BLOCK_SIZE = 512
"""Items per block in `Dataset.map_blocks`. It is fixed, so that no setting changes the order of summation."""


@dataclass(frozen=True)
class OrderLines:
    """Order lines, sorted by `item` and `period`. A `period` may lie outside the history."""

    item: IntArray
    period: IntArray
    quantity: FloatArray

    def select_lines(self, mask: BoolArray) -> OrderLines:
        return OrderLines(self.item[mask], self.period[mask], self.quantity[mask])

    def select_items(self, items: IntArray) -> OrderLines:
        """Return the lines of `items`, with `item` renumbered as an index into `items`."""
        first, stop = np.searchsorted(self.item, [items, items + 1])
        item = np.arange(len(items)).repeat(stop - first)
        lines = first[item] + np.arange(len(item)) - np.searchsorted(item, item)
        return OrderLines(item, self.period[lines], self.quantity[lines])


@dataclass(frozen=True)
class Dataset:
    """All input data. Per-item arrays are read-only fields; period x item arrays are in `store`."""

    ids: TextArray
    """Sorted, so that results do not depend on the order of input rows."""
    calendar: Calendar
    store: PartitionStore
    item_parameters: dict[str, FloatArray] = field(default_factory=dict)
    """The setting columns of the items table, converted by `encode_setting`. NaN is a missing value."""
    item_attributes: dict[str, TextArray] = field(default_factory=dict)
    """The other columns of the items table, and the components of a composite key. "" is a missing value."""
    backtests: dict[str, Backtest] = field(default_factory=dict)
    """`Backtest.without_items` of each imported model."""
    open_orders: OrderLines | None = None
    recorded_orders: OrderLines | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    deliveries: pd.DataFrame | None = None
    """Per line: `item`, `placed`, the `period` of receipt, `lead_time` in periods, and units `ordered` and `received`
    or NaN. None once `item_parameters` includes their estimates."""
    columns: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """The roles that the readers used, in the form of the setting `columns`."""

    def __post_init__(self) -> None:
        for values in self.ids, *self.item_parameters.values(), *self.item_attributes.values():
            values.flags.writeable = False

    def map_blocks[T](
        self, task: Callable[..., T], *shared: Any, block_arguments: BlockArguments = lambda _: ()
    ) -> Iterator[T]:
        """Run `PartitionStore.map_blocks` over all items, in order."""
        blocks = np.split(np.arange(len(self.ids)), range(_BLOCK_SIZE, len(self.ids), _BLOCK_SIZE))
        return self.store.map_blocks(task, blocks, shared, block_arguments)

    def compute_per_item(self, task: Callable[[DemandPartition], np.ndarray]) -> np.ndarray:
        """Run `task` on every block and concatenate the results along their last axis, the item axis."""
        return np.concatenate(list(self.map_blocks(task)), axis=-1)

    def fetch_partition(self, items: IntArray) -> DemandPartition:
        """Return the data of `items`, which must be few enough to fit in this process."""
        (partition,) = self.store.map_blocks(lambda partition: partition, [items], (), lambda _: ())
        return partition

    def fetch_history(self, items: IntArray) -> DemandHistory:
        return self.fetch_partition(items).build_history()

    @cached_property
    def first_sale(self) -> IntArray:
        return self.compute_per_item(attrgetter("first_sale"))

    def encode_attribute(self, name: str) -> IntArray:
        """Return an integer code for each item's value of attribute `name`, or zeros if there is no such attribute."""
        if name not in self.item_attributes:
            return np.zeros(len(self.ids), int)
        codes = {value: code for code, value in enumerate(sorted(set(self.item_attributes[name])))}
        return np.fromiter(map(codes.get, self.item_attributes[name]), int, len(self.ids))

    def has_sold_before(self, period: int) -> BoolArray:
        return self.first_sale < min(period, self.calendar.period_count)

    def sum_sales_before(self, period: int) -> FloatArray:
        """Return each item's total sales before `period`, read-only. Memoised, because every model's fit needs it."""
        if period not in self._sales_totals:
            self._sales_totals[period] = self.compute_per_item(partial(sum_sales, periods=slice(period)))
            self._sales_totals[period].flags.writeable = False
        return self._sales_totals[period]

    @cached_property
    def _sales_totals(self) -> dict[int, FloatArray]:
        return {}

    def filter_items(self, mask: BoolArray) -> Dataset:
        items, lines = np.flatnonzero(mask), self.deliveries
        if lines is not None:
            lines = lines.assign(item=np.searchsorted(items, lines["item"]))[mask[lines["item"]]]
        return replace(
            self,
            ids=self.ids[mask],
            store=self.store.filter_items(mask),
            item_parameters={name: values[mask] for name, values in self.item_parameters.items()},
            item_attributes={name: values[mask] for name, values in self.item_attributes.items()},
            open_orders=self.open_orders and self.open_orders.select_items(items),
            recorded_orders=self.recorded_orders and self.recorded_orders.select_items(items),
            deliveries=lines,
        )


def sum_sales(partition: DemandPartition, periods: slice) -> FloatArray:
    return partition.sales[periods].sum(axis=0, dtype=float)
