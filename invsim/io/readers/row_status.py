"""Status columns, which tell sales and open orders from drafts, cancellations, refunds and stock movements."""

from collections.abc import Sequence

import numpy as np

from invsim.arrays import BoolArray, FloatArray
from invsim.config.row_conditions import format_membership, parse_condition
from invsim.errors import InputError
from invsim.io.context import COUNT_PLACEHOLDER
from invsim.io.parsing import aliases
from invsim.io.parsing.aliases import (
    filter_by_word,
    find_header,
    find_headers,
    format_headers,
    has_name,
    has_only_words,
    has_word,
)
from invsim.io.parsing.numbers import is_mostly_numeric
from invsim.io.parsing.table import Table
from invsim.io.schema.mapping import ColumnRoles
from invsim.io.schema.profiles import has_status

_STATUS_WORDS = ("status", "docstatus", "movement", "bewegungsart")
# These columns may also hold a province, a payment method or a kind of product.
_TYPE_WORDS = ("state", "type", "transaction", "belegart")
_QUALIFIERS = (
    *("order", "po", "purchase", "sale", "sales", "invoice", "receipt", "delivery", "shipment", "fulfillment"),
    *("fulfilment", "line", "document", "doc", "entry", "txn", "trans", "financial", "payment", "description", "code"),
)
_COUNTED_AND_EXCLUDED = frozendict(
    demand=(("sale", "issue"), ("void", "returned")),
    open_orders=(("open",), ("void", "closed")),
    recorded_orders=(("open", "closed"), ("void",)),
)
_OTHER_MEASURES = ("forecast", "stock", "inventory", "hand", "budget", "plan", "receipts", "purchases", "price")


def apply_statuses(roles: ColumnRoles, table: Table, quantities: FloatArray) -> tuple[BoolArray, FloatArray]:
    """Return a mask of the rows of `table` that count, and `quantities` with the sign that their status gives."""
    profile, is_counted, is_demand = roles.profile, np.ones(table.row_count, bool), roles.table_kind == "demand"
    for header in find_status_columns(roles):
        column, listed = (
            table.get_column(header),
            profile.statuses.get(find_header(profile.statuses, [header]) or "", {}),
        )
        if "subtracted" in listed:
            signs = np.array([1 - 2 * has_name(text, listed["subtracted"]) for text in column.texts.to_pylist()])
            quantities = np.abs(quantities) * signs[column.codes]
        is_excluded, is_unknown = _classify_statuses(roles, header, texts := column.texts.to_pylist(), listed)
        conditions = map(parse_condition, roles.context.settings.filters.get(roles.table_kind, ()))
        operators = {condition.operator for condition in conditions if has_name(header, [condition.column])}
        for code in np.flatnonzero(is_excluded & ("in" not in operators)):
            rows, reason = column.codes == code, f'{header} is "{texts[code]}"'
            if is_demand and not (quantities[rows] > 0).any():  # These rows reverse sales that have another status.
                text = f"Subtracted {COUNT_PLACEHOLDER} of demand whose {reason}."
                roles.context.add_row_count("reversed_rows", text, int(rows.sum()))
            else:
                is_counted &= ~_count_excluded(roles, is_counted & rows, reason)
        if is_unknown.any() and not operators:
            is_counted &= ~_query_statuses(roles, header, np.array(texts), is_unknown, is_excluded)[column.codes]
        if is_demand and not is_counted.any():
            example = f'--filter "demand: {format_membership(header, "in", texts[:1])}"'
            problem = f"no row is a sale or an issue, since {header} is {format_headers(texts)}"
            raise InputError(f"{table.name}: {problem}; to count some anyway, list them as in {example}.")
    for header in find_headers(roles.unassigned, profile.excluded_if_set):
        is_counted &= ~_count_excluded(roles, is_counted & ~table.find_blank_rows(header), f"{header} is set")
    return is_counted, quantities


