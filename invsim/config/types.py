"""Field types of the settings. A parser raises ValueError("expected ..."), which `validate_setting` completes."""

import datetime
import math
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, PlainValidator

DAYS_PER_UNIT = frozendict(day=1.0, week=7.0, month=365.25 / 12, quarter=365.25 / 4, year=365.25)
_UNITS_BY_SPELLING = frozendict(
    {spelling: unit for unit in DAYS_PER_UNIT for spelling in (unit, unit + "s", unit[0])}
    | {"wk": "week", "wks": "week", "mo": "month", "": "period", "period": "period", "periods": "period"}
)


class SettingsGroup(BaseModel):
    """Related settings; each layer receives the group that it needs. A subclass's docstring is its help heading."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True)


def define_setting(default: Any, description: str, *, fallback: str | None = None) -> Any:
    """Return the field of a setting. `fallback` describes what applies when the value is None."""
    return Field(default, description=description, json_schema_extra={"fallback": fallback})


@dataclass(frozen=True)
class Duration:
    """A length of time in periods or in a calendar unit. `Calendar` converts it to periods."""

    amount: float
    unit: str = "period"

    def __str__(self) -> str:
        return f"{self.amount:g} {self.unit}{'' if self.amount == 1 else 's'}"

    def serialize(self) -> float | str:
        """Return the value as it is written in a scenario file."""
        if self.unit != "period":
            return str(self)
        return int(self.amount) if self.amount == int(self.amount) else self.amount


def _parse_number(value: Any, expected: str, minimum: float = -math.inf, maximum: float = math.inf) -> float:
    """Return `value` as a finite float from `minimum` to `maximum`. `expected` describes a valid value."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except TypeError, ValueError:
        number = math.nan
    if not (math.isfinite(number) and minimum <= number <= maximum):
        raise ValueError(f"expected {expected}")
    return number


def parse_duration(value: Any) -> Duration:
    """Parse a number of periods, text with a unit, or a timedelta.

    >>> parse_duration("14 Days")
    Duration(amount=14.0, unit='day')
    """
    expected, unit = 'a number of periods or a duration such as "14 days"', "period"
    if isinstance(value, Duration):
        return value
    if isinstance(value, datetime.timedelta):
        value, unit = value / datetime.timedelta(days=1), "day"
    elif isinstance(value, str):
        match = re.fullmatch(r"\s*([\d.]+)\s*([a-z]*)\s*", value.lower())
        if not match or match[2] not in _UNITS_BY_SPELLING:
            raise ValueError(f"expected {expected}")
        value, unit = match[1], _UNITS_BY_SPELLING[match[2]]
    return Duration(_parse_number(value, expected, 0, 1e6), unit)


def _parse_positive_duration(value: Any) -> Duration:
    if (duration := parse_duration(value)).amount == 0:
        raise ValueError('expected at least one period or a duration such as "7 days"')
    return duration


def _is_percentage(value: Any) -> bool:
    return isinstance(value, str) and value.strip().endswith("%")


def _parse_fraction(value: Any, expected: str, maximum: float = math.inf) -> float:
    """Parse a number such as 0.2 or a percentage such as "20%", from 0 to `maximum`."""
    fraction = _parse_number(value.strip()[:-1], expected) / 100 if _is_percentage(value) else value
    return _parse_number(fraction, expected, 0, maximum)


def _parse_share(value: Any, expected: str = 'a share between 0 and 1, such as 0.95 or "95%"') -> float:
    """Parse a fraction strictly between 0 and 1. A bare number above 1 is a percentage: 95 cannot mean 9,500%."""
    share = _parse_fraction(value, expected)
    if share > 1 and not _is_percentage(value):
        share /= 100
    if not 0 < share < 1:
        raise ValueError(f"expected {expected}")
    return share


def _parse_rate(value: Any) -> float:
    # 25 could be 25% or 2,500%, so a bare number above 2 is rejected as ambiguous.
    return _parse_fraction(value, 'a rate such as 0.25 or "25%"', math.inf if _is_percentage(value) else 2)


def _parse_service_level(value: Any) -> float | str:
    if (keyword := str(value).strip().lower()) in ("auto", "critical"):
        return keyword
    return _parse_share(value, '"auto", "critical" or a share between 0 and 1, such as 0.95 or "95%"')


def parse_period_label(value: Any) -> int | datetime.date:
    """Parse a date, an ISO date or month, or the number of a period."""
    if isinstance(value, datetime.date):
        return datetime.date(value.year, value.month, value.day)
    text = str(value).strip()
    if re.fullmatch(r"-?\d{1,15}(\.0)?", text):
        return int(float(text))
    try:
        return datetime.date.fromisoformat(text + "-01" if len(text) == 7 else text[:10])
    except ValueError:
        raise ValueError("expected a date such as 2024-03-31, or a whole number if the periods are numbered") from None


IgnoreCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
WrapInList = BeforeValidator(lambda value: value if value is None or isinstance(value, list | tuple) else [value])
# Not a `type` statement, which would hide the list from the command line's flag builder.
Names = Annotated[list[str] | None, WrapInList]

type Number = Annotated[float, PlainValidator(lambda value: _parse_number(value, "a number", -1e15, 1e15))]
type Amount = Annotated[float, PlainValidator(lambda value: _parse_number(value, "a number, 0 or more", 0, 1e15))]
type Count = Annotated[int, Field(ge=1)]
type Share = Annotated[float, PlainValidator(_parse_share)]
type Fraction = Annotated[
    float, PlainValidator(lambda value: _parse_fraction(value, 'a share from 0 to 1, such as 0.2 or "20%"', 1))
]
type Rate = Annotated[float, PlainValidator(_parse_rate)]
type ServiceLevel = Annotated[float | Literal["auto", "critical"], PlainValidator(_parse_service_level)]
type Span = Annotated[Duration, PlainValidator(parse_duration), PlainSerializer(Duration.serialize)]
type PositiveSpan = Annotated[Duration, PlainValidator(_parse_positive_duration), PlainSerializer(Duration.serialize)]
type PeriodLabel = Annotated[int | datetime.date, PlainValidator(parse_period_label)]
