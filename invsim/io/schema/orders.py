"""The date and quantity columns of open orders, recorded orders and deliveries."""

from collections.abc import Sequence

from invsim.io.parsing.aliases import (
    PERIOD,
    QUANTITY_WORDS,
    exclude_headers,
    filter_by_word,
    find_headers,
    has_only_words,
    has_word,
)
from invsim.io.parsing.numbers import is_mostly_numeric
from invsim.io.parsing.table import Table
from invsim.io.schema.columns import find_date_columns, is_mostly_dates
from invsim.io.schema.mapping import ColumnRoles, format_samples
from invsim.io.schema.quantity_evidence import find_named_quantities, select_quantity

ORDER_TABLES = ("open_orders", "recorded_orders")
_RECEIVED_WORDS = ("received", "delivered", "receipt", "gr", "arrived", "geliefert", "wareneingang")
_PLACED_WORDS = ("ordered", "placed", "order", "po", "bestelldatum", "created")
_DUE_WORDS = ("eta", "expected", "due", "promised", "confirmed", "planned", "requested", "required", "liefertermin")
_ARRIVAL_WORDS = ("arrival", "arrives", *_DUE_WORDS, "delivery", "lieferdatum", *_RECEIVED_WORDS)
OPEN_WORDS = ("open", "outstanding", "remaining", "balance", "pending", "offen", "offene", "restmenge")


def select_order_date(roles: ColumnRoles, headers: Sequence[str], demand_names: list[str]) -> None:
    """Assign the arrival date for "open_orders", and the order date for "recorded_orders"."""
    placed, arrival, neutral = _classify_date_columns(roles.table, headers)
    event = "arrival" if roles.table_kind == "open_orders" else "order"
    matching, opposite = (arrival, placed) if event == "arrival" else (placed, arrival)
    names = [f"{word}{suffix}" for word in (*_ARRIVAL_WORDS, *_PLACED_WORDS) for suffix in ("", " date")]
    evident = find_headers(headers, ["ds"]) or find_headers(matching, names)[:1] or matching
    others = exclude_headers(headers, opposite)
    evident = evident or find_headers(others, demand_names) or neutral or find_date_columns(roles.table, others)
    roles.select("ds", f"the {event} dates", evident)


def select_order_quantity(roles: ColumnRoles, headers: list[str], key: list[str], date: str) -> list[str]:
    """Return the quantity column. If it includes units that have arrived, assign `quantity_received` too."""
    table, is_open = roles.table, roles.table_kind == "open_orders"
    received = _find_unit_columns(table, headers, _RECEIVED_WORDS)
    named = (_find_unit_columns(table, headers, OPEN_WORDS) if is_open else []) or find_headers(headers, ["quantity"])
    named = named or _find_unit_columns(table, headers, ("ordered", "order", "po", "purchase"))
    if named := named or find_headers(headers, [roles.context.settings.quantity_column or "y"]):
        roles.assign("quantity", named[:1])
    (quantity,) = select_quantity(roles, "quantity", exclude_headers(headers, received), key, date)
    if is_open and received and not has_word(quantity, OPEN_WORDS) and "quantity_received" not in roles.assigned:
        if find_named_quantities([quantity]) or has_word(quantity, ("ordered", "order", "po", "purchase")):
            roles.assign("quantity_received", received[:1])
        else:
            question = f'does "{quantity}" include the units in {format_samples(table, received[:1])}?'
            roles.ask("quantity_received", received[:1], f"{question} If not, name that column as a label.")
    return [quantity]


def select_delivery_columns(roles: ColumnRoles) -> tuple[list[str], list[str]]:
    """Return the order date and the actual arrival date; and units ordered and received, or [] without both."""
    table = roles.table
    placed, arrival, neutral = _classify_date_columns(table, roles.unassigned)
    placed = find_headers(placed, ("placed", "order date", "po date"))[:1] or placed
    actual = exclude_headers(arrival, filter_by_word(arrival, _DUE_WORDS))
    received = find_headers(actual, ["received"]) or filter_by_word(actual, ["actual"])
    received = received or filter_by_word(actual, _RECEIVED_WORDS) or actual
    dates = [roles.select("placed", "the order dates", placed, neutral)]
    dates += [roles.select("received", "the actual arrival dates", received, exclude_headers(neutral, dates))]
    headers = roles.unassigned
    ordered = _find_unit_columns(table, headers, ("ordered", "order")) or find_headers(headers, QUANTITY_WORDS)
    units = {"quantity_ordered": ordered, "quantity_received": _find_unit_columns(table, headers, _RECEIVED_WORDS)}
    if not (roles.given.keys() & units or all(units.values())):
        return dates, []
    return dates, [roles.select(role, f"the {role.replace('_', ' ')}", units[role][:1]) for role in units]


def _find_unit_columns(table: Table, headers: Sequence[str], words: Sequence[str]) -> list[str]:
    """Return the numeric columns named by `words`: "Received" or "Qty received" for the word "received"."""
    named = [h for h in filter_by_word(headers, words) if has_only_words(h, (*words, *QUANTITY_WORDS, "order", "to"))]
    # Without a quantity word, "Open" may be a boolean and "Order" an order number.
    counts = [
        h
        for h in exclude_headers(named, find_headers(named, ("order", "po", "purchase", "purchase order")))
        if {*table.sample_texts(h)} - {"0", "1"}
    ]
    return [h for h in named if (h in counts or has_word(h, QUANTITY_WORDS)) and is_mostly_numeric(table, h)]


def _classify_date_columns(table: Table, headers: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """Return the date columns whose headers indicate an order date, an arrival date, and neither."""
    dated = [header for header in headers if is_mostly_dates(table, header)]
    named = [header for header in filter_by_word(headers, ("date", "datum")) if table.sample_texts(header)]
    # With numbered periods, only a header such as "due" or "placed on" distinguishes them from quantities.
    words = (*_ARRIVAL_WORDS, "ordered", "placed", "on", "period", "week")
    numbered = [] if dated else [h for h in headers if has_only_words(h, words) and is_mostly_numeric(table, h)]
    if find_headers(numbered, PERIOD):
        numbered = exclude_headers(numbered, find_headers(numbered, ("ordered", *_RECEIVED_WORDS)))
    columns = list(dict.fromkeys([*dated, *named, *numbered]))
    arrival = filter_by_word(columns, _ARRIVAL_WORDS)
    placed = filter_by_word(exclude_headers(columns, arrival), _PLACED_WORDS)
    return placed, arrival, exclude_headers(columns, placed + arrival)
