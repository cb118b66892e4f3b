"""Cost on real demand under the default rule: that of `auto` divided by that of `ses`."""

from collections.abc import Iterator
from statistics import geometric_mean

import pandas as pd

import invsim
from benchmarks.context import BenchmarkContext
from benchmarks.method import CASES
from benchmarks.table import Row


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    for name, case in CASES.items():
        directory = context.data_directory / name
        frame = pd.read_parquet(directory / "demand.parquet")
        dates = pd.DatetimeIndex(frame["ds"].unique()).sort_values()
        earlier_dates, latest_dates = dates[: -case.simulated_periods], dates[-case.simulated_periods :]
        earlier_count = min(case.simulated_periods, len(earlier_dates) // 2)
        settings = case.settings | ({"items": directory / "items.csv"} if name == "vn2" else {})
        for label, window in (("latest window", latest_dates), ("the window before", earlier_dates[-earlier_count:])):
            result = invsim.run(frame, models=["auto", "ses"], start=window[0], end=window[-1], **settings)
            cost = result.summary.set_index(["plan", "cost_ratio"])["cost_total"]
            yield Row(name, geometric_mean(cost["auto"] / cost["ses"]), "", input_name=label)
