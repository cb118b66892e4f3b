"""A cluster gives exactly the same results as one process."""

import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import invsim
from tests.distributed.helpers import (
    build_backtest,
    build_items,
    build_store_demand,
    to_canonical_columns,
    write_parquet_files,
)

pytestmark = pytest.mark.slow

DEMAND = to_canonical_columns(build_store_demand())


def assert_same_tables(actual, expected, names=("summary", "items", "metrics")):
    for name in names:
        assert_frame_equal(getattr(actual, name), getattr(expected, name), check_exact=True)


@pytest.fixture
def demand_directory(tmp_path):
    return write_parquet_files(DEMAND, tmp_path / "sales")


def test_cli_writes_same_files(client, demand_directory, tmp_path):
    build_items().to_csv(tmp_path / "items.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "invsim",
        "run",
        demand_directory,
        "--items",
        tmp_path / "items.csv",
        "--ledger",
        "--out",
    ]
    for arguments in ([tmp_path / "local"], [tmp_path / "cluster", "--scheduler", client.scheduler.address]):
        process = subprocess.run([*command, *arguments], capture_output=True, text=True)
        assert (process.returncode, process.stderr) == (0, "")
    file_names = sorted(path.name for path in (tmp_path / "local").iterdir())
    assert len(file_names) == 9
    for name in file_names:
        assert (tmp_path / "cluster" / name).read_bytes() == (tmp_path / "local" / name).read_bytes(), name


@pytest.mark.parametrize(
    "settings",
    [
        {"models": ["analogues", "best_by_class(2)"], "what_if": {"lead_time": ["+0", "+1"]}, "block_size": 5},
        {"models": ["ses"], "supplier_min_value": 150, "lead_time": 2, "shelf_life": 5},
        {"rule": "recorded", "shortage": "backorder", "replications": 2, "short_chance": 0.2, "short_share": 0.5},
    ],
    ids=["pooled models", "supplier minimums", "recorded orders"],
)
def test_simulation_results_are_equal(client, demand_directory, settings):
    orders = DEMAND.query("y > 2").rename(columns={"y": "quantity"}).drop(columns="in_stock")
    settings = settings | {"items": build_items(), "recorded_orders": orders}
    assert_same_tables(
        invsim.run(demand_directory, scheduler=client, **settings), invsim.run(demand_directory, **settings)
    )


@pytest.mark.parametrize("split_by", ["unique_id", "cutoff"])
def test_backtests_read_by_workers_give_equal_results(client, demand_directory, tmp_path, split_by, caplog):
    table = build_backtest(DEMAND)
    forecasts = write_parquet_files(table, tmp_path / "backtest", pd.factorize(table[split_by])[0] // 16)
    actual, expected = (
        invsim.run(demand_directory, forecasts=forecasts, lead_time=3, scheduler=scheduler)
        for scheduler in (client, None)
    )
    assert_same_tables(actual, expected)
    assert actual.items["unique_id"].nunique() == DEMAND["unique_id"].nunique() - 2
    flags = [[note for note in result.notes if note.kind == "flag"] for result in (actual, expected)]
    assert flags[0] == flags[1]
    assert_same_tables(
        *(invsim.score(demand_directory, forecasts=forecasts, scheduler=scheduler) for scheduler in (client, None)),
        ["metrics"],
    )
    assert not [record for record in caplog.records if record.name == "invsim" and record.levelname == "WARNING"]


def test_order_lists_are_equal(client, demand_directory):
    open_orders = pd.DataFrame({"unique_id": ["p13_west", "p00_south"], "ds": "2024-05-13", "quantity": [30, 4]})
    settings = {"items": build_items(), "open_orders": open_orders, "budget": 900}
    assert_same_tables(
        invsim.order(demand_directory, scheduler=client, **settings),
        invsim.order(demand_directory, **settings),
        ["items"],
    )


def test_data_frame_and_custom_rule_are_sent_to_workers(client):
    class RecentMeanRule:
        def need(self, review):
            return 3 * np.nan_to_num(review.observed[-4:]).mean(axis=0) - review.position

    assert_same_tables(
        *(invsim.run(DEMAND, rule=RecentMeanRule(), scheduler=scheduler) for scheduler in (client, None)), ["items"]
    )


@pytest.mark.parametrize("source", ["files", "frame"])
def test_run_recovers_from_killed_worker(client, demand_directory, source):
    demand, killed_pids = demand_directory if source == "files" else DEMAND, []
    client.wait_for_workers(2, timeout=60)

    def kill_worker(name, completed, total):
        if name == "Replaying" and completed < total / 2 and not killed_pids:
            keys_by_worker = {worker: keys for worker, keys in client.has_what().items() if keys}
            killed_pids.append(
                client.run(os.getpid)[max(keys_by_worker, key=lambda worker: len(keys_by_worker[worker]))]
            )
            os.kill(killed_pids[0], getattr(signal, "SIGKILL", signal.SIGTERM))

    result = invsim.run(demand, block_size=3, scheduler=client, progress=kill_worker)
    assert_same_tables(result, invsim.run(demand))
    client.wait_for_workers(2, timeout=60)
    assert killed_pids[0] not in client.run(os.getpid).values()
