"""Common column names, in the form that `normalize_header` returns, and functions that match headers to them."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from invsim.diagnostics import format_name_list


def _split_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def _add_id_suffixes(nouns: str) -> tuple[str, ...]:
    suffixes = (" id", " code", " no", " nr", " nbr", " num", " number", "")
    return tuple(noun + suffix for noun in _split_names(nouns) for suffix in suffixes)


# Whole headers, in order of precedence.
ITEM = (
    "unique id",
    *_add_id_suffixes("sku, item, product, part, material, article, artikel, series"),
    *_split_names("stock code, artikelnummer, produkt, produit, producto, upc, ean, gtin, asin, barcode, id, code"),
)
LOCATION = _add_id_suffixes("store, location, warehouse, site, branch, shop, plant, depot, outlet, dc, filiale")
DATE = _split_names(
    "ds, date, timestamp, datetime, datum, fecha, sales date, sale date, transaction date, week start, week starting,"
    "week beginning, week commencing, week ending, week end, week end date, week ending date, period start, period end,"
    "month start, month end"
)
PERIOD = _split_names("period, day, week, month, quarter, time, t")
CUTOFF = _split_names("cutoff, cutoff date, origin, forecast origin, last observed")
SAMPLE = _split_names("sample id, sample, path id")
IN_STOCK = _split_names("in stock, is in stock, availability")
ATTRIBUTES = frozendict(
    description=_split_names(
        "description, desc, item description, product description, material description, name, item name,"
        "product name, sku name, title, bezeichnung"
    ),
    supplier=_split_names("supplier, supplier name, vendor, vendor name, lieferant"),
    category=_split_names("category, product category, item category, product group, item group, warengruppe"),
)
UNIT = _split_names("unit, uom, unit of measure, stock uom, base unit of measure, unit of entry, eun, bun, einheit")
ROW_NUMBER = _split_names("index, unnamed 0, column 1, level 0, index level 0, row, row number")

# Single words, which match anywhere in a header.
QUANTITY_WORDS = _split_names("qty, quantity, quantities, units, demand, menge, pieces, pcs")
SALES_WORDS = _split_names("sales, sold, volume, usage, consumption, shipped, actual, actuals, target")
MONEY_WORDS = _split_names(
    "price, cost, revenue, turnover, margin, profit, discount, tax, usd, eur, gbp, preis, umsatz"
)
NUMBERING_WORDS = _split_names(
    "id, no, nr, number, code, invoice, line, year, transaction, txn, receipt, order, ticket"
)
NON_SALES_WORDS = _split_names(
    "stock, inventory, hand, balance, pack, case, returns, returned, forecast, budget, plan, received, waste, lost,"
    "weight, gewicht, average, avg, mean, rate, percent, min, max, money, paid, customer, member, promo, status, type"
)
YEAR_WORDS = _split_names("year, yr, fy, jahr")
CALENDAR_WORDS = (*YEAR_WORDS, *_split_names("quarter, qtr, month, monat, week, wk, kw, woche, weekday, day, period"))

# Regular expressions.
_STOCKOUT = r"stock ?out|out ?of ?stock|\boos\b|sold ?out|unavailable|\bnot? (in )?(stock|available)"
_TOTAL = "(?:grand |sub ?-?)?totals?|sum|summe|gesamt|gesamtsumme|gesamtergebnis|totaal|totale"
TOTAL = rf"(?i)^(?:{_TOTAL}):?$"
CONTAINS_TOTAL = rf"(?i)\b(?:{_TOTAL})\b"
GRAND_TOTAL = r"(?i)^(?:grand total|gesamtsumme|gesamtergebnis):?$"
AVERAGE = r"(?i)^(?:\w+ly )?(?:average|avg|mean|mittelwert|durchschnitt)(?: (?:per \w+|sales|units|qty))?[.:]?$"
POSSIBLE_TOTAL = rf"{CONTAINS_TOTAL}|^(?:all|overall)(?: items| products)?$"


@lru_cache(maxsize=1 << 12)
def normalize_header(header: str, separator: str = " ") -> str:
    """Return the words of `header` in lower case, joined by `separator`.

    >>> normalize_header(" LeadTime_(days) "), normalize_header("Unit cost, €", "")
    ('lead time days', 'unitcost')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", header))
    return separator.join(re.findall(r"[^\W_]+", spaced.lower()))


def find_headers(headers: Iterable[str], names: Iterable[str]) -> list[str]:
    """Return the `headers` that match one of `names`, in the order of `names`. `leadtime` matches `Lead Time`."""
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(normalize_header(name, "") for name in names))}
    matches = {header: ranks[name] for header in headers if (name := normalize_header(header, "")) in ranks}
    return sorted(matches, key=matches.__getitem__)


def find_header(headers: Iterable[str], names: Iterable[str]) -> str | None:
    return next(iter(find_headers(headers, names)), None)


def exclude_headers(headers: Iterable[str], excluded: Collection[str | None]) -> list[str]:
    return [header for header in headers if header not in excluded]


def filter_by_word(headers: Iterable[str], words: Collection[str]) -> list[str]:
    return [header for header in headers if has_word(header, words)]


def has_name(header: str, names: Iterable[str]) -> bool:
    return bool(find_headers([header], names))


def has_word(header: str, words: Iterable[str]) -> bool:
    return not set(normalize_header(header).split()).isdisjoint(words)


def has_only_words(header: str, words: Iterable[str]) -> bool:
    return set(normalize_header(header).split()).issubset(words)


def is_stockout_header(header: str) -> bool:
    return bool(re.search(_STOCKOUT, normalize_header(header)))


def is_generated_header(header: str) -> bool:
    """Return whether `header` is the name that `clean_headers` gives to an unnamed column."""
    return bool(re.fullmatch(r"column \d+", header))


def format_headers(headers: Sequence[str], max_count: int = 8) -> str:
    return format_name_list([f'"{header}"' for header in headers], max_count)


def get_attribute_name(header: str) -> str:
    """Return the name of the column `header` in results: `Vendor` is `supplier`, and `ABC Class` is `abc_class`."""
    standard_names = (attribute for attribute, names in ATTRIBUTES.items() if has_name(header, names))
    return next(standard_names, normalize_header(header, "_") or header)
