"""The content and the cell formats of report.xlsx."""

import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import invsim
from invsim.report import excel
from invsim.report.html import render_notebook_html
from tests import tables
from tests.report.scenarios import SPECIAL_IDS, build_base_stock_plan, run_command, run_constant_demand

COLUMNS_BY_HEADING = {
    "Fill rate": "fill_rate",
    "Stockouts": "stockout_periods",
    "Lost sales ($)": "short_value",
    "Average stock ($)": "stock_value",
    "Days of cover": "days_of_cover",
    "Turns a year": "turns",
    "Order lines": "orders",
    "Total cost ($)": "cost_total",
}


def read_sheet(path, name):
    return CalamineWorkbook.from_path(path).get_sheet_by_name(name, load_merged_cells=False).to_python()


def read_formats(path, sheet_number):
    """Return the alignment and number format per cell address, and the column widths, of a sheet (1-based)."""
    with zipfile.ZipFile(path) as archive:
        styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
        worksheet = ElementTree.fromstring(archive.read(f"xl/worksheets/sheet{sheet_number}.xml"))
    codes = {element.get("numFmtId"): element.get("formatCode") for element in styles.findall(".//{*}numFmt")}
    formats = [
        {"code": codes.get(element.get("numFmtId")), **(element[0].attrib if len(element) else {})}
        for element in styles.find("{*}cellXfs")
    ]
    spans = [element.attrib for element in worksheet.findall(".//{*}col")]
    widths = [float(span["width"]) for span in spans for _ in range(int(span["min"]), int(span["max"]) + 1)]
    return {cell.get("r"): formats[int(cell.get("s", 0))] for cell in worksheet.findall(".//{*}c")}, widths


def test_summary_sheet_matches_summary_csv(output_directory):
    summary = pd.read_csv(output_directory / "summary.csv", index_col="plan")
    rows = {row[0]: row[1:4] for row in read_sheet(output_directory / "report.xlsx", "Summary")}
    for heading, column in COLUMNS_BY_HEADING.items():
        current, proposed = summary.loc[["current", "ses"], column]
        difference = (proposed - current) * (100 if column == "fill_rate" else 1)
        assert rows[heading] == pytest.approx([current, proposed, difference], rel=1e-12)


def test_items_sheet_has_verbatim_text_and_levels_of_both_plans(output_directory):
    headings, *rows = read_sheet(output_directory / "report.xlsx", "Items")
    items = pd.DataFrame(rows, columns=headings).set_index("Item")
    assert items.loc[SPECIAL_IDS, "Description"].tolist() == [f"{name} box" for name in SPECIAL_IDS]
    assert items.loc["=1+1", ["Min: Current", "Max: Current"]].tolist() == [200 * 9, 200 * 12]
    assert 2 * 200 < items.loc["=1+1", "Max: ses"] < 3 * 200


def test_sheets_have_frozen_headers_and_filters_but_no_formulas(output_directory):
    with zipfile.ZipFile(output_directory / "report.xlsx") as archive:
        sheets = [archive.read(name).decode() for name in sorted(archive.namelist()) if "worksheets/sheet" in name]
    assert all("<f>" not in xml and "<hyperlink" not in xml and 'state="frozen"' in xml for xml in sheets)
    assert all("<autoFilter" in xml for xml in sheets[1:])


