"""Working memory is bounded whatever the cells and replications, and a job that cannot fit is refused."""

import subprocess
import sys
import tracemalloc

import pandas as pd
import pytest

import invsim
from invsim.study import batching, memory, simulation, tuning
from tests import tables

SETTINGS = {"models": ["ses"], "lead_time": 1, "start": 18, "workers": 1}


def build_demand(item_count):
    return tables.build_demand(tables.generate_sales(0, periods=26, width=item_count))


def set_budgets(monkeypatch, byte_count):
    monkeypatch.setattr(batching, "_MAX_BLOCK_BYTES", byte_count)
    for module in (simulation, tuning):
        monkeypatch.setattr(module, "CHUNK_BYTES", byte_count)


def measure_peak_bytes(demand, **settings):
    tracemalloc.start()
    try:
        invsim.run(demand, **SETTINGS, **settings)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("byte_count", [3_000, 170_000])
@pytest.mark.parametrize("settings", [{"replications": 5, "lead_time_sd": 1}, {"supplier_min_value": 60}])
def test_results_do_not_depend_on_memory_budget(monkeypatch, settings, byte_count):
    settings = SETTINGS | settings | {"what_if": {"cost_ratio": [3, 20]}}
    expected = invsim.run(build_demand(4), **settings)
    expected_periods = expected._cache.traces.get_period_table(expected._design.cases)
    set_budgets(monkeypatch, byte_count)
    actual = invsim.run(build_demand(4), **settings)
    pd.testing.assert_frame_equal(actual.summary, expected.summary, check_exact=True)
    pd.testing.assert_frame_equal(actual.items, expected.items, check_exact=True)
    actual_periods = actual._cache.traces.get_period_table(actual._design.cases)
    pd.testing.assert_frame_equal(actual_periods, expected_periods, check_exact=True)


@pytest.mark.slow
def test_peak_memory_does_not_grow_with_replications(monkeypatch):
    set_budgets(monkeypatch, 1 << 20)
    demand, settings = build_demand(250), {"rule": "cover", "cover": 3, "lead_time_sd": 1}
    _, few, many = (measure_peak_bytes(demand, replications=count, **settings) for count in (2, 20, 60))
    assert many < 1.3 * few


@pytest.mark.slow
def test_peak_memory_under_supplier_minimum_grows_only_by_results(monkeypatch):
    set_budgets(monkeypatch, 1 << 20)
    demand, settings = build_demand(250), {"rule": "cover", "cover": 3, "supplier_min_value": 500}
    _, few, many = (measure_peak_bytes(demand, what_if={"moq": range(count)}, **settings) for count in (1, 10, 50))
    assert many - few < 40 * 250 * memory.RESULT_BYTES


def test_job_that_cannot_fit_is_refused_before_any_pass(monkeypatch):
    monkeypatch.setattr(memory, "get_memory_headroom", lambda: 100_000_000)
    passes = []
    with pytest.raises(invsim.InputError, match=r"500 items x 1,000 cases.*what_if"):
        invsim.run(
            build_demand(500), what_if={"moq": range(1000)}, progress=lambda *each: passes.append(each), **SETTINGS
        )
    assert not passes


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces RLIMIT_AS.")
def test_headroom_respects_address_space_limit():
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30));"
        "from invsim.study.memory import get_memory_headroom; print(get_memory_headroom())"
    )
    assert 0 < int(subprocess.check_output([sys.executable, "-c", program])) < 3 << 30
