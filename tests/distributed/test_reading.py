"""Workers read the same dataset as one process does, or fall back to reading in the driver."""

import socket

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import invsim
from invsim.api import load_scenario
from invsim.io.distributed import dataset as distributed_reader
from invsim.io.readers import dataset as local_reader
from tests.distributed.helpers import (
    WEEKS,
    build_backtest,
    build_store_demand,
    to_canonical_columns,
    write_parquet_files,
)

pytestmark = pytest.mark.slow

STORE_DEMAND = build_store_demand()
DEMAND = to_canonical_columns(STORE_DEMAND)


def get_contents(dataset):
    partition = dataset.fetch_partition(np.arange(len(dataset.ids)))
    arrays = dataset.ids, partition.sales, partition.in_stock, partition.first_sale, *dataset.item_attributes.values()
    backtests = {name: vars(backtest) for name, backtest in partition.backtests.items()}
    return [np.asarray(array).tolist() for array in arrays], backtests, dataset.calendar, set(dataset.diagnostics)


@pytest.fixture
def assert_same_dataset(client):
    def assert_same_dataset(source, **settings):
        scenario = load_scenario(source, settings | {"scheduler": client})
        actual = get_contents(distributed_reader.read_dataset_on_cluster(scenario))
        np.testing.assert_equal(actual, get_contents(local_reader.read_dataset(scenario)))

    return assert_same_dataset


@pytest.mark.parametrize(
    ("table", "split_by", "settings"),
    [
        (STORE_DEMAND, "store", {}),
        (STORE_DEMAND, STORE_DEMAND["date"].dt.year, {"period": "month"}),
        (DEMAND, DEMAND["unique_id"].str[:2], {}),
        (DEMAND.assign(ds=DEMAND["ds"].dt.strftime("%Y-%m-%d")).query("ds < '2023-03'"), "ds", {}),
        (DEMAND.assign(ds=DEMAND["ds"].rank(method="dense").astype(int)), None, {}),
        (STORE_DEMAND.rename(columns={"sku": "thing"}), None, {"id_column": ["store", "thing"]}),
        (DEMAND.drop(columns="in_stock"), None, {"in_stock": DEMAND.drop(columns="y")}),
        (DEMAND, None, {"items": pd.DataFrame({"unique_id": ["a new one", "p01_west"], "opening_stock": 5})}),
    ],
    ids=["by store", "by year", "by item", "by date", "numbered", "named ids", "separate in_stock", "a new item"],
)
def test_workers_read_same_dataset_without_fallback(
    assert_same_dataset, tmp_path, monkeypatch, table, split_by, settings
):
    monkeypatch.setattr(distributed_reader, "read_dataset", None)  # Disables the fallback.
    assert_same_dataset(write_parquet_files(table, tmp_path / "sales", split_by), **settings)


ORDER_LINES = STORE_DEMAND.drop(columns="in_stock").assign(
    Status=np.where((STORE_DEMAND.index % 5 > 0) | (STORE_DEMAND["qty"] <= 0), "Done", "Draft"), UoM="Each", Picked=2.0
)
MONTHS = pd.date_range("2023-01-01", periods=14, freq="MS")
PART_MONTH = pd.DataFrame([(item, month, 9 if month == MONTHS[-1] else 90) for item in "ABCD" for month in MONTHS])


@pytest.mark.parametrize(
    ("table", "split_by", "settings"),
    [
        (ORDER_LINES, "store", {"filters": {"demand": ["store != west", "date >= 2023-02-01"]}}),
        (ORDER_LINES, "store", {"columns": {"demand": {"unique_id": "sku", "y": "Picked"}}}),
        (ORDER_LINES, "store", {"count_rows": True}),
        (PART_MONTH.set_axis(["unique_id", "ds", "y"], axis=1), "unique_id", {}),
    ],
    ids=["filters", "columns", "count_rows", "incomplete last period"],
)
def test_workers_apply_roles_filters_and_statuses(
    assert_same_dataset, tmp_path, monkeypatch, table, split_by, settings
):
    monkeypatch.setattr(distributed_reader, "read_dataset", None)  # Disables the fallback.
    assert_same_dataset(write_parquet_files(table, tmp_path / "sales", split_by), **settings)


