"""The generated `Settings` keywords: up to date, cheap to import, and enforced by mypy."""

import re
import subprocess
import sys

import pytest
from mypy import api as mypy_api

from docs.write_settings import ROOT, build_generated_files
from invsim.config.keywords import Settings
from invsim.config.scenario import Scenario

PREAMBLE = """\
import datetime
from pathlib import Path
from typing import Unpack

import numpy as np

from invsim.config.keywords import Settings, TableSource

class Review: ...
class Past: ...
class CustomRule:
    def need(self, review: Review) -> np.ndarray: return np.zeros(1)
class CustomForecaster:
    def forecast(self, past: Past, horizon: int) -> np.ndarray: return np.zeros(1)
class ArrowFrame:
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
class PandasFrame:
    def reset_index(self, *, drop: bool = False) -> object: ...
class Timestamp(datetime.datetime): ...
def forecast_mean(past: Past, horizon: int) -> np.ndarray: return np.zeros(1)
def run(demand: TableSource | None = None, **settings: Unpack[Settings]) -> None: ...
model_names = ["auto", "ses"]
plans = {"large": {"moq": 50}}
"""
VALID_ARGUMENTS = (
    "'sales.csv', lead_time=2, price=3, unit_cost=2.5, holding_rate='25%'",
    "Path('sales.csv'), lead_time='2 weeks', review_period=datetime.timedelta(days=7)",
    "ArrowFrame(), items=PandasFrame(), forecasts=['a.csv', Path('b.csv'), ArrowFrame()]",
    "lead_time=None, models=None, plans=None, demo=None",
    "models='auto', id_column='sku', metrics=('wape', 'bias')",
    "models=model_names, plans=plans",
    "models=[forecast_mean, CustomForecaster(), 'auto'], rule=CustomRule()",
    "plans={'mine': {'rule': CustomRule()}, 'default': {}}, rule='min_max'",
    "what_if={'moq': range(3), 'cost_ratio': np.array([2, 5]), 'lead_time': ['+1 week', 2], 'case_pack': 6}",
    "start=Timestamp(2024, 1, 1), end='2024-06-30', launch=3, discontinued=np.datetime64('2024-03-01')",
    "moq=np.int64(6), seed=np.int64(1), service_level='critical', target_fill_rate=0.95",
    "order_days='mon thu', supplier_closed=[datetime.date(2025, 1, 27)], select_by={'wape': 2, 'rmse': 1}",
)
INVALID_ARGUMENTS = ("leadtime=2", "moq=[1]", "shortage='lose'", "rule=3", "items=3", "models=[3]", "seed=1.5")


@pytest.mark.parametrize("path", build_generated_files(), ids=lambda path: path.name)
def test_generated_file_is_up_to_date(path):
    assert path.read_text(encoding="utf-8") == build_generated_files()[path], "Run `python docs/write_settings.py`."


def test_keywords_are_all_settings_except_demand():
    assert Settings.__optional_keys__ == Scenario.model_fields.keys() - {"demand"}


def test_importing_keywords_loads_no_heavy_library():
    code = "import sys, invsim.config.keywords; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    assert not {"numba", "numpy", "pandas", "pydantic"} & set(loaded.stdout.split())


@pytest.mark.slow
def test_mypy_rejects_exactly_the_invalid_calls(tmp_path, monkeypatch):
    # A copy of the module in an empty package keeps mypy from analysing the rest of invsim.
    package = tmp_path / "invsim" / "config"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    (package / "__init__.py").touch()
    (ROOT / "invsim" / "config" / "keywords.py").copy_into(package)
    lines = [*PREAMBLE.splitlines(), *(f"run({arguments})" for arguments in VALID_ARGUMENTS + INVALID_ARGUMENTS)]
    (tmp_path / "calls.py").write_text("\n".join(lines))
    monkeypatch.chdir(tmp_path)
    report, _, _ = mypy_api.run(["--strict", "--config-file=", "calls.py"])
    rejected = {lines[int(number) - 1] for number in re.findall(r"^calls\.py:(\d+): error", report, re.MULTILINE)}
    assert rejected == {f"run({arguments})" for arguments in INVALID_ARGUMENTS}, report
