"""Data frames and Parquet files, whose columns are already typed."""

import datetime
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from invsim.errors import InputError
from invsim.io.parsing.dates import is_date
from invsim.io.parsing.header import clean_headers
from invsim.io.parsing.identifiers import ID_SEPARATOR
from invsim.io.parsing.numbers import format_unambiguous_number
from invsim.io.parsing.table import Table

_BATCH_ROWS = 1 << 20
_UNNAMED_INDEX = r"__(index_level_\d+|null_dask_index)__"  # How pandas and Dask save row numbers.


def read_frame(frame: Any, name: str) -> Table:
    """Wrap a pandas `frame`, or any object that exports Arrow. Columns are converted on demand."""
    read_column: Callable[[int], Iterable[pa.Array]]
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("y" if frame.name is None else frame.name)
    if isinstance(frame, pd.DataFrame):
        headers, columns = _list_pandas_columns(frame)
        read_column = cache(lambda index: _normalize_chunks(_convert_pandas_column(columns[index])))
    else:
        try:
            frame = pa.table(frame.collect() if type(frame).__name__ == "LazyFrame" else frame)
        except TypeError, ValueError, AttributeError:
            raise InputError(f"{name}: invalid type {type(frame).__name__}; expected a path or a data frame.") from None
        headers, read_column = frame.column_names, partial(_read_arrow_column, frame)
    return Table(name, clean_headers(headers), len(frame), read_column, partial(format_row_location, name))


def read_parquet(name: str, source: Path | pa.Buffer) -> Table:
    schema, row_count = pq.read_schema(source), pq.read_metadata(source).num_rows
    text_names = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    names = [f.name for f in schema if not (re.fullmatch(_UNNAMED_INDEX, f.name) and pa.types.is_integer(f.type))]

    def read_column(index: int) -> Iterator[pa.Array]:
        with pq.ParquetFile(source, read_dictionary=text_names) as file:
            for batch in file.iter_batches(_BATCH_ROWS, columns=[names[index]], use_threads=False):
                yield from _normalize_chunks(batch[0], schema.field(names[index]).metadata)

    return Table(name, clean_headers(names), row_count, read_column, partial(format_row_location, name))


def format_row_location(name: str, row: int, first_row_number: int = 1) -> str:
    return f"{name}, row {first_row_number + row}"


def format_value(value: Any) -> str:
    """Return a Python scalar as text that parses back to the same value, or "" if it is missing."""
    if isinstance(value, str):
        return str(value)
    if value is None or pd.isna(value) is True:
        return ""
    if isinstance(value, pd.Period):
        value = value.start_time
    if isinstance(value, datetime.timedelta):
        return f"{value / datetime.timedelta(days=1):g} days"
    if isinstance(value, datetime.date):
        return value.isoformat()[:10]
    return format_unambiguous_number(value) if isinstance(value, float) else str(value)


def _read_arrow_column(frame: pa.Table, index: int) -> Iterator[pa.Array]:
    # Polars exports text as string views, which must be cast. Batches avoid a copy of the whole column.
    values = frame[index]
    size = _BATCH_ROWS if pa.types.is_string_view(values.type) else len(values)
    for start in range(0, len(values), max(size, 1)):
        yield from _normalize_chunks(values[start : start + size], frame.field(index).metadata)


def _list_pandas_columns(frame: pd.DataFrame) -> tuple[list[str], list[Any]]:
    """Return the headers and columns of `frame`, preceded by the index levels that are not row numbers."""
    levels = [
        level
        for level in map(frame.index.get_level_values, range(frame.index.nlevels))
        if (level.name is not None and level.name not in frame.columns)
        or (level.name is None and not pd.api.types.is_integer_dtype(level))
    ]
    headers = [*(format_value(level.name) for level in levels), *_flatten_headers(frame.columns)]
    return headers, [*levels, *(column for _, column in frame.items())]


def _flatten_headers(columns: pd.Index) -> list[str]:
    """Prefix the innermost level with the outer levels that vary, such as a store, unless it is unique or dates."""
    levels = [list(map(format_value, columns.get_level_values(level))) for level in range(columns.nlevels)]
    if len(set(levels[-1])) == len(columns) or any(map(is_date, levels[-1])):
        return levels[-1]
    varying_levels = [level for level in levels[:-1] if len(set(level)) > 1]
    return [ID_SEPARATOR.join(filter(None, parts)) for parts in zip(*varying_levels, levels[-1], strict=True)]


def _convert_pandas_column(column: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.astype(column.dtype.subtype)
    try:
        if column.dtype == object and len(column) and isinstance(column.array[0], str):
            return _encode_runs(column.to_numpy())
        # NaN already means blank, and converting it to null would dominate the run time.
        return pa.array(column.to_numpy()) if column.dtype == float else pa.array(column, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:
        # An object column may mix numbers, dates and text.
        return pa.array([format_value(value) for value in column], pa.large_string())


def _encode_runs(texts: np.ndarray) -> pa.Array:
    # An id repeats in adjacent rows, and comparing Python strings is faster than converting them.
    starts = np.flatnonzero(np.append(True, texts[1:] != texts[:-1]))
    runs = pa.array(texts[starts], from_pandas=True).dictionary_encode()
    return runs.take(np.arange(len(starts), dtype=np.int32).repeat(np.diff(starts, append=len(texts))))


def _normalize_chunks(column: pa.Array | pa.ChunkedArray, metadata: dict[bytes, bytes] | None = None) -> list[pa.Array]:
    """Return the chunks of `column`, cast to types that all Arrow compute functions accept."""
    dtype = column.type
    # Until pandas has registered its extension types, only the field's `metadata` tells periods from integers.
    is_unregistered_period = (metadata := metadata or {}).get(b"ARROW:extension:name") == b"pandas.period"
    if is_unregistered_period or getattr(dtype, "extension_name", "") == "pandas.period":
        frequency = json.loads(metadata[b"ARROW:extension:metadata"])["freq"] if is_unregistered_period else dtype.freq
        ordinals = column.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
        column = pa.array(pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).start_time)
    elif pa.types.is_string_view(dtype):
        column = column.cast(pa.large_string())
    elif pa.types.is_dictionary(dtype) and pa.types.is_string_view(dtype.value_type):
        column = column.cast(pa.dictionary(dtype.index_type, pa.large_string()))
    elif pa.types.is_decimal(dtype):
        # A direct cast is inexact, and no float holds an id of 18 digits.
        texts = pc.replace_substring_regex(column.cast(pa.large_string()), r"\.0+$|^(0)E.*", r"\1")
        column = texts if pc.any(pc.match_substring_regex(texts, r"^\d{16,}$")).as_py() else texts.cast(pa.float64())
    elif pa.types.is_float16(dtype):
        column = column.cast(pa.float64())
    elif pa.types.is_nested(dtype):
        column = pa.array(map(str, column.to_pylist()), pa.large_string())
    elif pa.types.is_binary(dtype):
        column = pa.array([b and b.decode(errors="backslashreplace") for b in column.to_pylist()], pa.string())
    return column.chunks if isinstance(column, pa.ChunkedArray) else [column]
