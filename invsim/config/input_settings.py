"""Settings for the location and the format of the input tables."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, PlainValidator

from invsim.config.naming import ExpandNames
from invsim.config.table_mappings import ROLE_SETTINGS, parse_columns, parse_filters
from invsim.config.types import IgnoreCase, Names, PeriodLabel, PositiveSpan, SettingsGroup, define_setting
from invsim.errors import InputError

TABLE_SETTINGS = ("demand", "forecasts", "items", "in_stock", "open_orders", "recorded_orders", "deliveries")
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


def _validate_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError('expected an encoding such as "utf-8", "cp1250" or "shift_jis"') from None
    return name


def _parse_header_rows(value: Any) -> int | str:
    """Return a number of rows, or the first and last row number as in "4-5"."""
    is_list = isinstance(value, list | tuple | range)
    text = ",".join(map(str, value)) if is_list else str(value).replace(" ", "")
    if re.fullmatch(r"[1-9][0-9]?([-,][1-9][0-9]?)*", text):
        numbers = [int(number) for number in re.split("[-,]", text)]
        return f"{min(numbers)}-{max(numbers)}" if is_list or len(numbers) > 1 else numbers[0]
    raise ValueError('expected a number of rows such as 2, or row numbers from 1 to 99 such as "4-5"')


class InputSettings(SettingsGroup):
    """Tables"""

    @property
    def named_models(self) -> set[str]:
        """Model names in the settings. A forecast column with such a header is always read as a model."""
        return set()

    def get_columns(self, table_kind: str) -> dict[str, list[str]]:
        """Return the entry of `columns` for `table_kind`, which for demand includes `id_column` and its siblings."""
        columns = dict(self.columns.get(table_kind, {}))
        for role, setting in ROLE_SETTINGS.items() if table_kind == "demand" else ():
            names = [value] if isinstance(value := getattr(self, setting), str) else value
            if names and columns.setdefault(role, names) != names:
                raise InputError(f"{setting} is {names}, and columns has {columns[role]} for demand.{role}; omit one.")
        return columns

    demand: Any = define_setting(None, "Sales history: unique_id, ds, y.", fallback="the made-up demo catalogue")
    forecasts: Annotated[list[Any] | None, ExpandNames] = define_setting(
        None,
        "Backtests from other tools: unique_id, cutoff, ds and a column per model. "
        'To name one: {old = "a.csv"}, or as a flag "old: a.csv".',
    )
    items: Any = define_setting(None, "A row per item: unique_id, any per-item setting, and labels.")
    in_stock: Any = define_setting(
        None, "Whether each item was available in each period, in any layout that demand may have."
    )
    open_orders: Any = define_setting(None, "Orders on their way: unique_id, ds (arrival), quantity.")
    recorded_orders: Any = define_setting(None, "Orders as they were really placed: unique_id, ds (placed), quantity.")
    deliveries: Any = define_setting(
        None, "Past deliveries: unique_id, placed, received and, if known, quantity_ordered and quantity_received."
    )
    columns: Annotated[dict[str, dict[str, list[str]]], PlainValidator(parse_columns)] = define_setting(
        {}, 'Table to role to column, such as {items = {on_hand = "Actual Qty"}}.'
    )
    filters: Annotated[dict[str, list[str]], PlainValidator(parse_filters)] = define_setting(
        {}, 'Table to conditions that its rows must meet, such as {demand = ["Status != Draft"]}.'
    )
    id_column: Names = define_setting(None, "The column, or columns, that identify an item.", fallback="found by name")
    date_column: str | None = define_setting(None, "The column that holds the period.", fallback="found by name")
    quantity_column: str | None = define_setting(None, "The column that holds the demand.", fallback="found by name")
    count_rows: bool = define_setting(False, "Each row of demand is one unit, as in a till's log.")
    keep_last_period: bool = define_setting(
        False, "Use the last period even if its sales collapse, as they do in an export made partway through it."
    )
    period: Annotated[Literal["day", "week", "month", "quarter"] | None, IgnoreCase] = define_setting(
        None,
        "Sum demand into days, weeks, months or quarters. With numbered periods it only says how long one is.",
        fallback="the data's own",
    )
    week_start: Annotated[Weekday, IgnoreCase] = define_setting(
        "monday", "The day on which a week begins, when days are summed."
    )
    week_label: Annotated[Literal["start", "end"] | None, IgnoreCase] = define_setting(
        None,
        'Whether a date of weekly demand is the "start" or the "end" of its week.',
        fallback="from the column's name or a backtest's actuals, else the start",
    )
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, IgnoreCase] = define_setting(
        None, 'How to read 01/02/2024 where the file leaves it open: "dmy", "mdy" or "ymd".', fallback="from the dates"
    )
    decimal_mark: Annotated[Literal["point", "comma"] | None, IgnoreCase] = define_setting(
        None,
        'How to read 1.200 where the file leaves it open: "point" (1.2) or "comma" (1200).',
        fallback="from the data",
    )
    separator: Annotated[Literal["comma", "semicolon", "tab", "bar"] | None, IgnoreCase] = define_setting(
        None, 'Between the cells of text files: "comma", "semicolon", "tab" or "bar".', fallback="detected"
    )
    encoding: Annotated[str, AfterValidator(_validate_encoding)] | None = define_setting(
        None, 'Of text files, such as "cp1250" or "shift_jis".', fallback="UTF-8, UTF-16 or Windows-1252, detected"
    )
    quote_mark: Annotated[Literal["double", "none"] | None, IgnoreCase] = define_setting(
        None,
        'Around the cells of text files: "double", or "none" if a quotation mark is ordinary text.',
        fallback="double, and an unclosed one stops the run",
    )
    header_rows: Annotated[int | str, PlainValidator(_parse_header_rows)] | None = define_setting(
        None, 'The rows that form the header of demand: how many, or which, as in "4-5".', fallback="one, detected"
    )
    repeated_rows: Annotated[Literal["drop", "sum"] | None, IgnoreCase] = define_setting(
        None, 'For rows that an earlier file of the same table also has: "drop" or "sum".', fallback="the run stops"
    )
    sheet: str | None = define_setting(
        None, 'The sheet that holds demand. For any table, write "book.xlsx#Sheet".', fallback="the one that fits"
    )
    forecast_lag: PositiveSpan | None = define_setting(
        None, "For a forecast table with no cutoff: periods from the last one observed to the one forecast."
    )
    forecast_cutoff: PeriodLabel | None = define_setting(
        None, "For a forecast table with no cutoff: the last period observed when all of it was made."
    )
