"""One order-up-to plan through `invsim.run`, from a data frame, in CPU seconds."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import invsim
from benchmarks import simulators, synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measurement import time_call
from benchmarks.simulators import LEAD_TIME, ORDER_UP_TO
from benchmarks.table import Row, build_speedup_row

ITEM_COUNT, DAY_COUNT = 10_000, 365
# Name, simulation function, shortage mode, item count and target speedup.
# The peers with fewer items simulate one item at a time, so their time is extrapolated linearly.
PEERS = (
    ("stockcast", simulators.simulate_with_stockcast, "lost", ITEM_COUNT, 200),
    ("deepbullwhip, serial", simulators.simulate_with_deepbullwhip, "backorder", ITEM_COUNT, 20),
    ("replenishment", simulators.simulate_with_replenishment, "lost", ITEM_COUNT, 20),
    ("inventorize", simulators.simulate_with_inventorize, "lost", 1_000, 20),
    ("stockpyl", simulators.simulate_with_stockpyl, "backorder", 50, 20),
)


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    demand = synthetic.generate_daily(context.scale_item_count(ITEM_COUNT), DAY_COUNT)
    plan = {"rule": "min_max", "order_up_to": ORDER_UP_TO, "opening_stock": ORDER_UP_TO, "lead_time": LEAD_TIME}
    run = partial(invsim.run, demand.to_frame(), start=demand.dates[0], warmup=0, **plan)
    for name, simulate, shortage, item_count, target in PEERS:
        seconds, result = time_call(partial(run, shortage=shortage), repeats=5)
        subset = demand.select_items(slice(context.scale_item_count(item_count)))
        peer_seconds, expected = time_call(partial(simulate, subset), repeats=1)
        np.testing.assert_allclose(result.items["mean_on_hand"][: len(subset.ids)].sum(), expected, 1e-9, err_msg=name)
        reference = name if item_count == ITEM_COUNT else f"{name}, scaled up from {len(subset.ids):,} items"
        peer_seconds *= len(demand.ids) / len(subset.ids)
        yield build_speedup_row(f"{demand.size_label}, {shortage}", seconds, reference, peer_seconds, target)
