"""The files that `save` writes, and the `SavedResult` that `invsim.load` returns."""

import csv
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import invsim
from invsim.report.csv import write_csv
from invsim.report.directory import prepare_directory
from invsim.report.saved import regenerate_report
from tests import tables
from tests.report.scenarios import (
    SPECIAL_IDS,
    build_constant_demand_settings,
    build_special_text_settings,
    build_two_forecast_settings,
    run_command,
    run_constant_demand,
)

TABLE_NAMES = ("summary", "items", "metrics")
RESULT_FILES = {"summary.csv", "items.csv", "metrics.csv", "actions.csv", "report.html", "report.xlsx", "result.zip"}


def test_output_directory_has_result_files_and_manifest(output_directory):
    assert {path.name for path in output_directory.iterdir()} == {*RESULT_FILES, "ledger.csv", "run.json"}
    manifest = json.loads((output_directory / "run.json").read_text(encoding="utf-8"))
    assert (manifest["invsim"], manifest["format"], manifest["settings"]["unit_cost"]) == (invsim.__version__, 1, 6)
    assert len(manifest["inputs"]["demand"]["sha256"]) == 64
    assert any("holding_rate" in text for text in manifest["assumptions"])


@pytest.mark.parametrize("name", TABLE_NAMES)
def test_loaded_table_has_same_values_ids_and_dtypes(result, output_directory, name):
    pd.testing.assert_frame_equal(getattr(invsim.load(output_directory), name), getattr(result, name), check_exact=True)


def test_loaded_result_has_same_notes_comparison_and_notebook_html(result, output_directory):
    saved = invsim.load(output_directory)
    assert saved.notes == result.notes
    assert saved._repr_html_() == result._repr_html_()
    for pair in (("ses", "current"), ("current", "ses")):
        for name in ("cost_difference", "low", "high", "winner"):
            assert getattr(saved.compare(*pair), name) == getattr(result.compare(*pair), name)


def modify_table(table):
    table.iloc[0, :] = table.iloc[-1]
    table.index = table.index[::-1]
    del table[table.columns[0]]
    table.columns.name = "modified"


def modify_findings(findings):
    for table in findings.tables.values():
        modify_table(table)
    for record in (findings.decision.verdict, *findings.verdicts):
        record.cell["moq"] = 1
        record.break_even.append(1.0)
    for container in (*findings.texts.values(), findings.tables, findings.notes, findings.verdicts):
        container.clear()
    findings.verdict_flags.append(None)


def assert_findings_equal(actual, expected):
    for name in ("notes", "texts", "decision", "verdict_flags", "verdicts"):
        assert repr(getattr(actual, name)) == repr(getattr(expected, name))  # Unlike ==, repr equates NaNs.
    assert actual.tables.keys() == expected.tables.keys()
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(actual.tables[name], table, check_exact=True)


def test_modifying_a_copy_of_findings_keeps_the_original(output_directory):
    findings, expected = (invsim.load(output_directory).findings for _ in range(2))
    assert_findings_equal(findings.copy(), expected)
    modify_findings(findings.copy())
    assert_findings_equal(findings, expected)


@pytest.mark.parametrize("modified_name", [*TABLE_NAMES, "notes", "findings"])
def test_modifying_a_loaded_attribute_keeps_the_others(output_directory, modified_name):
    saved, expected = invsim.load(output_directory), invsim.load(output_directory)
    modify = {"notes": list.clear, "findings": modify_findings}.get(modified_name, modify_table)
    modify(getattr(saved, modified_name))
    for name in set(TABLE_NAMES) - {modified_name}:
        pd.testing.assert_frame_equal(getattr(saved, name), getattr(expected, name), check_exact=True)
    assert (saved.notes == expected.notes) == (modified_name != "notes")
    if modified_name != "findings":
        assert_findings_equal(saved.findings, expected.findings)


