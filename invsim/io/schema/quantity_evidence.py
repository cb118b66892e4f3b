"""Evidence for the quantity column. A name can be evidence, and values can contradict it."""

import re
from collections.abc import Sequence

import numpy as np
lazy import pandas as pd

from invsim.arrays import FloatArray
from invsim.io.parsing import aliases
from invsim.io.parsing.aliases import exclude_headers, filter_by_word, find_headers, has_only_words, has_word
from invsim.io.parsing.numbers import is_mostly_numeric
from invsim.io.parsing.table import SAMPLE_ROWS, Table, cast_to_text
from invsim.io.schema.mapping import ColumnRoles, format_samples

_UNIT_WORDS = (*aliases.QUANTITY_WORDS, "sold", "usage", "consumption", "quantité", "cantidad", "anzahl", "absatz")
_SALES_WORDS = (*aliases.SALES_WORDS, "shipments", "orders", "issues", "count", "cnt", "ventas", "ventes")
# Words that can qualify "qty" without changing its meaning from units sold, unlike "waste" or "reorder".
_QUALIFIERS = (
    *("sale", "order", "ordered", "ship", "delivered", "invoiced", "billed", "billing", "picked", "issued", "consumed"),
    *("total", "net", "gross", "base", "item", "items", "line", "lineitem", "product", "unit", "uom", "transaction"),
    *("sum", "of", "no", "number", "day", "daily", "weekly", "monthly", "customer", "outbound", "out", "purchased"),
    *("kg", "cases", "ea", "each", "stk", "stück"),
)
_NOT_UNIT_WORDS = (*aliases.MONEY_WORDS, *aliases.NUMBERING_WORDS, "money", "member")
_STOCK_WORDS = ("stock", "inventory", "hand", "pack", "case", "returned", "forecast", "budget", "plan", "received")
_MONEY_NAME = r"(?i)[$€£¥₹%]|(sales|net|gross|total)[ _]?(value|amount)"
_CENTS = ", with cents"
_MIN_CORRELATED_ROWS = 10
_MIN_RUNNING_NUMBERS = 8
_MIN_NAMED_RUNNING_NUMBERS = 30


def find_named_quantities(headers: Sequence[str]) -> list[str]:
    """Return the `headers` that name units sold. "Sales" next to "Quantity" is money, so it is a second choice."""
    words = (*_UNIT_WORDS, *_SALES_WORDS, *_QUALIFIERS)
    # "Qty in pcs" is units sold, and "Qty in" is units received.
    named = [
        h for h in headers if has_only_words(re.sub(r"(?i)[ _]in[ _]", " ", h), words) and not re.search(_MONEY_NAME, h)
    ]
    return (
        filter_by_word(named, _UNIT_WORDS)
        or filter_by_word(named, aliases.SALES_WORDS)
        or filter_by_word(named, _SALES_WORDS)
    )


def has_contrary_name(header: str) -> bool:
    return has_word(header, (*_NOT_UNIT_WORDS, *aliases.NON_SALES_WORDS)) or bool(re.search(_MONEY_NAME, header))


def select_quantity(roles: ColumnRoles, role: str, headers: list[str], key: list[str], date: str) -> list[str]:
    """Return the quantity column among `headers`, or [] after asking whether each row is one unit."""
    table, named = roles.table, find_named_quantities(headers)
    if canonical := roles.get(role) or find_headers(headers, [role])[:1]:
        return roles.assign(role, canonical)
    numeric = [header for header in headers if is_mostly_numeric(table, header) or named == [header]]
    items = np.array(_sample_column(table, key[-1]) if key else [""] * SAMPLE_ROWS)
    objections = {header: _find_objection(table, header, items) for header in numeric}
    possible = [header for header in numeric if not objections[header]]
    evident = [header for header in possible if header in named]
    others = [header for header in exclude_headers(possible, named) if not _is_boolean(table, header)]
    if evident and not has_word(evident[0], _UNIT_WORDS):
        # "Sales" may be money, "Volume" litres and "Target" a goal, if another column can be the units.
        rivals = [
            h for h in others if not has_word(h, aliases.MONEY_WORDS if has_word(h, _UNIT_WORDS) else _NOT_UNIT_WORDS)
        ]
        if has_word(evident[0], ("sales", "actual", "actuals", "shipped")):
            quantities = exclude_headers(filter_by_word(rivals, _UNIT_WORDS), filter_by_word(rivals, _STOCK_WORDS))
            rivals = [h for h in rivals if h in quantities or _is_multiple(table, evident[0], h, items)]
        evident += rivals
    elif len(headers) == len(possible) == 1 and not has_contrary_name(possible[0]):
        has_times = len({time for text in table.sample_texts(date) for time in re.findall(r"\d\d:\d\d", text)}) > 1
        evident = evident or (possible if not has_times and table.is_unique_key([*key, date]) else [])
    if len(evident) == 1:
        return roles.assign(role, evident)
    likely = evident or sorted(
        exclude_headers(possible, filter_by_word(possible, _NOT_UNIT_WORDS)), key=has_contrary_name
    )
    if roles.table_kind != "demand":
        return [roles.select(role, "the quantities", [], likely or numeric)]
    samples = [f"{format_samples(table, [header])}{objections[header]}" for header in (evident or numeric)[:12]]
    question = f"which column has the units sold? {'; '.join(samples) or 'None has numbers'}."
    question += " Name it with --quantity-column, or set --count-rows if each row is one unit."
    if likely := likely or [header for header in named if objections.get(header) == _CENTS]:
        return roles.ask(role, likely[:1], question)
    roles.context.add_question(f"{table.name}: {question}", {"count_rows": True})
    return []


