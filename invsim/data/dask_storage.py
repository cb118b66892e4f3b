"""Demand storage on Dask: shards of consecutive items, each in the memory of a worker."""

import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from dask.sizeof import sizeof
from dask.utils import funcname
from distributed import Client, Future

from invsim.arrays import BoolArray, IntArray
from invsim.data.dask_client import count_cores, fetch_result, send_value, submit_task
from invsim.data.demand import DemandPartition
from invsim.data.storage import BlockArguments

_VALUES_PER_SHARD = 16_000_000
_ITEMS_PER_TASK = 1_024
"""Smaller blocks are batched, because scheduling them one by one would take longer than computing them."""
_TASKS_PER_CORE = 3


def compute_shard_edges(client: Client, item_count: int, value_count: int) -> IntArray:
    """Return the first item index of each shard, followed by `item_count`."""
    shard_count = min(max(-(-value_count // _VALUES_PER_SHARD), 2 * count_cores(client)), item_count)
    return np.arange(shard_count + 1) * item_count // shard_count


@dataclass(frozen=True)
class DaskStore:
    client: Client
    shards: Sequence[Future]
    edges: IntArray
    _shared_futures: list[tuple[weakref.ref[Any], Future]] = field(default_factory=list, init=False, repr=False)

    @staticmethod
    def from_partition(client: Client, partition: DemandPartition) -> DaskStore:
        item_size = len(partition.sales) + sum(backtest.values_per_item for backtest in partition.backtests.values())
        edges = compute_shard_edges(client, len(partition.items), item_size * len(partition.items))
        shards = [send_value(client, partition.select_items(np.arange(*bounds))) for bounds in pairwise(edges)]
        return DaskStore(client, shards, edges)

    @property
    def core_count(self) -> int:
        return count_cores(self.client)

    def map_blocks[T](
        self, task: Callable[..., T], blocks: Sequence[IntArray], shared: Sequence[Any], get_arguments: BlockArguments
    ) -> Iterator[T]:
        shared_futures, max_pending = list(map(self._send_once, shared)), _TASKS_PER_CORE * self.core_count
        name = funcname(task).strip("_")
        pending: deque[Future] = deque()
        for batch in _batch_blocks(blocks, max_pending):
            # Limiting the pending tasks bounds the memory taken by results that are not yet fetched.
            if len(pending) == max_pending:
                yield from fetch_result(pending.popleft())
            items = np.unique(np.concatenate(batch))
            run = partial(_run_batch, task, [(np.searchsorted(items, block), get_arguments(block)) for block in batch])
            pending.append(submit_task(self.client, run, self._slice_shards(items), shared_futures, name=name))
        while pending:
            yield from fetch_result(pending.popleft())

    def get_partition_indices(self, items: IntArray) -> IntArray:
        return np.searchsorted(self.edges, items, side="right") - 1

    def filter_items(self, mask: BoolArray) -> DaskStore:
        edges = np.append(0, mask.cumsum())[self.edges]
        shards = [
            submit_task(self.client, partial(DemandPartition.filter_items, mask=part, first_item=int(first)), shard)
            for shard, part, first in zip(self.shards, np.split(mask, self.edges[1:-1]), edges[:-1], strict=True)
        ]
        return DaskStore(self.client, shards, edges)

    def _send_once(self, value: Any) -> Future:
        """Return the future of `value`, reused while `value` is alive. Shared values hold arrays and are unhashable."""
        self._shared_futures[:] = [entry for entry in self._shared_futures if entry[0]() is not None]
        for reference, future in self._shared_futures:
            if reference() is value:
                return future
        future = send_value(self.client, value)
        with suppress(TypeError):  # A tuple or a number has no weak references, and is sent on every call.
            self._shared_futures.append((weakref.ref(value), future))
        return future

    def _slice_shards(self, items: IntArray) -> list[Future]:
        """Select the ascending `items` on the workers that store them, so that no whole shard is transferred."""
        indices, starts = np.unique(self.get_partition_indices(items), return_index=True)
        select = DemandPartition.select_items
        return [
            submit_task(self.client, partial(select, columns=part - self.edges[index]), self.shards[index])
            for index, part in zip(indices if len(items) else [0], np.split(items, starts[1:]), strict=True)
        ]


def _batch_blocks(blocks: Sequence[IntArray], target_count: int) -> Iterator[list[IntArray]]:
    starts = np.cumsum([0, *map(len, blocks)])
    batch_size = np.clip(starts[-1] // target_count, 1, _ITEMS_PER_TASK)
    for _, indices in groupby(range(len(blocks)), lambda index: starts[index] // batch_size):
        yield [blocks[index] for index in indices]


def _run_batch[T](
    task: Callable[..., T], calls: list[tuple[IntArray, Sequence[Any]]], parts: list[DemandPartition], shared: list[Any]
) -> list[T]:
    partition = DemandPartition.concatenate(parts)
    return [task(partition.select_items(columns), *arguments, *shared) for columns, arguments in calls]


@sizeof.register(DemandPartition)
def _measure_partition_size(partition: DemandPartition) -> int:
    """Return the size in bytes, by which Dask decides what to transfer and what to spill to disk."""
    forecasts = [(backtest.point, backtest.quantiles, backtest.samples) for backtest in partition.backtests.values()]
    return sizeof([partition.sales, partition.in_stock, *forecasts])