@pytest.mark.slow
def test_modifying_loaded_attributes_keeps_comparison_plots_and_saved_files(output_directory, tmp_path):
    saved, expected = invsim.load(output_directory), invsim.load(output_directory)
    for name in TABLE_NAMES:
        modify_table(getattr(saved, name))
    saved.notes.clear()
    saved.compare("ses", "current").break_even.append(1.0)
    modify_findings(saved.findings)

    assert repr(saved.compare("ses", "current")) == repr(expected.compare("ses", "current"))
    assert saved._repr_html_() == expected._repr_html_()
    for chart in ("trade_off", "error_by_step"):
        lines = (getattr(loaded.plot, chart)().axes[0].lines for loaded in (saved, expected))
        for actual_line, expected_line in zip(*lines, strict=True):
            np.testing.assert_array_equal(actual_line.get_xydata(), expected_line.get_xydata())
    saved.save(tmp_path)
    for name in RESULT_FILES:
        assert (tmp_path / name).read_bytes() == (output_directory / name).read_bytes(), name


def test_what_if_values_of_mixed_types_round_trip(tmp_path):
    settings = build_constant_demand_settings(current=20, proposal=15, what_if={"lead_time": [0, "+1 week"]})
    saved = invsim.load(run_command("compare", settings, tmp_path, "--models", "new", "current"))
    assert saved.summary["lead_time"].tolist() == [0, "+1 week"] * 2
    assert saved.compare("new", "current", lead_time=0).cost_difference == -260
    assert saved.compare("new", "current", lead_time="+1 week").winner == "current"


@pytest.mark.parametrize(
    "chart",
    [
        "trade_off",
        "what_if",
        "wrong_guess",
        "timeline",
        "error_by_step",
        "calibration",
        "drift",
        "by_period",
        "cumulative_saving",
    ],
)
def test_plot_methods_return_figures_before_and_after_loading(result, output_directory, chart):
    for source in (result, invsim.load(output_directory)):
        assert isinstance(getattr(source.plot, chart)(), Figure)


def test_trade_off_chart_marks_each_plan_at_its_summary_values(result):
    points = [line.get_xydata()[0] for line in result.plot.trade_off().axes[0].lines if len(line.get_xdata()) == 1]
    for point, plan in zip(points, result.summary.itertuples(), strict=True):
        assert point == pytest.approx([plan.stock_value, plan.fill_rate])


def test_methods_that_need_a_simulation_raise_input_error(output_directory):
    saved = invsim.load(output_directory)
    for name in ("ledger", "sweep", "trade_off"):
        with pytest.raises(invsim.InputError, match=f"{name}.*demand"):
            getattr(saved, name)()
    with pytest.raises(invsim.InputError, match=r"'textbook'.*demand.*compare\('ses', 'current'\)"):
        saved.compare("ses", "textbook")


@pytest.mark.slow
def test_regenerate_report_restores_page_and_keeps_other_files(output_directory, tmp_path):
    directory = shutil.copytree(output_directory, tmp_path / "copy")
    (directory / "report.html").unlink()
    (directory / "summary.csv").write_text("edited")
    regenerate_report(directory)
    assert (directory / "summary.csv").read_text() == "edited"
    for name in ("report.html", "report.xlsx", "ledger.csv", "run.json"):
        assert (directory / name).read_bytes() == (output_directory / name).read_bytes()


@pytest.mark.slow
def test_loaded_result_saves_identical_files_to_another_directory(output_directory, tmp_path):
    invsim.load(folder=output_directory).save(folder=tmp_path)
    for name in ("summary.csv", "items.csv", "metrics.csv", "report.html"):
        assert (tmp_path / name).read_bytes() == (output_directory / name).read_bytes()


def test_damaged_byte_in_archive_is_rejected_or_harmless(output_directory, tmp_path):
    shutil.copy(output_directory / "run.json", tmp_path)
    content, expected = (output_directory / "result.zip").read_bytes(), invsim.load(output_directory).summary
    header_offset, rejected_count = content.index(b"PK\x01\x02"), 0
    for offset in (0, 100, *range(header_offset, header_offset + 24)):
        (tmp_path / "result.zip").write_bytes(
            content[:offset] + bytes([content[offset] ^ 0x61]) + content[offset + 1 :]
        )
        try:
            assert invsim.load(tmp_path).summary.equals(expected)
        except invsim.InputError:
            rejected_count += 1
    assert rejected_count >= 10


