"""Numbers in text, with one decimal mark per column."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from invsim.arrays import BoolArray, FloatArray
from invsim.errors import InputError
from invsim.io.context import ReadContext
from invsim.io.parsing.table import (
    SAMPLE_ROWS,
    Table,
    build_value_error,
    cast_to_text,
    encode_chunks,
    is_numeric,
    match_texts,
    to_mask,
)

BLANK = r"(?i)^(?:|-|–|—|na|n/a|nan|null|none|<na>)$"  # noqa: RUF001
_MAX_MAGNITUDE = 1e15
_AMBIGUOUS_NUMBER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_PLAIN_NUMBER = r"^[\d.,eE+-]*\d$"

type ErrorFactory = Callable[[BoolArray, str], InputError]
"""Maps a mask of invalid texts and a repair to the error for the first such row."""


def _build_pattern(decimal: str, thousands: str) -> str:
    # A number uses one grouping character throughout. Groups of two digits are Indian: 12,34,567.
    groups = "|".join(rf"(?:[{sign}]\d{{2,3}})*[{sign}]\d{{3}}" for sign in (thousands, " ", "'"))
    grouped = rf"[1-9]\d{{0,2}}(?:{groups})(?:[{decimal}]\d*)?"
    ungrouped = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    return rf"^[+-]?(?:{ungrouped}|{grouped})$"


_PATTERNS = frozendict(point=_build_pattern(".", ","), comma=_build_pattern(",", "."))


def is_number(text: str) -> bool:
    return any(re.match(pattern, _normalize_number(text)) for pattern in _PATTERNS.values())


def is_mostly_numeric(table: Table, header: str) -> bool:
    """Return whether most sampled values of `header` are numbers. The others are better reported by row."""
    sample = table.sample_texts(header)
    texts = [text for text in sample if not re.match(BLANK, text)][:20]
    number_count = sum(is_number(text) or text.lstrip("-").lower() == "inf" for text in texts)
    # R writes a numeric column that starts with missing values as a run of "NA".
    return number_count > len(texts) / 2 if texts else len(sample) >= SAMPLE_ROWS


def format_unambiguous_number(number: float) -> str:
    """Return `number` as text in which the point cannot be a thousands separator.

    >>> format_unambiguous_number(12.0), format_unambiguous_number(1.125)
    ('12', '1.1250')
    """
    text = str(int(number) if number.is_integer() else float(number))
    return text + "0" if re.match(_AMBIGUOUS_NUMBER, text) else text


def read_numbers(table: Table, headers: Sequence[str], context: ReadContext) -> FloatArray:
    """Return the columns `headers` concatenated, with NaN for a blank, as float32 if that is exact."""
    chunks = (chunk for header in headers for chunk in table.read_chunks(header))
    numbers = _parse_chunks(chunks, table, headers, context)
    if len(numbers) and max(np.fmax.reduce(numbers), -np.fmin.reduce(numbers)) > _MAX_MAGNITUDE:
        index = int((np.abs(numbers) > _MAX_MAGNITUDE).argmax())
        repair = f"expected a finite number below {_MAX_MAGNITUDE:g}"
        raise build_number_error(table, headers, index, f"{numbers[index]:g}", repair)
    return numbers


def build_number_error(table: Table, headers: Sequence[str], index: int, text: str, repair: str) -> InputError:
    """Return the error for the value at `index` in the concatenated columns `headers`."""
    column_index, row = divmod(index, table.row_count)
    return build_value_error(table.locate_row(row), headers[column_index], text, repair)


def _parse_chunks(chunks: Iterable[pa.Array], table: Table, headers: Sequence[str], context: ReadContext) -> FloatArray:
    arrays: list[np.ndarray] = []  # A text chunk has its codes here until all dictionaries are parsed together.
    dictionaries: dict[int, pa.Array] = {}
    for chunk in chunks:
        if is_numeric(chunk):
            arrays.append(downcast_floats(chunk.to_numpy(zero_copy_only=False)))
        else:
            codes, values = encode_chunks([chunk])
            dictionaries[len(arrays)] = cast_to_text(values)
            arrays.append(codes)
    if dictionaries:
        starts = dict(zip(dictionaries, np.cumsum([0, *map(len, dictionaries.values())]), strict=False))

        def build_error(is_invalid: BoolArray, repair: str) -> InputError:
            index = next(i for i, start in starts.items() if is_invalid[start : start + len(dictionaries[i])].any())
            row = int(is_invalid[starts[index] :][arrays[index]].argmax())
            text = dictionaries[index][int(arrays[index][row])].as_py()
            return build_number_error(table, headers, sum(map(len, arrays[:index])) + row, text, repair)

        numbers = downcast_floats(
            parse_numbers(pa.concat_arrays([*dictionaries.values()]), table, build_error, context)
        )
        for index, start in starts.items():
            arrays[index] = numbers[start:].take(arrays[index])
    return arrays[0] if len(arrays) == 1 else np.concatenate([np.empty(0, np.float32), *arrays])


def downcast_floats(numbers: np.ndarray) -> FloatArray:
    """Return `numbers` as float32 if that is exact, or else as float64."""
    # Forecasts need float64 from the first rows on, which avoids a pass over the rest.
    if len(numbers) > SAMPLE_ROWS and downcast_floats(numbers[:SAMPLE_ROWS]).dtype != np.float32:
        return numbers.astype(float, copy=False)
    with np.errstate(over="ignore"):
        single = numbers.astype(np.float32, copy=False)
    differs = single != numbers
    return numbers.astype(float, copy=False) if differs.any() and not np.isnan(single[differs]).all() else single


def parse_numbers(texts: pa.Array, table: Table, build_error: ErrorFactory, context: ReadContext) -> FloatArray:
    """Parse all `texts` with one decimal mark, which they determine or the setting `decimal_mark` gives."""
    if (is_irregular := ~match_texts(texts, _PLAIN_NUMBER)).any():
        normalized = pa.array(map(_normalize_number, texts.filter(is_irregular).to_pylist()), texts.type)
        texts = pc.replace_with_mask(texts, pa.array(is_irregular), normalized)
    mark = _infer_decimal_mark(texts, table, build_error, context)
    is_blank = pc.equal(texts, "")
    for separator in (" ", "'", "," if mark == "point" else "."):
        texts = pc.replace_substring(texts, separator, "")
    texts = pc.if_else(is_blank, None, pc.replace_substring(texts, ",", "."))
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _normalize_number(text: str) -> str:
    """Return `text` with accounting negatives and typographic signs in ASCII, or "" if it matches `BLANK`.

    >>> _normalize_number("(1 200)"), _normalize_number("5-"), _normalize_number("n/a")
    ('-1 200', '-5', '')
    """
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
    text = re.sub(r'^"(.*)"$', r"\1", text).strip().removeprefix("'")  # Exports write '-3 so that it is no formula.
    return "" if re.match(BLANK, text) else re.sub(r"^\((.+)\)$|^(.+?) ?-$", r"-\1\2", text)


def _infer_decimal_mark(texts: pa.Array, table: Table, build_error: ErrorFactory, context: ReadContext) -> str:
    is_blank = to_mask(pc.equal(texts, ""))
    is_valid = {mark: match_texts(texts, pattern) | is_blank for mark, pattern in _PATTERNS.items()}
    if not (candidates := [mark for mark in is_valid if is_valid[mark].all()]):
        if (is_invalid := ~(is_valid["point"] | is_valid["comma"])).any():
            raise build_error(is_invalid, "expected a number without other text, or an empty value")
        majority = max(is_valid, key=lambda mark: is_valid[mark].sum())
        raise build_error(~is_valid[majority], f"expected a decimal {majority}, as in the other numbers")
    if len(candidates) == 1 or not (is_ambiguous := match_texts(texts, _AMBIGUOUS_NUMBER)).any():
        return candidates[0]
    if mark := context.settings.decimal_mark or _infer_mark_from_columns(table):
        return mark
    if mark := _infer_mark_from_separator(texts, table.separator):
        example = texts[int(is_ambiguous.argmax())].as_py()
        meaning = "decimals" if ("." in example) == (mark == "point") else "thousands"
        text = f'{table.name}: "{example}" is read as {meaning}. --decimal-mark changes that.'
        context.add_assumption("decimal_mark", text)
        return mark
    raise build_error(is_ambiguous, "thousands or decimals are possible, so set --decimal-mark to point or comma")


def _infer_mark_from_columns(table: Table) -> str | None:
    """Return the decimal mark that any column of a text file determines, as a price of 2,40 does."""
    sample = [text for header in table.headers[:30] for text in table.sample_texts(header)] if table.separator else []
    marks = {match[1] for text in sample if (match := re.fullmatch(r"-?\d+([.,])\d{1,2}", text))}
    return "point" if marks == {"."} else "comma" if marks == {","} else None


def _infer_mark_from_separator(texts: pa.Array, separator: str | None) -> str | None:
    """Return the decimal mark that is conventional with `separator`, unless `texts` contradict it."""
    # A program that writes decimals gives either 1.2 and 5, or 1.200 and 5.000. It never mixes 1.200 with 5.
    is_point_grouping = match_texts(texts, r"\.\d\d0$").any() and match_texts(texts, r"^-?\d+$").any()
    if separator == "," and not is_point_grouping:
        return "point"
    return "comma" if separator == ";" and is_point_grouping else None