@pytest.mark.parametrize("column", [{"Status": "Parked"}, {"UoM": "Box"}])
def test_unknown_status_or_unit_in_one_file_stops(client, tmp_path, column):
    is_late = ORDER_LINES["date"] > "2023-06-01"
    table = pd.concat([ORDER_LINES[~is_late], ORDER_LINES[is_late].assign(**column)], ignore_index=True)
    with pytest.raises(invsim.AmbiguousInputError, match=next(iter(column.values()))):
        invsim.check(write_parquet_files(table, tmp_path / "sales", table["date"] > "2023-06-01"), scheduler=client)


TOTALS = DEMAND.groupby("ds", as_index=False)["y"].sum().assign(unique_id="Total", in_stock=True)
WITH_TOTALS = pd.concat([DEMAND, TOTALS])
DAY_FIRST = DEMAND.assign(ds=DEMAND["ds"].dt.strftime("%d/%m/%Y"))


@pytest.mark.parametrize(
    ("table", "split_by", "fact"),
    [
        (WITH_TOTALS, WITH_TOTALS["unique_id"] == "Total", "total"),
        (DAY_FIRST, DEMAND["ds"].dt.day > 12, "--date-order"),
        (STORE_DEMAND.query("store == 'west'"), None, '"store"'),
        (STORE_DEMAND.assign(product="any"), None, "--id-column"),
        (DEMAND.assign(y=DEMAND["y"].round().astype(str)), None, "numeric"),
    ],
    ids=["totals", "dates as text", "one store", "two columns of ids", "numbers as text"],
)
def test_ambiguous_demand_falls_back_to_driver(assert_same_dataset, tmp_path, caplog, table, split_by, fact):
    assert_same_dataset(write_parquet_files(table, tmp_path / "sales", split_by))
    assert fact in caplog.text


BACKTEST = build_backtest(DEMAND)
BACKTEST_WITH_REPAIRS = BACKTEST.rename(columns={"A": "Model A"}).assign(
    **{"Model A": BACKTEST["A"] - 1, "Model B": BACKTEST["A"] - 2, "B-hi-80": BACKTEST["B-hi-80"] - 1, "remark": "x"}
)


