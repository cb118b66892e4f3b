"""The table `items`: parameters and attributes, with one row per item."""

from dataclasses import dataclass

import numpy as np

from invsim.arrays import BoolArray, FloatArray, TextArray
from invsim.diagnostics import format_count, format_name_list
from invsim.errors import InputError
from invsim.io.context import ReadContext
from invsim.io.parsing.aliases import (
    ITEM,
    LOCATION,
    ROW_NUMBER,
    exclude_headers,
    find_header,
    find_headers,
    get_attribute_name,
)
from invsim.io.parsing.identifiers import ItemIdColumn, ItemIndex, build_missing_id_error, read_item_ids, read_texts
from invsim.io.parsing.table import Table
from invsim.io.readers.demand import DemandMetadata
from invsim.io.readers.item_values import read_setting_column
from invsim.io.readers.row_conditions import open_filtered_tables
from invsim.io.readers.row_filters import drop_non_data_rows, find_rows_without_id
from invsim.io.schema.columns import select_join_key
from invsim.io.schema.items import MONEY_SETTINGS, classify_item_columns, parse_setting_header
from invsim.io.schema.mapping import ColumnRoles

_NEW_ITEM_SETTINGS = ("launch", "opening_stock", "on_hand")
_CURRENT_STOCK_SETTINGS = ("on_hand", "on_order")
_ADDITIVE_SETTINGS = (*_CURRENT_STOCK_SETTINGS, "opening_stock", "reorder_point", "order_up_to")


@dataclass(frozen=True)
class ItemMetadata:
    item_index: ItemIndex
    """The items of the demand table, and the new items of the items table."""
    parameters: dict[str, FloatArray]
    attributes: dict[str, TextArray]


@dataclass(frozen=True)
class _ItemTable:
    """One validated items table, with a value per row."""

    table: Table
    items: ItemIdColumn
    parameters: dict[str, FloatArray]
    attributes: dict[str, TextArray]
    join_attribute: str | None
    """The component of the demand's key that the ids match, if a product's row applies to every store."""


def read_item_metadata(demand: DemandMetadata, context: ReadContext) -> ItemMetadata:
    """Combine the attributes of `demand` with the table `items`."""
    tables = [_read_item_table(table, demand, context) for table in open_filtered_tables("items", context)]
    item_index = _add_new_items(demand.item_index, tables, context)
    blanks = np.full(len(item_index.ids), "", object)
    rows = slice(None) if item_index is demand.item_index else item_index.get_indices(demand.item_index.ids.tolist())
    attributes = {name: blanks.copy() for name in demand.attributes}
    for name, values in demand.attributes.items():
        attributes[name][rows] = values
    parameters, table_attributes = _join_tables(tables, item_index, attributes, context)
    for name, values in table_attributes.items():
        attributes[name] = np.where(values != "", values, attributes.get(name, blanks))
    return ItemMetadata(item_index, parameters, attributes)


