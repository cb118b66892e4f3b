"""Text generated from the settings schema: a commented scenario file and the reference page."""

import json
import textwrap
from collections.abc import Mapping
from typing import Any

from pydantic.fields import FieldInfo

from invsim.config.naming import Named
from invsim.config.overrides import serialize_value
from invsim.config.per_item import PER_ITEM_SETTINGS
from invsim.config.scenario import SETTINGS_GROUPS
from invsim.config.toml import SCENARIO_FORMAT

_TABLE_EXAMPLES = """
# Settings for all items with this name in the supplier column. An item's own cell wins.
# [suppliers."Acme"]
# lead_time = "3 weeks"
# supplier_min_value = 500

# Each plan is a row of the results. "current" is the one that the others are measured against.
# [plans.current]
# rule = "min_max"
# reorder_point = 20
# order_up_to = 60

# Every combination is run. "+1 week" and "x2" change each item's own value.
# [what_if]
# cost_ratio = [2, 5, 10, 20]
# lead_time = ["+0", "+1 week"]
"""


def describe_default(field: FieldInfo) -> str:
    """Return the default of `field` as text, or "" if it has none."""
    assert isinstance(field.json_schema_extra, dict)
    literal = "" if field.default in (None, {}) else _format_toml(field.default)
    return str(field.json_schema_extra["fallback"] or literal)


def format_scenario_file(settings: Mapping[str, Any], heading: str) -> str:
    """Return a scenario file that assigns `settings` and lists every other setting as a comment."""
    lines = [*_wrap_comment(heading), "# Paths are relative to this file. To use a setting, remove the # before it."]
    lines += ["", f"format = {SCENARIO_FORMAT}"]
    if settings.get("holding_rate", 0) > 1:
        # A bare number this large could be a percentage, and would be rejected as ambiguous.
        settings = {**settings, "holding_rate": f"{settings['holding_rate'] * 100:g}%"}
    for group in SETTINGS_GROUPS:
        lines += ["", f"# ---- {group.__doc__} ----"]
        for name, field in group.model_fields.items():
            if name == "columns" and settings.get(name):
                lines += ["", *_wrap_comment(str(field.description))]
                for table, roles in settings[name].items():
                    lines += [f"{name}.{table}.{role} = {_format_toml(headers)}" for role, headers in roles.items()]
            elif name in settings and name != "scheduler":
                lines += ["", *_wrap_comment(str(field.description)), f"{name} = {_format_toml(settings[name])}"]
            elif name not in ("scheduler", "suppliers", "plans", "what_if"):
                lines += ["", *_format_unset_setting(name, field)]
    return "\n".join(lines) + "\n" + _TABLE_EXAMPLES


def _format_unset_setting(name: str, field: FieldInfo) -> list[str]:
    default = f" Default: {text}." if field.default is None and (text := describe_default(field)) else ""
    per_item = " May be a column of items." if name in PER_ITEM_SETTINGS else ""
    value = "" if field.default is None else f" {_format_toml(field.default)}"
    return [*_wrap_comment(f"{field.description}{default}{per_item}"), f"# {name} ={value}"]


def _wrap_comment(text: str) -> list[str]:
    return textwrap.wrap(text, 118, initial_indent="# ", subsequent_indent="# ")


def _format_toml(value: Any) -> str:
    value = {value.name: value.value} if isinstance(value, Named) else serialize_value(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_format_toml(key)} = {_format_toml(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_format_toml, value)) + "]"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    # Numbers, booleans and strings have the same syntax in JSON and TOML.
    return json.dumps(value, ensure_ascii=False, default=str)
