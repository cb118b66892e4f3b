"""Evidence for the key and date columns of any table."""

import re
from collections.abc import Sequence

from invsim.errors import InputError
from invsim.io.parsing import aliases
from invsim.io.parsing.aliases import exclude_headers, filter_by_word, find_headers
from invsim.io.parsing.dates import is_date
from invsim.io.parsing.identifiers import ItemIndex, read_item_ids
from invsim.io.parsing.numbers import is_mostly_numeric
from invsim.io.parsing.table import Table
from invsim.io.schema.mapping import ColumnRoles, format_role_option, format_samples


def infer_key_by_name(table: Table, headers: Sequence[str]) -> list[str]:
    """Return the item column among `headers`, with the location column if there is one."""
    item = find_headers(headers, aliases.ITEM)[:1]
    if not item or is_canonical_key(item):
        return item
    return sorted(item + find_headers(headers, aliases.LOCATION)[:1], key=table.headers.index)


def is_canonical_key(key: Sequence[str]) -> bool:
    """Return whether `key` contains `unique_id`, which marks a table that was prepared for a program."""
    return bool(find_headers(key, ["unique id"]))


def infer_join_key(table: Table, headers: Sequence[str], item_index: ItemIndex) -> list[str]:
    """Return the named key among `headers` that matches the most ids of `item_index`, or [] if there is none."""
    key_by_name = infer_key_by_name(table, headers)
    single_columns = [[header] for header in find_headers(headers, aliases.ITEM) + filter_by_word(headers, ["sku"])]
    keys = [find_demand_key(headers, item_index), key_by_name, key_by_name[::-1], *single_columns]
    candidates = [list(key) for key in dict.fromkeys(map(tuple, keys)) if key]
    if len(candidates) < 2:
        return candidates[0] if candidates else []
    return max(candidates, key=lambda key: count_matches(table, key, item_index))


def select_join_key(roles: ColumnRoles, headers: Sequence[str], *item_indexes: ItemIndex) -> list[str]:
    """Return the key by name, or else the column with the most ids of the first of `item_indexes` that any has."""
    if "unique_id" in roles.assigned:
        return roles.get("unique_id")
    table, key = roles.table, infer_join_key(roles.table, headers, item_indexes[0])
    # Small numbers match numeric ids by chance.
    others = [header for header in headers if header == headers[0] or not is_mostly_numeric(table, header)]
    for candidates in ([key] if key else [], [[header] for header in others]):
        for item_index in item_indexes if candidates else ():
            counts = [count_matches(table, candidate, item_index) for candidate in candidates]
            if max(counts):
                return roles.assign("unique_id", candidates[counts.index(max(counts))])
    return roles.assign("unique_id", key)


def count_matches(table: Table, key: Sequence[str], item_index: ItemIndex) -> int:
    if len(key) == 1:
        return int(item_index.contains(table.get_column(key[0]).texts.to_pylist()).sum())
    return int(item_index.contains(read_item_ids(table.filter_rows(~table.find_blank_rows(*key)), key).ids).sum())


def find_demand_key(headers: Sequence[str], item_index: ItemIndex) -> list[str]:
    """Return the `headers` that are named like the demand's key columns, or [] if any is missing."""
    key = [header for name in item_index.key for header in find_headers(headers, [name])[:1]]
    return key if len(key) == len(item_index.key) else []


def find_date_columns(table: Table, headers: Sequence[str], names: Sequence[str] = ()) -> list[str]:
    """Return the columns with the best evidence of being the periods. `names` precede all aliases except `ds`."""
    if matches := find_headers(headers, ("ds", *names, *aliases.DATE)):
        return matches[:1]
    dated = [header for header in headers if is_mostly_dates(table, header)]
    return dated or find_headers(headers, aliases.PERIOD) or filter_by_word(headers, ["date"])


