"""End-to-end tests of the command-line interface."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import invsim
from invsim.cli import main
from tests import tables

ROOT = Path(__file__).parents[2]

SALES = "scenarios/data/drinks_sales.csv"


@pytest.mark.slow
def test_run_without_source_uses_the_synthetic_demo(run_command):
    output = run_command("run")
    assert "made-up" in output
    assert pd.read_csv("reports/demo/summary.csv")["plan"].tolist() == ["current", "auto", "ses"]


@pytest.mark.slow
def test_options_give_same_result_as_keywords(run_command):
    options = "--models ses tsb(0.1,0.2) --lead-time 14days --service-level 95% --vary moq=0,200 --ledger --out out"
    run_command("run", SALES, *options.split(), "--plan", "slow: review_period=2, model=sba")
    plans = {"slow": {"review_period": 2, "model": "sba"}}
    result = invsim.run(
        SALES, models=["ses", "tsb(0.1,0.2)"], lead_time=2, service_level=0.95, what_if={"moq": [0, 200]}, plans=plans
    )
    assert pd.read_csv("out/summary.csv")["cost_total"].tolist() == pytest.approx(result.summary["cost_total"].tolist())
    assert pd.read_csv("out/ledger.csv")["ordered"].tolist() == result.ledger()["ordered"].tolist()


@pytest.mark.slow
def test_option_overrides_scenario_file_and_paths_are_relative_to_it(run_command):
    run_command("run", "scenarios/compare.toml", "--lead-time", "0")
    settings = json.loads(Path("reports/compare/run.json").read_text("utf-8"))["settings"]
    assert (settings["lead_time"], settings["price"]) == (0, 3)


@pytest.mark.slow
def test_compare_explains_why_the_lower_wape_costs_more(run_command):
    output = run_command("compare", "scenarios/compare.toml")
    assert "promo_aware costs $" in output
    assert "smooth has the better WAPE" in output
    assert "mainly for holding" in output
    assert "its tail is worse" in output


def prepare_constant_demand():
    """Write two items with a demand of 10 per week, and return arguments for lead time 0 and 26 scored weeks."""
    tables.build_demand(np.full((40, 2), 10)).to_csv("constant.csv", index=False)
    options = "--lead-time 0 --start 10 --warmup 4 --holding-cost 1 --shortage-cost 10 --currency $ --out out"
    return ["constant.csv", *options.split(), "--plan", "overstock: rule=min_max, reorder_point=15, order_up_to=15"]


@pytest.mark.slow
@pytest.mark.parametrize("reference", ["textbook", "perfect foresight"])
@pytest.mark.parametrize("direction", [1, -1])
def test_compare_accepts_a_reference_plan_and_reports_its_saving(run_command, reference, direction):
    # The reference holds no stock, and "overstock" holds 5 units of each item for 26 weeks.
    output = run_command("compare", *prepare_constant_demand(), "--models", *["overstock", reference][::direction])
    assert f"{reference} costs $260 less than overstock" in output
    assert f"From a second opening stock, {reference} saves $260" in output
    assert re.search(rf"item +{reference} saves\n.*\ni0 +\$130\n", output)
    assert invsim.load("out").finding.startswith("Cannot tell what to change") == (reference != "textbook")


@pytest.mark.slow
def test_compare_accepts_a_reference_plan_at_each_grid_point(run_command):
    run_command(
        "compare", *prepare_constant_demand(), "--models", "never ordering", "overstock", "--vary", "holding_cost=1,2"
    )
    # Never ordering loses 520 units at 10 each.
    assert [record.cost_difference for record in invsim.load("out").findings.verdicts] == [5200 - 260, 5200 - 520]


@pytest.mark.slow
def test_imported_model_takes_precedence_over_reference_of_same_name(run_command):
    tables.build_forecasts(1, textbook=np.full((39, 2), 7.0)).to_csv("cv.csv", index=False)
    run_command("compare", *prepare_constant_demand(), "--forecasts", "cv.csv", "--models", "overstock", "textbook")
    assert pd.read_csv("out/summary.csv", index_col="plan").loc["textbook", "wape"] == pytest.approx(0.3)


@pytest.mark.slow
def test_varied_service_level_and_effective_level_have_distinct_headings(run_command):
    output = run_command("what-if", SALES, "--models", "ses", "--vary", "service_level=0.9,0.95")
    assert re.search(r"service +level +fill.*\nplan +level +used +rate", output)


def test_init_writes_equivalent_scenario_and_never_overwrites(run_command):
    Path("plans").mkdir()
    options = ["--lead-time", "10 days", "--start", "2025-03-03", "--models", "ses", "--vary", "moq=x1,+100"]
    run_command("init", SALES, *options, "--out", "plans/shop.toml")
    settings = {"lead_time": 2, "start": "2025-03-03", "models": ["ses"], "what_if": {"moq": ["x1", "+100"]}}
    pd.testing.assert_frame_equal(invsim.run("plans/shop.toml").summary, invsim.run(SALES, **settings).summary)
    assert "exists" in run_command("init", SALES, "--out", "plans/shop.toml", expected_code=2)


def test_check_prints_diagnostics_and_writes_no_files(run_command):
    output = run_command("check", SALES, "--moq", "100000")
    assert "20 items, 104 weeks" in output
    assert "exceeds two years' demand for 20 items" in output
    assert not Path("reports").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "expected_fragments"),
    [
        (["run", "nowhere.csv"], ["nowhere.csv"]),
        (["run", "nowhere.toml"], ["nowhere.toml", "No such file"]),
        (["run", SALES, "--lead-time", "soon"], ["lead_time", '"soon"']),
        (["run", SALES, "--service-level", "-5"], ["service_level", '"-5"']),
        (["run", SALES, "--leadtime", "2"], ["--lead-time"]),
        (["run", "--items", SALES], ["items", "demand"]),
        (["run", SALES, "--out", SALES], [SALES, "directory"]),
        (["run", SALES, "--plan", "big"], ["--plan", '"big"', "name: setting=value"]),
        (["what-if", SALES], ["--vary"]),
        (["what-if", SALES, "--vary", "cost_ratio"], ["--vary", "cost_ratio=2,5,10"]),
        (["compare", SALES], ["3", "auto, ses, moving_average", "--models A B"]),
        (["compare", SALES, "--models", "ses"], ["ses", "--models A B"]),
        (["compare", SALES, "--models", "ses", "current"], ['--plan "current: rule=min_max"']),
        (["compare", SALES, "--models", "auto,ses"], ["--models auto ses"]),
        (["run", SALES, "--models", "ses(0.1),tsb(0.1,0.2)"], ["--models ses(0.1) tsb(0.1,0.2)"]),
        (["run", SALES, "--lead-time", "2", "weeks"], ['--lead-time "2 weeks"']),
        (["run", "--lead-time=2", "weeks", SALES], ['--lead-time "2 weeks"']),
        (["what-if", "--vary", "lead_time=1", "week,2", "weeks"], ['--vary "lead_time=1 week,2 weeks"']),
        (["run", SALES, "--order-days", "mon", "wed", "fri", "--moq", "2"], ['--order-days "mon wed fri"']),
        (["run", SALES, "items.csv"], ["--items items.csv"]),
        (["run", SALES, "--moq", "2", "items.csv"], ["--items items.csv"]),
        (["order", SALES], ["on_hand"]),
        (["report", "scenarios"], ["scenarios", "run.json"]),
    ],
)
def test_invalid_arguments_print_one_error_line_and_write_no_files(run_command, arguments, expected_fragments):
    output = run_command(*arguments, expected_code=2)
    assert all(fragment in output for fragment in expected_fragments), output
    assert output.count("\n") == 1
    assert not Path("reports").exists()


@pytest.mark.parametrize(
    ("text", "expected_fragments"),
    [
        ("demo = true\nlead_tme = 2", ["shop.toml", '"lead_tme"', '"lead_time"']),
        ("demo = true\nformat = 2", ["format", "2", "1"]),
        ("demo = true\nlead_time = 2 weeks", ["shop.toml", "line 2"]),
        ("lead_time = 2", ["shop.toml", "demand"]),
        ("demand = 7", ["demand", "7"]),
        ("demo = true\n[plans.a]\nmoq = -1", ["shop.toml", 'plan "a"', "moq", "-1"]),
    ],
)
def test_invalid_scenario_file_error_names_the_cause(run_command, text, expected_fragments):
    Path("shop.toml").write_text(text)
    output = run_command("run", "shop.toml", expected_code=2)
    assert all(fragment in output for fragment in expected_fragments), output


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_scenario_file_accepts_windows_encodings_and_paths(encoding):
    lines = [r"demand = 'scenarios\data\drinks_sales.csv'", "price = 3", "currency = '€'", "[plans.'Café crème']"]
    text = "\r\n".join([*lines, "rule = 'never'"])
    Path("shop.toml").write_bytes(text.encode(encoding))
    result = invsim.run("shop.toml")
    assert (result.summary["plan"][0], result.findings.about.money(200)) == ("Café crème", "€200")


@pytest.mark.slow
def test_user_text_is_not_interpreted_as_markup(run_command):
    assert "[red]x[/] :smile:" in run_command(
        "run", SALES, "--price", 3, "--models", "ses", "--currency", "[red]x[/] :smile:"
    )


@pytest.mark.slow
def test_unencodable_character_does_not_abort_terminal_output(monkeypatch):
    stdout = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr("sys.stdout", stdout)
    assert main(["run", SALES, "--models", "ses", "--price", "3", "--currency", "₹"]) == 0
    stdout.seek(0)
    assert "Report: " in stdout.read()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "unused_modules"),
    [
        (["--help"], {"pydantic", "numpy", "pandas", "numba"}),
        (["run", "--help"], {"numpy", "pandas", "numba"}),
        (["report", "saved"], {"numba", "scipy"}),
    ],
)
def test_command_does_not_import_unused_libraries(arguments, unused_modules):
    shutil.copytree(ROOT / "tests/released/format-1/saved", "saved")
    program = f"import sys, invsim.cli; assert invsim.cli.main({arguments}) == 0; print(*sys.modules, file=sys.stderr)"
    process = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, check=True
    )
    imported_modules = set(process.stderr.decode().split())
    assert "cyclopts" in imported_modules
    assert not imported_modules & unused_modules
