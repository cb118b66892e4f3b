"""Parses the column of one setting in the items table."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from invsim.arrays import BoolArray, FloatArray, TextArray
from invsim.config.per_item import validate_setting
from invsim.data.calendar import Calendar
from invsim.data.encoding import ServiceLevelMode, encode_setting
from invsim.io.context import ReadContext
from invsim.io.parsing.numbers import BLANK, ErrorFactory, parse_numbers
from invsim.io.parsing.table import Table, is_numeric, match_texts, to_mask
from invsim.io.parsing.timestamps import parse_timestamps
from invsim.io.schema.items import CURRENCIES, MONEY_SETTINGS, QUANTITY_SETTINGS, SettingColumn

_CURRENCY = rf"(?i)(?:us|[acr])?\$|[€£¥₹]|(?:{CURRENCIES})\.?"
_CURRENCY_SYMBOLS = frozendict({"usd": "$", "us$": "$", "eur": "€", "gbp": "£"})
_PIECE_UNITS = [unit for word in ("pcs", "pc", "units", "ea", "each") for unit in (word, word.upper())]
_TEXT_SETTINGS = ("order_days", "supplier_closed", "plan_for_lateness", "plan_for_expiry")
_SPREADSHEET_BLANK = r"^(?:#N/A|#NV|[$€£] *-|- *[$€£]|[Nn]ot stocked)$"  # Includes a dash in an accounting format.
_NUMBER_AND_UNIT = r"^\s*(?P<number>.*\d[.)-]?|)\s*(?P<unit>\D*?)\s*$"


def read_setting_column(
    table: Table, source: SettingColumn, calendar: Calendar, context: ReadContext
) -> dict[str, FloatArray]:
    """Return the parameter columns of one setting: a value per row, or NaN. Each distinct value is validated once."""
    column, setting, values = table.get_column(source.header), source.setting, np.full(table.row_count, np.nan)
    is_blank = column.is_blank | column.match_values(BLANK) | column.match_values(_SPREADSHEET_BLANK)
    if setting == "shelf_life":
        is_blank |= match_texts(column.texts, r"^(0+|-1)$")  # ERP systems use 0 or -1 for an item that does not expire.
    if is_blank.all():
        return {setting: values}
    if setting in ("launch", "discontinued", "sell_until"):
        has_value = ~is_blank[column.codes]
        periods = parse_timestamps(table.filter_rows(has_value).get_column(source.header), context, calendar)
        values[has_value] = calendar.get_period_indices(periods.values)[periods.codes]
        return {setting: values}
    first_rows = np.unique(column.codes, return_index=True)[1]
    if setting in _TEXT_SETTINGS:
        for row in first_rows[~is_blank].tolist():
            value = validate_setting(setting, column.get_text(row), location := table.locate_row(row))
            values[column.codes == column.codes[row]] = encode_setting(setting, value, calendar, location)
        return {setting: values}
    numbers, units = _split_numbers_and_units(table, source, is_blank, context)

    def validate_value(code: int) -> object:
        location = table.locate_row(int(first_rows[code]))
        return validate_setting(setting, _join_unit(numbers[code], units[code]), location)

    # Every constraint is a range, so if the extremes of the unitless numbers pass unchanged, all of them do.
    unitless, is_final = np.flatnonzero(~is_blank & (units == "")), is_blank.copy()
    if len(unitless):
        extremes = unitless[[numbers[unitless].argmin(), numbers[unitless].argmax()]].tolist()
        is_final[unitless] = all(validate_value(code) == numbers[code] for code in extremes)
    has_mode, modes = setting == "service_level", np.where(is_blank, np.nan, ServiceLevelMode.FIXED)
    for code in np.flatnonzero(~is_final).tolist():
        numbers[code] = encode_setting(setting, value := validate_value(code), calendar)
        modes[code] = ServiceLevelMode.from_setting(value) if has_mode else np.nan
    return {setting: numbers[column.codes]} | ({"service_level_mode": modes[column.codes]} if has_mode else {})


def _join_unit(number: float, unit: str) -> float | str:
    """Return the value in the form of a command-line option."""
    if not unit:
        return float(number)
    return unit if np.isnan(number) else f"{np.format_float_positional(number, trim='-')} {unit}"


def _split_numbers_and_units(
    table: Table, source: SettingColumn, is_blank: BoolArray, context: ReadContext
) -> tuple[FloatArray, TextArray]:
    """Split each distinct value into a number and a suffix such as "%" or "days". A keyword has the number NaN."""
    column = table.get_column(source.header)
    if is_numeric(column.values):
        numbers, units = column.values.to_numpy(zero_copy_only=False).astype(float), np.full(len(is_blank), "", object)
    else:
        texts = pc.utf8_normalize(pc.if_else(is_blank, "", column.texts), "NFKC")
        if source.setting in MONEY_SETTINGS:
            texts = _strip_currency(texts, column.build_error)
        groups = pc.extract_regex(texts, _NUMBER_AND_UNIT)
        numbers = parse_numbers(groups.field("number"), table, column.build_error, context).copy()
        units = groups.field("unit").to_numpy(zero_copy_only=False)
        if (is_invalid := to_mask(groups.is_null()) | (~is_blank & np.isnan(numbers) & (units == ""))).any():
            raise column.build_error(is_invalid, "expected a number, or an empty value")
    if source.setting in QUANTITY_SETTINGS:
        units[np.isin(units, _PIECE_UNITS) & ~np.isnan(numbers)] = ""
    is_unitless = ~is_blank & (units == "")
    # A spreadsheet stores 30% as 0.3, even under a header with "%". A holding rate may exceed 100%.
    max_fraction = 2 if source.setting == "holding_rate" and (numbers[is_unitless] < 1).any() else 1
    if source.unit != "%" or (numbers[is_unitless] > max_fraction).any():
        units[is_unitless] = source.unit
    return numbers, units


def _strip_currency(texts: pa.Array, build_error: ErrorFactory) -> pa.Array:
    symbols = [match[0].lower() if (match := re.search(_CURRENCY, text)) else "" for text in texts.to_pylist()]
    currencies = np.array([_CURRENCY_SYMBOLS.get(symbol, symbol) for symbol in symbols])
    first = next(filter(None, currencies), "")
    if (differs := (currencies != "") & (currencies != first)).any():
        raise build_error(differs, f"other values are in {first.upper()}, so convert all to one currency")
    return pc.replace_substring_regex(texts, _CURRENCY, "")
