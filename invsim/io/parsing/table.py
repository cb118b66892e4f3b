"""A uniform view of a file or data frame: named columns that load on demand, and row locations for messages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from invsim.arrays import BoolArray, IntArray
from invsim.errors import InputError

SAMPLE_ROWS = 200
"""The number of rows from which a column's content is inferred."""
BLOCK_ROWS = 1 << 16

type RowLocator = Callable[[int], str]
"""Maps a row index to a location such as "sales.csv, row 14"."""


def build_value_error(location: str, header: str, text: object, repair: str) -> InputError:
    problem = f"{header} is empty" if text == "" else f'invalid {header} "{text}"'
    return InputError(f"{location}: {problem}; {repair}.")


@dataclass(frozen=True)
class DictionaryColumn:
    """A column as its distinct `values` and one small code per row, so that each value is parsed only once."""

    codes: IntArray
    values: pa.Array
    header: str
    locate_row: RowLocator

    @cached_property
    def texts(self) -> pa.Array:
        return cast_to_text(self.values)

    @property
    def is_blank(self) -> BoolArray:
        """A mask over `values`."""
        return to_mask(pc.equal(self.texts, "") if is_text(self.values) else pc.is_null(self.values, nan_is_null=True))

    def match_values(self, pattern: str) -> BoolArray:
        """Return a mask of the `values` that are text and contain the regular expression `pattern`."""
        return match_texts(self.texts, pattern) if is_text(self.values) else np.zeros(len(self.values), bool)

    def get_text(self, row: int) -> str:
        return cast_to_text(self.values.slice(int(self.codes[row]), 1))[0].as_py()

    def build_error(self, is_invalid: BoolArray, repair: str) -> InputError:
        """Return the error for the first row whose value is in `is_invalid`, a mask over `values`."""
        row = int(is_invalid[self.codes].argmax())
        return build_value_error(self.locate_row(row), self.header, self.get_text(row), repair)


