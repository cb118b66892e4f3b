"""The interface to partitioned demand storage, and its in-process implementation."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from invsim.arrays import BoolArray, IntArray
from invsim.data.demand import DemandPartition

type BlockArguments = Callable[[IntArray], Sequence[Any]]
"""Maps the item indices of a block to the arguments that are specific to that block."""


class PartitionStore(Protocol):
    @property
    def core_count(self) -> int: ...

    def map_blocks[T](
        self, task: Callable[..., T], blocks: Sequence[IntArray], shared: Sequence[Any], get_arguments: BlockArguments
    ) -> Iterator[T]:
        """Yield `task(partition, *get_arguments(items), *shared)` for the `items` of each block, in order.

        `task` and its arguments may be pickled. Each `shared` object is sent once and reused by later calls.
        """

    def get_partition_indices(self, items: IntArray) -> IntArray:
        """Return the index of the partition that stores each of `items`."""

    def filter_items(self, mask: BoolArray) -> PartitionStore: ...


@dataclass(frozen=True)
class LocalStore:
    """Stores all items in this process. Blocks run on threads, because the kernels release the GIL."""

    partition: DemandPartition
    thread_count: int | None = None

    @property
    def core_count(self) -> int:
        return self.thread_count or os.cpu_count() or 1

    def map_blocks[T](
        self, task: Callable[..., T], blocks: Sequence[IntArray], shared: Sequence[Any], get_arguments: BlockArguments
    ) -> Iterator[T]:
        pool = ThreadPoolExecutor(self.core_count)
        try:
            yield from pool.map(
                lambda items: task(self.partition.select_items(items), *get_arguments(items), *shared),
                blocks,
                # Finished blocks would otherwise accumulate while the caller stores earlier ones.
                buffersize=4 * self.core_count,
            )
        finally:
            pool.shutdown(cancel_futures=True)

    def get_partition_indices(self, items: IntArray) -> IntArray:
        return np.zeros_like(items)

    def filter_items(self, mask: BoolArray) -> LocalStore:
        return replace(self, partition=self.partition.filter_items(mask))
