"""The settings that may be a column of the items table, and the validation of a single value."""

from typing import Any

from pydantic import ValidationError

from invsim.config.plan_settings import PlanSettings
from invsim.config.types import SettingsGroup
from invsim.errors import InputError

_PER_PLAN_ONLY = ("rule", "target_fill_rate", "uncertainty")
PER_ITEM_SETTINGS = tuple(name for name in PlanSettings.model_fields if name not in _PER_PLAN_ONLY)


def validate_setting(name: str, value: Any, location: str, group: type[SettingsGroup] = PlanSettings) -> Any:
    """Return the validated `value` of setting `name`, or raise an `InputError` that starts with `location`."""
    try:
        return getattr(group.model_validate({name: value}), name)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
        value_text = f'"{value}"' if isinstance(value, str) else value
        message = f"invalid {name} {value_text}; {reason}{'' if reason.endswith(('.', '?')) else '.'}"
        raise InputError(f"{location}: {message}" if location else message) from None