@dataclass(frozen=True)
class Table:
    name: str
    headers: list[str]
    row_count: int
    read_column: Callable[[int], Iterable[pa.Array]]
    """Maps a column index to its chunks, so that a large file is never in memory whole."""
    locate_row: RowLocator
    separator: str | None = None
    """Set for a delimited text file."""
    partition_headers: tuple[str, ...] = ()
    """The columns that come from the names of partition directories."""
    partition_values: tuple[str, ...] = ()
    _columns: dict[str, DictionaryColumn] = field(default_factory=dict, init=False, repr=False)

    def read_chunks(self, header: str) -> Iterable[pa.Array]:
        if self.headers.count(header) > 1:
            raise InputError(f'{self.name}: two columns are named "{header}"; rename one, or set --header-rows.')
        return self.read_column(self.headers.index(header))

    def get_column(self, header: str) -> DictionaryColumn:
        if header not in self._columns:
            self._columns[header] = DictionaryColumn(*encode_chunks(self.read_chunks(header)), header, self.locate_row)
        return self._columns[header]

    def sample_texts(self, header: str) -> list[str]:
        """Return the first non-blank values of the column `header` as text, at most `SAMPLE_ROWS` of them."""
        for chunk in self.read_column(self.headers.index(header)):
            start, size = 0, SAMPLE_ROWS
            while start < len(chunk):
                texts = cast_to_text(chunk[start : start + size])
                if sample := texts.filter(pc.not_equal(texts, ""))[:SAMPLE_ROWS].to_pylist():
                    return sample
                start, size = start + size, size * 4
        return []

    def find_blank_rows(self, *headers: str) -> BoolArray:
        """Return a mask of the rows that are blank in any of `headers`."""
        masks = (column.is_blank[column.codes] for column in map(self.get_column, headers))
        return reduce(np.logical_or, masks) if headers else np.zeros(self.row_count, bool)

    def match_rows(self, headers: Sequence[str], pattern: str) -> BoolArray:
        """Return a mask of the rows that contain the regular expression `pattern` in any of `headers`."""
        is_match = np.zeros(self.row_count, bool)
        for column in map(self.get_column, headers):
            if (matches := column.match_values(pattern)).any():
                is_match |= matches[column.codes]
        return is_match

    def count_distinct(self, headers: Sequence[str]) -> int:
        """Return the number of distinct combinations of `headers` in the rows where none is blank."""
        is_complete = ~self.find_blank_rows(*headers)
        combinations = np.zeros(is_complete.sum(), np.int64)
        for column in map(self.get_column, headers):
            combinations = combinations * len(column.values) + column.codes[is_complete]
        return len(pc.unique(combinations))

    def is_unique_key(self, headers: Sequence[str]) -> bool:
        return self.count_distinct(headers) == np.count_nonzero(~self.find_blank_rows(*headers))

    def require_rows(self) -> None:
        if not self.row_count:
            raise InputError(f"{self.name}: the table has no rows below the header.")

    def filter_rows(self, mask: BoolArray) -> Table:
        """Return the rows in `mask`. Their locations still refer to the source file."""
        if mask.all():
            return self

        def read_column(index: int) -> Iterator[pa.Array]:
            start = 0
            for chunk in self.read_column(index):
                yield chunk.filter(mask[start : start + len(chunk)])
                start += len(chunk)

        def locate_row(row: int) -> str:
            return self.locate_row(int(np.flatnonzero(mask)[row]))

        return replace(self, row_count=int(mask.sum()), read_column=read_column, locate_row=locate_row)

    def repeat_rows(self, count: int, headers: list[str], read_column: Callable[[int], Iterable[pa.Array]]) -> Table:
        """Return an unpivoted table with new columns, whose row locations cycle `count` times through these rows."""
        size = self.row_count
        return Table(self.name, headers, count * size, read_column, lambda i: self.locate_row(i % size), self.separator)

    def reorder_columns(self, headers: list[str]) -> Table:
        if headers == self.headers:
            return self
        return replace(self, headers=headers, read_column=lambda index: self.read_chunks(headers[index]))


def concatenate_tables(name: str, tables: Sequence[Table]) -> Table:
    """Return the rows of all `tables`, which have the same columns in any order."""
    first, starts = tables[0], np.cumsum([0, *(table.row_count for table in tables)])

    def locate_row(row: int) -> str:
        index = int(np.searchsorted(starts, row, "right")) - 1
        return tables[index].locate_row(row - int(starts[index]))

    def read_column(index: int) -> Iterator[pa.Array]:
        return (chunk for table in tables for chunk in table.reorder_columns(first.headers).read_column(index))

    return replace(first, name=name, row_count=int(starts[-1]), read_column=read_column, locate_row=locate_row)


def encode_chunks(chunks: Iterable[pa.Array]) -> tuple[IntArray, pa.Array]:
    """Return a code per row of `chunks`, and the one dictionary of distinct values that the codes index."""
    encoded = [_encode_chunk(chunk) for chunk in chunks] or [_encode_chunk(pa.array([], pa.large_string()))]
    if len(encoded) == 1:
        return encoded[0]
    dictionaries = [values for _, values in encoded]
    if len({values.type for values in dictionaries}) > 1:
        dictionaries = [cast_to_text(values) for values in dictionaries]
    merged_codes, values = _encode_chunk(pa.concat_arrays(dictionaries))
    codes = np.empty(sum(len(chunk_codes) for chunk_codes, _ in encoded), merged_codes.dtype)
    row = offset = 0
    for chunk_codes, dictionary in encoded:
        codes[row : row + len(chunk_codes)] = merged_codes[offset:].take(chunk_codes)
        row, offset = row + len(chunk_codes), offset + len(dictionary)
    return codes, values


