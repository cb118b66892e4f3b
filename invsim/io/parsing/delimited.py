"""Delimited text files. Every field is read as text, so that type inference cannot turn `00123` into 123."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable
from functools import partial

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
lazy import clevercsv

from invsim.config.input_settings import InputSettings
from invsim.errors import InputError
from invsim.io.parsing.arrow import format_row_location
from invsim.io.parsing.dates import is_date
from invsim.io.parsing.header import MAX_TITLE_ROWS, clean_headers, read_header
from invsim.io.parsing.numbers import is_number
from invsim.io.parsing.table import SAMPLE_ROWS, Table

_SEPARATORS = frozendict(comma=",", semicolon=";", tab="\t", bar="|")
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_BLOCK_BYTES = 1 << 23

type _StreamOpener = Callable[[], pa.NativeFile]


def read_delimited(name: str, open_stream: _StreamOpener, settings: InputSettings) -> Table:
    with open_stream() as stream:
        sample = stream.read(_BLOCK_BYTES)
    encoding = (
        settings.encoding or chardet.detect(sample, max_bytes=_BLOCK_BYTES, include_encodings=_ENCODINGS)["encoding"]
    )
    try:
        text_stream = io.TextIOWrapper(io.BytesIO(sample), encoding or "utf-8", newline="")
        lines = [line.lstrip("\ufeff") for line in itertools.islice(text_stream, SAMPLE_ROWS)]
        separator = _SEPARATORS[settings.separator] if settings.separator else _detect_separator(lines)
        quote = None if settings.quote_mark == "none" else '"'
        parse_lines = partial(csv.reader, delimiter=separator, quotechar=quote, skipinitialspace=True)
        reader = parse_lines(lines)
        line_counts = [reader.line_num for _ in reader]
        rows = list(parse_lines(lines))
        if (header := read_header(rows, settings.header_rows)) is None:
            problem = "no header row was found; check --separator" if any(rows) else "the file is empty"
            raise InputError(f"{name}: {problem}.")
        skipped_lines, fields = line_counts[header[0]], header[1]
        if not settings.separator and separator == "," and re.search(r"\S[;\t|]\S", ",".join(fields)):
            raise InputError(f"{name}: the header {','.join(fields)[:60]!r} has two separators; set --separator.")
        # Some programs end each row, but not the header, with a separator.
        if not any(field.strip() for row in rows[header[0] :] for field in row[len(fields) :]):
            fields += [""] * (Counter(len(row) for row in rows if row).most_common(1)[0][0] - len(fields))
        locate_row = partial(format_row_location, name, first_row_number=skipped_lines + 1)
        if not any(line.strip() for line in lines[skipped_lines:]):
            return Table(name, clean_headers(fields), 0, lambda _: [], locate_row, separator)
        names = [str(index) for index in range(len(fields))]
        options = pa.csv.ReadOptions(block_size=_BLOCK_BYTES, skip_rows=skipped_lines, column_names=names)
        options.encoding = encoding
        body = _read_body(name, open_stream, options, separator, quote)
    except (UnicodeError, csv.Error, clevercsv.Error, pa.ArrowInvalid) as error:
        raise InputError(
            f"{name}: not a table in the encoding {encoding} ({error}); save it as UTF-8 CSV, or set --encoding."
        ) from None
    table = Table(name, clean_headers(fields), len(body), lambda index: body[index].chunks, locate_row, separator)
    if not settings.quote_mark:
        _reject_unclosed_quotes(table, separator)
    return table


def _detect_separator(lines: list[str]) -> str:
    sample = "".join(line for line in lines[:MAX_TITLE_ROWS] if line.strip()).replace("\0", "")
    candidates = [separator for separator in _SEPARATORS.values() if separator in sample] or [","]
    # Importing clevercsv takes 0.2 s, which a file with one candidate need not spend.
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates) if len(candidates) > 1 else None
    return (dialect and dialect.delimiter) or candidates[0]


def _read_body(
    name: str, open_stream: _StreamOpener, options: pa.csv.ReadOptions, separator: str, quote: str | None
) -> pa.Table:
    """Return the rows below the header. Blank and ragged rows are kept, so that row numbers match the file."""
    names, ragged_rows = options.column_names, list[pa.csv.InvalidRow]()
    dialect = pa.csv.ParseOptions(delimiter=separator, quote_char=quote or False, ignore_empty_lines=False)
    types = pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())))

    def collect_ragged_row(row: pa.csv.InvalidRow) -> str:
        ragged_rows.append(row)
        return "skip"

    def resize_row(row: pa.csv.InvalidRow) -> list[str]:
        lines = io.StringIO(row.text, newline="")
        fields = next(csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True), [])
        if any(field.strip() for field in fields[len(names) :]):
            raise InputError(
                f"{name}, row {row.number}: {row.text[:80]!r} has {len(fields)} fields, but the header has "
                f"{len(names)}; quote any value that contains {separator!r}, or set --separator."
            )
        return fields[: len(names)] + [""] * (len(names) - len(fields))

    with contextlib.suppress(pa.ArrowInvalid):
        return pa.csv.read_csv(open_stream(), options, dialect, types)
    # Only the slower sequential mode numbers ragged rows and follows quotes across Arrow's blocks.
    options.use_threads, dialect.newlines_in_values, dialect.invalid_row_handler = False, True, collect_ragged_row
    body = pa.csv.read_csv(open_stream(), options, dialect, types)
    if not ragged_rows:
        return body
    columns = [pa.array(column).dictionary_encode() for column in zip(*map(resize_row, ragged_rows), strict=True)]
    is_ragged = np.zeros(len(body) + len(ragged_rows), bool)
    is_ragged[[row.number - options.skip_rows - 1 for row in ragged_rows]] = True
    order = np.where(is_ragged, len(body) + np.cumsum(is_ragged), np.cumsum(~is_ragged)) - 1
    return pa.concat_tables([body, pa.table(columns, names)]).take(order)


def _reject_unclosed_quotes(table: Table, separator: str) -> None:
    """Raise InputError for a value that contains whole rows: a line break, a row's separators and a date or number."""
    for index in range(len(table.headers)):
        start = 0
        for chunk in table.read_column(index):
            for text in chunk.dictionary.filter(pc.match_substring_regex(chunk.dictionary, "[\r\n]")).to_pylist():
                fields = re.split(f"[\r\n{separator}]", text)
                if text.count(separator) >= len(table.headers) - 1 and any(is_number(f) or is_date(f) for f in fields):
                    raise InputError(
                        f"{table.locate_row(start + chunk.to_pylist().index(text))}: an unclosed quotation mark before "
                        f"{fields[0][:40]!r} hides the next rows; set --quote-mark none if it is ordinary text, or "
                        "--quote-mark double if the value has several lines."
                    )
            start += len(chunk)