def test_sheet_over_max_rows_refers_to_its_csv_file(result, output_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(excel, "MAX_ROWS", 29)
    excel.write_workbook(result.findings, tmp_path / "report.xlsx")
    assert read_sheet(tmp_path / "report.xlsx", "Items") == [
        ["This table has 30 rows, too many for a sheet. Open actions.csv."]
    ]
    assert (output_directory / "actions.csv").exists()


@pytest.mark.slow
def test_what_if_sheet_has_one_row_per_plan_and_value(tmp_path):
    run_constant_demand(current=20, proposal=15, what_if={"holding_cost": [1, 2]}).save(tmp_path)
    headings, *rows = read_sheet(tmp_path / "report.xlsx", "What-if")
    costs = [(row[0], row[1], row[headings.index("Total cost ($)")]) for row in rows]
    assert costs == [("current", 1, 520), ("current", 2, 1040), ("new", 1, 260), ("new", 2, 520)]


def test_waste_and_lateness_rows_appear_only_if_nonzero(result, tmp_path):
    findings = result.findings
    pair = findings.tables["pair"].assign(units_expired=[3.0, 40.0], cost_late=0.0, late_share=float("nan"))
    findings = replace(findings, tables=findings.tables | {"pair": pair})
    excel.write_workbook(findings, tmp_path / "report.xlsx")
    rows = {row[0]: row[1:4] for row in read_sheet(tmp_path / "report.xlsx", "Summary")}
    assert rows["Units expired"] == [40, 3, -37]
    assert not [name for name in rows if "late" in name.lower().split()]
    assert "Units expired" in render_notebook_html(findings)
    assert "late supply" not in render_notebook_html(findings)


def test_share_difference_is_in_percentage_points_and_headers_align_with_cells(tmp_path):
    path = run_constant_demand(current=15, proposal=8).save(tmp_path) / "report.xlsx"
    assert read_sheet(path, "Summary")[4][:4] == ["Fill rate", 1, 0.8, pytest.approx(-20)]
    summary, _ = read_formats(path, 1)
    assert summary["D5"]["code"] == '0.0" pp"'
    assert summary["E4"]["indent"] == summary["E5"]["indent"] == "1"
    plans, _ = read_formats(path, 3)
    assert [plans[cell]["horizontal"] for cell in ("A1", "A2", "D1", "D2")] == ["left", "left", "right", "right"]


def test_varied_rate_and_cost_total_have_distinct_headings(tmp_path):
    run_constant_demand(current=20, proposal=15, currency=None, what_if={"holding_cost": [1, 2]}).save(tmp_path)
    headings = read_sheet(tmp_path / "report.xlsx", "What-if")[0]
    assert [heading for heading in headings if "Holding" in heading] == ["Holding cost a unit", "Holding cost"]


@pytest.mark.parametrize(
    ("suppliers", "on_hand", "expected_rows"),
    [
        (["A", "A", "B"], [5, 10, 0], [["A", 2, 25, 50], ["B", 1, 20, 40], ["Total", 3, 45, 90]]),
        (["", "", ""], [5, 10, 0], [["Total", 3, 45, 90]]),
        (["A", "A", "B"], [50, 50, 50], []),
    ],
)
def test_order_summary_has_supplier_totals(tmp_path, suppliers, on_hand, expected_rows):
    items = tables.build_items(supplier=suppliers, on_hand=on_hand)
    invsim.order(tables.build_demand(np.full((40, 3), 10)), items=items, unit_cost=2, **build_base_stock_plan(20)).save(
        tmp_path
    )
    assert [
        row[:4] for row in read_sheet(tmp_path / "report.xlsx", "Summary")[4 : 4 + len(expected_rows)]
    ] == expected_rows


def test_score_summary_has_overall_errors_and_columns_fit_model_names(tmp_path):
    name = "a forecast with a rather long name"
    settings = {"forecasts": tables.build_forecasts(1, **{name: np.full(39, 11.0)}), "models": [name], "start": 20}
    path = run_command("score", {"demand": tables.build_demand(np.full(40, 10.0))} | settings, tmp_path) / "report.xlsx"
    assert [row[:2] for row in read_sheet(path, "Summary")[3:5]] == [["Forecast", "WAPE"], [name, pytest.approx(0.1)]]
    assert read_sheet(path, "Metrics")[1][0] == name
    assert read_formats(path, 3)[1][0] > len(name)


@pytest.mark.slow
@pytest.mark.parametrize(("options", "has_smape"), [([], False), (["--metrics", "smape", "wape"], True)])
def test_item_metrics_sheet_has_main_or_requested_metrics(tmp_path, options, has_smape):
    directory = run_command("score", {"demand": tables.build_demand(tables.generate_sales(0))}, tmp_path, *options)
    headings = read_sheet(directory / "report.xlsx", "Item metrics")[0]
    assert ("wape" in headings, "smape" in headings) == (True, has_smape)
    assert "smape" in pd.read_csv(directory / "item_metrics.csv")
