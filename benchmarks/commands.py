"""Every command, including start-up, in CPU seconds; with --data also on each real data set."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measurement import measure_command
from benchmarks.table import Row


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    directory, demands = context.temporary_directory, synthetic.generate_small_and_large(context)
    inputs = {
        demand.size_label: [demand.write_parquet(directory / f"{index}.parquet")]
        for index, demand in enumerate(demands)
    }
    for path in sorted(context.data_directory.glob("*/demand.parquet")) if context.data_directory else []:
        items_path = path.with_name("items.csv")
        inputs[path.parent.name] = [path, "--items", items_path] if items_path.exists() else [path]
    # A warm-up run excludes compilation from the timings.
    _time_commands(inputs[demands[0].size_label], directory / "warm-up")
    for index, (name, input_arguments) in enumerate(inputs.items()):
        for job, seconds in _time_commands(input_arguments, directory / str(index)).items():
            yield Row(job, seconds, input_name=name)


def _time_commands(input_arguments: list[object], output_directory: Path) -> dict[str, float]:
    output_directory.mkdir()
    common = [*input_arguments, "--lead-time", 2]
    commands = {
        "run": [*common, "--out", output_directory / "run"],
        "compare": [*common, "--models", "auto", "ses", "--out", output_directory / "compare"],
        "what-if": [*common, "--vary", "cost_ratio=2,5,10,20", "--out", output_directory / "what-if"],
        "score": [*common, "--out", output_directory / "score"],
        "order": [*common, "--on-hand", 0, "--out", output_directory / "order"],
        "check": common,
        "init": [*common, "--out", output_directory / "scenario.toml"],
        "report": [output_directory / "run"],
    }
    return {name: measure_command(name, *arguments).cpu_seconds for name, arguments in commands.items()}
