"""Overrides: the settings that a plan or a what-if may change, absolutely or relative to each item's value."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from invsim.config.days import DaySet
from invsim.config.naming import get_rule_name
from invsim.config.per_item import PER_ITEM_SETTINGS, validate_setting
from invsim.config.plan_settings import PlanSettings
from invsim.config.types import Duration
from invsim.errors import InputError, format_suggestion

_OVERRIDABLE = ("model", *PlanSettings.model_fields)
_ABSOLUTE_ONLY = ("shortage", "service_level", "launch", "discontinued", "sell_until", "order_days", "supplier_closed")
_FRACTIONS = ("margin", "holding_rate", "short_chance", "short_share", "write_off_rate")
_SIGNED = ("opening_stock", "on_hand", "reorder_point")


@dataclass(frozen=True)
class RelativeOverride:
    """Maps each item's value to value x `factor` + `sign` x `step`. `text` is the user's input."""

    text: str
    factor: float = 1.0
    step: float | Duration = 0.0
    sign: int = 1


def serialize_value(value: Any) -> Any:
    """Return a validated `value` as it is written in a scenario file; a rule object becomes its name."""
    if isinstance(value, RelativeOverride):
        return value.text
    if isinstance(value, Duration):
        return value.serialize()
    if isinstance(value, DaySet):
        return str(value)
    return get_rule_name(value) if hasattr(value, "need") else value


def parse_override(name: str, value: Any, location: str) -> Any:
    """Return `value` as a validated value of setting `name`, or as a `RelativeOverride`.

    >>> parse_override("moq", "x2", "what_if").factor, parse_override("lead_time", "+1 week", "what_if").step
    (2.0, Duration(amount=1.0, unit='week'))
    """
    if name == "model":
        return value
    if value is None:
        raise InputError(f"{location}: {name} is empty; set a value or omit the setting.")
    text = value.strip() if isinstance(value, str) and name in PER_ITEM_SETTINGS and name not in _ABSOLUTE_ONLY else ""
    if multiplier := re.fullmatch(r"[xX*]\s*(\d*\.?\d+)", text):
        return RelativeOverride(text, factor=float(multiplier[1]))
    if text[:1] not in ("+", "-") or (text[0] == "-" and name in _SIGNED and not text.endswith("%")):
        return validate_setting(name, value, location)
    sign = 1 if text[0] == "+" else -1
    # "+5%" adds 5 percentage points to a fraction, and multiplies any other setting by 1.05.
    if (percentage := re.fullmatch(r".\s*(\d*\.?\d+)\s*%", text)) and name not in _FRACTIONS:
        return RelativeOverride(text, factor=1 + sign * float(percentage[1]) / 100)
    return RelativeOverride(text, step=validate_setting(name, text[1:].strip(), location), sign=sign)


def validate_shortage_settings(names: Iterable[str], location: str) -> None:
    if {"cost_ratio", "shortage_cost"} <= set(names):
        raise InputError(f"{location}: cost_ratio and shortage_cost both define the shortage cost; set only one.")


def normalize_overrides(overrides: Any, location: str, setting_names: Iterable[str]) -> dict[str, Any]:
    """Return `overrides` with normalised keys. Reject a key that is unknown or cannot differ between plans."""
    if not isinstance(overrides, Mapping):
        raise InputError(f"{location} is {overrides!r}; expected a table of settings, such as {{lead_time = 2}}.")
    normalized = {str(name).strip().replace("-", "_"): value for name, value in overrides.items()}
    for name in normalized:
        if name not in _OVERRIDABLE and name in setting_names and name != "models":
            raise InputError(f"{location}: {name} is the same for a whole run; start a separate run for each value.")
        if name not in _OVERRIDABLE:
            raise InputError(f'{location}: unknown setting "{name}".{format_suggestion(name, _OVERRIDABLE)}')
    validate_shortage_settings(normalized, location)
    return normalized
