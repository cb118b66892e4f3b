"""The public interface: exported names, typed keywords, and isolation of returned values."""

import re
import subprocess
import sys
import zipfile
from dataclasses import fields, is_dataclass
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import invsim
from tests import tables

ROOT = Path(__file__).parents[1]
DEMAND = tables.build_demand(tables.generate_sales(1))
SETTINGS = {
    "models": ["ses", "naive"],
    "items": tables.build_items(supplier=["A", "B"] * 6),
    "price": 10,
    "unit_cost": 6,
}


def create_getters(*paths):
    return {path: attrgetter(path) for path in paths}


def nest_getters(prefix, get_parent, getters):
    return {f"{prefix}.{name}": lambda root, get=get: get(get_parent(root)) for name, get in getters.items()}


def compare_plans(result):
    return result.compare("ses", "naive")


SCORES_GETTERS = create_getters(
    "metrics", "items", "over_time", "notes", "selection.candidates", "selection.winners", "overall", "calibration"
)
SWEEP_GETTERS = create_getters("table", "wrong_guess") | {"break_even": lambda sweep: sweep.break_even("ses", "naive")}
COMPARISON_GETTERS = create_getters(
    "summary", "items", "sources", "cell", "curves", "sweep.table", "cost_causes", "break_even", "stock_a", "stock_b"
)
ORDER_GETTERS = create_getters("items", "lines", "suppliers", "notes", "findings")
RESULT_GETTERS = {
    **create_getters("summary", "items", "references", "metrics", "notes", "findings"),
    "ledger": lambda result: result.ledger("i0"),
    "trade_off": lambda result: result.trade_off("ses"),
    **nest_getters("scores", attrgetter("scores"), SCORES_GETTERS),
    **nest_getters("compare", compare_plans, COMPARISON_GETTERS),
    **nest_getters("sweep", invsim.Result.sweep, SWEEP_GETTERS),
}


def corrupt_value(value):
    """Modify in place every table, list and dictionary within `value`."""
    if isinstance(value, pd.DataFrame):
        for index in np.flatnonzero(value.dtypes == "float64"):
            value.iloc[:, index] = -1.0
        value.index = value.index[::-1]
        value.columns = value.columns[::-1]
        del value[value.columns[0]]
    elif isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            corrupt_value(member)
        value.clear()
        value.append("corrupt") if isinstance(value, list) else value.update(corrupt=True)
    elif is_dataclass(value):
        for field in fields(value):
            corrupt_value(getattr(value, field.name))


def convert_to_plain(value):
    """Return an independent copy of `value` that can be compared with `==`, even if it contains NaN."""
    if isinstance(value, pd.DataFrame):
        return value.to_csv()
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {name: convert_to_plain(member) for name, member in value.items()}
    return list(map(convert_to_plain, value)) if isinstance(value, list) else repr(value)


def read_output(directory):
    """Return the content of each file. Archives are unpacked, without the workbook's creation time."""
    contents = {}
    for path in directory.iterdir():
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                members = set(archive.namelist()) - {"docProps/core.xml"}
                contents |= {f"{path.name}/{name}": archive.read(name) for name in members}
        else:
            contents[path.name] = path.read_bytes()
    return contents


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, check=False)


@pytest.mark.slow
@pytest.mark.parametrize("step", [1, -1], ids=["forward", "reverse"])
@pytest.mark.parametrize(
    ("create_result", "getters"),
    [
        (lambda: invsim.run(DEMAND, **SETTINGS), RESULT_GETTERS),
        (lambda: compare_plans(invsim.run(DEMAND, **SETTINGS)), COMPARISON_GETTERS),
        (lambda: invsim.run(DEMAND, **SETTINGS).sweep(), SWEEP_GETTERS),
        (lambda: invsim.score(DEMAND, **SETTINGS), SCORES_GETTERS),
        (lambda: invsim.order(DEMAND, on_hand=0, **SETTINGS), ORDER_GETTERS),
    ],
    ids=["Result", "Comparison", "Sweep", "Scores", "OrderList"],
)
def test_modifying_returned_value_changes_no_other_value(create_result, getters, step):
    # Both orders together read each value after each other value is modified.
    unmodified, result = create_result(), create_result()
    for name, get_value in list(getters.items())[::step]:
        expected, value = convert_to_plain(get_value(unmodified)), get_value(result)
        assert convert_to_plain(value) == expected, name
        corrupt_value(value)
        assert isinstance(value, float) or convert_to_plain(value) != expected, name


def test_modifying_value_returned_by_method_does_not_change_next_call():
    result = invsim.run(DEMAND, **SETTINGS)
    for name, get_value in RESULT_GETTERS.items():
        if name.startswith(("ledger", "trade_off", "compare", "sweep")):
            expected = convert_to_plain(value := get_value(result))
            corrupt_value(value)
            assert convert_to_plain(get_value(result)) == expected, name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "getters", "options"),
    [(invsim.run, RESULT_GETTERS, {"ledger": True}), (invsim.order, ORDER_GETTERS, {})],
    ids=["Result", "OrderList"],
)
def test_modifying_returned_values_does_not_change_saved_files(function, getters, options, tmp_path):
    unmodified, result = (function(DEMAND, on_hand=0, **SETTINGS) for _ in range(2))
    for get_value in getters.values():
        corrupt_value(get_value(result))
    expected = read_output(unmodified.save(tmp_path / "expected", **options))
    actual = read_output(result.save(tmp_path / "actual", **options))
    assert [name for name in expected | actual if actual.get(name) != expected.get(name)] == []
    assert repr(result) == repr(unmodified)


def test_returned_objects_have_exported_types():
    result = invsim.run(DEMAND, **SETTINGS)
    values = result, compare_plans(result), result.sweep(), result.scores, result.notes[0]
    assert list(map(type, values)) == [invsim.Result, invsim.Comparison, invsim.Sweep, invsim.Scores, invsim.Diagnostic]
    assert type(invsim.order(DEMAND, on_hand=0, **SETTINGS)) is invsim.OrderList


@pytest.mark.parametrize("name", invsim.__all__)
def test_exported_name_resolves(name):
    assert getattr(invsim, name).__name__.rpartition(".")[2] == name


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "from invsim import *; import invsim\n"
        "assert all(eval(name).__name__.endswith(name) for name in invsim.__all__); assert callable(metrics.wape)",
        "import invsim; assert invsim.metrics.wape([10, 10], [8, 13]) == 0.25",
    ],
    ids=["star_import", "metrics_after_bare_import"],
)
def test_lazy_names_resolve_in_new_interpreter(code):
    process = run_python("-c", code)
    assert process.returncode == 0, process.stderr


@pytest.mark.slow
def test_mypy_accepts_valid_keyword_and_rejects_misspelled_one(tmp_path):
    script = tmp_path / "calls.py"
    script.write_text('import invsim\ninvsim.run("x.csv", lead_time=2)\ninvsim.run(leadtime=2)\n')
    report = run_python("-m", "mypy", "--follow-imports=silent", str(script)).stdout
    assert re.findall(r"calls\.py:(\d+): error: .*\[([\w-]+)\]$", report, re.MULTILINE) == [("3", "call-arg")], report
