"""The default `invsim run` on ten times the items, minus its start-up, which is measured on 20 items."""

from collections.abc import Iterator

from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measurement import measure_command, measure_warm_command
from benchmarks.table import Row, build_ratio_row

ITEM_COUNT, DAY_COUNT = 3_000, 730
BYTES_PER_ITEM_PERIOD = 4
"""invsim stores integer sales as float32."""


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    item_count, path = context.scale_item_count(ITEM_COUNT), context.temporary_directory / "demand.parquet"
    large = synthetic.generate_daily(10 * item_count, DAY_COUNT)
    flags = "--lead-time", 3, "--review-period", 7, "--workers", 2, "--out", context.temporary_directory / "out"
    start_up = measure_warm_command("run", large.select_items(slice(20)).write_parquet(path), *flags, repeats=2)
    seconds, megabytes = [], []
    for demand in (large, large.select_items(slice(item_count))):
        usage = measure_command("run", demand.write_parquet(path), *flags)
        sales_megabytes = demand.sales.size * BYTES_PER_ITEM_PERIOD / 1e6
        seconds.append(usage.cpu_seconds - start_up.cpu_seconds)
        megabytes.append(usage.peak_megabytes - start_up.peak_megabytes - sales_megabytes)
    reference = f"{item_count:,} items"
    yield build_ratio_row(f"{large.size_label}, CPU time", seconds[0], reference, seconds[1], at_most=11)
    yield build_ratio_row("peak memory beyond the catalogue's sales", megabytes[0], reference, megabytes[1], unit="MB")