def _find_objection(table: Table, header: str, items: np.ndarray) -> str:
    """Return what the values of `header` are instead of quantities, or "". `items` are the ids of the first rows."""
    numbers, is_named = _sample_numbers(table, header), has_word(header, _UNIT_WORDS)
    numbers, items = numbers[: len(items)], items[: len(numbers)]
    numbers, items = numbers[~np.isnan(numbers)], items[~np.isnan(numbers)]
    steps, distinct, is_fraction = np.diff(numbers), np.unique(numbers), numbers % 1 != 0
    if len(distinct) >= (_MIN_NAMED_RUNNING_NUMBERS if is_named else _MIN_RUNNING_NUMBERS):
        is_sequence = len(distinct) == len(numbers) == np.ptp(numbers) + 1 and len(set(items)) > 1
        is_monotonic = (steps >= 0).all() or (steps <= 0).all()
        if is_sequence or (is_monotonic and not has_word(header, (*_UNIT_WORDS, "sales"))):
            return ", a running number or balance"
    if is_named or not is_fraction.any():
        return ""
    if len({*zip(items, numbers, strict=True)}) == len(set(items)) <= len(items) / 3:
        return ", fixed per item like a price or a weight"
    cent_count = sum(bool(re.search(r"[.,]\d\d$", text)) for text in table.sample_texts(header))
    return _CENTS if np.allclose(numbers, numbers.round(2), rtol=0, atol=1e-6) and cent_count > len(numbers) / 3 else ""


def _is_multiple(table: Table, header: str, other: str, items: np.ndarray) -> bool:
    """Return whether `header` is `other` times a factor above 1, fixed per item or not, as revenue is of units."""
    rows = zip(items, _sample_numbers(table, header), _sample_numbers(table, other), strict=False)
    sample = pd.DataFrame(rows, columns=["item", "total", "units"]).query("total > 0 and units > 0")
    by_item, ratios = sample.groupby("item"), (sample["total"] / sample["units"]).round(4)
    if not (by_item["units"].nunique() > 1).any() or ratios.median() <= 1:
        return False
    if (ratios.groupby(sample["item"]).nunique() == 1).all() or (ratios % 1 == 0).all():
        return True
    total, units = (sample[name] / by_item[name].transform("mean") - 1 for name in ("total", "units"))
    return len(sample) >= _MIN_CORRELATED_ROWS and (total * units).sum() > 0.7 * np.sqrt(
        total @ total * (units @ units)
    )


def _is_boolean(table: Table, header: str) -> bool:
    return set(table.sample_texts(header)) == {"0", "1"} or set(table.sample_texts(header)) == {"0"}


def _sample_column(table: Table, header: str) -> list[str]:
    """Return the first rows of `header` with their blanks, so that they align with those of other columns."""
    return next(
        (cast_to_text(chunk[:SAMPLE_ROWS]).to_pylist() for chunk in table.read_chunks(header) if len(chunk)), []
    )


def _sample_numbers(table: Table, header: str) -> FloatArray:
    # Only values that read the same under either decimal mark are evidence.
    texts = (text.replace(",", ".") for text in _sample_column(table, header))
    return np.array([float(t) if re.fullmatch(r"-?[0-9]{1,15}(\.(?!\d{3}$)[0-9]+)?", t) else np.nan for t in texts])