def _encode_chunk(chunk: pa.Array) -> tuple[IntArray, pa.Array]:
    if pa.types.is_null(chunk.type) or (pa.types.is_dictionary(chunk.type) and chunk.null_count):
        chunk = chunk.cast(pa.large_string()) if pa.types.is_null(chunk.type) else chunk.dictionary_decode()
    if is_text(chunk) and len(chunk) > BLOCK_ROWS and not chunk.null_count:
        # An item's rows are usually adjacent, and run-length encoding is much faster than hashing every row.
        run_starts = np.flatnonzero(np.append(True, to_mask(pc.not_equal(chunk[1:], chunk[:-1]))))
        if len(run_starts) < len(chunk) // 4:
            codes, values = _encode_chunk(chunk.take(run_starts))
            return codes.repeat(np.diff(run_starts, append=len(chunk))), values
    if not pa.types.is_dictionary(chunk.type):
        chunk = pc.dictionary_encode(chunk, null_encoding="encode")
        return downcast_codes(chunk.indices.to_numpy(), len(chunk.dictionary)), chunk.dictionary
    # The dictionary of a categorical column may contain values that no row uses.
    codes = chunk.indices.to_numpy()
    is_used = np.zeros(len(chunk.dictionary), bool)
    is_used[codes] = True
    if not is_used.all():
        codes = (np.cumsum(is_used) - 1).take(codes)
    return downcast_codes(codes, int(is_used.sum())), chunk.dictionary.filter(is_used)


def iterate_row_blocks(row_count: int) -> Iterator[slice]:
    """Yield slices of `BLOCK_ROWS` rows, whose temporary arrays fit in the CPU cache."""
    return (slice(start, start + BLOCK_ROWS) for start in range(0, row_count, BLOCK_ROWS))


def downcast_codes(codes: IntArray, value_count: int) -> IntArray:
    return codes.astype(np.min_scalar_type(value_count), copy=False)


def to_mask(booleans: pa.Array) -> BoolArray:
    return booleans.to_numpy(zero_copy_only=False)


def match_texts(texts: pa.Array, pattern: str) -> BoolArray:
    return to_mask(pc.match_substring_regex(texts, pattern))


def is_text(values: pa.Array) -> bool:
    return pa.types.is_string(values.type) or pa.types.is_large_string(values.type)


def is_numeric(values: pa.Array) -> bool:
    return pa.types.is_integer(values.type) or pa.types.is_floating(values.type)


def cast_to_text(values: pa.Array) -> pa.Array:
    """Return `values` as trimmed text, with 123.0 as "123" and null or NaN as "".

    >>> cast_to_text(pa.array([123.0, 2.5, None, 4006381333931.0])).to_pylist()
    ['123', '2.5', '', '4006381333931']
    """
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_temporal(values.type) and not (pa.types.is_time(values.type) or pa.types.is_duration(values.type)):
        values = pa.array(cast_to_dates(values))
    texts = values.cast(pa.large_string())
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy(zero_copy_only=False).astype(float)
        is_integer = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
        integers = pa.array(np.where(is_integer, numbers, 0).astype(np.int64), mask=np.isnan(numbers))
        texts = pc.if_else(is_integer | np.isnan(numbers), integers.cast(pa.large_string()), texts)
    if pa.types.is_duration(values.type):
        days = values.to_numpy(zero_copy_only=False) / np.timedelta64(1, "D")
        texts = pa.array(["" if np.isnan(amount) else f"{amount:g} days" for amount in days], pa.large_string())
    return pc.utf8_trim(texts.fill_null(""), " \t\r\n\0\u00a0\u202f\u200b\u3000\ufeff")


def cast_to_dates(values: pa.Array) -> np.ndarray:
    """Return dates or timestamps as datetime64[D], in their local time zone."""
    if getattr(values.type, "tz", None):
        values = pc.local_timestamp(values)
    return values.to_numpy(zero_copy_only=False).astype("datetime64[D]")
