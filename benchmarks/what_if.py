"""What-if grids through `invsim.run`, in CPU seconds."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from deepbullwhip.chain.config import EchelonConfig
from deepbullwhip.chain.vectorized import VectorizedSupplyChain

import invsim
from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measurement import time_call
from benchmarks.table import Row, build_ratio_row, build_speedup_row

ITEM_COUNT, DAY_COUNT, LEAD_TIME = 10_000, 365, 3
GRID = {"order_up_to": range(6, 21, 3), "cost_ratio": range(2, 22, 2)}
GRID_POINT_COUNT = 50
COST_RATIOS = [2, 3, 5, 10, 19, 30, 50, 99, 200, 500]


def simulate_with_deepbullwhip(sales: np.ndarray) -> None:
    """Only the time is compared: this engine counts receipts twice in the inventory position, so its results differ."""
    mean, std = np.full(sales.shape, 3.0), np.full(sales.shape, 1.7)
    for index in range(GRID_POINT_COUNT):
        echelon = EchelonConfig("shop", LEAD_TIME, 1.0, 2.0 + index, service_level=0.5 + index / 102)
        VectorizedSupplyChain([echelon]).simulate(sales, mean, std)


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    demand = synthetic.generate_daily(context.scale_item_count(ITEM_COUNT), DAY_COUNT)
    run = partial(invsim.run, demand.to_frame(), lead_time=LEAD_TIME)

    min_max = {"rule": "min_max", "shortage": "backorder", "opening_stock": 12, "start": demand.dates[0], "warmup": 0}
    seconds, _ = time_call(partial(run, what_if=GRID, **min_max))
    peer_seconds, _ = time_call(partial(simulate_with_deepbullwhip, demand.sales.astype(float)), repeats=1)
    job = f"{demand.size_label}, {GRID_POINT_COUNT} cells of min/max"
    yield build_speedup_row(job, seconds, "deepbullwhip, vectorised, from arrays", peer_seconds, 5)

    single_seconds, _ = time_call(partial(run, review_period=7, what_if={"cost_ratio": [19]}), repeats=2)
    grid_seconds, _ = time_call(partial(run, review_period=7, what_if={"cost_ratio": COST_RATIOS}), repeats=2)
    yield build_ratio_row("ten cost ratios under the default rule", grid_seconds, "one cost ratio", single_seconds, 5)