def _read_item_table(table: Table, demand: DemandMetadata, context: ReadContext) -> _ItemTable:
    roles, components = ColumnRoles(table, "items", context), _index_key_components(demand)
    candidates = [header for header in roles.unassigned if not parse_setting_header(header)]
    candidates = exclude_headers(candidates, find_headers(candidates, ROW_NUMBER)) or candidates
    key = select_join_key(roles, candidates, demand.item_index, *components.values()) or candidates[:1]
    if not key:
        raise build_missing_id_error(table)
    roles.assigned["unique_id"] = key
    values = [header for header in exclude_headers(table.headers, key) if not find_header([header], ROW_NUMBER)]
    table = drop_non_data_rows(table, key, None, values, demand.item_index, context)
    table = table.filter_rows(~find_rows_without_id(roles, table, key))
    items, parameters = read_item_ids(table, key), dict[str, FloatArray]()
    settings, attribute_headers = classify_item_columns(roles, demand.calendar.is_dated)
    for column in settings:
        parameters |= read_setting_column(table, column, demand.calendar, context)
    attributes = {name: read_texts(table, header) for name, header in attribute_headers.items()}
    for header, values in items.components.items():
        attributes[get_attribute_name(header)] = np.array(values, object)[items.codes]
    location = find_headers(exclude_headers(table.headers, key), LOCATION)[:1]
    if location and len(items.ids) < table.row_count and table.is_unique_key(key + location):
        _sum_over_locations(items, parameters, attributes)
        text = f'{table.name}: stock and levels are summed over "{location[0]}". --filter selects one instead.'
        context.add_repair("summed_locations", text)
    if component := _find_key_component(key, items, demand, components):
        components[component].join_ids(table, items.ids, context)
        if len(components[component].ids) < len(demand.item_index.ids):
            parameters = _drop_shared_stock(table, parameters, component, context)
    currencies = sorted({text.upper() for text in attributes.get("currency", ())} - {""})
    if len(currencies) > 1 and parameters.keys() & MONEY_SETTINGS:
        text = f"money in {format_name_list(currencies)} is added up as it stands. Convert it to one currency."
        context.add_flag("mixed_currencies", f"{table.name}: {text}")
    sources = [c.setting if c.header == c.setting else f'{c.setting} from "{c.header}"' for c in settings]
    headers_by_role = {"settings": sources, "labels": attribute_headers}
    parts = [f"{role} {', '.join(names)}" for role, names in headers_by_role.items() if names]
    roles.describe(f"{table.name}: {'; '.join(parts) or 'ids alone'}.")
    return _ItemTable(table, items, parameters, attributes, component and get_attribute_name(component))


def _index_key_components(demand: DemandMetadata) -> dict[str, ItemIndex]:
    """Return the distinct values of each column of the demand's composite key, with the item column first."""
    key = demand.schema.key if len(demand.schema.key) > 1 else []
    headers = dict.fromkeys(find_headers(key, ITEM) + key)
    return {h: ItemIndex(np.array(sorted({*demand.attributes[get_attribute_name(h)]}), object), [h]) for h in headers}


def _find_key_component(
    key: list[str], items: ItemIdColumn, demand: DemandMetadata, components: dict[str, ItemIndex]
) -> str | None:
    """Return the one of `components` that `key` names or matches, unless `items` match whole ids."""
    if len(key) > 1 or demand.item_index.contains(items.ids).any():
        return None
    matching = (header for header, index in components.items() if index.contains(items.ids).any())
    return find_header(components, (*key, *(ITEM if find_header(key, ITEM) else ()))) or next(matching, None)


def _sum_over_locations(
    items: ItemIdColumn, parameters: dict[str, FloatArray], attributes: dict[str, TextArray]
) -> None:
    """Give each row its item's total of `_ADDITIVE_SETTINGS`, and drop the labels that differ by location."""
    for setting in parameters.keys() & _ADDITIVE_SETTINGS:
        totals, counts = (
            np.bincount(items.codes, v) for v in (np.nan_to_num(parameters[setting]), _has_value(parameters[setting]))
        )
        parameters[setting] = np.where(counts > 0, totals, np.nan)[items.codes]
    for name, values in list(attributes.items()):
        if len({*zip(items.codes[values != ""].tolist(), values[values != ""], strict=True)}) > len(
            {*items.codes[values != ""].tolist()}
        ):
            del attributes[name]


def _drop_shared_stock(
    table: Table, parameters: dict[str, FloatArray], component: str, context: ReadContext
) -> dict[str, FloatArray]:
    """Drop the current stock from `parameters`. A product's price applies in every store, but its stock does not."""
    for setting in (*_CURRENT_STOCK_SETTINGS, "opening_stock"):
        if setting in parameters:
            effect = "is left out" if setting in _CURRENT_STOCK_SETTINGS else "counts in full for each"
            text = f'a row by "{component}" serves several items, so {setting} {effect}. Give a row for each.'
            context.add_flag("shared_stock", f"{table.name}: {text}")
    return {setting: values for setting, values in parameters.items() if setting not in _CURRENT_STOCK_SETTINGS}


