"""Spreadsheets: sheet selection, and columns that preserve the types of their cells."""

import io
from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from invsim.config.input_settings import InputSettings
from invsim.config.per_item import PER_ITEM_SETTINGS
from invsim.errors import InputError, format_suggestion
from invsim.io.parsing.aliases import DATE, IN_STOCK, PERIOD, find_headers, format_headers
from invsim.io.parsing.arrow import format_row_location, format_value
from invsim.io.parsing.dates import is_date
from invsim.io.parsing.header import clean_headers, read_header
from invsim.io.parsing.table import SAMPLE_ROWS, Table

_SHEET_NAMES = frozendict(
    demand=("demand", "sales", "history", "sales history", "demand history"),
    items=("items", "item master", "master data", "products", "skus"),
    forecasts=("forecasts", "forecast", "backtest"),
    in_stock=IN_STOCK,
)


def read_workbook(name: str, content: bytes, table_kind: str, settings: InputSettings) -> Table:
    """Return the sheet `settings.sheet`, or else the only sheet that can be a table of `table_kind`."""
    sheet = settings.sheet
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            titles = [_find_sheet(name, book.sheet_names, sheet)] if sheet else _list_candidate_sheets(book, table_kind)
            sheets = {title: _read_sheet(book, title, name, settings.header_rows) for title in titles}
    except CalamineError as error:
        raise InputError(f"{name}: not a readable workbook ({error}); save it again.") from None
    tables = {title: table for title, table in sheets.items() if table}
    titles = [title for title, table in tables.items() if _has_expected_columns(table, table_kind)] or list(tables)
    if not titles:
        raise InputError(f"{name}: the workbook is empty, or has no header row.")
    if len(titles) > 1:
        option = f'--sheet "{titles[0]}"' if table_kind == "demand" else f'"{name}#{titles[0]}"'
        raise InputError(f"{name}: the sheets {format_headers(titles)} all qualify; select one, as in {option}.")
    return tables[titles[0]]


def _find_sheet(name: str, titles: list[str], sheet: str) -> str:
    for title in titles:
        if title.strip().lower() == sheet.strip().lower():
            return title
    hint = format_suggestion(sheet, titles) or f" The sheets are {format_headers(titles)}."
    raise InputError(f'{name}: there is no sheet "{sheet}".{hint}')


def _list_candidate_sheets(book: CalamineWorkbook, table_kind: str) -> list[str]:
    worksheets = (sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
    visible_titles = [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
    return find_headers(visible_titles, _SHEET_NAMES.get(table_kind, [table_kind])) or visible_titles


def _has_expected_columns(table: Table, table_kind: str) -> bool:
    if table_kind == "items":
        return bool(find_headers(table.headers, PER_ITEM_SETTINGS))
    sample = [text for header in table.headers[:30] for text in table.sample_texts(header)[:2]]
    return bool(find_headers(table.headers, (*DATE, *PERIOD))) or sum(map(is_date, table.headers + sample)) > 1


def _read_sheet(book: CalamineWorkbook, title: str, file_name: str, header_rows: int | str | None) -> Table | None:
    sheet, name = book.get_sheet_by_name(title, load_merged_cells=False), f'{file_name}, sheet "{title}"'
    rows = [list[Any]()] * (sheet.start or (0,))[0] + sheet.to_python(preserve_errors=True)
    if not (header := read_header([list(map(_format_cell, row)) for row in rows[:SAMPLE_ROWS]], header_rows)):
        return None
    headers, body = clean_headers(header[1]), rows[header[0] + 1 :]
    locate_row = partial(format_row_location, name, first_row_number=header[0] + 2)
    return Table(name, headers, len(body), lambda index: [_convert_cells([row[index] for row in body])], locate_row)


def _convert_cells(cells: Sequence[Any]) -> pa.Array:
    """Return floats if all `cells` are numbers or empty, or else text that parses back to each cell's value."""
    if all(cell == "" or type(cell) in (int, float) for cell in cells):
        return pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    return pa.array(list(map(_format_cell, cells)), pa.large_string())


def _format_cell(cell: Any) -> str:
    return cell.value if isinstance(cell, CellError) else format_value(cell)
