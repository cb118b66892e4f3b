"""The column roles of the items table: the key, settings under their aliases, and attributes."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

from invsim.config.per_item import PER_ITEM_SETTINGS, validate_setting
from invsim.config.scenario import Scenario
from invsim.config.table_mappings import ITEM_LABELS, TIME_SETTINGS
from invsim.errors import InputError
from invsim.io.parsing import aliases
from invsim.io.parsing.aliases import find_header, get_attribute_name, has_word, normalize_header
from invsim.io.parsing.dates import is_date
from invsim.io.parsing.numbers import BLANK
from invsim.io.parsing.table import Table
from invsim.io.schema.mapping import ColumnRoles, format_samples
from invsim.io.schema.profiles import VOCABULARY

_SETTINGS_BY_ALIAS = frozendict({name.replace("_", ""): name for name in PER_ITEM_SETTINGS}) | {
    normalize_header(alias, ""): name
    for name, names in VOCABULARY["setting_names"].items()
    for alias in names.split(",")
}
# Short aliases such as "stock" or "max" occur in many unrelated headers, and "Order no" is not on_order.
_DISTINCTIVE_ALIASES = frozendict(
    (alias, setting)
    for alias, setting in _SETTINGS_BY_ALIAS.items()
    if (alias == setting.replace("_", "") or len(alias) > 7) and not alias.endswith("percent") and setting != "on_order"
)
MONEY_SETTINGS = (
    *("unit_cost", "price", "holding_cost", "shortage_cost", "order_cost", "salvage_value"),
    *("supplier_min_value", "supplier_order_cost"),
)
QUANTITY_SETTINGS = (
    *("opening_stock", "on_hand", "on_order"),
    *("moq", "case_pack", "reorder_point", "order_up_to", "reorder_quantity"),
    *("min_stock", "max_stock", "max_order"),
)
_RATE_SETTINGS = ("margin", "holding_rate", "service_level", "short_chance", "short_share", "write_off_rate")
CURRENCIES = "usd|eur|gbp|chf|cad|aud|nzd|jpy|cny|inr|sek|nok|dkk|pln|czk|brl|mxn|zar|kr|zł"
_TIME_UNITS = "days?|weeks?|wks?|months?|periods?"
_PERCENT = "percent|pct"
# The units that may follow the name of a setting in a header.
_SETTINGS_BY_UNIT = frozendict(
    {
        _TIME_UNITS: TIME_SETTINGS,
        _PERCENT: _RATE_SETTINGS,
        CURRENCIES: MONEY_SETTINGS,
        "units|pcs|qty": QUANTITY_SETTINGS,
    }
)
_SUBSTITUTIONS = (
    (r" (d|tage|tagen|calendar days)$", " days"),
    (r" (w|wochen)$", " weeks"),
    (rf"^({_TIME_UNITS}) of (.+)", r"\2 \1"),
    (r"^(?:lead|delivery) (days|weeks)$", r"lead time \1"),
)
_LABEL_WORDS = ("band", "tier", "class", "group", "type", "code", "category", "center", "centre")
_ALLOCATED_STOCK = r".*\b(allocated|reserved|outgoing|committed|back ?order(s|ed)?|backlog|on sales order)\b.*"
# Setting names with a second meaning: a cover may be "hardback", and a pack a "bottle".
_HOMONYMS = ("pack", "cover", "review", "stock", "in stock", "launch", "discontinued", "on order")


@dataclass(frozen=True)
class SettingColumn:
    header: str
    setting: str
    unit: str
    """The unit that the header gives to values without one: "days", "%" or ""."""


def classify_item_columns(roles: ColumnRoles, is_dated: bool) -> tuple[list[SettingColumn], dict[str, str]]:
    """Return the setting columns, and the header of each attribute. The key is already assigned."""
    table, settings, attributes = roles.table, dict[str, SettingColumn](), dict[str, str]()
    for role, headers in roles.assigned.items():
        if headers and role in ITEM_LABELS:
            attributes[role] = headers[0]
        elif headers and (column := parse_setting_header(role)):
            unit = column.unit or _find_header_unit(headers[0], column.setting)
            if settings.setdefault(column.setting, new := SettingColumn(headers[0], column.setting, unit)) is not new:
                raise InputError(f"{table.name}: columns names two columns for {column.setting}; keep one.")
    assigned_settings, others = set(settings), []
    for header in roles.unassigned:
        if is_date(header) or aliases.has_name(header, aliases.ROW_NUMBER):
            continue
        if roles.profile.is_output and header not in (*PER_ITEM_SETTINGS, *ITEM_LABELS):
            continue
        column = parse_setting_header(header)
        if column is None or column.setting in assigned_settings or _is_homonym(table, column, is_dated):
            others.append(header)
        elif (first := settings.setdefault(column.setting, column)) is column:
            roles.assign(column.setting, [header])
        else:
            samples = format_samples(table, [first.header, header])
            roles.ask(column.setting, [first.header], f"which column is {column.setting}? {samples}.")
    for header in others:
        _query_similar_setting(roles, header, settings)
    labels = others + ([] if roles.profile.is_output else roles.get("label"))
    # A column named "supplier" keeps that name, even next to "vendor".
    for header in sorted(labels, key=lambda header: get_attribute_name(header) != normalize_header(header)):
        if table.sample_texts(header) or not aliases.is_generated_header(header):
            name = get_attribute_name(header)
            attributes.setdefault(normalize_header(header, "_") if name in attributes else name, header)
    return list(settings.values()), attributes


def parse_setting_header(header: str) -> SettingColumn | None:
    """Return the setting and unit that `header` names, or None.

    >>> parse_setting_header("Lead time (weeks)")
    SettingColumn(header='Lead time (weeks)', setting='lead_time', unit='weeks')
    """
    words = _normalize_units(header)
    if setting := _SETTINGS_BY_ALIAS.get(words.replace(" ", "")):
        return SettingColumn(header, setting, "%" if words.endswith("percent") else "")
    for units, settings in _SETTINGS_BY_UNIT.items():
        match = re.fullmatch(rf"(.+?)(?: in)? ?({units})", words)
        if match and (setting := _SETTINGS_BY_ALIAS.get(match[1].replace(" ", ""))) and setting in settings:
            unit = match[2] if units == _TIME_UNITS else "%" if units == _PERCENT else ""
            return SettingColumn(header, setting, unit)
    return None


def _find_header_unit(header: str, setting: str) -> str:
    if setting in TIME_SETTINGS and (match := re.search(rf"\b({_TIME_UNITS})\b", _normalize_units(header))):
        return match[1]
    return "%" if setting in _RATE_SETTINGS and re.search(rf"\b({_PERCENT})\b", _normalize_units(header)) else ""


def _normalize_units(header: str) -> str:
    words = normalize_header(header.replace("%", " percent "))
    for pattern, replacement in _SUBSTITUTIONS:
        words = re.sub(pattern, replacement, words)
    return words


def _is_homonym(table: Table, column: SettingColumn, is_dated: bool) -> bool:
    """Return whether the header of `column` has its second meaning, because no value is valid for the setting."""
    sample = table.sample_texts(column.header)
    texts = {text for text in sample if not re.match(BLANK, text)}
    if not texts or not aliases.has_name(column.header, _HOMONYMS):
        return False
    if texts <= {"0", "1", "-1"} and aliases.has_name(column.header, ("discontinued", "in stock")):
        # With numbered periods, 0 or 1 may be a period. A column that has both is a boolean.
        return is_dated or column.setting == "on_hand" or (len(texts) > 1 and len(sample) > 2)
    return not any(re.search(r"\d", text) or _is_valid_value(column.setting, text) for text in texts)


def _is_valid_value(setting: str, text: str) -> bool:
    try:
        validate_setting(setting, text, "", Scenario)
    except InputError:
        return False
    return True


def _query_similar_setting(roles: ColumnRoles, header: str, settings: dict[str, SettingColumn]) -> None:
    """Ask about a `header` that may hold a setting, whose default would give plausible but wrong results."""
    table, context, sample = roles.table, roles.context, roles.table.sample_texts(header)
    subject = format_samples(table, [header])
    has_numbers = sum(bool(re.match(r"\W*\d", text)) for text in sample) > len(sample) / 2
    if "_" in (shared := find_header(Scenario.model_fields.keys() - {*PER_ITEM_SETTINGS, "in_stock"}, [header]) or ""):
        roles.ask("label", [header], f"{subject} is not a per-item setting. --{shared.replace('_', '-')} sets it.")
    elif has_numbers and "on_hand" in settings and re.fullmatch(_ALLOCATED_STOCK, normalize_header(header)):
        text = f"{table.name}: {subject} is not counted in today's stock. Take what is owed to customers off on_hand."
        context.add_flag("uncounted_stock", text)
    elif setting := _find_similar_setting(header, has_numbers):
        # Units on order change a result only next to today's stock, and `open_orders` replaces them.
        has_stock = "on_hand" in settings or getattr(context.settings, "on_hand", None) is not None
        is_unused = setting == "on_order" and (not has_stock or context.settings.open_orders is not None)
        if is_unused or setting in settings or parse_setting_header(header) or has_word(header, _LABEL_WORDS):
            topic = "uncounted_stock" if setting == "on_order" and has_numbers else "near_setting"
            context.add_flag(topic, f"{table.name}: {subject} is read as a label, not as {setting}.")
            return
        is_in_days = (
            setting in TIME_SETTINGS
            and not _find_header_unit(header, setting)
            and not get_close_matches(setting, [header.lower()], cutoff=0.8)
        )
        meaning = str(Scenario.model_fields[setting].description)
        units = f" For calendar days or weeks, use {setting}_days or {setting}_weeks." * (setting in TIME_SETTINGS)
        units += " It is in single units." * (setting in QUANTITY_SETTINGS)
        question = f'is {subject} "{setting}"? {meaning}{units} If not, name it with --column items.label.'
        roles.ask(setting + "_days" * is_in_days, [header], question)
        settings[setting] = SettingColumn(header, setting, "")


def _find_similar_setting(header: str, has_numbers: bool) -> str | None:
    """Return the setting that `header` misspells, contains or hints at."""
    if get_attribute_name(header) in aliases.ATTRIBUTES:
        return None
    if column := parse_setting_header(header):
        return column.setting
    words = normalize_header(header)
    name = re.sub(rf"(?: in)? ({_TIME_UNITS}|{CURRENCIES})$", "", words).replace(" ", "")
    names = _DISTINCTIVE_ALIASES
    initials = [alias for alias in names if alias[:1] == name[:1]]  # A typo rarely affects the first letter.
    similar = [names[alias] for alias in get_close_matches(name, initials, cutoff=0.88)]
    if has_numbers or has_word(header, _LABEL_WORDS):
        similar += [names[a] for a in names if sorted(a) == sorted(name) or re.search(rf"\b{' ?'.join(a)}\b", words)]
    if has_numbers:
        similar += [setting for setting, hint in VOCABULARY["setting_hints"].items() if re.fullmatch(hint, words)]
        similar += [names[alias] for alias in get_close_matches(name, initials, cutoff=0.8)]
    return next(iter(similar), None)
