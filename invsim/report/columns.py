"""The heading and the value format of each table column, shared by the HTML page and the workbook."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from invsim.report.findings import RunMetadata
from invsim.report.formatting import format_number, format_percent
from invsim.study.action_schema import REFERENCE_SUFFIX

type ColumnKind = Literal["text", "setting", "date", "number", "score", "quantity", "share", "risk", "money", "stock"]
"""A `quantity` is entered in an order, so it is never rounded to three digits. A `stock` is money or units."""

_COLUMN_FORMATS: frozendict[str, tuple[str, ColumnKind]] = frozendict(
    {
        "plan": ("Plan", "text"),
        "model": ("Forecast", "text"),
        "rule": ("Rule", "text"),
        "unique_id": ("Item", "text"),
        "description": ("Description", "text"),
        "supplier": ("Supplier", "text"),
        "category": ("Category", "text"),
        "items": ("Items", "number"),
        "demand": ("Units demanded", "number"),
        "fill_rate": ("Fill rate", "share"),
        "fill_rate_by_value": ("Fill rate by value", "share"),
        "stockout_periods": ("Stockouts", "number"),
        "units_short": ("Units short", "number"),
        "short_value": ("Lost sales", "money"),
        "stock_value": ("Average stock", "stock"),
        "days_of_cover": ("Days of cover", "number"),
        "turns": ("Turns a year", "number"),
        "orders": ("Order lines", "number"),
        "units_expired": ("Units expired", "number"),
        "waste_share": ("Share wasted", "share"),
        "late_share": ("Late deliveries", "share"),
        "backorder_wait": ("Wait for a backorder", "number"),
        "cost_holding": ("Holding cost", "money"),
        "cost_shortage": ("Shortage cost", "money"),
        "cost_ordering": ("Ordering cost", "money"),
        "cost_waste": ("Waste cost", "money"),
        "cost_late": ("Cost of late supply", "money"),
        "cost_total": ("Total cost", "money"),
        "wape": ("WAPE", "share"),
        "bias_share": ("Bias", "share"),
        "mase": ("MASE", "number"),
        "action": ("Action", "text"),
        "why": ("Why", "text"),
        "saving": ("Saving", "money"),
        "check": ("Replay", "text"),
        "low": ("95% range, from", "money"),
        "high": ("to", "money"),
        "cost_difference": ("Extra cost", "money"),
        "status": ("Verdict", "text"),
        "ds": ("Period", "date"),
        "cheaper": ("Cheaper", "text"),
        "stock_change": ("Change in stock", "stock"),
        "raise": ("Raise", "number"),
        "cut or stop": ("Cut or stop", "number"),
        "reorder_point": ("Min", "quantity"),
        "order_up_to": ("Max", "quantity"),
        "cost_ratio": ("Cost ratio", "number"),
        "worth": ("A shortage costs", "text"),
        "ordered_for": ("Ordered for ratio", "number"),
        "paid_at": ("Paid at ratio", "number"),
        "extra": ("Extra cost", "money"),
        "extra_share": ("Extra share", "share"),
        "by": ("By", "text"),
        "group": ("Group", "text"),
        "forecast_error": ("Forecast error", "money"),
        "lot_rules": ("Lot rules", "money"),
        "unavoidable": ("Unavoidable", "money"),
        "lines": ("Order lines", "number"),
        "quantity": ("Order", "quantity"),
        "spend": ("Spend", "money"),
        "arrival": ("Arrives", "date"),
        "excess": ("Excess from lots", "number"),
        "excess_spend": ("Spend on excess", "money"),
        "risk_without": ("Risk without", "risk"),
        "risk_with": ("Risk with", "risk"),
        "on_hand": ("On hand", "quantity"),
        "on_order": ("On order", "quantity"),
        "forecast": ("Forecast", "number"),
        "metric": ("Metric", "text"),
        "winner": ("Best before the start", "text"),
        "before": ("Its score then", "number"),
        "holdout": ("On the holdout", "number"),
        "holdout_winner": ("Best in hindsight", "text"),
        "need": ("Need", "number"),
    }
)
_SHORTAGE_HEADINGS = frozendict(lost="Lost sales", backorder="Backordered sales", mixed="Lost or backordered sales")
MINUS_SIGN = "\N{MINUS SIGN}"
"""Unlike a hyphen, it allows no line break before the digits."""


@dataclass(frozen=True)
class ColumnFormat:
    name: str
    heading: str
    kind: ColumnKind

    @property
    def is_numeric(self) -> bool:
        return self.kind not in ("text", "setting", "date")


def get_column_format(name: str, metadata: RunMetadata) -> ColumnFormat:
    if name == "short_value":
        return ColumnFormat(name, _SHORTAGE_HEADINGS[metadata.shortage], "money")
    heading_and_kind = _COLUMN_FORMATS.get(name.removesuffix(REFERENCE_SUFFIX))
    return ColumnFormat(name, *heading_and_kind) if heading_and_kind else _get_default_format(name)


def _get_default_format(name: str) -> ColumnFormat:
    return ColumnFormat(name, name.replace("_", " ").capitalize(), "setting")


def get_setting_columns(metadata: RunMetadata) -> list[ColumnFormat]:
    """Return the formats of the what-if columns, whose values are displayed as entered."""
    # The setting holding_cost is a rate, and needs a different heading from the cost total in the same table.
    cost_headings = {heading for heading, kind in _COLUMN_FORMATS.values() if kind == "money"}
    return [
        replace(column, heading=f"{column.heading} a unit") if column.heading in cost_headings else column
        for column in map(_get_default_format, metadata.varied)
    ]


def select_columns(table: pd.DataFrame, names: Iterable[str], metadata: RunMetadata) -> list[ColumnFormat]:
    """Return the formats of those `names` that are columns of `table` with at least one non-empty value."""
    non_empty = (name for name in names if name in table and (table[name].notna() & (table[name] != "")).any())
    return [get_column_format(name, metadata) for name in non_empty]


def append_unit(label: str, kind: ColumnKind, metadata: RunMetadata) -> str:
    """Return `label` followed by the unit of `kind` in parentheses, if it has a known unit."""
    unit = "units" if kind == "stock" and not metadata.has_prices else metadata.money.unit
    return f"{label} ({unit})" if unit and kind in ("money", "stock") else label


def format_value(value: Any, kind: ColumnKind, metadata: RunMetadata) -> str:
    """Return `value` as the text of an HTML table cell, or "" if it is missing."""
    if pd.isna(value):
        return ""
    match kind:
        case "number" | "score":
            return format_number(value)
        case "quantity":
            return f"{value:,.3f}".rstrip("0").rstrip(".")
        case "share":
            return format_percent(value)
        case "risk":
            return "<1%" if value < 0.005 else ">99%" if value >= 0.995 else f"{value:.0%}"
        case "money":
            return MINUS_SIGN * (value < -1e-9) + metadata.money(abs(value))
        case "stock":
            return metadata.format_stock(value)
        case "date" if isinstance(value, pd.Timestamp):
            return str(value.date())
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def format_difference(value: float, kind: ColumnKind, metadata: RunMetadata) -> str:
    """Return `value` with its sign, in percentage points if `kind` is "share", or "" if it is missing."""
    if pd.isna(value):
        return ""
    magnitude = f"{abs(value) * 100:.1f} pp" if kind == "share" else format_value(abs(value), kind, metadata)
    if not any(digit in magnitude for digit in "123456789"):
        return "same" if abs(value) < 1e-9 else "about the same"
    return ("+" if value > 0 else MINUS_SIGN) + magnitude
