"""The layout and column roles of a table of quantities by item and period."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from invsim.errors import InputError
from invsim.io.parsing import aliases
from invsim.io.parsing.aliases import exclude_headers, find_header, find_headers, has_only_words
from invsim.io.parsing.dates import TIME_OF_DAY, is_date
from invsim.io.parsing.identifiers import ItemIndex
from invsim.io.parsing.numbers import is_mostly_numeric
from invsim.io.parsing.table import Table
from invsim.io.parsing.timestamps import PERIOD_NUMBER
from invsim.io.schema import columns, orders
from invsim.io.schema.items import parse_setting_header
from invsim.io.schema.mapping import ColumnRoles, format_samples
from invsim.io.schema.quantity_evidence import find_named_quantities, has_contrary_name, select_quantity

ITEM_COLUMN_PREFIX = r"(?i)^(?:qty|quantity|units|sales|demand)[_ ]+(?=.)"
_LABELS = (*(*names for names in aliases.ATTRIBUTES.values()), *aliases.UNIT)
_BOOLEAN = r"(?i)[01]([.,]0+)?|true|false|yes|no|[ynft]|in stock|out of stock"


class Layout(Enum):
    LONG = auto()
    PERIOD_COLUMNS = auto()
    ITEM_COLUMNS = auto()


@dataclass(frozen=True)
class TableSchema:
    layout: Layout
    headers: list[str]
    key: list[str]
    """Empty for `ITEM_COLUMNS`, and if all rows belong to one item."""
    date: str | None
    """None for `PERIOD_COLUMNS`."""
    values: list[str]
    """Empty if each row is one unit."""
    in_stock: str | None = None

    @property
    def attributes(self) -> dict[str, str]:
        """The header of each attribute that describes the rows of a `PERIOD_COLUMNS` table."""
        headers = exclude_headers(self.headers, self.key) if self.layout is Layout.PERIOD_COLUMNS else []
        return {name: header for name, names in aliases.ATTRIBUTES.items() if (header := find_header(headers, names))}


def is_backtest(headers: Sequence[str]) -> bool:
    return bool(find_headers(headers, aliases.CUTOFF[:2]))


def infer_table_schema(roles: ColumnRoles, item_index: ItemIndex | None) -> TableSchema:
    """Decide the layout and the roles that are still open. `item_index` is None for the demand table."""
    table, table_kind = roles.table, roles.table_kind
    counts_rows = table_kind == "demand" and roles.context.settings.count_rows
    given_values = roles.given.get("y", []) + roles.given.get("stock_change", []) if table_kind == "demand" else []
    if counts_rows + len(roles.given.keys() & {"y", "stock_change"}) > 1:
        raise InputError("count_rows, quantity_column and the role stock_change each define the units; set only one.")
    if counts_rows or roles.get("stock_change"):
        roles.assigned.pop("y", None)  # The profile's.
    is_long = roles.get("ds") or counts_rows or given_values
    if not is_long and (periods := find_period_headers(table, roles.get("unique_id") + roles.get("label"))):
        key = roles.get("unique_id") or roles.assign("unique_id", _infer_row_key(roles, periods, item_index))
        return TableSchema(Layout.PERIOD_COLUMNS, table.headers, key, None, periods)

    reserved = find_headers(table.headers, (*aliases.CUTOFF, *aliases.ROW_NUMBER))
    date = _select_date(roles, exclude_headers(roles.unassigned, find_headers(reserved, aliases.CUTOFF)))
    stock_columns = find_headers(roles.unassigned, aliases.IN_STOCK)[:1]
    in_stock = next(iter(roles.assign("in_stock", stock_columns)), None) if table_kind == "demand" else None
    headers = [header for header in exclude_headers(roles.unassigned, reserved) if not _is_calendar_header(header)]
    if "unique_id" not in roles.assigned:
        if item_index:
            key = columns.select_join_key(roles, headers, item_index)
        else:
            key = columns.infer_demand_key(roles, headers, date)
        if not key and not counts_rows and (items := _find_item_headers(roles, headers, date)):
            return TableSchema(Layout.ITEM_COLUMNS, table.headers, [], date, items)
        roles.assigned["unique_id"] = key if key or item_index else _infer_unnamed_key(roles, headers, date)
    key = roles.get("unique_id")
    if len(given_values) > 1:
        raise InputError(f"{table.name}: several columns for y are an item each, so unique_id cannot be a column.")
    headers = exclude_headers(headers, key + find_headers(headers, _LABELS))
    headers = [header for header in headers if table.sample_texts(header) or find_named_quantities([header])]
    values = [] if counts_rows else given_values or _select_values(roles, headers, key, date)
    return TableSchema(Layout.LONG, table.headers, key, date, values, in_stock)


def _select_date(roles: ColumnRoles, headers: list[str]) -> str:
    if not roles.get("ds"):
        names = [] if roles.table_kind == "demand" else [roles.context.settings.date_column or ""]
        if roles.table_kind in orders.ORDER_TABLES:
            orders.select_order_date(roles, headers, names)
        else:
            roles.select("ds", "the dates", columns.find_date_columns(roles.table, headers, names))
    if is_date(date := roles.get("ds")[0]):
        raise InputError(f'{roles.table.name}: the first row contains the date "{date}"; add a header row above it.')
    return date


def _select_values(roles: ColumnRoles, headers: list[str], key: list[str], date: str) -> list[str]:
    if roles.table_kind in orders.ORDER_TABLES:
        return orders.select_order_quantity(roles, headers, key, date)
    if roles.table_kind != "in_stock":
        return select_quantity(roles, "y", headers, key, date)
    named = [*find_headers(headers, aliases.IN_STOCK), *filter(aliases.is_stockout_header, headers)]
    named += find_headers(headers, ("available", "y"))
    booleans = [header for header in headers if _has_booleans(roles.table, header)]
    evident = named[:1] or (booleans if len(headers) == 1 else [])
    return [roles.select("in_stock", "1 for in stock and 0 for out of stock", evident, booleans)]


def _find_item_headers(roles: ColumnRoles, headers: list[str], date: str) -> list[str]:
    """Return the columns that are an item each, or [] if the layout is not `ITEM_COLUMNS`."""
    table, is_stock = roles.table, roles.table_kind == "in_stock"
    if given := roles.get("y") + roles.get("stock_change") + roles.get("quantity"):
        return given if len(given) > 1 else []
    names = [*find_headers(headers, ("y", *aliases.IN_STOCK)), *filter(aliases.is_stockout_header, headers)]
    if names or find_named_quantities(headers) or not _has_unique_dates(table, date):
        return []
    headers = [header for header in headers if table.sample_texts(header) or not aliases.is_generated_header(header)]
    if len(prefixed := [header for header in headers if re.match(ITEM_COLUMN_PREFIX, header)]) > 1:
        headers = prefixed
    has_values = _has_booleans if is_stock else is_mostly_numeric
    texts = [header for header in headers if table.sample_texts(header) and not has_values(table, header)]
    # A product may be a "Phone case", but "Weight" or "Unit price" is a measure of one item.
    measures = [h for h in headers if has_contrary_name(h) and _is_measure(h)]
    items = exclude_headers(headers, texts + measures)
    if measures and len(items) > 1:
        question = f"is each column an item? {format_samples(table, measures)} is named like a measure."
        roles.ask("label", measures, f"{question} For a single item, set --quantity-column.")
    elif measures or (texts and len(items) < 2):
        return []
    if texts:
        question = f"is each numeric column an item? {format_samples(table, texts)} has text."
        roles.ask("label", texts, f"{question} If not, set --id-column and --quantity-column.")
    return items


def _is_measure(header: str) -> bool:
    words = (*aliases.NUMBERING_WORDS, *aliases.NON_SALES_WORDS, *aliases.QUANTITY_WORDS, "on", "kg", "level", "sales")
    return aliases.has_word(header, aliases.MONEY_WORDS) or has_only_words(header, words)


def _infer_unnamed_key(roles: ColumnRoles, headers: list[str], date: str) -> list[str]:
    """Return the key of a demand table in which no column is named as one, or [] if it has a single item."""
    table, headers = roles.table, [header for header in headers if roles.table.sample_texts(header)]
    headers = exclude_headers(headers, find_headers(headers, ("y", "id")) + find_named_quantities(headers))
    if not _has_unique_dates(table, date):
        return columns.infer_key_by_values(roles, headers, date)
    texts = [header for header in headers if not is_mostly_numeric(table, header)]
    if varying := [header for header in texts if len(table.get_column(header).values) > 1]:
        question = f"which column has the item ids? {format_samples(table, varying)}. Name it with --id-column."
        return roles.ask("unique_id", varying[:1], f"{question} For a single item, set --column demand.unique_id=.")
    return (exclude_headers(texts, find_headers(texts, _LABELS)) or texts)[:1]


def _is_calendar_header(header: str) -> bool:
    """Return whether `header`, such as "Year" or "Week no", only repeats a part of the date."""
    words = (*aliases.CALENDAR_WORDS, "id", "no", "nr", "number", "num", "fiscal", "calendar", "iso", "of", "name")
    return aliases.has_word(header, aliases.CALENDAR_WORDS) and has_only_words(header, words)


def _has_booleans(table: Table, header: str) -> bool:
    return all(re.fullmatch(_BOOLEAN, text) for text in table.sample_texts(header))


def find_period_headers(table: Table, key: list[str]) -> list[str]:
    """Return the headers that are periods, or [] if the layout is not `PERIOD_COLUMNS`."""
    headers = exclude_headers(table.headers, key)
    if find_headers(headers, aliases.DATE):
        return []
    periods = [header for header in headers if is_date(header)]
    # Quarterly subtotals among months are not periods.
    periods = [header for header in periods if not re.search(r"(?i)q\d", header)] or periods
    if not (periods or find_headers(headers, aliases.PERIOD) or columns.is_mostly_dates(table, table.headers[0])):
        periods = [header for header in headers if re.match(PERIOD_NUMBER, header)]
    if len(periods) < 2:
        return []
    for header in exclude_headers(headers[headers.index(periods[0]) : headers.index(periods[-1])], set(periods)):
        if not re.search(rf"{aliases.CONTAINS_TOTAL}|q\d|^(fy ?)?\d{{2,4}}$|^column \d+$", header):
            raise InputError(
                f'{table.name}: invalid header "{header}"; expected a date, or name it as a label with --column.'
            )
    return periods


def _infer_row_key(roles: ColumnRoles, periods: list[str], item_index: ItemIndex | None) -> list[str]:
    """Return the columns before `periods` that identify a row, without those that only describe it."""
    table, others = roles.table, roles.unassigned
    before, after = others[: others.index(periods[0])], others[others.index(periods[-1]) + 1 :]
    before = [h for h in before if table.sample_texts(h) and not re.search(aliases.CONTAINS_TOTAL, h)]
    headers = [h for h in exclude_headers(before, find_headers(before, _LABELS)) if not parse_setting_header(h)]
    headers = headers or find_headers(after, (*aliases.ITEM, *aliases.LOCATION)) or before[:1]
    headers = exclude_headers(headers, find_headers(headers, aliases.ROW_NUMBER)) or headers
    if not headers and table.row_count > 1:
        raise InputError(f"{table.name}: no column before the dates contains item ids; add one, or set --id-column.")
    if item_index and (key := columns.infer_join_key(table, headers, item_index)):
        return key
    key = columns.infer_key_by_name(table, headers) or headers[:1]
    return key if table.is_unique_key(key) else headers


def _has_unique_dates(table: Table, date: str) -> bool:
    dates = [re.sub(TIME_OF_DAY, "", text) for text in table.sample_texts(date)]
    return len(set(dates)) == len(dates) and table.is_unique_key([date])