def test_forecast_repairs_are_counted_over_all_partitions(assert_same_dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(distributed_reader, "read_dataset", None)  # Disables the fallback.
    assert_same_dataset(
        write_parquet_files(DEMAND, tmp_path / "sales"),
        forecasts=write_parquet_files(BACKTEST_WITH_REPAIRS, tmp_path / "forecasts"),
    )


def test_workers_apply_columns_and_filters_to_forecasts(assert_same_dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(distributed_reader, "read_dataset", None)
    table = pd.concat([BACKTEST.assign(run="final"), BACKTEST.assign(run="draft", A=1.0)]).rename(
        columns={"cutoff": "made"}
    )
    assert_same_dataset(
        write_parquet_files(DEMAND, tmp_path / "sales"),
        forecasts=write_parquet_files(table[table["unique_id"].isin(DEMAND["unique_id"])], tmp_path / "forecasts"),
        columns={"forecasts": {"cutoff": "made"}},
        filters={"forecasts": "run = final"},
    )


def test_copied_file_is_not_summed_on_cluster(client, assert_same_dataset, tmp_path):
    for name in ("sales", "copy"):
        DEMAND.to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(invsim.InputError, match="--repeated-rows"):
        invsim.run(tmp_path, scheduler=client)
    assert_same_dataset(tmp_path, repeated_rows="drop")


@pytest.mark.parametrize(
    ("table", "settings", "fact"),
    [
        (BACKTEST.assign(B=BACKTEST["B"].mask(BACKTEST["unique_id"] < "p05")), {}, "blank"),
        (BACKTEST.drop_duplicates(["unique_id", "ds"]).drop(columns="cutoff"), {"forecast_lag": 3}, "cutoff"),
    ],
    ids=["a blank column", "a lag"],
)
def test_ambiguous_forecasts_fall_back_to_driver(assert_same_dataset, tmp_path, caplog, table, settings, fact):
    assert_same_dataset(
        write_parquet_files(DEMAND, tmp_path / "sales"),
        forecasts=write_parquet_files(table, tmp_path / "forecasts"),
        **settings,
    )
    assert fact in caplog.text


@pytest.mark.parametrize(
    ("first", "second", "pattern"),
    [(("a_b", "c"), ("a", "b_c"), "a_b_c"), (("a", "sales"), ("a", "forecast"), '"j".*"forecast"')],
)
def test_composite_keys_are_validated_across_files(client, tmp_path, first, second, pattern):
    table = pd.DataFrame([(*key, week, 1) for key in (first, second) for week in WEEKS], columns=list("ijdy"))
    with pytest.raises(invsim.InputError, match=pattern):
        invsim.run(write_parquet_files(table, tmp_path / "sales", table["j"]), id_column=["i", "j"], scheduler=client)


def test_result_with_closed_client_raises_input_error(client):
    with Client(client.scheduler.address, set_as_default=False) as second_client:
        result = invsim.run(DEMAND, rule="never", scheduler=second_client)
    with pytest.raises(invsim.InputError, match="closed"):
        result.ledger()


def test_weeks_that_restart_in_each_file_are_rejected(client, tmp_path):
    table = DEMAND.assign(week=DEMAND["ds"].dt.isocalendar().week.astype(int), fy=DEMAND["ds"].dt.year).drop(
        columns="ds"
    )
    with pytest.raises(invsim.InputError, match=r'"week".*year'):
        invsim.run(write_parquet_files(table, tmp_path / "sales", "fy"), scheduler=client)


def test_local_size_limit_does_not_apply_to_cluster(client, tmp_path, monkeypatch):
    for module in (distributed_reader, local_reader):
        monkeypatch.setattr(module, "MAX_VALUES", 1_000)
    directory = write_parquet_files(DEMAND, tmp_path / "sales")
    with pytest.raises(invsim.InputError, match="--scheduler"):
        invsim.run(directory, rule="never")
    assert len(invsim.run(directory, rule="never", scheduler=client).items) == 42
    with pytest.raises(invsim.InputError, match=rf"{len(WITH_TOTALS):,} rows.*total"):
        invsim.run(write_parquet_files(WITH_TOTALS, tmp_path / "totals"), scheduler=client)


def test_error_in_one_file_names_file_and_row(client, tmp_path):
    table = DEMAND.assign(y=DEMAND["y"].mask(DEMAND.index == 4, np.inf))
    with pytest.raises(invsim.InputError, match=r"part-01.parquet, row 2.* y .*inf"):
        invsim.run(write_parquet_files(table, tmp_path / "sales"), scheduler=client)


def test_custom_forecaster_is_rejected_on_cluster(client):
    with pytest.raises(invsim.InputError, match="forecasts"):
        invsim.run(DEMAND, models=[lambda past, horizon: past.demand[-1]], scheduler=client)


def test_scheduler_in_scenario_file_is_rejected(client, tmp_path):
    (tmp_path / "shop.toml").write_text(f'demo = true\nscheduler = "{client.scheduler.address}"\n')
    with pytest.raises(invsim.InputError, match="scheduler"):
        invsim.run(tmp_path / "shop.toml")


def test_unreachable_scheduler_is_rejected(monkeypatch):
    monkeypatch.setattr("invsim.data.dask_client._CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{non_listening_socket.getsockname()[1]}"
        with pytest.raises(invsim.InputError, match=address):
            invsim.run(DEMAND, scheduler=address)


def test_named_forecast_tables_stay_separate(assert_same_dataset, tmp_path):
    backtest = build_backtest(DEMAND)
    single = backtest[["unique_id", "cutoff", "ds", "A"]]
    sources = {"both": backtest, "old": single, "new": single[single["cutoff"] > WEEKS[30]].assign(A=1.0)}
    forecasts = {name: write_parquet_files(table, tmp_path / name) for name, table in sources.items()}
    assert_same_dataset(write_parquet_files(DEMAND, tmp_path / "demand"), forecasts=forecasts)
