"""The tables `open_orders` and `recorded_orders`."""

import numpy as np

from invsim.arrays import FloatArray, IntArray, TextArray
from invsim.data.dataset import OrderLines
from invsim.diagnostics import format_count
from invsim.io.context import ReadContext
from invsim.io.parsing.aliases import UNIT, find_header, has_word
from invsim.io.parsing.numbers import read_numbers
from invsim.io.readers.demand import DemandMetadata
from invsim.io.readers.long_table import LongTable, read_long_table
from invsim.io.readers.row_conditions import open_filtered_tables
from invsim.io.readers.units import compute_unit_factors
from invsim.io.schema.orders import OPEN_WORDS
from invsim.io.schema.quantities import Layout

_MAX_YEARS_FROM_DEMAND = 20


def read_orders(table_kind: str, demand: DemandMetadata, context: ReadContext) -> OrderLines | None:
    """Read the setting `table_kind`, or return None if it is not set. A table without rows means no orders."""
    if not (tables := open_filtered_tables(table_kind, context)):
        return None
    calendar, unit_label = demand.calendar, find_header(demand.attributes, UNIT)
    item_units = demand.attributes[unit_label] if unit_label else np.full(len(demand.item_index.ids), "", object)
    lines: list[tuple[np.ndarray, ...]] = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    for table in (table for table in tables if table.row_count):
        orders = read_long_table(table, table_kind, context, demand.item_index, calendar)
        if not orders.table.row_count:
            continue
        # An outstanding quantity is negative after an over-delivery.
        if (is_negative := orders.values < 0).any() and not has_word(orders.schema.values[0], OPEN_WORDS):
            raise orders.build_error(is_negative, "expected a quantity of 0 or more, or a --filter that excludes it")
        periods = calendar.get_period_indices(orders.periods.values)
        distances = np.maximum(-periods, periods - calendar.period_count)
        if (is_remote := distances > _MAX_YEARS_FROM_DEMAND * calendar.periods_per_year).any():
            repair = f"expected a date within {_MAX_YEARS_FROM_DEMAND} years of the demand"
            raise orders.periods.build_error(is_remote, repair)
        items = demand.item_index.join_ids(table, orders.items.ids, context)[orders.items.codes]
        quantities = _compute_quantities(orders, items, item_units, context)
        is_valid = (items >= 0) & (quantities > 0)
        lines.append((items[is_valid], periods[orders.periods.codes[is_valid]], quantities[is_valid]))
    items, periods, quantities = map(np.concatenate, zip(*lines, strict=True))
    order = np.lexsort((quantities, periods, items))
    return OrderLines(items[order], periods[order], quantities[order])


def _compute_quantities(orders: LongTable, items: IntArray, item_units: TextArray, context: ReadContext) -> FloatArray:
    """Return the quantities in the units of `items`. Received units of an open order are already on hand."""
    table, schema, quantities = orders.table, orders.schema, orders.values
    if schema.layout is not Layout.LONG:
        return quantities
    if blank_count := int(np.isnan(quantities).sum()):
        text = f"{table.name}: left out {format_count(blank_count, 'order')} with no quantity."
        context.add_repair("blank_orders", text)
    if received := orders.roles.get("quantity_received"):
        text = f'{table.name}: what is still to come is "{schema.values[0]}" less "{received[0]}".'
        context.add_repair("received_orders", text)
        quantities = quantities - np.nan_to_num(read_numbers(table, received, context))
    return quantities * compute_unit_factors(orders.roles, table, items, item_units, schema.values[0])
