"""Reading and validating demand, relative to an unvalidated read of the same rows, in CPU seconds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measurement import time_call
from benchmarks.table import Row, build_ratio_row
from invsim.config.input_settings import InputSettings
from invsim.io.readers.dataset import read_dataset

ITEM_COUNT, DAY_COUNT = 10_000, 1_000


def write_german_csv(demand: synthetic.Demand, path: Path) -> None:
    """Write `demand` with a title line, in Windows-1252, with semicolons and formats such as 31.03.2024 and 1.200,5."""
    item, day = np.indices(demand.sales.shape).reshape(2, -1)
    quantities, quantity_index = np.unique(demand.sales.ravel(), return_inverse=True)
    swap_marks = str.maketrans(",.", ".,")
    formatted = [f"{quantity:,.1f}".removesuffix(".0").translate(swap_marks) for quantity in quantities]
    columns = {
        "Artikel": pa.array(demand.ids).take(item),
        "Datum": pa.array(demand.dates.strftime("%d.%m.%Y")).take(day),
        "Menge": pa.array(formatted).take(quantity_index),
    }
    with path.open("wb") as file:
        file.write("Absatz für alle Filialen\nArtikel;Datum;Menge\n".encode("cp1252"))
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=";", quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), file, options)


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    # Large multiples of 0.5, so that both the thousands separator and the decimal mark appear.
    demand = synthetic.generate_daily(context.scale_item_count(ITEM_COUNT), DAY_COUNT, median_rate=200)
    demand = replace(demand, sales=demand.sales / 2)
    frame, directory = demand.to_frame(), context.temporary_directory
    table = pa.Table.from_pandas(frame, pa.schema({"unique_id": pa.string(), "ds": pa.date32(), "y": pa.float64()}))
    csv_path, german_path, parquet_path = (directory / name for name in ("clean.csv", "german.csv", "clean.parquet"))
    pyarrow.csv.write_csv(table, csv_path, pyarrow.csv.WriteOptions(quoting_style="none"))
    pyarrow.parquet.write_table(table, parquet_path)
    write_german_csv(demand, german_path)

    read_clean_csv = partial(pyarrow.csv.read_csv, csv_path)
    cases = [
        ("clean CSV", csv_path, "Arrow's read", read_clean_csv, 2),
        ("German CSV", german_path, "Arrow's read of the clean CSV", read_clean_csv, 4),
        ("Parquet", parquet_path, "Arrow's read", partial(pyarrow.parquet.read_table, parquet_path), None),
        ("pandas frame", frame, "a pandas pivot", partial(frame.pivot, index="ds", columns="unique_id"), None),
    ]
    for name, source, reference, read_reference, target in cases:
        seconds, dataset = time_call(partial(read_dataset, InputSettings(demand=source)))
        np.testing.assert_array_equal(dataset.fetch_history(np.arange(len(demand.ids))).sales, demand.sales.T, name)
        yield build_ratio_row(f"{len(frame):,} rows, {name}", seconds, reference, time_call(read_reference)[0], target)
