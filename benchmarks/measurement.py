"""Measure the time and memory of a function call or a subprocess."""

import json
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from benchmarks.context import BenchmarkContext


def time_call[T](function: Callable[[], T], repeats: int = 3) -> tuple[float, T]:
    """Return the minimum CPU seconds of all threads over `repeats` calls, which excludes warm-up, and the result."""
    timings = []
    for _ in range(repeats):
        start = time.process_time()
        result = function()
        timings.append(time.process_time() - start)
    return min(timings), result


def measure_allocation(function: Callable[[], object]) -> float:
    """Return the megabytes that `function` allocates: the peak of Python and NumPy, plus the peak of Arrow."""
    pool = pa.proxy_memory_pool(default_pool := pa.default_memory_pool())
    pa.set_memory_pool(pool)
    tracemalloc.start()
    function()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pa.set_memory_pool(default_pool)
    return (peak_bytes + pool.max_memory()) / 1e6


@dataclass(frozen=True)
class ResourceUsage:
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float
    """Peak resident set size."""


def measure_command(*arguments: object, **environment: str) -> ResourceUsage:
    """Run `invsim` with `arguments` in a subprocess, with `environment` added to its environment variables."""
    wrapper = [sys.executable, Path(__file__).with_name("resource_usage.py")]
    command = [*wrapper, sys.executable, "-m", "invsim", *map(str, arguments)]
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if process.returncode:
        raise SystemExit(f"invsim {' '.join(map(str, arguments))} failed:\n{process.stderr}")
    return ResourceUsage(**json.loads(process.stdout))


def measure_warm_command(*arguments: object, repeats: int = 3) -> ResourceUsage:
    """Return the fastest of `repeats` runs, since the first may compile kernels."""
    return min((measure_command(*arguments) for _ in range(repeats)), key=lambda usage: usage.wall_seconds)


def time_statsforecast(
    context: BenchmarkContext,
    demand: pd.DataFrame,
    models: Mapping[str, tuple],
    horizon: int,
    window_count: int,
    repeats: int = 3,
) -> tuple[float, pd.DataFrame]:
    """Return the minimum CPU seconds of `cross_validation` on weekly `demand` in a subprocess, and its backtest.

    `models` maps a column name to a statsforecast class name and its arguments. Start-up and file I/O are not timed.
    """
    directory = context.temporary_directory
    job = {"models": dict(models), "horizon": horizon, "window_count": window_count, "repeats": repeats}
    (directory / "job.json").write_text(json.dumps(job))
    demand.to_parquet(directory / "demand.parquet")
    # -I keeps PYTHONPATH and this package's modules off the other interpreter's import path.
    runner = Path(__file__).with_name("statsforecast_runner.py")
    subprocess.run([context.statsforecast_python, "-I", runner, directory], check=True)
    dtypes = {"unique_id": demand["unique_id"].dtype, "ds": demand["ds"].dtype, "cutoff": demand["ds"].dtype}
    backtest = pd.read_parquet(directory / "backtest.parquet").astype(dtypes)
    return json.loads((directory / "seconds.json").read_text()), backtest