def _add_new_items(item_index: ItemIndex, tables: list[_ItemTable], context: ReadContext) -> ItemIndex:
    """Add the items of `tables` that have no demand, but have a value for one of `_NEW_ITEM_SETTINGS`."""
    new_ids: set[str] = set()
    for source in (source for source in tables if not source.join_attribute):
        ids, has_stock = source.items.ids, np.zeros(source.table.row_count, bool)
        for setting in source.parameters.keys() & _NEW_ITEM_SETTINGS:
            has_stock |= _has_value(source.parameters[setting])
        has_demand = item_index.contains(ids)
        added = {ids[code] for code in source.items.codes[has_stock] if not has_demand[code]}
        # The join flags the other unmatched ids, and rejects a table that matches none.
        item_index.join_ids(source.table, [i for i in ids if i not in added] if has_demand.any() else ids, context)
        new_ids |= added
    if not new_ids:
        return item_index
    text = (
        f"Added {format_count(len(new_ids), 'item')} with stock or a launch in the items table, but no rows of demand."
    )
    context.add_repair("new_items", text, sorted(new_ids))
    return ItemIndex(np.array(sorted([*item_index.ids, *new_ids]), object), item_index.key)


def _join_tables(
    tables: list[_ItemTable], item_index: ItemIndex, demand_attributes: dict[str, TextArray], context: ReadContext
) -> tuple[dict[str, FloatArray], dict[str, TextArray]]:
    """Return the parameters and attributes of `tables`, with a value per item of `item_index`."""
    parameters: dict[str, FloatArray] = {}
    attributes: dict[str, TextArray] = {}
    for source in tables:
        table, (ids, id_codes) = source.table, np.unique(np.array(source.items.ids, object), return_inverse=True)
        join_values = demand_attributes[source.join_attribute] if source.join_attribute else item_index.ids
        indices = ItemIndex(ids, item_index.key).get_indices(join_values.tolist())
        if len(missing := item_index.ids[indices < 0]):
            text = f"{table.name} has no row for {format_count(len(missing), 'item')}."
            context.add_flag("items_without_row", text, missing)
        for merged, columns in ((parameters, source.parameters), (attributes, source.attributes)):
            for name, by_row in columns.items():
                values = _reduce_rows(table, name, by_row, id_codes[source.items.codes], ids)[indices]
                earlier = merged.get(name, values)
                if (differs := _has_value(earlier) & _has_value(values) & (earlier != values)).any():
                    item_id = item_index.ids[differs][0]
                    raise InputError(f'{table.name}: "{item_id}" has a different {name} in another file; keep one.')
                merged[name] = np.where(_has_value(values), values, earlier)
    if parameters.keys() >= {"cost_ratio", "shortage_cost"}:
        has_both = _has_value(parameters["cost_ratio"]) & _has_value(parameters["shortage_cost"])
        if has_both.any():
            raise InputError(
                f'{tables[0].table.name}: the item "{item_index.ids[has_both][0]}" has both cost_ratio and '
                "shortage_cost, which set the same value; leave one blank."
            )
    return parameters, attributes


def _reduce_rows(table: Table, name: str, by_row: np.ndarray, codes: np.ndarray, ids: TextArray) -> np.ndarray:
    """Return the value of each of `ids`, on which its rows must agree, and a final blank for items without a row."""
    by_id = np.full(len(ids) + 1, "" if by_row.dtype == object else np.nan, by_row.dtype)
    rows = np.flatnonzero(_has_value(by_row))[::-1]
    by_id[codes[rows]] = by_row[rows]
    if len(conflicts := rows[by_id[codes[rows]] != by_row[rows]]):
        location, item_id = table.locate_row(int(conflicts[-1])), ids[codes[conflicts[-1]]]
        raise InputError(
            f'{location}: "{item_id}" has a different {name} in an earlier row; keep one row per item, as --filter can.'
        )
    return by_id


def _has_value(values: np.ndarray) -> BoolArray:
    return values != "" if values.dtype == object else ~np.isnan(values)
