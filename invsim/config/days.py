"""Sets of days, such as a supplier's order days or closures."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from invsim.config.types import parse_period_label

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ERROR_MESSAGE = 'expected weekdays, dates or ranges, such as "mon thu" or "2025-01-27..2025-02-09", or "none"'


@dataclass(frozen=True)
class DaySet:
    """The union of `weekdays` (Monday is 0) and inclusive `ranges` of dates or period numbers."""

    weekdays: tuple[int, ...] = ()
    ranges: tuple[tuple[int | date, int | date], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.weekdays or self.ranges)

    def __str__(self) -> str:
        ranges = (str(first) if first == last else f"{first}..{last}" for first, last in self.ranges)
        return " ".join([*(_WEEKDAYS[day][:3] for day in self.weekdays), *ranges]) or "none"


def parse_day_set(value: Any) -> DaySet:
    """Parse text, a date, or a list of either.

    >>> str(parse_day_set("Thursday, Mon; 2025-01-27 to 2025-02-09"))
    'mon thu 2025-01-27..2025-02-09'
    """
    if isinstance(value, DaySet):
        return value
    entries = value if isinstance(value, list | tuple) else [value]
    text = " ".join(str(parse_period_label(entry) if isinstance(entry, date) else entry) for entry in entries).lower()
    weekdays, ranges = set(), set()
    for token in re.findall(r"[^\s,;/]+", re.sub(r"\s*\.\.\s*|\s+to\s+|(?<=[a-z])-(?=[a-z])", "..", text)):
        first, _, last = token.partition("..")
        if (first_day := _find_weekday(first)) is not None and (last_day := _find_weekday(last or first)) is not None:
            weekdays |= {(first_day + offset) % 7 for offset in range((last_day - first_day) % 7 + 1)}
        elif token != "none":
            ranges.add(_parse_range(first, last or first))
    if len({type(first) for first, _ in ranges}) > 1:
        raise ValueError(_ERROR_MESSAGE)
    return DaySet(tuple(sorted(weekdays)), tuple(sorted(ranges)))


def _find_weekday(prefix: str) -> int | None:
    return next((day for day, name in enumerate(_WEEKDAYS) if len(prefix) > 1 and name.startswith(prefix)), None)


def _parse_range(first_text: str, last_text: str) -> tuple[int | date, int | date]:
    with suppress(TypeError, ValueError):
        first, last = parse_period_label(first_text), parse_period_label(last_text)
        # "2025-02" parses as its first day, although it almost certainly means the whole month.
        if not re.fullmatch(r"\d{4}-\d\d", last_text) and first <= last:  # type: ignore[operator]
            return first, last
    raise ValueError(_ERROR_MESSAGE)


type DaySetField = Annotated[DaySet, PlainValidator(parse_day_set), PlainSerializer(str)]
