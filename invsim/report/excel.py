"""Write the report as an Excel workbook of unrounded values, for filtering and further calculation."""

import datetime
import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
lazy from xlsxwriter import Workbook

from invsim.diagnostics import DiagnosticKind, format_name_list
from invsim.report import outcome_sections
from invsim.report.columns import (
    ColumnFormat,
    ColumnKind,
    append_unit,
    get_setting_columns,
    select_columns,
)
from invsim.report.findings import Decision, Findings
from invsim.report.forecast_sections import TableSection, build_overall_section
from invsim.study.action_schema import REFERENCE_SUFFIX

MAX_ROWS = 50_000
_MAIN_METRICS = frozenset({"demand", "mae", "rmse", "wape", "bias_share", "mase", "total_wape", "fva"})
_NUMBER_FORMATS = frozendict(share="0.0%", risk="0%", date="yyyy-mm-dd", text="@", setting="General", score="#,##0.000")
_KINDS_BY_DTYPE: frozendict[str, ColumnKind] = frozendict(M="date", f="score", i="number", b="number")
_HEADER_STYLE = frozendict(
    bold=True, font_color="white", bg_color="#1c2530", text_wrap=True, valign="top", left=1, left_color="white"
)
_NOTE_LABELS: frozendict[DiagnosticKind, str] = frozendict(
    {"flag": "Check", "assumption": "Assumed", "repair": "Repaired", "method": "Method", "read": "Read"}
)
_LINE_HEIGHT = 15
_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH = 13, 90
_SUMMARY_WIDTH = 130


def write_workbook(findings: Findings, path: Path) -> None:
    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as workbook:
        # With a constant creation date, equal results give identical files.
        workbook.set_properties({"title": findings.about.name, "created": datetime.datetime(2000, 1, 1)})
        writer = _WorkbookWriter(workbook, findings)
        writer.add_summary_sheet()
        add_sheets = {"replay": _add_replay_sheets, "order": _add_order_sheets, "score": _add_score_sheets}
        add_sheets[findings.kind](writer, findings)
        _add_notes_sheet(writer, findings)
    path.write_bytes(buffer.getvalue())


