"""The default job on a local Dask cluster of two workers: CPU time per item-period, and memory."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import dask
from distributed import Client

import invsim
from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.resource_usage import get_peak_megabytes
from benchmarks.table import Row

STORE_COUNT, ITEMS_PER_STORE, DAY_COUNT = 30, 10_000, 1_941
SETTINGS = frozendict(lead_time=3, review_period=7)
LOOPBACK = frozendict(host="127.0.0.1", dashboard_address="127.0.0.1:0", worker_dashboard_address="127.0.0.1:0")
MALLOC_VARIABLES = frozendict(MALLOC_TRIM_THRESHOLD_=128_000_000, MALLOC_MMAP_THRESHOLD_=32_000_000)
"""The workers' environment variables in docs/scaling.md."""


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    directory, items_per_store = context.temporary_directory, context.scale_item_count(ITEMS_PER_STORE)
    item_count = STORE_COUNT * items_per_store
    config = {f"distributed.nanny.pre-spawn-environ.{name}": size for name, size in MALLOC_VARIABLES.items()}
    with dask.config.set(config), Client(n_workers=2, threads_per_worker=1, memory_limit=None, **LOOPBACK) as client:
        client.submit(_write_partitions, directory / "sales", items_per_store).result()
        warm_up_frame = synthetic.generate_daily(40, DAY_COUNT).to_frame()
        invsim.run(warm_up_frame, scheduler=client, **SETTINGS).save(directory / "warm-up")
        (worker_start, driver_start), idle_megabytes = _get_cpu_seconds(client), get_peak_megabytes()

        def measure_since_start(job: str) -> Iterator[Row]:
            worker_end, driver_end = _get_cpu_seconds(client)
            worker_seconds, driver_megabytes = worker_end - worker_start, get_peak_megabytes() - idle_megabytes
            yield Row(f"{item_count:,} items x {DAY_COUNT:,} days, {job}: the workers", worker_seconds)
            yield Row("the same for each item-period", worker_seconds / (item_count * DAY_COUNT) * 1e9, "ns")
            yield Row("the driver and the scheduler", driver_end - driver_start)
            yield Row("their peak memory, for each item", driver_megabytes * 1e3 / item_count, "kB")

        result = invsim.run(directory / "sales", id_column=["unique_id", "store"], scheduler=client, **SETTINGS)
        yield from measure_since_start("the summary")
        result.save(directory / "out")
        yield from measure_since_start("with its report")
        worker_bytes = sum(client.run(get_peak_megabytes).values()) * 1e6
        yield Row("the workers' peak memory, for each item-period", worker_bytes / (item_count * DAY_COUNT), "bytes")


def _write_partitions(directory: Path, item_count: int) -> None:
    """Write a partition per store. All are copies of one file, which is faster and does not affect the timings."""
    path = synthetic.generate_daily(item_count, DAY_COUNT).write_parquet(directory.with_suffix(".parquet"))
    for store in range(STORE_COUNT):
        (partition := directory / f"store={store:02}").mkdir(parents=True)
        shutil.copy(path, partition)


def _get_cpu_seconds(client: Client) -> tuple[float, float]:
    """Return the CPU seconds of all workers, and of this process."""
    return sum(client.run(time.process_time).values()), time.process_time()
