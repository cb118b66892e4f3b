"""Units of measure, which must be the same in all rows of an item."""

import re

import numpy as np

from invsim.arrays import FloatArray, IntArray, TextArray
from invsim.config.row_conditions import format_membership
from invsim.io.parsing.aliases import UNIT, filter_by_word, find_headers, format_headers, has_word, normalize_header
from invsim.io.parsing.identifiers import ItemIdColumn
from invsim.io.parsing.numbers import is_mostly_numeric
from invsim.io.parsing.table import Table
from invsim.io.schema.mapping import ColumnRoles
from invsim.io.schema.profiles import VOCABULARY

_BASE_WORDS = ("stock", "base", "bun")


def read_demand_units(roles: ColumnRoles, table: Table, items: ItemIdColumn, quantity: str) -> TextArray | None:
    """Return the unit of each of `items.ids`, or None without a unit column. Ask if an item has several."""
    if not (header := _find_unit_column(roles, quantity)):
        return None
    column = table.get_column(header)
    names = np.array([_get_unit_name(text) for text in column.texts.to_pylist()], object)
    rows = np.flatnonzero(~column.is_blank[column.codes])[::-1]
    item_codes, unit_codes = items.codes[rows], np.unique(names, return_inverse=True)[1][column.codes[rows]]
    first_codes, units = np.zeros(len(items.ids), int), np.full(len(items.ids), "", object)
    first_codes[item_codes], units[item_codes] = unit_codes, names[column.codes[rows]]
    if len(conflicts := rows[first_codes[item_codes] != unit_codes]):
        item, others = items.codes[conflicts[-1]], sorted({*column.texts.take(column.codes[conflicts]).to_pylist()})
        converted = filter_by_word(filter_by_word(roles.unassigned, ("qty", "quantity")), _BASE_WORDS)
        question = f'{table.locate_row(int(conflicts[-1]))}: "{items.ids[item]}" has rows in {units[item]} and in '
        question += f"{format_headers(others)}, which cannot be summed. Which column or rows are in one unit? "
        question += f'If "{header}" does not describe "{quantity}", set --column demand.unit=.'
        filters = {"filters": {"demand": [format_membership(header, "not in", others)]}}
        roles.context.add_question(question, {"quantity_column": converted[0]} if converted else filters)
    return units


def compute_unit_factors(
    roles: ColumnRoles, table: Table, items: IntArray, item_units: TextArray, quantity: str
) -> FloatArray:
    """Return per row of `table` the factor from its unit to that of its entry of `items`. Ask if there is none."""
    factors = np.ones(table.row_count)
    if not (header := _find_unit_column(roles, quantity)):
        return factors
    column, known = table.get_column(header), VOCABULARY["units"]
    for row in np.flatnonzero(~column.is_blank[column.codes] & (items >= 0)).tolist():
        source, target = _get_unit_name(column.get_text(row)), _get_unit_name(item_units[items[row]])
        if source != target and {source, target} <= known.keys() and known[source]["base"] == known[target]["base"]:
            factors[row] = known[source]["size"] / known[target]["size"]
            roles.context.add_repair("converted_units", f"{table.name}: converted the unit {source} to {target}.")
        elif source != target and (target or re.fullmatch(VOCABULARY["pack_units"], source)):
            question = (
                f'is "{quantity}" in the unit of demand? {table.locate_row(row)} has {header} "{source}", and its'
            )
            roles.ask("unit", [], f'{question} item has "{target or "no unit"}". If not, name a column that is.')
            break
    return factors


def _find_unit_column(roles: ColumnRoles, quantity: str) -> str | None:
    """Return the column with the unit of `quantity`: "Stock UOM" for "Stock Qty", and "UOM" for "Qty"."""
    headers = [header for header in find_headers(roles.unassigned, UNIT) if not is_mostly_numeric(roles.table, header)]
    matching = [header for header in headers if has_word(header, _BASE_WORDS) == has_word(quantity, _BASE_WORDS)]
    return next(iter(roles.assign("unit", matching[:1])), None)


def _get_unit_name(text: str) -> str:
    words = normalize_header(text).removesuffix(" s")
    return next((name for name, unit in VOCABULARY["units"].items() if re.fullmatch(unit["pattern"], words)), words)