def infer_date_column(table: Table, headers: Sequence[str], table_kind: str, names: Sequence[str] = ()) -> str:
    if len(candidates := find_date_columns(table, headers, names)) != 1:
        samples, option = format_samples(table, candidates or headers), format_role_option(table_kind, "ds")
        raise InputError(f"{table.name}: which column has the dates? {samples}. Name it with {option}.")
    return candidates[0]


def is_mostly_dates(table: Table, header: str) -> bool:
    sample, compact_date = table.sample_texts(header)[:20], r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
    return sum(is_date(text) or bool(re.fullmatch(compact_date, text)) for text in sample) > len(sample) / 2


def find_item_columns(roles: ColumnRoles, headers: Sequence[str]) -> list[str]:
    """Return the `headers` that are named as item ids, best first."""
    if names := roles.profile.columns.get("unique_id"):
        return [*filter(roles.table.sample_texts, find_headers(headers, names))][:1]
    return list(dict.fromkeys(find_headers(headers, aliases.ITEM) + filter_by_word(headers, ["sku"])))


def find_location(table: Table, headers: Sequence[str]) -> list[str]:
    """Return the location column if it has several values. One store's export has the ids of its items table."""
    return [h for h in find_headers(headers, aliases.LOCATION)[:1] if (~table.get_column(h).is_blank).sum() > 1]


def infer_demand_key(roles: ColumnRoles, headers: list[str], date: str) -> list[str]:
    """Return the key by name, unless another id column is finer, like a code for each size of a product name."""
    table, items = roles.table, find_item_columns(roles, headers)
    # A database numbers its rows in a column `id`.
    items = [h for h in items if not (find_headers([h], ["id"]) and len(headers) > 2 and table.is_unique_key([h]))]
    if not items or is_canonical_key(items):
        return items[:1]
    item, locations = items[0], find_location(table, headers)
    for other in [] if aliases.has_word(item, ["sku"]) else items[1:]:
        item_count, count = len(table.get_column(item).values), len(table.get_column(other).values)
        is_finer = item_count < count <= table.row_count / 2 and count == table.count_distinct([item, other])
        if not is_finer or table.find_blank_rows(other).any() or table.is_unique_key([item, *locations, date]):
            continue
        if table.is_unique_key([other, *locations, date]):
            return sorted([other, *locations], key=table.headers.index)
        text = f'{table.name}: some items of "{item}" have several of "{other}", and these are summed.'
        roles.context.add_flag("finer_ids", f"{text} To keep them apart, set --id-column.")
    return sorted([item, *locations], key=table.headers.index)


def infer_key_by_values(roles: ColumnRoles, headers: list[str], date: str) -> list[str]:
    """Return the key of a table without a named id: the column that has one row per period, or a description."""
    table, locations = roles.table, find_location(roles.table, headers)
    if locations and table.is_unique_key([*locations, date]):
        return locations
    headers = exclude_headers(headers, locations + filter_by_word(headers, aliases.MONEY_WORDS))
    texts = [header for header in headers if not is_mostly_numeric(table, header)]
    # Ids recur in many periods and are unique within one. Quantities may satisfy the second by chance.
    max_id_count = table.row_count / max(len(table.get_column(date).values) / 2, 2)
    recurring = [
        header for header in headers if header in texts or len(table.get_column(header).values) <= max_id_count
    ]
    unique = [header for header in recurring if table.is_unique_key([header, *locations, date])]
    described = find_headers(texts, exclude_headers(aliases.ATTRIBUTES["description"], ["name"]))
    contrary_words = (*aliases.NON_SALES_WORDS, "time", "transaction", "invoice", "order", "receipt")
    unique = exclude_headers(unique, filter_by_word(unique, contrary_words))
    evident = exclude_headers([h for h in unique if h in texts], described) or described or unique
    if len(evident) == 1 or (locations and not texts):
        return sorted(evident[:1] + locations, key=table.headers.index)
    candidates = evident or texts or headers
    question = f"which column has the item ids? {format_samples(table, candidates)}. Name it with --id-column."
    return roles.ask("unique_id", sorted((evident or texts)[:1] + locations, key=table.headers.index), question)