class _WorkbookWriter:
    def __init__(self, workbook: Workbook, findings: Findings) -> None:
        self._workbook, self._findings, self._metadata = workbook, findings, findings.about
        self._get_style = cache(lambda **properties: workbook.add_format(properties))

    def add_summary_sheet(self) -> None:
        findings, metadata, sheet = self._findings, self._metadata, self._workbook.add_worksheet("Summary")
        sheet.hide_gridlines(2)
        paragraphs = [f"Before you act: {caveat.text}" for caveat in outcome_sections.select_caveats(findings)]
        if findings.decision:
            row_count, widths = self._write_comparison(sheet, findings.decision), [30, 16, 16, 16, 52]
            metrics = outcome_sections.build_headline_metrics(findings)
            headlines = [f"{metric.title}: {metric.value} ({metric.caption})." for metric in metrics]
            names = "certainty", "forecasts", "plans", "levels"
            paragraphs = [*headlines, *paragraphs, *(text for name in names for text in findings.texts.get(name, []))]
        else:
            is_order = findings.kind == "order"
            section = (
                _build_supplier_section(findings) if is_order else build_overall_section(findings.tables["metrics"])
            )
            row_count = len(section.rows)
            widths = self._write_table(sheet, 3, section.rows, section.columns) if row_count else [30]
        # An empty last column widens the paragraphs when the table is narrow.
        widths.append(max(_SUMMARY_WIDTH - sum(widths), 1))
        _set_layout(sheet, widths)
        demo_notice = ". This is the demo: every figure is made up" * metadata.demo
        self._write_paragraph(sheet, 0, widths, f"{metadata.name}: {metadata.scope}{demo_notice}.")
        self._write_paragraph(sheet, 1, widths, findings.finding, font_size=13, bold=True)
        for row, paragraph in enumerate(paragraphs, row_count + 5):
            self._write_paragraph(sheet, row, widths, paragraph)
        sheet.freeze_panes(4, 0)

    def add_sheet(self, name: str, table: pd.DataFrame, columns: Sequence[ColumnFormat], csv_name: str = "") -> None:
        """Add `table` with a frozen header and filters, or a pointer to `csv_name` if it exceeds `MAX_ROWS`."""
        sheet = self._workbook.add_worksheet(name)
        if len(table) > MAX_ROWS:
            sheet.write_string(0, 0, f"This table has {len(table):,} rows, too many for a sheet. Open {csv_name}.")
            return
        _set_layout(sheet, self._write_table(sheet, 0, table, columns))
        sheet.repeat_rows(0)
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, len(table), len(columns) - 1)

    def _write_table(
        self, sheet: Any, first_row: int, table: pd.DataFrame, columns: Sequence[ColumnFormat]
    ) -> list[int]:
        """Write `table` with its header in `first_row`, and return the column widths."""
        # A header in row 0 has filter buttons, which need one more line.
        widths, line_counts, button_lines = [], [1] * (1 + len(table)), first_row == 0
        for index, column in enumerate(columns):
            values, heading = table[column.name], append_unit(column.heading, column.kind, self._metadata)
            non_null, alignment = values.dropna(), _get_alignment(column.is_numeric)
            if column.is_numeric and len(non_null):
                number_format = _get_number_format(column.kind, non_null.abs().median(), not (non_null % 1).any())
            else:
                number_format = _NUMBER_FORMATS.get(column.kind, "General")
            width = _compute_width(column, heading, non_null)
            is_wrapped, width = width > _MAX_COLUMN_WIDTH, min(width, _MAX_COLUMN_WIDTH)
            style = self._get_style(num_format=number_format, text_wrap=is_wrapped, valign="top", **alignment)
            sheet.write_string(first_row, index, heading, self._get_style(**_HEADER_STYLE, **alignment))
            for row, value in enumerate(values.tolist(), first_row + 1):
                _write_cell(sheet, row, index, value, style)
            widths.append(width)
            line_counts[0] = max(line_counts[0], _count_lines(heading, width) + button_lines)
            if is_wrapped:
                for offset, value in enumerate(values, 1):
                    line_counts[offset] = max(line_counts[offset], _count_lines(str(value), width))
        for row, line_count in enumerate(line_counts, first_row):
            if line_count > 1:
                sheet.set_row(row, _LINE_HEIGHT * line_count)
        return widths

    def _write_comparison(self, sheet: Any, decision: Decision) -> int:
        """Write the metrics of the reference and the proposal, and return the row count without the header."""
        for index, heading in enumerate(["Outcome", *decision.titles, "Difference", "Meaning"]):
            sheet.write_string(3, index, heading, self._get_style(**_HEADER_STYLE, **_get_alignment(0 < index < 4)))
        sheet.set_row(3, _LINE_HEIGHT * max(_count_lines(title, 16) for title in decision.titles))
        metrics = outcome_sections.build_metric_comparisons(self._findings)
        for row, metric in enumerate(metrics, 4):
            kind, values = metric.column.kind, (metric.reference, metric.proposal, metric.difference)
            heading = append_unit(metric.column.heading, kind, self._metadata)
            sheet.write_string(row, 0, heading, self._get_style(indent=1 + metric.is_cost_component))
            number_format = _get_number_format(kind, metric.reference, not any(value % 1 for value in values))
            cells = [(value, self._get_style(num_format=number_format)) for value in values]
            if kind == "share":
                cells[-1] = 100 * metric.difference, self._get_style(num_format='0.0" pp"')
            for index, (value, style) in enumerate(cells, 1):
                _write_cell(sheet, row, index, value, style)
            sheet.write_string(row, 4, metric.description, self._get_style(indent=1))
        return len(metrics)

    def _write_paragraph(
        self, sheet: Any, row: int, widths: list[int], text: str, font_size: int = 11, bold: bool = False
    ) -> None:
        """Write `text` to `row`, merged across all columns."""
        style = self._get_style(bold=bold, font_size=font_size, text_wrap=True, valign="top")
        sheet.merge_range(row, 0, row, len(widths) - 1, "", style)
        sheet.write_string(row, 0, text, style)
        sheet.set_row(row, _LINE_HEIGHT * font_size / 11 * _count_lines(text, sum(widths) * 11 // font_size))


def _set_layout(sheet: Any, widths: list[int]) -> None:
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    for index, width in enumerate(widths):
        sheet.set_column(index, index, width)


def _get_alignment(is_numeric: bool) -> dict[str, Any]:
    # The indent separates text from a right-aligned number in the previous column.
    return {"align": "right"} if is_numeric else {"align": "left", "indent": 1}


def _get_number_format(kind: ColumnKind, typical_value: float, is_integer: bool) -> str:
    return _NUMBER_FORMATS.get(kind, "#,##0" if is_integer or typical_value >= 100 else "#,##0.00")


def _count_lines(text: str, width: int) -> int:
    """Return the line count of `text` wrapped to `width`. Some spreadsheets do not fit row heights automatically."""
    return max(len(textwrap.wrap(text, width - 2)), 1)


def _compute_width(column: ColumnFormat, heading: str, values: pd.Series) -> int:
    """Return the column width in digits. Capitals are wider than digits, and `heading` wraps only between words."""
    if column.is_numeric:
        texts = [f"{value:,.3f}" for value in values.agg(["min", "max"])] if len(values) else []
    else:
        texts = [] if column.kind == "date" else [str(value) for value in values.unique()]
    max_length = max(len(text) + sum(map(str.isupper, text)) // 3 for text in (*texts, *heading.split(), ""))
    return max(max_length + 3, _MIN_COLUMN_WIDTH)


def _write_cell(sheet: Any, row: int, column: int, value: Any, style: Any) -> None:
    """Write `value` according to its type, since `sheet.write` would interpret some strings as formulas or links."""
    if isinstance(value, (float, int)) and math.isfinite(value):
        sheet.write_number(row, column, value, style)
    elif isinstance(value, str) and value:
        sheet.write_string(row, column, value, style)
    elif isinstance(value, pd.Timestamp):
        sheet.write_datetime(row, column, value, style)
    elif isinstance(value, datetime.date) and value is not pd.NaT:
        sheet.write_string(row, column, str(value), style)


def _add_replay_sheets(writer: _WorkbookWriter, findings: Findings) -> None:
    assert findings.decision
    tables, metadata, titles = findings.tables, findings.about, findings.decision.titles

    def select_paired_columns(table: pd.DataFrame, names: Iterable[str]) -> list[ColumnFormat]:
        return [
            replace(column, heading=f"{column.heading}: {title}")
            for name in names
            for suffix, title in zip((REFERENCE_SUFFIX, ""), titles, strict=True)
            for column in select_columns(table, [name + suffix], metadata)
        ]

    def select_metric_columns(table: pd.DataFrame) -> list[ColumnFormat]:
        names = outcome_sections.select_metric_names(table, metadata)
        return select_columns(table, [*names, "wape", "bias_share", "mase"], metadata)

    actions, plans, summary = tables["actions"], tables["plans"], tables["summary"]
    columns = select_columns(actions, ["unique_id", "description", "supplier", "category", "action", "why"], metadata)
    columns += select_paired_columns(actions, ["reorder_point", "order_up_to", "fill_rate", "stock_value"])
    writer.add_sheet("Items", actions, columns + select_columns(actions, ["saving"], metadata), "actions.csv")
    columns = select_columns(plans, ["plan", "model", "rule"], metadata)
    writer.add_sheet("Plans", plans, columns + select_metric_columns(plans))
    if outcome_sections.is_ranking_informative(findings):
        ranking = outcome_sections.label_ranking(tables["ranking"])
        names = ["plan", "cost_total", "cost_difference", "low", "high", "status"]
        writer.add_sheet("Ranking", ranking, select_columns(ranking, names, metadata))
    if (by_period := tables.get("by_period")) is not None:
        names = ["plan", "ds", "demand", "fill_rate", "stock_value", *by_period.filter(regex="^cost_(?!ratio)")]
        writer.add_sheet("By period", by_period, select_columns(by_period, names, metadata))
    if metadata.varied:
        columns = select_columns(summary, ["plan"], metadata) + get_setting_columns(metadata)
        writer.add_sheet("What-if", summary, columns + select_metric_columns(summary), "summary.csv")
    if (sweep := tables.get("sweep")) is not None:
        columns = select_columns(sweep, ["cost_ratio", "worth", "saving"], metadata)
        columns += select_paired_columns(sweep, ["fill_rate", "stock_value", "cost_total"])
        writer.add_sheet("Shortage cost" if metadata.varied else "What-if", sweep, columns)
    for name in ("wrong_guess", "sources", "cost_causes"):
        if (table := tables.get(name)) is not None:
            writer.add_sheet(name.replace("_", " ").capitalize(), table, select_columns(table, table, metadata))
    _add_errors_sheet(writer, findings)


def _add_score_sheets(writer: _WorkbookWriter, findings: Findings) -> None:
    _add_errors_sheet(writer, findings)
    for name, table in findings.tables.items():
        # The headings are the CSV column names, which docs/metrics.md defines.
        kinds = {column: _KINDS_BY_DTYPE.get(dtype.kind, "setting") for column, dtype in table.dtypes.items()}
        secondary_metrics = {column for column, kind in kinds.items() if kind == "score"} - _MAIN_METRICS
        if name == "item_metrics" and len(secondary_metrics) > len(_MAIN_METRICS):
            # Dozens of metrics per item are hard to read, and take longer to write than to compute.
            kinds = {column: kind for column, kind in kinds.items() if column not in secondary_metrics}
        columns = [ColumnFormat(column, column, kind) for column, kind in kinds.items()]
        writer.add_sheet(name.replace("_", " ").capitalize(), table, columns, f"{name}.csv")


def _add_order_sheets(writer: _WorkbookWriter, findings: Findings) -> None:
    for name in ("orders", "suppliers", "items"):
        if len(table := findings.tables[name]):
            writer.add_sheet(name.capitalize(), table, select_columns(table, table, findings.about), f"{name}.csv")


def _add_errors_sheet(writer: _WorkbookWriter, findings: Findings) -> None:
    section = build_overall_section(findings.tables["metrics"])
    if len(section.rows):
        writer.add_sheet(section.title, section.rows, section.columns)


def _add_notes_sheet(writer: _WorkbookWriter, findings: Findings) -> None:
    notes = [note for kind in _NOTE_LABELS for note in findings.filter_notes(kind)]
    rows = [(_NOTE_LABELS[note.kind], note.text, format_name_list(note.items, 100)) for note in notes]
    table = pd.DataFrame(rows, columns=["Kind", "Note", "Items"])
    writer.add_sheet("Assumptions", table, [ColumnFormat(name, name, "text") for name in table])


def _build_supplier_section(findings: Findings) -> TableSection:
    suppliers, names = findings.tables["suppliers"], ["lines", "quantity", "spend", "excess_spend"]
    total = suppliers[names].sum(min_count=1).to_frame().T.assign(supplier="Total")
    labelled = suppliers.replace({"supplier": {"": "(blank)"}})
    rows = pd.concat([labelled, total], ignore_index=True) if (suppliers["supplier"] != "").any() else total
    columns = select_columns(rows, ["supplier", *names], findings.about)
    return TableSection("By supplier", rows if len(suppliers) else suppliers, columns)
