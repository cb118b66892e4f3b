"""Per-item settings as floats, so that item columns, flags and what-ifs can be layered as arrays."""

import math
from enum import IntEnum
from typing import Any

from invsim.config.days import DaySet
from invsim.config.types import Duration
from invsim.data.calendar import Calendar
from invsim.errors import InputError


class ServiceLevelMode(IntEnum):
    """How the target quantile is chosen. The column `service_level_mode` holds it beside `service_level`."""

    FIXED = 0
    CRITICAL = 1
    AUTO = 2

    @classmethod
    def from_setting(cls, service_level: object) -> ServiceLevelMode:
        """Return the mode of a validated `service_level`: a keyword or a number."""
        return cls[service_level.upper()] if isinstance(service_level, str) else cls.FIXED


def encode_setting(name: str, value: Any, calendar: Calendar, location: str = "") -> float:
    """Return the validated `value` of setting `name` as a float.

    Durations become fractional periods, dates period indices and `shortage` 1 for "backorder". A `service_level`
    keyword has no numeric value and becomes NaN.
    """
    if isinstance(value, Duration):
        periods = calendar.to_fractional_periods(value)
        # These settings are rounded down, and "60 days" means two months although two months average 61 days.
        if name in ("shelf_life", "single_purchase") and calendar.period in ("month", "quarter"):
            return math.ceil(periods) if periods >= math.ceil(periods) * 0.985 else periods
        return periods
    try:
        if isinstance(value, DaySet):
            return calendar.register_day_set(value)
        if name in ("launch", "discontinued", "sell_until", "start", "end", "forecast_cutoff"):
            return calendar.get_period_index(value)
    except ValueError as repair:
        raise InputError(f"{location}{': ' if location else ''}{name} is {value}. {repair}") from None
    if name == "shortage":
        return float(value == "backorder")
    return math.nan if isinstance(value, str) else float(value)
