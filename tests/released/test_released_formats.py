"""Backward compatibility. The files in format-* are as released and must never be regenerated."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import invsim
from invsim.cli import main

FORMAT_DIRECTORIES = sorted(Path(__file__).parent.glob("format-*"))
METRICS = ["fill_rate", "orders", "stock_value", "cost_total"]


@pytest.mark.parametrize("directory", FORMAT_DIRECTORIES, ids=lambda directory: directory.name)
def test_released_scenario_gives_released_summary(directory):
    expected = pd.read_csv(directory / "saved" / "summary.csv")
    pd.testing.assert_frame_equal(invsim.run(directory / "scenario.toml").summary[METRICS], expected[METRICS])


@pytest.mark.parametrize("directory", FORMAT_DIRECTORIES, ids=lambda directory: directory.name)
def test_released_result_loads_and_regenerates_its_report(directory, tmp_path):
    saved = shutil.copytree(directory / "saved", tmp_path / "saved")
    pd.testing.assert_frame_equal(invsim.load(saved).summary[METRICS], pd.read_csv(saved / "summary.csv")[METRICS])
    assert main(["report", str(saved)]) == 0
    assert "With moq 0" in (saved / "report.html").read_text("utf-8")
