"""CSV output that is safe to open in a spreadsheet."""

import codecs
import io
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv


def write_csv(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    """Write the `chunks` of one table to `path` in UTF-8, one chunk at a time."""
    with path.open("wb") as file:
        for index, chunk in enumerate(chunks):
            columns = [_convert_column(column) for _, column in chunk.items()]
            names = _escape_formulas(pa.array([str(name) for name in chunk.columns], pa.string())).to_pylist()
            buffer = io.BytesIO()
            csv.write_csv(pa.table(columns, names=names), buffer, csv.WriteOptions(include_header=index == 0))
            # Excel misreads non-ASCII text without a byte-order mark; simpler parsers misread the header with one.
            if index == 0 and not buffer.getvalue().isascii():
                file.write(codecs.BOM_UTF8)
            file.write(buffer.getbuffer())


def _convert_column(column: pd.Series) -> pa.Array:
    if pd.api.types.is_datetime64_any_dtype(column):
        return pa.array(column).cast(pa.date32())
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column)
    return _escape_formulas(pa.array(column.astype("string")))


def _escape_formulas(strings: pa.Array) -> pa.Array:
    """Prefix an apostrophe to each of `strings` that a spreadsheet would evaluate."""
    return pc.replace_substring_regex(strings, r"^([=+\-@\t\r])", r"'\1")