def find_status_columns(roles: ColumnRoles) -> list[str]:
    words = (*_STATUS_WORDS, *_TYPE_WORDS)
    named = [h for h in filter_by_word(roles.unassigned, words) if has_only_words(h, (*words, *_QUALIFIERS))]
    named = [h for h in named if has_word(h, _STATUS_WORDS) or not is_mostly_numeric(roles.table, h)]
    return roles.assigned.get("status", find_headers(roles.unassigned, roles.profile.statuses) or named)


def _classify_statuses(
    roles: ColumnRoles, header: str, texts: list[str], listed: dict[str, list[str]]
) -> tuple[BoolArray, BoolArray]:
    """Return masks of the `texts` that are left out, and of those that the user has to decide."""

    def match_classes(*classes: str) -> BoolArray:
        return np.array([has_status(text, *classes) for text in texts], bool)

    is_blank = np.array(texts) == ""
    if listed:
        is_known = np.array([any(has_name(text, names) for names in listed.values()) for text in texts])
        return np.array([has_name(text, listed["excluded"]) for text in texts]), ~is_known & ~is_blank
    is_counted, is_excluded = (match_classes(*classes) for classes in _COUNTED_AND_EXCLUDED[roles.table_kind])
    has_known_state = has_word(header, ["state"]) and any(
        len(text) > 2 for text in np.array(texts)[is_counted | is_excluded]
    )
    if has_word(header, _STATUS_WORDS) or header in roles.get("status") or has_known_state:
        return is_excluded, ~(is_counted | is_excluded | is_blank)
    is_movement = match_classes("movement") | (match_classes("receipt") & match_classes("issue").any())
    return is_excluded, is_movement & (roles.table_kind == "demand")


def _query_statuses(
    roles: ColumnRoles, header: str, texts: np.ndarray, is_unknown: BoolArray, is_excluded: BoolArray
) -> BoolArray:
    """Ask whether the unknown statuses count, and return a mask of the `texts` that the likeliest answer drops."""
    has_known = (~is_unknown & ~is_excluded & (texts != "")).any()
    unknown, kind = texts[is_unknown].tolist(), roles.table_kind
    condition = (
        format_membership(header, "not in", unknown) if has_known else format_membership(header, "in", unknown[:1])
    )
    example = format_membership(header, "in", texts[~is_excluded].tolist()[:8])
    question = f'do the rows whose {header} is {format_headers(unknown)} count as {kind}? If all do, use "{example}".'
    roles.context.add_question(f"{roles.table.name}: {question}", {"filters": {kind: [condition]}})
    return is_unknown & (has_known | (texts != unknown[0]))


def _count_excluded(roles: ColumnRoles, is_excluded: BoolArray, reason: str) -> BoolArray:
    topic = "excluded_rows" if roles.table_kind == "demand" else "lapsed_orders"
    text = f"Left out {COUNT_PLACEHOLDER} of {roles.table_kind} whose {reason}."
    roles.context.add_row_count(topic, text, int(is_excluded.sum()))
    return is_excluded


def reject_mixed_measures(table: Table, key: Sequence[str]) -> None:
    """Raise InputError if a `key` column lists measures such as sales and forecast, which would be read as items."""
    for column in map(table.get_column, key if len(key) > 1 else []):
        if has_name(column.header, (*aliases.ITEM, *aliases.LOCATION)) or len(column.values) > 30:
            continue
        others = filter_by_word(measures := column.texts.to_pylist(), _OTHER_MEASURES)
        sales = sorted({*filter_by_word(measures, (*aliases.SALES_WORDS, "demand", "history", "orders"))} - {*others})
        if others and sales:
            raise InputError(
                f'{table.name}: "{column.header}" has rows of {format_headers(others)} among those of demand; '
                f'keep only the sales, as in --filter "demand: {column.header} = {sales[0]}".'
            )


def is_withdrawn_status(status: str) -> bool:
    """Return whether an item with this `status` is no longer sold."""
    return has_status(status, "withdrawn")
