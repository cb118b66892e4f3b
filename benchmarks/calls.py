"""Every call of the Python API, on a data frame, in CPU seconds."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import invsim
from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measurement import time_call
from benchmarks.table import Row


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    small, large = synthetic.generate_small_and_large(context)
    # A warm-up run excludes imports and compilation from the timings.
    _time_calls(small, context.temporary_directory)
    for demand in (small, large):
        for job, seconds in _time_calls(demand, context.temporary_directory).items():
            yield Row(job, seconds, input_name=demand.size_label)


def _time_calls(demand: synthetic.Demand, output_directory: Path) -> dict[str, float]:
    frame = demand.to_frame()
    run = partial(invsim.run, frame, lead_time=2)
    # A result caches its analyses, and `save` computes most of them, so it is timed on a separate result.
    result, uncached_result = run(), run()
    calls = {
        "invsim.run": run,
        "invsim.run, four cost ratios": lambda: run(what_if={"cost_ratio": [2, 5, 10, 20]}),
        "invsim.score": lambda: invsim.score(frame, lead_time=2),
        "invsim.order": lambda: invsim.order(frame, lead_time=2, on_hand=0),
        "result.items": lambda: result.items,
        "result.metrics": lambda: result.metrics,
        "result.references": lambda: result.references,
        "result.notes": lambda: result.notes,
        "result.compare": lambda: result.compare("auto", "ses").winner,
        "result.trade_off": result.trade_off,
        "result.sweep": lambda: result.sweep().table,
        "result.ledger, one item": lambda: result.ledger(demand.ids[0]),
        "result.ledger, all items": result.ledger,
        "result.save": lambda: uncached_result.save(output_directory),
        "invsim.load": lambda: invsim.load(output_directory).items,
    }
    return {name: time_call(call, repeats=1)[0] for name, call in calls.items()}
