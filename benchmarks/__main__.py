"""Run the benchmarks and their peers, and print a Markdown table for each group."""

import argparse
import shutil
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.context import BenchmarkContext
from benchmarks.table import print_table

SYNTHETIC_DATA_GROUPS = (
    "replay",
    "whole-job",
    "large",
    "demo",
    "growth",
    "commands",
    "calls",
    "what-if",
    "backtest",
    "scoring",
    "reading",
)
REAL_DATA_GROUPS = ("method", "models", "vn2", "verdicts")
STATSFORECAST_GROUPS = ("whole-job", "backtest")
DEFAULT_GROUPS = SYNTHETIC_DATA_GROUPS + REAL_DATA_GROUPS
GROUPS = (*DEFAULT_GROUPS, "cluster")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "groups", nargs="*", choices=GROUPS, metavar="GROUP", help="any of %(choices)s; by default all but cluster"
    )
    parser.add_argument("--data", type=Path, metavar="DIRECTORY", help="the real data sets of docs/benchmarks.md")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of synthetic items")
    parser.add_argument(
        "--statsforecast-python", type=Path, metavar="PYTHON", help="an interpreter that can import statsforecast"
    )
    options = parser.parse_args()
    if options.data and not any(options.data.glob("*/demand.parquet")):
        parser.error(f"--data {options.data}: no subdirectory contains demand.parquet.")
    if options.statsforecast_python and not shutil.which(options.statsforecast_python):
        parser.error(f"--statsforecast-python {options.statsforecast_python}: no such executable.")
    return options


def main() -> None:
    options = parse_arguments()
    if options.scale != 1:
        print(f"At scale {options.scale:g}. The targets apply to scale 1.\n")
    for group in options.groups or DEFAULT_GROUPS:
        if group in REAL_DATA_GROUPS and not options.data:
            print(f"{group}: skipped, since it requires --data.\n")
        elif group in STATSFORECAST_GROUPS and not options.statsforecast_python:
            print(f"{group}: skipped, since it requires --statsforecast-python.\n")
        else:
            # Imported on demand, so that a group requires only the peers that it uses.
            module = import_module(f"benchmarks.{group.replace('-', '_')}")
            with tempfile.TemporaryDirectory() as directory:
                context = BenchmarkContext(options.scale, options.data, options.statsforecast_python, Path(directory))
                rows = list(module.run_benchmark(context))
            print_table(f"{group}: {module.__doc__.splitlines()[0]}", rows)


if __name__ == "__main__":
    main()