def test_load_finishes_killed_save(output_directory, tmp_path):
    shutil.copytree(output_directory, tmp_path / ".writing-0123abcd" / "staging")
    (tmp_path / ".writing-0123abcd" / "backup").mkdir()
    assert invsim.load(tmp_path).summary.equals(invsim.load(output_directory).summary)


def test_load_rejects_missing_manifest_corrupt_archive_and_unknown_format(output_directory, tmp_path):
    with pytest.raises(invsim.InputError, match=r"run\.json"):
        invsim.load(tmp_path)
    shutil.copy(output_directory / "run.json", tmp_path)
    (tmp_path / "result.zip").write_bytes((output_directory / "result.zip").read_bytes()[:2000])
    with pytest.raises(invsim.InputError, match=r"result\.zip.*corrupt"):
        invsim.load(tmp_path)
    with zipfile.ZipFile(tmp_path / "result.zip", "w") as archive:
        archive.writestr("findings.json", '{"format": 2}')
    with pytest.raises(invsim.InputError, match=r"result\.zip.*format 2.*format 1"):
        invsim.load(tmp_path)


def test_csv_files_escape_formulas(output_directory):
    for path in output_directory.glob("*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
        if path.name == "items.csv":
            assert {"'" * (item_id[0] in "=@") + item_id for item_id in SPECIAL_IDS} <= cells


def test_csv_does_not_escape_negative_numbers(tmp_path):
    write_csv([pd.DataFrame({"id": ["-A1"], "bias": [-0.5]})], tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text(encoding="ascii") == '"id","bias"\n"\'-A1",-0.5\n'


def test_csv_written_in_chunks_has_one_header_and_one_byte_order_mark(tmp_path):
    write_csv([pd.DataFrame({"id": ["é"]}), pd.DataFrame({"id": ["茶"]})], tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text(encoding="utf-8") == '\ufeff"id"\n"é"\n"茶"\n'


@pytest.mark.slow
def test_large_ledger_is_written_in_chunks_with_all_rows(tmp_path):
    # 2 plans x 490 periods x 1,100 items exceed the chunk size of one million rows.
    demand = tables.build_demand(np.random.default_rng(0).poisson(10, (500, 1100)))
    result = run_constant_demand(current=20, proposal=15, demand=demand, metrics=["wape"])
    actual, expected = pd.read_csv(result.save(tmp_path, ledger=True) / "ledger.csv"), result.ledger()
    keys = ["plan", "unique_id", "ds"]
    assert not actual[keys].equals(expected[keys])
    actual, expected = (ledger.sort_values(keys, ignore_index=True) for ledger in (actual, expected))
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


def test_order_list_saves_a_report(tmp_path):
    orders = invsim.order(**build_special_text_settings())
    saved = invsim.load(orders.save(tmp_path))
    assert saved.finding == f"Order 30 items from 2 suppliers today, for ${6 * orders.lines['quantity'].sum():,.0f}."
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<tr data-supplier") == 30
    assert len(pd.read_csv(tmp_path / "orders.csv")) == 30


def test_findings_are_cached(result):
    assert result.findings is result.findings


def test_score_command_saves_a_report(tmp_path):
    directory = run_command("score", build_two_forecast_settings(), tmp_path)
    saved = invsim.load(directory)
    assert saved.finding == (
        '"near" is picked by RMSE on earlier periods, and on the scored ones has RMSE 1, against 4 for "far".'
    )
    assert len(pd.read_csv(directory / "metrics.csv")) == len(saved.metrics)


def test_committed_demo_report_can_be_loaded_and_overwritten():
    demo_directory = Path(__file__).parents[2] / "reports" / "demo"
    assert {path.name for path in demo_directory.iterdir()} >= RESULT_FILES
    prepare_directory(demo_directory, RESULT_FILES)
    assert invsim.load(demo_directory).findings.about.demo
