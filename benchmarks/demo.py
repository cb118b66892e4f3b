"""The demo and `--help`, in wall-clock seconds."""

from collections.abc import Iterator

from benchmarks.context import BenchmarkContext
from benchmarks.measurement import measure_command, measure_warm_command
from benchmarks.table import Row


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    arguments = "run", "--out", context.temporary_directory / "out"
    warm = measure_warm_command(*arguments)
    cold = measure_command(*arguments, NUMBA_CACHE_DIR=str(context.temporary_directory / "kernels"))
    yield Row("the demo, with its report", warm.wall_seconds, at_most=3)
    yield Row("its CPU time", warm.cpu_seconds)
    yield Row("its peak memory", warm.peak_megabytes, "MB")
    yield Row("the first time, with every kernel to compile", cold.wall_seconds, at_most=10)
    yield Row("its CPU time", cold.cpu_seconds)
    yield Row("its peak memory", cold.peak_megabytes, "MB")
    yield Row("invsim --help", measure_warm_command("--help").wall_seconds, at_most=0.3)
