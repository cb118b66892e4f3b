"""Detection of the header row below titles and export metadata."""

import itertools
import re
import statistics
import unicodedata
from collections.abc import Sequence

from invsim.config.per_item import PER_ITEM_SETTINGS
from invsim.io.parsing.aliases import CUTOFF, DATE, ITEM, PERIOD, QUANTITY_WORDS, find_headers, normalize_header
from invsim.io.parsing.dates import is_date
from invsim.io.parsing.numbers import is_number

MAX_TITLE_ROWS = 40
_COMMON_HEADERS = frozenset(
    normalize_header(name, "")
    for name in (*ITEM, *DATE, *PERIOD, *QUANTITY_WORDS, *CUTOFF, *PER_ITEM_SETTINGS, "y", "description")
)


def read_header(rows: Sequence[Sequence[str]], header_rows: int | str | None) -> tuple[int, list[str]] | None:
    """Return the index of the header's last row and its fields, joined over `header_rows`, or None if there is none.

    >>> read_header([["Sales"], ["SKU", "2024", ""], ["", "Jan", "Feb"], ["A", "1", "5"]], 2)
    (2, ['SKU', '2024 Jan', '2024 Feb'])
    """
    if isinstance(header_rows, str):
        first, last = (int(number) - 1 for number in header_rows.split("-"))
    elif (detected := _find_header_row(rows)) is None:
        return None
    else:
        first = detected
        # The detected row may be a lower one. A title above the header has text in its first field only.
        while first > max(detected - (header_rows or 1) + 1, 0) and _drop_blank_fields(rows[first - 1][1:]):
            first -= 1
        last = first + (header_rows or 1) - 1
    if last >= len(rows):
        return None
    *upper_rows, _ = header = [list(row) for row in rows[first : last + 1]]
    for row, lower_row in zip(upper_rows, header[1:], strict=True):
        row += [""] * (len(lower_row) - len(row))
        for index in range(1, len(lower_row)):
            # A year in merged cells is stored only above its first period.
            if not row[index] and lower_row[index] and re.fullmatch(r"(19|20)\d\d", row[index - 1]):
                row[index] = row[index - 1]
    return last, [" ".join(_drop_blank_fields(parts)) for parts in itertools.zip_longest(*header, fillvalue="")]


def _find_header_row(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the index of the first full-width row with the most common headers, or None if no row is wide enough.

    >>> _find_header_row([["Sales report"], ["Date:", "2024-01-05"], [], ["SKU", "Week", "Qty"], ["A", "1", "5"]])
    3
    """
    widths = [len(_drop_blank_fields(row)) for row in rows]
    if not (table_widths := [width for width in widths if width > 1]):
        return None
    full_width = statistics.median_low(table_widths[len(table_widths) // 2 :])
    scores = {index: _score_row(row) for index, row in enumerate(rows[:MAX_TITLE_ROWS])}
    # The field above the ids, or above a data frame's index, is often empty.
    candidates = [i for i in scores if widths[i] and widths[i] + (not rows[i][0].strip()) >= full_width]
    date_row = next((index for index in scores if _is_mostly_dates(rows[index])), None)
    if date_row is not None and _is_period_header(rows[date_row], rows[date_row + 1 : date_row + 11]):
        scores[date_row] = 3
    candidates += [index for index, score in scores.items() if score > 1]
    return max(sorted(candidates), key=scores.__getitem__, default=None)


def clean_headers(fields: Sequence[str]) -> list[str]:
    """Return `fields` with normalised whitespace, and "column N" for an empty one."""
    headers = (" ".join(unicodedata.normalize("NFC", field).lstrip("\ufeff").split()) for field in fields)
    return [header or f"column {number}" for number, header in enumerate(headers, 1)]


def _score_row(row: Sequence[str]) -> int:
    fields = _drop_blank_fields(row)
    if any(is_date(field) or is_number(field) for field in fields[:12]):
        return int(bool(find_headers(fields[:1], ITEM)))
    return len(_COMMON_HEADERS.intersection(normalize_header(field, "") for field in fields))


def _is_mostly_dates(row: Sequence[str]) -> bool:
    fields = _drop_blank_fields(row)[:12]
    non_dates = [field for field in fields if not is_date(field)]
    return len(fields) - len(non_dates) > max(2, len(fields) / 2) and not any(map(is_number, non_dates))


def _is_period_header(row: Sequence[str], next_rows: Sequence[Sequence[str]]) -> bool:
    """Return whether the dates in `row` are above quantities. The dates of an order are above other dates."""
    indices = [index for index, field in enumerate(row[:40]) if is_date(field.strip())]
    fields = _drop_blank_fields([other[index] for other in next_rows for index in indices if index < len(other)])
    return sum(map(is_date, fields)) < len(fields) / 2


def _drop_blank_fields(row: Sequence[str]) -> list[str]:
    return [field.strip() for field in row if field.strip()]
