"""The settings `columns` and `filters`, which have an entry per table."""

from collections.abc import Collection, Mapping
from typing import Any

from invsim.config.per_item import PER_ITEM_SETTINGS
from invsim.config.row_conditions import parse_condition
from invsim.errors import format_suggestion

TIME_SETTINGS = ("lead_time", "review_period", "cover", "lead_time_sd", "rest_after", "shelf_life", "single_purchase")
ITEM_LABELS = ("description", "supplier", "category", "product", "warehouse", "abc_class", "status", "currency", "unit")
TABLE_ROLES = frozendict(
    demand=("unique_id", "ds", "y", "stock_change", "in_stock", "status", "unit", "label"),
    forecasts=("unique_id", "ds", "cutoff", "y", "sample_id"),
    items=(
        *("unique_id", "label", *ITEM_LABELS, *PER_ITEM_SETTINGS),
        *(f"{setting}_{unit}" for setting in TIME_SETTINGS for unit in ("days", "weeks", "months")),
    ),
    in_stock=("unique_id", "ds", "in_stock", "label"),
    open_orders=("unique_id", "ds", "quantity", "quantity_received", "status", "unit", "label"),
    recorded_orders=("unique_id", "ds", "quantity", "status", "unit", "label"),
    deliveries=("unique_id", "placed", "received", "quantity_ordered", "quantity_received", "label"),
)
"""The roles of each table, which are also its canonical column names."""
ROLE_SETTINGS = frozendict(unique_id="id_column", ds="date_column", y="quantity_column")
"""The roles of the demand table that also have a setting of their own."""
_ROLE_ALIASES = frozendict(id="unique_id", item="unique_id", date="ds", quantity="y", y="quantity")
_MULTIPLE_COLUMN_ROLES = ("unique_id", "label", "status")


def parse_columns(value: Any) -> dict[str, dict[str, list[str]]]:
    """Return the headers of each role of each table.

    >>> parse_columns({"demand": {"quantity": "Sold"}})
    {'demand': {'y': ['Sold']}}
    """
    columns: dict[str, dict[str, list[str]]] = {}
    for table, roles in _parse_tables(value, '{"items": {"on_hand": "Actual Qty"}}').items():
        if not isinstance(roles, Mapping):
            raise ValueError(f'expected a column for each role of {table}, such as {{"unique_id": "Part"}}')
        for name, headers in roles.items():
            role = name if name in TABLE_ROLES[table] else _ROLE_ALIASES.get(name, name)
            role, headers = _parse_name(role, TABLE_ROLES[table], f"a role of {table}"), _parse_texts(headers)
            if not headers or (
                len(headers) > 1 and role not in _MULTIPLE_COLUMN_ROLES and (table, role) != ("demand", "y")
            ):
                raise ValueError(f"expected one column for {table}.{role}")
            columns.setdefault(table, {})[role] = headers
    return columns


def parse_filters(value: Any) -> dict[str, list[str]]:
    """Return the valid conditions of each table, as text."""
    tables = _parse_tables(value, '{"demand": ["Status != Draft"]}')
    filters = {table: _parse_texts(conditions) for table, conditions in tables.items()}
    for conditions in filters.values():
        for condition in conditions:
            parse_condition(condition)
    return filters


def merge_table_mappings(lower: Mapping[str, Any], higher: Mapping[str, Any]) -> dict[str, Any]:
    """Merge two values of `columns` or `filters`. A role of `higher` replaces that of `lower`; conditions add up."""
    merged = {**lower, **higher}
    for table in lower.keys() & higher.keys():
        first, second = lower[table], higher[table]
        merged[table] = first | second if isinstance(first, dict) else list(dict.fromkeys(first + second))
        if "label" in first and "label" in second:
            merged[table]["label"] = first["label"] + second["label"]
    return merged


def format_options(settings: Mapping[str, Any]) -> list[str]:
    """Return the command-line arguments for `settings`, whose plain values are text or True.

    >>> format_options({"count_rows": True, "columns": {"items": {"moq": ["Lot"]}}})
    ['--count-rows', '--column', 'items.moq=Lot']
    """
    options = []
    for name, value in settings.items():
        if name == "columns":
            texts = [
                f"{t}.{role}={h}" for t, roles in value.items() for role, headers in roles.items() for h in headers
            ]
            options += [part for text in texts for part in ("--column", text)]
        elif name == "filters":
            options += [part for table in value for text in value[table] for part in ("--filter", f"{table}: {text}")]
        else:
            options += [f"--{name.replace('_', '-')}", *([] if value is True else [value])]
    return options


def _parse_tables(value: Any, example: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"expected an entry per table, such as {example}")
    return {_parse_name(table, TABLE_ROLES, "a table"): entry for table, entry in value.items()}


def _parse_name(value: Any, names: Collection[str], meaning: str) -> str:
    if (name := str(value).strip().replace("-", "_")) not in names:
        examples = ", ".join(list(names)[:12])
        raise ValueError(f'"{name}" is not {meaning}.{format_suggestion(name, names) or f" Examples: {examples}."}')
    return name


def _parse_texts(value: Any) -> list[str]:
    entries = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(entry, str | int) for entry in entries):
        raise ValueError(f"expected text or a list of texts, not {value!r}")
    return list(map(str, entries))
