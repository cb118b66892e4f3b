"""A table that is actual over files gives the same dataset as one file."""

import numpy as np
import pandas as pd
import pytest

from tests.io.helpers import assert_mentions, get_backtests, get_sales

DAYS = pd.date_range("2024-01-01", periods=70)
DEMAND = pd.DataFrame({"unique_id": np.repeat(["a 1", "b/2"], 70), "ds": np.tile(DAYS, 2), "y": np.arange(140) % 9})
PLAN = DEMAND.drop(columns="y").assign(M=np.arange(140) / 7)[lambda table: table["ds"] > DAYS[13]]
SAMPLES = pd.concat([PLAN.assign(cutoff=DAYS[13], sample_id=path, M=PLAN["M"] + path) for path in range(3)])


def write_parquet_files(table, directory, file_keys):
    directory.mkdir()
    for number, (_, rows) in enumerate(table.groupby(np.asarray(file_keys))):
        rows.to_parquet(directory / f"{number}.parquet")
    return directory


@pytest.mark.parametrize(
    ("table", "file_keys", "settings"),
    [
        (PLAN, PLAN["ds"].dt.month, {"forecast_lag": 4}),
        (PLAN.assign(cutoff=DAYS[13]), PLAN["ds"].dt.month, {"period": "week"}),
        (SAMPLES, SAMPLES["sample_id"], {}),
        (pd.concat([PLAN, PLAN.assign(unique_id="c", M=1)]), np.arange(224) // 112, {"forecast_lag": 1}),
    ],
    ids=["lag across files", "week across files", "file per sample", "file of unmatched items"],
)
def test_forecast_files_are_read_as_one_table(read_tables, tmp_path, table, file_keys, settings):
    actual, expected = (
        get_backtests(read_tables(DEMAND, forecasts=source, **settings))
        for source in (write_parquet_files(table, tmp_path / "forecasts", file_keys), table)
    )
    assert list(actual) == ["M"]
    np.testing.assert_equal(vars(actual["M"]), vars(expected["M"]))


@pytest.mark.parametrize("column", ["unique_id", "ds"])
def test_partition_directory_names_are_decoded(read_tables, tmp_path, column):
    DEMAND.to_parquet(tmp_path / "sales", partition_cols=[column])
    assert get_sales(read_tables(tmp_path / "sales")) == {"a 1": [*DEMAND["y"][:70]], "b/2": [*DEMAND["y"][70:]]}


def test_null_partition_is_rejected_as_empty_store(capture_error, tmp_path):
    table = DEMAND.rename(columns={"unique_id": "sku"}).assign(store=np.resize(["x", "y", None], 140))
    table.to_parquet(tmp_path / "sales", partition_cols=["store"])
    assert_mentions(capture_error(tmp_path / "sales"), "store", "empty")


def test_row_numbers_and_partition_columns_are_not_models(read_tables, tmp_path):
    table = PLAN.assign(bucket=np.arange(112) % 2, __null_dask_index__=np.arange(112))
    table.to_parquet(tmp_path / "forecasts", partition_cols=["bucket"])
    assert list(read_tables(DEMAND, forecasts=tmp_path / "forecasts", forecast_lag=1).backtests) == ["M"]


def test_empty_file_and_column_order_do_not_change_sales(read_tables, tmp_path):
    directory = write_parquet_files(DEMAND[:100], tmp_path / "sales", np.zeros(100))
    DEMAND[100:][["y", "ds", "unique_id"]].to_parquet(directory / "1.parquet")
    DEMAND[:0][["y"]].to_parquet(directory / "2.parquet")
    assert get_sales(read_tables(directory)) == get_sales(read_tables(DEMAND))
