"""The default `invsim run` on large catalogues, from Parquet to reports: CPU seconds and peak memory."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measurement import ResourceUsage, measure_command
from benchmarks.table import Row, build_speedup_row


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    directory = context.temporary_directory

    def measure_run(demand: synthetic.Demand, *flags: object, workers: int = 2) -> ResourceUsage:
        flags += "--workers", workers, "--out", directory / "out"
        # A warm-up run on 20 items excludes compilation from the measurement.
        measure_command("run", demand.select_items(slice(20)).write_parquet(directory / "warm-up.parquet"), *flags)
        return measure_command("run", demand.write_parquet(directory / "demand.parquet"), *flags)

    demand = synthetic.generate_daily(context.scale_item_count(30_490), 1_941)
    serial, parallel = (measure_run(demand, "--lead-time", 3, "--review-period", 7, workers=count) for count in (1, 2))
    yield from _build_usage_rows(f"{demand.size_label}, lead time 3, review 7", parallel, 60, 1_500)
    job = "the same on two workers, by the clock"
    yield build_speedup_row(job, parallel.wall_seconds, "one worker", serial.wall_seconds, 1.7)

    demand = synthetic.generate_weekly(context.scale_item_count(3_000), 156)
    lead_times = np.random.default_rng(1).integers(2, 17, len(demand.ids))
    pd.DataFrame({"unique_id": demand.ids, "lead_time": lead_times}).to_csv(directory / "items.csv", index=False)
    usage = measure_run(demand, "--items", directory / "items.csv")
    yield from _build_usage_rows(f"{demand.size_label}, lead times 2 to 16", usage, 10, 500)

    demand = synthetic.generate_daily(context.scale_item_count(2_000), 730, median_rate=1.6)
    usage = measure_run(demand, "--lead-time", 60)
    yield from _build_usage_rows(f"{demand.size_label}, daily review, lead time 60", usage, 90, 600)


def _build_usage_rows(job: str, usage: ResourceUsage, max_seconds: float, max_megabytes: float) -> Iterator[Row]:
    yield Row(job, usage.cpu_seconds, at_most=max_seconds)
    yield Row("its peak memory", usage.peak_megabytes, "MB", at_most=max_megabytes)
